#include "runtime/budget.h"

ny_code ny_budget_admit(ny_budget *budget, size_t bytes, ny_status *status) {
    size_t used = atomic_load(&budget->used_bytes);
    do {
        if (used != 0 && (used > budget->limit_bytes || bytes > budget->limit_bytes - used))
            return ny_fail(status, NY_SERVICE_UNAVAILABLE, "%s: %zu of %zu bytes are in use, and %zu more do not fit",
                           budget->name, used, budget->limit_bytes, bytes);
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + bytes));
    return NY_OK;
}
