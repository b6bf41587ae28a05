#include "sql/text/header.h"

#include "sql/text/moment.h"

enum { HEADER_ROWS_MAX = 100, UNIT_BYTES_MAX = 24 };

typedef enum { CELL_EMPTY, CELL_MARKER, CELL_WORD, CELL_NUMBER, CELL_MOMENT, CELL_BOOL, CELL_CLASSES } cell_class;

typedef struct {
    const ny_text_sampled *rows;
    size_t row_count;
    uint32_t width;
    uint32_t used_count, typed_count; /* Columns that the data fills, and those of them that are not words. */
    cell_class *classes;              /* What each column mostly holds. */
    const ny_text_options *options;
} table;

/* How a row's cells compare with the typed columns below them. */
typedef struct {
    uint32_t fitting, clashing;
} likeness;

static ny_slice cell_text(const ny_text_sampled *row, uint32_t field) {
    return field < row->record.count ? ny_text_cell_trimmed(row->record.cells[field]) : (ny_slice){0};
}

static cell_class classify(ny_slice text) {
    ny_text_moment moment;
    bool truth;
    if (text.size == 0) return CELL_EMPTY;
    if (ny_text_is_marker(text)) return CELL_MARKER;
    if (ny_text_is_number(text)) return CELL_NUMBER;
    if (ny_text_parse_moment(text, false, &moment)) return CELL_MOMENT;
    return ny_text_parse_bool(text, true, &truth) ? CELL_BOOL : CELL_WORD;
}

/* Judges by the later half of the rows of usual width, where titles and headers hardly reach. */
static void classify_columns(table *shape) {
    size_t usual = 0, start = 0;
    for (size_t i = 0; i < shape->row_count; i++) usual += shape->rows[i].record.count == shape->width;
    for (size_t seen = 0; seen < usual / 2; start++) seen += shape->rows[start].record.count == shape->width;
    for (uint32_t field = 0; field < shape->width; field++) {
        size_t counts[CELL_CLASSES] = {0};
        for (size_t i = start; i < shape->row_count; i++) {
            const ny_text_sampled *row = &shape->rows[i];
            if (row->record.count == shape->width && (row->filled > 1 || shape->width <= 2))
                counts[classify(cell_text(row, field))]++;
        }
        cell_class commonest = counts[CELL_MARKER] ? CELL_MARKER : CELL_EMPTY;
        for (size_t class = CELL_WORD, most = 1; class < CELL_CLASSES; class ++) {
            if (counts[class] < most) continue;
            most = counts[class];
            commonest = (cell_class) class;
        }
        shape->classes[field] = commonest;
        shape->used_count += commonest != CELL_EMPTY;
        shape->typed_count += commonest > CELL_WORD;
    }
}

static int year_of(ny_slice text) {
    int year = 0;
    for (size_t i = 0; text.size == 4 && i < 4; i++)
        year = ny_text_is_digit(text.data[i]) ? year * 10 + text.data[i] - '0' : -10000;
    return year >= 1800 && year <= 2100 ? year : 0;
}

/* Whether all the row's numbers are years in even steps, as in country,2024,2025, and the next row's are not. */
static bool lists_years(const table *shape, const ny_text_sampled *row) {
    if (row + 1 == shape->rows + shape->row_count) return false;
    int previous = 0, step = 0;
    for (uint32_t field = 0; field < row->record.count; field++) {
        if (classify(cell_text(row, field)) != CELL_NUMBER) continue;
        int year = year_of(cell_text(row, field));
        if (!year || year_of(cell_text(row + 1, field)) || (step && year - previous != step)) return false;
        if (previous) step = year - previous;
        previous = year;
    }
    return step != 0;
}

static likeness compare_with_data(const table *shape, const ny_text_sampled *row) {
    likeness result = {0};
    bool has_years = lists_years(shape, row);
    for (uint32_t field = 0; field < shape->width; field++) {
        cell_class class = classify(cell_text(row, field));
        if (shape->classes[field] <= CELL_WORD || class < CELL_WORD) continue;
        if (class == shape->classes[field] && !has_years) result.fitting++;
        else result.clashing++;
    }
    return result;
}

static bool is_like_data(const table *shape, const ny_text_sampled *row) {
    likeness cells = compare_with_data(shape, row);
    return cells.fitting > cells.clashing;
}

static bool is_full(const table *shape, const ny_text_sampled *row) {
    return 4 * row->filled >= 3 * shape->used_count && row->record.count > shape->width / 2;
}

