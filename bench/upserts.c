/* Overwrites random rows of lineitem, as many times as it has rows, waiting for each batch to be durable. */
#include "base/random.h"
#include "rows.h"
#include "serve.h"

enum { BATCH_ROWS = 1000, DONOR_ROWS = 100000, SEED = 1 };
#define WITNESS_COLUMN "l_partkey" /* Its sum shows that the last write to each key won. */

/* Every key of the table and every cell of the witness; of the other columns, the first DONOR_ROWS cells. */
typedef struct {
    const ny_schema *schema;
    uint32_t witness;
    ny_vector *columns;
} workload;

static workload read_workload(ny_client *client, const ny_table *table) {
    const ny_schema *schema = table->schema;
    int witness = ny_schema_find_name(schema, WITNESS_COLUMN);
    if (witness < 0 || schema->columns[witness].type.kind != NY_INT64)
        BENCH_TRY(ny_fail(&bench_status, NY_INVALID_ARGUMENT, "the table needs a BIGINT column " WITNESS_COLUMN));
    workload work = {ny_schema_retain(schema), (uint32_t)witness, NY_NEW_ARRAY(ny_vector, schema->column_count)};
    uint32_t *ids = NY_NEW_ARRAY(uint32_t, schema->column_count);
    for (uint32_t i = 0; i < schema->column_count; i++) {
        ids[i] = schema->columns[i].id;
        work.columns[i].physical = ny_type_physical(schema->columns[i].type);
    }
    ny_scan_spec spec = {
        .snapshot = ny_client_snapshot(client), .column_ids = ids, .column_count = schema->column_count};
    ny_table_scan *scan = NULL;
    BENCH_TRY(ny_table_scan_open(client, table, &spec, &scan, &bench_status));
    ny_table_reader *reader = ny_table_reader_open(scan);
    for (;;) {
        ny_rows rows;
        BENCH_TRY(ny_table_reader_next(reader, &rows, &bench_status));
        if (rows.count == 0) break;
        for (uint32_t i = 0; i < schema->column_count; i++)
            if (i < schema->key_count || i == work.witness || work.columns[i].count < DONOR_ROWS)
                ny_vector_append_range(&work.columns[i], &rows.columns[i], 0, rows.count);
    }
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    free(ids);
    return work;
}

/* Row i of a batch has the key of row targets[i] and the other cells of row donors[i]. */
typedef struct {
    uint32_t targets[BATCH_ROWS], donors[BATCH_ROWS];
} draw;

static void draw_batch(ny_random *random, uint32_t row_count, draw *out) {
    for (size_t i = 0; i < BATCH_ROWS; i++) {
        out->targets[i] = ny_random_below(random, row_count);
        out->donors[i] = ny_random_below(random, NY_MIN(row_count, (uint32_t)DONOR_ROWS));
    }
}

static void write_batches(ny_writer *writer, const workload *work, uint32_t batch_count) {
    const ny_schema *schema = work->schema;
    uint8_t ops[BATCH_ROWS];
    memset(ops, NY_OP_UPSERT, sizeof ops);
    ny_batch batch = {schema->version,
                      BATCH_ROWS,
                      ops,
                      schema->column_count,
                      NY_NEW_ARRAY(ny_batch_column, schema->column_count),
                      {0}};
    for (uint32_t i = 0; i < schema->column_count; i++)
        batch.columns[i] = (ny_batch_column){.id = schema->columns[i].id, .values.physical = work->columns[i].physical};
    ny_random random = ny_random_seeded(SEED);
    ny_write_summary summary = {0};
    for (uint32_t done = 0; done < batch_count; done++) {
        draw rows;
        draw_batch(&random, work->columns[0].count, &rows);
        for (uint32_t i = 0; i < schema->column_count; i++) {
            ny_vector_clear(&batch.columns[i].values);
            ny_vector_append_rows(&batch.columns[i].values, &work->columns[i],
                                  i < schema->key_count ? rows.targets : rows.donors, BATCH_ROWS);
        }
        BENCH_TRY(ny_writer_send(writer, &batch, &bench_status));
        BENCH_TRY(ny_writer_wait(writer, &summary, &bench_status));
    }
    BENCH_CHECK(summary.counts.updated == (uint64_t)batch_count * BATCH_ROWS, "not every upsert replaced a row");
    for (uint32_t i = 0; i < schema->column_count; i++) ny_vector_free(&batch.columns[i].values);
    free(batch.columns);
}

/* Plays the same draws on a plain array. */
static int64_t expected_witness_sum(const workload *work, uint32_t batch_count) {
    const ny_vector *witness = &work->columns[work->witness];
    const int64_t *before = witness->values;
    int64_t *after = ny_memdup(before, witness->count * sizeof *after), sum = 0;
    ny_random random = ny_random_seeded(SEED);
    for (uint32_t done = 0; done < batch_count; done++) {
        draw rows;
        draw_batch(&random, witness->count, &rows);
        for (size_t i = 0; i < BATCH_ROWS; i++) after[rows.targets[i]] = before[rows.donors[i]];
    }
    for (size_t row = 0; row < witness->count; row++) sum += after[row];
    free(after);
    return sum;
}

int main(int argc, char **argv) {
    BENCH_CHECK(argc == 2, "usage: bench_upserts DIRECTORY");
    ny_client *client = NULL;
    const ny_table *table = NULL;
    BENCH_TRY(ny_client_open(argv[1], &(ny_client_options){0}, &client, &bench_status));
    BENCH_TRY(ny_client_open_table(client, "lineitem", &table, &bench_status));
    workload work = read_workload(client, table);
    ny_table_release(table);
    ny_client_close(client);
    uint32_t batch_count = work.columns[0].count / BATCH_ROWS, key_count = work.schema->key_count;

    /* Opened afresh, so that the scan above has warmed none of Nyala's caches. */
    BENCH_TRY(ny_client_open(argv[1], &(ny_client_options){0}, &client, &bench_status));
    BENCH_TRY(ny_client_open_table(client, "lineitem", &table, &bench_status));
    double start = bench_seconds();
    ny_writer *writer = ny_writer_open(client, table, NULL, NULL);
    write_batches(writer, &work, batch_count);
    ny_writer_close(writer);
    ny_table_release(table);
    ny_client_close(client);
    double seconds = bench_seconds() - start;

    bench_reply(json_pack("{s:f, s:I, s:I, s:f, s:f, s:I}", "seconds", seconds, "rows",
                          (json_int_t)work.columns[0].count, "writes", (json_int_t)batch_count * BATCH_ROWS,
                          "key_bytes", bench_mean_bytes(work.columns, key_count), "value_bytes",
                          bench_mean_bytes(work.columns + key_count, work.schema->column_count - key_count),
                          "witness_sum", (json_int_t)expected_witness_sum(&work, batch_count)));
    for (uint32_t i = 0; i < work.schema->column_count; i++) ny_vector_free(&work.columns[i]);
    free(work.columns);
    ny_schema_release(work.schema);
    return EXIT_SUCCESS;
}
