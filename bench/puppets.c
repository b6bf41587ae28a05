#include "puppets.h"

#include <stdio.h>

#include "cluster/id_map.h"
#include "cluster/messages.h"
#include "serve.h"

/* As in a real server. */
enum { REPORT_MS = 1000, SILENCE_MS = 1500, MEASURED_MAX = 1000, PORT = 7050 };

typedef struct {
    ny_id id, table_id, leader;
    ny_membership membership;
    uint64_t term, live_rows;
} group;

typedef struct {
    ny_id id;
    group *group; /* NULL once it is deleted. */
    ny_member self;
    bool is_queued;
} replica;
typedef NY_ARRAY(replica *) replicas;

typedef struct {
    ny_id id;
    uint64_t revision;
} definition;

typedef struct {
    ny_server_info info; /* First, for its id. */
    puppets *all;
    ny_os *os;
    ny_clock clock;
    ny_peers *peers;
    ny_peer *master;
    ny_timer *timer;
    ny_id_map replicas, definitions;
    replicas queue, flight;
    uint64_t session, number, flight_number, book_digest;
    size_t next_to_measure;
    bool is_dead;
} puppet;

struct puppets {
    ny_sim_network *network;
    puppet_master master;
    ny_id_map servers, groups;
    bool are_writing;
    double cpu_seconds;
};

static void *find_or_add(ny_id_map *map, const ny_id *id, size_t size) {
    ny_id *item = ny_id_map_find(map, id);
    if (item) return item;
    item = ny_alloc_zeroed(size);
    *item = *id;
    ny_id_map_add(map, item);
    return item;
}

static puppet *server_of(const puppets *all, const ny_member *member) {
    return ny_id_map_find(&all->servers, &member->server_id);
}

/* Reports */

static void enqueue(puppet *self, replica *held) {
    if (!held || held->is_queued || self->is_dead) return;
    held->is_queued = true;
    NY_PUSH(self->queue, held);
}

static ny_tablet_report describe(const puppet *self, const replica *held) {
    const group *tablet = held->group;
    if (!tablet) return (ny_tablet_report){.replica.tablet_id = held->id, .is_absent = true};
    bool is_member = ny_membership_find_raft_id(&tablet->membership, held->self.raft_id);
    ny_replica_role role = ny_id_equal(&tablet->leader, &self->info.id) ? NY_LEADER : NY_FOLLOWER;
    ny_replica_report out = {.tablet_id = held->id,
                             .self = held->self,
                             .state = {.role = is_member ? role : NY_OUTSIDER,
                                       .has_caught_up = role == NY_LEADER,
                                       .term = tablet->term,
                                       .leader = tablet->leader,
                                       .membership = tablet->membership},
                             .live_rows = tablet->live_rows};
    const definition *known = ny_id_map_find(&self->definitions, &tablet->table_id);
    if (known) out.table_id = known->id;
    if (known) out.revision = known->revision;
    for (uint32_t i = 0; i < tablet->membership.count; i++)
        if (!server_of(self->all, &tablet->membership.members[i])->is_dead) out.state.health[i] = NY_MEMBER_HEALTHY;
    return (ny_tablet_report){out, false};
}

static void report(puppet *self) {
    while (!self->flight_number && self->queue.count > 0 && self->flight.count < NY_REPORT_TABLETS_MAX) {
        replica *held = self->queue.items[--self->queue.count];
        held->is_queued = false;
        NY_PUSH(self->flight, held);
    }
    ny_cluster_message message = {.kind = NY_MESSAGE_REPORT,
                                  .report = {.server = self->info,
                                             .start = 1,
                                             .number = ++self->number,
                                             .session = self->session,
                                             .cluster_id = self->all->master.cluster_id,
                                             .book_digest = self->book_digest,
                                             .is_whole = self->queue.count == 0}};
    if (!self->flight_number) self->flight_number = self->number;
    NY_RESERVE(message.report.tablets, self->flight.count);
    for (size_t i = 0; self->session && i < self->flight.count; i++)
        NY_PUSH(message.report.tablets, describe(self, self->flight.items[i]));
    ny_buffer bytes = {0};
    ny_cluster_message_encode(&message, &bytes);
    ny_peer_post(self->master, NY_CHANNEL_CLUSTER, ny_buffer_slice(&bytes), NULL, 0);
    ny_peers_flush(self->peers);
    ny_buffer_free(&bytes);
    ny_cluster_message_free(&message);
}

