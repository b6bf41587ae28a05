/* The moments of one key at one timestamp are an event. The row that was there before it, and the one that is there
 * after it, are its images. An event with both is an update, unless all their cells are the same. */
#include "tablet/changes.h"

#include "column/changes.h"
#include "encoding/filter.h"
#include "tablet/moments.h"

enum { EVENTS_MAX = NY_SCAN_ROWS_MAX / 2, BATCHES_A_ROWSET = 8 };

/* The images of a batch of events, in the order of the feed. */
typedef struct {
    uint32_t count;
    uint32_t moments[NY_SCAN_ROWS_MAX]; /* In the pass. */
    uint8_t ops[NY_SCAN_ROWS_MAX];
    uint32_t pass_end; /* Where the next batch starts in the pass's order. */

    /* The same by part, row and time, as cells are read. */
    ny_sort_entry places[NY_SCAN_ROWS_MAX], sort_scratch[NY_SCAN_ROWS_MAX];
    uint32_t place_of[NY_SCAN_ROWS_MAX];
    ny_row_version versions[NY_SCAN_ROWS_MAX];
    uint32_t rows[NY_SCAN_ROWS_MAX], ranks[NY_SCAN_ROWS_MAX];

    uint32_t same_count;
    uint32_t same[EVENTS_MAX]; /* The before-images that no column so far tells from their after-images. */
    uint64_t wanted[NY_SCAN_ROWS_MAX / 64];
} image_batch;

struct ny_changes_reader {
    ny_scan *scan;
    ny_past_cells cells;
    ny_moments *moments;
    ny_pass pass;
    uint32_t next; /* In the pass's order. */
    uint32_t event_step;
    image_batch *batch;
    NY_ARRAY(ny_row_versions) by_part; /* The batch's versions. */

    bool *is_needed;    /* For each of the companion's columns: whether it is projected or tested, */
    ny_vector *columns; /* and if so its cells in the batch. */
    ny_vector unneeded, masked, keys;
    ny_vector *results; /* The projection and then the keys, where not every image is returned. */
    ny_vector *views;   /* The projection, where every image is. */
};

ny_code ny_changes_prepare(ny_scan *scan, const ny_scan_spec *spec, ny_timestamp horizon, ny_status *status) {
    if (spec->is_diff) return ny_fail(status, NY_INVALID_ARGUMENT, "a table of changes has no diff scan");
    ny_change_window asked = ny_changes_window(spec->predicates, spec->predicate_count);
    if (asked.has_start && asked.start < horizon) return ny_changes_fail_expired(asked.start, horizon, status);
    scan->window = (ny_window){NY_MAX(asked.start, horizon), NY_MIN(asked.end, scan->snapshot)};
    return ny_changes_schema(scan->view->schema, &scan->companion, status);
}

uint64_t ny_changes_row_bound(const ny_scan *scan) {
    if (scan->conjunction.matches_nothing || scan->window.start >= scan->window.end) return 0;
    ny_touch_finder finder = {.home = scan->home, .schema = scan->view->schema, .window = scan->window};
    uint64_t touches = 0;
    for (size_t i = 0; i < scan->view->parts.count; i++)
        touches += ny_touches_bound(&finder, &scan->view->parts.items[i]);
    return 2 * touches;
}

static uint32_t index_of(const ny_scan *scan, uint32_t column_id) {
    return (uint32_t)ny_schema_find_id(scan->companion, column_id);
}

