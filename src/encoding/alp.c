#include "encoding/alp.h"

#include "encoding/filter.h"

enum { SAMPLE_COUNT = 32 };

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static double double_at(const void *cells, ny_physical physical, size_t at) {
    return physical == NY_F32 ? ((const float *)cells)[at] : ((const double *)cells)[at];
}

/* Weighs the bits that each further digit costs every cell against the exceptions that it saves. */
static unsigned choose_exponent(const double *values, ny_physical physical, uint32_t count) {
    double sample[SAMPLE_COUNT];
    uint32_t sample_count = NY_MIN(count, SAMPLE_COUNT);
    for (size_t i = 0; i < sample_count; i++) sample[i] = values[i * count / sample_count];
    size_t exception_bits = 8 * (ny_physical_width(physical) + sizeof(uint16_t)), best_bits = SIZE_MAX;
    unsigned best = 0;
    for (unsigned exponent = 0; exponent < NY_COUNT(powers_of_ten); exponent++) {
        int64_t integers[SAMPLE_COUNT];
        uint8_t exact[SAMPLE_COUNT];
        size_t bits = (size_t)sample_count * exponent * 10 / 3;
        if (bits >= best_bits) break;
        ny_kernels()->scale(sample, sample_count, powers_of_ten[exponent], physical, integers, exact);
        for (size_t i = 0; i < sample_count; i++) bits += exact[i] ? 0 : exception_bits;
        if (bits >= best_bits) continue;
        best_bits = bits;
        best = exponent;
    }
    return best;
}

bool ny_alp_put(const void *cells, ny_physical physical, uint32_t count, ny_favour favour, ny_buffer *out) {
    double values[NY_BLOCK_ROWS];
    int64_t integers[NY_BLOCK_ROWS], min, max;
    uint8_t exact[NY_BLOCK_ROWS];
    uint16_t exceptions[NY_BLOCK_ROWS];
    uint32_t exception_count = 0;
    NY_ASSERT(count > 0);
    for (size_t i = 0; i < count; i++) values[i] = double_at(cells, physical, i);
    unsigned exponent = choose_exponent(values, physical, count);
    ny_kernels()->scale(values, count, powers_of_ten[exponent], physical, integers, exact);
    for (uint32_t i = 0; i < count; i++)
        if (!exact[i]) exceptions[exception_count++] = (uint16_t)i;
    if (exception_count > count / 2) return false;

    /* An exception's place takes a neighbour's integer, which widens nothing and breaks no run. */
    int64_t first_exact = integers[(const uint8_t *)memchr(exact, 1, count) - exact];
    for (size_t i = 0; i < exception_count; i++)
        integers[exceptions[i]] = exceptions[i] ? integers[exceptions[i] - 1] : first_exact;
    ny_kernels()->bounds(integers, count, &min, &max);

    size_t width = ny_physical_width(physical);
    ny_put_u32(out, exponent);
    ny_put_u32(out, exception_count);
    ny_frame_put_integers(integers, count, min, max, favour, out);
    for (size_t i = 0; i < exception_count; i++)
        ny_put_bytes(out, (const uint8_t *)cells + exceptions[i] * width, width);
    ny_put_bytes(out, exceptions, exception_count * sizeof *exceptions);
    ny_put_padding(out, 8);
    return true;
}

static const uint16_t *exception_rows(const ny_block *block, ny_physical physical) {
    return (const uint16_t *)(block->data + block->exception_count * ny_physical_width(physical));
}

bool ny_alp_parse(ny_reader *reader, ny_physical physical, ny_block *block) {
    uint32_t exponent = ny_read_u32(reader), exception_count = ny_read_u32(reader);
    block->frame = ny_frame_parse(reader, block->count);
    block->data = ny_read_padded(reader, exception_count * (ny_physical_width(physical) + sizeof(uint16_t)));
    if (reader->failed || exponent >= NY_COUNT(powers_of_ten) || exception_count > block->count) return false;
    block->exponent = (uint8_t)exponent;
    block->exception_count = (uint16_t)exception_count;
    const uint16_t *rows = exception_rows(block, physical);
    for (size_t i = 0; i < exception_count; i++)
        if (rows[i] >= block->count || (i > 0 && rows[i] <= rows[i - 1])) return false;
    return true;
}

void ny_alp_read(const ny_block *block, ny_physical physical, ny_selection rows, void *cells) {
    int64_t integers[NY_BLOCK_ROWS];
    ny_frame_read(&block->frame, rows, sizeof *integers, integers);
    ny_kernels()->unscale(integers, rows.count, powers_of_ten[block->exponent], physical, cells);
    const uint16_t *exceptions = exception_rows(block, physical);
    for (size_t i = 0, at = 0; i < block->exception_count; i++) {
        if (!rows.offsets) at = exceptions[i];
        while (at < rows.count && ny_selection_row(rows, at) < exceptions[i]) at++;
        if (at >= rows.count) break;
        if (ny_selection_row(rows, at) != exceptions[i]) continue;
        if (physical == NY_F32) ((uint32_t *)cells)[at] = ((const uint32_t *)block->data)[i];
        else ((uint64_t *)cells)[at] = ((const uint64_t *)block->data)[i];
    }
}

/* How many of the offsets from 0 up decode to a value below `bound`, or equal to it too. */
static uint64_t offsets_below(const ny_block *block, ny_physical physical, double bound, bool or_equal) {
    double base = (double)(int64_t)block->frame.base, step = (double)block->frame.step;
    uint64_t low = 0, high = (uint64_t)ny_plane_ceiling(&block->frame.low) + 1;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        double value = (base + step * (double)middle) / powers_of_ten[block->exponent];
        if (physical == NY_F32) value = (float)value;
        if (value < bound || (or_equal && value == bound)) low = middle + 1;
        else high = middle;
    }
    return low;
}

void ny_alp_filter(const ny_block *block, ny_physical physical, const ny_predicate *predicate,
                   uint64_t mask[NY_BLOCK_WORDS]) {
    ny_float_range range = ny_float_range_of(predicate, physical);
    uint64_t before[NY_BLOCK_WORDS], matching[NY_BLOCK_WORDS];
    memcpy(before, mask, sizeof before);
    uint64_t first = offsets_below(block, physical, range.low, false);
    uint64_t end = range.low <= range.high ? offsets_below(block, physical, range.high, true) : 0;
    if (first < end) ny_plane_filter(&block->frame.low, (uint32_t)first, (uint32_t)(end - 1), mask, NULL);
    else memset(mask, 0, sizeof before);
    if (block->exception_count == 0) return;

    ny_vector exceptions = {.physical = physical, .count = block->exception_count, .values = (void *)block->data};
    const uint16_t *rows = exception_rows(block, physical);
    memset(matching, 0xff, sizeof matching);
    ny_filter_vector(&exceptions, 0, exceptions.count, predicate, matching);
    for (size_t i = 0; i < exceptions.count; i++)
        ny_bit_put(mask, rows[i], ny_bit(before, rows[i]) && ny_bit(matching, i));
}
