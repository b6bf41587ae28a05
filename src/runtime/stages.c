#include "runtime/stages.h"

#include <inttypes.h>
#include <time.h>

const char *ny_stage_name(ny_stage stage) {
    static const char *const names[NY_STAGE_COUNT] = {"receive", "prepare",     "queue",       "decode", "admission",
                                                      "log",     "replication", "apply queue", "apply",  "handle"};
    return names[stage];
}

void ny_stage_times_put_lines(ny_buffer *out, const ny_stage_times *times, int64_t start_wall_micros) {
    int64_t wall_micros = NY_MAX(start_wall_micros, 0);
    for (ny_stage stage = 0; stage < NY_STAGE_COUNT; stage++) {
        if (!(times->passed >> stage & 1)) continue;
        wall_micros += times->micros[stage];
        struct tm parts = {0};
        (void)gmtime_r(&(time_t){wall_micros / 1000000}, &parts);
        ny_put_format(out, "%02d%02d %02d:%02d:%02d.%06" PRId64 " (+%6" PRIu32 "us) nyala] %s\n", parts.tm_mon + 1,
                      parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, wall_micros % 1000000,
                      times->micros[stage], ny_stage_name(stage));
    }
}

void ny_stage_times_put_list(ny_buffer *out, const ny_stage_times *times) {
    const char *separator = "";
    for (ny_stage stage = 0; stage < NY_STAGE_COUNT; stage++) {
        if (!(times->passed >> stage & 1)) continue;
        ny_put_format(out, "%s%s %.3f ms", separator, ny_stage_name(stage), times->micros[stage] / 1000.0);
        separator = ", ";
    }
}

/* With one writer, a load and a store will do, and they cost less than an atomic addition. */
void ny_stage_clock_end(ny_stage_clock *clock, ny_stage stage, uint64_t at_micros) {
    at_micros = NY_MAX(at_micros, clock->last_micros);
    uint64_t sum = atomic_load_explicit(&clock->micros[stage], memory_order_relaxed) + (at_micros - clock->last_micros);
    uint32_t passed = atomic_load_explicit(&clock->passed, memory_order_relaxed);
    atomic_store_explicit(&clock->micros[stage], (uint32_t)NY_MIN(sum, UINT32_MAX), memory_order_relaxed);
    atomic_store_explicit(&clock->passed, passed | 1U << stage, memory_order_relaxed);
    clock->last_micros = at_micros;
}

ny_stage_times ny_stage_clock_read(const ny_stage_clock *clock) {
    ny_stage_times times = {.passed = atomic_load_explicit(&clock->passed, memory_order_relaxed)};
    for (ny_stage stage = 0; stage < NY_STAGE_COUNT; stage++)
        times.micros[stage] = atomic_load_explicit(&clock->micros[stage], memory_order_relaxed);
    return times;
}
