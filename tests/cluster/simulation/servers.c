/* The server processes: how they start, and how they end. */
#include <stdio.h>

#include "node/operator.h"
#include "os/file.h"
#include "world.h"

#define DIRECTORY "/data"
enum { TABLET_SERVER_PORT = 7050, MASTER_PORT = 7051, KEEPER_MICROS = 5 * MILLISECOND, PHASE_SECONDS_MAX = 60 };

server *server_add(world *self, ny_role role, uint64_t delay_micros) {
    NY_ASSERT(self->server_count < SERVERS_MAX);
    server *added = &self->servers[self->server_count];
    *added = (server){.world = self, .role = role, .start_at_micros = world_now(self) + delay_micros};
    (void)snprintf(added->name, sizeof added->name, "%c%u", "nmt"[role], self -> server_count++);
    memcpy(added->host, added->name, sizeof added->name);
    added->os = ny_sim_add_machine(self->network, added->host);
    added->threads = ny_pool_create_waiting(added->os, "server", 1000);
    added->memory_bytes = NY_MIB << pick(self, 3);
    added->loss = NY_SIM_LOSE_NONE;
    ny_sim_set_sync_time(added->os, (uint32_t)pick_scale(self, 200, 10 * MILLISECOND));
    ny_sim_jump_wall_clock(added->os, pick(self, 200 * MILLISECOND));
    return added;
}

server *server_running(world *self) {
    const ny_os *os = ny_sim_running_machine();
    for (uint32_t i = 0; i < self->server_count; i++)
        if (self->servers[i].os == os) return &self->servers[i];
    return NULL;
}

server *server_of_id(world *self, const ny_id *id) {
    for (uint32_t i = 0; ny_id_is_set(id) && i < self->server_count; i++)
        if (ny_id_equal(&self->servers[i].id, id)) return &self->servers[i];
    return NULL;
}

static bool plays(const server *self, ny_role role) {
    return !self->is_lost && (role == NY_ROLE_BOTH || self->role == NY_ROLE_BOTH || self->role == role);
}

uint32_t server_count_in(const world *self, ny_role role) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->server_count; i++) count += plays(&self->servers[i], role);
    return count;
}

server *server_pick(world *self, ny_role role) {
    for (;;) {
        server *picked = &self->servers[pick(self, self->server_count)];
        if (plays(picked, role)) return picked;
    }
}

bool server_is_alive(server *self) {
    return !ny_sim_power_is_cut(self->os);
}

bool server_enter(server *self) {
    if (self->phase != SERVER_UP || !server_is_alive(self)) return false;
    self->user_count++;
    return true;
}

void server_leave(server *self) {
    self->user_count--;
}

bool servers_have_joined(world *self) {
    ny_status status;
    bool have_joined = true;
    for (uint32_t i = 0; have_joined && i < self->server_count; i++) {
        server *each = &self->servers[i];
        if (each->is_paused || each->has_disk_fault || !server_enter(each)) return false;
        have_joined = ny_cluster_check_joined(each->cluster, &status) == NY_OK;
        server_leave(each);
    }
    return have_joined;
}

static void enter_phase(server *self, server_phase phase) {
    self->phase = phase;
    self->phase_since_micros = world_now(self->world);
}

static ny_address address_of(const server *self, uint16_t port) {
    ny_address address = {.port = port};
    (void)snprintf(address.host, sizeof address.host, "%s", self->host);
    return address;
}

ny_address server_master_address(const server *self) {
    return address_of(self, MASTER_PORT);
}

static bool is_founder(const server *self) {
    return self->role == NY_ROLE_BOTH && self == self->world->servers;
}

/* Nodes with both roles are told of the first that is left, and the others of all masters. */
static size_t list_seeds(const server *self, ny_address *seeds) {
    size_t count = 0;
    for (uint32_t i = 0; i < self->world->server_count && !is_founder(self); i++) {
        const server *other = &self->world->servers[i];
        if (other->role == NY_ROLE_MASTER || (other != self && count == 0 && plays(other, NY_ROLE_MASTER)))
            seeds[count++] = address_of(other, MASTER_PORT);
    }
    return count;
}

