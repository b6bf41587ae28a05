/* Clients that run transactions, through any server, as Kudu's do. */
#include "bank.h"
#include "node/coordinator/internal.h"
#include "node/write.h"

enum { TIMEOUT_MICROS = SECOND, STAGING_TRIES = 40 };
#define TELLER "teller"

void REAL(ny_txn_send)(ny_txn_hub *hub, const ny_id *to, const ny_txn_message *message);
void WRAPPED(ny_txn_send)(ny_txn_hub *hub, const ny_id *to, const ny_txn_message *message) {
    static const char *const kinds[] = {"", "request", "answer", "order", "receipt", "inquiry", "tuning"};
    static const char *const verbs[] = {"",           " to begin", " to join", " to live",
                                        " to commit", " to abort", " of state"};
    static const char *const steps[] = {"", " to fence", " to apply", " to discard"};
    world *all = current_world();
    server *recipient = server_of_id(all, to);
    if (message->kind != NY_TXN_TUNING && recipient) {
        trace("transaction %" PRId64 ", %.6s: %s%s%s for %s: %s%s, code %d, at %" PRIu64 " %s", message->id,
              message->tablet_id.text, kinds[message->kind], verbs[message->verb], steps[message->step],
              recipient->name, message->state ? ny_txn_state_name(message->state) : "-",
              message->is_working ? " (at work)" : "", message->code, message->timestamp, message->text);
        if (all->bank && all->bank->on_message) all->bank->on_message(all->bank, server_running(all), recipient);
    }
    REAL(ny_txn_send)(hub, to, message);
}

static ny_code handle_call(server *on, void *subject, ny_status *status) {
    ny_txn_call *asked = subject;
    asked->give_up_micros = world_now(on->world) + TIMEOUT_MICROS;
    ny_code code = ny_txn_run(on->node, asked);
    *status = asked->status;
    return code;
}

/* NULL if no answer came. */
static const ny_txn_call *try_call(world *all, ny_txn_call wanted) {
    ny_txn_call *asked = model_allocate(all->model, sizeof *asked);
    *asked = wanted;
    asked->user = TELLER;
    ny_code code = call(server_pick(all, NY_ROLE_BOTH), handle_call, asked, 2 * SECOND);
    if (code == NY_INVALID_ARGUMENT || code == NY_NOT_AUTHORIZED) trace("a call is refused: %s", asked->status.message);
    if (code == NY_OK || code == NY_ILLEGAL_STATE) return asked;
    world_sleep(all, 20 * MILLISECOND);
    return NULL;
}

static const ny_txn_call *begin(world *all, bool is_brief) {
    for (;;) {
        const ny_txn_call *answer = try_call(all, (ny_txn_call){.verb = NY_TXN_BEGIN, .is_brief = is_brief});
        if (answer && answer->state == NY_TXN_OPEN) return answer;
    }
}

/* Asks until it has been decided, and then once more, which must agree. */
static const ny_txn_call *finish(world *all, int64_t id, ny_txn_verb verb) {
    for (const ny_txn_call *first = NULL;;) {
        const ny_txn_call *answer = try_call(all, (ny_txn_call){.verb = verb, .id = id, .awaits_end = chance(all, 70)});
        if (!answer || !(ny_txn_has_committed(answer->state) || ny_txn_has_aborted(answer->state))) continue;
        if (ny_txn_has_committed(answer->state) && answer->timestamp == 0)
            world_fail("transaction %" PRId64 " has committed without its tablets", id);
        if (first && first->timestamp != answer->timestamp)
            world_fail("transaction %" PRId64 " was %s, and is now %s", id, ny_txn_state_name(first->state),
                       ny_txn_state_name(answer->state));
        if (first || chance(all, 70)) return answer;
        first = answer;
    }
}

typedef struct {
    const model_tablet *tablet;
    ny_staging transaction;
    ny_request_id request;
    uint32_t first, count;
    int64_t balance;
} entry;

