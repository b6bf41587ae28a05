#include "testing.h"

#include <math.h>

#include "base/hash.h"
#include "files.h"
#include "os/simulated.h"
#include "segment/format.h"

static const ny_stream_hints no_hints = {0};
static const ny_slice no_blob = {0};

static void expect_zone(ny_zone zone, const ny_vector *values) {
    ny_physical physical = values->physical;
    bool has_nulls = false, has_values = false, meets_min = false, meets_max = false;
    for (uint32_t row = 0; row < values->count; row++) {
        ny_value value = ny_vector_get(values, row);
        *(value.is_null ? &has_nulls : &has_values) = true;
        if (value.is_null) continue;
        int from_min = ny_value_compare(physical, value, zone.min),
            from_max = ny_value_compare(physical, value, zone.max);
        assert_true(from_min >= 0 && (from_max <= 0 || !zone.has_max));
        meets_min |= from_min == 0;
        meets_max |= from_max == 0;
    }
    assert_true(zone.has_nulls == has_nulls && zone.has_values == has_values);
    if (has_values && physical != NY_BYTES) assert_true(zone.has_max && meets_min && meets_max);
}

static void expect_scattered_rows(ny_cursor *cursor, const ny_vector *values, uint32_t stride) {
    NY_ARRAY(uint32_t) rows = {0};
    for (uint32_t row = (values->count - 1) % stride; row < values->count; row += stride) NY_PUSH(rows, row);
    ny_status status;
    ny_vector cells = {.physical = values->physical};
    assert_ok(ny_cursor_read_rows(cursor, rows.items, (uint32_t)rows.count, &cells, &status));
    assert_int_equal(cells.count, rows.count);
    for (uint32_t i = 0; i < rows.count; i++)
        assert_true(ny_value_identical(cells.physical, ny_vector_get(&cells, i), ny_vector_get(values, rows.items[i])));
    ny_vector_free(&cells);
    free(rows.items);
}

static void expect_stream(ny_random *random, ny_segment *segment, uint64_t id, const ny_vector *values) {
    ny_status status;
    ny_arena arena = {0};
    ny_cursor *cursor = open_cursor(segment, id);
    const ny_stream_info *info = ny_cursor_info(cursor);
    assert_true(info->physical == values->physical && info->row_count == values->count);
    expect_zone(info->zone, values);
    size_t longest = 0;
    for (uint32_t row = 0; values->physical == NY_BYTES && row < values->count; row++)
        longest = NY_MAX(longest, ny_vector_bytes(values, row).size);
    assert_int_equal(info->longest_cell, longest);
    for (uint32_t block = 0; block < ny_block_count(values->count); block++) {
        ny_vector cells = ny_vector_view(values, block * NY_BLOCK_ROWS, rows_in_block(values, block));
        expect_zone(ny_cursor_zone(cursor, block), &cells);
        expect_block(cursor, block, values);
        for (int turn = 0; turn < 3; turn++) {
            const ny_predicate *predicate = sample_predicate(random, values, &arena);
            uint64_t before[NY_BLOCK_WORDS], after[NY_BLOCK_WORDS];
            sample_mask(random, before);
            memcpy(after, before, sizeof after);
            assert_ok(ny_cursor_filter(cursor, block, predicate, after, &status));
            expect_filtered(&cells, 0, cells.count, predicate, before, after);
        }
    }
    for (uint32_t stride = 1; stride < 3000; stride *= 13) expect_scattered_rows(cursor, values, stride);
    ny_cursor_close(cursor);
    ny_arena_free(&arena);
}

static void expect_round_trip(ny_random *random, size_t cache_bytes, const ny_vector *streams, size_t count,
                              ny_stream_hints hints) {
    ny_status status;
    machine host = machine_create(cache_bytes);
    ny_segment *segment =
        ny_segment_open(host.os, host.cache, "/s", write_segment(&host, "/s", streams, count, hints, no_blob));
    assert_ok(ny_segment_verify(segment, &status));
    for (size_t id = 0; id < count; id++) expect_stream(random, segment, id, &streams[id]);
    ny_cursor *missing;
    assert_ok(ny_cursor_open(segment, count, &missing, &status));
    assert_null(missing);
    assert_true(ny_cache_used_bytes(host.cache) <= cache_bytes);
    ny_segment_close(segment);
    machine_free(&host);
}

