#include "auth/ranger/policies.h"

#include <strings.h>

#include "auth/ranger/items.h"
#include "column/format.h"

const char *const ny_service_type_names[NY_SERVICE_TYPES] = {"kudu", "hive"};

enum { POLICY_TYPES = NY_FILTER_POLICY + 1 };

static const char policy_members[] =
    " id guid isEnabled createdBy updatedBy createTime updateTime version service name policyType policyPriority"
    " description resourceSignature isAuditEnabled resources additionalResources conditions policyItems"
    " denyPolicyItems allowExceptions denyExceptions dataMaskPolicyItems rowFilterPolicyItems serviceType options"
    " validitySchedules policyLabels zoneName isDenyAllElse ";

typedef struct {
    ny_json_reader *reader;
    ny_item_rules items;
    ny_resource_rules resources;
    ny_zone_memo memo;
    NY_ARRAY(ny_policy) policies;
} set_reader;

/* Ranger writes a matcher's options as strings, and its own definitions as booleans. */
static bool option_is_off(ny_json_reader *reader, const json_t *resource, const char *key) {
    const json_t *value = json_object_get(ny_json_member(reader, resource, "matcherOptions", JSON_OBJECT), key);
    return json_is_false(value) || (json_is_string(value) && strcasecmp(json_string_value(value), "false") == 0);
}

/* The definitions of masks and row filters are not looked at. Hive's turns wildcards off for them, yet Ranger honours
 * those that some access policy has too; and a mask that is written with one is meant to hide something. */
static void check_matchers(ny_json_reader *reader, const json_t *definition) {
    const json_t *list = ny_json_objects(reader, definition, "resources");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *resource = json_array_get(list, i);
        if (!option_is_off(reader, resource, "wildCard") && !option_is_off(reader, resource, "ignoreCase")) continue;
        for (size_t level = 0; level < NY_LEVELS; level++)
            if (strcmp(ny_json_string(reader, resource, "name"), ny_level_names[level]) == 0)
                ny_json_fail(reader,
                             "'serviceDef' turns off 'wildCard' or 'ignoreCase' for the %s, which is not supported",
                             ny_level_names[level]);
    }
}

static void check_service_type(set_reader *state, const char *found) {
    const char *wanted = ny_service_type_names[state->items.service];
    if (*found && strcmp(found, wanted) != 0)
        ny_json_fail(state->reader, "it is for a service of type %s, not '%s'", ny_quote_text(found).text, wanted);
}

static void read_definition(set_reader *state, const json_t *definition) {
    ny_json_reader *reader = state->reader;
    check_service_type(state, ny_json_string(reader, definition, "name"));
    check_matchers(reader, definition);
    const json_t *types = ny_json_objects(reader, definition, "accessTypes");
    const char **names = (const char **)ny_json_alloc(reader, json_array_size(types), sizeof(char *));
    for (size_t i = 0; i < json_array_size(types); i++)
        names[i] = ny_json_string(reader, json_array_get(types, i), "name");
    state->items.access_types = ny_name_set_of(names, json_array_size(types));
}

static void read_resources(set_reader *state, const json_t *object, ny_policy *policy) {
    ny_json_reader *reader = state->reader;
    const json_t *more = ny_json_objects(reader, object, "additionalResources");
    policy->resource_count = 1 + json_array_size(more);
    ny_resource *resources = ny_json_alloc(reader, policy->resource_count, sizeof *resources);
    bool is_dynamic = false;
    for (size_t i = 0; i < policy->resource_count; i++) {
        json_t *entry = i ? json_array_get(more, i - 1) : ny_json_member(reader, object, "resources", JSON_OBJECT);
        resources[i] = ny_resource_read(reader, entry, &state->resources);
        is_dynamic |= resources[i].is_dynamic;
        if (policy->type == NY_MASK_POLICY && resources[i].depth != NY_LEVELS)
            ny_json_fail(reader, "a mask needs a database, a table and a column");
        if (policy->type == NY_FILTER_POLICY && resources[i].depth != NY_LEVEL_TABLE + 1)
            ny_json_fail(reader, "a row filter needs a database and a table, and no column");
    }
    policy->resources = resources;
    policy->breadth = resources[0].breadth - 20 * is_dynamic;
}

static void read_tag_names(ny_json_reader *reader, const json_t *object, ny_policy *policy) {
    const json_t *resources = ny_json_member(reader, object, "resources", JSON_OBJECT);
    const json_t *tag = ny_json_member(reader, resources, "tag", JSON_OBJECT);
    policy->tags = ny_name_set_read(reader, tag, "values");
    policy->has_tag_pattern = policy->tags.count == 0 || ny_json_flag(reader, tag, "isExcludes", false) ||
                              json_array_size(json_object_get(object, "additionalResources"));
    for (size_t i = 0; i < policy->tags.count; i++)
        if (strpbrk(policy->tags.items[i], "*?{")) policy->has_tag_pattern = true;
}

