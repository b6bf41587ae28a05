/* What the files of this folder share. Functions that end in _locked need the replica's mutex. Locks are taken in this
 * order: a replica's, then the groups', the log's or a peer's. Whoever may have posted a message flushes after it has
 * let go of the mutex, with ny_replica_unlock. */
#pragma once

#include "os/wait.h"
#include "replica/group.h"
#include "replica/message.h"
#include "runtime/trace.h"
#include "tablet/damage.h"

/* Monotonic. All are 0 for an entry that is not timed. */
typedef struct {
    uint64_t appended_micros, synced_micros, settled_micros;
} ny_entry_times;

/* An entry that is in the log, or on its way there, and is not applied yet. */
typedef struct {
    uint64_t term;
    ny_timestamp timestamp;
    ny_entry_kind kind;
    bool is_foreign; /* Another server made it, or an earlier start did, so it is checked before it is applied. */
    ny_entry_head head;
    ny_shared_bytes *body; /* NULL if only the log has it. */
    uint64_t end_bytes;    /* What all entries up to this one weigh, from some start. */
    ny_entry_times times;
} ny_tail_entry;

typedef struct {
    NY_ARRAY(ny_tail_entry) entries; /* Those from `first` on follow the applied one. */
    size_t first;
    uint64_t applied_index, applied_bytes;
    ny_timestamp applied_timestamp;
    size_t write_count, step_count, fence_count;
} ny_tail;

/* The entries that a member has been sent and has not acknowledged. */
typedef struct {
    uint64_t first_index, end_index, bytes;
    uint64_t ticked_index; /* What it had acknowledged at the last tick... */
    uint32_t still_ticks;  /* ...and for how long. */
    uint64_t shared_bytes; /* The part of `bytes` that counts against its server. */
} ny_window;

/* This replica's dealings with one member. All but the peer start afresh with each leadership. */
typedef struct {
    uint64_t raft_id;
    ny_peer *peer; /* Watched. NULL for the replica itself, and if embedded. */
    ny_member_health health;
    ny_window window;
    bool is_full, is_quiescing;        /* As it last said. */
    bool is_damaged, lacks_room;       /* Likewise. */
    bool is_condemned;                 /* It is damaged and can be spared, so it is told to fail. */
    uint64_t unsent_index, unsent_end; /* Entries that Raft counts as sent, and that wait for room or for the disk. */
    uint64_t awaited_index;            /* It wants to hear as soon as this is committed. */
    ny_timestamp promise;              /* See promises.c. */
    bool wants_copy, is_copying;       /* The node is yet to be asked; it has been. */
    uint64_t copy_index;               /* The log is kept from here while a copy is under way. */
    uint64_t next_copy_micros;         /* After one has failed. */
    unsigned failed_copy_count;        /* In a row. */
} ny_link;

static inline bool ny_link_is_lost(const ny_link *link) {
    return link->health == NY_MEMBER_ABSENT || link->health == NY_MEMBER_FAILED;
}
static inline bool ny_link_is_reachable(const ny_link *link) {
    return link->peer && ny_peer_is_up(link->peer) && !ny_link_is_lost(link);
}

/* A member that so many copies fail to reach, as on a full disk, is reported as failed so that it is replaced. The
 * leader goes on trying, since there may be no other place for it. */
enum { NY_FAILED_COPIES_MAX = 20 };

typedef struct {
    ny_peer *to;
    ny_group_message message;
    uint64_t write_number; /* Goes once this many writes are durable. */
} ny_held_message;

typedef struct {
    uint64_t started_count, durable_count;
    uint64_t vote_number;  /* The count as of the latest write that changed the vote... */
    uint64_t cut_number;   /* ...and of the latest that replaced entries. */
    uint64_t void_number;  /* ...and of the latest that put a no-op in an entry's place. Apply waits for it. */
    ny_raft_vote vote;     /* As last written, or being written. */
    uint64_t commit_index; /* Likewise. */
    uint64_t durable_commit_index;
    uint64_t ready_number; /* Raft's latest. */
    uint64_t flushed_index, released_index;
    uint64_t kept_index; /* As the leader last said. */
    NY_ARRAY(ny_held_message) held;
    ny_wal_patience patience;
} ny_log_writes;

