/* The engine's casts round and cut, so they are used only to widen. Any other column is fetched as text and converted
 * strictly, cell by cell. */
#include "sql/import/parquet.h"

#include <inttypes.h>

#include "column/format.h"
#include "sql/import/widening.h"
#include "sql/text/iso.h"

/* The one form in which the engine gives INT96 both its range and its nanoseconds. */
#define INT96_TYPE "STRUCT(date DATE, \"time\" TIME_NS)"

typedef enum {
    FORM_EXACT,       /* `type` holds every value. */
    FORM_NANOSECONDS, /* A timestamp that may be finer than ours. */
    FORM_INT96,
    FORM_NESTED,
    FORM_OTHER, /* UUID, TIME, INTERVAL and so on. */
    FORM_UNREADABLE,
} column_form;

typedef struct {
    const char *name, *type_name;
    ny_type type;
    column_form form;
    const char *note;
    bool is_bound, is_parsed;
    ny_type bound_type;
    ny_vector parsed, kept;
} parquet_column;

struct ny_parquet {
    ny_engine *engine;
    bool round;
    ny_arena arena;
    const char *path_literal;
    parquet_column *columns;
    uint32_t column_count;
    uint64_t row_count;

    ny_result *result;
    uint64_t read_rows;
    ny_text_cells *cells;
    NY_ARRAY(uint64_t) lines;
    NY_ARRAY(const char *) faults; /* For each row, why it is rejected, or NULL. */
    NY_ARRAY(ny_text_reject) rejects;
    ny_arena batch_arena;
};

/* The engine takes a path for a pattern, a URL or a home directory if it can. */
void ny_parquet_put_path(ny_buffer *sql, const char *path) {
    ny_buffer pattern = {0};
    if (path[0] != '/') ny_put_text(&pattern, "./");
    for (const char *at = path; *at; at++) ny_put_format(&pattern, strchr("*?[", *at) ? "[%c]" : "%c", *at);
    ny_sql_put_string(sql, ny_buffer_slice(&pattern));
    ny_buffer_free(&pattern);
}

static const char *make_path_literal(const char *path, ny_arena *arena) {
    ny_buffer literal = {0};
    ny_parquet_put_path(&literal, path);
    const char *text = ny_arena_text(arena, literal.data, literal.size);
    ny_buffer_free(&literal);
    return text;
}

static ny_code start_query(ny_parquet *parquet, const char *list, const char *function, const char *tail,
                           ny_status *status) {
    ny_result_close(parquet->result);
    parquet->result = NULL;
    char *sql = ny_format("SELECT %s FROM %s(%s%s", list, function, parquet->path_literal, tail);
    ny_code code = ny_engine_query(parquet->engine, sql, 0, &parquet->result, status);
    free(sql);
    char *excerpt = code == NY_OK ? NULL : strstr(status->message, "\n\nLINE "); /* Of SQL that the user never saw. */
    if (excerpt) *excerpt = '\0';
    return code;
}

#define READ_OPTIONS ", hive_partitioning = false, int96_as = 'struct')"

static parquet_column describe_column(const ny_result_column *column, ny_arena *arena) {
    parquet_column out = {.name = ny_arena_text(arena, column->name, strlen(column->name)),
                          .type_name = ny_arena_text(arena, column->type_name, strlen(column->type_name)),
                          .type = column->type};
    if (strcmp(out.type_name, INT96_TYPE) == 0) out.form = FORM_INT96;
    else if (strcmp(out.type_name, "TIMESTAMP_NS") == 0 || strcmp(out.type_name, "TIMESTAMPTZ_NS") == 0)
        out.form = FORM_NANOSECONDS;
    else if (column->fit == NY_FIT_EXACT) out.form = FORM_EXACT;
    else out.form = column->show == NY_SHOW_NESTED ? FORM_NESTED : FORM_OTHER;
    if (out.form == FORM_INT96 || out.form == FORM_NANOSECONDS) out.type = (ny_type){.kind = NY_UNIXTIME_MICROS};
    return out;
}

