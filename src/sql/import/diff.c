/* Joins the input with the table by key. Input rows are held in a hash table that stored rows probe. An input that
 * outgrows memory is split by hash into a spool, the table's rows follow it there, and each piece is joined alone. Rows
 * of one key keep their order throughout. */
#include "base/hash.h"
#include "column/retype.h"
#include "sql/import/changes.h"
#include "sql/import/key_filter.h"
#include "sql/import/key_map.h"
#include "sql/spool.h"

enum { PIECE_COUNT = 64 };
#define PENDING_BYTES_MAX (8 * NY_MIB)

typedef enum { ROW_LIVE, ROW_SUPERSEDED, ROW_MATCHED } row_state;
typedef enum { INPUT, STORED, SIDE_COUNT } side;
typedef NY_ARRAY(uint32_t) row_list;

typedef struct {
    ny_import_job *job;
    ny_changes *changes;
    uint32_t depth;
    ny_import_rows held; /* After a split, the rows that wait to be spooled. */
    ny_vector keys;
    row_list found, input_rows, stored_rows, missing_rows;

    ny_key_map map;
    ny_buffer states; /* A row_state for each held row. */

    ny_spool *spool; /* NULL until the split. */
    side pending_side;
    row_list batch_numbers[PIECE_COUNT][SIDE_COUNT];
} join;

static join *join_create(ny_import_job *job, ny_changes *changes, uint32_t depth) {
    join *self = NY_NEW(join);
    *self = (join){.job = job, .changes = changes, .depth = depth};
    self->keys.physical = self->map.keys.physical = NY_BYTES;
    self->held = ny_rows_create(job->cells.items, (uint32_t)job->cells.count);
    return self;
}

static void join_free(join *self) {
    ny_rows_free(&self->held);
    ny_vector_free(&self->keys);
    free(self->found.items);
    free(self->input_rows.items);
    free(self->stored_rows.items);
    free(self->missing_rows.items);
    ny_key_map_free(&self->map);
    ny_buffer_free(&self->states);
    ny_spool_close(self->spool);
    for (int piece = 0; piece < PIECE_COUNT; piece++)
        for (int which = 0; which < SIDE_COUNT; which++) free(self->batch_numbers[piece][which].items);
    free(self);
}

static ny_code spool_pending(join *self, ny_status *status) {
    if (ny_rows_count(&self->held) == 0) return NY_OK;
    row_list pieces[PIECE_COUNT] = {0};
    ny_rows_encode_keys(&self->held, self->job->key_count, &self->keys);
    for (uint32_t row = 0; row < self->keys.count; row++) {
        row_list *piece = &pieces[ny_checksum(ny_vector_bytes(&self->keys, row), self->depth + 1) % PIECE_COUNT];
        NY_PUSH(*piece, row);
    }
    ny_rows_batch view = {0};
    const ny_batch *batch = ny_rows_pack(&self->held, &view);
    ny_code code = NY_OK;
    for (int piece = 0; piece < PIECE_COUNT; piece++) {
        if (code == NY_OK && pieces[piece].count > 0) {
            NY_PUSH(self->batch_numbers[piece][self->pending_side], (uint32_t)ny_spool_batch_count(self->spool));
            code = ny_spool_append(self->spool, batch, pieces[piece].items, (uint32_t)pieces[piece].count, status);
        }
        free(pieces[piece].items);
    }
    ny_rows_batch_free(&view);
    ny_rows_clear(&self->held);
    return code;
}

static ny_code set_aside(join *self, side which, const ny_import_rows *rows, ny_status *status) {
    ny_code code = which == self->pending_side ? NY_OK : spool_pending(self, status);
    if (code != NY_OK) return code;
    self->pending_side = which;
    ny_rows_append(&self->held, rows, NULL, ny_rows_count(rows));
    bool is_full = ny_rows_size_bytes(&self->held) >= NY_MIN(PENDING_BYTES_MAX, self->job->memory_bytes / 4);
    return is_full ? spool_pending(self, status) : NY_OK;
}

