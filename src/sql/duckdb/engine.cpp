/* engine.h: opens DuckDB, drives statements, and turns exceptions into statuses. */
#include "sql/duckdb/adapter.hpp"

#include <chrono>
#include <deque>

#include "duckdb/catalog/catalog_search_path.hpp"
#include "duckdb/main/client_data.hpp"
#include "duckdb/main/connection.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/query_result_stream.hpp"
#include "duckdb/main/retained_result_collection.hpp"
#include "duckdb_static_extension.h"

extern "C" {
int32_t duckdb_extension_core_functions_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_icu_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_json_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_parquet_describe(duckdb_extension_descriptor *);
}

using namespace nyala;

namespace nyala {

struct Batch final : ResultUnit {
    Batch(idx_t rows, idx_t size_bytes, std::vector<ResultCells> cells)
        : ResultUnit(rows, size_bytes), columns(std::move(cells)) {
    }
    std::vector<ResultCells> columns;
};

/* DuckDB's workers must copy what they produce. With this they copy it into Nyala's layout, and only once. */
struct BatchFormat final : ResultFormatBase<BatchFormat> {
    using T = Batch;
    using GlobalState = ResultFormatGlobalState;
    static constexpr const char *NAME = "nyala";
    struct Pending final : ResultFormatLocalState {
        duckdb::unique_ptr<ResultUnit> batch;
    };

    const char *Name() const override {
        return NAME;
    }
    duckdb::unique_ptr<ResultFormatGlobalState> InitGlobal(const ResultFormatContext &) override {
        return make_uniq<ResultFormatGlobalState>();
    }
    duckdb::unique_ptr<ResultFormatLocalState> InitLocal(ResultFormatGlobalState &) override {
        return make_uniq<Pending>();
    }
    void AppendToUnit(ResultFormatGlobalState &, ResultFormatLocalState &local, DataChunk &chunk) override {
        if (chunk.size() == 0) return;
        std::vector<ResultCells> columns;
        columns.reserve(chunk.ColumnCount());
        idx_t size_bytes = 0;
        for (const Vector &column : chunk.data) size_bytes += columns.emplace_back(column, chunk.size()).SizeBytes();
        local.Cast<Pending>().batch = make_uniq<Batch>(chunk.size(), size_bytes, std::move(columns));
    }
    bool IsUnitFinished(ResultFormatLocalState &local) override {
        return local.Cast<Pending>().batch != nullptr;
    }
    duckdb::unique_ptr<ResultUnit> FinishUnit(ResultFormatGlobalState &, ResultFormatLocalState &local) override {
        return std::move(local.Cast<Pending>().batch);
    }
    static duckdb::unique_ptr<Batch> UnpackUnit(duckdb::unique_ptr<ResultUnit> unit) {
        return unique_ptr_cast<ResultUnit, Batch>(std::move(unit));
    }
};

} // namespace nyala

struct ny_engine {
    explicit ny_engine(ny_client *client) : tables(client) {
    }

    Tables tables;
    duckdb::unique_ptr<DuckDB> database;
    duckdb::unique_ptr<Connection> connection;
    std::atomic<ClientContext *> context{nullptr}; /* Set once the connection is ready. */
    std::atomic<bool> interrupted{false};
    string next_database = NY_DEFAULT_DATABASE; /* These two wait for the next statement; empty or 0 when done. */
    size_t next_memory_bytes = 0;
    ny_progress_handler *progress = nullptr;
    void *progress_context = nullptr;
    std::chrono::steady_clock::time_point progress_due;
};

struct ny_result {
    explicit ny_result(ny_engine &owner) : engine(owner) {
    }

    ny_engine &engine;
    duckdb::unique_ptr<QueryResultStream<BatchFormat>> stream; /* A query's rows. */
    std::deque<duckdb::unique_ptr<Batch>> kept;                /* Those of other statements, which finish first. */
    bool has_rows = false, quotes_rewritten_sql = false;
    string sql;
    ny_timestamp snapshot = 0;
    unsigned reruns_left = 2; /* None once rows have been handed over. */
    std::list<string> names;
    std::vector<ny_result_column> columns;
    duckdb::unique_ptr<Batch> batch;
    std::vector<ny_vector> vectors;
};

