/* Each kernel against a plain loop or its inverse, and the faster sets against the portable one. */
#include "testing.h"

#include "base/random.h"
#include "encoding/fsst_index.h"
#include "encoding/kernels.h"
#include "encoding/simd.h"
#include "samples.h"

typedef struct {
    ny_random random;
    const ny_kernel_set *kernels;
    uint32_t count, base;
    unsigned width;
    uint32_t numbers[NY_BLOCK_ROWS + NY_SELECT_SLACK], out[NY_BLOCK_ROWS];
    uint32_t words[NY_BLOCK_ROWS + NY_ENCODED_SLACK_BYTES / sizeof(uint32_t)];
} trial;

static void for_every_width(void (*check)(trial *)) {
    static const uint32_t counts[] = {1, 7, 8, 9, 31, 32, 33, 63, 64, 65, 255, 257, 1000, 1016, 1017, 1023, 1024};
    const ny_kernel_set *sets[NY_KERNEL_SETS_MAX];
    size_t set_count = ny_kernels_available(sets);
    for (unsigned width = 0; width <= 32; width++)
        for (size_t i = 0; i < NY_COUNT(counts) * set_count; i++) {
            trial test = {.random = ny_random_seeded(width * 100UL + i / set_count),
                          .kernels = sets[i % set_count],
                          .count = counts[i / set_count],
                          .width = width};
            test.base = (uint32_t)ny_random_next(&test.random);
            for (size_t row = 0; row < test.count; row++)
                test.numbers[row] = test.base + ((uint32_t)ny_random_next(&test.random) & ny_width_mask(width));
            memset(test.words, 0xff, sizeof test.words);
            test.kernels->pack(test.numbers, test.count, test.base, width, test.words);
            check(&test);
        }
}

static void check_unpack(trial *test) {
    assert_int_equal(test->words[ny_packed_bytes(test->count, test->width) / sizeof(uint32_t)], UINT32_MAX);
    for (uint32_t row = 0; row < test->count; row++)
        assert_int_equal(test->base + ny_packed_get(test->words, test->width, row), test->numbers[row]);
    for (uint32_t first = 0; first < test->count; first += 13 * NY_LANES) {
        test->kernels->unpack(test->words, test->width, first, test->count - first, test->base, test->out);
        assert_memory_equal(test->out, test->numbers + first, (test->count - first) * sizeof(uint32_t));
    }
}

static void check_unpack_wide(trial *test) {
    uint64_t base = ny_random_next(&test->random), step = (uint32_t)ny_random_next(&test->random), cells[NY_BLOCK_ROWS];
    test->kernels->unpack_wide(test->words, test->width, test->count, base, (uint32_t)step, cells);
    for (size_t row = 0; row < test->count; row++)
        assert_int_equal(cells[row], base + step * (test->numbers[row] - test->base));
}

static void check_select(trial *test) {
    uint64_t mask[NY_BLOCK_WORDS];
    uint16_t offsets[NY_BLOCK_ROWS];
    sample_mask(&test->random, mask);
    uint32_t count = ny_bitmap_positions(mask, test->count, offsets);
    test->kernels->select(test->numbers, offsets, count, test->out);
    for (size_t i = 0; i < count; i++) assert_int_equal(test->out[i], test->numbers[offsets[i]]);
}

static void check_filter_between(trial *test, uint32_t low, uint32_t high) {
    uint64_t before[NY_BLOCK_WORDS], after[NY_BLOCK_WORDS];
    sample_mask(&test->random, before);
    for (size_t word = 0; test->count == NY_BLOCK_ROWS && word < NY_BLOCK_WORDS; word++) /* Too full to skip any. */
        before[word] |= ny_random_next(&test->random);
    memcpy(after, before, sizeof after);
    test->kernels->filter_packed(test->words, test->width, test->count, low, high - low, after,
                                 low % 2 ? test->out : NULL);
    for (size_t row = 0; row < test->count; row++)
        assert_int_equal(ny_bit(after, row),
                         ny_bit(before, row) && test->numbers[row] - test->base - low <= high - low);
}

/* The bounds lie among the fields, at their ends and beyond, in either order. */
static void check_filter_packed(trial *test) {
    uint32_t largest = ny_width_mask(test->width), bounds[] = {0, 0, 0, largest, largest + 1, UINT32_MAX};
    for (size_t i = 0; i < 2; i++) bounds[i] = test->numbers[ny_random_below(&test->random, test->count)] - test->base;
    size_t bound_count = test->count == NY_BLOCK_ROWS ? NY_COUNT(bounds) : 2;
    for (size_t i = 0; i < bound_count * bound_count; i++)
        check_filter_between(test, bounds[i / bound_count], bounds[i % bound_count]);
}

