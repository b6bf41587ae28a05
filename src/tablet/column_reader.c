#include "tablet/column_reader.h"

#include "encoding/filter.h"

enum { BLOCKS_AHEAD = 2, BLOCKS_BEFORE_BITMAP = 2, LINE_BYTES = 64, DELTAS_AHEAD_MAX = 256 };

void ny_scan_scratch_init(ny_scan_scratch *scratch, ny_tablet_home *home, ny_timestamp snapshot) {
    *scratch = (ny_scan_scratch){.home = home, .snapshot = snapshot, .strings.physical = NY_BYTES};
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        scratch->patch_values[physical].physical = (ny_physical)physical;
}

void ny_scan_scratch_free(ny_scan_scratch *scratch) {
    for (int physical = NY_I8; physical <= NY_BYTES; physical++) ny_vector_free(&scratch->patch_values[physical]);
    ny_vector_free(&scratch->strings);
}

static ny_code add_patch_file(ny_column_reader *reader, const ny_tablet_file *file, ny_status *status) {
    NY_PUSH(reader->patch_files, (ny_patch_reader){0});
    return ny_patch_reader_open(&reader->patch_files.items[reader->patch_files.count - 1], file, reader->column,
                                status);
}

/* A cell reads as its earliest undo at or after the snapshot, or else as its latest redo before it. No cell has both.
 */
static ny_code open_patch_files(ny_column_reader *reader, ny_status *status) {
    ny_attachments files = ny_rowset_attachments(reader->part->rowset, reader->column->id);
    ny_timestamp snapshot = reader->scratch->snapshot;
    ny_code code = NY_OK;
    for (size_t i = 0; i < files.count && code == NY_OK; i++) {
        const ny_tablet_file *file = files.items[i].file;
        if (file->facts.kind == NY_FILE_UNDO && file->facts.newest >= snapshot)
            code = add_patch_file(reader, file, status);
    }
    for (size_t i = files.count; i-- > 0 && code == NY_OK;) {
        const ny_tablet_file *file = files.items[i].file;
        if (file->facts.kind == NY_FILE_REDO && file->facts.oldest < snapshot)
            code = add_patch_file(reader, file, status);
    }
    return code;
}

ny_code ny_column_reader_enter(ny_column_reader *reader, const ny_part *part, ny_status *status) {
    ny_column_reader_leave(reader);
    reader->part = part;
    reader->next_block = UINT32_MAX;
    /* Deltas that come later are newer than the snapshot, so this answer holds. */
    ny_rwlock_read(&reader->scratch->home->rows_lock);
    reader->has_deltas =
        ny_deltas_column(part->active, reader->column->id) || ny_deltas_column(part->frozen, reader->column->id);
    ny_rwlock_unlock(&reader->scratch->home->rows_lock);
    if (part->memtable) {
        reader->memory = ny_memtable_cells(part->memtable, reader->column);
        return NY_OK;
    }
    ny_code code = NY_OK;
    if (reader->column->id != NY_DIED_ID || part->rowset->facts.is_history)
        code = ny_rowset_open_column(part->rowset, reader->column, &reader->cursor, status);
    else if (ny_dead_rows_hold_for(part->rowset, reader->scratch->snapshot))
        reader->dead = ny_dead_rows_find(part->rowset);
    return code != NY_OK || reader->dead.pin ? code : open_patch_files(reader, status);
}

static void close_patch_files(ny_column_reader *reader) {
    for (size_t i = 0; i < reader->patch_files.count; i++) ny_patch_reader_close(&reader->patch_files.items[i]);
    free(reader->patch_files.items);
    reader->patch_files.items = NULL;
    reader->patch_files.count = reader->patch_files.capacity = 0;
}

void ny_column_reader_leave(ny_column_reader *reader) {
    ny_cursor_close(reader->cursor);
    close_patch_files(reader);
    ny_cache_unpin(reader->dead.pin);
    reader->dead = (ny_dead_rows){0};
    reader->blocks_seen = 0;
    reader->part = NULL;
    reader->memory = (ny_memory_cells){0};
    reader->cursor = NULL;
}

/* Takes the row out of `open` and notes it if it is there and `applies`. Branch-free: both are as good as random. */
static inline uint32_t claim(uint64_t *open, uint16_t offset, bool applies, uint16_t *note) {
    uint64_t taken = open[offset / 64] >> (offset % 64) & applies;
    open[offset / 64] ^= taken << (offset % 64);
    *note = offset;
    return (uint32_t)taken;
}

