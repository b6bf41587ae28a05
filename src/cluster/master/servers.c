/* What a master knows of servers: letting them in, hearing them, and what operators say of them. */
#include "cluster/master/state.h"
#include "runtime/log.h"

enum { KNOWN_MAX = 4 * NY_SERVERS_MAX, RELOCATE_SECONDS = 60, MICROS_PER_SECOND = 1000000 };

ny_known_server *ny_server_get_locked(ny_master *master, const ny_id *id) {
    ny_known_server *server = ny_id_map_find(&master->servers, id);
    if (server) return server;
    server = NY_NEW(ny_known_server);
    server->id = server->info.id = *id;
    server->info.role = NY_ROLE_TABLET_SERVER;
    server->peer = ny_peers_get(master->cluster->peers, id);
    server->heard_micros = ny_master_now(master);
    ny_id_map_add(&master->servers, server);
    return server;
}

static bool is_self(const ny_master *master, const ny_known_server *server) {
    return ny_id_equal(&server->id, &master->cluster->self.id);
}

static uint64_t silent_micros(const ny_master *master, const ny_known_server *server) {
    return is_self(master, server) ? 0 : ny_master_now(master) - server->heard_micros;
}

bool ny_server_is_live_locked(const ny_master *master, const ny_known_server *server) {
    return server->is_listed && server->has_reported && !server->is_displaced &&
           silent_micros(master, server) < master->tuning.unresponsive_ms * NY_MICROS_PER_MS;
}

static bool is_up_locked(const ny_master *master, const ny_known_server *server) {
    return ny_server_is_live_locked(master, server) && (is_self(master, server) || ny_peer_is_up(server->peer));
}

void ny_server_mark_dirty_locked(ny_master *master, ny_known_server *server) {
    ny_lead *lead = master->lead;
    if (!lead || lead->is_alone) return;
    server->is_dirty = lead->has_dirty_servers = lead->plan_is_stale = true;
    lead->book_digest = 0;
}

void ny_servers_add_self(ny_master *master) {
    ny_cluster *cluster = master->cluster;
    ny_known_server *self = ny_server_get_locked(master, &cluster->self.id);
    self->info = cluster->self;
    self->peer_address = ny_cluster_own_contact(cluster).peer_address;
    self->is_listed = self->has_reported = true;
    self->start = cluster->start;
    self->located = self->info.address;
    self->located_micros = ny_master_now(master);
    if (cluster->locate && *self->located.host) self->location = cluster->locate(cluster->context, self->located.host);
}

static void begin_session_locked(ny_master *master, ny_known_server *server) {
    server->session = ny_cluster_random(master->cluster);
    server->number = server->backlog = 0;
    server->is_whole = false;
    server->is_answer_due = true;
    server->progress_micros = ny_master_now(master);
    ny_chores_free(&server->outbox);
    master->lead->plan_is_stale = true;
}

static void set_watched(ny_known_server *server, bool is_watched) {
    if (is_watched && !server->is_watched) ny_peer_watch(server->peer);
    if (!is_watched && server->is_watched) ny_peer_unwatch(server->peer);
    server->is_watched = is_watched;
}

void ny_servers_judge_locked(ny_master *master) {
    ny_lead *lead = master->lead;
    uint64_t led_micros = ny_master_now(master) - lead->since_micros;
    for (size_t i = 0; i < master->servers.count; i++) {
        ny_known_server *server = master->servers.items[i];
        if (server->is_listed && server->start && !server->session) begin_session_locked(master, server);
        set_watched(server, server->is_listed && !is_self(master, server));
        bool is_up = is_up_locked(master, server);
        uint64_t failed_ms = server->failed_ms ? server->failed_ms : master->tuning.failed_ms;
        bool is_lost = !is_up && NY_MIN(silent_micros(master, server), led_micros) / NY_MICROS_PER_MS >= failed_ms;
        if (is_up == server->is_up && is_lost == server->is_lost) continue;
        if (server->is_listed && (server->is_up || is_lost))
            ny_log(NY_LOG_WARNING, "server %s at %s is %s", server->id.text,
                   ny_address_format(&server->peer_address).text, is_lost ? "given up for lost" : "down");
        if (is_up) server->progress_micros = ny_master_now(master);
        server->is_up = is_up;
        server->is_lost = is_lost;
        lead->plan_is_stale = true;
        lead->review_micros = 0;
    }
}

