/* Clients are told that a TIMESTAMP is a timestamptz, so to them `column AT TIME ZONE z` is what the clocks of z showed
 * at that instant. The engine would convert the other way. */
#pragma once

#include "base/bytes.h"

/* Casts such columns. `out` is empty, and stays so if there are none. */
void ny_pg_respell_zones(ny_slice sql, ny_buffer *out);
