/* A confined engine's turn: its memory, its threads and what it reports. */
#include "sql/duckdb/confinement.hpp"

#include "duckdb/common/local_file_system.hpp"
#include "duckdb/common/virtual_file_system.hpp"
#include "duckdb/parallel/task_scheduler.hpp"

namespace nyala {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto HELPERS_DELAY = 1ms; /* A shorter query gains nothing from more threads. */
constexpr auto REPORT_GAP = 10ms;
constexpr size_t COPIES_OF_TEXT = 16, BYTES_PER_TOKEN = 2 * NY_KIB;
constexpr int64_t FLUSHED_PEAK_BYTES = 8 * NY_MIB;

void Charge(idx_t size) {
    const Meter *meter = Metered::Current();
    if (!meter) return;
    if (!Metered::HasRoomFor(size))
        throw OutOfMemoryException(
            "could not allocate %s (%s/%s used)", StringUtil::BytesToHumanReadableString(size),
            StringUtil::BytesToHumanReadableString(static_cast<idx_t>(std::max<int64_t>(meter->used_bytes, 0))),
            StringUtil::BytesToHumanReadableString(static_cast<idx_t>(meter->limit_bytes)));
    Metered::Add(size);
}

void Refund(idx_t size) {
    if (Metered::Current()) Metered::Subtract(size);
}

data_ptr_t Allocate(PrivateAllocatorData *data, idx_t size) {
    Charge(size);
    return Allocator::DefaultAllocate(data, size);
}

void Free(PrivateAllocatorData *data, data_ptr_t pointer, idx_t size) {
    Refund(size);
    Allocator::DefaultFree(data, pointer, size);
}

data_ptr_t Reallocate(PrivateAllocatorData *data, data_ptr_t pointer, idx_t old_size, idx_t size) {
    if (size > old_size) Charge(size - old_size);
    else Refund(old_size - size);
    return Allocator::DefaultReallocate(data, pointer, old_size, size);
}

/* The sandbox leaves it nothing to write but what spills. */
class SpillFiles final : public LocalFileSystem {
  public:
    explicit SpillFiles(Meter &owner) : meter(owner) {
    }
    void Write(FileHandle &handle, void *buffer, int64_t size, idx_t location) override {
        LocalFileSystem::Write(handle, buffer, size, location);
        meter.spilled_bytes += static_cast<uint64_t>(size);
    }
    int64_t Write(FileHandle &handle, void *buffer, int64_t size) override {
        int64_t written = LocalFileSystem::Write(handle, buffer, size);
        meter.spilled_bytes += static_cast<uint64_t>(written);
        return written;
    }

  private:
    Meter &meter;
};

} // namespace

/* DuckDB starts no thread: it takes the helpers, which come and go with a turn, for the caller's. */
void Confinement::CountUse(DBConfig &config) {
    config.allocator = make_uniq<Allocator>(Allocate, Free, Reallocate, nullptr);
    config.file_system = make_uniq<VirtualFileSystem>(make_uniq<SpillFiles>(meter));
    config.options.maximum_memory = options.memory_bytes / 4 * 3;
    config.options.maximum_threads = options.thread_count;
    config.options.async_threads = 0;
    config.SetOptionByName("external_threads", Value::UBIGINT(options.thread_count));
    config.options.maximum_swap_space = options.spill_bytes_max;
    config.SetOptionByName("max_execution_time", Value::BIGINT(static_cast<int64_t>(options.timeout_ms)));
}

void Confinement::BeginTurn() {
    if (has_turn) return;
    ny_status status;
    engine.tables.Check(options.await_turn(options.host, &status), status);
    has_turn = true;
    meter.used_bytes = meter.peak_bytes = 0;
    meter.limit_bytes = static_cast<int64_t>(options.memory_bytes);
}

void Confinement::CheckLength(const string &sql) const {
    size_t bytes = sql.size() * COPIES_OF_TEXT;
    ny_slice text = {const_data_ptr_cast(sql.data()), sql.size()};
    for (ny_sql_token token = ny_sql_token_next(text, 0); token.kind != NY_TOKEN_END && bytes <= options.memory_bytes;
         token = ny_sql_token_next(text, token.offset + token.size))
        bytes += BYTES_PER_TOKEN;
    if (bytes > options.memory_bytes) throw OutOfMemoryException("the query is too long to plan");
}

unique_ptr<QueryResult> Confinement::Submit(unique_ptr<SQLStatement> statement, const QueryParameters &parameters) {
    auto handle = engine.connection->Submit(std::move(statement), parameters);
    helpers_due = Clock::now() + HELPERS_DELAY;
    return handle;
}

void Confinement::Attend() {
    if (meter.used_bytes > meter.limit_bytes) throw OutOfMemoryException("its many small values do not fit");
    auto now = Clock::now();
    if (now >= report_due) {
        report_due = now + REPORT_GAP;
        Report();
    }
    if (now < helpers_due || helpers_run.exchange(true)) return;
    TaskScheduler &scheduler = TaskScheduler::GetScheduler(*engine.database->instance);
    try {
        while (helpers.size() + 1 < options.thread_count)
            helpers.emplace_back([this, &scheduler] {
                Metered metered(&meter);
                scheduler.ExecuteForever(&helpers_run);
            });
    } catch (const std::system_error &) { /* The query goes on with the threads that it has. */
        return;
    }
}

void Confinement::Report() {
    int64_t used = std::max<int64_t>(meter.used_bytes, 0);
    options.report(options.host, used - std::exchange(reported_bytes, used), engine.tables.scanned_bytes.exchange(0),
                   meter.spilled_bytes.exchange(0));
}

void Confinement::StopHelpers() {
    helpers_run = false;
    if (!helpers.empty()) TaskScheduler::GetScheduler(*engine.database->instance).Signal(helpers.size());
    for (std::thread &helper : helpers) helper.join();
    helpers.clear();
}

void Confinement::EndTurn() {
    if (!std::exchange(has_turn, false)) return;
    StopHelpers();
    engine.tables.EndStatement();
    /* A spill that fails can leave its file behind, for as long as DuckDB is open. */
    if (engine.fault == NY_FAULT_MEMORY) ny_engine_hibernate(&engine);
    if (meter.peak_bytes > FLUSHED_PEAK_BYTES) Allocator::FlushAll();
    meter.used_bytes = 0;
    Report();
}

} // namespace nyala

using namespace nyala;

void ny_engines_meter_memory(void) {
    static std::once_flag once;
    std::call_once(once, [] {
        /* Whatever the old one has handed out points back at it. */
        static shared_ptr<Allocator> replaced = std::exchange(
            Allocator::DefaultAllocatorReference(), make_shared_ptr<Allocator>(Allocate, Free, Reallocate, nullptr));
    });
}

void ny_engine_confine(ny_engine *engine, const ny_confinement *confinement) {
    engine->confinement = std::make_shared<Confinement>(*engine, *confinement);
    engine->tables.counts_bytes = true;
}

void ny_engine_end_turn(ny_engine *engine) {
    engine->confinement->EndTurn();
}

void ny_engine_hibernate(ny_engine *engine) {
    Metered unmetered(nullptr); /* The caller may be another session, in its turn. */
    {
        std::lock_guard<std::mutex> guard(engine->confinement->context_lock);
        engine->context = nullptr;
    }
    engine->connection.reset();
    engine->database.reset();
}
