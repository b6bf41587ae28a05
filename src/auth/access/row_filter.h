/* Turns a row filter's terms into predicates on a table's columns. */
#pragma once

#include "auth/ranger/filter.h"
#include "column/predicate.h"

/* *out is in the arena and in normal form. NY_NOT_SUPPORTED if a column is unknown or ambiguous, or a literal is not
 * exactly a value of its column's type; the message quotes no literal. Times are UTC. */
NY_MUST_USE ny_code ny_row_filter_bind(const ny_filter *filter, const ny_schema *schema, ny_arena *arena,
                                       ny_conjunction *out, ny_status *status);
