/* JSON that is too long or too frequent to be built as a tree. */
#pragma once

#include "base/bytes.h"

void ny_json_put_text(ny_buffer *out, const char *text); /* In quotes. Bytes that are not UTF-8 become U+FFFD. */

/* All zeros is at the start, and indents. `out` may change between calls. */
typedef struct {
    ny_buffer *out;
    bool is_compact, needs_comma;
    unsigned depth;
} ny_json_writer;
/* `key` needs no escaping, and is NULL within an array. */
void ny_json_open(ny_json_writer *writer, const char *key, char bracket);
void ny_json_close(ny_json_writer *writer, char bracket);
void ny_json_write_text(ny_json_writer *writer, const char *key, const char *text);
void ny_json_write_integer(ny_json_writer *writer, const char *key, int64_t value);
void ny_json_write_real(ny_json_writer *writer, const char *key, double value); /* It is finite. */

void ny_put_integer(ny_buffer *out, int64_t value); /* In decimal, and quicker than ny_put_format. */
