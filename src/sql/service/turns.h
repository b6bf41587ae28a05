/* Shares out the memory for SQL. A query runs during a turn, which is one equal share; others wait in order of arrival.
 * An engine keeps some memory between turns, so only so many stay awake. Any thread may call. */
#pragma once

#include <sys/queue.h>

#include "os/lock.h"
#include "runtime/sql_counts.h"
#include "sql/duckdb/confinement.h"

typedef struct {
    unsigned turn_count;
    size_t turn_bytes;
    unsigned engine_count; /* At least as many as turns. */
} ny_turn_plan;
/* `turn_bytes` may be 0, to choose it. */
NY_MUST_USE ny_code ny_turn_plan_for(size_t budget_bytes, size_t turn_bytes, unsigned core_count, ny_turn_plan *out,
                                     ny_status *status);

/* One session's place. Start with its engine and zeros. */
typedef struct ny_turn_taker {
    ny_engine *engine;
    TAILQ_ENTRY(ny_turn_taker) queue_link, rest_link;
    enum { NY_ENGINE_ASLEEP, NY_ENGINE_AT_WORK, NY_ENGINE_AT_REST, NY_ENGINE_FALLING_ASLEEP } state;
} ny_turn_taker;

typedef struct {
    ny_turn_plan plan;
    ny_sql_counts *counts;
    ny_mutex mutex; /* For the rest, and the takers. */
    pthread_cond_t changed;
    TAILQ_HEAD(, ny_turn_taker) queue, resting; /* Oldest first. */
    unsigned running_count, awake_count;
} ny_turns;

void ny_turns_init(ny_turns *turns, ny_turn_plan plan, ny_sql_counts *counts);
void ny_turns_destroy(ny_turns *turns);

/* Fails with NY_SERVICE_UNAVAILABLE after the time-out, and with NY_ABORTED soon after *interrupted is set. */
NY_MUST_USE ny_code ny_turn_await(ny_turns *turns, ny_turn_taker *taker, uint64_t timeout_ms,
                                  const atomic_bool *interrupted, ny_status *status);
void ny_turn_end(ny_turns *turns, ny_turn_taker *taker);
void ny_turns_leave(ny_turns *turns, ny_turn_taker *taker); /* For good, between turns. Puts its engine to sleep. */
