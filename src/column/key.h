/* Kudu's key encoding: the memcmp order of encoded keys is the order of the rows. */
#pragma once

#include "column/vector.h"

/* Appends one cell. `last` says that no column follows, so a string is written bare. */
void ny_key_append_value(ny_buffer *key, ny_physical physical, ny_value value, bool last);
size_t ny_key_string_bytes(ny_slice bytes, bool last); /* What a string takes in a key. */
/* Reads one cell back. A last string borrows from the key; others go into `arena`. Malformed bytes fail the reader. */
ny_value ny_key_read_value(ny_reader *key, ny_physical physical, bool last, ny_arena *arena);

/* Replaces the contents of `keys` (NY_BYTES) by the encoded keys of all rows, working a column at a time. The columns
 * have equal counts and no dictionaries; validity is ignored. */
void ny_keys_encode(const ny_vector *const *columns, uint32_t column_count, ny_vector *keys);
