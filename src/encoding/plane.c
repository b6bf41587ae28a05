#include "encoding/plane.h"

static size_t group_count(uint32_t count) {
    return (count + NY_DELTA_GROUP - 1) / NY_DELTA_GROUP;
}

static size_t anchor_bytes(uint32_t count) {
    return group_count(count) * sizeof(uint32_t);
}

/* The bitmap of starts, then for each of its words the number of runs that start before it. */
static size_t run_guide_bytes(uint32_t count) {
    return ny_bitmap_words(count) * (sizeof(uint64_t) + sizeof(uint16_t));
}

static void put_header(ny_plane_layout layout, unsigned width, uint32_t base, ny_buffer *out) {
    ny_put_u64(out, layout | width << 8 | (uint64_t)base << 32);
}

static void put_fields(const uint32_t *numbers, uint32_t count, uint32_t base, unsigned width, ny_buffer *out) {
    ny_put_padding(out, 8);
    ny_kernels()->pack(numbers, count, base, width, (uint32_t *)ny_buffer_extend(out, ny_packed_bytes(count, width)));
}

static void put_deltas(const uint32_t *numbers, uint32_t count, uint32_t base, unsigned width, ny_buffer *out) {
    uint32_t deltas[NY_BLOCK_ROWS];
    deltas[0] = base;
    for (size_t i = 1; i < count; i++) deltas[i] = numbers[i] - numbers[i - 1];
    put_header(NY_PLANE_DELTA, width, base, out);
    for (size_t at = 0; at < count; at += NY_DELTA_GROUP) ny_put_u32(out, at ? numbers[at - 1] : numbers[0] - base);
    put_fields(deltas, count, base, width, out);
}

static void put_runs(const uint32_t *numbers, uint32_t count, uint32_t base, unsigned width, ny_buffer *out) {
    uint32_t runs[NY_BLOCK_ROWS], run_count = 0, previous = ~numbers[0];
    uint16_t runs_before[NY_BLOCK_WORDS];
    put_header(NY_PLANE_RUNS, width, base, out);
    for (uint32_t at = 0; at < count; at += 64) {
        uint64_t starts = 0;
        runs_before[at / 64] = (uint16_t)run_count;
        for (uint32_t i = at; i < NY_MIN(count, at + 64); i++) {
            bool is_start = numbers[i] != previous;
            starts |= (uint64_t)is_start << i % 64;
            runs[run_count] = previous = numbers[i];
            run_count += is_start;
        }
        ny_put_u64(out, starts);
    }
    ny_put_bytes(out, runs_before, ny_bitmap_words(count) * sizeof *runs_before);
    put_fields(runs, run_count, base, width, out);
}

ny_profile ny_plane_put(const uint32_t *numbers, uint32_t count, ny_favour favour, ny_buffer *out) {
    ny_profile profile = ny_kernels()->profile(numbers, count);
    unsigned width = ny_bit_width(profile.max - profile.min);
    unsigned delta_width = ny_bit_width((uint32_t)profile.delta_max - (uint32_t)profile.delta_min);
    size_t to_beat = ny_packed_bytes(count, width);
    if (favour != NY_FAVOUR_SIZE) to_beat -= to_beat / 4;
    size_t as_runs = run_guide_bytes(count) + ny_packed_bytes(profile.run_count, width);
    size_t as_deltas = favour == NY_FAVOUR_FETCH ? SIZE_MAX : anchor_bytes(count) + ny_packed_bytes(count, delta_width);
    if (width > 0 && delta_width == 0) {
        put_header(NY_PLANE_LINEAR, 0, numbers[0], out);
        ny_put_u64(out, (uint32_t)profile.delta_min);
    } else if (as_runs < to_beat && as_runs <= as_deltas) {
        put_runs(numbers, count, profile.min, width, out);
    } else if (as_deltas < to_beat) {
        put_deltas(numbers, count, (uint32_t)profile.delta_min, delta_width, out);
    } else {
        put_header(NY_PLANE_PACKED, width, profile.min, out);
        put_fields(numbers, count, profile.min, width, out);
    }
    return profile;
}

static const uint16_t *runs_before(const ny_plane *plane) {
    return (const uint16_t *)((const uint64_t *)plane->guide + ny_bitmap_words(plane->count));
}

static uint32_t run_of_row(const ny_plane *plane, uint32_t row) {
    const uint64_t *starts = plane->guide;
    return runs_before(plane)[row / 64] + (uint32_t)__builtin_popcountll(starts[row / 64] << (63 - row % 64)) - 1;
}

