/* Finds the roots that fail without an error: those that vanish under open files, and those that hang. Time is counted
 * in ticks that have happened, so a process that was itself stopped blames no disk. */
#include <errno.h>

#include "node/internal.h"

enum { PROBE_TICKS = 4 };

struct ny_root_watch {
    ny_root *root;
    ny_wal *wal;
    atomic_bool is_probing;
    bool has_hung;
    uint64_t ticks; /* Since the last probe began. */
};

static void probe(void *context) {
    ny_root_watch *watch = context;
    ny_root_probe(watch->root);
    watch->is_probing = false;
}

static ny_status describe_hang(const ny_root *root) {
    ny_status status;
    ny_status_set(&status, NY_IO_ERROR, "%s has not answered within --fs_stall_timeout_ms", ny_root_path(root));
    status.posix_code = ETIMEDOUT;
    return status;
}

static void abandon_log(void *context) {
    const ny_root_watch *watch = context;
    ny_status why = describe_hang(watch->root);
    ny_wal_abandon(watch->wal, &why);
}

void ny_root_watch_start(ny_node *node) {
    size_t count = ny_disk_root_count(node->disk);
    if (count == 1) return;
    ny_root_watch *watches = node->roots.watches = NY_NEW_ARRAY(ny_root_watch, count);
    for (size_t i = 0; i < count; i++) watches[i].root = ny_disk_root(node->disk, i);
    for (size_t i = 0; i < node->env.log_count; i++)
        watches[ny_root_number(node->env.logs[i].root)].wal = node->env.logs[i].wal;
    node->roots.probers = ny_pool_create(node->os, "probe", (unsigned)count);
}

static void tick(ny_node *node, ny_root_watch *watch, uint64_t ticks_max) {
    uint64_t stalled_ticks = watch->wal ? ny_wal_count_stall(watch->wal) : 0;
    watch->has_hung = watch->has_hung || stalled_ticks >= ticks_max;
    /* Again and again, for whatever has been appended since. */
    if (watch->has_hung && stalled_ticks > 0) ny_pool_post(node->roots.failer, abandon_log, watch);
    if (ny_root_get_state(watch->root) == NY_ROOT_FAILED) return;
    watch->ticks++;
    if (watch->is_probing && watch->ticks > ticks_max) {
        ny_status why = describe_hang(watch->root);
        ny_root_fail(watch->root, &why);
    } else if (!watch->is_probing && watch->ticks >= PROBE_TICKS) {
        watch->ticks = 0;
        watch->is_probing = true;
        ny_pool_post(node->roots.probers, probe, watch);
    }
}

void ny_root_watch_tick_locked(ny_node *node, uint64_t tick_ms) {
    uint64_t limit_ms = node->roots.stall_ms;
    uint64_t ticks_max = limit_ms == 0 ? UINT64_MAX : (limit_ms + tick_ms - 1) / tick_ms;
    for (size_t i = 0; node->roots.watches && i < ny_disk_root_count(node->disk); i++)
        tick(node, &node->roots.watches[i], ticks_max);
}

void ny_node_limit_stalls(ny_node *node, uint64_t stall_ms) {
    node->roots.stall_ms = stall_ms;
}
