/* An event loop's thread, which starts when it is first needed. */
#include <sched.h>
#include <uv.h>

#include "os/real/real.h"

typedef struct {
    ny_pool pool;
    char *name;
    uv_loop_t uv;
    uv_async_t wake;
    uv_timer_t alarm;
    atomic_uint waking; /* Callers that still have to signal. They do it unlocked, so the woken need not wait. */

    ny_mutex mutex; /* Guards the rest. */
    pthread_t thread;
    bool started, stopping;
    bool is_turning; /* It will look at its tasks and timers before it sleeps, so nobody need wake it. */
    ny_task_list tasks;
    ny_timer_set timers;
    uint64_t alarm_micros; /* The loop will have looked at its timers by then. */
} event_loop;

static void on_alarm(uv_timer_t *alarm);

static void fire_timers(event_loop *self) {
    uint64_t now = ny_os_monotonic_micros(self->pool.os);
    for (ny_timer *due = NULL; (due = ny_timer_set_take_due(&self->timers, now)) != NULL;) {
        ny_mutex_unlock(&self->mutex);
        ny_timer_fire(due);
        ny_mutex_lock(&self->mutex);
    }
}

static void set_alarm(event_loop *self) {
    uint64_t now = ny_os_monotonic_micros(self->pool.os);
    self->alarm_micros = ny_timer_set_next_deadline(&self->timers);
    if (self->alarm_micros == UINT64_MAX) return;
    uint64_t delay_micros = self->alarm_micros - NY_MIN(now, self->alarm_micros);
    uv_update_time(&self->uv);
    NY_ASSERT(uv_timer_start(&self->alarm, on_alarm, delay_micros / 1000 + 1, 0) == 0);
}

static void turn(event_loop *self) {
    ny_mutex_lock(&self->mutex);
    self->is_turning = true;
    fire_timers(self);
    for (size_t left = self->tasks.count; left > 0; left--) { /* Tasks posted meanwhile wait for the next turn. */
        ny_task task = ny_task_list_pop(&self->tasks);
        ny_mutex_unlock(&self->mutex);
        task.run(task.context);
        ny_mutex_lock(&self->mutex);
    }
    set_alarm(self);
    self->is_turning = false;
    bool stopping = self->stopping, has_more = self->tasks.count > 0;
    ny_mutex_unlock(&self->mutex);
    if (stopping) uv_stop(&self->uv);
    else if (has_more) NY_ASSERT(uv_async_send(&self->wake) == 0);
}

static void on_alarm(uv_timer_t *alarm) {
    turn(alarm->loop->data);
}

static void on_wake(uv_async_t *wake) {
    turn(wake->loop->data);
}

static void *run_loop(void *context) {
    event_loop *self = context;
    (void)uv_run(&self->uv, UV_RUN_DEFAULT);
    return NULL;
}

static void start(event_loop *self) {
    int error = -uv_loop_init(&self->uv);
    self->uv.data = self;
    if (!error) error = -uv_async_init(&self->uv, &self->wake, on_wake);
    if (!error) error = -uv_timer_init(&self->uv, &self->alarm);
    if (!error) error = ny_real_start_thread(&self->thread, self->name, run_loop, self);
    if (error) ny_real_give_up("start an event loop", error);
    self->started = true;
}

static void unlock_and_wake(event_loop *self) {
    if (self->is_turning) {
        ny_mutex_unlock(&self->mutex);
        return;
    }
    if (!self->started) start(self);
    atomic_fetch_add(&self->waking, 1);
    ny_mutex_unlock(&self->mutex);
    NY_ASSERT(uv_async_send(&self->wake) == 0);
    atomic_fetch_sub(&self->waking, 1);
}

static void post(ny_pool *pool, ny_task task) {
    event_loop *self = (event_loop *)pool;
    ny_mutex_lock(&self->mutex);
    ny_task_list_push(&self->tasks, task);
    unlock_and_wake(self);
}

static void start_timer(ny_pool *pool, ny_timer *timer, uint64_t deadline_micros) {
    event_loop *self = (event_loop *)pool;
    ny_mutex_lock(&self->mutex);
    ny_timer_set_start(&self->timers, timer, deadline_micros);
    if (deadline_micros < self->alarm_micros) unlock_and_wake(self);
    else ny_mutex_unlock(&self->mutex);
}

static void stop(event_loop *self) {
    self->stopping = true;
    unlock_and_wake(self);
    NY_ASSERT(pthread_join(self->thread, NULL) == 0);
    while (atomic_load(&self->waking) > 0) sched_yield();
    uv_close((uv_handle_t *)&self->wake, NULL);
    uv_close((uv_handle_t *)&self->alarm, NULL);
    (void)uv_run(&self->uv, UV_RUN_DEFAULT);
    NY_ASSERT(uv_loop_close(&self->uv) == 0);
}

/* Its queue is idle and takes no more tasks. */
static void free_loop(ny_pool *pool) {
    event_loop *self = (event_loop *)pool;
    ny_mutex_lock(&self->mutex);
    if (self->started) stop(self);
    else ny_mutex_unlock(&self->mutex);
    ny_mutex_destroy(&self->mutex);
    free(self->timers.items);
    free(self->tasks.items);
    free(self->name);
    free(self);
}

uv_loop_t *ny_real_uv_loop(ny_pool *loop) {
    NY_ASSERT(loop->post == post); /* The simulator has no sockets. */
    return &((event_loop *)loop)->uv;
}

ny_pool *ny_real_create_loop(ny_os *os, const char *name) {
    event_loop *self = NY_NEW(event_loop);
    self->pool = (ny_pool){.os = os,
                           .tasks_per_turn = NY_REAL_TASKS_PER_TURN,
                           .post = post,
                           .free = free_loop,
                           .start_timer = start_timer};
    self->name = ny_strdup(name);
    self->alarm_micros = UINT64_MAX;
    ny_mutex_init(&self->mutex);
    return &self->pool;
}
