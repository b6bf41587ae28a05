/* Nyala's databases and tables as a read-only DuckDB catalog. It keeps no copy: each lookup asks Nyala's. */
#include "sql/duckdb/adapter.hpp"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/entry_lookup_info.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/parser/constraints/not_null_constraint.hpp"
#include "duckdb/parser/parsed_data/create_schema_info.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/storage/database_size.hpp"
#include "duckdb/storage/statistics/node_statistics.hpp"
#include "duckdb/storage/storage_extension.hpp"
#include "duckdb/storage/table_storage_info.hpp"
#include "duckdb/transaction/transaction.hpp"
#include "duckdb/transaction/transaction_manager.hpp"

namespace nyala {
namespace {

[[noreturn]] void RefuseChange() {
    throw NotImplementedException("this statement cannot change Nyala's tables; use CREATE, ALTER or DROP TABLE, "
                                  "INSERT, UPSERT, UPDATE, DELETE or nyala import");
}

[[noreturn]] void RefuseToStore(const char *kind) {
    throw NotImplementedException("Nyala does not store a %s; CREATE TEMP %s makes one that lasts for this session",
                                  StringUtil::Lower(kind), kind);
}

bool IsHidden(const ny_schema &schema, const ny_column &column) {
    return column.auto_incrementing && schema.column_count > 1;
}

void AddColumns(const ny_schema &schema, bool strings_as_blobs, CreateTableInfo &info) {
    vector<Identifier> names;
    for (uint32_t i = 0; i < schema.column_count; i++) names.emplace_back(schema.columns[i].name);
    QueryResult::DeduplicateColumns(names); /* Stored names may differ only in case. */
    for (uint32_t i = 0; i < schema.column_count; i++) {
        const ny_column &column = schema.columns[i];
        if (IsHidden(schema, column)) continue;
        LogicalType type = ToDuckType(column.type);
        if (strings_as_blobs && type == LogicalType::VARCHAR) type = LogicalType::BLOB;
        LogicalIndex index(info.columns.LogicalColumnCount());
        if (!column.nullable) info.constraints.push_back(make_uniq<NotNullConstraint>(index));
        info.columns.AddColumn(ColumnDefinition(names[i], type));
    }
}

/* With these DuckDB groups and sorts short strings as integers, and one-letter codes without hashing. */
void SetStringBounds(BaseStatistics &statistics, const ny_column_stats &known) {
    StringStats::SetMaxStringLength(statistics, known.longest_cell);
    if (known.longest_cell != 1 || known.max > INT8_MAX) return;
    const char min = static_cast<char>(known.min), max = static_cast<char>(known.max);
    StringStats::SetMin(statistics, string_t(&min, min != 0), StringStatsType::TRUNCATED_STATS);
    StringStats::SetMax(statistics, string_t(&max, 1), StringStatsType::TRUNCATED_STATS);
}

class DatabaseEntry final : public SchemaCatalogEntry {
  public:
    DatabaseEntry(Catalog &owner, CreateSchemaInfo &info, Tables &all) : SchemaCatalogEntry(owner, info), tables(all) {
    }

    optional_ptr<CatalogEntry> LookupEntry(CatalogTransaction transaction, const EntryLookupInfo &lookup) override {
        if (!HoldsTables(lookup.GetCatalogType())) return nullptr;
        const ny_named_table *found =
            ny_namespace_find_table(&tables.names, name.c_str(), lookup.GetEntryName().c_str());
        if (!found) return nullptr;
        auto entry = tables.Open(transaction.GetContext(), *this, found->name, found->stored_name, 0);
        if (entry || !found->external_note) return entry.get();
        throw CatalogException("external table %s stands for %s, which no longer exists", found->name,
                               found->stored_name);
    }
    void Scan(ClientContext &context, CatalogType kind, const std::function<void(CatalogEntry &)> &visit) override {
        for (size_t i = 0; HoldsTables(kind) && i < tables.names.tables.count; i++) {
            const ny_named_table &table = tables.names.tables.items[i];
            if (name != table.database) continue;
            if (auto entry = tables.Open(context, *this, table.name, table.stored_name, 0)) visit(*entry);
        }
    }
    void Scan(CatalogType, const std::function<void(CatalogEntry &)> &) override {
        throw NotImplementedException("Nyala's tables can be listed only by a query");
    }

