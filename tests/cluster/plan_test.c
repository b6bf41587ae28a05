/* Single steps from a table, and whole clusters whose plans are carried out until none is left. */
#include "base/random.h"
#include "cluster/plan.h"
#include "testing.h"

enum { SERVERS_MAX = 128, ROUND_MS = 1000 };

static ny_id id_of(uint32_t server) {
    return ny_id_from_bytes((uint8_t[NY_ID_BYTES]){(uint8_t)(server * 37), [NY_ID_BYTES - 1] = (uint8_t)server});
}

static uint32_t server_of(const ny_id *id) {
    return (uint32_t)strtoul(id->text + NY_ID_CHARS - 2, NULL, 16);
}

static ny_plan_server server_in_state(uint32_t server, char state) {
    return (ny_plan_server){.id = id_of(server),
                            .holds_tablets = state != 'c',
                            .holds_catalog = state != 't',
                            .is_up = !strchr("dlM", state),
                            .is_lost = state == 'l' || state == 'M',
                            .in_maintenance = state == 'm' || state == 'M',
                            .is_decommissioning = state == 'x',
                            .is_quiescing = state == 'q'};
}

/* Servers are A, B... with a letter each: up, down, lost, in maintenance (M: and lost), decommissioning (x),
 * quiescing, for tablets only, for the catalog only. A member is its server, in lower case for a learner, and then:
 * unknown (?), behind (~), absent (0), failed (!), will leave (>), will not vote (=). The first leads. */
typedef struct {
    const char *name, *servers, *members;
    const char *order; /* + adds, - removes, > marks, < unmarks, ^ hands over. */
    uint32_t voter_count, unchanged_ms;
    bool is_catalog;
} step_case;

static void read_members(const char *text, ny_membership *membership, ny_member_health *health) {
    static const char healths[] = "?.~0!";
    for (; *text; text++) {
        uint32_t last = membership->count - 1;
        if (*text == '>') membership->members[last].will_leave = true;
        else if (*text == '=') membership->members[last].will_vote = false;
        else if (strchr(healths, *text)) health[last] = (ny_member_health)(strchr(healths, *text) - healths);
        if (*text < 'A' || *text > 'z') continue;
        bool is_voter = *text < 'a';
        health[membership->count] = NY_MEMBER_HEALTHY;
        membership->members[membership->count++] =
            (ny_member){.server_id = id_of((uint32_t)(*text - (is_voter ? 'A' : 'a'))),
                        .is_voter = is_voter,
                        .will_vote = !is_voter};
    }
}

static void describe(const ny_plan_order *order, ny_buffer *out) {
    if (order->step_count == 0) ny_put_format(out, "^%c", 'A' + server_of(&order->new_leader));
    for (uint32_t i = 0; i < order->step_count; i++) {
        const ny_member_step *step = &order->steps[i];
        const char *sign = step->kind == NY_MEMBER_ADD      ? "+"
                           : step->kind == NY_MEMBER_REMOVE ? "-"
                           : step->will_leave               ? ">"
                                                            : "<";
        assert_int_equal(step->will_vote, step->kind == NY_MEMBER_ADD);
        ny_put_format(out, "%s%c", sign, 'A' + server_of(&step->server_id));
    }
}

#define STEP(case_name, servers_text, members_text, count, ...)                                                        \
    { .name = case_name, .servers = servers_text, .members = members_text, .voter_count = count, .order = __VA_ARGS__ }

