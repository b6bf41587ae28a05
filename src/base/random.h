/* A seeded generator (SplitMix64): one seed, one sequence. Not for secrets. */
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t state;
} ny_random;

static inline ny_random ny_random_seeded(uint64_t seed) {
    return (ny_random){seed * 0xd1342543de82ef95U};
}
static inline uint64_t ny_random_next(ny_random *random) {
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}
static inline uint32_t ny_random_below(ny_random *random, uint32_t bound) {
    return (uint32_t)((ny_random_next(random) >> 32) * bound >> 32);
}
