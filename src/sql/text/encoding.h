/* What a file's bytes say about its kind and its encoding. */
#pragma once

#include "sql/text/input.h"

#define NY_TEXT_UTF8 "UTF-8"

/* The encoding that a byte order mark or the pattern of zeros in the first bytes shows, or NULL. */
const char *ny_text_evident_encoding(ny_slice head);
/* Fails, saying what the file is, for spreadsheets and archives; and for other binary data if `is_narrow` says that
 * the encoding gives no reason for zeros. */
NY_MUST_USE ny_code ny_text_refuse_binary(ny_slice head, bool is_narrow, ny_status *status);
/* Reads all of a file that has bytes which are not UTF-8, to tell Windows-1252 from damaged UTF-8. Fails when it looks
 * like neither. */
NY_MUST_USE ny_code ny_text_is_windows_1252(ny_text_input *input, bool *out, ny_status *status);