static ny_code read_columns(ny_parquet *parquet, ny_status *status) {
    ny_code code = start_query(parquet, "*", "read_parquet", READ_OPTIONS " LIMIT 0", status);
    if (code != NY_OK) return code;
    parquet->column_count = ny_result_column_count(parquet->result);
    parquet->columns = NY_NEW_ARRAY(parquet_column, parquet->column_count);
    parquet->cells = NY_NEW_ARRAY(ny_text_cells, parquet->column_count);
    for (uint32_t i = 0; i < parquet->column_count; i++)
        parquet->columns[i] = describe_column(&ny_result_columns(parquet->result)[i], &parquet->arena);
    return NY_OK;
}

/* Of a field inside a nested column only the innermost name is known, so every such column that could be it is marked.
 */
static void mark_unreadable(ny_parquet *parquet, ny_slice name) {
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        parquet_column *column = &parquet->columns[i];
        if (column->type.kind != NY_DOUBLE || !ny_slice_equal(name, ny_slice_of(column->name))) continue;
        if (column->form == FORM_UNREADABLE) break;
        column->form = FORM_UNREADABLE;
        return;
    }
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        parquet_column *column = &parquet->columns[i];
        if (column->form == FORM_NESTED && strstr(column->type_name, "DOUBLE")) column->form = FORM_UNREADABLE;
    }
}

/* The engine reads a decimal of over 38 digits as a DOUBLE. */
static ny_code find_wide_decimals(ny_parquet *parquet, ny_status *status) {
    ny_code code = start_query(parquet, "name", "parquet_schema", ") WHERE precision > 38", status);
    for (ny_rows rows; code == NY_OK;) {
        code = ny_result_next(parquet->result, NY_FETCH_TEXT, &rows, status);
        if (code != NY_OK || rows.count == 0) break;
        for (uint32_t row = 0; row < rows.count; row++)
            mark_unreadable(parquet, ny_vector_bytes(&rows.columns[0], row));
    }
    return code;
}

static ny_code read_row_count(ny_parquet *parquet, ny_status *status) {
    ny_rows rows = {0};
    ny_code code = start_query(parquet, "CAST(num_rows AS BIGINT)", "parquet_file_metadata", ")", status);
    if (code == NY_OK) code = ny_result_next(parquet->result, NY_FETCH_VALUES, &rows, status);
    if (code == NY_OK && rows.count > 0) parquet->row_count = (uint64_t)ny_vector_get(&rows.columns[0], 0).integer;
    return code;
}

ny_code ny_parquet_open(ny_engine *engine, const char *path, bool round, ny_parquet **out, ny_status *status) {
    ny_parquet *parquet = NY_NEW(ny_parquet);
    parquet->engine = engine;
    parquet->round = round;
    parquet->path_literal = make_path_literal(path, &parquet->arena);
    ny_code code = read_columns(parquet, status);
    if (code != NY_OK && code != NY_ABORTED) ny_status_prefix(status, "cannot read it as Parquet");
    if (code == NY_OK) code = find_wide_decimals(parquet, status);
    if (code == NY_OK) code = read_row_count(parquet, status);
    ny_parquet_rewind(parquet);
    if (code != NY_OK) ny_parquet_close(parquet);
    *out = code == NY_OK ? parquet : NULL;
    return code;
}

void ny_parquet_rewind(ny_parquet *parquet) {
    ny_result_close(parquet->result);
    parquet->result = NULL;
    parquet->read_rows = 0;
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        parquet->columns[i].is_bound = false;
        ny_vector_free(&parquet->columns[i].parsed);
        ny_vector_free(&parquet->columns[i].kept);
    }
    free(parquet->lines.items);
    free((void *)parquet->faults.items);
    free(parquet->rejects.items);
    memset(&parquet->lines, 0, sizeof parquet->lines);
    memset(&parquet->faults, 0, sizeof parquet->faults);
    memset(&parquet->rejects, 0, sizeof parquet->rejects);
    ny_arena_free(&parquet->batch_arena);
}

