#include "catalog/range.h"

#include "column/key.h"
#include "column/utf8.h"

ny_range_columns ny_range_columns_pick(const ny_column *key_columns, const uint32_t *ids, uint32_t count,
                                       ny_arena *arena) {
    ny_column *columns = ny_arena_alloc(arena, count * sizeof *columns);
    for (uint32_t i = 0; i < count; i++) {
        const ny_column *column = key_columns;
        while (column->id != ids[i]) column++;
        columns[i] = *column;
    }
    return (ny_range_columns){columns, count};
}

static ny_range_columns columns_of_table(const ny_table *table, ny_arena *arena) {
    return ny_range_columns_pick(table->schema->columns, table->partitioning.range_column_ids,
                                 table->partitioning.range_column_count, arena);
}

static ny_physical physical_at(ny_range_columns key, uint32_t at) {
    return ny_type_physical(key.columns[at].type);
}

/* What a column holds in a bound that does not set it. For a decimal, as in Kudu, that is the least integer of its
 * width, which lies below every value of its precision. */
static ny_value unset_value(ny_type type) {
    return type.kind == NY_DATE ? (ny_value){.integer = NY_DATE_MIN} : ny_value_lowest(ny_type_physical(type));
}

static bool fits(ny_type type, ny_value value) {
    if (ny_type_physical(type) == NY_BYTES || value.integer == unset_value(type).integer) return true;
    ny_limits limits = ny_type_limits(type);
    return value.integer >= limits.min && value.integer <= limits.max;
}

static ny_slice encode(ny_range_columns key, const ny_value *values, ny_arena *arena) {
    ny_buffer buffer = {0};
    for (uint32_t i = 0; i < key.count; i++)
        ny_key_append_value(&buffer, physical_at(key, i), values[i], i + 1 == key.count);
    ny_slice encoded = {ny_arena_copy(arena, buffer.data, buffer.size), buffer.size};
    ny_buffer_free(&buffer);
    return encoded;
}

/* NULL if the bytes are not exactly one value of each column. */
static ny_value *decode(ny_range_columns key, ny_slice bound, ny_arena *arena) {
    ny_value *values = ny_arena_alloc(arena, key.count * sizeof *values);
    ny_reader reader = {.rest = bound};
    for (uint32_t i = 0; i < key.count; i++) {
        values[i] = ny_key_read_value(&reader, physical_at(key, i), i + 1 == key.count, arena);
        if (!fits(key.columns[i].type, values[i])) return NULL;
    }
    return reader.failed || reader.rest.size ? NULL : values;
}

/* The first key at or after a valid bound that a row can have. NULL if unbounded. */
static ny_value *first_row(ny_range_columns key, ny_slice bound, ny_arena *arena) {
    ny_value *values = bound.size ? decode(key, bound, arena) : NULL;
    bool is_raised = false;
    for (uint32_t i = 0; values && i < key.count; i++) {
        if (physical_at(key, i) == NY_BYTES) {
            if (is_raised) values[i] = ny_value_lowest(NY_BYTES);
            continue;
        }
        ny_int128 least = ny_type_limits(key.columns[i].type).min;
        is_raised |= values[i].integer < least;
        if (is_raised) values[i].integer = least;
    }
    return values;
}

bool ny_range_bounds_alike(ny_range_columns key, ny_slice left, ny_slice right) {
    if (left.size == 0 || right.size == 0) return left.size == right.size;
    ny_arena arena = {0};
    bool is_alike = ny_slice_equal(encode(key, first_row(key, left, &arena), &arena),
                                   encode(key, first_row(key, right, &arena), &arena));
    ny_arena_free(&arena);
    return is_alike;
}

/* Moves to the next key, carrying leftwards. False if there is none. */
static bool increment(ny_range_columns key, ny_value *values, ny_arena *arena) {
    for (uint32_t i = key.count; i-- > 0;) {
        if (physical_at(key, i) == NY_BYTES) {
            ny_slice bytes = values[i].bytes;
            values[i].bytes = (ny_slice){(const uint8_t *)ny_arena_text(arena, bytes.data, bytes.size), bytes.size + 1};
            return true;
        }
        ny_limits limits = ny_type_limits(key.columns[i].type);
        bool carries = values[i].integer == limits.max;
        values[i].integer =
            carries ? unset_value(key.columns[i].type).integer : NY_MAX(values[i].integer, limits.min) + 1;
        if (!carries) return true;
    }
    return false;
}

