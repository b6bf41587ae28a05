/* Reads of the bank's accounts and of their feed, and the checks that they show one history. */
#include "bank.h"
#include "catalog/companion.h"
#include "column/changes.h"
#include "node/coordinator/host.h"
#include "node/participant.h"

enum { TIMEOUT_MICROS = SECOND, READ_TRIES = 12, PATIENCE_SECONDS = 60 };

static uint64_t digest_of(uint32_t number, int64_t balance, ny_timestamp timestamp, int64_t op) {
    ny_random mixer = {timestamp * 31 + ((uint64_t)balance << 8 | number << 4 | (uint64_t)op)};
    return ny_random_next(&mixer);
}

static void take_row(statement *self, const ny_vector *columns, uint32_t row) {
    uint32_t key = (uint32_t)ny_vector_get(&columns[0], row).integer;
    if (key < FIRST_ACCOUNT_KEY) return;
    int64_t balance = (int64_t)ny_vector_get(&columns[1], row).integer;
    int64_t op = self->start ? (int64_t)ny_vector_get(&columns[3], row).integer : NY_CHANGE_INSERT;
    self->balances[key - FIRST_ACCOUNT_KEY] += op == NY_CHANGE_BEFORE ? -balance : balance;
    if (self->start)
        self->digest +=
            digest_of(key - FIRST_ACCOUNT_KEY, balance, (ny_timestamp)ny_vector_get(&columns[2], row).integer, op);
}

static ny_code handle_statement(server *on, void *subject, ny_status *status) {
    static const uint32_t column_ids[] = {0, 1, NY_CHANGE_TS_ID, NY_CHANGE_OP_ID};
    static const ny_reply_column results[] = {
        {.type.kind = NY_INT64}, {.type.kind = NY_INT64}, {.type.kind = NY_INT64}, {.type.kind = NY_INT8}};
    statement *self = subject;
    bool is_changes = self->start != 0;
    ny_id id = is_changes ? ny_companion_id(&self->tablet->id) : self->tablet->id;
    ny_predicate window = {NY_CHANGE_TS_ID, NY_IN_RANGE, .lower = {NY_INCLUSIVE, {.integer = self->start}},
                           .upper = {NY_EXCLUSIVE, {.integer = self->end}}};
    ny_scanner_request request = {.spec = {.snapshot = self->end,
                                           .column_ids = column_ids,
                                           .column_count = is_changes ? 4 : 2,
                                           .predicates = &window,
                                           .predicate_count = is_changes,
                                           .is_changes = is_changes},
                                  .oldest_asked = NY_TIMESTAMP_MAX,
                                  .limit = UINT64_MAX,
                                  .results = results,
                                  .is_deleted_at = -1};
    const ny_table *table = NULL;
    uint32_t tablet = 0;
    ny_scanner *scanner = NULL;
    ny_code code = ny_node_find_tablet(on->node, ny_slice_of(id.text), &table, &tablet, status);
    if (code == NY_OK) code = reader_open_scanner(on, table, tablet, &request, &scanner, status);
    while (code == NY_OK && !ny_scanner_has_ended(scanner)) {
        ny_scanner_rows rows;
        if ((code = ny_scanner_peek(scanner, &rows, status)) != NY_OK) break;
        for (uint32_t row = rows.first; row < rows.first + rows.count; row++) take_row(self, rows.columns, row);
        ny_scanner_advance(scanner, rows.count);
    }
    if (code != NY_OK && code != NY_NOT_FOUND) trace("a statement of %.6s fails: %s", id.text, status->message);
    ny_scanner_close(scanner);
    ny_table_release(table);
    return code;
}

static bool read_from(bank *self, server *from, statement wanted, statement *out) {
    statement *asked = model_allocate(self->world->model, sizeof *asked);
    *asked = wanted;
    asked->tablet = self->tablets[wanted.tablet_number];
    asked->server = from;
    if (call(from, handle_statement, asked, 2 * SECOND) != NY_OK) return false;
    NY_PUSH(self->statements, *asked);
    *out = *asked;
    return true;
}

bool bank_read(bank *self, uint32_t tablet, ny_timestamp start, ny_timestamp end, statement *out) {
    statement wanted = {.tablet_number = tablet, .start = start, .end = end};
    for (int tries = 0; tries < READ_TRIES; tries++) {
        if (read_from(self, server_pick(self->world, NY_ROLE_TABLET_SERVER), wanted, out)) return true;
        if (tries > 4) world_sleep(self->world, 30 * MILLISECOND);
    }
    return false;
}

/* At a commit, just after one, or a little in the future, where those under way will land. */
static ny_timestamp pick_moment(const bank *self) {
    world *all = self->world;
    ny_timestamp any =
        self->transfers.count ? self->transfers.items[pick(all, (uint32_t)self->transfers.count)].timestamp : 0;
    if (any != 0 && chance(all, 30)) return any + pick(all, 2);
    return self->latest_commit + ny_timestamp_from_micros((int64_t)pick_scale(all, 1, SECOND));
}

