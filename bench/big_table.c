/* The phases of big_table.py, a process each, on the table that it makes. Every event is a line of JSON.
 *
 * A row's cells follow from its number and from the round, or batch of upserts, that last wrote it. So the processes
 * whose memory is measured hold no model of the table. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/random.h"
#include "client/client.h"
#include "serve.h"

enum { BATCH_ROWS = 1000, NOTE_BYTES = 24, ROW_TOTAL = 1000000 };
enum { ID, SEEN, ACCOUNT, DEBIT, CREDIT, PRICE, NOTE, COLUMN_COUNT };

typedef struct {
    ny_client *client;
    const ny_table *table;
    uint32_t row_count;
    uint32_t column_ids[COLUMN_COUNT];
    double start;
    atomic_bool is_over;
} run;

static _Thread_local ny_status status;

static void require(ny_code code) {
    bench_require(code, &status);
}

static void expect(bool is_so, const char *fault) {
    if (!is_so) require(ny_fail(&status, NY_RUNTIME_ERROR, "%s", fault));
}

static void report(const run *r, const char *event, double began) {
    double now = bench_seconds();
    printf("{\"event\":\"%s\",\"at\":%.6f,\"seconds\":%.6f}\n", event, now - r->start, now - began);
}

/* Rows */

typedef struct {
    int64_t id[BATCH_ROWS], seen[BATCH_ROWS];
    int32_t account[BATCH_ROWS], debit[BATCH_ROWS], credit[BATCH_ROWS];
    double price[BATCH_ROWS];
    uint32_t note_offsets[BATCH_ROWS + 1];
    uint8_t notes[BATCH_ROWS * NOTE_BYTES];
    ny_vector columns[COLUMN_COUNT];
} cells;

/* The generator's mixing is a bijection, so keys are distinct. */
static int64_t key_of(uint32_t row) {
    return (int64_t)ny_random_next(&(ny_random){row});
}

static void fill_row(cells *out, uint32_t at, uint32_t row, uint32_t round) {
    static const char words[16][5] = {"paid", "sent", "held", "late", "void", "open", "card", "cash",
                                      "wire", "bank", "shop", "fuel", "rent", "food", "toll", "fare"};
    ny_random random = ny_random_seeded((uint64_t)round << 32 | row);
    out->id[at] = key_of(row);
    out->seen[at] = 1700000000000000 + (int64_t)round * 1000000000 + row;
    out->account[at] = (int32_t)ny_random_below(&random, 100000);
    out->debit[at] = (int32_t)ny_random_below(&random, ROW_TOTAL);
    out->credit[at] = ROW_TOTAL - out->debit[at];
    out->price[at] = ny_random_below(&random, 100000) / 100.0;
    uint64_t choices = ny_random_next(&random);
    for (size_t i = 0; i < NOTE_BYTES; i += 4, choices >>= 4)
        memcpy(out->notes + (size_t)at * NOTE_BYTES + i, words[choices & 15], 4);
    out->note_offsets[at + 1] = (at + 1) * NOTE_BYTES;
}

static cells *cells_create(const run *r) {
    cells *c = NY_NEW(cells);
    void *values[COLUMN_COUNT] = {c->id, c->seen, c->account, c->debit, c->credit, c->price, c->note_offsets};
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        c->columns[i] =
            (ny_vector){ny_type_physical(r->table->schema->columns[i].type), BATCH_ROWS, .values = values[i]};
    c->columns[NOTE].bytes = c->notes;
    return c;
}

static void draw_rows(uint32_t round, uint32_t row_count, uint32_t rows[BATCH_ROWS]) {
    ny_random random = ny_random_seeded(~(uint64_t)round);
    for (uint32_t i = 0; i < BATCH_ROWS; i++) rows[i] = ny_random_below(&random, row_count);
}

/* Of every cell. A sum of these does not depend on the order of the rows. */
static uint64_t fingerprint(const ny_vector *columns, uint32_t row) {
    uint64_t hash = ny_hash(ny_vector_bytes(&columns[NOTE], row));
    for (size_t i = 0; i < NOTE; i++) {
        size_t width = ny_physical_width(columns[i].physical);
        uint64_t bits = 0;
        memcpy(&bits, (const uint8_t *)columns[i].values + row * width, width);
        hash = ny_random_next(&(ny_random){hash ^ bits});
    }
    return hash;
}

/* Writes */

