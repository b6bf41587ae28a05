/* Connections, writes, scans, reads by key and changes, through nyala.h. Nothing here starts the query engine, so TSan
 * can follow it. */
#include "library/fixture.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMES(...) ((const char *[]){__VA_ARGS__, NULL})
#define INTEGER(number)                                                                                                \
    { .kind = NYALA_INTEGER, .integer = (number) }
#define TEXT(text)                                                                                                     \
    { .kind = NYALA_TEXT, .data = (text), .size = sizeof(text) - 1 }

static struct ArrowArrayStream scan(nyala_connection *db, const nyala_read_options *options) {
    struct ArrowArrayStream rows;
    assert_works(nyala_scan(db, "t", options, &rows, &failure));
    return rows;
}

static void assert_table(nyala_connection *db, named_rows wanted) {
    struct ArrowArrayStream rows = scan(db, NULL);
    assert_named_rows(&rows, wanted);
}

static void misuse_is_an_error(void **state) {
    fixture *self = *state;
    struct ArrowArrayStream rows;
    nyala_connection *db = nyala_new();
    assert_fails(run(NULL, "SELECT 1"), NYALA_INVALID, "connection is NULL");
    assert_fails(run(db, "SELECT 1"), NYALA_WRONG_STATE, "not open");
    assert_fails(write_rows(db, NYALA_INSERT, (named_rows){.count = 1}, NULL), NYALA_WRONG_STATE, "not open");
    assert_fails(nyala_set_option(db, "colour", "red", &failure), NYALA_INVALID, "'colour': there is none");
    assert_fails(nyala_set_option(db, "memory_limit", "1MiB", &failure), NYALA_INVALID, "at least 128MiB");
    assert_fails(nyala_set_option(db, "create", "yes", &failure), NYALA_INVALID, "true or false");
    assert_fails(nyala_set_option(db, "write_timeout_ms", "-1", &failure), NYALA_INVALID, "milliseconds");
    assert_fails(nyala_set_option(db, "as_of", "12 noon", &failure), NYALA_INVALID, "not a time");
    assert_fails(nyala_open(db, "http://localhost", &failure), NYALA_INVALID, "unknown kind of target");
    assert_works(nyala_set_option(db, "create", "false", &failure));
    char *missing = ny_format("%s/missing", self->folder);
    assert_fails(nyala_open(db, missing, &failure), NYALA_NOT_FOUND, missing);
    free(missing);
    assert_works(nyala_open(db, self->path, &failure));
    assert_fails(nyala_open(db, self->path, &failure), NYALA_WRONG_STATE, "already open");
    assert_int_equal(nyala_scan(db, "t", NULL, &rows, NULL), NYALA_NOT_FOUND);
    assert_null(rows.release);
    assert_works(run(db, CREATE_T));
    assert_fails(nyala_scan(db, "t", NULL, NULL, &failure), NYALA_INVALID, "place for the stream");
    assert_fails(nyala_scan(db, "t", &(nyala_read_options){.reserved = {1}}, &rows, &failure), NYALA_NOT_SUPPORTED,
                 "later");
    assert_fails(nyala_write(db, "t", NYALA_INSERT, NULL, NULL, &failure), NYALA_INVALID, "missing or released");
    assert_fails(write_rows(db, (nyala_operation)9, (named_rows){.count = 1}, NULL), NYALA_INVALID, "not an operation");
    nyala_close(db);
    nyala_close(nyala_new());
    nyala_close(NULL);
}

