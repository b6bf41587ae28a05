/* Making, changing and storing a table's definition. No I/O. The caller releases every *out. */
#pragma once

#include "catalog/table.h"

enum {
    NY_TABLE_TABLETS_MAX = 10000,
    NY_TABLE_REPLICAS_MAX = 7,
    NY_TABLE_BYTES_MAX = NY_CELL_BYTES_MAX, /* Encoded, so that a definition fits one cell of the catalog. */
};

/* Gives the ids of new tables and tablets: 128 bits that it never gave before. */
typedef struct {
    void (*next)(void *context, uint8_t bytes[NY_ID_CHARS / 2]);
    void *context;
} ny_id_source;

/* A replica count of 0 becomes 1. */
NY_MUST_USE ny_code ny_table_create(const ny_table_spec *spec, ny_id_source ids, int64_t now_micros,
                                    const ny_table **out, ny_status *status);
/* All steps, in order, or none. The schema version rises by one if any step is about a column, or the sequence column
 * or the expiry changes. Tablets keep their ids, though not their numbers; a range that is dropped and added again gets
 * new ones. The revision is left to the caller.
 */
NY_MUST_USE ny_code ny_table_alter(const ny_table *table, const ny_alter_step *steps, uint32_t step_count,
                                   ny_id_source ids, const ny_table **out, ny_status *status);
/* Checks and copies a table that the caller put together. Its schema may be a draft, its settings are ignored, and so
 * is its tablet count. A companion's holds are read from its properties. */
NY_MUST_USE ny_code ny_table_assemble(const ny_table *parts, const ny_table **out, ny_status *status);

/* Appends a versioned form without a checksum: whatever holds it has one. */
void ny_table_encode(const ny_table *table, ny_buffer *out);
NY_MUST_USE ny_code ny_table_decode(ny_slice bytes, const ny_table **out, ny_status *status);
