#include "encoding/fsst_index.h"

enum {
    SYMBOLS_MAX = 255,
    LONG_BUCKET_BITS = 11,
    ROUND_COUNT = 6,
    LANE_COUNT = 4,
    /* A match has 16 bits: the code, the size of its symbol, and the bytes it takes to write. */
    MATCH_SIZE_SHIFT = 8,
    MATCH_COST_SHIFT = 12,
    /* While training, an escaped byte b counts as unit 256 + b. */
    UNIT_COUNT = 512,
};

typedef struct {
    uint64_t bytes; /* Zeros follow them. */
    uint32_t size, gain;
} symbol;

typedef struct {
    uint64_t bytes;
    uint32_t match, spare_bits; /* Of the 64 that `bytes` has. */
} long_symbol;

struct ny_fsst_encoder {
    symbol symbols[SYMBOLS_MAX];
    uint32_t symbol_count;
    long_symbol longs[1 << LONG_BUCKET_BITS]; /* By the first three bytes; a symbol whose bucket is taken is dropped. */
    uint16_t shorts[1 << 16];                 /* The best match of one or two bytes. */
    uint16_t singles[1 << 8];
    ny_fsst_index *index; /* Once it is trained, unless the symbols are too crowded. */
};

static inline size_t bucket_of(uint64_t bytes) {
    return ((uint32_t)bytes * (0x9e3779b1U << 8)) >> (32 - LONG_BUCKET_BITS);
}

static inline uint16_t match_of(size_t code, uint32_t size) {
    return (uint16_t)(code | size << MATCH_SIZE_SHIFT | (code == NY_FSST_ESCAPE ? 2U : 1U) << MATCH_COST_SHIFT);
}

static inline uint32_t size_of_match(uint32_t match) {
    return match >> MATCH_SIZE_SHIFT & 15;
}

static inline uint32_t pick(bool condition, uint32_t if_true, uint32_t if_false) {
    return if_false ^ ((if_true ^ if_false) & -(uint32_t)condition); /* No branch could predict these. */
}

static inline uint32_t longest_match(const ny_fsst_encoder *encoder, const uint8_t *text, size_t left) {
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    const long_symbol *candidate = &encoder->longs[bucket_of(bytes)];
    uint32_t match = pick(left > 1, encoder->shorts[(uint16_t)bytes], encoder->singles[(uint8_t)bytes]);
    bool is_there =
        ((bytes ^ candidate->bytes) << candidate->spare_bits == 0) & (size_of_match(candidate->match) <= left);
    return pick(is_there, candidate->match, match);
}

/* Makes the table of the first candidates that fit. */
static void adopt(ny_fsst_encoder *encoder, const symbol *candidates, size_t count) {
    encoder->symbol_count = 0;
    /* An empty bucket holds bytes that belong in another, and so matches nothing. */
    for (size_t i = 0; i < NY_COUNT(encoder->longs); i++) encoder->longs[i] = (long_symbol){.bytes = i == bucket_of(0)};
    for (size_t i = 0; i < NY_COUNT(encoder->singles); i++) encoder->singles[i] = match_of(NY_FSST_ESCAPE, 1);
    for (size_t i = 0; i < count && encoder->symbol_count < SYMBOLS_MAX; i++) {
        symbol chosen = candidates[i];
        uint16_t match = match_of(encoder->symbol_count, chosen.size);
        long_symbol *bucket = &encoder->longs[bucket_of(chosen.bytes)];
        if (chosen.size > 2 && bucket->match) continue;
        if (chosen.size > 2) *bucket = (long_symbol){chosen.bytes, match, 64 - 8 * chosen.size};
        if (chosen.size == 1) encoder->singles[chosen.bytes] = match;
        encoder->symbols[encoder->symbol_count++] = chosen;
    }
    for (size_t second = 0; second < 256; second++)
        memcpy(encoder->shorts + second * 256, encoder->singles, sizeof encoder->singles);
    for (uint32_t code = 0; code < encoder->symbol_count; code++)
        if (encoder->symbols[code].size == 2) encoder->shorts[encoder->symbols[code].bytes] = match_of(code, 2);
}

/* How often the current table uses each unit, and each unit after another. */
typedef struct {
    uint32_t uses[UNIT_COUNT];
    uint16_t pair_uses[UNIT_COUNT * UNIT_COUNT];
    NY_ARRAY(uint32_t) pairs; /* Those in use. */
    NY_ARRAY(symbol) candidates;
} census;

