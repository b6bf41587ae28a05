/* Restricted scanners beside a model, on a simulated machine. The model keeps what the reader should see after each
 * write, so snapshots, the feed and diff scans must all be those of a table that never held anything else.
 *
 * The reader sees k, and s as MASK_SHOW_FIRST_4 leaves it. Column ts is hidden, and rows pass where it is below 2. */
#include <stdio.h>

#include "auth/access/mask.h"
#include "base/random.h"
#include "catalog/companion.h"
#include "column/changes.h"
#include "node/scanner.h"
#include "scan_rig.h"

enum { KEYS = 24, STEPS = 30, K = 0, S = 1, TS = 2 };

/* s is "key", the digit `shown`, and the digit `secret`. */
typedef struct {
    bool exists;
    int shown, secret, ts;
} row;

typedef struct {
    scan_rig *rig;
    ny_random random;
    row states[STEPS + 1][KEYS];
    ny_timestamp stamps[STEPS + 1]; /* Of the write that led to each state. */
} history;

static bool is_seen(row one) {
    return one.exists && one.ts < 2;
}

static int below(history *h, unsigned bound) {
    return (int)ny_random_below(&h->random, bound);
}

static void add_cells(int key, row one, ny_batch_column *columns) {
    char text[16];
    (void)snprintf(text, sizeof text, "key%d%d", one.shown, one.secret);
    ny_vector_append_value(&columns[K].values, (ny_value){.integer = key});
    ny_vector_append_value(&columns[S].values, (ny_value){.bytes = ny_slice_of(text)});
    ny_vector_append_value(&columns[TS].values, (ny_value){.integer = one.ts});
}

static void write_step(history *h, int step) {
    uint64_t sets_s = 0, sets_ts = 0;
    ny_batch_column columns[] = {
        {K, NULL, {.physical = NY_I32}}, {S, &sets_s, {.physical = NY_BYTES}}, {TS, &sets_ts, {.physical = NY_I64}}};
    uint8_t ops[KEYS];
    uint32_t count = 0;
    memcpy(h->states[step], h->states[step - 1], sizeof h->states[step]);
    for (int key = 0; key < KEYS; key++) {
        if (below(h, 3) != 0 && key != step % KEYS) continue;
        row *one = &h->states[step][key];
        ops[count] = !one->exists ? NY_OP_INSERT : below(h, 6) == 0 ? NY_OP_DELETE : NY_OP_UPDATE;
        int parts = ops[count] == NY_OP_INSERT ? 3 : ops[count] == NY_OP_DELETE ? 0 : 1 + below(h, 3);
        if (parts & 1) *one = (row){true, below(h, 2), below(h, 10), one->ts};
        if (parts & 2) one->ts = below(h, 3);
        one->exists = parts != 0;
        ny_bit_put(&sets_s, count, parts & 1);
        ny_bit_put(&sets_ts, count++, parts & 2);
        add_cells(key, *one, columns);
    }
    ny_status status;
    ny_node_write write = {0};
    ny_batch_encode(&(ny_batch){h->rig->table->schema->version, count, ops, NY_COUNT(columns), columns, {0}}, NULL,
                    count, &write.proposal.body);
    assert_ok(ny_node_write_start(h->rig->server.node, h->rig->table, 0, &write, &status));
    assert_ok(ny_node_write_wait(&write, &status));
    assert_int_equal(write.proposal.outcome.reply.errors.count, 0);
    h->stamps[step] = write.proposal.timestamp;
    for (size_t c = 0; c < NY_COUNT(columns); c++) ny_vector_free(&columns[c].values);
    if (below(h, 5) == 0) assert_ok(ny_node_maintain(h->rig->server.node, h->rig->table, below(h, 2), &status));
}

static void set_event(void *event) {
    ny_event_set(event);
}

static ny_scanner *open_restricted(const history *h, const ny_table *table, ny_scanner_request request) {
    ny_type text = {.kind = NY_STRING};
    ny_predicate filter = {TS, NY_IN_RANGE, .upper = {NY_EXCLUSIVE, {.integer = 2}}};
    ny_seen_column columns[] = {{K, {.kind = NY_INT32}, NULL}, {S, text, ny_mask_for(NY_MASK_SHOW_FIRST_4, text)}};
    request.restriction = &(ny_restriction){&filter, 1, columns, NY_COUNT(columns)};
    request.oldest_asked = NY_TIMESTAMP_MAX;
    ny_status status;
    ny_event woken;
    ny_read_wait wait = {.waiter = {.wake = set_event, .context = &woken}};
    ny_scanner *scanner = NULL;
    while (!scanner) {
        ny_event_init(&woken, h->rig->server.os);
        assert_ok(ny_scanner_open(h->rig->server.node, table, 0, &request, &wait, &scanner, &status));
        if (scanner) ny_event_set(&woken);
        ny_event_wait(&woken);
    }
    return scanner;
}

/* Each row is its cells with spaces, and a semicolon. */
static void expect_rows(const history *h, const ny_table *table, ny_scanner_request request, ny_buffer *want) {
    ny_scanner *scanner = open_restricted(h, table, request);
    ny_status status;
    ny_buffer got = {0};
    for (ny_scanner_rows rows; !ny_scanner_has_ended(scanner); ny_scanner_advance(scanner, rows.count)) {
        assert_ok(ny_scanner_peek(scanner, &rows, &status));
        for (uint32_t at = rows.first; at < rows.first + rows.count; at++) {
            for (uint32_t c = 0; c < ny_scanner_get_facts(scanner)->column_count; c++) {
                ny_value cell = ny_vector_get(&rows.columns[c], at);
                if (rows.columns[c].physical != NY_BYTES) ny_put_format(&got, "%lld ", (long long)cell.integer);
                else ny_put_format(&got, "%.*s ", (int)cell.bytes.size, cell.bytes.data);
            }
            ny_put_text(&got, ";");
        }
    }
    ny_scanner_close(scanner);
    assert_string_equal(ny_buffer_text(&got), ny_buffer_text(want));
    ny_buffer_free(&got);
    ny_buffer_free(want);
}