static void audit(bank *self, ny_timestamp start, ny_timestamp end) {
    int64_t total = 0, wanted = start ? 0 : (int64_t)self->tablet_count * ACCOUNTS * OPENING_BALANCE;
    for (uint32_t tablet = 0; tablet < self->tablet_count; tablet++) {
        statement seen;
        if (!bank_read(self, tablet, start, end, &seen)) return;
        for (uint32_t i = 0; i < ACCOUNTS; i++) total += seen.balances[i];
    }
    if (total != wanted)
        world_fail("from %" PRIu64 " to %" PRIu64 " the accounts come to %" PRId64 ", not %" PRId64, start, end, total,
                   wanted);
    self->world->result.counts[TALLY_AUDITS]++;
}

void auditor_run(void *context) {
    world *all = context;
    for (; !all->clients_must_stop; world_sleep(all, pick_scale(all, 20 * MILLISECOND, SECOND))) {
        ny_timestamp one = pick_moment(all->bank), other = pick_moment(all->bank);
        audit(all->bank, one < other ? one : 0, other);
    }
}

static int by_timestamp(const void *left, const void *right) {
    const transfer *a = left, *b = right;
    return (a->timestamp > b->timestamp) - (a->timestamp < b->timestamp);
}

static void replay(statement *expected, int64_t balances[ACCOUNTS], account which, int64_t amount, ny_timestamp at) {
    if (which.tablet != expected->tablet_number) return;
    int64_t before = balances[which.number], after = balances[which.number] += amount;
    if (expected->start && at >= expected->start)
        expected->digest +=
            digest_of(which.number, before, at, NY_CHANGE_BEFORE) + digest_of(which.number, after, at, NY_CHANGE_AFTER);
}

static void check_statement(const bank *self, const statement *seen) {
    statement expected = {.tablet_number = seen->tablet_number, .start = seen->start};
    int64_t balances[ACCOUNTS];
    for (uint32_t i = 0; i < ACCOUNTS; i++) balances[i] = OPENING_BALANCE;
    for (size_t i = 0; i < self->transfers.count && self->transfers.items[i].timestamp < seen->end; i++) {
        const transfer *made = &self->transfers.items[i];
        if (made->timestamp == 0) continue;
        replay(&expected, balances, made->from, -made->amount, made->timestamp);
        replay(&expected, balances, made->to, made->amount, made->timestamp);
    }
    if (seen->start ? seen->digest != expected.digest : memcmp(balances, seen->balances, sizeof balances) != 0)
        world_fail("%s gave a statement of %.6s from %" PRIu64 " to %" PRIu64 " that the committed transfers do not",
                   seen->server->name, seen->tablet->id.text, seen->start, seen->end);
}

static bool is_clean(server *each) {
    if (each->is_lost) return true;
    if (!server_enter(each)) return false;
    ny_participations left = {0};
    ny_master_metrics metrics;
    ny_participant_list(each->node, &left);
    (void)ny_txn_measure(each->node, &metrics);
    server_leave(each);
    if (left.count > 0)
        trace("%s has transaction %" PRId64 " in %.6s", each->name, left.items[0].transaction,
              left.items[0].tablet_id.text);
    free(left.items);
    return left.count == 0 && metrics.transactions_open == 0 && metrics.transactions_unfinished == 0;
}

static void await_clean(world *all) {
    uint64_t deadline = world_now(all) + PATIENCE_SECONDS * SECOND;
    for (uint32_t i = 0; i < all->server_count; i++)
        for (; !is_clean(&all->servers[i]); world_sleep(all, 250 * MILLISECOND))
            if (world_now(all) > deadline) world_fail("%s is left with a transaction", all->servers[i].name);
}

/* Each replica gives its balances and its whole feed. */
static void read_everywhere(bank *self, uint32_t tablet) {
    world *all = self->world;
    uint32_t count = 0;
    for (uint32_t i = 0; i < all->server_count; i++) {
        statement seen, wanted = {.tablet_number = tablet, .end = self->latest_commit + 1};
        if (all->servers[i].is_lost || !read_from(self, &all->servers[i], wanted, &seen)) continue;
        wanted.start = self->opened_at + 1;
        count += read_from(self, &all->servers[i], wanted, &seen);
    }
    if (count < self->tablets[tablet]->table->replica_count)
        world_fail("the accounts of %.6s cannot be read from every replica", self->tablets[tablet]->id.text);
}

void bank_close(bank *self) {
    self->on_message = NULL;
    world_settle(self->world);
    await_clean(self->world);
    teller_confirm(self);
    for (uint32_t tablet = 0; tablet < self->tablet_count; tablet++) read_everywhere(self, tablet);
    if (self->transfers.count > 0) qsort(self->transfers.items, self->transfers.count, sizeof(transfer), by_timestamp);
    for (size_t i = 0; i < self->statements.count; i++) check_statement(self, &self->statements.items[i]);
    free(self->transfers.items);
    free(self->statements.items);
}
