#include "auth/access/row_filter.h"

#include <math.h>
#include <strings.h>

#include "column/format.h"
#include "column/literal.h"

static bool read_float(const char *text, ny_physical physical, ny_value *out) {
    char *end = NULL;
    if (physical == NY_F32) out->f32 = strtof(text, &end);
    else out->f64 = strtod(text, &end);
    return end != text && !*end && isfinite(physical == NY_F32 ? (double)out->f32 : out->f64);
}

static bool read_literal(ny_literal literal, ny_type type, ny_value *out) {
    *out = (ny_value){0};
    if ((literal.kind == NY_LITERAL_BOOLEAN) != (type.kind == NY_BOOL)) return false;
    switch (type.kind) {
    case NY_BOOL: out->integer = strcmp(literal.text, "true") == 0; return true;
    case NY_STRING:
    case NY_VARCHAR:
    case NY_BINARY: out->bytes = ny_slice_of(literal.text); return literal.kind == NY_LITERAL_STRING;
    case NY_FLOAT:
    case NY_DOUBLE: return read_float(literal.text, ny_type_physical(type), out);
    case NY_DATE: return ny_literal_date(literal.text, &out->integer);
    case NY_UNIXTIME_MICROS: return ny_literal_timestamp(literal.text, &out->integer);
    default: return ny_literal_exact(literal.text, ny_type_is_decimal(type) ? type.scale : 0, &out->integer);
    }
}

static ny_code find_column(const ny_schema *schema, const char *name, const ny_column **out, ny_status *status) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        if (strcasecmp(schema->columns[i].name, name) != 0) continue;
        *out = &schema->columns[i];
        count++;
    }
    if (count == 1) return NY_OK;
    return ny_fail(status, NY_NOT_SUPPORTED, "the table has %s column %s", count ? "more than one" : "no",
                   ny_quote_text(name).text);
}

static ny_predicate predicate_of(ny_filter_test test, const ny_value *values, uint32_t count) {
    ny_value value = count ? values[0] : (ny_value){0};
    ny_bound inclusive = {NY_INCLUSIVE, value}, exclusive = {NY_EXCLUSIVE, value};
    switch (test) {
    case NY_FILTER_LESS: return (ny_predicate){.kind = NY_IN_RANGE, .upper = exclusive};
    case NY_FILTER_LESS_EQUAL: return (ny_predicate){.kind = NY_IN_RANGE, .upper = inclusive};
    case NY_FILTER_GREATER: return (ny_predicate){.kind = NY_IN_RANGE, .lower = exclusive};
    case NY_FILTER_GREATER_EQUAL: return (ny_predicate){.kind = NY_IN_RANGE, .lower = inclusive};
    case NY_FILTER_NOT_EQUAL:
    case NY_FILTER_NOT_IN: return (ny_predicate){.kind = NY_NOT_IN_LIST, .values = values, .value_count = count};
    case NY_FILTER_IS_NULL: return (ny_predicate){.kind = NY_IS_NULL};
    case NY_FILTER_IS_NOT_NULL: return (ny_predicate){.kind = NY_IS_NOT_NULL};
    default: return (ny_predicate){.kind = NY_IN_LIST, .values = values, .value_count = count};
    }
}

static ny_code bind_term(const ny_filter_term *term, const ny_schema *schema, ny_arena *arena, ny_predicate *out,
                         ny_status *status) {
    const ny_column *column = NULL;
    ny_code code = find_column(schema, term->column, &column, status);
    if (code != NY_OK) return code;
    ny_value *values = ny_arena_alloc(arena, term->value_count * sizeof *values);
    for (uint32_t i = 0; i < term->value_count; i++)
        if (!read_literal(term->values[i], column->type, &values[i]))
            return ny_fail(status, NY_NOT_SUPPORTED, "column %s is compared with something that is no %s",
                           ny_quote_text(column->name).text, ny_type_name(column->type).text);
    *out = predicate_of(term->test, values, term->value_count);
    out->column_id = column->id;
    return NY_OK;
}

ny_code ny_row_filter_bind(const ny_filter *filter, const ny_schema *schema, ny_arena *arena, ny_conjunction *out,
                           ny_status *status) {
    *out = (ny_conjunction){.matches_nothing = filter->matches_nothing};
    if (filter->matches_nothing) return NY_OK;
    ny_predicate *predicates = ny_arena_alloc(arena, filter->count * sizeof *predicates);
    for (uint32_t i = 0; i < filter->count; i++) {
        ny_code code = bind_term(&filter->terms[i], schema, arena, &predicates[i], status);
        if (code != NY_OK) return code;
    }
    return ny_predicates_normalize(schema, predicates, filter->count, arena, out, status);
}
