#include "testing.h"

#include <pthread.h>
#include <unistd.h>

#include "files.h"
#include "segment/cache_entry.h"
#include "segment/format.h"
#include "segment/row.h"

enum { ENTRY_BYTES = 1000, CAPACITY = 100 };

typedef struct {
    ny_cache *cache;
    ny_cache_entry entries[20 * CAPACITY];
} fixture;

static int set_up(void **state) {
    fixture *made = NY_NEW(fixture);
    made->cache = ny_cache_create((size_t)CAPACITY * ENTRY_BYTES);
    *state = made;
    return 0;
}

static int tear_down(void **state) {
    fixture *test = *state;
    for (size_t i = NY_COUNT(test->entries); i > 0; i--)
        ny_cache_drop(ny_cache_memory(test->cache), &test->entries[i - 1]);
    ny_cache_free(test->cache);
    free(test);
    return 0;
}

static bool pin(fixture *test, size_t at, ny_cache_entry *parent) {
    if (ny_cache_pin(&test->entries[at])) return true;
    (void)ny_cache_fill(ny_cache_memory(test->cache), &test->entries[at], parent, ny_alloc(1), ENTRY_BYTES);
    return false;
}

/* Returns the number of hits. */
static size_t sweep(fixture *test, size_t first, size_t count) {
    size_t hits = 0;
    for (size_t at = first; at < first + count; at++) {
        hits += pin(test, at, NULL);
        ny_cache_unpin(&test->entries[at]);
        assert_true(ny_cache_used_bytes(test->cache) <= (size_t)CAPACITY * ENTRY_BYTES);
    }
    return hits;
}

static void a_large_scan_spares_what_is_in_steady_use(void **state) {
    for (int round = 0; round < 3; round++) (void)sweep(*state, 0, 60);
    for (int round = 0; round < 3; round++) (void)sweep(*state, 100, 1900);
    assert_int_equal(sweep(*state, 0, 60), 60);
}

static void glances_count_as_use(void **state) {
    fixture *test = *state;
    (void)sweep(test, 0, 60);
    for (size_t turn = 0; turn < 120; turn++) {
        ny_cache_begin_glance(test->cache);
        bool is_cached = ny_cache_glance_at(&test->entries[turn % 60]) && !ny_cache_glance_at(&test->entries[60]);
        ny_cache_end_glance(test->cache);
        assert_true(is_cached);
    }
    (void)sweep(test, 100, 1900);
    assert_int_equal(sweep(test, 0, 60), 60);
}

static void a_new_working_set_displaces_the_old(void **state) {
    for (int round = 0; round < 4; round++) (void)sweep(*state, 0, 90);
    for (int round = 0; round < 3; round++) (void)sweep(*state, 100, 70);
    assert_int_equal(sweep(*state, 100, 70), 70);
}

static void only_pins_hold_the_cache_above_its_limit(void **state) {
    fixture *test = *state;
    const size_t count = (size_t)3 * CAPACITY;
    for (size_t at = 0; at < count; at++) (void)pin(test, at, NULL);
    assert_int_equal(ny_cache_used_bytes(test->cache), count * ENTRY_BYTES);
    for (size_t left = count; left > 0; left--) {
        ny_cache_unpin(&test->entries[left * 7 % count]);
        assert_int_equal(ny_cache_used_bytes(test->cache), NY_MAX(left - 1, CAPACITY) * ENTRY_BYTES);
    }
}

static void a_parent_leaves_only_after_its_children(void **state) {
    fixture *test = *state;
    (void)pin(test, 0, NULL);
    (void)pin(test, 1, &test->entries[0]);
    ny_cache_unpin(&test->entries[0]);
    (void)sweep(test, 2, 1000);
    assert_int_equal(sweep(test, 0, 1), 1);
    ny_cache_unpin(&test->entries[1]);
    for (size_t at = 2; at < 2 + CAPACITY; at++) (void)pin(test, at, NULL);
    assert_null(ny_cache_pin(&test->entries[0]));
    for (size_t at = 2; at < 2 + CAPACITY; at++) ny_cache_unpin(&test->entries[at]);
}

static size_t count_open_files(void) {
    ny_status status;
    ny_names names = {0};
    assert_ok(ny_dir_list(ny_os_real(), "/proc/self/fd", &names, &status));
    size_t count = names.count;
    ny_names_free(&names);
    return count;
}

