/* XXH3 takes its form from the flags of the file that includes it. All forms give the same hashes. Private to this
 * folder. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash_parts.h"

uint64_t ny_checksum_avx2(ny_slice bytes, uint64_t seed);
uint64_t ny_hash_parts_avx2(const ny_slice *parts, size_t part_count);

static inline uint64_t hash_parts(const ny_slice *parts, size_t part_count) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < part_count; i++) XXH3_64bits_update(&state, parts[i].data, parts[i].size);
    return XXH3_64bits_digest(&state);
}
