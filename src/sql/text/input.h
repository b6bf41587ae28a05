/* The bytes of a user's file, unpacked, and readable from the start any number of times. */
#pragma once

#include "sql/text/text.h"

typedef struct ny_text_input ny_text_input;

/* Copies a pipe to a temporary file. Borrows `options`. */
NY_MUST_USE ny_code ny_text_input_open(const char *path, const ny_text_options *options, ny_text_input **out,
                                       ny_status *status);
void ny_text_input_close(ny_text_input *input); /* Accepts NULL. */

/* Fills `bytes` unless the end comes first. Fails at the end if the file has changed since it was opened. */
NY_MUST_USE ny_code ny_text_input_read(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size,
                                       ny_status *status);
/* Goes back to the start, and gives up buffers and, where it can be opened again, the descriptor. */
void ny_text_input_rewind(ny_text_input *input);

/* Replaces a gzipped input by an unpacked temporary copy. */
NY_MUST_USE ny_code ny_text_input_unpack(ny_text_input *input, ny_status *status);
const char *ny_text_input_path(const ny_text_input *input);
