/* The part of a table that one reader may see, and in what form. A plain description: the holder owns the memory. */
#pragma once

#include "column/predicate.h"
#include "column/vector.h"

/* Replaces the contents of `out`, which has the same physical form, by what the reader gets instead of `cells`. */
typedef void ny_mask_fn(const ny_vector *cells, ny_type type, ny_vector *out);

typedef struct {
    uint32_t id;
    ny_type type;
    ny_mask_fn *mask; /* NULL if it is seen as it is. */
} ny_seen_column;

typedef struct {
    const ny_predicate *filter; /* ANDed, and tested on the cells as they are stored, whether or not they are seen. */
    uint32_t filter_count;
    const ny_seen_column *columns; /* By id. The others are hidden. */
    uint32_t column_count;
} ny_restriction;

/* NULL for a hidden column. */
const ny_seen_column *ny_restriction_find(const ny_restriction *restriction, uint32_t column_id);
