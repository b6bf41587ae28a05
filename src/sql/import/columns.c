/* Settles the table's schema, which for a new table means choosing it, and maps the inputs' columns onto it. */
#include <stdio.h>
#include <strings.h>

#include "column/format.h"
#include "sql/import/job.h"

typedef struct {
    ny_import_job *job;
    NY_ARRAY(ny_column) columns; /* The table's, as they will be. */
    uint32_t key_count;
} plan;

static int find_planned(const plan *self, const char *name) {
    if (self->columns.count == 0) return -1;
    return ny_input_match_name(&self->columns.items[0].name, sizeof(ny_column), (uint32_t)self->columns.count, name);
}

/* The planned column that an input's column feeds, or -1. Of two with similar names, only the closer one does. */
static int find_target(const plan *self, const ny_input *input, uint32_t column) {
    int target = find_planned(self, input->columns[column].name);
    return target >= 0 && ny_input_find(input, self->columns.items[target].name) == (int)column ? target : -1;
}

/* The inputs' own spelling of a name that the user gave, or NULL. A number stands for a position. */
static const char *resolve_name(const ny_import_job *job, const char *given) {
    for (size_t i = 0; i < job->input_count; i++) {
        int column = ny_input_find(&job->inputs[i], given);
        if (column >= 0) return job->inputs[i].columns[column].name;
    }
    const ny_input *first = &job->inputs[0];
    char *end, unnamed[32];
    unsigned long position = strtoul(given, &end, 10);
    if (*end || position == 0) return NULL;
    (void)snprintf(unnamed, sizeof unnamed, "column%lu", position);
    int column = ny_input_find(first, unnamed);
    if (column >= 0 && !first->columns[column].is_named) return first->columns[column].name;
    return position <= first->column_count ? first->columns[position - 1].name : NULL;
}

static void put_listed(ny_buffer *list, const char *name) {
    enum { LIST_BYTES_MAX = 200 };
    if (list->size < LIST_BYTES_MAX) ny_put_format(list, "%s%s", list->size ? ", " : "", ny_quote_text(name).text);
    else if (list->data[list->size - 1] != '.') ny_put_text(list, ", ...");
}

static ny_code fail_without_column(const ny_input *input, const char *what, const char *name, ny_status *status) {
    ny_buffer list = {0};
    for (uint32_t i = 0; i < input->column_count; i++) put_listed(&list, input->columns[i].name);
    ny_status_set(status, NY_INVALID_ARGUMENT, "%s has no column %s, which %s. Its columns are %s", input->name,
                  ny_quote_text(name).text, what, ny_buffer_text(&list));
    ny_buffer_free(&list);
    return NY_INVALID_ARGUMENT;
}

static bool names_column(const ny_import_job *job, const char *given, const char *name) {
    const char *resolved = resolve_name(job, given);
    return resolved && strcasecmp(resolved, name) == 0;
}

bool ny_job_skips_column(const ny_import_job *job, const char *name) {
    for (size_t i = 0; i < job->options->skip_columns.count; i++)
        if (names_column(job, job->options->skip_columns.items[i], name)) return true;
    return false;
}

static ny_code check_named_columns(const ny_import_job *job, ny_status *status) {
    const ny_import_options *options = job->options;
    for (size_t i = 0; i < options->type_count; i++)
        if (!resolve_name(job, options->types[i].column))
            return fail_without_column(&job->inputs[0], "--type names", options->types[i].column, status);
    for (size_t i = 0; i < options->skip_columns.count; i++)
        if (!resolve_name(job, options->skip_columns.items[i]))
            return fail_without_column(&job->inputs[0], "--skip-column names", options->skip_columns.items[i], status);
    return NY_OK;
}

static void add_column(plan *self, const char *name, bool is_key) {
    const ny_import_job *job = self->job;
    ny_column column = {.name = name, .nullable = !is_key};
    column.id = (uint32_t)self->columns.count;
    if (job->table) column.id += job->table->next_column_id - job->table->schema->column_count;
    for (size_t i = 0; i < job->options->type_count; i++)
        if (names_column(job, job->options->types[i].column, name)) column.type = job->options->types[i].type;
    if (!column.type.kind) column.type = ny_inputs_choose_type(job->inputs, job->input_count, name, is_key);
    NY_PUSH(self->columns, column);
}

static bool is_unplanned(const plan *self, const ny_input *input, uint32_t column) {
    return find_target(self, input, column) < 0 && !ny_job_skips_column(self->job, input->columns[column].name);
}

static void add_unplanned_columns(plan *self) {
    for (size_t i = 0; i < self->job->input_count; i++) {
        const ny_input *input = &self->job->inputs[i];
        for (uint32_t column = 0; column < input->column_count && self->columns.count <= NY_COLUMNS_MAX; column++)
            if (is_unplanned(self, input, column)) add_column(self, input->columns[column].name, false);
    }
}