static void prefetch_offsets(ny_delta_block changes) {
    size_t bytes = NY_MIN(changes.count, DELTAS_AHEAD_MAX) * sizeof(uint16_t);
    for (size_t at = 0; bytes && at < bytes + LINE_BYTES; at += LINE_BYTES)
        __builtin_prefetch((const uint8_t *)ny_delta_offsets(changes) + at);
}

static void prefetch_deltas(ny_delta_block changes) {
    prefetch_offsets(changes);
    for (size_t at = 0; at < NY_MIN(changes.count, DELTAS_AHEAD_MAX) * sizeof(ny_delta); at += LINE_BYTES)
        __builtin_prefetch((const uint8_t *)changes.items + at, 0, 2);
}

/* Lists the changes in [first, end) that are of open rows, latest first, and returns their number. */
static uint32_t pick_open(const uint16_t *offsets, uint32_t first, uint32_t end, const uint64_t *open,
                          uint32_t *picks) {
    uint32_t count = 0;
    while (end > first) {
        uint32_t taken = NY_MIN(end - first, 64);
        end -= taken;
        uint64_t found = ny_kernels()->test_rows(open, offsets + end, taken);
        while (found) {
            unsigned last = ny_bit_width(found) - 1;
            picks[count++] = end + last;
            found ^= (uint64_t)1 << last;
        }
    }
    return count;
}

/* Two passes: the first only looks at offsets, and under a selective filter leaves the second little to do. */
static void overlay_deltas(ny_column_reader *reader, const ny_deltas *deltas, uint32_t block, uint64_t *open) {
    ny_scan_scratch *scratch = reader->scratch;
    const ny_delta_column *column = ny_deltas_column(deltas, reader->column->id);
    if (!column) return;
    ny_delta_block changes = ny_delta_column_block(column, block);
    if (block == reader->next_block) prefetch_deltas(ny_delta_column_block(column, block + BLOCKS_AHEAD));
    const uint16_t *offsets = ny_delta_offsets(changes);
    ny_timestamp snapshot = scratch->snapshot;
    for (uint32_t end = changes.count; end > 0;) {
        uint32_t *picks = scratch->delta_picks, first = end - NY_MIN(end, NY_BLOCK_ROWS), count = 0;
        uint32_t wanted = pick_open(offsets, first, end, open, picks);
        end = first;
        for (uint32_t i = 0; i < wanted; i++) __builtin_prefetch(&changes.items[picks[i]]);
        uint16_t *notes = scratch->patched + scratch->patched_count;
        for (uint32_t i = 0; i < wanted; i++) {
            uint32_t pick = picks[count] = picks[i];
            count += claim(open, offsets[pick], ny_delta_timestamp(&changes.items[pick]) < snapshot, &notes[count]);
        }
        scratch->patched_count += count;
        ny_deltas_append_as(column, reader->column, changes.items, picks, count,
                            &scratch->patch_values[reader->physical]);
    }
}

static void reverse(uint16_t *items, uint32_t count) {
    for (uint32_t i = 0; i < count / 2; i++) {
        uint16_t item = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = item;
    }
}

/* Entries [first, end) of one block of the file: forwards for undo, backwards for redo. */
static ny_code overlay_entries(ny_column_reader *reader, ny_patch_reader *file, uint32_t entry_block, uint32_t first,
                               uint32_t end, uint64_t *open, ny_status *status) {
    ny_scan_scratch *scratch = reader->scratch;
    const ny_file_facts *facts = &file->file->facts;
    bool undo = facts->kind == NY_FILE_UNDO;
    ny_timestamp snapshot = scratch->snapshot;
    bool all_apply = undo ? facts->oldest >= snapshot : facts->newest < snapshot;
    ny_code code = ny_patch_reader_load(file, entry_block, !all_apply, status);
    if (code != NY_OK) return code;
    const uint64_t *positions = file->positions.values;
    const ny_timestamp *timestamps = file->timestamps.values;
    uint16_t *picks = scratch->entry_picks, *notes = scratch->patched + scratch->patched_count;
    uint32_t wanted = 0, count = 0;
    for (uint32_t i = first; i < end; i++) {
        picks[wanted] = (uint16_t)i;
        wanted += ny_bit(open, positions[i] % NY_BLOCK_ROWS);
    }
    if (!undo) reverse(picks, wanted);
    for (uint32_t at = 0; at < wanted; at++) {
        uint16_t i = picks[count] = picks[at];
        count +=
            claim(open, positions[i] % NY_BLOCK_ROWS, all_apply || (timestamps[i] >= snapshot) == undo, &notes[count]);
    }
    scratch->patched_count += count;
    if (count == 0 || !file->value_cursor) return NY_OK;
    if (!undo) {
        reverse(picks, count);
        reverse(notes, count);
    }
    return ny_cursor_read(file->value_cursor, entry_block, picks, count, false,
                          &scratch->patch_values[reader->physical], status);
}