void ny_servers_end_lead_locked(ny_master *master) {
    for (size_t i = master->servers.count; i-- > 0;) {
        ny_known_server *server = master->servers.items[i];
        if (!master->is_halted) set_watched(server, false);
        ny_chores_free(&server->outbox);
        server->session = server->replica_count = server->leader_count = server->destined_count = 0;
        server->is_up = server->is_lost = server->is_whole = server->is_dirty = false;
        server->mode = NY_MODE_NORMAL;
        if (server->is_listed) continue;
        ny_id_map_remove(&master->servers, server);
        free(server);
    }
}

static ny_known_server *next_to_locate_locked(const ny_master *master) {
    for (size_t i = 0; !master->is_halted && i < master->servers.count; i++)
        if (*((ny_known_server *)master->servers.items[i])->to_locate.host) return master->servers.items[i];
    return NULL;
}

static void locate_servers(void *context) {
    ny_master *master = context;
    ny_mutex_lock(&master->mutex);
    for (ny_known_server *server; (server = next_to_locate_locked(master));) {
        ny_id id = server->id;
        ny_address address = server->to_locate;
        server->to_locate = (ny_address){0};
        ny_mutex_unlock(&master->mutex);
        ny_location location = master->cluster->locate(master->cluster->context, address.host);
        ny_mutex_lock(&master->mutex);
        server = ny_server_get_locked(master, &id);
        server->location = location;
        server->located = address;
        server->located_micros = ny_master_now(master);
    }
    master->is_locating = false;
    ny_mutex_unlock(&master->mutex);
}

/* A server is not heard until its location is known, or tablets would be placed without regard to it. */
static bool is_located_locked(ny_master *master, ny_known_server *server, const ny_address *address) {
    if (!master->cluster->locate || !*address->host) return true;
    bool is_located = ny_is_same_address(&server->located, address);
    if (is_located &&
        (*server->location.text || ny_master_now(master) < server->located_micros + NY_SECONDS(RELOCATE_SECONDS)))
        return true;
    server->to_locate = *address;
    if (!master->is_locating) master->is_locating = ny_cluster_post_to_pool(master->cluster, locate_servers, master);
    return is_located;
}

static bool share_an_address(const ny_server_info *left, const ny_server_info *right) {
    return ny_is_same_address(&left->address, &right->address) ||
           ny_is_same_address(&left->master_address, &right->master_address);
}

static bool holds_replicas(const ny_lead *lead, const ny_known_server *server) {
    return server->replica_count > 0 || ny_membership_find_server(&lead->catalog_tablet->membership, &server->id);
}

static ny_code admit_locked(const ny_master *master, const ny_server_info *info, ny_status *status) {
    const ny_lead *lead = ny_master_lead_locked(master);
    size_t listed_count = 0;
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *old = master->servers.items[i];
        listed_count += old->is_listed;
        if (!lead || !old->is_listed || !share_an_address(&old->info, info) || !holds_replicas(lead, old)) continue;
        const char *tool = old->info.role == NY_ROLE_MASTER ? "kudu master remove" : "kudu tserver unregister";
        return ny_fail(
            status, NY_INVALID_ARGUMENT,
            "this address belongs to server %s, which has replicas, but this directory is server %s: it has "
            "been wiped, or is the wrong one. If the old one is gone for good, run `nyala cluster forget` or "
            "`%s` for %s, and start again",
            old->id.text, info->id.text, tool, old->id.text);
    }
    if (listed_count < NY_SERVERS_MAX && master->servers.count < KNOWN_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "a cluster may have at most %d servers", NY_SERVERS_MAX);
}