typedef struct {
    bool is_quiet;         /* Its clocks stand still. */
    bool is_listed;        /* With the groups, for the next tick. */
    bool has_heard_leader; /* Since it was opened. */
    uint32_t silent_ticks; /* Since it heard from its leader or, without one, since it lost it. */
    uint32_t campaign_in;  /* Ticks, while it has no leader. */
    uint32_t campaign_count;
    uint32_t beat_in;
    uint64_t recent_commit_index; /* As of the last heartbeat. */
    uint64_t blocked_index;       /* Full disks have kept the commit index here... */
    uint32_t blocked_ticks;       /* ...for this long. */
    uint32_t stranded_ticks;      /* Of those, with entries that a majority has no room for. */
    bool is_verified;             /* Its files were found sound just now. */
} ny_timing;

/* No entry after `index` that is stamped at or below `stamp` will ever commit. */
typedef struct {
    ny_timestamp stamp;
    uint64_t index;
} ny_promised;

typedef struct {
    ny_counter rows[NY_OP_KIND_END], upserts_as_updates, duplicate_keys;
} ny_replica_counts;

typedef struct {
    atomic_bool holds_writes;
    ny_timestamp raised_at;    /* As applied, or 0. Only the tablet's writer changes it. */
    bool is_deferred;          /* The next entry is a commit that waits for jobs... */
    bool is_stalled;           /* ...and one of them has failed, or it cannot be applied at all... */
    ny_status *stall;          /* ...for this reason. */
    const ny_status *no_waits; /* See ny_replica_end_waits. */
    bool has_news;             /* For the node. */
} ny_fence;

struct ny_replica {
    /* Fixed once it is open. */
    ny_replica_env *env;
    ny_id tablet_id;
    char *path;
    ny_member self;
    ny_shared_log *shared_log;
    ny_wal *wal;       /* That one's. Both may be NULL in a replica that could not be opened. */
    ny_tablet *tablet; /* NULL if it could not be opened. */
    ny_queue *queue;   /* Makes the tablet's writer calls. */

    _Atomic uint64_t leading_term;
    _Atomic uint64_t lag_entries;
    _Atomic ny_timestamp last_change;
    ny_replica_counts counts;
    atomic_bool is_sole_voter;
    _Atomic(ny_root *) data_root; /* Or NULL. */
    unsigned pin_count;           /* The groups' mutex guards it. */

    /* Guards the next group. It is never held while a disk or a socket is used. */
    ny_mutex mutex;
    ny_condition progress;
    ny_raft *raft; /* NULL if it could not be opened. */
    ny_raft_status status;
    ny_tail tail;
    ny_log_writes log;
    ny_timing timing;
    uint64_t settled_index; /* Committed, durable here and, if a membership, in effect: it may be applied. */
    uint64_t heard_commit_index;

    ny_membership membership;
    bool is_forced;                            /* And not in the log yet. */
    NY_ARRAY(ny_membership) later_memberships; /* Of entries above settled_index, in order. */
    ny_link *links;                            /* In the order of the members. */
    ny_peer *leader_peer;                      /* Also of a leader that joined after `membership`. */

    uint64_t led_term, first_own_index; /* While it leads: the term and its no-op. Else 0. */
    uint32_t schema_version;            /* The latest proposed... */
    uint64_t schema_index;              /* ...and its entry, if that is not applied. */
    ny_proposal *oldest, *newest;       /* Proposed and not yet applied. */
    ny_proposal *orphans;               /* Their fate is another leader's to decide. */
    ny_replica_waiter *waiters;
    ny_timestamp wanted_stamp; /* Reads need an entry at or above this. */
    ny_promised promised;
    ny_fence fence;
    ny_timestamp owed_promise; /* The leader asks for it, and it is yet to be stored. */
    unsigned deferred_count;   /* Appends that wait on the queue for room in the log. */

    bool has_chores, are_chores_posted, is_apply_blocked, has_changed;
    uint64_t applied_micros; /* What the last turn that applied anything took. */
    uint64_t state_digest;
    bool is_stopped;
    ny_status *failure, *damage; /* Each is set once. */
    bool cannot_apply;           /* For that damage. It neither leads clients nor serves reads. */
    ny_status *void_reason;      /* The tablet's writer's. */
    bool is_verifying;           /* A task checks its files, and has the next two. */
    ny_tablet_place verified_place;
    uint64_t verified_end_number;
    ny_tablet_job *job;
    ny_replies *replies; /* Changed only by the tablet's writer. */

