#include "auth/ranger/items.h"

#include <stdio.h>
#include <strings.h>

#include "auth/ranger/filter.h"
#include "column/format.h"

#define BIT(name) (1U << NY_ACCESS_##name)
enum { KUDU_ACCESS_TYPES = NY_ACCESS_ALL + 1, EVERY_ACCESS = (1 << KUDU_ACCESS_TYPES) - 1 };

/* In the order of ny_access; then Ranger's names for whole categories. Each implies metadata too. */
static const struct {
    const char *name;
    uint32_t grants;
} access_types[] = {
    {"select", BIT(SELECT)},
    {"insert", BIT(INSERT)},
    {"update", BIT(UPDATE)},
    {"delete", BIT(DELETE)},
    {"alter", BIT(ALTER)},
    {"create", BIT(CREATE)},
    {"drop", BIT(DROP)},
    {"metadata", 0},
    {"all", EVERY_ACCESS},
    {"_READ", BIT(SELECT)},
    {"_UPDATE", BIT(INSERT) | BIT(UPDATE)},
    {"_DELETE", BIT(DELETE) | BIT(DROP)},
    {"_CREATE", BIT(ALTER) | BIT(CREATE)},
    {"_MANAGE", 0},
    {"_ALL", EVERY_ACCESS},
};

static const char *const mask_names[] = {
    [NY_MASK_NONE] = "MASK_NONE",
    [NY_MASK_REDACT] = "MASK",
    [NY_MASK_SHOW_LAST_4] = "MASK_SHOW_LAST_4",
    [NY_MASK_SHOW_FIRST_4] = "MASK_SHOW_FIRST_4",
    [NY_MASK_HASH] = "MASK_HASH",
    [NY_MASK_NULL] = "MASK_NULL",
    [NY_MASK_DATE_SHOW_YEAR] = "MASK_DATE_SHOW_YEAR",
};

const char *ny_access_name(ny_access access) {
    return access == NY_ACCESS_ADMIN ? "_admin" : access_types[access].name;
}

const char *ny_mask_name(ny_mask_kind mask) {
    return mask_names[mask];
}

/* The reading of one policy. The objects are sets, for its breadth. */
typedef struct {
    ny_json_reader *reader;
    const ny_item_rules *rules;
    ny_policy *policy;
    json_t *users, *groups, *access_types;
    bool is_for_everyone;
} item_reader;

void ny_note_unknown_members(ny_json_reader *reader, json_t *object, const char *known, const ny_policy *policy) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        char spaced[64];
        (void)snprintf(spaced, sizeof spaced, " %s ", key);
        if (!strstr(known, spaced))
            ny_json_note(reader, "policy %s: %s is unknown, and has no effect", ny_quote_text(policy->name).text,
                         ny_quote_text(key).text);
    }
}

/* A tag policy is for many types of service, and writes "kudu:select". NULL if the word is another type's. */
static const char *own_word(const item_reader *state, const char *word) {
    const char *colon = strchr(word, ':'), *own = ny_service_type_names[state->rules->service];
    if (!colon || !state->policy->is_for_tags) return word;
    return (size_t)(colon - word) == strlen(own) && strncmp(word, own, strlen(own)) == 0 ? colon + 1 : NULL;
}

static uint32_t grants_of(item_reader *state, const char *type) {
    for (size_t i = 0; i < NY_COUNT(access_types); i++)
        if (strcasecmp(type, access_types[i].name) == 0) return access_types[i].grants | BIT(METADATA);
    if (!ny_name_set_has(state->rules->access_types, type))
        ny_json_fail(state->reader, "%s is no access type", ny_quote_text(type).text);
    return 0;
}

static uint32_t read_accesses(item_reader *state, const json_t *object) {
    const json_t *list = ny_json_objects(state->reader, object, "accesses");
    uint32_t accesses = ny_json_flag(state->reader, object, "delegateAdmin", false) ? BIT(ADMIN) : 0;
    if (json_array_size(list) == 0 && state->policy->type != NY_ACCESS_POLICY) return BIT(SELECT);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *type = own_word(state, ny_json_string(state->reader, entry, "type"));
        if (!type || !ny_json_flag(state->reader, entry, "isAllowed", true)) continue;
        accesses |= grants_of(state, type);
        json_object_set_new(state->access_types, type, json_true());
    }
    return accesses;
}

static void read_mask(item_reader *state, const json_t *object, ny_policy_item *item) {
    const json_t *info = ny_json_member(state->reader, object, "dataMaskInfo", JSON_OBJECT);
    const char *type = own_word(state, ny_json_string(state->reader, info, "dataMaskType"));
    if (!type) {
        item->accesses = 0;
        return;
    }
    size_t kind = 0;
    while (kind < NY_COUNT(mask_names) && strcasecmp(type, mask_names[kind]) != 0) kind++;
    item->is_custom_mask = kind == NY_COUNT(mask_names) || *ny_json_string(state->reader, info, "conditionExpr");
    item->mask = item->is_custom_mask ? NY_MASK_NULL : (ny_mask_kind)kind;
    if (item->is_custom_mask)
        ny_json_note(state->reader, "policy %s: a mask of type %s cannot be enforced, so its users are refused",
                     ny_quote_text(state->policy->name).text, ny_quote_text(type).text);
}

