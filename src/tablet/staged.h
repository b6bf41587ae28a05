/* One transaction's rows in one tablet: the net effect on each of its keys, kept in a tablet of their own. That has no
 * directory, history or deaths. Its files lie beside its host's, and its manifest within its host's. */
#pragma once

#include "tablet/job.h"

/* Files store these numbers. */
typedef enum {
    NY_STAGED_WATCH, /* Nothing is written, but a change by others is a conflict. */
    NY_STAGED_INSERT,
    NY_STAGED_UPSERT,
    NY_STAGED_UPDATE,
    NY_STAGED_DELETE,
    NY_STAGED_REPLACE, /* A delete, and then an insert. */
} ny_staged_op;
/* Added to the operation of a row whose unset cells may not hold the write defaults. */
enum { NY_STAGED_LACKS_DEFAULTS = 8 };
static inline ny_staged_op ny_staged_op_of(int8_t cell) {
    return (ny_staged_op)(cell & (NY_STAGED_LACKS_DEFAULTS - 1));
}

/* The columns that follow the table's: the operation; the time from which the key is checked, or NY_BLIND; and words
 * with a bit for each column that is set, by its index. The sequence column, set or not, has the key's highest. */
enum { NY_STAGED_OP, NY_STAGED_CHECK, NY_STAGED_MASKS };

struct ny_staged {
    ny_refs refs;
    ny_staged_facts facts; /* The writer holds the host's mutex to change these two, and others to read them. */
    ny_tablet *rows;       /* NULL while there are none. */
    bool is_abandoned;     /* It has ended without its rows, so no flush need save them. */
};

static inline size_t ny_staged_mask_words(const ny_schema *table) {
    return ny_bitmap_words(table->column_count);
}
static inline bool ny_staged_word_is_used(const ny_staged_facts *facts, size_t word) {
    return facts->used_columns[word] != 0;
}

/* staged.c. All but the first three are the writer's. */

const ny_schema *ny_staged_schema(const ny_schema *table); /* NULL if the table leaves no ids for it. */
/* What is staged now, and the snapshot at which to read it. The caller releases *view, which is NULL if there is
 * nothing. Fails for a transaction that is doomed. */
NY_MUST_USE ny_code ny_staged_pin(ny_tablet *tablet, int64_t id, ny_staged_facts *facts, ny_view **view,
                                  ny_timestamp *snapshot, ny_status *status);
void ny_staged_release(ny_staged *staged);

ny_staged *ny_staged_find(const ny_tablet *tablet, int64_t id); /* Or NULL. */
/* Whether the transaction may go on here. It is not begun by that. */
ny_staging_verdict ny_staged_judge(const ny_tablet *tablet, int64_t id);
/* Begins the transaction, or replaces its facts. It takes over `new_rows`, unless that is NULL. */
void ny_staged_put(ny_tablet *tablet, const ny_staged_facts *facts, ny_tablet *new_rows);
ny_tablet *ny_staged_make_rows(ny_tablet *tablet); /* NULL as for ny_staged_schema. */
void ny_staged_doom(ny_tablet *tablet, ny_staged_facts facts, ny_staging_verdict why);
void ny_staged_drop_rows(ny_tablet *tablet, int64_t id);
void ny_staged_end(ny_tablet *tablet, int64_t id);
void ny_staged_follow_schema(ny_tablet *tablet, const ny_schema *next); /* Before the tablet takes it. */
void ny_staged_load(ny_tablet *tablet, const ny_manifest *manifest);
void ny_staged_close(ny_tablet *tablet);
void ny_staged_count(const ny_tablet *tablet, const ny_view *view, ny_tablet_stats *stats); /* Adds their share. */

/* staged_jobs.c: a job of the host runs those of its transactions' rows, and commits one manifest for all. */

void ny_staged_freeze(ny_tablet *tablet, ny_manifest *target);
void ny_staged_thaw(ny_tablet *tablet); /* Once the flush has succeeded. */
void ny_staged_begin_flushes(ny_tablet_job *job);
bool ny_staged_begin_merge(ny_tablet *tablet, ny_staged_job *out); /* False if none is due. */
NY_MUST_USE ny_code ny_staged_run_jobs(ny_tablet_job *job, ny_status *status);
void ny_staged_finish_jobs(ny_tablet_job *job);

/* commit.c */

NY_MUST_USE ny_code ny_job_commit_staged(ny_tablet_job *job, ny_status *status);
