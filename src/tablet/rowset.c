#include "tablet/rowset.h"

#include "segment/cache_entry.h"

ny_rowset *ny_rowset_create(const ny_rowset_facts *facts, ny_tablet_file *file) {
    ny_rowset *rowset = NY_NEW(ny_rowset);
    rowset->refs = 1;
    rowset->dead_rows = NY_NEW(ny_cache_entry);
    rowset->facts = *facts;
    rowset->facts.first_key.data = ny_memdup(facts->first_key.data, facts->first_key.size);
    rowset->facts.last_key.data = ny_memdup(facts->last_key.data, facts->last_key.size);
    rowset->file = ny_tablet_file_retain(file);
    return rowset;
}

ny_rowset *ny_rowset_retain(ny_rowset *rowset) {
    ny_refs_take(&rowset->refs);
    return rowset;
}

void ny_rowset_release(ny_rowset *rowset) {
    if (!rowset || !ny_refs_drop(&rowset->refs)) return;
    if (rowset->dead_rows->pool) ny_cache_drop(rowset->dead_rows->pool, rowset->dead_rows);
    free(rowset->dead_rows);
    for (size_t i = 0; i < rowset->attachments.count; i++) ny_tablet_file_release(rowset->attachments.items[i].file);
    free(rowset->attachments.items);
    ny_tablet_file_release(rowset->file);
    free((void *)rowset->facts.first_key.data);
    free((void *)rowset->facts.last_key.data);
    free(rowset);
}

ny_rowset *ny_rowset_copy(const ny_rowset *rowset) {
    ny_rowset *copy = ny_rowset_create(&rowset->facts, rowset->file);
    for (size_t i = 0; i < rowset->attachments.count; i++) ny_rowset_attach(copy, rowset->attachments.items[i]);
    return copy;
}

static bool comes_before(const ny_attachment *a, const ny_attachment *b) {
    return a->column_id != b->column_id ? a->column_id < b->column_id : a->file->facts.order < b->file->facts.order;
}

void ny_rowset_attach(ny_rowset *rowset, ny_attachment attachment) {
    ny_tablet_file_retain(attachment.file);
    NY_PUSH(rowset->attachments, attachment);
    ny_attachment *items = rowset->attachments.items;
    size_t at = rowset->attachments.count - 1;
    for (; at > 0 && comes_before(&attachment, &items[at - 1]); at--) items[at] = items[at - 1];
    items[at] = attachment;
}

void ny_rowset_detach(ny_rowset *rowset, size_t at) {
    ny_attachment *items = rowset->attachments.items;
    ny_tablet_file_release(items[at].file);
    memmove(items + at, items + at + 1, (--rowset->attachments.count - at) * sizeof *items);
}

ny_attachments ny_rowset_attachments(const ny_rowset *rowset, uint32_t column_id) {
    const ny_attachment *items = rowset->attachments.items;
    if (!items) return (ny_attachments){0};
    size_t first = 0, end = rowset->attachments.count;
    while (first < end) {
        size_t middle = (first + end) / 2;
        if (items[middle].column_id < column_id) first = middle + 1;
        else end = middle;
    }
    while (end < rowset->attachments.count && items[end].column_id == column_id) end++;
    return (ny_attachments){items + first, end - first};
}

uint64_t ny_rowset_dead_rows(const ny_rowset *rowset) {
    if (rowset->facts.is_history) return rowset->facts.row_count;
    ny_attachments deaths = ny_rowset_attachments(rowset, NY_DIED_ID);
    uint64_t count = 0;
    for (size_t i = 0; i < deaths.count; i++) count += deaths.items[i].count;
    return count;
}

uint32_t ny_rowset_column_id_end(const ny_rowset *rowset) {
    uint32_t end = rowset->facts.column_id_end;
    for (size_t i = 0; i < rowset->attachments.count; i++) {
        uint32_t id = rowset->attachments.items[i].column_id;
        if (id < NY_BORN_ID) end = NY_MAX(end, id + 1);
    }
    return end;
}

bool ny_rowset_has_dropped_columns(const ny_rowset *rowset, const ny_schema *schema) {
    uint32_t kept = 0;
    for (uint32_t c = 0; c < schema->column_count; c++) kept += schema->columns[c].id < rowset->facts.column_id_end;
    return kept < rowset->facts.column_count;
}

ny_code ny_rowset_open_column(const ny_rowset *rowset, const ny_column *column, ny_cursor **out, ny_status *status) {
    *out = NULL;
    uint32_t column_id = column->id;
    const ny_tablet_file *file =
        column_id < rowset->facts.column_id_end || column_id >= NY_BORN_ID ? rowset->file : NULL;
    ny_attachments attachments = ny_rowset_attachments(rowset, column_id);
    for (size_t i = 0; i < attachments.count; i++)
        if (attachments.items[i].file->facts.kind == NY_FILE_FOLDED) file = attachments.items[i].file;
    if (!file) return NY_OK;
    ny_code code = ny_tablet_file_column(file, NY_CELLS, column, out, status);
    if (code != NY_OK || ny_cursor_info(*out)->row_count == rowset->facts.row_count) return code;
    ny_cursor_close(*out);
    *out = NULL;
    return ny_fail(status, NY_CORRUPTION, "%s: column %u has the wrong number of rows", file->path, column_id);
}
