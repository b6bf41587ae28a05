/* Bounds, routing and pruning of tables as the catalog makes them. Hex strings were observed with Kudu 1.18.1. */
#include "catalog/tables.h"
#include "column/key.h"
#include "column/murmur.h"

enum { KEY_COLUMNS = 3, ROWS = 9 * 9 * 9 * 2 };

static void route(const ny_table *table, const ny_value *rows, uint32_t count, uint32_t *tablets) {
    ny_batch_column columns[KEY_COLUMNS];
    for (uint32_t i = 0; i < KEY_COLUMNS; i++) {
        uint32_t id = KEY_COLUMNS - 1 - i;
        columns[i] = (ny_batch_column){id, NULL, {.physical = ny_type_physical(table->schema->columns[id].type)}};
        for (uint32_t row = 0; row < count; row++)
            ny_vector_append_value(&columns[i].values, rows[row * KEY_COLUMNS + id]);
    }
    ny_partitioning_route(&table->partitioning,
                          &(ny_batch){.row_count = count, .column_count = KEY_COLUMNS, .columns = columns}, tablets);
    for (uint32_t i = 0; i < KEY_COLUMNS; i++) ny_vector_free(&columns[i].values);
}

static void append_columns(ny_buffer *key, const ny_table *table, const uint32_t *ids, uint32_t count,
                           const ny_value *row) {
    for (uint32_t i = 0; i < count; i++)
        ny_key_append_value(key, ny_type_physical(table->schema->columns[ids[i]].type), row[ids[i]], i + 1 == count);
}

static bool is_between(const ny_buffer *key, ny_slice start, ny_slice stop) {
    return ny_slice_compare(ny_buffer_slice(key), start) >= 0 &&
           (!stop.size || ny_slice_compare(ny_buffer_slice(key), stop) < 0);
}

/* As a Kudu client builds it. False if no range has the row. */
static bool partition_key(const ny_table *table, const ny_value *row, ny_buffer *key) {
    const ny_partitioning *partitioning = &table->partitioning;
    const ny_range *range = NULL;
    key->size = 0;
    append_columns(key, table, partitioning->range_column_ids, partitioning->range_column_count, row);
    for (uint32_t i = 0; i < partitioning->range_count; i++)
        if (is_between(key, partitioning->ranges[i].start, partitioning->ranges[i].stop))
            range = &partitioning->ranges[i];
    key->size = 0;
    for (uint32_t i = 0; range && i < range->hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &range->hash.dimensions[i];
        ny_buffer hashed = {0};
        append_columns(&hashed, table, dimension->column_ids, dimension->column_count, row);
        uint64_t bucket = ny_murmur_hash(ny_buffer_slice(&hashed), dimension->seed) % dimension->bucket_count;
        ny_put_u32(key, __builtin_bswap32((uint32_t)bucket));
        ny_buffer_free(&hashed);
    }
    append_columns(key, table, partitioning->range_column_ids, partitioning->range_column_count, row);
    return range;
}

/* A client must find the same tablet by the row's partition key. `hex` may be NULL. */
static void assert_routed(const ny_table *table, const ny_value *row, uint32_t tablet, const char *hex) {
    ny_buffer key = {0}, start = {0}, stop = {0};
    assert_int_equal(partition_key(table, row, &key), tablet != NY_NO_TABLET);
    if (hex) assert_hex(ny_buffer_slice(&key), hex);
    if (tablet != NY_NO_TABLET) {
        ny_partitioning_tablet_bounds(&table->partitioning, tablet, &start, &stop);
        assert_true(is_between(&key, ny_buffer_slice(&start), ny_buffer_slice(&stop)));
    }
    ny_buffer_free(&key);
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
}

static void assert_row(const ny_table *table, int a, ny_value b, ny_value c, const char *hex) {
    ny_value row[] = {INTEGER(a), b, c};
    uint32_t tablet = 0;
    route(table, row, 1, &tablet);
    assert_routed(table, row, tablet, hex);
}

static void assert_bounds(const ny_table *table, uint32_t tablet, const char *start_hex, const char *stop_hex) {
    ny_buffer start = {0}, stop = {0};
    ny_partitioning_tablet_bounds(&table->partitioning, tablet, &start, &stop);
    assert_hex(ny_buffer_slice(&start), start_hex);
    assert_hex(ny_buffer_slice(&stop), stop_hex);
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
}

static void two_hashes_and_a_range(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    spec.hashes = (ny_hash_spec[]){HASH(2, 0, "a"), HASH(3, 42, "c", "b")}; /* Hashed as b, c. */
    spec.hash_count = 2;
    const ny_table *table = make_table(&spec);
    assert_row(table, 1, STRING(""), STRING(""), "00000001 00000002 80000001");
    assert_row(table, -1, STRING("a\0b"), STRING("c\0d"), "00000000 00000002 7fffffff");
    assert_row(table, 2, STRING("host"), STRING("cpu"), "00000001 00000001 80000002");
    assert_row(table, 1000, STRING("abcdefgh"), STRING("ijk"), "00000001 00000002 800003e8");
    assert_bounds(table, 0, "00000000 00000000", "00000000 00000001");
    assert_bounds(table, 2, "00000000 00000002", "00000000 00000003");
    assert_bounds(table, 3, "00000001 00000000", "00000001 00000001");
    assert_bounds(table, 5, "00000001 00000002", "00000001 00000003");
    ny_table_release(table);
}