static uint32_t start_of_run(const ny_plane *plane, uint32_t run) {
    const uint16_t *before = runs_before(plane);
    uint32_t word = 0;
    for (size_t i = 1; i < ny_bitmap_words(plane->count); i++) word += before[i] <= run;
    uint64_t starts = ((const uint64_t *)plane->guide)[word];
    uint32_t skipped = run - before[word], bit = 0;
    for (uint32_t half = 32; half; half /= 2)
        bit += (uint32_t)__builtin_popcountll(starts << (64 - bit - half)) <= skipped ? half : 0;
    return word * 64 + bit;
}

/* Returns 0 for a guide that contradicts itself. */
static uint32_t count_runs(const ny_plane *plane) {
    const uint64_t *starts = plane->guide;
    uint32_t run_count = 0;
    for (size_t word = 0; word < ny_bitmap_words(plane->count); word++) {
        if (runs_before(plane)[word] != run_count) return 0;
        run_count += (uint32_t)__builtin_popcountll(starts[word]);
    }
    return ny_bit(starts, 0) && run_of_row(plane, plane->count - 1U) == run_count - 1 ? run_count : 0;
}

ny_plane ny_plane_parse(ny_reader *reader, uint32_t count) {
    uint64_t header = ny_read_u64(reader);
    ny_plane plane = {.layout = (uint8_t)header,
                      .width = (uint8_t)(header >> 8),
                      .base = (uint32_t)(header >> 32),
                      .count = (uint16_t)count};
    uint32_t field_count = count;
    switch (plane.layout) {
    case NY_PLANE_PACKED: break;
    case NY_PLANE_LINEAR: plane.guide = ny_read_padded(reader, sizeof(uint32_t)); break;
    case NY_PLANE_DELTA: plane.guide = ny_read_padded(reader, anchor_bytes(count)); break;
    case NY_PLANE_RUNS:
        plane.guide = ny_read_padded(reader, run_guide_bytes(count));
        field_count = reader->failed ? 0 : count_runs(&plane);
        break;
    default: reader->failed = true;
    }
    if (plane.width > 32 || field_count == 0) reader->failed = true;
    plane.words = ny_read_padded(reader, ny_packed_bytes(field_count, plane.width));
    return plane;
}

ny_plane ny_plane_zeros(uint32_t count) {
    static const uint32_t no_fields[2 * NY_LANES];
    return (ny_plane){.words = no_fields, .count = (uint16_t)count};
}

uint32_t ny_plane_ceiling(const ny_plane *plane) {
    if (plane->layout != NY_PLANE_PACKED && plane->layout != NY_PLANE_RUNS) return UINT32_MAX;
    return (uint32_t)NY_MIN((uint64_t)plane->base + ny_width_mask(plane->width), UINT32_MAX);
}

static uint32_t field_at(const ny_plane *plane, uint32_t at) {
    return plane->base + ny_packed_get(plane->words, plane->width, at);
}

static uint32_t linear_at(const ny_plane *plane, uint32_t row) {
    return plane->base + row * *(const uint32_t *)plane->guide;
}

/* `first` starts a group, and whole groups are written. */
static void decode_deltas(const ny_plane *plane, uint32_t first, uint32_t count, uint32_t *out) {
    const ny_kernel_set *kernels = ny_kernels();
    count = (uint32_t)group_count(count) * NY_DELTA_GROUP;
    kernels->unpack(plane->words, plane->width, first, count, plane->base, out);
    kernels->accumulate(out, count, (const uint32_t *)plane->guide + first / NY_DELTA_GROUP);
}

uint32_t ny_plane_get(const ny_plane *plane, uint32_t row) {
    switch (plane->layout) {
    case NY_PLANE_PACKED: return field_at(plane, row);
    case NY_PLANE_LINEAR: return linear_at(plane, row);
    case NY_PLANE_RUNS: return field_at(plane, run_of_row(plane, row));
    default: {
        uint32_t group[NY_DELTA_GROUP];
        decode_deltas(plane, row - row % NY_DELTA_GROUP, NY_DELTA_GROUP, group);
        return group[row % NY_DELTA_GROUP];
    }
    }
}

void ny_plane_prefetch(const ny_plane *plane, uint32_t row) {
    if (plane->layout == NY_PLANE_RUNS) {
        __builtin_prefetch((const uint64_t *)plane->guide + row / 64);
        __builtin_prefetch((const uint64_t *)plane->guide + ny_bitmap_words(plane->count));
        return;
    }
    if (plane->layout == NY_PLANE_LINEAR) __builtin_prefetch(plane->guide);
    if (plane->layout == NY_PLANE_DELTA) __builtin_prefetch((const uint32_t *)plane->guide + row / NY_DELTA_GROUP);
    if (plane->width == 0) return;
    const uint32_t *word = plane->words + (size_t)(row / NY_LANES * plane->width / 32) * NY_LANES + row % NY_LANES;
    __builtin_prefetch(word);
    __builtin_prefetch(word + NY_LANES);
}

