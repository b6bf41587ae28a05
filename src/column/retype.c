/* The rules for changing a column's type. retype_cells.c reads cells through the changes. */
#include "column/retype.h"

#include <stdio.h>

ny_column_shape ny_column_shape_in(const ny_column *column, uint32_t generation) {
    NY_ASSERT(generation <= column->generation);
    return generation < column->generation ? column->earlier[generation]
                                           : (ny_column_shape){column->type, column->nullable, UINT32_MAX};
}

ny_label ny_shape_name(ny_column_shape shape) {
    ny_label label = ny_type_name(shape.type);
    size_t size = strlen(label.text);
    (void)snprintf(label.text + size, sizeof label.text - size, "%s", shape.nullable ? "" : " NOT NULL");
    return label;
}

static bool are_alike(ny_column_shape a, ny_column_shape b) {
    return ny_type_equal(a.type, b.type) && a.nullable == b.nullable;
}

int ny_column_find_shape(const ny_column *column, ny_column_shape shape) {
    int generation = (int)column->generation;
    while (generation >= 0 && !are_alike(ny_column_shape_in(column, (uint32_t)generation), shape)) generation--;
    return generation;
}

bool ny_column_widens_to(const ny_column *column, ny_column_shape shape) {
    return (shape.nullable || !column->nullable) && ny_type_converts(column->type, shape.type) == NY_CONVERTS_ALL;
}

static ny_code check_conversion(ny_type from, ny_type to, ny_status *status) {
    if (ny_type_converts(from, to) != NY_CONVERTS_NEVER) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s does not convert to %s; add a column and fill it by UPDATE",
                   ny_type_name(from).text, ny_type_name(to).text);
}

/* Remembered deletes hold sequences as bare integers. */
static bool keeps_sequences(ny_type from, ny_type to) {
    ny_conversion conversion = ny_conversion_between(from, to);
    return ny_physical_is_integer(conversion.to_physical) && to.kind != NY_BOOL && conversion.multiplier == 1 &&
           conversion.divisor == 1;
}

static ny_code check_change(const ny_column *column, bool is_key, ny_column_shape shape, ny_status *status) {
    if (is_key) return ny_fail(status, NY_INVALID_ARGUMENT, "it is part of the primary key, which never changes");
    if (column->generation == NY_COLUMN_GENERATION_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a column may be changed at most %d times",
                       NY_COLUMN_GENERATION_MAX);
    ny_code code = ny_type_check(shape.type, status);
    if (code == NY_OK) code = check_conversion(column->type, shape.type, status);
    if (code != NY_OK || !column->is_sequence || keeps_sequences(column->type, shape.type)) return code;
    return ny_fail(status, NY_INVALID_ARGUMENT, "it is the sequence column, whose width may change but not its unit");
}

static ny_code name_the_change(const ny_column *column, ny_column_shape shape, ny_status *status) {
    ny_status_prefix(status, "column %s cannot become %s", ny_quote_text(column->name).text, ny_shape_name(shape).text);
    return status->code;
}

ny_code ny_column_check_change(const ny_column *column, bool is_key, ny_column_shape shape, ny_status *status) {
    return check_change(column, is_key, shape, status) == NY_OK ? NY_OK : name_the_change(column, shape, status);
}

static bool convert_default(const ny_conversion *conversion, ny_value *value, ny_arena *arena) {
    ny_label room;
    bool fits = ny_conversion_apply(conversion, value, &room);
    /* Text keeps its bytes, and a read default that is too long is one that no snapshot sees. */
    if (!fits && conversion->to_physical == NY_BYTES) value->bytes = (ny_slice){0};
    *value = ny_value_copy(conversion->to_physical, *value, arena);
    return fits;
}