/* Holds `row`, with the cells that it omits taken from the held row `earlier`, as if both had been written in turn. */
static void hold_merged(join *self, const ny_import_rows *rows, uint32_t row, uint32_t earlier) {
    ny_import_rows *held = &self->held;
    ny_slice omitted = ny_rows_omitted(rows, row);
    ny_slice omitted_earlier = ny_rows_omitted(held, earlier);
    ny_arena arena = {0};
    uint8_t *still_omitted = ny_arena_copy(&arena, omitted.data, omitted.size);
    for (size_t i = 0; i < omitted_earlier.size; i++) still_omitted[i] &= omitted_earlier.data[i];
    for (uint32_t i = 0; i <= held->width + NY_ROWS_ORIGIN; i++) {
        ny_vector *vector = &held->vectors[i];
        if (i >= held->width || !ny_mask_has(omitted, i)) ny_vector_append_range(vector, &rows->vectors[i], row, 1);
        else ny_vector_append_value(vector, ny_value_copy(vector->physical, ny_vector_get(vector, earlier), &arena));
    }
    ny_vector_append_value(ny_rows_extra(held, NY_ROWS_OMITTED),
                           (ny_value){.bytes = {still_omitted, omitted_earlier.size}});
    ny_arena_free(&arena);
}

static void hold_range(join *self, const ny_import_rows *rows, uint32_t start, uint32_t stop) {
    for (uint32_t i = 0; start < stop && i < rows->width + NY_ROWS_EXTRA; i++)
        ny_vector_append_range(&self->held.vectors[i], &rows->vectors[i], start, stop - start);
}

static ny_code hold(join *self, const ny_import_rows *rows, ny_status *status) {
    ny_import_job *job = self->job;
    bool replays = ny_job_replays_repeats(job);
    bool first_wins = replays || (job->options->mode != NY_IMPORT_UPSERT && job->options->mode != NY_IMPORT_SYNC);
    uint32_t count = ny_rows_count(rows), held_until = 0;
    ny_rows_encode_keys(rows, job->key_count, &self->keys);
    uint32_t first = ny_key_map_append(&self->map, &self->keys);
    memset(ny_buffer_extend(&self->states, count), ROW_LIVE, count);
    for (uint32_t row = 0; row < count; row++) {
        bool key_only = ny_rows_origin(rows, row) == NY_ORIGIN_KEY_ONLY; /* These come after all others. */
        uint32_t earlier = ny_key_map_put(&self->map, first, row, first_wins || key_only);
        if (earlier == NY_NO_ROW) continue;
        self->states.data[first_wins || key_only ? first + row : earlier] = ROW_SUPERSEDED;
        ny_code code = key_only ? NY_OK : ny_job_count_repeat(job, rows, row, status);
        if (code == NY_OK && replays && !key_only) code = ny_changes_add_repeat(self->changes, rows, row, status);
        if (code != NY_OK) return code;
        if (first_wins || ny_rows_omitted(rows, row).size == 0) continue;
        hold_range(self, rows, held_until, row);
        hold_merged(self, rows, row, earlier);
        held_until = row + 1;
    }
    hold_range(self, rows, held_until, count);
    return NY_OK;
}

/* Lists the next live rows from *next on, about a batch's worth. */
static void list_live_rows(const ny_import_rows *rows, ny_slice states, uint32_t *next, bool with_key_only,
                           row_list *list) {
    size_t count_max = ny_rows_per_batch(states.size, ny_rows_size_bytes(rows));
    for (list->count = 0; *next < states.size && list->count < count_max; ++*next)
        if (states.data[*next] == ROW_LIVE && (with_key_only || ny_rows_origin(rows, *next) != NY_ORIGIN_KEY_ONLY))
            NY_PUSH(*list, *next);
}

/* Drops superseded rows, and splits unless they were half of all: splitting cannot shrink a key that keeps repeating.
 */
static ny_code make_room(join *self, ny_status *status) {
    ny_import_job *job = self->job;
    ny_import_rows old = self->held, step = ny_rows_create(job->cells.items, old.width);
    ny_buffer states = self->states;
    if (self->map.used_count > states.size / 2) self->spool = ny_spool_open(NULL, job->temp_directory, 0);
    self->held = ny_rows_create(job->cells.items, old.width);
    self->states = (ny_buffer){0};
    ny_key_map_free(&self->map);
    ny_code code = NY_OK;
    for (uint32_t next = 0; code == NY_OK && next < states.size;) {
        list_live_rows(&old, ny_buffer_slice(&states), &next, true, &self->found);
        if (self->found.count == 0) break;
        ny_rows_clear(&step);
        ny_rows_append(&step, &old, self->found.items, (uint32_t)self->found.count);
        code = self->spool ? set_aside(self, INPUT, &step, status) : hold(self, &step, status);
    }
    ny_rows_free(&step);
    ny_rows_free(&old);
    ny_buffer_free(&states);
    return code;
}

