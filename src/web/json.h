/* JSON that is too long or too frequent to be built as a tree. */
#pragma once

#include "base/bytes.h"

void ny_json_put_text(ny_buffer *out, const char *text); /* In quotes. Bytes that are not UTF-8 become U+FFFD. */