namespace {

ny_code CodeFor(ExceptionType type) {
    switch (type) {
    case ExceptionType::INTERRUPT: return NY_ABORTED;
    case ExceptionType::IO: return NY_IO_ERROR;
    case ExceptionType::NOT_IMPLEMENTED: return NY_NOT_SUPPORTED;
    case ExceptionType::OUT_OF_MEMORY:
    case ExceptionType::FATAL:
    case ExceptionType::INTERNAL: return NY_RUNTIME_ERROR;
    default: return NY_INVALID_ARGUMENT;
    }
}

template <class WORK> ny_code Guarded(ny_result &result, ny_status *status, WORK work) {
    try {
        work();
        return NY_OK;
    } catch (const std::exception &exception) {
        if (result.engine.interrupted) return ny_fail(status, NY_ABORTED, "interrupted");
        if (result.engine.tables.TakeFailure(status)) return status->code;
        ErrorData error(exception);
        ny_engine_describe_error(status, CodeFor(error.Type()), error.RawMessage().c_str(),
                                 !result.quotes_rewritten_sql);
        if (error.Type() == ExceptionType::OUT_OF_MEMORY)
            ny_status_prefix(status, "this needs more memory; raise --memory-limit");
        return status->code;
    }
}

/* Each thread holds buffers that cannot spill, so many cores and little memory would fail queries that one could run.
 */
idx_t ThreadsFor(size_t memory_bytes) {
    constexpr size_t BYTES_PER_THREAD = 64 * NY_MIB;
    return std::clamp<idx_t>(memory_bytes / BYTES_PER_THREAD, 1, ny_os_core_count(ny_os_real()));
}

void Configure(DBConfig &config, Tables &tables) {
    if (string(DuckDB::LibraryVersion()) != DUCKDB_PIN)
        throw FatalException("built for DuckDB %s, but linked with %s", DUCKDB_PIN, DuckDB::LibraryVersion());
    for (auto describe : {duckdb_extension_core_functions_describe, duckdb_extension_icu_describe,
                          duckdb_extension_json_describe, duckdb_extension_parquet_describe})
        duckdb_register_static_extension(describe); /* A failure here fails the opening. */
    for (const char *setting : {"autoinstall_known_extensions", "autoload_known_extensions", "allow_persistent_secrets",
                                "enable_external_file_cache"})
        config.SetOptionByName(setting, Value::BOOLEAN(false));
    config.AddExtensionOption(STRINGS_AS_BLOBS, "Read Nyala's STRING and VARCHAR columns as BLOB", LogicalType::BOOLEAN,
                              Value::BOOLEAN(false));
    config.options.use_temporary_directory = tables.client != nullptr;
    if (tables.client) {
        config.options.maximum_memory = ny_client_query_memory_bytes(tables.client);
        config.options.maximum_threads = ThreadsFor(config.options.maximum_memory);
        config.options.temporary_directory = ny_client_temp_directory(tables.client);
    }
    UseNyalaCatalog(config, tables);
}

void Connect(ny_engine &engine) {
    DBConfig config;
    Configure(config, engine.tables);
    engine.database = make_uniq<DuckDB>(CATALOG_NAME, &config);
    ExtensionLoader(*engine.database->instance, "nyala").RegisterFunction(ScanFunction(engine.tables));
    UseOffsetsInTimestampCasts(*engine.database->instance);
    engine.connection = make_uniq<Connection>(*engine.database);
    for (const char *sql : {"SET GLOBAL TimeZone = 'UTC'", "SET GLOBAL Calendar = 'gregorian'"})
        engine.connection->Query(sql)->ThrowIfError();
    engine.connection->context->config.print_progress_bar = false;
    engine.connection->context->config.wait_time = 0;
    engine.context = engine.connection->context.get();
}

void ApplySettings(ny_engine &engine) {
    ClientContext &context = *engine.context;
    context.config.enable_progress_bar = engine.progress != nullptr;
    if (size_t bytes = std::exchange(engine.next_memory_bytes, 0)) {
        engine.connection->Query("SET memory_limit = '" + std::to_string(bytes) + " bytes'")->ThrowIfError();
        engine.connection->Query("SET threads = " + std::to_string(ThreadsFor(bytes)))->ThrowIfError();
    }
    if (engine.next_database.empty()) return;
    CatalogSearchEntry database(CATALOG_NAME, Identifier(std::exchange(engine.next_database, "")));
    ClientData::Get(context).catalog_search_path->Set(database, CatalogSetPathType::SET_DIRECTLY);
}

/* A statement forgets interrupts that came before it started, so the engine's own flag is checked between steps. */
void Attend(ny_engine &engine) {
    if (engine.interrupted) throw InterruptException();
    if (!engine.progress) return;
    auto now = std::chrono::steady_clock::now();
    if (now < engine.progress_due) return;
    engine.progress_due = now + std::chrono::milliseconds(100);
    engine.progress(engine.progress_context, engine.connection->GetQueryProgress() / 100);
}

/* Lends this thread to the statement for a moment. */
template <class HANDLE> QueryResultState Step(ny_engine &engine, HANDLE &handle) {
    Attend(engine);
    QueryResultState state = handle.ExecuteTask();
    if (state == QueryResultState::EXECUTION_ERROR) handle.GetErrorObject().Throw();
    if (state == QueryResultState::BLOCKED || state == QueryResultState::NO_TASKS_AVAILABLE) handle.WaitForTask();
    return state;
}

template <class HANDLE> void Describe(ny_result &result, const HANDLE &handle) {
    result.has_rows = handle.GetStatementProperties().return_type == StatementReturnType::QUERY_RESULT;
    for (idx_t i = 0; i < handle.ColumnCount(); i++) {
        ny_result_column &column = result.columns.emplace_back();
        column.name = result.names.emplace_back(handle.GetNames()[i].GetIdentifierName()).c_str();
        column.type_name = result.names.emplace_back(handle.GetTypes()[i].ToString()).c_str();
        DescribeType(handle.GetTypes()[i], column);
    }
}

void Start(ny_result &result, const char *sql, ny_timestamp snapshot) {
    ny_engine &engine = result.engine;
    if (engine.interrupted) throw InterruptException();
    engine.tables.BeginStatement(snapshot);
    result.sql = sql;
    result.snapshot = engine.tables.snapshot;
    if (!engine.context) Connect(engine);
    ApplySettings(engine);
    engine.progress_due = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    auto handle = engine.connection->Submit(sql, QueryParameters(make_shared_ptr<BatchFormat>()));
    handle->ThrowIfError();
    if (handle->MetadataAvailable() && StreamsByDefault(handle->GetStatementType(), *handle)) {
        result.stream = make_uniq<QueryResultStream<BatchFormat>>(std::move(handle));
        Describe(result, *result.stream);
        return;
    }
    handle->Materialize();
    while (Step(engine, *handle) != QueryResultState::FINISHED) continue;
    handle->ThrowIfError();
    Describe(result, *handle);
    for (auto &batch : handle->Collection<BatchFormat>()) result.kept.push_back(std::move(batch));
}

/* NULL at the end. */
duckdb::unique_ptr<Batch> Fetch(ny_result &result) {
    Attend(result.engine);
    duckdb::unique_ptr<Batch> batch;
    if (!result.kept.empty()) {
        batch = std::move(result.kept.front());
        result.kept.pop_front();
    }
    while (result.stream) {
        QueryResultState state = result.stream->TryFetch(batch);
        if (state == QueryResultState::EXECUTION_ERROR) result.stream->GetErrorObject().Throw();
        if (state == QueryResultState::FINISHED || batch) break;
        Step(result.engine, *result.stream);
    }
    return batch;
}

/* The caller has seen the result's columns, so they stay. */
void Rerun(ny_result &result) {
    result.stream.reset();
    ny_result fresh(result.engine);
    Start(fresh, result.sql.c_str(), result.snapshot);
    auto is_same = [](const ny_result_column &a, const ny_result_column &b) {
        return strcmp(a.name, b.name) == 0 && strcmp(a.type_name, b.type_name) == 0;
    };
    if (!fresh.stream ||
        !std::equal(fresh.columns.begin(), fresh.columns.end(), result.columns.begin(), result.columns.end(), is_same))
        throw IOException("a server was lost and a table was altered while the query ran; run it again");
    result.stream = std::move(fresh.stream);
}

ny_code Next(ny_result &result, ny_fetch_form form, ny_rows *rows, ny_status *status) {
    return Guarded(result, status, [&] {
        result.vectors.clear();
        result.batch.reset();
        result.batch = Fetch(result);
        if (!result.batch) return;
        result.reruns_left = 0;
        const ny_result_column *column = result.columns.data();
        for (ResultCells &cells : result.batch->columns)
            result.vectors.push_back(cells.Convert(*result.engine.context, *column++, form));
        *rows = {static_cast<uint32_t>(result.batch->row_count), result.vectors.data()};
    });
}

} // namespace

