/* Built with -mavx2 on x86-64. */
#include "base/hash_forms.h"

uint64_t ny_checksum_avx2(ny_slice bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

uint64_t ny_hash_parts_avx2(const ny_slice *parts, size_t part_count) {
    return hash_parts(parts, part_count);
}
