/* A key's changes come together and in order, so its first says what it was and its last what it has become. */
#include "client/net_changes.h"

#include "catalog/companion.h"
#include "client/companion.h"
#include "column/changes.h"
#include "column/format.h"

struct ny_net_changes {
    const ny_table *table, *companion;
    ny_timestamp start;
    bool is_reversed, has_ended;
    ny_table_scan *scan;
    ny_table_reader *reader;

    uint32_t vector_count; /* The table's columns, and then the operation. */
    ny_vector *rows;       /* The first and last change of a key that may have more to come, and then a batch. */
    ny_vector *spare;
    uint32_t open_first; /* Where the last key of `rows` starts. */
    NY_ARRAY(uint32_t) before, after;
    ny_net_counts counts;
};

static ny_code check_companion(const ny_table *table, const ny_table *companion, ny_status *status) {
    ny_id id = ny_companion_id(&table->id);
    bool fits = ny_id_equal(&id, &companion->id);
    for (uint32_t i = 0; fits && i < table->schema->column_count; i++) {
        const ny_column *column = &table->schema->columns[i];
        int index = ny_schema_find_id(companion->schema, column->id);
        fits = index >= 0 && ny_type_equal(companion->schema->columns[index].type, column->type);
    }
    return fits ? NY_OK : ny_fail(status, NY_ABORTED, "table %s has just been altered; try again", table->name);
}

static ny_code open_scan(ny_client *client, ny_net_changes *self, ny_timestamp end, ny_status *status) {
    const ny_schema *schema = self->table->schema;
    self->vector_count = schema->column_count + 1;
    self->rows = NY_NEW_ARRAY(ny_vector, self->vector_count);
    self->spare = NY_NEW_ARRAY(ny_vector, self->vector_count);
    uint32_t *ids = NY_NEW_ARRAY(uint32_t, self->vector_count);
    for (uint32_t i = 0; i < self->vector_count; i++) {
        bool is_op = i == schema->column_count;
        ids[i] = is_op ? NY_CHANGE_OP_ID : schema->columns[i].id;
        self->rows[i].physical = self->spare[i].physical = is_op ? NY_I8 : ny_type_physical(schema->columns[i].type);
    }
    ny_predicate window = {.column_id = NY_CHANGE_TS_ID,
                           .kind = NY_IN_RANGE,
                           .lower = {NY_INCLUSIVE, {.integer = self->start}},
                           .upper = {NY_EXCLUSIVE, {.integer = end}}};
    ny_scan_spec spec = {.snapshot = end,
                         .column_ids = ids,
                         .column_count = self->vector_count,
                         .predicates = &window,
                         .predicate_count = 1,
                         .ordered = true};
    ny_code code = ny_table_scan_open_tablets(client, self->companion, &spec, 0,
                                              self->companion->partitioning.tablet_count, &self->scan, status);
    if (code == NY_OK) self->reader = ny_table_reader_open(self->scan);
    free(ids);
    return code;
}

/* The feed's own advice is for consumers. */
static ny_code explain(const ny_net_changes *self, ny_code code, ny_status *status) {
    if (!ny_history_has_expired(code, status)) return code;
    return ny_fail(status, code, "table %s: its history at %s has expired; a tag keeps history from expiring",
                   self->table->name, ny_instant_name(ny_timestamp_micros(self->start)).text);
}

ny_code ny_net_changes_open(ny_client *client, const ny_table *table, ny_timestamp from, ny_timestamp to,
                            ny_net_changes **out, ny_status *status) {
    *out = NULL;
    if (table->is_changes)
        return ny_fail(status, NY_INVALID_ARGUMENT, "name the table itself, without " NY_CHANGES_SUFFIX);
    ny_net_changes *self = NY_NEW(ny_net_changes);
    *self = (ny_net_changes){.table = table, .start = NY_MIN(from, to), .is_reversed = from > to};
    ny_code code = ny_client_open_companion(client, table->name, "a table's changes", &self->companion, status);
    if (code == NY_OK) code = check_companion(table, self->companion, status);
    if (code == NY_OK) code = explain(self, open_scan(client, self, NY_MAX(from, to), status), status);
    if (code == NY_OK) *out = self;
    else ny_net_changes_close(self);
    return code;
}

