/* What a tablet has on disk, and all its replicated state at the log position of the last flush. A job edits a copy
 * and commits it; from then on it is immutable, so any thread may read it. */
#pragma once

#include "tablet/rowset.h"
#include "tablet/transactions.h"

#define NY_MANIFEST_MAGIC "NYTM"
enum { NY_MANIFEST_BYTES_MAX = 1 << 30 };

typedef NY_ARRAY(ny_rowset *) ny_rowset_list;

typedef struct ny_manifest ny_manifest;
typedef struct ny_staged ny_staged; /* See staged.h. */

typedef struct {
    int64_t id;
    ny_timestamp timestamp;
} ny_commit;

typedef struct {
    ny_open_transaction open;
    uint64_t used_columns[(NY_COLUMNS_MAX + 63) / 64]; /* By index: those outside the key that its rows may set. */
} ny_staged_facts;
static inline ny_staged_facts ny_staged_facts_of_new(int64_t id) {
    return (ny_staged_facts){.open = {.id = id, .checked_from = NY_TIMESTAMP_MAX}};
}

typedef struct {
    ny_staged_facts facts;
    ny_manifest *rows; /* NULL if there are none. Only its schema and its rowsets matter. */
} ny_saved_staged;

/* The last transactions to end, oldest first, so that a batch which comes too late is refused. */
typedef NY_ARRAY(int64_t) ny_transaction_ids;
enum { NY_ENDED_TRANSACTIONS_MAX = 256 };

struct ny_manifest {
    ny_refs refs;
    ny_log_position position;
    const ny_schema *schema;
    ny_timestamp horizon;
    int64_t auto_increment; /* The last value given out. */
    uint64_t next_file_number;
    uint32_t next_rowset_id;
    ny_buffer owner_state;
    ny_rowset_list rowsets;     /* By id. */
    ny_rowset_list marker_runs; /* Likewise. See markers.h. */
    /* Unlike the horizon, this decides what writes do, so it is never ahead of the position. */
    ny_timestamp forgotten_below;
    NY_ARRAY(ny_saved_staged) staged; /* By id. */
    ny_transaction_ids ended;
};

typedef NY_ARRAY(ny_tablet_file *) ny_file_list;

ny_manifest *ny_manifest_create(const ny_schema *schema, ny_log_position position, ny_slice owner_state);
ny_manifest *ny_manifest_copy(const ny_manifest *manifest); /* Shares the rowsets. */
ny_manifest *ny_manifest_retain(ny_manifest *manifest);
void ny_manifest_release(ny_manifest *manifest); /* Accepts NULL. */

ny_rowset *ny_manifest_find(const ny_manifest *manifest, uint32_t rowset_id); /* NULL if none. */
ny_rowset *ny_manifest_edit(ny_manifest *manifest, uint32_t rowset_id);       /* Copies it first if it is shared. */
void ny_manifest_remove(ny_manifest *manifest, uint32_t rowset_id);
uint64_t ny_manifest_live_rows(const ny_manifest *manifest);
void ny_manifest_clear_staged(ny_manifest *manifest);                                   /* Also `ended`. */
void ny_manifest_copy_staged(ny_manifest *cleared, const ny_manifest *source);          /* Likewise. */
void ny_manifest_put_staged_rows(ny_manifest *manifest, int64_t id, ny_manifest *rows); /* Retains them, or NULL. */
/* Every file it names, once, by number. They are borrowed; the caller frees the items. */
ny_file_list ny_manifest_files(const ny_manifest *manifest);
ny_file_list ny_manifest_own_files(const ny_manifest *manifest); /* Without those of staged rows. */
/* Where the file of that number is in such a list, or its count. */
size_t ny_file_list_find(const ny_file_list *files, uint64_t number);

void ny_manifest_encode(const ny_manifest *manifest, ny_buffer *empty);
NY_MUST_USE ny_code ny_manifest_decode(ny_tablet_home *home, ny_slice file, ny_manifest **out, ny_status *status);
NY_MUST_USE ny_code ny_manifest_load(ny_tablet_home *home, ny_manifest **out, uint64_t *size_bytes, ny_status *status);
/* Makes the names of new files durable, then replaces the manifest. *in_doubt is as for ny_dir_replace_file. */
NY_MUST_USE ny_code ny_manifest_store(ny_tablet_home *home, const ny_manifest *manifest, bool has_new_files,
                                      bool *in_doubt, ny_status *status);