static void count_pair(census *counts, uint32_t first, uint32_t second) {
    uint32_t pair = first * UNIT_COUNT + second;
    if (counts->pair_uses[pair] == 0) NY_PUSH(counts->pairs, pair);
    if (counts->pair_uses[pair] < UINT16_MAX) counts->pair_uses[pair]++;
}

static void count_string(const ny_fsst_encoder *encoder, const uint8_t *text, size_t size, census *counts) {
    uint32_t previous = 0;
    for (size_t at = 0; at < size;) {
        uint32_t match = longest_match(encoder, text + at, size - at), as_byte = 256U + text[at];
        uint32_t unit = size_of_match(match) == 1 ? as_byte : match & 0xff;
        counts->uses[unit]++;
        if (at > 0) count_pair(counts, previous, unit);
        if (unit != as_byte) { /* A symbol may do better by growing just one byte. */
            counts->uses[as_byte]++;
            if (at > 0) count_pair(counts, previous, as_byte);
        }
        previous = unit;
        at += size_of_match(match);
    }
}

static symbol symbol_of_unit(const ny_fsst_encoder *encoder, uint32_t unit) {
    return unit < 256 ? encoder->symbols[unit] : (symbol){.bytes = unit - 256, .size = 1};
}

static int by_bytes(const void *left, const void *right) {
    const symbol *a = left, *b = right;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static int by_gain(const void *left, const void *right) {
    const symbol *a = left, *b = right;
    return a->gain != b->gain ? (a->gain > b->gain ? -1 : 1) : by_bytes(a, b);
}

static void list_candidates(const ny_fsst_encoder *encoder, census *counts, bool may_join, uint32_t uses_min) {
    counts->candidates.count = 0;
    for (uint32_t unit = 0; unit < UNIT_COUNT; unit++) {
        if (counts->uses[unit] == 0) continue;
        symbol kept = symbol_of_unit(encoder, unit);
        /* A lone byte is worth more than its size says: without it, an escape costs two. */
        kept.gain = counts->uses[unit] * (kept.size == 1 ? 8 : kept.size);
        NY_PUSH(counts->candidates, kept);
        counts->uses[unit] = 0;
    }
    for (size_t i = 0; i < counts->pairs.count; i++) {
        uint32_t pair = counts->pairs.items[i], uses = counts->pair_uses[pair];
        counts->pair_uses[pair] = 0;
        symbol joined = symbol_of_unit(encoder, pair / UNIT_COUNT), second = symbol_of_unit(encoder, pair % UNIT_COUNT);
        if (!may_join || uses < uses_min || joined.size == NY_FSST_SYMBOL_BYTES) continue;
        joined.bytes |= second.bytes << 8 * joined.size;
        joined.size = NY_MIN(joined.size + second.size, NY_FSST_SYMBOL_BYTES);
        joined.gain = uses * joined.size;
        NY_PUSH(counts->candidates, joined);
    }
    counts->pairs.count = 0;
}

/* Adds up the gains of equal candidates and puts the best first. */
static size_t rank_candidates(symbol *candidates, size_t count) {
    if (count == 0) return 0;
    qsort(candidates, count, sizeof *candidates, by_bytes);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++) {
        if (by_bytes(&candidates[distinct - 1], &candidates[i]) == 0)
            candidates[distinct - 1].gain += candidates[i].gain;
        else candidates[distinct++] = candidates[i];
    }
    qsort(candidates, distinct, sizeof *candidates, by_gain);
    return distinct;
}

static ny_fsst_index *index_symbols(const ny_fsst_encoder *encoder) {
    uint64_t symbols[SYMBOLS_MAX];
    uint8_t sizes[SYMBOLS_MAX];
    for (size_t code = 0; code < encoder->symbol_count; code++) {
        symbols[code] = encoder->symbols[code].bytes;
        sizes[code] = (uint8_t)encoder->symbols[code].size;
    }
    ny_fsst_index *index = aligned_alloc(64, sizeof *index);
    if (index && ny_fsst_index_build((ny_symbol_table){symbols, sizes}, encoder->symbol_count, index)) return index;
    free(index);
    return NULL;
}

