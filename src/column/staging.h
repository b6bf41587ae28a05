/* What writers and tablets say to each other about the batches of a transaction. */
#pragma once

#include "base/common.h"
#include "runtime/timestamp.h"

/* A blind batch takes effect as if it were written at the commit, and never stands in the way of that. */
#define NY_BLIND ((ny_timestamp)0)
/* From the time at which it is staged, and only for rows that succeed. */
#define NY_CHECKED_FROM_NOW NY_TIMESTAMP_MAX

typedef struct {
    int64_t id; /* Positive. 0 for a plain write. */
    /* One of the two above, or the snapshot: a change to any of the batch's keys from then on is a conflict. */
    ny_timestamp checked_from;
} ny_staging;

/* Of one tablet. */
enum { NY_OPEN_TRANSACTIONS_MAX = 1024 };        /* Open transactions. */
#define NY_STAGED_BYTES_MAX ((uint64_t)64 << 30) /* Of one transaction, by ny_batch_applied_bytes. */

/* A tablet's answer to a batch or a fence. Manifests and messages store these numbers. */
typedef enum {
    NY_VERDICT_OK = 0,
    NY_VERDICT_BUSY,      /* Another transaction has the fence, or too many are open. Nothing changed; try again. */
    NY_VERDICT_CONFLICT,  /* A checked key has changed, or the history that would tell has expired. */
    NY_VERDICT_ALTERED,   /* The table's columns have changed since its first batch. */
    NY_VERDICT_TOO_LARGE, /* It has passed NY_STAGED_BYTES_MAX. */
    NY_VERDICT_ENDED,     /* It has committed or aborted here. */
    NY_VERDICT_DROPPED,   /* This node has no such tablet. */
} ny_staging_verdict;
