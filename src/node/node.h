/* A database directory at work: its catalog, the replicas of its tablets, their memory and their upkeep. Any thread
 * may call, but calls block, so none is for a task. */
#pragma once

#include <sys/queue.h>

#include "catalog/table.h"
#include "os/wait.h"
#include "replica/replica.h"

enum { NY_FUTURE_MICROS_MAX = 10 * 1000 * 1000 }; /* How far a client's timestamp may be ahead of the wall clock. */

typedef struct ny_node ny_node;

/* A directory keeps the role with which it was first used. Its files store these numbers. */
typedef enum {
    NY_ROLE_BOTH = 0,          /* Holds the catalog and every tablet: embedded, or one server. */
    NY_ROLE_MASTER = 1,        /* Holds the catalog, which places tablets on tablet servers. */
    NY_ROLE_TABLET_SERVER = 2, /* Holds the tablets placed on it, and copies of their tables' definitions. */
} ny_role;

/* A `memory_limit_bytes` of 0 sizes the limit from the machine. A damaged tablet does not stop the node from opening:
 * whatever touches it gets the error. A directory that belongs to a cluster is NY_INVALID_ARGUMENT: see member.h. */
NY_MUST_USE ny_code ny_node_open(ny_os *os, const char *path, bool create, size_t memory_limit_bytes, ny_node **out,
                                 ny_status *status);
/* Flushes what would be slow to replay and does overdue upkeep. Writes and scans have ended. Accepts NULL. */
void ny_node_close(ny_node *node);

ny_role ny_node_role(const ny_node *node);
ny_id ny_node_server_id(const ny_node *node);     /* The directory's UUID. */
ny_id ny_node_cluster_id(ny_node *node);          /* Not set on a member that has yet to enter one. */
size_t ny_node_claim_query_memory(ny_node *node); /* Returns its size. Until then the cache has a part of it. */
size_t ny_node_batch_bytes(const ny_node *node);  /* The size to cut batches to, so that several can be in flight. */
ny_disk *ny_node_disk(const ny_node *node);
const char *ny_node_temp_directory(const ny_node *node);

/* The catalog. The caller releases the tables it gets. A name may be that of a companion, which is then found with its
 * state, and can be read wherever a table can. */

uint64_t ny_node_catalog_version(ny_node *node);
void ny_node_list_tables(ny_node *node, ny_names *sorted);
NY_MUST_USE ny_code ny_node_find_table(ny_node *node, const char *name, const ny_table **out, ny_status *status);
/* The same table as it is now, under whatever name. NY_NOT_FOUND if it has been dropped. */
NY_MUST_USE ny_code ny_node_refresh_table(ny_node *node, const ny_table *table, const ny_table **out,
                                          ny_status *status);
NY_MUST_USE ny_code ny_node_create_table(ny_node *node, const ny_table_spec *spec, ny_status *status);
NY_MUST_USE ny_code ny_node_alter_table(ny_node *node, const char *name, const ny_alter_step *steps,
                                        uint32_t step_count, ny_status *status);
NY_MUST_USE ny_code ny_node_drop_table(ny_node *node, const char *name, ny_status *status);
NY_MUST_USE ny_code ny_node_put_note(ny_node *node, const char *key, const char *value, ny_status *status);
void ny_node_list_notes(ny_node *node, const char *prefix, ny_names *keys, ny_names *values);

/* These never wait for a disk, so tasks may call them too. */

typedef NY_ARRAY(const ny_table *) ny_tables;
void ny_node_get_tables(ny_node *node, ny_tables *by_name); /* Soft-deleted ones too. */
void ny_tables_free(ny_tables *tables);
bool ny_node_holds_tablet(ny_node *node, const ny_table *table, uint32_t tablet);
/* A tablet that this node holds, or its companion's, by a binary search. The caller releases *table. Else
 * NY_NOT_FOUND. */
NY_MUST_USE ny_code ny_node_find_tablet(ny_node *node, ny_slice id, const ny_table **table, uint32_t *tablet,
                                        ny_status *status);

/* Tablets are named by a table and a number in it. A call fails with NY_ABORTED, having done nothing, when the table
 * has changed under it: refresh the table and try again. */