void ny_parquet_close(ny_parquet *parquet) {
    if (!parquet) return;
    ny_parquet_rewind(parquet);
    ny_arena_free(&parquet->arena);
    free(parquet->columns);
    free(parquet->cells);
    free(parquet);
}

uint64_t ny_parquet_row_count(const ny_parquet *parquet) {
    return parquet->row_count;
}

uint32_t ny_parquet_column_count(const ny_parquet *parquet) {
    return parquet->column_count;
}

const char *ny_parquet_name(const ny_parquet *parquet, uint32_t column) {
    return parquet->columns[column].name;
}

ny_type ny_parquet_type(const ny_parquet *parquet, uint32_t column) {
    return parquet->columns[column].type;
}

const char *ny_parquet_note(const ny_parquet *parquet, uint32_t column) {
    return parquet->columns[column].note;
}

static bool holds_bytes(ny_type type) {
    return ny_type_physical(type) == NY_BYTES;
}

ny_code ny_parquet_bind(ny_parquet *parquet, uint32_t number, ny_type type, ny_status *status) {
    parquet_column *column = &parquet->columns[number];
    if (column->form == FORM_UNREADABLE)
        return ny_fail(
            status, NY_NOT_SUPPORTED,
            "column %s has decimals of over 38 digits, which cannot be read exactly; --skip-column leaves it out",
            ny_quote_text(column->name).text);
    column->is_bound = true;
    column->bound_type = type;
    bool fits = ny_type_holds(type, column->type) || (type.kind == NY_BINARY && holds_bytes(column->type));
    column->is_parsed = column->form != FORM_EXACT || !fits;
    column->parsed.physical = column->kept.physical = ny_type_physical(type);
    column->note = NULL;
    if (holds_bytes(type) && (column->form == FORM_NESTED || column->form == FORM_OTHER)) {
        char *note = ny_format("column %s is of type %s, and is stored as %s", ny_quote_text(column->name).text,
                               column->type_name, column->form == FORM_NESTED ? "JSON text" : "text");
        column->note = ny_arena_text(&parquet->arena, note, strlen(note));
        free(note);
    }
    return NY_OK;
}

static void put_cast(ny_buffer *sql, const char *function, const char *expression, ny_type type) {
    ny_put_format(sql, "%s(%s AS ", function, expression);
    ny_sql_put_type(sql, type);
    ny_put_text(sql, ")");
}

static void put_expression(ny_buffer *sql, const parquet_column *column, uint32_t number, bool round) {
    char *value = ny_format("#%u", number + 1);
    char *text = column->form == FORM_INT96    ? ny_format("((%s).date || ' ' || (%s).\"time\")", value, value)
                 : column->form == FORM_NESTED ? ny_format("CAST(to_json(%s) AS VARCHAR)", value)
                                               : ny_format("CAST(%s AS VARCHAR)", value);
    ny_type target = column->bound_type;
    bool keeps_bytes = column->form == FORM_EXACT && holds_bytes(column->type);
    if (keeps_bytes || (!column->is_parsed && ny_type_equal(target, column->type))) {
        ny_put_text(sql, value);
    } else if (!column->is_parsed) {
        put_cast(sql, "CAST", value, target);
    } else if (round && !holds_bytes(target) && target.kind != NY_BOOL && target.kind != NY_DATE) {
        ny_put_text(sql, "coalesce(CAST(");
        put_cast(sql, "TRY_CAST", text, target);
        if (target.kind == NY_UNIXTIME_MICROS) /* This cast cuts. */
            ny_put_format(sql, " + to_microseconds(CAST(regexp_matches(%s, '[.][0-9]{6}[5-9]') AS INT))", text);
        ny_put_format(sql, " AS VARCHAR), %s)", text);
    } else {
        ny_put_text(sql, text);
    }
    free(value);
    free(text);
}

static ny_code start_reading(ny_parquet *parquet, ny_status *status) {
    ny_buffer list = {0};
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        if (!parquet->columns[i].is_bound) continue;
        if (list.size) ny_put_text(&list, ", ");
        put_expression(&list, &parquet->columns[i], i, parquet->round);
    }
    ny_code code =
        start_query(parquet, list.size ? ny_buffer_text(&list) : "true", "read_parquet", READ_OPTIONS, status);
    ny_buffer_free(&list);
    return code;
}

