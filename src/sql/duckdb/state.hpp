/* What lies behind engine.h's handles. */
#pragma once

#include "sql/duckdb/adapter.hpp"

#include <chrono>
#include <deque>

#include "duckdb/common/arrow/arrow_wrapper.hpp"
#include "duckdb/main/connection.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb/main/query_result_stream.hpp"

namespace nyala {

struct Batch final : ResultUnit {
    Batch(idx_t rows, idx_t size_bytes, std::vector<ResultCells> cells)
        : ResultUnit(rows, size_bytes), columns(std::move(cells)) {
    }
    std::vector<ResultCells> columns;
};

using Arguments = identifier_map_t<BoundParameterData>;
class Confinement;

} // namespace nyala

struct ny_engine {
    explicit ny_engine(ny_client *client) : tables(client) {
    }

    nyala::Tables tables;
    std::shared_ptr<nyala::Confinement> confinement; /* Or NULL. */
    duckdb::unique_ptr<duckdb::DuckDB> database;
    duckdb::unique_ptr<duckdb::Connection> connection;
    std::atomic<duckdb::ClientContext *> context{nullptr}; /* Set once the connection is ready. */
    std::atomic<bool> interrupted{false};
    std::string database_name = NY_DEFAULT_DATABASE;
    bool has_new_database = false; /* These two wait for the next statement. */
    size_t next_memory_bytes = 0;
    ny_progress_handler *progress = nullptr;
    void *progress_context = nullptr;
    std::chrono::steady_clock::time_point progress_due;
    ny_sql_fault fault = NY_FAULT_OTHER;
    uint64_t failure_count = 0;
};

struct ny_result {
    explicit ny_result(ny_engine &owner) : engine(owner) {
    }
    /* Closing a stream waits for its running tasks, which may have no end of their own. */
    ~ny_result() {
        if (stream && stream->IsOpen()) engine.context.load()->Interrupt();
    }

    ny_engine &engine;
    std::string sql;
    nyala::Arguments arguments;
    ny_timestamp snapshot = 0;
    bool is_arrow = false, has_rows = false, quotes_rewritten_sql = false;
    unsigned reruns_left = 2; /* None once rows have been handed over. */

    duckdb::unique_ptr<duckdb::ResultStreamBase> stream; /* A query's rows. */
    std::deque<duckdb::unique_ptr<nyala::Batch>> kept;   /* Those of other statements, which finish first. */
    std::deque<duckdb::unique_ptr<duckdb::ArrowArrayWrapper>> kept_arrays;

    duckdb::vector<duckdb::LogicalType> types;
    std::list<std::string> names;
    std::vector<ny_result_column> columns;
    std::map<uint32_t, ny_result_column> parameters; /* Of a description, by number. */
    duckdb::unique_ptr<nyala::Batch> batch;
    std::vector<ny_vector> vectors;
};

namespace nyala {

/* engine.cpp */
void BeginStatement(ny_engine &engine, ny_timestamp snapshot); /* Opens DuckDB if need be. */
void UseDatabase(ny_engine &engine, const string &name);
ny_code ReportFailure(ny_result &result, const std::exception &exception, ny_status *status);

/* result.cpp */
ny_result_column DescribeColumn(ny_result &result, const string &name, const LogicalType &type);
void DescribeColumns(ny_result &result, const vector<Identifier> &names, const vector<LogicalType> &types,
                     const StatementProperties &properties);
void Start(ny_result &result);

/* parameters.cpp */
unique_ptr<SQLStatement> ParseOne(ny_result &result);
/* Sets the result's arguments to those of `given` that its statement uses; if `typed_only`, not to the untyped. */
void TakeArguments(ny_result &result, ny_parameters given, bool typed_only);
void Describe(ny_result &result); /* Binds the statement, and does not run it. */

} // namespace nyala
