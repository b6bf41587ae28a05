/* The query engine: runs DuckDB's SQL over a client's tables. One thread uses an engine and its one open result, except
 * where a function says otherwise. */
#pragma once

#include "client/client.h"
#include "sql/duckdb/names.h"
#include "sql/duckdb/parameter.h"
#include "sql/duckdb/tokens.h"

typedef struct ny_engine ny_engine;
typedef struct ny_result ny_result;

/* Costs nothing until the first statement. Borrows `client`; with NULL there are no tables and nothing spills. */
ny_engine *ny_engine_open(ny_client *client);
void ny_engine_close(ny_engine *engine); /* Accepts NULL. Its result is closed. */

/* Where unqualified names are looked up; NY_DEFAULT_DATABASE at first. The caller has checked that it exists. */
void ny_engine_use_database(ny_engine *engine, const char *database);
void ny_engine_use_client(ny_engine *engine, ny_client *client); /* Between statements, for the same tables. */
/* Lowers the engine's memory below ny_client_query_memory_bytes, for a caller that needs a share itself. */
void ny_engine_limit_memory(ny_engine *engine, size_t limit_bytes);

/* Safe from any thread, and unless it is confined in a signal handler. The running statement, and every later one until
 * ny_engine_clear_interrupt, fails with NY_ABORTED. */
void ny_engine_interrupt(ny_engine *engine);
void ny_engine_clear_interrupt(ny_engine *engine);
/* Called about ten times a second inside the calls that wait for rows. `fraction` is 0 to 1, or negative if unknown. */
typedef void ny_progress_handler(void *context, double fraction);
void ny_engine_on_progress(ny_engine *engine, ny_progress_handler *handler, void *context); /* NULL for none. */

/* Starts one statement. It reads every table at `snapshot` or, if that is 0, at one snapshot taken now. Rows stream, so
 * errors may also come later. DuckDB's own statements work too (SET, EXPLAIN, COPY TO, and CREATE TEMP TABLE,
 * VIEW or MACRO); what they make lasts as long as the engine. */
NY_MUST_USE ny_code ny_engine_query(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_result **out,
                                    ny_status *status);
typedef struct {
    const char *sql;
    ny_timestamp snapshot;
    ny_parameters parameters; /* For `$1` and so on. Those that it does not use are ignored. */
    bool as_arrow;
} ny_engine_request;
NY_MUST_USE ny_code ny_engine_start(ny_engine *engine, const ny_engine_request *request, ny_result **out,
                                    ny_status *status); /* The same, for any request. */
/* Gives the statement's columns and the types of its parameters, but no rows. Parameters may be missing. */
NY_MUST_USE ny_code ny_engine_describe(ny_engine *engine, const ny_engine_request *request, ny_result **out,
                                       ny_status *status);
/* Runs one statement to its end and drops its rows. */
NY_MUST_USE ny_code ny_engine_execute(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_status *status);
/* Appends a table expression, without an alias, that reads a table (by its stored name) at a snapshot of its own. */
void ny_sql_put_table_at(ny_buffer *sql, const char *stored_name, ny_timestamp snapshot);

/* What went wrong, where a status's code is too coarse. */
typedef enum {
    NY_FAULT_OTHER, /* Go by the code. */
    NY_FAULT_SYNTAX,
    NY_FAULT_NO_TABLE,
    NY_FAULT_NO_COLUMN,
    NY_FAULT_NO_FUNCTION,
    NY_FAULT_MEANING,    /* Well formed, but wrong in another way: types that do not match, a missing GROUP BY. */
    NY_FAULT_CONVERSION, /* A value that is not of its type. */
    NY_FAULT_RANGE,
    NY_FAULT_DIVISION,
    NY_FAULT_MEMORY,
} ny_sql_fault;
ny_sql_fault ny_engine_fault(const ny_engine *engine); /* Of the last failure. */
uint64_t ny_engine_failure_count(const ny_engine *engine);
void ny_engine_set_fault(ny_engine *engine, ny_sql_fault fault); /* For a failure that was the caller's. */

/* How a column's text is to be shown. */
typedef enum {
    NY_SHOW_TEXT,    /* Also dates, times, blobs (as \xNN) and whatever is not below. */
    NY_SHOW_NUMBER,  /* A JSON number, or one of nan, inf and -inf. */
    NY_SHOW_BOOLEAN, /* true or false. */
    NY_SHOW_NESTED,  /* A list, struct, map or JSON value. */
} ny_show_kind;

typedef enum {
    NY_FIT_NONE,    /* No type of Nyala's holds it: lists, TIME, INTERVAL, UUID and so on. `type` is NY_STRING. */
    NY_FIT_EXACT,   /* Also unsigned integers in a wider type, ENUM and JSON as strings, TIMESTAMPTZ, _S and _MS. */
    NY_FIT_CHECKED, /* HUGEINT as DECIMAL(38,0), TIMESTAMP_NS: fetching fails at a value that `type` would alter. */
} ny_fit;

typedef struct {
    const char *name;
    const char *type_name; /* DuckDB's, usable in CAST: "DECIMAL(12,2)", "TIMESTAMP WITH TIME ZONE", "INTEGER[]". */
    ny_type type;
    ny_fit fit;
    ny_show_kind show;
} ny_result_column;

typedef enum {
    NY_FETCH_VALUES,     /* Vectors of each column's `type`. Infinite dates and timestamps are errors. */
    NY_FETCH_TEXT,       /* Every vector is NY_BYTES: the value as DuckDB prints it. */
    NY_FETCH_JSON,       /* The same, but NY_SHOW_NESTED columns hold JSON. */
    NY_FETCH_ANY_VALUES, /* As the first, but an infinity is the largest integer of its width, or minus that. */
} ny_fetch_form;

uint32_t ny_result_column_count(const ny_result *result);
const ny_result_column *ny_result_columns(const ny_result *result); /* Borrowed until the result is closed. */
/* Of a description: the type of `$number`, or NULL if the statement has no such parameter. */
const ny_result_column *ny_result_parameter(const ny_result *result, uint32_t number);
bool ny_result_has_rows(const ny_result *result); /* False for SET, CREATE and the like: there is nothing to show. */
/* The next rows, in the query's order (a file's order for a plain read of it), borrowed until the next call. A count of
 * 0 is the end. The vectors are fit for a write batch: no dictionaries, and NULL cells are zero or empty. */
NY_MUST_USE ny_code ny_result_next(ny_result *result, ny_fetch_form form, ny_rows *rows, ny_status *status);
/* The same, with a form for each column. */
NY_MUST_USE ny_code ny_result_next_mixed(ny_result *result, const ny_fetch_form *forms, ny_rows *rows,
                                         ny_status *status);

/* For a result that was asked for as Arrow, and then instead of the two above. The caller releases what it gets, at any
 * time, even after the engine has closed. An array is a struct of the columns; at the end its `release` is NULL. */
struct ArrowSchema;
struct ArrowArray;
NY_MUST_USE ny_code ny_result_arrow_schema(ny_result *result, struct ArrowSchema *out, ny_status *status);
NY_MUST_USE ny_code ny_result_next_arrow(ny_result *result, struct ArrowArray *out, ny_status *status);

void ny_result_close(ny_result *result); /* Stops the statement if it still runs. Accepts NULL. */
