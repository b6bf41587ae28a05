/* PostgreSQL's numeric, whose binary form has digits of base 10,000. */
#pragma once

#include "column/type.h"

void ny_pg_numeric_put_binary(ny_buffer *out, ny_slice text); /* From digits, perhaps with a minus and a point. */
NY_MUST_USE bool ny_pg_numeric_read_binary(ny_reader *reader, ny_buffer *text);
/* Reads "-1.50" or "15E-1" exactly. False if it is no number, or has more than 38 digits. */
NY_MUST_USE bool ny_pg_numeric_to_decimal(ny_slice text, ny_type *type, ny_int128 *unscaled);
