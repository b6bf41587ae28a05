/* Numbers, dates and times from their plainest spelling. Columns that were text once are read through these, so what
 * they accept must keep its value. Each takes all of the text or nothing. */
#pragma once

#include "column/type.h"

bool ny_literal_exact(const char *text, unsigned scale, ny_int128 *out); /* As an integer of `scale` decimal places. */
bool ny_literal_date(const char *text, ny_int128 *out);                  /* 2026-01-31 */
bool ny_literal_timestamp(const char *text, ny_int128 *out); /* 2026-01-31[ 12:30:00[.123456]], or with T. */
