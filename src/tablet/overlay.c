/* Predicates on columns that staged rows may set are tested after the merge, and the others by the two scans. */
#include "tablet/overlay.h"

#include "encoding/filter.h"
#include "tablet/sort.h"
#include "tablet/staged.h"

struct ny_overlay {
    NY_ARRAY(const ny_column *) columns; /* The projection and the columns of `late`, each once. */
    uint32_t *projected;                 /* Where among those each projected column is. */
    ny_conjunction late;
    ny_scan *stored; /* Reads `columns`. */
    ny_scan *staged; /* Reads its own forms of those, then the operation, then the mask of each. */
};

static uint32_t place_of(ny_overlay *overlay, const ny_column *column) {
    for (uint32_t i = 0; i < overlay->columns.count; i++)
        if (overlay->columns.items[i] == column) return i;
    NY_PUSH(overlay->columns, column);
    return (uint32_t)overlay->columns.count - 1;
}

static uint32_t index_of_tested(const ny_scan *scan, const ny_predicate *test) {
    return (uint32_t)ny_schema_find_id(scan->view->schema, test->column_id);
}

static ny_conjunction room_for_tests(ny_scan *scan) {
    return (ny_conjunction){.items = ny_arena_alloc(&scan->arena, scan->conjunction.count * sizeof(ny_predicate))};
}

static void take_order(ny_scan *side, const ny_scan *scan) {
    side->ordered = true;
    side->diff_start = side->snapshot;
    side->may_pause = scan->may_pause;
}

static void open_staged(ny_scan *scan, ny_view *view, ny_timestamp snapshot, ny_conjunction key_tests) {
    ny_overlay *overlay = scan->overlay;
    const ny_schema *table = scan->view->schema;
    const ny_column *own = view->schema->columns + table->column_count;
    uint32_t count = (uint32_t)overlay->columns.count, words = (uint32_t)ny_staged_mask_words(table);
    const ny_column **columns = ny_arena_alloc(&scan->arena, (count + 1 + words) * sizeof(const ny_column *));
    for (uint32_t i = 0; i < count; i++)
        columns[i] = &view->schema->columns[overlay->columns.items[i] - table->columns];
    columns[count] = &own[NY_STAGED_OP];
    for (uint32_t w = 0; w < words; w++) columns[count + 1 + w] = &own[NY_STAGED_MASKS + w];
    ny_scan *staged = overlay->staged = ny_scan_derive(scan, snapshot, columns, count + 1 + words, key_tests);
    ny_view_release(staged->view);
    staged->view = view;
    take_order(staged, scan);
    for (size_t i = 0; i < view->parts.count; i++) {
        ny_morsel rows = ny_scan_rows_of(staged, &view->parts.items[i]);
        scan->row_bound += rows.end - rows.first;
    }
}

/* An alter may have come between the pinning of the two views. */
static bool fits(const ny_schema *staged, const ny_schema *table) {
    bool fits = staged->column_count == table->column_count + NY_STAGED_MASKS + ny_staged_mask_words(table);
    for (uint32_t c = 0; fits && c < table->column_count; c++)
        fits = staged->columns[c].id == table->columns[c].id &&
               staged->columns[c].generation == table->columns[c].generation;
    return fits;
}

ny_code ny_overlay_prepare(ny_scan *scan, ny_tablet *tablet, int64_t transaction, ny_status *status) {
    ny_staged_facts facts;
    ny_view *view;
    ny_timestamp snapshot = 0;
    const ny_schema *table = scan->view->schema;
    ny_code code = ny_staged_pin(tablet, transaction, &facts, &view, &snapshot, status);
    if (view && !fits(view->schema, table)) code = ny_staging_explain(NY_VERDICT_ALTERED, transaction, status);
    if (code != NY_OK || !view || scan->conjunction.matches_nothing) {
        ny_view_release(view);
        return code;
    }
    ny_overlay *overlay = scan->overlay = NY_NEW(ny_overlay);
    overlay->projected = ny_arena_alloc(&scan->arena, scan->projection_count * sizeof *overlay->projected);
    for (uint32_t i = 0; i < scan->projection_count; i++)
        overlay->projected[i] = place_of(overlay, scan->projection[i]);
    ny_conjunction early = room_for_tests(scan), key_tests = room_for_tests(scan);
    overlay->late = room_for_tests(scan);
    for (uint32_t i = 0; i < scan->conjunction.count; i++) {
        const ny_predicate *test = &scan->conjunction.items[i];
        uint32_t index = index_of_tested(scan, test);
        bool is_late = ny_bit(facts.used_columns, index) && !NY_PLANTED("stored_cells_hide_staged_ones");
        ny_conjunction *tests = is_late ? &overlay->late : &early;
        tests->items[tests->count++] = *test;
        if (is_late) (void)place_of(overlay, &table->columns[index]);
        if (index < table->key_count) key_tests.items[key_tests.count++] = *test;
    }
    overlay->stored =
        ny_scan_derive(scan, scan->snapshot, overlay->columns.items, (uint32_t)overlay->columns.count, early);
    take_order(overlay->stored, scan);
    open_staged(scan, view, snapshot, key_tests);
    return NY_OK;
}

