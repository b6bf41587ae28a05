/* Strikes at random. Each run has only some kinds of fault, which lets those go deeper than all together would. */
#include "model.h"
#include "watch.h"

static const ny_sim_weather calm = {.delay_micros = 100, .jitter_micros = 200, .notice_ms_max = 100};

typedef struct {
    world *world;
    uint64_t reconnect_at_micros, calm_at_micros;
    bool has_moved, can_spare, has_lost_data, has_failed_disk;
    moment awaited;
    uint32_t moments_to_skip;
} nemesis;

static uint64_t pick_duration(world *all) {
    return pick_scale(all, 10 * MILLISECOND, chance(all, 10) ? 12 * SECOND : 3 * SECOND);
}

static ny_sim_loss pick_loss(world *all) {
    return pick(all, NY_SIM_LOSE_NONE + 1);
}

/* Leaders more often than others. */
static server *pick_victim(world *all) {
    const watch *seen = all->watch;
    server *leader = seen->groups.count ? seen->groups.items[pick(all, (uint32_t)seen->groups.count)].leader : NULL;
    return leader && !leader->is_lost && chance(all, 60) ? leader : server_pick(all, NY_ROLE_BOTH);
}

static void crash_one(nemesis *self) {
    world *all = self->world;
    server *victim = pick_victim(all);
    ny_sim_loss loss = pick_loss(all);
    server_crash(victim, loss, pick_duration(all));
}

static void crash_soon(world *all, server *victim) {
    uint64_t nth = pick_scale(all, 1, 32);
    ny_sim_loss loss = pick_loss(all);
    server_crash_at_change(victim, nth, loss, pick_duration(all));
}

static void crash_while_writing(nemesis *self) {
    crash_soon(self->world, pick_victim(self->world));
}

static void crash_all(nemesis *self) {
    world *all = self->world;
    for (uint32_t i = 0; i < all->server_count; i++) {
        ny_sim_loss loss = pick(all, NY_SIM_LOSE_SOME + 1);
        server_crash(&all->servers[i], loss, pick_scale(all, 10 * MILLISECOND, SECOND));
    }
}

/* Once in a run, and not beside failing disks: a tablet that loses two replicas may have no majority. */
static bool lose_data(nemesis *self, server *victim) {
    if (!self->can_spare || self->has_lost_data || self->has_moved || self->has_failed_disk) return false;
    if (victim->role == NY_ROLE_MASTER) return false;
    (chance(self->world, 70) ? lose_machine : lose_replica)(self->world, victim);
    return self->has_lost_data = true;
}

static void lose_any_data(nemesis *self) {
    (void)lose_data(self, pick_victim(self->world));
}

/* As a machine may that starts without a time server. */
static void crash_and_set_clock_back(world *all, server *victim) {
    int64_t micros = (int64_t)pick_scale(all, 100 * MILLISECOND, 60 * SECOND);
    server_crash(victim, NY_SIM_LOSE_ALL, pick_scale(all, MILLISECOND, 100 * MILLISECOND));
    trace("the clock of %s goes back by %" PRId64 " µs", victim->name, micros);
    ny_sim_jump_wall_clock(victim->os, -micros);
}

static void spring_trap(void *context, moment what, server *where) {
    nemesis *self = context;
    world *all = self->world;
    if (what != self->awaited || self->moments_to_skip-- > 0) return;
    all->on_moment = NULL;
    if (chance(all, what == MOMENT_NEW_MEMBERS ? 70 : 20) && lose_data(self, where)) return;
    if (what == MOMENT_READ) crash_and_set_clock_back(all, where);
    else if (what == MOMENT_INSTALL || chance(all, 15)) crash_soon(all, where);
    else if (chance(all, what == MOMENT_ANSWER ? 60 : 10)) crash_all(self);
    else if (chance(all, 20)) server_pause(where, pick_duration(all));
    else server_crash(where, NY_SIM_LOSE_ALL, pick_scale(all, MILLISECOND, SECOND));
}

