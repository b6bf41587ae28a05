/* A machine in memory: one seed, one run. Any thread may use its files and clocks. Its tasks run in an order that the
 * seed picks, on the one thread that waits (wait.h) or calls ny_sim_run. */
#pragma once

#include "os/os.h"

ny_os *ny_sim_create(uint64_t seed); /* Starts with an empty directory "/". */
void ny_sim_free(ny_os *sim);        /* Its files are closed, and its pools and queues freed. */

/* Runs tasks and timers until `duration_ms` of simulated time have passed and no task is ready. */
void ny_sim_run(ny_os *sim, uint64_t duration_ms);
void ny_sim_jump_wall_clock(ny_os *sim, int64_t micros);

/* A change is a write, sync, resize, create, rename or remove. Count those of a clean run, then fault each in turn. */
uint64_t ny_sim_change_count(ny_os *sim);
uint64_t ny_sim_sync_count(ny_os *sim);

/* The power fails during the `nth` change from now (1 is the next), or at once for 0. From then on every file
 * operation fails with EIO. Close everything, then call ny_sim_restart. */
void ny_sim_cut_power(ny_os *sim, uint64_t nth);
bool ny_sim_power_is_cut(ny_os *sim);
typedef enum {
    NY_SIM_LOSE_ALL,  /* Nothing survives that was not synced: neither contents nor names. */
    NY_SIM_LOSE_SOME, /* The seed picks which unsynced 512-byte sectors, sizes, creates, renames and removes survive. */
    NY_SIM_LOSE_NONE, /* Only the process died. What was not synced is still there, and still not synced. */
} ny_sim_loss;
/* Cuts the power if it is still on, and brings the machine back, with pending faults cancelled. */
void ny_sim_restart(ny_os *sim, ny_sim_loss loss);

/* The `nth` change from now fails with EIO, once; 0 cancels. As on Linux, what a failed sync left unwritten can still
 * be read, but no later sync saves it. */
void ny_sim_fail_change(ny_os *sim, uint64_t nth);
void ny_sim_fail_read(ny_os *sim, uint64_t nth); /* Likewise for reads. */

/* Files, in 4 KiB blocks, cannot grow beyond this in all: ENOSPC. It starts at 1 TiB. */
void ny_sim_set_capacity(ny_os *sim, uint64_t bytes);
uint64_t ny_sim_used_bytes(ny_os *sim);

void ny_sim_flip_byte(ny_os *sim, const char *path, uint64_t offset); /* Rot, in a byte that exists. Twice undoes it. */