static const char *describe_fault(ny_parquet *parquet, const parquet_column *column, uint32_t row,
                                  const ny_status *cause) {
    bool is_fine_time = column->form == FORM_NANOSECONDS || column->form == FORM_INT96;
    char *message = ny_format(
        "row %" PRIu64 ", column %s: %s%s", parquet->lines.items[row], ny_quote_text(column->name).text, cause->message,
        is_fine_time ? "; --round rounds it, and a column made with --type NAME=string keeps it" : "");
    const char *kept = ny_arena_text(&parquet->batch_arena, message, strlen(message));
    free(message);
    return kept;
}

static void parse_cells(ny_parquet *parquet, parquet_column *column, const ny_vector *texts) {
    ny_vector_clear(&column->parsed);
    for (uint32_t row = 0; row < texts->count; row++) {
        ny_value value = {.is_null = true};
        ny_status cause;
        if (!ny_vector_is_null(texts, row) && !parquet->faults.items[row] &&
            ny_text_parse_iso(ny_vector_bytes(texts, row), column->bound_type, &parquet->batch_arena, &value, &cause) !=
                NY_OK) {
            parquet->faults.items[row] = describe_fault(parquet, column, row, &cause);
            value = (ny_value){.is_null = true};
        }
        ny_vector_append_value(&column->parsed, value);
    }
}

/* Moves the rows with faults from the cells to the rejects, and returns how many rows are left. */
static uint32_t separate_rejects(ny_parquet *parquet, uint32_t count) {
    parquet->rejects.count = 0;
    for (uint32_t row = 0; row < count; row++)
        if (parquet->faults.items[row])
            NY_PUSH(parquet->rejects,
                    (ny_text_reject){.line = parquet->lines.items[row], .message = parquet->faults.items[row]});
    if (parquet->rejects.count == 0) return count;

    uint32_t *good = ny_arena_alloc(&parquet->batch_arena, count * sizeof *good), good_count = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (parquet->faults.items[row]) continue;
        parquet->lines.items[good_count] = parquet->lines.items[row];
        good[good_count++] = row;
    }
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        parquet_column *column = &parquet->columns[i];
        if (!column->is_bound) continue;
        ny_vector_clear(&column->kept);
        ny_vector_append_rows(&column->kept, &parquet->cells[i].values, good, good_count);
        parquet->cells[i].values = column->kept;
    }
    return good_count;
}

ny_code ny_parquet_read(ny_parquet *parquet, ny_text_rows *out, ny_status *status) {
    ny_rows rows = {0};
    ny_code code = parquet->result ? NY_OK : start_reading(parquet, status);
    if (code == NY_OK) code = ny_result_next(parquet->result, NY_FETCH_VALUES, &rows, status);
    *out = (ny_text_rows){.at_end = rows.count == 0};
    if (code != NY_OK || out->at_end) return code;

    ny_arena_free(&parquet->batch_arena);
    NY_RESERVE(parquet->lines, rows.count);
    NY_RESERVE(parquet->faults, rows.count);
    for (uint32_t row = 0; row < rows.count; row++) parquet->lines.items[row] = parquet->read_rows + row + 1;
    memset((void *)parquet->faults.items, 0, rows.count * sizeof(const char *));
    parquet->read_rows += rows.count;
    const ny_vector *fetched = rows.columns;
    for (uint32_t i = 0; i < parquet->column_count; i++) {
        parquet_column *column = &parquet->columns[i];
        if (!column->is_bound) continue;
        if (column->is_parsed) parse_cells(parquet, column, fetched);
        parquet->cells[i].values = column->is_parsed ? column->parsed : *fetched;
        fetched++;
    }
    out->row_count = separate_rejects(parquet, rows.count);
    out->columns = parquet->cells;
    out->lines = parquet->lines.items;
    out->rejects = parquet->rejects.items;
    out->reject_count = (uint32_t)parquet->rejects.count;
    return NY_OK;
}
