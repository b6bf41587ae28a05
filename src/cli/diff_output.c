#include "cli/diff_output.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/changes_output.h"
#include "cli/printable.h"
#include "sql/export/records.h"

/* Text is in SQL's quotes, so that it cannot be taken for NULL or for the next cell. */
static void put_cell(ny_diff_printer *printer, ny_type type, ny_value value) {
    ny_buffer *cell = &printer->cell;
    cell->size = 0;
    ny_put_value(cell, type, value);
    bool is_quoted = !value.is_null && (ny_type_physical(type) == NY_BYTES || type.kind == NY_UNIXTIME_MICROS);
    if (is_quoted) ny_put_u8(&printer->text, '\'');
    for (ny_slice rest = ny_buffer_slice(cell); rest.size > 0;) {
        const uint8_t *quote = memchr(rest.data, '\'', rest.size);
        size_t size = quote ? (size_t)(quote - rest.data) + 1 : rest.size;
        ny_put_printable(&printer->text, (ny_slice){rest.data, size});
        if (quote) ny_put_u8(&printer->text, '\'');
        rest = (ny_slice){rest.data + size, rest.size - size};
    }
    if (is_quoted) ny_put_u8(&printer->text, '\'');
}

static void put_text(ny_diff_printer *printer, const ny_vector *columns, uint32_t before, uint32_t after) {
    const ny_schema *schema = printer->schema;
    bool is_update = before != NY_NO_ROW && after != NY_NO_ROW;
    ny_put_u8(&printer->text, is_update ? '~' : before == NY_NO_ROW ? '+' : '-');
    for (uint32_t i = 0; i < schema->column_count; i++) {
        bool shows_both = is_update && i >= schema->key_count;
        if (shows_both && !ny_cells_differ(&columns[i], before, after)) continue;
        ny_put_text(&printer->text, i == 0 ? " " : ", ");
        ny_put_printable(&printer->text, ny_slice_of(schema->columns[i].name));
        ny_put_u8(&printer->text, '=');
        put_cell(printer, schema->columns[i].type, ny_vector_get(&columns[i], before == NY_NO_ROW ? after : before));
        if (!shows_both) continue;
        ny_put_text(&printer->text, " -> ");
        put_cell(printer, schema->columns[i].type, ny_vector_get(&columns[i], after));
    }
    ny_put_u8(&printer->text, '\n');
}

static const char *op_name(uint32_t before, uint32_t after) {
    return before == NY_NO_ROW ? "insert" : after == NY_NO_ROW ? "delete" : "update";
}

static void put_json_row(ny_diff_printer *printer, const char *name, const ny_vector *columns, uint32_t row) {
    ny_put_format(&printer->text, ",\"%s\":%s", name, row == NY_NO_ROW ? "null" : "");
    if (row == NY_NO_ROW) return;
    ny_records_put_row(&printer->text, NY_EXPORT_JSONL, printer->schema, columns, row, &printer->scratch);
    printer->text.size--; /* The end of its line. */
}

static void put_json(ny_diff_printer *printer, const ny_vector *columns, uint32_t before, uint32_t after) {
    ny_put_format(&printer->text, "{\"op\":\"%s\"", op_name(before, after));
    put_json_row(printer, "before", columns, before);
    put_json_row(printer, "after", columns, after);
    ny_put_text(&printer->text, "}\n");
}

static void put_csv_row(ny_diff_printer *printer, const char *op, const ny_vector *columns, uint32_t row) {
    ny_put_format(&printer->text, "%s,", op);
    ny_records_put_row(&printer->text, NY_EXPORT_CSV, printer->schema, columns, row, &printer->scratch);
}

static void put_csv(ny_diff_printer *printer, const ny_vector *columns, uint32_t before, uint32_t after) {
    if (before != NY_NO_ROW) put_csv_row(printer, after == NY_NO_ROW ? "delete" : "before-update", columns, before);
    if (after != NY_NO_ROW) put_csv_row(printer, before == NY_NO_ROW ? "insert" : "after-update", columns, after);
}

ny_code ny_diff_print(ny_diff_printer *printer, const ny_net_rows *rows, ny_status *status) {
    static void (*const put[])(ny_diff_printer *, const ny_vector *, uint32_t, uint32_t) = {
        [NY_DIFF_TEXT] = put_text, [NY_DIFF_JSON] = put_json, [NY_DIFF_CSV] = put_csv};
    if (!printer->has_begun && printer->format == NY_DIFF_CSV) {
        ny_changes_put_own_name(&printer->text, printer->schema, "op", &printer->scratch);
        ny_records_put_header(&printer->text, NY_EXPORT_CSV, printer->schema);
    }
    printer->has_begun = true;
    for (uint32_t i = 0; i < rows->count; i++)
        put[printer->format](printer, rows->columns, rows->before[i], rows->after[i]);
    return ny_changes_write_out(&printer->text, status);
}

void ny_diff_printer_free(ny_diff_printer *printer) {
    ny_buffer_free(&printer->text);
    ny_buffer_free(&printer->cell);
    ny_buffer_free(&printer->scratch);
}

ny_label ny_net_counts_text(ny_net_counts counts) {
    ny_label label;
    (void)snprintf(label.text, sizeof label.text, "%" PRIu64 " inserted, %" PRIu64 " updated, %" PRIu64 " deleted",
                   counts.inserted, counts.updated, counts.deleted);
    return label;
}
