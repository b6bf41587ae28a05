/* Result blocks, checksums, Bloom filters and predicates, against bytes that Kudu gave and by round trips. */
#include "rpc/convert/rows.h"

#include <math.h>

#include "base/random.h"
#include "hex.h"
#include "rpc/convert/checksum.h"
#include "rpc/convert/predicate.h"
#include "testing.h"

static const ny_reply_column columns[] = {
    {{.kind = NY_INT32}, false}, {{.kind = NY_STRING}, true}, {{.kind = NY_UNIXTIME_MICROS}, true}};
/* (1, "hi", NULL) and (2, NULL, 6), with leftovers in the NULL cells. */
static void fill_example(ny_vector vectors[3]) {
    static int32_t keys[] = {1, 2};
    static uint32_t offsets[] = {0, 2, 5};
    static int64_t times[] = {99, 6};
    static uint64_t first_only = 1, second_only = 2;
    static uint8_t bytes[] = "hiold";
    vectors[0] = (ny_vector){NY_I32, 2, .values = keys};
    vectors[1] = (ny_vector){NY_BYTES, 2, true, &first_only, offsets, .bytes = bytes};
    vectors[2] = (ny_vector){NY_I64, 2, true, &second_only, .values = times};
}

static void blocks_have_kudus_bytes(void **state) {
    (void)state;
#define ZERO " 0000000000000000 "
    static const struct {
        ny_block_layout layout;
        uint32_t column_count, row_count;
        const char *sidecars[7];
    } cases[] = {
        {NY_LAYOUT_ROWS,
         3,
         2,
         {"01000000" ZERO "0200000000000000" ZERO "04 02000000" ZERO ZERO "0600000000000000 02", "6869"}},
        {NY_LAYOUT_PADDED_ROWS,
         3,
         2,
         {"01000000" ZERO "0200000000000000" ZERO ZERO "04 02000000" ZERO ZERO "0600000000000000" ZERO "02", "6869"}},
        {NY_LAYOUT_COLUMNS,
         3,
         2,
         {"01000000 02000000", "00000000 02000000 02000000", "6869", "01", (ZERO "0600000000000000"), "02"}},
        {NY_LAYOUT_ROWS, 1, 2, {"01000000 02000000"}},
        {NY_LAYOUT_ROWS, 0, 2, {""}},
        {NY_LAYOUT_ROWS, 3, 0, {""}},
        {NY_LAYOUT_COLUMNS, 3, 0, {"", "", "", "", "", ""}},
    };
    ny_vector vectors[3];
    fill_example(vectors);
    for (size_t round = 0; round < 2 * NY_COUNT(cases); round++) {
        size_t i = round / 2;
        ny_arena arena = {0};
        ny_row_block *block = ny_row_block_create(cases[i].layout, columns, cases[i].column_count);
        if (round % 2) { /* Nothing of an earlier reply shows. */
            (void)ny_row_block_append(block, vectors, 1, 1, 1);
            assert_false(ny_row_block_reuse(block, cases[i].layout, columns + 1, 2));
            assert_true(ny_row_block_reuse(block, cases[i].layout, columns, cases[i].column_count));
            assert_int_equal(ny_row_block_bytes(block), 0);
        }
        for (uint32_t row = 0; row < cases[i].row_count;)
            row += ny_row_block_append(block, vectors, row, cases[i].row_count - row, 1);
        Kudu__Tserver__ScanResponsePB reply = KUDU__TSERVER__SCAN_RESPONSE_PB__INIT;
        const ny_slice *sidecars = NULL;
        size_t count = ny_row_block_to_wire(block, &arena, &reply, &sidecars);
        assert_int_equal(reply.data ? reply.data->num_rows : reply.columnar_data->num_rows, cases[i].row_count);
        assert_null(cases[i].sidecars[count]);
        for (size_t s = 0; s < count; s++)
            if (!ny_slice_equal(sidecars[s], from_hex(cases[i].sidecars[s], &arena))) fail_msg("%zu, %zu", i, s);
        ny_row_block_free(block);
        ny_arena_free(&arena);
    }
    assert_int_equal(ny_rows_checksum(columns, vectors, 3, 0, 1), 1268869755);
}

