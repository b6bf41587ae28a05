#include "auth/ranger/groups.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "base/hash.h"
#include "os/lock.h"
#include "os/os.h"

enum { SLOTS = 1024, LIFE_SECONDS = 300, MARGIN_SECONDS = 5, GROUPS_MAX = 65536, RECORD_BYTES_MAX = 16 << 20 };

/* A user has one slot, and takes it from whoever held it. */
typedef struct {
    ny_arena arena;
    const char *user;
    ny_name_set groups;
    uint64_t expiry_seconds;
} slot;

struct ny_group_cache {
    ny_mutex mutex;
    slot slots[SLOTS];
};

ny_group_cache *ny_group_cache_create(void) {
    ny_group_cache *cache = NY_NEW(ny_group_cache);
    ny_mutex_init(&cache->mutex);
    return cache;
}

static void empty(slot *entry) {
    ny_arena_free(&entry->arena);
    *entry = (slot){0};
}

void ny_group_cache_clear(ny_group_cache *cache) {
    ny_mutex_lock(&cache->mutex);
    for (size_t i = 0; i < SLOTS; i++)
        if (cache->slots[i].user) empty(&cache->slots[i]);
    ny_mutex_unlock(&cache->mutex);
}

void ny_group_cache_free(ny_group_cache *cache) {
    if (!cache) return;
    ny_group_cache_clear(cache);
    ny_mutex_destroy(&cache->mutex);
    free(cache);
}

/* Makes room for another try, if that is what the error asks for. */
static bool grow(ny_buffer *record, int error) {
    if (error != ERANGE || record->capacity >= RECORD_BYTES_MAX) return false;
    ny_buffer_reserve(record, 2 * record->capacity);
    return true;
}

static bool is_failure(int error) {
    return error != 0 && error != ENOENT && error != ESRCH;
}

static ny_name_set name_groups(const gid_t *ids, size_t count, ny_buffer *record, ny_arena *arena) {
    const char **names = (const char **)ny_arena_alloc(arena, (count + 1) * sizeof(char *));
    size_t named = 0;
    bool has_failed = false;
    for (size_t i = 0; i < count; i++) {
        struct group group, *found = NULL;
        int error;
        do error = getgrgid_r(ids[i], &group, (char *)record->data, record->capacity, &found);
        while (grow(record, error));
        has_failed |= is_failure(error);
        if (found) names[named++] = ny_arena_text(arena, found->gr_name, strlen(found->gr_name));
    }
    ny_name_set groups = ny_name_set_of(names, named);
    groups.is_partial = has_failed;
    return groups;
}

static ny_name_set ask_system(const char *user, ny_arena *arena) {
    ny_buffer record = {0};
    ny_buffer_reserve(&record, 4096);
    struct passwd account, *found = NULL;
    int error;
    do error = getpwnam_r(user, &account, (char *)record.data, record.capacity, &found);
    while (grow(&record, error));
    ny_name_set groups = {.is_partial = is_failure(error)};
    if (found) {
        int count = GROUPS_MAX;
        gid_t *ids = ny_alloc(GROUPS_MAX * sizeof *ids);
        if (getgrouplist(user, found->pw_gid, ids, &count) < 0) groups.is_partial = true;
        else groups = name_groups(ids, (size_t)count, &record, arena);
        free(ids);
    }
    ny_buffer_free(&record);
    return groups;
}

static uint64_t now_seconds(void) {
    return ny_os_monotonic_micros(ny_os_real()) / 1000000;
}

static slot *slot_of(ny_group_cache *cache, const char *user) {
    return &cache->slots[ny_hash(ny_slice_of(user)) % SLOTS];
}

static bool holds(const slot *entry, const char *user, uint64_t at_seconds) {
    return entry->user && at_seconds < entry->expiry_seconds && strcmp(entry->user, user) == 0;
}

bool ny_group_cache_knows(ny_group_cache *cache, const char *user) {
    ny_mutex_lock(&cache->mutex);
    bool knows = holds(slot_of(cache, user), user, now_seconds() + MARGIN_SECONDS);
    ny_mutex_unlock(&cache->mutex);
    return knows;
}

ny_name_set ny_group_cache_get(ny_group_cache *cache, const char *user, ny_arena *arena) {
    slot *entry = slot_of(cache, user);
    ny_mutex_lock(&cache->mutex);
    bool is_known = holds(entry, user, now_seconds());
    ny_name_set groups = is_known ? ny_name_set_copy(entry->groups, arena) : (ny_name_set){0};
    ny_mutex_unlock(&cache->mutex);
    if (is_known) return groups;

    groups = ask_system(user, arena);
    if (groups.is_partial) return groups;
    ny_mutex_lock(&cache->mutex);
    empty(entry);
    entry->user = ny_arena_text(&entry->arena, user, strlen(user));
    entry->groups = ny_name_set_copy(groups, &entry->arena);
    entry->expiry_seconds = now_seconds() + LIFE_SECONDS;
    ny_mutex_unlock(&cache->mutex);
    return groups;
}