ny_engine *ny_engine_open(ny_client *client) {
    return new ny_engine(client);
}

void ny_engine_close(ny_engine *engine) {
    if (engine) engine->tables.entries.clear();
    delete engine;
}

void ny_engine_use_database(ny_engine *engine, const char *database) {
    engine->next_database = database;
}

void ny_engine_limit_memory(ny_engine *engine, size_t limit_bytes) {
    engine->next_memory_bytes = limit_bytes;
}

void ny_engine_interrupt(ny_engine *engine) {
    engine->interrupted = true;
    if (ClientContext *context = engine->context) context->Interrupt();
}

void ny_engine_clear_interrupt(ny_engine *engine) {
    engine->interrupted = false;
}

void ny_engine_on_progress(ny_engine *engine, ny_progress_handler *handler, void *context) {
    engine->progress = handler;
    engine->progress_context = context;
}

ny_code ny_engine_query(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_result **out, ny_status *status) {
    auto result = std::make_unique<ny_result>(*engine);
    result->quotes_rewritten_sql = strstr(sql, SCAN_FUNCTION) != nullptr;
    ny_code code = Guarded(*result, status, [&] { Start(*result, sql, snapshot); });
    *out = code == NY_OK ? result.release() : nullptr;
    return code;
}

ny_code ny_engine_execute(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_status *status) {
    ny_result *result = nullptr;
    ny_code code = ny_engine_query(engine, sql, snapshot, &result, status);
    if (code != NY_OK) return code;
    code = Guarded(*result, status, [&] {
        while (Fetch(*result)) continue;
    });
    ny_result_close(result);
    return code;
}

