/* Data that is gone for good. */
#include "model.h"

bool cluster_can_spare_a_server(world *self) {
    bool can_spare = self->replica_count_min >= 3 && servers_have_joined(self);
    for (size_t i = 0; i < self->model->tables.count; i++)
        can_spare &= self->model->tables.items[i]->is_dropped || self->model->tables.items[i]->least_replica_count >= 3;
    for (uint32_t i = 0; can_spare && i < self->server_count; i++) {
        server *each = &self->servers[i];
        if (!server_enter(each)) return false;
        ny_ids ids = {0};
        ny_replica_report report;
        ny_node_list_replicas(each->node, &ids);
        for (size_t r = 0; r < ids.count; r++)
            if (ny_node_describe_replica(each->node, &ids.items[r], &report))
                can_spare &= ny_membership_voter_count(&report.state.membership) >= 3;
        free(ids.items);
        server_leave(each);
    }
    return can_spare;
}

void lose_replica(world *self, server *victim) {
    const model_tablet *tablet = model_pick_tablet(self);
    if (!tablet) return;
    victim->damaged_tablet = victim->role == NY_ROLE_BOTH && chance(self, 30) ? catalog_id : tablet->id;
    server_crash(victim, NY_SIM_LOSE_ALL, pick_scale(self, 10 * MILLISECOND, SECOND));
}

static ny_code handle_forget(server *on, void *subject, ny_status *status) {
    ny_code code =
        ny_master_forget_server(ny_cluster_master(on->cluster), &((server *)subject)->id, true, false, status);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static void forget_lost_server(void *context) {
    world *self = context;
    world_sleep(self, pick_scale(self, 10 * MILLISECOND, 5 * SECOND));
    for (uint32_t i = 0; i < self->server_count; i++)
        if (self->servers[i].is_lost) call_masters(self, handle_forget, &self->servers[i]);
}

void lose_machine(world *self, server *lost) {
    trace("%s is lost for good", lost->name);
    self->result.counts[TALLY_LOST_MACHINES]++;
    lost->is_lost = true;
    server_crash(lost, NY_SIM_LOSE_ALL, 0);
    server *successor = server_add(self, lost->role, pick_scale(self, 10 * MILLISECOND, 5 * SECOND));
    if (chance(self, 50)) return;
    /* A wiped machine is kept out until the server that it was has been forgotten. */
    memcpy(successor->host, lost->host, sizeof lost->host);
    ny_sim_set_host(successor->os, successor->host);
    clients_start(self, forget_lost_server);
}
