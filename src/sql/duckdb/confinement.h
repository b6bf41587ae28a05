/* An engine inside a server, for a user who is not trusted with the machine. It runs only queries and definitions that
 * last for the session, reaches no file, network or setting, and works only during a turn that its host grants. */
#pragma once

#include "sql/duckdb/engine.h"

typedef struct {
    size_t memory_bytes; /* For all that it allocates during a turn. */
    unsigned thread_count;
    const char *spill_directory; /* Its own, which it makes when it first spills, and removes. */
    uint64_t spill_bytes_max;
    uint64_t timeout_ms;         /* Of each query, or 0. */
    const char *const *preamble; /* NULL, or trusted statements that each start runs, ended by NULL. */
    void *host;                  /* For the two below. */
    /* Waits for a turn, before the first query since the last one ended. */
    ny_code (*await_turn)(void *host, ny_status *status);
    /* What it has come to hold, or has let go of, and has read and spilled, since the last call. From the engine's
     * thread, at most about a hundred times a second. */
    void (*report)(void *host, int64_t memory_change_bytes, uint64_t scanned_bytes, uint64_t spilled_bytes);
} ny_confinement;

/* Once, before any engine of the process has run a statement: from then on, allocations can be refused. */
void ny_engines_meter_memory(void);

/* Before its first statement. Borrows what `confinement` points to. */
void ny_engine_confine(ny_engine *engine, const ny_confinement *confinement);
/* With no result open: ends the threads of the turn, and lets go of its tables. */
void ny_engine_end_turn(ny_engine *engine);
/* Between turns, from any thread: frees nearly all its memory. The next turn starts DuckDB again, with the session's
 * settings, views, macros and prepared statements. */
void ny_engine_hibernate(ny_engine *engine);
