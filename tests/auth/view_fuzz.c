/* A view that decodes must be safe to check a scan with, and must show no column that its runs leave out. The input is
 * also bound as a filter's literal, and masked as a cell. */
#include "auth/access/mask.h"
#include "auth/access/row_filter.h"
#include "auth/access/view.h"

static const ny_column columns[] = {
    {0, "k", .type.kind = NY_INT64},           {1, "s", .type.kind = NY_STRING, .nullable = true},
    {2, "t", .type.kind = NY_UNIXTIME_MICROS}, {4, "d", .type = {.kind = NY_DECIMAL128, .precision = 38, .scale = 3}},
    {5, "f", .type.kind = NY_FLOAT},
};

static void use_view(const ny_table_view *view, const ny_schema *schema, ny_arena *arena) {
    ny_status status;
    for (uint32_t c = 0; c < schema->column_count; c++) {
        const ny_restriction *restriction = NULL;
        ny_scan_spec spec = {.column_ids = &schema->columns[c].id, .column_count = 1};
        if (ny_table_view_check_scan(view, schema, &spec, (ny_scan_extras){0}, arena, &restriction, &status) != NY_OK)
            continue;
        NY_ASSERT(view->is_whole || ny_restriction_find(restriction, schema->columns[c].id));
    }
    ny_conjunction normal;
    NY_ASSERT(ny_predicates_normalize(schema, view->filter, view->filter_count, arena, &normal, &status) == NY_OK);
}

/* The input is laid over a sound view, so that small ones get far. */
static void try_view(ny_slice input, const ny_schema *schema, ny_arena *arena) {
    static const ny_column_run runs[] = {{0, 1, NY_MASK_NONE}, {1, 2, NY_MASK_HASH}};
    ny_value values[] = {{.bytes = ny_slice_of("a")}, {.bytes = ny_slice_of("b")}};
    ny_predicate filter[] = {{0, NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = 5}}},
                             {1, NY_IN_LIST, .values = values, .value_count = 2}};
    ny_table_view view = {.note = "", .runs = runs, .run_count = 2, .filter = filter, .filter_count = 2};
    ny_buffer bytes = {0};
    ny_table_view_encode(&view, schema, &bytes);
    for (size_t i = 0; i + 1 < input.size; i += 2) bytes.data[input.data[i] % bytes.size] = input.data[i + 1];
    ny_status status;
    if (ny_table_view_decode(ny_buffer_slice(&bytes), schema, arena, &view, &status) == NY_OK)
        use_view(&view, schema, arena);
    if (ny_table_view_decode(input, schema, arena, &view, &status) == NY_OK) use_view(&view, schema, arena);
    ny_buffer_free(&bytes);
}

static void try_literal(ny_slice input, const ny_schema *schema, ny_arena *arena) {
    ny_literal literal = {NY_LITERAL_STRING, ny_arena_text(arena, input.data, input.size)};
    for (uint32_t c = 0; c < schema->column_count; c++) {
        ny_status status;
        ny_conjunction bound;
        ny_filter_term term = {schema->columns[c].name, NY_FILTER_LESS, &literal, 1};
        ny_code code = ny_row_filter_bind(&(ny_filter){&term, 1, false}, schema, arena, &bound, &status);
        NY_ASSERT(code == NY_OK || code == NY_NOT_SUPPORTED);
    }
}

static void try_masks(ny_slice input) {
    ny_vector cells = {.physical = NY_BYTES}, out = {.physical = NY_BYTES};
    ny_vector_append_value(&cells, (ny_value){.bytes = input});
    for (ny_mask_kind kind = NY_MASK_REDACT; kind <= NY_MASK_DATE_SHOW_YEAR; kind++) {
        ny_mask_for(kind, columns[1].type)(&cells, columns[1].type, &out);
        NY_ASSERT(out.count == 1 && (kind == NY_MASK_HASH || ny_vector_bytes(&out, 0).size <= input.size));
    }
    ny_vector_free(&cells);
    ny_vector_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_status status;
    ny_arena arena = {0};
    const ny_schema *schema = NULL;
    NY_ASSERT(ny_schema_create(&(ny_schema){0, 1, NY_COUNT(columns), columns}, &schema, &status) == NY_OK);
    try_view((ny_slice){data, size}, schema, &arena);
    try_literal((ny_slice){data, size}, schema, &arena);
    try_masks((ny_slice){data, size});
    ny_schema_release(schema);
    ny_arena_free(&arena);
    return 0;
}
