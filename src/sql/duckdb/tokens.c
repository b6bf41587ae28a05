#include "sql/duckdb/tokens.h"

#include <strings.h>

#define UNFINISHED SIZE_MAX

static uint8_t byte_at(ny_slice sql, size_t at) {
    return at < sql.size ? sql.data[at] : 0;
}

static bool has_at(ny_slice sql, size_t at, const char *text) {
    size_t size = strlen(text);
    return at <= sql.size && size <= sql.size - at && memcmp(sql.data + at, text, size) == 0;
}

static bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

static bool starts_word(uint8_t byte) {
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '_' || byte >= 0x80;
}

/* DuckDB also takes Unicode's spaces, which arrive with text pasted from web pages. */
static size_t space_size(ny_slice sql, size_t at) {
    static const char *const wide[] = {"\xc2\xa0",     "\xe2\x80\xaf", "\xe2\x81\x9f",
                                       "\xe2\x81\xa0", "\xe3\x80\x80", "\xef\xbb\xbf"};
    uint8_t byte = byte_at(sql, at);
    if (byte < 0x80) return byte == ' ' || (byte >= '\t' && byte <= '\r');
    if (has_at(sql, at, "\xe2\x80") && (byte_at(sql, at + 2) & 0xf0) == 0x80) return 3;
    for (size_t i = 0; i < NY_COUNT(wide); i++)
        if (has_at(sql, at, wide[i])) return strlen(wide[i]);
    return 0;
}

static size_t block_comment_end(ny_slice sql, size_t at) {
    for (size_t depth = 0; at < sql.size;) {
        if (has_at(sql, at, "/*")) {
            depth++;
            at += 2;
        } else if (has_at(sql, at, "*/")) {
            at += 2;
            if (--depth == 0) return at;
        } else {
            at++;
        }
    }
    return UNFINISHED;
}

/* Stops at a comment that never ends. */
static size_t skip_blanks(ny_slice sql, size_t at) {
    for (;;) {
        size_t end = at + space_size(sql, at);
        if (has_at(sql, at, "--"))
            while (end < sql.size && sql.data[end] != '\n' && sql.data[end] != '\r') end++;
        else if (has_at(sql, at, "/*")) end = block_comment_end(sql, at);
        if (end == at || end == UNFINISHED) return at;
        at = end;
    }
}

static size_t quote_end(ny_slice sql, size_t at, bool backslashes) {
    uint8_t quote = sql.data[at];
    for (at++; at < sql.size; at++) {
        if (backslashes && sql.data[at] == '\\') at++;
        else if (sql.data[at] == quote && byte_at(sql, ++at) != quote) return at;
    }
    return UNFINISHED;
}

/* The size of the $tag$ at `at`, or 0. */
static size_t dollar_tag_size(ny_slice sql, size_t at) {
    size_t end = at + 1;
    if (byte_at(sql, at) != '$' || is_digit(byte_at(sql, end))) return 0;
    while (starts_word(byte_at(sql, end)) || is_digit(byte_at(sql, end))) end++;
    return byte_at(sql, end) == '$' ? end + 1 - at : 0;
}

static size_t dollar_quote_end(ny_slice sql, size_t at, size_t tag_size) {
    const uint8_t *closing = memmem(sql.data + at + tag_size, sql.size - at - tag_size, sql.data + at, tag_size);
    return closing ? (size_t)(closing - sql.data) + tag_size : UNFINISHED;
}

static size_t digits_end(ny_slice sql, size_t at) {
    while (is_digit(byte_at(sql, at))) at += byte_at(sql, at + 1) == '_' && is_digit(byte_at(sql, at + 2)) ? 2 : 1;
    return at;
}

static size_t number_end(ny_slice sql, size_t at) {
    at = digits_end(sql, at);
    if (byte_at(sql, at) == '.') at = digits_end(sql, at + 1);
    if ((byte_at(sql, at) | 0x20) != 'e') return at;
    size_t exponent = at + 1 + (byte_at(sql, at + 1) == '+' || byte_at(sql, at + 1) == '-');
    return is_digit(byte_at(sql, exponent)) ? digits_end(sql, exponent) : at;
}

static size_t word_end(ny_slice sql, size_t at) {
    for (;; at++) {
        uint8_t byte = byte_at(sql, at);
        if (!(starts_word(byte) || is_digit(byte) || byte == '$') || space_size(sql, at)) return at;
    }
}

static size_t symbol_end(ny_slice sql, size_t at) {
    static const char *const longest_first[] = {
        "->>", "<=>", "<=", ">=", "<>", "!=", "==", "::", ":=", "=>", "->", "||"};
    if (!strchr("-<>!=:|", sql.data[at])) return at + 1;
    for (size_t i = 0; i < NY_COUNT(longest_first); i++)
        if (has_at(sql, at, longest_first[i])) return at + strlen(longest_first[i]);
    return at + 1;
}

static ny_sql_token token_until(ny_slice sql, ny_sql_token_kind kind, size_t offset, size_t end) {
    if (end == UNFINISHED) return (ny_sql_token){NY_TOKEN_UNFINISHED, offset, sql.size - offset};
    return (ny_sql_token){kind, offset, end - offset};
}

