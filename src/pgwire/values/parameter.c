#include "pgwire/values/parameter.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/ascii.h"
#include "column/format.h"
#include "pgwire/message.h"
#include "pgwire/values/numeric.h"

enum { ARRAY_ITEMS_MAX = 1 << 17, DATE_CHARS = 10, UUID_BYTES = 16, JSONB_VERSION = 1 };

typedef NY_ARRAY(ny_parameter) parameter_list;

static ny_parameter typed(ny_pg_kind kind, ny_value value) {
    ny_type type = kind == NY_PG_NUMERIC ? ny_type_decimal(1, 0) : (ny_type){.kind = ny_pg_facts(kind)->stored};
    return (ny_parameter){.kind = NY_PARAMETER_TYPED, .type = type, .value = value};
}

static ny_value keep(ny_slice bytes, ny_arena *arena) {
    const char *copy = ny_arena_text(arena, bytes.size ? (const char *)bytes.data : "", bytes.size);
    return (ny_value){.bytes = {(const uint8_t *)copy, bytes.size}};
}

/* For the engine to read. */
static ny_parameter spelled(ny_pg_kind kind, ny_value text) {
    const char *name = ny_pg_facts(kind)->engine_name;
    ny_parameter parameter = typed(NY_PG_TEXT, text);
    parameter.cast_to = strcmp(name, "VARCHAR") == 0 ? NULL : name;
    return parameter;
}

static bool is_one_of(const char *text, const char *const *words) {
    while (*words && strcasecmp(text, *words) != 0) words++;
    return *words != NULL;
}

static bool read_boolean(const char *text, ny_parameter *out) {
    static const char *const yes[] = {"t", "true", "1", "on", "y", "yes", NULL};
    static const char *const no[] = {"f", "false", "0", "off", "n", "no", NULL};
    *out = typed(NY_PG_BOOL, (ny_value){.integer = is_one_of(text, yes)});
    return out->value.integer || is_one_of(text, no);
}

static bool read_integer(ny_pg_kind kind, const char *text, ny_parameter *out) {
    char *end = NULL;
    errno = 0;
    *out = typed(kind, (ny_value){.integer = strtoll(text, &end, 10)});
    ny_limits limits = ny_type_limits(out->type);
    return !errno && end > text && !*end && out->value.integer >= limits.min && out->value.integer <= limits.max;
}

static bool read_float(ny_pg_kind kind, const char *text, ny_parameter *out) {
    char *end = NULL;
    errno = 0;
    double number = kind == NY_PG_FLOAT4 ? strtof(text, &end) : strtod(text, &end);
    *out = typed(kind, kind == NY_PG_FLOAT4 ? (ny_value){.f32 = (float)number} : (ny_value){.f64 = number});
    return end > text && !*end && (!errno || (isfinite(number) && number != 0));
}

/* One with too many digits for a decimal stays text, which its place then takes exactly or refuses. */
static bool read_numeric(ny_value text, ny_parameter *out) {
    *out = typed(NY_PG_NUMERIC, (ny_value){0});
    if (ny_pg_numeric_to_decimal(text.bytes, &out->type, &out->value.integer)) return true;
    if (!read_float(NY_PG_FLOAT8, (const char *)text.bytes.data, out)) return false;
    if (isfinite(out->value.f64)) *out = (ny_parameter){.kind = NY_PARAMETER_UNTYPED, .value = text};
    return true;
}

static bool take_digits(ny_slice *text, size_t count, int base, uint8_t *byte) {
    int value = 0;
    for (size_t i = 0; i < count; i++) {
        int digit = i < text->size ? ny_text_hex_digit(text->data[i]) : -1;
        if (digit < 0 || digit >= base) return false;
        value = value * base + digit;
    }
    *text = ny_text_after(*text, count);
    *byte = (uint8_t)value;
    return value <= UINT8_MAX;
}

/* \x and pairs of digits, or bytes as they are with \\ and \ooo among them. */
static bool read_bytea(ny_slice text, ny_arena *arena, ny_parameter *out) {
    uint8_t *bytes = ny_arena_alloc(arena, text.size + 1);
    size_t size = 0;
    bool is_hex = ny_text_take(&text, "\\x"), is_sound = true;
    for (; is_sound && text.size; size++) {
        bytes[size] = text.data[0];
        if (is_hex) is_sound = take_digits(&text, 2, 16, &bytes[size]);
        else if (!ny_text_take(&text, "\\")) text = ny_text_after(text, 1);
        else if (!ny_text_take(&text, "\\")) is_sound = take_digits(&text, 3, 8, &bytes[size]);
    }
    *out = typed(NY_PG_BYTEA, (ny_value){.bytes = {bytes, size}});
    return is_sound;
}

