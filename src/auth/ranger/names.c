#include "auth/ranger/names.h"

#include "base/ascii.h"
#include "column/format.h"

static int order_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char **alloc_names(ny_arena *arena, size_t count) {
    return (const char **)ny_arena_alloc(arena, (count + 1) * sizeof(char *));
}

ny_name_set ny_name_set_of(const char **items, size_t count) {
    if (count) qsort((void *)items, count, sizeof *items, order_names);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || strcmp(items[kept - 1], items[i]) != 0) items[kept++] = items[i];
    return (ny_name_set){.items = items, .count = kept};
}

ny_name_set ny_name_set_split(const char *list, ny_arena *arena) {
    const char **items = alloc_names(arena, strlen(list) / 2 + 1);
    size_t count = 0;
    while (*list) {
        size_t size = strcspn(list, ",\r\n");
        ny_slice name = ny_text_trim((ny_slice){(const uint8_t *)list, size});
        if (name.size) items[count++] = ny_arena_text(arena, name.data, name.size);
        list += size + (list[size] != 0);
    }
    return ny_name_set_of(items, count);
}

ny_name_set ny_name_set_read(ny_json_reader *reader, const json_t *object, const char *key) {
    const json_t *list = ny_json_member(reader, object, key, JSON_ARRAY);
    if (!list) return (ny_name_set){0};
    const char **items = alloc_names(reader->arena, json_array_size(list));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (json_is_string(entry)) items[count++] = ny_json_keep(reader, json_string_value(entry));
        else if (!json_is_null(entry)) ny_json_fail(reader, "entry %zu of '%s' must be a string", i + 1, key);
    }
    for (size_t i = 0; i < count; i++)
        if (ny_text_trim(ny_slice_of(items[i])).size != strlen(items[i]))
            ny_json_note(reader, "the spaces around %s in '%s' are a part of the name", ny_quote_text(items[i]).text,
                         key);
    return ny_name_set_of(items, count);
}

ny_name_set ny_name_set_copy(ny_name_set set, ny_arena *arena) {
    const char **items = alloc_names(arena, set.count);
    for (size_t i = 0; i < set.count; i++) items[i] = ny_arena_text(arena, set.items[i], strlen(set.items[i]));
    set.items = items;
    return set;
}

bool ny_name_set_has(ny_name_set set, const char *name) {
    return set.count && bsearch((const void *)&name, (const void *)set.items, set.count, sizeof name, order_names);
}

ny_truth ny_name_set_meets(ny_name_set named, ny_name_set held) {
    for (size_t i = 0; i < named.count; i++)
        if (ny_name_set_has(held, named.items[i])) return NY_YES;
    return named.count && held.is_partial ? NY_MAYBE : NY_NO;
}
