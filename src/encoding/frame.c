#include "encoding/frame.h"

/* Divides multiples of one number by a multiplication and a rotation; anything else comes out above `quotient_max`. */
typedef struct {
    uint64_t inverse, quotient_max;
    unsigned twos;
} divider;

static divider divider_for(uint64_t divisor) {
    unsigned twos = (unsigned)__builtin_ctzll(divisor);
    uint64_t odd = divisor >> twos, inverse = odd;
    for (int round = 0; round < 5; round++) inverse *= 2 - odd * inverse; /* Newton's method, modulo 2^64. */
    return (divider){inverse, UINT64_MAX / divisor, twos};
}

static uint64_t divide(divider by, uint64_t number) {
    uint64_t product = number * by.inverse;
    return product >> by.twos | product << (-by.twos & 63);
}

static uint64_t common_divisor(const uint64_t *distances, uint32_t count, uint64_t farthest) {
    uint64_t divisor = NY_MAX(farthest, 1);
    divider by = divider_for(divisor);
    for (size_t i = 0; i < count && divisor > 1; i++) {
        if (divide(by, distances[i]) <= by.quotient_max) continue;
        for (uint64_t other = distances[i]; other;) {
            uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
        by = divider_for(divisor);
    }
    return divisor;
}

static void put_head(ny_int128 base, uint64_t step, ny_buffer *out) {
    ny_put_bytes(out, &base, sizeof base);
    ny_put_u64(out, step);
}

static void put_zeros(ny_buffer *out) {
    ny_plane_put(&(uint32_t){0}, 1, NY_FAVOUR_BALANCE, out); /* A constant plane is the same for any count. */
}

void ny_frame_put(ny_int128 base, const uint64_t *distances, uint32_t count, uint64_t farthest, ny_favour favour,
                  ny_buffer *out) {
    uint64_t step = common_divisor(distances, count, farthest);
    divider by = divider_for(step);
    put_head(base, step, out);

    uint32_t halves[NY_BLOCK_ROWS];
    if (step == 1)
        for (size_t i = 0; i < count; i++) halves[i] = (uint32_t)distances[i];
    else
        for (size_t i = 0; i < count; i++) halves[i] = (uint32_t)divide(by, distances[i]);
    ny_plane_put(halves, count, favour, out);
    if (divide(by, farthest) <= UINT32_MAX) {
        put_zeros(out);
        return;
    }
    for (size_t i = 0; i < count; i++) halves[i] = (uint32_t)(divide(by, distances[i]) >> 32);
    ny_plane_put(halves, count, favour, out);
}

/* The usual case, in 32 bits. The first rows tell the step, or else this returns false and has written nothing. */
static bool put_near_integers(const int64_t *integers, uint32_t count, int64_t min, uint32_t farthest, ny_favour favour,
                              ny_buffer *out) {
    enum { SAMPLE_ROWS = 32 };
    uint64_t sample[SAMPLE_ROWS];
    for (size_t i = 0; i < NY_MIN(count, SAMPLE_ROWS); i++) sample[i] = (uint64_t)integers[i] - (uint64_t)min;
    uint64_t step = common_divisor(sample, NY_MIN(count, SAMPLE_ROWS), farthest);
    uint32_t offsets[NY_BLOCK_ROWS];
    ny_kernels()->narrow(integers, count, min, offsets);
    if (step > 1) {
        divider by = divider_for(step);
        if (ny_kernels()->divide(offsets, count, (uint32_t)by.inverse, by.twos) > UINT32_MAX / step) return false;
    }
    put_head(min, step, out);
    ny_plane_put(offsets, count, favour, out);
    put_zeros(out);
    return true;
}

void ny_frame_put_integers(const int64_t *integers, uint32_t count, int64_t min, int64_t max, ny_favour favour,
                           ny_buffer *out) {
    uint64_t distances[NY_BLOCK_ROWS];
    NY_ASSERT(count > 0);
    uint64_t farthest = (uint64_t)max - (uint64_t)min;
    if (farthest <= UINT32_MAX && put_near_integers(integers, count, min, (uint32_t)farthest, favour, out)) return;
    for (size_t i = 0; i < count; i++) distances[i] = (uint64_t)integers[i] - (uint64_t)min;
    ny_frame_put(min, distances, count, farthest, favour, out);
}

ny_frame ny_frame_parse(ny_reader *reader, uint32_t count) {
    ny_frame frame;
    ny_uint128 base = ny_read_u64(reader);
    frame.base = (ny_int128)(base | (ny_uint128)ny_read_u64(reader) << 64);
    frame.step = ny_read_u64(reader);
    frame.low = ny_plane_parse(reader, count);
    frame.high = ny_plane_parse(reader, count);
    if (frame.step == 0) reader->failed = true;
    return frame;
}

ny_frame ny_frame_constant(ny_int128 value, uint32_t count) {
    return (ny_frame){value, 1, ny_plane_zeros(count), ny_plane_zeros(count)};
}

void ny_frame_read(const ny_frame *frame, ny_selection rows, size_t cell_bytes, void *cells) {
    bool is_narrow = ny_frame_is_narrow(frame);
    bool is_simple = is_narrow && frame->low.layout == NY_PLANE_PACKED && frame->low.base == 0;
    if (is_simple && cell_bytes == sizeof(uint32_t) && frame->step == 1) {
        ny_plane shifted = frame->low;
        shifted.base = (uint32_t)frame->base;
        ny_plane_read(&shifted, rows, cells);
        return;
    }
    if (is_simple && cell_bytes == sizeof(uint64_t) && frame->step <= UINT32_MAX && !rows.offsets) {
        ny_kernels()->unpack_wide(frame->low.words, frame->low.width, rows.count, (uint64_t)frame->base,
                                  (uint32_t)frame->step, cells);
        return;
    }
    uint32_t low[NY_BLOCK_ROWS], high[NY_BLOCK_ROWS];
    ny_plane_read(&frame->low, rows, low);
    if (!is_narrow) ny_plane_read(&frame->high, rows, high);
    if (cell_bytes < sizeof(ny_uint128)) {
        ny_kernels()->widen(low, is_narrow ? NULL : high, rows.count, (uint64_t)frame->base, frame->step, cell_bytes,
                            cells);
        return;
    }
    ny_uint128 base = (ny_uint128)frame->base;
    uint64_t step = frame->step;
    for (size_t i = 0; i < rows.count; i++)
        ((ny_uint128 *)cells)[i] = base + (ny_uint128)(step * (is_narrow ? low[i] : (uint64_t)high[i] << 32 | low[i]));
}

/* The offset of the last possible value that is not above `value`, which is not below the base. */
static uint64_t offset_at_most(const ny_frame *frame, ny_int128 value, bool *is_exact) {
    ny_uint128 wide_distance = (ny_uint128)value - (ny_uint128)frame->base;
    uint64_t distance = (uint64_t)NY_MIN(wide_distance, UINT64_MAX);
    uint64_t offset = frame->step == 1 ? distance : distance / frame->step;
    *is_exact = (ny_uint128)offset * frame->step == wide_distance;
    return offset;
}

void ny_frame_filter(const ny_frame *frame, ny_int128 low, ny_int128 high, uint64_t mask[NY_BLOCK_WORDS],
                     const void *ahead) {
    bool is_exact = true;
    ny_uint128 first = low > frame->base ? offset_at_most(frame, low, &is_exact) : 0;
    first += !is_exact;
    uint64_t last = high < frame->base ? 0 : offset_at_most(frame, high, &is_exact);
    last = NY_MIN(last, UINT32_MAX);
    if (high < frame->base || first > last) memset(mask, 0, NY_BLOCK_WORDS * sizeof *mask);
    else ny_plane_filter(&frame->low, (uint32_t)first, (uint32_t)last, mask, ahead);
}

ny_span ny_frame_find(const ny_frame *frame, ny_span rows, ny_int128 value) {
    if (value < frame->base) return (ny_span){rows.first, rows.first};
    bool is_exact;
    uint64_t offset = offset_at_most(frame, value, &is_exact);
    if (offset > UINT32_MAX || !ny_frame_is_narrow(frame))
        rows = ny_plane_find(&frame->high, rows, (uint32_t)(offset >> 32));
    rows = ny_plane_find(&frame->low, rows, (uint32_t)offset);
    return is_exact ? rows : (ny_span){rows.end, rows.end};
}