static void rows_survive_however_the_stream_is_cut(void **state) {
    fixture *self = *state;
    assert_works(run(self->db, CREATE_T " PARTITION BY HASH (id) PARTITIONS 3"));
    static const named_rows cases[] = {
        {.count = 0},
        {.count = 40, .padding = 900000, .prefix = "long"},
        {.count = 1000, .array_rows = 7, .prefix = "tiny"},
        {.count = 100001, .array_rows = 50000, .prefix = "é"},
        {.count = 300000},
    };
    int64_t before = 0;
    for (size_t i = 0; i < NY_COUNT(cases); before = cases[i++].count) {
        nyala_counts counts;
        assert_works(write_rows(self->db, NYALA_UPSERT, cases[i], &counts));
        assert_int_equal(counts.updated, before);
        assert_int_equal(counts.inserted, cases[i].count - before);
        assert_table(self->db, cases[i]);
    }
    nyala_close(self->db);
    self->db = connect_to(self->path);
    assert_table(self->db, cases[NY_COUNT(cases) - 1]);

    struct ArrowArray array;
    struct ArrowArrayStream abandoned = scan(self->db, NULL);
    assert_int_equal(abandoned.get_next(&abandoned, &array), 0);
    nyala_interrupt(self->db);
    struct ArrowArray never;
    assert_int_equal(abandoned.get_next(&abandoned, &never), ECANCELED);
    nyala_clear_interrupt(self->db);
    assert_fails(nyala_stream_error(&abandoned, &failure), NYALA_INTERRUPTED, "interrupted");
    array.release(&array);
    abandoned.release(&abandoned);
}

