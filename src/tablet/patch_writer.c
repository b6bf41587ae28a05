#include "tablet/patch_writer.h"

#include "tablet/time_index.h"

static void permute(ny_vector *vector, const uint32_t *order) {
    if (vector->count == 0) return;
    ny_vector sorted = {.physical = vector->physical};
    ny_vector_append_rows(&sorted, vector, order, vector->count);
    ny_vector_free(vector);
    *vector = sorted;
}

static void sort_by_position(ny_patch_list *list) {
    uint64_t *positions = list->positions.values;
    uint32_t count = list->positions.count;
    ny_sort_entry *entries = ny_alloc(2 * (size_t)count * sizeof *entries);
    for (uint32_t i = 0; i < count; i++) entries[i] = (ny_sort_entry){positions[i], i};
    ny_sort_entries(entries, entries + count, count);
    uint32_t *order = ny_alloc(count * sizeof *order);
    for (uint32_t i = 0; i < count; i++) {
        positions[i] = entries[i].key;
        order[i] = entries[i].index;
    }
    free(entries);
    permute(&list->timestamps, order);
    permute(&list->values, order);
    free(order);
}

static ny_code finish_file(ny_patch_writer *writer, ny_status *status) {
    if (!writer->file.path) return NY_OK;
    ny_tablet_file *file;
    ny_code code = ny_new_file_finish(&writer->file, &file, status);
    if (code != NY_OK) return code;
    NY_PUSH(writer->finished, file);
    for (size_t i = writer->attachments.count; i-- > 0 && !writer->attachments.items[i].attachment.file;)
        writer->attachments.items[i].attachment.file = file;
    return NY_OK;
}

static ny_code begin_file(ny_patch_writer *writer, ny_status *status) {
    ny_code code = ny_job_begin_file(writer->job, writer->kind, &writer->file, status);
    writer->file.facts.oldest = NY_TIMESTAMP_MAX;
    if (writer->order) writer->file.facts.order = writer->order;
    return code;
}

static void describe(ny_patch_writer *writer, const ny_patch_list *list) {
    ny_file_facts *facts = &writer->file.facts;
    const uint64_t *positions = list->positions.values;
    const ny_timestamp *timestamps = list->timestamps.values;
    const uint32_t *offsets = list->values.values;
    for (uint32_t first = 0, end = 0; first < list->positions.count; first = end) {
        for (; end < list->positions.count && positions[end] >> 32 == positions[first] >> 32; end++) {
            facts->oldest = NY_MIN(facts->oldest, timestamps[end]);
            facts->newest = NY_MAX(facts->newest, timestamps[end]);
        }
        size_t width = list->column->id == NY_DIED_ID ? 1 : ny_physical_width(list->values.physical);
        uint64_t bytes = width ? (end - first) * width : offsets[end] - offsets[first];
        NY_PUSH(writer->attachments,
                (ny_new_attachment){(uint32_t)(positions[first] >> 32), {list->column->id, end - first, bytes, NULL}});
    }
    facts->decoded_bytes += ny_patch_list_bytes(list);
}

ny_code ny_patch_writer_add(ny_patch_writer *writer, ny_patch_list *list, ny_status *status) {
    if (list->positions.count == 0) return NY_OK;
    ny_code code = list->column->id == writer->last_column_id ? finish_file(writer, status) : NY_OK;
    if (code == NY_OK && !writer->file.path) code = begin_file(writer, status);
    if (code != NY_OK) return code;
    writer->last_column_id = list->column->id;
    sort_by_position(list);
    describe(writer, list);
    const ny_vector *streams[] = {&list->positions, &list->timestamps, &list->values};
    const uint64_t ids[] = {ny_stream_id(NY_PATCH_POSITIONS, list->column->id),
                            ny_stream_id(NY_PATCH_TIMESTAMPS, list->column->id),
                            ny_values_stream(NY_PATCH_VALUES, list->column)};
    for (unsigned i = 0; i < NY_COUNT(streams) && streams[i]->count && code == NY_OK; i++)
        code = ny_segment_writer_add_stream(writer->file.writer, ids[i], streams[i], (ny_stream_hints){0}, status);
    if (code == NY_OK) code = ny_time_index_write(writer->file.writer, list->column->id, &list->timestamps, status);
    ny_patch_list_clear(list);
    return code;
}

ny_code ny_patch_writer_finish(ny_patch_writer *writer, ny_status *status) {
    ny_code code = finish_file(writer, status);
    for (size_t i = 0; i < writer->attachments.count && code == NY_OK; i++) {
        const ny_new_attachment *added = &writer->attachments.items[i];
        ny_rowset_attach(ny_manifest_edit(writer->job->manifest, added->rowset_id), added->attachment);
    }
    return code;
}

void ny_patch_writer_free(ny_patch_writer *writer) {
    ny_new_file_abandon(&writer->file);
    for (size_t i = 0; i < writer->finished.count; i++) ny_tablet_file_release(writer->finished.items[i]);
    free((void *)writer->finished.items);
    free(writer->attachments.items);
}
