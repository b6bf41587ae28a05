/* Compresses a window of 56 bytes at a time, to the codes that ny_fsst_compress gives. It finds the longest symbol at
 * every place at once, and then follows the chain of places at which symbols start by doubling its steps. */
#include "encoding/fsst_index.h"

#ifdef __x86_64__
#include "column/vector.h"
#include "encoding/avx512.h"

enum { WINDOW_BYTES = 64 - NY_FSST_SYMBOL_BYTES, DOUBLINGS = 6, AHEAD_BYTES = 1024 };
static const uint64_t even_bits = 0x5555555555555555U;

typedef struct {
    __m512i codes, sizes;
} matches;

typedef struct {
    uint8_t *codes;
    size_t size;
    uint32_t *starts; /* Where the codes of the next string that is not empty will start. */
} output;

static inline __m512i splat(int byte) {
    return _mm512_set1_epi8((char)byte);
}

static inline __m512i next_bytes(__m512i bytes) {
    return _mm512_permutexvar_epi8(_mm512_add_epi8(byte_places(), splat(1)), bytes);
}

/* `breaks` marks the places where a string starts or the last one ends, which no symbol may cross. */
static inline matches longest_matches(const ny_fsst_index *index, __m512i text, uint64_t breaks) {
    __m512i second = next_bytes(text);
    __mmask64 is_high = _mm512_movepi8_mask(text);
    __m512i codes = look_up(index->single_codes, text, is_high);
    __m512i slots = _mm512_add_epi8(look_up(index->pair_shifts, text, is_high), second);

    is_high = _mm512_movepi8_mask(slots);
    __m512i pair_codes = look_up(index->pair_codes, slots, is_high);
    __mmask64 is_pair =
        _mm512_mask_cmpeq_epi8_mask(~(breaks >> 1), look_up(index->pair_first_bytes, slots, is_high), text);
    is_pair = _mm512_mask_cmpneq_epi8_mask(is_pair, pair_codes, splat(NY_FSST_ESCAPE));
    slots = _mm512_add_epi8(look_up(index->long_shifts, slots, is_high), next_bytes(second));

    is_high = _mm512_movepi8_mask(slots);
    __m512i long_sizes = look_up(index->long_sizes, slots, is_high), agreed = splat(NY_FSST_SYMBOL_BYTES);
#pragma GCC unroll 8
    for (int at = NY_FSST_SYMBOL_BYTES - 1; at >= 0; at--) {
        __m512i given = _mm512_permutexvar_epi8(_mm512_add_epi8(byte_places(), splat(at)), text);
        uint64_t differs = _mm512_cmpneq_epi8_mask(look_up(index->long_bytes[at], slots, is_high), given);
        agreed = _mm512_mask_mov_epi8(agreed, at ? differs | breaks >> at : differs, splat(at));
    }
    __mmask64 is_long = _mm512_cmplt_epu8_mask(_mm512_sub_epi8(long_sizes, splat(1)), agreed);
    return (matches){_mm512_mask_mov_epi8(_mm512_mask_mov_epi8(codes, is_pair, pair_codes), is_long,
                                          look_up(index->long_codes, slots, is_high)),
                     _mm512_mask_mov_epi8(_mm512_mask_blend_epi8(is_pair, splat(1), splat(2)), is_long, long_sizes)};
}

/* Byte i is the place that i symbols lead to from `entry`. The chain stops at the first place whose size is 0. */
static inline __m512i follow_chain(__m512i sizes, __m512i entry) {
    __m512i steps = _mm512_add_epi8(byte_places(), sizes), places = entry;
#pragma GCC unroll 6
    for (int bit = 0; bit < DOUBLINGS; bit++) {
        places =
            _mm512_mask_permutexvar_epi8(places, _mm512_test_epi8_mask(byte_places(), splat(1 << bit)), places, steps);
        steps = _mm512_permutexvar_epi8(steps, steps);
    }
    return places;
}