static void check_accumulate(trial *test) {
    uint32_t anchors[NY_BLOCK_ROWS / NY_DELTA_GROUP], sum = 0;
    for (size_t i = 0; i < NY_COUNT(anchors); i++) anchors[i] = (uint32_t)ny_random_next(&test->random);
    memcpy(test->out, test->numbers, sizeof test->out);
    test->kernels->accumulate(test->out, test->count, anchors);
    for (size_t row = 0; row < test->count; row++) {
        sum = (row % NY_DELTA_GROUP ? sum : anchors[row / NY_DELTA_GROUP]) + test->numbers[row];
        assert_int_equal(test->out[row], sum);
    }
}

static void check_expand(trial *test) {
    uint64_t starts[NY_BLOCK_WORDS];
    sample_mask(&test->random, starts);
    ny_bit_set(starts, 0);
    test->kernels->expand(test->numbers, starts, test->count, test->out);
    for (size_t row = 0; row < test->count; row++)
        assert_int_equal(test->out[row], test->numbers[ny_bitmap_count(starts, row + 1) - 1]);
}

static void check_widen(trial *test) {
    uint64_t base = ny_random_next(&test->random), step = test->width % 3 ? 1 : ny_random_next(&test->random),
             cells[NY_BLOCK_ROWS];
    const uint32_t *high = test->width % 2 ? test->words : NULL;
    for (size_t size = 1; size <= 8; size *= 2) {
        test->kernels->widen(test->numbers, high, test->count, base, step, size, cells);
        for (size_t row = 0; row < test->count; row++) {
            uint64_t wanted = base + step * ((uint64_t)(high ? high[row] : 0) << 32 | test->numbers[row]);
            assert_memory_equal((const uint8_t *)cells + row * size, &wanted, size);
        }
    }
}

static void check_narrow_and_longest_step(trial *test) {
    int64_t base = (int64_t)(ny_random_next(&test->random) >> 2) - INT64_MAX / 4, integers[NY_BLOCK_ROWS];
    uint32_t offsets[NY_BLOCK_ROWS + 1] = {5}, longest = 0;
    for (size_t row = 0; row < test->count; row++) {
        integers[row] = base + test->numbers[row];
        offsets[row + 1] = offsets[row] + test->numbers[row] % 1000003;
        longest = NY_MAX(longest, test->numbers[row] % 1000003);
    }
    test->kernels->narrow(integers, test->count, base, test->out);
    assert_memory_equal(test->out, test->numbers, test->count * sizeof *test->out);
    assert_int_equal(test->kernels->longest_step(offsets, test->count), longest);
}

static void check_divide(trial *test) {
    const uint32_t inverse_of_25 = 0xc28f5c29U, twos = test->width % 8, divisor = 25U << twos;
    uint32_t largest = 0;
    for (size_t row = 0; row < test->count; row++) {
        test->out[row] = test->numbers[row] / divisor * divisor;
        largest = NY_MAX(largest, test->numbers[row] / divisor);
    }
    assert_int_equal(test->kernels->divide(test->out, test->count, inverse_of_25, twos), largest);
    for (size_t row = 0; row < test->count; row++) assert_int_equal(test->out[row], test->numbers[row] / divisor);
    memset(test->out, 0, sizeof test->out);
    test->out[test->count - 1] = test->width % 2 ? 25 * 3 + !twos : 1U << twos;
    assert_true(test->kernels->divide(test->out, test->count, inverse_of_25, twos) > UINT32_MAX / divisor);
}

static void check_list_and_test_rows(trial *test) {
    uint64_t mask[NY_BLOCK_WORDS];
    uint16_t offsets[NY_BLOCK_ROWS];
    sample_mask(&test->random, mask);
    uint32_t listed = test->kernels->list_rows(mask, test->count, offsets), next = 0;
    for (uint32_t row = 0; row < test->count; row++)
        if (ny_bit(mask, row)) assert_int_equal(offsets[next++], row);
    assert_int_equal(listed, next);

    uint32_t count = NY_MIN(test->count, 64);
    for (size_t i = 0; i < count; i++) offsets[i] = (uint16_t)ny_random_below(&test->random, NY_BLOCK_ROWS);
    uint64_t found = test->kernels->test_rows(mask, offsets, count);
    for (size_t i = 0; i < 64; i++) assert_int_equal(ny_bit(&found, i), i < count && ny_bit(mask, offsets[i]));
}

static void check_sum_sizes(trial *test) {
    uint32_t starts[64] = {0}, offsets[NY_BLOCK_ROWS + 2], entry_count = test->width + 1;
    for (size_t i = 0; i < entry_count; i++) starts[i + 1] = starts[i] + ny_random_below(&test->random, 40);
    for (size_t row = 0; row < test->count; row++) test->numbers[row] = ny_random_below(&test->random, entry_count);
    offsets[0] = offsets[test->count + 1] = 77;
    test->kernels->sum_sizes(&(ny_vector){.count = entry_count, .values = starts}, test->numbers, test->count, offsets);
    for (size_t row = 0; row < test->count; row++)
        assert_int_equal(offsets[row + 1] - offsets[row], starts[test->numbers[row] + 1] - starts[test->numbers[row]]);
    assert_int_equal(offsets[test->count + 1], 77);
}

