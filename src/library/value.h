/* The caller's single values, in Nyala's own forms. Bytes stay the caller's, unless they are in `arena`. */
#pragma once

#include "library/error.h"
#include "sql/duckdb/parameter.h"

NY_MUST_USE ny_code ny_parameters_of(const nyala_value *values, size_t count, ny_arena *arena, ny_parameters *out,
                                     ny_status *status);
/* Converts as a write does. Here the bytes are always in `arena`. */
NY_MUST_USE ny_code ny_value_for_column(const nyala_value *value, ny_type type, ny_arena *arena, ny_value *out,
                                        ny_status *status);
