/* What the leader knows of each tablet, and how reports change it. */
#include "cluster/master/state.h"

ny_tracked_tablet *ny_tracked_tablet_create(const ny_id *id, const ny_id *founders, uint32_t founder_count,
                                            const ny_schema *owed_schema) {
    ny_tracked_tablet *tablet = NY_NEW(ny_tracked_tablet);
    tablet->id = *id;
    tablet->membership = ny_membership_of_founders(id, founders, founder_count);
    tablet->has_run = tablet->is_ready = !owed_schema;
    if (!owed_schema) return tablet;
    tablet->founding = NY_NEW(ny_founding);
    *tablet->founding = (ny_founding){.founders = tablet->membership,
                                      .schema = ny_schema_retain(owed_schema),
                                      .owed = (uint16_t)((1U << founder_count) - 1)};
    return tablet;
}

void ny_tablet_end_founding(ny_tracked_tablet *tablet) {
    if (tablet->founding) ny_schema_release(tablet->founding->schema);
    free(tablet->founding);
    tablet->founding = NULL;
}

void ny_tracked_tablet_free(ny_tracked_tablet *tablet) {
    if (!tablet) return;
    ny_tablet_end_founding(tablet);
    free(tablet->holders.items);
    free(tablet);
}

void ny_table_track(ny_lead *lead, const ny_table *table) {
    ny_tracked_table *tracked = ny_id_map_find(&lead->tables, &table->id);
    if (!tracked) {
        tracked = ny_memdup(&(ny_tracked_table){.id = table->id}, sizeof *tracked);
        ny_id_map_add(&lead->tables, tracked);
    }
    tracked->table = table;
    tracked->is_settled = lead->is_alone;
    tracked->awaited_revision = table->revision;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ny_tracked_tablet *tablet = ny_id_map_find(&lead->tablets, &table->tablet_ids[i]);
        tablet->table = tracked;
        tablet->number = i;
        ny_tablet_unsettle(lead, tablet);
    }
}

void ny_tracked_table_free(ny_tracked_table *table) {
    ny_schema_release(table->earlier);
    free(table->sent.items);
    free(table->kept_versions.items);
    free(table);
}

void ny_tablet_mark_dirty(ny_lead *lead, ny_tracked_tablet *tablet) {
    if (lead->is_alone || tablet->is_dirty || tablet == lead->catalog_tablet) return;
    tablet->is_dirty = true;
    NY_PUSH(lead->dirty, tablet);
}

void ny_tablet_unsettle(ny_lead *lead, ny_tracked_tablet *tablet) {
    if (lead->is_alone) return;
    if (!tablet->is_unsettled) NY_PUSH(lead->unsettled, tablet);
    tablet->is_unsettled = true;
    lead->review_micros = 0;
}

/* A sole voter leads whenever it runs. */
const ny_id *ny_tablet_leader(const ny_tracked_tablet *tablet) {
    const ny_member *voter = tablet->membership.members;
    if (ny_membership_voter_count(&tablet->membership) != 1) return &tablet->leader;
    while (!voter->is_voter) voter++;
    return &voter->server_id;
}

/* Adds the tablet to its servers' counts, or with -1 takes it away. */
static void count_locked(ny_master *master, const ny_tracked_tablet *tablet, int change) {
    if (tablet == master->lead->catalog_tablet) return;
    const ny_id *leader = ny_tablet_leader(tablet);
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        ny_known_server *server = ny_server_get_locked(master, &tablet->membership.members[i].server_id);
        server->replica_count += (uint32_t)change;
        if (ny_id_equal(&server->id, leader)) server->leader_count += (uint32_t)change;
        if (i == 0 && !ny_id_is_set(leader) && tablet->membership.index == 1)
            server->destined_count += (uint32_t)change;
    }
}

void ny_tablet_track_locked(ny_master *master, ny_tracked_tablet *tablet) {
    tablet->changed_micros = tablet->led_micros = ny_master_now(master);
    count_locked(master, tablet, 1);
    ny_tablet_unsettle(master->lead, tablet);
    master->lead->plan_is_stale = true;
}

