/* Random writes and alters between backups. Each backup must restore the table of its moment, bit for bit. */
#include "sql/backup/backup.h"

#include <stdio.h>

#include "base/random.h"
#include "sql/engine_fixture.h"

enum { ROUNDS = 7, RANGES = 4, RANGE_KEYS = 500, BATCH_ROWS = 1500 };

static const ny_type types[] = {
    {.kind = NY_BOOL},       {.kind = NY_INT8},       {.kind = NY_INT16},           {.kind = NY_INT32},
    {.kind = NY_INT64},      {.kind = NY_FLOAT},      {.kind = NY_DOUBLE},          {.kind = NY_STRING},
    {.kind = NY_BINARY},     {.kind = NY_DATE},       {.kind = NY_UNIXTIME_MICROS}, {.kind = NY_VARCHAR, .length = 9},
    {NY_DECIMAL32, 3, 1, 0}, {NY_DECIMAL32, 9, 2, 0}, {NY_DECIMAL64, 18, 18, 0},    {NY_DECIMAL128, 38, 10, 0},
};

typedef struct {
    ny_random random;
    ny_client *client;
    bool has_broken_text, has_automatic_id;
    bool has_retyped; /* Since the last backup. */
    unsigned name_count;
    char table[16];
    ny_arena arena;
} story;

static bool one_in(story *self, uint32_t count) {
    return ny_random_below(&self->random, count) == 0;
}

/* Mostly a few values from the edges, so that Parquet's dictionaries get their turn with them. */
static ny_value random_value(story *self, ny_type type) {
    static const uint64_t doubles[] = {
        0, 1ULL << 63, 0x7ff8ULL << 48, 0xfff8ULL << 48, 0x7ff8000000000123, 0x7ffULL << 52, 1};
    static const uint32_t floats[] = {0, 1U << 31, 0x7fc00000, 0xffc00000, 0x7fc00123, 0x7f800000, 1};
    static const char *const texts[] = {"", "a", "a ", "é", "\"';", "\xff\xfe"};
    ny_physical physical = ny_type_physical(type);
    uint64_t bits = ny_random_next(&self->random);
    bool is_edge = !one_in(self, 50);
    if (physical == NY_F64) return ny_value_load(physical, is_edge ? &doubles[bits % NY_COUNT(doubles)] : &bits);
    if (physical == NY_F32) return ny_value_load(physical, &floats[bits % NY_COUNT(floats)]);
    if (physical == NY_BYTES) {
        const char *text = texts[bits % (NY_COUNT(texts) - (type.kind != NY_BINARY && !self->has_broken_text))];
        return (ny_value){.bytes = {(const uint8_t *)text, strlen(text) + one_in(self, 9)}};
    }
    ny_limits limits = ny_type_limits(type);
    const ny_int128 edges[] = {limits.min, limits.min + 1, 0, limits.max - 1, limits.max};
    return (ny_value){.integer = is_edge ? edges[bits % NY_COUNT(edges)] : (ny_int128)bits % limits.max};
}

/* Every other name differs from the one before only in case. */
static const char *new_name(story *self) {
    char name[16];
    unsigned number = self->name_count++;
    (void)snprintf(name, sizeof name, "%c %u", number % 2 ? 'C' : 'c', number / 2);
    return ny_arena_text(&self->arena, name, strlen(name));
}

static ny_column new_column(story *self, ny_type type) {
    ny_column column = {
        .name = new_name(self), .type = type, .nullable = !one_in(self, 3), .immutable = one_in(self, 9)};
    column.has_write_default = !column.nullable || one_in(self, 2);
    if (column.has_write_default) column.write_default = random_value(self, type);
    return column;
}

static ny_range_spec range_number(story *self, uint32_t number) {
    int64_t start = (int64_t)number * RANGE_KEYS;
    const ny_value bounds[] = {{.integer = start}, {.integer = start + RANGE_KEYS}};
    const ny_value *kept = ny_arena_copy(&self->arena, bounds, sizeof bounds);
    return (ny_range_spec){.lower = {NY_INCLUSIVE, kept}, .upper = {NY_EXCLUSIVE, kept + 1}};
}

static void create_table(story *self) {
    static const char *const key[] = {"k"};
    ny_column columns[NY_COUNT(types) + 2] = {
        {.name = "k", .type.kind = NY_INT32},
        {.name = NY_AUTO_INCREMENTING_NAME, .type.kind = NY_INT64, .auto_incrementing = true}};
    uint32_t key_count = 1 + self->has_automatic_id, count = key_count;
    for (size_t i = 0; i < NY_COUNT(types); i++) columns[count++] = new_column(self, types[i]);
    ny_range_spec ranges[RANGES];
    for (uint32_t i = 0; i < RANGES; i++) ranges[i] = range_number(self, i);
    ranges[1].has_own_hash = true;
    ranges[1].hashes = &(ny_hash_spec){key, 1, 3, 7};
    ranges[1].hash_count = 1;
    ny_table_spec spec = {.name = self->table,
                          .comment = "kept",
                          .columns = columns,
                          .column_count = count,
                          .key_count = key_count,
                          .hashes = &(ny_hash_spec){key, 1, 2, 0},
                          .hash_count = 1,
                          .range_columns = key,
                          .range_column_count = 1,
                          .ranges = ranges,
                          .range_count = RANGES,
                          .properties = &(ny_property){"mine", "too"},
                          .property_count = 1};
    ny_status status;
    assert_ok(ny_client_create_table(self->client, &spec, &status));
}

