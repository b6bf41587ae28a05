#include "column/key.h"
#include "column/samples.h"

enum { PREDICATES_MAX = 5, KEY_COLUMNS = 3 };

/* Random predicates on a random schema, and their normal form. */
typedef struct {
    ny_random random;
    ny_arena arena;
    const ny_schema *schema;
    ny_predicate given[PREDICATES_MAX];
    uint32_t given_count;
    ny_conjunction normal;
} trial;

static void draw_predicates(trial *test, uint32_t first_column) {
    const ny_schema *schema = test->schema;
    test->given_count = 1 + ny_random_below(&test->random, PREDICATES_MAX);
    for (uint32_t i = 0; i < test->given_count; i++) {
        uint32_t at = first_column + ny_random_below(&test->random, schema->column_count - first_column);
        test->given[i] = sample_predicate(&test->random, &schema->columns[at], &test->arena);
    }
    ny_status status;
    assert_ok(ny_predicates_normalize(schema, test->given, test->given_count, &test->arena, &test->normal, &status));
}

/* The predicates are all on column 1. */
static trial one_column_trial(unsigned seed) {
    trial test = {.random = ny_random_seeded(seed)};
    ny_column columns[] = {
        {.name = "k", .type = {.kind = NY_INT32}},
        {.name = "v", .type = sample_type((ny_physical)(NY_I8 + seed % 8)), .nullable = seed / 8 % 2}};
    test.schema = make_schema(columns, 2, 1);
    draw_predicates(&test, 1);
    return test;
}

static void end_trial(trial *test) {
    ny_schema_release(test->schema);
    ny_arena_free(&test->arena);
}

static void assert_normal(const ny_predicate *predicate, ny_physical physical) {
    if (predicate->kind == NY_IN_LIST) assert_true(predicate->value_count >= 2);
    if (predicate->kind == NY_NOT_IN_LIST) assert_true(predicate->value_count >= 1);
    for (uint32_t i = 1; i < predicate->value_count; i++)
        assert_true(ny_value_compare(physical, predicate->values[i - 1], predicate->values[i]) < 0);
    if (predicate->kind == NY_IN_RANGE)
        assert_true(predicate->lower.kind != NY_UNBOUNDED || predicate->upper.kind != NY_UNBOUNDED);
    if (!ny_physical_is_integer(physical)) return;
    ny_limits limits = ny_physical_limits(physical);
    const ny_bound bounds[] = {predicate->lower, predicate->upper};
    for (size_t i = 0; i < 2 + predicate->value_count; i++) {
        ny_int128 number = i < 2 ? bounds[i].value.integer : predicate->values[i - 2].integer;
        assert_true(number >= limits.min && number <= limits.max && (i >= 2 || bounds[i].kind != NY_EXCLUSIVE));
    }
}

static void normal_form_keeps_the_meaning(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(60000); seed++) {
        trial test = one_column_trial(seed);
        const ny_column *column = &test.schema->columns[1];
        ny_physical physical = ny_type_physical(column->type);
        assert_true(test.normal.count < 2 || (test.normal.count == 2 && test.normal.items[1].kind == NY_NOT_IN_LIST));
        for (uint32_t i = 0; i < test.normal.count; i++) assert_normal(&test.normal.items[i], physical);
        for (uint32_t at = 0; at < sample_count(physical) + column->nullable; at++) {
            ny_value row[2] = {INTEGER(0), at < sample_count(physical) ? sample_at(physical, at) : NULL_VALUE};
            bool matches = !test.normal.matches_nothing;
            for (uint32_t i = 0; i < test.normal.count; i++)
                matches &= ny_predicate_matches(&test.normal.items[i], physical, row[1]);
            if (matches != row_passes(test.schema, test.given, test.given_count, row))
                fail_msg("seed %u, value %u", seed, at);
        }
        end_trial(&test);
    }
}

static void tests_that_decide_nothing_or_everything_are_seen(void **state) {
    (void)state;
    const ny_schema *schema = make_schema(&(ny_column){.name = "k", .type = {.kind = NY_INT8}}, 1, 1);
    ny_predicate tests[] = {
        {.kind = NY_IN_RANGE, .lower = {NY_EXCLUSIVE, INTEGER(-129)}, .upper = {NY_EXCLUSIVE, INTEGER(1000)}},
        {.kind = NY_IS_NOT_NULL},
        {.kind = NY_IN_RANGE, .lower = {NY_EXCLUSIVE, INTEGER(4)}, .upper = {NY_EXCLUSIVE, INTEGER(5)}},
        {.column_id = 9}};
    ny_arena arena = {0};
    ny_conjunction normal;
    ny_status status;
    assert_ok(ny_predicates_normalize(schema, tests, 2, &arena, &normal, &status));
    assert_true(normal.count == 0 && !normal.matches_nothing);
    assert_ok(ny_predicates_normalize(schema, tests, 3, &arena, &normal, &status));
    assert_true(normal.matches_nothing);
    assert_refused(ny_predicates_normalize(schema, tests, 4, &arena, &normal, &status), &status, NY_INVALID_ARGUMENT,
                   "column id 9");
    ny_arena_free(&arena);
    ny_schema_release(schema);
}

