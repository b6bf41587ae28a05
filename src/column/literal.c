#include "column/literal.h"

#include "base/ascii.h"
#include "column/calendar.h"

enum { DIGITS_MAX = 38, FRACTION_DIGITS = 6 };

bool ny_literal_exact(const char *text, unsigned scale, ny_int128 *out) {
    bool is_negative = *text == '-', has_point = false, has_digit = false;
    unsigned digits = 0, places = 0;
    *out = 0;
    for (text += is_negative; *text; text++) {
        if (*text == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!ny_text_is_digit((uint8_t)*text)) return false;
        has_digit = true;
        if (has_point && places == scale) {
            if (*text != '0') return false;
            continue;
        }
        digits += *out != 0 || *text != '0';
        if (digits > DIGITS_MAX) return false;
        *out = *out * 10 + (*text - '0');
        places += has_point;
    }
    if (digits + scale - places > DIGITS_MAX) return false;
    for (; places < scale; places++) *out *= 10;
    if (is_negative) *out = -*out;
    return has_digit;
}

/* Takes `before`, unless it is NUL, and then exactly `count` digits. -1 if they are not there. */
static int32_t take_field(const char **text, char before, int count) {
    if (before && **text != before) return -1;
    *text += before != 0;
    int32_t number = 0;
    for (; count > 0; count--) {
        if (!ny_text_is_digit((uint8_t) * *text)) return -1;
        number = number * 10 + (*(*text)++ - '0');
    }
    return number;
}

static int32_t take_day(const char **text) {
    int32_t year = take_field(text, 0, 4), month = take_field(text, '-', 2);
    return ny_text_days(year, month, take_field(text, '-', 2));
}

bool ny_literal_date(const char *text, ny_int128 *out) {
    *out = take_day(&text);
    return *out != NY_TEXT_NO_DAY && !*text;
}

bool ny_literal_timestamp(const char *text, ny_int128 *out) {
    int32_t day = take_day(&text), hour = 0, minute = 0, second = 0;
    if (*text == ' ' || *text == 'T') {
        hour = take_field(&text, *text, 2);
        minute = take_field(&text, ':', 2);
        second = take_field(&text, ':', 2);
    }
    if (day == NY_TEXT_NO_DAY || hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59)
        return false;
    ny_int128 micros = 0;
    if (*text && (*text != '.' || !ny_literal_exact(text, FRACTION_DIGITS, &micros))) return false;
    *out = ((((ny_int128)day * 24 + hour) * 60 + minute) * 60 + second) * 1000000 + micros;
    return true;
}