    optional_ptr<CatalogEntry> CreateView(CatalogTransaction, CreateViewInfo &) override {
        RefuseToStore("VIEW");
    }
    optional_ptr<CatalogEntry> CreateFunction(CatalogTransaction, CreateFunctionInfo &) override {
        RefuseToStore("MACRO");
    }
    optional_ptr<CatalogEntry> CreateSequence(CatalogTransaction, CreateSequenceInfo &) override {
        RefuseToStore("SEQUENCE");
    }
    optional_ptr<CatalogEntry> CreateType(CatalogTransaction, CreateTypeInfo &) override {
        RefuseToStore("TYPE");
    }
    optional_ptr<CatalogEntry> CreateTable(CatalogTransaction, BoundCreateTableInfo &) override {
        RefuseChange();
    }
    optional_ptr<CatalogEntry> CreateIndex(CatalogTransaction, CreateIndexInfo &, TableCatalogEntry &) override {
        RefuseChange();
    }
    void DropEntry(ClientContext &, DropInfo &) override {
        RefuseChange();
    }
    void Alter(CatalogTransaction, AlterInfo &) override {
        RefuseChange();
    }

  private:
    static bool HoldsTables(CatalogType kind) {
        return kind == CatalogType::TABLE_ENTRY || kind == CatalogType::VIEW_ENTRY;
    }

    Tables &tables;
};

class NyalaCatalog final : public Catalog {
  public:
    NyalaCatalog(AttachedDatabase &attached, Tables &all) : Catalog(attached), tables(all) {
    }

    optional_ptr<SchemaCatalogEntry> LookupSchema(CatalogTransaction, const EntryLookupInfo &lookup,
                                                  OnEntryNotFound if_not_found) override {
        const char *wanted = lookup.GetEntryName().c_str();
        if (lookup.GetEntryIdentifier() == NY_DEFAULT_DATABASE) return Database(NY_DEFAULT_DATABASE);
        if (const char *found = ny_namespace_find_database(&tables.names, wanted)) return Database(found);
        if (if_not_found == OnEntryNotFound::RETURN_NULL) return nullptr;
        throw CatalogException("there is no database %s", wanted);
    }
    void ScanSchemas(ClientContext &, std::function<void(SchemaCatalogEntry &)> visit) override {
        for (size_t i = 0; i < tables.names.databases.count; i++) visit(Database(tables.names.databases.items[i]));
    }
    optional<Identifier> GetDefaultSchema() const override {
        return Identifier(NY_DEFAULT_DATABASE);
    }
    void Initialize(bool) override {
    }
    string GetCatalogType() override {
        return "nyala";
    }
    DatabaseSize GetDatabaseSize(ClientContext &) override {
        return {};
    }
    bool InMemory() override {
        return false;
    }
    string GetDBPath() override {
        return {};
    }

    optional_ptr<CatalogEntry> CreateSchema(CatalogTransaction, CreateSchemaInfo &) override {
        RefuseChange();
    }
    PhysicalOperator &PlanCreateTableAs(ClientContext &, PhysicalPlanGenerator &, LogicalCreateTable &,
                                        PhysicalOperator &) override {
        RefuseChange();
    }
    PhysicalOperator &PlanInsert(ClientContext &, PhysicalPlanGenerator &, LogicalInsert &,
                                 optional_ptr<PhysicalOperator>) override {
        RefuseChange();
    }
    PhysicalOperator &PlanDelete(ClientContext &, PhysicalPlanGenerator &, LogicalDelete &,
                                 PhysicalOperator &) override {
        RefuseChange();
    }
    PhysicalOperator &PlanUpdate(ClientContext &, PhysicalPlanGenerator &, LogicalUpdate &,
                                 PhysicalOperator &) override {
        RefuseChange();
    }
    unique_ptr<LogicalOperator> BindCreateIndex(Binder &, CreateStatement &, TableCatalogEntry &,
                                                unique_ptr<LogicalOperator>) override {
        throw NotImplementedException("Nyala's tables have no index but the primary key");
    }

  private:
    void DropSchema(ClientContext &, DropInfo &) override {
        RefuseChange();
    }
    DatabaseEntry &Database(const char *spelling) {
        auto &entry = databases[spelling];
        if (entry) return *entry;
        CreateSchemaInfo info;
        info.SetQualifiedName(QualifiedName({Identifier(spelling)}, Identifier()));
        entry = make_uniq<DatabaseEntry>(*this, info, tables);
        return *entry;
    }

    Tables &tables;
    std::map<string, unique_ptr<DatabaseEntry>> databases;
};

/* DuckDB wants an object for each transaction. Nothing is in it, since snapshots belong to statements. */
class Transactions final : public TransactionManager {
  public:
    using TransactionManager::TransactionManager;

