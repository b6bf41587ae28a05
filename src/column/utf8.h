/* Strict UTF-8: no overlong forms, no surrogates, nothing above U+10FFFF. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

size_t ny_utf8_char_bytes(ny_slice text); /* Of the first character; 0 if it is broken or there is none. */
bool ny_utf8_is_valid(ny_slice text);
size_t ny_utf8_count(ny_slice text); /* Characters in valid text. */
/* Checks a name or a comment. `what` begins the message: "a column name". */
NY_MUST_USE ny_code ny_utf8_check(const char *what, const char *text, size_t bytes_max, ny_status *status);
/* Copies what ny_put_sized wrote as a C string. A NUL inside fails the reader. */
const char *ny_read_text(ny_reader *reader, ny_arena *arena);
