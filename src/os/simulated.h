/* A machine in memory: one seed, one run. Any thread may use its files and clocks. Its tasks run in an order that the
 * seed picks, on the one thread that waits (wait.h) or calls ny_sim_run. */
#pragma once

#include "os/os.h"
#include "os/transport.h"

ny_os *ny_sim_create(uint64_t seed); /* Starts with an empty directory "/". */
void ny_sim_free(ny_os *sim);        /* Its files are closed, and its pools and queues freed. Accepts NULL. */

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

/* Everything at or below that path fails with EIO, also after a restart, until this is called with another or NULL. The
 * path is borrowed. */
void ny_sim_break_directory(ny_os *sim, const char *path);

/* Files, in 4 KiB blocks, cannot grow beyond this in all: ENOSPC. It starts at 1 TiB. */
void ny_sim_set_capacity(ny_os *sim, uint64_t bytes);
uint64_t ny_sim_used_bytes(ny_os *sim);

void ny_sim_flip_byte(ny_os *sim, const char *path, uint64_t offset); /* Rot, in a byte that exists. Twice undoes it. */

/* Machines on a network. Each has its own disk, wall clock and power, and all share one seed, one scheduler and one
 * monotonic clock, so running or waiting on any of them runs them all. Only one thread may use them. */

typedef struct ny_sim_network ny_sim_network;
ny_sim_network *ny_sim_network_create(uint64_t seed);
void ny_sim_network_free(ny_sim_network *network); /* Frees its machines, which ny_sim_free may not. Accepts NULL. */
ny_os *ny_sim_add_machine(ny_sim_network *network, const char *host); /* It gets the packets for any port there. */
void ny_sim_set_host(ny_os *sim, const char *host); /* If several have one host, the last to take it gets them. */

/* It lasts as long as the machine. While the power is cut it sends and receives nothing; while it is on and nobody
 * listens, connections are refused. Its backlog is what has not reached a paused machine. */
ny_transport *ny_sim_transport(ny_os *sim);
/* Like cutting the power at once, but its connections are closed and new ones refused, as after SIGKILL. */
void ny_sim_kill(ny_os *sim);
void ny_sim_pause(ny_os *sim, bool is_paused); /* As SIGSTOP: nothing of it runs, and packets for it wait. */
/* One way. While it is blocked, packets are lost. */
void ny_sim_block_link(ny_os *from, ny_os *to, bool is_blocked);

/* A new network takes 100 to 300 µs, keeps the order, and loses nothing. */
typedef struct {
    uint32_t delay_micros, jitter_micros; /* Each packet takes the first and some of the second. */
    uint32_t loss_per_mille, repeat_per_mille;
    uint32_t late_per_mille, late_ms_max; /* Late packets and repeats are overtaken by others. */
    uint32_t notice_ms_max;               /* A sender hears of every loss, within this time. */
} ny_sim_weather;
void ny_sim_set_weather(ny_sim_network *network, const ny_sim_weather *weather);

typedef struct {
    uint64_t task_count, packet_count, packet_bytes;
    uint64_t rejected_count; /* Packets for which a listener returned an error. */
    uint64_t digest;         /* Of the time of every task and the bytes of every packet. */
    uint64_t now_micros;     /* Reading it here takes no time. */
} ny_sim_totals;
ny_sim_totals ny_sim_network_totals(const ny_sim_network *network);
ny_os *ny_sim_running_machine(void); /* Whose task this is, or NULL outside the tasks of a network. */

/* From now on a sync takes up to this long, and saves nothing until it ends. Other tasks run meanwhile, so one that
 * wants a mutex which is held across a sync must call ny_sim_preempt until it is free. */
void ny_sim_set_sync_time(ny_os *sim, uint32_t micros_max);
/* From now on, tasks take this long to write files whose path starts with `prefix`, which is borrowed. A machine may
 * have two such disks. */
void ny_sim_set_bandwidth(ny_os *sim, const char *prefix, uint64_t bytes_per_second);
/* Suspends the task of a network that is running, as a kernel may at any time. False if there is none. */
bool ny_sim_preempt(uint64_t micros);
void ny_sim_sleep(ny_os *sim, uint64_t micros); /* For whoever may wait. */