void ny_overlay_free(ny_overlay *overlay) {
    if (!overlay) return;
    ny_scan_close(overlay->stored);
    ny_scan_close(overlay->staged);
    free((void *)overlay->columns.items);
    free(overlay);
}

typedef struct {
    ny_scan_reader *reader; /* NULL once it has ended. */
    ny_rows rows;
    uint32_t next;
} side;

struct ny_overlay_reader {
    ny_scan *scan;
    side stored, staged;
    /* The rows of the last merge: where each is on the two sides, or NY_NO_ROW. */
    uint32_t count;
    uint32_t stored_rows[NY_BLOCK_ROWS], staged_rows[NY_BLOCK_ROWS];
    ny_vector *merged, *results; /* By the overlay's columns, and by the projection. The keys follow both. */
};

ny_overlay_reader *ny_overlay_reader_open(ny_scan *scan) {
    const ny_overlay *overlay = scan->overlay;
    ny_overlay_reader *reader = NY_NEW(ny_overlay_reader);
    reader->scan = scan;
    reader->merged = NY_NEW_ARRAY(ny_vector, overlay->columns.count + 1);
    reader->results = NY_NEW_ARRAY(ny_vector, scan->projection_count + 1);
    for (size_t i = 0; i < overlay->columns.count; i++)
        reader->merged[i].physical = ny_type_physical(overlay->columns.items[i]->type);
    for (uint32_t i = 0; i < scan->projection_count; i++)
        reader->results[i].physical = ny_type_physical(scan->projection[i]->type);
    reader->merged[overlay->columns.count].physical = reader->results[scan->projection_count].physical = NY_BYTES;
    if (atomic_fetch_add(&scan->next_morsel, 1) > 0) return reader;
    reader->stored.reader = ny_scan_reader_open(overlay->stored);
    reader->staged.reader = ny_scan_reader_open(overlay->staged);
    return reader;
}

void ny_overlay_reader_close(ny_overlay_reader *reader) {
    ny_scan_reader_close(reader->stored.reader);
    ny_scan_reader_close(reader->staged.reader);
    for (size_t i = 0; i <= reader->scan->overlay->columns.count; i++) ny_vector_free(&reader->merged[i]);
    for (uint32_t i = 0; i <= reader->scan->projection_count; i++) ny_vector_free(&reader->results[i]);
    free(reader->merged);
    free(reader->results);
    free(reader);
}

size_t ny_overlay_reader_memory_bytes(const ny_overlay_reader *reader) {
    size_t bytes = sizeof *reader;
    if (reader->stored.reader) bytes += ny_scan_reader_memory_bytes(reader->stored.reader);
    if (reader->staged.reader) bytes += ny_scan_reader_memory_bytes(reader->staged.reader);
    for (size_t i = 0; i <= reader->scan->overlay->columns.count; i++)
        bytes += ny_vector_memory_bytes(&reader->merged[i]);
    for (uint32_t i = 0; i <= reader->scan->projection_count; i++) bytes += ny_vector_memory_bytes(&reader->results[i]);
    return bytes;
}

static bool has_row(const side *s) {
    return s->next < s->rows.count;
}

static bool must_read(const side *s) {
    return s->reader && !has_row(s);
}

static ny_code refill(side *s, ny_status *status) {
    if (!must_read(s)) return NY_OK;
    s->next = 0;
    ny_code code = ny_scan_reader_next(s->reader, &s->rows, status);
    if (code != NY_OK || s->rows.count > 0 || s->rows.is_paused) return code;
    ny_scan_reader_close(s->reader);
    s->reader = NULL;
    return NY_OK;
}

static ny_staged_op op_of(const ny_overlay_reader *reader, uint32_t staged_row) {
    const ny_vector *ops = &reader->staged.rows.columns[reader->scan->overlay->columns.count];
    return ny_staged_op_of(((const int8_t *)ops->values)[staged_row]);
}

/* Lists the next key, if it has a row. One that the transaction has added takes nothing from the stored row. */
static void pair_next(ny_overlay_reader *reader) {
    side *stored = &reader->stored, *staged = &reader->staged;
    int order = !has_row(staged)   ? -1
                : !has_row(stored) ? 1
                                   : ny_key_compare(ny_vector_bytes(stored->rows.keys, stored->next),
                                                    ny_vector_bytes(staged->rows.keys, staged->next));
    uint32_t below = order <= 0 ? stored->next++ : NY_NO_ROW, above = order >= 0 ? staged->next++ : NY_NO_ROW;
    switch (above == NY_NO_ROW ? NY_STAGED_WATCH : op_of(reader, above)) {
    case NY_STAGED_INSERT:
    case NY_STAGED_REPLACE: below = NY_NO_ROW; break;
    case NY_STAGED_UPSERT: break;
    case NY_STAGED_UPDATE: above = below == NY_NO_ROW ? NY_NO_ROW : above; break;
    case NY_STAGED_DELETE: return;
    default: above = NY_NO_ROW;
    }
    reader->stored_rows[reader->count] = below;
    reader->staged_rows[reader->count] = above;
    reader->count += below != NY_NO_ROW || above != NY_NO_ROW;
}

