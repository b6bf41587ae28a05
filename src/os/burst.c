#include "os/burst.h"

#include "os/backend.h"

static _Thread_local struct {
    unsigned depth, count;
    ny_task tasks[16];
} burst;

void ny_burst_begin(void) {
    burst.depth++;
}

void ny_burst_end(void) {
    if (--burst.depth > 0) return;
    while (burst.count > 0) {
        ny_task task = burst.tasks[--burst.count];
        task.run(task.context);
    }
}

bool ny_burst_has_room(void) {
    return burst.depth > 0 && burst.count < NY_COUNT(burst.tasks);
}

void ny_burst_put_off(ny_task_fn *run, void *context) {
    NY_ASSERT(ny_burst_has_room());
    burst.tasks[burst.count++] = (ny_task){run, context};
}
