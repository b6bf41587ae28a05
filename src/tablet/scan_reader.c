/* One thread of a scan. For each block: prune by zones, filter, drop what the snapshot does not see, decode the rest.
 */
#include "base/hash.h"
#include "encoding/kernels.h"
#include "tablet/changes.h"
#include "tablet/column_reader.h"
#include "tablet/key_cells.h"
#include "tablet/key_index.h"
#include "tablet/lookup.h"
#include "tablet/ordered.h"
#include "tablet/overlay.h"
#include "tablet/scan_append.h"
#include "tablet/scan_shortcuts.h"

enum { SAMPLE_EVERY_BLOCKS = 16, RESULT_BYTES_ENOUGH = 4 << 20, PAUSE_AFTER_BLOCKS = 256 };

typedef struct {
    const ny_predicate *predicate;
    ny_column_reader *column;
    float pass_rate; /* Of the rows that reach it. */
} filter;

struct ny_scan_reader {
    ny_scan *scan;
    ny_ordered_reader *ordered; /* If one of these is set, it does the work, and the rest is unused. */
    ny_changes_reader *changes;
    ny_overlay_reader *overlay;
    ny_lookup *lookup;
    ny_column_reader *columns; /* Each column that is read, once. */
    uint32_t column_count;
    ny_column_reader **projected;
    ny_vector *results;
    filter *filters; /* By merit. */
    uint32_t filter_count;
    const ny_predicate *optional;   /* NULL, or that of the one filter which the scan does not require. */
    ny_column_reader **key_readers; /* These two if the scan checks keys. */
    ny_key_cells key_cells;
    ny_column_reader born, died;
    ny_predicate born_before, died_since;

    const ny_part *part;
    uint32_t part_first, part_end; /* The part's rows that the key bounds leave. */
    ny_morsel morsel;              /* What is left of it. */
    bool morsel_is_new;
    uint32_t step_rows;
    const uint64_t *only;
    bool rows_are_waiting; /* Selected, but they did not fit into the last result. */
    ny_scan_counts counts;
    uint64_t blocks_filtered;

    ny_scan_scratch scratch; /* These two come last: to clear them would cost a lookup a good part of its time. */
    ny_selection rows;
};

static ny_column_reader *reader_for(ny_scan_reader *reader, ny_column_reader **by_index, const ny_column *column) {
    ny_column_reader **slot = &by_index[column - reader->scan->view->schema->columns];
    if (!*slot) {
        *slot = &reader->columns[reader->column_count++];
        **slot = ny_column_reader_of(&reader->scratch, column);
    }
    return *slot;
}

static bool has_delegate(const ny_scan_reader *reader) {
    return reader->changes || reader->ordered || reader->overlay || reader->lookup;
}

ny_scan_reader *ny_scan_reader_open(ny_scan *scan) {
    const ny_schema *schema = scan->view->schema;
    bool delegates = scan->companion || scan->overlay || scan->ordered || scan->is_lookup;
    ny_scan_reader *reader = ny_alloc(sizeof *reader);
    memset(reader, 0, delegates ? offsetof(ny_scan_reader, scratch) : sizeof *reader);
    reader->scan = scan;
    if (scan->companion) reader->changes = ny_changes_reader_open(scan);
    else if (scan->overlay) reader->overlay = ny_overlay_reader_open(scan);
    else if (scan->ordered) reader->ordered = ny_ordered_reader_open(scan);
    else if (scan->is_lookup) reader->lookup = ny_lookup_open(scan);
    if (delegates) return reader;
    uint32_t key_count = scan->checks_keys ? schema->key_count : 0;
    ny_scan_scratch_init(&reader->scratch, scan->home, scan->snapshot);
    reader->columns = NY_NEW_ARRAY(ny_column_reader, scan->projection_count + scan->conjunction.count + key_count);
    reader->projected = NY_NEW_ARRAY(ny_column_reader *, scan->projection_count);
    reader->results = NY_NEW_ARRAY(ny_vector, scan->projection_count);
    reader->filters = NY_NEW_ARRAY(filter, scan->conjunction.count + 1);
    reader->filter_count = scan->conjunction.count;
    ny_column_reader **by_index = NY_NEW_ARRAY(ny_column_reader *, schema->column_count);
    for (uint32_t i = 0; i < scan->projection_count; i++) {
        reader->projected[i] = reader_for(reader, by_index, scan->projection[i]);
        reader->results[i].physical = reader->projected[i]->physical;
    }
    for (uint32_t i = 0; i < scan->conjunction.count; i++) {
        const ny_predicate *predicate = &scan->conjunction.items[i];
        const ny_column *column = &schema->columns[ny_schema_find_id(schema, predicate->column_id)];
        reader->filters[i] = (filter){predicate, reader_for(reader, by_index, column), 0.5F};
    }
    if (key_count) {
        ny_key_cells_init(&reader->key_cells, schema);
        reader->key_readers = NY_NEW_ARRAY(ny_column_reader *, key_count);
        for (uint32_t c = 0; c < key_count; c++)
            reader->key_readers[c] = reader_for(reader, by_index, &schema->columns[c]);
    }
    free((void *)by_index);
    reader->born = ny_column_reader_of(&reader->scratch, &ny_born_column);
    reader->died = ny_column_reader_of(&reader->scratch, &ny_died_column);
    reader->born_before.upper = (ny_bound){NY_INCLUSIVE, {.integer = (ny_int128)scan->snapshot - 1}};
    reader->died_since.lower = (ny_bound){NY_INCLUSIVE, {.integer = scan->snapshot}};
    return reader;
}

