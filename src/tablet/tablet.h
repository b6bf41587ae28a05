/* One tablet's rows, in a directory of its own. It knows nothing of logs or threads: its owner applies committed
 * entries in order, runs its maintenance jobs, and after a restart applies again what came after the last flush.
 * Calls marked "writer" must not overlap each other; any thread may make the rest. */
#pragma once

#include "column/batch.h"
#include "column/scan_spec.h"
#include "os/file.h"
#include "runtime/budget.h"
#include "segment/cache.h"

typedef struct ny_tablet ny_tablet;

/* Shared by a node's tablets, and outlives them and their scans. */
typedef struct {
    ny_os *os;
    ny_cache *cache;
    ny_budget *budget;   /* Charged for unflushed rows, deaths and patches until the last scan lets go of them. */
    size_t rowset_bytes; /* The decoded size that merges aim for. A job needs up to twice this much memory. */
    bool read_only;      /* Opening changes nothing on disk, and no job is begun. */
} ny_tablet_env;

/* Indexes rise along the log. So do the timestamps of writes, strictly; other entries' may stand still. */
typedef struct {
    uint64_t index, term;
    ny_timestamp timestamp;
} ny_log_position;

/* Makes the directory and a first manifest, durably, parent directory included. `owner_state` is the replica's part of
 * the manifest (Raft id, membership, WAL directory), which the tablet stores and does not read. */
NY_MUST_USE ny_code ny_tablet_create(const ny_tablet_env *env, const char *path, const ny_schema *schema,
                                     ny_log_position start, ny_slice owner_state, ny_tablet **out, ny_status *status);
/* Reads the manifest and removes the files it does not name. Works on a full disk. NY_NOT_FOUND: no manifest.
 * The manifest may not be durable yet: sync `path` before letting go of log entries that it covers. */
NY_MUST_USE ny_code ny_tablet_open(const ny_tablet_env *env, const char *path, ny_tablet **out, ny_status *status);
/* Writer; no job is running. Does not flush. Open scans go on to their end. Accepts NULL. */
void ny_tablet_close(ny_tablet *tablet);
/* Closes likewise, and removes the manifest now and the files once no scan needs them. Needs no free space. */
void ny_tablet_drop(ny_tablet *tablet);
/* Durably, in the manifest of a tablet that is not open, or only to be read. */
NY_MUST_USE ny_code ny_tablet_replace_owner_state(const ny_tablet_env *env, const char *path, ny_slice owner_state,
                                                  ny_status *status);
/* Removes what is left at `path` of a tablet that is not open. */
NY_MUST_USE ny_code ny_tablet_remove_files(ny_os *os, const char *path, ny_status *status);
/* Verifies the manifest and every file it names, changing nothing. Calls `report` for each, `problem` NULL if sound. */
typedef void ny_file_report(void *context, const char *path, uint64_t size_bytes, const ny_status *problem);
void ny_tablet_verify(const ny_tablet_env *env, const char *path, ny_file_report *report, void *context);

const ny_schema *ny_tablet_schema(ny_tablet *tablet);    /* As applied. The caller releases it. */
ny_slice ny_tablet_owner_state(const ny_tablet *tablet); /* Writer. As last flushed; borrowed until a job finishes. */

/* Writer. The batch passed ny_batch_check under the schema version that is applied. Appends row errors, ascending, and
 * adds to `counts`. A failure (I/O, damage) changes nothing, and is never a row's. */
NY_MUST_USE ny_code ny_tablet_apply_batch(ny_tablet *tablet, ny_log_position position, const ny_batch *batch,
                                          ny_row_errors *errors, ny_write_counts *counts, ny_status *status);
void ny_tablet_apply_schema(ny_tablet *tablet, ny_log_position position, const ny_schema *schema); /* Writer. */
/* Writer. Snapshots below the horizon are refused from now on, and jobs drop what only they need. It only rises. */
void ny_tablet_apply_horizon(ny_tablet *tablet, ny_log_position position, ny_timestamp horizon);
/* Writer. Deletes applied before that time no longer make writes lose, and jobs drop their markers. It only rises. */
void ny_tablet_apply_forget(ny_tablet *tablet, ny_log_position position, ny_timestamp forgotten_below);
void ny_tablet_apply_noop(ny_tablet *tablet, ny_log_position position); /* Writer. */

