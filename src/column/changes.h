/* The companion of a table, which holds its changes: the table's key, a timestamp and an operation, which together are
 * the companion's key, and then the table's other columns under their own ids. */
#pragma once

#include "column/predicate.h"
#include "runtime/timestamp.h"

/* No table's own column has these ids. */
enum { NY_CHANGE_TS_ID = INT32_MAX - 2, NY_CHANGE_OP_ID = INT32_MAX - 1 };

/* An update is a before and an after at one timestamp. A delete comes with the row as it was. */
typedef enum { NY_CHANGE_INSERT, NY_CHANGE_BEFORE, NY_CHANGE_AFTER, NY_CHANGE_DELETE } ny_change_op;

enum {
    NY_CHANGES_COLUMNS_MAX = NY_COLUMNS_MAX + 2,
};

/* Of the same version as `table`, with one reference. Its columns have no write default and are neither immutable nor
 * auto-incrementing. Fails only if the table's own names leave none free for a column that is added or renamed. */
NY_MUST_USE ny_code ny_changes_schema(const ny_schema *table, const ny_schema **out, ny_status *status);

static inline bool ny_schema_is_changes(const ny_schema *schema) {
    return schema->key_count > 2 && schema->columns[schema->key_count - 1].id == NY_CHANGE_OP_ID;
}

/* start <= timestamp < end. Without a bound, `start` is 0 and `end` is NY_TIMESTAMP_MAX. It may be empty. */
typedef struct {
    bool has_start, has_end;
    ny_timestamp start, end;
} ny_change_window;

/* The least window that holds all that passes the ranges and lists on NY_CHANGE_TS_ID. Needs no normal form. */
ny_change_window ny_changes_window(const ny_predicate *predicates, uint32_t count);

/* The error for a window that starts below the horizon. Returns NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_changes_fail_expired(ny_timestamp start, ny_timestamp horizon, ny_status *status);
