#include "tablet/lookup.h"

#include "base/hash.h"
#include "segment/row.h"
#include "tablet/column_reader.h"
#include "tablet/key_index.h"
#include "tablet/seek.h"

enum { USUAL_STRING_BYTES = 112, OFFSETS_AT_ONCE = 16, PREFETCHED_COLUMNS_MAX = 32 };

/* A scan's way of reading, for cells that have patches in files, have changed their type, or are not stored. */
typedef struct {
    ny_scan_scratch scratch;
    ny_selection rows;
} detour;

typedef struct {
    enum { IN_POOL, IN_FILE, BY_DETOUR } source;
    uint32_t place; /* In its pool. */
} cell;

struct ny_lookup {
    ny_scan *scan;
    const ny_part *part;
    uint32_t row;
    detour *detour;                /* Made when it is first needed. */
    ny_vector pools[NY_BYTES + 1]; /* The cells, by physical form, which saves allocating a vector for each. */
    cell *cells;                   /* These four have room for the projection. */
    uint64_t *stream_ids;          /* At first of all its columns, and then of those that are read from the file. */
    ny_vector **stream_pools;
    ny_vector results[];
};

bool ny_lookup_can_serve(const ny_scan *scan) {
    if (!scan->is_point || scan->ordered || scan->overlay || scan->conjunction.count != scan->view->schema->key_count)
        return false;
    for (size_t i = 0; i < scan->morsels.count; i++)
        if (!scan->morsels.items[i].part->active) return false;
    return true;
}

static size_t own_bytes(const ny_scan *scan) {
    return sizeof(ny_lookup) +
           scan->projection_count * (sizeof(ny_vector) + sizeof(uint64_t) + sizeof(ny_vector *) + sizeof(cell));
}

ny_lookup *ny_lookup_open(ny_scan *scan) {
    ny_lookup *lookup = ny_alloc(own_bytes(scan));
    *lookup = (ny_lookup){.scan = scan};
    lookup->stream_ids = (uint64_t *)(lookup->results + scan->projection_count);
    lookup->stream_pools = (ny_vector **)(lookup->stream_ids + scan->projection_count);
    lookup->cells = (cell *)(lookup->stream_pools + scan->projection_count);
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        lookup->pools[physical].physical = (ny_physical)physical;
    for (uint32_t i = 0; i < scan->projection_count; i++) {
        lookup->results[i] = (ny_vector){.physical = ny_type_physical(scan->projection[i]->type)};
        lookup->stream_ids[i] = ny_cells_stream(scan->projection[i]);
    }
    return lookup;
}

void ny_lookup_close(ny_lookup *lookup) {
    if (lookup->detour) ny_scan_scratch_free(&lookup->detour->scratch);
    free(lookup->detour);
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        if (lookup->pools[physical].capacity) ny_vector_free(&lookup->pools[physical]);
    free(lookup);
}

size_t ny_lookup_memory_bytes(const ny_lookup *lookup) {
    size_t bytes = own_bytes(lookup->scan) + (lookup->detour ? sizeof(detour) : 0);
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        bytes += ny_vector_memory_bytes(&lookup->pools[physical]);
    return bytes;
}

/* Selects the row. The caller leaves the reader, also after a failure. */
static ny_code begin_detour(ny_lookup *lookup, const ny_column *column, ny_column_reader *reader, ny_status *status) {
    if (!lookup->detour) {
        lookup->detour = ny_alloc(sizeof(detour));
        ny_scan_scratch_init(&lookup->detour->scratch, lookup->scan->home, lookup->scan->snapshot);
    }
    ny_selection *rows = &lookup->detour->rows;
    rows->block = lookup->row / NY_BLOCK_ROWS;
    rows->offsets[0] = lookup->row % NY_BLOCK_ROWS;
    rows->block_rows = rows->offsets[0] + 1U;
    rows->count = 1;
    rows->has_ranks = false;
    memset(rows->mask, 0, sizeof rows->mask);
    ny_bit_set(rows->mask, rows->offsets[0]);
    *reader = ny_column_reader_of(&lookup->detour->scratch, column);
    return ny_column_reader_enter(reader, lookup->part, status);
}

/* The place after the last of the first `count` offsets that is `wanted`, or 0. */
static uint32_t find_last(const uint16_t *offsets, uint32_t count, uint16_t wanted) {
    for (; count >= OFFSETS_AT_ONCE; count -= OFFSETS_AT_ONCE) {
        const uint16_t *some = offsets + count - OFFSETS_AT_ONCE;
        uint16_t matches = 0;
        for (size_t i = 0; i < OFFSETS_AT_ONCE; i++) matches |= some[i] == wanted ? UINT16_MAX : 0;
        if (matches) break;
    }
    while (count > 0 && offsets[count - 1] != wanted) count--;
    return count;
}

/* With the rows_lock. Else the changes of each column would be waited for in turn. */
static void prefetch_deltas(const ny_deltas *deltas, uint32_t block) {
    size_t count = NY_MIN(deltas->columns.count, (size_t)PREFETCHED_COLUMNS_MAX);
    for (size_t i = 0; i < count; i++) {
        ny_delta_block changes = ny_delta_column_block(&deltas->columns.items[i], block);
        if (changes.count == 0) continue;
        __builtin_prefetch(ny_delta_offsets(changes));
        __builtin_prefetch(ny_delta_offsets(changes) + changes.count - 1);
    }
}

