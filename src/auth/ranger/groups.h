/* Users' groups, from the operating system, remembered for five minutes as in Hadoop. Any thread may call. */
#pragma once

#include "auth/ranger/names.h"

typedef struct ny_group_cache ny_group_cache;

NY_RETURNS_MEMORY ny_group_cache *ny_group_cache_create(void);
void ny_group_cache_free(ny_group_cache *cache); /* Accepts NULL. */
void ny_group_cache_clear(ny_group_cache *cache);

bool ny_group_cache_knows(ny_group_cache *cache, const char *user); /* And will for some seconds more. */
/* May wait for a directory server. An unknown user has none; if the system fails, the set is partial. */
ny_name_set ny_group_cache_get(ny_group_cache *cache, const char *user, ny_arena *arena);
