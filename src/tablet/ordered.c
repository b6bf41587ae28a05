/* A diff scan merges two kinds of stream: the rows of the snapshot that were written in the window, and the rows of the
 * window's start that ended in it. An ended row stands for a delete unless its key comes in the first kind too. Its
 * predicates wait until then, or a row that they hide would look deleted. For a restricted reader the second
 * kind has the rows that were updated too. A version that its filter hides is then as if it had not come, and so are
 * two that it cannot tell apart. */
#include "tablet/ordered.h"

#include "encoding/filter.h"
#include "tablet/key_stream.h"
#include "tablet/sort.h"

enum { ROOMY_STREAMS_MAX = 24, PAUSE_AFTER_STREAMS = 2, FEW_ROWS_MAX = 2 * NY_BLOCK_ROWS, SPARE_ROWS = 3 };
enum { LONG_RUN_ROWS = 8 }; /* To copy one costs less than to gather its rows twice. */

/* Neighbouring rows of a stream's chunk. */
typedef struct {
    const ny_keyed_rows *chunk;
    uint32_t first, count;
} run;

struct ny_ordered_reader {
    ny_scan *scan;
    NY_ARRAY(const ny_column *) columns; /* The key, the projection and a diff scan's predicate columns, each once. */
    uint32_t *projected;                 /* Where among those each projected column is. */
    ny_scan *present, *past;
    NY_ARRAY(ny_key_stream) streams; /* By the least key that they can give. */
    size_t started_count;
    NY_ARRAY(ny_key_stream *) active;

    ny_keyed_rows batch;   /* All rows up to some key that have not been returned. */
    NY_ARRAY(run) origins; /* Of each of its rows. */
    bool batch_has_cells;  /* Else it has only keys, and the cells are still in the chunks. */
    NY_ARRAY(run) runs;    /* Of the rows that are being returned. */
    ny_vector batch_ended;
    ny_vector *results, keys, is_deleted;
    uint64_t rows_due; /* Of the few that are wanted, or 0. */
    uint64_t rows_at_start;
};

static uint32_t place_of(ny_ordered_reader *reader, const ny_column *column) {
    for (uint32_t i = 0; i < reader->columns.count; i++)
        if (reader->columns.items[i] == column) return i;
    NY_PUSH(reader->columns, column);
    return (uint32_t)reader->columns.count - 1;
}

static uint32_t place_of_tested(ny_ordered_reader *reader, const ny_predicate *test) {
    const ny_schema *schema = reader->scan->view->schema;
    return place_of(reader, &schema->columns[ny_schema_find_id(schema, test->column_id)]);
}

static void choose_columns(ny_ordered_reader *reader) {
    const ny_scan *scan = reader->scan;
    const ny_schema *schema = scan->view->schema;
    reader->projected = NY_NEW_ARRAY(uint32_t, scan->projection_count);
    reader->results = NY_NEW_ARRAY(ny_vector, scan->projection_count);
    for (uint32_t c = 0; c < schema->key_count; c++) NY_PUSH(reader->columns, &schema->columns[c]);
    for (uint32_t i = 0; i < scan->projection_count; i++) {
        reader->projected[i] = place_of(reader, scan->projection[i]);
        reader->results[i].physical = ny_type_physical(scan->projection[i]->type);
    }
    for (uint32_t i = 0; i < scan->conjunction.count && scan->is_diff; i++)
        place_of_tested(reader, &scan->conjunction.items[i]);
    for (uint32_t i = 0; i < scan->row_filter.count; i++) place_of_tested(reader, &scan->row_filter.items[i]);
    for (uint32_t c = schema->key_count; scan->seen && c < schema->column_count; c++)
        if (ny_restriction_find(scan->seen, schema->columns[c].id)) place_of(reader, &schema->columns[c]);
}

static ny_slice least_key(const ny_key_stream *stream) {
    const ny_rowset *rowset = stream->rest.part->rowset;
    return rowset ? rowset->facts.first_key : (ny_slice){0};
}

static int by_least_key(const void *a, const void *b) {
    return ny_slice_compare(least_key(a), least_key(b));
}

