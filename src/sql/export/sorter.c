#include "sql/export/sorter.h"

#include "sql/spool.h"
#include "tablet/sort.h"

enum { MERGED_RUNS_MAX = 256, BYTES_PER_HELD_RECORD = 48 /* Its offsets, and what the sort needs for it. */ };
enum { KEY, RECORD, PARTS };
#define PIECE_BYTES (128 * NY_KIB)
#define RUN_BYTES_MAX (256 * NY_MIB)

typedef struct {
    ny_vector parts[PARTS];
} records;

/* Sorted runs, each a range of the spool's batches. */
typedef struct {
    ny_spool *spool;
    NY_ARRAY(size_t) ends;
    records piece; /* Of the run being written. */
    size_t largest_piece_bytes;
} run_file;

struct ny_sorter {
    const char *temp_directory;
    size_t memory_bytes;
    records held;
    run_file runs;
    const atomic_bool *interrupted;
};

static records records_create(void) {
    return (records){{{.physical = NY_BYTES}, {.physical = NY_BYTES}}};
}

static uint32_t records_count(const records *list) {
    return list->parts[KEY].count;
}

static size_t records_bytes(const records *list) {
    return (size_t)ny_vector_bytes_end(&list->parts[KEY]) + ny_vector_bytes_end(&list->parts[RECORD]);
}

static void records_add(records *list, ny_slice key, ny_slice record) {
    ny_vector_append_value(&list->parts[KEY], (ny_value){.bytes = key});
    ny_vector_append_value(&list->parts[RECORD], (ny_value){.bytes = record});
}

static void records_clear(records *list) {
    for (int part = 0; part < PARTS; part++) ny_vector_clear(&list->parts[part]);
}

static void records_free(records *list) {
    for (int part = 0; part < PARTS; part++) ny_vector_free(&list->parts[part]);
}

static ny_code hand_over(const ny_sorter *sorter, const records *list, uint32_t row, ny_sorter_sink *sink,
                         void *context, ny_status *status) {
    if (sorter->interrupted && atomic_load(sorter->interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
    return sink(context, ny_vector_bytes(&list->parts[KEY], row), ny_vector_bytes(&list->parts[RECORD], row), status);
}

static run_file run_file_create(const char *directory, size_t memory_bytes) {
    return (run_file){.spool = ny_spool_open(NULL, directory, memory_bytes), .piece = records_create()};
}

static void run_file_free(run_file *file) {
    ny_spool_close(file->spool);
    free(file->ends.items);
    records_free(&file->piece);
}

static ny_code write_piece(run_file *file, ny_status *status) {
    uint32_t count = records_count(&file->piece);
    if (count == 0) return NY_OK;
    uint8_t *ops = memset(ny_alloc(count), NY_OP_INSERT, count);
    ny_batch_column columns[PARTS];
    for (uint32_t part = 0; part < PARTS; part++)
        columns[part] = (ny_batch_column){.id = part, .values = file->piece.parts[part]};
    ny_batch batch = {.row_count = count, .ops = ops, .column_count = PARTS, .columns = columns};
    ny_code code = ny_spool_append(file->spool, &batch, NULL, count, status);
    file->largest_piece_bytes = NY_MAX(file->largest_piece_bytes, records_bytes(&file->piece));
    records_clear(&file->piece);
    free(ops);
    return code;
}

static ny_code extend_run(void *context, ny_slice key, ny_slice record, ny_status *status) {
    run_file *file = context;
    records_add(&file->piece, key, record);
    return records_bytes(&file->piece) < PIECE_BYTES ? NY_OK : write_piece(file, status);
}

static ny_code end_run(run_file *file, ny_status *status) {
    ny_code code = write_piece(file, status);
    NY_PUSH(file->ends, ny_spool_batch_count(file->spool));
    return code;
}

static ny_code drain_held(ny_sorter *sorter, ny_sorter_sink *sink, void *context, ny_status *status) {
    uint32_t count = records_count(&sorter->held);
    if (count == 0) return NY_OK;
    uint32_t *order = NY_NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) order[i] = i;
    ny_sort_by_key(&sorter->held.parts[KEY], order, count);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < count; i++)
        code = hand_over(sorter, &sorter->held, order[i], sink, context, status);
    free(order);
    records_clear(&sorter->held);
    return code;
}

static ny_code spill_held(ny_sorter *sorter, ny_status *status) {
    ny_code code = drain_held(sorter, extend_run, &sorter->runs, status);
    return code == NY_OK ? end_run(&sorter->runs, status) : code;
}

typedef struct {
    size_t next_batch, end_batch;
    records piece;
    uint32_t row;
} run_cursor;

static bool is_spent(const run_cursor *cursor) {
    return cursor->row == records_count(&cursor->piece);
}

