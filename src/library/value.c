#include "library/value.h"

#include <inttypes.h>

#include "base/ascii.h"
#include "column/format.h"
#include "column/utf8.h"
#include "sql/statement/convert.h"

enum { DECIMAL_DIGITS_MAX = 38 };

/* Takes the narrowest type that holds the digits as they are written. */
static ny_code read_decimal(ny_slice text, ny_parameter *out, ny_status *status) {
    ny_slice rest = text;
    bool is_negative = ny_text_take(&rest, "-"), has_point = false, has_digit = false;
    unsigned digits = 0, scale = 0;
    ny_int128 units = 0;
    for (; rest.size; rest = ny_text_after(rest, 1)) {
        uint8_t byte = rest.data[0];
        if (byte == '.' && !has_point) {
            has_point = true;
            continue;
        }
        digits += units != 0 || byte != '0' || has_point;
        if (!ny_text_is_digit(byte) || digits > DECIMAL_DIGITS_MAX) break;
        units = units * 10 + (byte - '0');
        scale += has_point;
        has_digit = true;
    }
    if (rest.size || !has_digit)
        return ny_fail(status, NY_BAD_VALUE, "%s is not a decimal of up to 38 digits", ny_quote(text).text);
    out->type = ny_type_decimal(NY_MAX(digits, 1), scale);
    out->value = (ny_value){.integer = is_negative ? -units : units};
    return NY_OK;
}

static ny_code read_bytes(const nyala_value *value, ny_parameter *out, ny_status *status) {
    if (value->size && !value->data) return ny_fail(status, NY_INVALID_ARGUMENT, "it has a size, but no data");
    ny_slice bytes = {value->size ? value->data : "", value->size};
    if (value->kind == NYALA_DECIMAL) return read_decimal(bytes, out, status);
    if (value->kind == NYALA_UNTYPED) out->kind = NY_PARAMETER_UNTYPED;
    out->type.kind = value->kind == NYALA_BINARY ? NY_BINARY : NY_STRING;
    out->value.bytes = bytes;
    if (value->kind == NYALA_BINARY || ny_utf8_is_valid(bytes)) return NY_OK;
    return ny_fail(status, NY_BAD_VALUE, "%s is not UTF-8", ny_quote(bytes).text);
}

static ny_code read_integer(int64_t integer, ny_type_kind kind, ny_parameter *out, ny_status *status) {
    out->type.kind = kind;
    out->value.integer = integer;
    ny_limits limits = ny_type_limits(out->type);
    if (integer >= limits.min && integer <= limits.max) return NY_OK;
    return ny_fail(status, NY_BAD_VALUE, "%" PRId64 " is out of range for %s", integer, ny_type_name(out->type).text);
}

static ny_code read_value(const nyala_value *value, ny_parameter *out, ny_status *status) {
    *out =
        (ny_parameter){.kind = NY_PARAMETER_TYPED, .cast_to = value->kind == NYALA_TIMESTAMPTZ ? "TIMESTAMPTZ" : NULL};
    switch (value->kind) {
    case NYALA_NULL:
        *out = (ny_parameter){NY_PARAMETER_UNTYPED, {.kind = NY_STRING}, .value.is_null = true};
        return NY_OK;
    case NYALA_DOUBLE:
        out->type.kind = NY_DOUBLE;
        out->value.f64 = value->real;
        return NY_OK;
    case NYALA_BOOL: return read_integer(value->integer, NY_BOOL, out, status);
    case NYALA_INTEGER: /* As a literal is typed, so that it suits the functions that take an INTEGER. */
        return read_integer(value->integer, value->integer == (int32_t)value->integer ? NY_INT32 : NY_INT64, out,
                            status);
    case NYALA_DATE: return read_integer(value->integer, NY_DATE, out, status);
    case NYALA_TIMESTAMP:
    case NYALA_TIMESTAMPTZ: return read_integer(value->integer, NY_UNIXTIME_MICROS, out, status);
    case NYALA_TEXT:
    case NYALA_BINARY:
    case NYALA_DECIMAL:
    case NYALA_UNTYPED: return read_bytes(value, out, status);
    default: return ny_fail(status, NY_INVALID_ARGUMENT, "%d is not a kind of value", (int)value->kind);
    }
}

ny_code ny_parameters_of(const nyala_value *values, size_t count, ny_arena *arena, ny_parameters *out,
                         ny_status *status) {
    *out = (ny_parameters){0};
    if (count == 0) return NY_OK;
    if (!values) return ny_fail(status, NY_INVALID_ARGUMENT, "the parameters have a count, but are NULL");
    if (count > NY_PARAMETERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a statement takes at most %d parameters", NY_PARAMETERS_MAX);
    ny_parameter *items = ny_arena_alloc(arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        if (read_value(&values[i], &items[i], status) == NY_OK) continue;
        ny_status_prefix(status, "parameter %zu", i + 1);
        return status->code;
    }
    *out = (ny_parameters){items, (uint32_t)count};
    return NY_OK;
}

ny_code ny_value_for_column(const nyala_value *value, ny_type type, ny_arena *arena, ny_value *out, ny_status *status) {
    ny_parameter given;
    if (read_value(value, &given, status) != NY_OK) return status->code;
    if (value->kind == NYALA_TEXT && type.kind == NY_BINARY) given.type = type;
    if (ny_convert_value(given.type, given.value, type, arena, out, status) != NY_OK)
        return ny_status_recode(status, NY_BAD_VALUE);
    *out = ny_value_copy(ny_type_physical(type), *out, arena);
    return NY_OK;
}