static ny_code open_process(server *self, ny_status *status) {
    world *all = self->world;
    ny_member_options member = {
        .role = self->role,
        .joins = self->role == NY_ROLE_BOTH && !is_founder(self),
        .memory_limit_bytes = self->memory_bytes,
        .transport = ny_sim_transport(self->os),
        .address = address_of(self, self->role == NY_ROLE_MASTER ? MASTER_PORT : TABLET_SERVER_PORT),
        .election_ms = all->election_ms,
        .copy_bytes_per_sec = all->copy_bytes_per_sec,
    };
    if (self->role != NY_ROLE_MASTER) member.layout = all->layout;
    ny_code code = ny_node_open_member(self->os, DIRECTORY, &member, &self->node, status);
    if (code != NY_OK) return code;
    ny_id id = ny_node_server_id(self->node);
    if (ny_id_is_set(&self->id) && !ny_id_equal(&id, &self->id)) world_fail("the server has another id");
    if (server_is_alive(self)) self->id = id;
    ny_node_tune(self->node,
                 &(ny_node_tuning){pick_scale(all, 16 * NY_KIB, NY_MIB), pick_scale(all, SECOND, 64 * SECOND),
                                   .history_age_micros = all->keeps_no_history ? 0 : NY_HISTORY_AGE_MICROS_DEFAULT,
                                   .scrub_bytes_per_sec = all->scrub_bytes_per_sec,
                                   .scrub_period_micros = (uint64_t)2 * SECOND, .log_reserve_bytes = all->reserve_bytes,
                                   .data_reserve_bytes = all->reserve_bytes});
    if (self->role != NY_ROLE_TABLET_SERVER) ny_txn_tune(self->node, all->transactions);

    ny_address seeds[SERVERS_MAX];
    ny_cluster_options options = {
        .os = self->os,
        .node = self->node,
        .directory = DIRECTORY,
        .self = {.instance_seqno = (int64_t)world_now(all),
                 .start_time_sec = ny_os_wall_micros(self->os) / (int64_t)SECOND,
                 .version = "simulated"},
        .seeds = seeds,
        .seed_count = list_seeds(self, seeds),
        .auto_joins = true,
        .tuning = all->tuning,
    };
    if (self->role != NY_ROLE_MASTER) options.self.address = address_of(self, TABLET_SERVER_PORT);
    if (self->role != NY_ROLE_TABLET_SERVER) options.self.master_address = address_of(self, MASTER_PORT);
    return ny_cluster_start(&options, &self->cluster, status);
}

static void close_process(server *self) {
    enter_phase(self, SERVER_STOPPING);
    if (self->cluster) ny_cluster_stop(self->cluster);
    while (self->user_count > 0) ny_sim_sleep(self->os, MILLISECOND);
    ny_cluster_free(self->cluster);
    ny_node_close(self->node);
    self->cluster = NULL;
    self->node = NULL;
    trace("has ended");
    self->start_at_micros = world_now(self->world) + self->down_micros;
    enter_phase(self, SERVER_DOWN);
}

static void run_close(void *context) {
    close_process(context);
}

static void run_open(void *context) {
    server *self = context;
    ny_status status;
    if (open_process(self, &status) == NY_OK) {
        trace("is up as %.6s", self->id.text);
        enter_phase(self, SERVER_UP);
        return;
    }
    if (server_is_alive(self) && !self->has_disk_fault) world_fail("the server does not start: %s", status.message);
    self->down_micros = NY_MAX(self->down_micros, 100 * MILLISECOND);
    close_process(self);
}

/* Its folder goes, or its manifest rots. */
static void damage_replica(server *self) {
    ny_status status;
    ny_buffer contents = {0};
    char *folder = ny_format(DIRECTORY "/tablets/%s", self->damaged_tablet.text);
    char *manifest = ny_format("%s/manifest", folder);
    if (ny_path_read_all(self->os, manifest, NY_MIB, &contents, &status) == NY_OK) {
        bool rots = chance(self->world, 50);
        trace("%s of %.6s on %s", rots ? "rot in the manifest" : "loss of the folder", self->damaged_tablet.text,
              self->name);
        if (rots) ny_sim_flip_byte(self->os, manifest, pick(self->world, (uint32_t)contents.size));
        else
            NY_ASSERT(ny_dir_clear(self->os, folder, &status) == NY_OK &&
                      ny_path_remove(self->os, folder, &status) == NY_OK);
        self->has_had_damage = true;
    }
    self->damaged_tablet = (ny_id){0};
    ny_buffer_free(&contents);
    free(manifest);
    free(folder);
}

static void start(server *self) {
    if (self->moves) {
        self->host[0] = 'x';
        ny_sim_set_host(self->os, self->host);
    }
    trace("%s starts on host %s", self->name, self->host);
    ny_sim_restart(self->os, self->loss);
    self->loss = NY_SIM_LOSE_NONE;
    self->must_stop = self->moves = self->is_quiescing = false;
    self->stop_at_micros = 0;
    self->has_disk_fault = self->free_disk_at_micros != 0;
    if (ny_id_is_set(&self->damaged_tablet)) damage_replica(self);
    enter_phase(self, SERVER_STARTING);
    ny_pool_post(self->threads, run_open, self);
}

static void resume(server *self) {
    if (!self->is_paused) return;
    trace("%s resumes", self->name);
    self->is_paused = false;
    self->phase_since_micros = world_now(self->world);
    ny_sim_pause(self->os, false);
}

