#include "column/samples.h"

#include <math.h>

void assert_hex(ny_slice bytes, const char *hex) {
    ny_buffer got = {0}, wanted = {0};
    for (size_t i = 0; i < bytes.size; i++) ny_put_format(&got, "%02x", bytes.data[i]);
    for (; *hex; hex++)
        if (*hex != ' ') ny_put_u8(&wanted, (uint8_t)*hex);
    assert_string_equal(ny_buffer_text(&got), ny_buffer_text(&wanted));
    ny_buffer_free(&got);
    ny_buffer_free(&wanted);
}

void assert_refused(ny_code code, const ny_status *status, ny_code wanted_code, const char *wanted_words) {
    if (code == NY_OK) fail_msg("accepted; wanted \"%s\"", wanted_words);
    if (code != wanted_code || status->code != code || !strstr(status->message, wanted_words))
        fail_msg("got %d \"%s\"; wanted %d \"%s\"", code, status->message, wanted_code, wanted_words);
}

ny_type sample_type(ny_physical physical) {
    static const ny_type_kind kinds[] = {
        [NY_I8] = NY_INT8,   [NY_I16] = NY_INT16,  [NY_I32] = NY_INT32,   [NY_I64] = NY_INT64,
        [NY_F32] = NY_FLOAT, [NY_F64] = NY_DOUBLE, [NY_BYTES] = NY_STRING};
    return physical == NY_I128 ? ny_type_decimal(38, 0) : (ny_type){.kind = kinds[physical]};
}

static const double floats[] = {-INFINITY, -1.5, -0.0, 0.0, 0.25, 1, INFINITY, NAN};

uint32_t sample_count(ny_physical physical) {
    return physical == NY_F32 || physical == NY_F64 ? NY_COUNT(floats) : 9;
}

ny_value sample_at(ny_physical physical, uint32_t at) {
    const ny_value strings[] = {STRING(""),    STRING("\0"), STRING("\0\0"), STRING("\0\1"),    STRING("a"),
                                STRING("a\0"), STRING("ab"), STRING("\xff"), STRING("\xff\xff")};
    if (physical == NY_BYTES) return strings[at];
    if (physical == NY_F32) return (ny_value){.f32 = (float)floats[at]};
    if (physical == NY_F64) return (ny_value){.f64 = floats[at]};
    ny_limits limits = ny_type_limits(sample_type(physical));
    const ny_int128 integers[] = {limits.min, limits.min + 1, -2, -1, 0, 1, 2, limits.max - 1, limits.max};
    return INTEGER(integers[at]);
}

ny_value sample_value(ny_random *random, ny_physical physical) {
    return sample_at(physical, ny_random_below(random, sample_count(physical)));
}

ny_physical sample_key_physical(ny_random *random) {
    uint32_t choice = ny_random_below(random, 8);
    return choice < NY_I128 ? (ny_physical)(NY_I8 + choice) : NY_BYTES;
}

static ny_value sample_operand(ny_random *random, ny_physical physical) {
    if (!ny_physical_is_integer(physical) || ny_random_below(random, 8)) return sample_value(random, physical);
    ny_limits own = ny_physical_limits(physical), widest = ny_physical_limits(NY_I128);
    const ny_int128 outside[] = {widest.min, widest.max, own.min - (physical != NY_I128),
                                 own.max + (physical != NY_I128)};
    return INTEGER(outside[ny_random_below(random, NY_COUNT(outside))]);
}

static ny_bound sample_bound(ny_random *random, ny_physical physical) {
    ny_bound_kind kind = (ny_bound_kind)ny_random_below(random, 3);
    return (ny_bound){kind, sample_operand(random, physical)};
}

ny_predicate sample_predicate(ny_random *random, const ny_column *column, ny_arena *arena) {
    static const ny_predicate_kind kinds[] = {NY_IN_RANGE, NY_IN_RANGE, NY_IN_RANGE,    NY_IN_RANGE, NY_IN_RANGE,
                                              NY_IN_LIST,  NY_IN_LIST,  NY_NOT_IN_LIST, NY_IS_NULL,  NY_IS_NOT_NULL};
    ny_physical physical = ny_type_physical(column->type);
    ny_predicate predicate = {.column_id = column->id, .kind = kinds[ny_random_below(random, NY_COUNT(kinds))]};
    if (predicate.kind == NY_IN_RANGE) {
        predicate.lower = sample_bound(random, physical);
        predicate.upper = sample_bound(random, physical);
        if (ny_random_below(random, 3) == 0)
            predicate.lower = predicate.upper = (ny_bound){NY_INCLUSIVE, predicate.lower.value};
    } else if (predicate.kind == NY_IN_LIST || predicate.kind == NY_NOT_IN_LIST) {
        predicate.value_count = ny_random_below(random, 6);
        ny_value *values = ny_arena_alloc(arena, predicate.value_count * sizeof *values);
        for (uint32_t i = 0; i < predicate.value_count; i++) values[i] = sample_operand(random, physical);
        predicate.values = values;
    }
    return predicate;
}

