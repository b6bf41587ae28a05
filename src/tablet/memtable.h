/* New rows in order of arrival, a vector a column, with an index by key. Its set of columns never changes.
 * The writer changes it under the home's rows_lock; once it is sealed, only the index may still be built. */
#pragma once

#include "tablet/files.h"
#include "tablet/value_range.h"

#define NY_NO_ROW UINT32_MAX

/* See key_order.h. */
typedef struct {
    uint32_t *rows; /* These two change under the rows_lock. */
    uint32_t count;
    atomic_bool is_being_extended;
} ny_key_order;

typedef struct {
    ny_refs refs;
    ny_budget *budget;
    const ny_schema *schema;
    ny_vector *columns;     /* As in the schema. */
    ny_value_range *ranges; /* Likewise. */
    ny_vector keys;         /* Encoded. Its count is the memtable's. */
    ny_vector born;         /* Ascending. */
    bool ascending;         /* Every key is above the one before, so a bulk load needs no index. */
    uint64_t *slots;        /* The index, or NULL: half a hash, and one more than the key's newest row. */
    uint32_t slot_count;
    NY_ARRAY(uint32_t) earlier; /* With the index: each row's predecessor of the same key, or NY_NO_ROW. */
    ny_key_order key_order;     /* Scans charge it to the budget, beside `memory_bytes`. */
    size_t memory_bytes;
    size_t expected_bytes; /* What the one before came to, or a guess, until room for as much has been reserved. */
} ny_memtable;

ny_memtable *ny_memtable_create(const ny_schema *schema, ny_budget *budget);
ny_memtable *ny_memtable_retain(ny_memtable *memtable); /* Both accept NULL. */
void ny_memtable_release(ny_memtable *memtable);

/* Adds the batch's `rows`, which ascend. `columns` follows `schema`, which has the memtable's columns and the current
 * write defaults, and is NULL where the batch lacks one. */
void ny_memtable_append(ny_memtable *memtable, const ny_schema *schema, const ny_batch_column *const *columns,
                        const ny_vector *keys, const uint32_t *rows, uint32_t count, ny_timestamp born);

bool ny_memtable_may_hold(const ny_memtable *memtable, ny_slice lowest, ny_slice highest);
void ny_memtable_build_index(ny_memtable *memtable);
/* These two need the index. */
static inline void ny_memtable_prefetch(const ny_memtable *memtable, uint64_t hash) {
    __builtin_prefetch(memtable->slots + ((uint32_t)hash & (memtable->slot_count - 1)));
}
uint32_t ny_memtable_newest_row(const ny_memtable *memtable, ny_slice key, uint64_t hash);

uint32_t ny_memtable_rows_born_before(const ny_memtable *memtable, ny_timestamp snapshot);
/* The rows [*first, *end) hold all that were born before `snapshot` and can be live in it with a key in the bounds. */
void ny_memtable_bound_rows(const ny_memtable *memtable, ny_timestamp snapshot, ny_slice start, ny_slice stop,
                            bool is_point, uint32_t *first, uint32_t *end);
