#include "cluster/plan/board.h"

#include "cluster/id_map.h"

typedef struct {
    const ny_board *board;
    ny_id_map by_id; /* Of the picture's servers. */
} server_index;

static uint32_t find_server(const server_index *index, const ny_id *id) {
    const ny_plan_picture *picture = index->board->picture;
    const ny_plan_server *found = ny_id_map_find(&index->by_id, id);
    return found ? (uint32_t)(found - picture->servers) : picture->server_count;
}

static const char *location_of(const ny_plan_server *server) {
    return server->location ? server->location : "";
}

static void read_servers(ny_board *board, ny_id_map *by_id) {
    static const ny_plan_server stranger = {.is_lost = true};
    uint32_t count = board->picture->server_count;
    NY_ARRAY(uint32_t) locations = {0};
    for (uint32_t s = 0; s < count; s++) {
        const ny_plan_server *facts = &board->picture->servers[s];
        size_t at = 0;
        while (at < locations.count &&
               strcmp(location_of(facts), location_of(&board->picture->servers[locations.items[at]])) != 0)
            at++;
        if (at == locations.count) NY_PUSH(locations, s);
        board->servers[s] = (ny_board_server){.facts = facts, .location = locations.items[at]};
        ny_id_map_add(by_id, (void *)facts);
    }
    board->servers[count] = (ny_board_server){.facts = &stranger, .location = count};
    free(locations.items);
}

static ny_board_member read_member(const server_index *index, const ny_plan_tablet *tablet, uint32_t at) {
    const ny_member *member = &tablet->membership->members[at];
    uint32_t number = find_server(index, &member->server_id);
    const ny_plan_server *server = index->board->servers[number].facts;
    ny_member_health health = tablet->health ? tablet->health[at] : NY_MEMBER_UNKNOWN;
    bool is_gone = server->is_lost || health == NY_MEMBER_FAILED ||
                   (health == NY_MEMBER_ABSENT && tablet->unchanged_ms >= index->board->rules->absent_ms);
    return (ny_board_member){.server = number,
                             .is_voter = member->is_voter,
                             .will_vote = member->will_vote,
                             .is_healthy = health == NY_MEMBER_HEALTHY && server->is_up && !server->is_lost,
                             .is_broken = is_gone && !server->in_maintenance,
                             .is_leaving = member->will_leave || server->is_decommissioning};
}

static void assume_done(const server_index *index, ny_board_tablet *tablet, const ny_plan_order *order) {
    const ny_membership *membership = tablet->facts->membership;
    if (order->step_count == 0) tablet->leader = find_server(index, &order->new_leader);
    for (uint32_t i = 0; i < order->step_count; i++) {
        const ny_member_step *step = &order->steps[i];
        const ny_member *member = ny_membership_find_server(membership, &step->server_id);
        if (member && (step->kind == NY_MEMBER_REMOVE || step->will_leave))
            tablet->members[member - membership->members].is_leaving = true;
        if (!member && step->kind == NY_MEMBER_ADD)
            tablet->members[tablet->member_count++] =
                (ny_board_member){.server = find_server(index, &step->server_id), .will_vote = true};
    }
}

static void read_tablet(const server_index *index, const ny_plan_tablet *facts, ny_board_tablet *out) {
    *out = (ny_board_tablet){.facts = facts, .member_count = facts->membership->count, .leader = NY_NO_SERVER};
    uint32_t voter_count = 0, healthy_count = 0;
    bool has_leader = false;
    for (uint32_t i = 0; i < out->member_count; i++) {
        ny_board_member member = out->members[i] = read_member(index, facts, i);
        voter_count += member.is_voter;
        healthy_count += member.is_voter && member.is_healthy;
        if (!ny_id_equal(&facts->membership->members[i].server_id, &facts->leader)) continue;
        out->leader = member.server;
        has_leader = member.is_healthy;
    }
    /* A founder that has not been reported yet is about to lead. */
    if (!facts->health && out->leader == NY_NO_SERVER && facts->membership->index == 1)
        out->leader = out->members[0].server;
    out->takes_orders = has_leader && healthy_count > voter_count / 2 && !facts->is_changing && !facts->pending &&
                        facts->voter_count > 0;
    if (facts->pending) assume_done(index, out, facts->pending);
}

