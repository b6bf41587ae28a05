#include "sql/text/json_syntax.h"

enum { DEPTH_MAX = 200 };

typedef struct {
    const uint8_t *at, *end;
    ny_arena *arena;
    ny_text_object *object;
} parser;

static bool expected(parser *json, const char *what) {
    json->object->fault = what;
    return false;
}

static inline void skip_space(parser *json) {
    for (; *json->at <= ' ' && json->at < json->end; json->at++) {
        uint8_t byte = *json->at;
        if (ny_text_is_line_end(byte)) json->object->line_ends += byte == '\n' || json->at[1] != '\n';
        else if (!ny_text_is_space(byte)) return;
    }
}

static inline bool take(parser *json, uint8_t byte) {
    if (*json->at != byte) return false;
    json->at++;
    return true;
}

/* The UTF-16 unit of the \u escape at `at`, or -1. */
static int32_t escaped_unit(const uint8_t *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = ny_text_hex_digit(at[i]);
        if (digit < 0) return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* Reads the escape at *at and returns its code point, or -1. */
static int32_t take_escape(const uint8_t **at) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *at += 2;
        return meanings[letter - letters];
    }
    int32_t unit = escaped_unit(*at);
    if (unit < 0 || (unit >= 0xDC00 && unit <= 0xDFFF)) return -1;
    *at += 6;
    if (unit < 0xD800 || unit > 0xDBFF) return unit;
    int32_t low = escaped_unit(*at);
    if (low < 0xDC00 || low > 0xDFFF) return -1;
    *at += 6;
    return 0x10000 + (unit - 0xD800) * 0x400 + (low - 0xDC00);
}

static uint8_t *write_utf8(uint8_t *out, uint32_t point) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (uint8_t)(leads[following] | point >> 6 * following);
    while (following--) *out++ = (uint8_t)(0x80 | (point >> 6 * following & 0x3F));
    return out;
}

static ny_slice unescape(ny_slice text, ny_arena *arena) {
    uint8_t *bytes = ny_arena_alloc(arena, text.size), *out = bytes;
    for (const uint8_t *at = text.data; at < text.data + text.size;) {
        if (*at == '\\') out = write_utf8(out, (uint32_t)take_escape(&at));
        else *out++ = *at++;
    }
    return (ny_slice){bytes, (size_t)(out - bytes)};
}

/* Starts after the opening quote. `out` may be NULL. */
static bool take_string(parser *json, ny_slice *out) {
    const uint8_t *start = json->at, *at = start;
    bool has_escapes = false;
    for (;;) {
        while (*at != '"' && *at != '\\' && !ny_text_is_line_end(*at)) at++;
        json->at = at;
        if (*at == '"') break;
        if (*at != '\\') return expected(json, "a closing quote");
        if (take_escape(&at) < 0) return expected(json, "an escape that stands for a character");
        has_escapes = true;
    }
    json->at++;
    if (!out) return true;
    *out = (ny_slice){start, (size_t)(at - start)};
    if (has_escapes) *out = unescape(*out, json->arena);
    return true;
}

static bool take_word(parser *json, const char *word) {
    if (!ny_text_starts_with((ny_slice){json->at, (size_t)(json->end - json->at)}, word)) return false;
    json->at += strlen(word);
    return true;
}

static bool take_digits(parser *json) {
    const uint8_t *start = json->at;
    while (ny_text_is_digit(*json->at)) json->at++;
    return json->at > start;
}

static bool take_literal(parser *json) {
    if (ny_text_is_letter(*json->at) && (take_word(json, "true") || take_word(json, "false") || take_word(json, "NaN")))
        return true;
    take(json, '-');
    if (!take(json, '0') && !take_digits(json)) return take_word(json, "Infinity") || expected(json, "a value");
    if (take(json, '.') && !take_digits(json)) return expected(json, "a digit");
    if (!take(json, 'e') && !take(json, 'E')) return true;
    if (!take(json, '-')) take(json, '+');
    return take_digits(json) || expected(json, "a digit");
}

/* Drops the spaces between the tokens of valid JSON, so that a value is the same however its file was indented. */
static ny_slice compact(ny_slice text, ny_arena *arena) {
    uint8_t *bytes = ny_arena_alloc(arena, text.size);
    size_t size = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        in_string ^= byte == '"';
        if (in_string || byte > ' ') bytes[size++] = byte;
        if (byte == '\\') bytes[size++] = text.data[++i];
    }
    return (ny_slice){bytes, size};
}

static bool take_container(parser *json, bool is_object, int depth);

static bool take_value(parser *json, int depth, ny_text_cell *out) {
    ny_slice text = {json->at, 0};
    ny_text_cell_kind kind = NY_CELL_LITERAL;
    if (take(json, '"')) {
        kind = NY_CELL_STRING;
        if (!take_string(json, depth == 0 ? &text : NULL)) return false;
    } else if (*json->at == 'n' && take_word(json, "null")) {
        kind = NY_CELL_NULL;
    } else {
        if (take(json, '{') || take(json, '[')) kind = NY_CELL_NESTED;
        if (kind == NY_CELL_NESTED ? !take_container(json, *text.data == '{', depth + 1) : !take_literal(json))
            return false;
        text.size = (size_t)(json->at - text.data);
        if (kind == NY_CELL_NESTED && depth == 0) text = compact(text, json->arena);
    }
    *out = (ny_text_cell){text.data, (uint32_t)text.size, kind};
    return true;
}

static bool take_key(parser *json, ny_slice *key) {
    if (!take(json, '"')) return expected(json, "a key in double quotes");
    if (!take_string(json, key)) return false;
    skip_space(json);
    if (!take(json, ':')) return expected(json, "a colon");
    skip_space(json);
    return true;
}

/* Starts after the opening bracket. */
static bool take_container(parser *json, bool is_object, int depth) {
    if (depth > DEPTH_MAX) return expected(json, "at most 200 levels of nesting");
    uint8_t closing = is_object ? '}' : ']';
    skip_space(json);
    if (take(json, closing)) return true;
    for (;;) {
        ny_text_member member;
        if (is_object && !take_key(json, depth == 0 ? &member.key : NULL)) return false;
        if (!take_value(json, depth, &member.value)) return false;
        if (depth == 0 && json->object->members.count <= NY_COLUMNS_MAX) NY_PUSH(json->object->members, member);
        skip_space(json);
        if (take(json, closing)) return true;
        if (!take(json, ',')) return expected(json, "a comma or a closing bracket");
        skip_space(json);
        if (depth == 0 && take(json, closing)) return true; /* A last comma is harmless where no text is kept. */
    }
}

bool ny_text_parse_object(ny_slice text, ny_arena *arena, ny_text_object *object) {
    parser json = {text.data, text.data + text.size, arena, object};
    object->members.count = 0;
    object->line_ends = 0;
    bool is_valid = take(&json, '{') ? take_container(&json, true, 0) : expected(&json, "an object");
    object->size_bytes = (size_t)(json.at - text.data);
    return is_valid;
}
