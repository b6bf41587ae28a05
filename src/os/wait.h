/* How a caller from outside waits for tasks. A task never waits. In the simulator, waiting is what runs the tasks. */
#pragma once

#include "os/lock.h"
#include "os/task.h"

typedef struct {
    ny_os *os;
    pthread_cond_t native;
} ny_condition;
void ny_condition_init(ny_condition *condition, ny_os *os);
void ny_condition_destroy(ny_condition *condition);
/* Lets go of `mutex`, the only lock held, while it waits. May return for no reason: call it in a loop. */
void ny_condition_wait(ny_condition *condition, ny_mutex *mutex);
void ny_condition_wake_all(ny_condition *condition); /* With the mutex held. */

/* Set once, waited for once. It may live on the waiter's stack. */
typedef struct {
    ny_mutex mutex;
    ny_condition condition;
    bool is_set;
} ny_event;
void ny_event_init(ny_event *event, ny_os *os);
void ny_event_set(ny_event *event);
void ny_event_wait(ny_event *event); /* Destroys the event too. */

/* A lock that may be held while waiting. */
typedef struct {
    ny_mutex mutex;
    ny_condition condition;
    bool is_taken;
} ny_gate;
void ny_gate_init(ny_gate *gate, ny_os *os);
void ny_gate_destroy(ny_gate *gate);
void ny_gate_enter(ny_gate *gate);
void ny_gate_leave(ny_gate *gate);

/* Runs a task on the queue, after those already posted, and waits for it. */
void ny_queue_call(ny_queue *queue, ny_task_fn *run, void *context);