static const step_case step_cases[] = {
    STEP("all is well", "uuuu", "ABC", 3, ""),
    STEP("grows from one", "uuu", "A", 3, "+B"),
    STEP("both newcomers copy at once", "uuu", "Ab~", 3, "+C"),
    STEP("waits for them", "uuu", "Ab~c~", 3, ""),
    STEP("nowhere to grow", "uudc", "AB", 3, ""),
    STEP("shrinks, keeping its leader", "uuu", "BAC", 1, "-A"),
    STEP("shrinks by the silent one first", "uuuuu", "ABCD?E", 3, "-D"),
    STEP("a short absence", "uudu", "ABC?", 3, ""),
    STEP("a lost server: adds first", "uulu", "ABC?", 3, "+D"),
    STEP("keeps it while the learner copies", "uulu", "ABC?d~", 3, ""),
    STEP("and evicts it after", "uulu", "ABC?D", 3, "-C"),
    STEP("it came back in time", "uuuu", "ABCd~", 3, "-D"),
    STEP("lost, with no other place: it may come back", "uul", "ABC?", 3, ""),
    STEP("a server that is not pictured", "uuuu", "ABZ?", 3, "+C"),
    STEP("failed, with another place", "uuuu", "ABC!", 3, "+D"),
    STEP("failed, with only its own", "uuu", "ABC!", 3, "-C"),
    STEP("but not without a majority", "udu", "AB?C!", 3, ""),
    STEP("nor of two", "uu", "AB!", 2, ""),
    STEP("no majority, no order", "ulluu", "AB?C?", 3, ""),
    STEP("a founder is late", "uuuu", "ABC0", 3, "", .unchanged_ms = 29999),
    STEP("too late", "uuuu", "ABC0", 3, "+D", .unchanged_ms = 30000),
    STEP("maintenance hides a loss", "uuMu", "ABC?", 3, ""),
    STEP("and a failure", "uumu", "ABC!", 3, ""),
    STEP("and takes no replica", "uulm", "ABC?", 3, ""),
    STEP("marked to leave", "uuuu", "AB>C", 3, "+D"),
    STEP("stays until the other votes", "uuuu", "AB>Cd", 3, ""),
    STEP("and while another is silent", "uuuu", "AB>C?D", 3, ""),
    STEP("nor if the majority needs it", "uuuuu", "AB>CD?E?", 1, "-D"),
    STEP("then goes", "uuuu", "AB>CD", 3, "-B"),
    STEP("a leader hands over first", "uuuu", "A>BCD", 3, "^B"),
    STEP("not to one that quiesces", "uquu", "A>BCD", 3, "^C"),
    STEP("a sole replica moves", "uu", "A>B", 1, "^B"),
    STEP("followers leave before the leader", "xxuu", "ABCD", 3, "-B"),
    STEP("decommissioning with no other place", "uux", "ABC", 3, ""),
    STEP("a failed learner is replaced elsewhere", "uuluu", "ABC?d!", 3, "-D+E"),
    STEP("a move that cannot end is called off", "uuul", "AB>Cd?", 3, "-D<B"),
    STEP("an operator's spare learner", "uuuu", "ABCd=", 3, "-D"),
    STEP("an operator's demotion stands", "uuu", "ABc=", 3, ""),
    STEP("but is made up for elsewhere", "uuuu", "ABc=", 3, "+D"),
    STEP("the catalog goes to masters only", "ctc", "A", 3, "+C", .is_catalog = true),
    STEP("a lost master is replaced", "uultu", "ABC?", 3, "+E", .is_catalog = true),
    STEP("a full membership", "uuuuuuuuuuu", "ABCDEFG!H!I!J!", 10, ""),
};

static void each_state_has_its_next_step(void **state) {
    (void)state;
    for (size_t i = 0; i < NY_COUNT(step_cases); i++) {
        const step_case *each = &step_cases[i];
        ny_plan_server servers[16];
        uint32_t server_count = (uint32_t)strlen(each->servers);
        for (uint32_t s = 0; s < server_count; s++) servers[s] = server_in_state(s, each->servers[s]);
        ny_membership membership = {.index = 5};
        ny_member_health health[NY_MEMBERS_MAX];
        read_members(each->members, &membership, health);
        ny_plan_tablet tablet = {.membership = &membership,
                                 .health = health,
                                 .leader = membership.members[0].server_id,
                                 .voter_count = each->voter_count,
                                 .is_catalog = each->is_catalog,
                                 .unchanged_ms = each->unchanged_ms};
        ny_plan_picture picture = {servers, &tablet, server_count, 1, 1, false};
        ny_plan_orders orders = {0};
        ny_plan_next(&picture, &NY_PLAN_DEFAULT_RULES, &orders);
        ny_buffer text = {0};
        for (size_t o = 0; o < orders.count; o++) describe(&orders.items[o], &text);
        if (strcmp(ny_buffer_text(&text), each->order) != 0) fail_msg("%s: '%s'", each->name, ny_buffer_text(&text));
        orders.count = 0;
        tablet.is_changing = true;
        ny_plan_next(&picture, &NY_PLAN_DEFAULT_RULES, &orders);
        tablet = (ny_plan_tablet){.membership = &membership, .voter_count = each->voter_count};
        ny_plan_next(&picture, &NY_PLAN_DEFAULT_RULES, &orders);
        assert_int_equal(orders.count, 0);
        free(orders.items);
        ny_buffer_free(&text);
    }
}

