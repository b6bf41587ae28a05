#include "pgwire/values/numeric.h"

#include "base/ascii.h"
#include "pgwire/message.h"

enum { GROUP_DIGITS = 4, GROUP_BASE = 10000, DECIMAL_DIGITS_MAX = 38, SPELLED_DIGITS_MAX = 1000 };
enum { POSITIVE = 0, NEGATIVE = 0x4000, NOT_A_NUMBER = 0xc000, PLUS_INFINITY = 0xd000, MINUS_INFINITY = 0xf000 };

/* The digits of the powers 4 * weight + 3 to 4 * weight. */
static uint16_t group_at(ny_slice text, ptrdiff_t point, ptrdiff_t weight) {
    unsigned group = 0;
    for (ptrdiff_t power = GROUP_DIGITS * weight + GROUP_DIGITS - 1; power >= GROUP_DIGITS * weight; power--) {
        ptrdiff_t at = point - power - (power >= 0);
        group = group * 10 + (at >= 0 && (size_t)at < text.size ? text.data[at] - (unsigned)'0' : 0);
    }
    return (uint16_t)group;
}

void ny_pg_numeric_put_binary(ny_buffer *out, ny_slice text) {
    bool is_negative = ny_text_take(&text, "-");
    ptrdiff_t point = 0;
    while ((size_t)point < text.size && text.data[point] != '.') point++;
    ptrdiff_t scale = NY_MAX((ptrdiff_t)text.size - point - 1, 0);
    ptrdiff_t first = (point - 1) / GROUP_DIGITS, last = -((scale + GROUP_DIGITS - 1) / GROUP_DIGITS);
    while (first >= last && group_at(text, point, first) == 0) first--;
    while (last <= first && group_at(text, point, last) == 0) last++;
    ny_pg_put_u16(out, (uint16_t)(first - last + 1));
    ny_pg_put_u16(out, (uint16_t)(first >= last ? first : 0));
    ny_pg_put_u16(out, is_negative && first >= last ? NEGATIVE : POSITIVE);
    ny_pg_put_u16(out, (uint16_t)scale);
    for (ptrdiff_t weight = first; weight >= last; weight--) ny_pg_put_u16(out, group_at(text, point, weight));
}

static unsigned digit_at(ny_slice groups, int weight, int power) {
    static const unsigned units[GROUP_DIGITS] = {1, 10, 100, 1000};
    int place = (power % GROUP_DIGITS + GROUP_DIGITS) % GROUP_DIGITS, index = weight - (power - place) / GROUP_DIGITS;
    if (index < 0 || 2 * (size_t)index >= groups.size) return 0;
    return ny_pg_read_u16(&(ny_reader){.rest = ny_text_after(groups, 2 * (size_t)index)}) / units[place] % 10;
}

bool ny_pg_numeric_read_binary(ny_reader *reader, ny_buffer *text) {
    uint16_t count = ny_pg_read_u16(reader);
    int weight = (int16_t)ny_pg_read_u16(reader);
    uint16_t sign = ny_pg_read_u16(reader);
    int scale = ny_pg_read_u16(reader);
    ny_slice groups = ny_read_bytes(reader, 2 * (size_t)count);
    for (ny_reader each = {.rest = groups}; each.rest.size;) reader->failed |= ny_pg_read_u16(&each) >= GROUP_BASE;
    if (sign == NOT_A_NUMBER || sign == PLUS_INFINITY || sign == MINUS_INFINITY) {
        ny_put_text(text, sign == NOT_A_NUMBER ? "NaN" : sign == PLUS_INFINITY ? "Infinity" : "-Infinity");
        return !reader->failed;
    }
    int power = NY_MAX(GROUP_DIGITS * weight + GROUP_DIGITS - 1, 0);
    if (reader->failed || (sign != POSITIVE && sign != NEGATIVE) || power + scale > SPELLED_DIGITS_MAX) return false;
    if (sign == NEGATIVE) ny_put_u8(text, '-');
    while (power > 0 && digit_at(groups, weight, power) == 0) power--;
    for (; power >= -scale; power--) {
        if (power == -1) ny_put_u8(text, '.');
        ny_put_u8(text, (uint8_t)('0' + digit_at(groups, weight, power)));
    }
    return true;
}

static bool take_sign(ny_slice *text) {
    return !ny_text_take(text, "+") && ny_text_take(text, "-");
}

static bool read_exponent(ny_slice text, int *exponent) {
    *exponent = 0;
    if (text.size == 0) return true;
    if (!ny_text_take(&text, "e") && !ny_text_take(&text, "E")) return false;
    bool is_negative = take_sign(&text);
    if (text.size == 0 || text.size > 3) return false;
    for (size_t i = 0; i < text.size; i++) {
        if (!ny_text_is_digit(text.data[i])) return false;
        *exponent = *exponent * 10 + text.data[i] - '0';
    }
    if (is_negative) *exponent = -*exponent;
    return true;
}

bool ny_pg_numeric_to_decimal(ny_slice text, ny_type *type, ny_int128 *unscaled) {
    bool is_negative = take_sign(&text), is_fraction = false, has_digits = false;
    int digits = 0, scale = 0, exponent = 0;
    ny_int128 number = 0;
    for (; text.size; text = ny_text_after(text, 1)) {
        if (text.data[0] == '.' && !is_fraction) {
            is_fraction = true;
            continue;
        }
        if (!ny_text_is_digit(text.data[0])) break;
        has_digits = true;
        digits += number != 0 || text.data[0] != '0';
        scale += is_fraction;
        if (digits > DECIMAL_DIGITS_MAX) return false;
        number = number * 10 + (text.data[0] - '0');
    }
    if (!has_digits || !read_exponent(text, &exponent)) return false;
    for (scale -= exponent; scale < 0; scale++) {
        if (++digits > DECIMAL_DIGITS_MAX) return false;
        number *= 10;
    }
    if (scale > DECIMAL_DIGITS_MAX) return false;
    *type = ny_type_decimal((unsigned)NY_MAX(NY_MAX(digits, scale), 1), (unsigned)scale);
    *unscaled = is_negative ? -number : number;
    return true;
}
