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
constexpr idx_t FOLDED_BYTES_MIN = 256 * NY_KIB + 1;
constexpr size_t COPIES_OF_TEXT = 16, BYTES_PER_TOKEN = 2 * NY_KIB;
constexpr int64_t FLUSHED_PEAK_BYTES = 8 * NY_MIB;

thread_local Meter *current_meter = nullptr;
thread_local bool is_folding = false;

void Charge(idx_t size) {
    Meter *meter = current_meter;
    if (!meter) return;
    auto bytes = static_cast<int64_t>(size);
    int64_t used = meter->used_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    if (used > meter->limit_bytes) {
        meter->used_bytes.fetch_sub(bytes, std::memory_order_relaxed);
        throw OutOfMemoryException("could not allocate %s (%s/%s used)", StringUtil::BytesToHumanReadableString(size),
                                   StringUtil::BytesToHumanReadableString(std::max<int64_t>(used - bytes, 0)),
                                   StringUtil::BytesToHumanReadableString(meter->limit_bytes));
    }
    if (used > meter->peak_bytes.load(std::memory_order_relaxed)) meter->peak_bytes.store(used, std::memory_order_relaxed);
}

void Refund(idx_t size) {
    if (current_meter && !(is_folding && size >= FOLDED_BYTES_MIN)) current_meter->used_bytes.fetch_sub(static_cast<int64_t>(size), std::memory_order_relaxed);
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

Metered::Metered(Meter *meter) : outer(std::exchange(current_meter, meter)) {
}

Metered::~Metered() {
    current_meter = outer;
}

Folding::Folding() {
    is_folding = true;
}

Folding::~Folding() {
    is_folding = false;
}

/* DuckDB starts no thread: it takes the helpers, which come and go with a turn, for the caller's. */
void Confinement::CountUse(DBConfig &config) {
    config.allocator = make_uniq<Allocator>(Allocate, Free, Reallocate, nullptr);
    config.file_system = make_uniq<VirtualFileSystem>(make_uniq<SpillFiles>(meter));
    config.options.maximum_memory = options.memory_bytes / 4 * 3;
    config.options.maximum_threads = options.thread_count;
    config.options.async_threads = 0;
    config.SetOptionByName("external_threads", Value::UBIGINT(options.thread_count));
    config.options.use_temporary_directory = true;
    config.options.temporary_directory = options.spill_directory;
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
    for (ny_token token = ny_token_next(text, 0); token.kind != NY_TOKEN_END && bytes <= options.memory_bytes;
         token = ny_token_next(text, token.offset + token.size))
        bytes += BYTES_PER_TOKEN;
    if (bytes > options.memory_bytes) throw OutOfMemoryException("the query is too long to plan");
}

unique_ptr<QueryResult> Confinement::Submit(unique_ptr<SQLStatement> statement, const QueryParameters &parameters) {
    Folding folding;
    auto handle = engine.connection->Submit(std::move(statement), parameters);
    helpers_due = Clock::now() + HELPERS_DELAY;
    return handle;
}

void Confinement::Attend() {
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
    {
        std::lock_guard<std::mutex> guard(engine->confinement->context_lock);
        engine->context = nullptr;
    }
    engine->connection.reset();
    engine->database.reset();
}
