#include "encoding/fsst.h"

enum {
    SYMBOLS_MAX = 255,
    LONG_BUCKET_BITS = 11,
    ROUND_COUNT = 6,
    /* While training, an escaped byte b counts as unit 256 + b. */
    UNIT_COUNT = 512,
};

typedef struct {
    uint64_t bytes; /* Zeros follow them. */
    uint32_t size, gain;
} symbol;

/* A match is code | size << 8. */
typedef struct {
    uint64_t bytes, mask;
    uint32_t match;
} long_symbol;

struct ny_fsst_encoder {
    symbol symbols[SYMBOLS_MAX];
    uint32_t symbol_count;
    long_symbol longs[1 << LONG_BUCKET_BITS]; /* By the first three bytes; a symbol whose bucket is taken is dropped. */
    uint16_t shorts[1 << 16];                 /* The best match of one or two bytes. */
    uint16_t singles[1 << 8];
};

static inline size_t bucket_of(uint64_t bytes) {
    return ((uint32_t)bytes * (0x9e3779b1U << 8)) >> (32 - LONG_BUCKET_BITS);
}

static inline uint32_t pick(bool condition, uint32_t if_true, uint32_t if_false) {
    return if_false ^ ((if_true ^ if_false) & -(uint32_t)condition); /* No branch could predict these. */
}

static inline uint32_t longest_match(const ny_fsst_encoder *encoder, const uint8_t *text, size_t left) {
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    const long_symbol *candidate = &encoder->longs[bucket_of(bytes)];
    uint32_t match = pick(left > 1, encoder->shorts[(uint16_t)bytes], encoder->singles[(uint8_t)bytes]);
    return pick(((bytes & candidate->mask) == candidate->bytes) & (candidate->match >> 8 <= left), candidate->match,
                match);
}

static uint64_t mask_of_size(uint32_t size) {
    return UINT64_MAX >> (64 - 8 * size);
}

/* Makes the table of the first candidates that fit. */
static void adopt(ny_fsst_encoder *encoder, const symbol *candidates, size_t count) {
    encoder->symbol_count = 0;
    for (size_t i = 0; i < NY_COUNT(encoder->longs); i++) encoder->longs[i] = (long_symbol){.bytes = 1};
    for (size_t i = 0; i < NY_COUNT(encoder->singles); i++) encoder->singles[i] = NY_FSST_ESCAPE | 1 << 8;
    for (size_t i = 0; i < count && encoder->symbol_count < SYMBOLS_MAX; i++) {
        symbol chosen = candidates[i];
        uint32_t match = encoder->symbol_count | chosen.size << 8;
        long_symbol *bucket = &encoder->longs[bucket_of(chosen.bytes)];
        if (chosen.size > 2 && bucket->mask) continue;
        if (chosen.size > 2) *bucket = (long_symbol){chosen.bytes, mask_of_size(chosen.size), match};
        if (chosen.size == 1) encoder->singles[chosen.bytes] = (uint16_t)match;
        encoder->symbols[encoder->symbol_count++] = chosen;
    }
    for (size_t second = 0; second < 256; second++)
        memcpy(encoder->shorts + second * 256, encoder->singles, sizeof encoder->singles);
    for (uint32_t code = 0; code < encoder->symbol_count; code++)
        if (encoder->symbols[code].size == 2) encoder->shorts[encoder->symbols[code].bytes] = (uint16_t)(code | 2 << 8);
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
        uint32_t unit = match >> 8 == 1 ? as_byte : match & 0xff;
        counts->uses[unit]++;
        if (at > 0) count_pair(counts, previous, unit);
        if (unit != as_byte) { /* A symbol may do better by growing just one byte. */
            counts->uses[as_byte]++;
            if (at > 0) count_pair(counts, previous, as_byte);
        }
        previous = unit;
        at += match >> 8;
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
    return encoder;
}

void ny_fsst_encoder_free(ny_fsst_encoder *encoder) {
    free(encoder);
}

void ny_fsst_put_table(const ny_fsst_encoder *encoder, ny_buffer *out) {
    for (size_t code = 0; code < 256; code++)
        ny_put_u64(out, code < encoder->symbol_count ? encoder->symbols[code].bytes : 0);
    for (size_t code = 0; code < 256; code++)
        ny_put_u8(out, code < encoder->symbol_count ? (uint8_t)encoder->symbols[code].size : 1);
}

void ny_fsst_compress(const ny_fsst_encoder *encoder, const uint8_t *text, const uint32_t *offsets, uint32_t count,
                      uint8_t *codes, uint32_t *ends) {
    size_t size = 0;
    for (size_t row = 0; row < count; row++) {
        for (size_t at = offsets[row], end = offsets[row + 1]; at < end;) {
            uint32_t match = longest_match(encoder, text + at, end - at);
            codes[size] = (uint8_t)match;
            codes[size + 1] = text[at];
            size += 1 + (size_t)((uint8_t)match == NY_FSST_ESCAPE);
            at += match >> 8;
        }
        ends[row] = (uint32_t)size;
    }
}
