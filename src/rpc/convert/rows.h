/* The blocks of rows that scans return, to and from the wire. */
#pragma once

#include "column/scan_spec.h"
#include "proto/tserver.pb-c.h"
#include "rpc/message.h"

typedef enum {
    NY_LAYOUT_ROWS,
    NY_LAYOUT_PADDED_ROWS, /* Eight zero bytes follow each timestamp. */
    NY_LAYOUT_COLUMNS,
} ny_block_layout;

/* Gathers rows for one reply. */
typedef struct ny_row_block ny_row_block;
NY_RETURNS_MEMORY ny_row_block *ny_row_block_create(ny_block_layout layout, const ny_reply_column *columns,
                                                    uint32_t column_count);
void ny_row_block_free(ny_row_block *block); /* Accepts NULL. */
/* Empties the block for another reply, if that has columns of the same kinds. Else returns false. */
bool ny_row_block_reuse(ny_row_block *block, ny_block_layout layout, const ny_reply_column *columns,
                        uint32_t column_count);
size_t ny_row_block_memory_bytes(const ny_row_block *block);
/* Takes rows from `first` on, of vectors without dictionaries, until it has `count` more or has reached `bytes_max`.
 * Returns how many it took, which is at least one. */
uint32_t ny_row_block_append(ny_row_block *block, const ny_vector *vectors, uint32_t first, uint32_t count,
                             size_t bytes_max);
/* The vectors of a columnar block that is likely to fill up, or else NULL. After appending `count` rows to each, the
 * caller asks how many of them the block keeps, as above, and cuts off the rest. */
ny_vector *ny_row_block_open_columns(ny_row_block *block);
uint32_t ny_row_block_keep(ny_row_block *block, uint32_t count, size_t bytes_max);
size_t ny_row_block_bytes(const ny_row_block *block);
/* Sets the reply's `data` or `columnar_data`, and returns the number of its sidecars, which the block lends. */
size_t ny_row_block_to_wire(ny_row_block *block, ny_arena *arena, Kudu__Tserver__ScanResponsePB *reply,
                            const ny_slice **sidecars);

/* Lives in its arena. */
typedef struct {
    Kudu__ColumnarRowBlockPB *wire;
    const ny_slice *sidecars;
    size_t sidecar_count;
} ny_whole_block;
/* A quicker way to a columnar block of just these rows, of which there are some. False if they have no columns, may
 * have NULLs, or take over `bytes_max`. */
bool ny_whole_block_make(const ny_reply_column *columns, uint32_t column_count, const ny_vector *vectors,
                         uint32_t first, uint32_t count, size_t bytes_max, ny_arena *arena, ny_whole_block *out);

/* Checks an untrusted columnar block, and makes a view of each column. Their text stays in the sidecars; the rest must
 * be aligned, and replaces what `room` holds. Fails with NY_CORRUPTION. */
NY_MUST_USE ny_code ny_columns_from_wire(const Kudu__ColumnarRowBlockPB *wire, const ny_slice *sidecars,
                                         size_t sidecar_count, const ny_reply_column *columns, uint32_t column_count,
                                         ny_buffer *room, ny_vector *views, uint32_t *row_count, ny_status *status);