static bool is_comment(const table *shape, const ny_text_sampled *row) {
    if (row->record.count == 1 && shape->width > 1 && ny_text_starts_with(row->record.text, "#")) return true;
    if (!ny_text_record_is_comment(&row->record)) return false;
    bool is_last = row + 1 == shape->rows + shape->row_count;
    return row->record.count != shape->width || row->record.count == 1 || is_last || !is_like_data(shape, row + 1);
}

static bool recurs_below(const table *shape, const ny_text_sampled *row, uint32_t field) {
    ny_slice text = cell_text(row, field);
    for (const ny_text_sampled *below = row + 1; text.size && below < shape->rows + shape->row_count; below++)
        if (ny_slice_equal(cell_text(below, field), text) && !ny_slice_equal(below->record.text, row->record.text))
            return true;
    return false;
}

/* Whether `later` has the better claim to be the header, which makes `earlier` a title. */
static bool outranks(const table *shape, const ny_text_sampled *later, const ny_text_sampled *earlier) {
    uint32_t claimed = earlier->filled;
    bool lacks_only_first = earlier->record.count == claimed + 1 && cell_text(earlier, 0).size == 0;
    if (lacks_only_first && earlier->record.count == shape->width && !later->follows_blank && shape->width > 2)
        claimed++; /* Data frames leave their index unnamed. */
    bool heads_all_typed = shape->typed_count && compare_with_data(shape, later).clashing == shape->typed_count;
    if (heads_all_typed && later->follows_blank && later->filled >= claimed) return true;
    if (later->filled <= claimed) return false;
    if (shape->typed_count == 0 && lacks_only_first) return false;
    return claimed == 1 || 2 * claimed < shape->used_count || heads_all_typed;
}

/* A first line like "Exported,2026-01-31" is no data if a blank line and a row of names follow its group. */
static bool precedes_fresh_start(const table *shape, const ny_text_sampled *row) {
    for (const ny_text_sampled *later = row + 1; later < shape->rows + NY_MIN(shape->row_count, 12); later++) {
        if (!later->follows_blank) continue;
        return later->filled >= shape->used_count && !ny_slice_equal(later->record.text, shape->rows->record.text) &&
               compare_with_data(shape, later).clashing == shape->typed_count;
    }
    return false;
}

static const ny_text_sampled *find_by_shape(const table *shape) {
    const ny_text_sampled *best = NULL;
    for (const ny_text_sampled *row = shape->rows; row < shape->rows + NY_MIN(shape->row_count, HEADER_ROWS_MAX);
         row++) {
        if (is_comment(shape, row)) continue;
        if (!is_like_data(shape, row)) {
            if (!best || outranks(shape, row, best)) best = row;
            continue;
        }
        bool has_names = best && best->filled > 1 && is_full(shape, best);
        if (has_names || (is_full(shape, row) && !precedes_fresh_start(shape, row))) break;
    }
    if (best && best->record.count == 1 && shape->width > 1) return NULL;
    if (best && shape->typed_count && compare_with_data(shape, best).clashing == 0 &&
        best + 1 < shape->rows + shape->row_count) {
        /* No name stands over a typed column, so this may be data with missing values. */
        for (uint32_t field = 0; field < shape->width; field++)
            if (shape->classes[field] > CELL_WORD && classify(cell_text(best, field)) == CELL_MARKER) return NULL;
    }
    return best;
}

static uint32_t count_known(const table *shape, const ny_text_sampled *row) {
    uint32_t count = 0;
    for (uint32_t field = 0; field < NY_MIN(row->record.count, 64); field++)
        count += ny_text_is_known_name(cell_text(row, field), shape->options);
    return count;
}

/* The row with the most known names. One match alone could be a value, so it needs support. */
static const ny_text_sampled *find_by_names(const table *shape, const ny_text_sampled *by_shape) {
    uint32_t most = by_shape ? count_known(shape, by_shape) : 0;
    const ny_text_sampled *best = most ? by_shape : NULL;
    bool saw_full = false;
    for (const ny_text_sampled *row = shape->rows; row < shape->rows + NY_MIN(shape->row_count, HEADER_ROWS_MAX);
         row++) {
        if (!is_full(shape, row) || is_comment(shape, row)) continue;
        uint32_t count = count_known(shape, row);
        if (count > most && (count > 1 || !saw_full || compare_with_data(shape, row).clashing > 0)) {
            most = count;
            best = row;
        }
        saw_full = true;
    }
    return best;
}

