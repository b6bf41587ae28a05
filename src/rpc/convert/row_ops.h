/* Kudu's RowOperationsPB, which holds rows one after another: to and from batches, and row by row for the few rows
 * that describe ranges. */
#pragma once

#include "column/batch.h"
#include "proto/common.pb-c.h"

/* The sender's schema, which gives the rows their shape. */
typedef struct {
    uint32_t id; /* Of the table's column that it stands for. */
    ny_physical physical;
    bool nullable;
    uint8_t generations_behind; /* The sender knows the column as it was that many changes ago. */
} ny_row_column;
typedef struct {
    const ny_row_column *columns;
    uint32_t column_count;
    bool has_null_bitmap;
} ny_row_layout;

ny_row_layout ny_row_layout_of(const ny_column *columns, uint32_t column_count, ny_arena *arena);
/* Matches a client's schema, which may be stale, with the table's by name. Fails with NY_INVALID_ARGUMENT, and
 * *is_malformed then says that it would fit no table. */
NY_MUST_USE ny_code ny_row_layout_match(const Kudu__SchemaPB *client, const ny_schema *schema, ny_arena *arena,
                                        ny_row_layout *out, bool *is_malformed, ny_status *status);
/* Converts the cells of a decoded batch that are of a column's earlier type. */
NY_MUST_USE ny_code ny_row_layout_retype(const ny_row_layout *layout, const ny_schema *schema, ny_batch *batch,
                                         ny_arena *arena, ny_status *status);

/* Makes a batch in the arena, of the columns that some row sets; the caller gives it its schema version and checks it.
 * NY_CORRUPTION: the rows are cut short or point outside the indirect data. NY_INVALID_ARGUMENT: an operation is not a
 * write, or the batch would be over NY_BATCH_ROWS_MAX or `bytes_max`. NULL `operations` has no rows. */
NY_MUST_USE ny_code ny_row_ops_decode(const Kudu__RowOperationsPB *operations, const ny_row_layout *layout,
                                      size_t bytes_max, ny_arena *arena, ny_batch *out, ny_status *status);

/* The two fields of the message while they are being written. All zeros is empty. */
typedef struct {
    ny_buffer rows, indirect;
} ny_row_ops;
Kudu__RowOperationsPB *ny_row_ops_message(const ny_row_ops *ops, ny_arena *arena); /* Borrows the buffers. */
void ny_row_ops_free(ny_row_ops *ops);

/* Appends the given rows (the first `count` when `rows` is NULL), which passed ny_batch_check and are not skipped. */
void ny_row_ops_put_batch(ny_row_ops *ops, const ny_row_layout *layout, const ny_batch *batch, const uint32_t *rows,
                          uint32_t count);

/* A split row or a range bound: a value for each column of the layout, with is_null where the row sets none. */
typedef struct {
    Kudu__RowOperationsPB__Type type; /* When read, any number. */
    const ny_value *values;
} ny_bound_row;
void ny_row_ops_put_bound(ny_row_ops *ops, const ny_row_layout *layout, ny_bound_row row);
/* Reads at most `count_max` rows into the arena; strings borrow from the message. A cell set to NULL is refused. */
NY_MUST_USE ny_code ny_row_ops_decode_bounds(const Kudu__RowOperationsPB *operations, const ny_row_layout *layout,
                                             uint32_t count_max, ny_arena *arena, ny_bound_row **rows, uint32_t *count,
                                             ny_status *status);