/* Writes the first `count` numbers, in whole groups. */
static void decode(const ny_plane *plane, uint32_t count, uint32_t *out) {
    const ny_kernel_set *kernels = ny_kernels();
    switch (plane->layout) {
    case NY_PLANE_PACKED: kernels->unpack(plane->words, plane->width, 0, count, plane->base, out); break;
    case NY_PLANE_DELTA: decode_deltas(plane, 0, count, out); break;
    case NY_PLANE_LINEAR: {
        uint32_t base = plane->base, slope = *(const uint32_t *)plane->guide;
        for (uint32_t row = 0; row < count; row++) out[row] = base + row * slope;
        break;
    }
    default: {
        uint32_t runs[NY_BLOCK_ROWS + NY_LANES];
        kernels->unpack(plane->words, plane->width, 0, run_of_row(plane, count - 1) + 1, plane->base, runs);
        kernels->expand(runs, plane->guide, count, out);
    }
    }
}

/* Whether fetching rows one by one is cheaper than decoding all `extent`. */
static bool is_sparse(const ny_plane *plane, uint32_t count, uint32_t extent) {
    static const uint8_t rows_per_fetch[] = {
        [NY_PLANE_PACKED] = 8, [NY_PLANE_LINEAR] = 8, [NY_PLANE_DELTA] = 48, [NY_PLANE_RUNS] = 12};
    return count * rows_per_fetch[plane->layout] <= extent;
}

static void decode_and_select(const ny_plane *plane, ny_selection rows, uint32_t extent, uint32_t *out) {
    uint32_t all[NY_BLOCK_ROWS + NY_SELECT_SLACK];
    decode(plane, extent, all);
    if (!rows.offsets) memcpy(out, all, rows.count * sizeof *out);
    else if (5 * rows.count > 3 * extent) ny_kernels()->select(all, rows.offsets, rows.count, out);
    else
#pragma GCC unroll 4
        for (size_t i = 0; i < rows.count; i++) out[i] = all[rows.offsets[i]];
}

void ny_plane_read(const ny_plane *plane, ny_selection rows, uint32_t *out) {
    if (rows.count == 0) return;
    uint32_t extent = ny_selection_row(rows, rows.count - 1) + 1;
    NY_DASSERT(extent <= plane->count);
    if (!rows.offsets && (plane->layout != NY_PLANE_DELTA || extent % NY_DELTA_GROUP == 0)) {
        decode(plane, extent, out);
    } else if (!rows.offsets || !is_sparse(plane, rows.count, extent)) {
        decode_and_select(plane, rows, extent, out);
    } else if (plane->layout == NY_PLANE_PACKED) {
        const ny_plane packed = *plane; /* A copy, which writes to `out` cannot alias. */
        for (size_t i = 0; i < rows.count; i++) out[i] = field_at(&packed, rows.offsets[i]);
    } else {
        for (size_t i = 0; i < rows.count; i++) out[i] = ny_plane_get(plane, rows.offsets[i]);
    }
}

void ny_plane_filter(const ny_plane *plane, uint32_t low, uint32_t high, uint64_t mask[NY_BLOCK_WORDS],
                     const void *ahead) {
    if (plane->layout == NY_PLANE_PACKED) {
        ny_kernels()->filter_packed(plane->words, plane->width, plane->count, low - plane->base, high - low, mask,
                                    ahead);
        return;
    }
    uint32_t numbers[NY_BLOCK_ROWS];
    decode(plane, plane->count, numbers);
    ny_kernels()->filter_integers(numbers, sizeof *numbers, plane->count, low, high, mask);
}

/* The first of the fields that is not below `number`. Its branches do not depend on the data. */
static uint32_t search_fields(const ny_plane *plane, ny_span fields, uint64_t number) {
    uint32_t at = fields.first, left = fields.end - fields.first;
    for (; left > 1; left -= left / 2) at += field_at(plane, at + left / 2 - 1) < number ? left / 2 : 0;
    return at + (left && field_at(plane, at) < number);
}

static ny_span find_packed(const ny_plane *plane, ny_span rows, uint32_t number) {
    uint32_t first = search_fields(plane, rows, number), end = first;
    if (end < rows.end && field_at(plane, end) == number) end++;
    if (end < rows.end && field_at(plane, end) == number)
        end = search_fields(plane, (ny_span){end, rows.end}, (uint64_t)number + 1);
    return (ny_span){first, end};
}

