#include "tablet/dead_rows.h"

#include "segment/cache_entry.h"
#include "tablet/patches.h"

bool ny_dead_rows_hold_for(const ny_rowset *rowset, ny_timestamp snapshot) {
    ny_attachments files = ny_rowset_attachments(rowset, NY_DIED_ID);
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].file->facts.newest >= snapshot) return NY_PLANTED("later_deaths_hide_rows");
    return true;
}

ny_dead_rows ny_dead_rows_find(const ny_rowset *rowset) {
    const uint64_t *bitmap = ny_cache_pin(rowset->dead_rows);
    return (ny_dead_rows){bitmap ? rowset->dead_rows : NULL, bitmap};
}

static ny_code add_file(const ny_rowset *rowset, const ny_tablet_file *file, uint64_t *bitmap, ny_status *status) {
    uint64_t start = ny_position(rowset->facts.id, 0), row_count = rowset->facts.row_count;
    ny_patch_reader reader;
    uint32_t block = 0, end = 0;
    ny_code code = ny_patch_reader_open(&reader, file, &ny_died_column, status);
    if (code == NY_OK) ny_patch_reader_blocks(&reader, start, start + row_count - 1, &block, &end);
    for (; code == NY_OK && block < end; block++) {
        code = ny_patch_reader_load(&reader, block, false, status);
        const uint64_t *positions = reader.positions.values;
        for (uint32_t i = 0, count = reader.positions.count; code == NY_OK && i < count; i++)
            if (positions[i] - start < row_count) ny_bit_set(bitmap, positions[i] - start);
    }
    ny_patch_reader_close(&reader);
    return code;
}

ny_code ny_dead_rows_make(const ny_rowset *rowset, ny_dead_rows *out, ny_status *status) {
    *out = (ny_dead_rows){0};
    size_t bytes = ((size_t)rowset->facts.row_count / NY_BLOCK_ROWS + 1) * NY_BLOCK_WORDS * sizeof(uint64_t);
    uint64_t *bitmap = ny_alloc_zeroed(bytes);
    ny_attachments files = ny_rowset_attachments(rowset, NY_DIED_ID);
    for (size_t i = 0; i < files.count; i++) {
        if (add_file(rowset, files.items[i].file, bitmap, status) == NY_OK) continue;
        free(bitmap);
        return status->code;
    }
    ny_cache_pool *pool = ny_cache_memory(rowset->file->home->env.cache);
    *out = (ny_dead_rows){rowset->dead_rows, ny_cache_fill(pool, rowset->dead_rows, NULL, bitmap, bytes)};
    return NY_OK;
}
