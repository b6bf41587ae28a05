/* Counts what the threads of one turn allocate, and refuses what is too much. DuckDB's own limit covers only the
 * operators that can spill, so a long string or list would otherwise have none. */
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace nyala {

struct Meter {
    std::atomic<int64_t> used_bytes{0}, peak_bytes{0};
    int64_t limit_bytes = 0;
    std::atomic<uint64_t> spilled_bytes{0};
};

/* While one lives, this thread's allocations count against the meter, unless that is NULL. */
class Metered {
  public:
    explicit Metered(Meter *meter);
    Metered(const Metered &) = delete;
    Metered &operator=(const Metered &) = delete;
    ~Metered();

    static Meter *Current() {
        return current;
    }
    /* These need a current meter. */
    static bool HasRoomFor(size_t bytes);
    static bool Tolerates(size_t bytes); /* The same, for callers that may be unable to fail. */
    static void Add(size_t bytes);
    static void Subtract(size_t bytes);

  private:
    static void Count(int64_t bytes);
    static void Settle();

    static inline thread_local Meter *current = nullptr;
    static inline thread_local int64_t unsettled_bytes = 0;
    Meter *outer;
};

} // namespace nyala
