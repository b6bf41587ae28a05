/* How commands and SQL reach tables. Calls block; any thread may make them, but a writer or reader has one thread. */
#pragma once

#include "catalog/table.h"
#include "column/scan_spec.h"
#include "os/address.h"
#include "os/file.h"

typedef struct ny_client ny_client;

/* How to log in to a server. A NULL text is taken from the environment; docs/security.md has the variables. With none
 * of them, the client uses the user's Kerberos ticket if the server takes one, and else claims the user's name. */
typedef struct {
    const char *credentials_file, *jwt_file;
    const char *ca_file;          /* Authorities that servers' certificates may lead to. */
    const char *kerberos_service; /* The first part of the servers' principals; by default "kudu". */
    bool requires_security;       /* Refuse a server that does not prove itself, and encrypt even on loopback. */
} ny_login_options;

typedef struct {
    ny_os *os;                 /* NULL for the real one. */
    bool create;               /* Make the database if the directory is missing or empty. */
    size_t memory_limit_bytes; /* For the whole process; 0 sizes it from the machine. */
    const void *interrupted;   /* NULL, or an atomic_bool: while it is true, nothing waits long for a server. */
    /* NULL, or told why when a server has kept a call waiting for a while: once for each such spell, on any thread. */
    void (*on_waiting)(const char *cause);
    uint64_t write_timeout_ms; /* How long each write to a server is retried; 0 for 180 s. */
    ny_login_options login;
} ny_client_options;

#define NY_SERVER_SCHEME "kudu://"
#define NY_MEMORY_LIMIT_MIN_BYTES (128 * NY_MIB) /* That a user may ask for. */
bool ny_target_is_server(const char *target);
NY_MUST_USE ny_code ny_target_check(const char *target, ny_status *status); /* Only its form. */

/* `target` is kudu://host:port[,host:port...], which lists some of a cluster's masters, or a directory. This process
 * then holds the directory alone, unless a server does, to which it connects. */
NY_MUST_USE ny_code ny_client_open(const char *target, const ny_client_options *options, ny_client **out,
                                   ny_status *status);
/* Flushes what would be slow to replay, and trims the log. Every writer and scan is closed. Accepts NULL. */
void ny_client_close(ny_client *client);

bool ny_client_is_shared(const ny_client *client); /* Whether other processes may be using the same tables. */

/* The part of the memory limit that storage leaves to queries and imports. */
size_t ny_client_query_memory_bytes(const ny_client *client);
/* For spill files. It exists unless the disk is full, and is emptied at open and at close. */
const char *ny_client_temp_directory(const ny_client *client);

/* Rises with every change to the catalog, and may rise without one. */
uint64_t ny_client_catalog_version(ny_client *client);
NY_MUST_USE ny_code ny_client_list_tables(ny_client *client, ny_names *sorted, ny_status *status);
/* The caller releases *out. NY_NOT_FOUND if there is none of exactly that name. It may be a companion
 * (catalog/companion.h), which is scanned like any table, and whose statistics are its table's. */
NY_MUST_USE ny_code ny_client_open_table(ny_client *client, const char *name, const ny_table **out, ny_status *status);
NY_MUST_USE ny_code ny_client_create_table(ny_client *client, const ny_table_spec *spec, ny_status *status);
/* All steps, in order, or none. */
NY_MUST_USE ny_code ny_client_alter_table(ny_client *client, const char *name, const ny_alter_step *steps,
                                          uint32_t step_count, ny_status *status);
NY_MUST_USE ny_code ny_client_drop_table(ny_client *client, const char *name, ny_status *status);

typedef struct {
    ny_address leader;      /* Port 0 in a directory, and while the tablet has none. */
    uint32_t replica_count; /* Those that vote. */
} ny_tablet_location;
/* Fills in one for each of the table's tablets. */
NY_MUST_USE ny_code ny_client_locate(ny_client *client, const ny_table *table, ny_tablet_location *out,
                                     ny_status *status);

/* Small named texts that the catalog keeps for SQL: databases and external tables. A NULL value removes one. */
NY_MUST_USE ny_code ny_client_put_note(ny_client *client, const char *key, const char *value, ny_status *status);
/* Those whose key starts with `prefix`, in key order. */
NY_MUST_USE ny_code ny_client_list_notes(ny_client *client, const char *prefix, ny_names *keys, ny_names *values,
                                         ny_status *status);

