#include "column/type.h"

#include <math.h>

#include "column/format.h"

enum { DECIMAL32_DIGITS = 9, DECIMAL64_DIGITS = 18, DECIMAL128_DIGITS = 38 };

/* Zero for a number that is no kind. */
static ny_physical physical_of_kind(ny_type_kind kind) {
    static const ny_physical physicals[] = {
        [NY_INT8] = NY_I8,         [NY_BOOL] = NY_I8,       [NY_INT16] = NY_I16,
        [NY_INT32] = NY_I32,       [NY_DATE] = NY_I32,      [NY_DECIMAL32] = NY_I32,
        [NY_INT64] = NY_I64,       [NY_DECIMAL64] = NY_I64, [NY_UNIXTIME_MICROS] = NY_I64,
        [NY_DECIMAL128] = NY_I128, [NY_FLOAT] = NY_F32,     [NY_DOUBLE] = NY_F64,
        [NY_STRING] = NY_BYTES,    [NY_BINARY] = NY_BYTES,  [NY_VARCHAR] = NY_BYTES,
    };
    return physicals[(size_t)kind < NY_COUNT(physicals) ? kind : 0];
}

ny_physical ny_type_physical(ny_type type) {
    ny_physical physical = physical_of_kind(type.kind);
    NY_ASSERT(physical != 0);
    return physical;
}

ny_type ny_type_decimal(unsigned precision, unsigned scale) {
    ny_type_kind kind = precision <= DECIMAL32_DIGITS   ? NY_DECIMAL32
                        : precision <= DECIMAL64_DIGITS ? NY_DECIMAL64
                                                        : NY_DECIMAL128;
    /* Saturate, so that ny_type_check still refuses what is too large. */
    return (ny_type){kind, (uint8_t)NY_MIN(precision, UINT8_MAX), (uint8_t)NY_MIN(scale, UINT8_MAX), 0};
}

bool ny_type_equal(ny_type a, ny_type b) {
    return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale && a.length == b.length;
}

bool ny_type_can_be_key(ny_type type) {
    return type.kind != NY_BOOL && type.kind != NY_FLOAT && type.kind != NY_DOUBLE;
}

static ny_code check_decimal(ny_type type, ny_status *status) {
    int digits_max = type.kind == NY_DECIMAL32   ? DECIMAL32_DIGITS
                     : type.kind == NY_DECIMAL64 ? DECIMAL64_DIGITS
                                                 : DECIMAL128_DIGITS;
    if (type.precision < 1 || type.precision > digits_max)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the precision of %s must be between 1 and %d",
                       ny_type_name(type).text, digits_max);
    if (type.scale > type.precision)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the scale of %s exceeds its precision", ny_type_name(type).text);
    return NY_OK;
}

