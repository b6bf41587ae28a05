/* Small facts about pieces of text: well-known words and marks. */
#pragma once

#include "base/ascii.h"
#include "column/format.h"
#include "column/utf8.h"

#define NY_TEXT_BOM "\xEF\xBB\xBF"
#define NY_TEXT_NO_BREAK_SPACE "\xC2\xA0"

/* These ignore ASCII case. `words` are in lower case and end with NULL. */
bool ny_text_is_word(ny_slice text, const char *word);
bool ny_text_is_one_of(ny_slice text, const char *const *words);

bool ny_text_is_marker(ny_slice text); /* NA, null, - and their like. */
/* True and false; unless `strict`, also yes, no, on, off, t, f, y, n, 1 and 0. */
bool ny_text_parse_bool(ny_slice text, bool strict, bool *out);

static inline const char *ny_text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