static void set_trap(nemesis *self) {
    self->awaited = pick(self->world, MOMENT_END);
    self->moments_to_skip = pick(self->world, self->awaited == MOMENT_COPY ? 8 : 2);
    self->world->on_moment = spring_trap;
    self->world->moment_context = self;
    if (self->awaited == MOMENT_VOTE || self->awaited == MOMENT_NEW_LEADER) order_step_down(self->world);
}

static void restart(nemesis *self) {
    server *victim = pick_victim(self->world);
    server_stop(victim, pick_duration(self->world));
}

/* Once in a run, since servers that have all moved cannot find each other, nor a newcomer its seed. */
static void move(nemesis *self) {
    server *victim = server_pick(self->world, NY_ROLE_TABLET_SERVER);
    if (self->has_moved || self->has_lost_data || !servers_have_joined(self->world)) return;
    victim->moves = self->has_moved = true;
    server_crash(victim, NY_SIM_LOSE_SOME, pick_duration(self->world));
}

static void pause_one(nemesis *self) {
    server *victim = pick_victim(self->world);
    server_pause(victim, pick_duration(self->world));
}

static void isolate(nemesis *self) {
    world *all = self->world;
    uint32_t ways = pick(all, 4);
    server_isolate(pick_victim(all), ways != 0, ways != 1);
    self->reconnect_at_micros = world_now(all) + 2 * pick_duration(all);
}

/* Into two sides, or any links at all. */
static void partition(nemesis *self) {
    world *all = self->world;
    uint32_t sides = pick(all, 1U << all->server_count);
    bool has_sides = chance(all, 50);
    for (uint32_t from = 0; from < all->server_count; from++) {
        for (uint32_t to = 0; to < all->server_count; to++) {
            bool blocks = from != to && (has_sides ? (sides >> from ^ sides >> to) & 1 : chance(all, 25));
            if (blocks) trace("the link from %s to %s is blocked", all->servers[from].name, all->servers[to].name);
            ny_sim_block_link(all->servers[from].os, all->servers[to].os, blocks);
        }
    }
    self->reconnect_at_micros = world_now(all) + 2 * pick_duration(all);
}

static void storm(nemesis *self) {
    world *all = self->world;
    ny_sim_weather weather = calm;
    weather.jitter_micros = (uint32_t)pick_scale(all, 200, 50 * MILLISECOND);
    weather.loss_per_mille = (uint32_t)pick_scale(all, 4, 300);
    weather.repeat_per_mille = (uint32_t)pick_scale(all, 4, 300);
    weather.late_per_mille = (uint32_t)pick_scale(all, 4, 300);
    weather.late_ms_max = (uint32_t)pick_scale(all, 8, 5000);
    weather.notice_ms_max = (uint32_t)pick_scale(all, 8, 2000);
    trace("a storm: of 1000 packets %u are lost, %u repeated and %u late by up to %u ms", weather.loss_per_mille,
          weather.repeat_per_mille, weather.late_per_mille, weather.late_ms_max);
    ny_sim_set_weather(all->network, &weather);
    self->calm_at_micros = world_now(all) + 4 * pick_duration(all);
}

static void jump_clock(nemesis *self) {
    world *all = self->world;
    server *victim = pick_victim(all);
    int64_t micros = (int64_t)pick_scale(all, MILLISECOND, (chance(all, 20) ? 100000 : 30) * SECOND);
    if (chance(all, 50)) micros = -micros;
    trace("the clock of %s jumps by %" PRId64 " µs", victim->name, micros);
    ny_sim_jump_wall_clock(victim->os, micros);
}

static void change_disk_speed(nemesis *self) {
    server *victim = pick_victim(self->world);
    uint32_t micros = (uint32_t)pick_scale(self->world, 200, 300 * MILLISECOND);
    trace("the syncs of %s take up to %u µs", victim->name, micros);
    ny_sim_set_sync_time(victim->os, micros);
}

