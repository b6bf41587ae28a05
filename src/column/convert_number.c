/* A float stands for the shortest decimal that reads back as it, or, if it is a whole number below 2^63, for that. A
 * number fits another type if it stands for the same decimal there. */
#include "column/convert_number.h"

#include <math.h>
#include <stdio.h>

#include "base/ascii.h"

enum { DIGITS_MAX = 38, EXPONENT_MAX = 9999, EXACT_POWER_MAX = 22 };

/* digits * 10^exponent. Unless they are 0, the digits do not end in 0. */
typedef struct {
    ny_int128 digits;
    int64_t exponent;
} decimal;

static decimal decimal_of(ny_int128 digits, int64_t exponent) {
    for (; digits != 0 && digits % 10 == 0; exponent++) digits /= 10;
    return (decimal){digits, digits ? exponent : 0};
}

static bool decimals_are_equal(decimal a, decimal b) {
    return a.digits == b.digits && a.exponent == b.exponent;
}

bool ny_literal_is_word(ny_slice text, const char *lower_case) {
    bool is_same = text.size == strlen(lower_case);
    for (size_t i = 0; is_same && i < text.size; i++) is_same = (text.data[i] | 0x20) == lower_case[i];
    return is_same;
}

static bool take_sign(ny_slice *text) {
    return !ny_text_take(text, "+") && ny_text_take(text, "-");
}

static bool take_digits(ny_slice *text, decimal *out) {
    bool has_point = false, has_digit = false;
    int64_t count = 0, zeros = 0; /* Zeros wait until another digit follows. */
    for (; text->size; *text = ny_text_after(*text, 1)) {
        uint8_t byte = text->data[0];
        if (byte == '.' && !has_point) {
            has_point = true;
            continue;
        }
        if (!ny_text_is_digit(byte)) break;
        has_digit = true;
        out->exponent -= has_point;
        zeros += out->digits != 0;
        if (byte == '0') continue;
        count += NY_MAX(zeros, 1);
        if (count > DIGITS_MAX) return false;
        for (; zeros > 0; zeros--) out->digits *= 10;
        out->digits += byte - '0';
    }
    out->exponent += zeros;
    return has_digit;
}

static bool take_exponent(ny_slice *text, decimal *out) {
    if (!ny_text_take(text, "e") && !ny_text_take(text, "E")) return true;
    bool is_negative = take_sign(text), has_digit = false;
    int64_t exponent = 0;
    for (; text->size && ny_text_is_digit(text->data[0]) && exponent <= EXPONENT_MAX; has_digit = true) {
        exponent = exponent * 10 + (text->data[0] - '0');
        *text = ny_text_after(*text, 1);
    }
    out->exponent += is_negative ? -exponent : exponent;
    return has_digit;
}

static bool read_decimal(ny_slice text, decimal *out) {
    *out = (decimal){0};
    bool is_negative = take_sign(&text);
    if (!take_digits(&text, out) || !take_exponent(&text, out) || text.size) return false;
    *out = decimal_of(is_negative ? -out->digits : out->digits, out->exponent);
    return true;
}

static double double_of(ny_type type, ny_value value) {
    return type.kind == NY_FLOAT ? (double)value.f32 : value.f64;
}

static ny_value float_value(ny_type type, double number) {
    return type.kind == NY_FLOAT ? (ny_value){.f32 = (float)number} : (ny_value){.f64 = number};
}

/* These two fail for NaN and the infinities. */
static bool shortest_decimal(ny_type type, ny_value value, decimal *out) {
    return read_decimal(ny_slice_of(ny_scalar_text(type, value).text), out);
}

static bool decimal_of_float(ny_type type, ny_value value, decimal *out) {
    double number = double_of(type, value);
    if (trunc(number) != number || fabs(number) >= 0x1p63) return shortest_decimal(type, value, out);
    *out = decimal_of((int64_t)number, 0);
    return true;
}

