/* Fair queueing on two levels. Time is virtual: it counts the bytes that a tablet, or a client, has been served. */
#include "node/turns.h"

#include "base/hash.h"

enum {
    MARK_SETS = 512,
    MARK_WAYS = 8,
    WRITES_MAX = 8192,         /* However small they are, since finding a write's place walks its lane. */
    LOOKAHEAD_BYTES = 1 << 20, /* A larger write pays for the rest of its size afterwards. */
    CREDIT_WRITES = 2,         /* Whoever was away or held back may make up for this many turns. */
};

/* Where a client's next write to a tablet belongs. The least recently used are forgotten. */
typedef struct ny_client_mark {
    uint64_t key, turn, used;
    uint64_t renumbered, next_turn; /* For close_gaps. */
} ny_client_mark;

void ny_turns_init(ny_turns *turns) {
    *turns = (ny_turns){0};
    TAILQ_INIT(&turns->lanes);
}

void ny_turns_destroy(ny_turns *turns) {
    free(turns->marks);
}

static uint64_t with_credit(uint64_t served, const ny_node_write *write) {
    return served - NY_MIN(served, (uint64_t)CREDIT_WRITES * write->needed_bytes);
}

/* A stranger counts as just served, or a stream of one-time clients could shut out the steady ones. */
static ny_client_mark *mark_of(ny_turns *turns, const ny_lane *lane, const ny_node_write *write) {
    if (!turns->marks) turns->marks = NY_NEW_ARRAY(ny_client_mark, (size_t)MARK_SETS * MARK_WAYS);
    const uint64_t names[] = {write->client, lane->serial};
    uint64_t key = ny_hash((ny_slice){(const uint8_t *)names, sizeof names});
    ny_client_mark *set = &turns->marks[key % MARK_SETS * MARK_WAYS], *mark = set;
    for (size_t i = 1; i < MARK_WAYS && mark->key != key; i++)
        if (set[i].key == key || set[i].used < mark->used) mark = &set[i];
    if (mark->key != key || NY_PLANTED("refusals_lose_turn"))
        *mark = (ny_client_mark){.key = key, .turn = lane->served + lane->usual_bytes};
    mark->used = ++turns->use_count;
    return mark;
}

static ny_lane *lane_for(ny_turns *turns, const ny_id *tablet_id, size_t bytes) {
    ny_lane *lane = TAILQ_FIRST(&turns->lanes);
    while (lane && !ny_id_equal(&lane->tablet_id, tablet_id)) lane = TAILQ_NEXT(lane, link);
    if (lane) return lane;
    lane = NY_NEW(ny_lane);
    *lane =
        (ny_lane){.tablet_id = *tablet_id, .serial = ++turns->lane_count, .start = turns->served, .usual_bytes = bytes};
    TAILQ_INIT(&lane->writes);
    TAILQ_INSERT_TAIL(&turns->lanes, lane, link);
    return lane;
}

/* One write at a time counts for less than it holds. Else the largest could never wait beside others, and so starve. */
static void charge(ny_turns *turns, ny_node_write *write) {
    size_t bytes = NY_MAX(write->proposal.body.capacity + NY_WAITING_CALL_BYTES, turns->bytes_max / WRITES_MAX);
    if (bytes > turns->bytes_max / 3 && !turns->oversized) {
        bytes = turns->bytes_max / 3;
        turns->oversized = write;
    }
    write->held_bytes = bytes;
    write->lane->held_bytes += bytes;
    turns->held_bytes += bytes;
}

void ny_turns_add(ny_turns *turns, const ny_id *tablet_id, ny_node_write *write) {
    ny_lane *lane = write->lane = lane_for(turns, tablet_id, write->needed_bytes);
    write->turn = NY_MAX(mark_of(turns, lane, write)->turn, with_credit(lane->served, write));
    ny_node_write *before = TAILQ_LAST(&lane->writes, ny_node_writes), *own = before;
    while (own && own->client != write->client) own = TAILQ_PREV(own, ny_node_writes, link);
    if (own) write->turn = NY_MAX(write->turn, own->turn + own->needed_bytes);
    while (before && before->turn > write->turn) before = TAILQ_PREV(before, ny_node_writes, link);
    if (before) TAILQ_INSERT_AFTER(&lane->writes, before, write, link);
    else TAILQ_INSERT_HEAD(&lane->writes, write, link);
    charge(turns, write);
}

static uint64_t end_of_turn(const ny_lane *lane) {
    return lane->start + NY_MIN(TAILQ_FIRST(&lane->writes)->needed_bytes, LOOKAHEAD_BYTES);
}