ny_code ny_column_change(ny_column *column, ny_column_shape shape, ny_arena *arena, ny_status *status) {
    ny_conversion conversion = ny_conversion_between(column->type, shape.type);
    ny_value read_default = ny_column_read_default(column), write_default = ny_column_write_default(column);
    if (!convert_default(&conversion, &write_default, arena)) {
        ny_status_set(status, NY_INVALID_ARGUMENT, "its default, %s, does not fit; drop or change that first",
                      ny_quote_value(column->type, column->write_default).text);
        return name_the_change(column, shape, status);
    }
    (void)convert_default(&conversion, &read_default, arena);
    ny_column_shape *earlier = ny_arena_alloc(arena, (column->generation + 1) * sizeof *earlier);
    for (uint32_t i = 0; i <= column->generation; i++) earlier[i] = ny_column_shape_in(column, i);
    earlier[column->generation++].version = shape.version;
    column->earlier = earlier;
    column->guard = NULL;
    column->type = shape.type;
    column->nullable = shape.nullable;
    column->read_default = read_default;
    column->write_default = write_default;
    if (!ny_encoding_suits(column->encoding, shape.type) || shape.type.kind == NY_DECIMAL128)
        column->encoding = NY_ENCODING_AUTO;
    return NY_OK;
}

ny_code ny_column_check_history(const ny_column *column, bool is_key, ny_status *status) {
    if (column->generation > (is_key ? 0 : NY_COLUMN_GENERATION_MAX))
        return ny_fail(status, NY_INVALID_ARGUMENT, "it has more earlier types than it may");
    ny_code code = column->guard ? check_change(column, is_key, *column->guard, status) : NY_OK;
    for (uint32_t i = column->generation; code == NY_OK && i-- > 0;) {
        code = ny_type_check(column->earlier[i].type, status);
        if (code == NY_OK)
            code = check_conversion(column->earlier[i].type, ny_column_shape_in(column, i + 1).type, status);
    }
    return code;
}

bool ny_column_can_become(const ny_column *column, const ny_column *later) {
    bool can = column->generation <= later->generation;
    for (uint32_t i = 0; can && i <= column->generation; i++)
        can = ny_type_equal(ny_column_shape_in(column, i).type, ny_column_shape_in(later, i).type);
    return can;
}

bool ny_schema_has_changed_types(const ny_schema *schema) {
    for (uint32_t c = schema->key_count; c < schema->column_count; c++)
        if (schema->columns[c].generation > 0 || schema->columns[c].guard) return true;
    return false;
}

static bool take_same_cells(const ny_column *a, const ny_column *b) {
    if (a->generation != b->generation) return false;
    return a->guard && b->guard ? are_alike(*a->guard, *b->guard) : a->guard == b->guard;
}

bool ny_schema_takes_same_cells(const ny_schema *a, const ny_schema *b) {
    for (uint32_t c = a->key_count; a != b && c < a->column_count; c++) {
        int index = ny_schema_find_id(b, a->columns[c].id);
        if (index >= 0 && !take_same_cells(&a->columns[c], &b->columns[index])) return false;
    }
    return true;
}

ny_code ny_schema_check_assumed(const ny_schema *schema, const ny_schema *assumed, uint32_t column_id,
                                ny_status *status) {
    if (!assumed || assumed->version == schema->version || NY_PLANTED("scans_assume_types")) return NY_OK;
    int index = ny_schema_find_id(schema, column_id), assumed_index = ny_schema_find_id(assumed, column_id);
    if (index < 0 || assumed_index < 0) return NY_OK;
    const ny_column *column = &schema->columns[index], *other = &assumed->columns[assumed_index];
    ny_column_shape shape = ny_column_shape_in(other, other->generation);
    if (other->guard && schema->version < other->guard->version)
        return ny_fail(status, NY_NOT_FOUND, "a change of column %s has yet to reach the tablet; try again",
                       ny_quote_text(other->name).text);
    if (ny_column_has_shape(column, shape)) return NY_OK;
    return ny_fail(status, NY_NOT_FOUND, "column %s has been altered: it is %s, not %s",
                   ny_quote_text(other->name).text, ny_shape_name(ny_column_shape_in(column, column->generation)).text,
                   ny_shape_name(shape).text);
}