void ny_server_unlist_locked(ny_master *master, ny_known_server *server) {
    server->is_listed = server->has_reported = false;
    server->session = server->start = 0;
    ny_server_mark_dirty_locked(master, server);
}

/* The server is new, has restarted, or has moved. */
static void register_locked(ny_master *master, ny_known_server *server, const ny_report *report) {
    const ny_lead *lead = ny_master_lead_locked(master);
    if (lead && !server->is_listed) ny_log(NY_LOG_INFO, "server %s has joined", server->id.text);
    server->is_listed = true;
    server->info = report->server;
    server->start = report->start;
    server->session = 0;
    server->is_displaced = false;
    ny_peer_address(server->peer, &server->peer_address);
    ny_server_mark_dirty_locked(master, server);
    for (size_t i = 0; i < master->servers.count; i++) {
        ny_known_server *old = master->servers.items[i];
        if (old == server || !old->is_listed || is_self(master, old) || !share_an_address(&old->info, &server->info))
            continue;
        old->is_displaced = true;
        if (lead && !holds_replicas(lead, old) && old->mode == NY_MODE_NORMAL) ny_server_unlist_locked(master, old);
    }
}

static void take_tablets_locked(ny_master *master, ny_known_server *server, const ny_report *report) {
    if (!server->session) begin_session_locked(master, server);
    server->is_answer_due = true;
    if (report->session != server->session || report->number <= server->number) return;
    server->number = report->number;
    if (report->backlog < server->backlog || (report->is_whole && !server->is_whole)) master->lead->review_micros = 0;
    server->backlog = report->backlog;
    server->is_whole |= report->is_whole;
    for (size_t i = 0; i < report->tablets.count; i++) ny_tablet_hear_locked(master, server, &report->tablets.items[i]);
    master->heard_tablet_count += report->tablets.count;
}

static void hear_locked(ny_master *master, ny_lead *lead, ny_peer *from, const ny_report *report) {
    ny_known_server *server = ny_id_map_find(&master->servers, &report->server.id);
    ny_status verdict = {0};
    bool is_admitted = (server && server->is_listed) || (ny_level_admit_locked(master, from, &verdict) == NY_OK &&
                                                         admit_locked(master, &report->server, &verdict) == NY_OK);
    if (!is_admitted || !ny_id_is_set(&report->cluster_id)) {
        if (lead) ny_server_refuse_or_invite_locked(master, from, report->start, &verdict);
        return;
    }
    server = ny_server_get_locked(master, &report->server.id);
    if (is_self(master, server) && report->start != master->cluster->start) return;
    if (!is_located_locked(master, server, &report->server.address)) return;
    if (!server->is_listed || server->start != report->start || server->is_displaced)
        register_locked(master, server, report);
    if (report->server.web_address.port) server->info.web_address = report->server.web_address;
    server->has_reported = ny_enforcement_hear_report_locked(master, server, report);
    if (server->has_reported) server->heard_micros = ny_master_now(master);
    server->failed_ms = report->failed_ms;
    server->book_digest = report->book_digest;
    server->wants_catalog = report->wants_catalog;
    if (lead && server->is_quiescing != report->is_quiescing) lead->plan_is_stale = true;
    if (lead && server->has_no_disk != report->has_no_disk) lead->plan_is_stale = true;
    server->is_quiescing = report->is_quiescing;
    server->has_no_disk = report->has_no_disk;
    if (lead) take_tablets_locked(master, server, report);
}

