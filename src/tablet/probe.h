/* Finds the live row, or the marker, of each of a batch's keys. Only the writer probes. */
#pragma once

#include "tablet/markers.h"

typedef struct {
    const ny_part *part; /* NULL when the key has no live row. */
    uint32_t row;
} ny_place;

typedef struct {
    const ny_vector *const *columns; /* The key's. */
    const ny_vector *encoded;
    const uint32_t *rows; /* Of those vectors: distinct keys, ascending. */
    uint32_t count;
} ny_probe_keys;

/* `places` starts as zeros, and follows keys->rows. */
NY_MUST_USE ny_code ny_probe(ny_tablet_home *home, const ny_view *view, const ny_probe_keys *keys, ny_place *places,
                             ny_status *status);
/* Raises the sequence of each key that has no place to that of its marker. */
NY_MUST_USE ny_code ny_probe_markers(const ny_tablet *tablet, const ny_probe_keys *keys, const ny_place *places,
                                     ny_sequence *sequences, ny_status *status);