/* Sets *out to NULL if the bound gives no value, unless `excludes_least`: the least key then stands for it. */
static ny_code complete_bound(ny_range_columns key, ny_range_bound bound, bool excludes_least, ny_arena *arena,
                              ny_value **out, ny_status *status) {
    *out = NULL;
    if (bound.kind == NY_UNBOUNDED) return NY_OK;
    ny_value *values = ny_arena_alloc(arena, key.count * sizeof *values);
    for (uint32_t i = 0; i < key.count; i++) {
        const ny_column *column = &key.columns[i];
        values[i] = bound.values[i].is_null ? unset_value(column->type) : bound.values[i];
        if (!bound.values[i].is_null || excludes_least) *out = values;
        if (!fits(column->type, values[i]))
            return ny_fail(status, NY_INVALID_ARGUMENT, "the range bound %s does not fit column %s of type %s",
                           ny_quote_value(column->type, values[i]).text, ny_quote_text(column->name).text,
                           ny_type_name(column->type).text);
    }
    size_t size = *out ? encode(key, values, arena).size : 0;
    if (size <= NY_KEY_BYTES_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "a range bound may have at most %d bytes, but this one has %zu",
                   NY_KEY_BYTES_MAX, size);
}

ny_code ny_range_normalize(ny_range_columns key, const ny_range_spec *spec, ny_arena *arena, ny_slice *start,
                           ny_slice *stop, ny_status *status) {
    ny_value *lower = NULL, *upper = NULL;
    ny_code code = complete_bound(key, spec->lower, spec->lower.kind == NY_EXCLUSIVE, arena, &lower, status);
    if (code == NY_OK) code = complete_bound(key, spec->upper, false, arena, &upper, status);
    if (code != NY_OK) return code;
    if (lower && spec->lower.kind == NY_EXCLUSIVE && !increment(key, lower, arena))
        return ny_fail(status, NY_INVALID_ARGUMENT, "an exclusive lower bound must not be the highest possible value");
    if (upper && spec->upper.kind == NY_INCLUSIVE && !increment(key, upper, arena)) upper = NULL;
    *start = lower ? encode(key, lower, arena) : (ny_slice){0};
    *stop = upper ? encode(key, upper, arena) : (ny_slice){0};
    if (upper && stop->size == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "no value lies below the empty string");
    if (!ny_range_precedes(*stop, *start)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "the lower bound of range partition %s must be less than its upper bound",
                   ny_range_quote(key, *start, *stop).text);
}

bool ny_range_bound_is_valid(ny_range_columns key, ny_slice bound) {
    ny_arena arena = {0};
    bool is_valid = bound.size == 0 || decode(key, bound, &arena);
    ny_arena_free(&arena);
    return is_valid;
}

static bool is_single(ny_range_columns key, ny_slice start, ny_slice stop, ny_arena *arena) {
    ny_value *values = first_row(key, start, arena);
    if (!values) return false;
    return increment(key, values, arena) ? ny_range_bounds_alike(key, encode(key, values, arena), stop)
                                         : stop.size == 0;
}

static void put_string(ny_buffer *out, ny_slice bytes) {
    ny_put_u8(out, '"');
    while (bytes.size) {
        uint8_t lead = bytes.data[0];
        size_t size = lead < ' ' || lead == 0x7f ? 0 : ny_utf8_char_bytes(bytes);
        if (lead == '"' || lead == '\\') ny_put_u8(out, '\\');
        if (size) ny_put_bytes(out, bytes.data, size);
        else ny_put_format(out, "\\x%02X", lead);
        bytes = (ny_slice){bytes.data + NY_MAX(size, 1), bytes.size - NY_MAX(size, 1)};
    }
    ny_put_u8(out, '"');
}

static void put_bound(ny_buffer *out, ny_range_columns key, ny_slice bound, ny_arena *arena) {
    const ny_value *values = first_row(key, bound, arena);
    NY_ASSERT(values);
    if (key.count > 1) ny_put_u8(out, '(');
    for (uint32_t i = 0; i < key.count; i++) {
        ny_type type = key.columns[i].type;
        if (i > 0) ny_put_text(out, ", ");
        if (physical_at(key, i) == NY_BYTES) put_string(out, values[i].bytes);
        else if (type.kind == NY_UNIXTIME_MICROS) ny_put_text(out, ny_instant_name((int64_t)values[i].integer).text);
        else ny_put_value(out, type, values[i]);
    }
    if (key.count > 1) ny_put_u8(out, ')');
}

static void put_range(ny_buffer *out, ny_range_columns key, ny_slice start, ny_slice stop, ny_arena *arena) {
    if (start.size == 0 && stop.size == 0) {
        ny_put_text(out, "UNBOUNDED");
    } else if (is_single(key, start, stop, arena)) {
        ny_put_text(out, "VALUE = ");
        put_bound(out, key, start, arena);
    } else if (stop.size == 0) {
        ny_put_text(out, "VALUES >= ");
        put_bound(out, key, start, arena);
    } else {
        if (start.size) put_bound(out, key, start, arena);
        ny_put_text(out, start.size ? " <= VALUES < " : "VALUES < ");
        put_bound(out, key, stop, arena);
    }
}

