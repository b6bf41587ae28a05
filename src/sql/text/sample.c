#include "sql/text/sample.h"

#include "column/schema.h"
#include "sql/text/number.h"

enum { SAMPLE_ROWS = 200 };

/* On a tie the earlier wins: a comma is the likeliest to be part of a value. */
static const char delimiters[] = "\t;,|\x01\x1F";

bool ny_text_record_is_comment(const ny_text_record *record) {
    ny_slice text = record->text;
    return ny_text_starts_with(text, "# ") || ny_text_starts_with(text, "```") ||
           (record->count == 1 && ny_text_starts_with(text, "##"));
}

bool ny_text_is_number(ny_slice text) {
    ny_text_number number;
    return ny_text_parse_number(text, '.', &number) || ny_text_parse_number(text, ',', &number);
}

bool ny_text_is_known_name(ny_slice text, const ny_text_options *options) {
    char name[2 * NY_NAME_BYTES_MAX] = {0};
    if (text.size == 0 || text.size >= sizeof name) return false;
    memcpy(name, text.data, text.size);
    for (uint32_t i = 0; i < options->known_count; i++)
        if (ny_text_names_match(name, options->known_names[i])) return true;
    return false;
}

static uint32_t find_usual_count(const ny_text_sample *sample) {
    uint32_t usual = 1;
    size_t most = 0;
    for (size_t i = 0; i < sample->rows.count; i++) {
        const ny_text_record *record = &sample->rows.items[i].record;
        if (record->count == 1 || ny_text_record_is_comment(record)) continue;
        size_t same = 0;
        for (size_t j = 0; j < sample->rows.count; j++) same += sample->rows.items[j].record.count == record->count;
        if (same < most || (same == most && record->count < usual)) continue;
        most = same;
        usual = record->count;
    }
    return usual;
}

typedef struct {
    ny_slice text;
    bool is_whole;
    uint64_t line;
    ny_text_cell *cells;
} sample_source;

static ny_text_sample split_sample(sample_source from, ny_text_dialect dialect) {
    ny_text_sample sample = {.dialect = dialect};
    ny_text_record record = {.cells = from.cells};
    ny_text_horizon horizon = from.is_whole ? NY_SPLIT_AT_END : NY_SPLIT_WINDOW_FULL;
    bool follows_blank = false;
    while (sample.rows.count < SAMPLE_ROWS && ny_text_split(from.text, horizon, dialect, &sample.arena, &record)) {
        ny_text_sampled row = {record, from.line, ny_text_record_filled(&record), follows_blank};
        follows_blank = row.filled == 0;
        from.text = ny_text_after(from.text, record.size_bytes);
        from.line += record.line_count;
        if (follows_blank) continue;
        row.record.count = NY_MIN(record.count, NY_TEXT_FIELDS_MAX);
        row.record.cells = ny_arena_copy(&sample.arena, record.cells, row.record.count * sizeof *record.cells);
        NY_PUSH(sample.rows, row);
    }
    sample.usual_count = find_usual_count(&sample);
    return sample;
}

void ny_text_sample_free(ny_text_sample *sample) {
    free(sample->rows.items);
    ny_arena_free(&sample->arena);
    *sample = (ny_text_sample){0};
}

static size_t count_bad_quotes(const ny_text_sample *sample) {
    size_t count = 0;
    for (size_t i = 0; i < sample->rows.count; i++)
        count += sample->rows.items[i].record.has_stray_quote || sample->rows.items[i].record.is_unclosed;
    return count;
}

static ny_text_sample split_with_best_quoting(sample_source from, char delimiter, bool no_quotes) {
    ny_text_dialect dialect = {(uint8_t)delimiter, no_quotes ? NY_QUOTES_NONE : NY_QUOTES_DOUBLED};
    ny_text_sample doubled = split_sample(from, dialect);
    if (count_bad_quotes(&doubled) == 0 || !memmem(from.text.data, from.text.size, "\\\"", 2)) return doubled;
    dialect.quoting = NY_QUOTES_BACKSLASHED;
    ny_text_sample backslashed = split_sample(from, dialect);
    bool is_better = count_bad_quotes(&backslashed) == 0;
    ny_text_sample_free(is_better ? &doubled : &backslashed);
    return is_better ? backslashed : doubled;
}

