#include "sql/import/input.h"

#include <strings.h>

#include "sql/import/parquet.h"
#include "sql/import/widening.h"

static ny_code named(const ny_input *input, ny_code code, ny_status *status) {
    if (code != NY_OK && code != NY_ABORTED) ny_status_prefix(status, "%s", input->name);
    return code;
}

static ny_code survey_text(ny_input *input, ny_status *status) {
    ny_code code = ny_text_survey(input->file, status);
    if (code != NY_OK) return code;
    input->row_count = ny_text_row_count(input->file);
    input->column_count = ny_text_column_count(input->file);
    input->columns = NY_NEW_ARRAY(ny_input_column, input->column_count);
    for (uint32_t i = 0; i < input->column_count; i++) {
        const ny_text_column *column = ny_text_column_at(input->file, i);
        input->columns[i] = (ny_input_column){column->name, column->is_named, -1};
    }
    return NY_OK;
}

static ny_code survey_parquet(ny_input *input, ny_engine *engine, bool round, ny_status *status) {
    ny_code code = ny_parquet_open(engine, ny_text_plain_path(input->file), round, &input->parquet, status);
    if (code != NY_OK) return code;
    input->row_count = ny_parquet_row_count(input->parquet);
    input->column_count = ny_parquet_column_count(input->parquet);
    input->columns = NY_NEW_ARRAY(ny_input_column, input->column_count);
    for (uint32_t i = 0; i < input->column_count; i++)
        input->columns[i] = (ny_input_column){ny_parquet_name(input->parquet, i), true, -1};
    return NY_OK;
}

ny_code ny_input_open(const char *path, const ny_text_options *options, ny_engine *engine, ny_input *input,
                      ny_status *status) {
    *input = (ny_input){.name = strcmp(path, "-") == 0 ? "standard input" : path};
    ny_code code = ny_text_open(path, options, &input->file, status);
    if (code != NY_OK) return named(input, code, status);
    bool is_parquet = ny_text_file_format(input->file) == NY_TEXT_PARQUET;
    code = is_parquet ? survey_parquet(input, engine, options->round, status) : survey_text(input, status);
    return named(input, code, status);
}

void ny_input_close(ny_input *input) {
    ny_parquet_close(input->parquet);
    ny_text_close(input->file);
    free(input->columns);
}

void ny_input_rewind(ny_input *input) {
    if (input->parquet) ny_parquet_rewind(input->parquet);
    else ny_text_rewind(input->file);
}

ny_code ny_input_bind(ny_input *input, uint32_t column, ny_type type, bool never_null, ny_status *status) {
    if (input->parquet) return named(input, ny_parquet_bind(input->parquet, column, type, status), status);
    return named(input, ny_text_bind(input->file, column, type, never_null, status), status);
}

ny_code ny_input_read(ny_input *input, ny_text_rows *rows, ny_status *status) {
    if (input->parquet) return named(input, ny_parquet_read(input->parquet, rows, status), status);
    return named(input, ny_text_read(input->file, rows, status), status);
}

static void add_note(const ny_input *input, bool with_name, const char *note, ny_names *notes) {
    NY_PUSH(*notes, with_name ? ny_format("%s: %s", input->name, note) : ny_strdup(note));
}

void ny_input_collect_notes(const ny_input *input, bool with_name, ny_names *notes) {
    for (uint32_t i = 0; input->file && i < ny_text_note_count(input->file); i++)
        add_note(input, with_name, ny_text_note(input->file, i), notes);
    for (uint32_t i = 0; input->parquet && i < ny_parquet_column_count(input->parquet); i++) {
        const char *note = ny_parquet_note(input->parquet, i);
        if (note) add_note(input, with_name, note, notes);
    }
}

const char *ny_input_unit(const ny_input *input) {
    return input->parquet ? "row" : "line";
}

static const char *name_at(const char *const *names, size_t stride, uint32_t index) {
    return *(const char *const *)((const char *)names + index * stride);
}

int ny_input_match_name(const char *const *names, size_t stride, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(name_at(names, stride, i), name) == 0) return (int)i;
    for (uint32_t i = 0; i < count; i++)
        if (strcasecmp(name_at(names, stride, i), name) == 0) return (int)i;
    int found = -1;
    for (uint32_t i = 0; i < count; i++) {
        if (!ny_text_names_match(name_at(names, stride, i), name)) continue;
        if (found >= 0) return -1;
        found = (int)i;
    }
    return found;
}

int ny_input_find(const ny_input *input, const char *name) {
    if (input->column_count == 0) return -1;
    return ny_input_match_name(&input->columns[0].name, sizeof input->columns[0], input->column_count, name);
}

ny_type ny_inputs_choose_type(const ny_input *inputs, size_t count, const char *name, bool is_key) {
    NY_ARRAY(ny_text_source) texts = {0};
    ny_type type = {0};
    for (size_t i = 0; i < count; i++) {
        int column = ny_input_find(&inputs[i], name);
        if (column < 0) continue;
        if (!inputs[i].parquet) {
            NY_PUSH(texts, (ny_text_source){inputs[i].file, (uint32_t)column});
            continue;
        }
        ny_type own = ny_parquet_type(inputs[i].parquet, (uint32_t)column);
        type = type.kind ? ny_type_holding_both(type, own) : own;
    }
    if (texts.count) {
        ny_type guessed = ny_text_guess_type(texts.items, (uint32_t)texts.count, is_key);
        type = type.kind ? ny_type_holding_both(type, guessed) : guessed;
    }
    free(texts.items);
    return type;
}
