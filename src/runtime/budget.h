/* Counts the memory held for one purpose. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"

typedef struct {
    const char *name;
    size_t limit_bytes;
    atomic_size_t used_bytes;
} ny_budget;

/* Takes `bytes` or fails with NY_SERVICE_UNAVAILABLE. An idle budget admits any size, which otherwise could never run.
 */
NY_MUST_USE ny_code ny_budget_admit(ny_budget *budget, size_t bytes, ny_status *status);

/* Counts memory of work that is already admitted, and so is never refused. */
static inline void ny_budget_charge(ny_budget *budget, size_t bytes) {
    atomic_fetch_add_explicit(&budget->used_bytes, bytes, memory_order_relaxed);
}
static inline void ny_budget_release(ny_budget *budget, size_t bytes) {
    atomic_fetch_sub_explicit(&budget->used_bytes, bytes, memory_order_relaxed);
}