static void read_filter(item_reader *state, const json_t *object, ny_policy_item *item) {
    const json_t *info = ny_json_member(state->reader, object, "rowFilterInfo", JSON_OBJECT);
    const json_t *text = ny_json_member(state->reader, info, "filterExpr", JSON_STRING);
    if (text) item->filter = ny_json_keep(state->reader, json_string_value(text));
    else if (json_object_size(info) && !json_object_get(info, "filterExpr"))
        ny_json_fail(state->reader, "'rowFilterInfo' has no 'filterExpr'");
    ny_arena arena = {0};
    ny_filter filter;
    ny_status status;
    if (text && ny_filter_parse(item->filter, "", &arena, &filter, &status) != NY_OK)
        ny_json_note(state->reader, "policy %s: %s, so its users are refused", ny_quote_text(state->policy->name).text,
                     status.message);
    ny_arena_free(&arena);
}

static void remember(json_t *set, ny_name_set names) {
    for (size_t i = 0; i < names.count; i++) json_object_set_new(set, names.items[i], json_true());
}

static ny_policy_item read_item(item_reader *state, json_t *object) {
    ny_json_reader *reader = state->reader;
    ny_policy_item item = {.who.users = ny_name_set_read(reader, object, "users")};
    item.who.groups = ny_name_set_read(reader, object, "groups");
    item.who.roles = ny_name_set_read(reader, object, "roles");
    item.accesses = read_accesses(state, object);
    item.is_everyone = ny_name_set_has(item.who.users, "{USER}") || ny_name_set_has(item.who.groups, "public");
    item.names_owner = ny_name_set_has(item.who.users, NY_OWNER);
    item.is_conditional = json_array_size(ny_json_objects(reader, object, "conditions")) > 0;
    if (state->policy->type == NY_MASK_POLICY) read_mask(state, object, &item);
    if (state->policy->type == NY_FILTER_POLICY) read_filter(state, object, &item);
    if (state->rules->access_types.count == 0)
        ny_note_unknown_members(reader, object,
                                " accesses users groups roles conditions delegateAdmin dataMaskInfo rowFilterInfo ",
                                state->policy);
    state->is_for_everyone |= item.is_everyone;
    remember(state->users, item.who.users);
    remember(state->groups, item.who.groups);
    return item;
}

static ny_policy_items read_list(item_reader *state, const json_t *object, const char *key) {
    const json_t *list = ny_json_objects(state->reader, object, key);
    if (json_array_size(list) == 0) return (ny_policy_items){0};
    ny_policy_item *items = ny_json_alloc(state->reader, json_array_size(list), sizeof *items);
    for (size_t i = 0; i < json_array_size(list) && !state->reader->failed; i++) {
        items[i] = read_item(state, json_array_get(list, i));
        if (state->reader->failed) ny_status_prefix(state->reader->status, "entry %zu of '%s'", i + 1, key);
    }
    return (ny_policy_items){items, json_array_size(list)};
}

static int breadth_of_items(const item_reader *state) {
    enum { POINTS = 25 };
    size_t named = json_object_size(state->users) + json_object_size(state->groups);
    size_t for_users = state->is_for_everyone || state->policy->denies_all_else ? POINTS : NY_MIN(named, POINTS);
    size_t types = state->rules->access_types.count ? state->rules->access_types.count : KUDU_ACCESS_TYPES;
    return (int)(for_users + (json_object_size(state->access_types) * POINTS * 2 + types) / (2 * types));
}

void ny_policy_read_items(ny_json_reader *reader, const json_t *object, const ny_item_rules *rules, ny_policy *policy) {
    static const struct {
        const char *key;
        ny_policy_type type;
        size_t list;
    } lists[] = {
        {"policyItems", NY_ACCESS_POLICY, NY_ALLOWS},       {"allowExceptions", NY_ACCESS_POLICY, NY_ALLOW_EXCEPTIONS},
        {"denyPolicyItems", NY_ACCESS_POLICY, NY_DENIES},   {"denyExceptions", NY_ACCESS_POLICY, NY_DENY_EXCEPTIONS},
        {"dataMaskPolicyItems", NY_MASK_POLICY, NY_ALLOWS}, {"rowFilterPolicyItems", NY_FILTER_POLICY, NY_ALLOWS},
    };
    item_reader state = {reader, rules, policy, json_object(), json_object(), json_object(), false};
    for (size_t i = 0; i < NY_COUNT(lists); i++) {
        if (lists[i].type == policy->type) policy->lists[lists[i].list] = read_list(&state, object, lists[i].key);
        else if (json_array_size(json_object_get(object, lists[i].key)))
            ny_json_fail(reader, "'%s' needs a 'policyType' of %d", lists[i].key, (int)lists[i].type);
    }
    policy->breadth += breadth_of_items(&state);
    json_decref(state.users);
    json_decref(state.groups);
    json_decref(state.access_types);
}
