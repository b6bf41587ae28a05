/* Tables, and the requests that make and change them, mean the same after crossing the wire. */
#include "rpc/convert/table.h"

#include "catalog/tables.h"
#include "rpc/convert/table_parts.h"
#include "testing.h"

/* Through the bytes, so that a field without its has_ flag is lost. */
static void *cross(const ProtobufCMessage *message, ny_arena *arena) {
    ny_status status;
    ny_buffer bytes = {0};
    ny_message_encode(message, &bytes);
    ny_slice kept = {ny_arena_copy(arena, bytes.data, bytes.size), bytes.size};
    ny_buffer_free(&bytes);
    ProtobufCMessage *arrived = NULL;
    assert_ok(ny_message_decode(message->descriptor, kept, arena, &arrived, &status));
    return arrived;
}

/* Compares all but ids, times and counters, and releases both. */
static void assert_alike(const ny_table *left, const ny_table *right) {
    ny_buffer encoded[2] = {0};
    ny_table copy = *right;
    copy.id = left->id;
    copy.created_micros = left->created_micros;
    copy.next_column_id = left->next_column_id;
    assert_int_equal(left->partitioning.tablet_count, right->partitioning.tablet_count);
    copy.tablet_ids = left->tablet_ids;
    ny_table_encode(left, &encoded[0]);
    ny_table_encode(&copy, &encoded[1]);
    assert_true(ny_slice_equal(ny_buffer_slice(&encoded[0]), ny_buffer_slice(&encoded[1])));
    for (int i = 0; i < 2; i++) ny_buffer_free(&encoded[i]);
    ny_table_release(left);
    ny_table_release(right);
}

static void a_description_gives_the_table_back(void **state) {
    (void)state;
    ny_status status;
    ny_arena arena = {0};
    const ny_table *table = make_table_with_everything(), *read = NULL;
    uint32_t count = table->partitioning.tablet_count;
    Kudu__Master__TabletLocationsPB **tablets =
        ny_message_new_list(&arena, &kudu__master__tablet_locations_pb__descriptor, count);
    for (uint32_t i = 0; i < count; i++) {
        tablets[count - 1 - i]->tablet_id = ny_field_text(table->tablet_ids[i].text);
        tablets[count - 1 - i]->partition = cross(&ny_partition_to_wire(table, i, &arena)->base, &arena);
    }
    const void *description = cross(&ny_table_to_wire(table, table->schema, &arena)->base, &arena);
    assert_int_equal(ny_table_from_wire(description, tablets, count - 1, &read, &status), NY_ABORTED);
    assert_ok(ny_table_from_wire(description, tablets, count, &read, &status));
    assert_memory_equal(read->tablet_ids, table->tablet_ids, count * sizeof(ny_id));
    assert_alike(table, read);
    ny_arena_free(&arena);
}

/* While tablets still have the old schema, a master describes that one. */
static void a_description_names_the_sequence_column_as_its_schema_does(void **state) {
    (void)state;
    ny_status status;
    ny_arena arena = {0};
    const ny_table *plain = make_table_with_everything(), *chosen = NULL, *renamed = NULL;
    const ny_column old = {.name = "old", .type.kind = NY_INT64, .nullable = true}, new = {.name = "new"};
    const ny_alter_step steps[] = {{.kind = NY_ADD_COLUMN, .column = old},
                                   {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_SEQUENCE_COLUMN, .text = "old"},
                                   {.kind = NY_ALTER_COLUMN, .name = "old", .column = new}};
    assert_ok(ny_table_alter(plain, steps, 2, (ny_id_source){0}, &chosen, &status));
    assert_ok(ny_table_alter(chosen, steps + 2, 1, (ny_id_source){0}, &renamed, &status));
    const ny_table *tables[] = {plain, chosen, renamed};
    const char *names[] = {"", "old", "new"};
    for (size_t i = 0; i < NY_COUNT(tables); i++) {
        const Kudu__Master__GetTableSchemaResponsePB *wire = ny_table_to_wire(renamed, tables[i]->schema, &arena);
        ny_slice name = {0};
        for (size_t p = 0; p < wire->n_extra_configs; p++)
            if (ny_slice_equal(ny_field_slice(wire->extra_configs[p]->key), ny_slice_of(NY_PROPERTY_SEQUENCE_COLUMN)))
                name = ny_field_slice(wire->extra_configs[p]->value);
        assert_true(ny_slice_equal(name, ny_slice_of(names[i])));
        ny_table_release(tables[i]);
    }
    ny_arena_free(&arena);
}