/* With the rows_lock. The latest change in memory to the row's cell that the snapshot sees, or NULL. */
static const ny_delta *find_delta(const ny_lookup *lookup, uint32_t column_id, const ny_delta_column **column) {
    const ny_deltas *layers[] = {lookup->part->active, NY_PLANTED("skip_frozen_patches") ? NULL : lookup->part->frozen};
    for (size_t i = 0; i < NY_COUNT(layers); i++) {
        if (!layers[i] || layers[i]->columns.count == 0) continue;
        *column = ny_deltas_column(layers[i], column_id);
        ny_delta_block block = ny_delta_column_block(*column, lookup->row / NY_BLOCK_ROWS);
        if (!block.items) continue;
        const uint16_t *offsets = ny_delta_offsets(block);
        for (uint32_t end = block.count; (end = find_last(offsets, end, lookup->row % NY_BLOCK_ROWS)) > 0; end--)
            if (ny_delta_timestamp(&block.items[end - 1]) < lookup->scan->snapshot) return &block.items[end - 1];
    }
    return NULL;
}

/* A memtable's morsel holds only a row that was born before the snapshot. */
static ny_code is_alive(ny_lookup *lookup, bool *alive, ny_status *status) {
    const ny_scan *scan = lookup->scan;
    const ny_rowset *rowset = lookup->part->rowset;
    const ny_delta_column *deaths;
    ny_rwlock_read(&scan->home->rows_lock);
    prefetch_deltas(lookup->part->active, lookup->row / NY_BLOCK_ROWS);
    *alive = !find_delta(lookup, NY_DIED_ID, &deaths);
    ny_rwlock_unlock(&scan->home->rows_lock);
    ny_column_reader reader;
    ny_code code = NY_OK;
    if (*alive && rowset && rowset->facts.last_born >= scan->snapshot) {
        ny_predicate born_before = {.upper = {NY_INCLUSIVE, {.integer = (ny_int128)scan->snapshot - 1}}};
        code = begin_detour(lookup, &ny_born_column, &reader, status);
        if (code == NY_OK) code = ny_column_reader_filter(&reader, &born_before, &lookup->detour->rows, status);
        ny_column_reader_leave(&reader);
        *alive = !ny_mask_is_empty(lookup->detour->rows.mask);
    }
    if (code == NY_OK && *alive && rowset && ny_rowset_attachments(rowset, NY_DIED_ID).count > 0) {
        code = begin_detour(lookup, &ny_died_column, &reader, status);
        if (code == NY_OK) code = ny_column_reader_drop_dead(&reader, &lookup->detour->rows, status);
        ny_column_reader_leave(&reader);
        *alive = !ny_mask_is_empty(lookup->detour->rows.mask);
    }
    return code;
}

static ny_code search_rowset(ny_lookup *lookup, bool *is_found, ny_status *status) {
    const ny_rowset *rowset = lookup->part->rowset;
    ny_slice key = ny_buffer_slice(&lookup->scan->start_key);
    /* Where no other part can have the key, it is usually here, and the filter would only add a wait for memory. */
    if (lookup->scan->morsels.count > 1) {
        ny_key_filter filter;
        ny_code code = ny_key_filter_pin(rowset->file, rowset->facts.row_count, 1, &filter, status);
        if (code != NY_OK) return code;
        *is_found = ny_key_filter_may_hold(&filter, ny_hash(key));
        ny_cache_unpin(filter.pin);
        if (!*is_found) return NY_OK;
    }
    ny_stream_ids next = {lookup->stream_ids, lookup->scan->projection_count};
    return ny_rowset_seek(rowset, lookup->scan->view->schema, key, next, &lookup->row, is_found, status);
}

static ny_code find_row(ny_lookup *lookup, bool *is_found, ny_status *status) {
    ny_scan *scan = lookup->scan;
    uint64_t block_count = 0, read_count = 0;
    ny_code code = NY_OK;
    for (size_t i = scan->morsels.count; i-- > 0 && code == NY_OK;) {
        ny_morsel morsel = scan->morsels.items[i];
        block_count += (morsel.end - morsel.first - 1) / NY_BLOCK_ROWS + 1;
        if (*is_found) continue;
        lookup->part = morsel.part;
        lookup->row = morsel.first;
        *is_found = true;
        if (morsel.part->rowset) code = search_rowset(lookup, is_found, status);
        read_count += *is_found;
        if (code == NY_OK && *is_found) code = is_alive(lookup, is_found, status);
    }
    atomic_store_explicit(&scan->blocks_read, read_count, memory_order_relaxed);
    atomic_store_explicit(&scan->blocks_pruned, block_count - read_count, memory_order_relaxed);
    return code;
}

static ny_vector *pool_of(ny_lookup *lookup, uint32_t i) {
    return &lookup->pools[lookup->results[i].physical];
}