/* The width sets how long the strings are, and how many of their codes are escapes, also of the escape's own byte. */
static void check_decode_symbols(trial *test) {
    uint64_t symbols[256];
    uint8_t sizes[256];
    for (size_t code = 0; code < 256; code++) {
        symbols[code] = ny_random_next(&test->random);
        sizes[code] = code == NY_FSST_ESCAPE ? 1 : (uint8_t)(1 + ny_random_below(&test->random, NY_FSST_SYMBOL_BYTES));
    }
    ny_buffer codes = {0}, wanted = {0};
    uint32_t ends[NY_BLOCK_ROWS], wanted_offsets[NY_BLOCK_ROWS + 1] = {3}, offsets[NY_BLOCK_ROWS + 1] = {3};
    ny_put_text(&wanted, "old");
    for (size_t row = 0; row < test->count; row++) {
        uint32_t longest = test->count < 10 ? 300 * test->width : test->width;
        for (uint32_t left = ny_random_below(&test->random, longest + 1); left; left--) {
            uint8_t byte = (uint8_t)ny_random_next(&test->random);
            bool escapes = byte == NY_FSST_ESCAPE || ny_random_below(&test->random, 4) < test->width % 5;
            if (escapes && byte % 2) byte = NY_FSST_ESCAPE;
            if (escapes) ny_put_u8(&codes, NY_FSST_ESCAPE);
            ny_put_u8(&codes, byte);
            ny_put_bytes(&wanted, escapes ? &byte : (const void *)&symbols[byte], escapes ? 1 : sizes[byte]);
        }
        ends[row] = (uint32_t)codes.size;
        wanted_offsets[row + 1] = (uint32_t)wanted.size;
    }
    uint8_t *text = memcpy(ny_alloc(wanted.size + NY_VECTOR_SLACK_BYTES), wanted.data, 3);
    (void)ny_buffer_reserve(&codes, 1);
    test->kernels->decode_symbols((ny_symbol_table){symbols, sizes}, codes.data, ends, test->count, text, offsets);
    assert_memory_equal(offsets, wanted_offsets, sizeof offsets);
    assert_memory_equal(text, wanted.data, wanted.size);
    free(text);
    ny_buffer_free(&codes);
    ny_buffer_free(&wanted);
}

/* Strings of up to `longest` words, some of them cut short, and now and then a byte that no word has. */
static ny_vector sample_text(ny_random *random, uint64_t language, uint32_t count, uint32_t longest) {
    ny_vector strings = {.physical = NY_BYTES};
    ny_buffer string = {0};
    uint32_t word_count = 1U << language % 10, letter_count = 2U << language % 8;
    for (uint32_t row = 0; row < count; row++) {
        string.size = 0;
        for (uint32_t left = ny_random_below(random, longest + 1); left; left--) {
            ny_random word = ny_random_seeded(language << 16 | ny_random_below(random, word_count));
            for (uint32_t size = 1 + ny_random_below(&word, 12); size && ny_random_below(random, 40); size--)
                ny_put_u8(&string, (uint8_t)(ny_random_below(&word, letter_count) - 1));
            if (ny_random_below(random, 20) == 0) ny_put_u8(&string, (uint8_t)ny_random_next(random));
        }
        ny_vector_append_value(&strings, (ny_value){.bytes = ny_buffer_slice(&string)});
    }
    memset(strings.bytes + ny_vector_bytes_end(&strings), 0, NY_FSST_SYMBOL_BYTES);
    ny_buffer_free(&string);
    return strings;
}

static void check_encode_symbols(const ny_kernel_set *kernels, const ny_fsst_encoder *encoder, const ny_vector *text) {
    size_t room = ny_fsst_room(ny_vector_bytes_end(text));
    uint8_t *wanted = ny_alloc(room), *codes = ny_alloc(room);
    uint32_t wanted_ends[NY_BLOCK_ROWS], ends[NY_BLOCK_ROWS];
    ny_fsst_compress(encoder, text->bytes, text->values, text->count, wanted, wanted_ends);
    kernels->encode_symbols(encoder, text->bytes, text->values, text->count, codes, ends);
    assert_memory_equal(ends, wanted_ends, text->count * sizeof *ends);
    assert_memory_equal(codes, wanted, ends[text->count - 1]);
    free(wanted);
    free(codes);
}

