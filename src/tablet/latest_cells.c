#include "tablet/latest_cells.h"

#include "tablet/retyped.h"

/* Takes one file's patches of one source, or its frozen deltas. Row r of the part is input row r + shift. */
typedef ny_code patch_visitor(void *context, const ny_patch_list *patches, uint32_t shift, ny_status *status);

/* One file at a time and oldest first, so memory does not grow with the length of a row's history. */
static ny_code visit_patches(const ny_input *input, ny_file_kind kind, const ny_column *column, patch_visitor *visit,
                             void *context, ny_status *status) {
    ny_patch_list patches = ny_patch_list_empty(column);
    ny_code code = NY_OK;
    for (uint32_t s = 0, at = 0; s < input->source_count && code == NY_OK; s++) {
        const ny_source *source = &input->sources[s];
        const ny_rowset *rowset = source->part->rowset;
        ny_attachments files = rowset ? ny_rowset_attachments(rowset, column->id) : (ny_attachments){0};
        for (size_t i = 0; i < files.count && code == NY_OK; i++) {
            if (files.items[i].file->facts.kind != kind) continue;
            ny_patch_list_clear(&patches);
            code = ny_patch_list_add_file(&patches, files.items[i].file, ny_position(rowset->facts.id, source->first),
                                          ny_position(rowset->facts.id, source->end), status);
            if (code == NY_OK && patches.positions.count) code = visit(context, &patches, at - source->first, status);
        }
        if (!rowset && kind == NY_FILE_REDO) {
            ny_patch_list_clear(&patches);
            ny_patch_list_add_deltas(&patches, source->part->frozen, 0);
            if (patches.positions.count) code = visit(context, &patches, at, status);
        }
        at += source->end - source->first;
    }
    ny_patch_list_free(&patches);
    return code;
}

static ny_code note_deaths(void *context, const ny_patch_list *deaths, uint32_t shift, ny_status *status) {
    (void)status;
    ny_timestamp *died = context;
    const uint64_t *positions = deaths->positions.values;
    const ny_timestamp *timestamps = deaths->timestamps.values;
    for (uint32_t i = 0; i < deaths->positions.count; i++) died[(uint32_t)positions[i] + shift] = timestamps[i];
    return NY_OK;
}

ny_code ny_input_deaths(const ny_input *input, ny_timestamp *died, ny_status *status) {
    return visit_patches(input, NY_FILE_REDO, &ny_died_column, note_deaths, died, status);
}

static ny_code read_stored(const ny_input *input, const ny_column *column, ny_latest_cells *cells, ny_status *status) {
    const ny_memtable *memtable = input->sources[0].part->memtable; /* A memtable is a job's only source, and whole. */
    ny_memory_cells stored = memtable ? ny_memtable_cells(memtable, column) : (ny_memory_cells){0};
    cells->pool = stored.cells && !stored.needs_converting ? stored.cells : &cells->owned;
    if (stored.needs_converting) ny_retype_append(column, stored.generation, stored.cells, &cells->owned);
    if (stored.cells) return NY_OK;
    ny_vector_reserve(&cells->owned, input->row_count, 0);
    ny_code code = NY_OK;
    for (uint32_t s = 0; s < input->source_count && code == NY_OK; s++) {
        const ny_source *source = &input->sources[s];
        if (column->id == NY_BORN_ID && ny_rowset_was_born_at_once(source->part->rowset)) {
            ny_value born = {.integer = source->part->rowset->facts.first_born};
            ny_vector_append_repeated(&cells->owned, born, source->end - source->first);
            continue;
        }
        ny_cursor *cursor = NULL;
        if (!memtable) code = ny_rowset_open_column(source->part->rowset, column, &cursor, status);
        if (cursor) code = ny_cursor_read_range(cursor, source->first, source->end, &cells->owned, status);
        else ny_vector_append_repeated(&cells->owned, ny_column_read_default(column), source->end - source->first);
        ny_cursor_close(cursor);
    }
    return code;
}

typedef struct {
    const ny_input *input;
    ny_latest_cells *cells;
    ny_patch_list undo;
    NY_ARRAY(uint32_t) picks; /* The cells that go with the undo entries pushed last. */
    size_t settled_bytes;
} folder;

static void keep_as_undo(folder *f, uint32_t row, ny_timestamp timestamp, uint32_t cell) {
    uint64_t destination = f->input->destinations[row];
    if (destination == 0 || timestamp < f->input->job->manifest->horizon) return;
    ny_patch_list_push(&f->undo, destination, timestamp);
    NY_PUSH(f->picks, cell);
}

