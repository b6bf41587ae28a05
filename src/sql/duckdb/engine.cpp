/* engine.h: opens DuckDB, and turns exceptions into statuses. */
#include "sql/duckdb/confinement.hpp"

#include <cerrno>

#include "duckdb/catalog/catalog_search_path.hpp"
#include "duckdb/main/client_data.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/valid_checker.hpp"
#include "duckdb_static_extension.h"
#include "sql/duckdb/counting.hpp"

extern "C" {
int32_t duckdb_extension_core_functions_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_icu_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_json_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_parquet_describe(duckdb_extension_descriptor *);
}

namespace nyala {
namespace {

ny_code CodeFor(ExceptionType type) {
    switch (type) {
    case ExceptionType::INTERRUPT: return NY_ABORTED;
    case ExceptionType::PERMISSION: return NY_NOT_AUTHORIZED;
    case ExceptionType::IO: return NY_IO_ERROR;
    case ExceptionType::NOT_IMPLEMENTED: return NY_NOT_SUPPORTED;
    case ExceptionType::OUT_OF_MEMORY:
    case ExceptionType::FATAL:
    case ExceptionType::INTERNAL: return NY_RUNTIME_ERROR;
    default: return NY_INVALID_ARGUMENT;
    }
}

string Detail(const ErrorData &error, const char *key) {
    auto found = error.ExtraInfo().find(key);
    return found == error.ExtraInfo().end() ? "" : found->second;
}

ny_sql_fault FaultFor(const ErrorData &error) {
    string subtype = Detail(error, "error_subtype");
    switch (error.Type()) {
    case ExceptionType::PARSER:
    case ExceptionType::SYNTAX: return NY_FAULT_SYNTAX;
    case ExceptionType::CATALOG:
        if (subtype != "MISSING_ENTRY") return NY_FAULT_MEANING;
        return StringUtil::Contains(Detail(error, "type"), "Function") ? NY_FAULT_NO_FUNCTION
               : Detail(error, "type") == "Type"                       ? NY_FAULT_MEANING
                                                                       : NY_FAULT_NO_TABLE;
    case ExceptionType::BINDER:
        if (subtype == "COLUMN_NOT_FOUND") return NY_FAULT_NO_COLUMN;
        return subtype == "NO_MATCHING_FUNCTION" ? NY_FAULT_NO_FUNCTION : NY_FAULT_MEANING;
    case ExceptionType::INVALID_TYPE:
    case ExceptionType::MISMATCH_TYPE: return NY_FAULT_MEANING;
    case ExceptionType::CONVERSION: return NY_FAULT_CONVERSION;
    case ExceptionType::OUT_OF_RANGE: return NY_FAULT_RANGE;
    case ExceptionType::OUT_OF_MEMORY: return NY_FAULT_MEMORY;
    default:
        return StringUtil::Contains(StringUtil::Lower(error.RawMessage()), "division by zero") ? NY_FAULT_DIVISION
                                                                                               : NY_FAULT_OTHER;
    }
}

/* Each thread holds buffers that cannot spill, so many cores and little memory would fail queries that one could run.
 */
idx_t ThreadsFor(size_t memory_bytes) {
    constexpr size_t BYTES_PER_THREAD = 64 * NY_MIB;
    return std::clamp<idx_t>(memory_bytes / BYTES_PER_THREAD, 1, ny_os_core_count(ny_os_real()));
}

/* DuckDB's files have fixed names, so each engine has a folder, which it makes when it first spills, and removes. */
string SpillDirectory(const ny_client *client) {
    static std::atomic<uint64_t> count{0};
    return string(ny_client_temp_directory(client)) + "/engine-" + std::to_string(++count);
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
        config.options.temporary_directory = SpillDirectory(tables.client);
    }
    UseNyalaCatalog(config, tables);
    CountWithoutColumns(config);
}

struct WholeSeconds {
    template <class INSTANT, class SECONDS> static SECONDS Operation(INSTANT instant) {
        if (!instant.IsFinite()) throw OutOfRangeException("unix_timestamp() needs a finite time");
        return instant.value / Interval::MICROS_PER_SEC - (instant.value % Interval::MICROS_PER_SEC < 0);
    }
};

void WholeSecondsOfText(DataChunk &texts, ExpressionState &state, Vector &result) {
    Vector instants(LogicalType::TIMESTAMP);
    VectorOperations::Cast(state.GetContext(), texts.data[0], instants, texts.size());
    UnaryExecutor::Execute<timestamp_t, int64_t, WholeSeconds>(instants, result, texts.size());
}

/* Impala's manual writes the bounds of ranges with it. Not a macro, which every opening would have to parse. */
ScalarFunctionSet UnixTimestamp() {
    ScalarFunctionSet set("unix_timestamp");
    for (LogicalTypeId type : {LogicalType::TIMESTAMP, LogicalType::TIMESTAMP_TZ, LogicalType::VARCHAR}) {
        ScalarFunction function({type}, LogicalType::BIGINT,
                                type == LogicalType::VARCHAR
                                    ? WholeSecondsOfText
                                    : ScalarFunction::UnaryFunction<timestamp_t, int64_t, WholeSeconds>);
        function.SetFallible();
        set.AddFunction(function);
    }
    return set;
}

void StartDatabase(ny_engine &engine) {
    Metered unmetered(nullptr); /* A server budgets for an engine apart from its queries. */
    DBConfig config;
    Configure(config, engine.tables);
    if (engine.confinement) engine.confinement->Configure(config);
    engine.connection.reset(); /* An earlier start may have failed. */
    engine.database = make_uniq<DuckDB>(CATALOG_NAME, &config);
    ExtensionLoader loader(*engine.database->instance, "nyala");
    loader.RegisterFunction(ScanFunction(engine.tables));
    loader.RegisterFunction(UnixTimestamp());
    UseOffsetsInTimestampCasts(*engine.database->instance);
    engine.connection = make_uniq<Connection>(*engine.database);
    for (const char *sql : {"SET GLOBAL TimeZone = 'UTC'", "SET GLOBAL Calendar = 'gregorian'"})
        engine.connection->Query(sql)->ThrowIfError();
    engine.connection->context->config.print_progress_bar = false;
    engine.connection->context->config.wait_time = 0;
    if (engine.confinement) engine.confinement->Seal();
}

void Connect(ny_engine &engine) {
    StartDatabase(engine);
    if (engine.confinement) engine.confinement->Restore();
    engine.has_new_database = true;
    engine.context = engine.connection->context.get();
}

void ApplySettings(ny_engine &engine) {
    ClientContext &context = *engine.context;
    context.config.enable_progress_bar = engine.progress != nullptr;
    if (size_t bytes = std::exchange(engine.next_memory_bytes, 0)) {
        engine.connection->Query("SET memory_limit = '" + std::to_string(bytes) + " bytes'")->ThrowIfError();
        engine.connection->Query("SET threads = " + std::to_string(ThreadsFor(bytes)))->ThrowIfError();
    }
    if (std::exchange(engine.has_new_database, false)) UseDatabase(engine, engine.database_name);
}

} // namespace

