#include "model.h"
#include "watch.h"

typedef struct order order;
struct order {
    ny_code (*carry_out)(server *on, const order *self, ny_status *status);
    ny_code (*tell_replica)(ny_replica *replica, const order *self, ny_status *status);
    const char *name;
    ny_id tablet_id, server_id;
    ny_member_step step;
    ny_server_mode mode;
    bool tidies;
};

static ny_code handle_order(server *on, void *subject, ny_status *status) {
    const order *self = subject;
    if (on->world->are_orders_revoked && !self->tidies) return ny_fail(status, NY_ABORTED, "too late");
    const server *named = server_of_id(on->world, &self->server_id);
    trace("is told: %s %.6s %s", self->name, self->tablet_id.text, named ? named->name : "");
    on->world->order_count++;
    ny_code code = self->carry_out(on, self, status);
    on->world->order_count--;
    if (code != NY_OK) trace("refuses: %s", status->message);
    return code;
}

static void give(server *to, const order *draft) {
    if (to) call_and_forget(to, handle_order, ny_arena_copy(&to->world->model->arena, draft, sizeof *draft));
}

static ny_code use_replica(server *on, const order *self, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_node_use_replica(on->node, &self->tablet_id, &slot, status);
    if (code != NY_OK) return code;
    code = self->tell_replica(ny_slot_replica(slot), self, status);
    ny_slot_release(slot);
    return code;
}

static void give_to_a_leader(world *all, bool may_be_catalog, order draft) {
    const model_tablet *tablet = model_pick_tablet(all);
    if (!tablet && !may_be_catalog) return;
    draft.tablet_id = !tablet || (may_be_catalog && chance(all, 30)) ? catalog_id : tablet->id;
    draft.carry_out = use_replica;
    give(watch_leader_of(all, &draft.tablet_id), &draft);
}

static ny_code hand_over(ny_replica *replica, const order *self, ny_status *status) {
    return ny_replica_hand_over(replica, ny_id_is_set(&self->server_id) ? &self->server_id : NULL, status);
}

void order_hand_over(world *self) {
    ny_id successor = chance(self, 70) ? server_pick(self, NY_ROLE_BOTH)->id : (ny_id){0};
    give_to_a_leader(self, true, (order){.tell_replica = hand_over, .name = "hand over", .server_id = successor});
}

static ny_code step_down(ny_replica *replica, const order *self, ny_status *status) {
    (void)self;
    return ny_replica_step_down(replica, status);
}

void order_step_down(world *self) {
    give_to_a_leader(self, true, (order){.tell_replica = step_down, .name = "step down"});
}

static ny_code change_members(ny_replica *replica, const order *self, ny_status *status) {
    return ny_replica_change_members(replica, 0, &self->step, 1, NULL, status);
}

void order_member_change(world *self) {
    static const char *const names[] = {"add", "remove", "promote", "demote", "mark"};
    static const ny_member_step_kind kinds[] = {NY_MEMBER_ADD, NY_MEMBER_MARK, NY_MEMBER_PROMOTE, NY_MEMBER_REMOVE,
                                                NY_MEMBER_DEMOTE};
    ny_member_step step = {kinds[pick(self, self->replica_count_min >= 3 ? 3 : 5)],
                           .server_id = server_pick(self, NY_ROLE_TABLET_SERVER)->id};
    step.will_vote = step.kind == NY_MEMBER_ADD && chance(self, 70);
    step.will_leave = step.kind == NY_MEMBER_MARK;
    order draft = {.tell_replica = change_members, .name = names[step.kind], .server_id = step.server_id, .step = step};
    if (ny_id_is_set(&step.server_id)) give_to_a_leader(self, false, draft);
}

static ny_code remove_successor(ny_replica *replica, const order *self, ny_status *status) {
    ny_member_step step = {.kind = NY_MEMBER_REMOVE, .server_id = self->server_id};
    ny_code code = ny_replica_change_members(replica, 0, &step, 1, NULL, status);
    return code == NY_OK ? hand_over(replica, self, status) : code;
}

void order_removal_of_successor(world *self) {
    const model_tablet *tablet = model_pick_tablet(self);
    const ny_membership *members = tablet ? watch_membership_of(self, &tablet->id) : NULL;
    if (!members || self->replica_count_min >= 3) return;
    order draft = {use_replica, remove_successor, "remove, and hand over to", tablet->id,
                   .server_id = members->members[pick(self, members->count)].server_id};
    give(watch_leader_of(self, &tablet->id), &draft);
}

static ny_code remove_master(server *on, const order *self, ny_status *status) {
    server *subject = server_of_id(on->world, &self->server_id);
    ny_address address = server_master_address(subject);
    subject->was_removed = true;
    return ny_master_remove_master(ny_cluster_master(on->cluster), &address, NULL, status);
}

