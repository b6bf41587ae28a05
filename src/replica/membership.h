/* Who holds a tablet. Each membership entry of the log has all of it, and it takes effect when that is committed. */
#pragma once

#include "base/id.h"
#include "base/status.h"

enum { NY_MEMBERS_MAX = 10 };

/* One incarnation of a replica. A server that is removed and added again is another member. */
typedef struct {
    uint64_t raft_id; /* Also its group in its server's log. Odd, and never reused. */
    ny_id server_id;
    uint64_t joined_index; /* Of the entry that added it, so a later incarnation has a higher one. 1 for a founder. */
    bool is_voter;
    bool will_vote;  /* A learner that the leader promotes once it has caught up. */
    bool will_leave; /* The master removes it once the others suffice. */
} ny_member;

typedef struct {
    uint32_t epoch; /* Rises when an operator forces a membership, which overrides all of lower epochs. */
    uint64_t index; /* Of its entry. 1 for the founders. */
    uint32_t count;
    ny_member members[NY_MEMBERS_MAX]; /* A server is listed once at most, and there is a voter. */
} ny_membership;

/* All voters. The first stands for election first. */
ny_membership ny_membership_of_founders(const ny_id *tablet_id, const ny_id *server_ids, uint32_t count);
bool ny_membership_is_newer(const ny_membership *membership, const ny_membership *other); /* By epoch, then index. */
/* These return NULL if there is none. */
const ny_member *ny_membership_find_server(const ny_membership *membership, const ny_id *server_id);
const ny_member *ny_membership_find_raft_id(const ny_membership *membership, uint64_t raft_id);
uint32_t ny_membership_voter_count(const ny_membership *membership);
/* Whether this membership proves that the member has been removed for good. */
bool ny_membership_has_removed(const ny_membership *membership, const ny_member *member);

void ny_member_encode(const ny_member *member, ny_buffer *out);
ny_member ny_member_decode(ny_reader *reader); /* Malformed bytes fail the reader. */
void ny_membership_encode(const ny_membership *membership, ny_buffer *out);
void ny_membership_decode(ny_reader *reader, ny_membership *out); /* Likewise. */

typedef enum {
    NY_MEMBER_ADD,     /* As a learner. With `will_vote`, it is promoted later. */
    NY_MEMBER_REMOVE,  /* Not the leader, which must hand over first. */
    NY_MEMBER_PROMOTE, /* Sets `will_vote` on a learner. */
    NY_MEMBER_DEMOTE,  /* Makes a voter a learner, or keeps a learner one. Not the leader. */
    NY_MEMBER_MARK,    /* Sets or clears `will_leave`. */
} ny_member_step_kind;
typedef struct {
    ny_member_step_kind kind;
    ny_id server_id;
    bool will_vote, will_leave;
} ny_member_step;

/* Applies the steps, for an entry at `index`. At most one may change who votes. Fails with NY_INVALID_ARGUMENT, with
 * NY_NOT_FOUND for a server that is no member, or with NY_ALREADY_PRESENT for one that is. */
NY_MUST_USE ny_code ny_membership_change(ny_membership *membership, const ny_id *tablet_id, uint64_t index,
                                         const ny_member_step *steps, size_t step_count, ny_status *status);
/* The next epoch, in which just these servers are members, and all vote. */
NY_MUST_USE ny_code ny_membership_force(ny_membership *membership, const ny_id *tablet_id, const ny_id *server_ids,
                                        size_t count, ny_status *status);
