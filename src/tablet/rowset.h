/* A key-sorted run of rows on disk, with the files that change it. Immutable once a manifest that holds it is shared.
 */
#pragma once

#include "tablet/files.h"

/* What one file holds for one column of a rowset: its cells (a folded file), or patches. */
typedef struct {
    uint32_t column_id;
    uint32_t count;
    uint64_t decoded_bytes;
    ny_tablet_file *file;
} ny_attachment;

typedef struct {
    uint32_t id; /* Below 2^31. */
    uint32_t row_count;
    bool is_history; /* Holds only dead rows, with a `died` column, and no key index. */
    uint64_t decoded_bytes;
    ny_timestamp first_born, last_born, last_died;
    uint32_t column_count,
        column_id_end;            /* The file has the table's columns of its day, whose ids lie below the end. */
    ny_slice first_key, last_key; /* Empty in history. */
} ny_rowset_facts;

typedef struct {
    ny_refs refs;
    ny_rowset_facts facts;
    ny_tablet_file *file;
    NY_ARRAY(ny_attachment) attachments; /* By column id, then by the files' order. */
    ny_cache_entry *dead_rows;           /* See dead_rows.h. */
} ny_rowset;

typedef struct {
    const ny_attachment *items;
    size_t count;
} ny_attachments;

/* Rows cost a job this much even if they are narrower. */
enum { NY_ROW_WEIGHT_MIN = 64 };

ny_rowset *ny_rowset_create(const ny_rowset_facts *facts,
                            ny_tablet_file *file); /* Copies the keys; retains the file. */
ny_rowset *ny_rowset_retain(ny_rowset *rowset);
void ny_rowset_release(ny_rowset *rowset); /* Accepts NULL. */
ny_rowset *ny_rowset_copy(const ny_rowset *rowset);

void ny_rowset_attach(ny_rowset *rowset, ny_attachment attachment); /* Retains the file. */
void ny_rowset_detach(ny_rowset *rowset, size_t at);
ny_attachments ny_rowset_attachments(const ny_rowset *rowset, uint32_t column_id);
/* If so, its file's times of birth are not read: in a rowset that a commit linked in, they are those of staging. */
static inline bool ny_rowset_was_born_at_once(const ny_rowset *rowset) {
    return rowset->facts.first_born == rowset->facts.last_born && !NY_PLANTED("linked_rows_keep_staging_times");
}
uint64_t ny_rowset_dead_rows(const ny_rowset *rowset);
uint32_t ny_rowset_column_id_end(const ny_rowset *rowset); /* Above every column that it has cells or patches of. */
bool ny_rowset_has_dropped_columns(const ny_rowset *rowset, const ny_schema *schema);

/* Opens a column's cells as last written or folded. *out is NULL when the rowset is older than the column. */
NY_MUST_USE ny_code ny_rowset_open_column(const ny_rowset *rowset, const ny_column *column, ny_cursor **out,
                                          ny_status *status);

/* Patch files name a row of any rowset by one number. */
static inline uint64_t ny_position(uint32_t rowset_id, uint32_t row) {
    return (uint64_t)rowset_id << 32 | row;
}
