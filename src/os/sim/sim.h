/* The parts of the simulated machine. */
#pragma once

#include "os/backend.h"
#include "os/sim/tree.h"
#include "os/simulated.h"

#define NY_SIM_CAPACITY_BYTES ((uint64_t)1 << 40)

typedef struct ny_sim_pool ny_sim_pool;
typedef struct ny_sim_thread ny_sim_thread;
typedef struct ny_sim_wire ny_sim_wire;

typedef struct {
    ny_os os;
    ny_sim_network *network;
    ny_sim_wire *wire; /* NULL on a lone machine. */
    int64_t wall_offset_micros;
    bool is_paused;

    ny_sim_tree tree;
    uint64_t capacity_bytes;
    uint32_t sync_micros_max;
    struct {
        const char *prefix;
        uint64_t bytes_per_second;
    } slow_disks[2];
    size_t slow_disk_count;
    uint64_t change_count, sync_count, read_count, restart_count;
    uint64_t cut_at_change, fail_at_change, fail_at_read; /* Values of those counts, or 0. */
    const char *broken_directory;
    bool power_is_cut, is_killed;
} ny_sim;

/* Something that the simulator itself does at a time, outside any task. */
typedef struct {
    uint64_t at_micros, order;
    ny_task task;
} ny_sim_alarm;

struct ny_sim_network {
    bool is_lone_machine; /* Then any thread may call. */
    ny_mutex mutex;       /* Then guards the rest, the machine and the pools. Never held while a task runs. */
    ny_random random;
    uint64_t now_micros;
    NY_ARRAY(ny_sim *) machines;
    ny_sim_weather weather;
    ny_sim_totals totals;
    bool is_ending;

    NY_ARRAY(ny_sim_pool *) pools;
    uint64_t no_timer_before_micros;
    NY_ARRAY(ny_sim_alarm) alarms; /* A heap, soonest first. */
    uint64_t alarm_count;
    bool in_task;
    NY_ARRAY(ny_sim_thread *) spare_threads, ready_threads, waiting_threads;
};

static inline ny_sim *ny_sim_lock(ny_os *os) {
    ny_sim *sim = (ny_sim *)os;
    if (sim->network->is_lone_machine) ny_mutex_lock(&sim->network->mutex);
    return sim;
}
static inline void ny_sim_unlock(ny_sim *sim) {
    if (sim->network->is_lone_machine) ny_mutex_unlock(&sim->network->mutex);
}
static inline void ny_sim_digest(ny_sim_network *network, uint64_t value) {
    ny_random mixer = {network->totals.digest ^ value};
    network->totals.digest = ny_random_next(&mixer);
}

extern const ny_file_methods ny_sim_files;

ny_pool *ny_sim_create_pool(ny_os *os, const char *name, unsigned threads_max);
ny_pool *ny_sim_create_loop(ny_os *os, const char *name);
void ny_sim_wait(ny_condition *condition, ny_mutex *mutex);
void ny_sim_wake(ny_condition *condition);
/* Alarms for one time ring in the order in which they were set. */
void ny_sim_set_alarm(ny_sim_network *network, uint64_t at_micros, ny_task_fn *ring, void *context);
void ny_sim_ring_all_alarms(ny_sim_network *network);
void ny_sim_free_scheduler(ny_sim_network *network);

void ny_sim_plug_in(ny_sim *sim, const char *host);
void ny_sim_free_wires(ny_sim_network *network);