static void open_files_are_bounded(void **state) {
    (void)state;
    ny_status status;
    char path[] = "/tmp/nyala-segment-XXXXXX";
    int descriptor = mkstemp(path);
    assert_true(descriptor >= 0 && close(descriptor) == 0);
    machine host = {ny_os_real(), ny_cache_create(0)};
    ny_random random = ny_random_seeded(1);
    ny_vector values = sample_vector(&random, NY_I32, SHAPE_SMALL, 10, 0);
    ny_segment_identity identity = write_segment(&host, path, &values, 1, (ny_stream_hints){0}, (ny_slice){0});
    size_t before = count_open_files();
    ny_segment *segments[2 * NY_CACHE_OPEN_FILES_MAX];
    ny_cursor *cursors[NY_COUNT(segments)];
    for (size_t i = 0; i < NY_COUNT(segments); i++) {
        segments[i] = ny_segment_open(host.os, host.cache, path, identity);
        cursors[i] = open_cursor(segments[i], 0);
    }
    for (size_t i = 0; i < NY_COUNT(segments); i++) expect_block(cursors[i], 0, &values);
    assert_int_equal(count_open_files(), before + NY_CACHE_OPEN_FILES_MAX);
    for (size_t i = 0; i < NY_COUNT(segments); i++) {
        ny_cursor_close(cursors[i]);
        ny_segment_close(segments[i]);
    }
    assert_int_equal(count_open_files(), before);
    assert_ok(ny_path_remove(host.os, path, &status));
    ny_cache_free(host.cache);
    ny_vector_free(&values);
}

static uint64_t dictionary_id(ny_segment *segment, uint64_t stream) {
    ny_status status;
    ny_vector out = {.physical = NY_BYTES};
    ny_cursor *cursor = open_cursor(segment, stream);
    assert_ok(ny_cursor_read(cursor, 0, NULL, 1, true, &out, &status));
    uint64_t id = out.dictionary ? out.dictionary->id : 0;
    ny_vector_free(&out);
    ny_cursor_close(cursor);
    return id;
}

static void a_dictionary_keeps_its_id_when_evicted(void **state) {
    (void)state;
    machine host = machine_create(0);
    ny_random random = ny_random_seeded(1);
    ny_vector streams[2] = {sample_vector(&random, NY_BYTES, SHAPE_FEW, 2000, 0),
                            sample_vector(&random, NY_BYTES, SHAPE_FEW, 2000, 0)};
    ny_segment_identity identity = write_segment(&host, "/s", streams, 2, (ny_stream_hints){0}, (ny_slice){0});
    ny_segment *one = ny_segment_open(host.os, host.cache, "/s", identity),
               *other = ny_segment_open(host.os, host.cache, "/s", identity);
    uint64_t id = dictionary_id(one, 0);
    assert_int_equal(ny_cache_used_bytes(host.cache), 0);
    assert_true(id != 0 && id == dictionary_id(one, 0) && id != dictionary_id(one, 1) && id != dictionary_id(other, 0));
    ny_segment_close(one);
    ny_segment_close(other);
    machine_free(&host);
    for (size_t i = 0; i < 2; i++) ny_vector_free(&streams[i]);
}

static void scattered_rows_cache_their_pages_the_second_time(void **state) {
    (void)state;
    enum { BLOCKS = 100, STRIDE = 700, COUNT = BLOCKS * NY_BLOCK_ROWS / STRIDE };
    machine host = machine_create(4 << 20);
    ny_random random = ny_random_seeded(1);
    ny_vector values = sample_vector(&random, NY_I64, SHAPE_NOISE, BLOCKS * NY_BLOCK_ROWS, 0);
    ny_segment_identity identity = write_segment(&host, "/s", &values, 1, (ny_stream_hints){0}, (ny_slice){0});
    ny_segment *segment = ny_segment_open(host.os, host.cache, "/s", identity);
    ny_cursor *cursor = open_cursor(segment, 0);
    size_t index_bytes = ny_cache_used_bytes(host.cache);
    uint32_t rows[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) rows[i] = i * STRIDE;
    for (int time = 1; time <= 3; time++) {
        ny_status status;
        ny_vector cells = {.physical = NY_I64};
        assert_ok(ny_cursor_read_rows(cursor, rows, COUNT, &cells, &status));
        for (uint32_t i = 0; i < COUNT; i++)
            assert_int_equal(((const int64_t *)cells.values)[i], ((const int64_t *)values.values)[rows[i]]);
        size_t page_bytes = ny_cache_used_bytes(host.cache) - index_bytes;
        assert_true(time == 1 ? page_bytes == 0 : page_bytes > ny_vector_size_bytes(&values));
        ny_vector_free(&cells);
    }
    ny_cursor_close(cursor);
    ny_segment_close(segment);
    machine_free(&host);
    ny_vector_free(&values);
}

