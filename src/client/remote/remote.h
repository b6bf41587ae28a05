/* The client of a server, Nyala's or Kudu's. Each function does what its namesake in client/client.h does. */
#pragma once

#include "client/hosted.h"
#include "client/staged.h"
#include "node/coordinator.h"

typedef struct ny_remote ny_remote;

/* Whether a call that failed so may succeed later. */
static inline bool ny_code_is_passing(ny_code code) {
    return code == NY_NETWORK_ERROR || code == NY_TIMED_OUT || code == NY_SERVICE_UNAVAILABLE;
}

/* `masters` is "host[:port][,host[:port]...]". */
NY_MUST_USE ny_code ny_remote_open(const char *masters, const ny_client_options *options, ny_remote **out,
                                   ny_status *status);
NY_MUST_USE ny_code ny_remote_open_hosted(const char *masters, const ny_hosting *hosting, ny_remote **out,
                                          ny_status *status);
void ny_remote_close(ny_remote *remote);
size_t ny_remote_query_memory_bytes(const ny_remote *remote);
const char *ny_remote_temp_directory(const ny_remote *remote);
ny_timestamp ny_remote_snapshot(ny_remote *remote);

bool ny_remote_is_interrupted(const ny_remote *remote);
/* Spaces calls out: returns no sooner than `gap_micros` after *last_micros, unless interrupted, and then sets that. */
void ny_remote_pause(ny_remote *remote, uint64_t *last_micros, uint64_t gap_micros);
/* Waits a second or so for a change at or after `since`. Gives the end of a window that holds it, 0 if there is none,
 * and NY_TIMESTAMP_MAX if some server cannot say. */
ny_timestamp ny_remote_await_change(ny_remote *remote, const ny_table *companion, ny_timestamp since);

uint64_t ny_remote_catalog_version(ny_remote *remote);
NY_MUST_USE ny_code ny_remote_list_tables(ny_remote *remote, ny_names *sorted, ny_status *status);
NY_MUST_USE ny_code ny_remote_open_table(ny_remote *remote, const char *name, const ny_table **out, ny_status *status);
/* Returns once no alter is under way. Until then, opening the table gives the columns from before. */
NY_MUST_USE ny_code ny_remote_await_alters(ny_remote *remote, const ny_table *table, ny_status *status);
NY_MUST_USE ny_code ny_remote_create_table(ny_remote *remote, const ny_table_spec *spec, ny_status *status);
NY_MUST_USE ny_code ny_remote_alter_table(ny_remote *remote, const char *name, const ny_alter_step *steps,
                                          uint32_t step_count, ny_status *status);
/* Alters a companion. With `known_id`, the name is only for messages. */
NY_MUST_USE ny_code ny_remote_alter_holds(ny_remote *remote, const char *name, const ny_id *known_id,
                                          const ny_alter_step *steps, uint32_t step_count, ny_status *status);
NY_MUST_USE ny_code ny_remote_drop_table(ny_remote *remote, const char *name, ny_status *status);
NY_MUST_USE ny_code ny_remote_locate(ny_remote *remote, const ny_table *table, ny_tablet_location *out,
                                     ny_status *status);

NY_MUST_USE ny_code ny_remote_put_note(ny_remote *remote, const char *key, const char *value, ny_status *status);
NY_MUST_USE ny_code ny_remote_list_notes(ny_remote *remote, const char *prefix, ny_names *keys, ny_names *values,
                                         ny_status *status);
NY_MUST_USE ny_code ny_remote_table_stats(ny_remote *remote, const ny_table *table, ny_table_stats *out,
                                          ny_status *status);
NY_MUST_USE ny_code ny_remote_column_stats(ny_remote *remote, const ny_table *table, uint32_t column_id,
                                           ny_column_stats *out, ny_status *status);
NY_MUST_USE ny_code ny_remote_maintain(ny_remote *remote, const ny_table *table, bool compact, ny_status *status);

/* As ny_txn_run, but a call that the state forbids succeeds. */
NY_MUST_USE ny_code ny_remote_transact(ny_remote *remote, ny_txn_call *call);
typedef struct ny_kept_transaction ny_kept_transaction;
ny_kept_transaction *ny_remote_keep_alive(ny_remote *remote, int64_t id, uint32_t keepalive_ms);
void ny_remote_let_lapse(ny_remote *remote, ny_kept_transaction *kept);

/* Carries a writer's rows to their tablets. What comes of them goes to `results`, inside these calls. */
typedef struct ny_sender ny_sender;
typedef struct {
    ny_row_error_handler *handler;
    void *context;
    ny_staged *staged; /* NULL outside a transaction. */
    ny_write_summary summary;
    ny_status failure; /* The first. Nothing new is sent after it. */
} ny_write_results;
void ny_write_results_refuse(ny_write_results *results, uint64_t first_row, ny_row_error error);

#define NY_SENDER_PIECE_BYTES (2 * NY_MIB)
ny_sender *ny_sender_open(ny_remote *remote, const ny_table *table, ny_write_results *results); /* Borrows all. */
/* Takes checked rows of one tablet: about NY_SENDER_PIECE_BYTES at most, or one row. */
void ny_sender_add(ny_sender *sender, uint32_t tablet, const ny_batch *batch, uint64_t first_row, const uint32_t *rows,
                   uint32_t count);
void ny_sender_wait(ny_sender *sender);
void ny_sender_close(ny_sender *sender); /* After a wait. Accepts NULL. */

typedef struct ny_remote_scan ny_remote_scan;
typedef struct ny_remote_reader ny_remote_reader;
bool ny_remote_filters_or_masks(ny_remote *remote, const ny_table *table);
/* False if the spec tests a key column that is masked for this user, since tablets go by the stored values. */
bool ny_remote_can_prune(ny_remote *remote, const ny_table *table, const ny_scan_spec *spec);
/* The spec's columns exist. `may_match` is by tablet. `staged` is NULL, or the rows to lay over the snapshot. */
NY_MUST_USE ny_code ny_remote_scan_open(ny_remote *remote, const ny_table *table, const ny_scan_spec *spec,
                                        const bool *may_match, const ny_staged *staged, ny_remote_scan **out,
                                        ny_status *status);
uint64_t ny_remote_scan_row_bound(const ny_remote_scan *scan);
ny_scan_counts ny_remote_scan_get_counts(const ny_remote_scan *scan);
ny_scan_account ny_remote_scan_account(const ny_remote_scan *scan);
void ny_remote_scan_close(ny_remote_scan *scan); /* Accepts NULL. */
ny_remote_reader *ny_remote_reader_open(ny_remote_scan *scan);
NY_MUST_USE ny_code ny_remote_reader_next(ny_remote_reader *reader, ny_rows *rows, ny_status *status);
uint32_t ny_remote_reader_tablet(const ny_remote_reader *reader);
void ny_remote_reader_close(ny_remote_reader *reader); /* Accepts NULL. */