/* Some servers give only recent figures, without history. */
NY_MUST_USE ny_code ny_client_table_stats(ny_client *client, const ny_table *table, ny_table_stats *out,
                                          ny_status *status);
NY_MUST_USE ny_code ny_client_column_stats(ny_client *client, const ny_table *table, uint32_t column_id,
                                           ny_column_stats *out, ny_status *status);
NY_MUST_USE ny_code ny_client_flush(ny_client *client, const ny_table *table, ny_status *status);
/* Flushes, drops expired history, and folds and merges until nothing is left to do. */
NY_MUST_USE ny_code ny_client_compact(ny_client *client, const ny_table *table, ny_status *status);

/* A writer checks batches, routes their rows, and keeps several in flight; rows of one key take effect in order.
 * A delete may set the table's sequence column. */
typedef struct ny_writer ny_writer;
/* Called inside the writer's calls. `first_row` counts the rows of all earlier batches; error.row adds to it. */
typedef void ny_row_error_handler(void *context, uint64_t first_row, ny_row_error error);
typedef struct {
    ny_write_counts counts;
    bool lumps_upserts; /* The server does not say which upserts inserted, so all count as updates. */
    uint64_t failed_rows;
    uint64_t doubtful_rows; /* After a failure: sent to a server that did not answer. They are in no other count. */
    ny_timestamp last_timestamp; /* Of the latest write, or 0. */
} ny_write_summary;
/* `handler` may be NULL. */
ny_writer *ny_writer_open(ny_client *client, const ny_table *table, ny_row_error_handler *handler, void *context);
/* Borrows a batch of any size for the call, and waits while memory is short. A failure sticks. */
NY_MUST_USE ny_code ny_writer_send(ny_writer *writer, const ny_batch *batch, ny_status *status);
/* Waits until all that was sent is durable and visible. *summary covers the writer's life, also after a failure. */
NY_MUST_USE ny_code ny_writer_wait(ny_writer *writer, ny_write_summary *summary, ny_status *status);
void ny_writer_close(ny_writer *writer); /* Waits too. Accepts NULL. */

/* A snapshot that holds every acknowledged write. Reading at it needs no free disk space. */
ny_timestamp ny_client_snapshot(ny_client *client);

/* A scan of all tablets that can match. Its readers, one a thread, share the work. */
typedef struct ny_table_scan ny_table_scan;
typedef struct ny_table_reader ny_table_reader;
/* Waits until the snapshot is safe. One below the horizon or over 10 s ahead is NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_table_scan_open(ny_client *client, const ny_table *table, const ny_scan_spec *spec,
                                       ny_table_scan **out, ny_status *status);
/* Of tablets [first, end) only, which with `ordered` come one after another, to a single reader. On a server such a
 * scan outlives the loss of its replica. It fails if the table has been altered since it was opened. */
NY_MUST_USE ny_code ny_table_scan_open_tablets(ny_client *client, const ny_table *table, const ny_scan_spec *spec,
                                               uint32_t first, uint32_t end, ny_table_scan **out, ny_status *status);
uint64_t ny_table_scan_row_bound(const ny_table_scan *scan); /* No more rows than this can come. */
ny_scan_counts ny_table_scan_get_counts(const ny_table_scan *scan);
typedef struct {
    ny_scan_counts counts;
    uint32_t tablets_read; /* The others cannot match. */
    bool has_blocks;       /* Else their counts are guesses: Kudu gives none, nor does Nyala where it hides rows. */
} ny_scan_account;
ny_scan_account ny_table_scan_account(const ny_table_scan *scan);
void ny_table_scan_close(ny_table_scan *scan); /* Accepts NULL. Its readers are closed. */
ny_table_reader *ny_table_reader_open(ny_table_scan *scan);
NY_MUST_USE ny_code ny_table_reader_next(ny_table_reader *reader, ny_rows *rows, ny_status *status);
uint32_t ny_table_reader_tablet(const ny_table_reader *reader); /* The number of the one that gave the last rows. */
void ny_table_reader_close(ny_table_reader *reader);            /* Accepts NULL. */
