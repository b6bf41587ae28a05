#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bitmap.h"
#include "base/envelope.h"
#include "base/hash_parts.h"
#include "base/random.h"
#include "testing.h"

static void a_reader_returns_what_was_put_and_its_failure_sticks(void **state) {
    (void)state;
    ny_buffer buffer = {0};
    ny_put_u16(&buffer, 0x0201);
    ny_put_sized(&buffer, ny_slice_of("abc"));
    ny_put_padding(&buffer, 4);
    ny_put_u32(&buffer, 2);
    ny_put_format(&buffer, "%07d", 5);
    assert_int_equal(buffer.size, 23);
    assert_memory_equal(buffer.data,
                        "\1\2\3\0\0\0abc\0\0\0\2\0\0\0"
                        "0000005",
                        23);
    ny_reader reader = {.rest = ny_buffer_slice(&buffer)};
    assert_int_equal(ny_read_u16(&reader), 0x0201);
    assert_true(ny_slice_equal(ny_read_sized(&reader), ny_slice_of("abc")));
    assert_int_equal(ny_read_bytes(&reader, 3).size, 3);
    assert_false(reader.failed);
    assert_int_equal(ny_read_count(&reader, 4), 0); /* Two items of four bytes do not fit in seven. */
    assert_int_equal(ny_read_u8(&reader), 0);
    assert_true(reader.failed);
    ny_buffer_free(&buffer);
}

static void slices_order_as_unsigned_bytes(void **state) {
    (void)state;
    static const char *const ascending[] = {"", "a", "ab", "b", "\xff"};
    for (size_t i = 0; i < NY_COUNT(ascending); i++) {
        for (size_t j = 0; j < NY_COUNT(ascending); j++) {
            int order = ny_slice_compare(ny_slice_of(ascending[i]), ny_slice_of(ascending[j]));
            assert_true((order < 0) == (i < j) && (order > 0) == (i > j));
        }
    }
}

static void bitmaps_agree_with_an_array_of_flags(void **state) {
    (void)state;
    enum { BITS = 256 };
    ny_random random = ny_random_seeded(1);
    uint64_t bitmap[BITS / 64] = {0};
    bool flags[BITS] = {0};
    for (int step = 0; step < 2000; step++) {
        uint32_t first = ny_random_below(&random, BITS), count = ny_random_below(&random, BITS - first + 1);
        ny_bitmap_fill(bitmap, first, count, step % 2);
        for (uint32_t i = 0; i < count; i++) flags[first + i] = step % 2;
        uint16_t positions[BITS];
        uint32_t bits = ny_random_below(&random, BITS + 1), found = ny_bitmap_positions(bitmap, bits, positions),
                 set = 0;
        for (uint32_t i = 0; i < bits; i++)
            if (flags[i]) assert_true(set < found && positions[set++] == i);
        assert_int_equal(found, set);
        assert_int_equal(ny_bitmap_count(bitmap, bits), set);
    }
}

static void arena_memory_is_aligned_and_stays_put(void **state) {
    (void)state;
    ny_arena arena = {0};
    uint8_t *blocks[200];
    for (size_t i = 0; i < NY_COUNT(blocks); i++) {
        blocks[i] = ny_arena_alloc(&arena, i * i + 1);
        assert_int_equal((uintptr_t)blocks[i] % 8, 0);
        memset(blocks[i], (int)i, i * i + 1);
    }
    for (size_t i = 0; i < NY_COUNT(blocks); i++) assert_true(blocks[i][0] == i && blocks[i][i * i] == i);
    assert_string_equal(ny_arena_text(&arena, "abcdef", 3), "abc");
    ny_arena_free(&arena);
}

static void a_prefix_keeps_the_codes_and_long_messages_are_cut(void **state) {
    (void)state;
    ny_status status;
    assert_int_equal(ny_fail(&status, NY_IO_ERROR, "%2000s", "x"), NY_IO_ERROR);
    status.posix_code = 28;
    ny_status_prefix(&status, "table %s", "t");
    assert_true(status.code == NY_IO_ERROR && status.posix_code == 28);
    assert_memory_equal(status.message, "table t: ", 9);
    assert_int_equal(strlen(status.message), sizeof status.message - 1);
}

static void an_envelope_notices_any_change(void **state) {
    (void)state;
    ny_status status;
    ny_buffer file = {0};
    ny_envelope_begin(&file, "TEST", 2);
    ny_put_text(&file, "body");
    ny_envelope_end(&file);
    uint32_t version = 0;
    ny_slice body = {0}, whole = ny_buffer_slice(&file);
    assert_ok(ny_envelope_open(whole, "TEST", 2, &version, &body, &status));
    assert_true(version == 2 && ny_slice_equal(body, ny_slice_of("body")));
    assert_int_equal(ny_envelope_open(whole, "TEST", 1, &version, &body, &status), NY_NOT_SUPPORTED);
    assert_int_equal(ny_envelope_open(whole, "ELSE", 2, &version, &body, &status), NY_CORRUPTION);
    for (size_t at = 0; at < file.size; at++) {
        assert_int_equal(ny_envelope_open((ny_slice){file.data, at}, "TEST", 2, &version, &body, &status),
                         NY_CORRUPTION);
        file.data[at] ^= 1;
        assert_int_equal(ny_envelope_open(whole, "TEST", 2, &version, &body, &status), NY_CORRUPTION);
        file.data[at] ^= 1;
    }
    ny_buffer_free(&file);
}

static void hashes_are_the_published_xxh3(void **state) {
    (void)state;
    assert_int_equal(ny_hash(ny_slice_of("")), 0x2d06800538d394c2U);
    assert_int_equal(ny_checksum(ny_slice_of("abc"), 0), 0x78af5f94892f3950U);
    assert_int_not_equal(ny_checksum(ny_slice_of("abc"), 1), ny_hash(ny_slice_of("abc")));
    uint8_t bytes[3000];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i * i / 7);
    for (size_t size = 0; size <= sizeof bytes; size++) { /* This file has the form that every CPU can run. */
        ny_slice whole = {bytes, size}, parts[] = {{bytes, size / 3}, {bytes + size / 3, size - size / 3}};
        assert_int_equal(ny_hash(whole), XXH3_64bits(bytes, size));
        assert_int_equal(ny_hash_parts(parts, 2), XXH3_64bits(bytes, size));
        assert_int_equal(ny_checksum(whole, size), XXH3_64bits_withSeed(bytes, size, size));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_returns_what_was_put_and_its_failure_sticks),
        cmocka_unit_test(slices_order_as_unsigned_bytes),
        cmocka_unit_test(bitmaps_agree_with_an_array_of_flags),
        cmocka_unit_test(arena_memory_is_aligned_and_stays_put),
        cmocka_unit_test(a_prefix_keeps_the_codes_and_long_messages_are_cut),
        cmocka_unit_test(an_envelope_notices_any_change),
        cmocka_unit_test(hashes_are_the_published_xxh3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
