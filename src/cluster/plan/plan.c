#include "base/random.h"
#include "cluster/plan/board.h"

/* Among servers that are equal in load, the first founder is one that leads little, and the others lead much. Chance
 * decides the rest, so that a lost server's tablets have their other replicas all over the cluster. */
static uint32_t pick_founder(const ny_board *board, bool is_first, uint32_t voter_count, ny_random *random) {
    uint32_t best = NY_NO_SERVER;
    ny_board_rank best_rank = {0};
    for (uint32_t s = 0; s < board->picture->server_count; s++) {
        const ny_board_server *server = &board->servers[s];
        if (server->is_member || !ny_server_takes_replicas(server->facts, false)) continue;
        ny_board_rank rank = ny_board_rank_of(board, s, 1, voter_count);
        rank.figures[3] = is_first ? server->table_leaders : ~server->table_leaders;
        rank.figures[4] = is_first ? server->leaders : 0;
        rank.figures[5] = (uint32_t)ny_random_next(random);
        if (best != NY_NO_SERVER && !ny_board_rank_is_lower(rank, best_rank)) continue;
        best = s;
        best_rank = rank;
    }
    return best;
}

static ny_board_rank rank_as_leader(const ny_board_server *server) {
    return (ny_board_rank){{server->facts->is_quiescing, server->table_leaders, server->leaders}};
}

static void place_tablet(ny_board *board, uint32_t voter_count, ny_random *random, ny_id *founders) {
    ny_board_tablet tablet = {.member_count = voter_count};
    ny_board_server *leader = NULL;
    for (uint32_t i = 0; i < voter_count; i++) {
        tablet.members[i].server = pick_founder(board, i == 0, voter_count, random);
        ny_board_server *server = &board->servers[tablet.members[i].server];
        server->is_member = true;
        server->replicas++;
        server->table_replicas++;
        board->servers[server->location].neighbours++;
        founders[i] = server->facts->id;
        if (leader && !ny_board_rank_is_lower(rank_as_leader(server), rank_as_leader(leader))) continue;
        leader = server;
        founders[i] = founders[0];
        founders[0] = server->facts->id;
    }
    NY_ASSERT(leader);
    leader->leaders++;
    leader->table_leaders++;
    ny_board_hold_tablet(board, &tablet, false);
}

ny_code ny_plan_place(const ny_plan_picture *picture, uint32_t table, uint32_t tablet_count, uint32_t voter_count,
                      ny_id *founders, ny_status *status) {
    if (voter_count == 0 || voter_count > NY_MEMBERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a tablet has 1 to %d replicas, not %u", NY_MEMBERS_MAX,
                       voter_count);
    uint32_t taker_count = 0, unused;
    for (uint32_t s = 0; s < picture->server_count; s++)
        taker_count += ny_server_takes_replicas(&picture->servers[s], false);
    if (taker_count < voter_count)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "not enough live tablet servers to create a table with the requested replication factor %u; %u "
                       "tablet servers are alive",
                       voter_count, taker_count);
    const ny_plan_rules rules = NY_PLAN_DEFAULT_RULES;
    ny_board board = ny_board_create(picture, &rules, NULL);
    if (table < picture->table_count) ny_board_take_table(&board, table, &unused);
    uint64_t seed = 1;
    for (uint32_t s = 0; s < picture->server_count; s++) {
        ny_board_server *server = &board.servers[s];
        if (picture->is_partial) server->replicas = server->facts->replica_count;
        if (picture->is_partial) server->leaders = server->facts->leader_count;
        seed += server->replicas;
    }
    ny_random random = ny_random_seeded(seed);
    for (size_t t = 0; t < tablet_count; t++) place_tablet(&board, voter_count, &random, founders + t * voter_count);
    ny_board_free(&board);
    return NY_OK;
}

static void repair_table(ny_board *board, uint32_t table) {
    uint32_t tablet_count;
    const uint32_t *tablets = ny_board_take_table(board, table, &tablet_count);
    for (uint32_t t = 0; t < tablet_count; t++) {
        ny_board_tablet *tablet = &board->tablets[tablets[t]];
        if (!tablet->takes_orders) continue;
        ny_board_hold_tablet(board, tablet, true);
        ny_board_repair(board, tablet);
        ny_board_hold_tablet(board, tablet, false);
    }
}

void ny_plan_next(const ny_plan_picture *picture, const ny_plan_rules *rules, ny_plan_orders *out) {
    ny_board board = ny_board_create(picture, rules, out);
    repair_table(&board, picture->table_count); /* The catalog. */
    for (uint32_t table = 0; table < picture->table_count; table++) repair_table(&board, table);
    for (uint32_t table = 0; table < picture->table_count; table++) {
        uint32_t tablet_count;
        const uint32_t *tablets = ny_board_take_table(&board, table, &tablet_count);
        ny_board_balance(&board, tablets, tablet_count);
    }
    ny_board_free(&board);
}
