#include "node/memory.h"

#include <malloc.h>

static size_t clamp(size_t value, size_t low, size_t high) {
    return NY_MAX(low, NY_MIN(value, high));
}

size_t ny_memory_limit(ny_os *os, size_t given_bytes) {
    return given_bytes ? given_bytes : NY_MAX(ny_os_memory_bytes(os) / 5 * 3, NY_MEMORY_LIMIT_MIN);
}

ny_memory_plan ny_memory_plan_for(size_t limit_bytes, unsigned core_count) {
    size_t program_bytes = NY_MIN(limit_bytes / 4, 64 * NY_MIB); /* Code, stacks and the query engine at rest. */
    size_t percent = (limit_bytes - program_bytes) / 100;
    ny_memory_plan plan = {
        .limit_bytes = limit_bytes,
        .memtable_bytes = NY_MIN(25 * percent, 1024 * NY_MIB),
        .in_flight_bytes = NY_MIN(4 * percent, 64 * NY_MIB),
        .rowset_bytes = NY_MIN(4 * percent, 64 * NY_MIB),
    };
    plan.job_count = (unsigned)clamp(16 * percent / (2 * plan.rowset_bytes), 2, NY_MAX(core_count, 2));
    /* Writes just under this size are flushed, and await applying, two at a time: a follower then holds 15 times it. */
    plan.flush_bytes = NY_MIN(plan.memtable_bytes / 4, 64 * NY_MIB);
    plan.log_bytes = 2 * plan.memtable_bytes;
    plan.log_segment_bytes = NY_MIN(limit_bytes / 16, 32 * NY_MIB);

    /* A tenth is left for what the allocator holds beyond what was asked of it. */
    size_t rest = 90 * percent - plan.memtable_bytes - plan.in_flight_bytes - 2 * plan.rowset_bytes * plan.job_count;
    plan.cache_bytes = rest / 3;
    plan.query_bytes = rest - plan.cache_bytes;

    /* A server runs no query engine. A tenth of what that spares is left for packets between servers. */
    size_t network_percent = (plan.query_bytes + program_bytes) / 2 / 100;
    plan.waiting_bytes = NY_MIN(40 * network_percent, 256 * NY_MIB);
    plan.rpc_bytes = clamp(25 * network_percent, 2 * NY_MIB, 256 * NY_MIB);
    /* A write is held several times over on its way, as are its neighbours: up to 11 times its size in all. Kudu's
     * clients send up to 7 MiB by default. */
    plan.request_bytes = NY_MAX(limit_bytes / 16, 8 * NY_MIB);
    return plan;
}

size_t ny_memory_cache_bytes(const ny_memory_plan *plan, size_t scanner_bytes) {
    enum { STEP_COUNT = 16 }; /* So that the limit does not move with every scan. */
    size_t step_bytes = plan->query_bytes / 2 / STEP_COUNT;
    size_t kept_steps = NY_MIN(2 * scanner_bytes / step_bytes + 1, STEP_COUNT);
    return plan->cache_bytes + (STEP_COUNT - kept_steps) * step_bytes;
}

uint64_t ny_memory_kept_log_bytes(const ny_memory_plan *plan, uint64_t entry_bytes) {
    enum { LARGE_ENTRY_BYTES = 8 << 10 };
    if (entry_bytes < LARGE_ENTRY_BYTES) return plan->log_bytes;
    return NY_MIN(16 * (uint64_t)plan->log_bytes, 4096 * (uint64_t)NY_MIB);
}

void ny_memory_tune_allocator(const ny_memory_plan *plan) {
#ifdef __GLIBC__
    /* Where another allocator stands in, as under ASan, glibc's is not yet set up, and two threads must not race to. */
    (void)mallinfo2();
    /* Every arena keeps free memory of its own, and blocks below the threshold leave holes. */
    mallopt(M_ARENA_MAX, (int)clamp(plan->limit_bytes / (256 * NY_MIB), 1, 256));
    mallopt(M_MMAP_THRESHOLD, (int)clamp(plan->limit_bytes / 256, 128 * NY_KIB, 32 * NY_MIB));
    mallopt(M_TRIM_THRESHOLD, (int)clamp(plan->limit_bytes / 64, 128 * NY_KIB, 256 * NY_MIB));
#else
    (void)plan;
#endif
}

void ny_memory_trim(const ny_memory_plan *plan) {
#ifdef __GLIBC__
    enum { HEAP_BYTES = 64 << 20 };
    struct mallinfo2 heap = mallinfo2();
    if (heap.fordblks > plan->limit_bytes / 16) malloc_trim(0);
    /* A thread's arena unmaps each heap that falls empty, whatever the threshold, unless it is to keep this much spare.
     * An idle process is not told to, since the kernel may back the spare with huge pages. */
    if (plan->limit_bytes / 64 >= HEAP_BYTES && heap.arena >= HEAP_BYTES) mallopt(M_TOP_PAD, HEAP_BYTES);
#else
    (void)plan;
#endif
}