ny_node_write *ny_turns_peek(const ny_turns *turns, ny_turn_filter *may_go, void *context) {
    const ny_lane *best = NULL;
    for (const ny_lane *lane = TAILQ_FIRST(&turns->lanes); lane; lane = TAILQ_NEXT(lane, link))
        if ((!best || end_of_turn(lane) < end_of_turn(best)) && may_go(TAILQ_FIRST(&lane->writes), context))
            best = lane;
    return best ? TAILQ_FIRST(&best->writes) : NULL;
}

void ny_turns_remove(ny_turns *turns, ny_node_write *write) {
    ny_lane *lane = write->lane;
    write->lane = NULL;
    TAILQ_REMOVE(&lane->writes, write, link);
    lane->held_bytes -= write->held_bytes;
    turns->held_bytes -= write->held_bytes;
    if (turns->oversized == write) turns->oversized = NULL;
    if (!TAILQ_EMPTY(&lane->writes)) return;
    TAILQ_REMOVE(&turns->lanes, lane, link);
    free(lane);
}

void ny_turns_take(ny_turns *turns, ny_node_write *write) {
    ny_lane *lane = write->lane;
    mark_of(turns, lane, write)->turn = write->turn + write->needed_bytes;
    lane->served = NY_MAX(lane->served, write->turn);
    lane->usual_bytes = (7 * lane->usual_bytes + write->needed_bytes) / 8;
    turns->served = NY_MAX(turns->served, end_of_turn(lane));
    lane->start = NY_MAX(lane->start + write->needed_bytes, with_credit(turns->served, write));
    ny_turns_remove(turns, write);
}

/* A write that never gives up has a caller who waits for it, which bounds their number. */
static ny_node_write *last_that_may_give_up(const ny_lane *lane) {
    ny_node_write *write = TAILQ_LAST(&lane->writes, ny_node_writes);
    while (write && write->give_up_micros == 0) write = TAILQ_PREV(write, ny_node_writes, link);
    return write;
}

void ny_turns_shed_excess(ny_turns *turns, ny_node_writes *out) {
    while (turns->held_bytes > turns->bytes_max) {
        ny_node_write *loser = NULL;
        for (const ny_lane *lane = TAILQ_FIRST(&turns->lanes); lane; lane = TAILQ_NEXT(lane, link)) {
            if (loser && lane->held_bytes < loser->lane->held_bytes) continue;
            ny_node_write *last = last_that_may_give_up(lane);
            if (last) loser = last;
        }
        if (!loser) return;
        ny_turns_remove(turns, loser);
        TAILQ_INSERT_TAIL(out, loser, link);
    }
}

typedef struct {
    ny_node_write *write;
    size_t place;
} placed_write;

static int by_turn(const void *left, const void *right) {
    const placed_write *a = left, *b = right;
    if (a->write->turn != b->write->turn) return a->write->turn < b->write->turn ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

/* Later writes take the turns of those that have gone. Else a client would pay for writes that were never served. */
static void close_gaps(ny_turns *turns, ny_lane *lane) {
    NY_ARRAY(placed_write) all = {0};
    uint64_t used_before = turns->use_count;
    for (ny_node_write *write = TAILQ_FIRST(&lane->writes); write; write = TAILQ_NEXT(write, link)) {
        ny_client_mark *mark = mark_of(turns, lane, write);
        if (mark->renumbered <= used_before) mark->next_turn = NY_MAX(mark->turn, with_credit(lane->served, write));
        mark->renumbered = turns->use_count;
        write->turn = mark->next_turn;
        mark->next_turn += write->needed_bytes;
        placed_write placed = {write, all.count};
        NY_PUSH(all, placed);
    }
    if (all.count > 1) qsort(all.items, all.count, sizeof *all.items, by_turn);
    TAILQ_INIT(&lane->writes);
    for (size_t i = 0; i < all.count; i++) TAILQ_INSERT_TAIL(&lane->writes, all.items[i].write, link);
    free(all.items);
}

void ny_turns_shed_overdue(ny_turns *turns, uint64_t now_micros, ny_node_writes *out) {
    for (ny_lane *lane = TAILQ_FIRST(&turns->lanes), *next_lane = NULL; lane; lane = next_lane) {
        next_lane = TAILQ_NEXT(lane, link);
        bool has_gaps = false, has_writes = false;
        for (ny_node_write *write = TAILQ_FIRST(&lane->writes), *next = NULL; write; write = next) {
            next = TAILQ_NEXT(write, link);
            bool is_overdue = write->give_up_micros != 0 && now_micros >= write->give_up_micros;
            *(is_overdue ? &has_gaps : &has_writes) = true;
            if (!is_overdue) continue;
            ny_turns_remove(turns, write);
            TAILQ_INSERT_TAIL(out, write, link);
        }
        if (has_gaps && has_writes && !NY_PLANTED("overdue_writes_cost_turns")) close_gaps(turns, lane);
    }
}