static void count_loads(ny_board *board, const ny_board_tablet *tablet) {
    if (tablet->facts->is_catalog) return;
    if (tablet->leader != NY_NO_SERVER) board->servers[tablet->leader].leaders++;
    board->hand_overs += tablet->facts->pending && tablet->facts->pending->step_count == 0;
    bool has_newcomer = false;
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        bool stays = ny_board_member_stays(member);
        board->servers[member->server].replicas += stays;
        board->servers[member->server].moves += stays && !member->is_voter;
        has_newcomer |= stays && !member->is_voter;
    }
    /* A replica with nowhere to go may wait for ever, and must not hold up others. */
    bool is_moving = has_newcomer || tablet->member_count > tablet->facts->voter_count;
    for (uint32_t i = 0; is_moving && i < tablet->member_count; i++)
        board->servers[tablet->members[i].server].moves += tablet->members[i].is_leaving;
}

static uint32_t table_of(const ny_plan_picture *picture, uint32_t tablet) {
    if (picture->tablets[tablet].is_catalog) return picture->table_count;
    NY_ASSERT(picture->tablets[tablet].table < picture->table_count);
    return picture->tablets[tablet].table;
}

static void group_by_table(ny_board *board) {
    const ny_plan_picture *picture = board->picture;
    uint32_t *ends = board->table_starts = NY_NEW_ARRAY(uint32_t, picture->table_count + 2);
    board->by_table = NY_NEW_ARRAY(uint32_t, picture->tablet_count);
    for (uint32_t t = 0; t < picture->tablet_count; t++) ends[table_of(picture, t)]++;
    for (uint32_t table = 1; table < picture->table_count + 2; table++) ends[table] += ends[table - 1];
    for (uint32_t t = picture->tablet_count; t-- > 0;) board->by_table[--ends[table_of(picture, t)]] = t;
}

ny_board ny_board_create(const ny_plan_picture *picture, const ny_plan_rules *rules, ny_plan_orders *orders) {
    ny_board board = {.picture = picture,
                      .rules = rules,
                      .orders = orders,
                      .servers = NY_NEW_ARRAY(ny_board_server, picture->server_count + 1),
                      .tablets = NY_NEW_ARRAY(ny_board_tablet, picture->tablet_count)};
    server_index index = {.board = &board};
    read_servers(&board, &index.by_id);
    for (uint32_t t = 0; t < picture->tablet_count; t++) {
        read_tablet(&index, &picture->tablets[t], &board.tablets[t]);
        count_loads(&board, &board.tablets[t]);
    }
    ny_id_map_free(&index.by_id);
    group_by_table(&board);
    return board;
}

void ny_board_free(ny_board *board) {
    free(board->servers);
    free(board->tablets);
    free(board->by_table);
    free(board->table_starts);
}

const uint32_t *ny_board_take_table(ny_board *board, uint32_t table, uint32_t *tablet_count) {
    const uint32_t *tablets = board->by_table + board->table_starts[table];
    *tablet_count = board->table_starts[table + 1] - board->table_starts[table];
    for (uint32_t s = 0; s <= board->picture->server_count; s++)
        board->servers[s].table_replicas = board->servers[s].table_leaders = 0;
    for (uint32_t t = 0; t < *tablet_count; t++) {
        const ny_board_tablet *tablet = &board->tablets[tablets[t]];
        if (tablet->facts->is_catalog) continue;
        if (tablet->leader != NY_NO_SERVER) board->servers[tablet->leader].table_leaders++;
        for (uint32_t i = 0; i < tablet->member_count; i++)
            board->servers[tablet->members[i].server].table_replicas += ny_board_member_stays(&tablet->members[i]);
    }
    return tablets;
}

void ny_board_hold_tablet(ny_board *board, const ny_board_tablet *tablet, bool is_held) {
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        ny_board_server *server = &board->servers[tablet->members[i].server];
        server->is_member = is_held;
        if (is_held) board->servers[server->location].neighbours += ny_board_member_stays(&tablet->members[i]);
        else board->servers[server->location].neighbours = 0;
    }
}