static void a_fault_in_the_stream_writes_nothing(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    assert_works(run(db, CREATE_T));
    named_rows rows = {.count = 90000, .array_rows = 40000, .broken_id = 89998};
    assert_fails(write_rows(db, NYALA_INSERT, rows, NULL), NYALA_BAD_VALUE,
                 "nothing was written to t: row 89999, value for 'name'");
    rows.failing_from = 80000;
    assert_fails(write_rows(db, NYALA_INSERT, rows, NULL), NYALA_FAILED, "the tape snapped");
    assert_int_equal(count_rows(db, "t"), 0);

    static const struct {
        const char *columns;
        nyala_code code;
        const char *message;
    } cases[] = {
        {"id TINYINT PRIMARY KEY, name STRING", NYALA_BAD_VALUE, "row 129, value for 'id': 128 is out of range"},
        {"id INT PRIMARY KEY, name STRING NOT NULL", NYALA_CONSTRAINT, "row 8, with id = 7: NULL"},
        {"id INT PRIMARY KEY", NYALA_NOT_FOUND, "no column 'name'"},
        {"k INT PRIMARY KEY, id INT, name STRING", NYALA_INVALID, "'k', which is in the primary key"},
        {"id INT PRIMARY KEY, name STRING, n INT NOT NULL", NYALA_INVALID, "'n', which is NOT NULL"},
        {"id INT NON UNIQUE PRIMARY KEY, name STRING", NYALA_NOT_SUPPORTED, "unique primary key"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        char *sql = ny_format("DROP TABLE t; CREATE TABLE t (%s)", cases[i].columns);
        assert_works(run(db, sql));
        free(sql);
        assert_fails(write_rows(db, NYALA_UPSERT, (named_rows){.count = 200}, NULL), cases[i].code, cases[i].message);
        assert_int_equal(count_rows(db, "t"), 0);
    }
}

static void each_operation_counts_what_it_did(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    assert_works(run(db, CREATE_T));
    static const struct {
        nyala_operation operation;
        int64_t first, count;
        nyala_counts counts;
        const char *refusal;
    } steps[] = {
        {NYALA_INSERT, 5, 5, {.inserted = 5}, NULL},
        {NYALA_INSERT,
         3,
         4,
         {.inserted = 2, .failed = 2},
         "refused 2 of 4 rows, and wrote 2: row 3, with id = 5: key already"},
        {NYALA_INSERT_IGNORE, 2, 3, {.inserted = 1, .ignored = 2}, NULL},
        {NYALA_UPDATE, 9, 2, {.updated = 1, .failed = 1}, "row 2, with id = 10: key not found"},
        {NYALA_UPDATE_IGNORE, 0, 4, {.updated = 2, .ignored = 2}, NULL},
        {NYALA_DELETE, 1, 2, {.deleted = 1, .failed = 1}, "row 1, with id = 1: key not found"},
        {NYALA_DELETE_IGNORE, 8, 5, {.deleted = 2, .ignored = 3}, NULL},
    };
    for (size_t i = 0; i < NY_COUNT(steps); i++) {
        nyala_counts counts;
        named_rows rows = {.first = steps[i].first, .count = steps[i].count, .array_rows = (int64_t)i % 2 * 2};
        assert_fails(write_rows(db, steps[i].operation, rows, &counts), steps[i].refusal ? NYALA_CONSTRAINT : NYALA_OK,
                     steps[i].refusal ? steps[i].refusal : "");
        assert_memory_equal(&counts, &steps[i].counts, sizeof counts);
    }
    assert_table(db, (named_rows){.first = 3, .count = 5});
}

static void a_table_is_made_from_a_schema(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    struct ArrowSchema fields[] = {field_of("a \"b\"", "C"),  field_of("at", "tsn:Europe/Paris"),
                                   field_of("K", "vu"),       field_of("price", "d:9,2"),
                                   field_of("naive", "tss:"), field_of("span", "tDs")};
    struct ArrowSchema *children[NY_COUNT(fields)], schema = field_of("", "+s"), described;
    for (size_t i = 0; i < NY_COUNT(fields); i++) children[i] = &fields[i];
    fields[3].flags = 0;
    schema.children = children;
    schema.n_children = NY_COUNT(fields);
    assert_fails(nyala_create_table(db, "t", &schema, NAMES("k"), NULL, &failure), NYALA_NOT_SUPPORTED,
                 "'span': it is a duration");
    schema.n_children--;
    assert_fails(nyala_create_table(db, "t", &schema, NAMES("id"), NULL, &failure), NYALA_NOT_FOUND, "not a field");
    assert_works(run(db, "CREATE DATABASE shop; USE shop"));
    assert_works(
        nyala_create_table(db, "t", &schema, NAMES("k", "at"), "PARTITION BY HASH (k) PARTITIONS 2", &failure));
    assert_fails(nyala_create_table(db, "T", &schema, NAMES("k"), NULL, &failure), NYALA_ALREADY_EXISTS, "exists");
    size_t key_count;
    assert_works(nyala_describe_table(db, "shop.t", &described, &key_count, &failure));
    assert_string_equal(formats_of(&described), "K:u! at:tsu:Europe/Paris! a \"b\":s price:d:9,2! naive:tsu:");
    assert_int_equal(key_count, 2);
    assert_works(nyala_describe_table(db, "t$changes", &described, NULL, &failure));
    assert_non_null(strstr(formats_of(&described), "at:tsu:Europe/Paris! _ts:l! _op:c!"));

    schema.n_children = 1;
    assert_works(nyala_create_table(db, "default.keyless", &schema, NULL, NULL, &failure));
    assert_works(nyala_describe_table(db, "default.keyless", &described, NULL, &failure));
    assert_string_equal(formats_of(&described), "auto_incrementing_id:l! a \"b\":s");
    fields[0].format = "tsu:x' DEFAULT '";
    assert_fails(nyala_create_table(db, "u", &schema, NULL, NULL, &failure), NYALA_INVALID, "is not a time zone");
}

static void keys_are_read_in_their_order(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    assert_works(run(db, "CREATE TABLE t (name STRING, id INT, n INT DEFAULT 4, PRIMARY KEY (name, id))"
                         " PARTITION BY HASH (id) PARTITIONS 2"));
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 7}, NULL));
    struct ArrowArrayStream rows;
    const nyala_value keys[] = {TEXT("n5"), INTEGER(5), TEXT("n1"), INTEGER(2),
                                TEXT("n1"), TEXT("1"),  TEXT("n5"), INTEGER(5)};
    assert_works(
        nyala_get(db, "t", keys, NY_COUNT(keys), &(nyala_read_options){.columns = NAMES("N", "id")}, &rows, &failure));
    assert_string_equal(text_of(&rows), "4 5\n4 1\n4 5\n");
    assert_works(nyala_get(db, "t", NULL, 0, NULL, &rows, &failure));
    assert_int_equal(count_of(&rows), 0);
    assert_fails(nyala_get(db, "t", keys, 3, NULL, &rows, &failure), NYALA_INVALID, "has 2 values, but 3");
    assert_fails(nyala_get(db, "t", keys + 1, 2, NULL, &rows, &failure), NYALA_BAD_VALUE, "key 1, value for 'id'");
    assert_fails(nyala_get(db, "t", (nyala_value[2]){0}, 2, NULL, &rows, &failure), NYALA_BAD_VALUE, "no key is NULL");
    assert_fails(nyala_get(db, "t", keys, 2, &(nyala_read_options){.columns = NAMES("x")}, &rows, &failure),
                 NYALA_NOT_FOUND, "no column 'x'");
}

