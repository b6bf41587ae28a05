/* A value that some snapshot sees is either in the latest one, or is in the feed as it was before a change. */
#include "client/misfits.h"

#include "catalog/companion.h"
#include "client/internal.h"
#include "column/changes.h"
#include "column/retype.h"

enum { KEY_COLUMNS_SHOWN = 3, PREDICATES_MAX = 3 };

/* One scan, of the table or of its companion. */
typedef struct {
    ny_misfit_search *search;
    const ny_table *table;
    const ny_column *column;
    ny_timestamp snapshot;
    ny_predicate predicates[PREDICATES_MAX];
    uint32_t predicate_count;
    bool is_history;
    ny_arena arena;
    ny_value misfit;
    ny_buffer key;
} pass;

typedef bool rows_visitor(pass *self, const ny_rows *rows); /* False ends the scan. */

static ny_code visit_rows(pass *self, const uint32_t *ids, uint32_t id_count, rows_visitor *visit, ny_status *status) {
    ny_scan_spec spec = {.snapshot = self->snapshot,
                         .column_ids = ids,
                         .column_count = id_count,
                         .predicates = self->predicates,
                         .predicate_count = self->predicate_count};
    ny_client *client = self->search->client;
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(client, self->table, &spec, &scan, status);
    ny_table_reader *reader = code == NY_OK ? ny_table_reader_open(scan) : NULL;
    for (ny_rows rows; code == NY_OK;) {
        code = ny_table_reader_next(reader, &rows, status);
        if (code != NY_OK || rows.count == 0 || !visit(self, &rows)) break;
        if (client->interrupted && atomic_load(client->interrupted)) code = ny_fail(status, NY_ABORTED, "interrupted");
    }
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return code;
}

static bool look_for_misfit(pass *self, const ny_rows *rows) {
    uint32_t row = ny_cells_find_misfit(self->column, self->search->shape, rows->columns, 0, rows->count);
    if (row == rows->count) return true;
    self->search->has_found = true;
    self->misfit = ny_value_copy(rows->columns->physical, ny_vector_get(rows->columns, row), &self->arena);
    return false;
}

static uint32_t shown_key_count(const pass *self) {
    return NY_MIN(self->table->schema->key_count - (self->table->is_changes ? 2 : 0), KEY_COLUMNS_SHOWN);
}

static bool note_key(pass *self, const ny_rows *rows) {
    for (uint32_t c = 0; c < shown_key_count(self); c++) {
        const ny_column *column = &self->table->schema->columns[c];
        ny_put_format(&self->key, "%s%.40s = %.60s", c ? ", " : " with ", column->name,
                      ny_quote_value(column->type, ny_vector_get(&rows->columns[c], 0)).text);
    }
    return false;
}

/* Keys cost more to read than the search itself, so only a failure looks for one, and does without if it cannot. */
static ny_code report_misfit(pass *self, ny_status *status) {
    ny_bound bound = {NY_INCLUSIVE, self->misfit};
    self->predicates[self->predicate_count++] =
        self->misfit.is_null ? (ny_predicate){.column_id = self->column->id, .kind = NY_IS_NULL}
                             : (ny_predicate){.column_id = self->column->id, .lower = bound, .upper = bound};
    uint32_t ids[KEY_COLUMNS_SHOWN];
    for (uint32_t c = 0; c < shown_key_count(self); c++) ids[c] = self->table->schema->columns[c].id;
    if (visit_rows(self, ids, shown_key_count(self), note_key, status) != NY_OK) self->key.size = 0;
    return ny_fail(status, NY_INVALID_ARGUMENT, "column %s cannot become %s: %s row%s %s %s%s",
                   ny_quote_text(self->column->name).text, ny_shape_name(self->search->shape).text,
                   self->key.size ? "the" : "a", ny_buffer_text(&self->key), self->is_history ? "had" : "has",
                   ny_quote_value(self->column->type, self->misfit).text,
                   self->is_history
                       ? ", and the table's history must fit too. Wait until that has expired, or give it up now: drop "
                         "the tags and consumers that hold it, set " NY_PROPERTY_HISTORY_AGE
                         " to 0 and run nyala compact"
                       : "");
}

static ny_code run_pass(pass self, ny_status *status) {
    int index = ny_schema_find_id(self.table->schema, self.search->column_id);
    if (index < 0) return ny_fail(status, NY_NOT_FOUND, "the column has been dropped meanwhile");
    self.column = &self.table->schema->columns[index];
    if (ny_type_converts(self.column->type, self.search->shape.type) == NY_CONVERTS_ALL)
        self.predicates[self.predicate_count++] = (ny_predicate){.column_id = self.column->id, .kind = NY_IS_NULL};
    ny_code code = visit_rows(&self, &self.column->id, 1, look_for_misfit, status);
    if (self.search->has_found) code = report_misfit(&self, status);
    ny_buffer_free(&self.key);
    ny_arena_free(&self.arena);
    return code;
}

static ny_code search_feed(ny_misfit_search *search, const ny_table *table, ny_timestamp snapshot, ny_predicate choice,
                           ny_status *status) {
    char *name = ny_companion_name(table->name);
    pass self = {search, .snapshot = snapshot, .predicates = {choice}, .predicate_count = 1};
    self.is_history = choice.column_id == NY_CHANGE_OP_ID;
    ny_code code = ny_client_open_table(search->client, name, &self.table, status);
    if (code == NY_OK) code = run_pass(self, status);
    ny_table_release(self.table);
    free(name);
    return code;
}

/* Statistics cover history too, and spare the scans where they are known. */
static bool statistics_fit(const ny_misfit_search *search, const ny_table *table) {
    ny_status ignored;
    ny_column_stats stats;
    if (ny_client_column_stats(search->client, table, search->column_id, &stats, &ignored) != NY_OK) return false;
    ny_type type = table->schema->columns[ny_schema_find_id(table->schema, search->column_id)].type;
    if (!search->shape.nullable && !stats.never_null) return false;
    if (ny_type_converts(type, search->shape.type) == NY_CONVERTS_ALL) return true;
    if (!stats.has_range) return false;
    ny_conversion conversion = ny_conversion_between(type, search->shape.type);
    if (type.kind != NY_BINARY && conversion.from_physical == NY_BYTES && conversion.to.kind == NY_VARCHAR)
        return stats.longest_cell <= conversion.to.length;
    return ny_physical_is_integer(conversion.from_physical) && ny_physical_is_integer(conversion.to_physical) &&
           conversion.divisor == 1 && stats.min >= conversion.limits.min && stats.max <= conversion.limits.max;
}

ny_code ny_misfits_search_all(ny_misfit_search *search, const ny_table *table, ny_timestamp snapshot,
                              ny_status *status) {
    static const ny_value replaced[] = {{.integer = NY_CHANGE_BEFORE}, {.integer = NY_CHANGE_DELETE}};
    if (statistics_fit(search, table)) return NY_OK;
    ny_code code = run_pass((pass){search, table, .snapshot = snapshot}, status);
    if (code != NY_OK || NY_PLANTED("history_is_not_checked")) return code;
    ny_predicate choice = {NY_CHANGE_OP_ID, NY_IN_LIST, .values = replaced, .value_count = NY_COUNT(replaced)};
    return search_feed(search, table, snapshot, choice, status);
}

ny_code ny_misfits_search_written(ny_misfit_search *search, const ny_table *table, ny_timestamp start, ny_timestamp end,
                                  ny_status *status) {
    ny_predicate window = {NY_CHANGE_TS_ID, NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = start}}};
    return search_feed(search, table, end, window, status);
}
