/* A cell reads as its earliest undo at or after the snapshot, or else as its latest redo before it, or else as stored.
 * The layers are tried in that order, and each settles the versions that it has a cell for. */
#include "tablet/past_cells.h"

#include "tablet/patches.h"
#include "tablet/retyped.h"

#define UNSETTLED UINT32_MAX
enum {
    SEARCHES_PER_BLOCK_MAX = 24, /* With more versions in a block of patches, decoding it is faster. */
    STRING_BYTES_AT_ONCE = 1 << 20,
};

typedef struct {
    ny_past_cells *cells;
    ny_vector *pool;
    const ny_row_versions *all;
    const ny_part *part;
    const ny_row_version *versions;
    uint32_t *slots;
    uint32_t count, open_count;
} lookup;

/* Versions [first, end) of a lookup. */
typedef struct {
    uint32_t first, end;
} span;

void ny_row_versions_summarize(ny_row_versions *versions) {
    NY_ASSERT(versions->count <= NY_SCAN_ROWS_MAX);
    ny_timestamp earliest = NY_TIMESTAMP_MAX, latest = 0;
    uint32_t row_count = 0, last_row = NY_NO_ROW;
    for (uint32_t i = 0, count = versions->count; i < count; i++) {
        ny_row_version version = versions->items[i];
        earliest = NY_MIN(earliest, version.snapshot);
        latest = NY_MAX(latest, version.snapshot);
        row_count += version.row != last_row;
        versions->rows[row_count - 1] = last_row = version.row;
        versions->ranks[i] = row_count - 1;
    }
    versions->row_count = row_count;
    versions->earliest = earliest;
    versions->latest = latest;
}

void ny_past_cells_begin(ny_past_cells *cells, const ny_column *column, size_t bytes_max) {
    ny_physical physical = ny_type_physical(column->type);
    cells->column = column;
    cells->bytes_max = bytes_max;
    cells->is_too_large = false;
    cells->pools[physical].physical = physical;
    cells->timestamps.physical = NY_I64;
    ny_vector_clear(&cells->pools[physical]);
}

static bool is_over(const lookup *l) {
    return l->open_count == 0 || l->cells->is_too_large;
}

static bool has_room(const lookup *l, size_t more_bytes) {
    if (l->pool->physical == NY_BYTES)
        l->cells->is_too_large |= ny_vector_bytes_end(l->pool) + more_bytes > l->cells->bytes_max;
    return !l->cells->is_too_large;
}

static size_t string_bytes(const ny_vector *strings, const uint32_t *rows, uint32_t count) {
    const uint32_t *offsets = strings->values;
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++) bytes += offsets[rows[i] + 1] - offsets[rows[i]];
    return bytes;
}

/* Long strings are read a few at a time, so that the limit is never passed by much. */
static uint32_t cells_at_once(const ny_cursor *cursor) {
    return STRING_BYTES_AT_ONCE / NY_MAX(ny_cursor_info(cursor)->longest_cell, 1) + 1;
}

static ny_code pool_patches(const lookup *l, ny_cursor *cursor, uint32_t block, const uint16_t *offsets, uint32_t count,
                            ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t at = 0, step = cells_at_once(cursor); at < count && code == NY_OK && has_room(l, 0); at += step)
        code = ny_cursor_read(cursor, block, offsets + at, NY_MIN(step, count - at), false, l->pool, status);
    return code;
}

/* The first version, from `from` on, whose row is `row` or later. */
static uint32_t first_version(const lookup *l, uint32_t from, ny_int128 row) {
    for (uint32_t high = l->count; from < high;) {
        uint32_t middle = (from + high) / 2;
        if (l->versions[middle].row < row) from = middle + 1;
        else high = middle;
    }
    return from;
}

static span block_span(const lookup *l, uint32_t first) {
    uint32_t block = l->versions[first].row / NY_BLOCK_ROWS, end = first + 1;
    while (end < l->count && l->versions[end].row / NY_BLOCK_ROWS == block) end++;
    return (span){first, end};
}

/* Some entries of one block of a patch file, in order. */
typedef struct {
    uint32_t count;
    const uint64_t *positions;
    const ny_timestamp *timestamps;
    const uint16_t *offsets; /* NULL if they are the whole block. */
} patch_entries;

