/* Reads bytes as an import would, and writes down what came of them. */
#pragma once

#include "sql/text/text.h"

/* Release with text_outcome_free. */
typedef struct {
    ny_buffer columns; /* id BIGINT|name STRING */
    ny_buffer rows;    /* A line each: 1|Ann, with NULL for NULL and ABSENT for a missing key. */
    ny_buffer lines;   /* Where each row starts: 2 3 5 */
    ny_buffer errors;  /* A line for each reject, and for a failure. */
    ny_buffer notes;
    ny_text_lines counts;
    uint64_t row_count;
    bool failed;
} text_outcome;

/* `types` has a type for each column of an existing table, or is NULL to guess them. */
text_outcome text_load_path(const char *path, const ny_text_options *options, const ny_type *types);
text_outcome text_load(ny_slice bytes, const ny_text_options *options, const ny_type *types);
void text_outcome_free(text_outcome *outcome);

char *text_memory_file(ny_slice bytes, int *descriptor); /* Returns its path, to free. */
uint64_t text_count_lines(ny_slice utf8);
/* Loads any bytes, and asserts that the rows are UTF-8 and, if the bytes are too, that every line is accounted for. */
void text_check_any(ny_slice bytes, const ny_text_options *options);

/* NULL fields are not checked, except that without `error` nothing may go wrong. */
typedef struct {
    const char *name, *input;
    const char *columns, *rows, *lines; /* In full. */
    const char *error, *note;           /* In part. */
    ny_text_options options;
    ny_type types[3];
} text_case;
/* Prints each case that goes otherwise, and returns how many did. */
size_t text_run_cases(const text_case *cases, size_t count);