/* Leaves the cursor spent only at the end of its run. */
static ny_code refill(run_cursor *cursor, ny_spool *spool, ny_status *status) {
    if (!is_spent(cursor) || cursor->next_batch == cursor->end_batch) return NY_OK;
    ny_batch batch;
    ny_code code = ny_spool_read(spool, cursor->next_batch++, &batch, status);
    if (code != NY_OK) return code;
    records_clear(&cursor->piece);
    cursor->row = 0;
    for (uint32_t part = 0; part < PARTS; part++)
        ny_vector_append_range(&cursor->piece.parts[part], &ny_batch_find(&batch, part)->values, 0, batch.row_count);
    return NY_OK;
}

static bool comes_before(const run_cursor *a, const run_cursor *b) {
    if (is_spent(a) || is_spent(b)) return !is_spent(a);
    return ny_key_compare(ny_vector_bytes(&a->piece.parts[KEY], a->row),
                          ny_vector_bytes(&b->piece.parts[KEY], b->row)) < 0;
}

static void sift_down(run_cursor **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], heap[at])) return;
        run_cursor *moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static ny_code merge_runs(ny_sorter *sorter, size_t first, size_t count, ny_sorter_sink *sink, void *context,
                          ny_status *status) {
    const run_file *file = &sorter->runs;
    run_cursor *cursors = NY_NEW_ARRAY(run_cursor, count), **heap = NY_NEW_ARRAY(run_cursor *, count);
    ny_code code = NY_OK;
    for (size_t i = 0, run = first; code == NY_OK && i < count; i++, run++) {
        cursors[i] = (run_cursor){run ? file->ends.items[run - 1] : 0, file->ends.items[run], records_create(), 0};
        heap[i] = &cursors[i];
        code = refill(&cursors[i], file->spool, status);
    }
    for (size_t i = count / 2; code == NY_OK && i-- > 0;) sift_down(heap, count, i);
    while (code == NY_OK && !is_spent(heap[0])) {
        code = hand_over(sorter, &heap[0]->piece, heap[0]->row++, sink, context, status);
        if (code == NY_OK) code = refill(heap[0], file->spool, status);
        sift_down(heap, count, 0);
    }
    for (size_t i = 0; i < count; i++) records_free(&cursors[i].piece);
    free((void *)heap);
    free(cursors);
    return code;
}

/* Vectors grow by doubling, so they may take twice what they hold. */
static size_t usable_bytes(const ny_sorter *sorter) {
    return NY_MIN(sorter->memory_bytes / 2, RUN_BYTES_MAX);
}

static size_t runs_per_merge(const ny_sorter *sorter) {
    return NY_MAX(2, NY_MIN(usable_bytes(sorter) / (sorter->runs.largest_piece_bytes + 1), MERGED_RUNS_MAX));
}

static ny_code merge_into_fewer_runs(ny_sorter *sorter, ny_status *status) {
    run_file merged = run_file_create(sorter->temp_directory, 0);
    size_t step = runs_per_merge(sorter), total = sorter->runs.ends.count;
    ny_code code = NY_OK;
    for (size_t first = 0; code == NY_OK && first < total; first += step) {
        code = merge_runs(sorter, first, NY_MIN(step, total - first), extend_run, &merged, status);
        if (code == NY_OK) code = end_run(&merged, status);
    }
    run_file_free(&sorter->runs);
    sorter->runs = merged;
    return code;
}

ny_sorter *ny_sorter_open(const char *temp_directory, size_t memory_bytes) {
    ny_sorter *sorter = NY_NEW(ny_sorter);
    *sorter = (ny_sorter){.temp_directory = temp_directory, .memory_bytes = memory_bytes, .held = records_create()};
    sorter->runs = run_file_create(temp_directory, memory_bytes - 2 * usable_bytes(sorter));
    return sorter;
}

void ny_sorter_close(ny_sorter *sorter) {
    records_free(&sorter->held);
    run_file_free(&sorter->runs);
    free(sorter);
}

ny_code ny_sorter_add(ny_sorter *sorter, ny_slice key, ny_slice record, ny_status *status) {
    records_add(&sorter->held, key, record);
    size_t bytes = records_bytes(&sorter->held) + (size_t)records_count(&sorter->held) * BYTES_PER_HELD_RECORD;
    return bytes < usable_bytes(sorter) ? NY_OK : spill_held(sorter, status);
}

ny_code ny_sorter_drain(ny_sorter *sorter, ny_sorter_sink *sink, void *context, const atomic_bool *interrupted,
                        ny_status *status) {
    sorter->interrupted = interrupted;
    if (sorter->runs.ends.count == 0) return drain_held(sorter, sink, context, status);
    ny_code code = spill_held(sorter, status);
    records_free(&sorter->held);
    while (code == NY_OK && sorter->runs.ends.count > runs_per_merge(sorter))
        code = merge_into_fewer_runs(sorter, status);
    return code == NY_OK ? merge_runs(sorter, 0, sorter->runs.ends.count, sink, context, status) : code;
}
