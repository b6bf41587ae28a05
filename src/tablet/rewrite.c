#include "tablet/rewrite.h"

#include "tablet/key_index.h"
#include "tablet/time_index.h"

typedef struct {
    ny_rowset_facts facts;
    NY_ARRAY(uint32_t) rows; /* Of the input, in the order of the output. */
    bool is_prefix;          /* They are 0, 1, 2 and so on. */
    ny_new_file file;
} output;

typedef struct {
    const ny_rewrite *rewrite;
    ny_tablet_job *job;
    ny_input input;
    ny_patch_writer undo, redo;
    output live, history;
    NY_ARRAY(uint32_t) live_keys;
    ny_vector died; /* Of the history rows. */
    uint64_t *destinations;
    ny_vector scratch;
} rewriter;

static void place_row(rewriter *r, output *out, uint32_t row) {
    out->is_prefix &= row == out->rows.count;
    r->destinations[row] = ny_position(out->facts.id, (uint32_t)out->rows.count);
    NY_PUSH(out->rows, row);
}

static ny_code place_rows(rewriter *r, ny_status *status) {
    const ny_rewrite *rewrite = r->rewrite;
    ny_timestamp *died = NY_NEW_ARRAY(ny_timestamp, rewrite->row_count);
    ny_code code = ny_input_deaths(&r->input, died, status);
    NY_RESERVE(r->live.rows, rewrite->row_count);
    NY_RESERVE(r->live_keys, rewrite->row_count);
    for (uint32_t i = 0; i < rewrite->row_count && code == NY_OK; i++) {
        uint32_t row = rewrite->order[i];
        if (died[row] == 0) {
            place_row(r, &r->live, row);
            NY_PUSH(r->live_keys, rewrite->keys_are_sorted ? i : row);
        } else if (died[row] >= r->job->manifest->horizon) {
            place_row(r, &r->history, row);
            ny_vector_append_value(&r->died, (ny_value){.integer = died[row]});
            r->history.facts.last_died = NY_MAX(r->history.facts.last_died, died[row]);
        }
    }
    free(died);
    return code;
}

static void record_moves(const rewriter *r) {
    ny_tablet_job *job = r->job;
    const uint64_t *destination = r->destinations;
    for (uint32_t s = 0; s < r->rewrite->source_count; s++) {
        for (uint32_t row = r->rewrite->sources[s].first; row < r->rewrite->sources[s].end; row++, destination++)
            r->rewrite->new_rows[s][row] =
                *destination >> 32 == r->live.facts.id ? job->live_rows_written + (uint32_t)*destination : NY_NO_ROW;
    }
    if (r->live.rows.count) NY_PUSH(job->outputs, (ny_job_output){r->live.facts.id, job->live_rows_written});
    job->live_rows_written += (uint32_t)r->live.rows.count;
}

static void note_births(ny_rowset_facts *facts, const ny_vector *born) {
    const ny_timestamp *timestamps = born->values;
    facts->first_born = NY_TIMESTAMP_MAX;
    for (uint32_t i = 0; i < born->count; i++) {
        facts->first_born = NY_MIN(facts->first_born, timestamps[i]);
        facts->last_born = NY_MAX(facts->last_born, timestamps[i]);
    }
}

static ny_code write_column(rewriter *r, const ny_column *column, bool is_key, ny_status *status) {
    ny_latest_cells cells;
    ny_code code = ny_latest_cells_read(&r->input, column, &cells, status);
    output *outputs[] = {&r->live, &r->history};
    for (size_t i = 0; i < NY_COUNT(outputs) && code == NY_OK; i++) {
        output *out = outputs[i];
        if (out->rows.count == 0) continue;
        const ny_vector *picked = ny_latest_cells_pick(&cells, out->is_prefix ? NULL : out->rows.items,
                                                       (uint32_t)out->rows.count, &r->scratch);
        out->facts.decoded_bytes += ny_vector_size_bytes(picked);
        if (column->id == NY_BORN_ID) note_births(&out->facts, picked);
        code = ny_segment_writer_add_stream(out->file.writer, ny_cells_stream(column), picked,
                                            ny_hints_for(column, is_key && out == &r->live), status);
        if (code == NY_OK && column->id == NY_BORN_ID)
            code = ny_time_index_write(out->file.writer, NY_BORN_ID, picked, status);
    }
    ny_latest_cells_free(&cells);
    return code;
}

/* Columns that were added after every source was written stay absent, and cost nothing. */
static uint32_t column_id_end(const rewriter *r) {
    uint32_t end = 0;
    for (uint32_t s = 0; s < r->rewrite->source_count; s++) {
        const ny_part *part = r->rewrite->sources[s].part;
        if (part->rowset) end = NY_MAX(end, ny_rowset_column_id_end(part->rowset));
        for (uint32_t c = 0; part->memtable && c < part->memtable->schema->column_count; c++)
            end = NY_MAX(end, part->memtable->schema->columns[c].id + 1);
    }
    return end;
}

/* A memtable's patches of a column that is newer than it stay patches. To fold them would spell out the default for
 * every row, and only a merge can split a rowset that this makes too large. */
