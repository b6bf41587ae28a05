/* Clients that write, with request ids, to whichever server they take for the leader. */
#include "model.h"
#include "node/write.h"

enum { REMEMBERED_WRITES = 8, TIMEOUT_MICROS = 700 * MILLISECOND };

writer *writer_create(world *all) {
    writer *self = model_allocate(all->model, sizeof *self);
    self->key = (ny_client_key){{ny_random_next(&all->random), ny_random_next(&all->random)}};
    return self;
}

model_write *writer_draft(world *all, writer *self, model_tablet *tablet) {
    static const uint8_t ops[] = {NY_OP_INSERT, NY_OP_UPDATE, NY_OP_UPSERT, NY_OP_DELETE};
    model_write *write = model_allocate(all->model, sizeof *write);
    self->first_incomplete = NY_MAX(self->next_sequence - REMEMBERED_WRITES, 0);
    write->tablet = tablet;
    write->number = ++all->model->write_count;
    write->request = (ny_request_id){self->key, self->next_sequence++, self->first_incomplete};
    write->client_first_incomplete = &self->first_incomplete;
    write->row_count = 1 + pick(all, ROWS_MAX);
    write->padding_bytes = (uint32_t)pick_scale(all, 1, all->padding_bytes_max);
    write->ops[0] = NY_OP_INSERT;
    write->keys[0] = SHARED_KEYS + write->number;
    for (uint32_t row = 1; row < write->row_count; row++) {
        write->ops[row] = ops[pick(all, NY_COUNT(ops))];
        write->keys[row] = pick(all, SHARED_KEYS);
    }
    write->propagated = chance(all, 30) ? self->latest_seen : 0;
    write->known_below = tablet->latest_answered;
    NY_PUSH(tablet->writes, write);
    return write;
}

/* The padding is the marker's alone. */
static void prepare(const model_write *write, const ny_table *table, uint32_t tablet, ny_node_write *out) {
    static uint8_t padding[PADDING_BYTES_MAX];
    uint64_t sets_value = 0, sets_padding = 1;
    ny_batch_column columns[] = {
        {table->schema->columns[0].id, NULL, {.physical = NY_I64}},
        {table->schema->columns[1].id, &sets_value, {.physical = NY_I64}},
        {table->schema->columns[2].id, &sets_padding, {.physical = NY_BYTES}},
    };
    for (uint32_t row = 0; row < write->row_count; row++) {
        int64_t key = (int64_t)write->tablet->range << RANGE_BITS | write->keys[row];
        sets_value |= (uint64_t)(write->ops[row] != NY_OP_DELETE) << row;
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = key});
        ny_vector_append_value(&columns[1].values, (ny_value){.integer = write->number});
        ny_vector_append_value(&columns[2].values, (ny_value){.bytes = {padding, row ? 0 : write->padding_bytes}});
    }
    ny_status status;
    ny_batch batch = {table->schema->version, write->row_count, write->ops, NY_COUNT(columns), columns, {0}};
    if (ny_node_write_prepare(table, tablet, batch, out, &status) != NY_OK)
        world_fail("write %u is refused: %s", write->number, status.message);
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
}

typedef struct {
    ny_node_write write;
    server *server;
    model_write *asked;
    ny_event finished;
} running_write;

/* A real server answers from here too, so this is when the promise is made. */
static void on_done(ny_node_write *write) {
    running_write *self = write->context;
    model_write *asked = self->asked;
    world *all = self->server->world;
    if (write->failure) {
        asked->has_met_full_disk |= write->failure->code == NY_IO_ERROR && strstr(write->failure->message, "is full");
        if (!write->is_refused) trace("write %u fails: %s", asked->number, write->failure->message);
    } else if (write->proposal.outcome.is_stale) {
        if (asked->request.sequence >= *asked->client_first_incomplete)
            world_fail("write %u is called stale, but its client may still ask for it", asked->number);
    } else if (server_is_alive(self->server)) {
        model_note_answer(all, asked, &write->proposal.outcome.reply);
        world_note_moment(all, MOMENT_ANSWER, self->server);
    }
    ny_event_set(&self->finished);
}

static ny_code run_write(server *on, model_write *asked, const ny_table *table, uint32_t tablet) {
    running_write self = {.server = on, .asked = asked};
    self.write = (ny_node_write){.proposal.request = &asked->request,
                                 .done = on_done,
                                 .context = &self,
                                 .give_up_micros = world_now(on->world) + TIMEOUT_MICROS / 3};
    ny_event_init(&self.finished, on->os);
    if (!ny_node_write_join(on->node, table, tablet, &self.write)) {
        prepare(asked, table, tablet, &self.write);
        ny_node_write_submit(on->node, table, tablet, &self.write);
    }
    ny_event_wait(&self.finished);
    ny_code code = self.write.failure ? self.write.failure->code : NY_OK;
    ny_node_write_clear(&self.write);
    return code;
}

static ny_code handle_write(server *on, void *subject, ny_status *status) {
    model_write *asked = subject;
    if (ny_node_observe(on->node, "the propagated timestamp", asked->propagated, status) != NY_OK)
        asked->propagated = 0; /* A clock has jumped, and the client goes on without. */
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(asked->tablet->id.text), &table, &tablet, status);
    if (code == NY_OK) code = run_write(on, asked, table, tablet);
    ny_table_release(table);
    return code;
}

bool writer_try(server *to, model_write *write) {
    return call(to, handle_write, write, TIMEOUT_MICROS) == NY_OK;
}

void writer_finish(world *all, writer *self, model_write *write) {
    for (uint64_t attempt = 0; !write->tablet->is_dropped; attempt++) {
        if (attempt > 0 || !self->favourite) self->favourite = server_pick(all, NY_ROLE_TABLET_SERVER);
        if (writer_try(self->favourite, write)) break;
        if (attempt > 4) world_sleep(all, NY_MIN(attempt, 20) * 3 * MILLISECOND);
    }
    self->latest_seen = NY_MAX(self->latest_seen, write->timestamp);
}

/* It writes in bursts, so that groups fall quiet and are woken. Now and then it asks again for what was answered. */
void writer_run(void *context) {
    world *all = context;
    writer *self = writer_create(all);
    model_write *recent[REMEMBERED_WRITES] = {0};
    model_tablet *tablet = NULL;
    while (!all->clients_must_stop) {
        bool ends_burst = !tablet || tablet->is_dropped || chance(all, 15);
        world_sleep(all, pick_scale(all, MILLISECOND, ends_burst ? 4 * SECOND : 100 * MILLISECOND));
        if (ends_burst) tablet = model_pick_tablet(all);
        if (!tablet) continue;
        model_write *write = chance(all, 15) ? recent[pick(all, REMEMBERED_WRITES)] : NULL;
        if (!write) write = writer_draft(all, self, tablet);
        recent[write->request.sequence % REMEMBERED_WRITES] = write;
        writer_finish(all, self, write);
    }
}
