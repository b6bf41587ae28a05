/* How one memory limit is shared out. */
#pragma once

#include "os/os.h"

#define NY_MEMORY_LIMIT_MIN NY_MIB

typedef struct {
    size_t limit_bytes;
    size_t memtable_bytes;  /* Unflushed rows, deaths and patches of all tablets. */
    size_t in_flight_bytes; /* Batches between admission and apply. */
    size_t cache_bytes;
    size_t query_bytes;   /* A server gives half to scanners, and has the other half for the next two. */
    size_t waiting_bytes; /* Writes that wait for admission. */
    size_t rpc_bytes;     /* Requests that are arriving or being decoded; and again, replies that are not yet sent. */
    size_t request_bytes; /* The largest request. */
    unsigned job_count;   /* Flushes and merges at a time, each of which may take twice... */
    size_t rowset_bytes;  /* ...this much. */
    size_t flush_bytes;   /* A tablet that holds this much is flushed. */
    size_t log_bytes;     /* Tablets that keep the log larger than this are flushed. */
    size_t log_segment_bytes;
} ny_memory_plan;

size_t ny_memory_limit(ny_os *os, size_t given_bytes); /* For 0, a share of the machine's memory. */
ny_memory_plan ny_memory_plan_for(size_t limit_bytes, unsigned core_count);
/* The cache also gets what scanners can spare of their share: nearly all when there are none, nothing once they use
 * half. */
size_t ny_memory_cache_bytes(const ny_memory_plan *plan, size_t scanner_bytes);
/* How large the log may grow for a member that lags, by the size of its entries: each takes memory in the index. */
uint64_t ny_memory_kept_log_bytes(const ny_memory_plan *plan, uint64_t entry_bytes);
/* Bounds how much freed memory the allocator keeps, for the whole process. A generous limit makes it keep more than
 * it would by default, which saves page faults. */
void ny_memory_tune_allocator(const ny_memory_plan *plan);
/* Hands freed memory back to the system if the allocator keeps more than the plan leaves for that. */
void ny_memory_trim(const ny_memory_plan *plan);
