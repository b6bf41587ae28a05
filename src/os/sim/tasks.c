/* Runs every pool's tasks on the thread that waits, in an order that the seed picks. */
#include "os/sim/sim.h"

struct ny_sim_pool {
    ny_pool pool;
    unsigned threads_max;
    ny_task_list tasks;
    ny_timer_set timers;
};

/* The mutex is held in all of these, and let go while a task runs or a timer fires. */

static bool fire_a_timer(ny_sim *sim) {
    for (size_t i = 0; i < sim->pools.count; i++) {
        ny_timer *due = ny_timer_set_take_due(&sim->pools.items[i]->timers, sim->now_micros);
        if (!due) continue;
        ny_mutex_unlock(&sim->mutex);
        ny_timer_fire(due);
        ny_mutex_lock(&sim->mutex);
        return true;
    }
    return false;
}

/* With several threads, a task can overtake those just before it. */
static ny_task take_task(ny_sim *sim, ny_sim_pool *pool) {
    ny_task_list *tasks = &pool->tasks;
    size_t ahead = ny_random_below(&sim->random, (uint32_t)NY_MIN(tasks->count, pool->threads_max));
    ny_task *picked = &tasks->items[(tasks->first + ahead) & (tasks->capacity - 1)], task = *picked;
    *picked = ny_task_list_pop(tasks);
    return task;
}

static bool run_a_task(ny_sim *sim) {
    NY_ASSERT(!sim->in_task); /* A task waited, or two threads did. */
    ny_sim_pool *picked = NULL;
    uint32_t ready = 0;
    for (size_t i = 0; i < sim->pools.count; i++)
        if (sim->pools.items[i]->tasks.count > 0 && ny_random_below(&sim->random, ++ready) == 0)
            picked = sim->pools.items[i];
    if (!picked) return false;
    ny_task task = take_task(sim, picked);
    sim->now_micros += 1 + ny_random_below(&sim->random, 50);
    sim->in_task = true;
    ny_mutex_unlock(&sim->mutex);
    task.run(task.context);
    ny_mutex_lock(&sim->mutex);
    sim->in_task = false;
    return true;
}

/* Does one thing, moving the clock on if it must, but not past `limit_micros`. False if there was nothing to do. */
static bool step(ny_sim *sim, uint64_t limit_micros) {
    if ((sim->now_micros <= limit_micros && fire_a_timer(sim)) || run_a_task(sim)) return true;
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < sim->pools.count; i++) {
        uint64_t deadline = ny_timer_set_next_deadline(&sim->pools.items[i]->timers);
        next = NY_MIN(next, deadline);
    }
    if (next == UINT64_MAX || next > limit_micros) return false;
    sim->now_micros = NY_MAX(sim->now_micros, next);
    return fire_a_timer(sim);
}

void ny_sim_run(ny_os *os, uint64_t duration_ms) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t end = sim->now_micros + duration_ms * 1000;
    while (step(sim, end)) continue;
    sim->now_micros = NY_MAX(sim->now_micros, end);
    ny_mutex_unlock(&sim->mutex);
}

void ny_sim_wait(ny_condition *condition, ny_mutex *mutex) {
    ny_mutex_unlock(mutex);
    ny_sim *sim = ny_sim_lock(condition->os);
    bool something_can_end_the_wait = step(sim, UINT64_MAX);
    NY_ASSERT(something_can_end_the_wait);
    ny_mutex_unlock(&sim->mutex);
    ny_mutex_lock(mutex);
}

static void post(ny_pool *pool, ny_task task) {
    ny_sim *sim = ny_sim_lock(pool->os);
    ny_task_list_push(&((ny_sim_pool *)pool)->tasks, task);
    ny_mutex_unlock(&sim->mutex);
}

static void start_timer(ny_pool *pool, ny_timer *timer, uint64_t deadline_micros) {
    ny_sim *sim = ny_sim_lock(pool->os);
    ny_timer_set_start(&((ny_sim_pool *)pool)->timers, timer, deadline_micros);
    ny_mutex_unlock(&sim->mutex);
}

static void free_pool(ny_pool *pool) {
    ny_sim_pool *self = (ny_sim_pool *)pool;
    ny_sim *sim = ny_sim_lock(pool->os);
    while (self->tasks.count > 0) (void)run_a_task(sim);
    for (size_t i = 0; i < sim->pools.count; i++)
        if (sim->pools.items[i] == self) sim->pools.items[i] = sim->pools.items[--sim->pools.count];
    ny_mutex_unlock(&sim->mutex);
    free(self->tasks.items);
    free(self->timers.items);
    free(self);
}

ny_pool *ny_sim_create_pool(ny_os *os, const char *name, unsigned threads_max) {
    (void)name;
    ny_sim_pool *self = NY_NEW(ny_sim_pool);
    self->pool = (ny_pool){.os = os, .tasks_per_turn = 1, .post = post, .free = free_pool, .start_timer = start_timer};
    self->threads_max = threads_max;
    ny_sim *sim = ny_sim_lock(os);
    NY_PUSH(sim->pools, self);
    ny_mutex_unlock(&sim->mutex);
    return &self->pool;
}

ny_pool *ny_sim_create_loop(ny_os *os, const char *name) {
    return ny_sim_create_pool(os, name, 1);
}
