#include "sql/service/turns.h"

#include <inttypes.h>
#include <time.h>

#include "os/os.h"

#define ENGINE_BYTES (8 * NY_MIB) /* What DuckDB holds at rest: mostly its catalog of functions. */
#define TURN_BYTES_MIN (16 * NY_MIB)
#define TURN_BYTES_USUAL_MIN (96 * NY_MIB)
enum { USUAL_TURNS_MIN = 4, USUAL_TURNS_MAX = 16, INTERRUPT_CHECK_MS = 20 };

/* An eighth of the budget is for engines at rest, beyond the one that goes with each turn. */
ny_code ny_turn_plan_for(size_t budget_bytes, size_t turn_bytes, unsigned core_count, ny_turn_plan *out,
                         ny_status *status) {
    size_t working_bytes = budget_bytes / 8 * 7;
    if (turn_bytes == 0) {
        size_t usual_count = NY_MIN(NY_MAX(core_count / 2, USUAL_TURNS_MIN), USUAL_TURNS_MAX);
        size_t count = NY_MAX(NY_MIN(working_bytes / (TURN_BYTES_USUAL_MIN + ENGINE_BYTES), usual_count), 1);
        turn_bytes = NY_MAX(working_bytes / count, TURN_BYTES_MIN + ENGINE_BYTES) - ENGINE_BYTES;
    }
    if (turn_bytes < TURN_BYTES_MIN)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--sql_query_memory_bytes must be at least %zu", TURN_BYTES_MIN);
    if (turn_bytes + ENGINE_BYTES > budget_bytes)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "SQL has %zu bytes of memory, but one query and its engine need %zu: raise the memory limit or "
                       "--sql_memory_limit_bytes",
                       budget_bytes, turn_bytes + ENGINE_BYTES);
    size_t count = NY_MAX(working_bytes / (turn_bytes + ENGINE_BYTES), 1);
    *out = (ny_turn_plan){(unsigned)count, turn_bytes, (unsigned)((budget_bytes - count * turn_bytes) / ENGINE_BYTES)};
    return NY_OK;
}

void ny_turns_init(ny_turns *turns, ny_turn_plan plan, ny_sql_counts *counts) {
    *turns = (ny_turns){.plan = plan, .counts = counts};
    ny_mutex_init(&turns->mutex);
    pthread_cond_init(&turns->changed, NULL);
    TAILQ_INIT(&turns->queue);
    TAILQ_INIT(&turns->resting);
}

void ny_turns_destroy(ny_turns *turns) {
    pthread_cond_destroy(&turns->changed);
    ny_mutex_destroy(&turns->mutex);
}

/* Callers hold the mutex from here on. */
static void announce(ny_turns *turns) {
    turns->counts->queries_running = turns->running_count;
    turns->counts->engines_open = turns->awake_count;
    pthread_cond_broadcast(&turns->changed);
}

static void wait_briefly(ny_turns *turns) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    long nanos = until.tv_nsec + INTERRUPT_CHECK_MS * 1000000L;
    until = (struct timespec){until.tv_sec + nanos / 1000000000, nanos % 1000000000};
    pthread_cond_clockwait(&turns->changed, &turns->mutex, CLOCK_MONOTONIC, &until);
}

static bool is_its_turn(const ny_turns *turns, const ny_turn_taker *taker) {
    return TAILQ_FIRST(&turns->queue) == taker && turns->running_count < turns->plan.turn_count &&
           taker->state != NY_ENGINE_FALLING_ASLEEP;
}

static ny_code wait_in_queue(ny_turns *turns, const ny_turn_taker *taker, uint64_t timeout_ms,
                             const atomic_bool *interrupted, ny_status *status) {
    uint64_t start_micros = ny_os_monotonic_micros(ny_os_real()), waited_micros = 0;
    turns->counts->queries_queued++;
    while (!is_its_turn(turns, taker) && !atomic_load(interrupted) && waited_micros < timeout_ms * 1000) {
        wait_briefly(turns);
        waited_micros = ny_os_monotonic_micros(ny_os_real()) - start_micros;
    }
    turns->counts->queries_queued--;
    ny_histogram_add(&turns->counts->queue_wait_time, waited_micros);
    if (atomic_load(interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
    if (is_its_turn(turns, taker)) return NY_OK;
    ny_count(&turns->counts->queries_rejected, 1);
    return ny_fail(status, NY_SERVICE_UNAVAILABLE,
                   "the server's memory for queries has been taken for %" PRIu64
                   " ms (--sql_queue_timeout_ms), by the %u that can run at once; try again",
                   timeout_ms, turns->plan.turn_count);
}

/* Lets go of the mutex meanwhile. */
static void put_to_sleep(ny_turns *turns, ny_turn_taker *taker) {
    TAILQ_REMOVE(&turns->resting, taker, rest_link);
    taker->state = NY_ENGINE_FALLING_ASLEEP;
    turns->awake_count--;
    ny_mutex_unlock(&turns->mutex);
    ny_engine_hibernate(taker->engine);
    ny_mutex_lock(&turns->mutex);
    taker->state = NY_ENGINE_ASLEEP;
}

static void take_turn(ny_turns *turns, ny_turn_taker *taker) {
    if (taker->state == NY_ENGINE_AT_REST) TAILQ_REMOVE(&turns->resting, taker, rest_link);
    else turns->awake_count++;
    taker->state = NY_ENGINE_AT_WORK;
    turns->running_count++;
    if (turns->awake_count > turns->plan.engine_count) put_to_sleep(turns, TAILQ_FIRST(&turns->resting));
}

ny_code ny_turn_await(ny_turns *turns, ny_turn_taker *taker, uint64_t timeout_ms, const atomic_bool *interrupted,
                      ny_status *status) {
    ny_mutex_lock(&turns->mutex);
    while (taker->state == NY_ENGINE_FALLING_ASLEEP) wait_briefly(turns);
    TAILQ_INSERT_TAIL(&turns->queue, taker, queue_link);
    ny_code code = is_its_turn(turns, taker) ? NY_OK : wait_in_queue(turns, taker, timeout_ms, interrupted, status);
    TAILQ_REMOVE(&turns->queue, taker, queue_link);
    if (code == NY_OK) take_turn(turns, taker);
    announce(turns);
    ny_mutex_unlock(&turns->mutex);
    return code;
}

void ny_turn_end(ny_turns *turns, ny_turn_taker *taker) {
    ny_mutex_lock(&turns->mutex);
    taker->state = NY_ENGINE_AT_REST;
    TAILQ_INSERT_TAIL(&turns->resting, taker, rest_link);
    turns->running_count--;
    announce(turns);
    ny_mutex_unlock(&turns->mutex);
}

void ny_turns_leave(ny_turns *turns, ny_turn_taker *taker) {
    ny_mutex_lock(&turns->mutex);
    while (taker->state == NY_ENGINE_FALLING_ASLEEP) wait_briefly(turns);
    if (taker->state == NY_ENGINE_AT_REST) put_to_sleep(turns, taker);
    announce(turns);
    ny_mutex_unlock(&turns->mutex);
}
