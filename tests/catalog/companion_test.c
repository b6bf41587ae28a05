/* Deriving companions, and the rules and the stored form of holds and tags. */
#include "catalog/companion.h"
#include "catalog/tables.h"
#include "catalog/tags.h"
#include "column/changes.h"

enum { LATEST = 1000 };

static ny_code try_set(const ny_table **table, const char *key, const char *value, ny_status *status) {
    const ny_table *companion = NULL, *after = NULL;
    assert_int_equal(ny_companion_get(*table, &companion, status), NY_OK);
    ny_alter_step step = {.kind = NY_SET_PROPERTY, .name = key, .text = value};
    ny_code code = ny_table_alter_holds(companion, &step, 1, LATEST, &after, status);
    ny_table_release(companion);
    if (code != NY_OK) return code;
    ny_table_release(*table);
    *table = after;
    return NY_OK;
}

static void set_hold(const ny_table **table, const char *consumer, const char *value) {
    ny_status status;
    char *key = ny_format(NY_PROPERTY_CONSUMER "%s", consumer);
    assert_ok(try_set(table, key, value, &status));
    free(key);
}

static const ny_table *with_state(const ny_table *table, ny_timestamp now) {
    ny_status status;
    const ny_table *plain = NULL;
    assert_ok(ny_companion_get(table, &plain, &status));
    const ny_table *companion = ny_companion_with_state(plain, now);
    ny_table_release(plain);
    return companion;
}

static void a_companion_has_ids_of_its_own_and_outlives_its_table(void **state) {
    (void)state;
    const ny_table *table = make_table_with_everything(), *companion = with_state(table, 77);
    ny_table_release(table);
    assert_true(companion->is_changes && ny_schema_is_changes(companion->schema) && companion->base == table);
    char *base_name = ny_companion_base_name(companion->name);
    assert_string_equal(base_name, table->name);
    free(base_name);
    assert_string_equal(ny_companion_id(&companion->id).text, table->id.text);
    assert_int_equal(companion->partitioning.tablet_count, table->partitioning.tablet_count);
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        assert_false(ny_id_equal(&companion->tablet_ids[i], &table->tablet_ids[i]));
        assert_string_equal(ny_companion_id(&companion->tablet_ids[i]).text, table->tablet_ids[i].text);
    }
    assert_int_equal(ny_companion_now(companion), 77);
    assert_int_equal(companion->property_count, 2);
    ny_table_release(companion);
}

static void the_text_of_the_ranges_follows_the_tablets(void **state) {
    (void)state;
    ny_status status;
    ny_table_spec spec = abc_spec(NAMES("a"), 1);
    ny_range_spec range = BETWEEN(0, 10);
    spec.ranges = &range;
    spec.range_count = 1;
    const ny_table *tables[3] = {make_table(&spec)}, *companions[3];
    const ny_alter_step again[] = {{.kind = NY_DROP_RANGE, .range = range}, {.kind = NY_ADD_RANGE, .range = range}};
    const ny_alter_step comment = {.kind = NY_SET_COMMENT, .text = "new"};
    assert_ok(ny_table_alter(tables[0], &comment, 1, counting_ids(), &tables[1], &status));
    assert_ok(ny_table_alter(tables[0], again, 2, counting_ids(), &tables[2], &status));
    for (int i = 0; i < 3; i++) companions[i] = with_state(tables[i], 1);
    assert_string_equal(ny_companion_ranges(companions[0]), ny_companion_ranges(companions[1]));
    assert_string_not_equal(ny_companion_ranges(companions[0]), ny_companion_ranges(companions[2]));
    for (int i = 0; i < 3; i++) {
        ny_table_release(companions[i]);
        ny_table_release(tables[i]);
    }
}

static void only_holding_more_history_raises_the_schema_version(void **state) {
    (void)state;
    static const struct {
        const char *consumer, *value;
        uint32_t rise;
        ny_timestamp held_from;
    } steps[] = {
        {"b", "10", 1, 10}, {"b", "20:x", 0, 20},           {"a", "30", 0, 20},    {"a", "19", 1, 19}, {"a", "", 0, 20},
        {"c", "", 0, 20},   {"b", "", 0, NY_TIMESTAMP_MAX}, {"b", "1000", 1, 1000}};
    const ny_table *table = make_table_with_everything();
    for (size_t i = 0; i < NY_COUNT(steps); i++) {
        uint32_t version = table->schema->version;
        set_hold(&table, steps[i].consumer, steps[i].value);
        assert_int_equal(table->schema->version - version, steps[i].rise);
        assert_int_equal(ny_table_held_from(table), steps[i].held_from);
    }
    ny_table_release(table);
}

