/* The client that creates, alters and drops tables. It finishes one change before the next, through any failover. */
#include <stdio.h>

#include "model.h"

enum { TABLETS_MAX = 6, REPLICAS_MAX = 5 };

typedef enum { CREATE, ADD_COLUMN, DROP_COLUMN, ADD_RANGE, DROP_RANGE, SET_REPLICA_COUNT, DROP } change_kind;
static const char *const change_names[] = {"create",       "add a column",          "drop a column", "add a range",
                                           "drop a range", "set the replica count", "drop"};
typedef struct {
    model_table *table;
    change_kind kind;
    uint32_t version; /* That it makes. */
    uint32_t amount;  /* The ranges of a new table, the number of a column or range, or the replica count. */
    bool is_over;
    unsigned running_count;
    ny_id tablet_ids[RANGES_MAX]; /* Of the ranges that it adds, once clients can find them. */
} change;

static uint32_t version_of(const ny_table *table) {
    return (uint32_t)strtoul(table->comment, NULL, 10);
}

static ny_range_spec range_of(uint32_t range, ny_value bounds[2]) {
    bounds[0] = (ny_value){.integer = (int64_t)range << RANGE_BITS};
    bounds[1] = (ny_value){.integer = (int64_t)(range + 1) << RANGE_BITS};
    return (ny_range_spec){.lower = {NY_INCLUSIVE, &bounds[0]}, .upper = {NY_EXCLUSIVE, &bounds[1]}};
}

static ny_code create(ny_master *master, const change *self, const ny_table **out, ny_status *status) {
    static const char *const key_name = "key";
    static const ny_column columns[] = {{.name = "key", .type.kind = NY_INT64},
                                        {.name = "value", .type.kind = NY_INT64},
                                        {.name = "padding", .type.kind = NY_BINARY, .nullable = true}};
    ny_value bounds[RANGES_MAX][2];
    ny_range_spec ranges[RANGES_MAX];
    for (uint32_t i = 0; i < self->amount; i++) ranges[i] = range_of(i, bounds[i]);
    ny_table_spec spec = {
        .name = self->table->name,
        .comment = "1",
        .columns = columns,
        .column_count = NY_COUNT(columns),
        .key_count = 1,
        .range_columns = &key_name,
        .range_column_count = 1,
        .ranges = ranges,
        .range_count = self->amount,
        .replica_count = self->table->replica_count,
    };
    return ny_master_create_table(master, &spec, out, status);
}

static ny_code alter(ny_master *master, const change *self, const ny_table *table, ny_status *status) {
    char comment[16], column[24];
    ny_value bounds[2];
    (void)snprintf(comment, sizeof comment, "%u", self->version);
    (void)snprintf(column, sizeof column, "extra%u", self->amount);
    static const ny_alter_kind kinds[] = {[ADD_COLUMN] = NY_ADD_COLUMN,
                                          [DROP_COLUMN] = NY_DROP_COLUMN,
                                          [ADD_RANGE] = NY_ADD_RANGE,
                                          [DROP_RANGE] = NY_DROP_RANGE,
                                          [SET_REPLICA_COUNT] = NY_SET_REPLICA_COUNT};
    ny_alter_step steps[] = {{.kind = NY_SET_COMMENT, .text = comment},
                             {.kind = kinds[self->kind],
                              .name = column,
                              .column = {.name = column, .type.kind = NY_INT32, .nullable = true},
                              .range = range_of(self->amount, bounds),
                              .replica_count = self->amount}};
    const ny_table *altered = NULL;
    ny_code code = ny_master_alter_table(master, table, steps, NY_COUNT(steps), &altered, status);
    ny_table_release(altered);
    return code;
}

/* A master that has been deposed may know nothing of the table. One that has just logged something is up to date. */
static ny_code confirm_absence(ny_master *master, const change *self, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_master_put_note(master, "definer", self->table->name, status);
    if (code == NY_OK) code = ny_master_find_table(master, NULL, self->table->name, &table, status);
    ny_table_release(table);
    if (code == NY_OK) return ny_fail(status, NY_ABORTED, "the table is there after all");
    if (code != NY_NOT_FOUND || self->kind == DROP || self->is_over) return code == NY_NOT_FOUND ? NY_OK : code;
    world_fail("table %s is lost", self->table->name);
}

static ny_code make_change(server *on, ny_master *master, change *self, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = ny_master_find_table(master, NULL, self->table->name, &table, status);
    if (self->is_over) {
        code = ny_fail(status, NY_ABORTED, "the client has gone on");
    } else if (code == NY_NOT_FOUND) {
        code = self->kind == CREATE ? create(master, self, &table, status) : confirm_absence(master, self, status);
    } else if (code == NY_OK && version_of(table) < self->version) {
        code = self->kind == DROP ? ny_master_drop_table(master, table, 0, status) : alter(master, self, table, status);
        if (code == NY_OK && version_of(table) != self->version - 1 && server_is_alive(on))
            world_fail("table %s has gone back to version %u", table->name, version_of(table));
    }
    if (code == NY_OK && table && server_is_alive(on)) {
        if (ny_id_is_set(&self->table->id) && !ny_id_equal(&self->table->id, &table->id))
            world_fail("table %s was created twice", table->name);
        self->table->id = table->id;
    }
    ny_table_release(table);
    return code;
}

static ny_code handle_change(server *on, void *subject, ny_status *status) {
    change *self = subject;
    self->running_count++;
    ny_code code = make_change(on, ny_cluster_master(on->cluster), self, status);
    self->running_count--;
    if (code != NY_OK && code != NY_ILLEGAL_STATE)
        trace("the change to %s fails: %s", self->table->name, status->message);
    return code;
}

