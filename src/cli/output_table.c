/* Rows in a grid. They are measured a page at a time; a page that needs wider columns repeats the header. */
#include "cli/output.h"
#include "cli/printable.h"

enum {
    PAGE_CELLS = 16 << 10,
    PAGE_BYTES = 4 << 20,
    COLUMN_WIDTH_MAX = 120, /* A longer cell is printed whole, but does not pad the others to its width. */
};

typedef struct {
    size_t start, size, width;
} cell;

typedef struct {
    ny_buffer text;
    NY_ARRAY(cell) cells; /* The header, then the page's rows. */
    size_t header_bytes;
    size_t *widths;
    bool needs_header;
} grid;

static void add_cell(grid *table, uint32_t column, ny_slice text) {
    size_t start = table->text.size, width = ny_put_printable(&table->text, text);
    NY_PUSH(table->cells, (cell){start, table->text.size - start, width});
    width = NY_MIN(width, COLUMN_WIDTH_MAX);
    table->needs_header |= width > table->widths[column];
    table->widths[column] = NY_MAX(table->widths[column], width);
}

static void begin(ny_printer *printer) {
    grid *table = NY_NEW(grid);
    table->widths = NY_NEW_ARRAY(size_t, printer->column_count);
    table->needs_header = true;
    ny_buffer_reserve(&table->text, 1);
    for (uint32_t i = 0; i < printer->column_count; i++) add_cell(table, i, ny_slice_of(printer->columns[i].name));
    table->header_bytes = table->text.size;
    printer->state = table;
}

static void put_repeated(ny_buffer *out, char byte, size_t count) {
    memset(ny_buffer_extend(out, count), byte, count);
}

static void put_rule(ny_printer *printer) {
    const grid *table = printer->state;
    for (uint32_t i = 0; i < printer->column_count; i++) {
        ny_put_u8(&printer->text, '+');
        put_repeated(&printer->text, '-', table->widths[i] + 2);
    }
    ny_put_text(&printer->text, "+\n");
}

static void put_line(ny_printer *printer, size_t first_cell) {
    const grid *table = printer->state;
    for (uint32_t i = 0; i < printer->column_count; i++) {
        cell next = table->cells.items[first_cell + i];
        size_t padding = table->widths[i] - NY_MIN(next.width, table->widths[i]);
        size_t before = first_cell > 0 && printer->columns[i].show == NY_SHOW_NUMBER ? padding : 0;
        ny_put_u8(&printer->text, '|');
        put_repeated(&printer->text, ' ', before + 1);
        ny_put_bytes(&printer->text, table->text.data + next.start, next.size);
        put_repeated(&printer->text, ' ', padding - before + 1);
    }
    ny_put_text(&printer->text, "|\n");
}

static void put_page(ny_printer *printer) {
    grid *table = printer->state;
    if (table->needs_header) {
        put_rule(printer);
        put_line(printer, 0);
        put_rule(printer);
    }
    for (size_t first = printer->column_count; first < table->cells.count; first += printer->column_count)
        put_line(printer, first);
    table->needs_header = false;
    table->cells.count = printer->column_count;
    table->text.size = table->header_bytes;
}

static void put_row(ny_printer *printer, const ny_vector *cells, uint32_t row) {
    grid *table = printer->state;
    for (uint32_t i = 0; i < printer->column_count; i++)
        add_cell(table, i, ny_vector_is_null(&cells[i], row) ? ny_slice_of("NULL") : ny_vector_bytes(&cells[i], row));
    if (table->cells.count >= PAGE_CELLS || table->text.size >= PAGE_BYTES) put_page(printer);
}

static void end(ny_printer *printer, bool complete) {
    grid *table = printer->state;
    if (complete) put_page(printer);
    if (complete && printer->row_count) put_rule(printer);
    ny_buffer_free(&table->text);
    free(table->cells.items);
    free(table->widths);
    free(table);
}

const ny_output_format ny_table_format = {NY_FETCH_TEXT, begin, put_row, end};