    size_t reply_bytes; /* Charged to the budget by the tablet's writer. */

    ny_entry_times applying_times; /* Of the entry that the writer applies, or has just applied. */
    uint64_t apply_started_micros;

    /* Of the job under way. */
    ny_job_kind job_kind;
    ny_job_done *job_done;
    void *job_context;
    ny_status job_status;
};

struct ny_groups {
    ny_replica_env *env;
    ny_peers *peers;
    ny_timer *tick_timer, *sweep_timer;
    uint32_t election_ticks;
    atomic_bool is_started, is_quiescing;
    atomic_size_t cached_bytes; /* Of entries that other servers have sent. */

    ny_mutex mutex; /* Guards the rest. */
    ny_condition unpinned;
    NY_ARRAY(ny_replica *) replicas; /* By tablet id. */
    NY_ARRAY(ny_replica *) awake;
    bool is_ticking, is_sweeping;
    size_t sweep_at;
};

static inline bool ny_replica_is_active_locked(const ny_replica *replica) {
    return !replica->failure && !replica->is_stopped;
}
static inline bool ny_replica_leads_locked(const ny_replica *replica) {
    return replica->led_term != 0;
}
static inline bool ny_replica_has_caught_up_locked(const ny_replica *replica) {
    return replica->led_term != 0 && replica->tail.applied_index >= replica->first_own_index;
}
static inline bool ny_replica_is_writing_locked(const ny_replica *replica) {
    return replica->log.durable_count < replica->log.started_count;
}

/* replica.c */

void ny_replica_unlock(ny_replica *replica); /* Touches the replica no more once the mutex is free. */
const ny_status *ny_replica_fail_locked(ny_replica *replica, const ny_status *cause);
NY_MUST_USE ny_code ny_replica_health_locked(const ny_replica *replica, ny_status *status);
NY_MUST_USE ny_code ny_replica_refuse_as_follower(const ny_replica *replica, ny_status *status);
/* A lone member that has applied its whole log stands for election only when it first has something to log, so that a
 * process that only reads writes nothing. Until then it counts as the leader. */
bool ny_replica_is_dormant_locked(const ny_replica *replica);

/* drive.c */

/* Where the payloads of the entries that Raft has just appended come from. Any other is a new leader's no-op. */
typedef struct {
    ny_proposal *proposal; /* The last entry's. */
    const ny_group_message *message;
    const ny_sent_entry *entries;
    ny_peer *sender;
    uint64_t reserved_bytes; /* In the log. What is not used is given back. */
} ny_cause;
/* After any event: logs, sends and schedules what Raft asks for. `cause` may be NULL. */
void ny_replica_drive_locked(ny_replica *replica, ny_cause *cause);
NY_MUST_USE bool ny_replica_drive_and_claim_chores_locked(ny_replica *replica);
/* Fills in what is alike in all messages. Nothing goes to a server that is down, unless it is a resignation. */
ny_group_message ny_replica_message_locked(const ny_replica *replica, ny_raft_message raft);
void ny_replica_post(ny_peer *to, const ny_group_message *message);
void ny_replica_tell_locked(ny_replica *replica, ny_peer *to, uint64_t raft_id, uint8_t kind, ny_timestamp timestamp);
void ny_replica_abdicate_locked(ny_replica *replica); /* Gives up what only a leader has, and tells the others. */
void ny_replica_publish_locked(ny_replica *replica);  /* Brings the atomics and the node up to date. */

/* tail.c */

ny_tail_entry *ny_tail_at(const ny_tail *tail, uint64_t index); /* NULL if it is applied or yet to come. */
uint64_t ny_tail_last_index(const ny_tail *tail);
ny_timestamp ny_tail_last_timestamp(const ny_tail *tail);
uint64_t ny_tail_bytes_through(const ny_tail *tail, uint64_t index);
/* These keep the groups' count of cached bytes. `groups` may be NULL. */
void ny_tail_push(ny_tail *tail, ny_groups *groups, ny_tail_entry entry, size_t body_bytes);
void ny_tail_count(ny_tail *tail, ny_entry_kind kind, int change);
void ny_tail_evict(ny_tail_entry *entry, ny_groups *groups);
void ny_tail_pop_applied(ny_tail *tail, ny_groups *groups);
void ny_tail_cut(ny_tail *tail, ny_groups *groups, uint64_t first_gone);