static ny_code overlay_file(ny_column_reader *reader, ny_patch_reader *file, uint32_t block, uint64_t *open,
                            ny_status *status) {
    uint64_t position = ny_position(reader->part->rowset->facts.id, block * NY_BLOCK_ROWS);
    uint32_t first = 0, end = 0;
    ny_code code = ny_patch_reader_seek(file, position, &first, status);
    if (code == NY_OK) code = ny_patch_reader_seek(file, position + NY_BLOCK_ROWS, &end, status);
    if (code != NY_OK || first >= end) return code;
    uint32_t low = first / NY_BLOCK_ROWS, high = (end - 1) / NY_BLOCK_ROWS;
    for (uint32_t step = 0; step <= high - low && code == NY_OK; step++) {
        uint32_t entry_block = file->file->facts.kind == NY_FILE_UNDO ? low + step : high - step;
        uint32_t start = entry_block * NY_BLOCK_ROWS;
        code = overlay_entries(reader, file, entry_block, NY_MAX(first, start) - start,
                               NY_MIN(end - start, NY_BLOCK_ROWS), open, status);
    }
    return code;
}

/* Moves the rows whose cell a patch replaces from `open` to the scratch. */
static ny_code overlay(ny_column_reader *reader, uint32_t block, uint64_t *open, ny_status *status) {
    ny_scan_scratch *scratch = reader->scratch;
    scratch->patched_count = 0;
    ny_vector_clear(&scratch->patch_values[reader->physical]);
    if (reader->has_deltas) {
        ny_rwlock_read(&scratch->home->rows_lock);
        overlay_deltas(reader, reader->part->active, block, open);
        if (!NY_PLANTED("skip_frozen_patches")) overlay_deltas(reader, reader->part->frozen, block, open);
        ny_rwlock_unlock(&scratch->home->rows_lock);
    }
    ny_code code = NY_OK;
    for (size_t i = 0; i < reader->patch_files.count && code == NY_OK; i++)
        code = overlay_file(reader, &reader->patch_files.items[i], block, open, status);
    return code;
}

/* The selection's whole block, of cells in memory that are of an earlier type. The caller frees it. */
static ny_vector convert_block(const ny_column_reader *reader, const ny_selection *rows) {
    ny_vector cells = {.physical = reader->physical};
    uint32_t first = rows->block * NY_BLOCK_ROWS;
    ny_rwlock_read(&reader->scratch->home->rows_lock);
    ny_memory_cells_append_range(reader->memory, reader->column, first,
                                 NY_MIN(reader->memory.cells->count - first, NY_BLOCK_ROWS), &cells);
    ny_rwlock_unlock(&reader->scratch->home->rows_lock);
    return cells;
}

static ny_code filter_stored(ny_column_reader *reader, const ny_predicate *predicate, ny_selection *rows,
                             ny_status *status) {
    if (reader->cursor) {
        reader->next_block = rows->block + 1;
        return ny_cursor_filter(reader->cursor, rows->block, predicate, rows->mask, status);
    }
    if (reader->memory.needs_converting) {
        ny_vector cells = convert_block(reader, rows);
        ny_filter_vector(&cells, 0, rows->block_rows, predicate, rows->mask);
        ny_vector_free(&cells);
    } else if (reader->memory.cells) {
        ny_rwlock_read(&reader->scratch->home->rows_lock);
        ny_filter_vector(reader->memory.cells, rows->block * NY_BLOCK_ROWS, rows->block_rows, predicate, rows->mask);
        ny_rwlock_unlock(&reader->scratch->home->rows_lock);
    } else if (!ny_predicate_matches(predicate, reader->physical, ny_column_read_default(reader->column))) {
        memset(rows->mask, 0, sizeof rows->mask);
    }
    return NY_OK;
}