static void measure(puppet *self) {
    for (size_t seen = 0, measured = 0; seen < self->replicas.count && measured < MEASURED_MAX; seen++) {
        replica *held = self->replicas.items[self->next_to_measure++ % self->replicas.count];
        if (!held->group || !ny_id_equal(&held->group->leader, &self->info.id)) continue;
        measured++;
        held->group->live_rows++;
        enqueue(self, held);
    }
}

static void on_timer(void *context) {
    puppet *self = context;
    if (self->is_dead) return;
    double start = bench_cpu_seconds();
    if (self->all->are_writing) measure(self);
    report(self);
    ny_timer_start(self->timer, REPORT_MS);
    self->all->cpu_seconds += bench_cpu_seconds() - start;
}

/* Chores */

static void tell_members(const puppets *all, const group *tablet) {
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        puppet *member = server_of(all, &tablet->membership.members[i]);
        enqueue(member, ny_id_map_find(&member->replicas, &tablet->id));
        if (member->queue.count == 1 && !member->flight_number) ny_timer_start(member->timer, 0);
    }
}

static void hold(puppet *self, group *tablet) {
    replica *held = find_or_add(&self->replicas, &tablet->id, sizeof *held);
    held->group = tablet;
    held->self = *ny_membership_find_server(&tablet->membership, &self->info.id);
    enqueue(self, held);
}

static void create(puppet *self, const ny_chore *chore) {
    group *tablet = find_or_add(&self->all->groups, &chore->id, sizeof *tablet);
    if (tablet->term == 0) {
        tablet->membership = chore->membership;
        tablet->leader = chore->membership.members[0].server_id;
        tablet->term = 1;
    }
    if (ny_membership_find_server(&tablet->membership, &self->info.id)) hold(self, tablet);
}

static void define(puppet *self, const ny_table *table) {
    ((definition *)find_or_add(&self->definitions, &table->id, sizeof(definition)))->revision = table->revision;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        ((group *)find_or_add(&self->all->groups, &table->tablet_ids[i], sizeof(group)))->table_id = table->id;
        enqueue(self, ny_id_map_find(&self->replicas, &table->tablet_ids[i]));
    }
}

/* A copy takes no time, so a learner votes at once. */
static void change(const puppets *all, group *tablet, const ny_chore *chore) {
    ny_status refusal;
    ny_membership *now = &tablet->membership;
    if (chore->membership.index != now->index ||
        ny_membership_change(now, &tablet->id, now->index + 1, chore->steps, chore->step_count, &refusal) != NY_OK)
        return;
    for (uint32_t i = 0; i < now->count; i++) {
        ny_member *member = &now->members[i];
        if (member->is_voter) continue;
        member->is_voter = true;
        member->will_vote = false;
        now->index++;
        hold(server_of(all, member), tablet);
    }
    tell_members(all, tablet);
}

static void elect(const puppets *all, group *tablet, const ny_id *leader) {
    tablet->leader = *leader;
    tablet->term++;
    tell_members(all, tablet);
}

static void obey(puppet *self, const ny_chore *chore) {
    replica *held = ny_id_map_find(&self->replicas, &chore->id);
    if (chore->kind == NY_CHORE_DEFINE) define(self, chore->table);
    if (chore->kind == NY_CHORE_CREATE) create(self, chore);
    if (!held || !held->group) return;
    bool leads = ny_id_equal(&held->group->leader, &self->info.id);
    if (chore->kind == NY_CHORE_CHANGE && leads) change(self->all, held->group, chore);
    if (chore->kind == NY_CHORE_HAND_OVER && leads) elect(self->all, held->group, &chore->new_leader);
    if (chore->kind == NY_CHORE_DROP ||
        (chore->kind == NY_CHORE_DELETE && ny_membership_has_removed(&chore->membership, &held->self))) {
        held->group = NULL;
        enqueue(self, held);
    }
}

