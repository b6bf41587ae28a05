#include "runtime/clock.h"

ny_timestamp ny_clock_now(ny_clock *clock) {
    ny_timestamp wall = ny_timestamp_from_micros(ny_os_wall_micros(clock->os));
    ny_timestamp latest = atomic_load(&clock->latest), next = 0;
    do next = NY_MAX(wall, latest + 1);
    while (!atomic_compare_exchange_weak(&clock->latest, &latest, next));
    return next;
}

void ny_clock_observe(ny_clock *clock, ny_timestamp timestamp) {
    ny_timestamp latest = atomic_load(&clock->latest);
    while (latest < timestamp && !atomic_compare_exchange_weak(&clock->latest, &latest, timestamp)) continue;
}