static void add_streams(ny_ordered_reader *reader, ny_scan *derived, ny_row_choice choice) {
    const ny_scan *scan = reader->scan;
    for (size_t i = 0; i < scan->view->parts.count; i++) {
        ny_morsel rows = ny_scan_rows_of(derived, &scan->view->parts.items[i]);
        if (rows.first < rows.end)
            NY_PUSH(reader->streams, (ny_key_stream){.scan = derived,
                                                     .rest = rows,
                                                     .choice = choice,
                                                     .window = {scan->diff_start, scan->snapshot},
                                                     .part_rows = rows.end - rows.first});
    }
}

/* The rows of the streams that the scan begins in: those that start before any rowset has ended. */
static uint64_t count_rows_at_start(const ny_ordered_reader *reader) {
    uint64_t count = 0;
    const ny_slice *first_end = NULL;
    for (size_t i = 0; i < reader->streams.count; i++) {
        const ny_key_stream *stream = &reader->streams.items[i];
        if (first_end && ny_key_compare(least_key(stream), *first_end) > 0) break;
        count += stream->part_rows;
        const ny_rowset *rowset = stream->rest.part->rowset;
        if (!rowset || rowset->facts.is_history) continue;
        if (!first_end || ny_key_compare(rowset->facts.last_key, *first_end) < 0) first_end = &rowset->facts.last_key;
    }
    return count;
}

/* Each stream's next chunk has its likely share of the rows that are due. One that has given too few gets twice that.
 */
static void shorten_chunks(ny_ordered_reader *reader) {
    for (size_t i = 0; i < reader->streams.count; i++) {
        ny_key_stream *stream = &reader->streams.items[i];
        uint64_t share = reader->rows_due * stream->part_rows / (NY_MAX(reader->rows_at_start, stream->part_rows) + 1);
        stream->short_rows = (uint32_t)(share + share / 16 + SPARE_ROWS) << stream->has_started;
    }
}

ny_ordered_reader *ny_ordered_reader_open(ny_scan *scan) {
    ny_ordered_reader *reader = NY_NEW(ny_ordered_reader);
    reader->scan = scan;
    reader->keys.physical = NY_BYTES;
    reader->batch_ended.physical = reader->is_deleted.physical = NY_I8;
    choose_columns(reader);
    uint32_t count = (uint32_t)reader->columns.count;
    reader->present = ny_scan_derive(scan, scan->snapshot, reader->columns.items, count,
                                     scan->is_diff ? (ny_conjunction){0} : scan->conjunction);
    if (scan->is_diff)
        reader->past = ny_scan_derive(scan, scan->diff_start, reader->columns.items, count, (ny_conjunction){0});
    ny_keyed_rows_init(&reader->batch, reader->present);
    if (scan->conjunction.matches_nothing || atomic_fetch_add(&scan->next_morsel, 1) > 0) return reader;
    add_streams(reader, reader->present, scan->is_diff ? NY_WRITTEN_ROWS : NY_ALL_ROWS);
    if (scan->is_diff) add_streams(reader, reader->past, scan->seen ? NY_WRITTEN_OR_ENDED_ROWS : NY_ENDED_ROWS);
    if (reader->streams.count) qsort(reader->streams.items, reader->streams.count, sizeof(ny_key_stream), by_least_key);
    if (scan->rows_wanted <= FEW_ROWS_MAX) reader->rows_due = scan->rows_wanted;
    if (reader->rows_due == 0) return reader;
    reader->rows_at_start = count_rows_at_start(reader);
    shorten_chunks(reader);
    return reader;
}

void ny_ordered_reader_close(ny_ordered_reader *reader) {
    for (size_t i = 0; i < reader->streams.count; i++) ny_key_stream_free(&reader->streams.items[i]);
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) ny_vector_free(&reader->results[i]);
    ny_scan_close(reader->present);
    ny_scan_close(reader->past);
    ny_keyed_rows_free(&reader->batch);
    ny_vector_free(&reader->batch_ended);
    ny_vector_free(&reader->keys);
    ny_vector_free(&reader->is_deleted);
    free(reader->origins.items);
    free(reader->runs.items);
    free(reader->streams.items);
    free((void *)reader->active.items);
    free((void *)reader->columns.items);
    free(reader->projected);
    free(reader->results);
    free(reader);
}

