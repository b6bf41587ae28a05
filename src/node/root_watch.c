/* Finds the roots that fail without an error: those that vanish under open files, and those that hang. Time is counted
 * in ticks that have happened, so a process that was itself stopped blames no disk. */
#include <errno.h>

#include "disk/probe.h"
#include "node/internal.h"
#include "node/measure.h"
#include "os/widen.h"

enum { PROBE_TICKS = 4 };

struct ny_root_watch {
    ny_root *root;
    ny_wal *wal;
    ny_os *os;
    _Atomic uint64_t probe_start_micros, last_probe_micros; /* When the latest began, and what the last has taken. */
    atomic_bool is_probing;
    bool has_hung;
    bool has_jobs;          /* At this tick. */
    bool probes_writing;    /* Only under jobs, so that an idle disk may sleep. */
    unsigned added_threads; /* In place of those that its jobs hold. */
    uint64_t ticks;         /* Since the last probe began. */
};

static void probe(void *context) {
    ny_root_watch *watch = context;
    ny_root_probe(watch->root);
    if (watch->probes_writing) ny_root_probe_writing(watch->root);
    watch->last_probe_micros = ny_os_monotonic_micros(watch->os) - watch->probe_start_micros;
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
    for (size_t i = 0; i < count; i++) {
        watches[i].root = ny_disk_root(node->disk, i);
        watches[i].os = node->os;
    }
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
        watch->probes_writing = watch->has_jobs;
        watch->probe_start_micros = ny_os_monotonic_micros(node->os);
        watch->is_probing = true;
        ny_pool_post(node->roots.probers, probe, watch);
    }
}

/* A job on a root that has failed may hold its thread for good, so the other roots get one in its place. */
static void watch_job(ny_node *node, ny_slot *slot) {
    if (slot->running == NY_STEP_NONE || slot->running == NY_STEP_EXPIRE || slot->is_written_off) return;
    ny_root_watch *watch = &node->roots.watches[ny_root_number(slot->place.data)];
    watch->has_jobs = true;
    if (ny_root_get_state(watch->root) != NY_ROOT_FAILED) return;
    ny_upkeep_write_off_locked(slot);
    if (watch->added_threads == node->plan.job_count) return;
    watch->added_threads++;
    ny_pool_widen(node->env.job_threads, 1);
}

void ny_root_watch_tick_locked(ny_node *node, uint64_t tick_ms) {
    uint64_t limit_ms = node->roots.stall_ms;
    uint64_t ticks_max = limit_ms == 0 ? UINT64_MAX : (limit_ms + tick_ms - 1) / tick_ms;
    if (!node->roots.watches) return;
    for (size_t i = 0; node->running_count > 0 && i < node->slots.count; i++) watch_job(node, node->slots.items[i]);
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++) {
        tick(node, &node->roots.watches[i], ticks_max);
        node->roots.watches[i].has_jobs = false;
    }
}

uint64_t ny_node_probe_micros(const ny_node *node, const ny_root *root) {
    if (!node->roots.watches) return 0;
    const ny_root_watch *watch = &node->roots.watches[ny_root_number(root)];
    uint64_t last_micros = watch->last_probe_micros;
    if (!watch->is_probing) return last_micros;
    uint64_t start_micros = watch->probe_start_micros, now_micros = ny_os_monotonic_micros(node->os);
    return NY_MAX(last_micros, now_micros - start_micros);
}

void ny_node_limit_stalls(ny_node *node, uint64_t stall_ms) {
    node->roots.stall_ms = stall_ms;
}
