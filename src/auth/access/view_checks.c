/* Which scans and splits a view allows. */
#include "auth/access/mask.h"
#include "auth/access/view.h"
#include "column/changes.h"
#include "column/format.h"

const ny_column_run *ny_table_view_find(const ny_table_view *view, uint32_t column_id) {
    static const ny_column_run of_feed = {NY_CHANGE_TS_ID, 2, NY_MASK_NONE};
    if (column_id == NY_CHANGE_TS_ID || column_id == NY_CHANGE_OP_ID) return view->run_count ? &of_feed : NULL;
    uint32_t low = 0, high = view->run_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (view->runs[middle].first_id <= column_id) low = middle + 1;
        else high = middle;
    }
    const ny_column_run *run = low > 0 ? &view->runs[low - 1] : NULL;
    return run && column_id - run->first_id < run->count ? run : NULL;
}

static bool shows_as_stored(const ny_table_view *view, uint32_t column_id) {
    const ny_column_run *run = ny_table_view_find(view, column_id);
    return run && run->mask == NY_MASK_NONE;
}

bool ny_table_view_shows_keys(const ny_table_view *view, const ny_schema *schema) {
    for (uint32_t c = 0; c < schema->key_count; c++)
        if (!shows_as_stored(view, schema->columns[c].id)) return false;
    return true;
}

bool ny_table_view_shows_all_keys(const ny_table_view *view, const ny_schema *schema) {
    return view->filter_count == 0 && ny_table_view_shows_keys(view, schema);
}

static ny_code refuse(const ny_table_view *view, const char *why, ny_status *status) {
    return ny_fail(status, NY_NOT_AUTHORIZED, "%s%s%s", why, *view->note ? "; " : "", view->note);
}

static ny_code check_column(const ny_table_view *view, const ny_schema *schema, uint32_t id, ny_status *status) {
    if (ny_table_view_find(view, id)) return NY_OK;
    char *why =
        ny_format("column %s may not be read", ny_quote_text(schema->columns[ny_schema_find_id(schema, id)].name).text);
    ny_code code = refuse(view, why, status);
    free(why);
    return code;
}

static ny_code check_projection(const ny_table_view *view, const ny_schema *schema, const ny_scan_spec *spec,
                                ny_status *status) {
    ny_code code = view->run_count ? NY_OK : refuse(view, "the table may not be read", status);
    for (uint32_t i = 0; code == NY_OK && i < spec->column_count; i++)
        code = check_column(view, schema, spec->column_ids[i], status);
    return code;
}

/* Clients prune tablets by predicates on keys, as if the cells were not masked, and so would miss rows. */
static ny_code check_predicates(const ny_table_view *view, const ny_schema *schema, const ny_scan_spec *spec,
                                ny_status *status) {
    for (uint32_t i = 0; i < spec->predicate_count; i++) {
        uint32_t id = spec->predicates[i].column_id;
        ny_code code = check_column(view, schema, id, status);
        if (code != NY_OK) return code;
        if ((uint32_t)ny_schema_find_id(schema, id) < schema->key_count && !shows_as_stored(view, id))
            return refuse(view, "a key column that is masked can have no predicate", status);
    }
    return NY_OK;
}

static ny_code check_keys(const ny_table_view *view, const ny_schema *schema, ny_status *status) {
    if (ny_table_view_shows_keys(view, schema)) return NY_OK;
    return refuse(view, "an order, a key bound, a split or a change feed needs every key column, unmasked", status);
}

static int by_id(const void *left, const void *right) {
    uint32_t a = ((const ny_seen_column *)left)->id, b = ((const ny_seen_column *)right)->id;
    return (a > b) - (a < b);
}

static const ny_restriction *restriction_of(const ny_table_view *view, const ny_schema *schema, ny_arena *arena) {
    ny_seen_column *columns = ny_arena_alloc(arena, schema->column_count * sizeof *columns);
    ny_restriction restriction = {view->filter, view->filter_count, columns, 0};
    for (const ny_column *column = schema->columns; column < schema->columns + schema->column_count; column++) {
        const ny_column_run *run = ny_table_view_find(view, column->id);
        if (run)
            columns[restriction.column_count++] =
                (ny_seen_column){column->id, column->type, ny_mask_for(run->mask, column->type)};
    }
    qsort(columns, restriction.column_count, sizeof *columns, by_id);
    return ny_arena_copy(arena, &restriction, sizeof restriction);
}

static bool shows_all_columns(const ny_table_view *view, const ny_schema *schema) {
    for (uint32_t c = 0; c < schema->column_count; c++)
        if (!ny_table_view_find(view, schema->columns[c].id)) return false;
    return true;
}

ny_code ny_table_view_check_scan(const ny_table_view *view, const ny_schema *schema, const ny_scan_spec *spec,
                                 ny_scan_extras extras, ny_arena *arena, const ny_restriction **out,
                                 ny_status *status) {
    *out = NULL;
    if (view->is_whole) return NY_OK;
    ny_code code = check_projection(view, schema, spec, status);
    if (code == NY_OK) code = check_predicates(view, schema, spec, status);
    if (code == NY_OK && (spec->ordered || spec->is_changes || extras.has_key_bounds))
        code = check_keys(view, schema, status);
    if (code != NY_OK) return code;
    bool asks_of_rows = extras.has_is_deleted || (spec->column_count == 0 && !spec->is_changes);
    if (asks_of_rows && !view->selects_table && !shows_all_columns(view, schema))
        return refuse(view, "a scan of no column, or of IS_DELETED, needs select on the table or on all its columns",
                      status);
    *out = restriction_of(view, schema, arena);
    return NY_OK;
}

ny_code ny_table_view_check_split(const ny_table_view *view, const ny_schema *schema, const ny_scan_spec *spec,
                                  bool *may_cut, ny_status *status) {
    *may_cut = view->is_whole;
    if (view->is_whole) return NY_OK;
    ny_code code = check_projection(view, schema, spec, status);
    if (code == NY_OK) code = check_keys(view, schema, status);
    /* With no column named, the sizes are those of all. */
    *may_cut = code == NY_OK && view->filter_count == 0 && spec->column_count > 0 && !ny_schema_is_changes(schema);
    for (uint32_t i = 0; *may_cut && i < spec->column_count; i++) *may_cut = shows_as_stored(view, spec->column_ids[i]);
    return code;
}
