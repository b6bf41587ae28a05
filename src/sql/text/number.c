#include "sql/text/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "sql/text/words.h"

enum { EXPONENT_MAX = 1 << 28 }; /* Beyond any cell's length and any type's range; sums of two do not overflow. */

enum { FIVES_IN_64_BITS = 27 };

ny_uint128 ny_text_power_of_ten(int32_t exponent) {
    static const uint64_t powers[] = {1U,
                                      10U,
                                      100U,
                                      1000U,
                                      10000U,
                                      100000U,
                                      1000000U,
                                      10000000U,
                                      100000000U,
                                      1000000000U,
                                      10000000000U,
                                      100000000000U,
                                      1000000000000U,
                                      10000000000000U,
                                      100000000000000U,
                                      1000000000000000U,
                                      10000000000000000U,
                                      100000000000000000U,
                                      1000000000000000000U,
                                      10000000000000000000U};
    NY_DASSERT(exponent >= 0 && exponent <= NY_NUMBER_DIGITS_MAX);
    return exponent <= 19 ? powers[exponent] : (ny_uint128)powers[19] * powers[exponent - 19];
}

/* Nearly every number: an optional minus and up to 19 digits, with at most a decimal mark between them. */
static bool parse_plain(ny_slice text, char mark, ny_text_number *out) {
    bool negative = text.data[0] == '-';
    const uint8_t *first = text.data + negative, *end = text.data + text.size, *at = first;

    uint64_t digits = 0;
    for (; at < end && ny_text_is_digit(*at); at++) digits = digits * 10 + (*at - '0');
    int32_t whole = (int32_t)(at - first), scale = 0;
    if (whole == 0 || (*first == '0' && whole > 1)) return false;
    uint32_t traits = 0;
    if (at < end) {
        if (*at++ != (uint8_t)mark) return false;
        scale = (int32_t)(end - at);
        for (; at < end && ny_text_is_digit(*at); at++) digits = digits * 10 + (*at - '0');
        if (at < end) return false;
        traits = NY_NUMBER_PUNCTUATED | NY_NUMBER_HAS_MARK;
        if (scale == 3 && whole <= 3 && *first != '0') traits |= NY_NUMBER_EITHER_MARK;
    }
    int32_t count = whole + scale;
    if (*first == '0')
        for (at = first; at < end && !(*at > '0' && *at <= '9'); at++) count -= *at == '0';
    if (count > 19) return false; /* `digits` has wrapped around. */
    *out = (ny_text_number){digits, -scale, count, traits, .negative = negative};
    return true;
}

static bool take_suffix(ny_slice *text, const char *suffix) {
    size_t size = strlen(suffix);
    if (text->size < size || !ny_text_starts_with(ny_text_after(*text, text->size - size), suffix)) return false;
    text->size -= size;
    return true;
}

static void take_unit(ny_slice *text, bool at_end, ny_text_number *number) {
    static const char *const units[] = {"%", "$", "\u20AC", "\u00A3", "\u00A5", "\u20B9"};
    static const char *const spaces[] = {" ", NY_TEXT_NO_BREAK_SPACE, "\u202F"};
    bool (*take)(ny_slice *, const char *) = at_end ? take_suffix : ny_text_take;
    for (size_t i = 0; i < NY_COUNT(units) && !number->unit; i++) {
        if (!take(text, units[i])) continue;
        number->unit = units[i];
        for (size_t j = 0; j < NY_COUNT(spaces); j++) take(text, spaces[j]);
    }
}

/* Strips signs, brackets and a unit from both ends. Returns whether there was a plus sign. */
static bool take_decoration(ny_slice *text, ny_text_number *number) {
    take_unit(text, false, number);
    take_unit(text, true, number);
    bool has_plus = false;
    if (text->size > 2 && text->data[0] == '(' && take_suffix(text, ")")) {
        *text = ny_text_after(*text, 1);
        number->traits |= NY_NUMBER_ACCOUNTING;
    } else if (ny_text_take(text, "-") || ny_text_take(text, "\u2212")) {
        number->negative = true;
    } else if (take_suffix(text, "-")) {
        number->traits |= NY_NUMBER_ACCOUNTING;
    } else {
        has_plus = ny_text_take(text, "+");
    }
    if (number->traits & NY_NUMBER_ACCOUNTING) number->negative = true;
    take_unit(text, false, number);
    take_unit(text, true, number);
    return has_plus;
}