static void write_rows(story *self, const ny_table *table, ny_op op) {
    const ny_schema *schema = table->schema;
    uint32_t rows = 1 + ny_random_below(&self->random, BATCH_ROWS), count = 0;
    ny_batch_column *columns = NY_NEW_ARRAY(ny_batch_column, schema->column_count);
    for (uint32_t i = 0; i < (op == NY_OP_DELETE ? schema->key_count : schema->column_count); i++) {
        const ny_column *column = &schema->columns[i];
        if (i >= schema->key_count && (one_in(self, 4) || (column->immutable && op != NY_OP_INSERT))) continue;
        ny_vector *cells = &columns[count].values;
        columns[count++] = (ny_batch_column){.id = column->id, .values.physical = ny_type_physical(column->type)};
        for (uint32_t row = 0; row < rows; row++) {
            ny_value key = {.integer = i ? 1 : ny_random_below(&self->random, RANGES * RANGE_KEYS)};
            ny_value value = i < schema->key_count ? key : random_value(self, column->type);
            ny_vector_append_value(cells, column->nullable && one_in(self, 5) ? (ny_value){.is_null = true} : value);
        }
    }
    uint8_t ops[BATCH_ROWS];
    memset(ops, op == NY_OP_INSERT && self->has_automatic_id ? NY_OP_UPSERT : (int)op, rows);
    ny_batch batch = {.row_count = rows, .ops = ops, .column_count = count, .columns = columns};
    ny_writer *writer = ny_writer_open(self->client, table, NULL, NULL);
    ny_status status;
    ny_write_summary summary;
    assert_ok(ny_writer_send(writer, &batch, &status));
    assert_ok(ny_writer_wait(writer, &summary, &status));
    ny_writer_close(writer);
    for (uint32_t i = 0; i < count; i++) ny_vector_free(&columns[i].values);
    free(columns);
}

static void alter(story *self, const ny_table *table) {
    const ny_schema *schema = table->schema;
    const ny_column *column =
        &schema->columns[schema->key_count + ny_random_below(&self->random, schema->column_count - schema->key_count)];
    ny_range_spec range = range_number(self, ny_random_below(&self->random, RANGES));
    ny_column changed = *column;
    changed.name = new_name(self);
    changed.write_default = random_value(self, column->type);
    changed.has_write_default = true;
    char renamed[sizeof self->table];
    (void)snprintf(renamed, sizeof renamed, "t%u", self->name_count);
    ny_column widened = {.type.kind = ny_type_physical(column->type) == NY_BYTES ? NY_BINARY : NY_STRING,
                         .nullable = true};
    const ny_alter_step steps[] = {
        {.kind = NY_ADD_COLUMN, .column = new_column(self, types[ny_random_below(&self->random, NY_COUNT(types))])},
        {.kind = NY_DROP_COLUMN, .name = column->name},
        {.kind = NY_ALTER_COLUMN, .name = column->name, .column = changed},
        {.kind = NY_RETYPE_COLUMN, .name = column->name, .column = widened},
        {.kind = NY_RENAME_TABLE, .text = renamed},
        {.kind = NY_DROP_RANGE, .range = range},
        {.kind = NY_ADD_RANGE, .range = range},
    };
    uint32_t choice = ny_random_below(&self->random, NY_COUNT(steps));
    uint32_t count = steps[choice].kind == NY_DROP_RANGE && one_in(self, 2) ? 2 : 1;
    ny_status status;
    ny_code code = ny_client_alter_table(self->client, self->table, &steps[choice], count, &status);
    if (code != NY_NOT_FOUND && code != NY_ALREADY_PRESENT) assert_ok(code);
    self->has_retyped |= steps[choice].kind == NY_RETYPE_COLUMN;
    if (steps[choice].kind == NY_RENAME_TABLE) memcpy(self->table, renamed, sizeof renamed);
}

static void change_at_random(story *self) {
    static const ny_op ops[] = {NY_OP_INSERT, NY_OP_INSERT, NY_OP_UPSERT, NY_OP_UPDATE, NY_OP_DELETE};
    const ny_table *table = NULL;
    ny_status status;
    assert_ok(ny_client_open_table(self->client, self->table, &table, &status));
    if (one_in(self, 3)) alter(self, table);
    else if (one_in(self, 12)) assert_ok(ny_client_compact(self->client, table, &status));
    else write_rows(self, table, ops[ny_random_below(&self->random, NY_COUNT(ops))]);
    ny_table_release(table);
}