static uint32_t added_range_count(const change *self) {
    return self->kind == CREATE ? self->amount : self->kind == ADD_RANGE;
}

static ny_code handle_lookup(server *on, void *subject, ny_status *status) {
    change *self = subject;
    ny_master *master = ny_cluster_master(on->cluster);
    const ny_table *table = NULL;
    ny_code code = ny_master_find_table(master, &self->table->id, NULL, &table, status);
    if (code != NY_OK) return code;
    uint32_t count = added_range_count(self);
    if (version_of(table) != self->version || !ny_master_is_created(master, table))
        code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "not yet");
    else memcpy(self->tablet_ids, table->tablet_ids + table->partitioning.tablet_count - count, count * sizeof(ny_id));
    ny_table_release(table);
    return code;
}

static void carry_out(world *all, model_table *table, change_kind kind, uint32_t amount) {
    change *self = model_allocate(all->model, sizeof *self);
    *self = (change){table, kind, table->version + 1, .amount = amount};
    trace("table %s, version %u: %s (%u)", table->name, self->version, change_names[kind], amount);
    call_masters(all, handle_change, self);
    self->is_over = true;
    table->version++;
    all->result.counts[TALLY_TABLE_CHANGES]++;
    if (added_range_count(self) > 0) call_masters(all, handle_lookup, self);
    for (uint32_t i = 0; i < added_range_count(self); i++) {
        model_tablet *tablet = model_allocate(all->model, sizeof *tablet);
        *tablet = (model_tablet){self->tablet_ids[i], table, .range = table->next_range++};
        trace("table %s has tablet %.6s", table->name, tablet->id.text);
        NY_PUSH(table->tablets, tablet);
        NY_PUSH(all->model->tablets, tablet);
    }
    /* A create that is still under way could bring the table back after a drop. */
    while (kind == CREATE && self->running_count > 0) world_sleep(all, 10 * MILLISECOND);
    trace("table %s has version %u", table->name, table->version);
}

model_table *definer_create(world *all, uint32_t range_count, uint32_t replica_count) {
    model_table *table = model_allocate(all->model, sizeof *table);
    (void)snprintf(table->name, sizeof table->name, "table%u", (unsigned)all->model->tables.count);
    table->replica_count = table->least_replica_count = replica_count;
    NY_PUSH(all->model->tables, table);
    carry_out(all, table, CREATE, range_count);
    return table;
}

void definer_set_replica_count(world *all, model_table *table, uint32_t replica_count) {
    table->least_replica_count = NY_MIN(table->replica_count, replica_count);
    carry_out(all, table, SET_REPLICA_COUNT, replica_count);
    table->replica_count = table->least_replica_count = replica_count;
}

void definer_add_column(world *all, model_table *table) {
    carry_out(all, table, ADD_COLUMN, table->extra_column_count++);
}

static void drop_first_range(world *all, model_table *table) {
    model_tablet *first = table->tablets.items[0];
    first->is_dropped = true;
    memmove(table->tablets.items, table->tablets.items + 1, --table->tablets.count * sizeof(model_tablet *));
    carry_out(all, table, DROP_RANGE, first->range);
}

static void drop(world *all, model_table *table) {
    for (size_t i = 0; i < table->tablets.count; i++) table->tablets.items[i]->is_dropped = true;
    carry_out(all, table, DROP, 0);
    table->is_dropped = true;
}

static uint32_t pick_replica_count(world *all) {
    uint32_t started_count = 0;
    for (uint32_t i = 0; i < all->server_count; i++) {
        const server *candidate = &all->servers[i];
        started_count += candidate->role != NY_ROLE_MASTER && ny_id_is_set(&candidate->id);
    }
    started_count = NY_MIN(started_count, server_count_in(all, NY_ROLE_TABLET_SERVER));
    uint32_t most = NY_MAX(NY_MIN(started_count, REPLICAS_MAX), 1), least = NY_MIN(all->replica_count_min, most);
    return most >= 3 && chance(all, 50) ? 3 : least + pick(all, most - least + 1);
}

static void make_any_change(world *all) {
    uint32_t tablet_count = 0;
    for (size_t i = 0; i < all->model->tablets.count; i++) tablet_count += !all->model->tablets.items[i]->is_dropped;
    const model_tablet *tablet = model_pick_tablet(all);
    model_table *table = tablet ? tablet->table : NULL;
    uint32_t kind = pick(all, 12), replica_count = pick_replica_count(all);
    if (table && table->replica_count < all->replica_count_min && kind >= 2) kind = 7; /* Raises it. */
    if (!table || (kind < 2 && tablet_count + 2 <= TABLETS_MAX)) definer_create(all, 1 + pick(all, 2), replica_count);
    else if (kind == 2 && tablet_count < TABLETS_MAX) carry_out(all, table, ADD_RANGE, table->next_range);
    else if (kind == 3 && table->tablets.count > 1) drop_first_range(all, table);
    else if (kind == 4 && table->tablets.count < tablet_count) drop(all, table);
    else if (kind == 5 && table->extra_column_count > 0)
        carry_out(all, table, DROP_COLUMN, --table->extra_column_count);
    else if (kind == 5 || kind == 6) definer_add_column(all, table);
    else definer_set_replica_count(all, table, replica_count);
}

void definer_run(void *context) {
    world *all = context;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, 100 * MILLISECOND, 3 * SECOND)))
        make_any_change(all);
}
