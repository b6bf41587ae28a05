#include "sql/import/key_filter.h"

enum { LOWER, UPPER, VALUES_MAX = 1 << 16 };
#define VALUE_BYTES_MAX (4 * NY_MIB)

static void widen(ny_key_filter *filter, int end, ny_physical physical, ny_value value) {
    if (filter->has_range) {
        int order = ny_value_compare(physical, value, filter->bounds[end]);
        if (end == LOWER ? order >= 0 : order <= 0) return;
    }
    filter->bounds[end] = value;
    if (physical != NY_BYTES) return;
    filter->bound_bytes[end].size = 0;
    ny_put_bytes(&filter->bound_bytes[end], value.bytes.data, value.bytes.size);
    filter->bounds[end].bytes = ny_buffer_slice(&filter->bound_bytes[end]);
}

void ny_key_filter_add(ny_key_filter *filter, const ny_import_rows *rows) {
    for (uint32_t row = 0; row < ny_rows_count(rows); row++) {
        ny_value first = ny_vector_get(&rows->vectors[0], row);
        widen(filter, LOWER, rows->vectors[0].physical, first);
        widen(filter, UPPER, rows->vectors[0].physical, first);
        filter->has_range = true;
        filter->has_too_many |= filter->values.count >= VALUES_MAX || filter->arena.total_bytes >= VALUE_BYTES_MAX;
        for (uint32_t cell = 0; !filter->has_too_many && cell < filter->column_count; cell++) {
            const ny_vector *vector = &rows->vectors[cell];
            NY_PUSH(filter->values, ny_value_copy(vector->physical, ny_vector_get(vector, row), &filter->arena));
        }
    }
}

const ny_predicate *ny_key_filter_build(ny_key_filter *filter, uint32_t *count) {
    *count = filter->has_too_many ? 1 : filter->column_count;
    ny_predicate *predicates = ny_arena_alloc(&filter->arena, *count * sizeof *predicates);
    if (filter->has_too_many) {
        predicates[0] = (ny_predicate){.column_id = filter->columns[0].id,
                                       .kind = NY_IN_RANGE,
                                       .lower = {NY_INCLUSIVE, filter->bounds[LOWER]},
                                       .upper = {NY_INCLUSIVE, filter->bounds[UPPER]}};
        return predicates;
    }
    uint32_t row_count = (uint32_t)(filter->values.count / filter->column_count);
    for (uint32_t cell = 0; cell < filter->column_count; cell++) {
        ny_value *list = ny_arena_alloc(&filter->arena, row_count * sizeof *list);
        for (size_t row = 0; row < row_count; row++)
            list[row] = filter->values.items[row * filter->column_count + cell];
        predicates[cell] = (ny_predicate){
            .column_id = filter->columns[cell].id, .kind = NY_IN_LIST, .values = list, .value_count = row_count};
    }
    return predicates;
}

void ny_key_filter_free(ny_key_filter *filter) {
    free(filter->values.items);
    ny_arena_free(&filter->arena);
    ny_buffer_free(&filter->bound_bytes[LOWER]);
    ny_buffer_free(&filter->bound_bytes[UPPER]);
}