bool ny_master_hear(ny_master *master, ny_peer *from, const ny_report *report) {
    uint64_t start_micros = ny_master_now(master);
    ny_mutex_lock(&master->mutex);
    ny_lead *lead = ny_master_lead_locked(master);
    if (!lead || !lead->is_alone) hear_locked(master, lead, from, report);
    ny_mutex_unlock(&master->mutex);
    ny_histogram_add(&master->report_times, ny_master_now(master) - start_micros);
    return lead != NULL;
}

void ny_master_list_servers(ny_master *master, ny_server_states *out) {
    ny_mutex_lock(&master->mutex);
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (!server->is_listed) continue;
        NY_PUSH(*out, (ny_server_state){server->info, server->location, server->mode, server->mode_since_sec,
                                        server->has_reported, silent_micros(master, server),
                                        ny_server_is_live_locked(master, server), server->replica_count,
                                        server->leader_count, is_up_locked(master, server)});
    }
    ny_mutex_unlock(&master->mutex);
    if (out->count > 1) qsort(out->items, out->count, sizeof *out->items, ny_id_order);
}

/* Stores what an operator has decided, and then applies it. It lets go of the mutex meanwhile. */
static ny_code decide(ny_master *master, ny_known_server *server, bool forgets, ny_server_mode mode,
                      ny_status *status) {
    ny_known_server wanted = *server;
    wanted.is_listed &= !forgets;
    if (mode != wanted.mode) wanted.mode_since_sec = ny_os_wall_micros(master->cluster->os) / MICROS_PER_SECOND;
    wanted.mode = mode;
    ny_catalog_edit edit = {0};
    ny_edit_server(&edit, &wanted);
    ny_mutex_unlock(&master->mutex);
    ny_code code = ny_master_write(master, &edit, true, status);
    ny_mutex_lock(&master->mutex);
    if (code == NY_OK) {
        server->mode = mode;
        server->mode_since_sec = wanted.mode_since_sec;
        if (forgets) ny_server_unlist_locked(master, server);
        master->lead->plan_is_stale = true;
    }
    return code;
}

ny_code ny_master_set_mode(ny_master *master, const ny_id *server_id, ny_server_mode mode, ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_known_server *server = ny_id_map_find(&master->servers, server_id);
    if (code == NY_OK && master->lead->is_alone)
        code = mode == NY_MODE_NORMAL
                   ? NY_OK
                   : ny_fail(status, NY_INVALID_ARGUMENT, "this server is alone: no other could stand in");
    else if (code == NY_OK && mode == NY_MODE_DECOMMISSIONING && !(server && server->is_listed))
        code = ny_fail(status, NY_NOT_FOUND, "server %s is not in the cluster", server_id->text);
    else if (code == NY_OK && mode == NY_MODE_DECOMMISSIONING && master->cluster->self.role == NY_ROLE_MASTER &&
             ny_membership_find_server(&master->lead->catalog_tablet->membership, server_id))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "server %s is a master: use `kudu master remove`", server_id->text);
    else if (code == NY_OK && !server && master->servers.count >= KNOWN_MAX)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "too many servers have been named");
    else if (code == NY_OK) code = decide(master, ny_server_get_locked(master, server_id), false, mode, status);
    ny_master_end(master);
    return code;
}

ny_code ny_master_forget_server(ny_master *master, const ny_id *server_id, bool is_forced, bool keeps_mode,
                                ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_known_server *server = ny_id_map_find(&master->servers, server_id);
    if (code == NY_OK && !(server && server->is_listed))
        code = ny_fail(status, NY_NOT_FOUND, "server %s is not in the cluster", server_id->text);
    else if (code == NY_OK && is_self(master, server))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "server %s leads the masters, and cannot be forgotten",
                       server_id->text);
    else if (code == NY_OK && !is_forced && is_up_locked(master, server))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "server %s is not presumed dead: stop it first", server_id->text);
    else if (code == NY_OK) code = decide(master, server, true, keeps_mode ? server->mode : NY_MODE_NORMAL, status);
    ny_master_end(master);
    return code;
}
