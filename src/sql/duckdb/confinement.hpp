/* The state behind confinement.h. */
#pragma once

#include "sql/duckdb/meter.hpp"
#include "sql/duckdb/state.hpp"

#include <thread>

extern "C" {
#include "sql/duckdb/confinement.h"
}

namespace nyala {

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
    void Seal();    /* Once DuckDB has started. */
    void Restore(); /* The session's definitions, after that. */
    Change Vet(const SQLStatement &statement, const ny_result &result) const; /* Throws unless it may run. */
    void Remember(const Change &change, const ny_result &result);             /* Once it has run. */

    /* turn.cpp */
    void CountUse(DBConfig &config);
    void BeginTurn();
    void CheckLength(const string &sql) const; /* Throws if it is too long to plan. */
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
    void Report();

    vector<Definition> definitions;
    std::vector<std::thread> helpers;
    std::atomic<bool> helpers_run{false};
    std::chrono::steady_clock::time_point helpers_due, report_due;
    int64_t reported_bytes = 0;
};

} // namespace nyala