/* Short like kg, or with a sign in it like km/h and (years). */
static bool looks_like_unit(ny_slice text) {
    size_t letters = 0;
    for (size_t i = 0; i < text.size; i++) letters += ny_text_is_letter(text.data[i]) || text.data[i] == ' ';
    return text.size <= 3 || letters < text.size;
}

/* A row with a key is data, however bad. The names given are the key's, or a table's with the key first. */
static bool has_key(const table *shape, const ny_text_sampled *row) {
    ny_text_options key = *shape->options;
    if (key.table_exists) key.known_count = NY_MIN(key.known_count, 1);
    for (uint32_t field = 0; field < row->record.count; field++) {
        ny_slice text = cell_text(row, field);
        if (text.size == 0 || text.data[0] == '-' || text.data[0] == '(' || text.data[0] == '[') continue;
        if (ny_text_is_known_name(cell_text(row - 1, field), &key)) return true;
    }
    return false;
}

/* A row that is full, or has text where the data has, may be data with odd values, so its units must be plain.  */
static bool is_units_row(const table *shape, const ny_text_sampled *row) {
    if (row + 1 >= shape->rows + shape->row_count || row->follows_blank || row->record.count > shape->width ||
        shape->width == 1 || shape->typed_count == 0 || has_key(shape, row))
        return false;
    uint32_t over_words = 0, plain_units = 0;
    for (uint32_t field = 0; field < shape->width; field++) {
        ny_slice text = cell_text(row, field);
        if (text.size == 0 || ny_text_is_word(text, "-")) continue;
        if (classify(text) != CELL_WORD || ny_text_is_digit(text.data[0]) || text.size > UNIT_BYTES_MAX ||
            recurs_below(shape, row, field))
            return false;
        if (shape->classes[field] <= CELL_WORD) over_words++;
        else plain_units += looks_like_unit(text);
    }
    return (over_words == 0 && row->filled < shape->used_count) ||
           (plain_units >= 2 && plain_units == shape->typed_count);
}

static bool needs_groups(const ny_text_sampled *names) {
    for (uint32_t field = 0; field < NY_MIN(names->record.count, 256); field++) {
        ny_slice name = cell_text(names, field);
        if (name.size == 0 && cell_text(names - 1, field).size) return names[-1].filled > 1;
        for (uint32_t earlier = 0; name.size && earlier < field; earlier++)
            if (ny_slice_equal(name, cell_text(names, earlier))) return names[-1].filled > 1;
    }
    return false;
}

/* Where all columns are text, only a value that comes again shows that the first row is data. */
static bool is_text_data(const table *shape, const ny_text_sampled *row) {
    for (uint32_t field = 0; shape->typed_count == 0 && field < row->record.count; field++)
        if (recurs_below(shape, row, field)) return true;
    return false;
}

static const ny_text_sampled *find_first_data(const table *shape) {
    for (const ny_text_sampled *row = shape->rows; row < shape->rows + shape->row_count; row++) {
        bool is_title = row->record.count == 1 && shape->width > 1 && classify(cell_text(row, 0)) == CELL_WORD;
        if (!is_comment(shape, row) && (!is_title || shape->options->no_header)) return row;
    }
    return shape->rows;
}

static ny_text_header find_in_table(const table *shape) {
    if (shape->options->header_line) return (ny_text_header){.names = shape->rows};
    const ny_text_sampled *by_shape = shape->options->no_header ? NULL : find_by_shape(shape);
    const ny_text_sampled *by_names = shape->options->no_header ? NULL : find_by_names(shape, by_shape);
    const ny_text_sampled *names = by_names ? by_names : by_shape;
    if (!names || (!by_names && is_text_data(shape, names)))
        return (ny_text_header){.first_data = find_first_data(shape)};
    ny_text_header header = {.names = names, .is_assumed = !by_names && compare_with_data(shape, names).clashing == 0};
    if (is_units_row(shape, names + 1)) header.units = names + 1;
    if (names > shape->rows && !names->follows_blank && !is_comment(shape, names - 1) && needs_groups(names))
        header.groups = names - 1;
    return header;
}

ny_text_header ny_text_header_find(const ny_text_sample *sample, const ny_text_options *options) {
    table shape = {.rows = sample->rows.items,
                   .row_count = sample->rows.count,
                   .width = sample->usual_count,
                   .classes = NY_NEW_ARRAY(cell_class, sample->usual_count),
                   .options = options};
    classify_columns(&shape);
    ny_text_header header = find_in_table(&shape);
    free(shape.classes);
    return header;
}
