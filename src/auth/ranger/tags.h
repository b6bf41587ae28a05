/* Which resources carry which of Ranger's tags. */
#pragma once

#include "auth/ranger/resource.h"

typedef struct ny_tags ny_tags;

/* The types of a target's tags. `possible` includes `certain`. */
typedef struct {
    ny_name_set certain, possible;
    ny_name_set own; /* The possible ones that are on the target itself. */
} ny_tag_types;

const ny_tags *ny_tags_read(ny_json_reader *reader, const json_t *root);
/* A tag holds for all that its resource contains. The sets are in the arena, but borrow their names. `tags` is NULL if
 * they are not known. */
ny_tag_types ny_tags_of(const ny_tags *tags, const ny_target *target, ny_folded user, int64_t now_ms, ny_arena *arena);
