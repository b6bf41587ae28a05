/* Chooses the next job on flushed state. No I/O. */
#pragma once

#include "tablet/layout.h"

enum { NY_MERGE_INPUTS_MAX = 16 };

typedef enum {
    NY_PLAN_NONE,
    NY_PLAN_FLUSH,
    NY_PLAN_PRUNE,         /* Forgets expired history and markers, and the patches of dropped columns. */
    NY_PLAN_MERGE,         /* Rewrites rowsets as one sorted run; their dead rows go to history. */
    NY_PLAN_FOLD,          /* Rewrites the heavily patched columns of one rowset. */
    NY_PLAN_COMBINE,       /* Rewrites neighbouring patch files as one. */
    NY_PLAN_MERGE_MARKERS, /* Rewrites runs of markers, given as rowsets. */
    NY_PLAN_STAGED,        /* Runs a job of a transaction's rows. */
    NY_PLAN_COMMIT,        /* Puts the rows of a large transaction in place. */
} ny_plan_kind;

typedef struct {
    ny_plan_kind kind;
    uint32_t count;
    union {
        const ny_rowset *rowsets[NY_MERGE_INPUTS_MAX];
        const ny_tablet_file *files[NY_MERGE_INPUTS_MAX]; /* In their order. */
    };
} ny_job_plan;

ny_job_plan ny_policy_choose(const ny_manifest *manifest, ny_timestamp horizon, size_t rowset_bytes, bool thorough);

/* The files of the rowsets that the next merge or fold would rewrite, and of all that lie too many deep. */
uint64_t ny_policy_debt_bytes(const ny_layout *layout, const ny_schema *schema, size_t rowset_bytes);

bool ny_policy_wants_fold(const ny_rowset *rowset, uint32_t column_id);
bool ny_policy_rowset_expired(const ny_rowset *rowset, ny_timestamp horizon);
bool ny_policy_attachment_useless(const ny_attachment *attachment, const ny_schema *schema, ny_timestamp horizon);
