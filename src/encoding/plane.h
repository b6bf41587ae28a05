/* Up to a block of 32-bit numbers, in the layout that suits them. Every encoding is built on planes: they hold offsets
 * from a base, dictionary codes and the ends of strings. Each layout can fetch and search without decoding it all. */
#pragma once

#include "encoding/kernels.h"

/* Files store these numbers. */
typedef enum {
    NY_PLANE_PACKED, /* base + field. With width 0, a constant. */
    NY_PLANE_LINEAR, /* base + row * slope. */
    NY_PLANE_DELTA,  /* base + field is the step from the row before; an anchor precedes every NY_DELTA_GROUP rows. */
    NY_PLANE_RUNS,   /* base + field for each run; a bitmap marks where runs start. */
} ny_plane_layout;

/* Borrows encoded bytes, which NY_ENCODED_SLACK_BYTES follow. */
typedef struct {
    const uint32_t *words;
    const void *guide; /* The slope, the anchors, or the bitmap and its running counts. */
    uint32_t base;
    uint16_t count;
    uint8_t layout, width;
} ny_plane;

typedef enum {
    NY_FAVOUR_BALANCE, /* Packed, unless another layout is much smaller. */
    NY_FAVOUR_SIZE,
    NY_FAVOUR_FETCH, /* Never delta, whose single values cost the most. */
} ny_favour;

/* Rows of a block: ascending offsets, or the first `count` when `offsets` is NULL. */
typedef struct {
    const uint16_t *offsets;
    uint32_t count;
} ny_selection;

static inline uint32_t ny_selection_row(ny_selection rows, size_t at) {
    return rows.offsets ? rows.offsets[at] : (uint32_t)at;
}

typedef struct {
    uint32_t first, end;
} ny_span;

/* Everything encoded starts at a multiple of 8 bytes. This takes `size` bytes and the padding after them. */
static inline const void *ny_read_padded(ny_reader *reader, size_t size) {
    const uint8_t *start = reader->rest.data;
    (void)ny_read_bytes(reader, (size + 7) / 8 * 8);
    return start;
}

/* Returns what it has learnt of the numbers. */
ny_profile ny_plane_put(const uint32_t *numbers, uint32_t count, ny_favour favour, ny_buffer *out);
ny_plane ny_plane_parse(ny_reader *reader, uint32_t count); /* Safe to use unless the reader has failed. */
ny_plane ny_plane_zeros(uint32_t count);

static inline bool ny_plane_is_zeros(const ny_plane *plane) {
    return plane->layout == NY_PLANE_PACKED && plane->width == 0 && plane->base == 0;
}
uint32_t ny_plane_ceiling(const ny_plane *plane); /* No number is larger. */
uint32_t ny_plane_get(const ny_plane *plane, uint32_t row);
void ny_plane_prefetch(const ny_plane *plane, uint32_t row); /* What ny_plane_get will read, as far as is known. */
/* May write up to NY_LANES - 1 numbers too many, but never past NY_BLOCK_ROWS. */
void ny_plane_read(const ny_plane *plane, ny_selection rows, uint32_t *out);
/* Keeps the rows from `low` to `high`, inclusive. A packed plane passes `ahead` on to its kernel. */
void ny_plane_filter(const ny_plane *plane, uint32_t low, uint32_t high, uint64_t mask[NY_BLOCK_WORDS],
                     const void *ahead);
void ny_plane_prefetch_rows(const ny_plane *plane, ny_span rows); /* What a search of them will read. */
/* Of rows whose numbers ascend, the ones equal to `number`; if there are none, an empty span where they would be. */
ny_span ny_plane_find(const ny_plane *plane, ny_span rows, uint32_t number);
