#include "catalog/tags.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/ascii.h"
#include "catalog/draft.h"
#include "column/format.h"

bool ny_tag_name_is_valid(const char *name) {
    static const char *const times[] = {"now", "earliest", "epoch", "infinity"};
    size_t size = 0;
    while (ny_text_is_letter((uint8_t)name[size]) || ny_text_is_digit((uint8_t)name[size]) ||
           (name[size] && strchr("_-.", name[size])))
        size++;
    for (size_t i = 0; i < NY_COUNT(times); i++)
        if (strcasecmp(name, times[i]) == 0) return false;
    return ny_text_is_letter((uint8_t)name[0]) && size <= NY_TAG_NAME_BYTES_MAX && !name[size];
}

ny_code ny_tag_check_name(const char *name, ny_status *status) {
    if (ny_tag_name_is_valid(name)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s cannot name a tag: a name starts with a letter, has at most %d ASCII letters, digits, '_', '-' "
                   "and '.', and is not now, earliest, epoch or infinity",
                   ny_quote_text(name).text, NY_TAG_NAME_BYTES_MAX);
}

const char *ny_property_tag(const char *key) {
    size_t size = strlen(NY_PROPERTY_TAG);
    return strncmp(key, NY_PROPERTY_TAG, size) == 0 ? key + size : NULL;
}

/* Of the first tag whose name is not less. */
static size_t place_of(const ny_tag *tags, size_t count, const char *name) {
    size_t at = 0;
    while (at < count && strcmp(tags[at].name, name) < 0) at++;
    return at;
}

const ny_tag *ny_table_find_tag(const ny_table *table, const char *name) {
    size_t at = place_of(table->tags, table->tag_count, name);
    return at < table->tag_count && strcmp(table->tags[at].name, name) == 0 ? &table->tags[at] : NULL;
}

ny_timestamp ny_tags_least_position(const ny_tag *tags, size_t count) {
    ny_timestamp least = NY_TIMESTAMP_MAX;
    for (size_t i = 0; i < count; i++) least = NY_MIN(least, tags[i].position);
    return least;
}

ny_timestamp ny_table_tagged_from(const ny_table *table) {
    return ny_tags_least_position(table->tags, table->tag_count);
}

static ny_code fail_too_many(ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d tags; see SHOW TAGS", NY_TAGS_MAX);
}

ny_code ny_tags_check(const ny_tag *tags, size_t count, ny_status *status) {
    if (count > NY_TAGS_MAX) return fail_too_many(status);
    for (size_t i = 0; i < count; i++) {
        ny_code code = ny_tag_check_name(tags[i].name, status);
        if (code != NY_OK) return code;
        if (tags[i].position == 0 || tags[i].position >= NY_TIMESTAMP_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the position of tag %s is no timestamp", tags[i].name);
        if (i > 0 && strcmp(tags[i - 1].name, tags[i].name) >= 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "the tags are out of order");
    }
    return NY_OK;
}

/* *out borrows the name. */
static ny_code parse_tag(const char *name, const char *value, ny_tag *out, ny_status *status) {
    *out = (ny_tag){name, strtoull(value, NULL, 10)};
    if (*value && !value[strspn(value, "0123456789")]) return ny_tags_check(out, 1, status);
    return ny_fail(status, NY_INVALID_ARGUMENT, "a tag's property takes a position, such as a value of _ts, not %s",
                   ny_quote_text(value).text);
}

ny_code ny_draft_read_tags(ny_draft *draft, ny_status *status) {
    draft->tags.count = 0;
    for (size_t i = 0; i < draft->properties.count; i++) {
        const char *name = ny_property_tag(draft->properties.items[i].key);
        if (!name) continue;
        ny_tag tag;
        ny_code code = parse_tag(name, draft->properties.items[i].value, &tag, status);
        if (code != NY_OK) return code;
        NY_PUSH(draft->tags, tag);
    }
    return NY_OK;
}

/* Setting a tag where it already is succeeds, so that a request may be repeated. */
ny_code ny_draft_set_tag(ny_draft *draft, const char *name, const char *value, ny_timestamp latest, ny_status *status) {
    ny_code code = ny_tag_check_name(name, status);
    if (code != NY_OK) return code;
    size_t at = place_of(draft->tags.items, draft->tags.count, name);
    bool exists = at < draft->tags.count && strcmp(draft->tags.items[at].name, name) == 0;
    if (!value || !*value) {
        if (exists) NY_DRAFT_REMOVE(draft->tags, at);
        return NY_OK;
    }
    ny_tag tag;
    code = parse_tag(name, value, &tag, status);
    if (code != NY_OK || (exists && draft->tags.items[at].position == tag.position)) return code;
    if (exists) return ny_fail(status, NY_ALREADY_PRESENT, "tag %s already exists, at another time", name);
    if (tag.position > latest) return ny_fail(status, NY_INVALID_ARGUMENT, "the time of tag %s is in the future", name);
    if (draft->tags.count == NY_TAGS_MAX) return fail_too_many(status);
    NY_DRAFT_INSERT(draft->tags, at, tag);
    return NY_OK;
}

ny_alter_step ny_tag_drop_step(const char *name, ny_arena *arena) {
    size_t size = sizeof NY_PROPERTY_TAG + strlen(name);
    char *key = ny_arena_alloc(arena, size);
    (void)snprintf(key, size, NY_PROPERTY_TAG "%s", name);
    return (ny_alter_step){.kind = NY_SET_PROPERTY, .name = key, .text = ""};
}

ny_alter_step ny_tag_step(const char *name, ny_timestamp position, ny_arena *arena) {
    ny_label digits;
    int size = snprintf(digits.text, sizeof digits.text, "%" PRIu64, position);
    ny_alter_step step = ny_tag_drop_step(name, arena);
    step.text = ny_arena_text(arena, digits.text, (size_t)size);
    return step;
}
