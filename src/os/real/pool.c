/* Worker threads. */
#include <sched.h>

#include "os/real/real.h"

typedef struct {
    ny_pool pool;
    char *name;
    atomic_uint waking; /* Posters that still have to signal. They do it unlocked, so the woken need not wait. */

    ny_mutex mutex; /* Guards the rest. */
    ny_condition work, drained;
    ny_task_list tasks;
    NY_ARRAY(pthread_t) threads;
    unsigned threads_max;
    size_t running;
    bool stopping;
} workers;

static void *work(void *context) {
    workers *self = context;
    ny_mutex_lock(&self->mutex);
    while (!self->stopping) {
        if (self->tasks.count == 0) {
            if (self->running == 0) ny_condition_wake_all(&self->drained);
            ny_condition_wait(&self->work, &self->mutex);
            continue;
        }
        ny_task task = ny_task_list_pop(&self->tasks);
        self->running++;
        ny_mutex_unlock(&self->mutex);
        task.run(task.context);
        ny_mutex_lock(&self->mutex);
        self->running--;
    }
    ny_mutex_unlock(&self->mutex);
    return NULL;
}

static void add_thread(workers *self) {
    pthread_t thread;
    int error = ny_real_start_thread(&thread, self->name, work, self);
    if (error == 0) NY_PUSH(self->threads, thread);
    else if (self->threads.count == 0) ny_real_give_up("start a thread", error);
}

static void add_thread_if_needed(workers *self) {
    if (self->running + self->tasks.count > self->threads.count && self->threads.count < self->threads_max)
        add_thread(self);
}

static void widen(ny_pool *pool, unsigned thread_count) {
    workers *self = (workers *)pool;
    ny_mutex_lock(&self->mutex);
    self->threads_max += thread_count;
    for (unsigned i = 0; i < thread_count; i++) add_thread_if_needed(self);
    ny_mutex_unlock(&self->mutex);
}

static void post(ny_pool *pool, ny_task task) {
    workers *self = (workers *)pool;
    ny_mutex_lock(&self->mutex);
    ny_task_list_push(&self->tasks, task);
    add_thread_if_needed(self);
    atomic_fetch_add(&self->waking, 1);
    ny_mutex_unlock(&self->mutex);
    NY_ASSERT(pthread_cond_signal(&self->work.native) == 0);
    atomic_fetch_sub(&self->waking, 1);
}

static void free_pool(ny_pool *pool) {
    workers *self = (workers *)pool;
    ny_mutex_lock(&self->mutex);
    while (self->running > 0 || self->tasks.count > 0) ny_condition_wait(&self->drained, &self->mutex);
    self->stopping = true;
    ny_condition_wake_all(&self->work);
    ny_mutex_unlock(&self->mutex);
    for (size_t i = 0; i < self->threads.count; i++) NY_ASSERT(pthread_join(self->threads.items[i], NULL) == 0);
    while (atomic_load(&self->waking) > 0) sched_yield();
    ny_condition_destroy(&self->work);
    ny_condition_destroy(&self->drained);
    ny_mutex_destroy(&self->mutex);
    free(self->threads.items);
    free(self->tasks.items);
    free(self->name);
    free(self);
}

ny_pool *ny_real_create_pool(ny_os *os, const char *name, unsigned threads_max) {
    workers *self = NY_NEW(workers);
    self->pool =
        (ny_pool){.os = os, .tasks_per_turn = NY_REAL_TASKS_PER_TURN, .post = post, .free = free_pool, .widen = widen};
    self->name = ny_strdup(name);
    self->threads_max = threads_max;
    ny_mutex_init(&self->mutex);
    ny_condition_init(&self->work, os);
    ny_condition_init(&self->drained, os);
    return &self->pool;
}
