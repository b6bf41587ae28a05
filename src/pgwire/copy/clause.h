/* COPY to and from the client, as PostgreSQL spells it. */
#pragma once

#include "pgwire/copy/format.h"
#include "sql/statement/cursor.h"

typedef struct {
    bool is_inward;
    const char *query;  /* Gives the rows; or, for those that come in, their columns. */
    const char *target; /* The table and its list of columns, on one line. NULL for a query. */
    ny_pg_copy_format format;
} ny_pg_copy_clause;

/* From after the verb. Returns false, and takes nothing, for a COPY of a file. *out lives in the cursor's arena. */
bool ny_pg_copy_accept(ny_sql_cursor *cursor, ny_pg_copy_clause *out);
