/* One input file of any format, read as typed vectors. Errors start with the file's name. */
#pragma once

#include "sql/duckdb/engine.h"
#include "sql/text/text.h"

typedef struct ny_parquet ny_parquet;

typedef struct {
    const char *name;
    bool is_named;
    int32_t cell; /* Its place in the import's rows, or -1 while it is not wanted. */
} ny_input_column;

typedef struct {
    const char *name; /* For messages. */
    ny_text_file *file;
    ny_parquet *parquet; /* NULL for text. */
    ny_input_column *columns;
    uint32_t column_count;
    uint64_t row_count; /* Bad rows included. */
} ny_input;

/* The caller closes *input, also after a failure. */
NY_MUST_USE ny_code ny_input_open(const char *path, const ny_text_options *options, ny_engine *engine, ny_input *input,
                                  ny_status *status);
void ny_input_close(ny_input *input);

/* These work as their ny_text namesakes do. A pass is rewind, bind, read. The engine serves one pass at a time, so an
 * input that is left before its end is rewound. */
void ny_input_rewind(ny_input *input);
NY_MUST_USE ny_code ny_input_bind(ny_input *input, uint32_t column, ny_type type, bool never_null, ny_status *status);
NY_MUST_USE ny_code ny_input_read(ny_input *input, ny_text_rows *rows, ny_status *status);
void ny_input_collect_notes(const ny_input *input, bool with_name, ny_names *notes);

const char *ny_input_unit(const ny_input *input); /* "line" or "row". */

/* The column that a user or another file calls `name`, or -1: exactly so, else in any case, else but for spaces and
 * punctuation if only one fits. The names are `stride` bytes apart. */
int ny_input_match_name(const char *const *names, size_t stride, uint32_t count, const char *name);
int ny_input_find(const ny_input *input, const char *name);

/* A type that holds the named column's values in all the inputs that have it. */
ny_type ny_inputs_choose_type(const ny_input *inputs, size_t count, const char *name, bool is_key);
