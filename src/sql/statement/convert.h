/* Storing a value of one type in a column of another. Whatever would come out as a different value is refused; the one
 * exception is that FLOAT and DOUBLE take the nearest value to a fraction. */
#pragma once

#include "column/vector.h"

/* NULL stays NULL. Bytes of the result may lie in `arena`. */
NY_MUST_USE ny_code ny_convert_value(ny_type from, ny_value value, ny_type to, ny_arena *arena, ny_value *out,
                                     ny_status *status);
/* Appends to `out`. After a failure, it ends just before the cell at fault. */
NY_MUST_USE ny_code ny_convert_cells(ny_type from, const ny_vector *cells, uint32_t first, uint32_t count, ny_type to,
                                     ny_vector *out, ny_status *status);
/* Reads a number as SQL writes it, with an optional minus, into a numeric type. */
NY_MUST_USE ny_code ny_convert_number(const char *text, ny_type to, ny_arena *arena, ny_value *out, ny_status *status);
bool ny_type_is_number(ny_type type);