size_t ny_ordered_reader_memory_bytes(const ny_ordered_reader *reader) {
    size_t bytes = reader->streams.capacity * sizeof(ny_key_stream) + ny_keyed_rows_memory_bytes(&reader->batch) +
                   (reader->origins.capacity + reader->runs.capacity) * sizeof(run) +
                   ny_vector_memory_bytes(&reader->keys);
    for (size_t i = 0; i < reader->active.count; i++) bytes += ny_key_stream_memory_bytes(reader->active.items[i]);
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) bytes += ny_vector_memory_bytes(&reader->results[i]);
    return bytes;
}

static ny_slice key_in_order(const ny_keyed_rows *rows, size_t at) {
    return ny_vector_bytes(&rows->keys, rows->order.items[at]);
}

/* Refills the active streams from `first` on, drops those that end, and lowers the frontier to the others' last keys.
 */
static ny_code refill(ny_ordered_reader *reader, size_t first, ny_slice *frontier, ny_status *status) {
    size_t kept = first;
    for (size_t i = first; i < reader->active.count; i++) {
        ny_key_stream *stream = reader->active.items[i];
        const ny_keyed_rows *chunk = &stream->chunk;
        if (chunk->next == chunk->order.count) {
            ny_code code = ny_key_stream_fill(stream, kept >= ROOMY_STREAMS_MAX, status);
            if (code != NY_OK) return code;
        }
        if (chunk->order.count == 0) {
            ny_key_stream_free(stream);
            continue;
        }
        ny_slice last = key_in_order(chunk, chunk->order.count - 1);
        if (kept == 0 || ny_key_compare(last, *frontier) < 0) *frontier = last;
        reader->active.items[kept++] = stream;
    }
    reader->active.count = kept;
    return NY_OK;
}

static void take_rows(ny_ordered_reader *reader, ny_key_stream *stream, ny_slice frontier) {
    ny_keyed_rows *chunk = &stream->chunk;
    size_t end = chunk->next;
    for (size_t high = chunk->order.count; end < high;) {
        size_t middle = (end + high) / 2;
        if (ny_key_compare(key_in_order(chunk, middle), frontier) <= 0) end = middle + 1;
        else high = middle;
    }
    const uint32_t *rows = chunk->order.items + chunk->next;
    uint32_t count = (uint32_t)(end - chunk->next);
    stream->taken_count = count;
    if (count == 0) return;
    NY_RESERVE(reader->origins, reader->origins.count + count);
    for (uint32_t i = 0; i < count; i++) reader->origins.items[reader->origins.count++] = (run){chunk, rows[i], 1};
    ny_vector_append_rows(&reader->batch.keys, &chunk->keys, rows, count);
    if (reader->scan->is_diff)
        ny_vector_append_repeated(&reader->batch_ended, (ny_value){.integer = stream->scan == reader->past}, count);
    chunk->next = end;
}

static void take_cells(ny_ordered_reader *reader) {
    for (size_t i = 0; i < reader->active.count; i++) {
        const ny_key_stream *stream = reader->active.items[i];
        const ny_keyed_rows *chunk = &stream->chunk;
        const uint32_t *rows = chunk->order.items + chunk->next - stream->taken_count;
        for (uint32_t c = 0; c < chunk->column_count && stream->taken_count > 0; c++)
            ny_vector_append_rows(&reader->batch.columns[c], &chunk->columns[c], rows, stream->taken_count);
    }
    reader->batch_has_cells = true;
}

/* A bit for each row of the batch. The caller frees it. */
static uint64_t *find_matches(ny_ordered_reader *reader, const ny_conjunction *conjunction) {
    uint32_t count = reader->batch.keys.count;
    uint64_t *matches = NY_NEW_ARRAY(uint64_t, (count / NY_BLOCK_ROWS + 1) * NY_BLOCK_WORDS);
    ny_bitmap_fill(matches, 0, count, true);
    for (uint32_t i = 0; i < conjunction->count; i++) {
        const ny_predicate *test = &conjunction->items[i];
        const ny_vector *cells = &reader->batch.columns[place_of_tested(reader, test)];
        for (uint32_t first = 0; first < count; first += NY_BLOCK_ROWS)
            ny_filter_vector(cells, first, NY_MIN(count - first, NY_BLOCK_ROWS), test, matches + first / 64);
    }
    return matches;
}

