#include "pgwire/values/cell.h"

#include <math.h>
#include <strings.h>

#include "base/ascii.h"
#include "column/calendar.h"
#include "column/format.h"
#include "pgwire/message.h"
#include "pgwire/values/numeric.h"

#define SECOND_MICROS INT64_C(1000000)

void ny_pg_scratch_free(ny_pg_scratch *scratch) {
    ny_buffer_free(&scratch->element);
    ny_buffer_free(&scratch->digits);
}

static void put_hex(ny_buffer *out, ny_slice bytes) {
    static const char digits[] = "0123456789abcdef";
    uint8_t *text = ny_buffer_extend(out, 2 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        *text++ = (uint8_t)digits[bytes.data[i] >> 4];
        *text++ = (uint8_t)digits[bytes.data[i] & 15];
    }
}

static void put_float_text(ny_buffer *out, ny_type stored, ny_value value) {
    double number = stored.kind == NY_FLOAT ? value.f32 : value.f64;
    if (!isfinite(number)) {
        ny_put_text(out, isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
        return;
    }
    ny_put_value(out, stored, value);
    if (memcmp(out->data + out->size - 2, ".0", 2) == 0) out->size -= 2;
}

/* 1 or -1 for the engine's infinities, else 0. */
static int infinity_of(ny_type stored, ny_int128 moment) {
    ny_int128 highest = stored.kind == NY_DATE ? INT32_MAX : INT64_MAX;
    return (moment == highest) - (moment == -highest);
}

/* There is no year 0 in PostgreSQL: it is 1 BC. */
static void put_moment_text(ny_buffer *out, ny_type stored, ny_value value) {
    int infinity = infinity_of(stored, value.integer);
    const char *zone = stored.kind == NY_DATE ? "" : "+00";
    if (infinity) {
        ny_put_text(out, infinity > 0 ? "infinity" : "-infinity");
    } else if (value.integer >= (ny_int128)NY_DATE_MIN * (stored.kind == NY_DATE ? 1 : NY_PG_DAY_MICROS)) {
        ny_put_value(out, stored, value);
        ny_put_text(out, zone);
    } else {
        ny_label quoted = ny_quote_value(stored, value);
        char *rest = NULL;
        long year = strtol(quoted.text + 1, &rest, 10);
        ny_put_format(out, "%04ld%.*s%s BC", 1 - year, (int)strlen(rest) - 1, rest, zone);
    }
}

static void put_moment_binary(ny_buffer *out, ny_type stored, ny_value value) {
    int infinity = infinity_of(stored, value.integer);
    if (stored.kind == NY_DATE) {
        ny_int128 days = NY_MAX(value.integer - NY_PG_EPOCH_DAYS, INT32_MIN);
        ny_pg_put_u32(out, (uint32_t)(infinity > 0 ? INT32_MAX : days));
    } else {
        ny_int128 micros = NY_MAX(value.integer - NY_PG_EPOCH_MICROS, INT64_MIN);
        ny_pg_put_u64(out, (uint64_t)(infinity > 0 ? INT64_MAX : micros));
    }
}

static void put_text(ny_buffer *out, ny_pg_kind kind, ny_type stored, ny_value value) {
    switch (kind) {
    case NY_PG_BOOL: ny_put_u8(out, value.integer ? 't' : 'f'); break;
    case NY_PG_FLOAT4:
    case NY_PG_FLOAT8: put_float_text(out, stored, value); break;
    case NY_PG_DATE:
    case NY_PG_TIMESTAMPTZ: put_moment_text(out, stored, value); break;
    case NY_PG_BYTEA:
        ny_put_text(out, "\\x");
        put_hex(out, value.bytes);
        break;
    default: ny_put_value(out, stored, value);
    }
}

static void put_binary(ny_buffer *out, ny_pg_kind kind, ny_type stored, ny_value value, ny_buffer *digits) {
    switch (kind) {
    case NY_PG_BOOL: ny_put_u8(out, value.integer != 0); break;
    case NY_PG_INT2: ny_pg_put_u16(out, (uint16_t)value.integer); break;
    case NY_PG_INT4:
    case NY_PG_FLOAT4: ny_pg_put_u32(out, (uint32_t)value.integer); break; /* A float's bits lie there too. */
    case NY_PG_INT8:
    case NY_PG_FLOAT8: ny_pg_put_u64(out, (uint64_t)value.integer); break;
    case NY_PG_DATE:
    case NY_PG_TIMESTAMPTZ: put_moment_binary(out, stored, value); break;
    case NY_PG_NUMERIC:
        digits->size = 0;
        ny_put_value(digits, stored, value);
        ny_pg_numeric_put_binary(out, ny_buffer_slice(digits));
        break;
    default: ny_put_bytes(out, value.bytes.data, value.bytes.size);
    }
}

void ny_pg_put_value(ny_buffer *out, ny_pg_kind kind, bool is_binary, ny_type stored, ny_value value,
                     ny_pg_scratch *scratch) {
    if (is_binary) put_binary(out, kind, stored, value, &scratch->digits);
    else put_text(out, kind, stored, value);
}

/* The rest reads what the engine has printed, for types that Nyala lacks and for the elements of lists. */

static int64_t take_integer(ny_slice *text) {
    bool is_negative = ny_text_take(text, "-");
    uint64_t number = 0;
    for (; text->size && ny_text_is_digit(text->data[0]); *text = ny_text_after(*text, 1))
        number = number * 10 + text->data[0] - '0';
    return (int64_t)(is_negative ? -number : number);
}

/* [-]H:MM:SS[.ffffff] */
static int64_t take_clock(ny_slice *text) {
    bool is_negative = ny_text_take(text, "-");
    uint64_t seconds = (uint64_t)take_integer(text);
    while (ny_text_take(text, ":")) seconds = seconds * 60 + (uint64_t)take_integer(text);
    uint64_t micros = seconds * SECOND_MICROS, unit = ny_text_take(text, ".") ? SECOND_MICROS : 0;
    for (; text->size && ny_text_is_digit(text->data[0]); *text = ny_text_after(*text, 1))
        micros += (unit /= 10) * (text->data[0] - (unsigned)'0');
    return (int64_t)(is_negative ? -micros : micros);
}

typedef struct {
    int64_t months, days, micros;
} interval;

/* 1 year 2 months -3 days 04:05:06 */
static interval read_interval(ny_slice text) {
    interval span = {0};
    while (text.size) {
        ny_slice after = text;
        int64_t number = take_integer(&after);
        if (ny_text_take(&after, " year")) span.months += 12 * number;
        else if (ny_text_take(&after, " month")) span.months += number;
        else if (ny_text_take(&after, " day")) span.days = number;
        else break;
        (void)ny_text_take(&after, "s");
        text = ny_text_trim(after);
    }
    span.micros = take_clock(&text);
    return span;
}

/* Drivers know a month as "mon". */
static void put_interval(ny_buffer *out, bool is_binary, ny_slice text) {
    if (is_binary) {
        interval span = read_interval(text);
        ny_pg_put_u64(out, (uint64_t)span.micros);
        ny_pg_put_u32(out, (uint32_t)span.days);
        ny_pg_put_u32(out, (uint32_t)span.months);
        return;
    }
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != 't' && text.data[i] != 'h') ny_put_u8(out, text.data[i]);
}

