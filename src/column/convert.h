/* Values of one type as values of another. Stored cells are read through this, so its results are part of the format:
 * see docs/formats/tablet.md. */
#pragma once

#include "column/format.h"
#include "column/vector.h"

typedef enum {
    NY_CONVERTS_NEVER,
    NY_CONVERTS_SOME, /* Only the values that the new type holds without loss. */
    NY_CONVERTS_ALL,
} ny_convertibility;
ny_convertibility ny_type_converts(ny_type from, ny_type to);

typedef struct {
    ny_type from, to;
    ny_physical from_physical, to_physical;
    ny_int128 multiplier, divisor; /* Between integer forms. At least one is 1. */
    ny_limits limits;              /* To an integer form: the values that the multiplier keeps inside the type. */
} ny_conversion;
ny_conversion ny_conversion_between(ny_type from, ny_type to); /* They convert. */

bool ny_conversion_keeps_cells(const ny_conversion *conversion); /* It changes no bit of any cell. */
bool ny_conversion_keeps_order(const ny_conversion *conversion); /* No value passes another, not even a misfit. */

/* Returns whether the value fits. One that does not still becomes a value of the new type, since files keep cells that
 * no snapshot sees any more. NULL stays NULL. New text lies in `room`. */
bool ny_conversion_apply(const ny_conversion *conversion, ny_value *value, ny_label *room);
void ny_convert_vector(const ny_conversion *conversion, const ny_vector *cells, ny_vector *out); /* Appends. */
