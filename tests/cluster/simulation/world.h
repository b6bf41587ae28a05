/* A whole cluster on the simulated machines of one seed, with its clients and its faults. Everything here runs in tasks
 * that may wait, one at a time, so nothing needs a lock; but any call into Nyala may let other tasks run. */
#pragma once

#include <inttypes.h>

#include "base/random.h"
#include "cluster/master.h"
#include "node/coordinator.h"
#include "os/simulated.h"

enum { SERVERS_MAX = 9, PADDING_BYTES_MAX = 128 << 10 };
#define MILLISECOND UINT64_C(1000)
#define SECOND UINT64_C(1000000)

/* extra.cmake has the linker send the calls of some functions to WRAPPED(name), which may call REAL(name). */
#define WRAPPED(name) __wrap_##name
#define REAL(name) __real_##name

static const ny_id catalog_id = {NY_CATALOG_TABLET_ID};

typedef struct world world;

typedef enum { SERVER_DOWN, SERVER_STARTING, SERVER_UP, SERVER_STOPPING } server_phase;
typedef struct {
    world *world;
    char name[16]; /* Its first host. */
    char host[16];
    ny_role role;
    ny_os *os;
    ny_pool *threads; /* Its main function, and its clients' calls. */
    size_t memory_bytes;
    ny_id id; /* Once it has started. */

    server_phase phase;
    uint64_t phase_since_micros;
    unsigned user_count;
    ny_node *node;
    ny_cluster *cluster;

    /* What faults have in store for it. */
    bool is_quiescing, has_mode, was_removed;
    bool is_held_down;
    bool must_stop, is_lost, is_paused, moves;
    bool has_disk_fault;                          /* Since it started. Then anything may fail there. */
    ny_id damaged_tablet;                         /* Its replica of this is damaged before its next start... */
    bool has_had_damage;                          /* ...and may be found to have failed ever after. */
    uint64_t stop_at_micros, free_disk_at_micros; /* Or 0. */
    ny_sim_loss loss;
    uint64_t down_micros, start_at_micros, resume_at_micros;
} server;

/* What runs have exercised. */
typedef enum {
    TALLY_WRITES,
    TALLY_REPEATED_ANSWERS,
    TALLY_LEADER_READS,
    TALLY_FOLLOWER_READS,
    TALLY_TABLE_CHANGES,
    TALLY_ELECTIONS,
    TALLY_MEMBERSHIPS,
    TALLY_COPIES,
    TALLY_CRASHES,
    TALLY_LOST_MACHINES,
    TALLY_FAILED_REPLICAS,
    TALLY_CHANGES, /* This and the next two only where there are consumers. */
    TALLY_RESUMED_WINDOWS,
    TALLY_EXPIRIES,
    TALLY_TRANSFERS, /* This and the rest only where there is a bank. */
    TALLY_CONFLICTS,
    TALLY_LOST_TRANSACTIONS,
    TALLY_ABANDONED_TRANSACTIONS,
    TALLY_AUDITS,
    TALLY_END,
} tally;
typedef struct {
    uint64_t counts[TALLY_END];
    uint64_t digest; /* Of all that happened. */
} run_result;

/* Moments at which a fault does the most harm. */
typedef enum {
    MOMENT_ANSWER,
    MOMENT_READ,
    MOMENT_VOTE,
    MOMENT_NEW_LEADER,
    MOMENT_NEW_MEMBERS,
    MOMENT_COPY,
    MOMENT_INSTALL,
    MOMENT_END
} moment;

struct world {
    uint64_t seed;
    ny_random random;
    ny_sim_network *network;
    ny_os *os; /* The clients' machine, which has no faults. */
    ny_pool *threads;
    run_result result;
    bool is_traced, are_messages_traced;

    bool has_separate_masters;
    bool keeps_no_history; /* But what consumers hold. */
    uint64_t election_ms;
    ny_cluster_tuning tuning;
    ny_txn_tuning transactions; /* Of the masters. */
    uint64_t copy_bytes_per_sec, scrub_bytes_per_sec;
    ny_disk_layout layout; /* Of the servers that hold tablets. */
    int64_t reserve_bytes;
    uint32_t preemption_odds; /* One in this many locks suspends its task first. 0 for none. */
    bool never_freezes;       /* Else a preemption may last a second, which the others rightly take for a death. */
    uint32_t call_loss_percent, padding_bytes_max;
    uint32_t replica_count_min; /* Once there are servers enough. */

    server servers[SERVERS_MAX];
    uint32_t server_count;
    bool has_ended;
    bool are_orders_revoked;
    unsigned order_count; /* Under way. */

