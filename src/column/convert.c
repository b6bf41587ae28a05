/* Which types convert, and the conversions between integer forms. convert_number.c has those of floats and text. */
#include "column/convert.h"

#include "column/calendar.h"
#include "column/convert_number.h"
#include "column/literal.h"
#include "column/utf8.h"

enum { TIME_CHARS_MAX = 48 };

typedef enum { EXACT, FLOATING, TIME, TEXT, BYTES } family;

static family family_of(ny_type type) {
    switch (type.kind) {
    case NY_FLOAT:
    case NY_DOUBLE: return FLOATING;
    case NY_DATE:
    case NY_UNIXTIME_MICROS: return TIME;
    case NY_STRING:
    case NY_VARCHAR: return TEXT;
    case NY_BINARY: return BYTES;
    default: return EXACT;
    }
}

static ny_int128 units_in_one(ny_type type) {
    ny_int128 units = type.kind == NY_UNIXTIME_MICROS ? NY_MICROS_PER_DAY : 1;
    for (int place = 0; place < type.scale; place++) units *= 10;
    return units;
}

ny_conversion ny_conversion_between(ny_type from, ny_type to) {
    ny_conversion conversion = {from, to, ny_type_physical(from), ny_type_physical(to), 1, 1, {0, 0}};
    if (!ny_physical_is_integer(conversion.to_physical)) return conversion;
    if (ny_physical_is_integer(conversion.from_physical)) {
        ny_int128 before = units_in_one(from), after = units_in_one(to);
        *(after > before ? &conversion.multiplier : &conversion.divisor) =
            NY_MAX(after, before) / NY_MIN(after, before);
    }
    ny_limits limits = ny_type_limits(to);
    conversion.limits = (ny_limits){limits.min / conversion.multiplier, limits.max / conversion.multiplier};
    return conversion;
}

static bool widens_integers(ny_type from, ny_type to) {
    ny_conversion conversion = ny_conversion_between(from, to);
    ny_limits given = ny_type_limits(from);
    return conversion.divisor == 1 && given.min >= conversion.limits.min && given.max <= conversion.limits.max;
}

static bool widens(ny_type from, ny_type to) {
    switch (family_of(to)) {
    case BYTES: return true;
    case TEXT:
        if (to.kind == NY_STRING) return from.kind != NY_BINARY;
        return from.kind == NY_VARCHAR && from.length <= to.length;
    case FLOATING:
        if (family_of(from) == EXACT) return ny_type_limits(from).max < ny_float_digits_end(to);
        return from.kind == NY_FLOAT || from.kind == to.kind;
    default: return family_of(from) == family_of(to) && widens_integers(from, to);
    }
}

ny_convertibility ny_type_converts(ny_type from, ny_type to) {
    family a = family_of(from), b = family_of(to);
    bool are_numbers = a <= FLOATING && b <= FLOATING;
    if (a != b && a != TEXT && b != TEXT && !are_numbers) return NY_CONVERTS_NEVER;
    return widens(from, to) ? NY_CONVERTS_ALL : NY_CONVERTS_SOME;
}

static bool is_between_integers(const ny_conversion *conversion) {
    return ny_physical_is_integer(conversion->from_physical) && ny_physical_is_integer(conversion->to_physical);
}

bool ny_conversion_keeps_cells(const ny_conversion *conversion) {
    if (conversion->from_physical != conversion->to_physical) return false;
    if (!is_between_integers(conversion)) return true;
    return conversion->multiplier == 1 && widens_integers(conversion->from, conversion->to);
}

bool ny_conversion_keeps_order(const ny_conversion *conversion) {
    if (conversion->to_physical == NY_BYTES) return conversion->from_physical == NY_BYTES;
    return ny_physical_is_integer(conversion->from_physical) ||
           (conversion->from_physical == NY_F32 && conversion->to_physical == NY_F64);
}

static bool rescale(const ny_conversion *conversion, ny_int128 *value) {
    ny_int128 divided = conversion->divisor == 1 ? *value : *value / conversion->divisor;
    ny_int128 kept = NY_MAX(NY_MIN(divided, conversion->limits.max), conversion->limits.min);
    bool fits = kept * conversion->divisor == *value;
    *value = kept * conversion->multiplier;
    return fits;
}

/* Cuts Z, +01 or -01:30 from the end of a time of day, and gives how far that lies ahead of UTC. */
static int64_t take_offset_micros(char *text) {
    char *mark = strlen(text) > sizeof "2026-01-31" ? strpbrk(text + sizeof "2026-01-31", "Z+-") : NULL;
    if (!mark) return 0;
    char as_time[TIME_CHARS_MAX + sizeof "1970-01-01 :00:00"] = "1970-01-01 ";
    char *end = stpcpy(as_time + strlen(as_time), mark + 1);
    (void)stpcpy(end, strchr(mark, ':') ? ":00" : ":00:00");
    ny_int128 micros = 0;
    if (*mark == 'Z' ? mark[1] != '\0' : !ny_literal_timestamp(as_time, &micros)) return 0;
    int64_t offset = (int64_t)(*mark == '-' ? -micros : micros);
    *mark = '\0';
    return offset;
}

static bool read_time(ny_slice given, ny_type type, ny_int128 *out) {
    char text[TIME_CHARS_MAX] = {0};
    if (given.size == 0 || given.size >= sizeof text || memchr(given.data, 0, given.size)) return false;
    memcpy(text, given.data, given.size);
    if (type.kind == NY_DATE) return ny_literal_date(text, out);
    int64_t offset_micros = take_offset_micros(text);
    if (!ny_literal_timestamp(text, out)) return false;
    *out -= offset_micros;
    return true;
}

