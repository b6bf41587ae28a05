/* YCSB's core workloads through Nyala's client, with every answer checked. A record is a key and ten fields of 100
 * bytes. Each field is written by one thread only, so it is known which of its versions a read may find. */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "base/random.h"
#include "rows.h"
#include "serve.h"

enum { FIELDS = 10, THREADS = FIELDS, COLUMNS = 1 + FIELDS, FIELD_BYTES = 100, KEY_BYTES = 20, PREFIX_BYTES = 4 };
enum { VERSION_DIGITS = 8, LOAD_BATCH_ROWS = 500, SCAN_ROWS_MAX = 100, OPERATIONS_PER_SCAN = 5 };
#define ZIPF_EXPONENT 0.99
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)
#define GATHER UINT64_C(0xf1de83e19937733d) /* Its inverse. */

typedef struct {
    char name;
    uint32_t reads, updates, inserts, scans; /* Percentages. The rest read a record and then update it. */
    bool favours_latest;
} workload;
static const workload workloads[] = {{'A', .reads = 50, .updates = 50},
                                     {'B', .reads = 95, .updates = 5},
                                     {'C', .reads = 100},
                                     {'F', .reads = 50},
                                     {'D', .reads = 95, .inserts = 5, .favours_latest = true},
                                     {'E', .scans = 95, .inserts = 5}};

/* What is known of a record. A field's version lies between the last that was acknowledged and the last that was sent.
 */
typedef struct {
    _Atomic uint32_t acknowledged[FIELDS], sent[FIELDS];
    atomic_bool is_stored;
} record;

static struct {
    ny_client *client;
    const ny_table *table;
    uint32_t column_ids[COLUMNS];
    record *records;
    uint32_t loaded_count;
    _Atomic uint32_t count;
    uint64_t *loaded_keys; /* Ascending. */
    double zeta;
} db;

static void put_hex(uint8_t *text, uint64_t number, size_t digits) {
    for (size_t i = digits; i-- > 0; number >>= 4) text[i] = (uint8_t) "0123456789abcdef"[number & 15];
}

static uint64_t read_hex(const uint8_t *text, size_t digits) {
    uint64_t number = 0;
    for (size_t i = 0; i < digits; i++) number = number << 4 | (uint64_t)((text[i] & 15) + (text[i] >> 6) * 9);
    return number;
}

static ny_value make_key(uint32_t number, uint8_t text[KEY_BYTES]) {
    memcpy(text, (uint8_t[]){'u', 's', 'e', 'r'}, PREFIX_BYTES);
    put_hex(text + PREFIX_BYTES, number * SCATTER, KEY_BYTES - PREFIX_BYTES);
    return (ny_value){.bytes = {text, KEY_BYTES}};
}

/* Its version, and then random characters that follow from it. */
static ny_value make_field(uint32_t number, uint32_t field, uint32_t version, uint8_t text[FIELD_BYTES + 8]) {
    ny_random random = ny_random_seeded(((uint64_t)number * FIELDS + field) << 24 ^ version);
    put_hex(text, version, VERSION_DIGITS);
    for (size_t at = VERSION_DIGITS; at < FIELD_BYTES; at += 8) {
        uint64_t characters = (ny_random_next(&random) & UINT64_C(0x3f3f3f3f3f3f3f3f)) + UINT64_C(0x3030303030303030);
        memcpy(text + at, &characters, sizeof characters);
    }
    return (ny_value){.bytes = {text, FIELD_BYTES}};
}

typedef struct {
    uint32_t field; /* The one that it updates. */
    ny_random random;
    ny_writer *writer;
    ny_batch_column columns[COLUMNS];
    const workload *work;
    bool is_zipfian;
    uint32_t operation_count;
    double *waits;
} worker;

static void start_worker(worker *self, uint32_t field) {
    *self = (worker){field, ny_random_seeded(field + 1), .writer = ny_writer_open(db.client, db.table, NULL, NULL)};
    for (uint32_t c = 0; c < COLUMNS; c++) self->columns[c].values.physical = NY_BYTES;
}

static void stop_worker(worker *self) {
    ny_writer_close(self->writer);
    for (uint32_t c = 0; c < COLUMNS; c++) ny_vector_free(&self->columns[c].values);
}

