/* Short ways to use Jansson. */
#include "column/utf8.h"
#include "service/facts.h"

json_t *ny_json_text(ny_slice text) {
    if (text.size == 0) return json_string_nocheck("");
    if (ny_utf8_is_valid(text)) return json_stringn_nocheck((const char *)text.data, text.size);
    ny_buffer mended = {0};
    for (size_t at = 0, size; at < text.size; at += NY_MAX(size, 1)) {
        size = ny_utf8_char_bytes((ny_slice){text.data + at, text.size - at});
        if (size) ny_put_bytes(&mended, text.data + at, size);
        else ny_put_text(&mended, "\uFFFD");
    }
    json_t *string = json_stringn_nocheck((const char *)mended.data, mended.size);
    ny_buffer_free(&mended);
    return string;
}

void ny_json_set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new_nocheck(object, key, text ? ny_json_text(ny_slice_of(text)) : json_null());
}

void ny_json_set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new_nocheck(object, key, count > INT64_MAX ? json_null() : json_integer((json_int_t)count));
}

void ny_json_set_flag(json_t *object, const char *key, bool is_set) {
    json_object_set_new_nocheck(object, key, json_boolean(is_set));
}

json_t *ny_json_add_array(json_t *object, const char *key) {
    json_t *array = json_array();
    json_object_set_new_nocheck(object, key, array);
    return array;
}

json_t *ny_json_add_row(json_t *array) {
    json_t *row = json_object();
    json_array_append_new(array, row);
    return row;
}

const char *ny_json_get_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t ny_json_get_count(const json_t *object, const char *key) {
    json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? (uint64_t)count : 0;
}

bool ny_json_get_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static int put_piece(const char *piece, size_t size, void *out) {
    ny_put_bytes(out, piece, size);
    return 0;
}

void ny_json_put(ny_buffer *out, const json_t *value) {
    json_dump_callback(value, put_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}
