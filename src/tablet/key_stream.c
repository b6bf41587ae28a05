#include "tablet/key_stream.h"

#include "column/key.h"
#include "segment/row.h"
#include "tablet/key_order.h"
#include "tablet/scan_append.h"
#include "tablet/seek.h"
#include "tablet/sort.h"

enum { CHUNK_ROWS = 4 * NY_BLOCK_ROWS, FRUGAL_CHUNK_ROWS = 128, SHORT_CHUNKS_SORTED = 3 };

void ny_keyed_rows_init(ny_keyed_rows *rows, const ny_scan *scan) {
    *rows = (ny_keyed_rows){scan->projection_count, NY_NEW_ARRAY(ny_vector, scan->projection_count),
                            .keys.physical = NY_BYTES};
    for (uint32_t c = 0; c < rows->column_count; c++)
        rows->columns[c].physical = ny_type_physical(scan->projection[c]->type);
}

void ny_keyed_rows_clear(ny_keyed_rows *rows) {
    for (uint32_t c = 0; c < rows->column_count; c++) ny_vector_clear(&rows->columns[c]);
    ny_vector_clear(&rows->keys);
    rows->order.count = rows->next = 0;
}

void ny_keyed_rows_sort(ny_keyed_rows *rows) {
    NY_RESERVE(rows->order, rows->keys.count);
    rows->order.count = rows->keys.count;
    for (uint32_t i = 0; i < rows->keys.count; i++) rows->order.items[i] = i;
    ny_sort_by_key(&rows->keys, rows->order.items, rows->keys.count);
}

size_t ny_keyed_rows_memory_bytes(const ny_keyed_rows *rows) {
    size_t bytes = ny_vector_memory_bytes(&rows->keys) + rows->order.capacity * sizeof(uint32_t);
    for (uint32_t c = 0; c < rows->column_count; c++) bytes += ny_vector_memory_bytes(&rows->columns[c]);
    return bytes;
}

void ny_keyed_rows_free(ny_keyed_rows *rows) {
    for (uint32_t c = 0; c < rows->column_count; c++) ny_vector_free(&rows->columns[c]);
    ny_vector_free(&rows->keys);
    free(rows->columns);
    free(rows->order.items);
    *rows = (ny_keyed_rows){.keys.physical = NY_BYTES};
}

static size_t bitmap_bytes(const ny_key_stream *stream) {
    return (stream->rest.end / NY_BLOCK_ROWS + 1) * sizeof(uint64_t) * NY_BLOCK_WORDS;
}

/* With the rows_lock. */
static bool is_wanted(const ny_key_stream *stream, uint32_t row) {
    return (!stream->chosen || ny_bit(stream->chosen, row)) &&
           ny_scan_key_in_bounds(stream->scan, ny_vector_bytes(&stream->rest.part->memtable->keys, row));
}

/* The heap's first row has its highest key, and gives way to `row`. */
static void replace_highest(const ny_vector *keys, uint32_t *heap, size_t count, uint32_t row) {
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        ny_slice key = ny_vector_bytes(keys, heap[child]);
        if (child + 1 < count && ny_key_compare(ny_vector_bytes(keys, heap[child + 1]), key) > 0)
            key = ny_vector_bytes(keys, heap[++child]);
        if (ny_key_compare(key, ny_vector_bytes(keys, row)) <= 0) break;
        heap[at] = heap[child];
    }
    heap[at] = row;
}