static void any_file_reads_as_it_was_written(void **state) {
    (void)state;
    for (unsigned seed = 1; seed <= NY_MAX(test_seeds(150), 60); seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector owners[4], streams[4];
        for (size_t i = 0; i < NY_COUNT(streams); i++) {
            owners[i] = sample_any_vector(&random, seed % 50 ? 6000 : 100000);
            uint32_t first = owners[i].count > 64 && i % 2 ? 64 : 0;
            streams[i] = ny_vector_view(&owners[i], first, owners[i].count - first);
        }
        expect_round_trip(&random, 40 * NY_KIB * (seed % 3), streams, NY_COUNT(streams), sample_hints(&random));
        for (size_t i = 0; i < NY_COUNT(streams); i++) ny_vector_free(&owners[i]);
    }
}

static void wide_tables_and_large_cells_fit(void **state) {
    (void)state;
    enum { COLUMN_COUNT = 2000 };
    ny_random random = ny_random_seeded(1);
    ny_vector *streams = NY_NEW_ARRAY(ny_vector, COLUMN_COUNT);
    for (size_t i = 0; i < COLUMN_COUNT; i++) streams[i] = sample_any_vector(&random, 5);
    expect_round_trip(&random, NY_MIB, streams, COLUMN_COUNT, no_hints);
    for (size_t i = 0; i < COLUMN_COUNT; i++) ny_vector_free(&streams[i]);
    free(streams);

    ny_vector prose = sample_vector(&random, NY_BYTES, SHAPE_MULTIPLES, 30000, 0), large = {.physical = NY_BYTES};
    assert_true(ny_vector_bytes_end(&prose) > NY_MIB + 40);
    for (size_t i = 0; i < 40; i++)
        ny_vector_append_value(&large, (ny_value){.bytes = {prose.bytes + i, i % 16 ? i : NY_MIB}});
    for (ny_compression_hint hint = 0; hint <= NY_COMPRESSION_ZLIB; hint++)
        expect_round_trip(&random, NY_MIB, &large, 1, (ny_stream_hints){.compression = hint});
    ny_vector_free(&prose);
    ny_vector_free(&large);
}

static ny_value float_value(ny_physical physical, double number) {
    return physical == NY_F32 ? (ny_value){.f32 = (float)number} : (ny_value){.f64 = number};
}

static size_t count_matches(ny_segment *segment, ny_predicate predicate, uint64_t *first_word) {
    ny_status status;
    ny_cursor *cursor = open_cursor(segment, 0);
    size_t count = 0;
    for (uint32_t block = 0; block < ny_block_count(ny_cursor_info(cursor)->row_count); block++) {
        uint64_t mask[NY_BLOCK_WORDS];
        memset(mask, 0xff, sizeof mask);
        assert_ok(ny_cursor_filter(cursor, block, &predicate, mask, &status));
        count += ny_bitmap_count(mask, NY_BLOCK_ROWS);
        if (block == 0) *first_word = mask[0];
    }
    ny_cursor_close(cursor);
    return count;
}

static ny_predicate equal_to(ny_value value) {
    return (ny_predicate){.kind = NY_IN_RANGE, .lower = {NY_INCLUSIVE, value}, .upper = {NY_INCLUSIVE, value}};
}