void ny_scan_reader_close(ny_scan_reader *reader) {
    if (!reader) return;
    if (reader->changes) ny_changes_reader_close(reader->changes);
    if (reader->overlay) ny_overlay_reader_close(reader->overlay);
    if (reader->ordered) ny_ordered_reader_close(reader->ordered);
    if (reader->lookup) ny_lookup_close(reader->lookup);
    if (has_delegate(reader)) {
        free(reader);
        return;
    }
    ny_key_cells_free(&reader->key_cells);
    free((void *)reader->key_readers);
    for (uint32_t i = 0; i < reader->column_count; i++) ny_column_reader_leave(&reader->columns[i]);
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) ny_vector_free(&reader->results[i]);
    ny_column_reader_leave(&reader->born);
    ny_column_reader_leave(&reader->died);
    ny_scan_scratch_free(&reader->scratch);
    free(reader->columns);
    free((void *)reader->projected);
    free(reader->results);
    free(reader->filters);
    free(reader);
}

size_t ny_scan_reader_memory_bytes(const ny_scan_reader *reader) {
    if (reader->changes) return sizeof *reader + ny_changes_reader_memory_bytes(reader->changes);
    if (reader->overlay) return sizeof *reader + ny_overlay_reader_memory_bytes(reader->overlay);
    if (reader->ordered) return sizeof *reader + ny_ordered_reader_memory_bytes(reader->ordered);
    if (reader->lookup) return ny_lookup_memory_bytes(reader->lookup);
    size_t bytes = sizeof *reader + reader->column_count * sizeof(ny_column_reader);
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) bytes += ny_vector_memory_bytes(&reader->results[i]);
    return bytes;
}

static ny_code bound_by_key(ny_scan_reader *reader, const ny_rowset *rowset, ny_status *status) {
    const ny_scan *scan = reader->scan;
    ny_slice start = ny_buffer_slice(&scan->start_key), stop = ny_buffer_slice(&scan->stop_key);
    if (scan->is_point) {
        ny_key_filter keys;
        ny_code code = ny_key_filter_pin(rowset->file, rowset->facts.row_count, 1, &keys, status);
        if (code != NY_OK) return code;
        if (!ny_key_filter_may_hold(&keys, ny_hash(start))) reader->part_end = 0;
        ny_cache_unpin(keys.pin);
    }
    if (reader->part_end == 0 || (start.size == 0 && stop.size == 0)) return NY_OK;
    ny_key_index index;
    ny_code code = ny_key_index_pin(rowset->file, rowset->facts.row_count, &index, status);
    if (code != NY_OK) return code;
    uint32_t first_block = ny_key_index_block(&index, start, 0);
    reader->part_first = first_block * NY_BLOCK_ROWS;
    if (stop.size) reader->part_end = (ny_key_index_block(&index, stop, first_block) + 1) * NY_BLOCK_ROWS;
    ny_cache_unpin(index.pin);
    return NY_OK;
}

static ny_code enter_part(ny_scan_reader *reader, const ny_part *part, ny_status *status) {
    reader->part = part;
    reader->step_rows = ny_scan_step_rows(reader->scan, part);
    reader->part_first = 0;
    reader->part_end = UINT32_MAX;
    return part->rowset && !part->rowset->facts.is_history ? bound_by_key(reader, part->rowset, status) : NY_OK;
}

/* A column is opened only when a block needs it, which most of a selective scan's never do. */
static ny_code need_column(const ny_scan_reader *reader, ny_column_reader *column, ny_status *status) {
    return column->part == reader->part ? NY_OK : ny_column_reader_enter(column, reader->part, status);
}

