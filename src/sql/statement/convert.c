#include "sql/statement/convert.h"

#include <math.h>

#include "column/format.h"
#include "column/utf8.h"
#include "sql/text/iso.h"

#define MICROS_PER_DAY INT64_C(86400000000)
#define DOUBLE_EXACT_MAX 1e15 /* Up to here, a decimal and the shortest text of its nearest double are the same. */
enum { DOUBLE_EXACT_SCALE_MAX = 22 };

typedef enum { EXACT, FLOATING, TEXT, BYTES, DAY, INSTANT } family;

static family family_of(ny_type type) {
    switch (type.kind) {
    case NY_FLOAT:
    case NY_DOUBLE: return FLOATING;
    case NY_STRING:
    case NY_VARCHAR: return TEXT;
    case NY_BINARY: return BYTES;
    case NY_DATE: return DAY;
    case NY_UNIXTIME_MICROS: return INSTANT;
    default: return EXACT;
    }
}

bool ny_type_is_number(ny_type type) {
    return type.kind != NY_BOOL && (family_of(type) == EXACT || family_of(type) == FLOATING);
}

/* What all cells of a conversion share. */
typedef struct {
    ny_type from, to;
    family from_family, to_family;
    ny_int128 from_unit, to_unit; /* What stands for 1. */
    ny_int128 step;               /* The larger unit over the smaller. */
    ny_limits limits;
    ny_arena *arena;
    ny_buffer text;
    ny_status *status;
} conversion;

static ny_int128 power_of_ten(int exponent) {
    ny_int128 power = 1;
    while (exponent-- > 0) power *= 10;
    return power;
}

static conversion plan(ny_type from, ny_type to, ny_arena *arena, ny_status *status) {
    conversion how = {from, to, family_of(from), family_of(to), .arena = arena, .status = status};
    how.from_unit = power_of_ten(from.scale);
    how.to_unit = power_of_ten(to.scale);
    how.step = power_of_ten(abs(to.scale - from.scale));
    if (ny_physical_is_integer(ny_type_physical(to))) how.limits = ny_type_limits(to);
    return how;
}

static ny_code would_change(const conversion *how, ny_value value) {
    return ny_fail(how->status, NY_INVALID_ARGUMENT, "%s does not fit %s exactly; round it or CAST it",
                   ny_quote_value(how->from, value).text, ny_type_name(how->to).text);
}

static ny_code out_of_range(const conversion *how, ny_value value) {
    return ny_fail(how->status, NY_INVALID_ARGUMENT, "%s is out of range for %s", ny_quote_value(how->from, value).text,
                   ny_type_name(how->to).text);
}

static ny_code store_integer(const conversion *how, ny_value value, ny_int128 integer, ny_int128 factor,
                             ny_value *out) {
    if (__builtin_mul_overflow(integer, factor, &out->integer) || out->integer < how->limits.min ||
        out->integer > how->limits.max)
        return out_of_range(how, value);
    return NY_OK;
}

static ny_code store_floating(const conversion *how, ny_value value, double number, ny_value *out) {
    if (how->to.kind == NY_DOUBLE) {
        out->f64 = number;
        return NY_OK;
    }
    out->f32 = (float)number;
    bool lost = (isinf(out->f32) && !isinf(number)) || (out->f32 == 0 && number != 0);
    return lost ? out_of_range(how, value) : NY_OK;
}

static ny_slice text_of(conversion *how, ny_value value) {
    how->text.size = 0;
    ny_put_value(&how->text, how->from, value);
    return ny_buffer_slice(&how->text);
}

static double floating_of(ny_type type, ny_value value) {
    return type.kind == NY_FLOAT ? (double)value.f32 : value.f64;
}

static ny_code exact_to_exact(const conversion *how, ny_value value, ny_value *out) {
    if (how->to.scale >= how->from.scale) return store_integer(how, value, value.integer, how->step, out);
    if (value.integer % how->step != 0) return would_change(how, value);
    return store_integer(how, value, value.integer / how->step, 1, out);
}

static ny_code exact_to_floating(conversion *how, ny_value value, ny_value *out) {
    double number = (double)value.integer;
    if (how->from.scale == 0) {
        double stored = how->to.kind == NY_FLOAT ? (double)(float)number : number;
        return (ny_int128)stored == value.integer ? store_floating(how, value, number, out) : would_change(how, value);
    }
    if (fabs(number) <= DOUBLE_EXACT_MAX && how->from.scale <= DOUBLE_EXACT_SCALE_MAX)
        return store_floating(how, value, number / (double)how->from_unit, out);
    text_of(how, value);
    return store_floating(how, value, strtod(ny_buffer_text(&how->text), NULL), out);
}

/* A fraction stands for its shortest text, so round(x, 2) fits two decimal places. */
static ny_code floating_to_exact(conversion *how, ny_value value, ny_value *out) {
    double number = floating_of(how->from, value);
    if (!(fabs(number) < 1e38)) return out_of_range(how, value);
    if (number == trunc(number)) return store_integer(how, value, (ny_int128)number, how->to_unit, out);
    double units = round(number * (double)how->to_unit);
    if (fabs(units) <= DOUBLE_EXACT_MAX && how->to.scale <= DOUBLE_EXACT_SCALE_MAX &&
        units / (double)how->to_unit == number && how->from.kind == NY_DOUBLE)
        return store_integer(how, value, (ny_int128)units, 1, out);
    if (ny_text_parse_iso(text_of(how, value), how->to, how->arena, out, how->status) == NY_OK) return NY_OK;
    return would_change(how, value);
}

