#include "auth/ranger/json.h"

#include <stdarg.h>
#include <stdio.h>

#include "column/format.h"

enum { NOTES_BYTES_MAX = 4096, LINE_BYTES_MAX = 512 };

void ny_json_fail(ny_json_reader *reader, const char *format, ...) {
    if (reader->failed) return;
    reader->failed = true;
    char line[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    ny_status_set(reader->status, NY_INVALID_ARGUMENT, "%s", line);
}

void ny_json_note(ny_json_reader *reader, const char *format, ...) {
    if (reader->notes.size >= NOTES_BYTES_MAX) return;
    char line[LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    ny_put_format(&reader->notes, "%s\n", line);
}

static const char *type_name(json_type type) {
    switch (type) {
    case JSON_OBJECT: return "an object";
    case JSON_ARRAY: return "a list";
    case JSON_STRING: return "a string";
    case JSON_INTEGER: return "a whole number";
    default: return "true or false";
    }
}

json_t *ny_json_member(ny_json_reader *reader, const json_t *object, const char *key, json_type type) {
    json_t *member = json_object_get(object, key);
    if (!member || json_is_null(member)) return NULL;
    if (json_typeof(member) == type || (type == JSON_TRUE && json_is_false(member))) return member;
    ny_json_fail(reader, "%s must be %s", ny_quote_text(key).text, type_name(type));
    return NULL;
}

json_t *ny_json_objects(ny_json_reader *reader, const json_t *object, const char *key) {
    json_t *list = ny_json_member(reader, object, key, JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_object(json_array_get(list, i))) continue;
        ny_json_fail(reader, "entry %zu of '%s' must be an object", i + 1, key);
        return NULL;
    }
    return list;
}

const char *ny_json_string(ny_json_reader *reader, const json_t *object, const char *key) {
    const json_t *member = ny_json_member(reader, object, key, JSON_STRING);
    return member ? json_string_value(member) : "";
}

bool ny_json_flag(ny_json_reader *reader, const json_t *object, const char *key, bool fallback) {
    const json_t *member = ny_json_member(reader, object, key, JSON_TRUE);
    return member ? json_is_true(member) : fallback;
}

int64_t ny_json_integer(ny_json_reader *reader, const json_t *object, const char *key, int64_t fallback) {
    const json_t *member = ny_json_member(reader, object, key, JSON_INTEGER);
    return member ? json_integer_value(member) : fallback;
}
