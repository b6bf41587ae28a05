/* Bounds on a column's values, for query planners. */
#include "tablet/retyped.h"
#include "tablet/state.h"
#include "tablet/value_range.h"

typedef struct {
    const ny_column *column;
    ny_physical physical;
    ny_value_range range;
    uint64_t shared_values; /* The most distinct values in a rowset where they repeat, which others likely share. */
    uint64_t own_values;    /* The sum over rowsets where they hardly do. */
} survey;

static void add_range(survey *s, ny_value_range range, uint32_t generation) {
    range = ny_range_retype(range, s->column, generation);
    s->range.has_nulls |= range.has_nulls;
    s->range.longest_cell = NY_MAX(s->range.longest_cell, range.longest_cell);
    if (range.has_bounds) ny_range_widen(&s->range, range.min, range.max);
}

static void add_deltas(survey *s, const ny_deltas *deltas) {
    const ny_delta_column *column = ny_deltas_column(deltas, s->column->id);
    if (!column) return;
    for (size_t i = 0; i < column->earlier.count; i++)
        add_range(s, column->earlier.items[i].range, column->earlier.items[i].generation);
    add_range(s, column->range, column->generation);
}

static void add_read_default(survey *s) {
    ny_range_add_value(&s->range, s->physical, ny_column_read_default(s->column));
}

static void add_stream(survey *s, const ny_cursor *cursor) {
    const ny_stream_info *info = ny_cursor_info(cursor);
    s->range.has_nulls |= info->zone.has_nulls;
    if (!info->zone.has_values) return;
    if (s->physical == NY_BYTES)
        ny_range_add_strings(&s->range, ny_first_byte(info->zone.min.bytes),
                             info->zone.has_max ? ny_first_byte(info->zone.max.bytes) : UINT8_MAX, info->longest_cell);
    else if (ny_physical_is_integer(s->physical))
        ny_range_widen(&s->range, info->zone.min.integer, info->zone.max.integer);
}

static void add_memory(survey *s, const ny_part *part) {
    add_deltas(s, part->active);
    add_deltas(s, part->frozen);
    if (!part->memtable) return;
    int index = ny_schema_find_id(part->memtable->schema, s->column->id);
    if (index >= 0) add_range(s, part->memtable->ranges[index], part->memtable->schema->columns[index].generation);
    else add_read_default(s);
}

static ny_code add_rowset(survey *s, const ny_rowset *rowset, ny_status *status) {
    ny_cursor *cursor;
    ny_code code = ny_rowset_open_column(rowset, s->column, &cursor, status);
    if (code != NY_OK) return code;
    if (cursor) add_stream(s, cursor);
    else add_read_default(s);
    if (cursor && !rowset->facts.is_history) {
        uint32_t distinct = ny_cursor_info(cursor)->distinct_estimate;
        if (distinct > rowset->facts.row_count / 8) s->own_values += distinct;
        else s->shared_values = NY_MAX(s->shared_values, distinct);
    }
    ny_cursor_close(cursor);
    ny_attachments attachments = ny_rowset_attachments(rowset, s->column->id);
    for (size_t i = 0; i < attachments.count; i++) {
        const ny_tablet_file *file = attachments.items[i].file;
        if (file->facts.kind == NY_FILE_FOLDED) continue;
        code = ny_tablet_file_column(file, NY_PATCH_VALUES, s->column, &cursor, status);
        if (code != NY_OK) return code;
        add_stream(s, cursor);
        ny_cursor_close(cursor);
    }
    return NY_OK;
}

static ny_code survey_view(survey *s, ny_tablet_home *home, const ny_view *view, ny_status *status) {
    ny_rwlock_read(&home->rows_lock);
    for (size_t i = 0; i < view->parts.count; i++) add_memory(s, &view->parts.items[i]);
    ny_rwlock_unlock(&home->rows_lock);
    for (size_t i = 0; i < view->manifest->rowsets.count; i++) {
        ny_code code = add_rowset(s, view->manifest->rowsets.items[i], status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static ny_column_stats summarize(const survey *s) {
    const ny_value_range *range = &s->range;
    uint64_t distinct = NY_MAX(s->shared_values, s->own_values);
    ny_uint128 span = (ny_uint128)range->max - (ny_uint128)range->min;
    if (range->has_bounds && s->physical != NY_BYTES && span < distinct) distinct = (uint64_t)span + 1;
    return (ny_column_stats){!range->has_nulls, range->has_bounds,   range->min,
                             range->max,        range->longest_cell, distinct};
}

ny_code ny_tablet_column_stats(ny_tablet *tablet, uint32_t column_id, ny_column_stats *out, ny_status *status) {
    *out = (ny_column_stats){0};
    if (ny_tablet_get_stats(tablet).fenced_at)
        return NY_OK; /* A commit may yet add cells below the caller's snapshot. */
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    int index = ny_schema_find_id(view->schema, column_id);
    survey s = {0};
    ny_code code;
    if (index < 0) {
        code = ny_fail(status, NY_NOT_FOUND, "column %u has been dropped", column_id);
    } else {
        s.column = &view->schema->columns[index];
        s.physical = ny_type_physical(s.column->type);
        code = survey_view(&s, tablet->home, view, status);
    }
    *out = summarize(&s);
    ny_view_release(view);
    return code;
}
