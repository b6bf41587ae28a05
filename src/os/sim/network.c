/* Packets between simulated machines, and the faults that strike them. */
#include "base/hash.h"
#include "os/sim/sim.h"

/* From one machine to an address. */
typedef struct {
    ny_sim_wire *from;
    ny_address to;
    ny_sim_wire *connected_to; /* Who took the last packet, until the connection ends. */
    uint64_t last_arrival_micros;
    size_t backlog_bytes;
    bool has_notice_under_way[2]; /* By `is_refused`. */
} route;

struct ny_sim_wire {
    ny_transport transport;
    ny_sim *sim;
    char *host;     /* NULL once another machine has taken it. */
    ny_pool *inbox; /* Its one thread calls the listener. */
    ny_transport_listener listener;
    bool is_in_listener;
    NY_ARRAY(route *) routes;
    NY_ARRAY(ny_sim_wire *) blocked;
};

typedef struct {
    route *route;
    ny_sim_wire *receiver;
    bool is_in_backlog;
    size_t size;
    uint8_t bytes[];
} packet;

/* Tells a sender of a loss. */
typedef struct {
    route *route;
    bool is_refused;
    ny_status why;
} notice;

static bool is_listening(const ny_sim_wire *wire) {
    return wire->listener.receive && !wire->sim->power_is_cut && !wire->sim->network->is_ending;
}

static bool is_blocked(const ny_sim_wire *from, const ny_sim_wire *to) {
    for (size_t i = 0; i < from->blocked.count; i++)
        if (from->blocked.items[i] == to) return true;
    return false;
}

static ny_sim_wire *find_host(const ny_sim_network *network, const char *host) {
    for (size_t i = 0; i < network->machines.count; i++) {
        ny_sim_wire *wire = network->machines.items[i]->wire;
        if (wire->host && strcmp(wire->host, host) == 0) return wire;
    }
    return NULL;
}

static route *find_route(ny_sim_wire *from, const ny_address *to) {
    for (size_t i = 0; i < from->routes.count; i++) {
        route *known = from->routes.items[i];
        if (known->to.port == to->port && strcmp(known->to.host, to->host) == 0) return known;
    }
    route *added = NY_NEW(route);
    added->from = from;
    added->to = *to;
    NY_PUSH(from->routes, added);
    return added;
}

static uint64_t up_to(ny_sim_network *network, uint32_t micros) {
    return ny_random_below(&network->random, micros + 1);
}

static bool happens(ny_sim_network *network, uint32_t per_mille) {
    return per_mille > 0 && ny_random_below(&network->random, 1000) < per_mille;
}

static uint64_t travel_micros(ny_sim_network *network) {
    return network->weather.delay_micros + up_to(network, network->weather.jitter_micros);
}

static void tell_sender(void *context) {
    notice *self = context;
    ny_sim_wire *wire = self->route->from;
    self->route->has_notice_under_way[self->is_refused] = false;
    if (is_listening(wire)) {
        wire->is_in_listener = true;
        wire->listener.lose(wire->listener.context, &self->route->to, self->is_refused, &self->why);
        wire->is_in_listener = false;
    }
    free(self);
}

static void notice_arrives(void *context) {
    notice *self = context;
    ny_pool_post(self->route->from->inbox, tell_sender, self);
}

static void end_connection(route *path, bool is_refused, uint64_t delay_micros, const char *why) {
    ny_sim_network *network = path->from->sim->network;
    path->connected_to = NULL;
    if (path->has_notice_under_way[is_refused] || network->is_ending) return;
    path->has_notice_under_way[is_refused] = true;
    notice *self = NY_NEW(notice);
    self->route = path;
    self->is_refused = is_refused;
    ny_status_set(&self->why, NY_NETWORK_ERROR, "%s", why);
    ny_sim_set_alarm(network, network->now_micros + delay_micros, notice_arrives, self);
}

static void lose_silently(route *path) {
    ny_sim_network *network = path->from->sim->network;
    end_connection(path, false, up_to(network, network->weather.notice_ms_max * 1000), "the connection timed out");
}

/* The host's kernel answers for a process that is gone, if it can be heard. */
static void answer_for(ny_sim_wire *receiver, route *path, bool is_refused, const char *why) {
    bool has_kernel = !receiver->sim->power_is_cut || receiver->sim->is_killed;
    if (!has_kernel || is_blocked(receiver, path->from)) lose_silently(path);
    else end_connection(path, is_refused, travel_micros(receiver->sim->network), why);
}

static void deliver(void *context) {
    packet *self = context;
    ny_sim_wire *wire = self->receiver;
    if (self->is_in_backlog) self->route->backlog_bytes -= self->size;
    if (is_listening(wire)) {
        ny_status status;
        self->route->connected_to = wire;
        wire->is_in_listener = true;
        ny_code code = wire->listener.receive(wire->listener.context, (ny_slice){self->bytes, self->size}, &status);
        wire->is_in_listener = false;
        wire->sim->network->totals.rejected_count += code != NY_OK;
        if (code != NY_OK) answer_for(wire, self->route, false, status.message);
    } else {
        answer_for(wire, self->route, true, "the connection was refused");
    }
    free(self);
}