/* log.c */

/* Sends the entries, which may be none, to the log with the vote and the commit index. */
void ny_replica_write_locked(ny_replica *replica, uint64_t first_index, uint64_t count, uint64_t reserved_bytes);
void ny_replica_write_marker(ny_replica *replica, ny_log_position position); /* Ends the log with that entry. */
void ny_replica_trim_log_locked(ny_replica *replica);
bool ny_replica_is_full_locked(const ny_replica *replica);
/* Reads an entry that is durable. The caller releases *body. */
NY_MUST_USE ny_code ny_replica_read_entry(const ny_replica *replica, uint64_t index, ny_entry_head *head,
                                          ny_shared_bytes **body, ny_status *status);

/* chores.c */

void ny_replica_post_chores_locked(ny_replica *replica);
/* The same in two steps, between which the replica stays open. Chores that are likely to be quick may run here. */
NY_MUST_USE bool ny_replica_claim_chores_locked(ny_replica *replica);
void ny_replica_start_chores(ny_replica *replica, bool may_run_here);
/* As the tablet's writer. A foreign entry is checked against the one stamped `previous`. */
NY_MUST_USE ny_code ny_replica_apply(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                                     ny_outcome *outcome, ny_status *status);
NY_MUST_USE ny_code ny_replica_apply_foreign(ny_replica *replica, ny_log_position position, ny_timestamp previous,
                                             const ny_entry *entry, ny_status *status);
void ny_replica_note_durable(ny_replica_env *env, ny_timestamp timestamp);

/* reads.c */

ny_replica_waiter *ny_replica_take_ready_waiters_locked(ny_replica *replica);
void ny_replica_ask_for_stamp_locked(ny_replica *replica); /* If waiters still need one. */
bool ny_replica_lacks_stamp_locked(const ny_replica *replica);

/* fence.c */

typedef enum { NY_FENCE_PASSES, NY_FENCE_HOLDS, NY_FENCE_REFUSES } ny_fence_effect;
ny_fence_effect ny_replica_fence_effect_locked(const ny_replica *replica, ny_replica_waiter *waiter);
NY_MUST_USE ny_code ny_replica_pass_fence_locked(const ny_replica *replica, ny_proposal *proposal, ny_status *status);
void ny_replica_publish_fence_locked(ny_replica *replica);
void ny_replica_end_waits_locked(ny_replica *replica, const ny_status *why);
bool ny_replica_has_slow_step_locked(const ny_replica *replica);
/* The rest are the tablet's writer's. */
void ny_replica_note_fence_locked(ny_replica *replica); /* After a step has been applied. */
bool ny_replica_defers(ny_replica *replica, const ny_entry *entry);
void ny_replica_note_deferral_locked(ny_replica *replica);
void ny_replica_resume_commit(ny_replica *replica,
                              const ny_status *failure); /* After a flush. `failure` may be NULL. */
void ny_replica_stall_locked(ny_replica *replica, const ny_status *cause);
NY_MUST_USE ny_code ny_replica_check_unfenced(const ny_replica *replica, ny_entry_kind kind, ny_status *status);
NY_MUST_USE ny_code ny_replica_apply_step(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                                          ny_outcome *outcome, ny_status *status);

/* promises.c */

bool ny_replica_needs_promises_locked(
    const ny_replica *replica); /* It leads, and cannot log the stamp that it lacks. */
void ny_replica_count_promises_locked(ny_replica *replica);
void ny_replica_put_promises_locked(const ny_replica *replica, ny_group_message *message);
void ny_replica_take_promises_locked(ny_replica *replica, const ny_group_message *heartbeat); /* From its leader. */
void ny_replica_make_promise(ny_replica *replica,
                             ny_timestamp wanted); /* On the queue. A leader asks the others too. */

