#include "tablet/retyped.h"

ny_memory_cells ny_memtable_cells(const ny_memtable *memtable, const ny_column *column) {
    if (column->id == NY_BORN_ID) return (ny_memory_cells){.cells = &memtable->born};
    int index = ny_schema_find_id(memtable->schema, column->id);
    if (index < 0) return (ny_memory_cells){0};
    uint32_t generation = memtable->schema->columns[index].generation;
    return (ny_memory_cells){&memtable->columns[index], generation, !ny_retype_keeps_cells(column, generation)};
}

void ny_memory_cells_append_range(ny_memory_cells stored, const ny_column *column, uint32_t first, uint32_t count,
                                  ny_vector *out) {
    ny_vector range = ny_vector_view(stored.cells, first, count);
    ny_retype_append(column, stored.generation, &range, out);
}

void ny_memory_cells_append_rows(ny_memory_cells stored, const ny_column *column, const uint32_t *rows, uint32_t count,
                                 ny_vector *out) {
    ny_vector picked = {.physical = stored.cells->physical};
    ny_vector_append_rows(&picked, stored.cells, rows, count);
    ny_retype_append(column, stored.generation, &picked, out);
    ny_vector_free(&picked);
}

uint32_t ny_delta_generation(const ny_delta_column *deltas, const ny_delta *delta) {
    for (size_t i = 0; i < deltas->earlier.count; i++)
        if (ny_delta_timestamp(delta) <= deltas->earlier.items[i].newest) return deltas->earlier.items[i].generation;
    return deltas->generation;
}

static ny_physical physical_in(const ny_column *column, uint32_t generation) {
    return ny_type_physical(ny_column_shape_in(column, generation).type);
}

ny_value ny_delta_value_as(const ny_delta_column *deltas, const ny_column *column, const ny_delta *delta,
                           ny_label *room) {
    uint32_t generation = ny_delta_generation(deltas, delta);
    /* Only a scan that is given no real snapshot can meet a patch from after its schema. */
    if (generation > column->generation) return (ny_value){.is_null = true};
    ny_value value = ny_delta_value(delta, physical_in(column, generation));
    (void)ny_retype_value(column, generation, &value, room);
    return value;
}

void ny_deltas_append_as(const ny_delta_column *deltas, const ny_column *column, const ny_delta *items,
                         const uint32_t *picks, uint32_t count, ny_vector *out) {
    if (count == 0) return;
    if (deltas->earlier.count == 0 && deltas->generation == column->generation) {
        ny_deltas_append_values(items, picks, count, out);
        return;
    }
    ny_label room;
    for (uint32_t i = 0; i < count; i++)
        ny_vector_append_value(out, ny_delta_value_as(deltas, column, &items[picks[i]], &room));
}

ny_value_range ny_range_retype(ny_value_range range, const ny_column *column, uint32_t generation) {
    if (generation > column->generation) return (ny_value_range){0};
    if (ny_retype_keeps_cells(column, generation)) return range;
    ny_zone zone = {.has_values = range.has_bounds && ny_physical_is_integer(physical_in(column, generation)),
                    .min.integer = range.min,
                    .max.integer = range.max};
    zone = ny_retype_zone(column, generation, zone);
    ny_value_range retyped = {.has_nulls = range.has_nulls};
    ny_physical physical = ny_type_physical(column->type);
    if (physical == NY_BYTES) ny_range_add_strings(&retyped, 0, UINT8_MAX, NY_SCALAR_CHARS_MAX);
    else if (ny_physical_is_integer(physical)) ny_range_widen(&retyped, zone.min.integer, zone.max.integer);
    return retyped;
}