static size_t take_digits(ny_slice *text, bool is_fraction, ny_text_number *number, size_t *dropped) {
    size_t count = 0;
    for (; count < text->size && ny_text_is_digit(text->data[count]); count++) {
        uint8_t digit = text->data[count] - '0';
        if (number->digit_count < NY_NUMBER_DIGITS_MAX) {
            number->digits = number->digits * 10 + digit;
            number->digit_count += number->digits != 0;
            number->exponent -= is_fraction;
            continue;
        }
        if ((*dropped)++ == 0) number->first_dropped = digit;
        if (digit) number->traits |= NY_NUMBER_TRUNCATED;
        number->exponent += !is_fraction;
    }
    *text = ny_text_after(*text, count);
    return count;
}

/* Takes the groups that follow the first: three digits each, or two before the last as in India. */
static bool take_groups(ny_slice *text, char mark, ny_text_number *number, size_t *dropped) {
    const char *const separators[] = {mark == '.' ? "," : ".", " ", NY_TEXT_NO_BREAK_SPACE, "\u202F", "'", "\u2019"};
    for (size_t i = 0; i < NY_COUNT(separators); i++) {
        size_t groups = 0, size = 3;
        for (; ny_text_take(text, separators[i]); groups++) {
            if (size != 3 && !(size == 2 && separators[i][0] == ',')) return false;
            size = take_digits(text, false, number, dropped);
        }
        if (groups == 0) continue;
        number->traits |= NY_NUMBER_GROUPED;
        if (i == 0) number->traits |= NY_NUMBER_PUNCTUATED;
        if (i == 0 && groups == 1 && text->size == 0) number->traits |= NY_NUMBER_EITHER_MARK;
        if (i == 1 && groups >= 2 && text->size == 0) number->traits |= NY_NUMBER_LIKE_PHONE;
        return size == 3;
    }
    return true;
}

static bool take_exponent(ny_slice *text, ny_text_number *number) {
    bool is_capital = ny_text_take(text, "E");
    if (!is_capital && !ny_text_take(text, "e")) return true;
    bool negative = ny_text_take(text, "-"), has_sign = negative || ny_text_take(text, "+");
    int64_t exponent = 0;
    size_t count = 0;
    for (; count < text->size && ny_text_is_digit(text->data[count]); count++)
        exponent = NY_MIN(exponent * 10 + (text->data[count] - '0'), EXPONENT_MAX);
    *text = ny_text_after(*text, count);
    number->exponent += (int32_t)(negative ? -exponent : exponent);
    number->traits = (number->traits | NY_NUMBER_EXPONENT) & ~(uint32_t)NY_NUMBER_EITHER_MARK;
    if (!has_sign && !(number->traits & NY_NUMBER_HAS_MARK))
        number->traits |= NY_NUMBER_BARE_EXPONENT | (is_capital || exponent > 22 ? NY_NUMBER_LIKE_CODE : 0);
    return count > 0 && !(number->traits & NY_NUMBER_GROUPED);
}

static bool parse_special(ny_slice text, ny_text_number *number) {
    if (ny_text_is_word(text, "nan")) number->traits |= NY_NUMBER_NAN;
    else if (ny_text_is_word(text, "inf") || ny_text_is_word(text, "infinity")) number->traits |= NY_NUMBER_INFINITE;
    else return false;
    return !number->unit;
}

