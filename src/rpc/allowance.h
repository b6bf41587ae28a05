/* How connections share a budget, so that a few greedy ones cannot shut out the rest. */
#pragma once

#include "runtime/budget.h"

/* The greedy leave the last quarter to others. Threads that race may overshoot by one request each. */
static inline bool ny_allowance_take(ny_budget *budget, size_t bytes, bool greedy) {
    size_t limit_bytes = budget->limit_bytes - (greedy ? budget->limit_bytes / 4 : 0);
    if (atomic_load_explicit(&budget->used_bytes, memory_order_relaxed) + bytes > limit_bytes) return false;
    ny_budget_charge(budget, bytes);
    return true;
}

/* Then connections that dawdle lose what they hold. */
static inline bool ny_allowance_is_scarce(ny_budget *budget) {
    return atomic_load_explicit(&budget->used_bytes, memory_order_relaxed) > budget->limit_bytes / 2;
}