/* Writes 32 codes at most, and after each escape its byte. The masks are by code. */
static inline void put_codes(output *out, __m256i codes, __m256i bytes, uint32_t used, uint32_t escapes,
                             uint32_t first_of_string) {
    __m512i both = _mm512_or_si512(_mm512_cvtepu8_epi16(codes), _mm512_slli_epi16(_mm512_cvtepu8_epi16(bytes), 8));
    uint64_t kept = _pdep_u64(used, even_bits) | _pdep_u64(escapes, ~even_bits);
    _mm512_storeu_si512(out->codes + out->size, _mm512_maskz_compress_epi8(kept, both));

    uint64_t starts = _pext_u64(_pdep_u64(first_of_string, even_bits), kept);
    __m512i places = _mm512_maskz_compress_epi8(starts, byte_places()), size = _mm512_set1_epi32((int)out->size);
    int start_count = __builtin_popcountll(starts);
    _mm512_storeu_si512(out->starts, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)), size));
    if (start_count > 16)
        _mm512_storeu_si512(out->starts + 16,
                            _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_extracti32x4_epi32(places, 1)), size));
    out->starts += start_count;
    out->size += (size_t)__builtin_popcountll(kept);
}

/* Returns where in the next window its first symbol starts, in every byte. */
static inline __m512i compress_window(const ny_fsst_index *index, const uint8_t *bytes, size_t left, uint64_t breaks,
                                      __m512i entry, output *out) {
    __builtin_prefetch(bytes + AHEAD_BYTES);
    size_t taken = NY_MIN(left, WINDOW_BYTES);
    __m512i text = _mm512_maskz_loadu_epi8(first_bits(left), bytes);
    matches found = longest_matches(index, text, breaks);
    __m512i places = follow_chain(_mm512_maskz_mov_epi8(first_bits(taken), found.sizes), entry);

    __m512i codes = _mm512_permutexvar_epi8(places, found.codes), firsts = _mm512_permutexvar_epi8(places, text);
    uint64_t used = _mm512_cmplt_epu8_mask(places, splat((int)taken));
    uint64_t escapes = _mm512_mask_cmpeq_epi8_mask(used, codes, splat(NY_FSST_ESCAPE));
    uint64_t starts = used & _mm512_movepi8_mask(_mm512_permutexvar_epi8(places, _mm512_movm_epi8(breaks)));
    put_codes(out, _mm512_castsi512_si256(codes), _mm512_castsi512_si256(firsts), (uint32_t)used, (uint32_t)escapes,
              (uint32_t)starts);
    if (used >> 32)
        put_codes(out, _mm512_extracti64x4_epi64(codes, 1), _mm512_extracti64x4_epi64(firsts, 1),
                  (uint32_t)(used >> 32), (uint32_t)(escapes >> 32), (uint32_t)(starts >> 32));
    return _mm512_sub_epi8(_mm512_permutexvar_epi8(splat(63), places), splat(WINDOW_BYTES));
}

void ny_fsst_compress_avx512(const ny_fsst_encoder *encoder, const uint8_t *text, const uint32_t *offsets,
                             uint32_t count, uint8_t *codes, uint32_t *ends) {
    const ny_fsst_index *index = ny_fsst_index_of(encoder);
    if (!index || count > NY_BLOCK_ROWS) {
        ny_fsst_compress(encoder, text, offsets, count, codes, ends);
        return;
    }
    size_t text_bytes = offsets[count];
    uint8_t *breaks = ny_alloc_zeroed(text_bytes / 8 + 2 * sizeof(uint64_t));
    for (size_t row = 0; row <= count; row++) breaks[offsets[row] / 8] |= (uint8_t)(1U << offsets[row] % 8);

    uint32_t starts[NY_BLOCK_ROWS + 32] = {0};
    output out = {codes, 0, starts};
    __m512i entry = _mm512_setzero_si512();
    for (size_t at = 0; at < text_bytes; at += WINDOW_BYTES) {
        uint64_t near_breaks;
        memcpy(&near_breaks, breaks + at / 8, sizeof near_breaks);
        entry = compress_window(index, text + at, text_bytes - at, near_breaks, entry, &out);
    }
    *out.starts = (uint32_t)out.size;
    for (size_t row = 0, next = 0; row < count; row++) ends[row] = starts[next += offsets[row + 1] > offsets[row]];
    free(breaks);
}
#endif