/* Where the offset starts in "2024-02-29 +02" or "12:00:00-05:30", or else the size. */
static size_t find_zone(ny_pg_kind kind, ny_slice text) {
    size_t at = kind == NY_PG_TIME ? 0 : NY_MIN((size_t)DATE_CHARS, text.size);
    while (at < text.size && text.data[at] != '+' && text.data[at] != '-') at++;
    return at;
}

/* As in PostgreSQL, an offset means nothing to a type without a zone. The engine has "(BC)" after the day. */
static ny_parameter read_moment(ny_pg_kind kind, ny_slice text, ny_arena *arena) {
    ny_buffer plain = {0};
    const uint8_t *era = memmem(text.data, text.size, " BC", 3);
    if (era) text.size = (size_t)(era - text.data);
    if (kind != NY_PG_TIMESTAMPTZ) text = ny_text_trim((ny_slice){text.data, find_zone(kind, text)});
    size_t day_size = NY_MIN((size_t)DATE_CHARS, text.size);
    ny_put_bytes(&plain, text.data, day_size);
    if (era) ny_put_text(&plain, " (BC)");
    ny_put_bytes(&plain, text.data + day_size, text.size - day_size);
    ny_parameter parameter = spelled(kind, keep(ny_buffer_slice(&plain), arena));
    ny_buffer_free(&plain);
    return parameter;
}

/* PostgreSQL prints "-1 days +02:00:00", and the engine takes no plus. */
static ny_parameter read_interval(ny_slice text, ny_arena *arena) {
    char *copy = ny_arena_text(arena, text.data, text.size);
    for (char *plus = strchr(copy, '+'); plus; plus = strchr(plus, '+')) *plus = ' ';
    return spelled(NY_PG_INTERVAL, (ny_value){.bytes = {(const uint8_t *)copy, text.size}});
}

static bool read_text(ny_pg_kind kind, ny_slice bytes, ny_arena *arena, ny_parameter *out) {
    if (kind == NY_PG_BYTEA) return read_bytea(bytes, arena, out);
    bool is_string = ny_pg_facts(kind)->category == 'S' || kind == NY_PG_CHAR;
    ny_value kept = keep(is_string ? bytes : ny_text_trim(bytes), arena);
    const char *text = (const char *)kept.bytes.data;
    if (!is_string && ny_text_contains(bytes, 0)) return false;
    switch (kind) {
    case NY_PG_BOOL: return read_boolean(text, out);
    case NY_PG_INT2:
    case NY_PG_INT4:
    case NY_PG_INT8:
    case NY_PG_OID: return read_integer(kind, text, out);
    case NY_PG_FLOAT4:
    case NY_PG_FLOAT8: return read_float(kind, text, out);
    case NY_PG_NUMERIC: return read_numeric(kept, out);
    case NY_PG_DATE:
    case NY_PG_TIME:
    case NY_PG_TIMESTAMP:
    case NY_PG_TIMESTAMPTZ: *out = read_moment(kind, kept.bytes, arena); return true;
    case NY_PG_INTERVAL: *out = read_interval(kept.bytes, arena); return true;
    default: *out = spelled(kind, kept); return true;
    }
}

/* Infinities go as text, since only the engine has them. */
static bool read_binary_moment(ny_pg_kind kind, ny_reader *reader, ny_arena *arena, ny_parameter *out) {
    bool is_day = kind == NY_PG_DATE;
    int64_t since = is_day ? (int32_t)ny_pg_read_u32(reader) : (int64_t)ny_pg_read_u64(reader);
    int64_t highest = is_day ? INT32_MAX : INT64_MAX;
    if (since == highest || since == -highest - 1)
        return read_text(kind, ny_slice_of(since > 0 ? "infinity" : "-infinity"), arena, out);
    *out = typed(kind, (ny_value){.integer = (ny_int128)since + (is_day ? NY_PG_EPOCH_DAYS : NY_PG_EPOCH_MICROS)});
    ny_limits limits = ny_type_limits(out->type);
    return out->value.integer >= limits.min && out->value.integer <= limits.max;
}

