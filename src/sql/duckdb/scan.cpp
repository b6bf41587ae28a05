/* The table function that reads Nyala's tables: parallel, with projection and filters, and without copying cells. */
#include "sql/duckdb/top_n.hpp"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/common/serializer/deserializer.hpp"
#include "duckdb/common/serializer/serializer.hpp"
#include "duckdb/common/vector/dictionary_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/string_vector.hpp"
#include "duckdb/execution/execution_context.hpp"
#include "duckdb/function/partition_stats.hpp"
#include "duckdb/planner/table_filter_set.hpp"
#include "duckdb/planner/table_filter_state.hpp"
#include "duckdb/storage/statistics/node_statistics.hpp"
#include "duckdb/storage/table/column_segment.hpp"

extern "C" {
#include "client/scan_shortcuts.h"
}

namespace nyala {
namespace {

static_assert(NY_SCAN_ROWS_MAX <= STANDARD_VECTOR_SIZE, "a reader's rows must fit one chunk");

/* Smaller tables are read by one thread, and so in a steady order. */
constexpr idx_t ROWS_PER_THREAD = 100000;

bool IsAscii(const uint8_t *bytes, size_t size) {
    uint64_t seen[4] = {}, words[4];
    size_t at = 0;
    for (; at + sizeof words <= size; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        for (int i = 0; i < 4; i++) seen[i] |= words[i];
    }
    for (; at < size; at++) seen[0] |= bytes[at];
    return ((seen[0] | seen[1] | seen[2] | seen[3]) & 0x8080808080808080U) == 0;
}

/* DuckDB's string functions read past the end of text that is not UTF-8. */
bool HoldsOnlyUtf8(const ny_vector &strings) {
    if (!strings.dictionary) {
        const auto *offsets = static_cast<const uint32_t *>(strings.values);
        size_t size = offsets[strings.count] - offsets[0];
        if (size == 0 || IsAscii(strings.bytes + offsets[0], size)) return true;
    }
    for (uint32_t row = 0; row < strings.count; row++) {
        if (ny_vector_is_null(&strings, row)) continue;
        ny_slice cell = ny_vector_bytes(&strings, row);
        if (!ny_utf8_is_valid(cell)) return false;
    }
    return true;
}

/* Points at the cell. `end` is how far bytes may be read, which lets short cells be inlined by two whole words. */
inline string_t StringAt(const uint8_t *cell, uint32_t size, const uint8_t *end) {
    if (size > string_t::INLINE_LENGTH || end - cell < 12) return {const_char_ptr_cast(cell), size};
    uint64_t words[2] = {size | uint64_t{Load<uint32_t>(cell)} << 32, Load<uint64_t>(cell + 4)};
    if (size < 4) words[0] &= ~uint64_t{0} >> (32 - 8 * size);
    words[1] = size <= 4 ? 0 : words[1] & ~uint64_t{0} >> (96 - 8 * size);
    return Load<string_t>(const_data_ptr_cast(words));
}

/* Fills `out` with cells of `flat`, whose bytes are at `bytes`; `index` maps each row to a cell. */
template <class INDEX>
void PointAtStrings(const ny_vector &flat, const uint8_t *bytes, uint32_t count, INDEX index, string_t *out) {
    const auto *offsets = static_cast<const uint32_t *>(flat.values);
    if (ny_vector_bytes_end(&flat) == 0) bytes = const_data_ptr_cast("");
    const uint8_t *end = bytes + ny_vector_bytes_end(&flat);
    for (uint32_t row = 0; row < count; row++) {
        uint32_t cell = index(row);
        out[row] = StringAt(bytes + offsets[cell], offsets[cell + 1] - offsets[cell], end);
    }
}

/* Shows one column of a reader as DuckDB vectors, which are valid until the reader moves on. */
class ColumnView {
  public:
    ColumnView(const TableEntry &owner, const ny_column &stored) : entry(owner), column(stored) {
    }

