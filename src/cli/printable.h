/* Users' text on a terminal. */
#pragma once

#include "base/bytes.h"

/* Appends the text with escapes for broken UTF-8 and for characters that would move the cursor or reorder the line.
 * Returns the columns that it takes, which is right for wide characters only under a UTF-8 LC_CTYPE. */
size_t ny_put_printable(ny_buffer *out, ny_slice text);
void ny_put_printable_lines(ny_buffer *out, ny_slice text); /* Keeps newlines and tabs. */