static struct ArrowArrayStream open_changes(nyala_connection *db, nyala_changes_options options) {
    struct ArrowArrayStream rows;
    assert_works(nyala_changes(db, "t", &options, &rows, &failure));
    return rows;
}

static const char *changes_text(nyala_connection *db, nyala_changes_options options) {
    struct ArrowArrayStream rows = open_changes(db, options);
    return text_of(&rows);
}

/* Reads one array, and gives its length and the cursor after it. */
static int64_t step(struct ArrowArrayStream *rows, char cursor[static 256]) {
    struct ArrowArray array;
    assert_int_equal(rows->get_next(rows, &array), 0);
    int64_t length = array.release ? array.length : -1;
    if (array.release) array.release(&array);
    (void)snprintf(cursor, 256, "%s", nyala_changes_cursor(rows));
    return length;
}

static void changes_go_on_from_a_cursor_or_a_consumer(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    char cursor[256];
    const nyala_changes_options mirror = {.consumer = "mirror"};
    assert_works(run(db, CREATE_T));
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 2}, NULL));
    struct ArrowArrayStream rows = open_changes(db, mirror);
    assert_int_equal(step(&rows, cursor), 2);
    rows.release(&rows);
    assert_string_equal(changes_text(db, mirror), "0 0 n0\n1 0 n1\n"); /* The next was never asked for. */
    assert_string_equal(changes_text(db, mirror), "");

    assert_works(write_rows(db, NYALA_UPSERT, (named_rows){.first = 1, .count = 2, .prefix = "m"}, NULL));
    assert_works(write_rows(db, NYALA_DELETE, (named_rows){.count = 1}, NULL));
    const char *later = "0 3 n0\n1 1 n1\n1 2 m1\n2 0 m2\n";
    assert_string_equal(changes_text(db, (nyala_changes_options){.from = cursor}), later);
    assert_string_equal(changes_text(db, mirror), later);
    assert_string_equal(changes_text(db, (nyala_changes_options){.from = "now"}), "");
    assert_string_equal(changes_text(db, (nyala_changes_options){.from = "0", .to = "2001-01-01"}), "");
    assert_fails(nyala_changes(db, "t", &(nyala_changes_options){.from = "c1-x"}, &rows, &failure), NYALA_INVALID,
                 "cursor");
    assert_fails(nyala_changes(db, "t", &(nyala_changes_options){.follow = 1}, &rows, &failure), NYALA_INVALID,
                 "needs a server");

    rows = open_changes(db, (nyala_changes_options){.from = cursor});
    assert_works(run(db, "ALTER TABLE t ADD COLUMN n INT DEFAULT 9"));
    assert_int_equal(step(&rows, cursor), 4); /* It was opened before. */
    rows.release(&rows);
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.first = 5, .count = 1}, NULL));
    assert_string_equal(changes_text(db, (nyala_changes_options){.from = cursor}), "5 0 n5 9\n");
}

