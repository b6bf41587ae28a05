#include "cli/output.h"

#include <errno.h>
#include <stdio.h>

#include "cli/printable.h"

enum { WRITE_BYTES = 64 << 10 };

/* An empty text is quoted, since an empty field is NULL. */
static void put_csv_field(ny_buffer *out, ny_slice text) {
    bool plain = text.size > 0;
    for (size_t i = 0; i < text.size; i++)
        plain &= text.data[i] != ',' && text.data[i] != '"' && text.data[i] != '\n' && text.data[i] != '\r';
    if (plain) {
        ny_put_bytes(out, text.data, text.size);
        return;
    }
    ny_put_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') ny_put_u8(out, '"');
        ny_put_u8(out, text.data[i]);
    }
    ny_put_u8(out, '"');
}

static void put_csv_header(ny_printer *printer) {
    for (uint32_t i = 0; i < printer->column_count; i++) {
        put_csv_field(&printer->text, ny_slice_of(printer->columns[i].name));
        ny_put_u8(&printer->text, i + 1 < printer->column_count ? ',' : '\n');
    }
}

static void put_csv_row(ny_printer *printer, const ny_vector *cells, uint32_t row) {
    for (uint32_t i = 0; i < printer->column_count; i++) {
        if (!ny_vector_is_null(&cells[i], row)) put_csv_field(&printer->text, ny_vector_bytes(&cells[i], row));
        ny_put_u8(&printer->text, i + 1 < printer->column_count ? ',' : '\n');
    }
}

static void put_lines(ny_printer *printer, const ny_vector *cells, uint32_t row) {
    ny_slice lines = ny_vector_bytes(&cells[printer->column_count - 1], row);
    ny_put_printable_lines(&printer->text, lines);
    if (lines.size == 0 || lines.data[lines.size - 1] != '\n') ny_put_u8(&printer->text, '\n');
}

static const ny_output_format csv_format = {.form = NY_FETCH_TEXT, .begin = put_csv_header, .put_row = put_csv_row};
static const ny_output_format lines_format = {.form = NY_FETCH_TEXT, .put_row = put_lines};

static ny_code write_out(ny_printer *printer, ny_progress *progress, ny_status *status) {
    size_t size = printer->text.size;
    printer->text.size = 0;
    ny_progress_clear(progress);
    if (size == 0 || (fwrite(printer->text.data, 1, size, stdout) == size && fflush(stdout) == 0)) return NY_OK;
    int cause = errno;
    clearerr(stdout); /* It is reported here, and the shell goes on. */
    if (cause == EINTR) return ny_fail(status, NY_ABORTED, "interrupted");
    ny_status_set(status, NY_IO_ERROR, "cannot write to standard output: %s", strerror(cause));
    status->posix_code = cause;
    return NY_IO_ERROR;
}

static const ny_output_format *choose_format(const ny_sql_outcome *outcome, ny_format_kind kind) {
    if (kind == NY_FORMAT_TABLE) return outcome->rows_are_text ? &lines_format : &ny_table_format;
    return kind == NY_FORMAT_CSV ? &csv_format : &ny_json_format;
}

ny_code ny_output_rows(const ny_sql_outcome *outcome, ny_format_kind kind, ny_progress *progress, uint64_t *row_count,
                       ny_status *status) {
    const ny_output_format *format = choose_format(outcome, kind);
    ny_printer printer = {ny_result_columns(outcome->rows), ny_result_column_count(outcome->rows), .row_count = 0};
    ny_rows rows;
    ny_code code = ny_result_next(outcome->rows, format->form, &rows, status);
    if (code != NY_OK) return code;
    if (format->begin) format->begin(&printer);
    while (code == NY_OK && rows.count) {
        for (uint32_t row = 0; code == NY_OK && row < rows.count; row++, printer.row_count++) {
            format->put_row(&printer, rows.columns, row);
            if (printer.text.size >= WRITE_BYTES) code = write_out(&printer, progress, status);
        }
        if (code == NY_OK) code = ny_result_next(outcome->rows, format->form, &rows, status);
    }
    if (format->end) format->end(&printer, code == NY_OK);
    if (code == NY_OK) code = write_out(&printer, progress, status);
    ny_buffer_free(&printer.text);
    *row_count = printer.row_count;
    return code;
}