static ny_code keep_as_redo(rewriter *r, const ny_column *column, ny_status *status) {
    ny_patch_list all = ny_patch_list_empty(column), kept = all;
    ny_patch_list_add_deltas(&all, r->rewrite->sources[0].part->frozen, 0);
    const uint64_t *rows = all.positions.values, *timestamps = all.timestamps.values;
    for (uint32_t i = 0; i < all.positions.count; i++) {
        if (r->destinations[rows[i]] == 0) continue;
        ny_patch_list_push(&kept, r->destinations[rows[i]], timestamps[i]);
        ny_vector_append_range(&kept.values, &all.values, i, 1);
    }
    ny_code code = ny_patch_writer_add(&r->redo, &kept, status);
    ny_patch_list_free(&all);
    ny_patch_list_free(&kept);
    return code;
}

static ny_code write_columns(rewriter *r, ny_status *status) {
    const ny_schema *schema = r->job->manifest->schema;
    uint32_t id_end = column_id_end(r), count = 0;
    ny_code code = write_column(r, &ny_born_column, false, status);
    for (uint32_t c = 0; c < schema->column_count && code == NY_OK; c++) {
        const ny_column *column = &schema->columns[c];
        count += column->id < id_end;
        code = column->id < id_end ? write_column(r, column, c < schema->key_count, status)
                                   : keep_as_redo(r, column, status);
    }
    r->live.facts.column_id_end = r->history.facts.column_id_end = id_end;
    r->live.facts.column_count = r->history.facts.column_count = count;
    return code;
}

static ny_code finish_output(rewriter *r, output *out, ny_status *status) {
    uint32_t count = out->facts.row_count = (uint32_t)out->rows.count;
    if (count == 0) return NY_OK;
    ny_code code;
    if (out->facts.is_history) {
        code = ny_segment_writer_add_stream(out->file.writer, NY_DIED_ID, &r->died, (ny_stream_hints){0}, status);
        if (code == NY_OK) code = ny_time_index_write(out->file.writer, NY_DIED_ID, &r->died, status);
    } else {
        out->facts.first_key = ny_vector_bytes(r->rewrite->keys, r->live_keys.items[0]);
        out->facts.last_key = ny_vector_bytes(r->rewrite->keys, r->live_keys.items[count - 1]);
        code = ny_key_index_write(out->file.writer, r->rewrite->keys, r->live_keys.items, count, status);
    }
    ny_tablet_file *file = NULL;
    if (code == NY_OK) code = ny_new_file_finish(&out->file, &file, status);
    if (code == NY_OK) NY_PUSH(r->job->manifest->rowsets, ny_rowset_create(&out->facts, file));
    ny_tablet_file_release(file);
    return code;
}

static ny_code write_files(rewriter *r, ny_status *status) {
    ny_code code = NY_OK;
    if (r->live.rows.count) code = ny_job_begin_file(r->job, NY_FILE_ROWSET, &r->live.file, status);
    if (code == NY_OK && r->history.rows.count)
        code = ny_job_begin_file(r->job, NY_FILE_ROWSET, &r->history.file, status);
    if (code == NY_OK) code = write_columns(r, status);
    if (code == NY_OK) code = finish_output(r, &r->live, status);
    if (code == NY_OK) code = finish_output(r, &r->history, status);
    if (code == NY_OK) code = ny_patch_writer_finish(&r->redo, status);
    return code != NY_OK ? code : ny_patch_writer_finish(&r->undo, status);
}

ny_code ny_rewrite_run(ny_tablet_job *job, const ny_rewrite *rewrite, ny_status *status) {
    if (job->manifest->next_rowset_id > INT32_MAX - 2)
        return ny_fail(status, NY_RUNTIME_ERROR, "%s: the tablet has used up its rowset ids", job->home->path);
    rewriter r = {
        .rewrite = rewrite,
        .job = job,
        .undo = {.job = job, .kind = NY_FILE_UNDO},
        .redo = {.job = job, .kind = NY_FILE_REDO},
        .live = {.facts.id = job->manifest->next_rowset_id, .is_prefix = true},
        .history = {.facts = {.id = job->manifest->next_rowset_id + 1, .is_history = true}, .is_prefix = true},
        .died.physical = NY_I64,
        .destinations = NY_NEW_ARRAY(uint64_t, rewrite->row_count),
        .scratch.physical = NY_I64};
    job->manifest->next_rowset_id += 2;
    r.input =
        (ny_input){job, rewrite->sources, rewrite->source_count, rewrite->row_count, r.destinations, true, &r.undo};
    ny_code code = place_rows(&r, status);
    if (code == NY_OK) {
        record_moves(&r);
        code = write_files(&r, status);
    }
    ny_new_file_abandon(&r.live.file);
    ny_new_file_abandon(&r.history.file);
    ny_patch_writer_free(&r.undo);
    ny_patch_writer_free(&r.redo);
    ny_vector_free(&r.scratch);
    ny_vector_free(&r.died);
    free(r.live.rows.items);
    free(r.history.rows.items);
    free(r.live_keys.items);
    free(r.destinations);
    return code;
}