void ny_tablet_drop_locked(ny_master *master, ny_tracked_tablet *tablet) {
    ny_lead *lead = master->lead;
    count_locked(master, tablet, -1);
    if (lead->is_alone) {
        ny_id_map_remove(&lead->tablets, tablet);
        ny_tracked_tablet_free(tablet);
        return;
    }
    ny_tablet_end_founding(tablet);
    tablet->dropped_from = tablet->table->id;
    tablet->table = NULL;
    tablet->is_dropped = lead->plan_is_stale = true;
    tablet->membership.count = 0;
    tablet->changed_micros = ny_master_now(master);
    for (size_t i = 0; i < tablet->holders.count; i++) tablet->holders.items[i].next_order_micros = 0;
    ny_tablet_unsettle(lead, tablet);
}

static void settle_errand(ny_lead *lead, ny_tracked_tablet *tablet, uint32_t founder) {
    tablet->founding->owed &= (uint16_t) ~(1U << founder);
    if (!tablet->founding->owed) ny_tablet_end_founding(tablet);
    ny_tablet_mark_dirty(lead, tablet);
}

static void set_leader_locked(ny_master *master, ny_tracked_tablet *tablet, ny_id leader) {
    if (ny_id_equal(&tablet->leader, &leader)) return;
    count_locked(master, tablet, -1);
    tablet->leader = leader;
    count_locked(master, tablet, 1);
    tablet->has_health = false;
    tablet->pending_until_micros = 0;
    tablet->led_micros = ny_master_now(master);
    master->lead->plan_is_stale = true;
}

void ny_tablet_hear_membership_locked(ny_master *master, ny_tracked_tablet *tablet, const ny_membership *membership) {
    ny_lead *lead = master->lead;
    if (membership->count == 0 || !ny_membership_is_newer(membership, &tablet->membership)) return;
    if (membership->epoch != tablet->membership.epoch) tablet->term = 0;
    if (tablet->term == 0 || !ny_membership_find_server(membership, &tablet->leader))
        set_leader_locked(master, tablet, (ny_id){0});
    count_locked(master, tablet, -1);
    tablet->membership = *membership;
    count_locked(master, tablet, 1);
    for (uint32_t i = 0; tablet->founding && i < tablet->founding->founders.count; i++)
        if (!ny_membership_find_raft_id(membership, tablet->founding->founders.members[i].raft_id))
            settle_errand(lead, tablet, i);
    tablet->has_health = false;
    tablet->pending_until_micros = 0;
    tablet->changed_micros = ny_master_now(master);
    lead->plan_is_stale = true;
    ny_tablet_mark_dirty(lead, tablet);
    ny_tablet_unsettle(lead, tablet);
    for (size_t i = 0; tablet == lead->catalog_tablet && i < master->servers.count; i++)
        ((ny_known_server *)master->servers.items[i])->is_answer_due = true;
}

const ny_holder *ny_tablet_find_holder(const ny_tracked_tablet *tablet, const ny_known_server *server) {
    for (size_t i = 0; server && i < tablet->holders.count; i++) {
        const ny_holder *holder = &tablet->holders.items[i];
        if (holder->server == server && holder->session == server->session) return holder;
    }
    return NULL;
}

ny_known_server *ny_tablet_live_leader_locked(const ny_master *master, const ny_tracked_tablet *tablet) {
    ny_known_server *server = ny_id_map_find(&master->servers, &tablet->leader);
    return server && server->is_up && ny_tablet_find_holder(tablet, server) ? server : NULL;
}

static void note_holder(ny_tracked_tablet *tablet, ny_known_server *server, const ny_tablet_report *report) {
    const ny_replica_report *replica = &report->replica;
    ny_holder holder = {.server = server,
                        .session = server->session,
                        .self = replica->self,
                        .epoch = replica->state.membership.epoch,
                        .index = replica->state.membership.index,
                        .has_failed = replica->state.has_failed,
                        .has_definition = ny_id_is_set(&replica->table_id),
                        .revision = replica->revision};
    size_t kept = 0;
    for (size_t i = 0; i < tablet->holders.count; i++) {
        const ny_holder *other = &tablet->holders.items[i];
        if (other->session != other->server->session) continue;
        if (other->server == server) holder.next_order_micros = other->next_order_micros;
        else tablet->holders.items[kept++] = *other;
    }
    tablet->holders.count = kept;
    if (report->is_absent) return;
    /* Arrays start larger than most tablets ever need. */
    if (kept == tablet->holders.capacity)
        tablet->holders.items = ny_realloc(tablet->holders.items, ++tablet->holders.capacity * sizeof holder);
    tablet->holders.items[tablet->holders.count++] = holder;
}