void server_crash_at_change(server *self, uint64_t nth, ny_sim_loss loss, uint64_t down_micros) {
    static const char *const losses[] = {"all", "some", "none"};
    trace("%s crashes after %" PRIu64 " changes to its disk, and loses %s of what is not synced", self->name, nth,
          losses[loss]);
    self->world->result.counts[TALLY_CRASHES]++;
    self->loss = NY_MIN(self->loss, loss); /* The worse. */
    self->down_micros = down_micros;
    ny_sim_cut_power(self->os, nth);
}

void server_crash(server *self, ny_sim_loss loss, uint64_t down_micros) {
    server_crash_at_change(self, 0, loss, down_micros);
    if (loss == NY_SIM_LOSE_NONE) ny_sim_kill(self->os);
}

void server_stop(server *self, uint64_t down_micros) {
    trace("%s is asked to stop", self->name);
    self->must_stop = true;
    self->down_micros = down_micros;
}

void server_stop_later(server *self) {
    if (self->stop_at_micros == 0)
        self->stop_at_micros = world_now(self->world) + pick_scale(self->world, 100 * MILLISECOND, 8 * SECOND);
}

void server_fail_disk(server *self, bool of_read, uint64_t nth) {
    if (self->phase == SERVER_DOWN) return;
    trace("%s will fail %s number %" PRIu64 " of its disk", self->name, of_read ? "read" : "change", nth);
    self->has_disk_fault = true;
    (of_read ? ny_sim_fail_read : ny_sim_fail_change)(self->os, nth);
    server_stop_later(self);
}

void server_fill_disk(server *self, uint64_t free_bytes, uint64_t micros) {
    trace("the disk of %s has room for %" PRIu64 " bytes", self->name, free_bytes);
    self->has_disk_fault = true;
    self->free_disk_at_micros = world_now(self->world) + micros;
    ny_sim_set_capacity(self->os, ny_sim_used_bytes(self->os) + free_bytes);
}

void server_pause(server *self, uint64_t micros) {
    trace("%s is paused", self->name);
    self->is_paused = true;
    self->resume_at_micros = world_now(self->world) + micros;
    ny_sim_pause(self->os, true);
}

void server_isolate(server *self, bool blocks_outgoing, bool blocks_incoming) {
    trace("%s is cut off:%s%s", self->name, blocks_outgoing ? " outgoing" : "", blocks_incoming ? " incoming" : "");
    for (uint32_t i = 0; i < self->world->server_count; i++) {
        ny_os *other = self->world->servers[i].os;
        if (other != self->os && blocks_outgoing) ny_sim_block_link(self->os, other, true);
        if (other != self->os && blocks_incoming) ny_sim_block_link(other, self->os, true);
    }
}

void servers_reconnect(world *self) {
    trace("all links work");
    for (uint32_t from = 0; from < self->server_count; from++)
        for (uint32_t to = 0; to < self->server_count; to++)
            ny_sim_block_link(self->servers[from].os, self->servers[to].os, false);
}

static void keep(server *self) {
    uint64_t now = world_now(self->world);
    bool has_ended = self->world->has_ended;
    if (now >= self->resume_at_micros || !server_is_alive(self) || has_ended) resume(self);
    if (self->free_disk_at_micros != 0 && now >= self->free_disk_at_micros) {
        trace("the disk of %s has room again", self->name);
        ny_sim_set_capacity(self->os, UINT64_MAX);
        self->free_disk_at_micros = 0;
    }
    if (self->stop_at_micros != 0 && now >= self->stop_at_micros && !self->must_stop) server_stop(self, 0);
    if (self->is_paused) return;
    if (self->phase == SERVER_DOWN) {
        if (now >= self->start_at_micros && !self->is_lost && !self->is_held_down && !has_ended) start(self);
    } else if (self->phase != SERVER_UP) {
        if (now - self->phase_since_micros > PHASE_SECONDS_MAX * SECOND)
            world_fail("%s hangs while it %s, with %u calls under way", self->name,
                       self->phase == SERVER_STARTING ? "starts" : "stops", self->user_count);
    } else if (self->must_stop || !server_is_alive(self) || has_ended) {
        enter_phase(self, SERVER_STOPPING);
        ny_pool_post(self->threads, run_close, self);
    }
}

void servers_keep(void *context) {
    world *self = context;
    for (bool any_runs = true; any_runs || !self->has_ended; world_sleep(self, KEEPER_MICROS)) {
        any_runs = false;
        for (uint32_t i = 0; i < self->server_count; i++) {
            keep(&self->servers[i]);
            any_runs |= self->servers[i].phase != SERVER_DOWN;
        }
    }
}
