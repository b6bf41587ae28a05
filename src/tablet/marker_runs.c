/* Markers on disk. Flush and merge keep the newest of each key, unless it is forgotten. */
#include "tablet/key_index.h"
#include "tablet/markers.h"
#include "tablet/sort.h"
#include "tablet/state.h"

enum { KEYS, SEQUENCES, TIMES, PART_COUNT };
enum { FIXED_BYTES = sizeof(uint32_t) + sizeof(ny_sequence) + sizeof(ny_timestamp) };
static const uint64_t stream_ids[PART_COUNT] = {NY_MARKER_KEYS, NY_MARKER_SEQUENCES, NY_BORN_ID};

typedef struct {
    ny_vector parts[PART_COUNT];
} marker_list;

static marker_list empty_list(void) {
    return (marker_list){{{.physical = NY_BYTES}, {.physical = NY_I128}, {.physical = NY_I64}}};
}

static void free_list(marker_list *list) {
    for (int part = 0; part < PART_COUNT; part++) ny_vector_free(&list->parts[part]);
}

static ny_timestamp time_at(const marker_list *list, uint32_t row) {
    return ((const ny_timestamp *)list->parts[TIMES].values)[row];
}

static uint64_t weight_of(ny_slice key) {
    return NY_MAX(key.size + FIXED_BYTES, (size_t)NY_ROW_WEIGHT_MIN);
}

/* Takes markers in key order, and cuts them into runs. */
typedef struct {
    ny_tablet_job *job;
    uint64_t run_weight;
    marker_list markers;
    uint64_t weight;
} run_writer;

/* Runs of like size, as a merge of rowsets makes, so that the policy comes to rest. */
static run_writer begin_runs(ny_tablet_job *job, uint64_t total_weight) {
    uint64_t rowset_bytes = job->home->env.rowset_bytes;
    uint64_t run_count = NY_MAX((total_weight + rowset_bytes * 3 / 4) / rowset_bytes, 1);
    return (run_writer){.job = job, .run_weight = total_weight / run_count + 1, .markers = empty_list()};
}

static ny_rowset_facts describe_run(const run_writer *writer, uint32_t id) {
    const ny_vector *keys = &writer->markers.parts[KEYS];
    ny_rowset_facts facts = {.id = id,
                             .row_count = keys->count,
                             .decoded_bytes = writer->weight,
                             .first_born = NY_TIMESTAMP_MAX,
                             .first_key = ny_vector_bytes(keys, 0),
                             .last_key = ny_vector_bytes(keys, keys->count - 1)};
    for (uint32_t row = 0; row < keys->count; row++) {
        facts.first_born = NY_MIN(facts.first_born, time_at(&writer->markers, row));
        facts.last_born = NY_MAX(facts.last_born, time_at(&writer->markers, row));
    }
    return facts;
}

static uint32_t *list_rows(uint32_t count) {
    uint32_t *rows = ny_alloc(count * sizeof *rows);
    for (uint32_t row = 0; row < count; row++) rows[row] = row;
    return rows;
}

static ny_code write_streams(const marker_list *markers, ny_segment_writer *segment, ny_status *status) {
    const ny_vector *keys = &markers->parts[KEYS];
    uint32_t *rows = list_rows(keys->count);
    ny_code code = NY_OK;
    for (int part = 0; part < PART_COUNT && code == NY_OK; part++)
        code = ny_segment_writer_add_stream(segment, stream_ids[part], &markers->parts[part],
                                            (ny_stream_hints){.searched = part == KEYS}, status);
    if (code == NY_OK) code = ny_key_index_write(segment, keys, rows, keys->count, status);
    free(rows);
    return code;
}