    /* `target` is fresh from a chunk's Reset. */
    void Show(const ny_vector &source, Vector &target) {
        if (source.dictionary && ShowCodes(source, target)) return;
        if (source.physical == NY_BYTES) ShowStrings(source, target);
        else if (target.GetType().InternalType() == PhysicalType::INT16 && source.physical == NY_I32)
            ShowSmallDecimals(source, target);
        else FlatVector::SetData(target, static_cast<data_ptr_t>(source.values), count_t(source.count));
        FlatVector::SetSize(target, source.count);
        if (!source.has_nulls) return;
        ValidityMask &validity = FlatVector::ValidityMutable(target);
        validity.Initialize(STANDARD_VECTOR_SIZE);
        memcpy(validity.GetData(), source.validity, ny_bitmap_words(source.count) * sizeof(uint64_t));
    }

  private:
    static void ShowSmallDecimals(const ny_vector &source, Vector &target) {
        const auto *wide = static_cast<const int32_t *>(source.values);
        auto *narrow = FlatVector::GetDataMutable<int16_t>(target);
        for (uint32_t row = 0; row < source.count; row++) narrow[row] = static_cast<int16_t>(wide[row]);
    }

    void ShowStrings(const ny_vector &source, Vector &target) const {
        if (target.GetType() == LogicalType::VARCHAR && !HoldsOnlyUtf8(source))
            throw InvalidInputException("column %s of table %s holds a string that is not UTF-8; after SET %s = true, "
                                        "queries read strings as BLOB",
                                        column.name, entry.table->name, STRINGS_AS_BLOBS);
        auto *out = FlatVector::GetDataMutable<string_t>(target);
        if (!source.dictionary) {
            PointAtStrings(
                source, source.bytes, source.count, [](uint32_t row) { return row; }, out);
        } else if (const ny_vector &entries = source.dictionary->entries; entries.count) {
            const auto *codes = static_cast<const uint32_t *>(source.values);
            auto code = [&](uint32_t row) { return ny_vector_is_null(&source, row) ? 0 : codes[row]; };
            PointAtStrings(entries, entries.bytes, source.count, code, out);
        }
    }

    /* A dictionary is handed over once it has served enough rows to pay for the copy. */
    bool ShowCodes(const ny_vector &source, Vector &target) {
        const ny_vector &entries = source.dictionary->entries;
        if (rows_served == 0 || source.dictionary->id != dictionary_id) {
            dictionary_id = source.dictionary->id;
            dictionary = nullptr;
            rows_served = 0;
        }
        bool was_due = rows_served > entries.count;
        rows_served += source.count;
        if (!was_due && rows_served > entries.count) CopyDictionary(entries, target.GetType());
        if (!dictionary) return false;

        auto *codes = static_cast<sel_t *>(source.values);
        if (source.has_nulls) {
            for (uint32_t row = 0; row < source.count; row++)
                codes_with_null[row] = ny_bit(source.validity, row) ? codes[row] : entries.count;
            codes = codes_with_null;
        }
        target.Dictionary(dictionary, SelectionVector(codes, source.count), source.count);
        return true;
    }

    /* Operators may keep a dictionary, so it owns its bytes. Its last entry is NULL if the column can be. */
    void CopyDictionary(const ny_vector &entries, const LogicalType &type) {
        if (entries.count && type == LogicalType::VARCHAR && !HoldsOnlyUtf8(entries)) return;
        dictionary = DictionaryVector::CreateReusableDictionary(type, entries.count + column.nullable);
        Vector &values = dictionary->data;
        size_t size = ny_vector_bytes_end(&entries);
        data_ptr_t bytes = StringVector::GetStringAllocator(values).Allocate(size + 1);
        if (size) memcpy(bytes, entries.bytes, size);
        auto *out = FlatVector::GetDataMutable<string_t>(values);
        PointAtStrings(
            entries, bytes, entries.count, [](uint32_t row) { return row; }, out);
        if (!column.nullable) return;
        out[entries.count] = string_t(uint32_t{0});
        FlatVector::SetNull(values, entries.count, true);
    }