ny_code ny_type_check(ny_type type, ny_status *status) {
    if (physical_of_kind(type.kind) == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "unknown type number %d", (int)type.kind);
    if (type.kind == NY_VARCHAR && type.length == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the length of a VARCHAR must be between 1 and %d", UINT16_MAX);
    if (type.kind != NY_VARCHAR && type.length != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s takes no length", ny_type_name(type).text);
    if (ny_type_is_decimal(type)) return check_decimal(type, status);
    if (type.precision != 0 || type.scale != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s takes no precision or scale", ny_type_name(type).text);
    return NY_OK;
}

ny_limits ny_physical_limits(ny_physical physical) {
    size_t bits = 8 * ny_physical_width(physical);
    NY_ASSERT(ny_physical_is_integer(physical) && bits != 0);
    ny_int128 max = (ny_int128)(((ny_uint128)1 << (bits - 1)) - 1);
    return (ny_limits){-max - 1, max};
}

ny_limits ny_type_limits(ny_type type) {
    if (type.kind == NY_BOOL) return (ny_limits){0, 1};
    if (type.kind == NY_DATE) return (ny_limits){NY_DATE_MIN, NY_DATE_MAX};
    if (!ny_type_is_decimal(type)) return ny_physical_limits(ny_type_physical(type));
    ny_int128 max = 0;
    for (int digit = 0; digit < type.precision; digit++) max = max * 10 + 9;
    return (ny_limits){-max, max};
}

static int compare_floats(double a, double b) {
    if (isnan(a) || isnan(b)) return (isnan(a) != 0) - (isnan(b) != 0);
    return (a > b) - (a < b);
}

int ny_value_compare(ny_physical physical, ny_value a, ny_value b) {
    switch (physical) {
    case NY_F32: return compare_floats(a.f32, b.f32);
    case NY_F64: return compare_floats(a.f64, b.f64);
    case NY_BYTES: return ny_slice_compare(a.bytes, b.bytes);
    default: return (a.integer > b.integer) - (a.integer < b.integer);
    }
}

bool ny_value_identical(ny_physical physical, ny_value a, ny_value b) {
    if (a.is_null || b.is_null) return a.is_null == b.is_null;
    if (physical == NY_BYTES) return ny_slice_equal(a.bytes, b.bytes);
    if (ny_physical_is_integer(physical)) return a.integer == b.integer;
    return memcmp(&a.integer, &b.integer, ny_physical_width(physical)) == 0;
}

ny_value ny_value_lowest(ny_physical physical) {
    switch (physical) {
    case NY_F32: return (ny_value){.f32 = -INFINITY};
    case NY_F64: return (ny_value){.f64 = -INFINITY};
    case NY_BYTES: return (ny_value){.bytes = {0}};
    default: return (ny_value){.integer = ny_physical_limits(physical).min};
    }
}

#define LOAD(type, cell) (*(type *)memcpy(&(type){0}, cell, sizeof(type)))

ny_value ny_value_load(ny_physical physical, const void *cell) {
    switch (physical) {
    case NY_I8: return (ny_value){.integer = (ny_int128)LOAD(int8_t, cell)};
    case NY_I16: return (ny_value){.integer = LOAD(int16_t, cell)};
    case NY_I32: return (ny_value){.integer = LOAD(int32_t, cell)};
    case NY_I64: return (ny_value){.integer = LOAD(int64_t, cell)};
    /* Every member of the union starts with its lowest byte, so these are the bits of the floats. */
    case NY_F32: return (ny_value){.integer = LOAD(uint32_t, cell)};
    case NY_F64: return (ny_value){.integer = LOAD(uint64_t, cell)};
    default: NY_ASSERT(physical == NY_I128); return (ny_value){.integer = LOAD(ny_int128, cell)};
    }
}

void ny_value_store(ny_physical physical, ny_value value, void *cell) {
    /* Every member of the union starts with its lowest byte. */
    if (value.is_null) memset(cell, 0, ny_physical_width(physical));
    else memcpy(cell, &value.integer, ny_physical_width(physical));
}

ny_value ny_value_copy(ny_physical physical, ny_value value, ny_arena *arena) {
    if (physical == NY_BYTES && !value.is_null)
        value.bytes.data = value.bytes.size ? ny_arena_copy(arena, value.bytes.data, value.bytes.size) : NULL;
    return value;
}

void ny_value_encode(ny_physical physical, ny_value value, ny_buffer *out) {
    ny_put_u8(out, !value.is_null);
    if (value.is_null) return;
    if (physical == NY_BYTES) ny_put_sized(out, value.bytes);
    else ny_value_store(physical, value, ny_buffer_extend(out, ny_physical_width(physical)));
}

ny_value ny_value_decode(ny_physical physical, ny_reader *reader) {
    uint8_t is_present = ny_read_u8(reader);
    if (is_present > 1) reader->failed = true;
    if (is_present != 1) return (ny_value){.is_null = true};
    if (physical == NY_BYTES) return (ny_value){.bytes = ny_read_sized(reader)};
    const uint8_t *cell = ny_read_bytes(reader, ny_physical_width(physical)).data;
    return cell ? ny_value_load(physical, cell) : (ny_value){.is_null = true};
}