/* appends.c: a leader's sending of entries. */

void ny_link_queue_append_locked(ny_replica *replica, ny_link *link, const ny_raft_message *append);
void ny_link_send_unsent_locked(ny_replica *replica, ny_link *link);
bool ny_replica_send_from_disk(ny_replica *replica);           /* On the queue. False if nothing waited for that. */
void ny_link_probe_locked(ny_replica *replica, ny_link *link); /* Asks whether all that was sent has arrived. */

/* window.c */

bool ny_link_has_window_locked(const ny_replica *replica, const ny_link *link);
void ny_link_note_sent(ny_link *link, uint64_t first_index, size_t count, size_t bytes);
void ny_link_slide_window_locked(const ny_replica *replica, ny_link *link);
void ny_link_clear_window(ny_link *link);
void ny_replica_tick_windows_locked(ny_replica *replica);

/* leading.c */

void ny_replica_begin_leading_locked(ny_replica *replica);
void ny_link_note_reply_locked(ny_replica *replica, ny_link *link, const ny_group_message *reply);
void ny_replica_announce_commits_locked(ny_replica *replica); /* To the members that await them. */
void ny_replica_tick_leader_locked(ny_replica *replica);
uint64_t ny_replica_kept_index_locked(const ny_replica *replica);
bool ny_replica_is_level_locked(const ny_replica *replica); /* No member that can be reached lacks anything. */
bool ny_replica_yield_if_unfit_locked(ny_replica *replica); /* True if it hands over, for damage or a full disk. */
void ny_replica_request_copies(ny_replica *replica);        /* On the queue. */

/* damage.c */

void ny_replica_condemn_damaged_locked(ny_replica *replica);
NY_MUST_USE ny_code ny_replica_check_keeps_sound_locked(const ny_replica *replica, const ny_membership *next,
                                                        ny_status *status);
/* After the next entry could not be applied. Fails the replica if nothing less will do. Lets go of the mutex meanwhile.
 */
void ny_replica_survive_apply_locked(ny_replica *replica, ny_proposal *proposal, ny_status *failure);

/* room.c */

bool ny_replica_lacks_room(const ny_replica *replica);
bool ny_replica_takes_no_rows(const ny_replica *replica); /* From its leader, to keep its roots' reserves. */
bool ny_replica_holds_user_rows(const ny_replica *replica, const ny_sent_entry *entries, size_t count);
/* The rest are for a leader. A blocker is a voter that lacks room, when those that have it are no majority. */
const ny_link *ny_replica_find_blocker_locked(const ny_replica *replica);
bool ny_replica_should_yield_room_locked(const ny_replica *replica);
NY_MUST_USE ny_code ny_replica_check_room_locked(const ny_replica *replica, const ny_proposal *proposal,
                                                 ny_status *status);
/* Returns the refusal's code, which for a full disk becomes NY_ILLEGAL_STATE if another member is to lead. */
NY_MUST_USE ny_code ny_replica_refuse_write(ny_replica *replica, ny_status *status);
/* Answers the writes that full disks have stranded. False if the leader must step down. */
bool ny_replica_tick_room_locked(ny_replica *replica);

/* elections.c */

void ny_replica_schedule_first_campaign_locked(ny_replica *replica);
void ny_replica_rouse_locked(ny_replica *replica); /* Ends its quiet. */
void ny_replica_list_locked(ny_replica *replica);  /* Sees to the next tick, if it needs one. */
void ny_replica_note_leader_locked(ny_replica *replica, ny_peer *peer, const ny_group_message *message);
void ny_replica_lose_leader_locked(ny_replica *replica);
void ny_replica_campaign_if_due_locked(ny_replica *replica);
bool ny_replica_reaches_majority_locked(const ny_replica *replica);
void ny_replica_tick(ny_replica *replica);
void ny_replica_note_peer(ny_replica *replica, ny_peer *peer, ny_peer_event event);

/* members.c */

void ny_replica_set_membership_locked(ny_replica *replica, const ny_membership *membership);
void ny_replica_free_links(ny_replica *replica);
ny_link *ny_replica_find_link_locked(const ny_replica *replica, uint64_t raft_id);
size_t ny_membership_for_raft(const ny_membership *membership, ny_raft_member out[NY_MEMBERS_MAX]);
bool ny_replica_has_member_chore_locked(const ny_replica *replica);
void ny_replica_do_member_chore(ny_replica *replica); /* On the queue: promotes a learner, or logs what was forced. */

