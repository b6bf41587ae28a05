/* Finds the stored columns that the input has outgrown. A guessed type has room to spare and so proves no need: a
 * column changes only if reading it in the wider shape leaves fewer bad rows. */
#include "column/retype.h"

#include "sql/import/job.h"
#include "sql/import/widening.h"

typedef struct {
    ny_import_job *job;
    const char *name;
    uint64_t last_line; /* Reading may stop after it. */
} trial;

static ny_code count_in_input(const trial *self, ny_input *input, ny_column_shape shape, uint64_t *count,
                              ny_status *status) {
    int column = ny_input_find(input, self->name);
    if (column < 0 || ny_job_skips_column(self->job, input->columns[column].name)) return NY_OK;
    ny_input_rewind(input);
    if (ny_input_bind(input, (uint32_t)column, shape.type, !shape.nullable, status) != NY_OK) {
        *count += input->row_count + 1;
        return NY_OK;
    }
    ny_code code = NY_OK;
    for (uint64_t line = 0, done = 0; code == NY_OK && line <= self->last_line;) {
        ny_text_rows read;
        code = ny_input_read(input, &read, status);
        if (code != NY_OK || read.at_end) break;
        *count += read.reject_count;
        if (read.reject_count) line = read.rejects[read.reject_count - 1].line;
        if (read.row_count) line = NY_MAX(line, read.lines[read.row_count - 1]);
        for (uint32_t row = 0; !shape.nullable && row < read.row_count; row++) {
            const ny_text_cells *cells = &read.columns[column];
            *count += ny_vector_is_null(&cells->values, row) && (!cells->set || ny_bit(cells->set, row));
        }
        done += read.row_count + read.reject_count;
        code = ny_job_advance(self->job, done, input->row_count, status);
    }
    ny_input_rewind(input);
    return code;
}

static ny_code count_bad_rows(const trial *self, ny_column_shape shape, uint64_t *count, ny_status *status) {
    *count = 0;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < self->job->input_count; i++)
        code = count_in_input(self, &self->job->inputs[i], shape, count, status);
    return code;
}

/* Of those that leave the fewest bad rows, *shape becomes the one that differs least from what it is. */
static ny_code choose_shape(const trial *self, const ny_column *column, bool may_change_type, ny_column_shape *shape,
                            ny_status *status) {
    ny_import_job *job = self->job;
    ny_column_shape least = *shape;
    ny_type wider = least.type;
    if (may_change_type && least.type.kind != NY_STRING && least.type.kind != NY_BINARY) {
        ny_type guessed = ny_inputs_choose_type(job->inputs, job->input_count, column->name, false);
        if (guessed.kind) wider = ny_type_holding_both(least.type, guessed);
    }
    bool has_wider = !ny_type_equal(wider, least.type) &&
                     ny_column_check_change(column, false, (ny_column_shape){wider, true, 0}, status) == NY_OK;
    ny_column_shape shapes[] = {{least.type, true, 0}, {wider, least.nullable, 0}, {wider, true, 0}};
    bool is_new[] = {!least.nullable, has_wider, has_wider && !least.nullable};
    if (!is_new[0] && !is_new[1]) return NY_OK;
    uint64_t fewest;
    ny_code code = count_bad_rows(self, least, &fewest, status);
    for (size_t i = 0; code == NY_OK && fewest > 0 && i < NY_COUNT(shapes); i++) {
        uint64_t count = fewest;
        if (is_new[i]) code = count_bad_rows(self, shapes[i], &count, status);
        if (count < fewest) *shape = shapes[i];
        fewest = NY_MIN(fewest, count);
    }
    return code;
}

ny_code ny_job_fit_column(ny_import_job *job, ny_column *column, const ny_type *given_type, ny_status *status) {
    ny_column_shape shape = {given_type ? *given_type : column->type, column->nullable,
                             job->table->schema->version + 1};
    job->activity = "Trying types";
    ny_code code = choose_shape(&(trial){job, column->name, UINT64_MAX}, column, !given_type, &shape, status);
    if (code != NY_OK || ny_column_has_shape(column, shape)) return code;
    code = ny_column_check_change(column, false, shape, status);
    return code == NY_OK ? ny_column_change(column, shape, &job->arena, status) : code;
}

const ny_column *ny_job_retyped_column(const ny_import_job *job, uint32_t column_id) {
    int before = job->table ? ny_schema_find_id(job->table->schema, column_id) : -1;
    const ny_column *planned = before < 0 ? NULL : &job->schema->columns[before];
    if (!planned) return NULL;
    ny_column_shape shape = {planned->type, planned->nullable, 0};
    return ny_column_has_shape(&job->table->schema->columns[before], shape) ? NULL : planned;
}

uint32_t ny_job_list_retypes(ny_import_job *job, ny_alter_step *steps) {
    uint32_t count = 0;
    for (uint32_t c = 0; c < job->table->schema->column_count; c++) {
        const ny_column *column = ny_job_retyped_column(job, job->table->schema->columns[c].id);
        if (!column) continue;
        steps[count++] = (ny_alter_step){.kind = NY_RETYPE_COLUMN, .name = column->name, .column = *column};
        ny_job_note(job, "%s column %s from %s to %s", job->options->dry_run ? "would change" : "changed",
                    ny_quote_text(column->name).text,
                    ny_shape_name(ny_column_shape_in(column, column->generation - 1)).text,
                    ny_shape_name(ny_column_shape_in(column, column->generation)).text);
    }
    return count;
}

static bool is_blamed(const ny_import_job *job, const ny_column *column, const char *message) {
    for (size_t i = 0; i < job->input_count; i++) {
        int found = ny_input_find(&job->inputs[i], column->name);
        if (found >= 0 && strstr(message, ny_quote_text(job->inputs[i].columns[found].name).text)) return true;
    }
    return strstr(message, ny_quote_text(column->name).text) != NULL;
}

void ny_job_offer_retype(ny_import_job *job, ny_status *failure) {
    const ny_import_options *options = job->options;
    if (!job->has_read_stored_columns || job->report->created || options->alter_columns ||
        options->mode == NY_IMPORT_DELETE || failure->code != NY_INVALID_ARGUMENT)
        return;
    const ny_schema *schema = job->table->schema;
    for (const ny_column *column = schema->columns + schema->key_count; column < schema->columns + schema->column_count;
         column++) {
        if (!is_blamed(job, column, failure->message)) continue;
        ny_status ignored;
        ny_column_shape shape = {column->type, column->nullable, 0};
        if (choose_shape(&(trial){job, column->name, job->last_bad_line}, column, true, &shape, &ignored) != NY_OK)
            return;
        if (ny_column_has_shape(column, shape)) continue;
        ny_status_set(failure, failure->code, "%.700s\nOr pass --alter-columns, to change column %s from %s to %s.",
                      failure->message, ny_quote_text(column->name).text,
                      ny_shape_name(ny_column_shape_in(column, column->generation)).text, ny_shape_name(shape).text);
        return;
    }
}
