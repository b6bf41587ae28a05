#include "os/sim/sim.h"

#define FIRST_WALL_MICROS INT64_C(1767225600000000) /* 2026-01-01 */

/* Looking at a clock takes a microsecond, so that time passes for code that never waits. */
static int64_t wall_micros(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    int64_t now = (int64_t)++sim->now_micros + sim->wall_offset_micros;
    ny_mutex_unlock(&sim->mutex);
    return now;
}

static uint64_t monotonic_micros(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t now = ++sim->now_micros;
    ny_mutex_unlock(&sim->mutex);
    return now;
}

static void random_bytes(ny_os *os, void *bytes, size_t size) {
    ny_sim *sim = ny_sim_lock(os);
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)ny_random_next(&sim->random);
    ny_mutex_unlock(&sim->mutex);
}

ny_os *ny_sim_create(uint64_t seed) {
    ny_sim *sim = NY_NEW(ny_sim);
    sim->os = (ny_os){
        .files = &ny_sim_files,
        .core_count = 2,
        .memory_bytes = 4096 * NY_MIB,
        .wall_micros = wall_micros,
        .monotonic_micros = monotonic_micros,
        .random_bytes = random_bytes,
        .create_pool = ny_sim_create_pool,
        .create_loop = ny_sim_create_loop,
        .wait = ny_sim_wait,
    };
    ny_mutex_init(&sim->mutex);
    sim->random = ny_random_seeded(seed);
    sim->wall_offset_micros = FIRST_WALL_MICROS;
    sim->capacity_bytes = NY_SIM_CAPACITY_BYTES;
    (void)ny_sim_tree_add(&sim->tree, true);
    return &sim->os;
}

void ny_sim_free(ny_os *os) {
    ny_sim *sim = (ny_sim *)os;
    if (!sim) return;
    NY_ASSERT(sim->pools.count == 0);
    free(sim->pools.items);
    ny_sim_tree_free(&sim->tree);
    ny_mutex_destroy(&sim->mutex);
    free(sim);
}

void ny_sim_jump_wall_clock(ny_os *os, int64_t micros) {
    ny_sim *sim = ny_sim_lock(os);
    sim->wall_offset_micros += micros;
    ny_mutex_unlock(&sim->mutex);
}

uint64_t ny_sim_change_count(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t count = sim->change_count;
    ny_mutex_unlock(&sim->mutex);
    return count;
}

uint64_t ny_sim_sync_count(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t count = sim->sync_count;
    ny_mutex_unlock(&sim->mutex);
    return count;
}

void ny_sim_cut_power(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->cut_at_change = sim->change_count + nth;
    if (nth == 0) sim->power_is_cut = true;
    ny_mutex_unlock(&sim->mutex);
}

bool ny_sim_power_is_cut(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    bool cut = sim->power_is_cut;
    ny_mutex_unlock(&sim->mutex);
    return cut;
}

void ny_sim_restart(ny_os *os, ny_sim_loss loss) {
    ny_sim *sim = ny_sim_lock(os);
    if (loss != NY_SIM_LOSE_NONE) ny_sim_tree_lose_power(&sim->tree, loss == NY_SIM_LOSE_SOME ? &sim->random : NULL);
    sim->power_is_cut = false;
    sim->cut_at_change = sim->fail_at_change = sim->fail_at_read = 0;
    ny_mutex_unlock(&sim->mutex);
}

void ny_sim_fail_change(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->fail_at_change = sim->change_count + nth;
    ny_mutex_unlock(&sim->mutex);
}

void ny_sim_fail_read(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->fail_at_read = sim->read_count + nth;
    ny_mutex_unlock(&sim->mutex);
}

void ny_sim_set_capacity(ny_os *os, uint64_t bytes) {
    ny_sim *sim = ny_sim_lock(os);
    sim->capacity_bytes = bytes;
    ny_mutex_unlock(&sim->mutex);
}

uint64_t ny_sim_used_bytes(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t used = ny_sim_tree_used_bytes(&sim->tree);
    ny_mutex_unlock(&sim->mutex);
    return used;
}