static void add_cell(worker *self, uint32_t at, uint32_t column, ny_value cell) {
    self->columns[at].id = db.column_ids[column];
    ny_vector_append_value(&self->columns[at].values, cell);
}

static void write_cells(worker *self, ny_op op, uint32_t column_count) {
    uint8_t ops[LOAD_BATCH_ROWS];
    ny_batch batch = {db.table->schema->version, self->columns[0].values.count, ops, column_count, self->columns, {0}};
    memset(ops, (int)op, batch.row_count);
    ny_write_summary summary;
    BENCH_TRY(ny_writer_send(self->writer, &batch, &bench_status));
    BENCH_TRY(ny_writer_wait(self->writer, &summary, &bench_status));
    BENCH_CHECK(summary.failed_rows == 0, "a row was refused");
    for (uint32_t c = 0; c < column_count; c++) ny_vector_clear(&self->columns[c].values);
}

static void insert(worker *self, uint32_t first, uint32_t count) {
    uint8_t text[FIELD_BYTES + 8];
    for (uint32_t number = first; number < first + count; number++) {
        add_cell(self, 0, 0, make_key(number, text));
        for (uint32_t field = 0; field < FIELDS; field++)
            add_cell(self, 1 + field, 1 + field, make_field(number, field, 0, text));
    }
    write_cells(self, NY_OP_INSERT, COLUMNS);
    for (uint32_t number = first; number < first + count; number++) db.records[number].is_stored = true;
}

static void update(worker *self, uint32_t number) {
    uint8_t text[FIELD_BYTES + 8];
    uint32_t version = ++db.records[number].sent[self->field];
    add_cell(self, 0, 0, make_key(number, text));
    add_cell(self, 1, 1 + self->field, make_field(number, self->field, version, text));
    write_cells(self, NY_OP_UPDATE, 2);
    db.records[number].acknowledged[self->field] = version;
}

/* `least` has the versions that were acknowledged before the read began. NULL stands for those that are now, when no
 * update runs. Returns the key's number. */
static uint64_t check_row(ny_rows rows, uint32_t row, const uint32_t *least) {
    uint8_t text[FIELD_BYTES + 8];
    ny_slice key = ny_vector_bytes(&rows.columns[0], row);
    uint64_t number = key.size == KEY_BYTES ? read_hex(key.data + PREFIX_BYTES, KEY_BYTES - PREFIX_BYTES) * GATHER : 0;
    BENCH_CHECK(number < db.count && ny_slice_equal(key, make_key((uint32_t)number, text).bytes), "a key is unknown");
    const record *known = &db.records[number];
    for (uint32_t field = 0; field < FIELDS; field++) {
        ny_slice cell = ny_vector_bytes(&rows.columns[1 + field], row);
        uint32_t version = cell.size == FIELD_BYTES ? (uint32_t)read_hex(cell.data, VERSION_DIGITS) : 0;
        BENCH_CHECK(version >= (least ? least[field] : known->acknowledged[field]) && version <= known->sent[field] &&
                        ny_slice_equal(cell, make_field((uint32_t)number, field, version, text).bytes),
                    "field %u of record %" PRIu64 " is wrong or stale", field, number);
    }
    return number;
}

typedef struct {
    ny_table_scan *scan;
    ny_table_reader *reader;
} reading;

/* With `rows_wanted`, in key order. */
static reading begin_reading(const ny_predicate *test, uint32_t rows_wanted) {
    ny_scan_spec spec = {.is_of_the_present = true,
                         .column_ids = db.column_ids,
                         .column_count = COLUMNS,
                         .predicates = test,
                         .predicate_count = test != NULL,
                         .ordered = rows_wanted > 0,
                         .rows_wanted = rows_wanted};
    ny_table_scan *scan = NULL;
    BENCH_TRY(ny_table_scan_open(db.client, db.table, &spec, &scan, &bench_status));
    return (reading){scan, ny_table_reader_open(scan)};
}

static bool read_next(reading from, ny_rows *rows) {
    BENCH_TRY(ny_table_reader_next(from.reader, rows, &bench_status));
    return rows->count > 0;
}

