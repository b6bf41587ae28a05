/* A run of cells of one physical form, in Arrow's layout. */
#pragma once

#include "base/bitmap.h"
#include "column/type.h"

/* Storage encodes, prunes, filters and patches rows in blocks of this many. */
enum { NY_BLOCK_ROWS = 1024, NY_BLOCK_WORDS = NY_BLOCK_ROWS / 64 };
/* Owned `values` and `bytes` have this much room past their capacity, so that kernels may overrun. Views do not. */
enum { NY_VECTOR_SLACK_BYTES = 64 };

typedef struct ny_dictionary ny_dictionary;

/* {.physical = p} is an empty vector that owns what is appended to it. A vector with cells and no capacity is a view
 * of someone else's memory: it can be read, cleared and freed, but not appended to. NULL cells hold zero or no bytes
 * in write batches, and any harmless value when read from storage. */
typedef struct {
    ny_physical physical;
    uint32_t count;
    bool has_nulls;     /* When false, `validity` means nothing. */
    uint64_t *validity; /* 1 = not NULL. */
    void *values;       /* `count` cells; for NY_BYTES count + 1 u32 offsets, or with a dictionary `count` u32 codes. */
    uint8_t *bytes;     /* NY_BYTES: what the offsets point into; under 4 GiB. */
    const ny_dictionary *dictionary; /* NY_BYTES from a scan that allows it. Borrowed. */
    uint32_t capacity;
    size_t bytes_capacity;
} ny_vector;

struct ny_dictionary {
    uint64_t id;       /* Equal ids mean equal entries, within one process. */
    ny_vector entries; /* NY_BYTES, without NULLs. */
};

static inline bool ny_vector_is_null(const ny_vector *vector, uint32_t row) {
    return vector->has_nulls && !ny_bit(vector->validity, row);
}
static inline ny_slice ny_vector_bytes(const ny_vector *vector, uint32_t row) {
    if (vector->dictionary) {
        row = ((const uint32_t *)vector->values)[row];
        vector = &vector->dictionary->entries;
    }
    const uint32_t *offsets = (const uint32_t *)vector->values;
    size_t size = offsets[row + 1] - offsets[row];
    return (ny_slice){size ? vector->bytes + offsets[row] : NULL, size};
}
/* Bytes in use behind the offsets of an NY_BYTES vector without a dictionary. */
static inline uint32_t ny_vector_bytes_end(const ny_vector *vector) {
    return vector->count ? ((const uint32_t *)vector->values)[vector->count] : 0;
}
/* A view of `count` rows from `first`, which must be a multiple of 64 if the vector has NULLs. */
ny_vector ny_vector_view(const ny_vector *vector, uint32_t first, uint32_t count);
ny_value ny_vector_get(const ny_vector *vector, uint32_t row);
size_t ny_vector_size_bytes(const ny_vector *vector);   /* Of the cells, as if there were no dictionary. */
size_t ny_vector_memory_bytes(const ny_vector *vector); /* Allocated. */

/* For code that fills cells itself and then raises `count`: makes room for more rows and, for NY_BYTES, more bytes.
 * Afterwards an empty NY_BYTES vector has its first offset, 0. Grows geometrically. */
void ny_vector_reserve(ny_vector *vector, uint32_t more_rows, size_t more_bytes);
/* Sets has_nulls, marking all rows so far as valid if it was unset, and returns `validity`, which covers the capacity.
 * While has_nulls is set, whoever adds rows writes their bits. */
uint64_t *ny_vector_track_nulls(ny_vector *vector);

/* The appends take a source of the same physical form, with or without a dictionary; they flatten the target's. */
void ny_vector_append_value(ny_vector *vector, ny_value value);
void ny_vector_append_repeated(ny_vector *vector, ny_value value, uint32_t count);
void ny_vector_append_range(ny_vector *vector, const ny_vector *source, uint32_t first, uint32_t count);
void ny_vector_append_rows(ny_vector *vector, const ny_vector *source, const uint32_t *rows, uint32_t count);
/* Appends rows first + offsets[i]. */
void ny_vector_append_selected(ny_vector *vector, const ny_vector *source, uint32_t first, const uint16_t *offsets,
                               uint32_t count);

void ny_vector_flatten(ny_vector *vector); /* Replaces codes by their bytes. */
void ny_vector_clear(ny_vector *vector);   /* No rows, NULLs or dictionary; keeps owned memory. */
void ny_vector_free(ny_vector *vector);    /* Leaves it empty, of the same physical form. */
