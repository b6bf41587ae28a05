/* Seeded columns of the shapes that the encodings are made for, and predicates on them. */
#pragma once

#include "base/random.h"
#include "column/predicate.h"
#include "column/vector.h"
#include "encoding/hints.h"

typedef enum {
    SHAPE_CONSTANT,
    SHAPE_SMALL,     /* Numbers in a range of random width; short strings. */
    SHAPE_MULTIPLES, /* Of 100; prose. */
    SHAPE_SEQUENCE,
    SHAPE_ASCENDING,
    SHAPE_RUNS,
    SHAPE_FEW,      /* Few distinct values, far apart. */
    SHAPE_EXTREMES, /* Limits, zeros of both signs and NaNs among ordinary values; long strings of 0xff. */
    SHAPE_NOISE,
    SHAPE_COUNT,
} sample_shape;

ny_vector sample_vector(ny_random *random, ny_physical physical, sample_shape shape, uint32_t count,
                        unsigned null_percent);
ny_vector sample_any_vector(ny_random *random, uint32_t count_max);
ny_vector sample_sorted(const ny_vector *values); /* Those that are not NULL. */
ny_stream_hints sample_hints(ny_random *random);
ny_value sample_value_near(ny_random *random, const ny_vector *values, ny_arena *arena);
const ny_predicate *sample_predicate(ny_random *random, const ny_vector *values, ny_arena *arena); /* In normal form. */
void sample_mask(ny_random *random, uint64_t mask[NY_BLOCK_WORDS]); /* From full to nearly empty. */

/* These abort on a difference, so that fuzz targets can use them too. */
void expect_same_cell(const ny_vector *found, uint32_t found_row, const ny_vector *wanted, uint32_t wanted_row);
void expect_filtered(const ny_vector *values, uint32_t first, uint32_t count, const ny_predicate *predicate,
                     const uint64_t before[NY_BLOCK_WORDS], const uint64_t after[NY_BLOCK_WORDS]);

/* Makes a fuzzer's changes to sound bytes, which it would be slow to find by itself. Without any, makes one. */
void apply_damage(ny_random *random, ny_reader *changes, uint8_t *bytes, size_t size);