static ny_code add_key_column(plan *self, const char *given, ny_status *status) {
    const char *name = resolve_name(self->job, given);
    if (!name) return fail_without_column(&self->job->inputs[0], "--key names", given, status);
    for (size_t i = 0; i < self->columns.count; i++)
        if (self->columns.items[i].name == name)
            return ny_fail(status, NY_INVALID_ARGUMENT, "--key names %s twice", ny_quote_text(name).text);
    if (strcmp(name, NY_AUTO_INCREMENTING_NAME) == 0) return NY_OK;
    add_column(self, name, true);
    ny_type type = self->columns.items[self->columns.count - 1].type;
    if (ny_type_can_be_key(type)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "column %s is %s, which cannot be part of a key; choose other columns, or another type with --type",
                   ny_quote_text(name).text, ny_type_name(type).text);
}

static ny_code plan_new_table(plan *self, ny_status *status) {
    ny_import_job *job = self->job;
    ny_import_names key = job->options->key;
    const char *id_name = resolve_name(job, NY_AUTO_INCREMENTING_NAME); /* As in the export of such a table. */
    bool has_ids = id_name && strcmp(id_name, NY_AUTO_INCREMENTING_NAME) == 0 && !ny_job_skips_column(job, id_name);
    bool auto_id = job->options->auto_id || has_ids;
    ny_key_candidate chosen;
    ny_code code = NY_OK;
    if (key.count == 0 && !auto_id) {
        code = ny_job_choose_key(job, &chosen, status);
        if (code != NY_OK) return code;
        key = (ny_import_names){chosen.columns, chosen.column_count};
        auto_id = key.count == 0;
    }
    for (size_t i = 0; code == NY_OK && i < key.count; i++) code = add_key_column(self, key.items[i], status);
    ny_column id = {.id = (uint32_t)self->columns.count,
                    .name = NY_AUTO_INCREMENTING_NAME,
                    .type = {.kind = NY_INT64},
                    .auto_incrementing = true};
    if (auto_id) NY_PUSH(self->columns, id);
    self->key_count = (uint32_t)self->columns.count;
    if (code == NY_OK) add_unplanned_columns(self);
    return code;
}

static int find_given(const plan *self, const char *given) {
    const char *resolved = resolve_name(self->job, given);
    return find_planned(self, resolved ? resolved : given);
}

static ny_code check_key_option(const plan *self, ny_status *status) {
    const ny_import_options *options = self->job->options;
    bool has_auto_id = self->columns.items[self->key_count - 1].auto_incrementing;
    bool agrees = has_auto_id || !options->auto_id;
    for (uint32_t column = 0; options->key.count > 0 && column < self->key_count - has_auto_id; column++) {
        bool is_given = false;
        for (size_t i = 0; i < options->key.count; i++)
            is_given |= find_given(self, options->key.items[i]) == (int)column;
        agrees &= is_given;
    }
    for (size_t i = 0; i < options->key.count; i++)
        agrees &= (uint32_t)find_given(self, options->key.items[i]) < self->key_count;
    if (agrees) return NY_OK;
    ny_buffer list = {0};
    for (uint32_t i = 0; i < self->key_count; i++) put_listed(&list, self->columns.items[i].name);
    ny_status_set(status, NY_INVALID_ARGUMENT,
                  "the table exists, and its key is %s; leave out %s, or import into a new table",
                  ny_buffer_text(&list), options->auto_id ? "--auto-id" : "--key");
    ny_buffer_free(&list);
    return NY_INVALID_ARGUMENT;
}

static ny_code check_type_options(const plan *self, ny_status *status) {
    const ny_import_options *options = self->job->options;
    for (size_t i = 0; i < options->type_count; i++) {
        int index = find_given(self, options->types[i].column);
        if (index < 0 || ny_type_equal(self->columns.items[index].type, options->types[i].type)) continue;
        const ny_column *column = &self->columns.items[index];
        return ny_fail(status, NY_INVALID_ARGUMENT, "column %s exists as %s, and --type cannot change that%s",
                       ny_quote_text(column->name).text, ny_type_name(column->type).text,
                       (uint32_t)index < self->key_count ? "" : " without --alter-columns");
    }
    return NY_OK;
}