static void put_bits(ny_buffer *out, ny_physical physical, ny_value value) {
    ny_buffer bits = {0};
    ny_value_encode(physical, value, &bits);
    for (size_t i = 0; i < bits.size; i++) ny_put_format(out, "%02x", bits.data[i]);
    ny_put_text(out, " ");
    ny_buffer_free(&bits);
}

static void put_definition(ny_buffer *out, const ny_table *table) {
    ny_put_format(out, "%s|%s|%u|%s|", table->name, table->comment, table->property_count, table->properties[0].value);
    for (uint32_t i = 0; i < table->schema->column_count; i++) {
        const ny_column *column = &table->schema->columns[i];
        ny_put_format(out, "%s %d %d %d %d %d %d|", column->name, column->type.kind, column->type.precision,
                      column->type.scale, column->type.length, column->nullable, column->immutable);
        put_bits(out, ny_type_physical(column->type), ny_column_write_default(column));
    }
}

/* The table's definition, and each tablet's place and rows. */
static ny_buffer picture(ny_client *client, const char *name) {
    ny_buffer out = {0};
    const ny_table *table = NULL;
    ny_status status;
    assert_ok(ny_client_open_table(client, name, &table, &status));
    put_definition(&out, table);
    uint32_t count = table->schema->column_count, *ids = NY_NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) ids[i] = table->schema->columns[i].id;
    ny_scan_spec spec = {
        .snapshot = ny_client_snapshot(client), .column_ids = ids, .column_count = count, .ordered = true};
    for (uint32_t tablet = 0; tablet < table->partitioning.tablet_count; tablet++) {
        ny_table_put_partition(&out, table, tablet);
        ny_table_scan *scan = NULL;
        assert_ok(ny_table_scan_open_tablets(client, table, &spec, tablet, tablet + 1, &scan, &status));
        ny_table_reader *reader = ny_table_reader_open(scan);
        for (ny_rows rows = {.count = 1}; rows.count > 0;) {
            assert_ok(ny_table_reader_next(reader, &rows, &status));
            for (uint32_t row = 0; row < rows.count; row++)
                for (uint32_t i = 0; i < count; i++)
                    put_bits(&out, rows.columns[i].physical, ny_vector_get(&rows.columns[i], row));
        }
        ny_table_reader_close(reader);
        ny_table_scan_close(scan);
    }
    free(ids);
    ny_table_release(table);
    return out;
}

static void expect_restored(ny_client *client, ny_backup_options options, const char *name, ny_buffer *wanted,
                            unsigned seed) {
    ny_backup_summary summary;
    ny_status status;
    assert_ok(ny_backup_restore(client, &options, &summary, &status));
    ny_buffer got = picture(client, name);
    if (strcmp(ny_buffer_text(&got), ny_buffer_text(wanted)) != 0) {
        size_t same = 0;
        while (got.data[same] == wanted->data[same]) same++;
        fail_msg("seed %u: backup %u restores %.60s for %.60s", seed, options.number,
                 got.data + same - NY_MIN(same, 30), wanted->data + same - NY_MIN(same, 30));
    }
    assert_ok(ny_client_drop_table(client, name, &status));
    ny_buffer_free(&got);
    ny_buffer_free(wanted);
}

static void judge_note(void *context, const char *message) {
    const story *self = context;
    if (!self->has_retyped || !strstr(message, "type has changed")) fail_msg("%s", message);
}

static void tell_story(engine_fixture *fixture, unsigned seed) {
    story self = {ny_random_seeded(seed), fixture->client, seed % 3 == 1, seed % 4 == 2, .table = "t"};
    char *folder = ny_format("%s/back[u]ps*%u", fixture->directory, seed);
    ny_backup_options options = {.folder = folder, .context = &self, .note = judge_note};
    ny_buffer pictures[ROUNDS];
    char names[ROUNDS][sizeof self.table];
    ny_status status;
    create_table(&self);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint32_t left = ny_random_below(&self.random, 8); left > 0; left--) change_at_random(&self);
        ny_backup_summary summary;
        assert_ok(ny_backup_run(self.client, &options, &summary, &status));
        if (!self.has_retyped) assert_int_equal(summary.full_count, round == 0);
        self.has_retyped = false;
        pictures[round] = picture(self.client, self.table);
        memcpy(names[round], self.table, sizeof self.table);
    }
    assert_ok(ny_client_drop_table(self.client, self.table, &status));
    for (options.number = 1; options.number <= ROUNDS; options.number++)
        expect_restored(self.client, options, names[options.number - 1], &pictures[options.number - 1], seed);
    ny_arena_free(&self.arena);
    free(folder);
}

static void every_backup_restores_its_moment(void **state) {
    for (unsigned seed = 1; seed <= test_seeds(4); seed++) tell_story(*state, seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {engine_test(every_backup_restores_its_moment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
