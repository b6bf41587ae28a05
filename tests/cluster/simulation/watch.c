#include "watch.h"

#include "model.h"
#include "node/copy/host.h"
#include "raft/raft.h"

watch *watch_create(void) {
    return NY_NEW(watch);
}

void watch_free(watch *self) {
    for (size_t i = 0; i < self->groups.count; i++) {
        free(self->groups.items[i].leaders.items);
        free(self->groups.items[i].memberships.items);
    }
    for (size_t i = 0; i < self->members.count; i++) free(self->members.items[i].votes.items);
    free(self->groups.items);
    free(self->members.items);
    free(self);
}

static watched_group *find_group(watch *self, const ny_id *tablet_id) {
    for (size_t i = 0; i < self->groups.count; i++)
        if (ny_id_equal(&self->groups.items[i].tablet_id, tablet_id)) return &self->groups.items[i];
    NY_PUSH(self->groups, (watched_group){.tablet_id = *tablet_id});
    return &self->groups.items[self->groups.count - 1];
}

static watched_member *find_member(watch *self, uint64_t raft_id) {
    for (size_t i = 0; i < self->members.count; i++)
        if (self->members.items[i].raft_id == raft_id) return &self->members.items[i];
    NY_PUSH(self->members, (watched_member){.raft_id = raft_id});
    return &self->members.items[self->members.count - 1];
}

server *watch_leader_of(world *all, const ny_id *tablet_id) {
    return find_group(all->watch, tablet_id)->leader;
}

const ny_membership *watch_membership_of(world *all, const ny_id *tablet_id) {
    const watched_group *group = find_group(all->watch, tablet_id);
    const ny_membership *latest = NULL;
    for (size_t i = 0; i < group->memberships.count; i++)
        if (!latest || group->memberships.items[i].index > latest->index) latest = &group->memberships.items[i];
    return latest;
}

/* The states of replicas. */

static void check_leader(server *where, watched_group *group, const ny_replica_report *report) {
    uint64_t term = report->state.term;
    while (group->leaders.count <= term) NY_PUSH(group->leaders, 0);
    if (group->leaders.items[term] == report->self.raft_id) return;
    if (group->leaders.items[term] != 0)
        world_fail("tablet %.6s has two leaders in term %" PRIu64, group->tablet_id.text, term);
    group->leaders.items[term] = report->self.raft_id;
    if (term < group->leader_term) return;
    group->leader = where;
    group->leader_term = term;
    where->world->result.counts[TALLY_ELECTIONS] += report->state.membership.count > 1;
    world_note_moment(where->world, MOMENT_NEW_LEADER, where);
}

static bool have_same_members(const ny_membership *a, const ny_membership *b) {
    for (uint32_t i = 0; i < a->count; i++) {
        const ny_member *other = ny_membership_find_raft_id(b, a->members[i].raft_id);
        if (!other || other->is_voter != a->members[i].is_voter) return false;
    }
    return a->count == b->count;
}

static void check_membership(server *where, watched_group *group, const ny_membership *membership) {
    for (size_t i = 0; i < group->memberships.count; i++) {
        if (group->memberships.items[i].index != membership->index) continue;
        if (have_same_members(&group->memberships.items[i], membership)) return;
        world_fail("tablet %.6s has two memberships at index %" PRIu64, group->tablet_id.text, membership->index);
    }
    NY_PUSH(group->memberships, *membership);
    where->world->result.counts[TALLY_MEMBERSHIPS] += membership->index > 1;
}

static void trace_state(world *all, const ny_replica_report *report) {
    static const char *const roles[] = {"follows", "leads", "learns", "is outside"};
    const ny_replica_state *state = &report->state;
    ny_buffer members = {0};
    for (uint32_t i = 0; i < state->membership.count; i++) {
        const ny_member *member = &state->membership.members[i];
        const server *holder = server_of_id(all, &member->server_id);
        ny_put_format(&members, " %s%s%s", holder ? holder->name : "?",
                      member->is_voter    ? ""
                      : member->will_vote ? "(will vote)"
                                          : "(learner)",
                      member->will_leave ? "(will leave)" : "");
        if (state->role == NY_LEADER) ny_put_format(&members, ":%c", "?HBAF"[state->health[i]]);
    }
    trace("%.6s %s in term %" PRIu64 ", has %" PRIu64 " of %" PRIu64 " committed, schema %u; members at %" PRIu64
          ":%.*s",
          report->tablet_id.text, roles[state->role], state->term, state->commit_index, state->last_index,
          state->schema_version, state->membership.index, (int)members.size, members.size ? (char *)members.data : "");
    ny_buffer_free(&members);
}

