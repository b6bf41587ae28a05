/* MurmurHash2 64A, by which Kudu's clients choose a row's hash bucket. */
#pragma once

#include "base/bytes.h"

static inline uint64_t ny_murmur_hash(ny_slice bytes, uint64_t seed) {
    const uint64_t multiplier = 0xc6a4a7935bd1e995U;
    uint64_t hash = seed ^ bytes.size * multiplier;
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + at, sizeof word);
        word *= multiplier;
        hash = (hash ^ (word ^ word >> 47) * multiplier) * multiplier;
    }
    if (at < bytes.size) {
        for (size_t i = 0; at + i < bytes.size; i++) hash ^= (uint64_t)bytes.data[at + i] << 8 * i;
        hash *= multiplier;
    }
    hash = (hash ^ hash >> 47) * multiplier;
    return hash ^ hash >> 47;
}