static bool parse_any(ny_slice text, char mark, ny_text_number *out) {
    *out = (ny_text_number){0};
    bool has_plus = !ny_text_is_letter(text.data[0]) && take_decoration(&text, out);
    if (text.size == 0) return false;
    if (ny_text_is_letter(text.data[0])) return parse_special(text, out);

    bool starts_with_zero = text.data[0] == '0';
    size_t dropped = 0, whole = take_digits(&text, false, out, &dropped), fraction = 0;
    bool may_be_grouped = whole >= 1 && whole <= 3 && !starts_with_zero;
    if (starts_with_zero && whole > 1) out->traits |= NY_NUMBER_LEADING_ZERO;
    if (may_be_grouped && !take_groups(&text, mark, out, &dropped)) return false;
    if (ny_text_take(&text, mark == '.' ? "." : ",")) {
        fraction = take_digits(&text, true, out, &dropped);
        out->traits |= NY_NUMBER_PUNCTUATED | NY_NUMBER_HAS_MARK;
        if (may_be_grouped && fraction == 3 && !(out->traits & NY_NUMBER_GROUPED)) out->traits |= NY_NUMBER_EITHER_MARK;
        if (whole == 0 && mark == ',') return false;
    } else if (has_plus && out->digit_count >= 8) {
        out->traits |= NY_NUMBER_LIKE_PHONE;
    }
    return whole + fraction > 0 && take_exponent(&text, out) && text.size == 0;
}

/* East Asian keyboards type full-width digits, and web pages pad with no-break spaces. */
static bool parse_folded(ny_slice text, char mark, ny_text_number *out) {
    uint8_t folded[64];
    size_t size = 0, written_size = text.size;
    while (ny_text_take(&text, NY_TEXT_NO_BREAK_SPACE) || take_suffix(&text, NY_TEXT_NO_BREAK_SPACE)) continue;
    for (; text.size && size < sizeof folded; text = ny_text_after(text, 1)) {
        bool is_wide = text.size >= 3 && ny_text_take(&text, "\xEF\xBC");
        folded[size++] = is_wide ? text.data[0] - 0x60 : text.data[0];
    }
    return text.size == 0 && size > 0 && size < written_size && parse_any((ny_slice){folded, size}, mark, out);
}

bool ny_text_parse_number(ny_slice text, char mark, ny_text_number *out) {
    if (text.size == 0) return false;
    if (parse_plain(text, mark, out) || parse_any(text, mark, out)) return true;
    return (text.data[0] | text.data[text.size - 1]) >= 0x80 && parse_folded(text, mark, out);
}

ny_number_fit ny_text_number_scaled(const ny_text_number *number, int32_t scale, ny_int128 *out) {
    *out = 0;
    if (number->traits & (NY_NUMBER_NAN | NY_NUMBER_INFINITE)) return NY_NUMBER_NOT_FINITE;
    if (number->digit_count == 0) return NY_NUMBER_FITS;
    int32_t shift = number->exponent + scale;
    if (number->digit_count + shift > NY_NUMBER_DIGITS_MAX) return NY_NUMBER_OUT_OF_RANGE;
    if (shift < -NY_NUMBER_DIGITS_MAX) return NY_NUMBER_TOO_PRECISE;
    bool is_exact = !(number->traits & NY_NUMBER_TRUNCATED);
    ny_uint128 scaled;
    if (shift >= 0) {
        scaled = number->digits * ny_text_power_of_ten(shift) + (number->first_dropped >= 5);
    } else {
        ny_uint128 divisor = ny_text_power_of_ten(-shift), rest = number->digits % divisor;
        scaled = number->digits / divisor + (rest >= divisor / 2);
        is_exact = is_exact && rest == 0;
    }
    *out = number->negative ? -(ny_int128)scaled : (ny_int128)scaled;
    return is_exact ? NY_NUMBER_FITS : NY_NUMBER_TOO_PRECISE;
}

/* Divides exactly to 63 bits or more and keeps a trace of the remainder, so that the conversion rounds correctly. */
static double nearest_quotient(uint64_t digits, int32_t scale, bool is_float) {
    uint64_t divisor = (uint64_t)(ny_text_power_of_ten(scale) >> scale);
    int shift = __builtin_clzll(digits) + 63 - __builtin_clzll(divisor);
    ny_uint128 dividend = (ny_uint128)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (ny_uint128)quotient * divisor != dividend;
    return ldexp(is_float ? (float)quotient : (double)quotient, -shift - scale);
}