ny_changes_reader *ny_changes_reader_open(ny_scan *scan) {
    const ny_schema *companion = scan->companion;
    ny_changes_reader *reader = NY_NEW(ny_changes_reader);
    reader->scan = scan;
    reader->cells.home = scan->home;
    reader->event_step = EVENTS_MAX;
    reader->is_needed = NY_NEW_ARRAY(bool, companion->column_count);
    reader->columns = NY_NEW_ARRAY(ny_vector, companion->column_count);
    reader->results = NY_NEW_ARRAY(ny_vector, scan->projection_count + 1);
    reader->views = NY_NEW_ARRAY(ny_vector, scan->projection_count);
    for (uint32_t c = 0; c < companion->column_count; c++)
        reader->columns[c].physical = ny_type_physical(companion->columns[c].type);
    for (uint32_t i = 0; i < scan->projection_count; i++) {
        reader->is_needed[index_of(scan, scan->projection[i]->id)] = true;
        reader->results[i].physical = ny_type_physical(scan->projection[i]->type);
    }
    for (uint32_t i = 0; i < scan->conjunction.count; i++)
        reader->is_needed[index_of(scan, scan->conjunction.items[i].column_id)] = true;
    for (uint32_t i = 0; i < scan->row_filter.count; i++)
        reader->is_needed[index_of(scan, scan->row_filter.items[i].column_id)] = true;
    reader->unneeded.physical = reader->masked.physical = reader->keys.physical =
        reader->results[scan->projection_count].physical = NY_BYTES;
    reader->pass.is_last = scan->row_bound == 0 || atomic_fetch_add(&scan->next_morsel, 1) > 0;
    if (reader->pass.is_last) return reader;
    reader->moments = ny_moments_open(scan, &reader->cells);
    reader->batch = ny_alloc(sizeof *reader->batch);
    return reader;
}

void ny_changes_reader_close(ny_changes_reader *reader) {
    for (uint32_t c = 0; c < reader->scan->companion->column_count; c++) ny_vector_free(&reader->columns[c]);
    for (uint32_t i = 0; i <= reader->scan->projection_count; i++) ny_vector_free(&reader->results[i]);
    ny_moments_close(reader->moments);
    ny_past_cells_free(&reader->cells);
    ny_vector_free(&reader->unneeded);
    ny_vector_free(&reader->masked);
    ny_vector_free(&reader->keys);
    free(reader->batch);
    free(reader->by_part.items);
    free(reader->is_needed);
    free(reader->columns);
    free(reader->results);
    free(reader->views);
    free(reader);
}

size_t ny_changes_reader_memory_bytes(const ny_changes_reader *reader) {
    size_t bytes = sizeof *reader + ny_past_cells_memory_bytes(&reader->cells) +
                   ny_vector_memory_bytes(&reader->unneeded) + ny_vector_memory_bytes(&reader->masked) +
                   ny_vector_memory_bytes(&reader->keys);
    if (reader->moments) bytes += sizeof *reader->batch + ny_moments_memory_bytes(reader->moments);
    for (uint32_t c = 0; c < reader->scan->companion->column_count; c++)
        bytes += ny_vector_memory_bytes(&reader->columns[c]);
    for (uint32_t i = 0; i <= reader->scan->projection_count; i++) bytes += ny_vector_memory_bytes(&reader->results[i]);
    return bytes;
}

static void add_image(image_batch *batch, uint32_t moment, ny_change_op op) {
    batch->moments[batch->count] = moment;
    batch->ops[batch->count++] = (uint8_t)op;
}

static void add_next_event(const ny_pass *pass, image_batch *batch) {
    uint32_t before = NY_NO_ROW, after = NY_NO_ROW;
    ny_slice stamp = ny_vector_bytes(pass->stamps, pass->order[batch->pass_end]);
    do {
        uint32_t moment = pass->order[batch->pass_end++], kinds = pass->items[moment].touch.kinds;
        if (!(kinds & NY_TOUCH_BIRTH)) before = moment;
        if (!(kinds & NY_TOUCH_DEATH)) after = moment;
    } while (batch->pass_end < pass->count &&
             ny_key_compare(stamp, ny_vector_bytes(pass->stamps, pass->order[batch->pass_end])) == 0);
    bool is_update = before != NY_NO_ROW && after != NY_NO_ROW;
    if (is_update) batch->same[batch->same_count++] = batch->count;
    if (before != NY_NO_ROW) add_image(batch, before, is_update ? NY_CHANGE_BEFORE : NY_CHANGE_DELETE);
    if (after != NY_NO_ROW) add_image(batch, after, is_update ? NY_CHANGE_AFTER : NY_CHANGE_INSERT);
}

