#include "os/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void ny_bell_ring(ny_bell *bell) {
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers) > 0) (void)syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void ny_bell_await(ny_bell *bell, unsigned seen, uint64_t micros) {
    struct timespec limit = {(time_t)(micros / 1000000), (long)(micros % 1000000 * 1000)};
    atomic_fetch_add(&bell->sleepers, 1);
    if (ny_bell_rings(bell) == seen) (void)syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, seen, &limit);
    atomic_fetch_sub(&bell->sleepers, 1);
}