/* The calendar repeats every 400 years, which brings any year into the range that ny_text_days knows. */
static ny_value read_moment(ny_pg_kind kind, ny_slice text) {
    enum { CYCLE_YEARS = 400, CYCLE_DAYS = 146097 };
    ny_int128 highest = kind == NY_PG_DATE ? INT32_MAX : INT64_MAX;
    if (ny_text_contains(text, 'i')) return (ny_value){.integer = text.data[0] == '-' ? -highest : highest};
    int64_t year = take_integer(&text), month = -take_integer(&text), day = -take_integer(&text);
    if (ny_text_take(&text, " (BC)")) year = 1 - year;
    int64_t cycles = year / CYCLE_YEARS - 1;
    ny_int128 days =
        ny_text_days((int32_t)(year - cycles * CYCLE_YEARS), (int32_t)month, (int32_t)day) + cycles * CYCLE_DAYS;
    text = ny_text_trim(text);
    return (ny_value){.integer = kind == NY_PG_DATE ? days : days * NY_PG_DAY_MICROS + take_clock(&text)};
}

static void put_unhexed(ny_buffer *out, ny_slice digits) {
    ny_put_u8(out, (uint8_t)(ny_text_hex_digit(digits.data[0]) * 16 + ny_text_hex_digit(digits.data[1])));
}

static ny_value read_printed(ny_pg_kind kind, ny_slice text, ny_buffer *room) {
    room->size = 0;
    switch (kind) {
    case NY_PG_BOOL: return (ny_value){.integer = ny_text_starts_with(text, "t")};
    case NY_PG_FLOAT4:
    case NY_PG_FLOAT8:
        ny_put_bytes(room, text.data, text.size);
        if (kind == NY_PG_FLOAT4) return (ny_value){.f32 = strtof(ny_buffer_text(room), NULL)};
        return (ny_value){.f64 = strtod(ny_buffer_text(room), NULL)};
    case NY_PG_DATE:
    case NY_PG_TIMESTAMPTZ: return read_moment(kind, text);
    case NY_PG_BYTEA:
        while (text.size) {
            bool is_escape = text.size >= 4 && ny_text_take(&text, "\\x");
            if (is_escape) put_unhexed(room, text);
            else ny_put_u8(room, text.data[0]);
            text = ny_text_after(text, 1 + is_escape);
        }
        return (ny_value){.bytes = ny_buffer_slice(room)};
    default: return (ny_value){.integer = take_integer(&text)};
    }
}

static void put_uuid(ny_buffer *out, ny_slice text) {
    for (; text.size >= 2; text = ny_text_after(text, 2)) {
        if (text.size > 2) (void)ny_text_take(&text, "-");
        put_unhexed(out, text);
    }
}