const ny_fsst_index *ny_fsst_index_of(const ny_fsst_encoder *encoder) {
    return encoder->index;
}

/* Each round compresses a growing part of the sample, and keeps the symbols and joined neighbours that cover most. */
ny_fsst_encoder *ny_fsst_train(const uint8_t *text, const uint32_t *offsets, uint32_t count) {
    ny_fsst_encoder *encoder = ny_alloc(sizeof *encoder);
    census *counts = NY_NEW(census);
    adopt(encoder, NULL, 0);
    for (uint32_t round = 1; round <= ROUND_COUNT; round++) {
        for (size_t i = 0; i < count; i++)
            if (i % (ROUND_COUNT - 1) < round)
                count_string(encoder, text + offsets[i], offsets[i + 1] - offsets[i], counts);
        list_candidates(encoder, counts, round < ROUND_COUNT, 1 + round);
        adopt(encoder, counts->candidates.items, rank_candidates(counts->candidates.items, counts->candidates.count));
    }
    free(counts->pairs.items);
    free(counts->candidates.items);
    free(counts);
    encoder->index = index_symbols(encoder);
    return encoder;
}

void ny_fsst_encoder_free(ny_fsst_encoder *encoder) {
    if (encoder) free(encoder->index);
    free(encoder);
}

void ny_fsst_put_table(const ny_fsst_encoder *encoder, ny_buffer *out) {
    for (size_t code = 0; code < 256; code++)
        ny_put_u64(out, code < encoder->symbol_count ? encoder->symbols[code].bytes : 0);
    for (size_t code = 0; code < 256; code++)
        ny_put_u8(out, code < encoder->symbol_count ? (uint8_t)encoder->symbols[code].size : 1);
}

/* Some neighbouring strings on their way to codes. */
typedef struct {
    size_t row, end_row, at, size;
} lane;

/* Writes one code, or none for an empty string, and has no branch. */
static inline __attribute__((always_inline)) void advance(const ny_fsst_encoder *encoder, const uint8_t *text,
                                                          const uint32_t *offsets, lane *next, uint8_t *restrict codes,
                                                          uint32_t *restrict ends) {
    size_t left = offsets[next->row + 1] - next->at;
    uint32_t match = longest_match(encoder, text + next->at, left) & -(uint32_t)(left > 0);
    memcpy(codes + next->size, &(uint16_t){(uint16_t)((match & 0xff) | (uint32_t)text[next->at] << 8)}, 2);
    next->size += match >> MATCH_COST_SHIFT;
    next->at += size_of_match(match);
    ends[next->row] = (uint32_t)next->size;
    next->row += size_of_match(match) == left;
}

/* Each match waits for the one before it, so several lanes take turns, each with its own part of `codes`. */
void ny_fsst_compress(const ny_fsst_encoder *encoder, const uint8_t *text, const uint32_t *offsets, uint32_t count,
                      uint8_t *codes, uint32_t *ends) {
    lane starts[LANE_COUNT], lanes[LANE_COUNT];
    for (size_t i = 0; i < LANE_COUNT; i++) {
        size_t row = i * count / LANE_COUNT;
        lanes[i] = starts[i] = (lane){row, (i + 1) * count / LANE_COUNT, offsets[row], 2 * (offsets[row] + i)};
    }
    for (size_t safe_steps = 1; safe_steps;) {
        safe_steps = SIZE_MAX;
        for (size_t i = 0; i < LANE_COUNT; i++)
            safe_steps = NY_MIN(safe_steps, (offsets[lanes[i].end_row] - lanes[i].at) / NY_FSST_SYMBOL_BYTES);
        for (size_t step = 0; step < safe_steps; step++)
#pragma GCC unroll 4
            for (size_t i = 0; i < LANE_COUNT; i++) advance(encoder, text, offsets, &lanes[i], codes, ends);
    }
    for (size_t i = 0, size = 0; i < LANE_COUNT; i++) {
        lane last = lanes[i];
        while (last.row < last.end_row) advance(encoder, text, offsets, &last, codes, ends);
        memmove(codes + size, codes + starts[i].size, last.size - starts[i].size);
        for (size_t row = starts[i].row; row < last.end_row; row++) ends[row] -= (uint32_t)(starts[i].size - size);
        size += last.size - starts[i].size;
    }
}