void ny_sql_put_table_at(ny_buffer *sql, const char *stored_name, ny_timestamp snapshot) {
    ny_put_format(sql, "%s(", SCAN_FUNCTION);
    ny_sql_put_string(sql, ny_slice_of(stored_name));
    ny_put_format(sql, ", %s::UBIGINT)", std::to_string(snapshot).c_str());
}

uint32_t ny_result_column_count(const ny_result *result) {
    return static_cast<uint32_t>(result->columns.size());
}

const ny_result_column *ny_result_columns(const ny_result *result) {
    return result->columns.data();
}

bool ny_result_has_rows(const ny_result *result) {
    return result->has_rows;
}

/* A scan cannot go on without its server, but a query that has shown nothing yet can start again on other replicas. */
ny_code ny_result_next(ny_result *result, ny_fetch_form form, ny_rows *rows, ny_status *status) {
    *rows = {};
    ny_code code = Next(*result, form, rows, status);
    while (code == NY_NETWORK_ERROR && result->stream && result->reruns_left > 0) {
        result->reruns_left--;
        code = Guarded(*result, status, [&] { Rerun(*result); });
        if (code == NY_OK) code = Next(*result, form, rows, status);
    }
    return code;
}

void ny_result_close(ny_result *result) {
    delete result;
}