static void zero_keeps_its_sign(void **state) {
    (void)state;
    static const struct {
        uint32_t count, run_rows;
    } layouts[] = {{2, 1}, {10000, 5000}, {10000, 1}, {10000, 9999}, {10000, 3}};
    static const ny_encoding_hint hints[] = {NY_ENCODING_AUTO, NY_ENCODING_PLAIN, NY_ENCODING_RLE, NY_ENCODING_DICT};
    for (size_t i = 0; i < 2 * NY_COUNT(layouts) * NY_COUNT(hints); i++) {
        ny_vector zeros = {.physical = i % 2 ? NY_F32 : NY_F64};
        size_t layout = i / 2 % NY_COUNT(layouts);
        for (uint32_t row = 0; row < layouts[layout].count; row++)
            ny_vector_append_value(&zeros,
                                   float_value(zeros.physical, row / layouts[layout].run_rows % 2 ? 0.0 : -0.0));
        machine host = machine_create(NY_MIB);
        ny_stream_hints hint = {.encoding = hints[i / 2 / NY_COUNT(layouts)]};
        ny_segment *segment =
            ny_segment_open(host.os, host.cache, "/s", write_segment(&host, "/s", &zeros, 1, hint, no_blob));
        ny_random random = ny_random_seeded(i);
        expect_stream(&random, segment, 0, &zeros);
        assert_int_equal(count_matches(segment, equal_to(float_value(zeros.physical, 0)), &(uint64_t){0}), zeros.count);
        ny_segment_close(segment);
        machine_free(&host);
        ny_vector_free(&zeros);
    }
}

static void nan_does_not_hide_behind_min_and_max(void **state) {
    (void)state;
    const ny_value three = {.f64 = 3}, ten = {.f64 = 10}, nan = {.f64 = NAN}, listed[] = {three, {.f64 = 5}};
    const ny_value cells[] = {three, nan, three, {.is_null = true}};
    const struct {
        ny_predicate predicate;
        uint64_t rows;
    } cases[] = {
        {{.kind = NY_NOT_IN_LIST, .values = listed, .value_count = 1}, 2},
        {{.kind = NY_IN_RANGE, .lower = {NY_EXCLUSIVE, ten}}, 2},
        {equal_to(nan), 2},
        {equal_to(three), 5},
        {{.kind = NY_IN_LIST, .values = listed, .value_count = 2}, 5},
        {{.kind = NY_IN_RANGE, .upper = {NY_EXCLUSIVE, ten}}, 5},
    };
    for (uint32_t repeats = 1; repeats <= 4096; repeats *= 8) {
        ny_vector values = {.physical = NY_F64};
        for (size_t row = 0; row < repeats * NY_COUNT(cells); row++)
            ny_vector_append_value(&values, cells[row % NY_COUNT(cells)]);
        machine host = machine_create(NY_MIB);
        ny_segment *segment =
            ny_segment_open(host.os, host.cache, "/s", write_segment(&host, "/s", &values, 1, no_hints, no_blob));
        for (size_t i = 0; i < NY_COUNT(cases); i++) {
            uint64_t first_word = 0;
            assert_int_equal(count_matches(segment, cases[i].predicate, &first_word),
                             repeats * ny_bitmap_count(&cases[i].rows, 4));
            assert_int_equal(first_word % 16, cases[i].rows);
        }
        ny_segment_close(segment);
        machine_free(&host);
        ny_vector_free(&values);
    }
}

static void keys_are_found_across_pages(void **state) {
    (void)state;
    ny_status status;
    ny_vector keys[2] = {{.physical = NY_I64}, {.physical = NY_I32}};
    for (int64_t row = 0; row < 200000; row++) {
        ny_vector_append_value(&keys[0], (ny_value){.integer = (ny_int128)(row / 5) * (row / 5)});
        ny_vector_append_value(&keys[1], (ny_value){.integer = (ny_int128)(row % 5) * 2});
    }
    machine host = machine_create(0);
    ny_segment *segment = ny_segment_open(
        host.os, host.cache, "/s", write_segment(&host, "/s", keys, 2, (ny_stream_hints){.searched = true}, no_blob));
    ny_cursor *cursors[2] = {open_cursor(segment, 0), open_cursor(segment, 1)};
    for (uint32_t row = 0; row < keys[0].count; row += 37) {
        uint32_t block = row / NY_BLOCK_ROWS, first = 0, end = rows_in_block(&keys[0], block);
        for (size_t i = 0; i < 2; i++)
            assert_ok(ny_cursor_narrow(cursors[i], block, ny_vector_get(&keys[i], row), &first, &end, &status));
        assert_true(first == row % NY_BLOCK_ROWS && end == first + 1);
    }
    for (size_t i = 0; i < 2; i++) {
        ny_cursor_close(cursors[i]);
        ny_vector_free(&keys[i]);
    }
    ny_segment_close(segment);
    machine_free(&host);
}

