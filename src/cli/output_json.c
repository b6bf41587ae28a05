/* An array of objects, one a line. Numbers keep every digit. */
#include <ctype.h>

#include "cli/output.h"
#include "sql/json_text.h"

static bool is_taken(const char *key, char *const *keys, uint32_t index, const ny_printer *printer, bool is_renamed) {
    for (uint32_t i = 0; i < index; i++)
        if (strcmp(keys[i], key) == 0) return true;
    for (uint32_t i = index + 1; is_renamed && i < printer->column_count; i++)
        if (strcmp(printer->columns[i].name, key) == 0) return true;
    return false;
}

/* Most parsers keep only the last of two equal keys, so a second `id` becomes `id_1`. */
static void begin(ny_printer *printer) {
    char **keys = NY_NEW_ARRAY(char *, printer->column_count);
    for (uint32_t i = 0, suffix = 0; i < printer->column_count; i++) {
        const char *name = printer->columns[i].name;
        keys[i] = ny_strdup(name);
        if (i == 0 || strcmp(name, printer->columns[i - 1].name) != 0) suffix = 0;
        for (bool is_renamed = false; is_taken(keys[i], keys, i, printer, is_renamed); is_renamed = true) {
            free(keys[i]);
            keys[i] = ny_format("%s_%u", name, ++suffix);
        }
    }
    printer->state = keys;
    ny_put_u8(&printer->text, '[');
}

/* A number, true, false or null. JSON has no NaN or infinity, so those become strings. */
static void put_scalar(ny_buffer *out, ny_slice text) {
    size_t sign = text.size > 1 && text.data[0] == '-';
    int first = tolower(text.data[sign]);
    if (first == 'i') {
        ny_put_text(out, sign ? "\"-Infinity\"" : "\"Infinity\"");
    } else if (first == 'n' && text.size == sign + 3) {
        ny_put_text(out, "\"NaN\"");
    } else {
        ny_put_bytes(out, text.data, sign);
        if (first == '.') ny_put_u8(out, '0');
        ny_put_bytes(out, text.data + sign, text.size - sign);
    }
}

static bool is_in_scalar(uint8_t byte) {
    return isalnum(byte) || byte == '-' || byte == '+' || byte == '.';
}

/* DuckDB's JSON allows NaN, infinities and trailing commas. */
static void put_nested(ny_buffer *out, ny_slice text) {
    for (size_t at = 0, end; at < text.size; at = end) {
        uint8_t byte = text.data[at];
        end = at + 1;
        if (is_in_scalar(byte)) {
            while (end < text.size && is_in_scalar(text.data[end])) end++;
            put_scalar(out, (ny_slice){text.data + at, end - at});
        } else if (byte == '"') {
            while (end < text.size && text.data[end] != '"') end += text.data[end] == '\\' ? 2 : 1;
            end = NY_MIN(end + 1, text.size);
            ny_put_bytes(out, text.data + at, end - at);
        } else if (!isspace(byte)) {
            if ((byte == ']' || byte == '}') && out->data[out->size - 1] == ',') out->size--;
            ny_put_u8(out, byte);
        }
    }
}

static void put_row(ny_printer *printer, const ny_vector *cells, uint32_t row) {
    ny_buffer *out = &printer->text;
    char *const *keys = printer->state;
    ny_put_text(out, printer->row_count ? ",\n{" : "\n{");
    for (uint32_t i = 0; i < printer->column_count; i++) {
        if (i) ny_put_u8(out, ',');
        ny_put_json_string(out, ny_slice_of(keys[i]));
        ny_put_u8(out, ':');
        ny_slice text = ny_vector_bytes(&cells[i], row);
        ny_show_kind show = printer->columns[i].show;
        if (ny_vector_is_null(&cells[i], row)) ny_put_text(out, "null");
        else if (show == NY_SHOW_TEXT || text.size == 0) ny_put_json_string(out, text);
        else if (show == NY_SHOW_NESTED) put_nested(out, text);
        else put_scalar(out, text);
    }
    ny_put_u8(out, '}');
}

/* The array of a query that failed stays open, so that no reader takes it for the whole answer. */
static void end(ny_printer *printer, bool complete) {
    if (complete) ny_put_text(&printer->text, printer->row_count ? "\n]\n" : "]\n");
    char **keys = printer->state;
    for (uint32_t i = 0; i < printer->column_count; i++) free(keys[i]);
    free(keys);
}

const ny_output_format ny_json_format = {NY_FETCH_JSON, begin, put_row, end};