/* The share of cells that do not look as if another delimiter would cut them. */
static double clean_share(const ny_text_record *record) {
    uint32_t clean = 0;
    for (uint32_t i = 0; i < record->count; i++) {
        ny_slice text = ny_text_cell_trimmed(record->cells[i]);
        bool has_delimiter = false;
        for (const char *at = delimiters; *at; at++) has_delimiter |= ny_text_contains(text, *at);
        clean += record->cells[i].kind == NY_CELL_QUOTED || !has_delimiter || ny_text_is_number(text);
    }
    return (double)clean / record->count;
}

/* From 0, when the delimiter makes no table, to 1, when all rows are clean and equally wide. */
static double score(const ny_text_sample *sample) {
    if (sample->rows.count == 0) return 1; /* There is nothing but this delimiter. */
    if (sample->usual_count == 1) return 0;
    double agreeing = 0, weight = 0;
    size_t seen = 0, usual = 0, divided = 0, undivided = 0, undivided_at_end = 0;
    bool first_is_divided = false;
    for (size_t i = 0; i < sample->rows.count; i++) {
        const ny_text_record *record = &sample->rows.items[i].record;
        if (ny_text_record_is_comment(record) && record->count != sample->usual_count) continue;
        if (seen++ == 0) first_is_divided = record->count > 1;
        weight += divided || record->count > 1 ? 1 : 0.3; /* A title is no fault. */
        if (record->count == 1) {
            undivided_at_end += divided > 0;
            continue;
        }
        divided++;
        undivided += undivided_at_end;
        undivided_at_end = 0;
        bool is_usual = record->count == sample->usual_count;
        usual += is_usual;
        agreeing += (is_usual ? 1 : 0.5) * (record->has_stray_quote ? 0.5 : 0.5 + 0.5 * clean_share(record));
    }
    bool is_table = first_is_divided || (usual >= 2 && divided > 2 * undivided && 3 * divided > undivided_at_end);
    return is_table ? agreeing / weight : 0;
}

/* Whether an undivided first line names one column whose values, like 1,5 or Smith, John, only seem divided. */
static bool is_one_column(const ny_text_sample *sample, const ny_text_options *options) {
    const ny_text_sampled *rows = sample->rows.items;
    if (sample->rows.count < 2 || rows[0].record.count > 1 || ny_text_record_is_comment(&rows[0].record) ||
        rows[1].follows_blank || sample->dialect.delimiter != ',')
        return false;
    bool all_numbers = true, all_prose = true;
    for (size_t i = 1; i < sample->rows.count; i++) {
        const ny_text_record *record = &rows[i].record;
        if (record->count == 1) continue;
        all_numbers = all_numbers && ny_text_is_number(ny_text_trim(record->text));
        for (uint32_t field = 0; field < record->count; field++) {
            ny_text_cell cell = record->cells[field];
            if (i == 1 && ny_text_is_known_name(ny_text_cell_trimmed(cell), options)) return false;
            all_prose = all_prose && (field == 0 || ny_text_starts_with(ny_text_cell_raw(cell), " ")) &&
                        !ny_text_is_number(ny_text_cell_trimmed(cell));
        }
    }
    return all_numbers || all_prose || ny_text_is_known_name(ny_text_cell_trimmed(rows[0].record.cells[0]), options);
}

void ny_text_sample_take(ny_slice window, bool is_whole, uint64_t line, char delimiter, const ny_text_options *options,
                         ny_text_sample *out) {
    sample_source from = {window, is_whole, line,
                          ny_alloc(NY_MIN(window.size + 1, NY_TEXT_FIELDS_MAX) * sizeof(ny_text_cell))};
    char best = '\n';
    double best_score = 0;
    for (const char *candidate = delimiters; *candidate && !delimiter; candidate++) {
        if (!ny_text_contains(window, *candidate)) continue;
        ny_text_sample sample = split_with_best_quoting(from, *candidate, options->no_quotes);
        double points = is_one_column(&sample, options) ? 0 : score(&sample);
        ny_text_sample_free(&sample);
        if (points <= best_score) continue;
        best = *candidate;
        best_score = points;
    }
    if (delimiter) best = delimiter;
    *out = split_with_best_quoting(from, best, options->no_quotes);
    free(from.cells);
}
