/* Clients that mirror a table: a snapshot, and then window after window of its feed, a few rows at a time and each time
 * from any replica. After each window the mirror counts as a read, which the model checks like any other. Only their
 * holds keep the history that they need. */
#include <stdio.h>

#include "catalog/companion.h"
#include "column/changes.h"
#include "model.h"

enum { PIECE_ROWS_MAX = 32, LISTED_MAX = 16, CURSOR_BYTES_MAX = 32, TIMEOUT_MICROS = SECOND };

typedef struct {
    model_tablet *tablet;
    NY_ARRAY(uint32_t) values; /* By key; 0 without a row. */
    ny_timestamp updated_at;   /* Of a row before an update, until its partner comes. Else 0. */
} mirror;

typedef struct {
    world *world;
    model_table *table;
    char name[16];
    ny_timestamp position; /* The mirrors are as of this. 0 until they have their snapshot. */
    ny_timestamp held_at;  /* The last position that a master has acknowledged, or 0. */
    NY_ARRAY(mirror) mirrors;
} consumer;

/* A question to the masters. It may still be answered after its consumer has gone. */
typedef struct {
    ny_id feed_id;
    char consumer[16];
    ny_timestamp position; /* To set the hold to, or 0 to drop it. In an answer, where it is. */
    ny_timestamp now;
    uint32_t tablet_count;
    ny_id tablet_ids[LISTED_MAX];
} question;

static ny_code handle_open(server *on, void *subject, ny_status *status) {
    question *self = subject;
    ny_master *master = ny_cluster_master(on->cluster);
    const ny_table *feed = NULL;
    ny_code code = ny_master_feed_now(master, &self->now, status);
    if (code == NY_OK) code = ny_master_find_table(master, &self->feed_id, NULL, &feed, status);
    if (code != NY_OK) return code;
    const ny_hold *hold = ny_table_find_hold(feed, self->consumer);
    self->position = hold ? hold->position : 0;
    self->tablet_count = feed->partitioning.tablet_count;
    NY_ASSERT(self->tablet_count <= LISTED_MAX);
    for (uint32_t i = 0; i < self->tablet_count; i++) self->tablet_ids[i] = ny_companion_id(&feed->tablet_ids[i]);
    ny_table_release(feed);
    return NY_OK;
}

static ny_code handle_hold(server *on, void *subject, ny_status *status) {
    const question *self = subject;
    ny_master *master = ny_cluster_master(on->cluster);
    const ny_table *feed = NULL, *altered = NULL;
    ny_arena arena = {0};
    ny_alter_step step = self->position ? ny_hold_step(self->consumer, self->position, NULL, &arena)
                                        : ny_hold_drop_step(self->consumer, &arena);
    ny_code code = ny_master_find_table(master, &self->feed_id, NULL, &feed, status);
    if (code == NY_OK) code = ny_master_alter_table(master, feed, &step, 1, &altered, status);
    for (int tries = 0; code == NY_OK && !ny_master_is_settled(master, feed); tries++) {
        if (tries == 20) code = ny_fail(status, NY_SERVICE_UNAVAILABLE, "the alter is not done");
        else world_sleep(on->world, 20 * MILLISECOND);
    }
    ny_table_release(feed);
    ny_table_release(altered);
    ny_arena_free(&arena);
    return code;
}

static bool is_over(const consumer *self) {
    return self->world->clients_must_stop || self->table->is_dropped;
}

/* Returns NULL only when it is over. */
static const question *ask_masters(consumer *self, call_handler *handler, ny_timestamp position) {
    world *all = self->world;
    for (uint64_t attempt = 1; !is_over(self); attempt++) {
        question *asked = model_allocate(all->model, sizeof *asked);
        *asked = (question){.feed_id = ny_companion_id(&self->table->id), .position = position};
        memcpy(asked->consumer, self->name, sizeof self->name);
        if (call(server_pick(all, NY_ROLE_MASTER), handler, asked, 2 * SECOND) == NY_OK) return asked;
        world_sleep(all, NY_MIN(attempt, 20) * 4 * MILLISECOND);
    }
    return NULL;
}

static bool set_hold(consumer *self, ny_timestamp position) {
    if (!ask_masters(self, handle_hold, position)) return false;
    trace("%s holds %s at %" PRIu64, self->name, self->table->name, position);
    self->held_at = position;
    return true;
}

typedef struct {
    int64_t key, value, timestamp, op;
} event;

/* Some rows of the snapshot at `end`, or with a `start` of the window. */
typedef struct {
    ny_id tablet_id;
    ny_timestamp start, end;
    bool reads_latest;
    uint8_t after[CURSOR_BYTES_MAX]; /* The last key read, and a zero. */
    size_t after_size;
    uint32_t limit, count;
    event rows[PIECE_ROWS_MAX];
    bool has_expired;
} piece;

