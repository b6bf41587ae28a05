/* engine.h: drives a statement, and hands over its rows. */
#include "sql/duckdb/confinement.hpp"

#include "duckdb/common/arrow/arrow_converter.hpp"
#include "duckdb/common/arrow/arrow_format.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/main/retained_result_collection.hpp"

namespace nyala {
namespace {

constexpr idx_t ARROW_BATCH_ROWS = 65536;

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

Meter *MeterOf(const ny_engine &engine) {
    return engine.confinement ? &engine.confinement->meter : nullptr;
}

template <class WORK> ny_code Guarded(ny_result &result, ny_status *status, WORK work) {
    try {
        Metered metered(MeterOf(result.engine));
        work();
        return NY_OK;
    } catch (const std::exception &exception) {
        return ReportFailure(result, exception, status);
    }
}

/* A statement forgets interrupts that came before it started, so the engine's own flag is checked between steps. */
void Attend(ny_engine &engine) {
    try {
        if (engine.interrupted) throw InterruptException();
        if (engine.confinement) engine.confinement->Attend();
    } catch (...) {
        engine.context.load()->Interrupt(); /* Its other threads have to stop too, before it can be closed. */
        throw;
    }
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

unique_ptr<QueryResult> Submit(ny_result &result, Change &change) {
    QueryParameters options;
    if (result.is_arrow) options.format = make_shared_ptr<ArrowFormat>(ARROW_BATCH_ROWS);
    else options.format = make_shared_ptr<BatchFormat>();
    if (!result.arguments.empty()) options.statement_args = &result.arguments;
    Confinement *confinement = result.engine.confinement.get();
    if (!confinement) return result.engine.connection->Submit(result.sql, options);
    auto statement = ParseOne(result);
    change = confinement->Vet(*statement, result);
    return confinement->Submit(std::move(statement), options);
}

void RunToEnd(ny_result &result, QueryResult &handle) {
    handle.Materialize();
    while (Step(result.engine, handle) != QueryResultState::FINISHED) continue;
    handle.ThrowIfError();
    DescribeColumns(result, handle.GetNames(), handle.GetTypes(), handle.GetStatementProperties());
    if (result.is_arrow)
        for (auto &array : handle.Collection<ArrowFormat>())
            result.kept_arrays.push_back(ArrowFormat::ShareArray(array));
    else
        for (auto &batch : handle.Collection<BatchFormat>()) result.kept.push_back(std::move(batch));
}

/* DuckDB would export the first as a signed number, and the others as the bytes that it stores. */
void RefuseWhatArrowLacks(const LogicalType &type, const char *name) {
    for (LogicalTypeId id : {LogicalTypeId::UHUGEINT, LogicalTypeId::BIT, LogicalTypeId::BIGNUM})
        if (TypeVisitor::Contains(type, id))
            throw NotImplementedException("column %s has the type %s, which Arrow lacks; CAST it to VARCHAR", name,
                                          type.ToString());
}

/* NULL at the end. */
template <class FORMAT, class UNIT> unique_ptr<UNIT> Fetch(ny_result &result, std::deque<unique_ptr<UNIT>> &kept) {
    if (result.is_arrow != std::is_same_v<FORMAT, ArrowFormat>)
        throw InvalidInputException("the rows were asked for in another form");
    Attend(result.engine);
    unique_ptr<UNIT> unit;
    if (!kept.empty()) {
        unit = std::move(kept.front());
        kept.pop_front();
    }
    while (result.stream) {
        QueryResultState state = static_cast<QueryResultStream<FORMAT> &>(*result.stream).TryFetch(unit);
        if (state == QueryResultState::EXECUTION_ERROR) result.stream->GetErrorObject().Throw();
        if (state == QueryResultState::FINISHED || unit) break;
        Step(result.engine, *result.stream);
    }
    if (unit) result.reruns_left = 0;
    return unit;
}

/* The caller has seen the result's columns, so they stay. */
void Rerun(ny_result &result) {
    result.stream.reset();
    ny_result fresh(result.engine);
    fresh.sql = result.sql;
    fresh.arguments = result.arguments;
    fresh.is_arrow = result.is_arrow;
    BeginStatement(result.engine, result.snapshot);
    Start(fresh);
    if (!fresh.stream || fresh.names != result.names)
        throw IOException("a server was lost and a table was altered while the query ran; run it again");
    result.stream = std::move(fresh.stream);
}

/* A scan cannot go on without its server, but a query that has shown nothing yet can start again on other replicas. */
template <class WORK> ny_code Persistently(ny_result &result, ny_status *status, WORK fetch) {
    ny_code code = Guarded(result, status, fetch);
    while (code == NY_NETWORK_ERROR && result.stream && result.reruns_left > 0) {
        result.reruns_left--;
        code = Guarded(result, status, [&] { Rerun(result); });
        if (code == NY_OK) code = Guarded(result, status, fetch);
    }
    return code;
}

template <class FORM> ny_code NextRows(ny_result &result, FORM form_of, ny_rows *rows, ny_status *status) {
    *rows = {};
    return Persistently(result, status, [&] {
        result.vectors.clear();
        result.batch.reset();
        result.batch = Fetch<BatchFormat>(result, result.kept);
        if (!result.batch) return;
        for (size_t i = 0; i < result.batch->columns.size(); i++)
            result.vectors.push_back(
                result.batch->columns[i].Convert(*result.engine.context, result.columns[i], form_of(i)));
        *rows = {static_cast<uint32_t>(result.batch->row_count), result.vectors.data()};
    });
}

template <class WORK>
ny_code Open(ny_engine &engine, const ny_engine_request &request, ny_result **out, ny_status *status, WORK work) {
    auto result = std::make_unique<ny_result>(engine);
    result->quotes_rewritten_sql = strstr(request.sql, SCAN_FUNCTION) != nullptr;
    result->is_arrow = request.as_arrow;
    ny_code code = Guarded(*result, status, [&] {
        BeginStatement(engine, request.snapshot);
        result->sql = request.sql;
        result->snapshot = engine.tables.snapshot;
        work(*result);
    });
    *out = code == NY_OK ? result.release() : nullptr;
    return code;
}

} // namespace

ny_result_column DescribeColumn(ny_result &result, const string &name, const LogicalType &type) {
    ny_result_column column = {result.names.emplace_back(name).c_str()};
    column.type_name = result.names.emplace_back(type.ToString()).c_str();
    DescribeType(type, column);
    return column;
}

void DescribeColumns(ny_result &result, const vector<Identifier> &names, const vector<LogicalType> &types,
                     const StatementProperties &properties) {
    result.has_rows = properties.return_type == StatementReturnType::QUERY_RESULT;
    result.types = types;
    for (idx_t i = 0; i < types.size(); i++)
        result.columns.push_back(DescribeColumn(result, names[i].GetIdentifierName(), types[i]));
}

void Start(ny_result &result) {
    Change change;
    auto handle = Submit(result, change);
    handle->ThrowIfError();
    if (!handle->MetadataAvailable() || !StreamsByDefault(handle->GetStatementType(), *handle)) {
        RunToEnd(result, *handle);
        if (!change.key.empty()) result.engine.confinement->Remember(change, result);
        return;
    }
    if (result.is_arrow) result.stream = make_uniq<QueryResultStream<ArrowFormat>>(std::move(handle));
    else result.stream = make_uniq<QueryResultStream<BatchFormat>>(std::move(handle));
    const ResultStreamBase &stream = *result.stream;
    DescribeColumns(result, stream.GetNames(), stream.GetTypes(), stream.GetStatementProperties());
}

} // namespace nyala

using namespace nyala;

ny_code ny_engine_start(ny_engine *engine, const ny_engine_request *request, ny_result **out, ny_status *status) {
    return Open(*engine, *request, out, status, [&](ny_result &result) {
        TakeArguments(result, request->parameters, false);
        Start(result);
    });
}

ny_code ny_engine_describe(ny_engine *engine, const ny_engine_request *request, ny_result **out, ny_status *status) {
    return Open(*engine, *request, out, status, [&](ny_result &result) {
        TakeArguments(result, request->parameters, true);
        Describe(result);
    });
}

ny_code ny_engine_query(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_result **out, ny_status *status) {
    ny_engine_request request = {sql, snapshot};
    return ny_engine_start(engine, &request, out, status);
}

ny_code ny_engine_execute(ny_engine *engine, const char *sql, ny_timestamp snapshot, ny_status *status) {
    ny_result *result = nullptr;
    ny_code code = ny_engine_query(engine, sql, snapshot, &result, status);
    if (code != NY_OK) return code;
    code = Guarded(*result, status, [&] {
        while (Fetch<BatchFormat>(*result, result->kept)) continue;
    });
    ny_result_close(result);
    return code;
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

const ny_result_column *ny_result_parameter(const ny_result *result, uint32_t number) {
    auto found = result->parameters.find(number);
    return found == result->parameters.end() ? nullptr : &found->second;
}

ny_code ny_result_next(ny_result *result, ny_fetch_form form, ny_rows *rows, ny_status *status) {
    return NextRows(
        *result, [=](size_t) { return form; }, rows, status);
}

ny_code ny_result_next_mixed(ny_result *result, const ny_fetch_form *forms, ny_rows *rows, ny_status *status) {
    return NextRows(
        *result, [=](size_t column) { return forms[column]; }, rows, status);
}

ny_code ny_result_arrow_schema(ny_result *result, ArrowSchema *out, ny_status *status) {
    *out = {};
    return Guarded(*result, status, [&] {
        vector<string> names;
        for (const ny_result_column &column : result->columns) names.emplace_back(column.name);
        for (size_t i = 0; i < names.size(); i++) RefuseWhatArrowLacks(result->types[i], names[i].c_str());
        ClientProperties properties = result->engine.context.load()->GetClientProperties();
        ArrowConverter::ToArrowSchema(out, result->types, names, properties);
    });
}

ny_code ny_result_next_arrow(ny_result *result, ArrowArray *out, ny_status *status) {
    *out = {};
    return Persistently(*result, status, [&] {
        if (auto array = Fetch<ArrowFormat>(*result, result->kept_arrays)) *out = std::exchange(array->arrow_array, {});
    });
}

void ny_result_close(ny_result *result) {
    Metered metered(result ? MeterOf(result->engine) : nullptr);
    delete result;
}