typedef struct {
    ny_log_position applied, flushed;
    ny_timestamp horizon;
    ny_timestamp oldest_history; /* A horizon above this would free space. NY_TIMESTAMP_MAX if none would. */
    ny_timestamp forgotten_below;
    ny_timestamp oldest_marker; /* No delete that is remembered is older. NY_TIMESTAMP_MAX if there is none. */
    uint64_t live_rows;
    size_t memory_bytes;  /* Unflushed, with what a running flush holds. Keep it under 2 GiB. */
    size_t waiting_bytes; /* The part of that which no flush has taken yet. */
    uint64_t disk_bytes, history_bytes;
    uint32_t rowset_count;
    uint32_t overlap; /* The most rowsets, or runs of markers, that cover one key. */
    uint64_t merge_debt_bytes;
    /* Of transactions (transactions.h). Their memory and their files count above too. */
    uint32_t open_transaction_count, staged_overlap;
    uint64_t staged_bytes;
    ny_timestamp fenced_at;    /* 0 if none has the fence. */
    ny_timestamp checked_from; /* They need the history from here on. NY_TIMESTAMP_MAX if they need none. */
    bool wants_flush;          /* A commit waits for one, or it would free the files of rows that are given up. */
} ny_tablet_stats;
ny_tablet_stats ny_tablet_get_stats(ny_tablet *tablet);
/* The lowest horizon that leaves at most `bytes_max` of history on disk. */
ny_timestamp ny_tablet_horizon_for_cap(ny_tablet *tablet, uint64_t bytes_max);
/* May read segment indexes. */
NY_MUST_USE ny_code ny_tablet_column_stats(ny_tablet *tablet, uint32_t column_id, ny_column_stats *out,
                                           ny_status *status);

/* Cuts the keys from `start` to `stop` (encoded; empty is unbounded) into pieces of about `target_bytes`, counting the
 * given columns, or all if there are none. There is at least one piece. May read key indexes. */
typedef struct {
    ny_vector cuts;           /* Full keys, ascending, strictly between the bounds. */
    NY_ARRAY(uint64_t) sizes; /* One more than the cuts. */
} ny_key_splits;
NY_MUST_USE ny_code ny_tablet_split(ny_tablet *tablet, ny_slice start, ny_slice stop, uint64_t target_bytes,
                                    const uint32_t *column_ids, uint32_t column_count, ny_key_splits *out,
                                    ny_status *status);
void ny_key_splits_free(ny_key_splits *splits); /* Also after a failure. */

/* One job runs at a time: begin (writer, no I/O), run (any thread, while writes and scans go on), finish (writer). */
typedef struct ny_tablet_job ny_tablet_job;
/* Saves all that is applied, with `owner_state` as of then. After a failed flush the next one repeats that flush, so
 * compare stats.flushed afterwards. */
ny_tablet_job *ny_tablet_begin_flush(ny_tablet *tablet, ny_slice owner_state);
/* The most useful fold, merge or removal of expired history, or NULL if none is worth its cost. With `thorough`, NULL
 * only once the flushed rows are one sorted run without deaths, redo patches or dropped columns. */
ny_tablet_job *ny_tablet_begin_upkeep(ny_tablet *tablet, bool thorough);
/* Writes files and commits the manifest. A failure loses nothing, and the job may be begun again later. */
NY_MUST_USE ny_code ny_tablet_job_run(ny_tablet_job *job, ny_status *status);
void ny_tablet_job_cancel(ny_tablet_job *job); /* Any thread, before finish: makes run end soon with NY_ABORTED. */
/* Installs the result if run succeeded, and frees the job. False when the manifest on disk is in doubt: the replica
 * must then fail, and no further job may begin. */
NY_MUST_USE bool ny_tablet_job_finish(ny_tablet_job *job);

/* A scan pins its schema, files and rows. Its readers, one a thread, share the work. */
typedef struct ny_scan ny_scan;
typedef struct ny_scan_reader ny_scan_reader;
/* The owner has applied every entry below the snapshot. One below the horizon is NY_INVALID_ARGUMENT. No I/O. */
NY_MUST_USE ny_code ny_scan_open(ny_tablet *tablet, const ny_scan_spec *spec, ny_scan **out, ny_status *status);
uint64_t ny_scan_row_bound(const ny_scan *scan);  /* No more rows than this can come. */
bool ny_scan_is_point(const ny_scan *scan);       /* One key at most can match. */
size_t ny_scan_memory_bytes(const ny_scan *scan); /* Its own, not what it pins. */
ny_scan_counts ny_scan_get_counts(const ny_scan *scan);
void ny_scan_close(ny_scan *scan); /* Accepts NULL. Its readers are closed. */
ny_scan_reader *ny_scan_reader_open(ny_scan *scan);
NY_MUST_USE ny_code ny_scan_reader_next(ny_scan_reader *reader, ny_rows *rows, ny_status *status);
size_t ny_scan_reader_memory_bytes(const ny_scan_reader *reader);
void ny_scan_reader_close(ny_scan_reader *reader); /* Accepts NULL. */
