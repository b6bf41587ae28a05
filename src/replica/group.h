/* A replica among others: elections, membership and copies. Any thread may call, and nothing waits unless it says so.
 */
#pragma once

#include "peer/peers.h"
#include "replica/replica.h"

/* Routes Raft's messages to a node's replicas, and keeps time for those that are not quiet. */
typedef struct ny_groups ny_groups;
enum { NY_TICK_MS = 50 };
typedef struct {
    ny_peers *peers;      /* Not yet started. */
    ny_queue *timer_loop; /* Freed after the replicas are closed, and before the groups are. */
    uint64_t election_ms; /* A follower stands for election after this much silence from its leader. */
} ny_groups_options;
/* Sets env->groups. Replicas join it as they open. */
ny_groups *ny_groups_create(ny_replica_env *env, const ny_groups_options *options);
/* Once the replicas that the node has at its start are open. Until then no peer is told that one is absent. */
void ny_groups_start(ny_groups *groups);
void ny_groups_free(ny_groups *groups); /* Accepts NULL. */
/* While it is on, replicas that are not sole voters hand their leadership over, and stand for election only when
 * nobody else has for twice the time-out. */
void ny_groups_quiesce(ny_groups *groups, bool is_on);
size_t ny_groups_leader_count(ny_groups *groups);

/* Reports carry the numbers of these two. */
typedef enum { NY_FOLLOWER = 0, NY_LEADER = 1, NY_LEARNER = 2, NY_OUTSIDER = 3 } ny_replica_role;
typedef enum {
    NY_MEMBER_UNKNOWN = 0, /* Its server is down, it has not answered in this term, or this replica does not lead. */
    NY_MEMBER_HEALTHY = 1,
    NY_MEMBER_BEHIND = 2, /* It is being sent a copy, or is catching up after one or as a newcomer. */
    NY_MEMBER_ABSENT = 3, /* Its server says that it has no such replica: a founder is late, or it has been lost. */
    NY_MEMBER_FAILED = 4, /* It says so, or copies to it keep failing. */
} ny_member_health;

typedef struct {
    ny_replica_role role; /* A sole voter is always the leader. */
    bool has_failed;      /* Then the rest may be zeros. */
    bool has_caught_up;   /* A leader has applied all that earlier leaders committed. */
    uint64_t term;
    ny_id leader;                            /* Its server, if one is known. */
    ny_membership membership;                /* Committed. */
    ny_member_health health[NY_MEMBERS_MAX]; /* In the order of the members. */
    bool is_changing;                        /* A later membership is in the log. */
    uint32_t schema_version;                 /* As applied. */
    uint64_t last_index, last_term, commit_index;
} ny_replica_state;
void ny_replica_get_state(ny_replica *replica, ny_replica_state *out);

/* Proposes a change to the membership whose index is `base_index`, or to any if that is 0. The caller sets just `done`
 * and `context` in the proposal, which may be NULL. Refuses as ny_membership_change does, or with NY_ILLEGAL_STATE if
 * it does not lead, NY_SERVICE_UNAVAILABLE if it has not caught up or a change is pending, NY_ABORTED if the membership
 * is another. Claiming room in the log may touch the disk. */
NY_MUST_USE ny_code ny_replica_change_members(ny_replica *replica, uint64_t base_index, const ny_member_step *steps,
                                              size_t step_count, ny_proposal *proposal, ny_status *status);
/* Hands the leadership to that server's replica, or with NULL to the best one, once it has caught up. */
NY_MUST_USE ny_code ny_replica_hand_over(ny_replica *replica, const ny_id *server_id, ny_status *status);
/* Ceases to lead at once, and lets the others stand first. */
NY_MUST_USE ny_code ny_replica_step_down(ny_replica *replica, ny_status *status);
void ny_replica_wake(ny_replica *replica); /* Makes a quiet follower check that it has a leader. */
/* After the loss of a majority: makes just these members, this one among them, the voters. Acknowledged writes that
 * none of them has are lost. Writes a file. */
NY_MUST_USE ny_code ny_replica_force_members(ny_replica *replica, const ny_id *server_ids, size_t count,
                                             ny_status *status);

/* Copies. The source sends its manifest and the files that it names; the log follows by Raft. From the call of the
 * `send_copy` hook until ny_replica_end_copy the source keeps its log from its last flush on, if there is room.
 *
 * The recipient makes the folder whole, with the manifest's owner state passed through ny_replica_adopt_state, and then
 * opens it. If it held the same member before, the log stays, with its votes: close that replica, do not drop it. A
 * copy must never bring back a member whose votes were lost or deleted, so a recipient without the replica takes it
 * only as a learner that joined after every incarnation it has had. */

/* `copied_index` is the log index of the manifest that the recipient has installed, or 0 if the copy failed. */
void ny_replica_end_copy(ny_replica *replica, uint64_t raft_id, uint64_t copied_index);
/* Appends the owner state for this server's `member` of `membership`, from the source's. Takes untrusted bytes. */
NY_MUST_USE ny_code ny_replica_adopt_state(const ny_replica_env *env, const ny_shared_log *log, const ny_id *tablet_id,
                                           ny_slice source_state, const ny_member *member,
                                           const ny_membership *membership, ny_buffer *out, ny_status *status);

/* For a directory that no server has open. These block, and read only the manifest and the log. */

typedef struct {
    ny_member self;
    ny_membership membership;
    uint64_t term;
    ny_shared_log *log;
} ny_stored_replica;
NY_MUST_USE ny_code ny_replica_read_stored(ny_replica_env *env, const char *parent, const ny_id *tablet_id,
                                           ny_stored_replica *out, ny_status *status);
/* Stores a membership that has passed through ny_membership_force. Keeps the one before, `old`, beside it. */
NY_MUST_USE ny_code ny_replica_store_forced(ny_replica_env *env, const char *parent, const ny_id *tablet_id,
                                            const ny_membership *old, const ny_membership *forced, ny_status *status);
NY_MUST_USE ny_code ny_replica_store_term(ny_replica_env *env, const ny_stored_replica *stored, uint64_t term,
                                          ny_status *status); /* It may only rise. */