typedef struct {
    ny_membership membership;
    ny_member_health health[NY_MEMBERS_MAX];
    ny_plan_order order;
    bool has_order;
    uint32_t table, leader, failed; /* The last two are servers. */
    uint64_t changed_ms, led_since_ms;
} world_tablet;

typedef struct {
    unsigned seed;
    ny_random random;
    ny_plan_rules rules;
    ny_plan_server servers[SERVERS_MAX];
    uint32_t server_count;
    NY_ARRAY(uint32_t) voter_counts; /* By table. */
    NY_ARRAY(world_tablet) tablets;
    NY_ARRAY(ny_plan_tablet) pictured;
    uint64_t now_ms;
    uint32_t add_count, hand_over_count, most_learners;
} world;

static const ny_id any_tablet = {"0123456789abcdef0123456789abcdef"};

static void add_servers(world *w, uint32_t count, uint32_t location_count) {
    static const char *const locations[] = {NULL, "/b", "/c", "/d", "/e"};
    for (; count > 0; count--, w->server_count++) {
        w->servers[w->server_count] = server_in_state(w->server_count, 'u');
        w->servers[w->server_count].location = locations[w->server_count % location_count];
    }
}

static world *create_world(unsigned seed, uint32_t server_count, uint32_t location_count) {
    world *w = NY_NEW(world);
    w->seed = seed;
    w->random = ny_random_seeded(seed);
    w->rules = NY_PLAN_DEFAULT_RULES;
    w->rules.calm_ms = 3 * (uint64_t)ROUND_MS;
    add_servers(w, server_count, location_count);
    return w;
}

static void free_world(world *w) {
    free(w->voter_counts.items);
    free(w->tablets.items);
    free(w->pictured.items);
    free(w);
}

static uint32_t healthy_voters(const world_tablet *tablet) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < tablet->membership.count; i++)
        count += tablet->membership.members[i].is_voter && tablet->health[i] == NY_MEMBER_HEALTHY;
    return count;
}

static bool has_majority(const world_tablet *tablet) {
    return healthy_voters(tablet) > ny_membership_voter_count(&tablet->membership) / 2;
}

static void observe(const world *w, world_tablet *tablet) {
    bool keeps_leader = w->servers[tablet->leader].is_up && tablet->failed != tablet->leader;
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        const ny_member *member = &tablet->membership.members[i];
        uint32_t server = server_of(&member->server_id);
        tablet->health[i] = !w->servers[server].is_up  ? NY_MEMBER_UNKNOWN
                            : tablet->failed == server ? NY_MEMBER_FAILED
                            : member->is_voter         ? NY_MEMBER_HEALTHY
                                                       : NY_MEMBER_BEHIND;
        if (keeps_leader || tablet->health[i] != NY_MEMBER_HEALTHY) continue;
        tablet->leader = server;
        tablet->has_order = false;
        tablet->led_since_ms = w->now_ms;
    }
}