static bool put_scalar(ny_buffer *out, ny_pg_kind kind, bool is_binary, ny_slice text, ny_pg_scratch *scratch) {
    enum { NUMERIC_DIGITS_MAX = 4 * INT16_MAX };
    ny_type stored = {.kind = ny_pg_facts(kind)->stored};
    if (kind == NY_PG_INTERVAL) put_interval(out, is_binary, text);
    else if (stored.kind != NY_STRING && kind != NY_PG_NUMERIC)
        ny_pg_put_value(out, kind, is_binary, stored, read_printed(kind, text, &scratch->digits), scratch);
    else if (is_binary && kind == NY_PG_NUMERIC && text.size > NUMERIC_DIGITS_MAX) return false;
    else if (is_binary && kind == NY_PG_NUMERIC) ny_pg_numeric_put_binary(out, text);
    else if (is_binary && kind == NY_PG_TIME) ny_pg_put_u64(out, (uint64_t)take_clock(&text));
    else if (is_binary && kind == NY_PG_UUID) put_uuid(out, text);
    else ny_put_bytes(out, text.data, text.size);
    return true;
}

/* From the inside of [a, 'b, c', NULL]. Returns false for a NULL. */
static bool take_element(ny_slice *list, ny_buffer *element) {
    bool is_quoted = ny_text_take(list, "'");
    element->size = 0;
    while (list->size && list->data[0] != (is_quoted ? '\'' : ',')) {
        if (is_quoted && list->size > 1) (void)ny_text_take(list, "\\");
        ny_put_u8(element, list->data[0]);
        *list = ny_text_after(*list, 1);
    }
    if (is_quoted) (void)ny_text_take(list, "'");
    if (!ny_text_take(list, ", ") && list->size) *list = ny_text_after(*list, 1);
    return is_quoted || !ny_slice_equal(ny_buffer_slice(element), ny_slice_of("NULL"));
}

/* Quotes what follows `start` in place, if an array's syntax needs that. */
static void quote_element(ny_buffer *out, size_t start, ny_buffer *room) {
    ny_slice text = {out->data + start, out->size - start};
    bool is_plain = text.size > 0 && !(text.size == 4 && strncasecmp((const char *)text.data, "null", 4) == 0);
    for (size_t i = 0; i < text.size; i++) is_plain &= text.data[i] > ' ' && !strchr("{},\"\\", text.data[i]);
    if (is_plain) return;
    room->size = 0;
    ny_put_bytes(room, text.data, text.size);
    out->size = start;
    ny_put_u8(out, '"');
    for (size_t i = 0; i < room->size; i++) {
        if (room->data[i] == '"' || room->data[i] == '\\') ny_put_u8(out, '\\');
        ny_put_u8(out, room->data[i]);
    }
    ny_put_u8(out, '"');
}

static bool put_text_array(ny_buffer *out, ny_pg_kind kind, ny_slice list, ny_pg_scratch *scratch) {
    ny_put_u8(out, '{');
    while (list.size) {
        size_t start = out->size;
        if (!take_element(&list, &scratch->element)) ny_put_text(out, "NULL");
        else if (!put_scalar(out, kind, false, ny_buffer_slice(&scratch->element), scratch)) return false;
        else quote_element(out, start, &scratch->element);
        if (list.size) ny_put_u8(out, ',');
    }
    ny_put_u8(out, '}');
    return true;
}

static bool put_binary_array(ny_buffer *out, ny_pg_kind kind, ny_slice list, ny_pg_scratch *scratch) {
    ny_pg_put_u32(out, list.size > 0); /* Dimensions. */
    size_t nulls_at = ny_pg_begin_cell(out), count = 0;
    ny_pg_set_size(out, nulls_at, 0);
    ny_pg_put_u32(out, ny_pg_facts(kind)->oid);
    if (list.size == 0) return true;
    size_t count_at = ny_pg_begin_cell(out);
    ny_pg_put_u32(out, 1); /* The first index. */
    for (; list.size; count++) {
        size_t start = ny_pg_begin_cell(out);
        if (!take_element(&list, &scratch->element)) {
            ny_pg_set_size(out, start, UINT32_MAX);
            ny_pg_set_size(out, nulls_at, 1);
            continue;
        }
        if (!put_scalar(out, kind, true, ny_buffer_slice(&scratch->element), scratch)) return false;
        ny_pg_end_cell(out, start);
    }
    ny_pg_set_size(out, count_at, count);
    return true;
}

bool ny_pg_put_printed(ny_buffer *out, ny_pg_type type, bool is_binary, ny_slice text, ny_pg_scratch *scratch) {
    if (!type.is_array) return put_scalar(out, type.kind, is_binary, text, scratch);
    if (text.size < 2) return false;
    ny_slice list = {text.data + 1, text.size - 2};
    return is_binary ? put_binary_array(out, type.kind, list, scratch) : put_text_array(out, type.kind, list, scratch);
}