static ny_code filter_by(ny_scan_reader *reader, ny_column_reader *column, const ny_predicate *predicate,
                         ny_status *status) {
    ny_code code = need_column(reader, column, status);
    return code != NY_OK ? code : ny_column_reader_filter(column, predicate, &reader->rows, status);
}

/* The share of rows that it removes, for its cost. Patches cost by the rows that reach them, so they do best last. */
static float merit(const filter *f) {
    return (1 - f->pass_rate) / (ny_column_reader_is_patched(f->column) ? 4.0F : 1.0F);
}

static void order_filters(ny_scan_reader *reader) {
    for (uint32_t i = 1; i < reader->filter_count; i++) {
        filter moved = reader->filters[i];
        uint32_t at = i;
        for (; at > 0 && merit(&reader->filters[at - 1]) < merit(&moved); at--)
            reader->filters[at] = reader->filters[at - 1];
        reader->filters[at] = moved;
    }
}

static ny_code apply_predicates(ny_scan_reader *reader, ny_status *status) {
    const uint64_t *mask = reader->rows.mask;
    bool sampled = reader->filter_count > 1 && reader->blocks_filtered++ % SAMPLE_EVERY_BLOCKS == 0;
    for (uint32_t i = 0; i < reader->filter_count && !ny_mask_is_empty(mask); i++) {
        filter *f = &reader->filters[i];
        size_t before = sampled ? ny_bitmap_count(mask, NY_BLOCK_ROWS) : 0;
        ny_code code = filter_by(reader, f->column, f->predicate, status);
        if (code != NY_OK) return code;
        if (sampled) f->pass_rate = (f->pass_rate + (float)ny_bitmap_count(mask, NY_BLOCK_ROWS) / (float)before) / 2;
    }
    if (sampled) order_filters(reader);
    return NY_OK;
}

/* A memtable's morsels hold only rows born before the snapshot. */
static ny_code apply_lifetimes(ny_scan_reader *reader, ny_status *status) {
    const ny_rowset *rowset = reader->part->rowset;
    ny_code code = NY_OK;
    if (rowset && rowset->facts.last_born >= reader->scan->snapshot)
        code = filter_by(reader, &reader->born, &reader->born_before, status);
    if (code != NY_OK) return code;
    if (rowset && rowset->facts.is_history) return filter_by(reader, &reader->died, &reader->died_since, status);
    code = need_column(reader, &reader->died, status);
    return code != NY_OK ? code : ny_column_reader_drop_dead(&reader->died, &reader->rows, status);
}

/* In a rowset with a key index, only the blocks at the two ends can stray. */
static bool may_stray(const ny_scan_reader *reader) {
    const ny_part *part = reader->part;
    uint32_t first = reader->rows.block * NY_BLOCK_ROWS;
    return part->memtable || part->rowset->facts.is_history || first == reader->part_first ||
           first + NY_BLOCK_ROWS == reader->part_end;
}

static ny_code apply_key_bounds(ny_scan_reader *reader, ny_status *status) {
    ny_selection *rows = &reader->rows;
    rows->count = ny_kernels()->list_rows(rows->mask, rows->block_rows, rows->offsets);
    if (rows->count == 0) return NY_OK;
    ny_key_cells *cells = &reader->key_cells;
    for (uint32_t c = 0; c < cells->count; c++) {
        ny_vector_clear(&cells->columns[c]);
        ny_code code = need_column(reader, reader->key_readers[c], status);
        if (code == NY_OK)
            code = ny_column_reader_read(reader->key_readers[c], rows, false, &cells->columns[c], status);
        if (code != NY_OK) return code;
    }
    ny_key_cells_encode(cells, &cells->keys);
    for (uint32_t i = 0; i < rows->count; i++)
        if (!ny_scan_key_in_bounds(reader->scan, ny_vector_bytes(&cells->keys, i)))
            ny_bit_clear(rows->mask, rows->offsets[i]);
    return NY_OK;
}

static inline ny_code judge_by_zones(ny_scan_reader *reader, uint32_t block, bool *ruled_out, ny_status *status) {
    for (uint32_t i = 0; i < reader->filter_count && !*ruled_out; i++) {
        const filter *f = &reader->filters[i];
        ny_code code = need_column(reader, f->column, status);
        if (code != NY_OK) return code;
        *ruled_out = ny_column_reader_rules_out(f->column, block, f->predicate);
    }
    return NY_OK;
}

