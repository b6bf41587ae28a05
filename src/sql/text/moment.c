#include "sql/text/moment.h"

#include "sql/text/words.h"

typedef struct {
    int32_t value;
    size_t size;
} digit_run;

static inline digit_run take_digits(ny_slice *text, size_t most) {
    digit_run run = {0};
    for (; run.size < NY_MIN(most, text->size) && ny_text_is_digit(text->data[run.size]); run.size++)
        run.value = run.value * 10 + (text->data[run.size] - '0');
    *text = ny_text_after(*text, run.size);
    return run;
}

static ny_slice take_letters(ny_slice *text) {
    ny_slice letters = {text->data, 0};
    while (letters.size < text->size && ny_text_is_letter(text->data[letters.size])) letters.size++;
    *text = ny_text_after(*text, letters.size);
    return letters;
}

static void skip_any(ny_slice *text, const char *bytes) {
    while (text->size && text->data[0] && strchr(bytes, text->data[0])) *text = ny_text_after(*text, 1);
}

/* Takes one of `names`, or three or more of its first letters, and returns its position from 1; else 0. */
static int32_t take_name(ny_slice *text, const char *const *names) {
    ny_slice rest = *text, word = take_letters(&rest);
    for (int32_t i = 0; word.size >= 3 && names[i]; i++) {
        size_t same = 0;
        while (same < word.size && (word.data[same] | 0x20) == (uint8_t)names[i][same]) same++;
        if (same < word.size) continue;
        *text = rest;
        return i + 1;
    }
    return 0;
}

static int32_t take_month(ny_slice *text) {
    static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                         "august",  "september", "october", "november", "december", NULL};
    return take_name(text, months);
}

static void skip_weekday(ny_slice *text) {
    static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};
    if (take_name(text, days)) skip_any(text, "., ");
}

static void skip_ordinal(ny_slice *text) {
    static const char *const endings[] = {"st", "nd", "rd", "th", NULL};
    ny_slice rest = *text;
    if (ny_text_is_one_of(take_letters(&rest), endings)) *text = rest;
}

/* Two digits mean 1969 to 2068, as in POSIX. */
static int32_t full_year(digit_run year) {
    if (year.size == 2) return year.value + (year.value < 69 ? 2000 : 1900);
    return year.size == 4 ? year.value : 0;
}

static bool set_day(ny_text_moment *moment, int32_t year, int32_t month, digit_run day) {
    int32_t days = day.size <= 2 ? ny_text_days(year, month, day.value) : NY_TEXT_NO_DAY;
    for (int order = 0; order < NY_TEXT_ORDERS; order++) moment->days[order] = days;
    return days != NY_TEXT_NO_DAY;
}

/* Jan 31, 2026, or with `first` already taken 31 January 2026, 31-Jan-26 and 2026-Jan-31. */
static bool take_named_date(ny_slice *text, digit_run first, ny_text_moment *moment) {
    if (first.size) {
        skip_ordinal(text);
        skip_any(text, " -./");
    }
    int32_t month = take_month(text);
    if (month == 0) return false;
    skip_any(text, " -./,");
    if (first.size == 4) return set_day(moment, first.value, month, take_digits(text, 3));
    if (first.size == 0) {
        first = take_digits(text, 3);
        skip_ordinal(text);
        skip_any(text, " -/,");
    }
    digit_run year = take_digits(text, 5);
    moment->has_short_year = year.size == 2;
    return set_day(moment, full_year(year), month, first);
}

static bool set_days_by_order(ny_text_moment *moment, digit_run first, digit_run middle, digit_run last) {
    bool is_padded = first.size == 2 && middle.size == 2;
    moment->needs_order = true;
    moment->has_short_year = last.size == 2;
    if (moment->is_dotted && last.size == 2 && !is_padded) return false; /* 1.2.10 is a version. */
    moment->first_part = (uint8_t)first.value;
    moment->last_part = (uint8_t)last.value;
    int32_t *days = moment->days;
    days[NY_ORDER_GUESS] = days[NY_ORDER_YMD] = NY_TEXT_NO_DAY;
    days[NY_ORDER_DMY] = ny_text_days(full_year(last), middle.value, first.value);
    days[NY_ORDER_MDY] = ny_text_days(full_year(last), first.value, middle.value);
    if (is_padded && last.size == 2) days[NY_ORDER_YMD] = ny_text_days(full_year(first), middle.value, last.value);
    return days[NY_ORDER_DMY] != NY_TEXT_NO_DAY || days[NY_ORDER_MDY] != NY_TEXT_NO_DAY ||
           days[NY_ORDER_YMD] != NY_TEXT_NO_DAY;
}

/* Nearly every date starts like 2026-01-31. */
static bool is_standard_date(ny_slice text) {
    if (text.size < 10) return false;
    bool is_standard = text.data[4] == '-' && text.data[7] == '-';
    for (size_t i = 0; i < 4; i++) is_standard &= ny_text_is_digit(text.data[i]);
    for (size_t i = 0; i < 2; i++)
        is_standard &= ny_text_is_digit(text.data[5 + i]) && ny_text_is_digit(text.data[8 + i]);
    return is_standard;
}

static int32_t two_digits(const uint8_t *at) {
    return (at[0] - '0') * 10 + at[1] - '0';
}