static bool to_exact(const ny_conversion *conversion, decimal number, ny_value *out) {
    *out = (ny_value){0};
    ny_limits limits = conversion->limits;
    int64_t places = number.exponent + conversion->to.scale;
    for (; places > 0 && number.digits >= limits.min / 10 && number.digits <= limits.max / 10; places--)
        number.digits *= 10;
    if (places != 0 || number.digits < limits.min || number.digits > limits.max) return false;
    out->integer = number.digits;
    return true;
}

static bool has_few_digits(ny_type type, decimal number) {
    return number.digits > -ny_float_digits_end(type) && number.digits < ny_float_digits_end(type);
}

/* The text has no point, which would depend on the locale. */
static ny_value nearest_float(ny_type type, decimal number) {
    if (type.kind == NY_DOUBLE && has_few_digits(type, number) && llabs(number.exponent) <= EXACT_POWER_MAX) {
        double power = 1, digits = (double)(int64_t)number.digits;
        for (int64_t left = llabs(number.exponent); left > 0; left--) power *= 10;
        return (ny_value){.f64 = number.exponent < 0 ? digits / power : digits * power};
    }
    ny_label label = ny_scalar_text(ny_type_decimal(DIGITS_MAX, 0), (ny_value){.integer = number.digits});
    size_t size = strlen(label.text);
    (void)snprintf(label.text + size, sizeof label.text - size, "e%lld", (long long)number.exponent);
    if (type.kind == NY_FLOAT) return (ny_value){.f32 = strtof(label.text, NULL)};
    return (ny_value){.f64 = strtod(label.text, NULL)};
}

static bool to_float(ny_type type, decimal number, ny_value *out) {
    *out = nearest_float(type, number);
    bool is_normal = type.kind == NY_FLOAT ? isnormal(out->f32) : isnormal(out->f64);
    if (is_normal && number.exponent <= 0 && has_few_digits(type, number)) return true;
    decimal back;
    return decimal_of_float(type, *out, &back) && decimals_are_equal(back, number);
}

/* Text may also be how a float is written, though that is not the whole number which it stands for. */
static bool is_written_as(ny_type type, ny_value value, decimal number) {
    decimal shortest;
    return shortest_decimal(type, value, &shortest) && decimals_are_equal(shortest, number);
}

bool ny_number_from_text(const ny_conversion *conversion, ny_slice text, ny_value *out) {
    *out = (ny_value){0};
    decimal number;
    if (ny_physical_is_integer(conversion->to_physical))
        return read_decimal(text, &number) && to_exact(conversion, number, out);
    ny_slice bare = text;
    double sign = take_sign(&bare) ? -1 : 1;
    if (ny_literal_is_word(bare, "nan")) *out = float_value(conversion->to, NAN);
    else if (ny_literal_is_word(bare, "inf") || ny_literal_is_word(bare, "infinity"))
        *out = float_value(conversion->to, sign * INFINITY);
    else if (!read_decimal(text, &number)) return false;
    else if (number.digits == 0) *out = float_value(conversion->to, sign * 0.0);
    else return to_float(conversion->to, number, out) || is_written_as(conversion->to, *out, number);
    return true;
}

static bool between_floats(const ny_conversion *conversion, ny_value *value) {
    ny_value given = *value;
    double number = double_of(conversion->from, given);
    *value = float_value(conversion->to, number);
    if (isnan(number) || double_of(conversion->to, *value) == number) return true;
    decimal before;
    return shortest_decimal(conversion->from, given, &before) && is_written_as(conversion->to, *value, before);
}

bool ny_number_convert(const ny_conversion *conversion, ny_value *value) {
    if (ny_physical_is_integer(conversion->from_physical))
        return to_float(conversion->to, decimal_of(value->integer, -conversion->from.scale), value);
    if (!ny_physical_is_integer(conversion->to_physical)) return between_floats(conversion, value);
    decimal number;
    bool is_finite = decimal_of_float(conversion->from, *value, &number);
    *value = (ny_value){0};
    return is_finite && to_exact(conversion, number, value);
}