static void note_failure(server *where, const ny_id *tablet_id) {
    where->world->result.counts[TALLY_FAILED_REPLICAS]++;
    if (where->has_disk_fault) server_stop_later(where);
    else if (!where->has_had_damage) world_fail("the replica of %.6s fails on a sound disk", tablet_id->text);
}

static void check_replica(server *where, const ny_id *tablet_id) {
    world *all = where->world;
    ny_replica_report report;
    bool is_present = ny_node_describe_replica(where->node, tablet_id, &report);
    if (!server_is_alive(where)) return;
    if (!is_present || report.state.has_failed) {
        trace("%.6s %s", tablet_id->text, is_present ? "has failed" : "is gone");
        if (is_present) note_failure(where, tablet_id);
        return;
    }
    if (all->is_traced) trace_state(all, &report);
    watched_group *group = find_group(all->watch, tablet_id);
    if (report.state.membership.count > 0) check_membership(where, group, &report.state.membership);
    if (report.state.role == NY_LEADER && report.state.has_caught_up) check_leader(where, group, &report);
    watched_member *member = find_member(all->watch, report.self.raft_id);
    member->tablet_id = *tablet_id;
    if (report.state.membership.index > report.state.commit_index) return; /* It came with a copy. */
    if (report.state.membership.index > member->membership_index && member->membership_index != 0)
        world_note_moment(all, MOMENT_NEW_MEMBERS, where);
    member->membership_index = NY_MAX(member->membership_index, report.state.membership.index);
}

static void on_replica_change(void *context, const ny_id *tablet_id) {
    server *where = context;
    size_t number = (size_t)(where - where->world->servers);
    where->world->watch->reporters[number].watcher(where->world->watch->reporters[number].context, tablet_id);
    check_replica(where, tablet_id);
}

void REAL(ny_node_start)(ny_node *node, ny_replica_watcher *watcher, void *context);
void WRAPPED(ny_node_start)(ny_node *node, ny_replica_watcher *watcher, void *context) {
    world *all = current_world();
    server *where = server_running(all);
    all->watch->reporters[where - all->servers].watcher = watcher;
    all->watch->reporters[where - all->servers].context = context;
    REAL(ny_node_start)(node, on_replica_change, where);
}

/* Raft's promises. */

static void note_vote(world *all, watched_member *voter, uint64_t term, uint64_t candidate) {
    while (voter->votes.count <= term) NY_PUSH(voter->votes, 0);
    if (voter->votes.items[term] == candidate) return;
    if (voter->votes.items[term] != 0) world_fail("%s has voted twice in term %" PRIu64, voter->server->name, term);
    voter->votes.items[term] = candidate;
    world_note_moment(all, MOMENT_VOTE, voter->server);
}

static void note_message(world *all, const ny_raft_message *message) {
    watched_member *sender = find_member(all->watch, message->from);
    if (!sender->server) return; /* A server may answer for a replica that it lacks. */
    if (message->kind == NY_RAFT_VOTE) note_vote(all, sender, message->term, message->from);
    if (message->kind == NY_RAFT_VOTE_REPLY && !message->is_refusal) note_vote(all, sender, message->term, message->to);
    if (message->kind != NY_RAFT_PRE_VOTE && message->kind != NY_RAFT_PRE_VOTE_REPLY)
        sender->term = NY_MAX(sender->term, message->term);
    if (message->kind == NY_RAFT_APPEND_REPLY && !message->is_refusal && message->term >= sender->accepted_term) {
        if (message->term > sender->accepted_term) sender->accepted_index = 0;
        sender->accepted_term = message->term;
        sender->accepted_index = NY_MAX(sender->accepted_index, message->index);
    }
}