static bool spell_binary(ny_pg_kind kind, ny_reader *reader, ny_buffer *text) {
    if (kind == NY_PG_NUMERIC) return ny_pg_numeric_read_binary(reader, text);
    if (kind == NY_PG_UUID) {
        for (int i = 0; i < UUID_BYTES; i++) ny_put_format(text, "%02x", ny_read_u8(reader));
        return true;
    }
    int64_t micros = (int64_t)ny_pg_read_u64(reader), seconds = micros / 1000000;
    if (kind == NY_PG_TIME) {
        ny_put_format(text, "%02" PRId64 ":%02d:%02d.%06d", seconds / 3600, (int)(seconds / 60 % 60),
                      (int)(seconds % 60), (int)(micros % 1000000));
        return micros >= 0;
    }
    int32_t days = (int32_t)ny_pg_read_u32(reader), months = (int32_t)ny_pg_read_u32(reader);
    ny_put_format(text, "%d months %d days %" PRId64 " microseconds", months, days, micros);
    return true;
}

static bool read_binary_rest(ny_pg_kind kind, ny_reader *reader, ny_arena *arena, ny_parameter *out) {
    if (kind == NY_PG_NUMERIC || kind == NY_PG_UUID || kind == NY_PG_TIME || kind == NY_PG_INTERVAL) {
        ny_buffer text = {0};
        bool is_sound = spell_binary(kind, reader, &text) && read_text(kind, ny_buffer_slice(&text), arena, out);
        ny_buffer_free(&text);
        return is_sound;
    }
    if (kind == NY_PG_JSONB && ny_read_u8(reader) != JSONB_VERSION) return false;
    ny_value bytes = keep(ny_read_bytes(reader, reader->rest.size), arena);
    *out = kind == NY_PG_BYTEA ? typed(kind, bytes) : spelled(kind, bytes);
    return true;
}

static bool read_binary(ny_pg_kind kind, ny_slice bytes, ny_arena *arena, ny_parameter *out) {
    ny_reader reader = {.rest = bytes};
    bool is_sound = true;
    *out = typed(kind, (ny_value){0});
    switch (kind) {
    case NY_PG_BOOL: out->value.integer = ny_read_u8(&reader) != 0; break;
    case NY_PG_INT2: out->value.integer = (int16_t)ny_pg_read_u16(&reader); break;
    case NY_PG_INT4: out->value.integer = (int32_t)ny_pg_read_u32(&reader); break;
    case NY_PG_OID:
    case NY_PG_FLOAT4: out->value.integer = ny_pg_read_u32(&reader); break; /* A float's bits lie there too. */
    case NY_PG_INT8:
    case NY_PG_FLOAT8: out->value.integer = (int64_t)ny_pg_read_u64(&reader); break;
    case NY_PG_DATE:
    case NY_PG_TIMESTAMP:
    case NY_PG_TIMESTAMPTZ: is_sound = read_binary_moment(kind, &reader, arena, out); break;
    default: is_sound = read_binary_rest(kind, &reader, arena, out);
    }
    return is_sound && !reader.failed && reader.rest.size == 0;
}

static bool read_scalar(ny_pg_kind kind, bool is_binary, ny_value cell, ny_arena *arena, ny_parameter *out) {
    if (!cell.is_null)
        return is_binary ? read_binary(kind, cell.bytes, arena, out) : read_text(kind, cell.bytes, arena, out);
    *out = ny_pg_facts(kind)->stored == NY_STRING ? spelled(kind, cell) : typed(kind, cell);
    return true;
}

static bool add_item(ny_pg_kind kind, bool is_binary, ny_value cell, ny_arena *arena, parameter_list *items) {
    NY_PUSH(*items, (ny_parameter){0});
    return items->count <= ARRAY_ITEMS_MAX &&
           read_scalar(kind, is_binary, cell, arena, &items->items[items->count - 1]);
}

static bool read_binary_array(ny_pg_kind kind, ny_slice bytes, ny_arena *arena, parameter_list *items) {
    ny_reader reader = {.rest = bytes};
    uint32_t dimensions = ny_pg_read_u32(&reader);
    (void)ny_pg_read_u32(&reader); /* Whether it has NULLs. */
    ny_pg_type element;
    if (!ny_pg_type_find(ny_pg_read_u32(&reader), &element) || element.is_array || dimensions > 1 ||
        ny_pg_facts(element.kind)->stored != ny_pg_facts(kind)->stored)
        return false;
    uint32_t count = dimensions ? ny_pg_read_u32(&reader) : 0;
    if (dimensions) (void)ny_pg_read_u32(&reader); /* The first index. */
    for (uint32_t i = 0; i < count && !reader.failed; i++)
        if (!add_item(element.kind, true, ny_pg_read_cell(&reader), arena, items)) return false;
    return !reader.failed && reader.rest.size == 0;
}