static void fail_disk(nemesis *self) {
    if (self->has_lost_data) return;
    self->has_failed_disk = true;
    server *victim = pick_victim(self->world);
    bool of_read = chance(self->world, 25);
    server_fail_disk(victim, of_read, pick_scale(self->world, 1, 32));
}

static void fill_disk(nemesis *self) {
    if (self->has_lost_data) return;
    self->has_failed_disk = true;
    server *victim = pick_victim(self->world);
    uint64_t free_bytes = pick_scale(self->world, NY_KIB, 256 * NY_KIB);
    server_fill_disk(victim, free_bytes, 2 * pick_duration(self->world));
}

static void flush(nemesis *self) {
    order_flush(pick_victim(self->world));
}

typedef struct {
    uint32_t weight;
    void (*strike)(nemesis *self);
    void (*order)(world *all); /* If there is no `strike`. */
} fault;
static const fault faults[] = {
    {4, crash_one, NULL},
    {3, crash_while_writing, NULL},
    {1, crash_all, NULL},
    {8, set_trap, NULL},
    {2, restart, NULL},
    {1, move, NULL},
    {6, lose_any_data, NULL},
    {3, pause_one, NULL},
    {4, isolate, NULL},
    {3, partition, NULL},
    {3, storm, NULL},
    {3, jump_clock, NULL},
    {1, change_disk_speed, NULL},
    {2, fail_disk, NULL},
    {1, fill_disk, NULL},
    {5, flush, NULL},
    {4, NULL, order_hand_over},
    {2, NULL, order_step_down},
    {1, NULL, order_quiescing},
    {4, NULL, order_member_change},
    {1, NULL, order_removal_of_successor},
    {1, NULL, order_removal_of_master},
    {1, NULL, order_server_mode},
};

static void end_what_is_over(nemesis *self) {
    uint64_t now = world_now(self->world);
    if (self->reconnect_at_micros != 0 && now >= self->reconnect_at_micros) {
        servers_reconnect(self->world);
        self->reconnect_at_micros = 0;
    }
    if (self->calm_at_micros != 0 && now >= self->calm_at_micros) {
        trace("the storm is over");
        ny_sim_set_weather(self->world->network, &calm);
        self->calm_at_micros = 0;
    }
}

void faults_run(world *all, uint64_t duration_micros) {
    NY_ARRAY(const fault *) lots = {0};
    while (lots.count == 0) {
        for (size_t i = 0; i < NY_COUNT(faults); i++)
            for (uint32_t left = chance(all, 50) ? faults[i].weight : 0; left > 0; left--) NY_PUSH(lots, &faults[i]);
    }
    nemesis self = {.world = all};
    uint64_t end = world_now(all) + duration_micros,
             gap_micros_max = pick_scale(all, 150 * MILLISECOND, 2400 * MILLISECOND);
    for (uint64_t next = 0; world_now(all) < end; world_sleep(all, 1 + pick(all, 40 * MILLISECOND))) {
        end_what_is_over(&self);
        if (world_now(all) < next) continue;
        if (!self.can_spare) self.can_spare = cluster_can_spare_a_server(all);
        const fault *drawn = lots.items[pick(all, (uint32_t)lots.count)];
        if (drawn->strike) drawn->strike(&self);
        else drawn->order(all);
        next = world_now(all) + pick(all, (uint32_t)gap_micros_max);
    }
    all->on_moment = NULL;
    free(lots.items);
}

void faults_heal(world *all) {
    servers_reconnect(all);
    ny_sim_set_weather(all->network, &calm);
    all->call_loss_percent = 0;
    for (uint32_t i = 0; i < all->server_count; i++) {
        server *each = &all->servers[i];
        if (server_is_alive(each)) ny_sim_cut_power(each->os, UINT32_MAX); /* Calls off a crash that is yet to come. */
        ny_sim_set_sync_time(each->os, MILLISECOND);
        each->down_micros = each->start_at_micros = each->resume_at_micros = 0;
        each->free_disk_at_micros = NY_MIN(each->free_disk_at_micros, 1);
        each->stop_at_micros = NY_MIN(each->stop_at_micros, 1);
    }
}
