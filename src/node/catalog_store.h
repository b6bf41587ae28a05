/* The catalog in memory, and as rows of its tablet. See docs/formats/entries.md. */
#pragma once

#include "catalog/table.h"
#include "tablet/tablet.h"

#define NY_CATALOG_TABLET_ID "00000000000000000000000000000000"

typedef struct {
    char *key, *value;
} ny_note;

/* All zeros is empty. */
typedef struct {
    NY_ARRAY(const ny_table *) tables; /* By name. */
    NY_ARRAY(ny_note) notes;           /* By key. */
} ny_catalog;
void ny_catalog_free(ny_catalog *catalog);

/* These return a borrowed table, or NULL. */
const ny_table *ny_catalog_find_name(const ny_catalog *catalog, const char *name);
const ny_table *ny_catalog_find_id(const ny_catalog *catalog, ny_id id);
/* Either may be NULL. Retains `after`, whose name no other table has. */
void ny_catalog_replace_table(ny_catalog *catalog, const ny_table *before, const ny_table *after);
void ny_catalog_put_note(ny_catalog *catalog, const char *key, const char *value); /* NULL removes it. */

const ny_schema *ny_catalog_schema(void); /* The caller releases it. */
/* Reads all rows into an empty catalog. */
NY_MUST_USE ny_code ny_catalog_load(ny_catalog *catalog, ny_tablet *tablet, ny_timestamp snapshot, ny_status *status);
/* These append the batch that stores a table or a note or, given NULL, removes it. */
NY_MUST_USE ny_code ny_catalog_encode_table(ny_id id, const ny_table *table, ny_buffer *batch, ny_status *status);
NY_MUST_USE ny_code ny_catalog_encode_note(const char *key, const char *value, ny_buffer *batch, ny_status *status);
