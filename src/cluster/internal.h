/* What the parts of a server's agent share. All that it hears and decides runs on one loop, in steps; whatever waits
 * for a disk goes to its pool. */
#pragma once

#include "cluster/enforcement.h"
#include "cluster/id_map.h"
#include "cluster/messages.h"

enum { NY_MICROS_PER_MS = 1000, NY_STEP_MS = 200, NY_CHORE_LANES = 9 };
#define NY_SECONDS(count) ((uint64_t)(count)*1000 * 1000)

typedef enum { NY_SEED_SILENT, NY_SEED_SELF, NY_SEED_EMPTY, NY_SEED_MEMBER } ny_seed_state;
typedef struct {
    ny_address address;
    ny_seed_state state;
} ny_seed;

/* What the file `masters` holds. */
typedef struct {
    ny_id cluster_id; /* The server's, or the one that it is asking to join. */
    bool is_founding; /* It has decided to found a cluster, and may have yet to make the catalog. */
    ny_roster roster;
} ny_masters_file;

/* join.c: finding the cluster, entering it, and keeping track of its masters. */
typedef struct {
    NY_ARRAY(ny_seed) seeds;
    ny_masters_file known;
    ny_buffer saved; /* The file's contents. */
    bool is_member;  /* The node has entered the cluster, or is alone. */
    bool is_invited, is_accepted, has_been_master, has_changed;
    bool has_refused[NY_MEMBERS_MAX]; /* Whoever now listens at that master's address. */
    ny_status refusal, seed_refusal;
    uint64_t seek_micros, save_micros; /* When each is next due. */
    struct {
        ny_masters_file file;
        bool is_running, enters;
        ny_status status;
    } saving;
} ny_finder;

/* reporter.c: one report to the leader is unanswered at a time, so changes gather while it is. */
typedef struct {
    ny_id leader;
    uint64_t term, session, heard_micros;
    ny_id_map replicas;
    ny_ids queue;          /* Changed since they were last sent. */
    ny_ids flight;         /* Sent, and not acknowledged. */
    uint64_t number;       /* Of the last report. */
    uint64_t first_number; /* Of the first that carried the flight, or 0 if none is unanswered. */
    uint64_t timed_number; /* Of the one that was sent at `sent_micros`, until it is answered. */
    uint64_t sent_micros, due_micros, book_digest;
    size_t next_to_measure;
    uint32_t told_backlog; /* What the leader takes it to be. */
    bool has_news;
} ny_reporter;

/* chores.c: those about one tablet are done in order. */
typedef struct {
    ny_cluster *cluster;
    ny_chores waiting;
    bool is_running;
} ny_chore_lane;

struct ny_cluster {
    ny_os *os;
    ny_node *node;
    ny_peers *peers;
    char *directory;
    ny_server_info self;
    uint64_t start, started_micros;
    bool auto_joins, has_policies, can_enforce;
    _Atomic ny_policy_presence policies;
    ny_location (*locate)(void *context, const char *host);
    void *context;
    ny_master *master;
    ny_queue *loop;
    ny_timer *timer;
    ny_pool *waiters;
    ny_histogram round_trips;

    /* Of the loop. */
    uint64_t now_micros; /* Monotonic, as all times here are. */
    ny_cluster_tuning tuning;
    bool is_alone, has_catalog, policies_are_in_vain;
    ny_replica_report catalog;
    ny_contacts book; /* Every server, as the leader last said. */
    ny_finder finder;
    ny_reporter reporter;

    ny_mutex mutex; /* Guards the rest. No other lock is taken under it. */
    ny_condition stepped;
    uint64_t steps_begun, steps_published;
    bool is_stopped, is_kicked, is_quiescing;
    ny_cluster_tuning asked_tuning;
    size_t inbox_bytes;
    ny_ids touched; /* What the node's watcher has named since the last step. */
    ny_status standing;
    ny_master_list masters;
    ny_chore_lane lanes[NY_CHORE_LANES];
    uint32_t backlog;
    uint64_t next_complaint_micros;
};

/* cluster.c. After the stop these do nothing, and those that post say so. */
void ny_cluster_kick(ny_cluster *cluster); /* Asks for a step. */
/* Blocks until a step that began after the call has published what it saw. */
void ny_cluster_await_step(ny_cluster *cluster);
bool ny_cluster_post_to_loop(ny_cluster *cluster, ny_task_fn *run, void *context);
bool ny_cluster_post_to_pool(ny_cluster *cluster, ny_task_fn *run, void *context);
void ny_cluster_send(ny_peer *to, const ny_cluster_message *message); /* It leaves at the end of the step. */
uint64_t ny_cluster_random(ny_cluster *cluster);                      /* Not 0. */
/* How soon to ask again while no leader answers. */
uint64_t ny_cluster_retry_micros(const ny_cluster *cluster);
ny_contact ny_cluster_own_contact(ny_cluster *cluster);

/* masters_file.c. Reading and writing block. A file that is missing reads as zeros. */
void ny_masters_file_encode(const ny_masters_file *file, ny_buffer *empty);
NY_MUST_USE ny_code ny_masters_file_decode(ny_slice bytes, ny_masters_file *out, ny_status *status);
NY_MUST_USE ny_code ny_masters_file_read(ny_cluster *cluster, ny_masters_file *out, ny_status *status);
NY_MUST_USE ny_code ny_masters_file_write(ny_cluster *cluster, const ny_masters_file *file, ny_status *status);

/* join.c */
NY_MUST_USE ny_code ny_finder_open(ny_cluster *cluster, const ny_address *seeds, size_t count, ny_status *status);
void ny_finder_free(ny_finder *finder);
void ny_finder_step(ny_cluster *cluster);
void ny_finder_publish(ny_cluster *cluster); /* The standing and the masters. */
void ny_finder_hear_seek(ny_cluster *cluster, ny_peer *from, const ny_seek *seek);
void ny_finder_hear_guide(ny_cluster *cluster, ny_peer *from, const ny_guide *guide);
void ny_finder_hear_orders(ny_cluster *cluster, const ny_orders *orders);
void ny_finder_hear_refusal(ny_cluster *cluster, const ny_address *address, const ny_status *why);
void ny_finder_guide(ny_cluster *cluster, ny_peer *to, const ny_seek *seek); /* `seek` may be NULL. */

/* reporter.c */
void ny_reporter_step(ny_cluster *cluster, const ny_ids *touched);
void ny_reporter_hear_orders(ny_cluster *cluster, ny_peer *from, ny_orders *orders);
void ny_reporter_free(ny_reporter *reporter);

/* chores.c */
void ny_chores_take(ny_cluster *cluster, ny_chores *chores); /* Leaves them empty. */

/* The master's side. Those that block are for the start. */
ny_master *ny_master_create(ny_cluster *cluster);
NY_MUST_USE ny_code ny_master_open(ny_master *master, ny_status *status);
void ny_master_halt(ny_master *master);
void ny_master_free(ny_master *master); /* Accepts NULL. */
void ny_master_step(ny_master *master);
void ny_master_ask_to_enter(ny_master *master); /* A node that is alone is to become a cluster. */
/* False if it does not lead, so that it has not answered. */
bool ny_master_hear(ny_master *master, ny_peer *from, const ny_report *report);

/* transactions.c */
void ny_transactions_start(ny_cluster *cluster);
void ny_transactions_step(ny_cluster *cluster);

/* enforcement.c */
void ny_enforcement_start(ny_cluster *cluster);
void ny_enforcement_hear_orders(ny_cluster *cluster, ny_orders *orders); /* May turn them into a refusal. */