ny_label ny_range_quote(ny_range_columns key, ny_slice start, ny_slice stop) {
    ny_arena arena = {0};
    ny_buffer text = {0};
    put_range(&text, key, start, stop, &arena);
    ny_label label = ny_quote(ny_buffer_slice(&text));
    ny_buffer_free(&text);
    ny_arena_free(&arena);
    return label;
}

const ny_value *ny_table_bound_values(const ny_table *table, ny_slice bound, ny_arena *arena) {
    return first_row(columns_of_table(table, arena), bound, arena);
}

static ny_range_bound exact_bound(ny_range_columns key, ny_bound_kind kind, ny_slice bound, ny_arena *arena) {
    return bound.size ? (ny_range_bound){kind, decode(key, bound, arena)} : (ny_range_bound){NY_UNBOUNDED, NULL};
}

ny_range_spec ny_table_range_spec(const ny_table *table, const ny_range *range, ny_arena *arena) {
    ny_range_columns key = columns_of_table(table, arena);
    return (ny_range_spec){.lower = exact_bound(key, NY_INCLUSIVE, range->start, arena),
                           .upper = exact_bound(key, NY_EXCLUSIVE, range->stop, arena)};
}

ny_code ny_table_resolve_range(const ny_table *table, ny_range_spec *spec, ny_arena *arena, ny_status *status) {
    ny_range_columns key = columns_of_table(table, arena);
    ny_slice start, stop;
    ny_code code = ny_range_normalize(key, spec, arena, &start, &stop, status);
    if (code != NY_OK) return code;
    const ny_partitioning *partitioning = &table->partitioning;
    uint32_t near = ny_partitioning_seek(partitioning, start);
    for (uint32_t at = near; at < NY_MIN(near + 2, partitioning->range_count); at++) {
        const ny_range *range = &partitioning->ranges[at];
        if (!ny_range_bounds_alike(key, start, range->start) || !ny_range_bounds_alike(key, stop, range->stop))
            continue;
        start = (ny_slice){ny_arena_copy(arena, range->start.data, range->start.size), range->start.size};
        stop = (ny_slice){ny_arena_copy(arena, range->stop.data, range->stop.size), range->stop.size};
        break;
    }
    spec->lower = exact_bound(key, NY_INCLUSIVE, start, arena);
    spec->upper = exact_bound(key, NY_EXCLUSIVE, stop, arena);
    return NY_OK;
}

void ny_table_put_range(ny_buffer *out, const ny_table *table, const ny_range *range) {
    ny_arena arena = {0};
    put_range(out, columns_of_table(table, &arena), range->start, range->stop, &arena);
    ny_arena_free(&arena);
}

static void put_column_names(ny_buffer *out, const ny_schema *schema, const uint32_t *ids, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        ny_put_text(out, i ? ", " : "(");
        ny_put_text(out, schema->columns[ny_schema_find_id(schema, ids[i])].name);
    }
    ny_put_text(out, ") PARTITION ");
}

static const ny_range *range_of(const ny_partitioning *partitioning, uint32_t tablet) {
    uint32_t first = 0, end = partitioning->range_count;
    while (end - first > 1) {
        uint32_t middle = first + (end - first) / 2;
        if (partitioning->ranges[middle].first_tablet <= tablet) first = middle;
        else end = middle;
    }
    return &partitioning->ranges[first];
}

void ny_table_put_partition(ny_buffer *out, const ny_table *table, uint32_t tablet) {
    const ny_partitioning *partitioning = &table->partitioning;
    const ny_range *range = range_of(partitioning, tablet);
    uint32_t place = tablet - range->first_tablet, stride = ny_hash_schema_tablet_count(range->hash);
    for (uint32_t i = 0; i < range->hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &range->hash.dimensions[i];
        stride /= dimension->bucket_count;
        ny_put_text(out, i ? ", HASH " : "HASH ");
        put_column_names(out, table->schema, dimension->column_ids, dimension->column_count);
        ny_put_format(out, "%u", place / stride % dimension->bucket_count);
    }
    if (partitioning->range_column_count == 0) return;
    ny_put_text(out, range->hash.dimension_count ? ", RANGE " : "RANGE ");
    put_column_names(out, table->schema, partitioning->range_column_ids, partitioning->range_column_count);
    ny_table_put_range(out, table, range);
}

bool ny_table_range_is_single(const ny_table *table, const ny_range *range) {
    ny_arena arena = {0};
    bool single = is_single(columns_of_table(table, &arena), range->start, range->stop, &arena);
    ny_arena_free(&arena);
    return single;
}