static void keep_seen_versions(ny_ordered_reader *reader) {
    ny_keyed_rows *batch = &reader->batch;
    uint64_t *seen = find_matches(reader, &reader->scan->row_filter);
    size_t kept = 0;
    for (size_t i = 0; i < batch->order.count; i++)
        if (ny_bit(seen, batch->order.items[i])) batch->order.items[kept++] = batch->order.items[i];
    batch->order.count = kept;
    free(seen);
}

/* Clears is_same[i] unless the rows at i and i + 1 of the order look alike in that column. */
static void compare_versions(const ny_keyed_rows *batch, const ny_seen_column *column, const ny_vector *cells,
                             bool *is_same) {
    ny_vector masked = {.physical = cells->physical};
    if (column->mask) {
        column->mask(cells, column->type, &masked);
        cells = &masked;
    }
    const uint32_t *rows = batch->order.items;
    for (size_t i = 0; i + 1 < batch->order.count; i++)
        is_same[i] = is_same[i] && ny_value_identical(cells->physical, ny_vector_get(cells, rows[i]),
                                                      ny_vector_get(cells, rows[i + 1]));
    ny_vector_free(&masked);
}

static void drop_unseen_changes(ny_ordered_reader *reader) {
    ny_keyed_rows *batch = &reader->batch;
    size_t count = batch->order.count, kept = 0;
    if (count < 2) return;
    bool *is_same = NY_NEW_ARRAY(bool, count);
    for (size_t i = 0; i + 1 < count; i++)
        is_same[i] = ny_slice_equal(key_in_order(batch, i), key_in_order(batch, i + 1));
    for (uint32_t c = reader->scan->view->schema->key_count; c < reader->columns.count; c++) {
        const ny_seen_column *column = ny_restriction_find(reader->scan->seen, reader->columns.items[c]->id);
        if (column) compare_versions(batch, column, &batch->columns[c], is_same);
    }
    for (size_t i = 0; i < count; i += is_same[i] ? 2 : 1)
        if (!is_same[i]) batch->order.items[kept++] = batch->order.items[i];
    batch->order.count = kept;
    free(is_same);
}

static void keep_net_changes(ny_ordered_reader *reader) {
    if (reader->scan->row_filter.count) keep_seen_versions(reader);
    if (reader->scan->seen) drop_unseen_changes(reader);
    ny_keyed_rows *batch = &reader->batch;
    size_t count = batch->order.count;
    uint64_t *matches = find_matches(reader, &reader->scan->conjunction);
    const int8_t *ended = reader->batch_ended.values;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = batch->order.items[i];
        if (i + 1 < count && ny_slice_equal(key_in_order(batch, i), key_in_order(batch, i + 1))) {
            i++;
            if (ended[row]) row = batch->order.items[i];
        }
        if (ny_bit(matches, row)) batch->order.items[kept++] = row;
    }
    batch->order.count = kept;
    free(matches);
}

/* Gathers every row up to the least of the streams' last keys: no stream can give a lower key later. */
static ny_code gather_batch(ny_ordered_reader *reader, bool *is_paused, ny_status *status) {
    ny_slice frontier = {0};
    unsigned started_now = 0;
    ny_code code = refill(reader, 0, &frontier, status);
    while (code == NY_OK && reader->started_count < reader->streams.count) {
        ny_key_stream *stream = &reader->streams.items[reader->started_count];
        if (reader->active.count && ny_key_compare(least_key(stream), frontier) > 0) break;
        *is_paused = reader->scan->may_pause && ++started_now > PAUSE_AFTER_STREAMS;
        if (*is_paused) return NY_OK;
        reader->started_count++;
        NY_PUSH(reader->active, stream);
        code = refill(reader, reader->active.count - 1, &frontier, status);
    }
    if (code != NY_OK) return code;
    ny_keyed_rows_clear(&reader->batch);
    ny_vector_clear(&reader->batch_ended);
    reader->origins.count = 0;
    reader->batch_has_cells = false;
    for (size_t i = 0; i < reader->active.count; i++) take_rows(reader, reader->active.items[i], frontier);
    ny_keyed_rows_sort(&reader->batch);
    if (!reader->scan->is_diff) return NY_OK;
    take_cells(reader);
    keep_net_changes(reader);
    return NY_OK;
}

