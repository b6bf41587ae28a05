/* The databases, tables and columns that a policy, a zone or a tag is about. Case does not matter. */
#pragma once

#include "auth/ranger/names.h"

enum { NY_LEVEL_DATABASE, NY_LEVEL_TABLE, NY_LEVEL_COLUMN, NY_LEVELS };
extern const char *const ny_level_names[NY_LEVELS];

/* Characters in one case; in a pattern, also the marks of its wildcards. */
typedef struct {
    const uint32_t *chars;
    size_t count;
} ny_folded;
ny_folded ny_fold(const char *text, ny_arena *arena);

/* What is asked about. */
typedef struct {
    ny_folded names[NY_LEVELS];
    unsigned depth; /* How many there are: 1 for a database. */
} ny_target;

typedef struct {
    const ny_folded *patterns;
    size_t pattern_count; /* None is every name. */
    bool is_excludes;
    bool has_expression; /* Another pattern holds a ${{script}}. */
} ny_resource_level;

typedef struct {
    ny_resource_level levels[NY_LEVELS];
    unsigned depth;  /* 0 if it is something else of Hive's, such as a URL. */
    int breadth;     /* Ranger's measure, by which it orders policies. */
    bool is_dynamic; /* It depends on who asks. */
} ny_resource;

typedef struct {
    bool has_owner_macro; /* {OWNER} stands for a name, as it does for Hive. For Kudu it is plain text. */
    bool allows_other_kinds;
} ny_resource_rules;

/* Each level is {"values": [...], "isExcludes": ...} or, as in zones, only the list. */
ny_resource ny_resource_read(ny_json_reader *reader, json_t *object, const ny_resource_rules *rules);

typedef enum {
    NY_IS_TARGET, /* The resource is the target, or goes on from it with nothing but *. */
    NY_IS_ABOVE,  /* It holds the target. */
    NY_IS_BELOW,  /* It is a part of the target. */
} ny_relation;
/* Whether the two are related at all, and if so how. `user` is what {USER} stands for. */
ny_truth ny_resource_relate(const ny_resource *resource, const ny_target *target, ny_folded user, ny_relation *how);
