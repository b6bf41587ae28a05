/* Predicates on plain vectors, by the same kernels that encoded blocks use. */
#pragma once

#include "column/predicate.h"
#include "encoding/kernels.h"

/* Clears bit i of `mask` unless row first + i matches. `first` is a multiple of 64, `count` at most NY_BLOCK_ROWS,
 * and the predicate is in normal form. */
void ny_filter_vector(const ny_vector *vector, uint32_t first, uint32_t count, const ny_predicate *predicate,
                      uint64_t mask[NY_BLOCK_WORDS]);

/* Clears the bits from `count` on, and those that fail by being NULL or by not being. `validity` is NULL when no row
 * is. Returns whether the values of the rows that are left must still be tested. */
bool ny_filter_nulls(const uint64_t *validity, uint32_t count, const ny_predicate *predicate,
                     uint64_t mask[NY_BLOCK_WORDS]);

/* The inclusive bounds of an NY_IN_RANGE. */
void ny_integer_range_of(const ny_predicate *predicate, ny_physical physical, ny_int128 *low, ny_int128 *high);
ny_float_range ny_float_range_of(const ny_predicate *predicate, ny_physical physical);
