/* Reads one column of scattered rows as a scan of the present would, whether or not they are alive. */
#pragma once

#include "tablet/probe.h"
#include "tablet/sort.h"

/* The places of one view that have a part, in the order in which they are stored. */
typedef struct {
    ny_tablet_home *home;
    const ny_view *view;
    ny_sort_entry *entries; /* A key is a part and a row; an index, the place's number. */
    uint32_t count;
} ny_sorted_places;

ny_sorted_places ny_places_sort(ny_tablet_home *home, const ny_view *view, const ny_place *places, uint32_t count);
/* Appends a cell for each entry. */
NY_MUST_USE ny_code ny_places_read(const ny_sorted_places *places, const ny_column *column, ny_vector *cells,
                                   ny_status *status);
