/* Runs every pool's tasks on the thread that waits, in an order that the seed picks. A task that may be suspended runs
 * on a fiber, and holds one of its pool's threads until it ends. */
#include "os/sim/fiber.h"
#include "os/sim/sim.h"

struct ny_sim_pool {
    ny_pool pool;
    unsigned threads_max, running_count;
    ny_task_list tasks;
    ny_timer_set timers;
};

struct ny_sim_thread {
    ny_fiber *fiber;
    ny_sim_pool *pool;
    ny_task task;
    const void *awaited; /* While it is among the waiting threads. */
    bool is_about_to_wait, has_ended;
};

static _Thread_local ny_sim_thread *running_thread;

static ny_sim *machine_of(const ny_sim_pool *pool) {
    return (ny_sim *)pool->pool.os;
}

/* Alarms */

static bool is_sooner(const ny_sim_alarm *alarm, const ny_sim_alarm *other) {
    return alarm->at_micros != other->at_micros ? alarm->at_micros < other->at_micros : alarm->order < other->order;
}

void ny_sim_set_alarm(ny_sim_network *network, uint64_t at_micros, ny_task_fn *ring, void *context) {
    ny_sim_alarm alarm = {at_micros, network->alarm_count++, {ring, context}};
    NY_PUSH(network->alarms, alarm);
    ny_sim_alarm *heap = network->alarms.items;
    size_t at = network->alarms.count - 1;
    for (; at > 0 && is_sooner(&alarm, &heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = alarm;
}

static void ring_soonest_alarm(ny_sim_network *network) {
    ny_sim_alarm *heap = network->alarms.items;
    size_t count = --network->alarms.count, at = 0;
    ny_sim_alarm soonest = heap[0], last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_sooner(&heap[child + 1], &heap[child]);
        if (!is_sooner(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    soonest.task.run(soonest.task.context);
}

void ny_sim_ring_all_alarms(ny_sim_network *network) {
    while (network->alarms.count > 0) ring_soonest_alarm(network);
}

/* The scheduler. It holds the lock of `sim`, which is any machine, except while a task runs or a timer fires. */

static uint64_t next_timer_micros(const ny_sim_network *network) {
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < network->pools.count; i++) {
        const ny_sim_pool *pool = network->pools.items[i];
        if (pool->timers.count == 0 || machine_of(pool)->is_paused) continue;
        uint64_t deadline = ny_timer_set_next_deadline(&pool->timers);
        next = NY_MIN(next, deadline);
    }
    return next;
}

static bool fire_what_is_due(ny_sim *sim) {
    ny_sim_network *network = sim->network;
    if (network->alarms.count > 0 && network->alarms.items[0].at_micros <= network->now_micros) {
        ring_soonest_alarm(network);
        return true;
    }
    if (network->now_micros < network->no_timer_before_micros) return false;
    for (size_t i = 0; i < network->pools.count; i++) {
        ny_sim_pool *pool = network->pools.items[i];
        if (pool->timers.count == 0 || machine_of(pool)->is_paused) continue;
        ny_timer *due = ny_timer_set_take_due(&pool->timers, network->now_micros);
        if (!due) continue;
        ny_sim_unlock(sim);
        ny_timer_fire(due);
        (void)ny_sim_lock(&sim->os);
        return true;
    }
    network->no_timer_before_micros = next_timer_micros(network);
    return false;
}

static void make_ready(void *context) {
    ny_sim_thread *thread = context;
    NY_PUSH(machine_of(thread->pool)->network->ready_threads, thread);
}

static void wake_waiters(ny_sim_network *network, const void *awaited) {
    size_t kept = 0;
    for (size_t i = 0; i < network->waiting_threads.count; i++) {
        ny_sim_thread *thread = network->waiting_threads.items[i];
        if (thread->awaited == awaited) make_ready(thread);
        else network->waiting_threads.items[kept++] = thread;
    }
    network->waiting_threads.count = kept;
}

static void run_thread(void *context) {
    for (ny_sim_thread *thread = context;; ny_fiber_leave(thread->fiber)) {
        thread->task.run(thread->task.context);
        thread->has_ended = true;
    }
}

static void enter_task(ny_sim *sim) {
    ny_sim_network *network = sim->network;
    network->now_micros += 1 + ny_random_below(&network->random, network->is_lone_machine ? 50 : 10);
    network->totals.task_count++;
    ny_sim_digest(network, network->now_micros);
    network->in_task = true;
    ny_sim_unlock(sim);
}

static void leave_task(ny_sim *sim) {
    ny_sim_lock(&sim->os)->network->in_task = false;
}

static void resume(ny_sim *sim, ny_sim_thread *thread) {
    enter_task(sim);
    ny_sim_thread *outer = running_thread;
    running_thread = thread;
    ny_fiber_enter(thread->fiber);
    running_thread = outer;
    leave_task(sim);
    if (!thread->has_ended) return;
    if (--thread->pool->running_count == 0) wake_waiters(sim->network, thread->pool);
    NY_PUSH(sim->network->spare_threads, thread);
}

/* With several threads, a task can overtake those just before it. */
static ny_task take_task(ny_sim_network *network, ny_sim_pool *pool) {
    ny_task_list *tasks = &pool->tasks;
    size_t free_threads = pool->threads_max - pool->running_count;
    size_t ahead = ny_random_below(&network->random, (uint32_t)NY_MIN(tasks->count, free_threads));
    ny_task *picked = &tasks->items[(tasks->first + ahead) & (tasks->capacity - 1)], task = *picked;
    *picked = ny_task_list_pop(tasks);
    return task;
}

static void start_task(ny_sim *sim, ny_sim_pool *pool) {
    ny_sim_network *network = sim->network;
    ny_task task = take_task(network, pool);
    if (network->is_lone_machine && !pool->pool.may_wait) {
        enter_task(sim);
        task.run(task.context);
        leave_task(sim);
        wake_waiters(network, pool);
        return;
    }
    bool has_spare = network->spare_threads.count > 0;
    ny_sim_thread *thread =
        has_spare ? network->spare_threads.items[--network->spare_threads.count] : NY_NEW(ny_sim_thread);
    if (!has_spare) thread->fiber = ny_fiber_create(run_thread, thread);
    thread->pool = pool;
    thread->task = task;
    thread->has_ended = false;
    pool->running_count++;
    resume(sim, thread);
}

static bool run_a_task(ny_sim *sim) {
    ny_sim_network *network = sim->network;
    NY_ASSERT(!network->in_task); /* A task waited whose pool is not for that, or two threads did. */
    ny_sim_pool *picked = NULL;
    uint32_t ready = 0;
    for (size_t i = 0; i < network->pools.count; i++) {
        ny_sim_pool *pool = network->pools.items[i];
        if (pool->tasks.count == 0 || pool->running_count == pool->threads_max || machine_of(pool)->is_paused) continue;
        if (ny_random_below(&network->random, ++ready) == 0) picked = pool;
    }
    ny_sim_thread **threads = network->ready_threads.items, **resumed = NULL;
    for (size_t i = 0; i < network->ready_threads.count; i++)
        if (!machine_of(threads[i]->pool)->is_paused && ny_random_below(&network->random, ++ready) == 0)
            resumed = &threads[i];
    if (resumed) {
        ny_sim_thread *thread = *resumed;
        *resumed = threads[--network->ready_threads.count];
        resume(sim, thread);
    } else if (picked) {
        start_task(sim, picked);
    }
    return ready > 0;
}

/* Does one thing, moving the clock on if it must, but not past `limit_micros`. False if there was nothing to do. */
static bool step(ny_sim *sim, uint64_t limit_micros) {
    ny_sim_network *network = sim->network;
    if ((network->now_micros <= limit_micros && fire_what_is_due(sim)) || run_a_task(sim)) return true;
    uint64_t next = network->no_timer_before_micros = next_timer_micros(network);
    if (network->alarms.count > 0) next = NY_MIN(next, network->alarms.items[0].at_micros);
    if (next == UINT64_MAX || next > limit_micros) return false;
    network->now_micros = NY_MAX(network->now_micros, next);
    return fire_what_is_due(sim);
}

static void run_for(ny_sim *sim, uint64_t micros) {
    uint64_t end = sim->network->now_micros + micros;
    while (step(sim, end)) continue;
    sim->network->now_micros = NY_MAX(sim->network->now_micros, end);
}

/* Waiting. These too are called with the lock. */

static ny_sim_thread *thread_that_may_wait(const ny_sim *sim) {
    ny_sim_thread *thread = running_thread;
    return thread && thread->pool->pool.may_wait && machine_of(thread->pool)->network == sim->network ? thread : NULL;
}

static void suspend(ny_sim *sim, ny_sim_thread *thread) {
    ny_sim_unlock(sim);
    ny_fiber_leave(thread->fiber);
    (void)ny_sim_lock(&sim->os);
}

static void suspend_for(ny_sim *sim, ny_sim_thread *thread, uint64_t micros) {
    ny_sim_set_alarm(sim->network, sim->network->now_micros + micros, make_ready, thread);
    suspend(sim, thread);
}

/* May return early. */
static void await(ny_sim *sim, const void *awaited) {
    ny_sim_thread *thread = thread_that_may_wait(sim);
    if (!thread) {
        bool something_can_end_the_wait = step(sim, UINT64_MAX);
        NY_ASSERT(something_can_end_the_wait);
        return;
    }
    thread->awaited = awaited;
    NY_PUSH(sim->network->waiting_threads, thread);
    suspend(sim, thread);
}

void ny_sim_wait(ny_condition *condition, ny_mutex *mutex) {
    if (running_thread) running_thread->is_about_to_wait = true; /* Preempted now, it could miss its waking. */
    ny_mutex_unlock(mutex);
    if (running_thread) running_thread->is_about_to_wait = false;
    ny_sim *sim = ny_sim_lock(condition->os);
    await(sim, condition);
    ny_sim_unlock(sim);
    ny_mutex_lock(mutex);
}

void ny_sim_wake(ny_condition *condition) {
    ny_sim *sim = ny_sim_lock(condition->os);
    wake_waiters(sim->network, condition);
    ny_sim_unlock(sim);
}

void ny_sim_sleep(ny_os *os, uint64_t micros) {
    ny_sim *sim = ny_sim_lock(os);
    ny_sim_thread *thread = thread_that_may_wait(sim);
    if (thread) suspend_for(sim, thread, micros);
    else run_for(sim, micros);
    ny_sim_unlock(sim);
}

void ny_sim_run(ny_os *os, uint64_t duration_ms) {
    ny_sim_sleep(os, duration_ms * 1000);
}

ny_os *ny_sim_running_machine(void) {
    ny_sim *sim = running_thread ? machine_of(running_thread->pool) : NULL;
    return sim && !sim->network->is_lone_machine ? &sim->os : NULL;
}

bool ny_sim_preempt(uint64_t micros) {
    ny_sim *sim = (ny_sim *)ny_sim_running_machine();
    if (!sim || running_thread->is_about_to_wait) return false;
    suspend_for(sim, running_thread, micros);
    return true;
}

void ny_sim_pause(ny_os *os, bool is_paused) {
    ny_sim *sim = ny_sim_lock(os);
    sim->is_paused = is_paused;
    sim->network->no_timer_before_micros = 0;
    ny_sim_unlock(sim);
}

/* Pools */

static void post(ny_pool *pool, ny_task task) {
    ny_sim *sim = ny_sim_lock(pool->os);
    ny_task_list_push(&((ny_sim_pool *)pool)->tasks, task);
    ny_sim_unlock(sim);
}

static void start_timer(ny_pool *pool, ny_timer *timer, uint64_t deadline_micros) {
    ny_sim *sim = ny_sim_lock(pool->os);
    ny_timer_set_start(&((ny_sim_pool *)pool)->timers, timer, deadline_micros);
    sim->network->no_timer_before_micros = NY_MIN(sim->network->no_timer_before_micros, deadline_micros);
    ny_sim_unlock(sim);
}

static void free_pool(ny_pool *pool) {
    ny_sim_pool *self = (ny_sim_pool *)pool;
    ny_sim *sim = ny_sim_lock(pool->os);
    ny_sim_network *network = sim->network;
    while (self->tasks.count > 0 || self->running_count > 0) await(sim, self);
    for (size_t i = 0; i < network->pools.count; i++)
        if (network->pools.items[i] == self) network->pools.items[i] = network->pools.items[--network->pools.count];
    ny_sim_unlock(sim);
    free(self->tasks.items);
    free(self->timers.items);
    free(self);
}

static void widen(ny_pool *pool, unsigned thread_count) {
    ny_sim *sim = ny_sim_lock(pool->os);
    ((ny_sim_pool *)pool)->threads_max += thread_count;
    ny_sim_unlock(sim);
}

ny_pool *ny_sim_create_pool(ny_os *os, const char *name, unsigned threads_max) {
    (void)name;
    ny_sim_pool *self = NY_NEW(ny_sim_pool);
    self->pool = (ny_pool){.os = os, .tasks_per_turn = 1, .post = post, .free = free_pool, .start_timer = start_timer};
    self->pool.widen = widen;
    self->threads_max = threads_max;
    ny_sim *sim = ny_sim_lock(os);
    NY_PUSH(sim->network->pools, self);
    ny_sim_unlock(sim);
    return &self->pool;
}

ny_pool *ny_sim_create_loop(ny_os *os, const char *name) {
    return ny_sim_create_pool(os, name, 1);
}

void ny_sim_free_scheduler(ny_sim_network *network) {
    NY_ASSERT(network->pools.count == 0);
    for (size_t i = 0; i < network->spare_threads.count; i++) {
        ny_fiber_free(network->spare_threads.items[i]->fiber);
        free(network->spare_threads.items[i]);
    }
    free(network->spare_threads.items);
    free(network->ready_threads.items);
    free(network->waiting_threads.items);
    free(network->alarms.items);
    free(network->pools.items);
}