static ny_plan_picture take_picture(world *w) {
    w->pictured.count = 0;
    for (size_t t = 0; t < w->tablets.count; t++) {
        world_tablet *tablet = &w->tablets.items[t];
        observe(w, tablet);
        NY_PUSH(w->pictured, (ny_plan_tablet){.membership = &tablet->membership,
                                              .health = tablet->health,
                                              .leader = id_of(tablet->leader),
                                              .table = tablet->table,
                                              .voter_count = w->voter_counts.items[tablet->table],
                                              .pending = tablet->has_order ? &tablet->order : NULL,
                                              .unchanged_ms = w->now_ms - tablet->changed_ms,
                                              .led_ms = w->now_ms - tablet->led_since_ms});
    }
    return (ny_plan_picture){
        w->servers, w->pictured.items, w->server_count, (uint32_t)w->tablets.count, (uint32_t)w->voter_counts.count,
        false};
}

static void add_tablets(world *w, uint32_t table, uint32_t tablet_count, uint32_t voter_count) {
    ny_status status;
    ny_plan_picture picture = take_picture(w);
    ny_id *founders = NY_NEW_ARRAY(ny_id, (size_t)tablet_count * voter_count);
    assert_ok(ny_plan_place(&picture, table, tablet_count, voter_count, founders, &status));
    for (size_t t = 0; t < tablet_count; t++) {
        const ny_id *own = founders + t * voter_count;
        for (uint32_t i = 0; i < voter_count; i++)
            for (uint32_t j = 0; j < i; j++) assert_false(ny_id_equal(&own[i], &own[j]));
        NY_PUSH(w->tablets, (world_tablet){.membership = ny_membership_of_founders(&any_tablet, own, voter_count),
                                           .table = table,
                                           .leader = server_of(own),
                                           .failed = SERVERS_MAX});
    }
    if (table == w->voter_counts.count) NY_PUSH(w->voter_counts, voter_count);
    free(founders);
}

static void add_table(world *w, uint32_t tablet_count, uint32_t voter_count) {
    add_tablets(w, (uint32_t)w->voter_counts.count, tablet_count, voter_count);
}

static bool takes_replicas(const ny_plan_server *server) {
    return server->is_up && !server->in_maintenance && !server->is_decommissioning;
}

/* Judged by the state that it was given in. */
static void check_order(const world *w, const world_tablet *tablet, const ny_plan_order *order) {
    assert_false(tablet->has_order);
    assert_true(has_majority(tablet));
    if (order->step_count == 0) {
        const ny_member *next = ny_membership_find_server(&tablet->membership, &order->new_leader);
        assert_true(next && next->is_voter && tablet->health[next - tablet->membership.members] == NY_MEMBER_HEALTHY);
        assert_false(w->servers[server_of(&order->new_leader)].is_quiescing);
        return;
    }
    ny_status status;
    world_tablet after = *tablet;
    assert_ok(ny_membership_change(&after.membership, &any_tablet, 2, order->steps, order->step_count, &status));
    observe(w, &after);
    ny_id leader = id_of(tablet->leader);
    assert_non_null(ny_membership_find_server(&after.membership, &leader));
    assert_true(has_majority(&after));
    if (healthy_voters(&after) < NY_MIN(healthy_voters(tablet), w->voter_counts.items[tablet->table]))
        fail_msg("seed %u: a healthy voter was needed: %s", w->seed, order->reason);
    for (uint32_t i = 0; i < order->step_count; i++)
        if (order->steps[i].kind == NY_MEMBER_ADD)
            assert_true(takes_replicas(&w->servers[server_of(&order->steps[i].server_id)]));
}

static void carry_out(world *w, world_tablet *tablet) {
    const ny_plan_order *order = &tablet->order;
    if (order->step_count == 0) {
        tablet->leader = server_of(&order->new_leader);
        tablet->led_since_ms = w->now_ms;
        w->hand_over_count++;
        return;
    }
    ny_status status;
    assert_ok(ny_membership_change(&tablet->membership, &any_tablet, tablet->membership.index + 1, order->steps,
                                   order->step_count, &status));
    tablet->changed_ms = w->now_ms;
    for (uint32_t i = 0; i < order->step_count; i++) {
        uint32_t server = server_of(&order->steps[i].server_id);
        w->add_count += order->steps[i].kind == NY_MEMBER_ADD;
        if (order->steps[i].kind == NY_MEMBER_REMOVE && server == tablet->failed) tablet->failed = SERVERS_MAX;
    }
}

