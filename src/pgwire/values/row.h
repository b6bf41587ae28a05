/* A result's columns and rows as RowDescription and DataRow. `formats` is a list that fits the columns. */
#pragma once

#include "pgwire/error.h"
#include "pgwire/values/cell.h"

typedef struct {
    const char *name;
    ny_pg_type type;
    int32_t modifier;
    ny_type stored;  /* Of its vectors, unless they hold text. */
    bool is_printed; /* They hold what the engine prints. */
} ny_pg_column;

typedef struct {
    ny_pg_column *items;
    ny_fetch_form *forms; /* How each is to be fetched. */
    uint32_t count;
} ny_pg_columns;

/* *out lives in the arena. Fails if the protocol cannot count them. */
NY_MUST_USE bool ny_pg_columns_create(const ny_result_column *columns, uint32_t count, ny_arena *arena,
                                      ny_pg_columns *out, ny_pg_error *error);
uint64_t ny_pg_columns_shape(const ny_pg_columns *columns); /* A hash of their types, never 0. */

void ny_pg_put_row_description(ny_buffer *out, const ny_pg_columns *columns, ny_slice formats);
/* Appends nothing if it fails. */
NY_MUST_USE bool ny_pg_put_row(ny_buffer *out, const ny_pg_columns *columns, ny_slice formats, const ny_vector *vectors,
                               uint32_t row, ny_pg_scratch *scratch, ny_pg_error *error);
