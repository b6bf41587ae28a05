/* The touches of all parts in the order of the feed: by key, then by time. They come in passes. Each pass keeps the
 * least of those that are left, as many as it has room for, so memory grows neither with the window, nor with the
 * changes of one key, nor by more than a key with each part. */
#pragma once

#include "tablet/past_cells.h"
#include "tablet/scan.h"
#include "tablet/touches.h"

/* A touch, and which of the view's parts it is in. */
typedef struct {
    ny_touch touch;
    uint32_t part;
} ny_moment;

/* What a pass found. A stamp is a companion's key without its operation. The two moments of a row that took another's
 * place have the same stamp, and are in the same pass. */
typedef struct {
    const ny_moment *items;
    const ny_vector *stamps; /* One for each item. */
    const uint32_t *order;
    uint32_t count;
    bool is_last;
} ny_pass;

typedef struct ny_moments ny_moments;

ny_moments *ny_moments_open(const ny_scan *scan, ny_past_cells *cells); /* Borrows both. */
/* Ends the loan of the last pass. One that is not the last may be empty, if the scan may pause. */
NY_MUST_USE ny_code ny_moments_next(ny_moments *moments, ny_pass *pass, ny_status *status);
size_t ny_moments_memory_bytes(const ny_moments *moments);
void ny_moments_close(ny_moments *moments); /* Accepts NULL. */
