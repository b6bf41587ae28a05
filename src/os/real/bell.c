/* A ringer counts its ring, and then calls if it sees a sleeper. A sleeper shows itself, reads the number of calls, and
 * sleeps on that only if it then sees no new ring. So either it sees the ring, or the call comes after what it read. */
#include "os/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/burst.h"

enum { NANOS_PER_SECOND = 1000000000 };

void ny_bells_join(ny_bell *bells, unsigned count) {
    NY_ASSERT(count <= NY_BELLS_JOINED_MAX);
    for (unsigned i = 0; i < count; i++) bells[i].place = i;
}

static void call(ny_bell *first, unsigned bells) {
    atomic_fetch_add(&first->calls, 1);
    (void)syscall(SYS_futex, &first->calls, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, bells);
}

void ny_bell_ring(ny_bell *bell) {
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers) > 0) call(bell - bell->place, 1U << bell->place);
}

static void call_unrung(void *context) {
    ny_bell *first = context;
    call(first, atomic_exchange(&first->unrung, 0));
}

void ny_bell_ring_with_others(ny_bell *bell) {
    if (!ny_burst_has_room()) {
        ny_bell_ring(bell);
        return;
    }
    ny_bell *first = bell - bell->place;
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers) > 0 && atomic_fetch_or(&first->unrung, 1U << bell->place) == 0)
        ny_burst_put_off(call_unrung, first);
}

static struct timespec time_after(uint64_t micros) {
    struct timespec now;
    NY_ASSERT(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    uint64_t nanos = (uint64_t)now.tv_nsec + micros * 1000;
    return (struct timespec){now.tv_sec + (time_t)(nanos / NANOS_PER_SECOND), (long)(nanos % NANOS_PER_SECOND)};
}

void ny_bell_await(ny_bell *bell, unsigned seen, uint64_t micros) {
    if (ny_bell_rings(bell) != seen) return;
    ny_bell *first = bell - bell->place;
    struct timespec limit = time_after(micros);
    atomic_fetch_add(&bell->sleepers, 1);
    unsigned calls = atomic_load(&first->calls);
    if (ny_bell_rings(bell) == seen)
        (void)syscall(SYS_futex, &first->calls, FUTEX_WAIT_BITSET_PRIVATE, calls, &limit, NULL, 1U << bell->place);
    atomic_fetch_sub(&bell->sleepers, 1);
}