/* Orders take a while and some are lost, as are those that a promotion overtakes. Returns whether it is busy. */
static bool advance(world *w, world_tablet *tablet, uint32_t *learners) {
    bool is_busy = tablet->has_order;
    if (tablet->has_order && ny_random_below(&w->random, 2)) {
        if (has_majority(tablet) && ny_random_below(&w->random, 20)) carry_out(w, tablet);
        tablet->has_order = false;
        observe(w, tablet);
    }
    for (uint32_t i = 0; i < tablet->membership.count && has_majority(tablet); i++) {
        ny_member *member = &tablet->membership.members[i];
        if (tablet->health[i] != NY_MEMBER_BEHIND) continue;
        is_busy = true;
        uint32_t count = ++learners[server_of(&member->server_id)];
        w->most_learners = NY_MAX(w->most_learners, count);
        if (ny_random_below(&w->random, 3)) continue;
        member->is_voter = true;
        member->will_vote = tablet->has_order = false;
        tablet->changed_ms = w->now_ms;
    }
    return is_busy;
}

static bool play_round(world *w) {
    ny_plan_picture picture = take_picture(w);
    ny_plan_orders orders = {0};
    ny_plan_next(&picture, &w->rules, &orders);
    for (size_t i = 0; i < orders.count; i++) {
        world_tablet *tablet = &w->tablets.items[orders.items[i].tablet];
        check_order(w, tablet, &orders.items[i]);
        tablet->order = orders.items[i];
        tablet->has_order = true;
    }
    free(orders.items);
    bool is_busy = false;
    uint32_t learners[SERVERS_MAX] = {0};
    for (size_t t = 0; t < w->tablets.count; t++) is_busy |= advance(w, &w->tablets.items[t], learners);
    w->now_ms += ROUND_MS;
    return is_busy;
}

static void settle(world *w) {
    for (unsigned round = 0, idle_count = 0; idle_count < 6; round++) {
        idle_count = play_round(w) ? 0 : idle_count + 1;
        if (round > 2000) fail_msg("seed %u: the plans never end", w->seed);
    }
}

/* The most less the least, over the servers that take replicas. Of all tables for UINT32_MAX. */
static uint32_t skew(const world *w, uint32_t table, bool of_leaders) {
    uint32_t loads[SERVERS_MAX] = {0}, least = UINT32_MAX, most = 0;
    for (size_t t = 0; t < w->tablets.count; t++) {
        const world_tablet *tablet = &w->tablets.items[t];
        if (table != UINT32_MAX && tablet->table != table) continue;
        loads[tablet->leader] += of_leaders;
        for (uint32_t i = 0; !of_leaders && i < tablet->membership.count; i++)
            loads[server_of(&tablet->membership.members[i].server_id)]++;
    }
    for (uint32_t s = 0; s < w->server_count; s++) {
        if (!takes_replicas(&w->servers[s])) continue;
        least = NY_MIN(least, loads[s]);
        most = NY_MAX(most, loads[s]);
    }
    return most - least;
}

static void assert_even(const world *w) {
    for (uint32_t table = 0; table < w->voter_counts.count; table++) assert_in_range(skew(w, table, false), 0, 1);
    assert_in_range(skew(w, UINT32_MAX, false), 0, 1);
}

static uint32_t most_in_one_location(const world *w, const world_tablet *tablet) {
    const ny_member *members = tablet->membership.members;
    uint32_t most = 0;
    for (uint32_t i = 0; i < tablet->membership.count; i++) {
        uint32_t count = 0;
        for (uint32_t j = 0; j < tablet->membership.count; j++)
            count += w->servers[server_of(&members[i].server_id)].location ==
                     w->servers[server_of(&members[j].server_id)].location;
        most = NY_MAX(most, count);
    }
    return most;
}

