/* The catalog in memory, and as rows of its tablet. See docs/formats/entries.md. */
#pragma once

#include "node/member.h"
#include "tablet/tablet.h"

/* The catalog's tablet stores these numbers. Only a cluster's master reads those from the errand on. */
typedef enum {
    NY_ROW_TABLE = 1,
    NY_ROW_NOTE = 2,
    NY_ROW_IDENTITY = 3,
    NY_ROW_ERRAND = 4,
    NY_ROW_TABLET = 5,
    NY_ROW_SERVER = 6,
    NY_ROW_SCHEMA = 7,
    NY_ROW_MASTERS = 8,
    NY_ROW_KEYRING = 9,
    NY_ROW_TRANSACTION = 10, /* The coordinator reads these two, also on a node that is alone. */
    NY_ROW_TRANSACTION_IDS = 11,
} ny_row_kind;

typedef struct {
    char *key, *value;
} ny_note;

/* All zeros is empty. */
typedef struct {
    ny_role role;
    ny_id cluster_id;        /* Only a tablet server stores one. */
    ny_tables tables;        /* By name, then by id: a tablet server that is catching up may hold two of one name. */
    NY_ARRAY(ny_note) notes; /* By key. */
} ny_catalog;
void ny_catalog_free(ny_catalog *catalog);

/* These return a borrowed table, or NULL. One that SQL has dropped is found only by its id. */
const ny_table *ny_catalog_find_name(const ny_catalog *catalog, const char *name);
const ny_table *ny_catalog_find_id(const ny_catalog *catalog, ny_id id);
/* Either may be NULL. Retains `after`. */
void ny_catalog_replace_table(ny_catalog *catalog, const ny_table *before, const ny_table *after);
void ny_catalog_put_note(ny_catalog *catalog, const char *key, const char *value); /* NULL removes it. */

const ny_schema *ny_catalog_schema(void); /* The caller releases it. */
/* Visits all rows, in no order, until a visit fails. The bytes are borrowed for the visit. */
typedef ny_code ny_row_visitor(void *context, int kind, ny_slice key, ny_slice value, ny_status *status);
NY_MUST_USE ny_code ny_catalog_scan(ny_tablet *tablet, ny_timestamp snapshot, ny_row_visitor *visit, void *context,
                                    ny_status *status);
NY_MUST_USE ny_code ny_catalog_scan_kind(ny_tablet *tablet, ny_timestamp snapshot, ny_row_kind kind,
                                         ny_row_visitor *visit, void *context, ny_status *status);
/* Takes a table, a note or the identity into the ny_catalog that is the context. Passes over a cluster's rows. */
ny_row_visitor ny_catalog_take_row;
void ny_catalog_sort_tables(ny_catalog *catalog); /* After the last row is taken. */
/* Reads all rows into an empty catalog. */
NY_MUST_USE ny_code ny_catalog_load(ny_catalog *catalog, ny_tablet *tablet, ny_timestamp snapshot, ny_status *status);

/* Changes to rows that take effect together. All zeros is empty. */
typedef struct {
    ny_vector kinds, keys, values;
    NY_ARRAY(uint8_t) ops;
} ny_catalog_edit;
void ny_edit_row(ny_catalog_edit *edit, ny_row_kind kind, const char *key,
                 const ny_slice *value);                                      /* NULL removes it. */
void ny_edit_table(ny_catalog_edit *edit, ny_id id, const ny_table *table);   /* NULL removes it. */
void ny_edit_note(ny_catalog_edit *edit, const char *key, const char *value); /* Likewise. */
/* Appends the batch and frees the edit, also after a failure. */
NY_MUST_USE ny_code ny_edit_finish(ny_catalog_edit *edit, ny_buffer *batch, ny_status *status);
/* Blocks. For a node that is alone, and rows that it keeps no copy of. Frees the edit likewise. */
NY_MUST_USE ny_code ny_node_edit_catalog(ny_node *node, ny_catalog_edit *edit, bool is_essential, ny_status *status);
