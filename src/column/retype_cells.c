/* Cells of an earlier generation as cells of the column's present type. */
#include <math.h>

#include "column/retype.h"

static ny_conversion step_after(const ny_column *column, uint32_t generation) {
    return ny_conversion_between(column->earlier[generation].type, ny_column_shape_in(column, generation + 1).type);
}

bool ny_retype_keeps_cells(const ny_column *column, uint32_t generation) {
    for (; generation < column->generation; generation++) {
        ny_conversion step = step_after(column, generation);
        if (!ny_conversion_keeps_cells(&step)) return false;
    }
    return true;
}

void ny_retype_append(const ny_column *column, uint32_t generation, const ny_vector *cells, ny_vector *out) {
    ny_vector between = {0};
    for (; generation < column->generation; generation++) {
        ny_conversion step = step_after(column, generation);
        if (ny_conversion_keeps_cells(&step)) continue;
        if (ny_retype_keeps_cells(column, generation + 1)) {
            ny_convert_vector(&step, cells, out);
            ny_vector_free(&between);
            return;
        }
        ny_vector next = {.physical = step.to_physical};
        ny_convert_vector(&step, cells, &next);
        ny_vector_free(&between);
        between = next;
        cells = &between;
    }
    ny_vector_append_range(out, cells, 0, cells->count);
}

bool ny_retype_value(const ny_column *column, uint32_t generation, ny_value *value, ny_label *room) {
    bool fits = true;
    for (; generation < column->generation; generation++) {
        ny_conversion step = step_after(column, generation);
        fits &= ny_conversion_apply(&step, value, room);
    }
    return fits;
}

static void loosen(ny_zone *zone, ny_type type) {
    ny_physical physical = ny_type_physical(type);
    zone->has_max = physical != NY_BYTES;
    zone->min = zone->max = ny_value_lowest(physical);
    if (physical == NY_F32) zone->max.f32 = NAN;
    if (physical == NY_F64) zone->max.f64 = NAN;
    if (!ny_physical_is_integer(physical)) return;
    ny_limits limits = ny_type_limits(type);
    zone->min.integer = limits.min;
    zone->max.integer = limits.max;
}

ny_zone ny_retype_zone(const ny_column *column, uint32_t generation, ny_zone zone) {
    for (; generation < column->generation; generation++) {
        ny_conversion step = step_after(column, generation);
        ny_label unused;
        if (ny_conversion_keeps_cells(&step)) continue;
        if (zone.has_values && ny_conversion_keeps_order(&step)) {
            (void)ny_conversion_apply(&step, &zone.min, &unused);
            (void)ny_conversion_apply(&step, &zone.max, &unused);
        } else {
            loosen(&zone, step.to);
        }
    }
    return zone;
}

uint32_t ny_cells_find_misfit(const ny_column *column, ny_column_shape shape, const ny_vector *cells, uint32_t first,
                              uint32_t end) {
    bool all_convert = ny_type_converts(column->type, shape.type) == NY_CONVERTS_ALL;
    if (all_convert && (shape.nullable || !cells->has_nulls)) return end;
    ny_conversion conversion = ny_conversion_between(column->type, shape.type);
    ny_label room;
    for (; first < end; first++) {
        ny_value value = ny_vector_get(cells, first);
        if (value.is_null ? !shape.nullable : !all_convert && !ny_conversion_apply(&conversion, &value, &room)) break;
    }
    return first;
}

static ny_vector view_in(const ny_vector *cells, ny_arena *arena) {
    ny_vector view = {.physical = cells->physical, .count = cells->count, .has_nulls = cells->has_nulls};
    bool is_text = cells->physical == NY_BYTES;
    size_t size = is_text ? ((size_t)cells->count + 1) * sizeof(uint32_t) : ny_vector_size_bytes(cells);
    view.values = ny_arena_copy(arena, cells->values, size);
    if (is_text) view.bytes = ny_arena_copy(arena, cells->bytes, ny_vector_bytes_end(cells));
    if (view.has_nulls)
        view.validity = ny_arena_copy(arena, cells->validity, ny_bitmap_words(cells->count) * sizeof(uint64_t));
    return view;
}

ny_code ny_retype_given(const ny_column *column, uint32_t generation, ny_batch_column *given, ny_arena *arena,
                        ny_status *status) {
    if (ny_retype_keeps_cells(column, generation) &&
        ny_type_converts(ny_column_shape_in(column, generation).type, column->type) == NY_CONVERTS_ALL)
        return NY_OK;
    ny_vector converted = {.physical = ny_type_physical(column->type)};
    ny_vector_reserve(&converted, given->values.count, 0);
    ny_code code = NY_OK;
    ny_label room;
    for (uint32_t row = 0; code == NY_OK && row < given->values.count; row++) {
        ny_value cell = ny_batch_sets(given, row) ? ny_vector_get(&given->values, row) : (ny_value){.is_null = true};
        ny_value value = cell;
        if (ny_retype_value(column, generation, &value, &room)) ny_vector_append_value(&converted, value);
        else
            code = ny_fail(status, NY_INVALID_ARGUMENT, "column %s has become %s, which %s in row %u does not fit",
                           ny_quote_text(column->name).text, ny_type_name(column->type).text,
                           ny_quote_value(ny_column_shape_in(column, generation).type, cell).text, row);
    }
    if (code == NY_OK) given->values = view_in(&converted, arena);
    ny_vector_free(&converted);
    return code;
}

ny_code ny_retype_batch(ny_batch *batch, const ny_schema *assumed, const ny_schema *schema, ny_arena *arena,
                        ny_status *status) {
    if (ny_schema_takes_same_cells(assumed, schema)) return NY_OK;
    batch->columns = ny_arena_copy(arena, batch->columns, batch->column_count * sizeof *batch->columns);
    ny_code code = NY_OK;
    for (ny_batch_column *given = batch->columns; code == NY_OK && given < batch->columns + batch->column_count;
         given++) {
        int before = ny_schema_find_id(assumed, given->id), index = ny_schema_find_id(schema, given->id);
        if (before < 0 || index < 0 || given->values.physical != ny_type_physical(assumed->columns[before].type))
            continue;
        code = ny_retype_given(&schema->columns[index], assumed->columns[before].generation, given, arena, status);
    }
    return code;
}