static void a_hash_and_a_split(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    ny_range_spec ranges[] = {{.upper = EXCLUSIVE(INTEGER(10))}, {.lower = INCLUSIVE(INTEGER(10))}};
    spec.hashes = &HASH(2, 0, "b");
    spec.hash_count = 1;
    spec.ranges = ranges;
    spec.range_count = 2;
    const ny_table *table = make_table(&spec);
    assert_row(table, 9, STRING("x"), STRING(""), "00000001 80000009");
    assert_row(table, 10, STRING(""), STRING(""), "00000000 8000000a");
    assert_bounds(table, 0, "00000000", "00000000 8000000a");
    assert_bounds(table, 1, "00000001", "00000001 8000000a");
    assert_bounds(table, 2, "00000000 8000000a", "00000001");
    assert_bounds(table, 3, "00000001 8000000a", "00000002");
    ny_table_release(table);

    ranges[0] = BETWEEN(0, 10);
    ranges[1] =
        (ny_range_spec){.lower = ranges[1].lower, .has_own_hash = true, .hashes = &HASH(3, 0, "b"), .hash_count = 1};
    table = make_table(&spec);
    assert_int_equal(table->partitioning.tablet_count, 5);
    assert_bounds(table, 4, "00000002 8000000a", "00000003");
    ny_table_release(table);
}

static void a_hash_alone(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NULL, 0);
    spec.hashes = &HASH(2, 0, "a");
    spec.hash_count = 1;
    const ny_table *table = make_table(&spec);
    assert_row(table, 1, STRING(""), STRING(""), "00000001");
    uint32_t tablet = 0;
    ny_partitioning_route(&table->partitioning, &(ny_batch){.row_count = 1}, &tablet);
    assert_int_equal(tablet, NY_NO_TABLET);
    ny_table_release(table);
}

static void bounds_are_normalised(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NAMES("b", "a"), 2);
    spec.ranges =
        &(ny_range_spec){.lower = INCLUSIVE(STRING("a"), NULL_VALUE), .upper = INCLUSIVE(STRING("m"), INTEGER(5))};
    spec.range_count = 1;
    const ny_table *table = make_table(&spec);
    assert_row(table, 5, STRING("m"), STRING("z"), "6d0000 80000005");
    assert_bounds(table, 0, "610000 00000000", "6d0000 80000006");
    ny_table_release(table);

    spec.range_column_count = 1;
    spec.ranges = &(ny_range_spec){.lower = EXCLUSIVE(STRING("a")), .upper = INCLUSIVE(STRING("m"))};
    table = make_table(&spec);
    assert_bounds(table, 0, "6100", "6d00");
    ny_table_release(table);
}

static void pruning_leaves_just_the_tablets_that_can_match(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    spec.hashes = &HASH(2, 0, "b");
    spec.hash_count = 1;
    spec.ranges = (ny_range_spec[]){BETWEEN(0, 10), BETWEEN(10, 20), BETWEEN(30, 40)};
    spec.range_count = 3;
    const ny_table *table = make_table(&spec);
    const ny_predicate b_is_x = {1, NY_IN_LIST, .values = &STRING("x"), .value_count = 1};
    const struct {
        ny_predicate on_a;
        uint32_t count;
        const char *wanted;
    } cases[] = {
        {{0, NY_IN_RANGE, .lower = {NY_EXCLUSIVE, INTEGER(9)}, .upper = {NY_EXCLUSIVE, INTEGER(30)}}, 1, "001100"},
        {{0, NY_IN_RANGE, .lower = {NY_INCLUSIVE, INTEGER(20)}, .upper = {NY_INCLUSIVE, INTEGER(29)}}, 1, "000000"},
        {{0, NY_IN_LIST, .values = (ny_value[]){INTEGER(35), INTEGER(5)}, .value_count = 2}, 2, "010001"},
        {{0, NY_IS_NOT_NULL, .value_count = 0}, 2, "010101"},
        {{0, NY_IS_NULL, .value_count = 0}, 1, "000000"},
    };
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_arena arena = {0};
        ny_conjunction normal;
        ny_status status;
        bool may_match[6];
        assert_ok(ny_predicates_normalize(table->schema, (ny_predicate[]){cases[i].on_a, b_is_x}, cases[i].count,
                                          &arena, &normal, &status));
        ny_partitioning_prune(&table->partitioning, table->schema, &normal, may_match);
        for (size_t at = 0; at < 6; at++)
            if (may_match[at] != (cases[i].wanted[at] == '1')) fail_msg("case %zu, tablet %zu", i, at);
        ny_arena_free(&arena);
    }
    ny_table_release(table);
}

