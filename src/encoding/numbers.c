#include "encoding/numbers.h"

#include <math.h>

#include "encoding/alp.h"

/* Cells of any width, none of them NULL. */
typedef struct {
    const void *cells;
    ny_physical physical;
    uint32_t count;
    ny_favour favour;
} filled;

/* A NULL takes the value before it, which widens no range and breaks no run. */
static const void *fill_nulls(const ny_vector *numbers, uint8_t *copy) {
    if (!numbers->has_nulls) return numbers->values;
    size_t width = ny_physical_width(numbers->physical), source = 0;
    memcpy(copy, numbers->values, numbers->count * width);
    while (source < numbers->count && !ny_bit(numbers->validity, source)) source++;
    if (source == numbers->count) return memset(copy, 0, numbers->count * width);
    for (size_t row = 0; row < numbers->count; row++) {
        if (ny_bit(numbers->validity, row)) source = row;
        else if (width == 8) memcpy(copy + row * 8, copy + source * 8, 8);
        else if (width == 4) memcpy(copy + row * 4, copy + source * 4, 4);
        else memcpy(copy + row * width, copy + source * width, width);
    }
    return copy;
}

static const int64_t *as_integers(filled numbers, int64_t *widened) {
    size_t width = ny_physical_width(numbers.physical);
    if (width == 8) return numbers.cells;
    if (width == 1)
        for (size_t i = 0; i < numbers.count; i++) widened[i] = (int64_t)((const int8_t *)numbers.cells)[i];
    else if (width == 2)
        for (size_t i = 0; i < numbers.count; i++) widened[i] = ((const int16_t *)numbers.cells)[i];
    else
        for (size_t i = 0; i < numbers.count; i++) widened[i] = ((const int32_t *)numbers.cells)[i];
    return widened;
}

static ny_block_encoding put_integers(filled numbers, ny_value *min, ny_value *max, ny_buffer *out) {
    int64_t widened[NY_BLOCK_ROWS], low, high;
    const int64_t *integers = as_integers(numbers, widened);
    ny_kernels()->bounds(integers, numbers.count, &low, &high);
    *min = (ny_value){.integer = low};
    *max = (ny_value){.integer = high};
    if (low == high) ny_put_u64(out, (uint64_t)low);
    else ny_frame_put_integers(integers, numbers.count, low, high, numbers.favour, out);
    return low == high ? NY_BLOCK_CONSTANT : NY_BLOCK_FRAME;
}

static ny_block_encoding put_wide_integers(filled numbers, ny_zone *zone, ny_buffer *out) {
    const ny_int128 *integers = numbers.cells;
    ny_int128 low = integers[0], high = integers[0];
    for (size_t i = 1; i < numbers.count; i++) {
        low = NY_MIN(low, integers[i]);
        high = NY_MAX(high, integers[i]);
    }
    zone->min = (ny_value){.integer = low};
    zone->max = (ny_value){.integer = high};
    ny_uint128 farthest = (ny_uint128)high - (ny_uint128)low;
    if (farthest > UINT64_MAX) return NY_BLOCK_PLAIN;
    if (farthest == 0) {
        ny_put_bytes(out, &low, sizeof low);
        return NY_BLOCK_CONSTANT;
    }
    uint64_t distances[NY_BLOCK_ROWS];
    for (size_t i = 0; i < numbers.count; i++) distances[i] = (uint64_t)integers[i] - (uint64_t)low;
    ny_frame_put(low, distances, numbers.count, (uint64_t)farthest, numbers.favour, out);
    return NY_BLOCK_FRAME;
}

static void find_float_bounds(filled numbers, ny_zone *zone) {
    double low = INFINITY, high = -INFINITY;
    size_t nan_count = 0;
    for (size_t i = 0; i < numbers.count; i++) {
        double value =
            numbers.physical == NY_F32 ? ((const float *)numbers.cells)[i] : ((const double *)numbers.cells)[i];
        low = value < low ? value : low;
        high = value > high ? value : high;
        nan_count += isnan(value) != 0;
    }
    if (nan_count && !NY_PLANTED("zone_ignores_nan")) high = NAN;
    if (nan_count == numbers.count) low = NAN;
    zone->min = numbers.physical == NY_F32 ? (ny_value){.f32 = (float)low} : (ny_value){.f64 = low};
    zone->max = numbers.physical == NY_F32 ? (ny_value){.f32 = (float)high} : (ny_value){.f64 = high};
}

static ny_block_encoding put_floats(filled numbers, ny_zone *zone, ny_buffer *out) {
    find_float_bounds(numbers, zone);
    size_t start = out->size, width = ny_physical_width(numbers.physical), plain_bytes = numbers.count * width;
    bool is_constant = memcmp(numbers.cells, (const uint8_t *)numbers.cells + width, plain_bytes - width) == 0;
    if (!is_constant && ny_alp_put(numbers.cells, numbers.physical, numbers.count, numbers.favour, out) &&
        out->size - start < plain_bytes - plain_bytes / 8)
        return NY_BLOCK_ALP;
    out->size = start;
    int64_t bits[NY_BLOCK_ROWS]; /* A copy, since floats may not be read as integers. */
    numbers.cells = memcpy(bits, numbers.cells, plain_bytes);
    ny_value min_bits, max_bits;
    return put_integers(numbers, &min_bits, &max_bits, out);
}

ny_block_encoding ny_numbers_put(const ny_vector *numbers, ny_stream_hints hints, ny_zone *zone, ny_buffer *out) {
    ny_int128 copy[NY_BLOCK_ROWS];
    filled cells = {fill_nulls(numbers, (uint8_t *)copy), numbers->physical, numbers->count,
                    hints.encoding == NY_ENCODING_RLE ? NY_FAVOUR_SIZE : NY_FAVOUR_BALANCE};
    size_t start = out->size, plain_bytes = cells.count * ny_physical_width(cells.physical);
    ny_block_encoding encoding;
    if (cells.physical == NY_I128) encoding = put_wide_integers(cells, zone, out);
    else if (ny_physical_is_integer(cells.physical)) encoding = put_integers(cells, &zone->min, &zone->max, out);
    else encoding = put_floats(cells, zone, out);
    if (encoding == NY_BLOCK_CONSTANT) return encoding;
    bool pays = encoding != NY_BLOCK_PLAIN && out->size - start < plain_bytes - plain_bytes / 16;
    if (pays && hints.encoding != NY_ENCODING_PLAIN) return encoding;
    out->size = start;
    ny_put_bytes(out, cells.cells, plain_bytes);
    ny_put_padding(out, 8);
    return NY_BLOCK_PLAIN;
}