static ny_code refuse_unplanned_columns(const plan *self, const ny_input *input, ny_status *status) {
    ny_buffer extra = {0}, known = {0};
    for (uint32_t column = 0; column < input->column_count; column++)
        if (is_unplanned(self, input, column)) put_listed(&extra, input->columns[column].name);
    ny_code code = NY_OK;
    if (extra.size > 0) {
        for (size_t i = 0; i < self->columns.count; i++) put_listed(&known, self->columns.items[i].name);
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s has columns that the table lacks: %s. The table has %s.\n"
                       "Pass --add-columns to add them, or --skip-column NAME to leave one out.",
                       input->name, ny_buffer_text(&extra), ny_buffer_text(&known));
    }
    ny_buffer_free(&extra);
    ny_buffer_free(&known);
    return code;
}

static ny_code fit_stored_columns(plan *self, ny_status *status) {
    const ny_import_options *options = self->job->options;
    ny_code code = NY_OK;
    for (uint32_t c = self->key_count; code == NY_OK && c < self->columns.count; c++) {
        const ny_type *given = NULL;
        for (size_t i = 0; i < options->type_count; i++)
            if (find_given(self, options->types[i].column) == (int)c) given = &options->types[i].type;
        code = ny_job_fit_column(self->job, &self->columns.items[c], given, status);
    }
    return code;
}

static ny_code plan_existing_table(plan *self, ny_status *status) {
    const ny_import_job *job = self->job;
    const ny_schema *schema = job->table->schema;
    for (uint32_t i = 0; i < schema->column_count; i++) NY_PUSH(self->columns, schema->columns[i]);
    self->key_count = schema->key_count;
    NY_ASSERT(self->key_count > 0 && self->columns.count > 0);
    ny_code code = check_key_option(self, status);
    if (code == NY_OK && job->options->alter_columns) code = fit_stored_columns(self, status);
    if (code == NY_OK) code = check_type_options(self, status);
    if (job->options->add_columns) add_unplanned_columns(self);
    for (size_t i = 0; code == NY_OK && !job->options->add_columns && i < job->input_count; i++)
        code = refuse_unplanned_columns(self, &job->inputs[i], status);
    return code;
}

/* Points the inputs' columns that feed `target` at the next cell. Sets *lacking to an input without one, if any. */
static bool map_to_next_cell(plan *self, uint32_t target, const ny_input **lacking) {
    ny_import_job *job = self->job;
    bool is_given = false;
    bool is_unused =
        job->options->mode == NY_IMPORT_DELETE && target >= self->key_count && !self->columns.items[target].is_sequence;
    for (size_t i = 0; i < job->input_count; i++) {
        NY_ASSERT(job->inputs);
        ny_input *input = &job->inputs[i];
        int column = ny_input_find(input, self->columns.items[target].name);
        if (column < 0 || is_unused || find_target(self, input, (uint32_t)column) != (int)target ||
            ny_job_skips_column(job, input->columns[column].name)) {
            *lacking = input;
            continue;
        }
        input->columns[column].cell = (int32_t)job->cells.count;
        is_given = true;
        const char *name = self->columns.items[target].name;
        if (strcasecmp(input->columns[column].name, name) != 0)
            ny_job_note(job, "took %s in %s for the column %s", ny_quote_text(input->columns[column].name).text,
                        input->name, ny_quote_text(name).text);
    }
    return is_given;
}

static ny_code assign_cells(plan *self, ny_status *status) {
    ny_import_job *job = self->job;
    ny_buffer absent = {0};
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < job->schema->column_count; i++) {
        const ny_column *column = &job->schema->columns[i];
        const ny_input *lacking = NULL;
        bool is_given = map_to_next_cell(self, i, &lacking);
        if (is_given) NY_PUSH(job->cells, *column);
        if (!is_given && column->auto_incrementing) job->makes_ids = true;
        else if (lacking && i < self->key_count)
            code = fail_without_column(lacking, "the key needs", column->name, status);
        else if (lacking) put_listed(&absent, column->name);
        job->key_count += is_given && i < self->key_count;
        job->stored_count += is_given && job->table && i < job->table->schema->column_count;
    }
    if (code == NY_OK && job->cells.count == 0)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "no column is left to import");
    if (code == NY_OK && absent.size > 0 && job->options->mode != NY_IMPORT_DELETE)
        ny_job_note(job, "where the input lacks %s, stored rows keep their values and new rows take the default",
                    ny_buffer_text(&absent));
    ny_buffer_free(&absent);
    return code;
}

ny_code ny_job_plan_columns(ny_import_job *job, ny_status *status) {
    plan self = {.job = job};
    ny_code code = check_named_columns(job, status);
    if (code == NY_OK) code = job->table ? plan_existing_table(&self, status) : plan_new_table(&self, status);
    ny_schema draft = {job->table ? job->table->schema->version : 0, self.key_count, (uint32_t)self.columns.count,
                       self.columns.items};
    if (code == NY_OK) code = ny_schema_create(&draft, &job->schema, status);
    if (code == NY_OK) code = assign_cells(&self, status);
    free(self.columns.items);
    return code;
}