    struct model *model;
    struct watch *watch;
    struct bank *bank; /* Or NULL. */
    unsigned client_count;
    bool clients_must_stop;
    void (*on_moment)(void *context, moment what, server *where); /* Or NULL. It must not call Nyala or wait. */
    void *moment_context;
};

/* world.c */

typedef void world_script(world *self);
run_result world_run(uint64_t seed, world_script *script); /* A failure ends the process. */
__attribute__((noreturn)) void world_fail(const char *format, ...) NY_PRINTF(1, 2);
void trace(const char *format, ...) NY_PRINTF(1, 2); /* Prints if NYALA_TRACE is set. */
world *current_world(void);
uint64_t world_now(const world *self); /* Monotonic microseconds. */
void world_sleep(world *self, uint64_t micros);
void world_note_moment(world *self, moment what, server *where);

static inline uint32_t pick(world *self, uint32_t bound) {
    return ny_random_below(&self->random, bound);
}
static inline bool chance(world *self, uint32_t percent) {
    return pick(self, 100) < percent;
}
uint64_t pick_scale(world *self, uint64_t least, uint64_t most); /* Each power of two is as likely as any other. */

/* servers.c */

server *server_add(world *self, ny_role role, uint64_t delay_micros);
server *server_running(world *self); /* Whose task this is, or NULL. */
server *server_of_id(world *self, const ny_id *id);
server *server_pick(world *self, ny_role role); /* Any that is not lost and plays that role. NY_ROLE_BOTH: any role. */
uint32_t server_count_in(const world *self, ny_role role);
ny_address server_master_address(const server *self);
bool server_is_alive(server *self); /* Its power is on. Whatever a server does without it, nobody sees. */
/* Keeps `node` and `cluster` open. False unless it is up. */
bool server_enter(server *self);
void server_leave(server *self);
/* Each of these ends the process, which starts again after `down_micros`. */
void server_crash(server *self, ny_sim_loss loss, uint64_t down_micros);
void server_crash_at_change(server *self, uint64_t nth, ny_sim_loss loss, uint64_t down_micros);
void server_stop(server *self, uint64_t down_micros);
void server_stop_later(server *self); /* As its operator would, who has seen it fail. */
void server_fail_disk(server *self, bool of_read, uint64_t nth);
void server_fill_disk(server *self, uint64_t free_bytes, uint64_t micros);
void server_pause(server *self, uint64_t micros);
void server_isolate(server *self, bool blocks_outgoing, bool blocks_incoming);
bool servers_have_joined(world *self); /* And all are up, on sound disks. */
void servers_reconnect(world *self);
void servers_keep(void *context); /* The task that starts and resumes them, until the world has ended. */

/* calls.c: what clients ask of servers. A call or its answer may be lost or late. */

/* Runs on the server, perhaps after its client has given up, so `subject` lasts as long as the world. */
typedef ny_code call_handler(server *on, void *subject, ny_status *status);
ny_code call(server *to, call_handler *handler, void *subject, uint64_t timeout_micros);
void call_masters(world *self, call_handler *handler, void *subject); /* Until one answers NY_OK. */
void call_and_forget(server *to, call_handler *handler, void *subject);

/* Clients, which run until `clients_must_stop` and their work is acknowledged. */

void clients_start(world *self, ny_task_fn *run);
void writer_run(void *context);
void reader_run(void *context);
void consumer_run(void *context);
void expirer_run(void *context); /* Compacts, again and again. */
void definer_run(void *context); /* One at most. */

/* orders.c: what an operator may ask of a running cluster. Any of it may be refused. */

void order_hand_over(world *self);
void order_step_down(world *self);
void order_quiescing(world *self);
void order_member_change(world *self);
void order_server_mode(world *self);
void order_flush(server *on);                 /* It also cuts the log, so that members which are behind need a copy. */
void order_removal_of_successor(world *self); /* The leader hands over to a member whose removal it has proposed. */
void order_removal_of_master(world *self);
void orders_revoke(world *self);
void orders_tidy(world *self); /* Promotes the learners and adds the masters that only an operator would. */

/* losses.c */

/* Whether every tablet has three voters, and will keep them. From then on one of the next two may happen, once. */
bool cluster_can_spare_a_server(world *self);
void lose_replica(world *self, server *victim);
void lose_machine(world *self, server *lost); /* A new machine follows. */

/* faults.c */

void faults_run(world *self, uint64_t duration_micros);
void faults_heal(world *self);

/* settle.c: heals, waits for the clients and for the cluster to mend itself, and checks all that is left to check. */
void world_settle(world *self);
