/* How a manifest's rowsets lie over the key space, and its history over time. */
#pragma once

#include "tablet/manifest.h"

typedef struct {
    const ny_rowset *rowset;
    double weight;                  /* About the memory that rewriting it takes. */
    double start, stop;             /* How much of the tablet's weight lies below its first key and its last. */
    uint32_t first_rank, last_rank; /* Of those keys among all such: two rowsets overlap when their ranks do. */
} ny_extent;

typedef struct {
    ny_extent *items; /* The rowsets that are not history, by first key. The caller frees them. */
    size_t count;
    uint32_t overlap;
} ny_layout;
ny_layout ny_layout_of(const ny_manifest *manifest);
static inline ny_layout ny_layout_of_markers(const ny_manifest *manifest) {
    return ny_layout_of(&(ny_manifest){.rowsets = manifest->marker_runs});
}

typedef struct {
    ny_timestamp needed_until; /* The last snapshot that reads the file. */
    uint64_t size_bytes;
} ny_history_file;
typedef NY_ARRAY(ny_history_file) ny_history;
ny_history ny_layout_history(const ny_manifest *manifest); /* Oldest first. The caller frees the items. */
