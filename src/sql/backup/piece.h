/* A piece's Parquet file. A full one has the table's columns. One of changes has the companion's, and for each key that
 * changed only its last row. */
#pragma once

#include "sql/backup/folder.h"
#include "sql/duckdb/engine.h"

/* An engine that shows the options' progress and heeds their interrupt. */
typedef struct {
    const ny_backup_options *options;
    ny_client *client;
    ny_engine *engine;
} ny_backup_engine;
void ny_backup_engine_open(ny_backup_engine *out, ny_client *client, const ny_backup_options *options);

/* Writes the rows at `snapshot` or, if piece->after is set, the changes since `since`. Sets the piece's last fields. */
NY_MUST_USE ny_code ny_backup_write_piece(ny_backup_engine *engine, const char *directory, ny_timestamp since,
                                          ny_timestamp snapshot, ny_backup_piece *piece, ny_status *status);
/* Applies a piece to `target`, which has the columns of `wanted`, a later definition of the piece's table. */
NY_MUST_USE ny_code ny_backup_load_piece(ny_backup_engine *engine, ny_backup_link link, const ny_table *wanted,
                                         const ny_table *target, ny_status *status);
