/* An import loads a new table under a working name: the final one, this suffix, and on a server "-" and a tag. */
#pragma once

#include "base/memory.h"

#define NY_UNFINISHED_SUFFIX "$importing"

/* The name that a table is to get, in the arena. That is `name` itself unless it is a working name. */
const char *ny_unfinished_final_name(const char *name, ny_arena *arena);
