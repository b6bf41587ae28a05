/* Rows on their way from the input to the table. Whatever belongs to a row is a vector, so that moving rows treats the
 * cells and the rest alike. */
#pragma once

#include "column/batch.h"

/* The vectors after the cells. */
enum {
    NY_ROWS_ORIGIN,  /* NY_I64: the input's number and the line. */
    NY_ROWS_OMITTED, /* NY_BYTES: a bit for each cell that the row does not give; empty when it gives all. */
    NY_ROWS_EXTRA,
};

typedef struct {
    uint32_t width; /* Of cells. The key's come first. */
    ny_vector *vectors;
} ny_import_rows;

enum { NY_ORIGIN_LINE_BITS = 40 };
/* Marks a row that stands only for its key, so that sync does not delete it. */
#define NY_ORIGIN_KEY_ONLY ((uint64_t)0)

static inline uint64_t ny_origin(size_t input, uint64_t line) {
    return (uint64_t)input << NY_ORIGIN_LINE_BITS | line;
}
static inline ny_vector *ny_rows_extra(const ny_import_rows *rows, uint32_t which) {
    return &rows->vectors[rows->width + which];
}
static inline uint32_t ny_rows_count(const ny_import_rows *rows) {
    return ny_rows_extra(rows, NY_ROWS_ORIGIN)->count;
}
static inline uint64_t ny_rows_origin(const ny_import_rows *rows, uint32_t row) {
    return ((const uint64_t *)ny_rows_extra(rows, NY_ROWS_ORIGIN)->values)[row];
}
static inline ny_slice ny_rows_omitted(const ny_import_rows *rows, uint32_t row) {
    return ny_vector_bytes(ny_rows_extra(rows, NY_ROWS_OMITTED), row);
}
static inline size_t ny_mask_bytes(uint32_t width) {
    return (width + 7) / 8;
}
static inline bool ny_mask_has(ny_slice mask, uint32_t cell) {
    return mask.size && mask.data[cell / 8] >> (cell % 8) & 1;
}
static inline void ny_mask_add(uint8_t *mask, uint32_t cell) {
    mask[cell / 8] |= (uint8_t)(1 << (cell % 8));
}

ny_import_rows ny_rows_create(const ny_column *columns, uint32_t width);
void ny_rows_free(ny_import_rows *rows); /* Accepts all zeros. */
void ny_rows_clear(ny_import_rows *rows);
size_t ny_rows_size_bytes(const ny_import_rows *rows);
/* Appends the selected rows, or with a NULL selection the first `count`. */
void ny_rows_append(ny_import_rows *rows, const ny_import_rows *source, const uint32_t *selection, uint32_t count);
/* Completes `count` rows whose first `given` cells were appended: they get no origin, and NULL in the other cells. */
void ny_rows_complete(ny_import_rows *rows, uint32_t given, uint32_t count);
void ny_rows_encode_keys(const ny_import_rows *rows, uint32_t key_count, ny_vector *keys);

/* The memory behind a write batch that borrows rows. All zeros is empty. */
typedef struct {
    ny_batch batch;
    NY_ARRAY(ny_batch_column) columns;
    NY_ARRAY(uint64_t) set_words;
    ny_buffer ops;
} ny_rows_batch;
/* Valid until the rows or `view` change. `columns` describes the cells; those that no row gives are left out. */
const ny_batch *ny_rows_as_batch(const ny_import_rows *rows, const ny_column *columns, uint32_t schema_version,
                                 ny_op op, ny_rows_batch *view);
/* A batch that only carries the rows through a spool: every vector is a column, and its id is its position. */
const ny_batch *ny_rows_pack(const ny_import_rows *rows, ny_rows_batch *view);
/* Makes `rows`, which own no cells, a view of such a batch. */
void ny_rows_unpack(const ny_batch *batch, ny_import_rows *rows);
void ny_rows_batch_free(ny_rows_batch *view);
