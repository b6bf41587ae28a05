#include "fixture.h"

#include <stdio.h>

#include "base/random.h"

database simulated_database(uint64_t seed, size_t memory_limit_bytes) {
    return (database){ny_sim_create(seed), ny_strdup("/db"), memory_limit_bytes, NULL};
}

database real_database(size_t memory_limit_bytes) {
    const char *temp = getenv("TMPDIR");
    char *path = ny_format("%s/nyala-client-XXXXXX", temp ? temp : "/tmp");
    assert_non_null(mkdtemp(path));
    return (database){ny_os_real(), path, memory_limit_bytes, NULL};
}

void database_free(database *db) {
    ny_status status;
    database_close(db);
    if (db->os == ny_os_real()) {
        assert_ok(ny_dir_clear(db->os, db->path, &status));
        assert_ok(ny_path_remove(db->os, db->path, &status));
    } else {
        ny_sim_free(db->os);
    }
    free(db->path);
}

ny_code database_try_open(database *db, ny_status *status) {
    database_close(db);
    return ny_client_open(
        db->path, &(ny_client_options){.os = db->os, .create = true, .memory_limit_bytes = db->memory_limit_bytes},
        &db->client, status);
}

void database_open(database *db) {
    ny_status status;
    assert_ok(database_try_open(db, &status));
}

void database_close(database *db) {
    ny_client_close(db->client);
    db->client = NULL;
}

ny_code try_create(database *db, const char *name, uint32_t buckets, const ny_range_spec *range, ny_status *status) {
    static const char *const key[] = {"id"};
    static const ny_column columns[] = {
        {.name = "id", .type = {.kind = NY_INT64}},
        {.name = "n", .type = {.kind = NY_INT64}, .nullable = true},
        {.name = "text", .type = {.kind = NY_STRING}, .nullable = true},
    };
    ny_hash_spec hash = {key, 1, buckets, 0};
    ny_table_spec spec = {
        .name = name,
        .columns = columns,
        .column_count = NY_COUNT(columns),
        .key_count = 1,
        .hashes = &hash,
        .hash_count = buckets > 1,
        .range_columns = key,
        .range_column_count = 1,
        .ranges = range,
        .range_count = range != NULL,
    };
    return ny_client_create_table(db->client, &spec, status);
}

void create_table(database *db, const char *name, uint32_t buckets) {
    ny_status status;
    assert_ok(try_create(db, name, buckets, NULL, &status));
}

void alter_table(database *db, const char *name, ny_alter_step step) {
    ny_status status;
    assert_ok(ny_client_alter_table(db->client, name, &step, 1, &status));
}

ny_alter_step add_column_step(const char *name, int64_t default_value) {
    ny_column column = {.name = name, .type = {.kind = NY_INT64}, .has_write_default = true};
    column.write_default.integer = default_value;
    return (ny_alter_step){.kind = NY_ADD_COLUMN, .column = column};
}

ny_range_spec range_between(const ny_value bounds[2]) {
    return (ny_range_spec){.lower = {NY_INCLUSIVE, &bounds[0]}, .upper = {NY_EXCLUSIVE, &bounds[1]}};
}

const ny_table *open_table(database *db, const char *name) {
    ny_status status;
    const ny_table *table = NULL;
    assert_ok(ny_client_open_table(db->client, name, &table, &status));
    return table;
}

ny_table_stats table_stats(database *db, const char *name) {
    ny_status status;
    ny_table_stats stats;
    const ny_table *table = open_table(db, name);
    assert_ok(ny_client_table_stats(db->client, table, &stats, &status));
    ny_table_release(table);
    return stats;
}

ny_code try_maintain(database *db, const char *name, bool compact, ny_status *status) {
    const ny_table *table = open_table(db, name);
    ny_code code = (compact ? ny_client_compact : ny_client_flush)(db->client, table, status);
    ny_table_release(table);
    return code;
}

/* Printable, and hard to compress. */
static void put_text_of(int64_t id, size_t size, ny_buffer *text) {
    ny_random random = ny_random_seeded((uint64_t)id);
    text->size = 0;
    while (text->size < size) ny_put_u64(text, (ny_random_next(&random) & 0x3f3f3f3f3f3f3f3f) + 0x3030303030303030);
    text->size = size;
}

void batch_fill(ny_batch *batch, rows which) {
    ny_batch_column *columns = NY_NEW_ARRAY(ny_batch_column, 3);
    for (uint32_t i = 0; i < 3; i++)
        columns[i] = (ny_batch_column){.id = i, .values = {.physical = i == TEXT_COLUMN ? NY_BYTES : NY_I64}};
    ny_buffer text = {0};
    for (uint32_t row = 0; row < which.count; row++) {
        int64_t id = which.first + row * (which.stride ? which.stride : 1);
        ny_vector_append_value(&columns[ID_COLUMN].values, (ny_value){.integer = id});
        ny_vector_append_value(&columns[N_COLUMN].values, (ny_value){.integer = which.n});
        put_text_of(id, which.text_bytes, &text);
        ny_vector_append_value(&columns[TEXT_COLUMN].values, (ny_value){.bytes = ny_buffer_slice(&text)});
    }
    ny_buffer_free(&text);
    bool deletes = which.op == NY_OP_DELETE || which.op == NY_OP_DELETE_IGNORE;
    *batch = (ny_batch){
        .row_count = which.count,
        .ops = memset(ny_alloc(which.count), (int)which.op, which.count),
        .column_count = deletes ? 1 : 2 + (uint32_t)(which.text_bytes > 0),
        .columns = columns,
    };
}

