/* One column of one part as a snapshot sees it: the stored cells, overlaid with the patches that apply. */
#pragma once

#include "tablet/dead_rows.h"
#include "tablet/patches.h"
#include "tablet/retyped.h"
#include "tablet/view.h"

/* The rows of a block that a scan wants. */
typedef struct {
    uint32_t block, block_rows;
    uint64_t mask[NY_BLOCK_WORDS];
    uint32_t count; /* These three are filled in before cells are read. */
    uint16_t offsets[NY_BLOCK_ROWS];
    bool has_ranks;
    uint16_t ranks[NY_BLOCK_ROWS]; /* The inverse of `offsets`, made when a patch needs it. */
} ny_selection;

/* What one thread's column readers share. */
typedef struct {
    ny_tablet_home *home;
    ny_timestamp snapshot;
    uint32_t patched_count;
    uint16_t patched[NY_BLOCK_ROWS + 1]; /* Offsets of the cells that patches replace, in the order of their values. */
    ny_vector patch_values[NY_BYTES + 1];
    ny_vector strings;
    uint32_t delta_picks[NY_BLOCK_ROWS];
    uint16_t entry_picks[NY_BLOCK_ROWS];
} ny_scan_scratch;
void ny_scan_scratch_init(ny_scan_scratch *scratch, ny_tablet_home *home, ny_timestamp snapshot);
void ny_scan_scratch_free(ny_scan_scratch *scratch);

typedef struct {
    ny_scan_scratch *scratch;
    const ny_column *column;
    ny_physical physical;

    const ny_part *part; /* The rest belongs to this part. */
    ny_memory_cells memory;
    ny_cursor *cursor;
    uint32_t next_block; /* The one after the last that the cursor was asked for. */
    bool has_deltas;
    NY_ARRAY(ny_patch_reader) patch_files; /* The first that has a cell decides it. */
    ny_dead_rows dead;                     /* Of NY_DIED_ID: once it has these, it has no patch files. */
    uint32_t blocks_seen;                  /* By ny_column_reader_drop_dead. */
} ny_column_reader;

static inline ny_column_reader ny_column_reader_of(ny_scan_scratch *scratch, const ny_column *column) {
    return (ny_column_reader){.scratch = scratch, .column = column, .physical = ny_type_physical(column->type)};
}
/* For NY_DIED_ID on a part that is not history, only ny_column_reader_drop_dead applies. */
NY_MUST_USE ny_code ny_column_reader_enter(ny_column_reader *reader, const ny_part *part, ny_status *status);
void ny_column_reader_leave(ny_column_reader *reader);

static inline bool ny_column_reader_is_patched(const ny_column_reader *reader) {
    return reader->has_deltas || reader->patch_files.count;
}
/* `block` may be NY_WHOLE_STREAM. */
static inline bool ny_column_reader_rules_out(const ny_column_reader *reader, uint32_t block,
                                              const ny_predicate *predicate) {
    return reader->cursor && !ny_column_reader_is_patched(reader) &&
           ny_cursor_judge(reader->cursor, block, predicate) == NY_MATCHES_NONE;
}
NY_MUST_USE ny_code ny_column_reader_filter(ny_column_reader *reader, const ny_predicate *predicate, ny_selection *rows,
                                            ny_status *status);
NY_MUST_USE ny_code ny_column_reader_drop_dead(ny_column_reader *deaths, ny_selection *rows, ny_status *status);
NY_MUST_USE ny_code ny_column_reader_read(ny_column_reader *reader, ny_selection *rows, bool allow_dictionary,
                                          ny_vector *out, ny_status *status);

static inline bool ny_mask_is_empty(const uint64_t mask[NY_BLOCK_WORDS]) {
    uint64_t any = 0;
#pragma GCC unroll 16
    for (unsigned w = 0; w < NY_BLOCK_WORDS; w++) any |= mask[w];
    return any == 0;
}