static ny_code take_rows(ny_scanner *scanner, piece *self, ny_status *status) {
    while (!ny_scanner_has_ended(scanner)) {
        ny_scanner_rows rows;
        ny_code code = ny_scanner_peek(scanner, &rows, status);
        if (code != NY_OK) return code;
        for (uint32_t row = rows.first; row < rows.first + rows.count; row++) {
            int64_t cells[4] = {0};
            for (uint32_t c = 0; c < ny_scanner_get_facts(scanner)->column_count; c++)
                cells[c] = (int64_t)ny_vector_get(&rows.columns[c], row).integer;
            self->rows[self->count++] = (event){cells[0], cells[1], cells[2], cells[3]};
            ny_slice key = ny_vector_bytes(rows.keys, row);
            NY_ASSERT(key.data && key.size < sizeof self->after);
            memcpy(self->after, key.data, key.size);
            self->after_size = key.size + 1;
        }
        ny_scanner_advance(scanner, rows.count);
    }
    return NY_OK;
}

static ny_code handle_piece(server *on, void *subject, ny_status *status) {
    static const uint32_t column_ids[] = {0, 1, NY_CHANGE_TS_ID, NY_CHANGE_OP_ID};
    static const ny_reply_column results[] = {
        {.type.kind = NY_INT64}, {.type.kind = NY_INT64}, {.type.kind = NY_INT64}, {.type.kind = NY_INT8}};
    piece *self = subject;
    bool is_changes = self->start != 0;
    ny_id id = is_changes ? ny_companion_id(&self->tablet_id) : self->tablet_id;
    ny_predicate window = {NY_CHANGE_TS_ID, NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = self->start}},
                           .upper = {NY_EXCLUSIVE, {.integer = self->end}}};
    ny_scanner_request request = {
        .spec = {.snapshot = self->end,
                 .column_ids = column_ids,
                 .column_count = is_changes ? 4 : 2,
                 .predicates = &window,
                 .predicate_count = is_changes,
                 .start_key = {self->after, self->after_size},
                 .ordered = true,
                 .is_changes = is_changes},
        .reads_latest = self->reads_latest,
        .latest_covers = self->end,
        .oldest_asked = NY_TIMESTAMP_MAX,
        .limit = self->limit,
        .results = results,
        .is_deleted_at = -1,
    };
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_scanner *scanner = NULL;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(id.text), &table, &tablet, status);
    if (code == NY_OK) code = reader_open_scanner(on, table, tablet, &request, &scanner, status);
    self->has_expired = code == NY_INVALID_ARGUMENT && !strstr(status->message, "in the future");
    if (code == NY_OK) code = take_rows(scanner, self, status);
    ny_scanner_close(scanner);
    ny_table_release(table);
    return code;
}

static void apply(mirror *self, const piece *from, event change) {
    uint32_t key = (uint32_t)change.key;
    while (self->values.count <= key) NY_PUSH(self->values, 0);
    uint32_t *value = &self->values.items[key];
    ny_timestamp at = (ny_timestamp)change.timestamp;
    bool adds_row = change.op == NY_CHANGE_INSERT || change.op == NY_CHANGE_AFTER;
    if (*value != (adds_row ? 0 : change.value) || self->updated_at != (change.op == NY_CHANGE_AFTER ? at : 0) ||
        (from->start != 0 && (at < from->start || at >= from->end)))
        world_fail("the feed of %.6s from %" PRIu64 " to %" PRIu64 " has operation %d at %" PRIu64
                   " with value %d, where key %u has value %u",
                   from->tablet_id.text, from->start, from->end, (int)change.op, at, (int)change.value, key, *value);
    *value = adds_row ? (uint32_t)change.value : 0;
    self->updated_at = change.op == NY_CHANGE_BEFORE ? at : 0;
}

static void note_mirror(world *all, const mirror *self, ny_timestamp snapshot, const server *source) {
    if (self->updated_at) world_fail("a window of %.6s ends within an update", self->tablet->id.text);
    model_read read = {.snapshot = snapshot, .server = source, .at_micros = world_now(all)};
    for (uint32_t key = 0; key < self->values.count; key++)
        if (self->values.items[key]) row_summary_add(&read.rows, key, self->values.items[key]);
    model_note_read(self->tablet, &read);
}