    Transaction &StartTransaction(ClientContext &context) override {
        auto transaction = make_uniq<Transaction>(*this, context);
        std::lock_guard<std::mutex> guard(lock);
        auto &slot = open[transaction.get()];
        slot = std::move(transaction);
        return *slot;
    }
    ErrorData CommitTransaction(ClientContext &, Transaction &transaction) override {
        RollbackTransaction(transaction);
        return {};
    }
    void RollbackTransaction(Transaction &transaction) override {
        std::lock_guard<std::mutex> guard(lock);
        open.erase(&transaction);
    }
    void Checkpoint(ClientContext &, bool) override {
    }

  private:
    std::mutex lock;
    std::map<Transaction *, unique_ptr<Transaction>> open;
};

struct CatalogSource final : StorageExtensionInfo {
    explicit CatalogSource(Tables &all) : tables(all) {
    }
    Tables &tables;
};

} // namespace

void UseNyalaCatalog(DBConfig &config, Tables &tables) {
    auto extension = make_shared_ptr<StorageExtension>();
    extension->storage_info = make_shared_ptr<CatalogSource>(tables);
    extension->attach = [](optional_ptr<StorageExtensionInfo> source, ClientContext &, AttachedDatabase &attached,
                           const string &, AttachInfo &, AttachOptions &) -> unique_ptr<Catalog> {
        return make_uniq<NyalaCatalog>(attached, static_cast<CatalogSource &>(*source).tables);
    };
    extension->create_transaction_manager = [](optional_ptr<StorageExtensionInfo>, AttachedDatabase &attached,
                                               Catalog &) -> unique_ptr<TransactionManager> {
        return make_uniq<Transactions>(attached);
    };
    StorageExtension::Register(config, "nyala", extension);
    config.options.database_type = "nyala";
}

Tables::~Tables() {
    ny_namespace_free(&names);
}

void Tables::EndStatement() {
    entries.clear();
    entry_numbers.clear();
}

void Tables::BeginStatement(ny_timestamp statement_snapshot) {
    EndStatement();
    failure.code = NY_OK;
    if (!client) return;
    snapshot = statement_snapshot ? statement_snapshot : ny_client_snapshot(client);
    ny_status status;
    Check(ny_namespace_refresh(&names, client, &status), status);
}

optional_ptr<TableEntry> Tables::Open(ClientContext &context, SchemaCatalogEntry &database, const char *name,
                                      const char *stored_name, ny_timestamp at) {
    auto key = std::make_tuple(&database, string(name), string(stored_name), at);
    if (auto known = entry_numbers.find(key); known != entry_numbers.end()) return entries[known->second].get();

    ny_status status;
    const ny_table *opened = nullptr;
    ny_code code = client ? ny_client_open_table(client, stored_name, &opened, &status) : NY_NOT_FOUND;
    if (code == NY_NOT_FOUND) return nullptr;
    Check(code, status);
    OwnedTable table(opened);

    bool strings_as_blobs = false;
    context.TryGetCurrentSetting(STRINGS_AS_BLOBS, strings_as_blobs);
    CreateTableInfo info(database, name);
    AddColumns(*table->schema, strings_as_blobs, info);
    entries.push_back(make_shared_ptr<TableEntry>(*this, database, info, std::move(table), at ? at : snapshot));
    entries.back()->is_past = at != 0;
    entries.back()->number = entry_numbers[key] = entries.size() - 1;
    return entries.back().get();
}

void Tables::Check(ny_code code, const ny_status &status) {
    if (code == NY_OK) return;
    std::lock_guard<std::mutex> guard(failure_lock);
    if (failure.code == NY_OK) failure = status;
    throw IOException(string(status.message));
}

bool Tables::TakeFailure(ny_status *status) {
    std::lock_guard<std::mutex> guard(failure_lock);
    if (failure.code == NY_OK) return false;
    *status = failure;
    failure.code = NY_OK;
    return true;
}

TableEntry::TableEntry(Tables &all, SchemaCatalogEntry &database, CreateTableInfo &info, OwnedTable opened,
                       ny_timestamp at)
    : TableCatalogEntry(database.ParentCatalog(), database, info), tables(all), table(std::move(opened)), snapshot(at),
      columns(std::move(info.columns)) {
    for (uint32_t i = 0; i < table->schema->column_count; i++) {
        const ny_column *column = &table->schema->columns[i];
        if (IsHidden(*table->schema, *column)) hidden = column;
        else visible.push_back(column);
    }
}

const ColumnList &TableEntry::GetColumns() const {
    return columns;
}

virtual_column_map_t TableEntry::GetVirtualColumns() const {
    virtual_column_map_t result = {{COLUMN_IDENTIFIER_EMPTY, TableColumn("", ColumnType(COLUMN_IDENTIFIER_EMPTY))}};
    if (hidden) result[VIRTUAL_COLUMN_START] = TableColumn(hidden->name, ColumnType(VIRTUAL_COLUMN_START));
    return result;
}

const ny_column *TableEntry::StoredColumn(column_t column) const {
    if (column < visible.size()) return visible[column];
    return column == VIRTUAL_COLUMN_START ? hidden : nullptr;
}

LogicalType TableEntry::ColumnType(column_t column) const {
    if (column < visible.size()) return columns.GetColumn(LogicalIndex(column)).Type();
    const ny_column *stored = StoredColumn(column);
    return stored ? ToDuckType(stored->type) : LogicalType::BOOLEAN;
}

/* Only DuckDB's own UPDATE, DELETE and MERGE ask. */
vector<column_t> TableEntry::GetRowIdColumns() const {
    RefuseChange();
}

TableFunction TableEntry::GetScanFunction(ClientContext &, unique_ptr<FunctionData> &bind_data) {
    bind_data = BindScan(*this);
    return ScanFunction(tables);
}

optional_idx TableEntry::LiveRows() {
    std::lock_guard<std::mutex> guard(count_lock);
    if (is_counted) return live_rows;
    ny_status status;
    ny_table_stats stats;
    ny_code code = ny_client_table_stats(tables.client, table.get(), &stats, &status);
    if (code != NY_NOT_AUTHORIZED) tables.Check(code, status);
    if (code == NY_OK) live_rows = stats.live_rows;
    is_counted = true;
    return live_rows;
}

/* A user who may read only some rows or columns is not told the count, which a plan can do without. */
uint64_t TableEntry::EstimateRows() {
    constexpr uint64_t GUESSED_ROWS = 100000;
    optional_idx rows = LiveRows();
    return rows.IsValid() ? rows.GetIndex() : GUESSED_ROWS;
}

TableStorageInfo TableEntry::GetStorageInfo(ClientContext &) {
    TableStorageInfo info;
    info.cardinality = EstimateRows();
    return info;
}

ny_table_scan *TableEntry::OpenScan(ny_scan_spec spec) {
    spec.snapshot = snapshot;
    ny_status status;
    ny_table_scan *scan = nullptr;
    auto open = is_past ? ny_table_scan_open_committed : ny_table_scan_open;
    tables.Check(open(tables.client, table.get(), &spec, &scan, &status), status);
    return scan;
}

/* The optimizer may drop a scan on the strength of statistics, so a trial scan first shows that the snapshot has not
 * expired, and waits until all writes below it are counted. */
unique_ptr<NodeStatistics> TableEntry::GetCardinality() {
    /* Nothing is known of a feed before its window is, so the table's size serves as a guess. */
    if (!cardinality && table->is_changes) {
        cardinality = make_uniq<NodeStatistics>(std::max<uint64_t>(EstimateRows(), 1));
    }
    if (!cardinality) {
        ny_table_scan *trial = OpenScan({});
        uint64_t bound = ny_table_scan_row_bound(trial);
        ny_table_scan_close(trial);
        cardinality = make_uniq<NodeStatistics>(std::min(EstimateRows(), bound), bound);
    }
    return make_uniq<NodeStatistics>(*cardinality);
}

unique_ptr<BaseStatistics> TableEntry::GetStatistics(ClientContext &, column_t column) {
    const ny_column *stored = StoredColumn(column);
    if (!stored || table->is_changes) return nullptr;
    idx_t rows = GetCardinality()->estimated_cardinality;
    if (column_stats.count(column) == 0) {
        ny_status status;
        ny_column_stats fetched;
        tables.Check(ny_client_column_stats(tables.client, table.get(), stored->id, &fetched, &status), status);
        column_stats[column] = fetched;
    }
    const ny_column_stats &known = column_stats[column];
    LogicalType seen_as = ColumnType(column);
    BaseStatistics result = BaseStatistics::CreateUnknown(seen_as);
    if (!stored->nullable || known.never_null) result.Set(StatsInfo::CANNOT_HAVE_NULL_VALUES);
    bool is_whole_key = table->schema->key_count == 1 && stored == table->schema->columns;
    result.SetDistinctCount(is_whole_key ? rows : std::min<idx_t>(known.distinct_estimate, rows));
    ny_physical physical = ny_type_physical(stored->type);
    if (known.has_range && physical == NY_BYTES) {
        SetStringBounds(result, known);
    } else if (known.has_range && ny_physical_is_integer(physical)) {
        NumericStats::SetMin(result, IntegerValue(seen_as, known.min));
        NumericStats::SetMax(result, IntegerValue(seen_as, known.max));
    }
    return result.ToUnique();
}

} // namespace nyala