static void prepare(const entry *self, const ny_table *table, uint32_t tablet, ny_node_write *out) {
    uint8_t ops[ACCOUNTS];
    ny_batch_column columns[] = {{table->schema->columns[0].id, NULL, {.physical = NY_I64}},
                                 {table->schema->columns[1].id, NULL, {.physical = NY_I64}}};
    for (uint32_t row = 0; row < self->count; row++) {
        ops[row] = self->transaction.checked_from == NY_BLIND ? NY_OP_UPSERT : NY_OP_UPDATE;
        int64_t key = (int64_t)self->tablet->range << RANGE_BITS | (FIRST_ACCOUNT_KEY + self->first + row);
        ny_vector_append_value(&columns[0].values, (ny_value){.integer = key});
        ny_vector_append_value(&columns[1].values, (ny_value){.integer = self->balance});
    }
    ny_status status;
    ny_batch batch = {.schema_version = table->schema->version,
                      .row_count = self->count,
                      .ops = ops,
                      .column_count = NY_COUNT(columns),
                      .columns = columns};
    if (ny_node_write_prepare(table, tablet, batch, out, &status) != NY_OK) world_fail("%s", status.message);
    for (size_t i = 0; i < NY_COUNT(columns); i++) ny_vector_free(&columns[i].values);
}

static void set_event(ny_node_write *write) {
    ny_event_set(write->context);
}

static ny_code stage(server *on, const entry *self, const ny_table *table, uint32_t tablet) {
    ny_event finished;
    ny_event_init(&finished, on->os);
    ny_node_write write = {.proposal.request = &self->request,
                           .transaction = self->transaction,
                           .done = set_event,
                           .context = &finished,
                           .give_up_micros = world_now(on->world) + TIMEOUT_MICROS / 2};
    if (!ny_node_write_join(on->node, table, tablet, &write)) {
        prepare(self, table, tablet, &write);
        ny_node_write_submit(on->node, table, tablet, &write);
    }
    ny_event_wait(&finished);
    ny_code code = write.failure ? write.failure->code : write.proposal.outcome.is_stale ? NY_INVALID_ARGUMENT : NY_OK;
    if (code == NY_OK && write.proposal.outcome.reply.errors.count > 0 && server_is_alive(on))
        world_fail("transaction %" PRId64 " does not find its account", self->transaction.id);
    ny_node_write_clear(&write);
    return code;
}

/* NY_INVALID_ARGUMENT says that it is no use trying again. */
static ny_code handle_entry(server *on, void *subject, ny_status *status) {
    const entry *self = subject;
    ny_txn_call join = {.id = self->transaction.id,
                        .user = TELLER,
                        .tablet_id = self->tablet->id,
                        .give_up_micros = world_now(on->world) + TIMEOUT_MICROS / 2};
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(self->tablet->id.text), &table, &tablet, status);
    if (code == NY_OK && (code = ny_txn_join_and_wait(on->node, &join)) != NY_OK && join.state != NY_TXN_UNKNOWN)
        code = NY_INVALID_ARGUMENT;
    if (code == NY_OK) code = stage(on, self, table, tablet);
    ny_table_release(table);
    return code;
}

static bool enter(world *all, entry wanted) {
    entry *self = model_allocate(all->model, sizeof *self);
    *self = wanted;
    self->request.client = writer_create(all)->key;
    for (int tries = 0; tries < STAGING_TRIES; tries++) {
        ny_code code = call(server_pick(all, NY_ROLE_TABLET_SERVER), handle_entry, self, 2 * SECOND);
        if (code == NY_OK || code == NY_INVALID_ARGUMENT) return code == NY_OK;
        if (tries > 8) world_sleep(all, 30 * MILLISECOND);
    }
    return false;
}

static void add_tablets(bank *self, const model_table *table) {
    for (size_t i = 0; table && i < table->tablets.count; i++)
        self->tablets[self->tablet_count++] = table->tablets.items[i];
}

void bank_open(world *all, model_table *first, model_table *second) {
    bank *self = all->bank = model_allocate(all->model, sizeof *self);
    self->world = all;
    add_tablets(self, first);
    add_tablets(self, second);
    while (self->opened_at == 0) {
        int64_t id = begin(all, false)->id;
        bool is_staged = true;
        for (uint32_t i = 0; is_staged && i < self->tablet_count; i++)
            is_staged =
                enter(all, (entry){self->tablets[i], {id, NY_BLIND}, .count = ACCOUNTS, .balance = OPENING_BALANCE});
        self->opened_at = self->latest_commit = finish(all, id, is_staged ? NY_TXN_COMMIT : NY_TXN_ABORT)->timestamp;
    }
}

