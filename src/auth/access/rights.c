#include "auth/access/rights.h"

#include "auth/access/mask.h"
#include "auth/access/row_filter.h"
#include "column/format.h"

typedef struct {
    ny_inquiry *inquiry;
    const ny_table *table;
    const char *name;
    unsigned options;
    ny_arena *arena;
    ny_table_rights rights;
    /* By column. Withheld ones are denied or masked, as opposed to merely not granted. */
    bool *is_readable, *is_withheld;
    ny_mask_kind *masks;
} assessment;

static void keep_note(assessment *self, const ny_status *why) {
    if (!*self->rights.view.note)
        self->rights.view.note = ny_arena_text(self->arena, why->message, strlen(why->message));
}

static void refuse_reading(assessment *self, const ny_status *why) {
    self->rights.view.note = "";
    keep_note(self, why);
    memset(self->is_readable, 0, self->table->schema->column_count * sizeof *self->is_readable);
}

static void assess_grants(assessment *self) {
    const ny_schema *schema = self->table->schema;
    const char **names = ny_arena_alloc(self->arena, schema->column_count * sizeof *names);
    for (uint32_t c = 0; c < schema->column_count; c++) names[c] = schema->columns[c].name;
    bool has_all = ny_inquiry_readable_columns(self->inquiry, self->name, self->options, names, schema->column_count,
                                               self->is_readable);
    bool selects_table =
        has_all || ny_inquiry_allows(self->inquiry, NY_ACCESS_SELECT, self->name, self->options | NY_ASK_QUIETLY);
    self->rights.view.selects_table = selects_table;
    for (uint32_t c = 0; c < schema->column_count; c++) self->is_withheld[c] = selects_table && !self->is_readable[c];
}

static void assess_mask(assessment *self, uint32_t index) {
    const ny_column *column = &self->table->schema->columns[index];
    ny_status status;
    self->masks[index] = NY_MASK_NONE;
    ny_code code =
        ny_inquiry_mask(self->inquiry, self->name, self->options, column->name, &self->masks[index], &status);
    if (code == NY_OK && self->masks[index] == NY_MASK_NONE) return;
    self->is_withheld[index] = true;
    self->rights.may_write = false;
    if (code == NY_OK && !ny_mask_fits(self->masks[index], column))
        code = ny_fail(&status, NY_NOT_SUPPORTED, "the mask of column %s gives NULL, but the column is NOT NULL",
                       ny_quote_text(column->name).text);
    if (code == NY_OK || !self->is_readable[index]) return;
    self->is_readable[index] = false;
    keep_note(self, &status);
}

static void assess_filter(assessment *self) {
    const ny_schema *schema = self->table->schema;
    ny_status status;
    ny_filter filter;
    ny_conjunction bound = {0};
    ny_code code = ny_inquiry_row_filter(self->inquiry, self->name, self->options, self->arena, &filter, &status);
    if (code == NY_OK && filter.count == 0 && !filter.matches_nothing) return;
    self->rights.is_restricted = true;
    self->rights.may_write = false;
    if (code == NY_OK && (code = ny_row_filter_bind(&filter, schema, self->arena, &bound, &status)) != NY_OK)
        ny_status_prefix(&status, "the row filter cannot be enforced");
    if (code != NY_OK) {
        refuse_reading(self, &status);
        return;
    }
    ny_predicate none = {.column_id = schema->columns[0].id, .kind = NY_IN_LIST};
    self->rights.view.filter = bound.matches_nothing ? ny_arena_copy(self->arena, &none, sizeof none) : bound.items;
    self->rights.view.filter_count = bound.matches_nothing ? 1 : bound.count;
}

/* A tablet's bounds are public, and so is which tablet a row came from. */
static void assess_ranges(assessment *self) {
    const ny_partitioning *partitioning = &self->table->partitioning;
    const ny_range *ranges = partitioning->ranges;
    if (partitioning->range_count == 1 && ranges->start.size == 0 && ranges->stop.size == 0) return;
    for (uint32_t i = 0; i < partitioning->range_column_count; i++) {
        int index = ny_schema_find_id(self->table->schema, partitioning->range_column_ids[i]);
        if (!self->is_withheld[index]) continue;
        ny_status status;
        ny_status_set(&status, NY_NOT_SUPPORTED,
                      "column %s is masked or denied, but the table's range partitions would show its values",
                      ny_quote_text(self->table->schema->columns[index].name).text);
        refuse_reading(self, &status);
    }
}

/* A duplicate key tells that the key is there, and a late row that the stored sequence is higher. */
static void assess_withheld(assessment *self) {
    const ny_schema *schema = self->table->schema;
    for (uint32_t c = 0; c < schema->column_count; c++) {
        self->rights.is_restricted |= self->is_withheld[c];
        if (self->is_withheld[c] && (c < schema->key_count || schema->columns[c].is_sequence))
            self->rights.may_write = false;
    }
}

static int by_first_id(const void *left, const void *right) {
    uint32_t a = ((const ny_column_run *)left)->first_id, b = ((const ny_column_run *)right)->first_id;
    return (a > b) - (a < b);
}

static void list_runs(assessment *self) {
    const ny_schema *schema = self->table->schema;
    ny_table_view *view = &self->rights.view;
    ny_column_run *runs = ny_arena_alloc(self->arena, schema->column_count * sizeof *runs);
    uint32_t count = 0;
    for (uint32_t c = 0; c < schema->column_count; c++)
        if (self->is_readable[c]) runs[count++] = (ny_column_run){schema->columns[c].id, 1, self->masks[c]};
    qsort(runs, count, sizeof *runs, by_first_id);
    for (uint32_t i = 0; i < count; i++) {
        ny_column_run *last = view->run_count ? &runs[view->run_count - 1] : NULL;
        if (last && last->mask == runs[i].mask && last->first_id + last->count == runs[i].first_id) last->count++;
        else runs[view->run_count++] = runs[i];
    }
    view->runs = runs;
    view->is_whole = count == schema->column_count && !self->rights.is_restricted;
}

ny_table_rights ny_table_rights_of(ny_inquiry *inquiry, const ny_table *table, const char *name, unsigned options,
                                   ny_arena *arena) {
    uint32_t count = table->schema->column_count;
    assessment self = {
        .inquiry = inquiry,
        .table = table,
        .name = name,
        .options = options,
        .arena = arena,
        .rights = {.view = {.schema_version = table->schema->version, .note = ""}, .may_write = true},
        .is_readable = ny_arena_alloc(arena, count * sizeof(bool)),
        .is_withheld = ny_arena_alloc(arena, count * sizeof(bool)),
        .masks = ny_arena_alloc(arena, count * sizeof(ny_mask_kind)),
    };
    assess_grants(&self);
    for (uint32_t c = 0; c < count; c++) assess_mask(&self, c);
    assess_filter(&self);
    assess_ranges(&self);
    assess_withheld(&self);
    list_runs(&self);
    return self.rights;
}