static void packet_arrives(void *context) {
    packet *self = context;
    route *path = self->route;
    self->receiver = find_host(path->from->sim->network, path->to.host);
    if (!self->receiver || is_blocked(path->from, self->receiver)) {
        lose_silently(path);
        free(self);
        return;
    }
    self->is_in_backlog = self->receiver->sim->is_paused;
    if (self->is_in_backlog) path->backlog_bytes += self->size;
    ny_pool_post(self->receiver->inbox, deliver, self);
}

static void launch(ny_sim_network *network, packet *self, bool is_late) {
    uint64_t arrival = network->now_micros + travel_micros(network);
    if (is_late) arrival += up_to(network, network->weather.late_ms_max * 1000);
    else arrival = self->route->last_arrival_micros = NY_MAX(arrival, self->route->last_arrival_micros);
    ny_sim_set_alarm(network, arrival, packet_arrives, self);
}

static void send_packet(ny_transport *transport, const ny_address *to, const ny_slice *parts, size_t part_count) {
    ny_sim_wire *wire = (ny_sim_wire *)transport;
    ny_sim_network *network = wire->sim->network;
    if (wire->sim->power_is_cut) return;
    size_t size = 0;
    for (size_t i = 0; i < part_count; i++) size += parts[i].size;
    NY_ASSERT(size <= NY_PACKET_BYTES_MAX);
    packet *self = ny_alloc(sizeof *self + size);
    *self = (packet){.route = find_route(wire, to)};
    for (size_t i = 0; i < part_count; self->size += parts[i++].size)
        if (parts[i].size > 0) memcpy(self->bytes + self->size, parts[i].data, parts[i].size);
    network->totals.packet_count++;
    network->totals.packet_bytes += size;
    ny_sim_digest(network, ny_checksum((ny_slice){self->bytes, size}, 0));

    if (happens(network, network->weather.loss_per_mille)) {
        lose_silently(self->route);
        free(self);
        return;
    }
    if (happens(network, network->weather.repeat_per_mille))
        launch(network, ny_memdup(self, sizeof *self + size), true);
    launch(network, self, happens(network, network->weather.late_per_mille));
}

static size_t backlog_bytes(ny_transport *transport, const ny_address *to) {
    return find_route((ny_sim_wire *)transport, to)->backlog_bytes;
}

static void close_connections_to(ny_sim_wire *wire) {
    const ny_sim_network *network = wire->sim->network;
    for (size_t i = 0; i < network->machines.count; i++) {
        const ny_sim_wire *sender = network->machines.items[i]->wire;
        for (size_t r = 0; r < sender->routes.count; r++)
            if (sender->routes.items[r]->connected_to == wire)
                answer_for(wire, sender->routes.items[r], false, "the connection was closed");
    }
}

static void set_listener(ny_transport *transport, const ny_transport_listener *listener) {
    ny_sim_wire *wire = (ny_sim_wire *)transport;
    while (!listener && wire->is_in_listener) ny_sim_sleep(&wire->sim->os, 1);
    wire->listener = listener ? *listener : (ny_transport_listener){0};
    if (!listener) close_connections_to(wire);
}

void ny_sim_plug_in(ny_sim *sim, const char *host) {
    sim->wire = NY_NEW(ny_sim_wire);
    sim->wire->transport = (ny_transport){.send = send_packet, .backlog_bytes = backlog_bytes, .listen = set_listener};
    sim->wire->sim = sim;
    sim->wire->inbox = ny_pool_create(&sim->os, "inbox", 1);
    ny_sim_set_host(&sim->os, host);
}

void ny_sim_set_host(ny_os *os, const char *host) {
    ny_sim *sim = (ny_sim *)os;
    char *copy = ny_strdup(host);
    ny_sim_wire *former = find_host(sim->network, host);
    if (former) {
        free(former->host);
        former->host = NULL;
    }
    free(sim->wire->host);
    sim->wire->host = copy;
}

ny_transport *ny_sim_transport(ny_os *os) {
    return &((ny_sim *)os)->wire->transport;
}

void ny_sim_kill(ny_os *os) {
    ny_sim *sim = (ny_sim *)os;
    sim->power_is_cut = sim->is_killed = true;
    close_connections_to(sim->wire);
}

void ny_sim_block_link(ny_os *from_os, ny_os *to_os, bool blocks) {
    ny_sim_wire *from = ((ny_sim *)from_os)->wire, *to = ((ny_sim *)to_os)->wire;
    for (size_t i = 0; i < from->blocked.count; i++)
        if (from->blocked.items[i] == to) from->blocked.items[i] = from->blocked.items[--from->blocked.count];
    if (blocks) NY_PUSH(from->blocked, to);
}

void ny_sim_set_weather(ny_sim_network *network, const ny_sim_weather *weather) {
    network->weather = *weather;
}

void ny_sim_free_wires(ny_sim_network *network) {
    if (network->is_lone_machine) return;
    ny_sim **machines = network->machines.items;
    network->is_ending = true;
    ny_sim_ring_all_alarms(network);
    for (size_t i = 0; i < network->machines.count; i++) machines[i]->is_paused = false;
    for (size_t i = 0; i < network->machines.count; i++) ny_pool_free(machines[i]->wire->inbox);
    for (size_t i = 0; i < network->machines.count; i++) {
        ny_sim_wire *wire = machines[i]->wire;
        for (size_t r = 0; r < wire->routes.count; r++) free(wire->routes.items[r]);
        free(wire->routes.items);
        free(wire->blocked.items);
        free(wire->host);
        free(wire);
    }
}
