/* A count that threads of the real machine can sleep on, for a limited time and without a lock. All zeros is ready. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

typedef struct {
    atomic_uint rings, sleepers;
} ny_bell;

void ny_bell_ring(ny_bell *bell); /* Wakes all who sleep on it. */
static inline unsigned ny_bell_rings(const ny_bell *bell) {
    return atomic_load(&bell->rings);
}
/* Sleeps unless the count differs from `seen`, until it does or the time is up. May return for no reason. */
void ny_bell_await(ny_bell *bell, unsigned seen, uint64_t micros);
