/* Writes a table to a file in key order, so that importing the file changes nothing. Prints nothing. */
#pragma once

#include "client/client.h"
#include "sql/duckdb/engine.h"

typedef enum { NY_EXPORT_CSV, NY_EXPORT_TSV, NY_EXPORT_JSONL, NY_EXPORT_PARQUET } ny_export_format;

typedef struct {
    const char *table; /* `t` or `db.t`. */
    const char *path;  /* "-" is standard output. */
    ny_export_format format;
    bool gzip;
    ny_timestamp snapshot; /* 0 for the present. */

    /* These may be NULL. */
    const atomic_bool *interrupted;
    void *context;
    void (*progress)(void *context, const char *activity, double fraction); /* Called often. */
} ny_export_options;

/* Sets `gzip` and `format` by the path's extensions; a name without one means CSV. False for an unknown extension. */
bool ny_export_read_extension(ny_export_options *options);

typedef struct {
    uint64_t row_count;
    bool is_unsorted; /* Parquet only: there was not the memory to put the rows in key order. */
} ny_export_report;

/* A regular file appears whole and durable or not at all; until then a file of that name stays as it is. */
NY_MUST_USE ny_code ny_export_run(ny_client *client, const ny_export_options *options, ny_export_report *report,
                                  ny_status *status);

/* Appends a query of all the table's columns, in their order. */
void ny_export_put_select(ny_buffer *sql, const ny_table *table, ny_timestamp snapshot);
/* Runs a COPY ... TO, and gives the count of its rows. */
NY_MUST_USE ny_code ny_export_run_copy(ny_engine *engine, const char *sql, uint64_t *row_count, ny_status *status);