    const TableEntry &entry;
    const ny_column &column;
    uint64_t dictionary_id = 0, rows_served = 0;
    buffer_ptr<DictionaryEntry> dictionary;
    sel_t codes_with_null[NY_SCAN_ROWS_MAX] = {};
};

struct ScanInfo final : TableFunctionInfo {
    explicit ScanInfo(Tables &all) : tables(all) {
    }
    Tables &tables;
};

/* Filters stay in the plan and out of this, where optimizers that merge or copy scans would miss them. */
struct BoundScan final : FunctionData {
    explicit BoundScan(shared_ptr<TableEntry> scanned) : entry(std::move(scanned)) {
    }
    unique_ptr<FunctionData> Copy() const override {
        return make_uniq<BoundScan>(entry);
    }
    bool Equals(const FunctionData &other) const override {
        return entry == other.Cast<BoundScan>().entry;
    }
    /* A prepared statement must not keep its first snapshot. */
    bool SupportStatementCache() const override {
        return false;
    }
    shared_ptr<TableEntry> entry;
};

TableEntry &EntryOf(optional_ptr<const FunctionData> bind_data) {
    return *bind_data->Cast<BoundScan>().entry;
}

struct Scan final : GlobalTableFunctionState {
    static constexpr idx_t NOT_READ = ~idx_t{0};

    Scan(TableEntry &scanned, const TableFunctionInitInput &input)
        : entry(scanned), slots(input.column_ids.size(), NOT_READ), outputs(input.projection_ids) {
        if (outputs.empty())
            for (idx_t position = 0; position < slots.size(); position++) outputs.push_back(position);
        if (input.filters) AddFilters(*input.filters, input.column_ids);
        for (const auto &residual : filters.residuals) Read(residual.position, input.column_ids);
        filtered_count = read.size();
        for (idx_t position : outputs) Read(position, input.column_ids);
        Open();
    }

    void AddFilters(const TableFilterSet &set, const vector<column_t> &columns) {
        for (const auto &filter : set) {
            idx_t position = filter.GetIndex();
            const ny_column *column = entry.StoredColumn(columns[position]);
            if (!column) throw BinderException("a column without a name cannot be filtered");
            filters.Add(position, *column, filter.Filter());
        }
        for (const auto &residual : filters.residuals)
            top_n.Adopt(*entry.StoredColumn(columns[residual.position]), *residual.expression);
        /* Tests of numbers cost less than those of strings. */
        std::stable_partition(filters.residuals.begin(), filters.residuals.end(), [&](const auto &residual) {
            return entry.ColumnType(columns[residual.position]).InternalType() != PhysicalType::VARCHAR;
        });
    }

    void Read(idx_t position, const vector<column_t> &columns) {
        if (!entry.StoredColumn(columns[position])) return;
        auto found = std::find(read.begin(), read.end(), columns[position]);
        slots[position] = static_cast<idx_t>(found - read.begin());
        if (found == read.end()) read.push_back(columns[position]);
    }

    void Open() {
        vector<uint32_t> ids;
        for (column_t column : read) ids.push_back(entry.StoredColumn(column)->id);
        ny_scan_spec spec = {};
        spec.column_ids = ids.data();
        spec.column_count = static_cast<uint32_t>(ids.size());
        spec.predicates = filters.predicates.data();
        spec.predicate_count = static_cast<uint32_t>(filters.predicates.size());
        spec.allow_dictionaries = true;
        scan.reset(entry.OpenScan(spec), ny_table_scan_close);
        if (top_n.WantsHighest()) ny_table_scan_turn_round(scan.get());
    }

    idx_t MaxThreads() const override {
        return ny_table_scan_row_bound(scan.get()) / ROWS_PER_THREAD + 1;
    }

    TableEntry &entry;
    ScanFilters filters;
    TopNBound top_n;
    vector<column_t> read;    /* The columns that storage decodes. Those that only its predicates test are not. */
    idx_t filtered_count = 0; /* How many at the start of `read` have residual filters. */
    vector<idx_t> slots;      /* For each of DuckDB's scan columns, its place in `read`. */
    vector<idx_t> outputs;    /* The scan columns that go on to the next operator. */
    std::shared_ptr<ny_table_scan> scan;
};

struct Reader final : LocalTableFunctionState {
    Reader(ClientContext &context, const Scan &shared) : scan(shared.scan), reader(ny_table_reader_open(scan.get())) {
        vector<LogicalType> types;
        views.reserve(shared.read.size());
        for (column_t column : shared.read) {
            types.push_back(shared.entry.ColumnType(column));
            views.emplace_back(shared.entry, *shared.entry.StoredColumn(column));
        }
        if (!types.empty()) columns.Initialize(context, types);
        for (const auto &residual : shared.filters.residuals)
            filters.push_back(make_uniq<ExpressionFilterState>(context, *residual.expression));
    }