static ny_code store_text(const conversion *how, ny_slice text, ny_value *out) {
    out->bytes = text;
    if (how->to.kind != NY_VARCHAR || text.size <= how->to.length || ny_utf8_count(text) <= how->to.length)
        return NY_OK;
    return ny_fail(how->status, NY_INVALID_ARGUMENT,
                   "%s has %zu characters, too many for %s; cut it with left(text, %u)", ny_quote(text).text,
                   ny_utf8_count(text), ny_type_name(how->to).text, how->to.length);
}

static ny_code convert(conversion *how, ny_value value, ny_value *out) {
    family from = how->from_family, to = how->to_family;
    *out = (ny_value){.is_null = value.is_null};
    if (value.is_null) return NY_OK;
    if (from == EXACT && to == EXACT) return exact_to_exact(how, value, out);
    if (from == EXACT && to == FLOATING) return exact_to_floating(how, value, out);
    if (from == FLOATING && to == EXACT) return floating_to_exact(how, value, out);
    if (from == FLOATING && to == FLOATING) return store_floating(how, value, floating_of(how->from, value), out);
    if (from == TEXT && to == TEXT) return store_text(how, value.bytes, out);
    if (from == TEXT) return ny_text_parse_iso(value.bytes, how->to, how->arena, out, how->status);
    if (from != BYTES && to == TEXT) {
        ny_slice text = text_of(how, value);
        return store_text(how, (ny_slice){ny_arena_copy(how->arena, text.data, text.size), text.size}, out);
    }
    if (from == DAY && to == INSTANT) return store_integer(how, value, value.integer, MICROS_PER_DAY, out);
    if (from == INSTANT && to == DAY)
        return value.integer % MICROS_PER_DAY ? would_change(how, value)
                                              : store_integer(how, value, value.integer / MICROS_PER_DAY, 1, out);
    *out = value;
    if (from == to) return to == BYTES ? NY_OK : store_integer(how, value, value.integer, 1, out);
    return ny_fail(how->status, NY_INVALID_ARGUMENT, "the %s value %s cannot be stored as %s; convert it first",
                   ny_type_name(how->from).text, ny_quote_value(how->from, value).text, ny_type_name(how->to).text);
}

ny_code ny_convert_value(ny_type from, ny_value value, ny_type to, ny_arena *arena, ny_value *out, ny_status *status) {
    conversion how = plan(from, to, arena, status);
    ny_code code = convert(&how, value, out);
    ny_buffer_free(&how.text);
    return code;
}

ny_code ny_convert_cells(ny_type from, const ny_vector *cells, uint32_t first, uint32_t count, ny_type to,
                         ny_vector *out, ny_status *status) {
    if (ny_type_equal(from, to)) {
        ny_vector_append_range(out, cells, first, count);
        return NY_OK;
    }
    ny_arena arena = {0};
    conversion how = plan(from, to, &arena, status);
    ny_code code = NY_OK;
    for (uint32_t row = first; code == NY_OK && row < first + count; row++) {
        ny_value value;
        code = convert(&how, ny_vector_get(cells, row), &value);
        if (code == NY_OK) ny_vector_append_value(out, value);
    }
    ny_buffer_free(&how.text);
    ny_arena_free(&arena);
    return code;
}

static ny_code convert_floating_number(const char *text, ny_type to, ny_value *out, ny_status *status) {
    *out = (ny_value){0};
    if (to.kind == NY_FLOAT) out->f32 = strtof(text, NULL);
    else out->f64 = strtod(text, NULL);
    double number = floating_of(to, *out);
    if (isinf(number) || (number == 0 && strcspn(text, "123456789") < strcspn(text, "eE")))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%.60s is out of range for %s", text, ny_type_name(to).text);
    if (strpbrk(text, ".eE")) return NY_OK;
    ny_buffer exact = {0};
    ny_put_format(&exact, "%.0f", fabs(number));
    bool same = number == 0 || strcmp(ny_buffer_text(&exact), text + strspn(text, "-0")) == 0;
    ny_buffer_free(&exact);
    if (same) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%.60s does not fit %s exactly; round it or CAST it", text,
                   ny_type_name(to).text);
}

ny_code ny_convert_number(const char *text, ny_type to, ny_arena *arena, ny_value *out, ny_status *status) {
    if (family_of(to) == FLOATING) return convert_floating_number(text, to, out, status);
    if (ny_text_parse_iso(ny_slice_of(text), to, arena, out, status) == NY_OK) return NY_OK;
    ny_limits limits = ny_type_limits(to);
    long double units = strtold(text, NULL) * (long double)power_of_ten(to.scale);
    bool in_range = units > (long double)limits.min && units < (long double)limits.max;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   in_range ? "%.60s does not fit %s exactly; round it or CAST it" : "%.60s is out of range for %s",
                   text, ny_type_name(to).text);
}