static ny_code end_run(run_writer *writer, ny_status *status) {
    ny_tablet_job *job = writer->job;
    if (writer->weight == 0) return NY_OK;
    if (job->manifest->next_rowset_id >= INT32_MAX)
        return ny_fail(status, NY_RUNTIME_ERROR, "%s: the tablet has used up its rowset ids", job->home->path);
    ny_rowset_facts facts = describe_run(writer, job->manifest->next_rowset_id++);
    ny_new_file new_file = {0};
    ny_tablet_file *file = NULL;
    ny_code code = ny_job_go_on(job, status);
    if (code == NY_OK) code = ny_job_begin_file(job, NY_FILE_MARKERS, &new_file, status);
    if (code == NY_OK) code = write_streams(&writer->markers, new_file.writer, status);
    if (code == NY_OK) code = ny_new_file_finish(&new_file, &file, status);
    if (code == NY_OK) NY_PUSH(job->manifest->marker_runs, ny_rowset_create(&facts, file));
    ny_tablet_file_release(file);
    ny_new_file_abandon(&new_file);
    for (int part = 0; part < PART_COUNT; part++) ny_vector_clear(&writer->markers.parts[part]);
    writer->weight = 0;
    return code;
}

static bool is_forgotten(const ny_tablet_job *job, const marker_list *list, uint32_t row) {
    return time_at(list, row) < job->manifest->forgotten_below;
}

static ny_code keep(run_writer *writer, const marker_list *source, const uint32_t *rows, uint32_t count,
                    ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t first = 0, end = 0; first < count && code == NY_OK; first = end) {
        while (end < count && writer->weight < writer->run_weight)
            writer->weight += weight_of(ny_vector_bytes(&source->parts[KEYS], rows[end++]));
        for (int part = 0; part < PART_COUNT; part++)
            ny_vector_append_rows(&writer->markers.parts[part], &source->parts[part], rows + first, end - first);
        if (writer->weight >= writer->run_weight) code = end_run(writer, status);
    }
    return code;
}

static ny_code end_runs(run_writer *writer, ny_code code, ny_status *status) {
    if (code == NY_OK) code = end_run(writer, status);
    free_list(&writer->markers);
    return code;
}

ny_code ny_markers_flush(ny_tablet_job *job, ny_status *status) {
    const ny_memtable *frozen = job->tablet->frozen_markers;
    if (!frozen || NY_PLANTED("flush_drops_markers")) return NY_OK;
    const ny_vector *keys = &frozen->keys;
    const marker_list source = {{*keys, frozen->columns[0], frozen->born}};
    uint32_t *order = list_rows(keys->count), newest_count = 0;
    if (!frozen->ascending) ny_sort_by_key(keys, order, keys->count);
    uint64_t total_weight = 0;
    for (uint32_t i = 0; i < keys->count; i++) {
        ny_slice key = ny_vector_bytes(keys, order[i]);
        if (i + 1 < keys->count && ny_slice_equal(key, ny_vector_bytes(keys, order[i + 1]))) continue;
        if (is_forgotten(job, &source, order[i])) continue;
        order[newest_count++] = order[i];
        total_weight += weight_of(key);
    }
    run_writer writer = begin_runs(job, total_weight);
    ny_code code = keep(&writer, &source, order, newest_count, status);
    free(order);
    return end_runs(&writer, code, status);
}

typedef struct {
    const ny_rowset *run;
    uint32_t next;
    marker_list block; /* The one that holds `next`. */
} merge_input;

static bool is_spent(const merge_input *in) {
    return in->next == in->run->facts.row_count;
}

static ny_slice next_key(const merge_input *in) {
    return ny_vector_bytes(&in->block.parts[KEYS], in->next % NY_BLOCK_ROWS);
}

static ny_code load_block(merge_input *in, ny_status *status) {
    uint32_t count = NY_MIN(in->run->facts.row_count - in->next, NY_BLOCK_ROWS);
    ny_code code = NY_OK;
    for (int part = 0; part < PART_COUNT && code == NY_OK; part++) {
        ny_vector *cells = &in->block.parts[part];
        ny_cursor *cursor = NULL;
        ny_vector_clear(cells);
        code = ny_marker_run_open(in->run, (uint32_t)stream_ids[part], cells->physical, &cursor, status);
        if (code == NY_OK) code = ny_cursor_read(cursor, in->next / NY_BLOCK_ROWS, NULL, count, false, cells, status);
        ny_cursor_close(cursor);
    }
    return code;
}

