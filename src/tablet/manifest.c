#include "tablet/manifest.h"

ny_manifest *ny_manifest_create(const ny_schema *schema, ny_log_position position, ny_slice owner_state) {
    ny_manifest *manifest = NY_NEW(ny_manifest);
    manifest->refs = 1;
    manifest->position = position;
    manifest->schema = ny_schema_retain(schema);
    manifest->next_file_number = 1;
    manifest->next_rowset_id = 1;
    ny_put_bytes(&manifest->owner_state, owner_state.data, owner_state.size);
    return manifest;
}

ny_manifest *ny_manifest_copy(const ny_manifest *manifest) {
    ny_manifest *copy =
        ny_manifest_create(manifest->schema, manifest->position, ny_buffer_slice(&manifest->owner_state));
    copy->horizon = manifest->horizon;
    copy->auto_increment = manifest->auto_increment;
    copy->next_file_number = manifest->next_file_number;
    copy->next_rowset_id = manifest->next_rowset_id;
    for (size_t i = 0; i < manifest->rowsets.count; i++)
        NY_PUSH(copy->rowsets, ny_rowset_retain(manifest->rowsets.items[i]));
    copy->forgotten_below = manifest->forgotten_below;
    for (size_t i = 0; i < manifest->marker_runs.count; i++)
        NY_PUSH(copy->marker_runs, ny_rowset_retain(manifest->marker_runs.items[i]));
    ny_manifest_copy_staged(copy, manifest);
    return copy;
}

void ny_manifest_copy_staged(ny_manifest *cleared, const ny_manifest *source) {
    for (size_t i = 0; i < source->staged.count; i++) {
        NY_PUSH(cleared->staged, source->staged.items[i]);
        if (source->staged.items[i].rows) ny_manifest_retain(source->staged.items[i].rows);
    }
    for (size_t i = 0; i < source->ended.count; i++) NY_PUSH(cleared->ended, source->ended.items[i]);
}

void ny_manifest_clear_staged(ny_manifest *manifest) {
    for (size_t i = 0; i < manifest->staged.count; i++) ny_manifest_release(manifest->staged.items[i].rows);
    manifest->staged.count = manifest->ended.count = 0;
}

void ny_manifest_put_staged_rows(ny_manifest *manifest, int64_t id, ny_manifest *rows) {
    ny_saved_staged *saved = manifest->staged.items;
    while (saved->facts.open.id != id) NY_ASSERT(++saved < manifest->staged.items + manifest->staged.count);
    if (rows) ny_manifest_retain(rows);
    ny_manifest_release(saved->rows);
    saved->rows = rows;
}

uint64_t ny_manifest_live_rows(const ny_manifest *manifest) {
    uint64_t count = 0;
    for (size_t i = 0; i < manifest->rowsets.count; i++)
        count += manifest->rowsets.items[i]->facts.row_count - ny_rowset_dead_rows(manifest->rowsets.items[i]);
    return count;
}

ny_manifest *ny_manifest_retain(ny_manifest *manifest) {
    ny_refs_take(&manifest->refs);
    return manifest;
}

void ny_manifest_release(ny_manifest *manifest) {
    if (!manifest || !ny_refs_drop(&manifest->refs)) return;
    for (size_t i = 0; i < manifest->rowsets.count; i++) ny_rowset_release(manifest->rowsets.items[i]);
    free(manifest->rowsets.items);
    for (size_t i = 0; i < manifest->marker_runs.count; i++) ny_rowset_release(manifest->marker_runs.items[i]);
    free(manifest->marker_runs.items);
    ny_manifest_clear_staged(manifest);
    free(manifest->staged.items);
    free(manifest->ended.items);
    ny_buffer_free(&manifest->owner_state);
    ny_schema_release(manifest->schema);
    free(manifest);
}

static ny_rowset **find_slot(const ny_manifest *manifest, uint32_t rowset_id) {
    size_t low = 0, high = manifest->rowsets.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint32_t id = manifest->rowsets.items[middle]->facts.id;
        if (id == rowset_id) return &manifest->rowsets.items[middle];
        if (id < rowset_id) low = middle + 1;
        else high = middle;
    }
    return NULL;
}

ny_rowset *ny_manifest_find(const ny_manifest *manifest, uint32_t rowset_id) {
    ny_rowset **slot = find_slot(manifest, rowset_id);
    return slot ? *slot : NULL;
}

ny_rowset *ny_manifest_edit(ny_manifest *manifest, uint32_t rowset_id) {
    ny_rowset **slot = find_slot(manifest, rowset_id);
    NY_ASSERT(slot);
    ny_rowset *rowset = *slot;
    if (rowset->refs > 1) {
        *slot = ny_rowset_copy(rowset);
        ny_rowset_release(rowset);
    }
    return *slot;
}

void ny_manifest_remove(ny_manifest *manifest, uint32_t rowset_id) {
    ny_rowset **slot = find_slot(manifest, rowset_id);
    NY_ASSERT(slot);
    ny_rowset_release(*slot);
    ny_rowset **last = manifest->rowsets.items + --manifest->rowsets.count;
    for (; slot < last; slot++) slot[0] = slot[1];
}

static int by_number(const void *a, const void *b) {
    uint64_t left = (*(ny_tablet_file *const *)a)->facts.number, right = (*(ny_tablet_file *const *)b)->facts.number;
    return (left > right) - (left < right);
}

static void add_files(const ny_manifest *manifest, ny_file_list *files) {
    for (size_t r = 0; r < manifest->rowsets.count; r++) {
        const ny_rowset *rowset = manifest->rowsets.items[r];
        NY_PUSH(*files, rowset->file);
        for (size_t a = 0; a < rowset->attachments.count; a++) NY_PUSH(*files, rowset->attachments.items[a].file);
    }
    for (size_t i = 0; i < manifest->marker_runs.count; i++) NY_PUSH(*files, manifest->marker_runs.items[i]->file);
}

static ny_file_list sort_files(ny_file_list files) {
    if (files.count == 0) return files;
    qsort((void *)files.items, files.count, sizeof(ny_tablet_file *), by_number);
    size_t distinct = 1;
    for (size_t i = 1; i < files.count; i++)
        if (files.items[i] != files.items[distinct - 1]) files.items[distinct++] = files.items[i];
    files.count = distinct;
    return files;
}

ny_file_list ny_manifest_own_files(const ny_manifest *manifest) {
    ny_file_list files = {0};
    add_files(manifest, &files);
    return sort_files(files);
}

ny_file_list ny_manifest_files(const ny_manifest *manifest) {
    ny_file_list files = {0};
    add_files(manifest, &files);
    for (size_t i = 0; i < manifest->staged.count; i++)
        if (manifest->staged.items[i].rows) add_files(manifest->staged.items[i].rows, &files);
    return sort_files(files);
}

size_t ny_file_list_find(const ny_file_list *files, uint64_t number) {
    size_t low = 0, high = files->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (files->items[middle]->facts.number == number) return middle;
        if (files->items[middle]->facts.number < number) low = middle + 1;
        else high = middle;
    }
    return files->count;
}
