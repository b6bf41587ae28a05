/* One replica's side of Raft consensus, without I/O, threads, clocks or chance. It holds only the terms of log entries;
 * the caller keeps their payloads beside them, by index. Calls on one ny_raft must not overlap.
 *
 * Events go in, and what the caller must log and send comes out as an ny_raft_ready. Elections use pre-votes, and a
 * replica that has a leader ignores candidates. The caller decides when a leader is lost and when to stand. */
#pragma once

#include "base/common.h"

typedef struct ny_raft ny_raft;

typedef struct {
    uint64_t term;
    bool is_membership;
} ny_raft_entry;

typedef struct {
    uint64_t term;
    uint64_t candidate; /* Who has this replica's vote in that term, or 0. */
} ny_raft_vote;

/* Ids are not 0, and never reused. */
typedef struct {
    uint64_t id;
    bool is_voter;
} ny_raft_member;

/* What a replica has on disk. */
typedef struct {
    uint64_t id;
    const ny_raft_member *members;
    size_t member_count;
    ny_raft_vote vote;
    uint64_t base_index, base_term; /* The entry before the first that the log still has. */
    const ny_raft_entry *entries;
    size_t entry_count;
    uint64_t commit_index;   /* The members are those as of this entry, or later. */
    uint32_t election_ticks; /* A leader steps down after this many without a majority. At least 2. */
} ny_raft_state;

/* Starts as a follower. NULL if the state contradicts itself. */
ny_raft *ny_raft_create(const ny_raft_state *state);
void ny_raft_free(ny_raft *raft); /* Accepts NULL. */

typedef struct {
    ny_raft_vote vote;
    uint64_t leader;    /* Or 0. */
    uint64_t successor; /* To whom a leader is handing over, or 0. It takes no proposals meanwhile. */
    uint64_t last_index, last_term;
    uint64_t persisted_index;
    uint64_t commit_index; /* May lie beyond what is persisted here. */
} ny_raft_status;
void ny_raft_get_status(const ny_raft *raft, ny_raft_status *out);
uint64_t ny_raft_term_at(const ny_raft *raft, uint64_t index); /* 0 if the entry is forgotten or yet to come. */

/* Packets carry these numbers. */
enum {
    NY_RAFT_APPEND = 1,
    NY_RAFT_APPEND_REPLY = 2,
    NY_RAFT_PRE_VOTE = 3,
    NY_RAFT_PRE_VOTE_REPLY = 4,
    NY_RAFT_VOTE = 5,
    NY_RAFT_VOTE_REPLY = 6,
    NY_RAFT_HEARTBEAT = 7,
    NY_RAFT_HEARTBEAT_REPLY = 8,
    NY_RAFT_TAKE_OVER = 9,
};
typedef struct {
    uint8_t kind;
    bool is_refusal, is_take_over; /* Of a reply; of a vote that the leader has asked for. */
    uint64_t from, to, term;
    uint64_t index,
        log_term; /* The entry before those appended, a candidate's last, or the one that a reply is about. */
    uint64_t commit_index, commit_term;
    uint64_t hint;        /* In a refusal to append: where the logs may agree. */
    uint64_t entry_count; /* Of an append. */
} ny_raft_message;

/* Takes a peer's message, whatever it holds. False, with nothing changed, if no sound peer could have sent it. */
NY_MUST_USE bool ny_raft_step(ny_raft *raft, const ny_raft_message *message, const ny_raft_entry *entries);

/* Stands for election, unless a committed membership is yet to be set. A sole voter leads at once, and so must have no
 * entries that are not persisted. A new leader appends an entry of its own. */
void ny_raft_campaign(ny_raft *raft);
void ny_raft_forget_leader(ny_raft *raft); /* A leader steps down. */
/* Appends an entry. False unless it leads, and for a membership unless all earlier ones have been set. */
NY_MUST_USE bool ny_raft_propose(ny_raft *raft, bool is_membership);
void ny_raft_set_members(ny_raft *raft, const ny_raft_member *members, size_t count); /* There is a voter. */

/* For a leader. */

void ny_raft_tick(ny_raft *raft);
void ny_raft_send_heartbeats(ny_raft *raft);
void ny_raft_hand_over(ny_raft *raft, uint64_t id);
typedef struct {
    uint64_t matched_index, next_index;
    uint64_t commit_index; /* As far as the member knows. */
    bool is_pipelined;     /* Else the leader is still looking for where the logs agree, or waits for a copy. */
} ny_raft_progress;
void ny_raft_get_progress(const ny_raft *raft, uint64_t id, ny_raft_progress *out); /* Zeros for a stranger. */
void ny_raft_note_unreachable(ny_raft *raft, uint64_t id);
void ny_raft_begin_copy(ny_raft *raft, uint64_t id);                      /* No entries go to it meanwhile. */
void ny_raft_end_copy(ny_raft *raft, uint64_t id, uint64_t copied_index); /* 0 after a failure. */

/* The entries replace those from first_index on, and go to the log with the vote. A leader's messages wait until the
 * vote is durable, and others' until the entries are too. */
typedef struct {
    uint64_t number; /* For ny_raft_persisted. */
    uint64_t first_index, entry_count;
    const ny_raft_message *messages; /* Borrowed until the next ready is taken. */
    size_t message_count;
} ny_raft_ready;
/* Takes the work that has come up since the last call. False if there is none. */
NY_MUST_USE bool ny_raft_take_ready(ny_raft *raft, ny_raft_ready *out);
void ny_raft_persisted(ny_raft *raft, uint64_t number); /* Covers all lower numbers too. */
/* Memberships up to here have been set. The index is committed and persisted, and never falls. */
void ny_raft_settled(ny_raft *raft, uint64_t index);
void ny_raft_forget_entries(ny_raft *raft, uint64_t index); /* Up to here, which is settled. */
