/* Serial queues and timers, over whatever runs tasks. */
#include "os/backend.h"
#include "os/widen.h"

void ny_task_list_push(ny_task_list *list, ny_task task) {
    if (list->count == list->capacity) {
        size_t capacity = NY_MAX(2 * list->capacity, 8);
        ny_task *items = NY_NEW_ARRAY(ny_task, capacity);
        for (size_t i = 0; i < list->count; i++) items[i] = list->items[(list->first + i) & (list->capacity - 1)];
        free(list->items);
        *list = (ny_task_list){.items = items, .count = list->count, .capacity = capacity};
    }
    list->items[(list->first + list->count++) & (list->capacity - 1)] = task;
}

ny_task ny_task_list_pop(ny_task_list *list) {
    NY_ASSERT(list->count > 0);
    ny_task task = list->items[list->first];
    list->first = (list->first + 1) & (list->capacity - 1);
    list->count--;
    return task;
}

ny_pool *ny_pool_create(ny_os *os, const char *name, unsigned threads_max) {
    NY_ASSERT(threads_max > 0);
    return os->create_pool(os, name, threads_max);
}

ny_pool *ny_pool_create_waiting(ny_os *os, const char *name, unsigned threads_max) {
    ny_pool *pool = ny_pool_create(os, name, threads_max);
    pool->may_wait = true;
    return pool;
}

void ny_pool_post(ny_pool *pool, ny_task_fn *run, void *context) {
    pool->post(pool, (ny_task){run, context});
}

void ny_pool_widen(ny_pool *pool, unsigned thread_count) {
    pool->widen(pool, thread_count);
}

void ny_pool_free(ny_pool *pool) {
    if (pool) pool->free(pool);
}

struct ny_queue {
    ny_pool *pool;
    bool is_loop; /* Then the pool is its own. */

    ny_mutex mutex; /* Guards the rest. */
    ny_task_list tasks;
    bool busy; /* A turn is posted or running. Only its holder runs tasks. */
    bool closing;
    ny_condition idle;
    NY_ARRAY(ny_timer *) timers;
};

ny_queue *ny_queue_create(ny_pool *pool) {
    ny_queue *queue = NY_NEW(ny_queue);
    queue->pool = pool;
    ny_mutex_init(&queue->mutex);
    ny_condition_init(&queue->idle, pool->os);
    return queue;
}

ny_queue *ny_queue_create_loop(ny_os *os, const char *name) {
    ny_queue *queue = ny_queue_create(os->create_loop(os, name));
    queue->is_loop = true;
    return queue;
}

ny_pool *ny_queue_pool(ny_queue *queue) {
    return queue->pool;
}

static void destroy_queue(ny_queue *queue) {
    for (size_t i = 0; i < queue->timers.count; i++) free(queue->timers.items[i]);
    free(queue->timers.items);
    free(queue->tasks.items);
    ny_condition_destroy(&queue->idle);
    ny_mutex_destroy(&queue->mutex);
    free(queue);
}

static void take_turn(void *context);

/* Called with the mutex, and unlocks it. The queue may be gone afterwards. */
static void end_turn(ny_queue *queue) {
    bool more = queue->tasks.count > 0, last = !more && queue->closing && !queue->is_loop;
    queue->busy = more;
    if (!more && queue->closing) ny_condition_wake_all(&queue->idle);
    ny_mutex_unlock(&queue->mutex);
    if (more) ny_pool_post(queue->pool, take_turn, queue);
    if (last) destroy_queue(queue);
}

static void take_turn(void *context) {
    ny_queue *queue = context;
    ny_mutex_lock(&queue->mutex);
    for (unsigned i = 0; i < queue->pool->tasks_per_turn && queue->tasks.count > 0; i++) {
        ny_task task = ny_task_list_pop(&queue->tasks);
        ny_mutex_unlock(&queue->mutex);
        task.run(task.context);
        ny_mutex_lock(&queue->mutex);
    }
    end_turn(queue);
}

