/* The state behind confinement.h. */
#pragma once

#include "sql/duckdb/state.hpp"

#include <thread>

extern "C" {
#include "sql/duckdb/confinement.h"
}

namespace nyala {

/* turn.cpp. Counts what the threads of one turn allocate, and refuses what is too much. DuckDB's own limit covers only
 * the operators that can spill, so a long string or list would otherwise have none. */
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

  private:
    Meter *outer;
};

/* The planner copies each constant that it works out to where no meter sees it. So while one of these lives, what this
 * thread frees in large pieces stays counted. */
struct Folding {
    Folding();
    Folding(const Folding &) = delete;
    Folding &operator=(const Folding &) = delete;
    ~Folding();
};

/* sandbox.cpp. A statement that gave the session something lasting. */
struct Definition {
    string key, sql, database;
};

/* What a statement would do to those. */
struct Change {
    string key; /* Empty if nothing. */
    bool drops = false, keeps_existing = false;
};

class Confinement {
  public:
    Confinement(ny_engine &confined, const ny_confinement &given) : engine(confined), options(given) {
    }

    /* sandbox.cpp */
    void Configure(DBConfig &config);
    void Seal(); /* Once DuckDB has started. */
    Change Vet(const SQLStatement &statement, const ny_result &result) const; /* Throws unless it may run. */
    void Remember(const Change &change, const ny_result &result);             /* Once it has run. */

    /* turn.cpp */
    void CountUse(DBConfig &config);
    void BeginTurn();
    void CheckLength(const string &sql) const; /* Parsing and planning take memory that no meter sees. */
    unique_ptr<QueryResult> Submit(unique_ptr<SQLStatement> statement, const QueryParameters &parameters);
    void Attend(); /* Between the steps of a query. */
    void StopHelpers();
    void EndTurn();

    ny_engine &engine;
    const ny_confinement options;
    Meter meter;
    bool has_turn = false;
    std::mutex context_lock; /* Keeps an interrupt away from a DuckDB that is closing. */

  private:
    void Restore();
    void Report();

    vector<Definition> definitions;
    std::vector<std::thread> helpers;
    std::atomic<bool> helpers_run{false};
    std::chrono::steady_clock::time_point helpers_due, report_due;
    int64_t reported_bytes = 0;
};

} // namespace nyala