    /* Leaves `output` empty if no row passes the residual filters. */
    void Emit(const Scan &shared, const ny_rows &rows, DataChunk &output) {
        columns.Reset();
        idx_t slot = 0, passed = rows.count;
        for (; slot < shared.filtered_count; slot++) views[slot].Show(rows.columns[slot], columns.data[slot]);
        SelectionVector selection;
        for (idx_t i = 0; i < filters.size() && passed; i++) {
            Vector &tested = columns.data[shared.slots[shared.filters.residuals[i].position]];
            ColumnSegment::FilterSelection(selection, tested, *filters[i], rows.count, passed);
        }
        if (passed == 0) return;
        for (; slot < views.size(); slot++) views[slot].Show(rows.columns[slot], columns.data[slot]);
        for (idx_t i = 0; i < shared.outputs.size(); i++) {
            idx_t source = shared.slots[shared.outputs[i]];
            if (source == Scan::NOT_READ) output.data[i].Reference(Value::BOOLEAN(true), count_t(passed));
            else if (passed == rows.count) output.data[i].Reference(columns.data[source]);
            else output.data[i].Slice(columns.data[source], selection, passed);
        }
        output.SetChildCardinality(passed);
    }

    std::shared_ptr<ny_table_scan> scan; /* DuckDB may drop the shared state first. */
    TopNFollower top_n;
    Owned<ny_table_reader, ny_table_reader_close> reader;
    vector<ColumnView> views;
    DataChunk columns;
    vector<unique_ptr<ExpressionFilterState>> filters;
};

/* A string that comes as a code counts as that. */
uint64_t SizeBytes(const ny_rows &rows, size_t column_count) {
    uint64_t bytes = 0;
    for (const ny_vector *cells = rows.columns; cells < rows.columns + column_count; cells++)
        bytes += cells->dictionary ? cells->count * sizeof(uint32_t) : ny_vector_size_bytes(cells);
    return bytes;
}

void ReadChunk(ClientContext &context, TableFunctionInput &input, DataChunk &output) {
    const auto &scan = input.global_state->Cast<Scan>();
    auto &reader = input.local_state->Cast<Reader>();
    do {
        context.InterruptCheck();
        reader.top_n.BeforeChunk(scan.top_n, *reader.reader);
        ny_status status;
        ny_rows rows;
        scan.entry.tables.Check(ny_table_reader_next(reader.reader.get(), &rows, &status), status);
        if (rows.count == 0) return;
        if (scan.entry.tables.counts_bytes) scan.entry.tables.scanned_bytes += SizeBytes(rows, scan.read.size());
        reader.Emit(scan, rows, output);
    } while (output.size() == 0);
}

unique_ptr<FunctionData> BindCall(ClientContext &context, TableFunctionBindInput &input, vector<LogicalType> &types,
                                  vector<Identifier> &names) {
    if (input.inputs[0].IsNull() || input.inputs[1].IsNull()) throw BinderException("a table and a time are needed");
    const char *stored_name = StringValue::Get(input.inputs[0]).c_str();
    auto &database = Catalog::GetCatalog(context, CATALOG_NAME).GetSchema(context, NY_DEFAULT_DATABASE);
    auto entry = input.info->Cast<ScanInfo>().tables.Open(context, database, stored_name, stored_name,
                                                          std::max<uint64_t>(input.inputs[1].GetValue<uint64_t>(), 1));
    if (!entry) throw CatalogException("there is no table %s", stored_name);
    for (const auto &column : entry->GetColumns().Logical()) {
        types.push_back(column.Type());
        names.push_back(column.Name());
    }
    return BindScan(*entry);
}

double Progress(ClientContext &, const FunctionData *, const GlobalTableFunctionState *state) {
    const ny_table_scan *scan = state->Cast<Scan>().scan.get();
    ny_scan_counts counts = ny_table_scan_get_counts(scan);
    double rows_passed = static_cast<double>(counts.blocks_read + counts.blocks_pruned) * double{NY_BLOCK_ROWS};
    return std::min(100.0, 100 * rows_passed / static_cast<double>(ny_table_scan_row_bound(scan) + 1));
}

/* With an exact count and no filter, the optimizer answers count(*) itself. */
vector<PartitionStatistics> CountRows(ClientContext &, GetPartitionStatsInput &input) {
    TableEntry &entry = EntryOf(input.bind_data);
    ny_status status;
    bool is_known = false;
    uint64_t count = 0;
    entry.tables.Check(
        ny_table_count_rows(entry.tables.client, entry.table.get(), entry.snapshot, &is_known, &count, &status),
        status);
    if (!is_known) return {};
    PartitionStatistics whole;
    whole.count = count;
    whole.count_type = CountType::COUNT_EXACT;
    return {whole};
}

void DescribeToPlanner(TableFunction &function) {
    function.get_partition_stats = CountRows;
    function.cardinality = [](ClientContext &, const FunctionData *bound) { return EntryOf(bound).GetCardinality(); };
    function.statistics = [](ClientContext &context, const FunctionData *bound, column_t column) {
        return EntryOf(bound).GetStatistics(context, column);
    };
    function.get_table_entry = [](optional_ptr<const FunctionData> bound) -> optional_ptr<TableCatalogEntry> {
        return EntryOf(bound);
    };
    function.get_virtual_columns = [](ClientContext &, optional_ptr<FunctionData> bound) {
        return EntryOf(bound.get()).GetVirtualColumns();
    };
    function.to_string = [](TableFunctionToStringInput &input) {
        InsertionOrderPreservingMap<string> lines;
        lines["Table"] = EntryOf(input.bind_data).table->name;
        return lines;
    };
    /* Optimizers compare and copy plans in serialized form, within one statement. */
    function.serialize = [](Serializer &out, const optional_ptr<FunctionData> bound, const BoundTableFunction &) {
        out.WriteProperty(100, "entry", EntryOf(bound.get()).number);
    };
    function.deserialize = [](Deserializer &in, BoundTableFunction &bound) {
        return BindScan(*bound.function_info->Cast<ScanInfo>().tables.entries[in.ReadProperty<idx_t>(100, "entry")]);
    };
}

} // namespace

unique_ptr<FunctionData> BindScan(TableEntry &entry) {
    return make_uniq<BoundScan>(entry.tables.entries[entry.number]);
}

TableFunction ScanFunction(Tables &tables) {
    TableFunction function(SCAN_FUNCTION, {LogicalType::VARCHAR, LogicalType::UBIGINT}, ReadChunk, BindCall);
    function.function_info = make_shared_ptr<ScanInfo>(tables);
    function.init_global = [](ClientContext &, TableFunctionInitInput &input) -> unique_ptr<GlobalTableFunctionState> {
        return make_uniq<Scan>(EntryOf(input.bind_data), input);
    };
    function.init_local = [](ExecutionContext &context, TableFunctionInitInput &,
                             GlobalTableFunctionState *scan) -> unique_ptr<LocalTableFunctionState> {
        return make_uniq<Reader>(context.client, scan->Cast<Scan>());
    };
    function.table_scan_progress = Progress;
    function.get_metrics = [](TableFunctionGetMetricsInput &input) {
        const auto &scan = input.global_state->Cast<Scan>();
        ProfileScan(scan.entry, *scan.scan, input.operator_metrics);
    };
    function.projection_pushdown = function.filter_pushdown = function.filter_prune = true;
    function.pushdown_complex_filter = DropZoneCasts;
    function.pushdown_expression = [](ClientContext &, const LogicalGet &, Expression &) { return true; };
    function.order_preservation_type = OrderPreservationType::NO_ORDER;
    DescribeToPlanner(function);
    return function;
}

} // namespace nyala
