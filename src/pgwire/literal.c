#include "pgwire/literal.h"

#include "column/format.h"
#include "pgwire/values/parameter.h"
#include "sql/duckdb/tokens.h"

static ny_sql_token token_after(ny_slice sql, ny_sql_token token) {
    return ny_sql_token_next(sql, token.offset + token.size);
}

/* Returns the name of the type if `text` is such a literal, and else a token of no size. */
static ny_sql_token find_cast(ny_slice sql, ny_sql_token text) {
    if (text.kind != NY_TOKEN_STRING) return (ny_sql_token){0};
    ny_sql_token colons = token_after(sql, text), type = token_after(sql, colons), next = token_after(sql, type);
    bool is_bare =
        ny_sql_token_is(sql, colons, "::") && !ny_sql_token_is(sql, next, "(") && !ny_sql_token_is(sql, next, "[");
    return is_bare && (ny_sql_token_is(sql, type, "bytea") || ny_sql_token_is(sql, type, "numeric"))
               ? type
               : (ny_sql_token){0};
}

static void put_blob(ny_buffer *out, ny_slice bytes) {
    static const char digits[] = "0123456789abcdef";
    ny_put_u8(out, '\'');
    for (size_t i = 0; i < bytes.size; i++)
        ny_put_bytes(out, (char[]){'\\', 'x', digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]}, 4);
    ny_put_text(out, "'::BLOB");
}

/* NaN and the infinities are doubles here, and a number of over 38 digits stays text, as in a parameter. */
static void put_number(ny_buffer *out, ny_slice text, const ny_parameter *number) {
    if (number->kind != NY_PARAMETER_TYPED) {
        ny_sql_put_string(out, text);
        return;
    }
    ny_put_u8(out, '\'');
    ny_put_value(out, number->type, number->value);
    ny_put_text(out, "'::");
    ny_sql_put_type(out, number->type);
}

static bool put_literal(ny_buffer *out, ny_slice sql, ny_sql_token text, ny_pg_kind kind, ny_pg_error *error) {
    ny_buffer unquoted = {0};
    ny_arena arena = {0};
    ny_parameter value;
    ny_sql_token_put_value(&unquoted, sql, text);
    ny_value cell = {.bytes = ny_buffer_slice(&unquoted)};
    bool is_sound = ny_pg_parameter_decode(ny_pg_facts(kind)->oid, false, cell, &arena, &value, error);
    if (is_sound && kind == NY_PG_BYTEA) put_blob(out, value.value.bytes);
    else if (is_sound) put_number(out, cell.bytes, &value);
    ny_arena_free(&arena);
    ny_buffer_free(&unquoted);
    return is_sound;
}

bool ny_pg_respell_literals(ny_slice sql, ny_buffer *out, ny_pg_error *error) {
    size_t copied = 0;
    for (ny_sql_token token = ny_sql_token_next(sql, 0); token.size; token = token_after(sql, token)) {
        ny_sql_token type = find_cast(sql, token);
        if (!type.size) continue;
        ny_put_bytes(out, sql.data + copied, token.offset - copied);
        if (!put_literal(out, sql, token, ny_sql_token_is(sql, type, "bytea") ? NY_PG_BYTEA : NY_PG_NUMERIC, error))
            return false;
        copied = type.offset + type.size;
    }
    if (copied) ny_put_bytes(out, sql.data + copied, sql.size - copied);
    return true;
}