static ny_code add_input(join *self, const ny_import_rows *rows, ny_status *status) {
    if (self->spool) return set_aside(self, INPUT, rows, status);
    ny_code code = hold(self, rows, status);
    size_t bytes = ny_rows_size_bytes(&self->held) + ny_key_map_size_bytes(&self->map);
    bool is_full = bytes > self->job->memory_bytes / 2 && ny_rows_count(&self->held) > 1;
    return code == NY_OK && is_full ? make_room(self, status) : code;
}

static ny_code add_stored(join *self, const ny_import_rows *rows, ny_status *status) {
    if (self->spool) return set_aside(self, STORED, rows, status);
    uint32_t count = ny_rows_count(rows);
    ny_rows_encode_keys(rows, self->job->key_count, &self->keys);
    NY_RESERVE(self->found, count);
    ny_key_map_find(&self->map, &self->keys, self->found.items);
    self->input_rows.count = self->stored_rows.count = self->missing_rows.count = 0;
    for (uint32_t row = 0; row < count; row++) {
        uint32_t match = self->found.items[row];
        if (match == NY_NO_ROW) {
            NY_PUSH(self->missing_rows, row);
        } else if (ny_rows_origin(&self->held, match) == NY_ORIGIN_KEY_ONLY) {
            self->job->spared_rows++;
        } else {
            self->states.data[match] = ROW_MATCHED;
            NY_PUSH(self->input_rows, match);
            NY_PUSH(self->stored_rows, row);
        }
    }
    ny_code code = ny_changes_add_matched(self->changes, &self->held, self->input_rows.items, rows,
                                          self->stored_rows.items, (uint32_t)self->input_rows.count, status);
    if (code != NY_OK || self->job->options->mode != NY_IMPORT_SYNC || self->missing_rows.count == 0) return code;
    return ny_changes_add_missing(self->changes, rows, self->missing_rows.items, (uint32_t)self->missing_rows.count,
                                  status);
}

static ny_code finish(join *self, double done, double share, ny_status *status);

static ny_code join_piece(join *self, int piece, double done, double share, ny_status *status) {
    join *child = join_create(self->job, self->changes, self->depth + 1);
    ny_import_rows view = {self->held.width, NY_NEW_ARRAY(ny_vector, self->held.width + NY_ROWS_EXTRA)};
    ny_code code = NY_OK;
    for (int which = 0; which < SIDE_COUNT; which++) {
        const row_list *numbers = &self->batch_numbers[piece][which];
        for (size_t i = 0; code == NY_OK && i < numbers->count; i++) {
            ny_batch batch;
            code = ny_job_advance(self->job, (uint64_t)(done * 1e6), 1000000, status);
            if (code == NY_OK) code = ny_spool_read(self->spool, numbers->items[i], &batch, status);
            if (code != NY_OK) break;
            ny_rows_unpack(&batch, &view);
            code = which == INPUT ? add_input(child, &view, status) : add_stored(child, &view, status);
        }
    }
    if (code == NY_OK) code = finish(child, done, share, status);
    free(view.vectors);
    join_free(child);
    return code;
}

/* This join is `share` of all the work, and starts when `done` of it is done. */
static ny_code finish(join *self, double done, double share, ny_status *status) {
    ny_code code = self->spool ? spool_pending(self, status) : NY_OK;
    if (self->spool) {
        uint32_t width = self->held.width;
        ny_rows_free(&self->held);
        self->held = ny_rows_create(self->job->cells.items, width);
        share /= PIECE_COUNT;
        for (int piece = 0; code == NY_OK && piece < PIECE_COUNT; piece++)
            code = join_piece(self, piece, done + piece * share, share, status);
    }
    for (uint32_t next = 0; code == NY_OK && next < self->states.size;) {
        list_live_rows(&self->held, ny_buffer_slice(&self->states), &next, false, &self->found);
        code = ny_changes_add_new(self->changes, &self->held, self->found.items, (uint32_t)self->found.count, status);
    }
    return code;
}

typedef struct {
    join *join;
    ny_key_filter filter;
} reading;

static ny_code take_input(void *context, ny_import_rows *rows, ny_status *status) {
    reading *self = context;
    ny_import_job *job = self->join->job;
    if (job->makes_ids) return ny_changes_add_new(self->join->changes, rows, NULL, ny_rows_count(rows), status);
    if (job->options->mode != NY_IMPORT_SYNC) ny_key_filter_add(&self->filter, rows);
    return add_input(self->join, rows, status);
}

