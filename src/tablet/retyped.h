/* Reading the cells in memory of a column whose type has changed since they were written. The caller holds the home's
 * rows_lock, unless they are frozen. */
#pragma once

#include "column/retype.h"
#include "tablet/deltas.h"
#include "tablet/memtable.h"

/* A memtable's cells of one column. */
typedef struct {
    const ny_vector *cells; /* NULL if the memtable is older than the column. */
    uint32_t generation;
    bool needs_converting;
} ny_memory_cells;
ny_memory_cells ny_memtable_cells(const ny_memtable *memtable, const ny_column *column);

/* For cells that need converting. These append rows [first, first + count), or the listed ones. */
void ny_memory_cells_append_range(ny_memory_cells stored, const ny_column *column, uint32_t first, uint32_t count,
                                  ny_vector *out);
void ny_memory_cells_append_rows(ny_memory_cells stored, const ny_column *column, const uint32_t *rows, uint32_t count,
                                 ny_vector *out);

uint32_t ny_delta_generation(const ny_delta_column *deltas, const ny_delta *delta);
/* The value of one of `deltas` in the column's type. New text lies in `room`. */
ny_value ny_delta_value_as(const ny_delta_column *deltas, const ny_column *column, const ny_delta *delta,
                           ny_label *room);
/* Appends the values of items[picks[i]], which are among `deltas`, in the column's type. `deltas` may be NULL if there
 * are no picks. */
void ny_deltas_append_as(const ny_delta_column *deltas, const ny_column *column, const ny_delta *items,
                         const uint32_t *picks, uint32_t count, ny_vector *out);

ny_value_range ny_range_retype(ny_value_range range, const ny_column *column, uint32_t generation);
