/* Some drivers write a parameter into the statement, as text with a cast. The engine would silently read two of those
 * as other values: '\x00ff'::bytea as three bytes, and '1.2345'::numeric with three decimals. */
#pragma once

#include "pgwire/error.h"

/* Spells them as the engine needs. `out` is empty, and stays so if the statement has none. */
NY_MUST_USE bool ny_pg_respell_literals(ny_slice sql, ny_buffer *out, ny_pg_error *error);
