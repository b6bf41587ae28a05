/* Backups of a directory or a cluster in a folder of Parquet files, and restoring them. docs/formats/backup.md has the
 * layout. Prints nothing. */
#pragma once

#include "client/client.h"

/* Borrowed for the call. */
typedef struct {
    const char *folder;
    const char *const *tables; /* `t` or `db.t`. With none, all. */
    size_t table_count;

    bool is_full;           /* Backup: builds on no earlier one. */
    bool holds_nothing;     /* Backup: keeps no history for the next one. */
    uint32_t number;        /* Restore and verify: which backup. 0 for the latest, or to verify all... */
    ny_timestamp as_of;     /* ...or, unless this is 0, for the latest one that is no later. */
    uint32_t replica_count; /* Restore: 0 for each table's own, as far as the cluster allows. */
    const char *suffix;     /* Restore: NULL, or added to the tables' names. */
    bool omits_expiry;      /* Restore: leaves out the properties that would remove old rows and ranges. */

    /* These may be NULL. */
    const atomic_bool *interrupted;
    void *context;
    void (*progress)(void *context, const char *activity, double fraction); /* Called often. */
    void (*note)(void *context, const char *message);
} ny_backup_options;

typedef struct {
    uint32_t number;
    ny_timestamp snapshot;
    uint32_t table_count, full_count; /* The second: those that were copied whole. */
    uint64_t rows, bytes;             /* Of the files that were written, or read. */
} ny_backup_summary;
typedef NY_ARRAY(ny_backup_summary) ny_backup_summaries;

/* Adds a backup to the folder, which it makes if need be. It appears whole and durable, or not at all. */
NY_MUST_USE ny_code ny_backup_run(ny_client *client, const ny_backup_options *options, ny_backup_summary *out,
                                  ny_status *status);
/* Reads the manifests alone. One that is damaged gets a note. */
NY_MUST_USE ny_code ny_backup_list(const ny_backup_options *options, ny_backup_summaries *out, ny_status *status);
/* Reads every file that a restore would. Each one that is missing or damaged gets a note, and the call then fails. */
NY_MUST_USE ny_code ny_backup_verify(const ny_backup_options *options, ny_backup_summaries *out, ny_status *status);
/* Takes the number of a backup that has been verified. Its tables get their names only once all are complete. */
NY_MUST_USE ny_code ny_backup_restore(ny_client *client, const ny_backup_options *options, ny_backup_summary *out,
                                      ny_status *status);
