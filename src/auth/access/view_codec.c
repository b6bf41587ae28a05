/* A view as bytes. */
#include "auth/access/view.h"
#include "column/utf8.h"

enum { FORMAT = 1 };
enum { SELECTS_TABLE = 1, IS_WHOLE = 2, ALL_FLAGS = 3 };
enum { RUN_BYTES = 9, PREDICATE_BYTES_MIN = 12, VALUE_BYTES_MIN = 2 };

static void put_bound(ny_bound bound, ny_physical physical, ny_buffer *out) {
    ny_put_u8(out, (uint8_t)bound.kind);
    if (bound.kind != NY_UNBOUNDED) ny_value_encode(physical, bound.value, out);
}

static void put_predicate(const ny_predicate *predicate, const ny_schema *schema, ny_buffer *out) {
    ny_physical physical = ny_type_physical(schema->columns[ny_schema_find_id(schema, predicate->column_id)].type);
    bool is_range = predicate->kind == NY_IN_RANGE;
    bool is_list = predicate->kind == NY_IN_LIST || predicate->kind == NY_NOT_IN_LIST;
    ny_put_u32(out, predicate->column_id);
    ny_put_u8(out, (uint8_t)physical);
    ny_put_u8(out, (uint8_t)predicate->kind);
    put_bound(is_range ? predicate->lower : (ny_bound){0}, physical, out);
    put_bound(is_range ? predicate->upper : (ny_bound){0}, physical, out);
    ny_put_u32(out, is_list ? predicate->value_count : 0);
    for (uint32_t i = 0; is_list && i < predicate->value_count; i++)
        ny_value_encode(physical, predicate->values[i], out);
}

void ny_table_view_encode(const ny_table_view *view, const ny_schema *schema, ny_buffer *out) {
    ny_put_u8(out, FORMAT);
    ny_put_u32(out, view->schema_version);
    ny_put_u8(out, (uint8_t)((view->selects_table ? SELECTS_TABLE : 0) | (view->is_whole ? IS_WHOLE : 0)));
    ny_put_sized(out, ny_slice_of(view->note));
    ny_put_u32(out, view->run_count);
    for (uint32_t i = 0; i < view->run_count; i++) {
        ny_put_u32(out, view->runs[i].first_id);
        ny_put_u32(out, view->runs[i].count);
        ny_put_u8(out, (uint8_t)view->runs[i].mask);
    }
    ny_put_u32(out, view->filter_count);
    for (uint32_t i = 0; i < view->filter_count; i++) put_predicate(&view->filter[i], schema, out);
}

static uint8_t read_within(ny_reader *reader, uint8_t least, uint8_t most) {
    uint8_t number = ny_read_u8(reader);
    if (number < least || number > most) reader->failed = true;
    return reader->failed ? least : number;
}

static void read_runs(ny_reader *reader, ny_arena *arena, ny_table_view *view) {
    view->run_count = ny_read_count(reader, RUN_BYTES);
    ny_column_run *runs = ny_arena_alloc(arena, view->run_count * sizeof *runs);
    uint64_t end = 0;
    for (uint32_t i = 0; i < view->run_count; i++) {
        runs[i].first_id = ny_read_u32(reader);
        runs[i].count = ny_read_u32(reader);
        runs[i].mask = read_within(reader, NY_MASK_NONE, NY_MASK_DATE_SHOW_YEAR);
        if (runs[i].first_id < end || runs[i].count == 0) reader->failed = true;
        end = (uint64_t)runs[i].first_id + runs[i].count;
    }
    view->runs = runs;
}

static ny_value read_value(ny_reader *reader, ny_physical physical) {
    ny_value value = ny_value_decode(physical, reader);
    if (value.is_null) reader->failed = true;
    return value;
}

static ny_bound read_bound(ny_reader *reader, ny_physical physical) {
    ny_bound bound = {.kind = read_within(reader, NY_UNBOUNDED, NY_EXCLUSIVE)};
    if (bound.kind != NY_UNBOUNDED) bound.value = read_value(reader, physical);
    return bound;
}

/* Returns whether the schema has its column. */
static bool read_predicate(ny_reader *reader, const ny_schema *schema, ny_arena *arena, ny_predicate *out) {
    out->column_id = ny_read_u32(reader);
    ny_physical physical = read_within(reader, NY_I8, NY_BYTES);
    out->kind = read_within(reader, NY_IN_RANGE, NY_IS_NOT_NULL);
    out->lower = read_bound(reader, physical);
    out->upper = read_bound(reader, physical);
    out->value_count = ny_read_count(reader, VALUE_BYTES_MIN);
    ny_value *values = ny_arena_alloc(arena, out->value_count * sizeof *values);
    for (uint32_t i = 0; i < out->value_count; i++) values[i] = read_value(reader, physical);
    out->values = values;
    int index = ny_schema_find_id(schema, out->column_id);
    return index >= 0 && ny_type_physical(schema->columns[index].type) == physical;
}

static bool read_filter(ny_reader *reader, const ny_schema *schema, ny_arena *arena, ny_table_view *view) {
    view->filter_count = ny_read_count(reader, PREDICATE_BYTES_MIN);
    ny_predicate *filter = ny_arena_alloc(arena, view->filter_count * sizeof *filter);
    bool fits = true;
    for (uint32_t i = 0; i < view->filter_count; i++) fits &= read_predicate(reader, schema, arena, &filter[i]);
    view->filter = filter;
    return fits;
}

ny_code ny_table_view_decode(ny_slice bytes, const ny_schema *schema, ny_arena *arena, ny_table_view *out,
                             ny_status *status) {
    ny_reader reader = {.rest = bytes};
    uint8_t format = ny_read_u8(&reader);
    if (!reader.failed && format != FORMAT)
        return ny_fail(status, NY_NOT_SUPPORTED, "a token's view of format %d; this build reads %d", format, FORMAT);
    *out = (ny_table_view){.schema_version = ny_read_u32(&reader)};
    uint8_t flags = read_within(&reader, 0, ALL_FLAGS);
    out->selects_table = flags & SELECTS_TABLE;
    out->note = ny_read_text(&reader, arena);
    read_runs(&reader, arena, out);
    bool fits = read_filter(&reader, schema, arena, out);
    /* An earlier schema may still have a denied column, which the view's own has dropped. */
    out->is_whole = (flags & IS_WHOLE) && out->schema_version == schema->version;
    if (reader.failed || reader.rest.size) return ny_fail(status, NY_CORRUPTION, "a token's view is malformed");
    if (out->schema_version < schema->version && !NY_PLANTED("tokens_outlive_alters"))
        return ny_fail(status, NY_ABORTED, "the table has been altered since the token was issued");
    return fits ? NY_OK : ny_fail(status, NY_SERVICE_UNAVAILABLE, "an alter has yet to reach this server; try again");
}