typedef enum { FROM_STORED, FROM_STAGED, FROM_DEFAULT } source;

/* `masks` is NULL for what every staged row has. */
static source source_of(const ny_overlay_reader *reader, uint32_t at, const uint64_t *masks, uint64_t bit,
                        bool is_immutable) {
    uint32_t above = reader->staged_rows[at];
    bool is_set = above != NY_NO_ROW && (!masks || masks[above] & bit);
    if (reader->stored_rows[at] == NY_NO_ROW) return is_set ? FROM_STAGED : FROM_DEFAULT;
    return is_set && masks && !is_immutable ? FROM_STAGED : FROM_STORED;
}

/* A place past the overlay's columns stands for the encoded keys. */
static void merge_column(ny_overlay_reader *reader, size_t place) {
    const ny_overlay *overlay = reader->scan->overlay;
    const ny_schema *table = reader->scan->view->schema;
    const ny_rows *stored = &reader->stored.rows, *staged = &reader->staged.rows;
    const ny_column *column = place < overlay->columns.count ? overlay->columns.items[place] : NULL;
    size_t index = column ? (size_t)(column - table->columns) : 0;
    const uint64_t *masks = NULL;
    if (index >= table->key_count && staged->count)
        masks = staged->columns[overlay->columns.count + 1 + index / 64].values;
    uint64_t bit = (uint64_t)1 << (index % 64);
    bool is_immutable = column && column->immutable;
    ny_vector *out = &reader->merged[place];
    ny_vector_clear(out);
    for (uint32_t first = 0, end = 0; first < reader->count; first = end) {
        source from = source_of(reader, first, masks, bit, is_immutable);
        while (end < reader->count && source_of(reader, end, masks, bit, is_immutable) == from) end++;
        const ny_rows *rows = from == FROM_STORED ? stored : staged;
        const uint32_t *picks = from == FROM_STORED ? reader->stored_rows : reader->staged_rows;
        if (from == FROM_DEFAULT)
            ny_vector_append_repeated(out, ny_column_write_default(&table->columns[index]), end - first);
        else ny_vector_append_rows(out, column ? &rows->columns[place] : rows->keys, picks + first, end - first);
    }
}

static uint32_t keep_matches(ny_overlay_reader *reader) {
    const ny_scan *scan = reader->scan;
    ny_overlay *overlay = scan->overlay;
    uint64_t mask[NY_BLOCK_WORDS] = {0};
    uint16_t offsets[NY_BLOCK_ROWS];
    ny_bitmap_fill(mask, 0, reader->count, true);
    for (uint32_t i = 0; i < overlay->late.count; i++) {
        const ny_predicate *test = &overlay->late.items[i];
        const ny_column *column = &scan->view->schema->columns[index_of_tested(scan, test)];
        ny_filter_vector(&reader->merged[place_of(overlay, column)], 0, reader->count, test, mask);
    }
    uint32_t count = ny_bitmap_positions(mask, reader->count, offsets);
    for (uint32_t i = 0; count && i < scan->projection_count + scan->ordered; i++) {
        size_t place = i < scan->projection_count ? overlay->projected[i] : overlay->columns.count;
        ny_vector_append_selected(&reader->results[i], &reader->merged[place], 0, offsets, count);
    }
    return count;
}

static uint32_t merge_some(ny_overlay_reader *reader) {
    const side *stored = &reader->stored, *staged = &reader->staged;
    reader->count = 0;
    while (reader->count < NY_BLOCK_ROWS && !must_read(stored) && !must_read(staged) &&
           (has_row(stored) || has_row(staged)))
        pair_next(reader);
    if (reader->count == 0) return 0;
    for (size_t i = 0; i < reader->scan->overlay->columns.count + reader->scan->ordered; i++) merge_column(reader, i);
    return keep_matches(reader);
}

ny_code ny_overlay_reader_next(ny_overlay_reader *reader, ny_rows *rows, ny_status *status) {
    ny_scan *scan = reader->scan;
    *rows =
        (ny_rows){.columns = reader->results, .keys = scan->ordered ? &reader->results[scan->projection_count] : NULL};
    for (uint32_t i = 0; i <= scan->projection_count; i++) ny_vector_clear(&reader->results[i]);
    while (rows->count == 0 && !rows->is_paused && (reader->stored.reader || reader->staged.reader)) {
        ny_code code = refill(&reader->stored, status);
        if (code == NY_OK) code = refill(&reader->staged, status);
        if (code != NY_OK) return code;
        rows->count = merge_some(reader);
        rows->is_paused = rows->count == 0 && scan->may_pause && (reader->stored.reader || reader->staged.reader);
    }
    scan->blocks_read = scan->overlay->stored->blocks_read + scan->overlay->staged->blocks_read;
    scan->rows_returned += rows->count;
    return NY_OK;
}
