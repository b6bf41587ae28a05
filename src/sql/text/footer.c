/* Recognises what spreadsheets and reports put below a table: a row of totals, then notes. */
#include <math.h>

#include "sql/text/file.h"

enum { FOOTER_LINES_MAX = 100 };

static bool is_total(const ny_text_record *record) {
    static const char *const labels[] = {"total",  "totals", "grand total", "sum",    "summe",
                                         "gesamt", "totaal", "insgesamt",   "totale", NULL};
    ny_slice label = ny_text_cell_trimmed(record->cells[0]);
    if (label.size == 0 && record->count > 2) label = ny_text_cell_trimmed(record->cells[1]);
    if (label.size < 3 || !ny_text_is_letter(label.data[0])) return false;
    label.size -= label.data[label.size - 1] == ':';
    return ny_text_is_one_of(label, labels);
}

static bool has_note_opening(ny_slice text) {
    static const char *const openings[] = {"source",   "sources",   "note",    "notes",     "quelle", "stand", "total",
                                           "exported", "generated", "created", "copyright", "end",    NULL};
    ny_slice word = {text.data, 0};
    while (word.size < text.size && ny_text_is_letter(text.data[word.size])) word.size++;
    if (word.size == 0) return ny_text_starts_with(text, "\u00A9") || ny_text_starts_with(text, "___");
    return word.size < text.size && (text.data[word.size] == ':' || text.data[word.size] == ' ') &&
           ny_text_is_one_of(word, openings);
}

/* A last row that is sparse or was cut short must not pass for a note, so a note needs a cue. */
static bool opens_notes(const ny_text_record *record, bool has_row_width, const ny_text_footer_watch *watch) {
    ny_slice first = ny_text_cell_trimmed(record->cells[0]);
    bool stands_apart = watch->follows_blank && !watch->has_loose_rows;
    if (has_note_opening(first)) return !has_row_width || stands_apart || ny_text_contains(first, ':');
    size_t spaces = 0;
    for (size_t i = 0; i < first.size; i++) spaces += first.data[i] == ' ';
    if (stands_apart && spaces >= 2) return true;
    if (record->count > 1 || first.size == 0) return false;
    return first.data[0] == '*' || ny_text_starts_with(first, "---") || memmem(first.data, first.size, ": ", 2) ||
           memmem(first.data, first.size, " row", 4);
}

void ny_text_footer_see(ny_text_file *file, const ny_text_record *record, uint64_t line) {
    ny_text_footer_watch *watch = &file->csv.footer;
    bool has_row_width = record->count >= file->layout.least_cells && record->count <= file->layout.most_cells;
    bool is_row = file->fields.count == 1 ||
                  (has_row_width && record->count > 1 && (record->cells[1].size || ny_text_record_filled(record) > 1));
    if (is_row) {
        bool is_labelled_total = file->fields.count > 1 && is_total(record);
        watch->has_loose_rows |= watch->follows_blank && !is_labelled_total && line > file->layout.data_line + 1;
        watch->total_line = watch->notes_line = 0;
        if (!is_labelled_total) return;
        ny_text_sight(&watch->totals, line, record->text);
        watch->total_line = line;
        return;
    }
    bool is_prose = ny_text_contains(ny_text_cell_trimmed(record->cells[0]), ' ');
    bool continues = watch->notes_line && line - watch->notes_line < FOOTER_LINES_MAX && is_prose;
    if (!continues && !opens_notes(record, has_row_width, watch)) {
        watch->has_loose_rows |= has_row_width;
        watch->total_line = watch->notes_line = 0;
    } else if (!watch->notes_line) {
        watch->notes_line = line;
    }
}

typedef struct {
    double sums[2], last[2]; /* By each decimal mark. */
    uint64_t count;
} column_sum;

static void add_cell(column_sum *column, ny_slice text) {
    bool is_number = false;
    for (int mark = 0; mark < 2; mark++) {
        ny_text_number number;
        column->last[mark] = 0;
        if (!ny_text_parse_number(text, mark ? ',' : '.', &number)) continue;
        ny_text_number_real(&number, false, &column->last[mark]);
        column->sums[mark] += column->last[mark];
        is_number = true;
    }
    column->count += is_number;
}

/* Whether the last row before the footer line holds, in some column, the sum of the others. The margin allows for
 * cells that were rounded after they had been added. */
static ny_code last_row_is_sum(ny_text_file *file, bool *out, ny_status *status) {
    const ny_text_block *block = &file->block;
    column_sum *columns = NY_NEW_ARRAY(column_sum, file->fields.count);
    ny_text_rewind(file);
    ny_code code;
    while ((code = ny_text_next_block(file, status)) == NY_OK && !ny_text_block_is_empty(block))
        for (uint32_t field = 0; field < block->field_count; field++)
            for (uint32_t row = 0; row < block->row_count; row++)
                add_cell(&columns[field], ny_text_cell_trimmed(ny_text_block_column(block, field)[row]));
    *out = false;
    for (size_t field = 0; field < file->fields.count; field++) {
        for (int mark = 0; mark < 2 && columns[field].count > 1; mark++) {
            double total = columns[field].last[mark], others = columns[field].sums[mark] - total;
            *out |= total != 0 && fabs(others - total) <= fabs(total) / 1000;
        }
    }
    free(columns);
    return code;
}

ny_code ny_text_footer_settle(ny_text_file *file, ny_status *status) {
    ny_text_footer_watch watch = file->csv.footer;
    if (watch.notes_line > file->layout.data_line || file->layout.header_line != file->layout.data_line)
        file->layout.footer_line = watch.notes_line;
    if (!watch.total_line || watch.totals.count > 1) return NY_OK;
    bool is_sum;
    ny_code code = last_row_is_sum(file, &is_sum, status);
    if (is_sum) file->layout.footer_line = watch.total_line;
    else
        ny_text_notes_add(&file->notes,
                          "read " NY_SIGHTING
                          " as data, as it is not the sum of the rows above; --skip-footer skips it",
                          NY_SIGHTED(watch.totals));
    return code;
}
