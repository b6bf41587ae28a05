/* Merges rowsets by key. The keys stream by, and each time enough rows for a rowset have passed, those are rewritten.
 */
#include "tablet/key_cells.h"
#include "tablet/rewrite.h"
#include "tablet/sort.h"

/* In a block of strings heavier than this, rows are weighed one by one: a few may hold most of the bytes. */
enum { HEAVY_BLOCK_BYTES = 256 << 10 };

typedef struct {
    const ny_part *part;
    uint32_t *new_rows;
    uint32_t *weights;
    uint32_t taken_from, next; /* Rows between these belong to the rowset being gathered. */
    ny_vector keys;            /* Of the block that holds `next`. */
    ny_slice key;
} merge_input;

typedef struct {
    ny_tablet_job *job;
    const ny_schema *schema;
    merge_input inputs[NY_MERGE_INPUTS_MAX];
    uint32_t input_count;
    uint32_t column_id_end; /* Later columns stay absent, and weigh nothing. */
    ny_key_cells key_cells;
    ny_buffer turns; /* The input that gave each gathered row. */
    ny_vector keys;  /* Of the gathered rows. */
} merger;

static uint32_t rows_in_block(const ny_rowset *rowset, uint32_t block) {
    return NY_MIN(rowset->facts.row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
}

static ny_code weigh_stored(merge_input *in, const ny_column *column, uint64_t *block_bytes, ny_status *status) {
    const ny_rowset *rowset = in->part->rowset;
    ny_vector cells = {.physical = ny_type_physical(column->type)};
    size_t absent_bytes = ny_physical_width(cells.physical);
    if (cells.physical == NY_BYTES && column->has_read_default) absent_bytes = column->read_default.bytes.size;
    ny_cursor *cursor;
    ny_code code = ny_rowset_open_column(rowset, column, &cursor, status);
    for (uint32_t block = 0; block * NY_BLOCK_ROWS < rowset->facts.row_count && code == NY_OK; block++) {
        uint32_t count = rows_in_block(rowset, block);
        size_t bytes = cursor ? ny_cursor_decoded_bytes(cursor, block) : absent_bytes * count;
        if (!cursor || bytes <= HEAVY_BLOCK_BYTES) {
            block_bytes[block] += bytes;
            continue;
        }
        ny_vector_clear(&cells);
        code = ny_cursor_read(cursor, block, NULL, count, false, &cells, status);
        for (uint32_t i = 0; i < count && code == NY_OK; i++)
            in->weights[block * NY_BLOCK_ROWS + i] += (uint32_t)ny_vector_bytes(&cells, i).size;
    }
    ny_cursor_close(cursor);
    ny_vector_free(&cells);
    return code;
}

static ny_code weigh_patched_strings(merge_input *in, const ny_column *column, ny_status *status) {
    const ny_rowset *rowset = in->part->rowset;
    ny_attachments files = ny_rowset_attachments(rowset, column->id);
    ny_patch_list patches = ny_patch_list_empty(column);
    uint32_t *longest = files.count ? NY_NEW_ARRAY(uint32_t, rowset->facts.row_count) : NULL;
    ny_code code = NY_OK;
    for (size_t f = 0; f < files.count && code == NY_OK; f++) {
        if (files.items[f].file->facts.kind != NY_FILE_REDO) continue;
        ny_patch_list_clear(&patches);
        code = ny_patch_list_add_file(&patches, files.items[f].file, ny_position(rowset->facts.id, 0),
                                      ny_position(rowset->facts.id, rowset->facts.row_count), status);
        for (uint32_t i = 0; code == NY_OK && i < patches.positions.count; i++) {
            uint32_t row = (uint32_t)((const uint64_t *)patches.positions.values)[i];
            uint32_t size = (uint32_t)ny_vector_bytes(&patches.values, i).size;
            if (size <= longest[row]) continue;
            in->weights[row] += size - longest[row];
            longest[row] = size;
        }
    }
    free(longest);
    ny_patch_list_free(&patches);
    return code;
}

/* Estimates the memory that each row takes to rewrite, and adds it to *total. */
static ny_code weigh(const merger *m, merge_input *in, uint64_t *total, ny_status *status) {
    const ny_rowset *rowset = in->part->rowset;
    uint32_t row_count = rowset->facts.row_count;
    uint64_t *block_bytes = NY_NEW_ARRAY(uint64_t, row_count / NY_BLOCK_ROWS + 1);
    in->weights = NY_NEW_ARRAY(uint32_t, row_count);
    ny_code code = NY_OK;
    for (uint32_t c = 0; c < m->schema->column_count && code == NY_OK; c++) {
        const ny_column *column = &m->schema->columns[c];
        if (column->id >= m->column_id_end) continue;
        code = weigh_stored(in, column, block_bytes, status);
        if (code == NY_OK && ny_type_physical(column->type) == NY_BYTES)
            code = weigh_patched_strings(in, column, status);
    }
    for (uint32_t block = 0; block * NY_BLOCK_ROWS < row_count; block++) {
        uint32_t count = rows_in_block(rowset, block), *weights = in->weights + (size_t)block * NY_BLOCK_ROWS;
        uint32_t share = (uint32_t)(block_bytes[block] / count);
        for (uint32_t i = 0; i < count; i++) *total += weights[i] = NY_MAX(weights[i] + share, NY_ROW_WEIGHT_MIN);
    }
    free(block_bytes);
    return code;
}

static ny_code load_keys(merger *m, merge_input *in, ny_status *status) {
    const ny_rowset *rowset = in->part->rowset;
    uint32_t block = in->next / NY_BLOCK_ROWS;
    for (uint32_t c = 0; c < m->schema->key_count; c++) {
        ny_cursor *cursor;
        ny_vector_clear(&m->key_cells.columns[c]);
        ny_code code = ny_rowset_open_column(rowset, &m->schema->columns[c], &cursor, status);
        if (code == NY_OK)
            code = ny_cursor_read(cursor, block, NULL, rows_in_block(rowset, block), false, &m->key_cells.columns[c],
                                  status);
        ny_cursor_close(cursor);
        if (code != NY_OK) return code;
    }
    ny_key_cells_encode(&m->key_cells, &in->keys);
    return NY_OK;
}

static bool is_spent(const merge_input *in) {
    return in->next == in->part->rowset->facts.row_count;
}

static ny_code look_at_next(merger *m, merge_input *in, ny_status *status) {
    if (is_spent(in)) return NY_OK;
    ny_code code = in->next % NY_BLOCK_ROWS ? NY_OK : load_keys(m, in, status);
    if (code == NY_OK) in->key = ny_vector_bytes(&in->keys, in->next % NY_BLOCK_ROWS);
    return code;
}

static ny_code gather(merger *m, uint64_t weight, ny_status *status) {
    m->turns.size = 0;
    ny_vector_clear(&m->keys);
    for (uint64_t gathered = 0; gathered < weight;) {
        merge_input *least = NULL;
        for (merge_input *in = m->inputs; in < m->inputs + m->input_count; in++)
            if (!is_spent(in) && (!least || ny_key_compare(in->key, least->key) < 0)) least = in;
        if (!least) break;
        ny_put_u8(&m->turns, (uint8_t)(least - m->inputs));
        ny_vector_append_value(&m->keys, (ny_value){.bytes = least->key});
        gathered += least->weights[least->next++];
        ny_code code = look_at_next(m, least, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static ny_code rewrite_gathered(merger *m, ny_status *status) {
    ny_source sources[NY_MERGE_INPUTS_MAX];
    uint32_t *new_rows[NY_MERGE_INPUTS_MAX], next_row[NY_MERGE_INPUTS_MAX] = {0}, source_count = 0, row_count = 0;
    for (uint32_t i = 0; i < m->input_count; i++) {
        merge_input *in = &m->inputs[i];
        if (in->taken_from == in->next) continue;
        sources[source_count] = (ny_source){in->part, in->taken_from, in->next};
        new_rows[source_count++] = in->new_rows;
        next_row[i] = row_count;
        row_count += in->next - in->taken_from;
        in->taken_from = in->next;
    }
    uint32_t *order = ny_alloc(row_count * sizeof *order);
    for (uint32_t i = 0; i < row_count; i++) order[i] = next_row[m->turns.data[i]]++;
    ny_code code = ny_rewrite_run(
        m->job, &(ny_rewrite){sources, new_rows, source_count, order, row_count, &m->keys, true}, status);
    free(order);
    return code;
}

static ny_code merge_inputs(merger *m, ny_status *status) {
    uint64_t total = 0, rowset_bytes = m->job->home->env.rowset_bytes;
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < m->input_count && code == NY_OK; i++) {
        code = weigh(m, &m->inputs[i], &total, status);
        if (code == NY_OK) code = look_at_next(m, &m->inputs[i], status);
    }
    uint64_t outputs = NY_MAX((total + rowset_bytes * 3 / 4) / rowset_bytes, 1);
    while (code == NY_OK) {
        code = gather(m, total / outputs + 1, status);
        if (code != NY_OK || m->turns.size == 0) break;
        code = rewrite_gathered(m, status);
    }
    return code;
}

ny_code ny_job_merge(ny_tablet_job *job, ny_status *status) {
    merger m = {.job = job, .schema = job->manifest->schema, .input_count = job->plan.count, .keys.physical = NY_BYTES};
    ny_key_cells_init(&m.key_cells, m.schema);
    for (uint32_t i = 0; i < m.input_count; i++) {
        const ny_rowset_facts *facts = &job->plan.rowsets[i]->facts;
        const ny_part *part = ny_view_find_rowset(job->view, facts->id);
        m.inputs[i] = (merge_input){part, ny_job_track_move(job, part, facts->row_count), .keys.physical = NY_BYTES};
        m.column_id_end = NY_MAX(m.column_id_end, ny_rowset_column_id_end(part->rowset));
        ny_manifest_remove(job->manifest, facts->id);
    }
    ny_code code = merge_inputs(&m, status);
    for (uint32_t i = 0; i < m.input_count; i++) {
        free(m.inputs[i].weights);
        ny_vector_free(&m.inputs[i].keys);
    }
    ny_key_cells_free(&m.key_cells);
    ny_buffer_free(&m.turns);
    ny_vector_free(&m.keys);
    return code;
}
