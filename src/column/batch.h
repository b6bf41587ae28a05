/* A columnar write batch: an operation per row, and per column the values and the rows that set them. */
#pragma once

#include "column/schema.h"
#include "column/vector.h"

/* The numbers are Kudu's RowOperationsPB types, and the log stores them. */
typedef enum {
    NY_OP_SKIP = 0, /* A row that the edge refused. It keeps its place, so that row numbers hold. */
    NY_OP_INSERT = 1,
    NY_OP_UPDATE = 2,
    NY_OP_DELETE = 3,
    NY_OP_UPSERT = 5,
    NY_OP_INSERT_IGNORE = 10,
    NY_OP_UPDATE_IGNORE = 11,
    NY_OP_DELETE_IGNORE = 12,
    NY_OP_UPSERT_IGNORE = 13,
} ny_op;

static inline bool ny_op_may_insert(ny_op op) {
    return op == NY_OP_INSERT || op == NY_OP_INSERT_IGNORE || op == NY_OP_UPSERT || op == NY_OP_UPSERT_IGNORE;
}
static inline bool ny_op_is_known(unsigned op) {
    return op <= NY_OP_DELETE || op == NY_OP_UPSERT || (op >= NY_OP_INSERT_IGNORE && op <= NY_OP_UPSERT_IGNORE);
}

/* Of one log entry, by ny_batch_applied_bytes. Writers cut larger batches up. */
enum { NY_BATCH_ROWS_MAX = 1 << 20, NY_BATCH_BYTES_MAX = 128 << 20 };

typedef struct {
    uint32_t id;
    const uint64_t *set; /* 1 = the row gives this cell. NULL when every row does. */
    ny_vector values;    /* A cell for every row, set or not. No dictionary. */
} ny_batch_column;

/* Makes a batch of NY_OP_DELETE_IGNORE spare each row whose cell, as it is when the batch is applied, is NULL or not
 * below the bound. So no row expires that a write has renewed meanwhile. */
typedef struct {
    bool is_set;
    uint32_t column_id; /* A TIMESTAMP or a DATE. */
    int64_t below;
} ny_batch_expiry;

/* A view: whoever fills it in owns the memory. Columns come in any order, each once; one that no row sets may be
 * left out. */
typedef struct {
    uint32_t schema_version;
    uint32_t row_count;
    const uint8_t *ops; /* ny_op. */
    uint32_t column_count;
    ny_batch_column *columns;
    ny_batch_expiry expiry;
} ny_batch;

const ny_batch_column *ny_batch_find(const ny_batch *batch, uint32_t column_id); /* NULL if it is left out. */
static inline bool ny_batch_sets(const ny_batch_column *column, uint32_t row) {
    return !column->set || ny_bit(column->set, row);
}

/* Why one row was not written. */
typedef enum {
    NY_ROW_ALREADY_PRESENT = 1,
    NY_ROW_NOT_FOUND,
    NY_ROW_IMMUTABLE,
    NY_ROW_KEY_MISSING,
    NY_ROW_REQUIRED_MISSING,
    NY_ROW_NULL_IN_NOT_NULL,
    NY_ROW_NOTHING_UPDATED,
    NY_ROW_DELETE_WITH_VALUE,
    NY_ROW_CELL_TOO_LARGE,
    NY_ROW_KEY_TOO_LARGE,
    NY_ROW_TOO_LARGE,
    NY_ROW_VALUE_OUT_OF_RANGE, /* A BOOL, DATE or decimal outside its type. */
    NY_ROW_AUTO_INCREMENT_EXHAUSTED,
    NY_ROW_NO_PARTITION,
    NY_ROW_MISFITS_GUARD, /* It does not fit what its column is being changed to. */
    NY_ROW_FAULT_END,
} ny_row_fault;
typedef struct {
    uint32_t row;
    ny_row_fault fault;
    int32_t column_id; /* The column at fault, or -1. */
} ny_row_error;
typedef NY_ARRAY(ny_row_error) ny_row_errors;
/* Kudu's status code and wording, with the column's name. */
void ny_row_error_describe(ny_row_error error, const ny_schema *schema, ny_status *status);

/* An operation, with or without IGNORE. */
typedef enum { NY_INSERTS, NY_UPDATES, NY_DELETES, NY_UPSERTS, NY_OP_KIND_END } ny_op_kind;
static inline ny_op_kind ny_op_kind_of(ny_op op) {
    if (op >= NY_OP_INSERT_IGNORE) return (ny_op_kind)(op - NY_OP_INSERT_IGNORE);
    return op == NY_OP_UPSERT ? NY_UPSERTS : (ny_op_kind)(op - NY_OP_INSERT);
}

/* What applied rows did. */
typedef struct {
    uint64_t inserted, updated, deleted, ignored; /* An upsert counts as the one it turned out to be. */
    uint64_t late; /* Lost to a higher sequence, and in no other count. A delete that is only remembered is ignored. */
    /* Of one batch, as Kudu counts: a row that leaves an immutable cell alone both succeeds and ignores an error. */
    struct {
        uint32_t succeeded, errors_ignored;
    } by_kind[NY_OP_KIND_END];
} ny_write_counts;

/* The edge's check: everything that can be known without the table's rows. Appends bad rows to `errors`, ascending,
 * one error each. Fails as a whole for an unknown or repeated column, a wrong physical form or count, an unknown
 * operation, or an auto-incrementing column that an insert sets or an upsert does not. A row must give
 * its key, even where a key column has a default. A delete gives nothing else, except perhaps the sequence column. */
NY_MUST_USE ny_code ny_batch_check(const ny_batch *batch, const ny_schema *schema, ny_row_errors *errors,
                                   ny_status *status);
/* The memory that the rows take in a tablet, write defaults of unset cells included. */
size_t ny_batch_applied_bytes(const ny_batch *batch, const ny_schema *schema);

/* Appends the given rows (the first `count` when `rows` is NULL) in the log's form, which records each column's
 * physical form. out->size must be a multiple of 8. */
void ny_batch_encode(const ny_batch *batch, const uint32_t *rows, uint32_t count, ny_buffer *out);
/* Makes a view of untrusted, 8-byte aligned `bytes` without copying cells; offsets and operations are checked.
 * On success the caller frees out->columns. */
NY_MUST_USE ny_code ny_batch_decode(ny_slice bytes, ny_batch *out, ny_status *status);
