/* Ranger's masks, applied to cells. docs/ranger.md says what each does to each type. */
#pragma once

#include "auth/ranger/terms.h"
#include "column/restriction.h"

/* NULL for NY_MASK_NONE. */
ny_mask_fn *ny_mask_for(ny_mask_kind kind, ny_type type);
/* False if it would put NULL into a column that cannot hold one. */
bool ny_mask_fits(ny_mask_kind kind, const ny_column *column);
