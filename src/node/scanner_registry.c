/* Keeps scanners between calls. An id holds the scanner's place in an array, and random digits that no other shares. */
#include <inttypes.h>
#include <stdio.h>

#include "column/format.h"
#include "node/scanner_state.h"
#include "runtime/log.h"

enum { PLACE_DIGITS = 8, SWEEP_MS = 250, MICROS_PER_MS = 1000 };
enum { IDLE_MS = 5000 }; /* Unread for this long, a scanner may have to make room, even if it is kept alive. */
#define LIFETIME_MS_MAX (UINT64_C(1) << 40)

static void remove_locked(ny_scanner_registry *registry, ny_scanner *scanner) {
    registry->places.items[scanner->place] = NULL;
    NY_PUSH(registry->free_places, scanner->place);
}

void ny_scanner_unregister(ny_scanner *scanner) {
    ny_scanner_registry *registry = &scanner->node->scanners;
    ny_mutex_lock(&registry->mutex);
    remove_locked(registry, scanner);
    ny_mutex_unlock(&registry->mutex);
}

void ny_scanner_enlist(ny_scanner *scanner) {
    ny_scanner_registry *registry = &scanner->node->scanners;
    ny_mutex_lock(&registry->mutex);
    LIST_INSERT_HEAD(&registry->open, scanner, link);
    ny_mutex_unlock(&registry->mutex);
}

void ny_scanner_delist(ny_scanner *scanner) {
    ny_scanner_registry *registry = &scanner->node->scanners;
    ny_mutex_lock(&registry->mutex);
    LIST_REMOVE(scanner, link);
    if (scanner->is_dismissed) ny_condition_wake_all(&registry->closed);
    ny_mutex_unlock(&registry->mutex);
}

/* Dismisses the tablet's scanners. Returns one of them, parked if any is, or NULL. */
static ny_scanner *dismiss_all_locked(ny_scanner_registry *registry, const ny_id *tablet_id) {
    ny_scanner *found = NULL;
    for (ny_scanner *scanner = LIST_FIRST(&registry->open); scanner; scanner = LIST_NEXT(scanner, link)) {
        if (!ny_id_equal(&scanner->tablet_id, tablet_id)) continue;
        scanner->is_dismissed = true;
        if (!found || scanner->is_parked) found = scanner;
    }
    return found;
}

void ny_scanners_evict(ny_node *node, const ny_id *tablet_id) {
    ny_scanner_registry *registry = &node->scanners;
    ny_mutex_lock(&registry->mutex);
    for (ny_scanner *scanner; (scanner = dismiss_all_locked(registry, tablet_id));) {
        if (!scanner->is_parked) {
            ny_condition_wait(&registry->closed, &registry->mutex);
            continue;
        }
        scanner->is_parked = false;
        ny_mutex_unlock(&registry->mutex);
        ny_scanner_close(scanner);
        ny_mutex_lock(&registry->mutex);
    }
    ny_mutex_unlock(&registry->mutex);
}

/* Closes the parked scanners whose time is up at `now`. */
static void close_expired(ny_scanner_registry *registry, uint64_t now) {
    NY_ARRAY(ny_scanner *) expired = {0};
    ny_mutex_lock(&registry->mutex);
    for (size_t i = 0; i < registry->places.count; i++) {
        ny_scanner *scanner = registry->places.items[i];
        if (!scanner || !scanner->is_parked || scanner->expires_micros > now) continue;
        scanner->is_parked = false;
        scanner->is_dismissed = true;
        NY_PUSH(expired, scanner);
    }
    ny_mutex_unlock(&registry->mutex);
    for (size_t i = 0; i < expired.count; i++) ny_scanner_close(expired.items[i]);
    free((void *)expired.items);
}

static void sweep(void *context) {
    ny_node *node = context;
    ny_scanner_registry *registry = &node->scanners;
    close_expired(registry, ny_os_monotonic_micros(node->os));
    ny_mutex_lock(&registry->mutex);
    registry->is_sweeping = registry->places.count > registry->free_places.count;
    if (registry->is_sweeping) ny_timer_start(registry->timer, SWEEP_MS);
    ny_mutex_unlock(&registry->mutex);
}

void ny_scanners_start(ny_node *node) {
    ny_scanner_registry *registry = &node->scanners;
    ny_mutex_init(&registry->mutex);
    ny_condition_init(&registry->closed, node->os);
    registry->budget.name = "scanners";
    registry->budget.limit_bytes = node->plan.query_bytes / 2;
    registry->timer = ny_timer_create(node->timer_loop, sweep, node);
}

void ny_scanners_finish(ny_node *node) {
    ny_scanner_registry *registry = &node->scanners;
    close_expired(registry, UINT64_MAX);
    ny_condition_destroy(&registry->closed);
    ny_mutex_destroy(&registry->mutex);
    free((void *)registry->places.items);
    free(registry->free_places.items);
}