static ny_code take_undo_cells(folder *f, const ny_vector *from, ny_status *status) {
    if (f->picks.count) ny_vector_append_rows(&f->undo.values, from, f->picks.items, (uint32_t)f->picks.count);
    f->picks.count = 0;
    if (ny_patch_list_bytes(&f->undo) < f->input->job->home->env.rowset_bytes / 4) return NY_OK;
    return ny_patch_writer_add(f->input->undo, &f->undo, status);
}

static ny_code carry_undo(void *context, const ny_patch_list *undo, uint32_t shift, ny_status *status) {
    folder *f = context;
    const uint64_t *positions = undo->positions.values;
    const ny_timestamp *timestamps = undo->timestamps.values;
    for (uint32_t i = 0; i < undo->positions.count; i++)
        keep_as_undo(f, (uint32_t)positions[i] + shift, timestamps[i], i);
    return take_undo_cells(f, &undo->values, status);
}

/* Makes the pool a vector of its own that holds just the rows' current cells. */
static void settle(folder *f) {
    ny_latest_cells *cells = f->cells;
    uint32_t count = f->input->row_count;
    if (cells->slots || cells->pool != &cells->owned) {
        ny_vector settled = {.physical = cells->owned.physical};
        if (cells->slots) ny_vector_append_rows(&settled, cells->pool, cells->slots, count);
        else ny_vector_append_range(&settled, cells->pool, 0, count);
        ny_vector_free(&cells->owned);
        cells->owned = settled;
        cells->pool = &cells->owned;
    }
    if (!cells->slots) cells->slots = ny_alloc(count * sizeof *cells->slots);
    for (uint32_t row = 0; row < count; row++) cells->slots[row] = row;
    f->settled_bytes = ny_vector_size_bytes(cells->pool);
}

static ny_code fold_redo(void *context, const ny_patch_list *redo, uint32_t shift, ny_status *status) {
    folder *f = context;
    ny_latest_cells *cells = f->cells;
    if (!cells->slots || ny_vector_size_bytes(cells->pool) > 2 * f->settled_bytes) settle(f);
    const uint64_t *positions = redo->positions.values;
    const ny_timestamp *timestamps = redo->timestamps.values;
    uint32_t first_new = cells->owned.count;
    ny_vector_append_range(&cells->owned, &redo->values, 0, redo->values.count);
    for (uint32_t i = 0; i < redo->positions.count; i++) {
        uint32_t row = (uint32_t)positions[i] + shift;
        keep_as_undo(f, row, timestamps[i], cells->slots[row]);
        cells->slots[row] = first_new + i;
    }
    return take_undo_cells(f, cells->pool, status);
}

ny_code ny_latest_cells_read(const ny_input *input, const ny_column *column, ny_latest_cells *cells,
                             ny_status *status) {
    *cells = (ny_latest_cells){.owned.physical = ny_type_physical(column->type)};
    folder f = {.input = input, .cells = cells, .undo = ny_patch_list_empty(column)};
    ny_code code = ny_job_go_on(input->job, status);
    if (code == NY_OK) code = read_stored(input, column, cells, status);
    if (code == NY_OK) cells->unpatched_bytes = ny_vector_size_bytes(cells->pool);
    if (code == NY_OK && input->carries_undo && !NY_PLANTED("merge_forgets_undo"))
        code = visit_patches(input, NY_FILE_UNDO, column, carry_undo, &f, status);
    if (code == NY_OK) code = visit_patches(input, NY_FILE_REDO, column, fold_redo, &f, status);
    if (code == NY_OK) code = ny_patch_writer_add(input->undo, &f.undo, status);
    ny_patch_list_free(&f.undo);
    free(f.picks.items);
    return code;
}

void ny_latest_cells_free(ny_latest_cells *cells) {
    ny_vector_free(&cells->owned);
    free(cells->slots);
}

const ny_vector *ny_latest_cells_pick(const ny_latest_cells *cells, const uint32_t *rows, uint32_t count,
                                      ny_vector *scratch) {
    if (!rows && !cells->slots && count == cells->pool->count) return cells->pool;
    ny_vector_free(scratch);
    scratch->physical = cells->pool->physical;
    if (!rows && !cells->slots) {
        ny_vector_append_range(scratch, cells->pool, 0, count);
    } else if (!rows || !cells->slots) {
        ny_vector_append_rows(scratch, cells->pool, rows ? rows : cells->slots, count);
    } else {
        uint32_t *picks = ny_alloc(count * sizeof *picks);
        for (uint32_t i = 0; i < count; i++) picks[i] = cells->slots[rows[i]];
        ny_vector_append_rows(scratch, cells->pool, picks, count);
        free(picks);
    }
    return scratch;
}
