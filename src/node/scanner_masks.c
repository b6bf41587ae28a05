#include "node/scanner_masks.h"

#include "encoding/filter.h"

typedef struct {
    ny_seen_column column;
    uint32_t place; /* In the projection. */
    ny_vector cells;
} masked_column;

struct ny_masker {
    masked_column *masked;
    uint32_t masked_count;
    ny_conjunction tests;
    ny_vector *views; /* The projection as the client gets it. */
    uint32_t view_count;
};

static const ny_seen_column *find_masked(const ny_restriction *restriction, uint32_t column_id) {
    const ny_seen_column *column = ny_restriction_find(restriction, column_id);
    return column && column->mask ? column : NULL;
}

static ny_code take_tests(ny_masker *masker, const ny_restriction *restriction, const ny_schema *schema,
                          ny_scan_spec *spec, ny_arena *arena, ny_status *status) {
    ny_predicate *early = ny_arena_alloc(arena, spec->predicate_count * sizeof *early);
    ny_predicate *late = ny_arena_alloc(arena, spec->predicate_count * sizeof *late);
    uint32_t early_count = 0, late_count = 0;
    for (uint32_t i = 0; i < spec->predicate_count; i++) {
        bool is_masked = find_masked(restriction, spec->predicates[i].column_id);
        if (is_masked && !NY_PLANTED("predicates_see_through_masks")) late[late_count++] = spec->predicates[i];
        else early[early_count++] = spec->predicates[i];
    }
    ny_code code = ny_predicates_normalize(schema, late, late_count, arena, &masker->tests, status);
    if (code != NY_OK) return code;
    if (masker->tests.matches_nothing) {
        early[early_count++] = (ny_predicate){.column_id = schema->columns[0].id, .kind = NY_IN_LIST};
        masker->tests.count = 0;
    }
    spec->predicates = early;
    spec->predicate_count = early_count;
    return NY_OK;
}

static void project_tested(const ny_masker *masker, ny_scan_spec *spec, ny_arena *arena) {
    uint32_t *ids = ny_arena_alloc(arena, (spec->column_count + masker->tests.count) * sizeof *ids);
    for (uint32_t i = 0; i < spec->column_count; i++) ids[i] = spec->column_ids[i];
    for (uint32_t t = 0; t < masker->tests.count; t++) {
        uint32_t id = masker->tests.items[t].column_id, at = 0;
        while (at < spec->column_count && ids[at] != id) at++;
        if (at == spec->column_count) ids[spec->column_count++] = id;
    }
    spec->column_ids = ids;
}

ny_code ny_masker_create(const ny_restriction *restriction, const ny_schema *schema, ny_scan_spec *spec,
                         ny_arena *arena, ny_masker **out, ny_status *status) {
    *out = NULL;
    ny_masker masker = {0};
    ny_code code = take_tests(&masker, restriction, schema, spec, arena, status);
    if (code != NY_OK) return code;
    project_tested(&masker, spec, arena);
    masker.view_count = spec->column_count;
    masker.views = ny_arena_alloc(arena, spec->column_count * sizeof *masker.views);
    masker.masked = ny_arena_alloc(arena, spec->column_count * sizeof *masker.masked);
    for (uint32_t i = 0; i < spec->column_count; i++) {
        const ny_seen_column *column = find_masked(restriction, spec->column_ids[i]);
        if (column)
            masker.masked[masker.masked_count++] =
                (masked_column){*column, i, {.physical = ny_type_physical(column->type)}};
    }
    if (masker.masked_count > 0) *out = ny_arena_copy(arena, &masker, sizeof masker);
    return NY_OK;
}

void ny_masker_close(ny_masker *masker) {
    for (uint32_t i = 0; masker && i < masker->masked_count; i++) ny_vector_free(&masker->masked[i].cells);
}

static void test_cells(const ny_masker *masker, const masked_column *masked, uint64_t *passing) {
    const ny_vector *cells = &masked->cells;
    for (uint32_t t = 0; t < masker->tests.count; t++) {
        const ny_predicate *test = &masker->tests.items[t];
        for (uint32_t first = 0; test->column_id == masked->column.id && first < cells->count; first += NY_BLOCK_ROWS)
            ny_filter_vector(cells, first, NY_MIN(cells->count - first, NY_BLOCK_ROWS), test, passing + first / 64);
    }
}

uint32_t ny_masker_apply(ny_masker *masker, ny_rows *rows, uint16_t kept[NY_SCAN_ROWS_MAX]) {
    uint64_t passing[NY_SCAN_ROWS_MAX / 64];
    memset(passing, 0xff, sizeof passing);
    memcpy(masker->views, rows->columns, masker->view_count * sizeof *masker->views);
    for (uint32_t i = 0; i < masker->masked_count; i++) {
        masked_column *masked = &masker->masked[i];
        masked->column.mask(&rows->columns[masked->place], masked->column.type, &masked->cells);
        masker->views[masked->place] = masked->cells;
        test_cells(masker, masked, passing);
    }
    rows->columns = masker->views;
    return ny_bitmap_positions(passing, rows->count, kept);
}

size_t ny_masker_memory_bytes(const ny_masker *masker) {
    size_t bytes = 0;
    for (uint32_t i = 0; masker && i < masker->masked_count; i++)
        bytes += ny_vector_memory_bytes(&masker->masked[i].cells);
    return bytes;
}