static void blobs_come_back_aligned(void **state) {
    (void)state;
    ny_status status;
    const ny_slice text = ny_slice_of("the bytes of a key filter");
    for (size_t size = 0; size <= text.size; size++) {
        machine host = machine_create(0);
        ny_slice blob = {text.data, size}, found;
        ny_segment *segment =
            ny_segment_open(host.os, host.cache, "/s", write_segment(&host, "/s", NULL, 0, no_hints, blob));
        ny_cache_entry *pin;
        assert_ok(ny_segment_pin_blob(segment, 0, &pin, &found, &status));
        assert_true(ny_slice_equal(found, blob) && (uintptr_t)found.data % 64 == 0);
        ny_cache_unpin(pin);
        assert_int_equal(ny_segment_pin_blob(segment, 1, &pin, &found, &status), NY_CORRUPTION);
        ny_segment_close(segment);
        machine_free(&host);
    }
}

static ny_segment_identity write_mixed(machine *host, uint64_t seed) {
    ny_random random = ny_random_seeded(seed);
    ny_vector streams[] = {
        sample_vector(&random, NY_I16, SHAPE_RUNS, 2100, 3), sample_vector(&random, NY_BYTES, SHAPE_FEW, 99, 0),
        sample_vector(&random, NY_F64, SHAPE_EXTREMES, 50, 0), sample_vector(&random, NY_BYTES, SHAPE_NOISE, 5, 0)};
    ny_segment_identity identity =
        write_segment(host, "/mixed", streams, NY_COUNT(streams), no_hints, ny_slice_of("odd"));
    for (size_t i = 0; i < NY_COUNT(streams); i++) ny_vector_free(&streams[i]);
    return identity;
}

static void expect_refused(ny_segment *segment, ny_code code, const char *cause) {
    ny_status status;
    assert_int_equal(ny_segment_verify(segment, &status), code);
    if (!strstr(status.message, "/mixed") || !strstr(status.message, cause)) fail_msg("%s", status.message);
}

static void every_flipped_byte_is_noticed(void **state) {
    (void)state;
    ny_status status;
    machine host = machine_create(NY_MIB);
    ny_segment_identity identity = write_mixed(&host, 1);
    ny_segment *segment = ny_segment_open(host.os, host.cache, "/mixed", identity);
    ny_cursor_close(open_cursor(segment, 0)); /* What is cached must not hide the damage. */
    for (uint64_t offset = 0; offset < identity.size_bytes; offset++) {
        ny_sim_flip_byte(host.os, "/mixed", offset);
        expect_refused(segment, NY_CORRUPTION, "damaged");
        ny_sim_flip_byte(host.os, "/mixed", offset);
    }
    assert_ok(ny_segment_verify(segment, &status));
    ny_segment_close(segment);
    machine_free(&host);
}

static void another_file_is_refused(void **state) {
    (void)state;
    ny_status status;
    machine host = machine_create(NY_MIB);
    ny_segment_identity identity = write_mixed(&host, 1);
    ny_segment *segment = ny_segment_open(host.os, host.cache, "/mixed", identity);
    ny_buffer bytes = read_bytes(&host, "/mixed");
    write_bytes(&host, "/mixed", (ny_slice){bytes.data, bytes.size - 1});
    expect_refused(segment, NY_CORRUPTION, "should have");

    /* A sound footer of the same size: first with another id for its blob, then of a later format. */
    uint64_t footer_bytes;
    memcpy(&footer_bytes, bytes.data + bytes.size - 8, 8);
    uint8_t *footer = bytes.data + bytes.size - 8 - footer_bytes;
    const size_t changed_offsets[] = {footer_bytes - 8 - sizeof(ny_part) + offsetof(ny_part, id), 4};
    for (size_t i = 0; i < NY_COUNT(changed_offsets); i++) {
        footer[changed_offsets[i]]++;
        memcpy(footer + footer_bytes - 8, &(uint64_t){ny_checksum((ny_slice){footer, footer_bytes - 8}, 0)}, 8);
        write_bytes(&host, "/mixed", ny_buffer_slice(&bytes));
        expect_refused(segment, i ? NY_NOT_SUPPORTED : NY_CORRUPTION, i ? "format 2" : "not the file");
    }
    assert_ok(ny_path_remove(host.os, "/mixed", &status));
    expect_refused(segment, NY_CORRUPTION, "missing");
    ny_buffer_free(&bytes);
    ny_segment_close(segment);
    machine_free(&host);
}

