#include "sql/text/words.h"

#include "sql/text/text.h"

static uint8_t lower(uint8_t byte) {
    return ny_text_is_letter(byte) ? byte | 0x20 : byte;
}

bool ny_text_is_word(ny_slice text, const char *word) {
    for (size_t i = 0; i < text.size; i++)
        if (word[i] == '\0' || lower(text.data[i]) != (uint8_t)word[i]) return false;
    return word[text.size] == '\0';
}

bool ny_text_is_one_of(ny_slice text, const char *const *words) {
    for (; *words; words++)
        if (ny_text_is_word(text, *words)) return true;
    return false;
}

bool ny_text_is_marker(ny_slice text) {
    static const char *const words[] = {"na", "n/a", "null", "none", "nil", "n.a.", "nat", NULL};
    static const char *const signs[] = {"-",    "--",   ".",      "..",     "...",    "?", "\\n",
                                        "#n/a", "<na>", "(null)", "\u2013", "\u2014", NULL};
    if (text.size == 0 || text.size > 6 || ny_text_is_digit(text.data[text.size - 1])) return false;
    if (!ny_text_is_letter(text.data[0])) return ny_text_is_one_of(text, signs);
    return text.size > 1 && lower(text.data[0]) == 'n' && ny_text_is_one_of(text, words);
}

bool ny_text_parse_bool(ny_slice text, bool strict, bool *out) {
    static const char *const yes[] = {"1", "t", "y", "yes", "on", NULL};
    static const char *const no[] = {"0", "f", "n", "no", "off", NULL};
    *out = ny_text_is_word(text, "true") || (!strict && ny_text_is_one_of(text, yes));
    return *out || ny_text_is_word(text, "false") || (!strict && ny_text_is_one_of(text, no));
}

/* The next byte of a name that counts when names are compared, or 0 at the end. */
static uint8_t next_name_byte(ny_slice *name, uint8_t previous) {
    while (name->size) {
        if (ny_text_take(name, NY_TEXT_NO_BREAK_SPACE) || ny_text_take(name, "\uFF08") || ny_text_take(name, "\uFF09"))
            continue;
        uint8_t byte = name->data[0];
        *name = ny_text_after(*name, 1);
        bool is_latin_capital = previous == 0xC3 && byte >= 0x80 && byte <= 0x9E && byte != 0x97;
        if (is_latin_capital) return byte | 0x20;
        if (byte >= 0x80 || ny_text_is_digit(byte) || ny_text_is_letter(byte)) return lower(byte);
    }
    return 0;
}

bool ny_text_names_match(const char *a, const char *b) {
    ny_slice rest_a = ny_slice_of(a), rest_b = ny_slice_of(b);
    for (uint8_t previous = 0;;) {
        uint8_t byte = next_name_byte(&rest_a, previous);
        if (byte != next_name_byte(&rest_b, previous)) return false;
        if (byte == 0) return previous != 0 || strcmp(a, b) == 0; /* "#" is not "%". */
        previous = byte;
    }
}
