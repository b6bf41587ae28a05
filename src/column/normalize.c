/* Brings predicates into normal form. */
#include <math.h>

#include "column/predicate.h"

typedef NY_ARRAY(ny_value) value_list;

/* All the tests on one column, combined. The values are still the caller's. */
typedef struct {
    ny_physical physical;
    bool wants_null, wants_value, has_list;
    ny_bound lower, upper;
    value_list allowed, excluded;
} column_tests;

static int order_values(const void *a, const void *b, void *physical) {
    return ny_value_compare(*(const ny_physical *)physical, *(const ny_value *)a, *(const ny_value *)b);
}

static void add_values(value_list *list, const ny_predicate *predicate) {
    for (uint32_t i = 0; i < predicate->value_count; i++) NY_PUSH(*list, predicate->values[i]);
}

static void sort_distinct(value_list *list, ny_physical physical) {
    if (list->count == 0) return;
    qsort_r(list->items, list->count, sizeof(ny_value), order_values, &physical);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (ny_value_compare(physical, list->items[kept - 1], list->items[i]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static ny_predicate list_test(ny_predicate_kind kind, const value_list *sorted) {
    return (ny_predicate){.kind = kind, .values = sorted->items, .value_count = (uint32_t)sorted->count};
}

static void keep_matching(value_list *list, ny_physical physical, ny_predicate test) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (ny_predicate_matches(&test, physical, list->items[i])) list->items[kept++] = list->items[i];
    list->count = kept;
}

/* `inward` is 1 for a lower bound and -1 for an upper one. */
static void tighten(ny_bound *bound, ny_bound other, ny_physical physical, int inward) {
    if (other.kind == NY_UNBOUNDED) return;
    int order = bound->kind == NY_UNBOUNDED ? inward : ny_value_compare(physical, other.value, bound->value);
    if (order == 0 ? other.kind == NY_EXCLUSIVE : (order > 0) == (inward > 0)) *bound = other;
}

static void intersect_list(column_tests *tests, const ny_predicate *predicate) {
    value_list list = {0};
    add_values(&list, predicate);
    sort_distinct(&list, tests->physical);
    if (tests->has_list) keep_matching(&list, tests->physical, list_test(NY_IN_LIST, &tests->allowed));
    free(tests->allowed.items);
    tests->allowed = list;
    tests->has_list = true;
}

static void add_test(column_tests *tests, const ny_predicate *predicate) {
    if (predicate->kind == NY_IS_NULL) tests->wants_null = true;
    else tests->wants_value = true;
    if (predicate->kind == NY_IN_LIST) intersect_list(tests, predicate);
    if (predicate->kind == NY_NOT_IN_LIST) add_values(&tests->excluded, predicate);
    if (predicate->kind != NY_IN_RANGE) return;
    tighten(&tests->lower, predicate->lower, tests->physical, 1);
    tighten(&tests->upper, predicate->upper, tests->physical, -1);
}

/* The bound that every value passes. Strings have no highest value. */
static ny_bound highest(ny_physical physical) {
    switch (physical) {
    case NY_F32: return (ny_bound){NY_INCLUSIVE, {.f32 = NAN}};
    case NY_F64: return (ny_bound){NY_INCLUSIVE, {.f64 = NAN}};
    case NY_BYTES: return (ny_bound){.kind = NY_UNBOUNDED};
    default: return (ny_bound){NY_INCLUSIVE, {.integer = ny_physical_limits(physical).max}};
    }
}

static ny_bound lowest(ny_physical physical) {
    return (ny_bound){NY_INCLUSIVE, ny_value_lowest(physical)};
}

static bool range_is_empty(const column_tests *tests) {
    if (tests->upper.kind == NY_UNBOUNDED) return false;
    int order = ny_value_compare(tests->physical, tests->lower.value, tests->upper.value);
    return order > 0 || (order == 0 && (tests->lower.kind == NY_EXCLUSIVE || tests->upper.kind == NY_EXCLUSIVE));
}

/* Cannot overflow, since the range is not empty. */
static void make_inclusive(ny_bound *bound, int inward) {
    if (bound->kind == NY_EXCLUSIVE) *bound = (ny_bound){NY_INCLUSIVE, {.integer = bound->value.integer + inward}};
}

/* Leaves a list or a range with its exceptions. Returns false if no value passes. */
static bool settle(column_tests *tests) {
    ny_physical physical = tests->physical;
    if (range_is_empty(tests)) return false;
    if (ny_physical_is_integer(physical)) {
        make_inclusive(&tests->lower, 1);
        make_inclusive(&tests->upper, -1);
        if (range_is_empty(tests)) return false;
    }
    ny_predicate range = {.kind = NY_IN_RANGE, .lower = tests->lower, .upper = tests->upper};
    if (!tests->has_list && ny_predicate_is_equality(&range, physical)) {
        NY_PUSH(tests->allowed, range.lower.value);
        tests->has_list = true;
    }
    sort_distinct(&tests->excluded, physical);
    keep_matching(&tests->excluded, physical, range);
    if (!tests->has_list) return true;
    keep_matching(&tests->allowed, physical, range);
    keep_matching(&tests->allowed, physical, list_test(NY_NOT_IN_LIST, &tests->excluded));
    return tests->allowed.count > 0;
}

static ny_bound unless_equal(ny_bound bound, ny_bound widest, ny_physical physical) {
    bool is_widest = bound.kind == widest.kind &&
                     (bound.kind == NY_UNBOUNDED || ny_value_compare(physical, bound.value, widest.value) == 0);
    return is_widest ? (ny_bound){.kind = NY_UNBOUNDED} : bound;
}

static void emit(ny_conjunction *out, const ny_column *column, ny_predicate predicate, ny_arena *arena) {
    ny_physical physical = ny_type_physical(column->type);
    predicate.column_id = column->id;
    predicate.lower.value = ny_value_copy(physical, predicate.lower.value, arena);
    predicate.upper.value = ny_value_copy(physical, predicate.upper.value, arena);
    ny_value *values = predicate.value_count ? ny_arena_alloc(arena, predicate.value_count * sizeof *values) : NULL;
    for (uint32_t i = 0; i < predicate.value_count; i++)
        values[i] = ny_value_copy(physical, predicate.values[i], arena);
    predicate.values = values;
    out->items[out->count++] = predicate;
}

static void emit_tests(ny_conjunction *out, const ny_column *column, column_tests *tests, ny_arena *arena) {
    ny_physical physical = tests->physical;
    if (tests->wants_null ? tests->wants_value || !column->nullable : !settle(tests)) {
        out->matches_nothing = true;
    } else if (tests->wants_null) {
        emit(out, column, (ny_predicate){.kind = NY_IS_NULL}, arena);
    } else if (tests->allowed.count == 1) {
        ny_bound only = {NY_INCLUSIVE, tests->allowed.items[0]};
        emit(out, column, (ny_predicate){.kind = NY_IN_RANGE, .lower = only, .upper = only}, arena);
    } else if (tests->has_list) {
        emit(out, column, list_test(NY_IN_LIST, &tests->allowed), arena);
    } else {
        ny_predicate range = {.kind = NY_IN_RANGE,
                              .lower = unless_equal(tests->lower, lowest(physical), physical),
                              .upper = unless_equal(tests->upper, highest(physical), physical)};
        bool has_range = range.lower.kind != NY_UNBOUNDED || range.upper.kind != NY_UNBOUNDED;
        if (has_range) emit(out, column, range, arena);
        if (tests->excluded.count) emit(out, column, list_test(NY_NOT_IN_LIST, &tests->excluded), arena);
        else if (!has_range && column->nullable) emit(out, column, (ny_predicate){.kind = NY_IS_NOT_NULL}, arena);
    }
}

/* The tests of a read by key are in normal form as they come. */
static bool is_plain_equality(const ny_predicate *predicate, ny_physical physical) {
    if (predicate->kind != NY_IN_RANGE || predicate->lower.kind != NY_INCLUSIVE ||
        predicate->upper.kind != NY_INCLUSIVE)
        return false;
    const ny_value *lower = &predicate->lower.value, *upper = &predicate->upper.value;
    if (physical == NY_BYTES) return ny_slice_equal(lower->bytes, upper->bytes);
    if (!ny_physical_is_integer(physical) || lower->integer != upper->integer) return false;
    ny_limits limits = ny_physical_limits(physical);
    return lower->integer >= limits.min && lower->integer <= limits.max;
}

static int order_by_column(const void *a, const void *b) {
    uint32_t left = ((const ny_predicate *)a)->column_id, right = ((const ny_predicate *)b)->column_id;
    return (left > right) - (left < right);
}

ny_code ny_predicates_normalize(const ny_schema *schema, const ny_predicate *predicates, uint32_t count,
                                ny_arena *arena, ny_conjunction *out, ny_status *status) {
    *out = (ny_conjunction){0};
    for (uint32_t i = 0; i < count; i++)
        if (ny_schema_find_id(schema, predicates[i].column_id) < 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "a predicate names column id %u, which the table does not have",
                           predicates[i].column_id);
    if (count == 0) return NY_OK;
    ny_predicate *sorted = ny_memdup(predicates, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, order_by_column);
    out->items = ny_arena_alloc(arena, count * sizeof *out->items); /* Combining never adds a test. */
    for (uint32_t at = 0; at < count;) {
        const ny_column *column = &schema->columns[ny_schema_find_id(schema, sorted[at].column_id)];
        ny_physical physical = ny_type_physical(column->type);
        if ((at + 1 == count || sorted[at + 1].column_id != column->id) && is_plain_equality(&sorted[at], physical)) {
            ny_bound only = {NY_INCLUSIVE, ny_value_copy(physical, sorted[at++].lower.value, arena)};
            out->items[out->count++] = (ny_predicate){column->id, NY_IN_RANGE, .lower = only, .upper = only};
            continue;
        }
        column_tests tests = {.physical = physical, .lower = lowest(physical), .upper = highest(physical)};
        do add_test(&tests, &sorted[at++]);
        while (at < count && sorted[at].column_id == column->id);
        emit_tests(out, column, &tests, arena);
        free(tests.allowed.items);
        free(tests.excluded.items);
    }
    free(sorted);
    if (out->matches_nothing) out->count = 0;
    return NY_OK;
}