ny_sql_token ny_sql_token_next(ny_slice sql, size_t offset) {
    size_t at = skip_blanks(sql, offset);
    if (at >= sql.size) return (ny_sql_token){NY_TOKEN_END, sql.size, 0};
    uint8_t first = sql.data[at], second = byte_at(sql, at + 1);
    size_t tag_size = dollar_tag_size(sql, at);
    if (first == '/' && second == '*') return token_until(sql, NY_TOKEN_UNFINISHED, at, UNFINISHED);
    if (first == '"' || first == '`') return token_until(sql, NY_TOKEN_QUOTED_NAME, at, quote_end(sql, at, false));
    if (first == '\'') return token_until(sql, NY_TOKEN_STRING, at, quote_end(sql, at, false));
    if ((first | 0x20) == 'e' && second == '\'')
        return token_until(sql, NY_TOKEN_STRING, at, quote_end(sql, at + 1, true));
    if (tag_size) return token_until(sql, NY_TOKEN_STRING, at, dollar_quote_end(sql, at, tag_size));
    if (first == '$' && is_digit(second)) return token_until(sql, NY_TOKEN_PARAMETER, at, digits_end(sql, at + 1));
    if (is_digit(first) || (first == '.' && is_digit(second)))
        return token_until(sql, NY_TOKEN_NUMBER, at, number_end(sql, at));
    if (starts_word(first)) return token_until(sql, NY_TOKEN_WORD, at, word_end(sql, at));
    return token_until(sql, NY_TOKEN_SYMBOL, at, symbol_end(sql, at));
}

bool ny_sql_token_is(ny_slice sql, ny_sql_token token, const char *text) {
    return (token.kind == NY_TOKEN_WORD || token.kind == NY_TOKEN_SYMBOL) && token.size == strlen(text) &&
           strncasecmp((const char *)sql.data + token.offset, text, token.size) == 0;
}

uint32_t ny_sql_token_parameter_number(ny_slice sql, ny_sql_token token) {
    uint64_t number = 0;
    for (size_t at = 1; token.kind == NY_TOKEN_PARAMETER && at < token.size; at++) {
        uint8_t digit = sql.data[token.offset + at];
        if (is_digit(digit)) number = NY_MIN(number * 10 + digit - '0', UINT32_MAX);
    }
    return (uint32_t)number;
}

static unsigned digit_value(uint8_t byte) {
    if (is_digit(byte)) return byte - (unsigned)'0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20U) - 'a' + 10 : 16;
}

/* Appends what the escape after a backslash stands for, and returns the position of its last byte. */
static size_t put_escape(ny_buffer *out, ny_slice body, size_t at) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    bool hex = body.data[at] == 'x' && digit_value(byte_at(body, at + 1)) < 16;
    unsigned base = hex ? 16 : 8, value = 0;
    size_t end = at + hex;
    for (; end < at + 3 && digit_value(byte_at(body, end)) < base; end++)
        value = value * base + digit_value(body.data[end]);
    const char *letter = memchr(letters, body.data[at], sizeof letters - 1);
    if (end > at) ny_put_u8(out, (uint8_t)value);
    else ny_put_u8(out, letter ? (uint8_t)meanings[letter - letters] : body.data[at]);
    return end > at ? end - 1 : at;
}

void ny_sql_token_put_value(ny_buffer *out, ny_slice sql, ny_sql_token token) {
    if (token.size == 0) return;
    const uint8_t *text = sql.data + token.offset;
    bool quoted = token.kind == NY_TOKEN_STRING || token.kind == NY_TOKEN_QUOTED_NAME;
    size_t tag_size = quoted ? dollar_tag_size(sql, token.offset) : 0;
    if (!quoted || tag_size) {
        ny_put_bytes(out, text + tag_size, token.size - 2 * tag_size);
        return;
    }
    bool backslashes = (text[0] | 0x20) == 'e';
    ny_slice body = {text + backslashes + 1, token.size - backslashes - 2};
    for (size_t at = 0; at < body.size; at++) {
        if (backslashes && body.data[at] == '\\') {
            at = put_escape(out, body, at + 1);
            continue;
        }
        ny_put_u8(out, body.data[at]);
        at += body.data[at] == text[backslashes];
    }
}

static void put_quoted(ny_buffer *sql, ny_slice text, uint8_t quote) {
    ny_put_u8(sql, quote);
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] == quote) ny_put_u8(sql, quote);
        ny_put_u8(sql, text.data[at]);
    }
    ny_put_u8(sql, quote);
}

void ny_sql_put_name(ny_buffer *sql, const char *name) {
    put_quoted(sql, ny_slice_of(name), '"');
}

void ny_sql_put_string(ny_buffer *sql, ny_slice text) {
    put_quoted(sql, text, '\'');
}

void ny_sql_put_type(ny_buffer *sql, ny_type type) {
    static const char *const names[] = {
        [NY_INT8] = "TINYINT", [NY_INT16] = "SMALLINT",  [NY_INT32] = "INTEGER", [NY_INT64] = "BIGINT",
        [NY_BOOL] = "BOOLEAN", [NY_FLOAT] = "FLOAT",     [NY_DOUBLE] = "DOUBLE", [NY_STRING] = "VARCHAR",
        [NY_BINARY] = "BLOB",  [NY_VARCHAR] = "VARCHAR", [NY_DATE] = "DATE",     [NY_UNIXTIME_MICROS] = "TIMESTAMP",
    };
    if (names[type.kind]) ny_put_text(sql, names[type.kind]);
    else ny_put_format(sql, "DECIMAL(%u,%u)", type.precision, type.scale);
}