static void assert_creates(const ny_table_spec *spec, const char *ranges) {
    ny_status status;
    ny_arena arena = {0};
    Kudu__Master__CreateTableRequestPB *request = NULL;
    uint64_t features = 0;
    ny_table_spec read;
    assert_ok(ny_create_to_wire(spec, &arena, &request, &features, &status));
    assert_ok(ny_create_from_wire(cross(&request->base, &arena), &arena, &read, &status));
    const ny_table *table = make_table(&read);
    assert_ranges(table, ranges);
    assert_alike(make_table(spec), table);
    ny_arena_free(&arena);
}

static void creates_keep_ranges_splits_and_hashes(void **state) {
    (void)state;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    spec.hashes = &HASH(2, 7, "c", "b");
    spec.hash_count = 1;
    assert_creates(&spec, "UNBOUNDED");
    spec.may_lack_ranges = true;
    assert_creates(&spec, "");

    ny_range_spec ranges[] = {{.upper = INCLUSIVE(INTEGER(4))}, {.lower = EXCLUSIVE(INTEGER(9))}};
    spec.ranges = ranges;
    spec.range_count = 2;
    const ny_value *splits[] = {&INTEGER(30), &INTEGER(20)};
    spec.splits = splits;
    spec.split_count = 2;
    assert_creates(&spec, "VALUES < 5; 10 <= VALUES < 20; 20 <= VALUES < 30; VALUES >= 30");
    for (int at = 5; at <= 30; at += at < 10 ? 5 : 20) { /* In a gap, at a start, and repeated. */
        ny_status status;
        const ny_table *table = NULL;
        ny_value value = INTEGER(at);
        splits[1] = &value;
        assert_int_equal(ny_table_create(&spec, counting_ids(), 0, &table, &status), NY_INVALID_ARGUMENT);
    }

    spec.split_count = 0;
    ranges[1].has_own_hash = true;
    ranges[1].hashes = &HASH(5, 1, "a");
    ranges[1].hash_count = 1;
    assert_creates(&spec, "VALUES < 5; VALUES >= 10");
}

/* The table that a server makes of a client's request with this one range, sent as it is. */
static void assert_sent_range(const char *column, ny_range_spec range, const char *wanted) {
    ny_status status;
    ny_arena arena = {0};
    ny_table_spec spec = abc_spec(&column, 1), read;
    Kudu__Master__CreateTableRequestPB *request = NULL;
    uint64_t features = 0;
    assert_ok(ny_create_to_wire(&spec, &arena, &request, &features, &status));
    const ny_table *whole = make_table(&spec);
    ny_bound_shape shape = ny_bound_shape_of_table(whole, whole->schema, &arena);
    request->split_rows_range_bounds =
        ny_bounds_to_wire(&(ny_bounds){.ranges = &range, .range_count = 1}, &shape, &arena);
    assert_ok(ny_create_from_wire(cross(&request->base, &arena), &arena, &read, &status));
    const ny_table *table = make_table(&read);
    assert_ranges(table, wanted);
    ny_table_release(table);
    ny_table_release(whole);
    ny_arena_free(&arena);
}

static void empty_bounds_mean_what_they_do_to_kudu(void **state) {
    (void)state;
    assert_sent_range("a", (ny_range_spec){.lower = INCLUSIVE(NULL_VALUE), .upper = INCLUSIVE(NULL_VALUE)},
                      "UNBOUNDED");
    assert_sent_range("a", (ny_range_spec){.lower = EXCLUSIVE(NULL_VALUE)}, "VALUES >= -2147483647");
    assert_sent_range("b", (ny_range_spec){.lower = EXCLUSIVE(NULL_VALUE)}, "VALUES >= \"\\x00\"");
    assert_sent_range("b", (ny_range_spec){.upper = INCLUSIVE(STRING(""))}, "VALUES < \"\\x00\"");
    assert_sent_range("b", (ny_range_spec){.lower = INCLUSIVE(STRING("m")), .upper = EXCLUSIVE(STRING(""))},
                      "VALUES >= \"m\"");
}