static void a_cursor_within_a_large_window_loses_and_repeats_nothing(void **state) {
    nyala_connection *db = ((fixture *)*state)->db;
    char cursor[256];
    assert_works(run(db, CREATE_T));
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 140000}, NULL));
    struct ArrowArrayStream rows = open_changes(db, (nyala_changes_options){0});
    int64_t first = step(&rows, cursor);
    assert_in_range(first, 1, 139999);
    rows.release(&rows);
    rows = open_changes(db, (nyala_changes_options){.from = cursor});
    assert_int_equal(first + count_of(&rows), 140000);
}

static void the_past_and_transactions_read_one_snapshot(void **state) {
    fixture *self = *state;
    nyala_connection *db = self->db, *other = connect_to(self->path), *past = nyala_new();
    assert_works(run(db, CREATE_T));
    assert_works(write_rows(db, NYALA_INSERT, (named_rows){.count = 2}, NULL));
    assert_works(run(db, "BEGIN"));
    assert_int_equal(count_rows(db, "t"), 2);
    assert_works(write_rows(other, NYALA_INSERT, (named_rows){.first = 2, .count = 1}, NULL));
    assert_int_equal(count_rows(db, "t"), 2);
    assert_int_equal(nyala_get_transaction_state(db), NYALA_IN_TRANSACTION);
    struct ArrowArrayStream rows;
    assert_fails(nyala_scan(db, "u", NULL, &rows, &failure), NYALA_NOT_FOUND, "does not exist");
    assert_int_equal(nyala_get_transaction_state(db), NYALA_IN_FAILED_TRANSACTION);
    assert_fails(nyala_scan(db, "t", NULL, &rows, &failure), NYALA_WRONG_STATE, "ROLLBACK");
    assert_works(run(db, "ROLLBACK"));
    assert_int_equal(count_rows(db, "t"), 3);

    struct ArrowArray array;
    rows = open_changes(db, (nyala_changes_options){.from = "0"});
    assert_int_equal(rows.get_next(&rows, &array), 0);
    char *third = ny_format("%lld", (long long)((const int64_t *)array.children[1]->buffers[1])[2]);
    array.release(&array);
    rows.release(&rows);
    rows = scan(db, &(nyala_read_options){.as_of = third});
    assert_int_equal(count_of(&rows), 2);
    assert_works(nyala_set_option(past, "as_of", third, &failure));
    assert_works(nyala_open(past, self->path, &failure));
    assert_int_equal(count_rows(past, "t"), 2);
    assert_fails(write_rows(past, NYALA_DELETE, (named_rows){.count = 1}, NULL), NYALA_WRONG_STATE, "cannot write");
    free(third);
    nyala_close(past);
    nyala_close(other);
}

static void streams_and_arrays_outlive_their_connection(void **state) {
    fixture *self = *state;
    assert_works(run(self->db, CREATE_T));
    assert_works(write_rows(self->db, NYALA_INSERT, (named_rows){.first = 42, .count = 1}, NULL));
    struct ArrowArrayStream unread = scan(self->db, NULL), read = scan(self->db, NULL);
    struct ArrowArray array, none;
    assert_int_equal(read.get_next(&read, &array), 0);
    nyala_close(self->db);
    self->db = connect_to(self->path);
    assert_int_equal(unread.get_next(&unread, &none), EINVAL);
    assert_fails(nyala_stream_error(&unread, &failure), NYALA_WRONG_STATE, "has been closed");
    struct ArrowSchema schema;
    assert_int_equal(unread.get_schema(&unread, &schema), 0);
    assert_string_equal(formats_of(&schema), "id:l! name:u");
    unread.release(&unread);
    read.release(&read);
    struct ArrowArray moved = *array.children[0];
    array.children[0]->release = NULL;
    array.release(&array);
    assert_int_equal(*(const int64_t *)moved.buffers[1], 42);
    moved.release(&moved);
}

