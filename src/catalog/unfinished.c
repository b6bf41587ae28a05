#include "catalog/unfinished.h"

#include <string.h>

const char *ny_unfinished_final_name(const char *name, ny_arena *arena) {
    const char *suffix = strrchr(name, NY_UNFINISHED_SUFFIX[0]);
    if (!suffix || strncmp(suffix, NY_UNFINISHED_SUFFIX, strlen(NY_UNFINISHED_SUFFIX)) != 0) return name;
    if (suffix == name || suffix[-1] == '.') return name; /* No table could have what comes before it for a name. */
    char next = suffix[strlen(NY_UNFINISHED_SUFFIX)];
    return next == '\0' || next == '-' ? ny_arena_text(arena, name, (size_t)(suffix - name)) : name;
}