/* Takes the mirror from the consumer's position to `end`, unless the consumer or the tablet ends first. */
static void advance(consumer *self, mirror *one, ny_timestamp end) {
    world *all = self->world;
    piece cursor = {.tablet_id = one->tablet->id, .start = self->position, .end = end};
    while (!is_over(self) && !one->tablet->is_dropped) {
        piece *next = model_allocate(all->model, sizeof *next);
        *next = cursor;
        next->count = 0;
        next->limit = (uint32_t)pick_scale(all, 1, PIECE_ROWS_MAX);
        next->reads_latest = cursor.start != 0 && chance(all, 30);
        server *from = server_pick(all, NY_ROLE_TABLET_SERVER);
        ny_code code = call(from, handle_piece, next, TIMEOUT_MICROS);
        if (code == NY_INVALID_ARGUMENT && next->has_expired)
            world_fail("%s has lost history of %.6s that %s holds", from->name, one->tablet->id.text, self->name);
        if (code != NY_OK) {
            world_sleep(all, 5 * MILLISECOND);
            continue;
        }
        for (uint32_t i = 0; i < next->count; i++) apply(one, next, next->rows[i]);
        all->result.counts[TALLY_CHANGES] += cursor.start ? next->count : 0;
        cursor = *next;
        if (next->count < next->limit) {
            note_mirror(all, one, end, from);
            return;
        }
        all->result.counts[TALLY_RESUMED_WINDOWS] += cursor.start != 0;
    }
}

static bool is_listed(const question *answer, const model_tablet *tablet) {
    for (uint32_t i = 0; i < answer->tablet_count; i++)
        if (ny_id_equal(&answer->tablet_ids[i], &tablet->id)) return true;
    return false;
}

static void follow_new_tablets(consumer *self) {
    const model *known = self->world->model;
    for (size_t i = 0, seen = 0; i < known->tablets.count; i++)
        if (known->tablets.items[i]->table == self->table && seen++ == self->mirrors.count)
            NY_PUSH(self->mirrors, (mirror){.tablet = known->tablets.items[i]});
}

/* A tablet that the master did not list is not read, so the model would find any change that it has below `now`. */
static void read_next_window(consumer *self) {
    const question *answer = ask_masters(self, handle_open, 0);
    if (!answer) return;
    /* A request that was delayed may have set it back. */
    if (answer->position == 0 || answer->position > self->held_at)
        world_fail("the hold of %s is at %" PRIu64 ", not %" PRIu64, self->name, answer->position, self->held_at);
    for (uint32_t i = 0; i < answer->tablet_count; i++)
        if (!model_find_tablet(self->world->model, &answer->tablet_ids[i])) return; /* It is not ready yet. */
    if (answer->now <= NY_MAX(self->position, self->held_at)) return;
    follow_new_tablets(self);
    for (size_t i = 0; i < self->mirrors.count; i++)
        if (is_listed(answer, self->mirrors.items[i].tablet)) advance(self, &self->mirrors.items[i], answer->now);
    self->position = answer->now;
}

static void live(consumer *self) {
    world *all = self->world;
    const question *first = ask_masters(self, handle_open, 0);
    if (!first || !set_hold(self, first->now)) return;
    for (uint32_t left = 2 + pick(all, 12); left > 0 && !is_over(self); left--) {
        read_next_window(self);
        if (self->position > self->held_at && chance(all, 60)) (void)set_hold(self, self->position);
        world_sleep(all, pick_scale(all, 20 * MILLISECOND, 2 * SECOND));
    }
    (void)set_hold(self, 0);
}

void consumer_run(void *context) {
    world *all = context;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, 20 * MILLISECOND, SECOND))) {
        const model_tablet *tablet = model_pick_tablet(all);
        if (!tablet) continue;
        consumer self = {.world = all, .table = tablet->table};
        (void)snprintf(self.name, sizeof self.name, "c%u", ++all->model->consumer_count);
        live(&self);
        for (size_t i = 0; i < self.mirrors.count; i++) free(self.mirrors.items[i].values.items);
        free(self.mirrors.items);
    }
}

static ny_code handle_expiry(server *on, void *subject, ny_status *status) {
    const model_tablet *wanted = subject;
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_tablet_stats before, after;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(wanted->id.text), &table, &tablet, status);
    if (code == NY_OK) code = ny_node_tablet_stats(on->node, table, tablet, &before, status);
    if (code == NY_OK) code = ny_node_maintain(on->node, table, true, status);
    if (code == NY_OK) code = ny_node_tablet_stats(on->node, table, tablet, &after, status);
    if (code == NY_OK) on->world->result.counts[TALLY_EXPIRIES] += after.horizon > before.horizon;
    ny_table_release(table);
    return code;
}

void expirer_run(void *context) {
    world *all = context;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, 100 * MILLISECOND, SECOND))) {
        model_tablet *tablet = model_pick_tablet(all);
        if (tablet) (void)call(server_pick(all, NY_ROLE_TABLET_SERVER), handle_expiry, tablet, TIMEOUT_MICROS);
    }
}
