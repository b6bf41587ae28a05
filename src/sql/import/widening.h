/* Which types hold the values of which others. */
#pragma once

#include "column/type.h"

bool ny_type_holds(ny_type wide, ny_type narrow); /* Every value, exactly and as the same kind of thing. */
/* One of the two, or a decimal wider than both. Failing that, DOUBLE for numbers and STRING for the rest. */
ny_type ny_type_holding_both(ny_type a, ny_type b);