static void holds_survive_alters_storage_and_the_wire(void **state) {
    (void)state;
    ny_status status;
    const ny_table *table = make_table_with_everything(), *renamed = NULL, *decoded = NULL, *assembled = NULL;
    uint32_t property_count = table->property_count;
    set_hold(&table, "z", "5");
    set_hold(&table, "A.b-c_9", "7:a: b~");
    assert_int_equal(table->property_count, property_count);
    ny_alter_step rename = {.kind = NY_RENAME_TABLE, .text = "other"};
    assert_ok(ny_table_alter(table, &rename, 1, counting_ids(), &renamed, &status));
    ny_buffer bytes = {0};
    ny_table_encode(renamed, &bytes);
    assert_ok(ny_table_decode(ny_buffer_slice(&bytes), &decoded, &status));
    const ny_table *companion = with_state(decoded, 9);
    assert_string_equal(companion->properties[0].key, "nyala.consumer.A.b-c_9");
    assert_string_equal(companion->properties[0].value, "7:a: b~");
    assert_string_equal(companion->properties[1].value, "5");

    ny_table parts = *companion;
    parts.hold_count = 0;
    parts.next_column_id = NY_CHANGE_OP_ID + 1;
    assert_ok(ny_table_assemble(&parts, &assembled, &status));
    assert_true(assembled->is_changes && assembled->hold_count == 2 && ny_companion_now(assembled) == 9);
    assert_string_equal(ny_table_find_hold(assembled, "A.b-c_9")->cursor, "a: b~");
    const ny_table *const all[] = {table, renamed, decoded, companion, assembled};
    for (size_t i = 0; i < NY_COUNT(all); i++) ny_table_release(all[i]);
    ny_buffer_free(&bytes);
}

static void an_owner_stays_with_its_hold_and_alone_raises_the_format(void **state) {
    (void)state;
    ny_status status;
    ny_arena arena = {0};
    const ny_table *table = make_table_with_everything(), *owned = NULL, *decoded = NULL;
    set_hold(&table, "a", "5");
    const ny_table *companion = with_state(table, 9);
    ny_alter_step step = ny_hold_step("b", 6, NULL, &arena);
    step.hold_owner = "ann";
    assert_ok(ny_table_alter_holds(companion, &step, 1, 9, &owned, &status));
    set_hold(&owned, "b", "7");
    ny_buffer bytes = {0};
    ny_table_encode(table, &bytes);
    assert_int_equal(bytes.data[0], 4);
    bytes.size = 0;
    ny_table_encode(owned, &bytes);
    assert_int_equal(bytes.data[0], 5);
    assert_ok(ny_table_decode(ny_buffer_slice(&bytes), &decoded, &status));
    assert_string_equal(ny_table_find_hold(decoded, "a")->owner, "");
    assert_string_equal(ny_table_find_hold(decoded, "b")->owner, "ann");
    const ny_table *const all[] = {table, companion, owned, decoded};
    for (size_t i = 0; i < NY_COUNT(all); i++) ny_table_release(all[i]);
    ny_buffer_free(&bytes);
    ny_arena_free(&arena);
}

static void bad_holds_are_refused_with_the_reason(void **state) {
    (void)state;
    static const struct {
        const char *key, *value, *reason;
    } cases[] = {
        {"nyala.consumer.", "1", "a consumer's name"},
        {"nyala.consumer.a b", "1", "a consumer's name"},
        {"nyala.consumer.a'", "", "a consumer's name"},
        {"nyala.consumer.a", "-1", "POSITION"},
        {"nyala.consumer.a", " 1", "POSITION"},
        {"nyala.consumer.a", "1x", "POSITION"},
        {"nyala.consumer.a", ":x", "POSITION"},
        {"nyala.consumer.a", "18446744073709551617", "POSITION"},
        {"nyala.consumer.a", "9223372036854775808", "no timestamp"},
        {"nyala.consumer.a", "1001", "in the future"},
        {"nyala.consumer.a", "1:a\nb", "its byte 2"},
        {"nyala.consumer.a", "1:\xc3\xa9", "printable ASCII"},
        {NY_PROPERTY_FEED_NOW, "1", "read-only"},
        {NY_PROPERTY_HISTORY_AGE, "1", "read-only"},
    };
    const ny_table *table = make_table_with_everything();
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_status status;
        assert_int_equal(try_set(&table, cases[i].key, cases[i].value, &status), NY_INVALID_ARGUMENT);
        if (!strstr(status.message, cases[i].reason)) fail_msg("case %zu: %s", i, status.message);
    }
    ny_table_release(table);
}