static bool add_to(bank *self, ny_staging transaction, account which, int64_t amount) {
    statement seen;
    return bank_read(self, which.tablet, 0, transaction.checked_from, &seen) &&
           enter(self->world, (entry){self->tablets[which.tablet], transaction, .first = which.number, .count = 1,
                                      .balance = seen.balances[which.number] + amount});
}

static void note_outcome(bank *self, size_t number, const ny_txn_call *outcome, bool may_commit,
                         ny_timestamp snapshot) {
    uint64_t *counts = self->world->result.counts;
    transfer *made = &self->transfers.items[number];
    made->timestamp = outcome->timestamp;
    if (ny_txn_has_committed(outcome->state) && (!may_commit || made->timestamp < snapshot))
        world_fail("transaction %" PRId64 " has committed unasked, or below its snapshot", made->id);
    self->latest_commit = NY_MAX(self->latest_commit, made->timestamp);
    counts[TALLY_TRANSFERS] += made->timestamp != 0;
    counts[TALLY_CONFLICTS] += outcome->cause == NY_TXN_CONFLICT;
    counts[TALLY_LOST_TRANSACTIONS] += outcome->cause == NY_TXN_LOST;
}

ny_txn_state teller_transfer(bank *self, account from, account to, bool is_brief, bool abandons) {
    world *all = self->world;
    ny_timestamp known = self->latest_commit;
    const ny_txn_call *begun = begin(all, is_brief);
    for (size_t i = 0; i < self->transfers.count; i++)
        if (self->transfers.items[i].id == begun->id) world_fail("two transactions have id %" PRId64, begun->id);
    size_t number = self->transfers.count;
    transfer made = {begun->id, from, to, 1 + pick(all, 100), 0};
    NY_PUSH(self->transfers, made);
    ny_staging staging = {made.id, NY_MAX(begun->timestamp, known + 1)};
    bool is_staged = add_to(self, staging, from, -made.amount) && add_to(self, staging, to, made.amount);
    all->result.counts[TALLY_ABANDONED_TRANSACTIONS] += abandons;
    if (abandons) return NY_TXN_OPEN;
    /* A client may lose patience with its commit. */
    bool aborts = !is_staged || (!self->is_patient && chance(all, 10));
    bool commits = is_staged && (!aborts || chance(all, 50));
    if (commits && aborts) (void)try_call(all, (ny_txn_call){.verb = NY_TXN_COMMIT, .id = made.id});
    const ny_txn_call *outcome = finish(all, made.id, aborts ? NY_TXN_ABORT : NY_TXN_COMMIT);
    if (outcome->cause == NY_TXN_LOST && !is_brief) world_fail("transaction %" PRId64 " is lost", made.id);
    if (outcome->cause == NY_TXN_FAILED && self->is_patient) world_fail("%s", outcome->reason);
    note_outcome(self, number, outcome, commits, staging.checked_from);
    return outcome->state;
}

void teller_run(void *context) {
    world *all = context;
    bank *self = all->bank;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, MILLISECOND, SECOND))) {
        account from = {pick(all, self->tablet_count), pick(all, ACCOUNTS)}, to = from;
        while (to.tablet == from.tablet && to.number == from.number)
            to = (account){pick(all, self->tablet_count), pick(all, ACCOUNTS)};
        bool is_brief = chance(all, 50);
        (void)teller_transfer(self, from, to, is_brief, !self->is_patient && chance(all, 5));
    }
}

void teller_confirm(bank *self) {
    for (size_t i = 0; i < self->transfers.count; i++) {
        const transfer *made = &self->transfers.items[i];
        if (finish(self->world, made->id, NY_TXN_GET_STATE)->timestamp != made->timestamp)
            world_fail("transaction %" PRId64 " has not ended as its teller was told", made->id);
    }
}