uint32_t ny_board_find_place(const ny_board *board, const ny_board_tablet *tablet, bool is_for_balance) {
    uint32_t best = NY_NO_SERVER;
    ny_board_rank best_rank = {0};
    for (uint32_t s = 0; s < board->picture->server_count; s++) {
        const ny_board_server *server = &board->servers[s];
        if (server->is_member || !ny_server_takes_replicas(server->facts, tablet->facts->is_catalog) ||
            (is_for_balance && server->facts->is_quiescing))
            continue;
        ny_board_rank rank = ny_board_rank_of(board, s, 1, tablet->facts->voter_count);
        /* The catalog goes to the servers that are pictured first, as far as locations allow. */
        if (tablet->facts->is_catalog) rank.figures[1] = rank.figures[2] = 0;
        else rank.figures[3] = server->moves;
        if (best != NY_NO_SERVER && !ny_board_rank_is_lower(rank, best_rank)) continue;
        best = s;
        best_rank = rank;
    }
    return best;
}

uint32_t ny_board_find_successor(const ny_board *board, const ny_board_tablet *tablet) {
    uint32_t best = NY_NO_SERVER;
    ny_board_rank best_rank = {0};
    for (uint32_t i = 0; i < tablet->member_count; i++) {
        const ny_board_member *member = &tablet->members[i];
        const ny_board_server *server = &board->servers[member->server];
        if (member->server == tablet->leader || !member->is_voter || !member->is_healthy || member->is_leaving ||
            server->facts->is_quiescing)
            continue;
        ny_board_rank rank = {{server->facts->in_maintenance, server->table_leaders, server->leaders}};
        if (best != NY_NO_SERVER && !ny_board_rank_is_lower(rank, best_rank)) continue;
        best = member->server;
        best_rank = rank;
    }
    return best;
}

static ny_plan_order *order_of(ny_board *board, ny_board_tablet *tablet, const char *reason) {
    if (tablet->takes_orders)
        NY_PUSH(*board->orders, (ny_plan_order){.tablet = (uint32_t)(tablet - board->tablets), .reason = reason});
    tablet->takes_orders = false;
    return &board->orders->items[board->orders->count - 1];
}

static void add_step(ny_board *board, ny_board_tablet *tablet, ny_member_step step, const char *reason) {
    ny_plan_order *order = order_of(board, tablet, reason);
    NY_ASSERT(order->step_count < NY_PLAN_STEPS_MAX);
    order->steps[order->step_count++] = step;
}

static void shift_replicas(ny_board *board, const ny_board_tablet *tablet, uint32_t server, int change) {
    if (tablet->facts->is_catalog) return;
    board->servers[server].replicas += (uint32_t)change;
    board->servers[server].table_replicas += (uint32_t)change;
    board->servers[server].moves += change != 0;
}

static void set_leaving(ny_board *board, ny_board_tablet *tablet, uint32_t at, bool is_leaving) {
    ny_board_member *member = &tablet->members[at];
    int stayed = ny_board_member_stays(member);
    member->is_leaving = is_leaving;
    shift_replicas(board, tablet, member->server, ny_board_member_stays(member) - stayed);
}

void ny_board_add(ny_board *board, ny_board_tablet *tablet, uint32_t server, const char *reason) {
    add_step(board, tablet, (ny_member_step){NY_MEMBER_ADD, board->servers[server].facts->id, .will_vote = true},
             reason);
    tablet->members[tablet->member_count++] = (ny_board_member){.server = server, .will_vote = true};
    shift_replicas(board, tablet, server, 1);
}

void ny_board_remove(ny_board *board, ny_board_tablet *tablet, uint32_t member, const char *reason) {
    const ny_id *server_id = &tablet->facts->membership->members[member].server_id;
    add_step(board, tablet, (ny_member_step){.kind = NY_MEMBER_REMOVE, .server_id = *server_id}, reason);
    set_leaving(board, tablet, member, true);
}

void ny_board_mark(ny_board *board, ny_board_tablet *tablet, uint32_t member, bool will_leave, const char *reason) {
    const ny_id *server_id = &tablet->facts->membership->members[member].server_id;
    add_step(board, tablet, (ny_member_step){NY_MEMBER_MARK, *server_id, .will_leave = will_leave}, reason);
    set_leaving(board, tablet, member, will_leave);
}

void ny_board_hand_over(ny_board *board, ny_board_tablet *tablet, uint32_t server, const char *reason) {
    ny_board_server *from = &board->servers[tablet->leader], *to = &board->servers[server];
    order_of(board, tablet, reason)->new_leader = to->facts->id;
    tablet->leader = server;
    if (tablet->facts->is_catalog) return;
    from->leaders--;
    from->table_leaders--;
    to->leaders++;
    to->table_leaders++;
    board->hand_overs++;
}