size_t ny_node_scanner_count(ny_node *node) {
    ny_scanner_registry *registry = &node->scanners;
    ny_mutex_lock(&registry->mutex);
    size_t count = registry->places.count - registry->free_places.count;
    ny_mutex_unlock(&registry->mutex);
    return count;
}

/* What one client may fill by opening scanners. The rest is for the others. */
static size_t share_bytes(const ny_scanner_registry *registry) {
    return registry->budget.limit_bytes / 4 * 3;
}

static size_t held_bytes(ny_scanner_registry *registry, uint64_t client) {
    size_t bytes = 0;
    ny_mutex_lock(&registry->mutex);
    for (size_t i = 0; i < registry->places.count; i++) {
        const ny_scanner *scanner = registry->places.items[i];
        if (scanner && scanner->client == client) bytes += scanner->parked_bytes;
    }
    ny_mutex_unlock(&registry->mutex);
    return bytes;
}

static bool is_idle(const ny_scanner *scanner) {
    return ny_os_monotonic_micros(scanner->node->os) - scanner->parked_micros >= (uint64_t)IDLE_MS * MICROS_PER_MS;
}

static ny_scanner *idler_of(ny_scanner *idlest, ny_scanner *other) {
    return other && other->is_parked && (!idlest || other->parked_micros < idlest->parked_micros) ? other : idlest;
}

/* Unlocks the registry. False if there is no scanner. */
static bool unlock_and_expire(ny_scanner_registry *registry, ny_scanner *scanner) {
    if (scanner) {
        scanner->is_parked = false;
        scanner->is_dismissed = true;
    }
    ny_mutex_unlock(&registry->mutex);
    if (!scanner) return false;
    ny_log(NY_LOG_INFO, "scanner %s of user %s expires early, to make room for others", scanner->id.text,
           ny_quote_text(scanner->user).text);
    ny_scanner_close(scanner);
    return true;
}

bool ny_scanners_expire_idlest(ny_node *node) {
    ny_scanner_registry *registry = &node->scanners;
    ny_scanner *idlest = NULL;
    ny_mutex_lock(&registry->mutex);
    for (size_t i = 0; i < registry->places.count; i++) idlest = idler_of(idlest, registry->places.items[i]);
    return unlock_and_expire(registry, idlest && is_idle(idlest) ? idlest : NULL);
}

static int compare_clients(const void *left, const void *right) {
    uint64_t a = (*(ny_scanner *const *)left)->client, b = (*(ny_scanner *const *)right)->client;
    return (a > b) - (a < b);
}

/* Expires the longest-idle scanner of the client that holds the most, of those that hold more than `least_bytes`. A
 * client that is reading all its scanners keeps them, unless they have grown beyond its share. */
static bool expire_of_largest_holder(ny_scanner_registry *registry, size_t least_bytes) {
    NY_ARRAY(ny_scanner *) all = {0};
    ny_scanner *chosen = NULL;
    ny_mutex_lock(&registry->mutex);
    for (size_t i = 0; i < registry->places.count; i++)
        if (registry->places.items[i]) NY_PUSH(all, registry->places.items[i]);
    if (all.count > 1) qsort((void *)all.items, all.count, sizeof(ny_scanner *), compare_clients);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        ny_scanner *idlest = NULL;
        size_t bytes = 0;
        for (; end < all.count && all.items[end]->client == all.items[first]->client; end++) {
            bytes += all.items[end]->parked_bytes;
            idlest = idler_of(idlest, all.items[end]);
        }
        bool has_too_many = bytes > share_bytes(registry) && end - first > 1;
        if (!idlest || bytes <= least_bytes || !(has_too_many || is_idle(idlest))) continue;
        chosen = idlest;
        least_bytes = bytes;
    }
    free((void *)all.items);
    return unlock_and_expire(registry, chosen);
}

ny_code ny_scanners_admit(ny_node *node, uint64_t client, size_t bytes, ny_status *status) {
    ny_scanner_registry *registry = &node->scanners;
    bool is_tight = atomic_load(&registry->budget.used_bytes) + bytes > share_bytes(registry);
    size_t held = is_tight ? held_bytes(registry, client) : 0;
    if (held > 0 && held + bytes > share_bytes(registry))
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "this client's open scanners hold its whole share of %zu bytes",
                       share_bytes(registry));
    while (ny_budget_admit(&registry->budget, bytes, status) != NY_OK)
        if (!expire_of_largest_holder(registry, held)) return status->code;
    return NY_OK;
}

static void add_locked(ny_scanner_registry *registry, ny_scanner *scanner, const uint32_t random[3]) {
    if (registry->free_places.count == 0) {
        NY_PUSH(registry->free_places, (uint32_t)registry->places.count);
        NY_PUSH(registry->places, NULL);
    }
    scanner->place = registry->free_places.items[--registry->free_places.count];
    registry->places.items[scanner->place] = scanner;
    (void)snprintf(scanner->id.text, sizeof scanner->id.text, "%08" PRIx32 "%08" PRIx32 "%08" PRIx32 "%08" PRIx32,
                   scanner->place, random[0], random[1], random[2]);
    if (!registry->is_sweeping) ny_timer_start(registry->timer, SWEEP_MS);
    registry->is_sweeping = true;
}