static void prefetching_pins_little_and_gives_it_back(void **state) {
    (void)state;
    enum { LIMIT_BYTES = 2 << 20, BLOCKS = 100 };
    machine host = machine_create(LIMIT_BYTES);
    ny_random random = ny_random_seeded(1);
    ny_vector values = sample_vector(&random, NY_I64, SHAPE_NOISE, BLOCKS * NY_BLOCK_ROWS, 0);
    ny_segment_identity identity = write_segment(&host, "/s", &values, 1, (ny_stream_hints){0}, (ny_slice){0});
    ny_segment *segment = ny_segment_open(host.os, host.cache, "/s", identity);
    ny_cursor *cursors[5];
    for (size_t i = 0; i < NY_COUNT(cursors); i++) {
        cursors[i] = open_cursor(segment, 0);
        for (uint32_t block = 0; block < (i ? BLOCKS / 2 : BLOCKS); block++) {
            ny_cursor_prefetch(cursors[i], block + 2);
            expect_block(cursors[i], block, &values);
        }
    }
    assert_true(ny_cache_allow_early_pin(host.cache, 0));
    assert_false(ny_cache_allow_early_pin(host.cache, 1));
    for (size_t i = 0; i < NY_COUNT(cursors); i++) ny_cursor_close(cursors[i]);
    assert_true(ny_cache_allow_early_pin(host.cache, LIMIT_BYTES / 16));
    ny_cache_end_early_pin(host.cache, LIMIT_BYTES / 16);
    ny_segment_close(segment);
    machine_free(&host);
    ny_vector_free(&values);
}

typedef struct {
    machine host;
    ny_vector streams[4];
    ny_segment_identity identity;
    ny_segment *shared;
    atomic_uint next_seed;
} race;

static void expect_row(const race *test, uint32_t row) {
    ny_status status;
    static const uint64_t ids[] = {0, 1, 2, 3};
    ny_vector cells[NY_COUNT(ids)], *outs[NY_COUNT(ids)];
    for (size_t i = 0; i < NY_COUNT(ids); i++) {
        cells[i] = (ny_vector){.physical = test->streams[i].physical};
        outs[i] = &cells[i];
    }
    uint32_t row_count = test->streams[0].count;
    ny_segment_prefetch_rows(test->shared, row, row_count, row_count, ids, NY_COUNT(ids));
    NY_ASSERT(ny_segment_read_row(test->shared, row, row_count, ids, outs, NY_COUNT(ids), &status) == NY_OK);
    for (size_t i = 0; i < NY_COUNT(ids); i++) {
        expect_same_cell(&cells[i], 0, &test->streams[i], row);
        ny_vector_free(&cells[i]);
    }
}

/* Reads the shared segment, and opens and closes others while the other threads evict their pages. */
static void *read_at_random(void *argument) {
    race *test = argument;
    ny_random random = ny_random_seeded(atomic_fetch_add(&test->next_seed, 1));
    for (unsigned turn = 0; turn < test_seeds(1000); turn++) {
        ny_segment *own = turn % 4 ? NULL : ny_segment_open(test->host.os, test->host.cache, "/s", test->identity);
        uint32_t id = ny_random_below(&random, NY_COUNT(test->streams));
        ny_cursor *cursor = open_cursor(own ? own : test->shared, id);
        for (int read = 0; read < 2; read++)
            expect_block(cursor, ny_random_below(&random, ny_block_count(test->streams[id].count)), &test->streams[id]);
        ny_cursor_close(cursor);
        ny_segment_close(own);
        expect_row(test, ny_random_below(&random, test->streams[0].count));
    }
    return NULL;
}

static void threads_share_a_small_cache(void **state) {
    (void)state;
    for (size_t limit = 0; limit <= 200 * NY_KIB; limit += 100 * NY_KIB) {
        race test = {.host = machine_create(limit)};
        ny_random random = ny_random_seeded(limit);
        for (size_t i = 0; i < NY_COUNT(test.streams); i++)
            test.streams[i] =
                sample_vector(&random, i % 2 ? NY_BYTES : NY_I64, i < 2 ? SHAPE_NOISE : SHAPE_FEW, 12000, 1);
        test.identity =
            write_segment(&test.host, "/s", test.streams, NY_COUNT(test.streams), (ny_stream_hints){0}, (ny_slice){0});
        test.shared = ny_segment_open(test.host.os, test.host.cache, "/s", test.identity);
        pthread_t threads[4];
        for (size_t i = 0; i < NY_COUNT(threads); i++)
            assert_int_equal(pthread_create(&threads[i], NULL, read_at_random, &test), 0);
        for (size_t i = 0; i < NY_COUNT(threads); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_true(ny_cache_used_bytes(test.host.cache) <= limit);
        ny_segment_close(test.shared);
        machine_free(&test.host);
        for (size_t i = 0; i < NY_COUNT(test.streams); i++) ny_vector_free(&test.streams[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_large_scan_spares_what_is_in_steady_use, set_up, tear_down),
        cmocka_unit_test_setup_teardown(glances_count_as_use, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_new_working_set_displaces_the_old, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_pins_hold_the_cache_above_its_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_parent_leaves_only_after_its_children, set_up, tear_down),
        cmocka_unit_test(open_files_are_bounded),
        cmocka_unit_test(a_dictionary_keeps_its_id_when_evicted),
        cmocka_unit_test(scattered_rows_cache_their_pages_the_second_time),
        cmocka_unit_test(prefetching_pins_little_and_gives_it_back),
        cmocka_unit_test(threads_share_a_small_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
