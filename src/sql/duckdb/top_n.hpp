/* ORDER BY with LIMIT: the worst value that DuckDB still keeps tells a scan which rows are not worth reading. */
#pragma once

#include <deque>

#include "sql/duckdb/adapter.hpp"

#include "duckdb/planner/filter/table_filter_functions.hpp"

namespace nyala {

struct TopNBound {
    /* Takes the expression if it is such a bound on the bare column, and it has none yet. */
    void Adopt(const ny_column &tested, const Expression &expression);
    bool WantsHighest() const;

    const ny_column *column = nullptr;
    shared_ptr<DynamicFilterData> state; /* NULL if there is none. */
};

/* One reader's copies of the bound. It outlives the reader, which borrows them all. */
class TopNFollower {
  public:
    void BeforeChunk(const TopNBound &bound, ny_table_reader &reader);

  private:
    struct Copy {
        Value value;
        ny_predicate predicate;
    };
    std::deque<Copy> copies;
    uint64_t chunks = 0, next_look = 0;
};

} // namespace nyala