static bool has_items(const ny_policy *policy, bool conditional_only) {
    for (size_t list = 0; list < NY_ITEM_LISTS; list++)
        for (size_t i = 0; i < policy->lists[list].count; i++) {
            const ny_policy_item *item = &policy->lists[list].items[i];
            if (item->accesses && (item->is_conditional || !conditional_only)) return true;
        }
    return false;
}

static void note_doubts(ny_json_reader *reader, const ny_policy *policy) {
    const char *doubt = NULL;
    for (size_t i = 0; i < policy->resource_count; i++)
        for (size_t level = 0; level < NY_LEVELS; level++)
            if (policy->resources[i].levels[level].has_expression) doubt = "an expression in a resource";
    if (policy->has_tag_pattern) doubt = "a pattern of tags";
    if (policy->schedules.has_unknown)
        doubt = "a schedule (its times, like 2026/01/31 23:59:59, its zone or its fields)";
    if (policy->is_conditional || has_items(policy, true)) doubt = "a condition";
    if (doubt)
        ny_json_note(reader, "policy %s: %s cannot be evaluated, so what depends on it is refused",
                     ny_quote_text(policy->name).text, doubt);
}

/* Whether it is of a type that this service is read for. */
static bool read_type(set_reader *state, const json_t *object, ny_policy *policy) {
    int64_t type = ny_json_integer(state->reader, object, "policyType", NY_ACCESS_POLICY);
    if (type < 0 || type >= POLICY_TYPES) {
        ny_json_fail(state->reader, "'policyType' must be 0 (access), 1 (mask) or 2 (row filter)");
        return false;
    }
    policy->type = (ny_policy_type)type;
    bool has_views = json_array_size(json_object_get(object, "dataMaskPolicyItems")) ||
                     json_array_size(json_object_get(object, "rowFilterPolicyItems"));
    if (state->items.service == NY_HIVE_SERVICE) return type != NY_ACCESS_POLICY || has_views;
    if (!policy->is_for_tags && (type != NY_ACCESS_POLICY || has_views))
        ny_json_fail(state->reader, "masks and row filters belong to a service of type 'hive'");
    return type == NY_ACCESS_POLICY;
}

/* `policy` comes with its name and zone. */
static void read_policy(set_reader *state, json_t *object, ny_policy policy) {
    ny_json_reader *reader = state->reader;
    if (!ny_json_flag(reader, object, "isEnabled", true) || !read_type(state, object, &policy)) return;
    if (state->items.access_types.count == 0) ny_note_unknown_members(reader, object, policy_members, &policy);
    policy.id = ny_json_integer(reader, object, "id", -1);
    policy.version = ny_json_integer(reader, object, "version", 0);
    policy.priority = ny_json_integer(reader, object, "policyPriority", 0);
    policy.is_audited = ny_json_flag(reader, object, "isAuditEnabled", true);
    policy.denies_all_else = ny_json_flag(reader, object, "isDenyAllElse", false) && policy.type == NY_ACCESS_POLICY;
    policy.is_conditional = json_array_size(ny_json_objects(reader, object, "conditions")) > 0;
    policy.schedules = ny_schedules_read(reader, object, "validitySchedules", &state->memo);
    if (policy.is_for_tags) {
        read_tag_names(reader, object, &policy);
    } else {
        check_service_type(state, ny_json_string(reader, object, "serviceType"));
        read_resources(state, object, &policy);
    }
    ny_policy_read_items(reader, object, &state->items, &policy);
    if (reader->failed) return;
    if (has_items(&policy, false) || policy.denies_all_else) note_doubts(reader, &policy);
    NY_PUSH(state->policies, policy);
}

static void read_policies(set_reader *state, const json_t *holder, const char *zone, bool is_for_tags) {
    ny_json_reader *reader = state->reader;
    if (json_array_size(json_object_get(holder, "policyDeltas")))
        ny_json_fail(reader, "it holds changes ('policyDeltas'), not all policies");
    const json_t *list = ny_json_objects(reader, holder, "policies");
    for (size_t i = 0; i < json_array_size(list) && !reader->failed; i++) {
        json_t *object = json_array_get(list, i);
        ny_policy policy = {.name = ny_json_keep(reader, ny_json_string(reader, object, "name")),
                            .zone = zone ? zone : ny_json_keep(reader, ny_json_string(reader, object, "zoneName")),
                            .is_for_tags = is_for_tags};
        read_policy(state, object, policy);
        if (reader->failed)
            ny_status_prefix(reader->status, "entry %zu of 'policies', %s", i + 1, ny_quote_text(policy.name).text);
    }
}

