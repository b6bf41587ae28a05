/* Decodes 64 codes at a time. Each byte of their symbols is looked up by permutation, in a table of that byte alone.
 * The eight results are interleaved into whole symbols, and the bytes that those do not use are squeezed out. */
#include "encoding/fsst.h"

#ifdef __x86_64__
#include "encoding/avx512.h"

enum {
    CODE_COUNT = 256,
    STEP_CODES = 64,
    CHUNK_CODES = 4096,
    CODES_MIN = 512, /* Fewer do not pay for the tables. */
    AHEAD_BYTES = 2048,
};

typedef struct {
    _Alignas(64) uint8_t bytes[NY_FSST_SYMBOL_BYTES][CODE_COUNT];
    __m512i shuffle; /* Of the codes, so that the interleaving puts their symbols in order. */
    const uint8_t *sizes;
    uint8_t *text;
    size_t size;
    uint64_t is_escaped; /* 1 if the last step ended with an escape. */
} decoder;

/* Where each code's output starts is the sum of these two. */
typedef struct {
    uint32_t of_eight[CHUNK_CODES / 8 + 1];
    uint8_t within[CHUNK_CODES + 1];
} code_starts;

static void prepare(decoder *state, ny_symbol_table table) {
    uint8_t transposed[STEP_CODES], shuffle[STEP_CODES];
    for (unsigned i = 0; i < STEP_CODES; i++) {
        transposed[i] = (uint8_t)(i % 8 * 8 + i / 8);
        shuffle[i] = (uint8_t)(i % 16 / 2 * 8 + i / 16 * 2 + i % 2);
    }
    uint64_t planes[CODE_COUNT];
    for (size_t code = 0; code < CODE_COUNT; code += 8)
        _mm512_storeu_si512(planes + code, _mm512_permutexvar_epi8(load(transposed), load(table.symbols + code)));
    for (size_t i = 0; i < CODE_COUNT; i++) memcpy(&state->bytes[i % 8][i / 8 * 8], &planes[i], sizeof *planes);
    state->sizes = table.sizes;
    state->shuffle = load(shuffle);
}

/* Of the bytes that look like an escape, those that do not follow one. */
static inline uint64_t true_escapes(uint64_t alike, uint64_t first_is_escaped) {
    uint64_t escapes = alike & ~first_is_escaped;
    for (uint64_t doubled; (doubled = escapes & escapes << 1);) escapes ^= doubled & -doubled;
    return escapes;
}

static inline void interleave(__m512i vectors[8]) {
    __m512i pairs[8], fours[8];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        pairs[i] = _mm512_unpacklo_epi8(vectors[2 * i], vectors[2 * i + 1]);
        pairs[4 + i] = _mm512_unpackhi_epi8(vectors[2 * i], vectors[2 * i + 1]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        fours[i / 2 * 4 + i % 2] = _mm512_unpacklo_epi16(pairs[2 * i], pairs[2 * i + 1]);
        fours[i / 2 * 4 + i % 2 + 2] = _mm512_unpackhi_epi16(pairs[2 * i], pairs[2 * i + 1]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        vectors[2 * i] = _mm512_unpacklo_epi32(fours[2 * i], fours[2 * i + 1]);
        vectors[2 * i + 1] = _mm512_unpackhi_epi32(fours[2 * i], fours[2 * i + 1]);
    }
}

static inline void decode_step(decoder *state, const uint8_t *bytes, uint64_t given, uint32_t *of_eight,
                               uint8_t *within) {
    __builtin_prefetch(bytes + AHEAD_BYTES);
    __m512i codes = _mm512_maskz_loadu_epi8(given, bytes);
    uint64_t escapes = true_escapes(_mm512_cmpeq_epi8_mask(codes, _mm512_set1_epi8(-1)), state->is_escaped);
    uint64_t literals = escapes << 1 | state->is_escaped;
    state->is_escaped = escapes >> 63;
    __m512i sizes = _mm512_maskz_mov_epi8(given & ~escapes, look_up(state->sizes, codes, _mm512_movepi8_mask(codes)));
    sizes = _mm512_mask_set1_epi8(sizes, literals, 1);
    _mm512_storeu_si512(within, _mm512_mullo_epi64(sizes, _mm512_set1_epi64(0x0101010101010100)));
    uint64_t used[8];
    __m128i used_by_size = _mm_setr_epi8(0, 1, 3, 7, 15, 31, 63, 127, -1, 0, 0, 0, 0, 0, 0, 0);
    _mm512_storeu_si512(used, _mm512_shuffle_epi8(_mm512_broadcast_i32x4(used_by_size), sizes));

    __m512i shuffled = _mm512_permutexvar_epi8(state->shuffle, codes), symbols[NY_FSST_SYMBOL_BYTES];
    __mmask64 is_high = _mm512_movepi8_mask(shuffled);
#pragma GCC unroll 8
    for (size_t i = 0; i < NY_FSST_SYMBOL_BYTES; i++) symbols[i] = look_up(state->bytes[i], shuffled, is_high);
    __mmask64 is_literal = _mm512_movepi8_mask(_mm512_permutexvar_epi8(state->shuffle, _mm512_movm_epi8(literals)));
    symbols[0] = _mm512_mask_mov_epi8(symbols[0], is_literal, shuffled);
    interleave(symbols);
    uint8_t *text = state->text;
    size_t size = state->size;
#pragma GCC unroll 4
    for (size_t line = 0; line < 4; line++) __builtin_prefetch(text + size + AHEAD_BYTES + 64 * line, 1);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++) {
        of_eight[i] = (uint32_t)size;
        _mm512_storeu_si512(text + size, _mm512_maskz_compress_epi8(used[i], symbols[i]));
        size += (size_t)__builtin_popcountll(used[i]);
    }
    state->size = size;
}

void ny_fsst_decode_avx512(ny_symbol_table table, const uint8_t *codes, const uint32_t *ends, uint32_t count,
                           uint8_t *text, uint32_t *offsets) {
    if (count == 0 || ends[count - 1] < CODES_MIN) {
        ny_fsst_decode(table, codes, ends, count, text, offsets);
        return;
    }
    decoder state;
    prepare(&state, table);
    state.text = text;
    state.size = offsets[0];
    state.is_escaped = 0;
    code_starts starts;
    size_t code_count = ends[count - 1], row = 0;
    for (size_t first = 0; first < code_count; first += CHUNK_CODES) {
        size_t taken = NY_MIN(code_count - first, CHUNK_CODES), at = 0;
        for (; at < taken; at += STEP_CODES)
            decode_step(&state, codes + first + at, first_bits(taken - at), starts.of_eight + at / 8,
                        starts.within + at);
        starts.of_eight[at / 8] = (uint32_t)state.size;
        starts.within[at] = 0;
        for (size_t end; row < count && (end = ends[row] - first) <= taken; row++)
            offsets[row + 1] = starts.of_eight[end / 8] + starts.within[end];
    }
}
#endif
