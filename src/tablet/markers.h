/* Remembered deletes. A marker has an encoded key, the sequence of its delete, and the time at which that was applied.
 * It counts until a log entry forgets that time, whether or not a job has dropped it, so replicas agree however their
 * files differ.
 *
 * Only a write that is not below a key's marker or row can follow it. So a live row is never below its key's markers,
 * which are then not looked at, and of a key's markers the newest is the highest that still counts.
 *
 * New markers lie in a memtable whose only column is the sequence. Flushed ones lie in runs, which are described like
 * rowsets, with their times as births. */
#pragma once

#include "tablet/job.h"

/* Every type of sequence is widened to this. NULL lies below all values. */
typedef ny_int128 ny_sequence;
#define NY_SEQUENCE_NULL (-((ny_int128)1 << 126) * 2)

/* The streams of a run's file, beside NY_BORN_ID. */
enum { NY_MARKER_KEYS, NY_MARKER_SEQUENCES };

static inline ny_sequence ny_sequence_of(ny_value value) {
    return value.is_null ? NY_SEQUENCE_NULL : value.integer;
}

/* Writer. Remembers the deletes of a batch's `rows`, which ascend. `keys` and `sequences` have a cell for every row. */
void ny_markers_add(ny_tablet *tablet, const ny_vector *keys, const ny_sequence *sequences, const uint32_t *rows,
                    uint32_t count, ny_timestamp timestamp);
ny_timestamp ny_markers_oldest_flushed(const ny_manifest *manifest); /* NY_TIMESTAMP_MAX if there are none. */
ny_timestamp ny_markers_oldest(const ny_tablet *tablet);             /* Writer. For the tablet's figures. */

static inline bool ny_marker_run_is_forgotten(const ny_rowset *run, const ny_manifest *manifest) {
    return run->facts.last_born < manifest->forgotten_below;
}

NY_MUST_USE ny_code ny_marker_run_open(const ny_rowset *run, uint32_t stream, ny_physical physical, ny_cursor **out,
                                       ny_status *status);

/* The parts of jobs. */
NY_MUST_USE ny_code ny_markers_flush(ny_tablet_job *job, ny_status *status);
NY_MUST_USE ny_code ny_markers_merge(ny_tablet_job *job, ny_status *status);
void ny_markers_prune(ny_manifest *manifest);
