/* Columns whose type or nullability has changed. Cells stay as they were written, under the column's generation of that
 * day, and are read through every later change in turn. So a cell reads the same whenever a job rewrites it. */
#pragma once

#include "column/batch.h"
#include "column/convert.h"
#include "column/predicate.h"

/* What the column was in a generation up to and including its own. */
ny_column_shape ny_column_shape_in(const ny_column *column, uint32_t generation);
ny_label ny_shape_name(ny_column_shape shape); /* BIGINT NOT NULL */
static inline bool ny_column_has_shape(const ny_column *column, ny_column_shape shape) {
    return ny_type_equal(column->type, shape.type) && column->nullable == shape.nullable;
}
/* The latest generation in which it had that shape, or -1. */
int ny_column_find_shape(const ny_column *column, ny_column_shape shape);
static inline bool ny_column_changed_after(const ny_column *column, uint32_t schema_version) {
    return column->generation > 0 && column->earlier[column->generation - 1].version > schema_version;
}

/* Whether the column can take the shape without a look at its values. */
bool ny_column_widens_to(const ny_column *column, ny_column_shape shape);
NY_MUST_USE ny_code ny_column_check_change(const ny_column *column, bool is_key, ny_column_shape shape,
                                           ny_status *status);
/* Gives a column the shape, in the schema version that that names. Its defaults are converted, which fails if the write
 * default does not fit. What it then points to is in `arena`. */
NY_MUST_USE ny_code ny_column_change(ny_column *column, ny_column_shape shape, ny_arena *arena, ny_status *status);
NY_MUST_USE ny_code ny_column_check_history(const ny_column *column, bool is_key, ny_status *status); /* For schemas. */

/* Whether `later` is `column` after any number of changes, none included. */
bool ny_column_can_become(const ny_column *column, const ny_column *later);
bool ny_schema_has_changed_types(const ny_schema *schema); /* Or has a guard. */
/* Whether each column that both have is of one generation, and under the same guard. */
bool ny_schema_takes_same_cells(const ny_schema *a, const ny_schema *b);
/* NY_NOT_FOUND, as for a dropped column, if one that both have differs in type or nullability. `assumed` may be NULL.
 */
NY_MUST_USE ny_code ny_schema_check_assumed(const ny_schema *schema, const ny_schema *assumed, uint32_t column_id,
                                            ny_status *status);

/* The first row from `first` on, and before `end`, whose cell does not fit the shape. `end` if there is none. */
uint32_t ny_cells_find_misfit(const ny_column *column, ny_column_shape shape, const ny_vector *cells, uint32_t first,
                              uint32_t end);

/* These take cells of the given generation. */

bool ny_retype_keeps_cells(const ny_column *column, uint32_t generation); /* They can be read as they are. */
void ny_retype_append(const ny_column *column, uint32_t generation, const ny_vector *cells, ny_vector *out);
ny_zone ny_retype_zone(const ny_column *column, uint32_t generation, ny_zone zone); /* Its bounds may become loose. */
/* Whether the value has fitted at every change. New text lies in `room`. */
bool ny_retype_value(const ny_column *column, uint32_t generation, ny_value *value, ny_label *room);
/* For a writer that has not heard of the changes. The new cells are in `arena`. Fails if one that is set is a misfit.
 */
NY_MUST_USE ny_code ny_retype_given(const ny_column *column, uint32_t generation, ny_batch_column *given,
                                    ny_arena *arena, ny_status *status);
