/* Types and values as text. */
#pragma once

#include "column/schema.h"

/* Short text, returned by value so that a call can stand among a message's arguments: ny_quote(bytes).text. */
typedef struct {
    char text[128];
} ny_label;

/* As Impala spells them: BIGINT, DECIMAL(9,2), VARCHAR(10), TIMESTAMP; DICT_ENCODING; NO_COMPRESSION. */
ny_label ny_type_name(ny_type type);
const char *ny_encoding_name(ny_encoding_hint encoding);          /* NULL for an unknown number. */
const char *ny_compression_name(ny_compression_hint compression); /* NULL for an unknown number. */

/* Appends a value in full, without quotes: NULL, true, -1.50, 0.1, 100.0, 1e+30, nan, -inf, 2024-02-29,
 * 2024-02-29 12:00:00.25 (UTC). Floats take the fewest digits that read back exactly. Strings are written as they are.
 * In BINARY, a backslash, a quote and every byte outside printable ASCII is written \xNN. */
void ny_put_value(ny_buffer *out, ny_type type, ny_value value);
enum { NY_SCALAR_CHARS_MAX = 64 };
ny_label ny_scalar_text(ny_type type, ny_value value); /* The same for any value that is not a string. */
ny_label ny_instant_name(int64_t micros);              /* ISO 8601 at full precision: 2024-02-29T12:00:00.250000Z. */

/* For messages and logs: in single quotes, with control characters and broken UTF-8 escaped, cut with "..." if long. */
ny_label ny_quote(ny_slice bytes);
ny_label ny_quote_text(const char *text);
ny_label ny_quote_value(ny_type type, ny_value value); /* Numbers, booleans and NULL get no quotes. */