bool REAL(ny_raft_step)(ny_raft *raft, const ny_raft_message *message, const ny_raft_entry *entries);
bool WRAPPED(ny_raft_step)(ny_raft *raft, const ny_raft_message *message, const ny_raft_entry *entries) {
    static const char *const kinds[] = {"",     "append",     "append reply", "pre-vote",        "pre-vote reply",
                                        "vote", "vote reply", "heartbeat",    "heartbeat reply", "take over"};
    world *all = current_world();
    note_message(all, message);
    const server *from = find_member(all->watch, message->from)->server;
    if (all->are_messages_traced)
        trace("%.6s gets %s%s from %s: term %" PRIu64 ", index %" PRIu64 ", %" PRIu64 " entries, commit %" PRIu64,
              find_member(all->watch, message->to)->tablet_id.text, kinds[message->kind],
              message->is_refusal ? " (refusal)" : "", from ? from->name : "?", message->term, message->index,
              message->entry_count, message->commit_index);
    if (!REAL(ny_raft_step)(raft, message, entries))
        world_fail("a %s from %s is refused as unsound", kinds[message->kind], from ? from->name : "?");
    return true;
}

ny_raft *REAL(ny_raft_create)(const ny_raft_state *state);
ny_raft *WRAPPED(ny_raft_create)(const ny_raft_state *state) {
    world *all = current_world();
    watched_member *member = find_member(all->watch, state->id);
    member->server = server_running(all);
    uint64_t term = state->vote.term, vote = term < member->votes.count ? member->votes.items[term] : 0;
    const model_tablet *tablet = model_find_tablet(all->model, &member->tablet_id);
    /* The files of a dropped tablet may outlast its log, until they are dropped again. */
    if (!server_is_alive(member->server) || (tablet && tablet->is_dropped)) return REAL(ny_raft_create)(state);
    if (term < member->term || (vote != 0 && vote != state->vote.candidate))
        world_fail("a replica has forgotten its term or its vote of term %" PRIu64, member->term);
    if (term == member->accepted_term && state->base_index + state->entry_count < member->accepted_index)
        world_fail("a replica has forgotten entry %" PRIu64 ", which it had accepted", member->accepted_index);
    if (state->commit_index < member->membership_index && member->membership_index > 1)
        world_fail("a replica has forgotten that the membership at %" PRIu64 " is committed", member->membership_index);
    return REAL(ny_raft_create)(state);
}

/* Traffic. */

void REAL(ny_peer_post)(ny_peer *to, ny_channel channel, ny_slice head, ny_shared_bytes *const *attachments,
                        size_t attachment_count);
void WRAPPED(ny_peer_post)(ny_peer *to, ny_channel channel, ny_slice head, ny_shared_bytes *const *attachments,
                           size_t attachment_count) {
    world *all = current_world();
    if (channel == NY_CHANNEL_RAFT) all->watch->last_raft_message_micros = world_now(all);
    if (channel == NY_CHANNEL_COPY) world_note_moment(all, MOMENT_COPY, server_running(all));
    REAL(ny_peer_post)(to, channel, head, attachments, attachment_count);
}

ny_code REAL(ny_node_install_copy)(ny_node *node, const ny_copy_offer *offer, const ny_placement *place,
                                   const char *folder, uint64_t copied_index, ny_status *status);
ny_code WRAPPED(ny_node_install_copy)(ny_node *node, const ny_copy_offer *offer, const ny_placement *place,
                                      const char *folder, uint64_t copied_index, ny_status *status) {
    world *all = current_world();
    trace("installs a copy of %.6s at %" PRIu64, offer->tablet_id.text, copied_index);
    world_note_moment(all, MOMENT_INSTALL, server_running(all));
    ny_code code = REAL(ny_node_install_copy)(node, offer, place, folder, copied_index, status);
    all->result.counts[TALLY_COPIES] += code == NY_OK;
    return code;
}