static void group_by_part(ny_changes_reader *reader) {
    image_batch *batch = reader->batch;
    reader->by_part.count = 0;
    for (uint32_t first = 0, end = 0; first < batch->count; first = end) {
        uint64_t part = batch->places[first].key >> 32;
        while (end < batch->count && batch->places[end].key >> 32 == part) end++;
        ny_row_versions versions = {&reader->scan->view->parts.items[part], batch->versions + first, end - first,
                                    .rows = batch->rows + first, .ranks = batch->ranks + first};
        ny_row_versions_summarize(&versions);
        NY_PUSH(reader->by_part, versions);
    }
}

/* Returns how many events it took. */
static uint32_t plan_batch(ny_changes_reader *reader) {
    image_batch *batch = reader->batch;
    const ny_pass *pass = &reader->pass;
    uint32_t events = 0;
    batch->count = batch->same_count = 0;
    for (batch->pass_end = reader->next; events < reader->event_step && batch->pass_end < pass->count; events++)
        add_next_event(pass, batch);
    for (uint32_t i = 0; i < batch->count; i++) {
        const ny_moment *moment = &pass->items[batch->moments[i]];
        batch->places[i] = (ny_sort_entry){ny_position(moment->part, moment->touch.row), i};
    }
    ny_sort_entries(batch->places, batch->sort_scratch, batch->count);
    for (uint32_t at = 0; at < batch->count; at++) {
        uint32_t i = batch->places[at].index;
        ny_touch touch = pass->items[batch->moments[i]].touch;
        bool is_after = batch->ops[i] == NY_CHANGE_INSERT || batch->ops[i] == NY_CHANGE_AFTER;
        batch->versions[at] = (ny_row_version){touch.timestamp + is_after, touch.row};
        batch->place_of[i] = at;
    }
    group_by_part(reader);
    return events;
}

static ny_code read_column(ny_changes_reader *reader, const ny_column *column, size_t bytes_max, ny_vector *out,
                           ny_status *status) {
    const image_batch *batch = reader->batch;
    uint32_t found[NY_SCAN_ROWS_MAX], slots[NY_SCAN_ROWS_MAX];
    ny_past_cells_begin(&reader->cells, column, bytes_max);
    for (size_t p = 0, first = 0; p < reader->by_part.count; first += reader->by_part.items[p++].count) {
        ny_code code = ny_past_cells_find(&reader->cells, &reader->by_part.items[p], found + first, status);
        if (code != NY_OK) return code;
    }
    for (size_t i = 0, count = batch->count; i < count; i++) slots[i] = found[batch->place_of[i]];
    ny_past_cells_gather(&reader->cells, slots, batch->count, out);
    return NY_OK;
}

static bool same_as_next(const ny_vector *cells, uint32_t row) {
    bool is_null = ny_vector_is_null(cells, row);
    if (is_null || ny_vector_is_null(cells, row + 1)) return is_null && ny_vector_is_null(cells, row + 1);
    if (cells->physical == NY_BYTES)
        return ny_slice_equal(ny_vector_bytes(cells, row), ny_vector_bytes(cells, row + 1));
    size_t width = ny_physical_width(cells->physical);
    const uint8_t *cell = (const uint8_t *)cells->values + row * width;
    return width == 8 ? memcmp(cell, cell + 8, 8) == 0 : memcmp(cell, cell + width, width) == 0;
}

static bool is_hidden(const ny_scan *scan, uint32_t column_id) {
    return scan->seen && !ny_restriction_find(scan->seen, column_id) && !NY_PLANTED("hidden_columns_give_events");
}

static const ny_vector *as_seen(ny_changes_reader *reader, uint32_t column_id, const ny_vector *cells) {
    const ny_seen_column *column = reader->scan->seen ? ny_restriction_find(reader->scan->seen, column_id) : NULL;
    if (!column || !column->mask) return cells;
    if (reader->masked.physical != cells->physical) ny_vector_free(&reader->masked);
    reader->masked.physical = cells->physical;
    column->mask(cells, column->type, &reader->masked);
    return &reader->masked;
}

/* Only what the reader can see counts, or events would tell it when hidden values change, and when they do not. */
static void note_differences(ny_changes_reader *reader, uint32_t column_id, const ny_vector *cells) {
    image_batch *batch = reader->batch;
    if (batch->same_count == 0 || is_hidden(reader->scan, column_id)) return;
    cells = as_seen(reader, column_id, cells);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->same_count; i++) {
        batch->same[kept] = batch->same[i];
        kept += same_as_next(cells, batch->same[i]);
    }
    batch->same_count = kept;
}