static void write_batch(const run *r, ny_writer *writer, const cells *rows, ny_op op, ny_write_summary *summary) {
    uint8_t ops[BATCH_ROWS];
    memset(ops, op, sizeof ops);
    ny_batch_column columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) columns[i] = (ny_batch_column){r->column_ids[i], NULL, rows->columns[i]};
    ny_batch batch = {r->table->schema->version, BATCH_ROWS, ops, COLUMN_COUNT, columns, {0}};
    double began = bench_seconds();
    require(ny_writer_send(writer, &batch, &status));
    require(ny_writer_wait(writer, summary, &status));
    report(r, "write", began);
}

static void load(const run *r) {
    cells *rows = cells_create(r);
    ny_writer *writer = ny_writer_open(r->client, r->table, NULL, NULL);
    ny_write_summary summary = {0};
    for (uint32_t first = 0; first < r->row_count; first += BATCH_ROWS) {
        for (uint32_t i = 0; i < BATCH_ROWS; i++) fill_row(rows, i, first + i, 0);
        write_batch(r, writer, rows, NY_OP_INSERT, &summary);
    }
    expect(summary.counts.inserted == r->row_count, "not every row was inserted");
    ny_writer_close(writer);
    free(rows);
}

/* The rounds after `done`, up to `last`, for as long as there is time. */
static void upsert(const run *r, uint32_t done, uint32_t last, double seconds) {
    cells *rows = cells_create(r);
    ny_writer *writer = ny_writer_open(r->client, r->table, NULL, NULL);
    ny_write_summary summary = {0};
    for (uint32_t round = done + 1; round <= last && bench_seconds() - r->start < seconds; round++) {
        uint32_t drawn[BATCH_ROWS];
        draw_rows(round, r->row_count, drawn);
        for (uint32_t i = 0; i < BATCH_ROWS; i++) fill_row(rows, i, drawn[i], round);
        write_batch(r, writer, rows, NY_OP_UPSERT, &summary);
        expect(summary.counts.updated == (uint64_t)(round - done) * BATCH_ROWS, "not every upsert replaced a row");
    }
    ny_writer_close(writer);
    free(rows);
}

/* Reads */

typedef uint64_t summing(const ny_rows *rows);

static uint64_t sum_totals(const ny_rows *rows) {
    const int32_t *debits = rows->columns[0].values, *credits = rows->columns[1].values;
    uint64_t sum = 0;
    for (uint32_t i = 0; i < rows->count; i++) sum += (uint64_t)(debits[i] + credits[i]);
    return sum;
}

static uint64_t sum_fingerprints(const ny_rows *rows) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < rows->count; i++) sum += fingerprint(rows->columns, i);
    return sum;
}

static uint64_t sum_keys(const ny_rows *rows) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < rows->count; i++) sum += ((const uint64_t *)rows->columns[ID].values)[i];
    return sum;
}

static uint64_t scan(const run *r, ny_scan_spec spec, summing *sum_of) {
    spec.snapshot = ny_client_snapshot(r->client);
    ny_table_scan *table_scan = NULL;
    require(ny_table_scan_open(r->client, r->table, &spec, &table_scan, &status));
    ny_table_reader *reader = ny_table_reader_open(table_scan);
    uint64_t sum = 0;
    for (;;) {
        ny_rows rows;
        require(ny_table_reader_next(reader, &rows, &status));
        if (rows.count == 0) break;
        sum += sum_of(&rows);
    }
    ny_table_reader_close(reader);
    ny_table_scan_close(table_scan);
    return sum;
}

static void scan_totals(const run *r) {
    double began = bench_seconds();
    uint64_t sum = scan(r, (ny_scan_spec){.column_ids = r->column_ids + DEBIT, .column_count = 2}, sum_totals);
    report(r, "scan", began);
    expect(sum == (uint64_t)r->row_count * ROW_TOTAL, "a scan did not see each row once");
}

static void *keep_scanning(void *context) {
    const run *r = context;
    while (!r->is_over) scan_totals(r);
    return NULL;
}

static void read_by_key(const run *r, uint32_t row) {
    ny_bound key = {NY_INCLUSIVE, {.integer = key_of(row)}};
    ny_predicate is_key = {.column_id = r->column_ids[ID], .kind = NY_IN_RANGE, .lower = key, .upper = key};
    ny_scan_spec spec = {
        .column_ids = r->column_ids, .column_count = COLUMN_COUNT, .predicates = &is_key, .predicate_count = 1};
    double began = bench_seconds();
    uint64_t sum = scan(r, spec, sum_keys);
    report(r, "read", began);
    expect(sum == (uint64_t)key_of(row), "a read by key did not give that row, once");
}

