/* Evens out replicas and leaders. Every move lowers the first of these that it changes, so none is ever undone:
 * the crowding of locations, the sum of the squares of each table's load on each server, and that of all loads. */
#include "cluster/plan/board.h"

static bool is_settled(const ny_board_tablet *tablet) {
    if (!tablet->takes_orders || tablet->member_count != tablet->facts->voter_count) return false;
    for (uint32_t i = 0; i < tablet->member_count; i++)
        if (!tablet->members[i].is_voter || !tablet->members[i].is_healthy || tablet->members[i].is_leaving)
            return false;
    return true;
}

/* `from` counts what is to move, and `to` does not. */
static bool is_gain(uint32_t from_table, uint32_t from_all, uint32_t to_table, uint32_t to_all) {
    if (NY_PLANTED("balance_chases_its_tail")) return from_table > to_table;
    return from_table > to_table + 1 || (from_table == to_table + 1 && from_all > to_all + 1);
}

/* What no target that is free for a move can beat. It spares the search for one where all is even, or must wait. */
typedef struct {
    uint32_t table_replicas, replicas;
    bool has_locations;
} least_load;

static least_load find_least_load(const ny_board *board) {
    least_load least = {UINT32_MAX - 1, UINT32_MAX - 1, false};
    for (uint32_t s = 0; s < board->picture->server_count; s++) {
        const ny_board_server *server = &board->servers[s];
        least.has_locations |= server->location != 0;
        if (!ny_server_takes_replicas(server->facts, false) || server->facts->is_quiescing ||
            server->moves >= board->rules->moves_per_server)
            continue;
        least.table_replicas = NY_MIN(least.table_replicas, server->table_replicas);
        least.replicas = NY_MIN(least.replicas, server->replicas);
    }
    return least;
}

static bool may_gain(const ny_board *board, const ny_board_tablet *tablet, least_load least) {
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        uint32_t server = tablet->members[i].server;
        const ny_board_server *from = &board->servers[server];
        if ((least.has_locations && ny_board_rank_of(board, server, 0, tablet->facts->voter_count).figures[0] > 0) ||
            is_gain(from->table_replicas, from->replicas, least.table_replicas, least.replicas))
            return true;
    }
    return false;
}

/* Where the replica of the tablet in hand on that server would do better, or NY_NO_SERVER. */
static uint32_t find_better_place(ny_board *board, const ny_board_tablet *tablet, uint32_t server) {
    const ny_board_server *from = &board->servers[server];
    uint32_t voter_count = tablet->facts->voter_count;
    uint32_t crowding = ny_board_rank_of(board, server, 0, voter_count).figures[0];
    board->servers[from->location].neighbours--;
    uint32_t place = ny_board_find_place(board, tablet, true);
    uint32_t new_crowding =
        place == NY_NO_SERVER ? UINT32_MAX : ny_board_rank_of(board, place, 1, voter_count).figures[0];
    board->servers[from->location].neighbours++;
    if (new_crowding != crowding) return new_crowding < crowding ? place : NY_NO_SERVER;
    const ny_board_server *to = &board->servers[place];
    return is_gain(from->table_replicas, from->replicas, to->table_replicas, to->replicas) ? place : NY_NO_SERVER;
}

/* If the best move must wait for a busy server, no lesser one is made instead: it would be made up for later. */
static void move_replica(ny_board *board, ny_board_tablet *tablet) {
    uint32_t source = 0, target = NY_NO_SERVER;
    ny_board_rank best_rank = {0};
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        uint32_t server = tablet->members[i].server;
        ny_board_rank rank = ny_board_rank_of(board, server, 0, tablet->facts->voter_count);
        rank.figures[3] = server != tablet->leader;
        if (board->servers[server].facts->in_maintenance || !ny_board_rank_is_lower(best_rank, rank)) continue;
        uint32_t place = find_better_place(board, tablet, server);
        if (place == NY_NO_SERVER) continue;
        source = i;
        target = place;
        best_rank = rank;
    }
    uint32_t moves_max = board->rules->moves_per_server;
    if (target == NY_NO_SERVER || board->servers[target].moves >= moves_max ||
        board->servers[tablet->members[source].server].moves >= moves_max)
        return;
    const char *reason = "to balance replicas over locations and servers";
    ny_board_mark(board, tablet, source, true, reason);
    ny_board_add(board, tablet, target, reason);
}

static void move_leader(ny_board *board, ny_board_tablet *tablet) {
    uint32_t successor = ny_board_find_successor(board, tablet);
    if (successor == NY_NO_SERVER) return;
    const ny_board_server *from = &board->servers[tablet->leader], *to = &board->servers[successor];
    if (!to->facts->in_maintenance && is_gain(from->table_leaders, from->leaders, to->table_leaders, to->leaders))
        ny_board_hand_over(board, tablet, successor, "to balance leaders");
}

void ny_board_balance(ny_board *board, const uint32_t *tablets, uint32_t tablet_count) {
    const ny_plan_rules *rules = board->rules;
    least_load least = find_least_load(board);
    for (uint32_t t = 0; t < tablet_count; t++) {
        ny_board_tablet *tablet = &board->tablets[tablets[t]];
        if (!is_settled(tablet)) continue;
        if (rules->moves_per_server > 0 && tablet->facts->unchanged_ms >= rules->calm_ms) {
            ny_board_hold_tablet(board, tablet, true);
            if (may_gain(board, tablet, least)) move_replica(board, tablet);
            ny_board_hold_tablet(board, tablet, false);
        }
        if (tablet->takes_orders && board->hand_overs < rules->hand_overs_max &&
            tablet->facts->led_ms >= rules->calm_ms)
            move_leader(board, tablet);
    }
}