/* A zone of the samples `low` to `high`. A verdict must hold for each, and a tight zone of one value has no doubt. */
static void check_zone(const trial *test, const ny_predicate *predicate, ny_physical physical, uint32_t low,
                       uint32_t high, unsigned flags) {
    ny_zone zone = {.has_nulls = flags & 1,
                    .has_values = flags & 2,
                    .has_max = !(flags & 4),
                    .min = sample_at(physical, low),
                    .max = sample_at(physical, flags & 4 ? 0 : high)};
    bool some = false, all = true;
    for (uint32_t at = zone.has_values ? low : high + 1; at <= high + zone.has_nulls; at++) {
        bool passes = row_passes(test->schema, predicate, 1,
                                 (ny_value[]){INTEGER(0), at <= high ? sample_at(physical, at) : NULL_VALUE});
        some |= passes;
        all &= passes;
    }
    ny_verdict verdict = ny_predicate_judge(predicate, physical, &zone);
    assert_true(verdict != NY_MATCHES_NONE || !some);
    assert_true(verdict != NY_MATCHES_ALL || all);
    if (!zone.has_max || (low != high && predicate->kind != NY_IN_RANGE)) return;
    if (all || low == high) assert_int_equal(verdict, !some ? NY_MATCHES_NONE : all ? NY_MATCHES_ALL : NY_MATCHES_SOME);
}

static void verdicts_hold_for_every_cell_of_a_zone(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(5000); seed++) {
        trial test = one_column_trial(seed);
        ny_physical physical = ny_type_physical(test.schema->columns[1].type);
        for (uint32_t i = 0; i < test.normal.count; i++)
            for (uint32_t high = 0; high < sample_count(physical); high++)
                for (uint32_t low = 0; low <= high; low++)
                    for (unsigned flags = 1; flags < 8; flags++)
                        if (flags & 3) check_zone(&test, &test.normal.items[i], physical, low, high, flags);
        end_trial(&test);
    }
}

/* Whether the bounds can be exact: equalities on the first columns, then at most one range. */
static bool is_key_interval(const trial *test) {
    for (uint32_t i = 0; i < test->normal.count; i++) {
        const ny_predicate *predicate = &test->normal.items[i];
        if (predicate->column_id != i || predicate->kind != NY_IN_RANGE) return false;
        if (i + 1 < test->normal.count &&
            !ny_predicate_is_equality(predicate, ny_type_physical(test->schema->columns[i].type)))
            return false;
    }
    return !test->normal.matches_nothing;
}

static bool check_key_bounds(const trial *test, unsigned seed) {
    const ny_schema *schema = test->schema;
    ny_buffer start = {0}, stop = {0}, key = {0};
    bool is_point = false;
    ny_conjunction_key_bounds(&test->normal, schema, (uint32_t[]){0, 1, 2}, schema->key_count, &start, &stop,
                              &is_point);
    for (uint32_t combination = 0; combination < 9 * 9 * 9; combination++) {
        ny_value row[KEY_COLUMNS];
        key.size = 0;
        for (uint32_t i = 0, rest = combination; i < schema->key_count; i++, rest /= 9) {
            ny_physical physical = ny_type_physical(schema->columns[i].type);
            row[i] = sample_at(physical, rest % 9);
            ny_key_append_value(&key, physical, row[i], i + 1 == schema->key_count);
        }
        int from_start = ny_slice_compare(ny_buffer_slice(&key), ny_buffer_slice(&start));
        bool inside =
            from_start >= 0 && (stop.size == 0 || ny_slice_compare(ny_buffer_slice(&key), ny_buffer_slice(&stop)) < 0);
        bool passes = row_passes(schema, test->given, test->given_count, row);
        if (passes ? !inside : inside && is_key_interval(test)) fail_msg("seed %u, key %u", seed, combination);
        if (is_point && passes != (from_start == 0)) fail_msg("seed %u, key %u is not the point", seed, combination);
    }
    ny_buffer_free(&start);
    ny_buffer_free(&stop);
    ny_buffer_free(&key);
    return is_point;
}

static void key_bounds_hold_every_match_and_intervals_nothing_else(void **state) {
    (void)state;
    unsigned points = 0;
    for (unsigned seed = 1; seed <= 100 + test_seeds(4000); seed++) {
        trial test = {.random = ny_random_seeded(seed)};
        ny_column columns[KEY_COLUMNS] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
        for (size_t i = 0; i < KEY_COLUMNS; i++) columns[i].type = sample_type(sample_key_physical(&test.random));
        test.schema = make_schema(columns, 1 + seed % KEY_COLUMNS, 1 + seed % KEY_COLUMNS);
        do draw_predicates(&test, 0);
        while (test.normal.matches_nothing);
        points += check_key_bounds(&test, seed);
        end_trial(&test);
    }
    assert_true(points > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normal_form_keeps_the_meaning),
        cmocka_unit_test(tests_that_decide_nothing_or_everything_are_seen),
        cmocka_unit_test(verdicts_hold_for_every_cell_of_a_zone),
        cmocka_unit_test(key_bounds_hold_every_match_and_intervals_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