static void read_zones(set_reader *state, json_t *by_name, ny_policy_set *set) {
    ny_json_reader *reader = state->reader;
    ny_security_zone *zones = ny_json_alloc(reader, json_object_size(by_name), sizeof *zones);
    set->zones = zones;
    const char *name;
    json_t *object;
    json_object_foreach(by_name, name, object) {
        const json_t *list = ny_json_objects(reader, object, "resources");
        ny_resource *resources = ny_json_alloc(reader, json_array_size(list), sizeof *resources);
        ny_resource_rules rules = {.allows_other_kinds = state->items.service == NY_HIVE_SERVICE};
        for (size_t i = 0; i < json_array_size(list); i++)
            resources[i] = ny_resource_read(reader, json_array_get(list, i), &rules);
        ny_security_zone *zone = &zones[set->zone_count++];
        *zone = (ny_security_zone){ny_json_keep(reader, name), resources, json_array_size(list),
                                   ny_json_flag(reader, object, "containsAssociatedTagService", false)};
        read_policies(state, object, zone->name, false);
    }
}

/* An export names each policy's zone, but does not say what the zone covers. */
static void check_zones(ny_json_reader *reader, const ny_policy_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const ny_policy *policy = &set->policies[i];
        bool is_known = !*policy->zone || policy->is_for_tags;
        for (size_t j = 0; j < set->zone_count && !is_known; j++)
            is_known = strcmp(set->zones[j].name, policy->zone) == 0;
        if (!is_known)
            ny_json_fail(reader, "policy %s is in the zone %s, which 'securityZones' lacks",
                         ny_quote_text(policy->name).text, ny_quote_text(policy->zone).text);
    }
}

static void read_configuration(ny_json_reader *reader, const json_t *root, ny_policy_set *set) {
    const json_t *config = ny_json_member(reader, root, "serviceConfig", JSON_OBJECT);
    const struct {
        const char *key;
        ny_name_set *names;
    } lists[] = {
        {"ranger.plugin.super.users", &set->superusers.users},
        {"ranger.plugin.super.groups", &set->superusers.groups},
        {"ranger.plugin.audit.exclude.users", &set->unaudited.users},
        {"ranger.plugin.audit.exclude.groups", &set->unaudited.groups},
        {"ranger.plugin.audit.exclude.roles", &set->unaudited.roles},
    };
    for (size_t i = 0; i < NY_COUNT(lists); i++)
        *lists[i].names = ny_name_set_split(ny_json_string(reader, config, lists[i].key), reader->arena);
    const char *mode = ny_json_string(reader, root, "auditMode");
    set->audits_all = strcmp(mode, "audit-all") == 0;
    set->audits_none = strcmp(mode, "audit-none") == 0;
}

static bool can_deny(const ny_policy *policy) {
    return policy->denies_all_else || policy->lists[NY_DENIES].count > 0;
}

static int order_policies(const void *left, const void *right) {
    const ny_policy *a = left, *b = right;
    if (a->type != b->type) return (int)a->type - (int)b->type;
    /* So a deny by a tag is final, even against an override, as in Ranger. */
    bool is_by_kind = a->type == NY_ACCESS_POLICY || a->priority == b->priority;
    if (is_by_kind && a->is_for_tags != b->is_for_tags) return a->is_for_tags ? -1 : 1;
    if (a->priority != b->priority) return a->priority > b->priority ? -1 : 1;
    if (can_deny(a) != can_deny(b)) return can_deny(a) ? -1 : 1;
    bool is_by_name = a->is_for_tags && a->type != NY_ACCESS_POLICY;
    if (a->breadth != b->breadth && !is_by_name) return b->breadth - a->breadth;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

const ny_policy_set *ny_policy_set_read(ny_json_reader *reader, const json_t *root, ny_service_type type) {
    set_reader state = {.reader = reader, .items.service = type, .resources.has_owner_macro = type == NY_HIVE_SERVICE};
    ny_policy_set *set = ny_json_alloc(reader, 1, sizeof *set);
    const char *name = ny_json_string(reader, root, "serviceName");
    set->service_name = ny_json_keep(reader, *name ? name : ny_service_type_names[type]);
    const json_t *definition = ny_json_member(reader, root, "serviceDef", JSON_OBJECT);
    set->service_type_id =
        ny_json_integer(reader, definition, "id", type == NY_KUDU_SERVICE ? NY_KUDU_TYPE_ID : NY_HIVE_TYPE_ID);
    read_definition(&state, definition);
    read_configuration(reader, root, set);
    read_policies(&state, root, NULL, false);
    read_zones(&state, ny_json_member(reader, root, "securityZones", JSON_OBJECT), set);
    size_t untagged_count = state.policies.count;
    read_policies(&state, ny_json_member(reader, root, "tagPolicies", JSON_OBJECT), NULL, true);
    set->count = state.policies.count;
    set->uses_tags = set->count > untagged_count;
    if (set->count) {
        qsort(state.policies.items, set->count, sizeof(ny_policy), order_policies);
        set->policies = ny_arena_copy(reader->arena, state.policies.items, set->count * sizeof(ny_policy));
    }
    check_zones(reader, set);
    free(state.policies.items);
    ny_time_zone_free(state.memo.zone);
    return set;
}