static ny_code add_master(server *on, const order *self, ny_status *status) {
    ny_address address = server_master_address(server_of_id(on->world, &self->server_id));
    return ny_master_add_master(ny_cluster_master(on->cluster), &address, status);
}

void order_removal_of_master(world *self) {
    ny_id id = server_pick(self, NY_ROLE_MASTER)->id;
    if (self->has_separate_masters && self->replica_count_min < 3 && ny_id_is_set(&id))
        give(watch_leader_of(self, &catalog_id), &(order){remove_master, .name = "remove master", .server_id = id});
}

static void promote_idle_learners(world *self, const ny_id *tablet_id) {
    const ny_membership *members = watch_membership_of(self, tablet_id);
    for (uint32_t i = 0; members && i < members->count; i++) {
        const ny_member *member = &members->members[i];
        if (member->is_voter || member->will_vote) continue;
        order draft = {use_replica,
                       change_members,
                       "promote",
                       *tablet_id,
                       member->server_id,
                       .tidies = true,
                       .step = {.kind = NY_MEMBER_PROMOTE, .server_id = member->server_id}};
        give(watch_leader_of(self, tablet_id), &draft);
        return;
    }
}

void orders_tidy(world *self) {
    for (size_t i = 0; i < self->model->tablets.count; i++)
        if (!self->model->tablets.items[i]->is_dropped) promote_idle_learners(self, &self->model->tablets.items[i]->id);
    for (uint32_t i = 0; i < self->server_count; i++) {
        const server *each = &self->servers[i];
        const ny_membership *masters = watch_membership_of(self, &catalog_id);
        if (each->was_removed && !ny_membership_find_server(masters, &each->id))
            give(watch_leader_of(self, &catalog_id),
                 &(order){add_master, .name = "add master", .server_id = each->id, .tidies = true});
    }
}

static ny_code toggle_quiescing(server *on, const order *self, ny_status *status) {
    (void)self, (void)status;
    on->is_quiescing = !on->is_quiescing;
    ny_cluster_quiesce(on->cluster, on->is_quiescing);
    return NY_OK;
}

void order_quiescing(world *self) {
    give(server_pick(self, NY_ROLE_TABLET_SERVER), &(order){toggle_quiescing, .name = "start or stop quiescing"});
}

static ny_code set_mode(server *on, const order *self, ny_status *status) {
    return ny_master_set_mode(ny_cluster_master(on->cluster), &self->server_id, self->mode, status);
}

void order_server_mode(world *self) {
    static const char *const names[] = {"end the mode of", "maintain", "decommission"};
    server *subject = server_pick(self, NY_ROLE_TABLET_SERVER);
    ny_server_mode mode = pick(self, NY_COUNT(names));
    if (!ny_id_is_set(&subject->id)) return;
    subject->has_mode = true;
    give(watch_leader_of(self, &catalog_id),
         &(order){set_mode, .name = names[mode], .server_id = subject->id, .mode = mode});
}

static ny_code release_log(ny_replica *replica, const order *self, ny_status *status) {
    (void)self, (void)status;
    ny_replica_release_log(replica);
    return NY_OK;
}

static ny_code flush(server *on, const order *self, ny_status *status) {
    (void)self;
    ny_ids ids = {0};
    ny_node_list_replicas(on->node, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        const ny_table *table = NULL;
        uint32_t tablet = 0;
        ny_code code = ny_node_find_tablet(on->node, ny_slice_of(ids.items[i].text), &table, &tablet, status);
        if (code == NY_OK) code = ny_node_maintain(on->node, table, chance(on->world, 20), status);
        if (code == NY_OK)
            (void)use_replica(on, &(order){.tell_replica = release_log, .tablet_id = ids.items[i]}, status);
        ny_table_release(table);
    }
    free(ids.items);
    return NY_OK;
}

void order_flush(server *on) {
    give(on, &(order){flush, .name = "flush"});
}

static ny_code handle_normal_mode(server *on, void *subject, ny_status *status) {
    return ny_master_set_mode(ny_cluster_master(on->cluster), &((server *)subject)->id, NY_MODE_NORMAL, status);
}

void orders_revoke(world *self) {
    self->are_orders_revoked = true;
    for (unsigned pass = 0; pass < 2; pass++) { /* An order under way may need a leader to end. */
        for (uint32_t i = 0; i < self->server_count; i++) {
            server *each = &self->servers[i];
            if (!server_enter(each)) continue;
            ny_cluster_quiesce(each->cluster, false);
            server_leave(each);
        }
        while (self->order_count > 0) world_sleep(self, 10 * MILLISECOND);
    }
    for (uint32_t i = 0; i < self->server_count; i++)
        if (self->servers[i].has_mode) call_masters(self, handle_normal_mode, &self->servers[i]);
}
