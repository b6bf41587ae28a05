#include "base/hash.h"

#include "base/hash_forms.h"

enum { SHORT_BYTES_MAX = 240 }; /* XXH3 uses no vectors for these. */

static bool has_avx2(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2");
#else
    return false;
#endif
}

uint64_t ny_hash(ny_slice bytes) {
    return bytes.size > SHORT_BYTES_MAX ? ny_checksum(bytes, 0) : XXH3_64bits(bytes.data, bytes.size);
}

uint64_t ny_checksum(ny_slice bytes, uint64_t seed) {
    if (bytes.size > SHORT_BYTES_MAX && has_avx2()) return ny_checksum_avx2(bytes, seed);
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

uint64_t ny_hash_parts(const ny_slice *parts, size_t part_count) {
    return has_avx2() ? ny_hash_parts_avx2(parts, part_count) : hash_parts(parts, part_count);
}