static double nearest_real(const ny_text_number *number, bool is_float) {
    int32_t exponent = number->exponent;
    /* When both operands are exact, one operation rounds correctly. */
    if (number->digits >> (is_float ? FLT_MANT_DIG : DBL_MANT_DIG) == 0 && abs(exponent) <= (is_float ? 10 : 19)) {
        double digits = (double)(uint64_t)number->digits, power = (double)(uint64_t)ny_text_power_of_ten(abs(exponent));
        double value = exponent < 0 ? digits / power : digits * power;
        return is_float ? (float)value : value;
    }
    if (number->digits >> 64 == 0 && exponent <= 0 && -exponent <= FIVES_IN_64_BITS)
        return nearest_quotient((uint64_t)number->digits, -exponent, is_float);
    char text[64], *at = text + sizeof text; /* Written backwards, and without a mark, which the locale would affect. */
    bool is_truncated = number->traits & NY_NUMBER_TRUNCATED;
    exponent -= is_truncated;
    *--at = '\0';
    for (int32_t rest = abs(exponent); rest || !*at; rest /= 10) *--at = (char)('0' + rest % 10);
    *--at = exponent < 0 ? '-' : '+';
    *--at = 'e';
    if (is_truncated) *--at = (char)('0' + NY_MAX(number->first_dropped, 1));
    ny_uint128 wide = number->digits;
    for (; wide >> 64; wide /= 10) *--at = (char)('0' + (int)(wide % 10));
    for (uint64_t rest = (uint64_t)wide; rest; rest /= 10) *--at = (char)('0' + rest % 10);
    return is_float ? strtof(at, NULL) : strtod(at, NULL);
}

/* Whether `value`, printed to as many digits as the number has, gives the number's digits. */
static bool prints_back(ny_text_number number, bool is_float, double value) {
    int binary_exponent;
    double fraction = frexp(value, &binary_exponent);
    int32_t scale = -number.exponent, shift = DBL_MANT_DIG - binary_exponent - scale;
    if (scale >= 0 && scale <= FIVES_IN_64_BITS && shift > 0 && shift < 64 && number.digits >> 63 == 0) {
        /* In units of 2^-shift of the last digit, both are whole numbers. */
        ny_uint128 held = (uint64_t)ldexp(fraction, DBL_MANT_DIG) * (ny_text_power_of_ten(scale) >> scale);
        ny_uint128 written = number.digits << shift;
        if ((held > written ? held - written : written - held) <= (ny_uint128)1 << (shift - 1)) return true;
    }
    for (; number.digits % 10 == 0; number.digits /= 10) number.digit_count--;
    char text[64];
    (void)snprintf(text, sizeof text, "%.*e", number.digit_count - 1, value);
    ny_uint128 printed = 0;
    for (const char *at = text; *at != 'e'; at++)
        if (ny_text_is_digit((uint8_t)*at)) printed = printed * 10 + (unsigned)(*at - '0');
    if (printed == number.digits) return true;
    /* Values lie twice as far apart above a power of two, so its shortest spelling may not be the nearest. */
    return printed + 1 == number.digits && (is_float ? strtof(text, NULL) : strtod(text, NULL)) != value;
}

ny_number_fit ny_text_number_real(const ny_text_number *number, bool is_float, double *out) {
    double value = number->traits & NY_NUMBER_NAN ? NAN : number->traits & NY_NUMBER_INFINITE ? INFINITY : 0.0;
    ny_number_fit fit = NY_NUMBER_FITS;
    if (number->digit_count) {
        value = nearest_real(number, is_float);
        bool is_safe = is_float ? number->digit_count <= FLT_DIG && value >= FLT_MIN
                                : number->digit_count <= DBL_DIG && value >= DBL_MIN;
        if (isinf(value)) fit = NY_NUMBER_OUT_OF_RANGE;
        else if (value == 0 || number->traits & NY_NUMBER_TRUNCATED ||
                 (!is_safe && !prints_back(*number, is_float, value)))
            fit = NY_NUMBER_TOO_PRECISE;
    }
    *out = number->negative ? -value : value;
    return fit;
}