/* receive.c */

NY_MUST_USE ny_code ny_groups_receive(void *groups, ny_peer *from, ny_slice bytes, ny_status *status);

/* groups.c */

void ny_groups_add(ny_groups *groups, ny_replica *replica);
void ny_groups_remove(ny_groups *groups, ny_replica *replica);        /* Blocks until no tick or message uses it. */
ny_replica *ny_groups_pin(ny_groups *groups, const ny_id *tablet_id); /* Or NULL. */
void ny_groups_unpin(ny_groups *groups, ny_replica *replica);
void ny_groups_list_awake(ny_groups *groups, ny_replica *replica);

/* recovery.c */

ny_replica *ny_replica_new(ny_replica_env *env, const char *parent, const char *tablet_id);
/* Applies what the log knows to be committed, and starts Raft. The replica has its tablet and its owner state. */
NY_MUST_USE ny_code ny_replica_recover(ny_replica *replica, ny_status *status);
/* The entries after `flushed` that may be believed end at *last_index. */
NY_MUST_USE ny_code ny_replica_find_log_end(const ny_replica *replica, ny_log_position flushed, uint64_t *last_index,
                                            ny_status *status);
void ny_replica_free(ny_replica *replica);

/* stored.c */

/* Blocks. Sets the write's `done` and `context`. */
NY_MUST_USE ny_code ny_replica_append_and_wait(const ny_replica_env *env, ny_wal *wal, ny_wal_write write,
                                               ny_status *status);

/* jobs.c */

/* A whole flush on this thread, as the tablet's writer. One that fails loses nothing. */
NY_MUST_USE ny_code ny_replica_flush_now(ny_replica *replica, ny_status *status);

/* measure.c */

void ny_replica_count_write(ny_replica *replica, const ny_reply *reply);

/* timing.c */

void ny_replica_time_append_locked(ny_replica *replica, uint64_t index);
/* These entries have just ended NY_STAGE_LOG or NY_STAGE_REPLICATION. */
void ny_replica_time_entries_locked(ny_replica *replica, ny_stage stage, uint64_t first_index, uint64_t end_index);
ny_span ny_replica_time_apply_start(ny_replica *replica, const ny_tail_entry *entry);
void ny_replica_time_apply_end(ny_replica *replica, const ny_tail_entry *entry, uint64_t index, ny_span span);
void ny_replica_trace_sends(const ny_replica *replica, uint64_t raft_id, uint64_t first_index, size_t count);

/* requests.c */

typedef enum { NY_REPEAT_NONE, NY_REPEAT_ANSWERED, NY_REPEAT_PARKED } ny_repeat;
/* An answered proposal has its outcome, and the caller calls its `done`. A parked one is no longer the caller's. */
ny_repeat ny_replica_find_repeat_locked(ny_replica *replica, ny_proposal *proposal);
void ny_replica_answer_retries(const ny_proposal *first); /* Once it has left the list of proposals. */
/* These three are the tablet's writer's. */
NY_MUST_USE ny_code ny_replica_apply_write(ny_replica *replica, ny_log_position position, const ny_entry *entry,
                                           ny_outcome *outcome, ny_status *status);
void ny_replica_expire_replies(ny_replica *replica, ny_timestamp now);
void ny_replica_charge_replies(ny_replica *replica);

/* owner_state.c */

ny_buffer ny_replica_save_state(ny_replica *replica); /* As the tablet's writer. The caller frees it. */
ny_buffer ny_replica_state_with_log(ny_slice loaded_state, const ny_shared_log *log);
/* Sets `self`, `membership` and `replies` from the manifest's bytes, and from any membership that was forced since. */
NY_MUST_USE ny_code ny_replica_load_state(ny_replica *replica, ny_slice state, ny_status *status);
NY_MUST_USE ny_code ny_replica_write_members_file(ny_os *os, const char *path, const char *name,
                                                  const ny_membership *membership, ny_status *status);
#define NY_FORCED_MEMBERS_NAME "members"