ny_code ny_column_reader_filter(ny_column_reader *reader, const ny_predicate *predicate, ny_selection *rows,
                                ny_status *status) {
    if (!ny_column_reader_is_patched(reader)) return filter_stored(reader, predicate, rows, status);
    const ny_scan_scratch *scratch = reader->scratch;
    ny_code code = overlay(reader, rows->block, rows->mask, status);
    if (code == NY_OK) code = filter_stored(reader, predicate, rows, status);
    if (code != NY_OK || scratch->patched_count == 0) return code;
    uint64_t passes[NY_BLOCK_WORDS] = {0};
    ny_bitmap_fill(passes, 0, scratch->patched_count, true);
    ny_filter_vector(&scratch->patch_values[reader->physical], 0, scratch->patched_count, predicate, passes);
    for (uint32_t i = 0; i < scratch->patched_count; i++)
        rows->mask[scratch->patched[i] / 64] |= (uint64_t)ny_bit(passes, i) << (scratch->patched[i] % 64);
    return NY_OK;
}

/* Under the lock. */
static void drop_recent_dead(const ny_column_reader *deaths, const ny_deltas *deltas, ny_selection *rows) {
    const ny_delta_column *column = ny_deltas_column(deltas, NY_DIED_ID);
    if (!column) return;
    ny_delta_block changes = ny_delta_column_block(column, rows->block);
    prefetch_offsets(ny_delta_column_block(column, rows->block + BLOCKS_AHEAD));
    const uint16_t *offsets = ny_delta_offsets(changes);
    ny_timestamp snapshot = deaths->scratch->snapshot;
    if (changes.newest < snapshot)
        for (uint32_t i = 0; i < changes.count; i++) ny_bit_clear(rows->mask, offsets[i]);
    else
        for (uint32_t i = 0; i < changes.count; i++)
            if (ny_delta_timestamp(&changes.items[i]) < snapshot) ny_bit_clear(rows->mask, offsets[i]);
}

/* A scan of more than one block makes the bitmap, for itself and for those to come. */
static ny_code trade_files_for_bitmap(ny_column_reader *deaths, ny_status *status) {
    const ny_rowset *rowset = deaths->part->rowset;
    if (!ny_dead_rows_hold_for(rowset, deaths->scratch->snapshot)) return NY_OK;
    deaths->dead = ny_dead_rows_find(rowset);
    if (!deaths->dead.pin && ny_dead_rows_make(rowset, &deaths->dead, status) != NY_OK) return status->code;
    close_patch_files(deaths);
    return NY_OK;
}

ny_code ny_column_reader_drop_dead(ny_column_reader *deaths, ny_selection *rows, ny_status *status) {
    ny_code code = NY_OK;
    if (deaths->patch_files.count && ++deaths->blocks_seen == BLOCKS_BEFORE_BITMAP)
        code = trade_files_for_bitmap(deaths, status);
    if (deaths->dead.bitmap) {
        const uint64_t *dead = deaths->dead.bitmap + (size_t)rows->block * NY_BLOCK_WORDS;
        for (size_t word = 0; word < NY_BLOCK_WORDS; word++) rows->mask[word] &= ~dead[word];
        __builtin_prefetch(dead + (size_t)BLOCKS_AHEAD * NY_BLOCK_WORDS);
    }
    if (deaths->has_deltas) {
        ny_rwlock_read(&deaths->scratch->home->rows_lock);
        drop_recent_dead(deaths, deaths->part->active, rows);
        drop_recent_dead(deaths, deaths->part->frozen, rows);
        ny_rwlock_unlock(&deaths->scratch->home->rows_lock);
    }
    deaths->scratch->patched_count = 0;
    for (size_t i = 0; i < deaths->patch_files.count && code == NY_OK; i++)
        code = overlay_file(deaths, &deaths->patch_files.items[i], rows->block, rows->mask, status);
    return code;
}