static bool take_date(ny_slice *text, bool allow_compact, ny_text_moment *moment) {
    if (is_standard_date(*text)) {
        const uint8_t *at = text->data;
        *text = ny_text_after(*text, 10);
        moment->is_iso = true;
        return set_day(moment, two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5),
                       (digit_run){two_digits(at + 8), 2});
    }
    bool starts_with_digit = ny_text_is_digit(text->data[0]);
    if (!starts_with_digit) skip_weekday(text);
    digit_run first = take_digits(text, 9);
    if (first.size == 8 && (allow_compact || ny_text_starts_with(*text, "T")))
        return set_day(moment, first.value / 10000, first.value / 100 % 100, (digit_run){first.value % 100, 2});
    if (first.size > 4 || first.size == 3 || text->size < 4) return false;
    uint8_t separator = text->data[0];
    if (first.size == 0 || (separator != '-' && separator != '/' && separator != '.') ||
        !ny_text_is_digit(text->data[1]))
        return take_named_date(text, first, moment);

    *text = ny_text_after(*text, 1);
    digit_run middle = take_digits(text, 2);
    if (text->size == 0 || text->data[0] != separator) return false;
    *text = ny_text_after(*text, 1);
    digit_run last = take_digits(text, 5);
    moment->is_dotted = separator == '.';
    if (first.size <= 2) return set_days_by_order(moment, first, middle, last);
    if (moment->is_dotted && (middle.size != 2 || last.size != 2)) return false; /* 2026.1.5 is a version. */
    moment->is_iso = starts_with_digit && separator == '-';
    return set_day(moment, first.value, middle.value, last);
}

static bool take_fraction(ny_slice *text, ny_text_moment *moment) {
    digit_run micros = take_digits(text, 6);
    for (size_t size = micros.size; size < 6; size++) micros.value *= 10;
    moment->micros = micros.value;
    for (bool is_first = true; text->size && ny_text_is_digit(text->data[0]); is_first = false) {
        int32_t digit = take_digits(text, 1).value;
        moment->is_too_precise |= digit != 0;
        moment->micros += is_first && digit >= 5;
    }
    return micros.size > 0;
}

/* Applies AM or PM, if one follows. */
static bool take_half_day(ny_slice *text, int32_t *hour, ny_text_moment *moment) {
    ny_slice rest = *text;
    if (!ny_text_take(&rest, " ")) ny_text_take(&rest, "\u202F");
    ny_slice word = take_letters(&rest);
    bool is_afternoon = ny_text_is_word(word, "pm");
    if (!is_afternoon && !ny_text_is_word(word, "am")) return true;
    if (*hour < 1 || *hour > 12) return false;
    *hour = *hour % 12 + (is_afternoon ? 12 : 0);
    *text = rest;
    moment->is_iso = false;
    return true;
}

static bool take_time(ny_slice *text, bool follows_t, ny_text_moment *moment) {
    digit_run hour = take_digits(text, 2), second = {0};
    bool has_colons = ny_text_take(text, ":");
    digit_run minute = take_digits(text, 2);
    if (hour.size == 0 || minute.size != 2 || (!has_colons && !follows_t)) return false;
    if (has_colons ? ny_text_take(text, ":") : text->size && ny_text_is_digit(text->data[0])) {
        second = take_digits(text, 2);
        if (second.size != 2) return false;
        if ((ny_text_take(text, ".") || ny_text_take(text, ",")) && !take_fraction(text, moment)) return false;
    }
    if (text->size >= 2 && !take_half_day(text, &hour.value, moment)) return false;
    moment->has_time = true;
    moment->micros += (int64_t)(hour.value * 3600 + minute.value * 60 + second.value) * NY_TEXT_SECOND_MICROS;
    return hour.value < 24 && minute.value < 60 && second.value < 60;
}

bool ny_text_parse_offset(ny_slice text, int32_t *seconds) {
    static const char *const names[] = {"z", "utc", "gmt", NULL};
    *seconds = 0;
    ny_slice name = take_letters(&text);
    if (name.size && !ny_text_is_one_of(name, names)) return false;
    if (text.size == 0) return name.size > 0;
    bool negative = ny_text_take(&text, "-") || ny_text_take(&text, "\u2212");
    if (!negative && !ny_text_take(&text, "+")) return false;
    digit_run hours = take_digits(&text, 2);
    *seconds = hours.value * 3600;
    for (int32_t unit = 60; unit >= 1 && text.size; unit /= 60) {
        ny_text_take(&text, ":");
        digit_run part = take_digits(&text, 2);
        if (part.size != 2 || part.value >= 60) return false;
        *seconds += part.value * unit;
    }
    if (negative) *seconds = -*seconds;
    return hours.size > 0 && hours.value <= 18 && text.size == 0;
}

bool ny_text_parse_moment(ny_slice text, bool allow_compact, ny_text_moment *out) {
    if (text.size < 6 || text.size > 64) return false;
    *out = (ny_text_moment){0};
    if (!take_date(&text, allow_compact, out)) return false;
    if (text.size == 0) return true;
    bool follows_t = ny_text_take(&text, "T") || ny_text_take(&text, "t");
    if (!follows_t) {
        ny_text_take(&text, ",");
        if (!ny_text_take(&text, " ")) return false;
        text = ny_text_trim(text);
    }
    if (!take_time(&text, follows_t, out)) return false;
    out->has_offset = text.size > 0;
    return !out->has_offset || ny_text_parse_offset(ny_text_trim(text), &out->offset_seconds);
}
