/* A statement's rows on standard output, as they come and in bounded memory. */
#pragma once

#include "cli/progress.h"
#include "sql/session.h"

typedef enum { NY_FORMAT_TABLE, NY_FORMAT_CSV, NY_FORMAT_JSON } ny_format_kind;

/* Prints nothing if the first rows fail. A failed write is an error, with its posix_code. */
NY_MUST_USE ny_code ny_output_rows(const ny_sql_outcome *outcome, ny_format_kind kind, ny_progress *progress,
                                   uint64_t *row_count, ny_status *status);

/* For the formats. */
typedef struct {
    const ny_result_column *columns;
    uint32_t column_count;
    uint64_t row_count; /* Before the current row. */
    ny_buffer text;     /* Written out after every few rows. */
    void *state;
} ny_printer;

typedef struct {
    ny_fetch_form form;
    void (*begin)(ny_printer *printer);
    void (*put_row)(ny_printer *printer, const ny_vector *cells, uint32_t row);
    void (*end)(ny_printer *printer, bool complete); /* Also frees the state. */
} ny_output_format;
extern const ny_output_format ny_table_format, ny_json_format;