void UseDatabase(ny_engine &engine, const string &name) {
    CatalogSearchEntry database(CATALOG_NAME, Identifier(name));
    ClientData::Get(*engine.connection->context).catalog_search_path->Set(database, CatalogSetPathType::SET_DIRECTLY);
}

void BeginStatement(ny_engine &engine, ny_timestamp snapshot) {
    if (engine.interrupted) throw InterruptException();
    if (engine.confinement) engine.confinement->BeginTurn();
    /* An internal error leaves DuckDB refusing all else, and a server's session can start it again. */
    if (engine.confinement && engine.database && ValidChecker::IsInvalidated(*engine.database->instance)) {
        engine.confinement->StopHelpers();
        engine.tables.EndStatement();
        ny_engine_hibernate(&engine);
    }
    engine.tables.BeginStatement(snapshot);
    if (!engine.context) Connect(engine);
    ApplySettings(engine);
    engine.progress_due = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
}

ny_code ReportFailure(ny_result &result, const std::exception &exception, ny_status *status) {
    ny_engine &engine = result.engine;
    engine.fault = NY_FAULT_OTHER;
    engine.failure_count++;
    if (engine.interrupted) return ny_fail(status, NY_ABORTED, "interrupted");
    if (engine.tables.TakeFailure(status)) return status->code;
    ErrorData error(exception);
    if (engine.confinement && error.RawMessage() == ClientContext::QUERY_DEADLINE_ERROR) {
        ny_status_set(status, NY_TIMED_OUT, "the query ran for longer than the server's --sql_query_timeout_ms");
        status->posix_code = ECANCELED; /* Unlike a call to another server that times out. */
        return status->code;
    }
    engine.fault = FaultFor(error);
    ny_engine_describe_error(status, CodeFor(error.Type()), error.RawMessage().c_str(), !result.quotes_rewritten_sql);
    if (engine.fault != NY_FAULT_MEMORY) return status->code;
    if (!engine.confinement) ny_status_prefix(status, "this needs more memory; raise --memory-limit");
    else if (StringUtil::Contains(error.RawMessage(), "max_temp_directory_size"))
        ny_status_set(status, NY_RUNTIME_ERROR, "this spills more than the server's --sql_spill_limit_bytes");
    else ny_status_prefix(status, "this needs more memory than the server's --sql_query_memory_bytes");
    return status->code;
}

} // namespace nyala

using namespace nyala;

ny_engine *ny_engine_open(ny_client *client) {
    return new ny_engine(client);
}

void ny_engine_close(ny_engine *engine) {
    if (engine) engine->tables.entries.clear();
    delete engine;
}

void ny_engine_use_database(ny_engine *engine, const char *database) {
    engine->database_name = database;
    engine->has_new_database = true;
}

void ny_engine_use_client(ny_engine *engine, ny_client *client) {
    engine->tables.client = client;
    ny_namespace_free(&engine->tables.names);
}

void ny_engine_limit_memory(ny_engine *engine, size_t limit_bytes) {
    engine->next_memory_bytes = limit_bytes;
}

void ny_engine_interrupt(ny_engine *engine) {
    engine->interrupted = true;
    std::unique_lock<std::mutex> guard;
    if (engine->confinement) guard = std::unique_lock(engine->confinement->context_lock);
    if (ClientContext *context = engine->context) context->Interrupt();
}

void ny_engine_clear_interrupt(ny_engine *engine) {
    engine->interrupted = false;
}

void ny_engine_on_progress(ny_engine *engine, ny_progress_handler *handler, void *context) {
    engine->progress = handler;
    engine->progress_context = context;
}

ny_sql_fault ny_engine_fault(const ny_engine *engine) {
    return engine->fault;
}

uint64_t ny_engine_failure_count(const ny_engine *engine) {
    return engine->failure_count;
}

void ny_engine_set_fault(ny_engine *engine, ny_sql_fault fault) {
    engine->fault = fault;
}

void ny_sql_put_table_at(ny_buffer *sql, const char *stored_name, ny_timestamp snapshot) {
    ny_put_format(sql, "%s(", SCAN_FUNCTION);
    ny_sql_put_string(sql, ny_slice_of(stored_name));
    ny_put_format(sql, ", %s::UBIGINT)", std::to_string(snapshot).c_str());
}
