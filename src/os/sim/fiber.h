/* A function on a stack of its own, which it can leave and come back to. */
#pragma once

#include "os/task.h"

typedef struct ny_fiber ny_fiber;
ny_fiber *ny_fiber_create(ny_task_fn *run, void *context); /* `run` never returns. */
void ny_fiber_enter(ny_fiber *fiber);                      /* Returns when the fiber leaves. */
void ny_fiber_leave(ny_fiber *fiber);                      /* From within. Returns when it is entered again. */
void ny_fiber_free(ny_fiber *fiber);                       /* From outside. */
