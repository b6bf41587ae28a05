#include "sql/duckdb/meter.hpp"

#include <cstdlib>
#include <exception>
#include <utility>

namespace nyala {

/* Small changes gather in each thread, so that threads seldom contend for the meter. */
constexpr int64_t UNSETTLED_BYTES_MAX = 64 << 10;

Metered::Metered(Meter *meter) : outer(current) {
    Settle();
    current = meter;
}

Metered::~Metered() {
    Settle();
    current = outer;
}

void Metered::Settle() {
    int64_t bytes = std::exchange(unsettled_bytes, 0);
    if (bytes == 0) return;
    int64_t used = current->used_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    if (used > current->peak_bytes.load(std::memory_order_relaxed))
        current->peak_bytes.store(used, std::memory_order_relaxed);
}

void Metered::Count(int64_t bytes) {
    unsettled_bytes += bytes;
    if (std::abs(unsettled_bytes) > UNSETTLED_BYTES_MAX) Settle();
}

bool Metered::HasRoomFor(size_t bytes) {
    int64_t room = current->limit_bytes - current->used_bytes.load(std::memory_order_relaxed);
    return room >= 0 && bytes <= static_cast<size_t>(room);
}

/* Destructors and the handling of errors need small pieces, and cannot fail. So a query that small pieces take over its
 * limit is left to stop at its next step. Only a thread that goes on growing far beyond the limit is refused one. */
bool Metered::Tolerates(size_t bytes) {
    constexpr size_t LARGE_BYTES = 256 << 10;
    if (bytes >= LARGE_BYTES) return HasRoomFor(bytes) || std::uncaught_exceptions() > 0;
    if (unsettled_bytes + static_cast<int64_t>(bytes) <= UNSETTLED_BYTES_MAX) return true;
    if (current->used_bytes <= current->limit_bytes / 4 * 5 || std::uncaught_exceptions() > 0) return true;
    Settle(); /* Which leaves the handler some room. */
    return false;
}

void Metered::Add(size_t bytes) {
    Count(static_cast<int64_t>(bytes));
}

void Metered::Subtract(size_t bytes) {
    Count(-static_cast<int64_t>(bytes));
}

} // namespace nyala
