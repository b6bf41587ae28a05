/* One replica's side of Raft consensus, without I/O, threads or clocks. It holds only the headers of log entries; the
 * caller keeps their payloads beside them, by index. Calls on one ny_raft must not overlap.
 *
 * Events go in (campaign, propose, persisted, applied) and what the caller must do comes out as an ny_raft_ready.
 * Today a group has one voter, so no messages are exchanged and no time passes. */
#pragma once

#include "base/common.h"

typedef struct ny_raft ny_raft;

typedef struct {
    uint64_t index, term;
} ny_raft_header;

typedef struct {
    uint64_t term;
    uint64_t candidate; /* Who has this replica's vote in that term, or 0. */
} ny_raft_vote;

/* What a replica has on disk. */
typedef struct {
    uint64_t id; /* Not 0, and never reused. */
    const uint64_t *voters;
    size_t voter_count;
    ny_raft_vote vote;
    ny_raft_header last; /* The log ends here, and all of it is committed. */
} ny_raft_state;

/* Starts as a follower. NULL if the state contradicts itself. */
ny_raft *ny_raft_create(const ny_raft_state *state);
void ny_raft_free(ny_raft *raft); /* Accepts NULL. */

/* Stands for election, and returns whether it leads; a sole voter does at once. A new leader appends an entry of its
 * own, which is then the last one. Refused while entries are not yet persisted. */
NY_MUST_USE bool ny_raft_campaign(ny_raft *raft);
/* Appends an entry. False unless it leads. */
NY_MUST_USE bool ny_raft_propose(ny_raft *raft);

typedef struct {
    uint64_t number;   /* For ny_raft_persisted, once the vote and the entries are durable. */
    bool vote_changed; /* Then `vote` goes to the log before the entries. */
    ny_raft_vote vote;
    const ny_raft_header *entries; /* To be logged. Borrowed until the next call. */
    size_t entry_count;
    uint64_t commit_index; /* Entries up to here are committed and durable, and may be applied. */
} ny_raft_ready;

/* Takes the work that has come up since the last call. */
void ny_raft_take_ready(ny_raft *raft, ny_raft_ready *out);
void ny_raft_persisted(ny_raft *raft, uint64_t number); /* Covers all lower numbers too. */
void ny_raft_applied(ny_raft *raft, uint64_t index);    /* Headers up to here are forgotten. */
