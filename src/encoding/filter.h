/* Predicates on plain vectors, by the same kernels that encoded blocks use. */
#pragma once

#include "column/predicate.h"
#include "column/vector.h"

/* Clears bit i of `mask` unless row first + i matches. `first` is a multiple of 64, `count` at most NY_BLOCK_ROWS,
 * and the predicate is in normal form. */
void ny_filter_vector(const ny_vector *vector, uint32_t first, uint32_t count, const ny_predicate *predicate,
                      uint64_t mask[NY_BLOCK_WORDS]);
