/* Inserts all of lineitem's rows in random order, waiting for each batch to be durable, and reads rows by key. */
#include "base/random.h"
#include "rows.h"
#include "serve.h"

enum { BATCH_ROWS = 1000, SEED = 1, ROWS_PER_READ = 6 };

typedef struct {
    ny_client *client;
    const ny_table *table;
    uint32_t column_count;
    uint32_t *column_ids;
} database;

static database open_database(const char *target) {
    database db = {0};
    BENCH_TRY(ny_client_open(target, &(ny_client_options){0}, &db.client, &bench_status));
    BENCH_TRY(ny_client_open_table(db.client, "lineitem", &db.table, &bench_status));
    db.column_count = db.table->schema->column_count;
    db.column_ids = NY_NEW_ARRAY(uint32_t, db.column_count);
    for (uint32_t c = 0; c < db.column_count; c++) db.column_ids[c] = db.table->schema->columns[c].id;
    return db;
}

static void close_database(database db) {
    free(db.column_ids);
    ny_table_release(db.table);
    ny_client_close(db.client);
}

static void free_columns(ny_vector *columns, uint32_t count) {
    for (uint32_t c = 0; c < count; c++) ny_vector_free(&columns[c]);
    free(columns);
}

static ny_vector *read_all(database db) {
    ny_vector *columns = NY_NEW_ARRAY(ny_vector, db.column_count);
    for (uint32_t c = 0; c < db.column_count; c++)
        columns[c].physical = ny_type_physical(db.table->schema->columns[c].type);
    ny_scan_spec spec = {.is_of_the_present = true, .column_ids = db.column_ids, .column_count = db.column_count};
    ny_table_scan *scan = NULL;
    BENCH_TRY(ny_table_scan_open(db.client, db.table, &spec, &scan, &bench_status));
    ny_table_reader *reader = ny_table_reader_open(scan);
    for (;;) {
        ny_rows rows;
        BENCH_TRY(ny_table_reader_next(reader, &rows, &bench_status));
        if (rows.count == 0) break;
        for (uint32_t c = 0; c < db.column_count; c++)
            ny_vector_append_range(&columns[c], &rows.columns[c], 0, rows.count);
    }
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return columns;
}

static void shuffle(ny_vector *columns, uint32_t column_count) {
    uint32_t count = columns[0].count, *order = NY_NEW_ARRAY(uint32_t, count);
    ny_random random = ny_random_seeded(SEED);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = ny_random_below(&random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (uint32_t c = 0; c < column_count; c++) {
        ny_vector shuffled = {.physical = columns[c].physical};
        ny_vector_append_rows(&shuffled, &columns[c], order, count);
        ny_vector_free(&columns[c]);
        columns[c] = shuffled;
    }
    free(order);
}

static void insert_all(database db, const ny_vector *columns) {
    uint8_t ops[BATCH_ROWS];
    memset(ops, NY_OP_INSERT, sizeof ops);
    ny_batch batch = {.schema_version = db.table->schema->version,
                      .ops = ops,
                      .column_count = db.column_count,
                      .columns = NY_NEW_ARRAY(ny_batch_column, db.column_count)};
    ny_writer *writer = ny_writer_open(db.client, db.table, NULL, NULL);
    ny_write_summary summary = {0};
    for (uint32_t first = 0; first < columns[0].count; first += batch.row_count) {
        batch.row_count = NY_MIN(columns[0].count - first, (uint32_t)BATCH_ROWS);
        for (uint32_t c = 0; c < db.column_count; c++)
            batch.columns[c] =
                (ny_batch_column){db.column_ids[c], .values = ny_vector_view(&columns[c], first, batch.row_count)};
        BENCH_TRY(ny_writer_send(writer, &batch, &bench_status));
        BENCH_TRY(ny_writer_wait(writer, &summary, &bench_status));
    }
    BENCH_CHECK(summary.counts.inserted == columns[0].count, "not every row was inserted");
    ny_writer_close(writer);
    free(batch.columns);
}

static bool is_row(ny_rows rows, const ny_vector *columns, uint32_t column_count, uint32_t row) {
    bool is_same = rows.count == 1;
    for (uint32_t c = 0; is_same && c < column_count; c++)
        is_same = ny_value_identical(columns[c].physical, ny_vector_get(&rows.columns[c], 0),
                                     ny_vector_get(&columns[c], row));
    return is_same;
}

/* The rows are shuffled, so the keys of the first ones are random. */
static void read_by_key(database db, const ny_vector *columns, uint32_t read_count) {
    uint32_t key_count = db.table->schema->key_count;
    ny_predicate *key = NY_NEW_ARRAY(ny_predicate, key_count);
    ny_scan_spec spec = {.is_of_the_present = true,
                         .column_ids = db.column_ids,
                         .column_count = db.column_count,
                         .predicates = key,
                         .predicate_count = key_count};
    for (uint32_t row = 0; row < read_count; row++) {
        for (uint32_t c = 0; c < key_count; c++) {
            ny_bound cell = {NY_INCLUSIVE, ny_vector_get(&columns[c], row)};
            key[c] = (ny_predicate){db.column_ids[c], NY_IN_RANGE, .lower = cell, .upper = cell};
        }
        ny_table_scan *scan = NULL;
        BENCH_TRY(ny_table_scan_open(db.client, db.table, &spec, &scan, &bench_status));
        ny_table_reader *reader = ny_table_reader_open(scan);
        ny_rows rows;
        BENCH_TRY(ny_table_reader_next(reader, &rows, &bench_status));
        BENCH_CHECK(is_row(rows, columns, db.column_count, row), "a read by key gave a wrong answer");
        ny_table_reader_close(reader);
        ny_table_scan_close(scan);
    }
    free(key);
}

int main(int argc, char **argv) {
    BENCH_CHECK(argc == 3, "usage: bench_keys FULL_DIRECTORY EMPTY_TARGET");
    database db = open_database(argv[1]);
    ny_vector *columns = read_all(db);
    uint32_t column_count = db.column_count, key_count = db.table->schema->key_count;
    close_database(db);
    shuffle(columns, column_count);

    db = open_database(argv[2]);
    double start = bench_seconds();
    insert_all(db, columns);
    close_database(db);
    double insert_seconds = bench_seconds() - start;

    db = open_database(argv[2]);
    BENCH_TRY(ny_client_compact(db.client, db.table, &bench_status));
    free_columns(read_all(db), column_count); /* Fills the cache. */
    uint32_t row_count = columns[0].count, read_count = row_count / ROWS_PER_READ;
    start = bench_seconds();
    read_by_key(db, columns, read_count);
    double read_seconds = bench_seconds() - start;
    close_database(db);

    bench_reply(json_pack("{s:f, s:f, s:I, s:I, s:f, s:f}", "insert_seconds", insert_seconds, "read_seconds",
                          read_seconds, "rows", (json_int_t)row_count, "reads", (json_int_t)read_count, "key_bytes",
                          bench_mean_bytes(columns, key_count), "value_bytes",
                          bench_mean_bytes(columns + key_count, column_count - key_count)));
    free_columns(columns, column_count);
    return EXIT_SUCCESS;
}
