/* Single values from their standard spelling, with no guessing. */
#pragma once

#include "column/type.h"

/* Reads `text` as `type`: numbers with a decimal point and an optional exponent, NaN and inf, true and false,
 * 2026-01-31, 2026-01-31[T ]12:30[:00[.123456]][Z|+01|+01:00] (UTC without an offset; a date alone is midnight), and
 * BINARY with \xHH for any byte (the form that export writes: a backslash is \x5C). Nothing is rounded or cut: what
 * does not fit is NY_INVALID_ARGUMENT. The bytes of the result are in `arena`. */
NY_MUST_USE ny_code ny_text_parse_iso(ny_slice text, ny_type type, ny_arena *arena, ny_value *out, ny_status *status);
