/* Any bytes split into tokens that move forward, and any text survives being quoted. */
#include "sql/duckdb/tokens.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_slice text = {data, size};
    ny_buffer value = {0}, quoted = {0};
    for (size_t at = 0;;) {
        ny_sql_token token = ny_sql_token_next(text, at);
        if (token.kind == NY_TOKEN_END) break;
        NY_ASSERT(token.offset >= at && token.size > 0 && token.offset + token.size <= size);
        ny_sql_token_put_value(&value, text, token);
        at = token.offset + token.size;
    }
    value.size = 0;
    ny_sql_put_string(&quoted, text);
    ny_sql_token literal = ny_sql_token_next(ny_buffer_slice(&quoted), 0);
    ny_sql_token_put_value(&value, ny_buffer_slice(&quoted), literal);
    NY_ASSERT(literal.size == quoted.size && ny_slice_equal(ny_buffer_slice(&value), text));
    ny_buffer_free(&value);
    ny_buffer_free(&quoted);
    return 0;
}