static ny_code read_stored(ny_column_reader *reader, const ny_selection *rows, bool allow_dictionary, ny_vector *out,
                           ny_status *status) {
    bool is_prefix = rows->offsets[rows->count - 1] == rows->count - 1;
    if (reader->cursor) {
        ny_cursor_look_ahead(reader->cursor, rows->block);
        reader->next_block = rows->block + 1;
        return ny_cursor_read(reader->cursor, rows->block, is_prefix ? NULL : rows->offsets, rows->count,
                              allow_dictionary, out, status);
    }
    if (!reader->memory.cells) {
        ny_vector_append_repeated(out, ny_column_read_default(reader->column), rows->count);
        return NY_OK;
    }
    if (reader->memory.needs_converting) {
        ny_vector cells = convert_block(reader, rows);
        ny_vector_append_selected(out, &cells, 0, rows->offsets, rows->count);
        ny_vector_free(&cells);
        return NY_OK;
    }
    ny_rwlock_read(&reader->scratch->home->rows_lock);
    if (is_prefix) ny_vector_append_range(out, reader->memory.cells, rows->block * NY_BLOCK_ROWS, rows->count);
    else ny_vector_append_selected(out, reader->memory.cells, rows->block * NY_BLOCK_ROWS, rows->offsets, rows->count);
    ny_rwlock_unlock(&reader->scratch->home->rows_lock);
    return NY_OK;
}

static inline void scatter(uint8_t *cells, const uint8_t *values, const ny_scan_scratch *scratch, const uint16_t *ranks,
                           size_t width) {
    for (uint32_t i = 0; i < scratch->patched_count; i++)
        memcpy(cells + ranks[scratch->patched[i]] * width, values + i * width, width);
}

static void patch_in_place(const ny_scan_scratch *scratch, const ny_selection *rows, ny_vector *out) {
    const ny_vector *values = &scratch->patch_values[out->physical];
    uint32_t first = out->count - rows->count;
    size_t width = ny_physical_width(out->physical);
    uint8_t *cells = (uint8_t *)out->values + first * width;
    if (width == 8) scatter(cells, values->values, scratch, rows->ranks, 8);
    else if (width == 4) scatter(cells, values->values, scratch, rows->ranks, 4);
    else scatter(cells, values->values, scratch, rows->ranks, width);
    if (!values->has_nulls && !out->has_nulls) return;
    uint64_t *validity = ny_vector_track_nulls(out);
    for (uint32_t i = 0; i < scratch->patched_count; i++)
        ny_bit_put(validity, first + rows->ranks[scratch->patched[i]], !ny_vector_is_null(values, i));
}

static ny_code read_patched_strings(ny_column_reader *reader, const ny_selection *rows, ny_vector *out,
                                    ny_status *status) {
    ny_scan_scratch *scratch = reader->scratch;
    ny_vector_clear(&scratch->strings);
    ny_code code = read_stored(reader, rows, false, &scratch->strings, status);
    if (code != NY_OK) return code;
    ny_vector_append_range(&scratch->strings, &scratch->patch_values[NY_BYTES], 0, scratch->patched_count);
    uint32_t picks[NY_BLOCK_ROWS];
    for (uint32_t i = 0; i < rows->count; i++) picks[i] = i;
    for (uint32_t i = 0; i < scratch->patched_count; i++) picks[rows->ranks[scratch->patched[i]]] = rows->count + i;
    ny_vector_append_rows(out, &scratch->strings, picks, rows->count);
    return NY_OK;
}

ny_code ny_column_reader_read(ny_column_reader *reader, ny_selection *rows, bool allow_dictionary, ny_vector *out,
                              ny_status *status) {
    if (!ny_column_reader_is_patched(reader)) return read_stored(reader, rows, allow_dictionary, out, status);
    uint64_t open[NY_BLOCK_WORDS];
    memcpy(open, rows->mask, sizeof open);
    ny_code code = overlay(reader, rows->block, open, status);
    if (code != NY_OK) return code;
    if (reader->scratch->patched_count == 0) return read_stored(reader, rows, allow_dictionary, out, status);
    for (uint32_t i = 0; i < rows->count && !rows->has_ranks; i++) rows->ranks[rows->offsets[i]] = (uint16_t)i;
    rows->has_ranks = true;
    if (reader->physical == NY_BYTES) return read_patched_strings(reader, rows, out, status);
    code = read_stored(reader, rows, false, out, status);
    if (code == NY_OK) patch_in_place(reader->scratch, rows, out);
    return code;
}