static const uint32_t ids[] = {K, S, NY_CHANGE_TS_ID, NY_CHANGE_OP_ID};
static const ny_reply_column of_feed[] = {
    {.type.kind = NY_INT32}, {.type.kind = NY_STRING}, {.type.kind = NY_INT64}, {.type.kind = NY_INT8}};
static const ny_reply_column of_diff[] = {{.type.kind = NY_INT32}, {.type.kind = NY_STRING}, {.type.kind = NY_BOOL}};

static ny_scanner_request request_at(const history *h, int step, uint32_t column_count) {
    return (ny_scanner_request){.spec = {h->stamps[step] + 1, ids, column_count, .ordered = true},
                                .results = of_feed,
                                .limit = UINT64_MAX,
                                .is_deleted_at = -1};
}

static void check_snapshot(history *h, int step) {
    ny_buffer want = {0};
    for (int key = 0; key < KEYS; key++)
        if (is_seen(h->states[step][key])) ny_put_format(&want, "%d key%dx ;", key, h->states[step][key].shown);
    expect_rows(h, h->rig->table, request_at(h, step, 2), &want);

    /* The column that is tested is not projected, and the limit counts only what is seen. */
    ny_bound text = {NY_INCLUSIVE, {.bytes = ny_slice_of("key1x")}};
    ny_predicate test = {S, NY_IN_RANGE, .lower = text, .upper = text};
    ny_scanner_request request = request_at(h, step, 1);
    request.spec.predicates = &test;
    request.spec.predicate_count = 1;
    request.limit = 3;
    for (int key = 0, left = 3; key < KEYS; key++)
        if (is_seen(h->states[step][key]) && h->states[step][key].shown == 1 && left-- > 0)
            ny_put_format(&want, "%d ;", key);
    expect_rows(h, h->rig->table, request, &want);
    test.lower.value.bytes = ny_slice_of("key10");
    test.upper.value.bytes = ny_slice_of("key19");
    expect_rows(h, h->rig->table, request, &want);
}

static void put_event(ny_buffer *want, int key, row image, ny_timestamp stamp, ny_change_op op) {
    ny_put_format(want, "%d key%dx %lld %d ;", key, image.shown, (long long)stamp, op);
}

static void check_feed(history *h) {
    ny_buffer want = {0};
    for (int key = 0; key < KEYS; key++) {
        for (int step = 1; step <= STEPS; step++) {
            row before = h->states[step - 1][key], after = h->states[step][key];
            bool is_update = is_seen(before) && is_seen(after);
            if (is_update && before.shown == after.shown) continue;
            if (is_seen(before))
                put_event(&want, key, before, h->stamps[step], is_update ? NY_CHANGE_BEFORE : NY_CHANGE_DELETE);
            if (is_seen(after))
                put_event(&want, key, after, h->stamps[step], is_update ? NY_CHANGE_AFTER : NY_CHANGE_INSERT);
        }
    }
    ny_status status;
    const ny_table *companion = NULL;
    assert_ok(ny_companion_get(h->rig->table, &companion, &status));
    ny_scanner_request request = request_at(h, STEPS, 4);
    request.spec.is_changes = true;
    expect_rows(h, companion, request, &want);
    ny_table_release(companion);
}

static void check_diff(history *h, int first, int last) {
    ny_buffer want = {0};
    for (int key = 0; key < KEYS; key++) {
        row before = h->states[first][key], after = h->states[last][key];
        if (is_seen(before) && is_seen(after) && before.shown == after.shown) continue;
        if (is_seen(after)) ny_put_format(&want, "%d key%dx 0 ;", key, after.shown);
        else if (is_seen(before)) ny_put_format(&want, "%d key%dx 1 ;", key, before.shown);
    }
    ny_scanner_request request = request_at(h, last, 2);
    request.spec.is_diff = true;
    request.spec.diff_start = h->stamps[first] + 1;
    request.results = of_diff;
    request.is_deleted_at = 2;
    expect_rows(h, h->rig->table, request, &want);
}

/* A client that opens without reading is told whether the scan has ended. */
static void check_probes(history *h) {
    for (int key = 0; key <= KEYS; key++) {
        ny_bound at = {NY_INCLUSIVE, {.integer = key}};
        ny_scanner_request request = request_at(h, STEPS, 1);
        request.spec.predicates = &(ny_predicate){K, NY_IN_RANGE, .lower = at, .upper = at};
        request.spec.predicate_count = 1;
        ny_scanner *scanner = open_restricted(h, h->rig->table, request);
        assert_false(ny_scanner_has_ended(scanner));
        ny_scanner_close(scanner);
    }
}

static void a_restricted_reader_sees_a_table_that_never_held_more(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(30); seed++) {
        history *h = NY_NEW(history);
        h->rig = scan_rig_create(ny_sim_create(seed), 0);
        h->random = ny_random_seeded(seed);
        for (int step = 1; step <= STEPS; step++) write_step(h, step);
        for (int step = 1; step <= STEPS; step++) {
            check_snapshot(h, step);
            check_diff(h, 1 + below(h, (unsigned)step), step);
        }
        check_feed(h);
        check_probes(h);
        scan_rig_free(h->rig);
        free(h);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_restricted_reader_sees_a_table_that_never_held_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