static void hear_leader_locked(ny_master *master, ny_tracked_tablet *tablet, const ny_replica_report *replica) {
    const ny_replica_state *state = &replica->state;
    tablet->has_figures = true;
    tablet->live_rows = replica->live_rows;
    tablet->size_bytes = replica->size_bytes;
    if (!state->has_caught_up || ny_membership_is_newer(&tablet->membership, &state->membership)) return;
    bool differs = memcmp(tablet->health, state->health, sizeof state->health) != 0;
    if (differs) tablet->changed_micros = ny_master_now(master);
    master->lead->plan_is_stale |= differs || !tablet->has_health || tablet->is_changing != state->is_changing;
    memcpy(tablet->health, state->health, sizeof state->health);
    tablet->has_health = true;
    tablet->is_changing = state->is_changing;
    if (!tablet->has_run && ny_id_is_set(&replica->table_id)) {
        tablet->has_run = true;
        ny_tablet_mark_dirty(master->lead, tablet);
    }
}

/* A leader's word about itself counts for more than a follower's of the same term, which may be older. */
static void hear_state_locked(ny_master *master, ny_tracked_tablet *tablet, const ny_known_server *server,
                              const ny_tablet_report *report) {
    const ny_replica_state *state = &report->replica.state;
    bool runs = !report->is_absent && !state->has_failed && state->membership.count > 0;
    /* A membership gets replicas deleted. If no voter of it knows it yet, they may still need those replicas' votes. */
    bool votes = state->role == NY_LEADER || state->role == NY_FOLLOWER;
    if (runs && (votes || NY_PLANTED("believe_outsiders")))
        ny_tablet_hear_membership_locked(master, tablet, &state->membership);
    runs = runs && state->membership.epoch == tablet->membership.epoch;
    if (runs) tablet->schema_version = NY_MAX(tablet->schema_version, state->schema_version);
    bool leads = runs && state->role == NY_LEADER && state->term >= tablet->term;
    const ny_id *leader = leads ? &server->id : &state->leader;
    if ((leads || (runs && state->term > tablet->term)) && ny_membership_find_server(&tablet->membership, leader)) {
        tablet->term = state->term;
        set_leader_locked(master, tablet, *leader);
        if (leads) hear_leader_locked(master, tablet, &report->replica);
    } else if (ny_id_equal(&tablet->leader, &server->id)) {
        set_leader_locked(master, tablet, (ny_id){0});
        tablet->has_figures &= runs;
    }
}

void ny_tablet_hear_locked(ny_master *master, ny_known_server *server, const ny_tablet_report *report) {
    ny_lead *lead = master->lead;
    ny_tracked_tablet *tablet = ny_id_map_find(&lead->tablets, &report->replica.tablet_id);
    if (!tablet) return;
    note_holder(tablet, server, report);
    ny_tablet_unsettle(lead, tablet);
    if (tablet->is_expired) {
        tablet->is_expired = false;
        ny_tablet_mark_dirty(lead, tablet);
    }
    if (tablet->is_dropped) return;
    const ny_member *founder = tablet->founding && !report->is_absent
                                   ? ny_membership_find_server(&tablet->founding->founders, &server->id)
                                   : NULL;
    uint32_t place = founder ? (uint32_t)(founder - tablet->founding->founders.members) : 0;
    if (founder && tablet->founding->owed >> place & 1 && !NY_PLANTED("recreate_lost_tablets")) {
        server->progress_micros = ny_master_now(master);
        lead->plan_is_stale = true;
        settle_errand(lead, tablet, place);
    }
    hear_state_locked(master, tablet, server, report);
}
