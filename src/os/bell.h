/* A count that threads of the real machine can sleep on, for a limited time and without a lock. All zeros is ready. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

enum { NY_BELLS_JOINED_MAX = 32 };

typedef struct ny_bell {
    atomic_uint rings, sleepers;
    unsigned place; /* Among those that it is joined to. */
    atomic_uint calls,
        unrung; /* Of the first of them: what all their sleepers sleep on, and a bit for each that is due. */
} ny_bell;

/* Before their first use. Joined bells that ring in one burst (burst.h) wake their sleepers with one system call. */
void ny_bells_join(ny_bell *bells, unsigned count);

void ny_bell_ring(ny_bell *bell);             /* Wakes all who sleep on it. */
void ny_bell_ring_with_others(ny_bell *bell); /* The same, but in a burst at its end, which the bell outlives. */
static inline unsigned ny_bell_rings(const ny_bell *bell) {
    return atomic_load(&bell->rings);
}
/* Sleeps unless the count differs from `seen`, until it does or the time is up. May return for no reason. */
void ny_bell_await(ny_bell *bell, unsigned seen, uint64_t micros);
