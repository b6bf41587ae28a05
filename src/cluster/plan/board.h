/* A picture in the form that the planner works on: servers by number, and their loads as they will be once all that is
 * under way has ended. Each order that is given moves those loads at once. */
#pragma once

#include "cluster/plan.h"

#define NY_NO_SERVER UINT32_MAX

typedef struct {
    const ny_plan_server *facts;
    uint32_t location;                      /* The first server that has the same. */
    uint32_t replicas, leaders;             /* Of all tables. */
    uint32_t table_replicas, table_leaders; /* Of the table in hand. */
    uint32_t moves;                         /* That it is the source or the target of. */
    uint32_t neighbours;                    /* At a location's first server: the members there of the tablet in hand. */
    bool is_member;                         /* Of the tablet in hand. */
} ny_board_server;

typedef struct {
    uint32_t server; /* Those that are not pictured share the one after the last, which is lost. */
    bool is_voter, will_vote;
    bool is_healthy;
    bool is_broken;  /* It will not come back. */
    bool is_leaving; /* It is to go, once the others suffice. */
} ny_board_member;

typedef struct {
    const ny_plan_tablet *facts;
    uint32_t member_count;
    ny_board_member members[NY_MEMBERS_MAX + NY_PLAN_STEPS_MAX]; /* The membership's, then those being added. */
    uint32_t leader;                                             /* Its server, or NY_NO_SERVER. */
    bool takes_orders; /* Its leader is known, has a healthy majority, and has no change or order in hand. */
} ny_board_tablet;

typedef struct {
    const ny_plan_picture *picture;
    const ny_plan_rules *rules;
    ny_plan_orders *orders;
    ny_board_server *servers;
    ny_board_tablet *tablets;
    uint32_t *by_table;     /* The tablets' numbers. The catalog counts as the table after the last. */
    uint32_t *table_starts; /* Into those, and then the end. */
    uint32_t hand_overs;    /* Under way. */
} ny_board;

ny_board ny_board_create(const ny_plan_picture *picture, const ny_plan_rules *rules, ny_plan_orders *orders);
void ny_board_free(ny_board *board);

/* Takes a table in hand. Returns its tablets' numbers. */
const uint32_t *ny_board_take_table(ny_board *board, uint32_t table, uint32_t *tablet_count);
/* Takes one of its tablets in hand, or puts it back. Its members do not change in between. */
void ny_board_hold_tablet(ny_board *board, const ny_board_tablet *tablet, bool is_held);

static inline bool ny_board_member_stays(const ny_board_member *member) {
    return !member->is_broken && !member->is_leaving && (member->is_voter || member->will_vote);
}
static inline bool ny_server_takes_replicas(const ny_plan_server *server, bool of_catalog) {
    return (of_catalog ? server->holds_catalog : server->holds_tablets) && server->is_up && !server->is_lost &&
           !server->in_maintenance && !server->is_decommissioning && !server->has_no_disk;
}
/* By how many replicas a location that has `count` of them is past what the tablet can lose and keep a majority. */
static inline uint32_t ny_board_crowding(uint32_t count, uint32_t voter_count) {
    uint32_t room = voter_count < 3 ? 1 : (voter_count - 1) / 2;
    return count > room ? count - room : 0;
}

/* How bad a server is for one more replica, or good for one fewer. The earlier figures weigh more. */
typedef struct {
    uint32_t figures[6];
} ny_board_rank;
static inline bool ny_board_rank_is_lower(ny_board_rank left, ny_board_rank right) {
    for (size_t i = 0; i < NY_COUNT(left.figures); i++)
        if (left.figures[i] != right.figures[i]) return left.figures[i] < right.figures[i];
    return false;
}
/* For the tablet in hand, if the server's location had `more` of its replicas than it does. */
static inline ny_board_rank ny_board_rank_of(const ny_board *board, uint32_t server, uint32_t more,
                                             uint32_t voter_count) {
    const ny_board_server *of = &board->servers[server];
    uint32_t crowding = ny_board_crowding(board->servers[of->location].neighbours + more, voter_count);
    return (ny_board_rank){{crowding, of->table_replicas, of->replicas}};
}

/* The best server for another replica of the tablet in hand, or NY_NO_SERVER. */
uint32_t ny_board_find_place(const ny_board *board, const ny_board_tablet *tablet, bool is_for_balance);
/* Likewise for its leadership, among the other voters that stay. */
uint32_t ny_board_find_successor(const ny_board *board, const ny_board_tablet *tablet);

/* These give the tablet, which is in hand, its order, or add a step to it. */
void ny_board_add(ny_board *board, ny_board_tablet *tablet, uint32_t server, const char *reason);
void ny_board_remove(ny_board *board, ny_board_tablet *tablet, uint32_t member, const char *reason);
void ny_board_mark(ny_board *board, ny_board_tablet *tablet, uint32_t member, bool will_leave, const char *reason);
void ny_board_hand_over(ny_board *board, ny_board_tablet *tablet, uint32_t server, const char *reason);

/* For a tablet in hand that takes orders. */
void ny_board_repair(ny_board *board, ny_board_tablet *tablet);
/* For the table in hand. */
void ny_board_balance(ny_board *board, const uint32_t *tablets, uint32_t tablet_count);
