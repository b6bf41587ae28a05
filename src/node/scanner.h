/* A client's scan of one tablet, which it reads over many calls. Nothing here waits, so tasks may call. One thread at a
 * time uses a scanner; between calls the node keeps it for its user, until its time is up. */
#pragma once

#include "column/bloom.h"
#include "column/restriction.h"
#include "node/node.h"

typedef struct ny_scanner ny_scanner;

/* Copied when the scanner opens. */
typedef struct {
    ny_scan_spec spec;          /* Without dictionaries. */
    bool reads_latest;          /* What the tablet has applied, whatever spec.snapshot says... */
    ny_timestamp latest_covers; /* ...once nothing more can be stamped below this. */
    ny_timestamp oldest_asked;  /* The oldest timestamp that the client chose, or NY_TIMESTAMP_MAX. */
    const ny_bloom *blooms;
    uint32_t bloom_count;
    /* Or NULL. Predicates, Bloom filters and the limit apply to what it leaves. The caller has checked that they name
     * no hidden column, and that nothing shows or bounds a key that is hidden or masked. */
    const ny_restriction *restriction;
    uint64_t limit;
    const ny_reply_column *results; /* The spec's columns, and IS_DELETED among them unless `is_deleted_at` is -1. */
    int is_deleted_at;
    bool may_linger; /* It may be parked before it has been read from. */
    unsigned format; /* The caller's own. */
    uint64_t client; /* Scanners with the same number have one share of the memory. */
} ny_scanner_request;

/* NY_OK without a scanner means that the snapshot is not ready: `wait` will be woken, maybe before this returns, and
 * the caller then tries again with it.
 *
 * NY_INVALID_ARGUMENT: the snapshot is too old or too new. NY_NOT_FOUND: the tablet lacks a column. NY_ABORTED: it was
 * dropped. NY_ILLEGAL_STATE: it has failed. NY_SERVICE_UNAVAILABLE: too busy for now, or
 * this replica has not caught up in time. */
NY_MUST_USE ny_code ny_scanner_open(ny_node *node, const ny_table *table, uint32_t tablet,
                                    const ny_scanner_request *request, ny_read_wait *wait, ny_scanner **out,
                                    ny_status *status);
/* For a request that does not fit `table`: NY_SERVICE_UNAVAILABLE if a later definition is on its way. */
NY_MUST_USE ny_code ny_node_check_definition(ny_node *node, const ny_table *table, uint32_t tablet, ny_status *status);
void ny_scanner_close(ny_scanner *scanner); /* Accepts NULL. May remove files that only it still needed. */

typedef struct {
    const ny_reply_column *columns;
    uint32_t column_count;
    unsigned format;
    bool is_point;   /* It reads one key at most. */
    bool hides_rows; /* So whether more is stored must not show. */
} ny_scanner_facts;
const ny_scanner_facts *ny_scanner_get_facts(const ny_scanner *scanner);
ny_scan_counts ny_scanner_get_counts(const ny_scanner *scanner);

/* Rows [first, first + count) of the vectors, borrowed until the next peek. */
typedef struct {
    const ny_vector *columns;
    const ny_vector *keys; /* Of an ordered scan. */
    uint32_t first, count;
} ny_scanner_rows;
/* The rows that come next. It does a bounded amount of work, so there may be none although the scanner has not ended.
 */
NY_MUST_USE ny_code ny_scanner_peek(ny_scanner *scanner, ny_scanner_rows *rows, ny_status *status);
void ny_scanner_advance(ny_scanner *scanner, uint32_t count); /* Past rows that the last peek gave. */
void ny_scanner_note_served(
    ny_scanner *scanner); /* It counts as a scan from then on. One that is only tried does not. */
bool ny_scanner_has_ended(const ny_scanner *scanner);
bool ny_scanner_ends_after(const ny_scanner *scanner, uint32_t count); /* Once it advances by that many rows. */
/* Where it can, a scanner appends its next rows to the caller's vectors and advances past them, which saves a copy. As
 * with a peek, there may be none. After a failure the vectors are of no use. */
bool ny_scanner_can_append(const ny_scanner *scanner);
NY_MUST_USE ny_code ny_scanner_append(ny_scanner *scanner, ny_vector *columns, uint32_t *count, ny_status *status);
/* Cuts the last `count` of the rows just appended from the vectors. They come next. */
void ny_scanner_take_back(ny_scanner *scanner, ny_vector *columns, uint32_t count);

/* Hands the scanner to the node, which expects the next number in the sequence of its calls. After its first call it
 * gets an id, and belongs to `user`. One that was dismissed meanwhile is closed. */
ny_id ny_scanner_park(ny_scanner *scanner, const char *user, uint64_t lifetime_ms);

/* These fail with NY_NOT_FOUND for an id that is unknown or has expired, and NY_NOT_AUTHORIZED for another user's. */

/* The caller parks or closes what it gets. NY_SERVICE_UNAVAILABLE: another call has it. NY_INVALID_ARGUMENT: the number
 * is out of sequence, and the scanner has been closed, since its client would otherwise miss rows. */
NY_MUST_USE ny_code ny_scanner_resume(ny_node *node, ny_slice id, const char *user, uint32_t call_number,
                                      ny_scanner **out, ny_status *status);
NY_MUST_USE ny_code ny_scanner_keep_alive(ny_node *node, ny_slice id, const char *user, uint64_t lifetime_ms,
                                          ny_status *status);
NY_MUST_USE ny_code ny_scanner_dismiss(ny_node *node, ny_slice id, const char *user, ny_status *status);

size_t ny_node_scanner_count(ny_node *node); /* Of those that have ids. */

/* ny_tablet_split, which fails as ny_scanner_open does. The caller frees *out, also after a failure. */
NY_MUST_USE ny_code ny_node_split_keys(ny_node *node, const ny_table *table, uint32_t tablet, const ny_scan_spec *spec,
                                       uint64_t target_bytes, ny_key_splits *out, ny_status *status);