static void pick(ny_vector *out, const ny_vector *from, const uint32_t *rows, uint32_t count) {
    ny_vector_clear(out);
    if (count) ny_vector_append_rows(out, from, rows, count);
}

/* False if they are too short to be worth it. */
static bool find_runs(ny_ordered_reader *reader, const uint32_t *picks, uint32_t count) {
    reader->runs.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        run origin = reader->origins.items[picks[i]];
        run *last = i > 0 ? &reader->runs.items[reader->runs.count - 1] : NULL;
        if (last && last->chunk == origin.chunk && last->first + last->count == origin.first) last->count++;
        else if (reader->runs.count > SPARE_ROWS + count / LONG_RUN_ROWS) return false;
        else NY_PUSH(reader->runs, origin);
    }
    return true;
}

static void copy_runs(const ny_ordered_reader *reader, uint32_t column, uint32_t count, ny_vector *out) {
    const run *runs = reader->runs.items;
    size_t bytes = 0;
    ny_vector_clear(out);
    if (count == 0) return;
    for (size_t i = 0; i < reader->runs.count && out->physical == NY_BYTES; i++) {
        const uint32_t *offsets = (const uint32_t *)runs[i].chunk->columns[column].values + runs[i].first;
        bytes += offsets[runs[i].count] - offsets[0];
    }
    ny_vector_reserve(out, count, bytes);
    for (size_t i = 0; i < reader->runs.count; i++)
        ny_vector_append_range(out, &runs[i].chunk->columns[column], runs[i].first, runs[i].count);
}

static void pick_results(ny_ordered_reader *reader, const uint32_t *picks, uint32_t count) {
    if (!reader->batch_has_cells && !find_runs(reader, picks, count)) take_cells(reader);
    for (uint32_t i = 0; i < reader->scan->projection_count; i++) {
        if (reader->batch_has_cells)
            pick(&reader->results[i], &reader->batch.columns[reader->projected[i]], picks, count);
        else copy_runs(reader, reader->projected[i], count, &reader->results[i]);
    }
    pick(&reader->keys, &reader->batch.keys, picks, count);
    if (reader->scan->is_diff) pick(&reader->is_deleted, &reader->batch_ended, picks, count);
}

/* Where most rows pass the predicates, the next chunks need only have the rest. Else they go on doubling. */
static void count_off(ny_ordered_reader *reader, uint32_t count) {
    if (reader->rows_due == 0) return;
    reader->rows_due -= count;
    if (reader->rows_due > 0 && reader->rows_due <= count) shorten_chunks(reader);
}

ny_code ny_ordered_reader_next(ny_ordered_reader *reader, ny_rows *rows, ny_status *status) {
    ny_scan *scan = reader->scan;
    ny_keyed_rows *batch = &reader->batch;
    *rows = (ny_rows){
        .columns = reader->results, .keys = &reader->keys, .is_deleted = scan->is_diff ? &reader->is_deleted : NULL};
    while (batch->next == batch->order.count) {
        ny_code code = gather_batch(reader, &rows->is_paused, status);
        if (code != NY_OK) return code;
        if (reader->active.count > 0) rows->is_paused = scan->may_pause;
        if (rows->is_paused || reader->active.count == 0) break;
    }
    rows->count = (uint32_t)NY_MIN(batch->order.count - batch->next, NY_SCAN_ROWS_MAX);
    if (reader->rows_due) rows->count = (uint32_t)NY_MIN(rows->count, reader->rows_due);
    pick_results(reader, batch->order.items + batch->next, rows->count);
    count_off(reader, rows->count);
    batch->next += rows->count;
    scan->blocks_read = reader->present->blocks_read;
    scan->blocks_pruned = reader->present->blocks_pruned;
    scan->rows_returned += rows->count;
    return NY_OK;
}
