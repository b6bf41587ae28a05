#include "sql/statement/parameters.h"

#include <strings.h>

#include "column/utf8.h"
#include "sql/statement/convert.h"

static const ny_type text_type = {.kind = NY_STRING};

void ny_find_parameters(ny_sql_cursor *cursor, ny_statement *statement) {
    ny_slice text = cursor->source.bytes;
    /* Those of PREPARE are for EXECUTE to give. */
    if (text.size == 0 || ny_at(cursor, "PREPARE")) return;
    if (!memchr(text.data, '?', text.size) && !memchr(text.data, '$', text.size)) return;
    uint32_t unnumbered = 0;
    for (; !ny_at_end(cursor); ny_sql_cursor_advance(cursor)) {
        bool is_numbered = cursor->token.kind == NY_TOKEN_PARAMETER;
        if (!is_numbered && !ny_at(cursor, "?")) continue;
        uint32_t number = is_numbered ? ny_sql_token_parameter_number(text, cursor->token) : ++unnumbered;
        if (number == 0 || number > NY_PARAMETERS_MAX)
            ny_refuse(cursor, NY_INVALID_ARGUMENT, "parameters are numbered from 1 to %d", NY_PARAMETERS_MAX);
        if (unnumbered && unnumbered != statement->places.count + 1)
            ny_refuse(cursor, NY_INVALID_ARGUMENT, "a statement's parameters are all $1, $2... or all ?");
        *NY_LIST_ADD(cursor->arena, statement->places) =
            (ny_parameter_place){{cursor->token.offset, cursor->token.offset + cursor->token.size}, number};
        statement->parameter_count = NY_MAX(statement->parameter_count, number);
    }
}

const ny_parameter_place *ny_statement_place_from(const ny_statement *statement, size_t offset) {
    uint32_t low = 0, high = statement->places.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (statement->places.items[middle].span.start < offset) low = middle + 1;
        else high = middle;
    }
    return low < statement->places.count ? &statement->places.items[low] : NULL;
}

uint32_t ny_statement_parameter_at(const ny_statement *statement, ny_sql_span span) {
    const ny_parameter_place *place = ny_statement_place_from(statement, span.start);
    return place && place->span.start == span.start && place->span.end == span.end ? place->number : 0;
}

static ny_type type_of(const ny_parameter *parameter) {
    return parameter->kind == NY_PARAMETER_TYPED ? parameter->type : text_type;
}

static ny_code check_scalar(const ny_parameter *parameter, ny_status *status) {
    if (parameter->kind != NY_PARAMETER_TYPED && parameter->kind != NY_PARAMETER_UNTYPED)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a list cannot hold a list");
    ny_type type = type_of(parameter);
    ny_code code = ny_type_check(type, status);
    if (code != NY_OK || parameter->value.is_null) return code;
    if ((type.kind == NY_STRING || type.kind == NY_VARCHAR) && !ny_utf8_is_valid(parameter->value.bytes))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the text is not UTF-8");
    if (!ny_physical_is_integer(ny_type_physical(type))) return NY_OK;
    ny_limits limits = ny_type_limits(type);
    if (parameter->value.integer >= limits.min && parameter->value.integer <= limits.max) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "the value is out of range for its type");
}

static ny_code check_parameter(const ny_parameter *parameter, ny_status *status) {
    if (parameter->kind != NY_PARAMETER_LIST) return check_scalar(parameter, status);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < parameter->item_count; i++)
        code = check_scalar(&parameter->items[i], status);
    return code;
}

ny_code ny_run_check_parameters(ny_run *run) {
    uint32_t wanted = run->statement->parameter_count, given = run->parameters.count;
    if (given > wanted || (given < wanted && !run->only_describes))
        return ny_fail(run->status, NY_INVALID_ARGUMENT, "the statement has %u parameter%s, but %u %s given", wanted,
                       wanted == 1 ? "" : "s", given, given == 1 ? "was" : "were");
    for (uint32_t i = 0; i < given; i++) {
        if (check_parameter(&run->parameters.items[i], run->status) == NY_OK) continue;
        ny_status_prefix(run->status, "parameter %u", i + 1);
        ny_engine_set_fault(run->engine, NY_FAULT_CONVERSION);
        return run->status->code;
    }
    return NY_OK;
}

static const char *engine_type_name(ny_run *run, ny_type type) {
    ny_buffer name = {0};
    ny_sql_put_type(&name, type);
    return ny_run_keep(run, &name);
}

/* Whether converting straight to the column's type means what the parameter's own cast does. */
static bool casts_alike(ny_run *run, const ny_parameter *parameter, ny_type column) {
    if (strcasecmp(parameter->cast_to, "TIMESTAMPTZ") == 0)
        return column.kind == NY_UNIXTIME_MICROS && type_of(parameter).kind == NY_UNIXTIME_MICROS;
    return strcasecmp(parameter->cast_to, engine_type_name(run, column)) == 0;
}

ny_code ny_parameter_read(ny_run *run, uint32_t number, ny_constant constant, ny_arena *arena, bool *is_literal) {
    ny_type type = constant.column->type;
    *is_literal = true;
    if (run->only_describes) {
        ny_run_expect_type(run, number, type);
        *constant.value = (ny_value){.is_null = true};
        return NY_OK;
    }
    const ny_parameter *parameter = &run->parameters.items[number - 1];
    *is_literal = parameter->kind != NY_PARAMETER_LIST && (!parameter->cast_to || casts_alike(run, parameter, type));
    if (!*is_literal) return NY_OK;
    ny_code code = ny_convert_value(type_of(parameter), parameter->value, type, arena, constant.value, run->status);
    if (code == NY_OK || !parameter->cast_to || ny_type_is_number(type)) return code;
    *is_literal = false; /* DuckDB reads more spellings of times and truths; numbers it would round. */
    return NY_OK;
}

void ny_run_expect_type(ny_run *run, uint32_t number, ny_type type) {
    ny_result_column *expected = &run->parameter_types[number - 1];
    if (expected->type_name) return;
    ny_show_kind show = type.kind == NY_BOOL      ? NY_SHOW_BOOLEAN
                        : ny_type_is_number(type) ? NY_SHOW_NUMBER
                                                  : NY_SHOW_TEXT;
    *expected = (ny_result_column){"", engine_type_name(run, type), type.kind == NY_VARCHAR ? text_type : type,
                                   NY_FIT_EXACT, show};
}

void ny_run_expect_types_of(ny_run *run, const ny_result *description) {
    for (uint32_t number = 1; number <= run->statement->parameter_count; number++) {
        const ny_result_column *found = ny_result_parameter(description, number);
        ny_result_column *expected = &run->parameter_types[number - 1];
        if (!found || expected->type_name) continue;
        *expected = *found;
        expected->name = "";
        expected->type_name = ny_run_format(run, "%s", found->type_name);
    }
}
