/* Brings one tablet a step closer to its replica count, on servers where it may stay. As Kudu's master does, it takes
 * the count for the truth: a replica that an operator adds beyond it is removed, and one that is removed is replaced.
 */
#include "cluster/plan/board.h"

#define NO_MEMBER UINT32_MAX

typedef struct {
    uint32_t voters, healthy_voters;
    uint32_t sound_voters; /* Healthy, and staying. */
    uint32_t staying;      /* Voters and learners that will vote, healthy or not. */
} tally;

static tally count_members(const ny_board_tablet *tablet) {
    tally counts = {0};
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        counts.voters += member->is_voter;
        counts.healthy_voters += member->is_voter && member->is_healthy;
        counts.sound_voters += member->is_voter && member->is_healthy && !member->is_leaving;
        counts.staying += ny_board_member_stays(member);
    }
    return counts;
}

/* The move that the learner was for has nowhere else to go. */
static void call_off_move(ny_board *board, ny_board_tablet *tablet, const char *reason) {
    for (uint32_t i = 0; i < tablet->facts->membership->count; i++) {
        if (!tablet->members[i].is_voter || !tablet->facts->membership->members[i].will_leave) continue;
        ny_board_mark(board, tablet, i, false, reason);
        return;
    }
}

/* A broken learner's successor is chosen in the same change, while its own server cannot be. */
static bool remove_learner(ny_board *board, ny_board_tablet *tablet, tally counts) {
    uint32_t wanted = tablet->facts->voter_count;
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        if (member->is_voter) continue;
        if (member->is_broken || member->is_leaving) {
            const char *reason = member->is_broken ? "a learner has failed" : "a learner must leave its server";
            uint32_t place = counts.staying < wanted ? ny_board_find_place(board, tablet, false) : NY_NO_SERVER;
            ny_board_remove(board, tablet, i, reason);
            if (place != NY_NO_SERVER) ny_board_add(board, tablet, place, reason);
            else if (counts.staying < wanted) call_off_move(board, tablet, reason);
            return true;
        }
        if (counts.sound_voters >= wanted) {
            ny_board_remove(board, tablet, i, "it has enough voters without that learner");
            return true;
        }
    }
    return false;
}

/* Unless it is broken, a voter goes only if as many healthy ones remain as are wanted, and a majority. */
static bool can_spare(const ny_board_member *voter, tally counts, uint32_t wanted) {
    if (NY_PLANTED("evict_before_replacing") && voter->is_leaving) return true;
    if (counts.voters <= wanted || counts.healthy_voters - voter->is_healthy <= (counts.voters - 1) / 2) return false;
    if (voter->is_broken) return true;
    return (voter->is_leaving ? counts.healthy_voters : counts.sound_voters) - voter->is_healthy >= wanted;
}

static uint32_t find_spare_voter(const ny_board *board, const ny_board_tablet *tablet, tally counts) {
    uint32_t best = NO_MEMBER, wanted = tablet->facts->voter_count;
    ny_board_rank best_rank = {0};
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        if (!member->is_voter || !can_spare(member, counts, wanted)) continue;
        ny_board_rank load = ny_board_rank_of(board, member->server, 0, wanted);
        uint32_t urgency = member->is_broken ? 4 : 2U * member->is_leaving + !member->is_healthy;
        ny_board_rank rank = {
            {urgency, member->server != tablet->leader, load.figures[0], load.figures[1], load.figures[2]}};
        if (best != NO_MEMBER && !ny_board_rank_is_lower(best_rank, rank)) continue;
        best = i;
        best_rank = rank;
    }
    return best;
}

static bool remove_voter(ny_board *board, ny_board_tablet *tablet, tally counts) {
    uint32_t spare = find_spare_voter(board, tablet, counts);
    if (spare == NO_MEMBER) return false;
    const ny_board_member *member = &tablet->members[spare];
    if (member->server != tablet->leader) {
        ny_board_remove(board, tablet, spare,
                        member->is_broken    ? "a failed replica has been replaced"
                        : member->is_leaving ? "a replica has moved"
                                             : "it has too many replicas");
        return true;
    }
    uint32_t successor = ny_board_find_successor(board, tablet);
    if (successor != NY_NO_SERVER) ny_board_hand_over(board, tablet, successor, "its leader is moving");
    return successor != NY_NO_SERVER;
}

/* The healthy voters are a majority with it, and so without it. */
static void make_room(ny_board *board, ny_board_tablet *tablet) {
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        if (!member->is_broken ||
            !ny_server_takes_replicas(board->servers[member->server].facts, tablet->facts->is_catalog))
            continue;
        ny_board_remove(board, tablet, i, "a failed replica can be replaced only on its own server");
        return;
    }
}

void ny_board_repair(ny_board *board, ny_board_tablet *tablet) {
    tally counts = count_members(tablet);
    if (remove_learner(board, tablet, counts) || remove_voter(board, tablet, counts)) return;
    if (counts.staying >= tablet->facts->voter_count || tablet->member_count == NY_MEMBERS_MAX) return;
    uint32_t place = ny_board_find_place(board, tablet, false);
    if (place == NY_NO_SERVER) make_room(board, tablet);
    else ny_board_add(board, tablet, place, "it has too few replicas that will stay");
}