static void end_reading(reading from) {
    ny_table_reader_close(from.reader);
    ny_table_scan_close(from.scan);
}

static void read_record(uint32_t number) {
    uint8_t text[KEY_BYTES];
    uint32_t least[FIELDS];
    for (uint32_t field = 0; field < FIELDS; field++) least[field] = db.records[number].acknowledged[field];
    ny_bound key = {NY_INCLUSIVE, make_key(number, text)};
    reading from = begin_reading(&(ny_predicate){db.column_ids[0], NY_IN_RANGE, .lower = key, .upper = key}, 0);
    ny_rows rows;
    BENCH_CHECK(read_next(from, &rows) && rows.count == 1 && check_row(rows, 0, least) == number,
                "record %u is missing", number);
    end_reading(from);
}

static uint32_t loaded_keys_below(uint64_t key) {
    uint32_t low = 0;
    for (uint32_t high = db.loaded_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (db.loaded_keys[middle] < key) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* The keys must start at the given one, ascend, and leave out none that was loaded. */
static void scan_records(uint32_t number, uint32_t wanted) {
    uint8_t text[KEY_BYTES];
    ny_bound start = {NY_INCLUSIVE, make_key(number, text)};
    reading from = begin_reading(&(ny_predicate){db.column_ids[0], NY_IN_RANGE, .lower = start}, wanted);
    uint64_t previous = number * SCATTER;
    uint32_t count = 0, next_loaded = loaded_keys_below(previous);
    for (ny_rows rows; count < wanted && read_next(from, &rows);) {
        for (uint32_t row = 0; row < rows.count && count < wanted; row++, count++) {
            uint64_t found = check_row(rows, row, NULL), key = found * SCATTER;
            BENCH_CHECK((count ? key > previous : key == previous) &&
                            (found >= db.loaded_count || key == db.loaded_keys[next_loaded++]),
                        "the scan from record %u has a wrong key at row %u", number, count);
            previous = key;
        }
    }
    BENCH_CHECK(count == wanted || next_loaded == db.loaded_count, "the scan from record %u ends early", number);
    end_reading(from);
}

static void check_table(void) {
    reading from = begin_reading(NULL, 0);
    uint64_t count = 0, sum = 0;
    for (ny_rows rows; read_next(from, &rows); count += rows.count)
        for (uint32_t row = 0; row < rows.count; row++) sum += check_row(rows, row, NULL);
    BENCH_CHECK(count == db.count && sum == count * (count - 1) / 2, "the table lacks records, or repeats some");
    end_reading(from);
}

/* The generator of Gray and others, which YCSB uses. */
static uint32_t draw_rank(ny_random *random) {
    double chance = (double)(ny_random_next(random) >> 11) * 0x1p-53, second = 1 + pow(0.5, ZIPF_EXPONENT);
    if (chance * db.zeta < second) return chance * db.zeta >= 1;
    double eta = (1 - pow(2.0 / db.loaded_count, 1 - ZIPF_EXPONENT)) / (1 - second / db.zeta);
    return NY_MIN((uint32_t)(db.loaded_count * pow(eta * chance - eta + 1, 1 / (1 - ZIPF_EXPONENT))),
                  db.loaded_count - 1);
}

/* Keys are scattered, and so the popular ones are too. */
static uint32_t draw_record(worker *self) {
    for (;;) {
        uint32_t count = db.count;
        uint32_t rank = self->is_zipfian ? draw_rank(&self->random) : ny_random_below(&self->random, count);
        uint32_t number = self->work->favours_latest ? count - 1 - rank : rank;
        if (db.records[number].is_stored) return number;
    }
}

static void operate(worker *self, uint32_t number) {
    const workload *work = self->work;
    uint32_t chance = ny_random_below(&self->random, 100);
    if (chance < work->reads) {
        read_record(number);
    } else if ((chance -= work->reads) < work->updates) {
        update(self, number);
    } else if ((chance -= work->updates) < work->inserts) {
        insert(self, db.count++, 1);
    } else if (chance - work->inserts < work->scans) {
        scan_records(number, 1 + ny_random_below(&self->random, SCAN_ROWS_MAX));
    } else {
        read_record(number);
        update(self, number);
    }
}

static void *run_worker(void *context) {
    worker *self = context;
    for (uint32_t i = 0; i < self->operation_count; i++) {
        uint32_t number = draw_record(self);
        double start = bench_seconds();
        operate(self, number);
        self->waits[i] = bench_seconds() - start;
    }
    return NULL;
}

static int by_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int by_key(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void run_workload(worker workers[THREADS], const workload *work, bool is_zipfian, uint32_t operation_count) {
    uint32_t each = operation_count / THREADS / (work->scans ? OPERATIONS_PER_SCAN : 1) + 1, count = each * THREADS;
    double *waits = NY_NEW_ARRAY(double, count), start = bench_seconds();
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].work = work;
        workers[i].is_zipfian = is_zipfian;
        workers[i].operation_count = each;
        workers[i].waits = waits + i * each;
        BENCH_CHECK(pthread_create(&threads[i], NULL, run_worker, &workers[i]) == 0, "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++) BENCH_CHECK(pthread_join(threads[i], NULL) == 0, "cannot join a thread");
    double seconds = bench_seconds() - start;
    qsort(waits, count, sizeof *waits, by_seconds);
    char *name = ny_format("%c, %s", work->name, is_zipfian ? "zipfian" : "uniform");
    bench_reply(json_pack("{s:s, s:I, s:f, s:f}", "work", name, "count", (json_int_t)count, "wall", seconds, "p99",
                          waits[count - 1 - count / 100]));
    free(name);
    free(waits);
}

/* `names` has a letter for each workload to run. */
static void run_workloads(const char *names, uint32_t operation_count) {
    db.loaded_keys = NY_NEW_ARRAY(uint64_t, db.loaded_count);
    for (uint32_t number = 0; number < db.loaded_count; number++) {
        db.records[number].is_stored = true;
        db.loaded_keys[number] = number * SCATTER;
        db.zeta += pow(number + 1, -ZIPF_EXPONENT);
    }
    qsort(db.loaded_keys, db.loaded_count, sizeof *db.loaded_keys, by_key);
    check_table(); /* This also fills the server's cache. */
    worker workers[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) start_worker(&workers[i], i);
    for (size_t i = 0; i < 2 * NY_COUNT(workloads); i++)
        if (strchr(names, workloads[i / 2].name)) run_workload(workers, &workloads[i / 2], i % 2, operation_count);
    for (uint32_t i = 0; i < THREADS; i++) stop_worker(&workers[i]);
    check_table();
    free(db.loaded_keys);
}

static void load(void) {
    worker loader;
    start_worker(&loader, 0);
    for (uint32_t first = 0; first < db.loaded_count; first += LOAD_BATCH_ROWS)
        insert(&loader, first, NY_MIN(db.loaded_count - first, (uint32_t)LOAD_BATCH_ROWS));
    stop_worker(&loader);
}

int main(int argc, char **argv) {
    BENCH_CHECK(argc == 3 || argc == 5,
                "usage: bench_ycsb TARGET RECORDS [WORKLOADS OPERATIONS]; without them it loads");
    db.count = db.loaded_count = (uint32_t)strtoul(argv[2], NULL, 10);
    uint32_t operation_count = argc == 5 ? (uint32_t)strtoul(argv[4], NULL, 10) : 0;
    BENCH_CHECK(db.loaded_count > 2, "there must be at least 3 records");
    BENCH_TRY(ny_client_open(argv[1], &(ny_client_options){0}, &db.client, &bench_status));
    BENCH_TRY(ny_client_open_table(db.client, "usertable", &db.table, &bench_status));
    BENCH_CHECK(db.table->schema->column_count == COLUMNS, "usertable must have a key and %d fields", FIELDS);
    for (uint32_t c = 0; c < COLUMNS; c++) db.column_ids[c] = db.table->schema->columns[c].id;
    /* There is room even if every operation of the four runs that insert were to. */
    db.records = NY_NEW_ARRAY(record, db.loaded_count + 4 * ((size_t)operation_count + THREADS));
    if (argc == 3) load();
    else run_workloads(argv[3], operation_count);
    free(db.records);
    ny_table_release(db.table);
    ny_client_close(db.client);
    return EXIT_SUCCESS;
}