static void renew_locked(ny_scanner *scanner, uint64_t lifetime_ms) {
    scanner->expires_micros =
        ny_os_monotonic_micros(scanner->node->os) + NY_MIN(lifetime_ms, LIFETIME_MS_MAX) * MICROS_PER_MS;
}

ny_id ny_scanner_park(ny_scanner *scanner, const char *user, uint64_t lifetime_ms) {
    ny_scanner_registry *registry = &scanner->node->scanners;
    ny_scanner_count_memory(scanner);
    uint32_t random[3] = {0};
    bool is_new = !scanner->user;
    if (is_new) {
        scanner->user = ny_strdup(user);
        ny_os_random_bytes(scanner->node->os, random, sizeof random);
    }
    ny_mutex_lock(&registry->mutex);
    if (is_new) add_locked(registry, scanner, random);
    ny_id id = scanner->id;
    bool is_dismissed = scanner->is_dismissed;
    scanner->is_parked = !is_dismissed;
    scanner->call_number++;
    scanner->parked_micros = ny_os_monotonic_micros(scanner->node->os);
    scanner->parked_bytes = scanner->charged_bytes;
    renew_locked(scanner, lifetime_ms);
    ny_mutex_unlock(&registry->mutex);
    if (is_dismissed) ny_scanner_close(scanner);
    return id;
}

static ny_scanner *find_locked(const ny_node *node, ny_slice id) {
    const ny_scanner_registry *registry = &node->scanners;
    if (id.size != NY_ID_CHARS) return NULL;
    char digits[PLACE_DIGITS + 1] = {0};
    size_t place = strtoul(memcpy(digits, id.data, PLACE_DIGITS), NULL, 16);
    ny_scanner *scanner = place < registry->places.count ? registry->places.items[place] : NULL;
    if (!scanner || scanner->is_dismissed || memcmp(scanner->id.text, id.data, id.size) != 0) return NULL;
    return scanner->is_parked && scanner->expires_micros <= ny_os_monotonic_micros(node->os) ? NULL : scanner;
}

static ny_code find_own_locked(const ny_node *node, ny_slice id, const char *user, ny_scanner **out,
                               ny_status *status) {
    *out = find_locked(node, id);
    if (!*out) return ny_fail(status, NY_NOT_FOUND, "Scanner %s not found (it may have expired)", ny_quote(id).text);
    if (strcmp((*out)->user, user) == 0) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "scanner %s belongs to another user", (*out)->id.text);
}

ny_code ny_scanner_resume(ny_node *node, ny_slice id, const char *user, uint32_t call_number, ny_scanner **out,
                          ny_status *status) {
    ny_scanner *scanner = *out = NULL;
    ny_mutex_lock(&node->scanners.mutex);
    ny_code code = find_own_locked(node, id, user, &scanner, status);
    if (code == NY_OK && !scanner->is_parked)
        code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "scanner %s is busy with another call", scanner->id.text);
    if (code == NY_OK) scanner->is_parked = false;
    ny_mutex_unlock(&node->scanners.mutex);
    if (code != NY_OK) return code;
    if (call_number == scanner->call_number || NY_PLANTED("ignore_call_numbers")) {
        *out = scanner;
        return NY_OK;
    }
    code = ny_fail(status, NY_INVALID_ARGUMENT, "Invalid call sequence ID in scan request: %u, where %u was expected",
                   call_number, scanner->call_number);
    ny_scanner_close(scanner);
    return code;
}

ny_code ny_scanner_keep_alive(ny_node *node, ny_slice id, const char *user, uint64_t lifetime_ms, ny_status *status) {
    ny_scanner *scanner = NULL;
    ny_mutex_lock(&node->scanners.mutex);
    ny_code code = find_own_locked(node, id, user, &scanner, status);
    if (code == NY_OK) renew_locked(scanner, lifetime_ms);
    ny_mutex_unlock(&node->scanners.mutex);
    return code;
}

ny_code ny_scanner_dismiss(ny_node *node, ny_slice id, const char *user, ny_status *status) {
    ny_scanner *scanner = NULL;
    ny_mutex_lock(&node->scanners.mutex);
    ny_code code = find_own_locked(node, id, user, &scanner, status);
    bool is_ours_to_close = code == NY_OK && scanner->is_parked;
    if (code == NY_OK) {
        scanner->is_dismissed = true;
        scanner->is_parked = false;
    }
    ny_mutex_unlock(&node->scanners.mutex);
    if (is_ours_to_close) ny_scanner_close(scanner);
    return code;
}