static void a_failed_read_is_reported_and_not_remembered(void **state) {
    (void)state;
    ny_status status;
    ny_random random = ny_random_seeded(1);
    ny_vector values = sample_vector(&random, NY_I32, SHAPE_NOISE, 100, 0), out = {.physical = NY_I32};
    for (uint64_t nth = 1; nth <= 3; nth++) { /* The footer, the index and the page. */
        machine host = machine_create(NY_MIB);
        ny_segment *segment =
            ny_segment_open(host.os, host.cache, "/s", write_segment(&host, "/s", &values, 1, no_hints, no_blob));
        ny_sim_fail_read(host.os, nth);
        ny_cursor *cursor;
        ny_code code = ny_cursor_open(segment, 0, &cursor, &status);
        if (code == NY_OK) code = ny_cursor_read(cursor, 0, NULL, 100, false, &out, &status);
        assert_int_equal(code, NY_IO_ERROR);
        if (!cursor) cursor = open_cursor(segment, 0);
        expect_block(cursor, 0, &values);
        ny_cursor_close(cursor);
        ny_segment_close(segment);
        machine_free(&host);
    }
    ny_vector_free(&values);
    ny_vector_free(&out);
}

static void a_finished_file_is_durable_and_a_failure_is_reported(void **state) {
    (void)state;
    ny_status status;
    ny_random random = ny_random_seeded(1);
    ny_vector values = sample_vector(&random, NY_I64, SHAPE_NOISE, 150000, 0);
    ny_code code = NY_IO_ERROR;
    for (uint64_t nth = 1; code != NY_OK; nth++) {
        machine host = machine_create(0);
        ny_segment_writer *writer;
        ny_segment_identity identity;
        ny_sim_fail_change(host.os, nth);
        code = ny_segment_writer_create(host.os, "/s", &writer, &status);
        if (code == NY_OK) code = ny_segment_writer_add_stream(writer, 0, &values, no_hints, &status);
        if (code == NY_OK) code = ny_segment_writer_finish(writer, &identity, &status);
        ny_segment_writer_free(writer);
        if (code == NY_OK) {
            assert_true(nth > 4);
            ny_sim_fail_change(host.os, 0);
            assert_ok(ny_dir_sync(host.os, "/", &status));
            ny_sim_restart(host.os, NY_SIM_LOSE_ALL);
            ny_segment *segment = ny_segment_open(host.os, host.cache, "/s", identity);
            assert_ok(ny_segment_verify(segment, &status));
            ny_segment_close(segment);
        }
        machine_free(&host);
    }
    ny_vector_free(&values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_file_reads_as_it_was_written),
        cmocka_unit_test(wide_tables_and_large_cells_fit),
        cmocka_unit_test(zero_keeps_its_sign),
        cmocka_unit_test(nan_does_not_hide_behind_min_and_max),
        cmocka_unit_test(keys_are_found_across_pages),
        cmocka_unit_test(blobs_come_back_aligned),
        cmocka_unit_test(every_flipped_byte_is_noticed),
        cmocka_unit_test(another_file_is_refused),
        cmocka_unit_test(a_failed_read_is_reported_and_not_remembered),
        cmocka_unit_test(a_finished_file_is_durable_and_a_failure_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