static void reserve_pools(ny_lookup *lookup) {
    uint32_t counts[NY_BYTES + 1] = {0};
    for (uint32_t i = 0; i < lookup->scan->projection_count; i++) counts[lookup->results[i].physical]++;
    for (int physical = NY_I8; physical <= NY_BYTES; physical++)
        if (counts[physical])
            ny_vector_reserve(&lookup->pools[physical], counts[physical],
                              (size_t)counts[physical] * USUAL_STRING_BYTES);
}

/* With the rows_lock. Takes the cell if it is in memory, and else says where it is. */
static cell take_from_memory(ny_lookup *lookup, const ny_column *column, ny_vector *pool) {
    const ny_delta_column *deltas;
    const ny_delta *delta = find_delta(lookup, column->id, &deltas);
    const ny_rowset *rowset = lookup->part->rowset;
    if (delta) {
        ny_deltas_append_as(deltas, column, delta, &(uint32_t){0}, 1, pool);
    } else if (rowset) {
        bool is_plain = column->generation == 0 && column->id < rowset->facts.column_id_end &&
                        ny_rowset_attachments(rowset, column->id).count == 0;
        return (cell){.source = is_plain ? IN_FILE : BY_DETOUR};
    } else {
        ny_memory_cells stored = ny_memtable_cells(lookup->part->memtable, column);
        if (!stored.cells || stored.needs_converting) return (cell){.source = BY_DETOUR};
        ny_vector_append_range(pool, stored.cells, lookup->row, 1);
    }
    return (cell){IN_POOL, pool->count - 1};
}

static ny_code take_by_detour(ny_lookup *lookup, uint32_t i, ny_status *status) {
    ny_column_reader reader;
    lookup->cells[i].place = pool_of(lookup, i)->count;
    ny_code code = begin_detour(lookup, lookup->scan->projection[i], &reader, status);
    if (code == NY_OK) code = ny_column_reader_read(&reader, &lookup->detour->rows, false, pool_of(lookup, i), status);
    ny_column_reader_leave(&reader);
    return code;
}

static ny_code take_from_file(ny_lookup *lookup, ny_status *status) {
    uint32_t wanted_count = 0, added[NY_BYTES + 1] = {0};
    for (uint32_t i = 0; i < lookup->scan->projection_count; i++) {
        if (lookup->cells[i].source != IN_FILE) continue;
        ny_vector *pool = pool_of(lookup, i);
        lookup->cells[i].place = pool->count + added[pool->physical]++;
        lookup->stream_ids[wanted_count] = lookup->stream_ids[i];
        lookup->stream_pools[wanted_count++] = pool;
    }
    if (wanted_count == 0) return NY_OK;
    const ny_rowset *rowset = lookup->part->rowset;
    return ny_segment_read_row(rowset->file->segment, lookup->row, rowset->facts.row_count, lookup->stream_ids,
                               lookup->stream_pools, wanted_count, status);
}

/* Field by field: to build a vector and then copy it stalls the CPU. */
static void view_cell(const ny_vector *pool, uint32_t place, ny_vector *view) {
    static uint64_t no_valid_cell[NY_BLOCK_WORDS];
    size_t width = pool->physical == NY_BYTES ? sizeof(uint32_t) : ny_physical_width(pool->physical);
    view->count = 1;
    view->has_nulls = ny_vector_is_null(pool, place);
    view->validity = view->has_nulls ? no_valid_cell : NULL;
    view->values = (uint8_t *)pool->values + place * width;
    view->bytes = pool->bytes;
}

static ny_code read_cells(ny_lookup *lookup, ny_status *status) {
    const ny_scan *scan = lookup->scan;
    reserve_pools(lookup);
    ny_rwlock_read(&scan->home->rows_lock);
    for (uint32_t i = 0; i < scan->projection_count; i++)
        lookup->cells[i] = take_from_memory(lookup, scan->projection[i], pool_of(lookup, i));
    ny_rwlock_unlock(&scan->home->rows_lock);
    ny_code code = take_from_file(lookup, status);
    for (uint32_t i = 0; i < scan->projection_count && code == NY_OK; i++)
        if (lookup->cells[i].source == BY_DETOUR) code = take_by_detour(lookup, i, status);
    for (uint32_t i = 0; i < scan->projection_count && code == NY_OK; i++)
        view_cell(pool_of(lookup, i), lookup->cells[i].place, &lookup->results[i]);
    return code;
}

ny_code ny_lookup_next(ny_lookup *lookup, ny_rows *rows, ny_status *status) {
    *rows = (ny_rows){.columns = lookup->results};
    if (atomic_fetch_add(&lookup->scan->next_morsel, 1) > 0) {
        for (uint32_t i = 0; i < lookup->scan->projection_count; i++) ny_vector_clear(&lookup->results[i]);
        return NY_OK;
    }
    bool is_found = false;
    ny_code code = find_row(lookup, &is_found, status);
    if (code == NY_OK && is_found) code = read_cells(lookup, status);
    rows->count = code == NY_OK && is_found;
    atomic_store_explicit(&lookup->scan->rows_returned, rows->count, memory_order_relaxed);
    return code;
}