static ny_code advance(merge_input *in, ny_status *status) {
    in->next++;
    return is_spent(in) || in->next % NY_BLOCK_ROWS ? NY_OK : load_block(in, status);
}

/* By key, and of one key the newer first. */
static bool comes_before(const merge_input *a, const merge_input *b) {
    int order = ny_key_compare(next_key(a), next_key(b));
    if (order != 0) return order < 0;
    bool is_newer = time_at(&a->block, a->next % NY_BLOCK_ROWS) > time_at(&b->block, b->next % NY_BLOCK_ROWS);
    return is_newer != NY_PLANTED("merge_keeps_older_marker");
}

static ny_code merge_inputs(merge_input *inputs, const merge_input *end, run_writer *writer, ny_status *status) {
    ny_code code = NY_OK;
    while (code == NY_OK) {
        merge_input *first = NULL;
        for (merge_input *in = inputs; in < end; in++)
            if (!is_spent(in) && (!first || comes_before(in, first))) first = in;
        if (!first) break;
        uint32_t row = first->next % NY_BLOCK_ROWS;
        if (!is_forgotten(writer->job, &first->block, row)) code = keep(writer, &first->block, &row, 1, status);
        for (merge_input *in = inputs; in < end && code == NY_OK; in++)
            if (in != first && !is_spent(in) && ny_key_compare(next_key(in), next_key(first)) == 0)
                code = advance(in, status);
        if (code == NY_OK) code = advance(first, status);
    }
    return code;
}

static bool is_merged(const ny_job_plan *plan, const ny_rowset *run) {
    for (uint32_t i = 0; i < plan->count; i++)
        if (plan->rowsets[i] == run) return true;
    return false;
}

/* Those that are forgotten, and those of `plan`. */
static void remove_runs(ny_manifest *manifest, const ny_job_plan *plan) {
    ny_rowset_list *runs = &manifest->marker_runs;
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        ny_rowset *run = runs->items[i];
        if (is_merged(plan, run) || ny_marker_run_is_forgotten(run, manifest)) ny_rowset_release(run);
        else runs->items[kept++] = run;
    }
    runs->count = kept;
}

ny_code ny_markers_merge(ny_tablet_job *job, ny_status *status) {
    merge_input inputs[NY_MERGE_INPUTS_MAX];
    uint32_t count = job->plan.count;
    uint64_t total_weight = 0;
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < count; i++) {
        inputs[i] = (merge_input){.run = job->plan.rowsets[i], .block = empty_list()};
        total_weight += inputs[i].run->facts.decoded_bytes;
        if (code == NY_OK) code = load_block(&inputs[i], status);
    }
    remove_runs(job->manifest, &job->plan);
    run_writer writer = begin_runs(job, total_weight);
    if (code == NY_OK) code = merge_inputs(inputs, inputs + count, &writer, status);
    for (uint32_t i = 0; i < count; i++) free_list(&inputs[i].block);
    return end_runs(&writer, code, status);
}

void ny_markers_prune(ny_manifest *manifest) {
    remove_runs(manifest, &(ny_job_plan){0});
}

ny_code ny_marker_run_open(const ny_rowset *run, uint32_t stream, ny_physical physical, ny_cursor **out,
                           ny_status *status) {
    ny_code code = ny_tablet_file_cursor(run->file, stream, physical, out, status);
    if (code != NY_OK || ny_cursor_info(*out)->row_count == run->facts.row_count) return code;
    ny_cursor_close(*out);
    *out = NULL;
    return ny_fail(status, NY_CORRUPTION, "%s: stream %u has the wrong number of rows", run->file->path, stream);
}
