/* Threads, as pools and serial queues. Any thread may call, unless a comment says otherwise. Tasks never wait for each
 * other, so the simulator can run them all on one thread; only callers from outside wait (see wait.h). */
#pragma once

#include "os/os.h"

typedef void ny_task_fn(void *context);

/* Runs tasks in parallel, oldest first. Threads start when they are first needed, so an unused pool costs nothing.
 * Give long jobs a pool of their own: they then cannot hold up short ones, however few cores there are. */
typedef struct ny_pool ny_pool;
ny_pool *ny_pool_create(ny_os *os, const char *name, unsigned threads_max);
/* The same, but its tasks may wait (wait.h) for those of other pools, holding no mutex. */
ny_pool *ny_pool_create_waiting(ny_os *os, const char *name, unsigned threads_max);
void ny_pool_post(ny_pool *pool, ny_task_fn *run, void *context);
/* Not from a task. Its queues are freed. Waits until no task is left. Accepts NULL. */
void ny_pool_free(ny_pool *pool);

/* Runs tasks one at a time, in the order they were posted. Each sees all that earlier ones did. */
typedef struct ny_queue ny_queue;
ny_queue *ny_queue_create(ny_pool *pool); /* Borrows the pool's threads, so there may be thousands. */
/* An event loop on a thread of its own. Also the way to have a dedicated I/O thread. */
ny_queue *ny_queue_create_loop(ny_os *os, const char *name);
void ny_queue_post(ny_queue *queue, ny_task_fn *run, void *context);
/* Like post, but if the queue is idle the task runs here and now, which saves waking a thread. So the caller holds no
 * lock that the task takes, and can afford the time that the task needs. */
void ny_queue_dispatch(ny_queue *queue, ny_task_fn *run, void *context);
/* The tasks left still run, with those that they post; nobody else may post any more. For a loop this waits for them,
 * so not from a task. For a pool's queue it returns at once, and any task, even the queue's own, may call it.
 * Accepts NULL. */
void ny_queue_free(ny_queue *queue);

/* Runs a task on a loop after a delay. It belongs to the loop and is freed with it; it never fires once
 * ny_queue_free has returned. A firing that was already due may still come after a new start. */
typedef struct ny_timer ny_timer;
ny_timer *ny_timer_create(ny_queue *loop, ny_task_fn *run, void *context);
void ny_timer_start(ny_timer *timer, uint64_t delay_ms); /* Fires once. Replaces an earlier start. */