static bool bound_allows(ny_bound bound, int inside, ny_physical physical, ny_value value) {
    if (bound.kind == NY_UNBOUNDED) return true;
    int order = inside * ny_value_compare(physical, value, bound.value);
    return bound.kind == NY_INCLUSIVE ? order >= 0 : order > 0;
}

static bool value_passes(const ny_predicate *predicate, ny_physical physical, ny_value value) {
    if (value.is_null) return predicate->kind == NY_IS_NULL;
    bool is_listed = false;
    for (uint32_t i = 0; i < predicate->value_count; i++)
        is_listed |= ny_value_compare(physical, predicate->values[i], value) == 0;
    switch (predicate->kind) {
    case NY_IN_RANGE:
        return bound_allows(predicate->lower, 1, physical, value) &&
               bound_allows(predicate->upper, -1, physical, value);
    case NY_IN_LIST: return is_listed;
    case NY_NOT_IN_LIST: return !is_listed;
    default: return predicate->kind == NY_IS_NOT_NULL;
    }
}

bool row_passes(const ny_schema *schema, const ny_predicate *predicates, uint32_t count, const ny_value *row) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = predicates[i].column_id;
        if (!value_passes(&predicates[i], ny_type_physical(schema->columns[id].type), row[id])) return false;
    }
    return true;
}

const ny_schema *make_schema(const ny_column *columns, uint32_t column_count, uint32_t key_count) {
    ny_column *numbered = ny_memdup(columns, column_count * sizeof *columns);
    for (uint32_t i = 0; i < column_count; i++) numbered[i].id = i;
    const ny_schema *schema = NULL;
    ny_status status;
    assert_ok(ny_schema_create(&(ny_schema){0, key_count, column_count, numbered}, &schema, &status));
    free(numbered);
    return schema;
}

const ny_schema *make_schema_of_every_type(void) {
    const ny_column columns[] = {
        {.name = "k", .type = {.kind = NY_STRING}, .encoding = NY_ENCODING_PREFIX, .comment = "the key"},
        {.name = "i32", .type = {.kind = NY_INT32}, .compression = NY_COMPRESSION_LZ4, .block_size = 4096},
        {.name = NY_AUTO_INCREMENTING_NAME, .type = {.kind = NY_INT64}, .auto_incrementing = true},
        {.name = "i8", .type = {.kind = NY_INT8}, .has_write_default = true, .write_default = INTEGER(-7)},
        {.name = "i16", .type = {.kind = NY_INT16}, .nullable = true, .immutable = true},
        {.name = "flag", .type = {.kind = NY_BOOL}, .nullable = true},
        {.name = "f32",
         .type = {.kind = NY_FLOAT},
         .nullable = true,
         .has_read_default = true,
         .read_default.f32 = -0.0F},
        {.name = "f64", .type = {.kind = NY_DOUBLE}, .has_write_default = true, .write_default.f64 = NAN},
        {.name = "blob", .type = {.kind = NY_BINARY}, .has_write_default = true, .write_default = STRING("\0\xff")},
        {.name = "größe",
         .type = {.kind = NY_VARCHAR, .length = 1},
         .has_write_default = true,
         .write_default = STRING("é")},
        {.name = "day", .type = {.kind = NY_DATE}, .nullable = true},
        {.name = "time", .type = {.kind = NY_UNIXTIME_MICROS}, .nullable = true},
        {.name = "d9", .type = ny_type_decimal(9, 2), .nullable = true},
        {.name = "d18", .type = ny_type_decimal(18, 18), .nullable = true},
        {.name = "d38",
         .type = ny_type_decimal(38, 0),
         .has_write_default = true,
         .write_default = sample_at(NY_I128, 0)},
    };
    return make_schema(columns, NY_COUNT(columns), 3);
}

void fuzz_input(const uint8_t *data, size_t size, ny_buffer *valid) {
    ny_reader edits = {.rest = {data, size}};
    if (ny_read_u8(&edits) % 2 == 0) {
        valid->size = 0;
        ny_put_bytes(valid, edits.rest.data, edits.rest.size);
    } else {
        while (edits.rest.size >= 3) {
            size_t at = ny_read_u16(&edits) % valid->size;
            valid->data[at] = ny_read_u8(&edits);
        }
        if (edits.rest.size == 2) valid->size = ny_read_u16(&edits) % valid->size;
    }
    valid->data = ny_realloc(valid->data, valid->size);
    valid->capacity = valid->size;
}