/* Reads the needed columns, and then the others for as long as some update has shown no change. */
static ny_code read_cells(ny_changes_reader *reader, size_t bytes_max, ny_status *status) {
    const ny_schema *companion = reader->scan->companion;
    image_batch *batch = reader->batch;
    reader->cells.is_too_large = false;
    for (uint32_t c = 0; c < companion->column_count; c++) {
        if (!reader->is_needed[c] || c == companion->key_count - 2 || c == companion->key_count - 1) continue;
        ny_code code = read_column(reader, &companion->columns[c], bytes_max, &reader->columns[c], status);
        if (code != NY_OK || reader->cells.is_too_large) return code;
        bytes_max -= NY_MIN(ny_vector_size_bytes(&reader->columns[c]), bytes_max);
        if (c >= companion->key_count) note_differences(reader, companion->columns[c].id, &reader->columns[c]);
    }
    for (uint32_t c = companion->key_count; c < companion->column_count && batch->same_count; c++) {
        if (reader->is_needed[c] || NY_PLANTED("changes_compare_only_the_projection")) continue;
        if (is_hidden(reader->scan, companion->columns[c].id)) continue;
        if (reader->unneeded.physical != reader->columns[c].physical) ny_vector_free(&reader->unneeded);
        reader->unneeded.physical = reader->columns[c].physical;
        ny_code code = read_column(reader, &companion->columns[c], bytes_max, &reader->unneeded, status);
        if (code != NY_OK || reader->cells.is_too_large) return code;
        note_differences(reader, companion->columns[c].id, &reader->unneeded);
    }
    return NY_OK;
}

/* Takes fewer events until their cells fit. One always does. */
static ny_code read_batch(ny_changes_reader *reader, ny_status *status) {
    for (;;) {
        uint32_t events = plan_batch(reader);
        size_t bytes_max = events > 1 ? reader->scan->home->env.rowset_bytes / BATCHES_A_ROWSET : SIZE_MAX;
        ny_code code = read_cells(reader, bytes_max, status);
        if (code != NY_OK) return code;
        if (!reader->cells.is_too_large) break;
        reader->event_step = events / 2;
    }
    reader->event_step = NY_MIN(reader->event_step + reader->event_step / 8 + 1, EVENTS_MAX);
    reader->next = reader->batch->pass_end;
    return NY_OK;
}

static void fill_times_and_ops(ny_changes_reader *reader) {
    const image_batch *batch = reader->batch;
    ny_vector *times = &reader->columns[reader->scan->companion->key_count - 2], *ops = times + 1;
    ny_vector_clear(times);
    ny_vector_reserve(times, batch->count, 0);
    for (uint32_t i = 0; i < batch->count; i++)
        ((ny_timestamp *)times->values)[i] = reader->pass.items[batch->moments[i]].touch.timestamp;
    times->count = batch->count;
    ny_vector_clear(ops);
    ny_vector_append_range(ops, &(ny_vector){.physical = NY_I8, .count = batch->count, .values = (void *)batch->ops}, 0,
                           batch->count);
}

static void fill_keys(ny_changes_reader *reader) {
    const image_batch *batch = reader->batch;
    ny_vector *keys = &reader->keys;
    size_t bytes = 0;
    for (uint32_t i = 0; i < batch->count; i++) bytes += ny_vector_bytes(reader->pass.stamps, batch->moments[i]).size;
    ny_vector_clear(keys);
    ny_vector_reserve(keys, batch->count, bytes + batch->count);
    uint32_t *offsets = keys->values;
    for (uint32_t i = 0; i < batch->count; i++) {
        ny_slice stamp = ny_vector_bytes(reader->pass.stamps, batch->moments[i]);
        NY_ASSERT(stamp.data);
        memcpy(keys->bytes + offsets[i], stamp.data, stamp.size);
        keys->bytes[offsets[i] + stamp.size] = batch->ops[i] ^ 0x80; /* As a key has its integers. */
        offsets[i + 1] = offsets[i] + (uint32_t)stamp.size + 1;
    }
    keys->count = batch->count;
}

