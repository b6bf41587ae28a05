/* The order in which waiting writes are admitted. Tablets take turns by bytes, and so do the clients of each tablet.
 * One client's writes to a tablet keep their order. A client that is refused is remembered, so its retry loses no turn.
 * There is no lock and no clock here. */
#pragma once

#include "node/node.h"

enum { NY_WAITING_CALL_BYTES = 4 << 10 }; /* About what a write and its call hold besides the body. */

typedef TAILQ_HEAD(ny_node_writes, ny_node_write) ny_node_writes;

/* The writes that wait for one tablet. It lasts as long as there are any. */
typedef struct ny_lane {
    TAILQ_ENTRY(ny_lane) link;
    ny_id tablet_id;
    ny_node_writes writes; /* By `turn`. */
    size_t held_bytes, usual_bytes;
    uint64_t serial;
    uint64_t start;  /* How far this tablet has come among the tablets, in bytes. */
    uint64_t served; /* The turn of the last write that it gave up. */
} ny_lane;

typedef struct {
    size_t bytes_max; /* The owner sets this. */
    TAILQ_HEAD(, ny_lane) lanes;
    size_t held_bytes;
    uint64_t served, lane_count, use_count;
    const ny_node_write *oversized;
    struct ny_client_mark *marks; /* Made when a write first waits. */
} ny_turns;

void ny_turns_init(ny_turns *turns);
void ny_turns_destroy(ny_turns *turns); /* No write waits. */
static inline bool ny_turns_is_empty(const ny_turns *turns) {
    return TAILQ_EMPTY(&turns->lanes);
}

/* The write has its `client`, `needed_bytes` and body. */
void ny_turns_add(ny_turns *turns, const ny_id *tablet_id, ny_node_write *write);
/* The write whose turn it is, of the tablets whose first write may go. NULL if there is none. */
typedef bool ny_turn_filter(const ny_node_write *write, void *context);
ny_node_write *ny_turns_peek(const ny_turns *turns, ny_turn_filter *may_go, void *context);
void ny_turns_take(ny_turns *turns, ny_node_write *write);   /* It uses up its tablet's and its client's turn. */
void ny_turns_remove(ny_turns *turns, ny_node_write *write); /* It uses up neither. */

/* These two move writes to `out`, but never one that waits without end. While more than `bytes_max` wait, the last in
 * turn of the tablet that holds the most has to go. */
void ny_turns_shed_excess(ny_turns *turns, ny_node_writes *out);
void ny_turns_shed_overdue(ny_turns *turns, uint64_t now_micros, ny_node_writes *out);
