#include "sql/text_fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "column/format.h"
#include "column/utf8.h"

static void put_rows(const ny_text_rows *rows, const ny_type *types, uint32_t column_count, text_outcome *outcome) {
    for (uint32_t i = 0; i < rows->reject_count; i++) ny_put_format(&outcome->errors, "%s\n", rows->rejects[i].message);
    for (uint32_t row = 0; row < rows->row_count; row++) {
        ny_put_format(&outcome->lines, "%s%" PRIu64, outcome->row_count++ ? " " : "", rows->lines[row]);
        for (uint32_t column = 0; column < column_count; column++) {
            const ny_text_cells *cells = &rows->columns[column];
            if (column) ny_put_u8(&outcome->rows, '|');
            if (cells->set && !ny_bit(cells->set, row)) ny_put_text(&outcome->rows, "ABSENT");
            else ny_put_value(&outcome->rows, types[column], ny_vector_get(&cells->values, row));
        }
        ny_put_u8(&outcome->rows, '\n');
    }
}

static ny_code read_all(ny_text_file *file, const ny_type *given, text_outcome *outcome, ny_status *status) {
    uint32_t count = ny_text_column_count(file);
    ny_type *types = NY_NEW_ARRAY(ny_type, count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < count && code == NY_OK; i++) {
        types[i] = given ? given[i] : ny_text_guess_type(&(ny_text_source){file, i}, 1, false);
        NY_ASSERT(ny_type_check(types[i], status) == NY_OK);
        ny_put_format(&outcome->columns, "%s%s %s", i ? "|" : "", ny_text_column_at(file, i)->name,
                      ny_type_name(types[i]).text);
        code = ny_text_bind(file, i, types[i], false, status);
    }
    for (ny_text_rows rows = {0}; code == NY_OK && !rows.at_end;) {
        code = ny_text_read(file, &rows, status);
        put_rows(&rows, types, count, outcome);
    }
    free(types);
    return code;
}

text_outcome text_load_path(const char *path, const ny_text_options *options, const ny_type *types) {
    text_outcome outcome = {0};
    ny_status status;
    ny_text_file *file;
    ny_code code = ny_text_open(path, options, &file, &status);
    if (code == NY_OK && ny_text_file_format(file) == NY_TEXT_PARQUET)
        code = ny_fail(&status, NY_NOT_SUPPORTED, "Parquet");
    if (code == NY_OK) code = ny_text_survey(file, &status);
    if (code == NY_OK) code = read_all(file, types, &outcome, &status);
    outcome.failed = code != NY_OK;
    if (outcome.failed) ny_put_format(&outcome.errors, "%s\n", status.message);
    else outcome.counts = ny_text_line_counts(file);
    for (uint32_t i = 0; file && i < ny_text_note_count(file); i++)
        ny_put_format(&outcome.notes, "%s\n", ny_text_note(file, i));
    ny_text_close(file);
    return outcome;
}

char *text_memory_file(ny_slice bytes, int *descriptor) {
    *descriptor = memfd_create("text", MFD_CLOEXEC);
    NY_ASSERT(*descriptor >= 0 && write(*descriptor, bytes.data, bytes.size) == (ssize_t)bytes.size);
    return ny_format("/proc/self/fd/%d", *descriptor);
}

text_outcome text_load(ny_slice bytes, const ny_text_options *options, const ny_type *types) {
    int descriptor;
    char *path = text_memory_file(bytes, &descriptor);
    text_outcome outcome = text_load_path(path, options, types);
    close(descriptor);
    free(path);
    return outcome;
}

void text_outcome_free(text_outcome *outcome) {
    ny_buffer_free(&outcome->columns);
    ny_buffer_free(&outcome->rows);
    ny_buffer_free(&outcome->lines);
    ny_buffer_free(&outcome->errors);
    ny_buffer_free(&outcome->notes);
}

uint64_t text_count_lines(ny_slice utf8) {
    uint64_t count = 0;
    for (size_t i = 0; i < utf8.size; i++)
        count += i + 1 == utf8.size || utf8.data[i] == '\n' || (utf8.data[i] == '\r' && utf8.data[i + 1] != '\n');
    return count;
}

static bool accounts_for_lines(const text_outcome *outcome, ny_slice bytes) {
    const ny_text_lines *counts = &outcome->counts;
    return outcome->failed ||
           counts->header + counts->data + counts->skipped + counts->rejected == text_count_lines(bytes);
}

void text_check_any(ny_slice bytes, const ny_text_options *options) {
    text_outcome outcome = text_load(bytes, options, NULL);
    NY_ASSERT(ny_utf8_is_valid(ny_buffer_slice(&outcome.rows)) && ny_utf8_is_valid(ny_buffer_slice(&outcome.columns)));
    NY_ASSERT(ny_utf8_is_valid(ny_buffer_slice(&outcome.errors)) && ny_utf8_is_valid(ny_buffer_slice(&outcome.notes)));
    if (bytes.size && ny_utf8_is_valid(bytes) && !memchr(bytes.data, 0, bytes.size))
        NY_ASSERT(accounts_for_lines(&outcome, bytes));
    text_outcome_free(&outcome);
}

static bool equals(ny_buffer *found, const char *wanted) {
    return !wanted || strcmp(ny_buffer_text(found), wanted) == 0;
}

static bool contains(ny_buffer *found, const char *wanted) {
    return !wanted || strstr(ny_buffer_text(found), wanted);
}

size_t text_run_cases(const text_case *cases, size_t count) {
    size_t failures = 0;
    for (const text_case *test = cases; test < cases + count; test++) {
        ny_slice input = ny_slice_of(test->input);
        text_outcome got = text_load(input, &test->options, test->types[0].kind ? test->types : NULL);
        if (!equals(&got.columns, test->columns) || !equals(&got.rows, test->rows) ||
            !equals(&got.lines, test->lines) || !contains(&got.errors, test->error) ||
            (!test->error && got.errors.size) || !contains(&got.notes, test->note) ||
            !accounts_for_lines(&got, input)) {
            failures++;
            (void)fprintf(stderr, "case \"%s\" gave:\n%s\n%s(lines %s)\n%s%s\n", test->name,
                          ny_buffer_text(&got.columns), ny_buffer_text(&got.rows), ny_buffer_text(&got.lines),
                          ny_buffer_text(&got.errors), ny_buffer_text(&got.notes));
        }
        text_outcome_free(&got);
    }
    return failures;
}
