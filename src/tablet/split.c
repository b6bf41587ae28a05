/* Cuts a key range into pieces of like size, from one key of each block. */
#include "tablet/key_index.h"
#include "tablet/sort.h"
#include "tablet/state.h"

typedef struct {
    ny_slice start, stop;
    const uint32_t *column_ids;
    uint32_t column_count;
    ny_vector keys; /* The first is `start`, and stands for the blocks that begin at or below it. */
    NY_ARRAY(uint64_t) sizes;
} sampler;

static void add_sample(sampler *s, ny_slice key, uint64_t size_bytes) {
    if (ny_slice_compare(key, s->start) <= 0 || (s->stop.size && ny_slice_compare(key, s->stop) >= 0)) return;
    ny_vector_append_value(&s->keys, (ny_value){.bytes = key});
    NY_PUSH(s->sizes, size_bytes);
}

static bool is_counted(const sampler *s, uint32_t column_id) {
    for (uint32_t i = 0; i < s->column_count; i++)
        if (s->column_ids[i] == column_id) return true;
    return s->column_count == 0;
}

static void sample_memtable(sampler *s, const ny_memtable *memtable) {
    uint64_t bytes = 0;
    for (uint32_t c = 0; c < memtable->schema->column_count; c++)
        if (is_counted(s, memtable->schema->columns[c].id)) bytes += ny_vector_size_bytes(&memtable->columns[c]);
    uint32_t count = memtable->keys.count;
    for (uint32_t row = 0; row < count; row += NY_BLOCK_ROWS)
        add_sample(s, ny_vector_bytes(&memtable->keys, row), bytes * NY_MIN(count - row, NY_BLOCK_ROWS) / count);
}

static ny_code sample_rowset(sampler *s, const ny_schema *schema, const ny_rowset *rowset, ny_status *status) {
    if (ny_slice_compare(rowset->facts.last_key, s->start) < 0 ||
        (s->stop.size && ny_slice_compare(rowset->facts.first_key, s->stop) >= 0))
        return NY_OK;
    uint64_t bytes = s->column_count ? 0 : rowset->file->facts.identity.size_bytes;
    for (uint32_t c = 0; c < schema->column_count && s->column_count; c++) {
        const ny_column *column = &schema->columns[c];
        if (!is_counted(s, column->id)) continue;
        ny_cursor *cursor;
        ny_code code = ny_rowset_open_column(rowset, column, &cursor, status);
        if (code != NY_OK) return code;
        if (cursor) bytes += ny_cursor_info(cursor)->stored_bytes;
        ny_cursor_close(cursor);
    }
    ny_key_index index;
    ny_code code = ny_key_index_pin(rowset->file, rowset->facts.row_count, &index, status);
    if (code != NY_OK) return code;
    if (ny_slice_compare(rowset->facts.first_key, s->start) <= 0) s->sizes.items[0] += bytes / index.block_count;
    for (uint32_t block = 0; block < index.block_count; block++)
        add_sample(s, ny_key_index_first_key(&index, block), bytes / index.block_count);
    ny_cache_unpin(index.pin);
    return NY_OK;
}

static void cut(const sampler *s, uint64_t target_bytes, ny_key_splits *out) {
    uint32_t *order = NY_NEW_ARRAY(uint32_t, s->keys.count);
    for (uint32_t i = 0; i < s->keys.count; i++) order[i] = i;
    ny_sort_by_key(&s->keys, order, s->keys.count);
    uint64_t piece_bytes = s->sizes.items[0];
    for (uint32_t i = 1; i < s->keys.count; i++) {
        ny_slice key = ny_vector_bytes(&s->keys, order[i]);
        if (piece_bytes >= target_bytes && !ny_slice_equal(key, ny_vector_bytes(&s->keys, order[i - 1]))) {
            ny_vector_append_value(&out->cuts, (ny_value){.bytes = key});
            NY_PUSH(out->sizes, piece_bytes);
            piece_bytes = 0;
        }
        piece_bytes += s->sizes.items[order[i]];
    }
    NY_PUSH(out->sizes, piece_bytes);
    free(order);
}

ny_code ny_tablet_split(ny_tablet *tablet, ny_slice start, ny_slice stop, uint64_t target_bytes,
                        const uint32_t *column_ids, uint32_t column_count, ny_key_splits *out, ny_status *status) {
    *out = (ny_key_splits){.cuts.physical = NY_BYTES};
    sampler s = {start, stop, column_ids, column_count, .keys.physical = NY_BYTES};
    ny_vector_append_value(&s.keys, (ny_value){.bytes = start});
    NY_PUSH(s.sizes, 0);
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    ny_code code = NY_OK;
    for (size_t i = 0; i < view->parts.count && view->parts.items[i].active && code == NY_OK; i++) {
        const ny_part *part = &view->parts.items[i];
        if (part->rowset) {
            code = sample_rowset(&s, view->schema, part->rowset, status);
            continue;
        }
        ny_rwlock_read(&tablet->home->rows_lock);
        sample_memtable(&s, part->memtable);
        ny_rwlock_unlock(&tablet->home->rows_lock);
    }
    if (code == NY_OK) cut(&s, target_bytes, out);
    ny_view_release(view);
    ny_vector_free(&s.keys);
    free(s.sizes.items);
    return code;
}

void ny_key_splits_free(ny_key_splits *splits) {
    ny_vector_free(&splits->cuts);
    free(splits->sizes.items);
}
