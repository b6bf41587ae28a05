/* Converts a block of text cells to vectors, a column at a time. */
#include "sql/text/file.h"

typedef struct {
    ny_text_file *file;
    const ny_text_field *field;
    const ny_text_cell *cells;
    ny_vector *vector;
    uint64_t *set;
    uint64_t *rejected; /* By any column so far. */
    bool has_absent;
} conversion;

static void reject(conversion *job, uint32_t row, const char *message) {
    if (ny_bit(job->rejected, row)) return;
    ny_bit_set(job->rejected, row);
    ny_text_block *block = &job->file->block;
    ny_text_block_reject(block, block->origins[row], job->field->column.name, "%s", message);
}

static void reject_value(conversion *job, uint32_t row, ny_text_fault fault, ny_slice text,
                         const ny_text_rules *rules) {
    ny_buffer message = {0};
    ny_text_describe_fault(fault, text, rules, &message);
    reject(job, row, ny_buffer_text(&message));
    ny_buffer_free(&message);
}

static void put_null(conversion *job, uint32_t row) {
    ny_vector *vector = job->vector;
    if (!vector->has_nulls) ny_bitmap_fill(ny_vector_track_nulls(vector), 0, job->file->block.row_count, true);
    ny_bit_clear(vector->validity, row);
    if (job->cells[row].kind == NY_CELL_ABSENT) {
        if (!job->has_absent) ny_bitmap_fill(job->set, 0, job->file->block.row_count, true);
        job->has_absent = true;
        ny_bit_clear(job->set, row);
    } else if (job->field->never_null) {
        ny_slice text = ny_text_cell_trimmed(job->cells[row]);
        char *message = ny_format("the value is %s, but a key or a NOT NULL column needs one",
                                  job->cells[row].kind == NY_CELL_NULL ? "null"
                                  : text.size                          ? ny_quote(text).text
                                                                       : "empty");
        reject(job, row, message);
        free(message);
    }
}

static bool is_null_text(const conversion *job, ny_text_cell_kind kind, ny_slice text) {
    const ny_text_file *file = job->file;
    if (text.size) return !job->field->never_null && ny_text_is_given_null(text, &file->options);
    if (kind == NY_CELL_QUOTED) return file->quotes_everything && !job->field->never_null;
    return kind != NY_CELL_STRING;
}

static void convert_text(conversion *job) {
    ny_text_block *block = &job->file->block;
    const ny_text_rules *rules = &job->field->rules;
    bool trims = !ny_text_keeps_spaces(&job->file->options);
    size_t total_bytes = 0;
    for (uint32_t row = 0; row < block->row_count; row++) total_bytes += job->cells[row].size;
    ny_vector_reserve(job->vector, block->row_count, total_bytes);
    uint32_t *offsets = job->vector->values, end = 0;
    for (uint32_t row = 0; row < block->row_count; row++) {
        ny_text_cell cell = job->cells[row];
        ny_slice text = trims && cell.kind == NY_CELL_BARE ? ny_text_cell_trimmed(cell) : ny_text_cell_raw(cell);
        if (is_null_text(job, cell.kind, text)) {
            put_null(job, row);
            text.size = 0;
        } else if (rules->type.kind != NY_STRING || text.size > NY_CELL_BYTES_MAX) {
            ny_value value;
            ny_text_fault fault = ny_text_convert(text, rules, &block->arena, &value);
            if (fault != NY_TEXT_CONVERTED) reject_value(job, row, fault, text, rules);
            text = value.bytes;
        }
        if (text.size) memcpy(job->vector->bytes + end, text.data, text.size);
        offsets[row + 1] = end += (uint32_t)text.size;
    }
}

static void convert_typed(conversion *job) {
    ny_text_block *block = &job->file->block;
    const ny_text_options *options = &job->file->options;
    ny_text_rules literal_rules = job->field->rules;
    literal_rules.mark = '.';
    ny_vector_reserve(job->vector, block->row_count, 0);
    size_t width = ny_physical_width(job->vector->physical);
    uint8_t *out = job->vector->values;
    for (uint32_t row = 0; row < block->row_count; row++, out += width) {
        ny_slice text = ny_text_cell_trimmed(job->cells[row]);
        const ny_text_rules *rules = job->cells[row].kind == NY_CELL_LITERAL ? &literal_rules : &job->field->rules;
        ny_value value = {.is_null = true};
        if (text.size && !ny_text_is_given_null(text, options)) {
            ny_text_fault fault = ny_text_convert(text, rules, &block->arena, &value);
            if (fault == NY_TEXT_MALFORMED && options->null_count == 0 && ny_text_is_marker(text))
                value = (ny_value){.is_null = true};
            else if (fault != NY_TEXT_CONVERTED) reject_value(job, row, fault, text, rules);
        }
        if (value.is_null) put_null(job, row);
        memcpy(out, &value.integer, sizeof value.integer); /* The vector's slack takes what lies beyond the width. */
    }
}

static void convert_columns(ny_text_file *file, uint64_t *rejected) {
    const ny_text_block *block = &file->block;
    for (uint32_t column = 0; column < file->columns.count; column++) {
        const ny_text_field *field = ny_text_field_of(file, column);
        ny_text_cells *output = &file->output[column];
        if (!field->is_bound) continue;
        ny_physical physical = ny_type_physical(field->rules.type);
        if (output->values.physical != physical) {
            ny_vector_free(&output->values);
            output->values.physical = physical;
        }
        ny_vector_clear(&output->values);
        conversion job = {.file = file,
                          .field = field,
                          .cells = ny_text_block_column(block, file->columns.items[column]),
                          .vector = &output->values,
                          .set = file->output_sets + column * ny_bitmap_words(block->row_capacity),
                          .rejected = rejected};
        if (physical == NY_BYTES) convert_text(&job);
        else convert_typed(&job);
        output->values.count = block->row_count;
        output->set = job.has_absent ? job.set : NULL;
    }
}

void ny_text_convert_block(ny_text_file *file) {
    ny_text_block *block = &file->block;
    size_t words = ny_bitmap_words(block->row_capacity);
    if (!file->output) {
        file->output = NY_NEW_ARRAY(ny_text_cells, file->columns.count);
        file->output_lines = NY_NEW_ARRAY(uint64_t, block->row_capacity);
        file->output_sets = NY_NEW_ARRAY(uint64_t, words * file->columns.count);
        for (size_t i = 0; i < file->columns.count; i++) file->output[i].values.physical = NY_BYTES;
    }
    uint64_t *rejected = ny_arena_alloc(&block->arena, words * sizeof *rejected);
    /* Bad values are rare, so rather than close gaps in every vector, convert what is left again. */
    for (;;) {
        size_t known_rejects = block->rejects.count;
        memset(rejected, 0, words * sizeof *rejected);
        convert_columns(file, rejected);
        if (block->rejects.count == known_rejects) break;
        ny_text_block_remove_rows(block, rejected);
    }
    for (uint32_t row = 0; row < block->row_count; row++) file->output_lines[row] = block->origins[row].line;
}

void ny_text_free_output(ny_text_file *file) {
    for (size_t i = 0; file->output && i < file->columns.count; i++) ny_vector_free(&file->output[i].values);
    free(file->output);
    free(file->output_lines);
    free(file->output_sets);
    file->output = NULL;
    file->output_lines = file->output_sets = NULL;
}