void batch_free(ny_batch *batch) {
    for (uint32_t i = 0; i < 3; i++) ny_vector_free(&batch->columns[i].values);
    free(batch->columns);
    free((void *)batch->ops);
}

ny_code send_rows(ny_writer *writer, rows which, ny_status *status) {
    ny_batch batch;
    batch_fill(&batch, which);
    ny_code code = ny_writer_send(writer, &batch, status);
    batch_free(&batch);
    return code;
}

ny_code try_write(database *db, const char *name, rows which, ny_write_summary *summary, ny_status *status) {
    const ny_table *table = open_table(db, name);
    ny_writer *writer = ny_writer_open(db->client, table, NULL, NULL);
    ny_code sent = send_rows(writer, which, status);
    ny_code code = ny_writer_wait(writer, summary, status);
    assert_true(sent == NY_OK || code == sent);
    ny_writer_close(writer);
    ny_table_release(table);
    return code;
}

ny_write_summary write_rows(database *db, const char *name, rows which) {
    ny_status status;
    ny_write_summary summary;
    assert_ok(try_write(db, name, which, &summary, &status));
    return summary;
}

static void add_rows(ny_rows found, const query *what, totals *sum) {
    ny_buffer wanted = {0};
    for (uint32_t row = 0; row < found.count; row++) {
        int64_t id = ((const int64_t *)found.columns[0].values)[row];
        int64_t value = ny_vector_is_null(&found.columns[1], row) ? 0 : ((const int64_t *)found.columns[1].values)[row];
        sum->count++;
        sum->sum += value;
        if (what->visit) what->visit(what->context, id, value);
        if (ny_vector_is_null(&found.columns[2], row)) continue;
        ny_slice text = ny_vector_bytes(&found.columns[2], row);
        put_text_of(id, text.size, &wanted);
        assert_true(text.size > 0 && ny_slice_equal(text, ny_buffer_slice(&wanted)));
    }
    ny_buffer_free(&wanted);
}

ny_code try_scan(database *db, const char *name, query what, totals *out, ny_status *status) {
    *out = (totals){0};
    const ny_table *table = open_table(db, name);
    int summed = ny_schema_find_name(table->schema, what.column ? what.column : "n");
    assert_true(summed >= 0);
    uint32_t column_ids[] = {ID_COLUMN, table->schema->columns[summed].id, TEXT_COLUMN};
    ny_scan_spec spec = {
        .snapshot = what.snapshot ? what.snapshot : ny_client_snapshot(db->client),
        .column_ids = column_ids,
        .column_count = NY_COUNT(column_ids),
        .predicates = what.predicate,
        .predicate_count = what.predicate != NULL,
    };
    ny_table_scan *scan = NULL;
    ny_code code = ny_table_scan_open(db->client, table, &spec, &scan, status);
    ny_table_release(table);
    if (code != NY_OK) return code;
    ny_table_reader *reader = ny_table_reader_open(scan);
    ny_rows found;
    while ((code = ny_table_reader_next(reader, &found, status)) == NY_OK && found.count > 0)
        add_rows(found, &what, out);
    assert_true((uint64_t)out->count <= ny_table_scan_row_bound(scan));
    ny_table_reader_close(reader);
    ny_table_scan_close(scan);
    return code;
}

totals scan_totals(database *db, const char *name, query what) {
    ny_status status;
    totals found;
    assert_ok(try_scan(db, name, what, &found, &status));
    return found;
}

folder_facts measure_folder(const database *db, const char *folder) {
    ny_status status;
    folder_facts facts = {0};
    uint64_t largest_bytes = 0;
    ny_names paths = {0};
    NY_PUSH(paths, ny_format("%s/%s", db->path, folder));
    for (size_t i = 0; i < paths.count; i++) {
        ny_names names = {0};
        if (ny_dir_list(db->os, paths.items[i], &names, &status) != NY_OK) {
            ny_file *file = NULL;
            uint64_t size_bytes = 0;
            assert_ok(ny_file_open(db->os, paths.items[i], NY_FILE_READ, &file, &status));
            assert_ok(ny_file_size(file, &size_bytes, &status));
            ny_file_close(file);
            facts.file_count++;
            facts.size_bytes += size_bytes;
            if (size_bytes > largest_bytes) (void)snprintf(facts.largest, sizeof facts.largest, "%s", paths.items[i]);
            largest_bytes = NY_MAX(largest_bytes, size_bytes);
        }
        for (size_t j = 0; j < names.count; j++) {
            char *path = ny_format("%s/%s", paths.items[i], names.items[j]);
            NY_PUSH(paths, path);
        }
        ny_names_free(&names);
    }
    ny_names_free(&paths);
    return facts;
}

size_t count_tablet_folders(const database *db) {
    ny_status status;
    ny_names names = {0};
    char *path = ny_format("%s/tablets", db->path);
    assert_ok(ny_dir_list(db->os, path, &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    free(path);
    return count - 1; /* The catalog's. */
}

static void keep_first_problem(void *context, const char *path, const char *table, uint64_t size_bytes,
                               const ny_status *problem) {
    (void)path, (void)table, (void)size_bytes;
    ny_status *first = context;
    if (problem && first->code == NY_OK) *first = *problem;
}

check_result check_database(database *db) {
    ny_status status;
    check_result result = {0};
    database_close(db);
    assert_ok(ny_node_check(db->os, db->path, keep_first_problem, &result.first_problem, &result.summary, &status));
    return result;
}