static void bloom_filters_probe_kudus_bits(void **state) {
    (void)state;
    static const struct {
        const char *text;
        unsigned bucket, bits[8];
    } cases[] = {{NULL, 6, {6, 12, 16, 4, 17, 30, 30, 1}},
                 {"hi", 3, {23, 12, 10, 22, 12, 13, 4, 26}},
                 {"", 3, {15, 23, 31, 18, 26, 5, 7, 27}}};
    for (size_t i = 0; i < NY_COUNT(cases); i++) {
        ny_vector cells = {.physical = cases[i].text ? NY_BYTES : NY_I32};
        ny_vector_append_value(&cells, (ny_value){.is_null = true});
        ny_vector_append_value(&cells, cases[i].text ? (ny_value){.bytes = ny_slice_of(cases[i].text)}
                                                     : (ny_value){.integer = 11});
        for (unsigned missing = 0; missing <= 8; missing++) {
            uint32_t buckets[8][8] = {0};
            for (unsigned w = 0; w < 8; w++) buckets[cases[i].bucket][w] = (uint32_t)(w != missing) << cases[i].bits[w];
            uint16_t rows[] = {0, 1};
            ny_bloom bloom = {.buckets = {(const uint8_t *)buckets, sizeof buckets}};
            assert_int_equal(ny_bloom_select(&bloom, &cells, rows, 2), missing == 8);
        }
        ny_vector_free(&cells);
    }
}

static ny_value pick_value(ny_random *random, ny_physical physical) {
    static const double floats[] = {-INFINITY, -1, -0.0, 0, 4.9e-324, 1, INFINITY, NAN};
    static const int8_t integers[] = {INT8_MIN, -127, -1, 0, 1, 2, 126, INT8_MAX};
    static const ny_slice strings[] = {
        {NULL, 0}, {(const uint8_t *)"", 1}, {(const uint8_t *)"a", 1}, {(const uint8_t *)"a", 2}};
    size_t at = ny_random_below(random, 8);
    if (physical == NY_BYTES) return (ny_value){.bytes = strings[at / 2]};
    return physical == NY_F64 ? (ny_value){.f64 = floats[at]} : (ny_value){.integer = integers[at]};
}

static bool passes(const ny_conjunction *all, ny_physical physical, ny_value value) {
    for (uint32_t i = 0; i < all->count; i++)
        if (!ny_predicate_matches(&all->items[i], physical, value)) return false;
    return !all->matches_nothing;
}

static void check_round_trip(ny_random *random, const ny_schema *schema, const ny_column *column, ny_arena *arena) {
    ny_status status;
    ny_physical physical = ny_type_physical(column->type);
    ny_value list[] = {pick_value(random, physical), pick_value(random, physical), pick_value(random, physical)};
    ny_predicate predicate = {column->id,
                              (ny_predicate_kind)ny_random_below(random, 5),
                              {(ny_bound_kind)ny_random_below(random, 3), list[0]},
                              {(ny_bound_kind)ny_random_below(random, 3), list[1]},
                              list,
                              NY_COUNT(list)};
    ny_conjunction sent, received;
    assert_ok(ny_predicates_normalize(schema, &predicate, 1, arena, &sent, &status));
    if (sent.matches_nothing || sent.count != 1) return;
    bool is_exact = false;
    Kudu__ColumnPredicatePB *wire = ny_predicate_to_wire(&sent.items[0], column, arena, &is_exact);
    Kudu__Tserver__NewScanRequestPB request = {.n_column_predicates = 1, .column_predicates = &wire};
    ny_scan_filters filters;
    assert_ok(ny_filters_from_wire(&request, schema, arena, &filters, &status));
    assert_ok(ny_predicates_normalize(schema, filters.predicates, filters.predicate_count, arena, &received, &status));
    for (int i = 0; i < 30; i++) {
        ny_value value = i ? pick_value(random, physical) : (ny_value){.is_null = true};
        bool is_wanted = passes(&sent, physical, value);
        if (is_exact || is_wanted) assert_int_equal(passes(&received, physical, value), is_wanted);
    }
}

static void a_predicate_that_crosses_the_wire_loses_no_row(void **state) {
    (void)state;
    static const ny_column table[] = {{0, "k", {.kind = NY_INT64}, .nullable = false},
                                      {1, "n", {.kind = NY_INT8}, .nullable = true},
                                      {2, "x", {.kind = NY_DOUBLE}, .nullable = true},
                                      {3, "s", {.kind = NY_BINARY}, .nullable = true}};
    ny_status status;
    const ny_schema *schema = NULL;
    assert_ok(ny_schema_create(&(ny_schema){0, 1, NY_COUNT(table), table}, &schema, &status));
    for (unsigned seed = 0; seed < test_seeds(5000); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_arena arena = {0};
        check_round_trip(&random, schema, &schema->columns[1 + seed % 3], &arena);
        ny_arena_free(&arena);
    }
    ny_schema_release(schema);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_have_kudus_bytes),
        cmocka_unit_test(bloom_filters_probe_kudus_bits),
        cmocka_unit_test(a_predicate_that_crosses_the_wire_loses_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
