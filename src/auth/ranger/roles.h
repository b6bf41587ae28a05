/* Who is in which of Ranger's roles. */
#pragma once

#include "auth/ranger/names.h"

typedef struct ny_roles ny_roles;

const ny_roles *ny_roles_read(ny_json_reader *reader, const json_t *root);
/* Also through the group public, and through roles that are members of others. The set is in the arena, but borrows its
 * names. `roles` is NULL if they are not known. */
ny_name_set ny_roles_of(const ny_roles *roles, const char *user, ny_name_set groups, ny_arena *arena);
