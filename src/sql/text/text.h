/* From a user's CSV, TSV or JSON Lines file to typed vectors, in bounded memory. A file is read twice:
 *
 *     ny_text_open -> ny_text_survey -> [ny_text_guess_type] -> ny_text_bind for each wanted column -> ny_text_read...
 *
 * The survey is needed for an existing table too: it settles each column's decimal mark and date order. Between the
 * passes a file holds no large buffer, so many may be open. One thread at a time may use a file. Messages name lines,
 * columns, values and flags, and the caller adds the file's name. */
#pragma once

#include "column/vector.h"

typedef enum { NY_TEXT_GUESS, NY_TEXT_CSV, NY_TEXT_JSON, NY_TEXT_PARQUET } ny_text_format;
typedef enum { NY_ORDER_GUESS, NY_ORDER_DMY, NY_ORDER_MDY, NY_ORDER_YMD } ny_date_order;

/* All zeros guesses everything. What the pointers lead to must outlive the file. */
typedef struct {
    ny_text_format format;    /* --format csv|json */
    char delimiter;           /* --delimiter; an ASCII character */
    bool no_quotes;           /* --no-quotes: a quotation mark is a character like any other */
    const char *encoding;     /* --encoding; any name that iconv knows */
    uint64_t header_line;     /* --header-line, from 1 */
    bool no_header;           /* --no-header; columns take `known_names` in order, or column1, column2... */
    uint64_t skip_footer;     /* --skip-footer: this many lines at the end, not counting blank ones after them */
    bool keep_footer;         /* --keep-footer: never take the last lines for notes or totals */
    bool fill_short_rows;     /* --fill-short-rows: missing cells at the end of a row are NULL */
    bool keep_spaces;         /* --keep-spaces: do not trim text cells that are not in quotes */
    char decimal;             /* --decimal: '.' or ',' */
    ny_date_order date_order; /* --date-order dmy|mdy|ymd */
    const char *timezone;     /* --timezone, for times without an offset: Europe/Berlin or +01:00 */
    const char *const *nulls; /* --null, repeatable: exactly these mean NULL, in every column. --null '' means none. */
    uint32_t null_count;
    bool round;    /* --round */
    bool all_text; /* --all-text: guess STRING for every column, and keep each cell as written */

    const char *const *known_names; /* The columns of the target table, or else the names given to --key. */
    uint32_t known_count;
    bool table_exists;          /* `known_names` are all the columns of a table. */
    const char *temp_directory; /* For the copy of a pipe. NULL is $TMPDIR or /tmp. */
    /* Called about once a megabyte in each pass, with bytes of the file as stored. False stops with NY_ABORTED. */
    bool (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    void *progress_context;
} ny_text_options;

typedef struct ny_text_file ny_text_file;

/* Opens `path` ("-" is standard input) and finds its compression, encoding and format. The options are copied.
 * Spreadsheets, archives and other binary files fail with a message that says what they are. */
NY_MUST_USE ny_code ny_text_open(const char *path, const ny_text_options *options, ny_text_file **out,
                                 ny_status *status);
void ny_text_close(ny_text_file *file); /* Accepts NULL. */

/* For NY_TEXT_PARQUET, only ny_text_plain_path and ny_text_close may follow. */
ny_text_format ny_text_file_format(const ny_text_file *file);
/* A path to a regular file with the Parquet bytes, also when they came through a pipe or gzipped. Valid until close. */
const char *ny_text_plain_path(const ny_text_file *file);

/* The first pass: finds the layout and the columns, and looks at every cell. Bad rows do not fail it,
 * unless they leave it no column. */
NY_MUST_USE ny_code ny_text_survey(ny_text_file *file, ny_status *status);

typedef struct {
    const char *name;     /* Trimmed, not empty, at most NY_NAME_BYTES_MAX, and distinct whatever the ASCII case. */
    bool is_named;        /* False when the file gave no name and `name` is "column" and the position. */
    uint64_t value_count; /* Cells that are not empty, null or absent. */
} ny_text_column;
/* After the survey. Columns with neither a name nor a value are left out, with a note. */
uint32_t ny_text_column_count(const ny_text_file *file);
const ny_text_column *ny_text_column_at(const ny_text_file *file, uint32_t column);
uint64_t ny_text_row_count(const ny_text_file *file); /* Rows that the survey saw, the bad ones included. */

/* True when two names differ only in case, spaces and punctuation. */
bool ny_text_names_match(const char *a, const char *b);

/* One column of one surveyed file. */
typedef struct {
    ny_text_file *file;
    uint32_t column;
} ny_text_source;
/* A type that holds every value of all the sources, with room to spare. A key is never BOOL or DOUBLE. */
ny_type ny_text_guess_type(const ny_text_source *sources, uint32_t count, bool is_key);

/* Asks for a column as `type`. Fails, naming a line, a value and the flag, when its spelling is ambiguous. Where
 * `never_null` (a key or a NOT NULL column), an empty cell of a text column is the empty string if it was quoted,
 * NA is a word, and a row with a NULL is rejected. */
NY_MUST_USE ny_code ny_text_bind(ny_text_file *file, uint32_t column, ny_type type, bool never_null, ny_status *status);

typedef struct {
    uint64_t line;
    const char *message; /* line 7, column 'qty': '2.6' is not a whole number; pass --round to round it */
    ny_slice text;       /* The record as written, in UTF-8, without its line end. */
} ny_text_reject;

typedef struct {
    ny_vector values;    /* Empty for a column that is not bound. NULL cells hold zero or no bytes. */
    const uint64_t *set; /* 0 where a JSON object lacks the key (the cell is then NULL). NULL when every row has it. */
} ny_text_cells;

/* Borrowed until the next call. Rejected rows are not among the cells. */
typedef struct {
    bool at_end; /* Then there are no rows and no rejects. Before that, either may be none. */
    uint32_t row_count;
    const ny_text_cells *columns;  /* One for each of the file's columns. */
    const uint64_t *lines;         /* Where each row starts. */
    const ny_text_reject *rejects; /* By ascending line. */
    uint32_t reject_count;
} ny_text_rows;

/* The second pass: up to a few thousand rows or a few megabytes at a time. */
NY_MUST_USE ny_code ny_text_read(ny_text_file *file, ny_text_rows *out, ny_status *status);
/* Makes the next read start from the first row again. No column is bound afterwards. */
void ny_text_rewind(ny_text_file *file);
/* Whether the survey only guessed that some line is no row: a title, a comment, a row of units or a footer. */
bool ny_text_has_doubtful_lines(const ny_text_file *file);
/* Makes the pass after a rewind read only those lines, as rows. Cells that they lack are empty. */
void ny_text_select_doubtful_lines(ny_text_file *file);

/* Physical lines by their fate; complete when a read has reached the end. They add up to the lines of the file. */
typedef struct {
    uint64_t header, data, skipped, rejected;
} ny_text_lines;
ny_text_lines ny_text_line_counts(const ny_text_file *file);

/* Every guess and every skipped line so far, as sentences to print. Opening, the survey and binding add to them. */
uint32_t ny_text_note_count(const ny_text_file *file);
const char *ny_text_note(const ny_text_file *file, uint32_t index);