/* Plays the rounds on a plain array, and compares every cell. */
static void check(const run *r, uint32_t round_count) {
    uint32_t *rounds = NY_NEW_ARRAY(uint32_t, r->row_count), drawn[BATCH_ROWS];
    for (uint32_t round = 1; round <= round_count; round++) {
        draw_rows(round, r->row_count, drawn);
        for (size_t i = 0; i < BATCH_ROWS; i++) rounds[drawn[i]] = round;
    }
    cells *rows = cells_create(r);
    uint64_t wanted = 0;
    for (uint32_t row = 0; row < r->row_count; row++) {
        fill_row(rows, 0, row, rounds[row]);
        wanted += fingerprint(rows->columns, 0);
    }
    ny_scan_spec everything = {.column_ids = r->column_ids, .column_count = COLUMN_COUNT};
    expect(scan(r, everything, sum_fingerprints) == wanted, "the table does not hold what was written");
    free(rows);
    free(rounds);
}

/* Phases */

static void churn(run *r, uint32_t done, double seconds) {
    pthread_t scanner;
    expect(pthread_create(&scanner, NULL, keep_scanning, r) == 0, "no thread for the scans");
    upsert(r, done, UINT32_MAX - 1, seconds);
    r->is_over = true;
    pthread_join(scanner, NULL);
}

static void run_phase(run *r, const char *phase, uint32_t done, uint32_t amount) {
    if (strcmp(phase, "load") == 0) {
        load(r);
    } else if (strcmp(phase, "churn") == 0) {
        churn(r, done, amount);
    } else if (strcmp(phase, "crash") == 0) {
        upsert(r, done, done + amount, 1e9);
        _exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE); /* Nothing is closed or flushed, as in a kill. */
    } else if (strcmp(phase, "read") == 0) {
        ny_random random = ny_random_seeded(amount);
        for (uint32_t i = 0; i < amount; i++) read_by_key(r, ny_random_below(&random, r->row_count));
    } else if (strcmp(phase, "scan") == 0) {
        scan_totals(r);
    } else {
        expect(strcmp(phase, "check") == 0, "there is no such phase");
        check(r, done);
    }
}

static uint64_t bytes_written(void) {
    char text[256] = {0};
    FILE *file = fopen("/proc/self/io", "r");
    expect(file && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0, "/proc/self/io cannot be read");
    const char *count = strstr(text, "wchar:");
    expect(count, "/proc/self/io has no wchar");
    return count ? strtoull(count + strlen("wchar:"), NULL, 10) : 0;
}

int main(int argc, char **argv) {
    expect(argc == 7, "usage: bench_big_table DIRECTORY MEMORY_BYTES ROWS PHASE ROUNDS_DONE AMOUNT");
    run r = {.row_count = (uint32_t)strtoul(argv[3], NULL, 10), .start = bench_seconds()};
    expect(r.row_count > 0 && r.row_count % BATCH_ROWS == 0, "the rows must be whole batches");
    ny_client_options options = {.memory_limit_bytes = strtoull(argv[2], NULL, 10)};
    require(ny_client_open(argv[1], &options, &r.client, &status));
    require(ny_client_open_table(r.client, "ledger", &r.table, &status));
    expect(r.table->schema->column_count == COLUMN_COUNT, "the table has other columns");
    for (size_t i = 0; i < COLUMN_COUNT; i++) r.column_ids[i] = r.table->schema->columns[i].id;
    run_phase(&r, argv[4], (uint32_t)strtoul(argv[5], NULL, 10), (uint32_t)strtoul(argv[6], NULL, 10));
    ny_table_stats stats;
    require(ny_client_table_stats(r.client, r.table, &stats, &status));
    ny_table_release(r.table);
    ny_client_close(r.client);
    bench_reply(json_pack("{s:s, s:I, s:I, s:I}", "event", "end", "written_bytes", (json_int_t)bytes_written(),
                          "disk_bytes", (json_int_t)stats.disk_bytes, "history_bytes",
                          (json_int_t)stats.history_bytes));
    return EXIT_SUCCESS;
}
