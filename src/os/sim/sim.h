/* The parts of the simulated machine. */
#pragma once

#include "os/backend.h"
#include "os/sim/tree.h"
#include "os/simulated.h"

#define NY_SIM_CAPACITY_BYTES ((uint64_t)1 << 40)

typedef struct ny_sim_pool ny_sim_pool;
typedef struct {
    ny_os os;
    ny_mutex mutex; /* Guards the rest, and the pools. Never held while a task runs. */
    ny_random random;
    uint64_t now_micros;
    int64_t wall_offset_micros;

    NY_ARRAY(ny_sim_pool *) pools;
    bool in_task;

    ny_sim_tree tree;
    uint64_t capacity_bytes;
    uint64_t change_count, sync_count, read_count;
    uint64_t cut_at_change, fail_at_change, fail_at_read; /* Values of those counts, or 0. */
    bool power_is_cut;
} ny_sim;

static inline ny_sim *ny_sim_lock(ny_os *os) {
    ny_sim *sim = (ny_sim *)os;
    ny_mutex_lock(&sim->mutex);
    return sim;
}

extern const ny_file_methods ny_sim_files;
ny_pool *ny_sim_create_pool(ny_os *os, const char *name, unsigned threads_max);
ny_pool *ny_sim_create_loop(ny_os *os, const char *name);
void ny_sim_wait(ny_condition *condition, ny_mutex *mutex);