static void every_kernel_set_gives_text_the_same_codes(void **state) {
    (void)state;
    const ny_kernel_set *sets[NY_KERNEL_SETS_MAX];
    size_t set_count = ny_kernels_available(sets);
    unsigned indexed_count = 0, seed_count = 40 + test_seeds(40);
    for (unsigned seed = 0; seed < seed_count; seed++) {
        ny_random random = ny_random_seeded(seed);
        ny_vector sample = sample_text(&random, seed, 500, 8);
        ny_fsst_encoder *encoder = ny_fsst_train(sample.bytes, sample.values, sample.count);
        indexed_count += ny_fsst_index_of(encoder) != NULL;
        for (uint32_t i = 0; i < 12; i++) { /* Every third is in another language, and so mostly escapes. */
            uint32_t count = i < 6 ? NY_BLOCK_ROWS : 1 + ny_random_below(&random, 20);
            ny_vector text = sample_text(&random, seed + (i % 3 == 2), count, i < 6 ? i : 1U << (i - 6));
            for (size_t set = 1; set < set_count; set++) check_encode_symbols(sets[set], encoder, &text);
            ny_vector_free(&text);
        }
        ny_fsst_encoder_free(encoder);
        ny_vector_free(&sample);
    }
    assert_true(indexed_count > seed_count / 4 * 3);
}

static void string_kernels_match_plain_loops(void **state) {
    (void)state;
    for_every_width(check_sum_sizes);
    for_every_width(check_decode_symbols);
}

static void integer_kernels_match_plain_loops(void **state) {
    (void)state;
    for_every_width(check_unpack);
    for_every_width(check_unpack_wide);
    for_every_width(check_select);
    for_every_width(check_filter_packed);
    for_every_width(check_accumulate);
    for_every_width(check_expand);
    for_every_width(check_widen);
    for_every_width(check_narrow_and_longest_step);
    for_every_width(check_divide);
    for_every_width(check_list_and_test_rows);
}

typedef struct {
    int64_t min, max, integers[NY_BLOCK_ROWS];
    uint64_t cells[NY_BLOCK_ROWS], masks[8][NY_BLOCK_WORDS];
    uint8_t exact[NY_BLOCK_ROWS];
    ny_profile profile;
} results;

static void run_the_rest(const ny_kernel_set *kernels, uint64_t seed, results *out) {
    ny_random random = ny_random_seeded(seed);
    ny_vector values = sample_vector(&random, NY_F64, (sample_shape)(seed % SHAPE_COUNT), NY_BLOCK_ROWS, 0);
    uint32_t count = 1 + ny_random_below(&random, NY_BLOCK_ROWS), codes[NY_BLOCK_ROWS],
             set_size = 1 + ny_random_below(&random, 64);
    ny_physical physical = seed % 2 ? NY_F32 : NY_F64;
    memset(out, 0, sizeof *out);
    memset(out->masks, 0xff, sizeof out->masks);
    kernels->scale(values.values, count, 100, physical, out->integers, out->exact);
    kernels->unscale(out->integers, count, 100, physical, out->cells);
    kernels->bounds(out->integers, count, &out->min, &out->max);
    out->profile = kernels->profile(values.values, count);
    for (size_t i = 0; i < NY_BLOCK_ROWS; i++) codes[i] = ny_random_below(&random, set_size);
    kernels->filter_set(codes, count, &(uint64_t){ny_random_next(&random)}, set_size, out->masks[0]);
    kernels->filter_floats(values.values, physical, count, (ny_float_range){0, 500, seed % 3}, out->masks[1]);
    for (size_t i = 0; i < 4; i++) kernels->filter_integers(out->integers, 1UL << i, count, -7, 100, out->masks[2 + i]);
    ny_vector_free(&values);
}

static void the_faster_kernels_match_the_portable_ones(void **state) {
    (void)state;
    const ny_kernel_set *sets[NY_KERNEL_SETS_MAX];
    size_t set_count = ny_kernels_available(sets);
    if (set_count == 1) skip();
    for (unsigned seed = 1; seed <= test_seeds(500); seed++) {
        results portable, faster;
        run_the_rest(&ny_kernels_portable, seed, &portable);
        for (size_t i = 1; i < set_count; i++) {
            run_the_rest(sets[i], seed, &faster);
            assert_memory_equal(&portable, &faster, sizeof portable);
        }
    }
}

static void the_environment_can_force_the_portable_kernels(void **state) {
    (void)state;
    assert_int_equal(setenv("NYALA_SIMD", "off", 1), 0); /* No test before this one lets the process choose. */
    assert_string_equal(ny_simd_name(), "portable");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_kernels_match_plain_loops),
        cmocka_unit_test(string_kernels_match_plain_loops),
        cmocka_unit_test(every_kernel_set_gives_text_the_same_codes),
        cmocka_unit_test(the_faster_kernels_match_the_portable_ones),
        cmocka_unit_test(the_environment_can_force_the_portable_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
