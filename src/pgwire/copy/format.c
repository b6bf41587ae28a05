#include "pgwire/copy/format.h"

#include "base/ascii.h"

#define END_MARK "\\."
static const char CONTROLS[] = "\b\f\n\r\t\v", LETTERS[] = "bfnrtv";

ny_slice ny_pg_copy_signature(void) {
    static const uint8_t bytes[NY_PG_COPY_SIGNATURE_BYTES] = "PGCOPY\n\377\r\n";
    return (ny_slice){bytes, sizeof bytes};
}

static void put_text_cell(ny_buffer *out, const ny_pg_copy_format *format, ny_slice text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        const char *control = byte && byte < ' ' ? strchr(CONTROLS, byte) : NULL;
        if (control || byte == '\\' || byte == format->delimiter) ny_put_u8(out, '\\');
        ny_put_u8(out, control ? (uint8_t)LETTERS[control - CONTROLS] : byte);
    }
}

static void put_csv_cell(ny_buffer *out, const ny_pg_copy_format *format, ny_slice text) {
    bool is_quoted = ny_slice_equal(text, ny_slice_of(format->null)) || ny_slice_equal(text, ny_slice_of(END_MARK));
    for (size_t i = 0; i < text.size && !is_quoted; i++) {
        uint8_t byte = text.data[i];
        is_quoted = byte == format->delimiter || byte == format->quote || byte == '\n' || byte == '\r';
    }
    if (!is_quoted) {
        ny_put_bytes(out, text.data, text.size);
        return;
    }
    ny_put_u8(out, format->quote);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == format->quote || text.data[i] == format->escape) ny_put_u8(out, format->escape);
        ny_put_u8(out, text.data[i]);
    }
    ny_put_u8(out, format->quote);
}

void ny_pg_copy_put_record(ny_buffer *out, const ny_pg_copy_format *format, ny_slice row) {
    if (format->kind == NY_PG_COPY_BINARY) {
        ny_put_bytes(out, row.data, row.size);
        return;
    }
    ny_reader cells = {.rest = row};
    for (uint16_t count = ny_pg_read_u16(&cells), i = 0; i < count; i++) {
        ny_value cell = ny_pg_read_cell(&cells);
        if (i) ny_put_u8(out, format->delimiter);
        if (cell.is_null) ny_put_text(out, format->null);
        else (format->kind == NY_PG_COPY_CSV ? put_csv_cell : put_text_cell)(out, format, cell.bytes);
    }
    ny_put_u8(out, '\n');
}

static ny_pg_copy_step refuse(ny_pg_error *error, const char *why) {
    (void)ny_pg_fail(error, NY_PG_BAD_COPY, "%s", why);
    return NY_PG_COPY_IS_BAD;
}

static ny_pg_copy_step take_binary(ny_slice *input, bool is_all, ny_buffer *row, ny_pg_error *error) {
    ny_reader reader = {.rest = *input};
    uint16_t count = ny_pg_read_u16(&reader);
    for (uint16_t i = 0; i < count && count != UINT16_MAX && !reader.failed; i++) (void)ny_pg_read_cell(&reader);
    if (reader.failed) return is_all ? refuse(error, "the data ends inside a row") : NY_PG_COPY_WANTS_MORE;
    ny_put_bytes(row, input->data, input->size - reader.rest.size);
    *input = reader.rest;
    return count == UINT16_MAX ? NY_PG_COPY_ENDS : NY_PG_COPY_ROW;
}

/* From after the backslash. Returns how many bytes it took. */
static size_t put_escaped(ny_buffer *row, ny_slice text) {
    bool is_hex = text.size > 1 && text.data[0] == 'x' && ny_text_hex_digit(text.data[1]) >= 0;
    int base = is_hex ? 16 : 8, value = 0;
    size_t size = is_hex;
    for (; size < NY_MIN(text.size, 3); size++) {
        int digit = ny_text_hex_digit(text.data[size]);
        if (digit < 0 || digit >= base) break;
        value = value * base + digit;
    }
    const char *letter = text.data[0] ? strchr(LETTERS, text.data[0]) : NULL;
    ny_put_u8(row, size ? (uint8_t)value : letter ? (uint8_t)CONTROLS[letter - LETTERS] : text.data[0]);
    return NY_MAX(size, 1);
}

/* Returns the size of the cell as it is written: up to a delimiter, a line break or the end. */
static size_t take_cell(ny_slice text, const ny_pg_copy_format *format, ny_buffer *row, bool *is_in_quotes) {
    bool is_csv = format->kind == NY_PG_COPY_CSV;
    size_t at = 0;
    while (at < text.size) {
        uint8_t byte = text.data[at];
        if (!*is_in_quotes && (byte == format->delimiter || byte == '\n' || byte == '\r')) break;
        ny_slice after = ny_text_after(text, ++at);
        if (!is_csv && byte == '\\' && after.size) at += put_escaped(row, after);
        else if (*is_in_quotes && byte == format->escape && after.size &&
                 (*after.data == format->quote || *after.data == format->escape))
            ny_put_u8(row, text.data[at++]);
        else if (is_csv && byte == format->quote) *is_in_quotes = !*is_in_quotes;
        else ny_put_u8(row, byte);
    }
    return at;
}

static ny_pg_copy_step take_line(ny_slice *input, const ny_pg_copy_format *format, bool is_all, ny_buffer *row,
                                 ny_pg_error *error) {
    ny_slice rest = *input;
    bool is_in_quotes = false;
    uint16_t count = 0;
    ny_pg_put_u16(row, 0);
    for (bool has_more = true; has_more; count++) {
        if (count == INT16_MAX) return refuse(error, "the row has too many values");
        size_t start = ny_pg_begin_cell(row), size = take_cell(rest, format, row, &is_in_quotes);
        bool is_null = ny_slice_equal((ny_slice){rest.data, size}, ny_slice_of(format->null));
        if (is_null) row->size = start;
        ny_pg_set_size(row, start, is_null ? UINT32_MAX : row->size - start);
        has_more = size < rest.size && rest.data[size] == format->delimiter;
        rest = ny_text_after(rest, size + has_more);
    }
    bool is_mark = ny_slice_equal((ny_slice){input->data, input->size - rest.size}, ny_slice_of(END_MARK));
    (void)ny_text_take(&rest, "\r");
    if (rest.size == 0 && !is_all) return NY_PG_COPY_WANTS_MORE;
    if (is_in_quotes) return refuse(error, "a quote is never closed");
    if (rest.size && !ny_text_take(&rest, "\n")) return refuse(error, "a carriage return must be quoted or escaped");
    row->data[0] = (uint8_t)(count >> 8);
    row->data[1] = (uint8_t)count;
    *input = rest;
    return is_mark ? NY_PG_COPY_ENDS : NY_PG_COPY_ROW;
}

ny_pg_copy_step ny_pg_copy_take_record(ny_slice *input, const ny_pg_copy_format *format, bool is_all, ny_buffer *row,
                                       ny_pg_error *error) {
    row->size = 0;
    if (input->size == 0) return NY_PG_COPY_WANTS_MORE;
    return format->kind == NY_PG_COPY_BINARY ? take_binary(input, is_all, row, error)
                                             : take_line(input, format, is_all, row, error);
}
