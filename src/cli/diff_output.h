/* Net changes on standard output. */
#pragma once

#include "client/net_changes.h"
#include "column/format.h"

typedef enum { NY_DIFF_TEXT, NY_DIFF_JSON, NY_DIFF_CSV } ny_diff_format;

/* Start with the first two fields. */
typedef struct {
    ny_diff_format format;
    const ny_schema *schema;
    bool has_begun;
    ny_buffer text, cell, scratch;
} ny_diff_printer;

/* A failed write is an error, with its posix_code. */
NY_MUST_USE ny_code ny_diff_print(ny_diff_printer *printer, const ny_net_rows *rows, ny_status *status);
void ny_diff_printer_free(ny_diff_printer *printer);

ny_label ny_net_counts_text(ny_net_counts counts); /* "1 inserted, 2 updated, 0 deleted" */
