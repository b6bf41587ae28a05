/* What the files that are built for AVX-512 share. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

static inline __m512i load(const void *from) {
    return _mm512_loadu_si512(from);
}

static inline uint64_t first_bits(size_t count) {
    return _bzhi_u64(UINT64_MAX, count < 64 ? (unsigned)count : 64);
}

/* The bytes 0 to 63. */
static inline __m512i byte_places(void) {
    const uint64_t eight = 0x0706050403020100U, step = 0x0808080808080808U;
    return _mm512_add_epi64(
        _mm512_set1_epi64((long long)eight),
        _mm512_mullo_epi64(_mm512_set1_epi64((long long)step), _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7)));
}

/* Each of `bytes` in a table of 256. `is_high` has their top bits. */
static inline __m512i look_up(const uint8_t *table, __m512i bytes, __mmask64 is_high) {
    return _mm512_mask_blend_epi8(is_high, _mm512_permutex2var_epi8(load(table), bytes, load(table + 64)),
                                  _mm512_permutex2var_epi8(load(table + 128), bytes, load(table + 192)));
}