static void hear(puppet *self, const ny_orders *orders) {
    bool is_new = orders->session != self->session;
    if (is_new || orders->acknowledged >= self->flight_number) self->flight.count = self->flight_number = 0;
    self->session = orders->session;
    for (size_t i = 0; is_new && i < self->replicas.count; i++) enqueue(self, self->replicas.items[i]);
    if (orders->book_digest) self->book_digest = orders->book_digest;
    for (size_t i = 0; i < orders->chores.count; i++) obey(self, &orders->chores.items[i]);
    if (!self->flight_number && (is_new || self->queue.count > 0 || orders->chores.count > 0)) report(self);
}

static ny_code receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    (void)from;
    puppet *self = context;
    double start = bench_cpu_seconds();
    ny_cluster_message message;
    ny_code code = ny_cluster_message_decode(bytes, &message, status);
    if (code == NY_OK && message.kind == NY_MESSAGE_ORDERS && message.orders.session) hear(self, &message.orders);
    ny_cluster_message_free(&message);
    self->all->cpu_seconds += bench_cpu_seconds() - start;
    return code;
}

/* The whole */

puppets *puppets_create(ny_sim_network *network, const puppet_master *master) {
    return ny_memdup(&(puppets){.network = network, .master = *master}, sizeof(puppets));
}

void puppets_add(puppets *all) {
    puppet *self = NY_NEW(puppet);
    *self = (puppet){.info = {.role = NY_ROLE_TABLET_SERVER, .instance_seqno = 1, .address.port = PORT}, .all = all};
    (void)snprintf(self->info.address.host, sizeof self->info.address.host, "server%zu", all->servers.count);
    self->os = self->clock.os = ny_sim_add_machine(all->network, self->info.address.host);
    uint8_t bytes[NY_ID_BYTES];
    ny_os_random_bytes(self->os, bytes, sizeof bytes);
    self->info.id = ny_id_from_bytes(bytes);
    ny_id_map_add(&all->servers, self);
    ny_peers_options options = {.os = self->os,
                                .transport = ny_sim_transport(self->os),
                                .directory = "/",
                                .server_id = self->info.id,
                                .cluster_id = all->master.cluster_id,
                                .address = self->info.address,
                                .clock = &self->clock,
                                .timer_loop = ny_queue_create_loop(self->os, "timers"),
                                .file_threads = ny_pool_create(self->os, "peers", 1),
                                .silence_ms = SILENCE_MS};
    ny_status status;
    bench_require(ny_peers_create(&options, &self->peers, &status), &status);
    ny_peers_listen(self->peers, NY_CHANNEL_CLUSTER, &(ny_peer_listener){.receive = receive, .context = self});
    ny_peers_start(self->peers);
    self->master = ny_peers_get(self->peers, &all->master.id);
    ny_peer_suggest_address(self->master, &all->master.address);
    self->timer = ny_timer_create(options.timer_loop, on_timer, self);
    ny_timer_start(self->timer, bytes[0] * REPORT_MS / 256U);
}

void puppets_kill(puppets *all, size_t which) {
    puppet *victim = all->servers.items[which];
    victim->is_dead = true;
    ny_sim_kill(victim->os);
    for (size_t i = 0; i < victim->replicas.count; i++) {
        group *tablet = ((replica *)victim->replicas.items[i])->group;
        if (!tablet) continue;
        const ny_member *heir = tablet->membership.members;
        while (server_of(all, heir)->is_dead) heir++;
        if (ny_id_equal(&tablet->leader, &victim->info.id)) elect(all, tablet, &heir->server_id);
        else tell_members(all, tablet);
    }
}

void puppets_set_writing(puppets *all, bool is_on) {
    all->are_writing = is_on;
}

bool puppets_are_heard(const puppets *all) {
    for (size_t i = 0; i < all->servers.count; i++) {
        const puppet *server = all->servers.items[i];
        if (!server->is_dead && (!server->session || server->queue.count > 0 || server->flight.count > 0)) return false;
    }
    return true;
}

bool puppets_are_whole(const puppets *all, uint32_t replica_count) {
    for (size_t i = 0; i < all->groups.count; i++) {
        const ny_membership *membership = &((const group *)all->groups.items[i])->membership;
        if (membership->count != replica_count) return false;
        for (uint32_t m = 0; m < replica_count; m++)
            if (server_of(all, &membership->members[m])->is_dead) return false;
    }
    return true;
}

double puppets_cpu_seconds(const puppets *all) {
    return all->cpu_seconds;
}
