/* Compares what servers have with what they should have, and orders the difference. Only tablets that have changed, or
 * that still differ, are looked at. */
#include "cluster/master/state.h"

enum {
    OUTBOX_BYTES_MAX = 8 << 20,
    REPEAT_SECONDS = 2,
    WAKE_SECONDS = 5,
    REST_MICROS_PER_TABLET = 5, /* Between long reviews, so that they take a small share of the time. */
    GRAVE_SECONDS = 600,        /* Outlasts any order or copy that was on its way when a tablet was dropped. */
};

static size_t weigh(const ny_chore *chore) {
    enum { COLUMN_BYTES = 256, TABLET_BYTES = 64 };
    const ny_schema *schema = chore->table ? chore->table->schema : NULL;
    if (!schema) return 0;
    size_t bytes =
        (size_t)schema->column_count * COLUMN_BYTES + (size_t)chore->table->partitioning.tablet_count * TABLET_BYTES;
    for (uint32_t i = 0; i < chore->table->hold_count; i++) bytes += strlen(chore->table->holds[i].cursor);
    return bytes;
}

bool ny_server_order(ny_known_server *server, const ny_chore *chore) {
    /* Creations leave room for what their replicas need next. */
    bool is_slow = chore->kind == NY_CHORE_CREATE || chore->kind == NY_CHORE_DELETE || chore->kind == NY_CHORE_DROP;
    if (!server->is_up || !server->session || server->backlog >= NY_ORDER_CHORES_MAX / (is_slow ? 2 : 1) ||
        server->outbox.count == NY_ORDER_CHORES_MAX || server->outbox_bytes >= OUTBOX_BYTES_MAX)
        return false;
    if (chore->table) ny_table_retain(chore->table);
    if (chore->schema) ny_schema_retain(chore->schema);
    NY_PUSH(server->outbox, *chore);
    server->outbox_bytes += weigh(chore);
    server->backlog++;
    return true;
}

typedef struct {
    ny_master *master;
    uint64_t now;
    bool all_are_heard; /* Every server is up, and has reported all its replicas. */
} review;

static bool may_take_slow_chore(const ny_known_server *server) {
    return server && server->is_up && server->is_whole && server->backlog < NY_ORDER_CHORES_MAX / 2;
}

static void order_slowly(const review *pass, ny_known_server *server, const ny_chore *chore, uint64_t *next_micros) {
    if (!ny_server_order(server, chore)) return;
    /* A server that had nothing to create has not been slow. */
    if (chore->kind == NY_CHORE_CREATE && *next_micros == 0) server->progress_micros = pass->now;
    *next_micros = pass->now + NY_SECONDS(REPEAT_SECONDS);
}

static void create_founders(const review *pass, ny_tracked_tablet *tablet) {
    ny_founding *founding = tablet->founding;
    for (uint32_t i = 0; i < founding->founders.count; i++) {
        if (!(founding->owed >> i & 1) || pass->now < founding->next_order_micros[i]) continue;
        ny_known_server *server = ny_id_map_find(&pass->master->servers, &founding->founders.members[i].server_id);
        if (!may_take_slow_chore(server)) continue;
        ny_chore chore = {
            .kind = NY_CHORE_CREATE, .id = tablet->id, .schema = founding->schema, .membership = founding->founders};
        order_slowly(pass, server, &chore, &founding->next_order_micros[i]);
    }
}

static void define(const review *pass, ny_tracked_table *table, ny_known_server *server) {
    size_t at = 0;
    while (at < table->sent.count && table->sent.items[at].server != server) at++;
    if (at == table->sent.count) NY_PUSH(table->sent, (ny_sent_definition){.server = server});
    ny_sent_definition *sent = &table->sent.items[at];
    if (!server->is_up || (sent->revision == table->table->revision && pass->now < sent->next_order_micros)) return;
    if (!ny_server_order(server, &(ny_chore){.kind = NY_CHORE_DEFINE, .id = table->id, .table = table->table})) return;
    sent->revision = table->table->revision;
    sent->next_order_micros = pass->now + NY_SECONDS(1);
}

/* Until they do, they may still need the vote of a replica that the membership has removed. */
static bool most_voters_know(const ny_tracked_tablet *tablet) {
    const ny_membership *membership = &tablet->membership;
    uint32_t count = 0;
    for (size_t i = 0; i < tablet->holders.count; i++) {
        const ny_holder *holder = &tablet->holders.items[i];
        const ny_member *member = ny_membership_find_raft_id(membership, holder->self.raft_id);
        count += member && member->is_voter && holder->session == holder->server->session && !holder->has_failed &&
                 holder->epoch == membership->epoch && holder->index >= membership->index;
    }
    return count > ny_membership_voter_count(membership) / 2;
}

/* These return whether there is more to see to. */

static bool review_holder(const review *pass, const ny_tracked_tablet *tablet, ny_holder *holder) {
    ny_known_server *server = holder->server;
    if (holder->session != server->session) return false;
    if (tablet->is_dropped || (holder->self.raft_id && ny_membership_has_removed(&tablet->membership, &holder->self))) {
        if (pass->now < holder->next_order_micros || !may_take_slow_chore(server)) return true;
        if (!tablet->is_dropped && !most_voters_know(tablet) && !NY_PLANTED("believe_outsiders")) return true;
        ny_chore chore = {.kind = tablet->is_dropped ? NY_CHORE_DROP : NY_CHORE_DELETE,
                          .id = tablet->id,
                          .membership = tablet->membership};
        order_slowly(pass, server, &chore, &holder->next_order_micros);
        return true;
    }
    if (!tablet->table || (holder->has_definition && holder->revision >= tablet->table->table->revision)) return false;
    define(pass, tablet->table, server);
    return true;
}