/* Called with the mutex, and unlocks it. */
static void enqueue(ny_queue *queue, ny_task task) {
    ny_task_list_push(&queue->tasks, task);
    bool was_idle = !queue->busy;
    queue->busy = true;
    ny_mutex_unlock(&queue->mutex);
    if (was_idle) ny_pool_post(queue->pool, take_turn, queue);
}

void ny_queue_post(ny_queue *queue, ny_task_fn *run, void *context) {
    ny_mutex_lock(&queue->mutex);
    enqueue(queue, (ny_task){run, context});
}

void ny_queue_dispatch(ny_queue *queue, ny_task_fn *run, void *context) {
    ny_mutex_lock(&queue->mutex);
    if (queue->busy) {
        enqueue(queue, (ny_task){run, context});
        return;
    }
    queue->busy = true;
    ny_mutex_unlock(&queue->mutex);
    run(context);
    ny_mutex_lock(&queue->mutex);
    end_turn(queue);
}

void ny_queue_free(ny_queue *queue) {
    if (!queue) return;
    ny_mutex_lock(&queue->mutex);
    queue->closing = true;
    while (queue->is_loop && queue->busy) ny_condition_wait(&queue->idle, &queue->mutex);
    bool busy = queue->busy;
    ny_mutex_unlock(&queue->mutex);
    if (busy) return; /* Its last turn destroys it. */
    if (queue->is_loop) ny_pool_free(queue->pool);
    destroy_queue(queue);
}

typedef struct {
    ny_task task;
    ny_event done;
} awaited_task;

static void run_awaited(void *context) {
    awaited_task *awaited = context;
    awaited->task.run(awaited->task.context);
    ny_event_set(&awaited->done);
}

void ny_queue_call(ny_queue *queue, ny_task_fn *run, void *context) {
    awaited_task awaited = {.task = {run, context}};
    ny_event_init(&awaited.done, queue->pool->os);
    ny_queue_dispatch(queue, run_awaited, &awaited);
    ny_event_wait(&awaited.done);
}

ny_timer *ny_timer_create(ny_queue *loop, ny_task_fn *run, void *context) {
    NY_ASSERT(loop->is_loop);
    ny_timer *timer = NY_NEW(ny_timer);
    *timer = (ny_timer){.loop = loop, .task = {run, context}};
    ny_mutex_lock(&loop->mutex);
    NY_PUSH(loop->timers, timer);
    ny_mutex_unlock(&loop->mutex);
    return timer;
}

void ny_timer_start(ny_timer *timer, uint64_t delay_ms) {
    ny_pool *pool = timer->loop->pool;
    pool->start_timer(pool, timer, ny_os_monotonic_micros(pool->os) + delay_ms * 1000);
}

void ny_timer_fire(ny_timer *timer) {
    ny_queue *loop = timer->loop;
    ny_mutex_lock(&loop->mutex);
    if (loop->closing) ny_mutex_unlock(&loop->mutex);
    else enqueue(loop, timer->task);
}

void ny_timer_set_start(ny_timer_set *set, ny_timer *timer, uint64_t deadline_micros) {
    if (timer->deadline_micros == 0) NY_PUSH(*set, timer);
    timer->deadline_micros = deadline_micros;
}

uint64_t ny_timer_set_next_deadline(const ny_timer_set *set) {
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < set->count; i++) next = NY_MIN(next, set->items[i]->deadline_micros);
    return next;
}

ny_timer *ny_timer_set_take_due(ny_timer_set *set, uint64_t now_micros) {
    uint64_t next = ny_timer_set_next_deadline(set);
    for (size_t i = 0; i < set->count && next <= now_micros; i++) {
        ny_timer *timer = set->items[i];
        if (timer->deadline_micros != next) continue;
        set->items[i] = set->items[--set->count];
        timer->deadline_micros = 0;
        return timer;
    }
    return NULL;
}
