/* Random queries must give the same rows from Nyala's tables as from DuckDB's own, which get the same changes. */
#include "base/hash.h"
#include "sql/engine_fixture.h"
#include "sql/random_sql.h"

enum { QUERIES_PER_STAGE = 40, FIRST_ROWS = 4000, ROWS_PER_CHANGE = 500 };

typedef struct {
    engine_fixture *fixture;
    unsigned seed;
    ny_random random;
    uint32_t id_end;
    ny_timestamp past; /* When `duck_past` was copied from `duck_big`. */
    unsigned queries, queries_with_rows;
} trial;

/* Does not depend on the order of the lines. */
static uint64_t digest(const char *text, unsigned *line_count) {
    uint64_t sum = 0;
    for (*line_count = 0; *text; ++*line_count) {
        size_t size = strcspn(text, "\n");
        sum += ny_hash((ny_slice){(const uint8_t *)text, size});
        text += size + 1;
    }
    return sum;
}

static void compare_queries(trial *t) {
    ny_buffer past = {0}, ours = {0}, theirs = {0};
    ny_sql_put_table_at(&past, "big", t->past);
    const char *const our_tables[] = {"big", "big", "big", "small", ny_buffer_text(&past)};
    const char *const their_tables[] = {"duck_big", "duck_big", "duck_big", "duck_small", "duck_past"};
    for (int i = 0; i < QUERIES_PER_STAGE; i++) {
        ours.size = theirs.size = 0;
        ny_random same = t->random;
        random_sql_query(&ours, &t->random, our_tables, NY_COUNT(our_tables), t->id_end);
        random_sql_query(&theirs, &same, their_tables, NY_COUNT(their_tables), t->id_end);
        unsigned wanted_rows, rows;
        uint64_t wanted = digest(engine_run(t->fixture, "%s", ny_buffer_text(&theirs)), &wanted_rows);
        if (digest(engine_run(t->fixture, "%s", ny_buffer_text(&ours)), &rows) != wanted)
            fail_msg("seed %u: %u rows differ from DuckDB's %u:\n%s", t->seed, rows, wanted_rows,
                     ny_buffer_text(&ours));
        t->queries++;
        t->queries_with_rows += rows > 0;
    }
    ny_buffer_free(&past);
    ny_buffer_free(&ours);
    ny_buffer_free(&theirs);
}

static void make_rows(trial *t, const char *name, uint32_t first, uint32_t end) {
    ny_buffer rows = {0};
    random_sql_rows(&rows, &t->random, first, end);
    engine_run(t->fixture, "CREATE OR REPLACE TEMP TABLE %s AS %s", name, ny_buffer_text(&rows));
    ny_buffer_free(&rows);
}

static void write_big(trial *t, const char *columns, unsigned every, ny_op op) {
    ny_status status;
    char *sql = ny_format("SELECT %s FROM fresh WHERE id %% %u = 0 AND id %s IN (SELECT id FROM duck_big)", columns,
                          every, op == NY_OP_INSERT ? "NOT" : "");
    assert_ok(query_write(t->fixture->engine, sql, t->fixture->client, "big", op, &status));
    free(sql);
}

static void change_rows(trial *t) {
    t->id_end += ROWS_PER_CHANGE;
    make_rows(t, "fresh", 0, t->id_end);
    for (int i = 0; i < 4; i++) {
        const char *column = random_sql_column(&t->random);
        unsigned every = 1U << ny_random_below(&t->random, 9);
        char *columns = ny_format("id, %s", column);
        write_big(t, columns, every, NY_OP_UPDATE);
        free(columns);
        engine_run(t->fixture, "UPDATE duck_big d SET %s = f.%s FROM fresh f WHERE d.id = f.id AND f.id %% %u = 0",
                   column, column, every);
    }
    unsigned every = 3 + ny_random_below(&t->random, 40);
    write_big(t, "id", every, NY_OP_DELETE);
    engine_run(t->fixture, "DELETE FROM duck_big WHERE id %% %u = 0", every);
    write_big(t, "*", 2, NY_OP_INSERT);
    engine_run(t->fixture, "INSERT INTO duck_big FROM fresh WHERE id %% 2 = 0 AND id NOT IN (SELECT id FROM duck_big)");
}

static void create_tables(trial *t) {
    ny_status status;
    ny_engine *engine = t->fixture->engine;
    ny_client *client = t->fixture->client;
    make_rows(t, "duck_big", 0, t->id_end);
    make_rows(t, "duck_small", 20, 300);
    ny_hash_spec hash = {(const char *const[]){"id"}, 1, .bucket_count = 3};
    ny_table_spec big = {"big", .key_count = 1, .hashes = &hash, .hash_count = t->seed % 2};
    assert_ok(query_create_table(engine, "FROM duck_big", client, big, &status));
    assert_ok(query_create_table(engine, "FROM duck_small", client, (ny_table_spec){"small", .key_count = 1}, &status));
    engine_run(t->fixture, "CREATE OR REPLACE TEMP TABLE duck_past AS FROM duck_big");
    t->past = ny_client_snapshot(client);
}

static void run_trial(engine_fixture *fixture, unsigned seed) {
    ny_status status;
    trial t = {fixture, seed, ny_random_seeded(seed), .id_end = FIRST_ROWS};
    create_tables(&t);
    compare_queries(&t);
    engine_flush(fixture, "big", false);
    engine_flush(fixture, "small", false);
    compare_queries(&t);
    change_rows(&t);
    compare_queries(&t);
    engine_flush(fixture, "big", false);
    change_rows(&t);
    compare_queries(&t);
    engine_flush(fixture, "big", true);
    compare_queries(&t);
    assert_true(t.queries_with_rows > t.queries / 2);
    assert_ok(ny_client_drop_table(fixture->client, "big", &status));
    assert_ok(ny_client_drop_table(fixture->client, "small", &status));
}

static void random_queries_agree_with_duckdb(void **state) {
    for (unsigned seed = 1; seed <= test_seeds(4); seed++) run_trial(*state, seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {engine_test(random_queries_agree_with_duckdb)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