/* Sets holds until one is refused, and returns how many were not. */
static uint32_t count_accepted(int name_bytes, int cursor_bytes) {
    ny_status status;
    const ny_table *table = make_table_with_everything();
    char *value = ny_format("1:%*s", cursor_bytes, "");
    for (ny_code code = NY_OK; code == NY_OK;) {
        char *key = ny_format(NY_PROPERTY_CONSUMER "%0*u", name_bytes, table->hold_count);
        code = try_set(&table, key, value, &status);
        free(key);
    }
    uint32_t count = table->hold_count;
    free(value);
    ny_table_release(table);
    return count;
}

static void the_limits_are_exact(void **state) {
    (void)state;
    assert_int_equal(count_accepted(NY_CONSUMER_NAME_BYTES_MAX, 0), NY_CONSUMERS_MAX);
    assert_int_equal(count_accepted(NY_CONSUMER_NAME_BYTES_MAX + 1, 0), 0);
    assert_int_equal(count_accepted(3, NY_CURSOR_BYTES_MAX), NY_CURSORS_BYTES_MAX / NY_CURSOR_BYTES_MAX);
    assert_int_equal(count_accepted(3, NY_CURSOR_BYTES_MAX + 1), 0);
}

static uint8_t format_after_round_trip(const ny_table **table) {
    ny_status status;
    ny_buffer bytes = {0};
    ny_table_encode(*table, &bytes);
    ny_table_release(*table);
    assert_ok(ny_table_decode(ny_buffer_slice(&bytes), table, &status));
    uint8_t format = bytes.data[0];
    ny_buffer_free(&bytes);
    return format;
}

static void an_older_tag_raises_the_schema_version_and_only_tags_raise_the_format(void **state) {
    (void)state;
    static const struct {
        const char *key, *value;
        uint32_t rise;
        ny_timestamp tagged_from;
    } steps[] = {{"nyala.tag.m", "50", 1, 50}, {"nyala.tag.z", "60", 0, 50}, {"nyala.tag.m", "50", 0, 50},
                 {"nyala.tag.a", "40", 1, 40}, {"nyala.tag.a", "", 0, 50},   {"nyala.tag.m", "", 0, 60}};
    ny_status status;
    const ny_table *table = make_table_with_everything();
    set_hold(&table, "c", "1"); /* It may lose to its cap, and so vouches for no tag. */
    for (size_t i = 0; i < NY_COUNT(steps); i++) {
        uint32_t version = table->schema->version;
        assert_ok(try_set(&table, steps[i].key, steps[i].value, &status));
        assert_int_equal(format_after_round_trip(&table), 6);
        assert_int_equal(table->schema->version, version + steps[i].rise);
        assert_int_equal(ny_table_tagged_from(table), steps[i].tagged_from);
    }
    assert_ok(try_set(&table, "nyala.tag.z", "", &status));
    assert_int_equal(format_after_round_trip(&table), 4);
    ny_table_release(table);
}

static void bad_tags_are_refused_with_the_reason(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"nyala.tag.", "5", "cannot name a tag"},    {"nyala.tag.2026-01-31", "5", "cannot name a tag"},
        {"nyala.tag.Now", "5", "cannot name a tag"}, {"nyala.tag.a b", "5", "cannot name a tag"},
        {"nyala.tag.a", "0", "no timestamp"},        {"nyala.tag.a", "99999999999999999999", "no timestamp"},
        {"nyala.tag.a", "-5", "takes a position"},   {"nyala.tag.a", "5:x", "takes a position"},
        {"nyala.tag.a", "1001", "in the future"},    {"nyala.tag.t0", "6", "already exists"},
        {"nyala.tag.a", "5", "at most 500 tags"},
    };
    ny_status status;
    const ny_table *table = make_table_with_everything();
    for (unsigned i = 0; i < NY_TAGS_MAX; i++) {
        char *key = ny_format(NY_PROPERTY_TAG "t%u", i);
        assert_ok(try_set(&table, key, "5", &status));
        free(key);
    }
    for (size_t i = 0; i < NY_COUNT(cases); i++)
        if (try_set(&table, cases[i][0], cases[i][1], &status) == NY_OK || !strstr(status.message, cases[i][2]))
            fail_msg("%s = %s: %s", cases[i][0], cases[i][1], status.message);
    ny_table_release(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_companion_has_ids_of_its_own_and_outlives_its_table),
        cmocka_unit_test(the_text_of_the_ranges_follows_the_tablets),
        cmocka_unit_test(only_holding_more_history_raises_the_schema_version),
        cmocka_unit_test(holds_survive_alters_storage_and_the_wire),
        cmocka_unit_test(an_owner_stays_with_its_hold_and_alone_raises_the_format),
        cmocka_unit_test(bad_holds_are_refused_with_the_reason),
        cmocka_unit_test(the_limits_are_exact),
        cmocka_unit_test(an_older_tag_raises_the_schema_version_and_only_tags_raise_the_format),
        cmocka_unit_test(bad_tags_are_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