static void test_images(ny_changes_reader *reader, const ny_conjunction *conjunction) {
    image_batch *batch = reader->batch;
    for (uint32_t p = 0; p < conjunction->count; p++) {
        const ny_predicate *test = &conjunction->items[p];
        for (uint32_t first = 0; first < batch->count; first += NY_BLOCK_ROWS)
            ny_filter_vector(&reader->columns[index_of(reader->scan, test->column_id)], first,
                             NY_MIN(batch->count - first, NY_BLOCK_ROWS), test, batch->wanted + first / 64);
    }
}

/* An update of which the row filter passes one image is a delete or an insert. */
static void apply_row_filter(ny_changes_reader *reader) {
    image_batch *batch = reader->batch;
    test_images(reader, &reader->scan->row_filter);
    for (uint32_t i = 0; i + 1 < batch->count; i++) {
        if (batch->ops[i] != NY_CHANGE_BEFORE || ny_bit(batch->wanted, i) == ny_bit(batch->wanted, i + 1)) continue;
        batch->ops[i] = NY_CHANGE_DELETE;
        batch->ops[i + 1] = NY_CHANGE_INSERT;
    }
}

static void choose_images(ny_changes_reader *reader) {
    const ny_scan *scan = reader->scan;
    image_batch *batch = reader->batch;
    for (uint32_t i = 0; i < batch->same_count; i++)
        if (batch->ops[batch->same[i]] == NY_CHANGE_BEFORE) ny_bitmap_fill(batch->wanted, batch->same[i], 2, false);
    test_images(reader, &scan->conjunction);
    /* Passes keep to the bounds as far as stamps can: only the first event and the last may stray. */
    for (uint32_t i = 0; scan->checks_keys && i < batch->count; i++)
        if ((i < 2 || i + 2 >= batch->count) && !ny_scan_key_in_bounds(scan, ny_vector_bytes(&reader->keys, i)))
            ny_bit_clear(batch->wanted, i);
}

static void give_images(ny_changes_reader *reader, ny_rows *rows) {
    const ny_scan *scan = reader->scan;
    memset(reader->batch->wanted, 0xff, sizeof reader->batch->wanted);
    if (scan->row_filter.count) apply_row_filter(reader);
    fill_times_and_ops(reader);
    if (scan->ordered || scan->checks_keys) fill_keys(reader);
    choose_images(reader);
    uint16_t picks[NY_SCAN_ROWS_MAX];
    rows->count = ny_bitmap_positions(reader->batch->wanted, reader->batch->count, picks);
    bool is_whole = rows->count == reader->batch->count;
    for (uint32_t i = 0; i < scan->projection_count + scan->ordered; i++) {
        bool is_keys = i == scan->projection_count;
        const ny_vector *all = is_keys ? &reader->keys : &reader->columns[index_of(scan, scan->projection[i]->id)];
        if (is_whole && !is_keys) reader->views[i] = *all;
        if (is_keys) rows->keys = is_whole ? all : &reader->results[i];
        if (!is_whole) ny_vector_append_selected(&reader->results[i], all, 0, picks, rows->count);
    }
    if (is_whole) rows->columns = reader->views;
}

ny_code ny_changes_reader_next(ny_changes_reader *reader, ny_rows *rows, ny_status *status) {
    ny_scan *scan = reader->scan;
    for (uint32_t i = 0; i <= scan->projection_count; i++) ny_vector_clear(&reader->results[i]);
    do {
        *rows = (ny_rows){.columns = reader->results,
                          .keys = scan->ordered ? &reader->results[scan->projection_count] : NULL};
        if (reader->next == reader->pass.count) {
            if (reader->pass.is_last) return NY_OK;
            reader->next = 0;
            ny_code code = ny_moments_next(reader->moments, &reader->pass, status);
            if (code != NY_OK) return code;
        }
        if (reader->next == reader->pass.count) continue;
        ny_code code = read_batch(reader, status);
        if (code != NY_OK) return code;
        if (reader->batch->count) give_images(reader, rows);
    } while (rows->count == 0 && !scan->may_pause);
    rows->is_paused = rows->count == 0 && !(reader->pass.is_last && reader->next == reader->pass.count);
    scan->rows_returned += rows->count;
    return NY_OK;
}