static ny_span find_linear(const ny_plane *plane, ny_span rows, uint32_t number) {
    uint32_t lowest = linear_at(plane, rows.first), slope = *(const uint32_t *)plane->guide;
    if (number < lowest || slope == 0) return (ny_span){rows.first, number == lowest ? rows.end : rows.first};
    uint32_t steps = (number - lowest) / slope;
    if (steps >= rows.end - rows.first) return (ny_span){rows.end, rows.end};
    uint32_t end = rows.first + steps + 1;
    return (ny_span){(number - lowest) % slope ? end : end - 1, end};
}

static ny_span find_runs(const ny_plane *plane, ny_span rows, uint32_t number) {
    ny_span runs = {run_of_row(plane, rows.first), run_of_row(plane, rows.end - 1) + 1};
    uint32_t run = search_fields(plane, runs, number);
    if (run == runs.end) return (ny_span){rows.end, rows.end};
    uint32_t first = run == runs.first ? rows.first : start_of_run(plane, run);
    if (field_at(plane, run) != number) return (ny_span){first, first};
    if (run + 1 == runs.end) return (ny_span){first, rows.end};
    uint64_t later_starts = ((const uint64_t *)plane->guide)[first / 64] >> first % 64 >> 1;
    return (ny_span){first,
                     later_starts ? first + 1 + (uint32_t)__builtin_ctzll(later_starts) : start_of_run(plane, run + 1)};
}

/* Decodes the one group that holds the first row not below `number`, and finds the equal rows within that group. */
static ny_span search_deltas(const ny_plane *plane, ny_span rows, uint32_t number) {
    const uint32_t *anchors = plane->guide;
    uint32_t group = rows.first / NY_DELTA_GROUP, numbers[NY_DELTA_GROUP];
    for (size_t i = group + 1; i <= (rows.end - 1) / NY_DELTA_GROUP; i++) group += anchors[i] < number;
    uint32_t start = group * NY_DELTA_GROUP, first = NY_MAX(rows.first, start), below = 0, up_to = 0;
    decode_deltas(plane, start, NY_DELTA_GROUP, numbers);
    for (size_t i = first - start; i < NY_MIN(rows.end - start, NY_DELTA_GROUP); i++) {
        below += numbers[i] < number;
        up_to += numbers[i] <= number;
    }
    return (ny_span){first + below, first + up_to};
}

static ny_span find_deltas(const ny_plane *plane, ny_span rows, uint32_t number) {
    ny_span found = search_deltas(plane, rows, number);
    if (found.end % NY_DELTA_GROUP == 0 && found.end > found.first && found.end < rows.end)
        found.end =
            number == UINT32_MAX ? rows.end : search_deltas(plane, (ny_span){found.end, rows.end}, number + 1).first;
    return found;
}

/* Each step of a binary search would wait for memory after the one before. */
static void prefetch_fields(const ny_plane *plane) {
    enum { LINE_BYTES = 64, BYTES_MAX = 1024, USUAL_RUN_ROWS = 3 };
    size_t bytes = (size_t)plane->count * plane->width / 8 / (plane->layout == NY_PLANE_RUNS ? USUAL_RUN_ROWS : 1);
    if (plane->layout == NY_PLANE_DELTA || bytes > BYTES_MAX) return;
    for (size_t at = 0; at < bytes; at += LINE_BYTES) __builtin_prefetch((const uint8_t *)plane->words + at);
}

void ny_plane_prefetch_rows(const ny_plane *plane, ny_span rows) {
    ny_plane_prefetch(plane, rows.first);
    if (plane->layout == NY_PLANE_RUNS) prefetch_fields(plane); /* Only the guide tells which of them. */
    if (plane->layout == NY_PLANE_RUNS || rows.end - rows.first <= NY_LANES) return;
    ny_plane_prefetch(plane, (rows.first + rows.end) / 2);
    ny_plane_prefetch(plane, rows.end - 1);
}

ny_span ny_plane_find(const ny_plane *plane, ny_span rows, uint32_t number) {
    if (rows.first == rows.end) return rows;
    if (rows.end - rows.first == plane->count) prefetch_fields(plane);
    switch (plane->layout) {
    case NY_PLANE_PACKED: return find_packed(plane, rows, number);
    case NY_PLANE_LINEAR: return find_linear(plane, rows, number);
    case NY_PLANE_RUNS: return find_runs(plane, rows, number);
    default: return find_deltas(plane, rows, number);
    }
}