static void alters_follow_columns_from_step_to_step(void **state) {
    (void)state;
    ny_status status;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    spec.ranges = &BETWEEN(0, 10);
    spec.range_count = 1;
    ny_column added = {
        .name = "w", .type = {.kind = NY_INT16}, .has_write_default = true, .write_default = INTEGER(-3)};
    ny_column changed = {.name = "x", .has_write_default = true, .write_default = INTEGER(9), .comment = "why"};
    const ny_alter_step steps[] = {
        {.kind = NY_ADD_COLUMN, .column = added},
        {.kind = NY_ALTER_COLUMN, .name = "w", .column = changed},
        {.kind = NY_ALTER_COLUMN, .name = "x", .column = {.name = "w", .immutable = true, .block_size = 8}},
        {.kind = NY_DROP_COLUMN, .name = "v"},
        {.kind = NY_DROP_RANGE, .range = BETWEEN(0, 10)},
        {.kind = NY_ADD_RANGE, .range = {.lower = EXCLUSIVE(INTEGER(-5))}},
        {.kind = NY_RENAME_TABLE, .text = "other"},
        {.kind = NY_SET_OWNER, .text = "me"},
        {.kind = NY_SET_COMMENT, .text = "mine"},
        {.kind = NY_SET_PROPERTY, .name = "colour", .text = "red"},
        {.kind = NY_ADD_RANGE, .range = BETWEEN(0, INT64_MAX)},
    };
    const ny_table *table = make_table(&spec);
    ny_arena arena = {0};
    Kudu__Master__AlterTableRequestPB *request = NULL;
    uint64_t features = 0;
    for (uint32_t count = 1; count < NY_COUNT(steps); count++) {
        ny_alter_step *read = NULL;
        uint32_t read_count = 0;
        const ny_table *direct = NULL, *remote = NULL;
        assert_ok(ny_alter_to_wire(table, steps, count, &arena, &request, &features, &status));
        assert_ok(ny_alter_from_wire(cross(&request->base, &arena), table, &arena, &read, &read_count, &status));
        assert_ok(ny_table_alter(table, steps, count, counting_ids(), &direct, &status));
        assert_ok(ny_table_alter(table, read, read_count, counting_ids(), &remote, &status));
        assert_alike(direct, remote);
    }
    /* The last bound would be cut to 32 bits. */
    assert_int_equal(ny_alter_to_wire(table, steps, NY_COUNT(steps), &arena, &request, &features, &status),
                     NY_INVALID_ARGUMENT);
    ny_table_release(table);
    ny_arena_free(&arena);
}

static void a_taken_name_is_refused_before_a_missing_column(void **state) {
    (void)state;
    ny_status status;
    ny_arena arena = {0};
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    const ny_table *table = make_table(&spec);
    ny_alter_step rename = {.kind = NY_ALTER_COLUMN, .name = "v", .column = {.name = "b"}}, *read = NULL;
    Kudu__Master__AlterTableRequestPB *request = NULL;
    uint64_t features = 0;
    uint32_t count = 0;
    assert_ok(ny_alter_to_wire(table, &rename, 1, &arena, &request, &features, &status));
    request->alter_schema_steps[0]->alter_column->delta->name = ny_field_text("missing");
    assert_int_equal(ny_alter_from_wire(request, table, &arena, &read, &count, &status), NY_ALREADY_PRESENT);
    ny_table_release(table);
    ny_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_description_gives_the_table_back),
        cmocka_unit_test(a_description_names_the_sequence_column_as_its_schema_does),
        cmocka_unit_test(creates_keep_ranges_splits_and_hashes),
        cmocka_unit_test(empty_bounds_mean_what_they_do_to_kudu),
        cmocka_unit_test(alters_follow_columns_from_step_to_step),
        cmocka_unit_test(a_taken_name_is_refused_before_a_missing_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