static bool take_element(ny_slice *text, ny_buffer *room, ny_value *cell) {
    *text = ny_text_trim(*text);
    bool is_quoted = ny_text_take(text, "\"");
    room->size = 0;
    while (text->size && !(is_quoted ? text->data[0] == '"' : strchr(",{}\"", text->data[0]) != NULL)) {
        if (text->size > 1) (void)ny_text_take(text, "\\");
        ny_put_u8(room, text->data[0]);
        *text = ny_text_after(*text, 1);
    }
    ny_slice bytes = is_quoted ? ny_buffer_slice(room) : ny_text_trim(ny_buffer_slice(room));
    bool is_null = !is_quoted && bytes.size == 4 && strncasecmp((const char *)bytes.data, "NULL", 4) == 0;
    *cell = (ny_value){.is_null = is_null, .bytes = bytes};
    bool is_sound = is_quoted ? ny_text_take(text, "\"") : bytes.size > 0;
    *text = ny_text_trim(*text);
    return is_sound;
}

static bool read_text_array(ny_pg_kind kind, ny_slice text, ny_arena *arena, parameter_list *items) {
    ny_buffer room = {0};
    ny_value cell;
    text = ny_text_trim(text);
    bool is_sound = ny_text_take(&text, "{");
    text = ny_text_trim(text);
    for (bool has_more = !ny_text_starts_with(text, "}"); is_sound && has_more; has_more = ny_text_take(&text, ","))
        is_sound = take_element(&text, &room, &cell) && add_item(kind, false, cell, arena, items);
    ny_buffer_free(&room);
    return is_sound && ny_text_take(&text, "}") && text.size == 0;
}

static const char *list_type_name(ny_pg_kind kind, ny_arena *arena) {
    char *name = ny_format("%s[]", ny_pg_facts(kind)->engine_name);
    const char *kept = ny_arena_text(arena, name, strlen(name));
    free(name);
    return kept;
}

static bool read_array(ny_pg_kind kind, bool is_binary, ny_value cell, ny_arena *arena, ny_parameter *out) {
    parameter_list items = {0};
    bool is_sound = cell.is_null || (is_binary ? read_binary_array : read_text_array)(kind, cell.bytes, arena, &items);
    *out = (ny_parameter){.kind = NY_PARAMETER_LIST, .item_count = (uint32_t)items.count};
    if (cell.is_null) *out = (ny_parameter){.kind = NY_PARAMETER_UNTYPED, .value = cell};
    if (items.count) out->items = ny_arena_copy(arena, items.items, items.count * sizeof *items.items);
    else out->cast_to = list_type_name(kind, arena);
    free(items.items);
    return is_sound;
}

bool ny_pg_parameter_decode(uint32_t oid, bool is_binary, ny_value cell, ny_arena *arena, ny_parameter *out,
                            ny_pg_error *error) {
    ny_pg_type type;
    if (!ny_pg_type_find(oid, &type)) {
        *out = (ny_parameter){.kind = NY_PARAMETER_UNTYPED, .value = cell.is_null ? cell : keep(cell.bytes, arena)};
        return cell.is_null || !is_binary ||
               ny_pg_fail(error, NY_PG_NOT_SUPPORTED, "values of type %u can be sent only as text", oid);
    }
    if ((type.is_array ? read_array : read_scalar)(type.kind, is_binary, cell, arena, out)) return true;
    ny_label shown = is_binary ? (ny_label){"the binary value"} : ny_quote(cell.bytes);
    const char *state = is_binary ? NY_PG_BAD_BINARY : NY_PG_BAD_TEXT, *name = ny_pg_facts(type.kind)->sql_name;
    if (!type.is_array) return ny_pg_fail(error, state, "%s is not a valid %s", shown.text, name);
    return ny_pg_fail(error, state, "%s is not an array of %s, with one dimension and at most %d elements", shown.text,
                      name, ARRAY_ITEMS_MAX);
}

/* The engine would round it to the type of what it is compared with. */
static bool may_be_fraction(ny_slice text) {
    bool is_whole = true, has_digit = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (ny_text_is_digit(byte)) has_digit = true;
        else if (byte == '.' || byte == 'e' || byte == 'E') is_whole = false;
        else if (byte != '-' && byte != '+' && byte != ' ') return false;
    }
    return has_digit && !is_whole;
}

bool ny_pg_text_needs_type(ny_slice text) {
    enum { MOMENT_CHARS_MAX = 48 };
    if (ny_text_contains(text, '\\') || ny_text_starts_with(text, "{") || may_be_fraction(text)) return true;
    if (text.size == 0 || text.size > MOMENT_CHARS_MAX || !ny_text_is_digit(text.data[0])) return false;
    bool is_time = text.size > 2 && text.data[2] == ':';
    return find_zone(is_time ? NY_PG_TIME : NY_PG_DATE, text) < text.size || memmem(text.data, text.size, " BC", 3);
}