static void the_child_of_a_fork_is_refused_and_harms_nothing(void **state) {
    fixture *self = *state;
    assert_works(run(self->db, CREATE_T));
    pid_t child = fork();
    if (child == 0) {
        nyala_connection *own = nyala_new();
        bool is_refused = run(self->db, "DROP TABLE t") == NYALA_WRONG_STATE && strstr(failure.message, "fork") &&
                          nyala_open(own, self->path, NULL) == NYALA_UNAVAILABLE;
        nyala_close(self->db);
        _exit(is_refused ? 0 : 1);
    }
    int ending = -1;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    assert_works(write_rows(self->db, NYALA_INSERT, (named_rows){.count = 1}, NULL));
}

enum { THREAD_COUNT = 4, ROUND_COUNT = 10, ROUND_ROWS = 100 };

typedef struct {
    const fixture *shared;
    int64_t number;
    pthread_t thread;
} worker;

/* Half of the workers share the fixture's connection. Each writes rows, and copies the table onto itself. */
static void *work(void *context) {
    const worker *self = context;
    for (int64_t round = 0; round < ROUND_COUNT; round++) {
        nyala_connection *db = self->number % 2 ? self->shared->db : connect_to(self->shared->path);
        named_rows rows = {.first = (self->number * ROUND_COUNT + round) * ROUND_ROWS, .count = ROUND_ROWS};
        assert_works(write_rows(db, NYALA_INSERT, rows, NULL));
        struct ArrowArrayStream all = scan(db, NULL);
        assert_works(nyala_write(db, "t", NYALA_UPSERT, &all, NULL, &failure));
        if (db != self->shared->db) nyala_close(db);
    }
    return NULL;
}

static void *read_until_refused(void *context) {
    struct ArrowArrayStream *rows = context;
    struct ArrowArray array;
    while (rows->get_next(rows, &array) == 0 && array.release) array.release(&array);
    rows->release(rows);
    return NULL;
}

static void threads_share_connections_and_directories(void **state) {
    fixture *self = *state;
    assert_works(run(self->db, CREATE_T));
    worker workers[THREAD_COUNT];
    for (int64_t i = 0; i < THREAD_COUNT; i++) {
        workers[i] = (worker){.shared = self, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < THREAD_COUNT; i++) assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    assert_table(self->db, (named_rows){.count = (int64_t)THREAD_COUNT * ROUND_COUNT * ROUND_ROWS});

    for (int round = 0; round < 20; round++) {
        nyala_connection *db = connect_to(self->path);
        struct ArrowArrayStream rows = scan(db, NULL);
        pthread_t reader;
        assert_int_equal(pthread_create(&reader, NULL, read_until_refused, &rows), 0);
        (void)usleep((useconds_t)round * 10);
        nyala_close(db);
        assert_int_equal(pthread_join(reader, NULL), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(misuse_is_an_error),
        FIXTURE_TEST(rows_survive_however_the_stream_is_cut),
        FIXTURE_TEST(a_fault_in_the_stream_writes_nothing),
        FIXTURE_TEST(each_operation_counts_what_it_did),
        FIXTURE_TEST(a_table_is_made_from_a_schema),
        FIXTURE_TEST(keys_are_read_in_their_order),
        FIXTURE_TEST(changes_go_on_from_a_cursor_or_a_consumer),
        FIXTURE_TEST(a_cursor_within_a_large_window_loses_and_repeats_nothing),
        FIXTURE_TEST(the_past_and_transactions_read_one_snapshot),
        FIXTURE_TEST(streams_and_arrays_outlive_their_connection),
        FIXTURE_TEST(the_child_of_a_fork_is_refused_and_harms_nothing),
        FIXTURE_TEST(threads_share_connections_and_directories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