static void add_to_heap(const ny_vector *keys, uint32_t *heap, size_t at, uint32_t row) {
    for (; at > 0 && ny_key_compare(ny_vector_bytes(keys, heap[(at - 1) / 2]), ny_vector_bytes(keys, row)) < 0;
         at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = row;
}

/* Lowers `unsorted_from` to just above the lowest `wanted` of the rows' keys, so that only those need sorting. */
static void put_off_high_keys(ny_key_stream *stream, const ny_row_list *rows, size_t wanted) {
    const ny_vector *keys = &stream->rest.part->memtable->keys;
    uint32_t *heap = ny_alloc(wanted * sizeof *heap);
    for (size_t at = 0; at < rows->count;) {
        ny_rwlock_read(&stream->scan->home->rows_lock);
        for (size_t end = NY_MIN(at + NY_BLOCK_ROWS, rows->count); at < end; at++) {
            uint32_t row = rows->items[at];
            if (at < wanted) add_to_heap(keys, heap, at, row);
            else if (ny_key_compare(ny_vector_bytes(keys, row), ny_vector_bytes(keys, heap[0])) < 0)
                replace_highest(keys, heap, wanted, row);
        }
        if (at == rows->count) {
            ny_slice highest = ny_vector_bytes(keys, heap[0]);
            stream->unsorted_from.size = 0;
            ny_put_bytes(&stream->unsorted_from, highest.data, highest.size);
            ny_put_u8(&stream->unsorted_from, 0);
        }
        ny_rwlock_unlock(&stream->scan->home->rows_lock);
    }
    free(heap);
}

static bool is_below(ny_slice key, ny_slice bound) {
    return bound.size == 0 || ny_key_compare(key, bound) < 0;
}

/* Adds the wanted rows from `first` on whose keys are at least `from`, and below `below` unless that is empty. */
static void list_rows(const ny_key_stream *stream, uint32_t first, ny_slice from, ny_slice below, ny_row_list *rows) {
    const ny_vector *keys = &stream->rest.part->memtable->keys;
    for (uint32_t row = NY_MAX(first, stream->rest.first); row < stream->rest.end;) {
        ny_rwlock_read(&stream->scan->home->rows_lock);
        for (uint32_t end = NY_MIN(row + NY_BLOCK_ROWS, stream->rest.end); row < end; row++)
            if (is_below(ny_vector_bytes(keys, row), below) &&
                (from.size == 0 || ny_key_compare(ny_vector_bytes(keys, row), from) >= 0) && is_wanted(stream, row))
                NY_PUSH(*rows, row);
        ny_rwlock_unlock(&stream->scan->home->rows_lock);
    }
}

/* Sorts those of the rows that are below `unsorted_from` into `shuffled`, and frees the list. The keys are copied a
 * block at a time, so that the writer never waits for the sort. */
static void sort_rows(ny_key_stream *stream, ny_row_list rows) {
    const ny_vector *keys = &stream->rest.part->memtable->keys;
    ny_keyed_rows sorted = {.keys.physical = NY_BYTES};
    uint32_t kept = 0;
    for (size_t at = 0; at < rows.count;) {
        uint32_t before = kept;
        ny_rwlock_read(&stream->scan->home->rows_lock);
        for (size_t end = NY_MIN(at + NY_BLOCK_ROWS, rows.count); at < end; at++)
            if (is_below(ny_vector_bytes(keys, rows.items[at]), ny_buffer_slice(&stream->unsorted_from)))
                rows.items[kept++] = rows.items[at];
        if (kept > before) ny_vector_append_rows(&sorted.keys, keys, rows.items + before, kept - before);
        ny_rwlock_unlock(&stream->scan->home->rows_lock);
    }
    ny_keyed_rows_sort(&sorted);
    NY_RESERVE(stream->shuffled, kept);
    for (uint32_t i = kept; i-- > 0;) NY_PUSH(stream->shuffled, rows.items[sorted.order.items[i]]);
    ny_keyed_rows_free(&sorted);
    free(rows.items);
}

/* Of a stream of all rows. */
static void sort_lowest(ny_key_stream *stream, size_t wanted) {
    const ny_scan *scan = stream->scan;
    ny_memtable *memtable = stream->rest.part->memtable;
    ny_row_list rows = {0};
    NY_RESERVE(rows, 2 * wanted);
    ny_key_order_extend(memtable, &scan->home->rows_lock);
    ny_rwlock_read(&scan->home->rows_lock);
    uint32_t ordered_count = memtable->key_order.count;
    ny_key_order_list(memtable, stream->rest.end, ny_buffer_slice(&scan->start_key), ny_buffer_slice(&scan->stop_key),
                      wanted, &rows, &stream->unsorted_from);
    ny_rwlock_unlock(&scan->home->rows_lock);
    list_rows(stream, ordered_count, (ny_slice){0}, ny_buffer_slice(&stream->unsorted_from), &rows);
    if (rows.count > 2 * wanted) put_off_high_keys(stream, &rows, wanted);
    sort_rows(stream, rows);
}

/* Sorts the rows from `unsorted_from` on. */
static void sort_the_rest(ny_key_stream *stream) {
    ny_row_list rows = {0};
    list_rows(stream, 0, ny_buffer_slice(&stream->unsorted_from), (ny_slice){0}, &rows);
    ny_buffer_free(&stream->unsorted_from);
    sort_rows(stream, rows);
}

/* Returns how many of the scan's first columns it lists. */
static size_t list_streams(const ny_scan *scan, uint64_t ids[NY_STREAMS_AT_ONCE]) {
    size_t count = NY_MIN(scan->projection_count, (size_t)NY_STREAMS_AT_ONCE);
    for (size_t i = 0; i < count; i++) ids[i] = ny_cells_stream(scan->projection[i]);
    return count;
}

/* The reader takes a column at a time, and for a few rows would spend most of that waiting for memory. */
static void prefetch_rows(const ny_key_stream *stream, ny_morsel rows) {
    const ny_scan *scan = stream->scan;
    const ny_rowset *rowset = rows.part->rowset;
    uint64_t ids[NY_STREAMS_AT_ONCE];
    size_t count = list_streams(scan, ids);
    ny_rwlock_read(&scan->home->rows_lock);
    for (size_t i = 0; i < count; i++) {
        const ny_delta_column *column = ny_deltas_column(rows.part->active, scan->projection[i]->id);
        ny_delta_block changes = ny_delta_column_block(column, rows.first / NY_BLOCK_ROWS);
        if (changes.count == 0) continue;
        __builtin_prefetch(ny_delta_offsets(changes));
        __builtin_prefetch(ny_delta_offsets(changes) + changes.count - 1);
    }
    ny_rwlock_unlock(&scan->home->rows_lock);
    ny_segment_prefetch_rows(rowset->file->segment, rows.first, rows.end, rowset->facts.row_count, ids, count);
}

static ny_code skip_to_start_key(ny_key_stream *stream, ny_status *status) {
    const ny_rowset *rowset = stream->rest.part->rowset;
    ny_slice key = ny_buffer_slice(&stream->scan->start_key);
    if (rowset->facts.is_history || ny_slice_compare(key, rowset->facts.first_key) <= 0) return NY_OK;
    uint32_t row = 0;
    bool is_found;
    uint64_t ids[NY_STREAMS_AT_ONCE];
    ny_stream_ids next = {ids, list_streams(stream->scan, ids)};
    ny_code code = ny_rowset_seek(rowset, stream->scan->view->schema, key, next, &row, &is_found, status);
    stream->rest.first = NY_MAX(stream->rest.first, row);
    return code;
}

static ny_code start(ny_key_stream *stream, ny_status *status) {
    const ny_scan *scan = stream->scan;
    const ny_part *part = stream->rest.part;
    stream->has_started = true;
    ny_keyed_rows_init(&stream->chunk, scan);
    ny_code code = NY_OK;
    if (stream->choice != NY_ALL_ROWS) stream->chosen = ny_alloc_zeroed(bitmap_bytes(stream));
    if (stream->choice == NY_WRITTEN_ROWS || stream->choice == NY_WRITTEN_OR_ENDED_ROWS)
        code = ny_window_mark_written(stream->window, scan->home, scan->view->schema, part, stream->rest.end,
                                      stream->chosen, status);
    if (code == NY_OK && (stream->choice == NY_ENDED_ROWS || stream->choice == NY_WRITTEN_OR_ENDED_ROWS))
        code = ny_window_mark_ended(stream->window, scan->home, part, stream->rest.end, stream->chosen, status);
    if (code != NY_OK) return code;
    if (!part->memtable) return stream->short_rows ? skip_to_start_key(stream, status) : NY_OK;
    if (stream->short_rows && !stream->chosen && !scan->is_point)
        sort_lowest(stream, (size_t)SHORT_CHUNKS_SORTED * stream->short_rows);
    else sort_the_rest(stream);
    if (!stream->chosen) stream->chosen = ny_alloc(bitmap_bytes(stream));
    return NY_OK;
}

/* Points the reader at the rows that come next by key. False if there are none. */
static bool aim(ny_key_stream *stream, uint32_t row_count) {
    ny_morsel morsel = stream->rest;
    if (morsel.part->memtable) {
        if (stream->shuffled.count == 0 && stream->unsorted_from.size) {
            memset(stream->chosen, 0xff, bitmap_bytes(stream)); /* It has served for aiming meanwhile. */
            sort_the_rest(stream);
        }
        morsel.first = morsel.end;
        morsel.end = 0;
        memset(stream->chosen, 0, bitmap_bytes(stream));
        for (; row_count && stream->shuffled.count; row_count--) {
            uint32_t row = stream->shuffled.items[--stream->shuffled.count];
            ny_bit_set(stream->chosen, row);
            morsel.first = NY_MIN(morsel.first, row);
            morsel.end = NY_MAX(morsel.end, row + 1);
        }
    } else {
        stream->rest.first = morsel.end = NY_MIN(morsel.end, morsel.first + row_count);
    }
    if (morsel.first >= morsel.end) return false;
    if (stream->short_rows && morsel.part->rowset) prefetch_rows(stream, morsel);
    if (!stream->reader) stream->reader = ny_scan_reader_open(stream->scan);
    ny_scan_reader_aim(stream->reader, morsel, stream->chosen);
    return true;
}

static ny_code read_morsel(ny_key_stream *stream, ny_status *status) {
    for (;;) {
        ny_rows rows;
        ny_code code = ny_scan_reader_append(stream->reader, stream->chunk.columns, &rows, status);
        if (code != NY_OK || rows.count == 0) return code;
    }
}

ny_code ny_key_stream_fill(ny_key_stream *stream, bool frugal, ny_status *status) {
    ny_code code = stream->has_started ? NY_OK : start(stream, status);
    ny_keyed_rows *chunk = &stream->chunk;
    ny_keyed_rows_clear(chunk);
    uint32_t row_count = ny_scan_step_rows(stream->scan, stream->rest.part);
    if (row_count == NY_BLOCK_ROWS) row_count = CHUNK_ROWS;
    if (frugal) row_count = NY_MIN(row_count, FRUGAL_CHUNK_ROWS);
    while (code == NY_OK && chunk->columns[0].count == 0 &&
           aim(stream, stream->short_rows ? NY_MIN(stream->short_rows, row_count) : row_count)) {
        code = read_morsel(stream, status);
        stream->short_rows = stream->short_rows < row_count ? 2 * stream->short_rows : 0;
    }
    if (frugal) {
        ny_scan_reader_close(stream->reader);
        stream->reader = NULL;
    }
    if (code != NY_OK || chunk->columns[0].count == 0) return code;
    uint32_t key_count = stream->scan->view->schema->key_count;
    const ny_vector **key_columns = NY_NEW_ARRAY(const ny_vector *, key_count);
    for (uint32_t c = 0; c < key_count; c++) key_columns[c] = &chunk->columns[c];
    ny_keys_encode(key_columns, key_count, &chunk->keys);
    free((void *)key_columns);
    ny_keyed_rows_sort(chunk);
    return NY_OK;
}

size_t ny_key_stream_memory_bytes(const ny_key_stream *stream) {
    return ny_keyed_rows_memory_bytes(&stream->chunk) + stream->shuffled.capacity * sizeof(uint32_t) +
           (stream->chosen ? bitmap_bytes(stream) : 0) +
           (stream->reader ? ny_scan_reader_memory_bytes(stream->reader) : 0);
}

void ny_key_stream_free(ny_key_stream *stream) {
    ny_scan_reader_close(stream->reader);
    ny_keyed_rows_free(&stream->chunk);
    free(stream->chosen);
    free(stream->shuffled.items);
    ny_buffer_free(&stream->unsorted_from);
    *stream = (ny_key_stream){0};
}
