/* Gathers rows into Arrow arrays, of the schema that ny_arrow_schema_of gives. Vectors have Arrow's layout, so an array
 * takes over their memory; only booleans and narrow decimals are rewritten. */
#pragma once

#include "column/scan_spec.h"
#include "library/error.h"

typedef struct {
    const ny_column *columns; /* Borrowed. */
    uint32_t column_count;
    uint32_t rows_max; /* A full array has about this many. */
    uint32_t row_count;
    ny_vector *vectors;
    size_t *row_bytes; /* By column: what a string took in the last array, on average. */
} ny_arrow_builder;

void ny_arrow_builder_init(ny_arrow_builder *builder, const ny_column *columns, uint32_t column_count);
void ny_arrow_builder_free(ny_arrow_builder *builder); /* Accepts all zeros. */

/* Makes room in an empty builder for rows that are sure to come, which is cheaper than growing. */
void ny_arrow_builder_expect(ny_arrow_builder *builder, uint64_t row_count);
void ny_arrow_builder_add(ny_arrow_builder *builder, ny_rows rows);
/* Whoever appends to the vectors itself also raises `row_count`. */
bool ny_arrow_builder_is_full(const ny_arrow_builder *builder);
/* Gives the rows so far, which may be none, and leaves the builder empty. A string that is not UTF-8 is an error. */
NY_MUST_USE ny_code ny_arrow_builder_finish(ny_arrow_builder *builder, struct ArrowArray *out, ny_status *status);
