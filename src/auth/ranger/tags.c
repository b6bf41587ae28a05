#include "auth/ranger/tags.h"

#include <inttypes.h>
#include <stdio.h>

#include "auth/ranger/schedule.h"

typedef struct {
    const char *type;
    ny_schedules periods;
} tag;

typedef struct {
    ny_resource resource;
    const tag **tags;
    size_t tag_count;
} tagged_resource;

struct ny_tags {
    const tagged_resource *resources;
    size_t count;
};

/* Ids are numbers, except where they are keys. */
static const json_t *member_by_id(const json_t *object, int64_t id) {
    char key[24];
    (void)snprintf(key, sizeof key, "%" PRId64, id);
    return json_object_get(object, key);
}

/* Returns the tags, and an object from their ids to their positions. */
static const tag *read_tags(ny_json_reader *reader, json_t *by_id, json_t *positions) {
    tag *tags = ny_json_alloc(reader, json_object_size(by_id), sizeof *tags);
    ny_zone_memo memo = {0};
    json_int_t count = 0;
    const char *id;
    json_t *entry;
    json_object_foreach(by_id, id, entry) {
        tags[count].type = ny_json_keep(reader, ny_json_string(reader, entry, "type"));
        tags[count].periods = ny_schedules_read(reader, entry, "validityPeriods", &memo);
        if (!*tags[count].type) ny_json_fail(reader, "a tag has no 'type'");
        json_object_set_new(positions, id, json_integer(count++));
    }
    ny_time_zone_free(memo.zone);
    return tags;
}

static void attach_tags(ny_json_reader *reader, const json_t *ids, const tag *tags, const json_t *positions,
                        tagged_resource *out) {
    out->tags = (const tag **)ny_json_alloc(reader, json_array_size(ids), sizeof(tag *));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const json_t *position = member_by_id(positions, json_integer_value(json_array_get(ids, i)));
        if (position) out->tags[out->tag_count++] = &tags[json_integer_value(position)];
    }
}

const ny_tags *ny_tags_read(ny_json_reader *reader, const json_t *root) {
    if (ny_json_flag(reader, root, "isDelta", false)) ny_json_fail(reader, "it holds changes, not all tags");
    json_t *positions = json_object();
    const tag *tags = read_tags(reader, ny_json_member(reader, root, "tags", JSON_OBJECT), positions);
    const json_t *links = ny_json_member(reader, root, "resourceToTagIds", JSON_OBJECT);
    const json_t *list = ny_json_objects(reader, root, "serviceResources");
    tagged_resource *resources = ny_json_alloc(reader, json_array_size(list), sizeof *resources);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        json_t *elements = ny_json_member(reader, entry, "resourceElements", JSON_OBJECT);
        resources[i].resource = ny_resource_read(reader, elements, &(ny_resource_rules){.allows_other_kinds = true});
        const json_t *ids = member_by_id(links, ny_json_integer(reader, entry, "id", -1));
        attach_tags(reader, ids, tags, positions, &resources[i]);
    }
    json_decref(positions);
    return ny_arena_copy(reader->arena, &(ny_tags){resources, json_array_size(list)}, sizeof(ny_tags));
}

typedef NY_ARRAY(const char *) type_list;

static ny_name_set finish(type_list *types, ny_arena *arena) {
    if (types->count == 0) return (ny_name_set){0};
    const char **items = (const char **)ny_arena_copy(arena, (void *)types->items, types->count * sizeof(char *));
    free((void *)types->items);
    return ny_name_set_of(items, types->count);
}

ny_tag_types ny_tags_of(const ny_tags *tags, const ny_target *target, ny_folded user, int64_t now_ms, ny_arena *arena) {
    if (!tags) return (ny_tag_types){.possible.is_partial = true};
    type_list certain = {0}, possible = {0}, own = {0};
    for (size_t i = 0; i < tags->count; i++) {
        const tagged_resource *entry = &tags->resources[i];
        ny_relation how;
        ny_truth related = ny_resource_relate(&entry->resource, target, user, &how);
        for (size_t j = 0; j < entry->tag_count && related != NY_NO && how != NY_IS_BELOW; j++) {
            ny_truth holds = ny_both(related, ny_schedules_hold(entry->tags[j]->periods, now_ms));
            if (holds != NY_NO) NY_PUSH(possible, entry->tags[j]->type);
            if (holds != NY_NO && how == NY_IS_TARGET) NY_PUSH(own, entry->tags[j]->type);
            if (holds == NY_YES) NY_PUSH(certain, entry->tags[j]->type);
        }
    }
    return (ny_tag_types){finish(&certain, arena), finish(&possible, arena), finish(&own, arena)};
}