/* The table is altered only once the input has proved good, so stored cells are compared as they will read then. */
static void append_stored(const ny_import_job *job, uint32_t cell, const ny_vector *stored, uint32_t first,
                          uint32_t count, ny_vector *out) {
    const ny_column *retyped = ny_job_retyped_column(job, job->cells.items[cell].id);
    ny_vector range = {.physical = stored->physical};
    ny_vector_append_range(retyped ? &range : out, stored, first, count);
    if (retyped) ny_retype_append(retyped, retyped->generation - 1, &range, out);
    ny_vector_free(&range);
}

static ny_code add_scanned(join *self, const ny_rows *read, ny_import_rows *scratch, ny_status *status) {
    uint32_t width = self->job->stored_count;
    size_t bytes = 0;
    for (uint32_t cell = 0; cell < width; cell++) bytes += ny_vector_size_bytes(&read->columns[cell]);
    ny_code code = NY_OK;
    for (uint32_t first = 0, count; code == NY_OK && first < read->count; first += count) {
        count = NY_MIN(read->count - first, ny_rows_per_batch(read->count, bytes));
        ny_rows_clear(scratch);
        for (uint32_t cell = 0; cell < width; cell++)
            append_stored(self->job, cell, &read->columns[cell], first, count, &scratch->vectors[cell]);
        ny_rows_complete(scratch, width, count);
        code = add_stored(self, scratch, status);
    }
    return code;
}

static ny_code read_stored(join *self, ny_table_scan *scan, ny_status *status) {
    ny_import_job *job = self->job;
    ny_table_reader *reader = ny_table_reader_open(scan);
    ny_import_rows rows = ny_rows_create(job->cells.items, (uint32_t)job->cells.count);
    ny_code code = NY_OK;
    for (uint64_t done = 0, total = ny_table_scan_row_bound(scan); code == NY_OK;) {
        ny_rows read;
        code = ny_table_reader_next(reader, &read, status);
        if (code != NY_OK || read.count == 0) break;
        done += read.count;
        code = ny_job_advance(job, done, total, status);
        if (code == NY_OK) code = add_scanned(self, &read, &rows, status);
    }
    ny_rows_free(&rows);
    ny_table_reader_close(reader);
    return code;
}

static ny_code scan_table(reading *self, ny_status *status) {
    ny_import_job *job = self->join->job;
    uint32_t *ids = ny_arena_alloc(&job->arena, job->stored_count * sizeof *ids);
    for (uint32_t cell = 0; cell < job->stored_count; cell++) ids[cell] = job->cells.items[cell].id;
    job->snapshot = ny_client_snapshot(job->client);
    ny_scan_spec spec = {.snapshot = job->snapshot, .column_ids = ids, .column_count = job->stored_count};
    if (job->options->mode != NY_IMPORT_SYNC)
        spec.predicates = ny_key_filter_build(&self->filter, &spec.predicate_count);
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(job->client, job->table, &spec, &scan, status);
    if (code == NY_OK) code = read_stored(self->join, scan, status);
    ny_table_scan_close(scan);
    return code;
}

ny_code ny_job_diff(ny_import_job *job, ny_changes *changes, ny_status *status) {
    reading self = {join_create(job, changes, 0), {.columns = job->cells.items, .column_count = job->key_count}};
    bool compares = job->table && !job->makes_ids;
    job->activity = "Reading";
    ny_code code = ny_job_feed(job, NY_FEED_FIRST, !compares, take_input, &self, status);
    bool deletes = compares && job->options->mode == NY_IMPORT_SYNC;
    if (code == NY_OK && deletes && job->report->rejected > 0)
        code = ny_job_feed(job, NY_FEED_KEYS, false, take_input, &self, status);
    if (code == NY_OK && deletes) code = ny_job_feed(job, NY_FEED_SKIPPED_KEYS, false, take_input, &self, status);
    job->activity = "Comparing";
    if (code == NY_OK && compares) code = scan_table(&self, status);
    job->activity = "Finding changes";
    if (code == NY_OK) code = finish(self.join, 0, 1, status);
    ny_key_filter_free(&self.filter);
    join_free(self.join);
    return code == NY_OK ? ny_changes_seal(changes, status) : code;
}