typedef struct ny_node_write ny_node_write;
struct ny_node_write {
    /* The caller sets these, and the rest to zero. */
    ny_proposal proposal; /* Its body: a batch that passed ny_batch_check under the table's schema. */
    size_t applied_bytes;
    ny_staging transaction; /* To stage the batch: see participant.h. */

    /* Also these, for the calls in write.h. */
    void (*done)(ny_node_write *write);
    void *context;
    uint64_t client;             /* Any number by which to tell clients apart, so that they take turns. */
    uint64_t give_up_micros;     /* Monotonic: when to stop waiting for memory. 0 for never. */
    bool waits_for_clocks;       /* It is applied only once its timestamp is past on every clock... */
    uint64_t clock_error_micros; /* ...if none is further than this from the true time. */

    /* The outcome, besides that in the proposal. */
    ny_status *failure; /* NULL if there is none. */
    bool is_refused;    /* It failed before anything was logged. */
    bool tablet_has_failed;

    /* The node's own. */
    ny_node *node;
    const ny_table *table;
    uint32_t tablet;
    struct ny_slot *slot;
    TAILQ_ENTRY(ny_node_write) link; /* While it waits for memory or for the clock. */
    uint64_t resume_micros, queued_micros;
    struct ny_lane *lane;
    uint64_t turn;
    size_t needed_bytes, held_bytes, admitted_bytes;
    ny_event *started;
    ny_event finished;
    atomic_bool is_finished;
};

/* Waits for memory, then proposes. After a refusal nothing is logged, and the body is still the caller's. */
NY_MUST_USE ny_code ny_node_write_start(ny_node *node, const ny_table *table, uint32_t tablet, ny_node_write *write,
                                        ny_status *status);
bool ny_node_write_is_finished(ny_node_write *write);
/* Once for each write that started: waits until it is durable and applied. The outcome is in its proposal. */
NY_MUST_USE ny_code ny_node_write_wait(ny_node_write *write, ny_status *status);

ny_timestamp ny_node_snapshot(ny_node *node); /* Above every acknowledged write, and safe as it is. */
ny_timestamp ny_node_now(ny_node *node);      /* Above every timestamp given out or observed. */
/* A snapshot that has all that this node has applied of the tablet, and that needs nothing logged. */
ny_timestamp ny_node_tablet_snapshot(ny_node *node, const ny_table *table, uint32_t tablet);
/* Moves the clock past a client's timestamp, unless that is over 10 s ahead: NY_INVALID_ARGUMENT, or
 * NY_SERVICE_UNAVAILABLE if the cluster's clock is nearly there. `what` begins the message. Tasks may call these four.
 */
NY_MUST_USE ny_code ny_node_observe(ny_node *node, const char *what, ny_timestamp timestamp, ny_status *status);

/* How a task waits for a snapshot. */
typedef struct ny_read_wait {
    ny_replica_waiter waiter; /* The caller sets its `wake` and `context`... */
    uint64_t give_up_micros;  /* ...and when to stop waiting for other servers (monotonic; 0 for never). */
    bool has_waited;          /* The rest start as zeros. */
    ny_status failure;
    struct ny_read_wait *next;
} ny_read_wait;

/* Makes sure that nothing is ever stamped below `snapshot` from now on, not even after a restart. */
NY_MUST_USE ny_code ny_node_secure_snapshot(ny_node *node, ny_timestamp snapshot, ny_status *status);
/* The snapshot has been secured. */
NY_MUST_USE ny_code ny_node_open_scan(ny_node *node, const ny_table *table, uint32_t tablet, const ny_scan_spec *spec,
                                      ny_scan **out, ny_status *status);
NY_MUST_USE ny_code ny_node_tablet_stats(ny_node *node, const ny_table *table, uint32_t tablet, ny_tablet_stats *out,
                                         ny_status *status);
NY_MUST_USE ny_code ny_node_column_stats(ny_node *node, const ny_table *table, uint32_t tablet, uint32_t column_id,
                                         ny_column_stats *out, ny_status *status);

/* Flushes the table's tablets that the node holds. With `compact`, also expires rows and history, and merges until
 * nothing is left to do. */
NY_MUST_USE ny_code ny_node_maintain(ny_node *node, const ny_table *table, bool compact, ny_status *status);