static bool rows_differ(const ny_vector *columns, uint32_t first_column, uint32_t end_column, uint32_t a, uint32_t b) {
    for (uint32_t i = first_column; i < end_column; i++)
        if (ny_cells_differ(&columns[i], a, b)) return true;
    return false;
}

static void add_key(ny_net_changes *self, uint32_t first, uint32_t last) {
    const ny_schema *schema = self->table->schema;
    const uint8_t *ops = self->rows[schema->column_count].values;
    uint32_t earlier = ops[first] == NY_CHANGE_INSERT ? NY_NO_ROW : first;
    uint32_t later = ops[last] == NY_CHANGE_DELETE ? NY_NO_ROW : last;
    bool has_both = earlier != NY_NO_ROW && later != NY_NO_ROW;
    if (has_both ? !rows_differ(self->rows, schema->key_count, schema->column_count, earlier, later) : earlier == later)
        return;
    uint32_t before = self->is_reversed ? later : earlier, after = self->is_reversed ? earlier : later;
    NY_PUSH(self->before, before);
    NY_PUSH(self->after, after);
    self->counts.inserted += before == NY_NO_ROW;
    self->counts.updated += has_both;
    self->counts.deleted += after == NY_NO_ROW;
}

/* However many changes a key has, two are kept. */
static void keep_open_key(ny_net_changes *self) {
    uint32_t count = self->rows[0].count;
    const uint32_t kept[] = {NY_PLANTED("net_change_forgets_first") ? count - 1 : self->open_first, count - 1};
    for (uint32_t i = 0; i < self->vector_count; i++) {
        ny_vector_clear(&self->spare[i]);
        if (count > 0) ny_vector_append_rows(&self->spare[i], &self->rows[i], kept, NY_COUNT(kept));
    }
    ny_vector *emptied = self->rows;
    self->rows = self->spare;
    self->spare = emptied;
    self->open_first = 0;
}

static ny_code read_batch(ny_net_changes *self, ny_status *status) {
    keep_open_key(self);
    ny_rows batch = {0};
    ny_code code = ny_table_reader_next(self->reader, &batch, status);
    if (code != NY_OK) return explain(self, code, status);
    for (uint32_t i = 0; batch.count > 0 && i < self->vector_count; i++)
        ny_vector_append_range(&self->rows[i], &batch.columns[i], 0, batch.count);
    uint32_t count = self->rows[0].count;
    for (uint32_t row = 1; row < count; row++) {
        if (!rows_differ(self->rows, 0, self->table->schema->key_count, row - 1, row)) continue;
        add_key(self, self->open_first, row - 1);
        self->open_first = row;
    }
    self->has_ended = batch.count == 0;
    if (self->has_ended && count > 0) add_key(self, self->open_first, count - 1);
    return NY_OK;
}

ny_code ny_net_changes_next(ny_net_changes *changes, ny_net_rows *rows, ny_status *status) {
    changes->before.count = changes->after.count = 0;
    ny_code code = NY_OK;
    while (code == NY_OK && changes->before.count == 0 && !changes->has_ended) code = read_batch(changes, status);
    *rows = (ny_net_rows){(uint32_t)changes->before.count, changes->rows, changes->before.items, changes->after.items};
    return code;
}

ny_net_counts ny_net_changes_get_counts(const ny_net_changes *changes) {
    return changes->counts;
}

void ny_net_changes_close(ny_net_changes *changes) {
    if (!changes) return;
    ny_table_reader_close(changes->reader);
    ny_table_scan_close(changes->scan);
    ny_table_release(changes->companion);
    for (uint32_t i = 0; i < changes->vector_count; i++) {
        ny_vector_free(&changes->rows[i]);
        ny_vector_free(&changes->spare[i]);
    }
    free(changes->rows);
    free(changes->spare);
    free(changes->before.items);
    free(changes->after.items);
    free(changes);
}