static const char *const rotations[] = {"a", "b", "c", "a", "b"};

static void random_hashes(ny_random *random, ny_hash_spec hashes[2]) {
    uint32_t first = ny_random_below(random, 3), width = 1 + ny_random_below(random, 2);
    hashes[0] =
        (ny_hash_spec){rotations + first, width, 2 + ny_random_below(random, 4), (uint32_t)ny_random_next(random)};
    hashes[1] = (ny_hash_spec){rotations + first + 2, 1, 2 + ny_random_below(random, 2), 0};
}

static ny_range_bound random_bound(ny_random *random, const ny_table *table, ny_value values[KEY_COLUMNS]) {
    for (uint32_t i = 0; i < table->partitioning.range_column_count; i++) {
        ny_type type = table->schema->columns[table->partitioning.range_column_ids[i]].type;
        values[i] = ny_random_below(random, 8) ? sample_value(random, ny_type_physical(type)) : NULL_VALUE;
    }
    return (ny_range_bound){ny_random_below(random, 8) ? NY_INCLUSIVE + ny_random_below(random, 2) : NY_UNBOUNDED,
                            values};
}

static const ny_table *random_table(ny_random *random) {
    ny_column columns[KEY_COLUMNS] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    for (size_t i = 0; i < KEY_COLUMNS; i++) columns[i].type = sample_type(sample_key_physical(random));
    ny_hash_spec hashes[2];
    random_hashes(random, hashes);
    ny_table_spec spec = {
        .name = "t", .columns = columns, .column_count = KEY_COLUMNS, .key_count = KEY_COLUMNS, .hashes = hashes};
    spec.hash_count = ny_random_below(random, 3);
    spec.range_columns = rotations + ny_random_below(random, 3);
    spec.range_column_count = ny_random_below(random, 4);
    const ny_table *table = make_table(&spec);
    for (int step = 0; step < 30; step++) { /* Most steps overlap, and are refused. */
        ny_value lower[KEY_COLUMNS], upper[KEY_COLUMNS];
        ny_alter_step change = {.kind = step ? NY_ADD_RANGE : NY_DROP_RANGE};
        random_hashes(random, hashes);
        if (step)
            change.range = (ny_range_spec){random_bound(random, table, lower), random_bound(random, table, upper),
                                           step % 2, hashes, spec.hash_count};
        const ny_table *changed = NULL;
        ny_status status;
        if (ny_table_alter(table, &change, 1, counting_ids(), &changed, &status) != NY_OK) continue;
        ny_table_release(table);
        table = changed;
    }
    return table;
}

static void check_pruning(ny_random *random, const ny_table *table, const ny_value *rows, const uint32_t *tablets) {
    ny_arena arena = {0};
    ny_predicate given[3];
    uint32_t count = 1 + ny_random_below(random, 3);
    for (uint32_t i = 0; i < count; i++)
        given[i] = sample_predicate(random, &table->schema->columns[ny_random_below(random, 3)], &arena);
    ny_conjunction normal;
    ny_status status;
    assert_ok(ny_predicates_normalize(table->schema, given, count, &arena, &normal, &status));
    bool *may_match = ny_alloc(table->partitioning.tablet_count);
    ny_partitioning_prune(&table->partitioning, table->schema, &normal, may_match);
    for (size_t row = 0; row < ROWS / 2; row++)
        if (tablets[row] != NY_NO_TABLET && !may_match[tablets[row]])
            assert_false(row_passes(table->schema, given, count, rows + row * KEY_COLUMNS));
    free(may_match);
    ny_arena_free(&arena);
}

static void random_tables_route_like_a_client_and_prune_no_match(void **state) {
    (void)state;
    static ny_value rows[ROWS * KEY_COLUMNS];
    static uint32_t tablets[ROWS];
    for (unsigned seed = 1; seed <= test_seeds(500); seed++) {
        ny_random random = ny_random_seeded(seed);
        const ny_table *table = random_table(&random);
        for (uint32_t row = 0; row < ROWS; row++)
            for (uint32_t i = 0, rest = row; i < KEY_COLUMNS; i++, rest /= 9)
                rows[row * KEY_COLUMNS + i] = sample_at(ny_type_physical(table->schema->columns[i].type), rest % 9);
        route(table, rows, ROWS, tablets);
        for (size_t row = 0; row < ROWS; row++) assert_routed(table, rows + row * KEY_COLUMNS, tablets[row], NULL);
        for (int round = 0; round < 40; round++) check_pruning(&random, table, rows, tablets);
        ny_table_release(table);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_hashes_and_a_range),
        cmocka_unit_test(a_hash_and_a_split),
        cmocka_unit_test(a_hash_alone),
        cmocka_unit_test(bounds_are_normalised),
        cmocka_unit_test(pruning_leaves_just_the_tablets_that_can_match),
        cmocka_unit_test(random_tables_route_like_a_client_and_prune_no_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
