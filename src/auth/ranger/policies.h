/* The policies of one Ranger service, as they are held in memory. */
#pragma once

#include "auth/ranger/resource.h"
#include "auth/ranger/schedule.h"
#include "auth/ranger/terms.h"

#define NY_OWNER "{OWNER}"

/* Of a service of type kudu, Nyala reads the access policies; of one of type hive, the masks and row filters. */
typedef enum { NY_KUDU_SERVICE, NY_HIVE_SERVICE, NY_SERVICE_TYPES } ny_service_type;
enum { NY_KUDU_TYPE_ID = 105, NY_HIVE_TYPE_ID = 3 }; /* In Ranger's own definitions. */
extern const char *const ny_service_type_names[NY_SERVICE_TYPES];

typedef enum { NY_ACCESS_POLICY, NY_MASK_POLICY, NY_FILTER_POLICY } ny_policy_type; /* Ranger's numbers. */

typedef struct {
    ny_name_set users, groups, roles;
} ny_principals;

typedef struct {
    ny_principals who;
    uint32_t accesses; /* A bit for each ny_access, with those that they imply. */
    bool is_everyone, names_owner;
    bool is_conditional;
    bool is_custom_mask; /* Or of an unknown type, or for some rows only. */
    ny_mask_kind mask;
    const char *filter; /* NULL leaves the choice to later policies; an empty one passes all rows. */
} ny_policy_item;

typedef struct {
    const ny_policy_item *items;
    size_t count;
} ny_policy_items;

/* Masks and row filters are in NY_ALLOWS. */
enum { NY_ALLOWS, NY_ALLOW_EXCEPTIONS, NY_DENIES, NY_DENY_EXCEPTIONS, NY_ITEM_LISTS };

typedef struct {
    int64_t id, version, priority;
    const char *name;
    ny_policy_type type;
    const ny_resource *resources; /* Any of them. None for a tag policy. */
    size_t resource_count;
    bool is_for_tags;
    ny_name_set tags;
    bool has_tag_pattern;
    const char *zone; /* Empty for none. */
    ny_schedules schedules;
    bool is_conditional, is_audited, denies_all_else;
    ny_policy_items lists[NY_ITEM_LISTS];
    int breadth; /* Of policies that are otherwise equal, Ranger tries the broadest first. */
} ny_policy;

typedef struct {
    const char *name;
    const ny_resource *resources;
    size_t resource_count;
    bool has_tag_policies;
} ny_security_zone;

typedef struct {
    const char *service_name;
    int64_t service_type_id;
    const ny_policy *policies; /* The enabled ones of all zones, in the order in which they are tried. */
    size_t count;
    const ny_security_zone *zones;
    size_t zone_count;
    bool uses_tags, audits_all, audits_none;
    ny_principals superusers, unaudited;
} ny_policy_set;

const ny_policy_set *ny_policy_set_read(ny_json_reader *reader, const json_t *root, ny_service_type type);

const char *ny_access_name(ny_access access);
const char *ny_mask_name(ny_mask_kind mask);