static void new_tables_are_spread_evenly(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(200); seed++) {
        world *w = create_world(seed, 3 + seed % 12, 1);
        for (uint32_t table = 0; table < 8; table++) {
            add_table(w, 1 + ny_random_below(&w->random, seed % 2 ? 40 : 3), seed % 5 ? 3 : 1);
            assert_even(w);
            assert_in_range(skew(w, table, true), 0, 2);
        }
        assert_in_range(skew(w, UINT32_MAX, true), 0, 4);
        settle(w);
        assert_int_equal(w->add_count, 0);
        add_tablets(w, 1, 5, w->voter_counts.items[1]);
        assert_in_range(skew(w, 1, false), 0, 1);
        free_world(w);
    }
}

static void placement_needs_enough_servers(void **state) {
    (void)state;
    ny_plan_server servers[7];
    for (uint32_t s = 0; s < NY_COUNT(servers); s++) servers[s] = server_in_state(s, "qdlmxcu"[s]);
    ny_plan_picture picture = {.servers = servers, .server_count = NY_COUNT(servers)};
    ny_id founders[3];
    ny_status status;
    assert_int_equal(ny_plan_place(&picture, 0, 1, 3, founders, &status), NY_INVALID_ARGUMENT);
    assert_non_null(strstr(status.message, "replication factor 3; 2 tablet servers are alive"));
    assert_ok(ny_plan_place(&picture, 0, 1, 2, founders, &status));
    assert_int_equal(server_of(&founders[0]), 6);
    assert_int_equal(server_of(&founders[1]), 0);
}

static void no_location_holds_more_than_it_must(void **state) {
    (void)state;
    static const struct {
        uint32_t location_count, voter_count, most;
    } cases[] = {{2, 3, 2}, {3, 3, 1}, {5, 3, 1}, {2, 5, 3}, {3, 5, 2}, {3, 7, 3}};
    for (unsigned i = 0; i < NY_COUNT(cases); i++) {
        world *w = create_world(i, 7, 1); /* So the first location is much the largest. */
        add_table(w, 30, cases[i].voter_count);
        add_servers(w, 3 * cases[i].location_count, cases[i].location_count);
        add_table(w, 30, cases[i].voter_count);
        for (size_t t = 30; t < 60; t++)
            assert_in_range(most_in_one_location(w, &w->tablets.items[t]), 1, cases[i].most);
        settle(w);
        for (size_t t = 0; t < 60; t++)
            assert_in_range(most_in_one_location(w, &w->tablets.items[t]), 1, cases[i].most);
        free_world(w);
    }
}

static void new_servers_fill_up_by_few_moves_at_a_time(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(24); seed++) {
        uint32_t before = 3 + seed % 6, added = 1 + seed % 4;
        world *w = create_world(seed, before, 1);
        for (uint32_t table = 0; table < 4; table++) add_table(w, 60, 3);
        add_servers(w, added, 1);
        settle(w);
        assert_even(w);
        assert_in_range(w->most_learners, 1, w->rules.moves_per_server);
        assert_in_range(w->add_count, 1, 720 * added / (before + added) * 5 / 4);
        assert_in_range(skew(w, UINT32_MAX, true), 0, 4);
        free_world(w);
    }
}

static void leaders_are_left_alone_for_a_while(void **state) {
    (void)state;
    world *w = create_world(1, 3, 1);
    w->rules.calm_ms = 20 * (uint64_t)ROUND_MS;
    add_table(w, 300, 3);
    for (size_t t = 0; t < w->tablets.count; t++) w->tablets.items[t].leader = 0;
    w->servers[2].is_quiescing = true;
    while (w->now_ms < w->rules.calm_ms) assert_false(play_round(w));
    assert_true(play_round(w));
    assert_in_range(w->hand_over_count, 1, w->rules.hand_overs_max);
    settle(w);
    assert_int_equal(skew(w, 0, true), 150);
    w->servers[2].is_quiescing = false;
    w->now_ms += w->rules.calm_ms;
    settle(w);
    assert_int_equal(skew(w, 0, true), 0);
    free_world(w);
}