static ny_code settle_by_entries(lookup *l, ny_patch_reader *file, uint32_t block, patch_entries entries, span wanted,
                                 ny_status *status) {
    bool is_undo = file->file->facts.kind == NY_FILE_UNDO;
    uint16_t picks[NY_BLOCK_ROWS];
    uint32_t pick_count = 0, next = 0;
    for (uint32_t i = wanted.first; i < wanted.end; i++) {
        if (l->slots[i] != UNSETTLED) continue;
        uint64_t position = ny_position(l->part->rowset->facts.id, l->versions[i].row);
        while (next < entries.count && entries.positions[next] < position) next++;
        while (next < entries.count && entries.positions[next] == position &&
               entries.timestamps[next] < l->versions[i].snapshot)
            next++;
        uint32_t hit = is_undo ? next : next - 1;
        if (hit >= entries.count || entries.positions[hit] != position) continue;
        uint16_t offset = entries.offsets ? entries.offsets[hit] : (uint16_t)hit;
        if (pick_count == 0 || picks[pick_count - 1] != offset) picks[pick_count++] = offset;
        l->slots[i] = l->pool->count + pick_count - 1;
        l->open_count--;
    }
    return pool_patches(l, file->value_cursor, block, picks, pick_count, status);
}

static ny_code settle_by_search(lookup *l, ny_patch_reader *file, uint32_t block, span wanted, ny_status *status) {
    uint64_t positions[NY_BLOCK_ROWS];
    uint16_t offsets[NY_BLOCK_ROWS];
    uint32_t count = 0, searched_row = NY_NO_ROW;
    for (uint32_t i = wanted.first; i < wanted.end; i++) {
        if (l->slots[i] != UNSETTLED || l->versions[i].row == searched_row) continue;
        searched_row = l->versions[i].row;
        uint64_t position = ny_position(l->part->rowset->facts.id, searched_row);
        uint32_t first = count ? offsets[count - 1] + 1U : 0;
        uint32_t end = NY_MIN(file->entry_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
        if (first == end) break;
        ny_code code =
            ny_cursor_narrow(file->position_cursor, block, (ny_value){.integer = position}, &first, &end, status);
        if (code != NY_OK) return code;
        for (; first < end; first++, count++) {
            positions[count] = position;
            offsets[count] = (uint16_t)first;
        }
    }
    ny_vector *timestamps = &l->cells->timestamps;
    ny_vector_clear(timestamps);
    ny_code code = ny_cursor_read(file->timestamp_cursor, block, offsets, count, false, timestamps, status);
    if (code != NY_OK || count == 0) return code;
    return settle_by_entries(l, file, block, (patch_entries){count, positions, timestamps->values, offsets}, wanted,
                             status);
}

static ny_code settle_by_block(lookup *l, ny_patch_reader *file, uint32_t block, ny_status *status) {
    ny_zone times = ny_cursor_zone(file->timestamp_cursor, block);
    if (file->file->facts.kind == NY_FILE_UNDO ? times.max.integer < l->all->earliest
                                               : times.min.integer >= l->all->latest)
        return NY_OK;
    ny_zone places = ny_cursor_zone(file->position_cursor, block);
    ny_int128 origin = ny_position(l->part->rowset->facts.id, 0);
    span wanted = {.first = first_version(l, 0, places.min.integer - origin)};
    wanted.end = first_version(l, wanted.first, places.max.integer - origin + 1);
    if (wanted.first == wanted.end) return NY_OK;
    if (wanted.end - wanted.first <= SEARCHES_PER_BLOCK_MAX) return settle_by_search(l, file, block, wanted, status);
    ny_code code = ny_patch_reader_load(file, block, true, status);
    if (code != NY_OK) return code;
    patch_entries all = {file->positions.count, file->positions.values, file->timestamps.values, NULL};
    return settle_by_entries(l, file, block, all, wanted, status);
}

static ny_code settle_by_file(lookup *l, const ny_tablet_file *patches, ny_status *status) {
    uint32_t id = l->part->rowset->facts.id, first = 0, end = 0;
    ny_patch_reader file;
    ny_code code = ny_patch_reader_open(&file, patches, l->cells->column, status);
    if (code == NY_OK)
        ny_patch_reader_blocks(&file, ny_position(id, l->versions[0].row),
                               ny_position(id, l->versions[l->count - 1].row), &first, &end);
    for (uint32_t step = 0; first + step < end && code == NY_OK && !is_over(l); step++)
        code = settle_by_block(l, &file, patches->facts.kind == NY_FILE_UNDO ? first + step : end - 1 - step, status);
    ny_patch_reader_close(&file);
    return code;
}

static ny_code settle_by_files(lookup *l, ny_file_kind kind, ny_status *status) {
    if (!l->part->rowset) return NY_OK;
    ny_attachments files = ny_rowset_attachments(l->part->rowset, l->cells->column->id);
    bool is_undo = kind == NY_FILE_UNDO;
    ny_code code = NY_OK;
    for (size_t i = 0; i < files.count && code == NY_OK && !is_over(l); i++) {
        const ny_tablet_file *file = files.items[is_undo ? i : files.count - 1 - i].file;
        if (file->facts.kind == kind &&
            (is_undo ? file->facts.newest >= l->all->earliest : file->facts.oldest < l->all->latest))
            code = settle_by_file(l, file, status);
    }
    return code;
}

static void pool_deltas(const lookup *l, const ny_delta_column *deltas, const ny_delta *items, const uint32_t *picks,
                        uint32_t count) {
    if (l->pool->physical == NY_BYTES) {
        size_t bytes = 0;
        ny_label room;
        for (uint32_t i = 0; i < count; i++) {
            ny_value value = ny_delta_value_as(deltas, l->cells->column, &items[picks[i]], &room);
            if (!value.is_null) bytes += value.bytes.size;
        }
        if (!has_room(l, bytes)) return;
    }
    ny_deltas_append_as(deltas, l->cells->column, items, picks, count, l->pool);
}

/* Goes back in time. A row's open end is one past its latest version that no delta so far was early enough for. */
static void settle_by_delta_block(lookup *l, const ny_delta_column *deltas, ny_delta_block block, span wanted) {
    uint16_t *open_ends = l->cells->open_ends;
    uint32_t picks[NY_SCAN_ROWS_MAX], pick_count = 0, open_count = 0;
    ny_timestamp latest = 0;
    for (uint32_t i = wanted.first; i < wanted.end; i++) {
        if (l->slots[i] != UNSETTLED) continue;
        open_ends[l->versions[i].row % NY_BLOCK_ROWS] = (uint16_t)(i + 1);
        latest = NY_MAX(latest, l->versions[i].snapshot);
        open_count++;
    }
    l->open_count -= open_count;
    const uint16_t *offsets = ny_delta_offsets(block);
    for (uint32_t item = ny_delta_block_first_since(block, latest); open_count && item-- > 0;) {
        uint16_t *end = &open_ends[offsets[item]];
        if (*end == 0) continue;
        uint32_t open_before = open_count;
        while (*end && l->versions[*end - 1].snapshot > ny_delta_timestamp(&block.items[item])) {
            uint32_t i = *end - 1U;
            if (l->slots[i] == UNSETTLED) {
                l->slots[i] = l->pool->count + pick_count;
                open_count--;
            }
            *end = i > 0 && l->versions[i - 1].row == l->versions[i].row ? (uint16_t)i : 0;
        }
        if (open_count < open_before) picks[pick_count++] = item;
    }
    l->open_count += open_count;
    for (uint32_t i = wanted.first; i < wanted.end; i++) open_ends[l->versions[i].row % NY_BLOCK_ROWS] = 0;
    pool_deltas(l, deltas, block.items, picks, pick_count);
}

static void settle_by_deltas(lookup *l, const ny_deltas *deltas) {
    if (!deltas) return;
    ny_rwlock_read(&l->cells->home->rows_lock);
    const ny_delta_column *column = ny_deltas_column(deltas, l->cells->column->id);
    for (span wanted = {0}; column && wanted.end < l->count && !is_over(l);) {
        wanted = block_span(l, wanted.end);
        ny_delta_block block = ny_delta_column_block(column, l->versions[wanted.first].row / NY_BLOCK_ROWS);
        if (block.count) settle_by_delta_block(l, column, block, wanted);
    }
    ny_rwlock_unlock(&l->cells->home->rows_lock);
}

/* Gives the next slots to the rows of the versions that are left, and lists each once in *rows. */
static uint32_t claim_rows(const lookup *l, uint32_t *room, const uint32_t **rows) {
    const uint32_t *ranks = l->all->ranks;
    uint32_t *slots = l->slots, version_count = l->count, first_slot = l->pool->count;
    if (l->open_count == version_count) {
        for (size_t i = 0; i < version_count; i++) slots[i] = first_slot + ranks[i];
        *rows = l->all->rows;
        return l->all->row_count;
    }
    uint32_t count = 0, last_row = NY_NO_ROW;
    for (uint32_t i = 0; i < version_count; i++) {
        if (slots[i] != UNSETTLED) continue;
        if (l->versions[i].row != last_row) room[count++] = last_row = l->versions[i].row;
        slots[i] = first_slot + count - 1;
    }
    *rows = room;
    return count;
}

static void settle_by_default(lookup *l) {
    for (uint32_t i = 0; i < l->count; i++)
        if (l->slots[i] == UNSETTLED) l->slots[i] = l->pool->count;
    ny_vector_append_value(l->pool, ny_column_read_default(l->cells->column));
}

static void settle_by_memtable(lookup *l, ny_memory_cells stored) {
    const uint32_t *rows;
    uint32_t room[NY_SCAN_ROWS_MAX], count = claim_rows(l, room, &rows);
    ny_rwlock_read(&l->cells->home->rows_lock);
    if (stored.needs_converting) ny_memory_cells_append_rows(stored, l->cells->column, rows, count, l->pool);
    else if (l->pool->physical != NY_BYTES || has_room(l, string_bytes(stored.cells, rows, count)))
        ny_vector_append_rows(l->pool, stored.cells, rows, count);
    ny_rwlock_unlock(&l->cells->home->rows_lock);
}

static ny_code settle_by_rowset(lookup *l, ny_cursor *cursor, ny_status *status) {
    const uint32_t *rows;
    uint32_t room[NY_SCAN_ROWS_MAX], count = claim_rows(l, room, &rows);
    ny_code code = NY_OK;
    for (uint32_t at = 0, step = cells_at_once(cursor); at < count && code == NY_OK && has_room(l, 0); at += step)
        code = ny_cursor_read_rows(cursor, rows + at, NY_MIN(step, count - at), l->pool, status);
    return code;
}

static ny_code settle_the_rest(lookup *l, ny_status *status) {
    const ny_memtable *memtable = l->part->memtable;
    ny_memory_cells stored = memtable ? ny_memtable_cells(memtable, l->cells->column) : (ny_memory_cells){0};
    ny_cursor *cursor = NULL;
    ny_code code = memtable ? NY_OK : ny_rowset_open_column(l->part->rowset, l->cells->column, &cursor, status);
    if (cursor) code = settle_by_rowset(l, cursor, status);
    else if (stored.cells) settle_by_memtable(l, stored);
    else settle_by_default(l);
    ny_cursor_close(cursor);
    return code;
}

ny_code ny_past_cells_find(ny_past_cells *cells, const ny_row_versions *versions, uint32_t *slots, ny_status *status) {
    const ny_part *part = versions->part;
    ny_vector *pool = &cells->pools[ny_type_physical(cells->column->type)];
    lookup l = {cells, pool, versions, part, versions->items, slots, versions->count, versions->count};
    memset(slots, 0xff, versions->count * sizeof *slots); /* UNSETTLED */
    ny_code code = settle_by_files(&l, NY_FILE_UNDO, status);
    if (code != NY_OK) return code;
    settle_by_deltas(&l, part->active);
    settle_by_deltas(&l, part->frozen);
    code = settle_by_files(&l, NY_FILE_REDO, status);
    return code != NY_OK || is_over(&l) ? code : settle_the_rest(&l, status);
}

void ny_past_cells_gather(ny_past_cells *cells, const uint32_t *slots, uint32_t count, ny_vector *out) {
    if (cells->is_too_large) return;
    const ny_vector *pool = &cells->pools[out->physical];
    size_t bytes =
        out->physical == NY_BYTES ? string_bytes(pool, slots, count) : count * ny_physical_width(out->physical);
    cells->is_too_large = bytes > cells->bytes_max;
    ny_vector_clear(out);
    if (!cells->is_too_large) ny_vector_append_rows(out, pool, slots, count);
}

size_t ny_past_cells_memory_bytes(const ny_past_cells *cells) {
    size_t bytes = 0;
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        bytes += ny_vector_memory_bytes(&cells->pools[physical]);
    return bytes;
}

void ny_past_cells_free(ny_past_cells *cells) {
    for (int physical = NY_I8; physical <= NY_BYTES; physical++) ny_vector_free(&cells->pools[physical]);
    ny_vector_free(&cells->timestamps);
}
