#include "column/samples.h"

enum { SOURCE_ROWS = 300 };
static const uint8_t text[] =
    "strings shorter than, as long as and longer than the slack that lets short copies overrun";

/* A vector, and the same cells as a plain list. */
typedef struct {
    ny_vector vector;
    NY_ARRAY(ny_value) cells;
} modelled;

static ny_value random_cell(ny_random *random, ny_physical physical, uint32_t null_odds) {
    if (null_odds && ny_random_below(random, null_odds) == 0) return NULL_VALUE;
    if (physical != NY_BYTES) return sample_value(random, physical);
    uint32_t start = ny_random_below(random, 8);
    return (ny_value){.bytes = {text + start, ny_random_below(random, sizeof text - 8)}};
}

static void assert_agrees(const modelled *model) {
    assert_int_equal(model->vector.count, model->cells.count);
    for (uint32_t row = 0; row < model->cells.count; row++)
        assert_true(
            ny_value_identical(model->vector.physical, ny_vector_get(&model->vector, row), model->cells.items[row]));
}

static void fill(modelled *source, ny_random *random) {
    static const uint32_t null_odds[] = {0, 2, 200};
    uint32_t odds = null_odds[ny_random_below(random, NY_COUNT(null_odds))];
    for (uint32_t row = 0; row < SOURCE_ROWS; row++) {
        NY_PUSH(source->cells, random_cell(random, source->vector.physical, odds));
        ny_vector_append_value(&source->vector, source->cells.items[row]);
    }
}

/* Gives the same cells as codes, in a dictionary of their own. */
static ny_vector coded(const ny_vector *source, ny_dictionary *dictionary) {
    dictionary->entries = *source;
    dictionary->entries.has_nulls = false;
    ny_vector codes = {.physical = NY_BYTES};
    ny_vector_reserve(&codes, source->count, 0);
    for (uint32_t row = 0; row < source->count; row++) {
        ((uint32_t *)codes.values)[row] = row;
        if (source->has_nulls) ny_bit_put(ny_vector_track_nulls(&codes), row, ny_bit(source->validity, row));
    }
    codes.count = source->count;
    codes.dictionary = dictionary;
    return codes;
}

static void random_append(modelled *target, const ny_vector *source, const ny_value *cells, ny_random *random) {
    uint32_t first = ny_random_below(random, SOURCE_ROWS), count = ny_random_below(random, SOURCE_ROWS - first + 1);
    uint32_t kind = ny_random_below(random, 4), rows[SOURCE_ROWS];
    uint16_t offsets[SOURCE_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        offsets[i] = (uint16_t)(kind == 0 ? 0 : kind == 1 ? i : ny_random_below(random, SOURCE_ROWS - first));
        rows[i] = first + offsets[i];
        NY_PUSH(target->cells, cells[rows[i]]);
    }
    if (kind == 0) ny_vector_append_repeated(&target->vector, cells[first], count);
    else if (kind == 1) ny_vector_append_range(&target->vector, source, first, count);
    else if (kind == 2) ny_vector_append_rows(&target->vector, source, rows, count);
    else ny_vector_append_selected(&target->vector, source, first, offsets, count);
}

static void appends_agree_with_a_list(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= test_seeds(600); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_physical physical = seed % 2 ? NY_BYTES : (ny_physical)(NY_I8 + seed / 2 % 7);
        modelled source = {.vector.physical = physical}, target = {.vector.physical = physical};
        fill(&source, &random);
        ny_dictionary dictionary = {0};
        ny_vector codes = physical == NY_BYTES ? coded(&source.vector, &dictionary) : (ny_vector){0};
        ny_vector view = ny_vector_view(&source.vector, 0, SOURCE_ROWS);
        const ny_vector *forms[] = {&source.vector, &view, &codes};
        for (int step = 0; step < 12; step++) {
            uint32_t choice = ny_random_below(&random, 10);
            if (choice == 0) {
                ny_vector_clear(&target.vector);
                target.cells.count = 0;
            } else {
                random_append(&target, forms[choice % (physical == NY_BYTES ? 3 : 2)], source.cells.items, &random);
            }
            assert_agrees(&target);
            assert_true(ny_vector_memory_bytes(&target.vector) >= ny_vector_size_bytes(&target.vector));
        }
        ny_vector_free(&codes);
        ny_vector_free(&view);
        ny_vector_free(&source.vector);
        ny_vector_free(&target.vector);
        free(source.cells.items);
        free(target.cells.items);
    }
}

static void appending_flattens_the_target(void **state) {
    (void)state;
    ny_random random = ny_random_seeded(1);
    modelled source = {.vector.physical = NY_BYTES};
    fill(&source, &random);
    ny_dictionary dictionary = {0};
    modelled target = source;
    target.vector = coded(&source.vector, &dictionary);
    assert_agrees(&target);
    assert_int_equal(ny_vector_size_bytes(&target.vector), ny_vector_size_bytes(&source.vector));
    ny_vector_append_value(&target.vector, STRING("more"));
    NY_PUSH(target.cells, STRING("more"));
    assert_null(target.vector.dictionary);
    assert_agrees(&target);
    ny_vector_free(&source.vector);
    ny_vector_free(&target.vector);
    free(target.cells.items);
}

static void a_cleared_view_owns_nothing_of_its_source(void **state) {
    (void)state;
    ny_vector owner = {.physical = NY_I32};
    ny_vector_append_repeated(&owner, INTEGER(7), 64);
    ny_vector_append_value(&owner, NULL_VALUE);
    ny_vector view = ny_vector_view(&owner, 64, 1);
    assert_true(ny_vector_is_null(&view, 0));
    assert_int_equal(ny_vector_memory_bytes(&view), 0);
    ny_vector_clear(&view);
    ny_vector_append_range(&view, &owner, 0, 64);
    assert_false(view.has_nulls);
    assert_true(ny_vector_is_null(&owner, 64));
    assert_int_equal(((int32_t *)owner.values)[64], 0);
    ny_vector_free(&view);
    ny_vector_free(&owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(appends_agree_with_a_list),
        cmocka_unit_test(appending_flattens_the_target),
        cmocka_unit_test(a_cleared_view_owns_nothing_of_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