static void disturb(world *w, uint32_t location_count) {
    uint32_t server = ny_random_below(&w->random, w->server_count);
    world_tablet *tablet = &w->tablets.items[ny_random_below(&w->random, (uint32_t)w->tablets.count)];
    ny_member *member = &tablet->membership.members[ny_random_below(&w->random, tablet->membership.count)];
    const char *location = w->servers[server].location;
    switch (ny_random_below(&w->random, 6)) {
    case 0: add_servers(w, 1, location_count); break;
    case 1: w->voter_counts.items[tablet->table] = 1 + ny_random_below(&w->random, 5); break;
    case 2: member->will_leave = true; break;
    case 3:
        if (tablet->failed == SERVERS_MAX && healthy_voters(tablet) > 4) tablet->failed = server_of(&member->server_id);
        break;
    default:
        w->servers[server] = server_in_state(server, "uuudlmMxq"[ny_random_below(&w->random, 9)]);
        w->servers[server].location = location;
    }
}

static void any_history_ends_in_a_sound_and_even_cluster(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(150); seed++) {
        uint32_t location_count = seed % 3 ? 1 : 2 + seed % 4;
        world *w = create_world(seed, 3 + seed % 5, location_count);
        for (uint32_t table = 0; table < 5; table++) add_table(w, 1 + ny_random_below(&w->random, 20), table ? 3 : 1);
        for (unsigned round = 0; round < 80; round++) {
            if (ny_random_below(&w->random, 2)) disturb(w, location_count);
            play_round(w);
        }
        settle(w);
        for (uint32_t s = 0; s < w->server_count; s++) {
            ny_plan_server *server = &w->servers[s];
            server->is_up = true;
            server->is_lost = server->in_maintenance = server->is_quiescing = false;
        }
        add_servers(w, 6, location_count);
        settle(w);
        for (size_t t = 0; t < w->tablets.count; t++) {
            const world_tablet *tablet = &w->tablets.items[t];
            if (!has_majority(tablet)) continue; /* One of two voters has failed. */
            assert_int_equal(tablet->membership.count, w->voter_counts.items[tablet->table]);
            assert_int_equal(healthy_voters(tablet), tablet->membership.count);
            for (uint32_t i = 0; i < tablet->membership.count; i++) {
                assert_false(tablet->membership.members[i].will_leave);
                assert_true(takes_replicas(&w->servers[server_of(&tablet->membership.members[i].server_id)]));
            }
        }
        if (location_count == 1) assert_even(w);
        free_world(w);
    }
}

static void a_lost_server_of_a_large_cluster_is_replaced_in_one_wave(void **state) {
    (void)state;
    world *w = create_world(1, 100, 1);
    for (uint32_t table = 0; table < 10; table++) add_table(w, 1000, 3);
    w->servers[17] = server_in_state(17, 'l');
    ny_plan_picture picture = take_picture(w);
    ny_plan_orders orders = {0}, again = {0};
    ny_plan_next(&picture, &w->rules, &orders);
    ny_plan_next(&picture, &w->rules, &again);
    assert_int_equal(orders.count, 300);
    assert_int_equal(again.count, 300);
    for (size_t i = 0; i < orders.count; i++)
        assert_string_equal(orders.items[i].steps[0].server_id.text, again.items[i].steps[0].server_id.text);
    free(orders.items);
    free(again.items);
    settle(w);
    assert_even(w);
    assert_in_range(w->add_count, 300, 330);
    free_world(w);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_has_its_next_step),
        cmocka_unit_test(new_tables_are_spread_evenly),
        cmocka_unit_test(placement_needs_enough_servers),
        cmocka_unit_test(no_location_holds_more_than_it_must),
        cmocka_unit_test(new_servers_fill_up_by_few_moves_at_a_time),
        cmocka_unit_test(leaders_are_left_alone_for_a_while),
        cmocka_unit_test(any_history_ends_in_a_sound_and_even_cluster),
        cmocka_unit_test(a_lost_server_of_a_large_cluster_is_replaced_in_one_wave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
