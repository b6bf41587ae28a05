#include "os/sim/sim.h"

#define FIRST_WALL_MICROS INT64_C(1767225600000000) /* 2026-01-01 */

/* Looking at a clock takes a microsecond, so that time passes for code that never waits. */
static int64_t wall_micros(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    int64_t now = (int64_t)++sim->network->now_micros + sim->wall_offset_micros;
    ny_sim_unlock(sim);
    return now;
}

static uint64_t monotonic_micros(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t now = ++sim->network->now_micros;
    ny_sim_unlock(sim);
    return now;
}

static void random_bytes(ny_os *os, void *bytes, size_t size) {
    ny_sim *sim = ny_sim_lock(os);
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)ny_random_next(&sim->network->random);
    ny_sim_unlock(sim);
}

static ny_sim *add_machine(ny_sim_network *network) {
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
        .wake = ny_sim_wake,
    };
    sim->network = network;
    sim->wall_offset_micros = FIRST_WALL_MICROS;
    sim->capacity_bytes = NY_SIM_CAPACITY_BYTES;
    (void)ny_sim_tree_add(&sim->tree, true);
    NY_PUSH(network->machines, sim);
    return sim;
}

ny_sim_network *ny_sim_network_create(uint64_t seed) {
    ny_sim_network *network = NY_NEW(ny_sim_network);
    ny_mutex_init(&network->mutex);
    network->random = ny_random_seeded(seed);
    network->weather = (ny_sim_weather){.delay_micros = 100, .jitter_micros = 200, .notice_ms_max = 100};
    return network;
}

void ny_sim_network_free(ny_sim_network *network) {
    if (!network) return;
    ny_sim_free_wires(network);
    ny_sim_free_scheduler(network);
    for (size_t i = 0; i < network->machines.count; i++) {
        ny_sim_tree_free(&network->machines.items[i]->tree);
        free(network->machines.items[i]);
    }
    free(network->machines.items);
    ny_mutex_destroy(&network->mutex);
    free(network);
}

ny_os *ny_sim_add_machine(ny_sim_network *network, const char *host) {
    ny_sim *sim = add_machine(network);
    ny_sim_plug_in(sim, host);
    return &sim->os;
}

ny_os *ny_sim_create(uint64_t seed) {
    ny_sim_network *network = ny_sim_network_create(seed);
    network->is_lone_machine = true;
    return &add_machine(network)->os;
}

void ny_sim_free(ny_os *os) {
    if (!os) return;
    ny_sim_network *network = ((ny_sim *)os)->network;
    NY_ASSERT(network->is_lone_machine);
    ny_sim_network_free(network);
}

ny_sim_totals ny_sim_network_totals(const ny_sim_network *network) {
    ny_sim_totals totals = network->totals;
    totals.now_micros = network->now_micros;
    return totals;
}

void ny_sim_set_sync_time(ny_os *os, uint32_t micros_max) {
    ((ny_sim *)os)->sync_micros_max = micros_max;
}

void ny_sim_set_bandwidth(ny_os *os, const char *prefix, uint64_t bytes_per_second) {
    ny_sim *sim = (ny_sim *)os;
    NY_ASSERT(sim->slow_disk_count < NY_COUNT(sim->slow_disks));
    sim->slow_disks[sim->slow_disk_count].prefix = prefix;
    sim->slow_disks[sim->slow_disk_count++].bytes_per_second = bytes_per_second;
}

void ny_sim_jump_wall_clock(ny_os *os, int64_t micros) {
    ny_sim *sim = ny_sim_lock(os);
    sim->wall_offset_micros += micros;
    ny_sim_unlock(sim);
}

uint64_t ny_sim_change_count(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t count = sim->change_count;
    ny_sim_unlock(sim);
    return count;
}

uint64_t ny_sim_sync_count(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t count = sim->sync_count;
    ny_sim_unlock(sim);
    return count;
}

void ny_sim_cut_power(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->cut_at_change = sim->change_count + nth;
    if (nth == 0) sim->power_is_cut = true;
    ny_sim_unlock(sim);
}

bool ny_sim_power_is_cut(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    bool cut = sim->power_is_cut;
    ny_sim_unlock(sim);
    return cut;
}

void ny_sim_restart(ny_os *os, ny_sim_loss loss) {
    ny_sim *sim = ny_sim_lock(os);
    if (loss != NY_SIM_LOSE_NONE)
        ny_sim_tree_lose_power(&sim->tree, loss == NY_SIM_LOSE_SOME ? &sim->network->random : NULL);
    sim->power_is_cut = sim->is_killed = false;
    sim->restart_count++;
    sim->cut_at_change = sim->fail_at_change = sim->fail_at_read = 0;
    ny_sim_unlock(sim);
}

void ny_sim_fail_change(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->fail_at_change = sim->change_count + nth;
    ny_sim_unlock(sim);
}

void ny_sim_fail_read(ny_os *os, uint64_t nth) {
    ny_sim *sim = ny_sim_lock(os);
    sim->fail_at_read = sim->read_count + nth;
    ny_sim_unlock(sim);
}

void ny_sim_set_capacity(ny_os *os, uint64_t bytes) {
    ny_sim *sim = ny_sim_lock(os);
    sim->capacity_bytes = bytes;
    ny_sim_unlock(sim);
}

uint64_t ny_sim_used_bytes(ny_os *os) {
    ny_sim *sim = ny_sim_lock(os);
    uint64_t used = ny_sim_tree_used_bytes(&sim->tree);
    ny_sim_unlock(sim);
    return used;
}