static bool wake_followers(const review *pass, ny_tracked_tablet *tablet) {
    if (ny_tablet_live_leader_locked(pass->master, tablet)) return false;
    if (pass->now < NY_MAX(tablet->next_wake_micros, tablet->led_micros + NY_SECONDS(WAKE_SECONDS))) return true;
    tablet->next_wake_micros = pass->now + NY_SECONDS(WAKE_SECONDS);
    for (size_t i = 0; i < tablet->holders.count; i++) {
        const ny_holder *holder = &tablet->holders.items[i];
        if (holder->session != holder->server->session || holder->has_failed || !holder->server->is_up) continue;
        if (!ny_server_order(holder->server, &(ny_chore){.kind = NY_CHORE_WAKE, .id = tablet->id}))
            tablet->next_wake_micros = 0;
    }
    return true;
}

/* A leader that is quiet does not hear that a follower has failed, and repairs go by its word. */
static bool wake_unaware_leader(const review *pass, ny_tracked_tablet *tablet) {
    ny_known_server *leader = ny_tablet_live_leader_locked(pass->master, tablet);
    bool is_unaware = false;
    for (size_t i = 0; leader && tablet->has_health && i < tablet->holders.count; i++) {
        const ny_holder *holder = &tablet->holders.items[i];
        const ny_member *member = ny_membership_find_raft_id(&tablet->membership, holder->self.raft_id);
        is_unaware |= member && holder->has_failed && holder->session == holder->server->session &&
                      tablet->health[member - tablet->membership.members] == NY_MEMBER_HEALTHY;
    }
    if (is_unaware && pass->now >= tablet->next_wake_micros &&
        ny_server_order(leader, &(ny_chore){.kind = NY_CHORE_WAKE, .id = tablet->id}))
        tablet->next_wake_micros = pass->now + NY_SECONDS(WAKE_SECONDS);
    return is_unaware;
}

static bool is_creating(const ny_master *master, const ny_known_server *server) {
    return server && server->is_up &&
           ny_master_now(master) < server->progress_micros + master->tuning.creation_ms * NY_MICROS_PER_MS;
}

bool ny_tablet_awaits_founder_locked(const ny_master *master, const ny_tracked_tablet *tablet) {
    const ny_founding *founding = tablet->founding;
    for (uint32_t i = 0; founding && i < founding->founders.count; i++)
        if (founding->owed >> i & 1 &&
            is_creating(master, ny_id_map_find(&master->servers, &founding->founders.members[i].server_id)))
            return true;
    return false;
}

static bool is_overdue(const ny_master *master, const ny_tracked_tablet *tablet, uint64_t now) {
    return tablet->table && !tablet->has_run &&
           now >= tablet->changed_micros + master->tuning.creation_ms * NY_MICROS_PER_MS;
}

bool ny_tablet_is_stillborn_locked(const ny_master *master, const ny_tracked_tablet *tablet) {
    if (!is_overdue(master, tablet, ny_master_now(master))) return false;
    uint32_t able_count = 0;
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        const ny_known_server *server = ny_id_map_find(&master->servers, &tablet->membership.members[i].server_id);
        const ny_holder *holder = ny_tablet_find_holder(tablet, server);
        able_count += holder ? server->is_up && !holder->has_failed : is_creating(master, server);
    }
    return able_count <= tablet->membership.count / 2;
}

static bool review_tablet(const review *pass, ny_tracked_tablet *tablet) {
    ny_lead *lead = pass->master->lead;
    bool has_more = false;
    for (size_t i = 0; i < tablet->holders.count; i++)
        has_more |= review_holder(pass, tablet, &tablet->holders.items[i]);
    if (tablet->is_dropped) {
        bool is_awaited = !pass->all_are_heard && !NY_PLANTED("forget_drops_early");
        if (has_more || is_awaited || pass->now < tablet->changed_micros + NY_SECONDS(GRAVE_SECONDS)) return true;
        tablet->is_expired = true;
        ny_tablet_mark_dirty(lead, tablet);
        return false;
    }
    if (tablet->founding) create_founders(pass, tablet);
    if (pass->now >= lead->rebirth_micros && is_overdue(pass->master, tablet, pass->now))
        lead->has_stillborn |= ny_tablet_is_stillborn_locked(pass->master, tablet);
    has_more |= wake_followers(pass, tablet);
    has_more |= wake_unaware_leader(pass, tablet);
    return has_more || tablet->founding || !tablet->has_run;
}

void ny_tablets_review_locked(ny_master *master) {
    ny_lead *lead = master->lead;
    review pass = {.master = master, .now = ny_master_now(master), .all_are_heard = true};
    if (pass.now < lead->review_micros || pass.now < lead->rested_micros) return;
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (server->is_listed && server->info.role != NY_ROLE_MASTER)
            pass.all_are_heard &= server->is_up && server->is_whole;
    }
    size_t count = lead->unsettled.count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        ny_tracked_tablet *tablet = lead->unsettled.items[i];
        tablet->is_unsettled = review_tablet(&pass, tablet);
        if (tablet->is_unsettled) lead->unsettled.items[kept++] = tablet;
    }
    lead->unsettled.count = kept;
    lead->review_micros = pass.now + NY_SECONDS(1) / 2 + kept * REST_MICROS_PER_TABLET * 10;
    lead->rested_micros = pass.now + (count > NY_ORDER_CHORES_MAX ? count * REST_MICROS_PER_TABLET : 0);
}