static ny_code is_ruled_out(ny_scan_reader *reader, uint32_t block, bool *ruled_out, ny_status *status) {
    *ruled_out = block < reader->part_first / NY_BLOCK_ROWS || block * NY_BLOCK_ROWS >= reader->part_end;
    if (reader->only) *ruled_out |= ny_mask_is_empty(reader->only + (size_t)block * NY_BLOCK_WORDS);
    return judge_by_zones(reader, block, ruled_out, status);
}

static uint32_t blocks_of(ny_morsel morsel) {
    return morsel.first < morsel.end ? (morsel.end - 1) / NY_BLOCK_ROWS - morsel.first / NY_BLOCK_ROWS + 1 : 0;
}

/* Leaves of the morsel what the key bounds and the zones of whole columns do not rule out. */
static ny_code trim_morsel(ny_scan_reader *reader, ny_status *status) {
    ny_morsel *morsel = &reader->morsel;
    uint32_t blocks = blocks_of(*morsel);
    morsel->first = NY_MAX(morsel->first, reader->part_first);
    morsel->end = NY_MIN(morsel->end, reader->part_end);
    bool ruled_out = morsel->first >= morsel->end;
    ny_code code = judge_by_zones(reader, NY_WHOLE_STREAM, &ruled_out, status);
    if (ruled_out) morsel->end = morsel->first;
    reader->counts.blocks_pruned += blocks - blocks_of(*morsel);
    reader->morsel_is_new = false;
    return code;
}

/* Takes rows [*first, *end) of one block from an end of the morsel. */
static void take_step(ny_scan_reader *reader, uint32_t *first, uint32_t *end) {
    ny_morsel *morsel = &reader->morsel;
    if (reader->scan->goes_backwards) {
        *end = morsel->end;
        *first = NY_MAX(morsel->first, (*end - 1) / NY_BLOCK_ROWS * NY_BLOCK_ROWS);
        *first = morsel->end = *end - NY_MIN(*end - *first, reader->step_rows);
    } else {
        *first = morsel->first;
        uint32_t left = NY_MIN(morsel->end - *first, NY_BLOCK_ROWS - *first % NY_BLOCK_ROWS);
        *end = morsel->first = *first + NY_MIN(left, reader->step_rows);
    }
}

static ny_code select_next_block(ny_scan_reader *reader, ny_status *status) {
    ny_selection *rows = &reader->rows;
    uint32_t first, end;
    take_step(reader, &first, &end);
    rows->block = first / NY_BLOCK_ROWS;
    rows->block_rows = end - rows->block * NY_BLOCK_ROWS;
    bool ruled_out;
    ny_code code = is_ruled_out(reader, rows->block, &ruled_out, status);
    if (code != NY_OK) return code;
    *(ruled_out ? &reader->counts.blocks_pruned : &reader->counts.blocks_read) += 1;
    if (ruled_out) return NY_OK;

    if (reader->only) memcpy(rows->mask, reader->only + (size_t)rows->block * NY_BLOCK_WORDS, sizeof rows->mask);
    else memset(rows->mask, 0xff, sizeof rows->mask);
    if (end - first < NY_BLOCK_ROWS) {
        ny_bitmap_fill(rows->mask, 0, first % NY_BLOCK_ROWS, false);
        ny_bitmap_fill(rows->mask, rows->block_rows, NY_BLOCK_ROWS - rows->block_rows, false);
    }
    code = apply_predicates(reader, status);
    if (code != NY_OK || ny_mask_is_empty(rows->mask)) return code;
    code = apply_lifetimes(reader, status);
    if (code == NY_OK && reader->scan->checks_keys && may_stray(reader)) code = apply_key_bounds(reader, status);
    if (code != NY_OK) return code;
    rows->has_ranks = false;
    rows->count = reader->scan->projection_count ? ny_kernels()->list_rows(rows->mask, rows->block_rows, rows->offsets)
                                                 : (uint32_t)ny_bitmap_count(rows->mask, rows->block_rows);
    reader->rows_are_waiting = rows->count > 0;
    return NY_OK;
}

static ny_code read_selected(ny_scan_reader *reader, ny_vector *results, size_t *string_bytes, ny_status *status) {
    *string_bytes = 0;
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) {
        ny_vector *result = &results[i];
        ny_code code = need_column(reader, reader->projected[i], status);
        if (code == NY_OK)
            code = ny_column_reader_read(reader->projected[i], &reader->rows, reader->scan->allow_dictionaries, result,
                                         status);
        if (code != NY_OK) return code;
        if (result->physical == NY_BYTES && !result->dictionary) *string_bytes += ny_vector_bytes_end(result);
    }
    reader->rows_are_waiting = false;
    return NY_OK;
}