static bool read_text(const ny_conversion *conversion, ny_value *value) {
    ny_slice text = value->bytes;
    *value = (ny_value){0};
    if (conversion->to.kind == NY_BOOL && ny_literal_is_word(text, "false")) return true;
    if (conversion->to.kind == NY_BOOL && ny_literal_is_word(text, "true")) return (value->integer = 1);
    if (family_of(conversion->to) != TIME) return ny_number_from_text(conversion, text, value);
    if (read_time(text, conversion->to, &value->integer)) return true;
    value->integer = 0;
    return false;
}

static bool write_text(const ny_conversion *conversion, ny_value *value, ny_label *room) {
    if (conversion->from_physical != NY_BYTES) {
        *room = ny_scalar_text(conversion->from, *value);
        value->bytes = ny_slice_of(room->text);
    }
    if (conversion->from.kind == NY_BINARY && conversion->to.kind != NY_BINARY && !ny_utf8_is_valid(value->bytes))
        return false;
    return conversion->to.kind != NY_VARCHAR || ny_utf8_count(value->bytes) <= conversion->to.length;
}

bool ny_conversion_apply(const ny_conversion *conversion, ny_value *value, ny_label *room) {
    if (value->is_null) return true;
    if (is_between_integers(conversion)) return rescale(conversion, &value->integer);
    if (conversion->to_physical == NY_BYTES) return write_text(conversion, value, room);
    return conversion->from_physical == NY_BYTES ? read_text(conversion, value) : ny_number_convert(conversion, value);
}

#define COPY_CELLS(to_type, to, from_type, from)                                                                       \
    for (size_t i = 0; i < count; i++) ((to_type *)(to))[i] = (to_type)((const from_type *)(from))[i]

static void load_longs(ny_physical physical, const void *cells, size_t count, int64_t *longs) {
    switch (physical) {
    case NY_I8: COPY_CELLS(int64_t, longs, int8_t, cells); break; // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
    case NY_I16: COPY_CELLS(int64_t, longs, int16_t, cells); break;
    case NY_I32: COPY_CELLS(int64_t, longs, int32_t, cells); break;
    default: memcpy(longs, cells, count * sizeof *longs);
    }
}

static void store_longs(ny_physical physical, const int64_t *longs, size_t count, void *cells) {
    switch (physical) {
    case NY_I8: COPY_CELLS(int8_t, cells, int64_t, longs); break;
    case NY_I16: COPY_CELLS(int16_t, cells, int64_t, longs); break;
    case NY_I32: COPY_CELLS(int32_t, cells, int64_t, longs); break;
    case NY_I64: memcpy(cells, longs, count * sizeof *longs); break;
    case NY_I128: COPY_CELLS(ny_int128, cells, int64_t, longs); break;
    default: COPY_CELLS(double, cells, int64_t, longs);
    }
}

/* What ny_conversion_apply does, for the usual changes of numbers, in loops that vectorise. */
static bool has_kernel(const ny_conversion *conversion) {
    if (conversion->from_physical == NY_F32) return conversion->to_physical == NY_F64;
    if (conversion->from_physical > NY_I64) return false;
    if (conversion->to_physical == NY_F64) return conversion->from.scale == 0;
    if (conversion->to_physical == NY_I128) return conversion->from.scale == conversion->to.scale;
    return conversion->to_physical <= NY_I64 && conversion->divisor == 1;
}

static void run_kernel(const ny_conversion *conversion, const void *cells, size_t count, void *out) {
    if (conversion->from_physical == NY_F32) {
        COPY_CELLS(double, out, float, cells);
        return;
    }
    int64_t longs[NY_BLOCK_ROWS];
    load_longs(conversion->from_physical, cells, count, longs);
    ny_limits form = ny_physical_limits(conversion->from_physical), kept = conversion->limits;
    if (conversion->to_physical != NY_F64 && (kept.min > form.min || kept.max < form.max)) {
        int64_t min = (int64_t)NY_MAX(kept.min, form.min), max = (int64_t)NY_MIN(kept.max, form.max);
        for (size_t i = 0; i < count; i++) longs[i] = NY_MAX(NY_MIN(longs[i], max), min);
    }
    int64_t multiplier = (int64_t)conversion->multiplier;
    for (size_t i = 0; multiplier != 1 && i < count; i++) longs[i] *= multiplier;
    store_longs(conversion->to_physical, longs, count, out);
}

static void append_by_kernel(const ny_conversion *conversion, const ny_vector *cells, ny_vector *out) {
    size_t from_width = ny_physical_width(cells->physical), to_width = ny_physical_width(out->physical);
    ny_vector_reserve(out, cells->count, 0);
    for (size_t at = 0; at < cells->count; at += NY_BLOCK_ROWS)
        run_kernel(conversion, (const uint8_t *)cells->values + at * from_width,
                   NY_MIN(cells->count - at, NY_BLOCK_ROWS), (uint8_t *)out->values + (out->count + at) * to_width);
    if (cells->has_nulls || out->has_nulls) {
        uint64_t *validity = ny_vector_track_nulls(out);
        for (uint32_t row = 0; row < cells->count; row++)
            ny_bit_put(validity, out->count + row, !ny_vector_is_null(cells, row));
    }
    out->count += cells->count;
}

void ny_convert_vector(const ny_conversion *conversion, const ny_vector *cells, ny_vector *out) {
    NY_ASSERT(cells->physical == conversion->from_physical && out->physical == conversion->to_physical);
    if (has_kernel(conversion)) {
        append_by_kernel(conversion, cells, out);
        return;
    }
    ny_label room;
    for (uint32_t row = 0; row < cells->count; row++) {
        ny_value value = ny_vector_get(cells, row);
        (void)ny_conversion_apply(conversion, &value, &room);
        ny_vector_append_value(out, value);
    }
}
