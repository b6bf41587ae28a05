/* The records of COPY's three formats. */
#pragma once

#include "base/memory.h"
#include "pgwire/message.h"

typedef enum { NY_PG_COPY_TEXT, NY_PG_COPY_CSV, NY_PG_COPY_BINARY } ny_pg_copy_kind;

typedef struct {
    ny_pg_copy_kind kind;
    bool has_header;
    uint8_t delimiter, quote, escape;
    const char *null;
} ny_pg_copy_format;

enum { NY_PG_COPY_SIGNATURE_BYTES = 19 };
ny_slice ny_pg_copy_signature(void); /* What the binary format starts with, when it has no flags or extensions. */

/* Both work on a row as DataRow has it: a count of 16 bits, and that many cells. */
void ny_pg_copy_put_record(ny_buffer *out, const ny_pg_copy_format *format, ny_slice row);

typedef enum { NY_PG_COPY_ROW, NY_PG_COPY_WANTS_MORE, NY_PG_COPY_ENDS, NY_PG_COPY_IS_BAD } ny_pg_copy_step;
/* Moves `input` past one record or end mark, and puts the former in `row`. `is_all` says that no more will come. */
ny_pg_copy_step ny_pg_copy_take_record(ny_slice *input, const ny_pg_copy_format *format, bool is_all, ny_buffer *row,
                                       ny_pg_error *error);