static bool take_morsel(ny_scan_reader *reader) {
    size_t at = atomic_fetch_add_explicit(&reader->scan->next_morsel, 1, memory_order_relaxed);
    if (at >= reader->scan->morsels.count) return false;
    if (reader->scan->goes_backwards) at = reader->scan->morsels.count - 1 - at;
    reader->morsel = reader->scan->morsels.items[at];
    reader->morsel_is_new = true;
    return true;
}

static ny_code fill_results(ny_scan_reader *reader, ny_vector *results, uint32_t rows_max, ny_rows *rows,
                            ny_status *status) {
    ny_code code = NY_OK;
    for (size_t string_bytes = 0; code == NY_OK && string_bytes < RESULT_BYTES_ENOUGH;) {
        if (reader->rows_are_waiting) {
            if (rows->count + reader->rows.count > rows_max) break;
            rows->count += reader->rows.count;
            code = read_selected(reader, results, &string_bytes, status);
        } else if (reader->morsel.first == reader->morsel.end) {
            if (!take_morsel(reader)) break;
        } else if (reader->morsel.part != reader->part) {
            if (rows->count) break; /* The results may hold codes of this part's dictionaries. */
            code = enter_part(reader, reader->morsel.part, status);
        } else if (reader->morsel_is_new) {
            code = trim_morsel(reader, status);
        } else if (reader->scan->may_pause && reader->counts.blocks_read >= PAUSE_AFTER_BLOCKS) {
            rows->is_paused = true;
            break;
        } else {
            code = select_next_block(reader, status);
        }
    }
    return code;
}

void ny_scan_reader_aim(ny_scan_reader *reader, ny_morsel morsel, const uint64_t *only) {
    reader->morsel = morsel;
    reader->only = only;
}

void ny_scan_reader_may_skip(ny_scan_reader *reader, const ny_predicate *unless) {
    for (uint32_t i = 0; i < reader->filter_count; i++)
        if (reader->filters[i].predicate == reader->optional)
            reader->filters[i] = reader->filters[--reader->filter_count];
    reader->optional = unless;
    /* A reader that leaves its work to another kind has no columns. */
    for (uint32_t i = 0; i < reader->column_count; i++)
        if (reader->columns[i].column->id == unless->column_id)
            reader->filters[reader->filter_count++] = (filter){unless, &reader->columns[i], 0.1F};
    order_filters(reader);
}

static ny_code read_into(ny_scan_reader *reader, ny_vector *results, uint32_t rows_max, ny_rows *rows,
                         ny_status *status) {
    ny_scan *scan = reader->scan;
    *rows = (ny_rows){.columns = results};
    ny_code code = fill_results(reader, results, rows_max, rows, status);
    atomic_fetch_add_explicit(&scan->blocks_read, reader->counts.blocks_read, memory_order_relaxed);
    atomic_fetch_add_explicit(&scan->blocks_pruned, reader->counts.blocks_pruned, memory_order_relaxed);
    atomic_fetch_add_explicit(&scan->rows_returned, rows->count, memory_order_relaxed);
    reader->counts = (ny_scan_counts){0};
    return code;
}

static ny_code read_next(ny_scan_reader *reader, ny_rows *rows, ny_status *status) {
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) ny_vector_clear(&reader->results[i]);
    return read_into(reader, reader->results, NY_SCAN_ROWS_MAX, rows, status);
}

bool ny_scan_reader_can_append(const ny_scan_reader *reader) {
    return !has_delegate(reader) && !reader->scan->allow_dictionaries;
}

ny_code ny_scan_reader_append(ny_scan_reader *reader, ny_vector *columns, ny_rows *rows, ny_status *status) {
    NY_ASSERT(ny_scan_reader_can_append(reader));
    ny_code code = read_into(reader, columns, NY_BLOCK_ROWS, rows, status);
    if (code != NY_OK) (void)ny_view_explain_damage(reader->scan->view, status);
    return code;
}

ny_code ny_scan_reader_next(ny_scan_reader *reader, ny_rows *rows, ny_status *status) {
    ny_code code = reader->changes   ? ny_changes_reader_next(reader->changes, rows, status)
                   : reader->overlay ? ny_overlay_reader_next(reader->overlay, rows, status)
                   : reader->ordered ? ny_ordered_reader_next(reader->ordered, rows, status)
                   : reader->lookup  ? ny_lookup_next(reader->lookup, rows, status)
                                     : read_next(reader, rows, status);
    if (code != NY_OK) (void)ny_view_explain_damage(reader->scan->view, status);
    return code;
}
