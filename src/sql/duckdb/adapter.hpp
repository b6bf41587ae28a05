/* What the adapter's files share. README.md gives the reasons for its shape. */
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/function/table_function.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/planner/table_filter.hpp"

extern "C" {
#include "client/transaction.h"
#include "column/utf8.h"
#include "sql/duckdb/engine.h"
#include "sql/duckdb/message.h"
}

namespace nyala {
using namespace duckdb;

constexpr const char *CATALOG_NAME = NY_ENGINE_CATALOG;
constexpr const char *SCAN_FUNCTION = "nyala_scan";
constexpr const char *STRINGS_AS_BLOBS = "strings_as_blobs";

template <class T, auto RELEASE> struct Releaser {
    void operator()(T *object) const {
        RELEASE(object);
    }
};
template <class T, auto RELEASE> using Owned = std::unique_ptr<T, Releaser<T, RELEASE>>;
using OwnedTable = Owned<const ny_table, ny_table_release>;

class Tables;

/* One of Nyala's tables at one snapshot, for one statement. */
class TableEntry final : public TableCatalogEntry {
  public:
    TableEntry(Tables &tables, SchemaCatalogEntry &database, CreateTableInfo &info, OwnedTable table,
               ny_timestamp snapshot);

    const ColumnList &GetColumns() const override;
    virtual_column_map_t GetVirtualColumns() const override;
    vector<column_t> GetRowIdColumns() const override;
    TableFunction GetScanFunction(ClientContext &context, unique_ptr<FunctionData> &bind_data) override;
    TableStorageInfo GetStorageInfo(ClientContext &context) override;
    ny_table_scan *OpenScan(ny_scan_spec spec); /* At its snapshot. */
    unique_ptr<BaseStatistics> GetStatistics(ClientContext &context, column_t column) override;
    unique_ptr<NodeStatistics> GetCardinality();
    optional_idx LiveRows(); /* Unless they are withheld from the user. */

    /* By DuckDB's number for a column. NULL for the one that it asks for when it only counts rows. */
    const ny_column *StoredColumn(column_t column) const;
    LogicalType ColumnType(column_t column) const;

    Tables &tables;
    const OwnedTable table;
    const ny_timestamp snapshot;
    bool is_past = false; /* Read AS OF a time, so without the rows of an open transaction. */
    idx_t number = 0;     /* Among the statement's entries. */

  private:
    uint64_t EstimateRows();

    ColumnList columns;
    vector<const ny_column *> visible;
    const ny_column *hidden = nullptr;
    unique_ptr<NodeStatistics> cardinality;
    std::mutex count_lock; /* For the next two. */
    bool is_counted = false;
    optional_idx live_rows;
    std::map<column_t, ny_column_stats> column_stats;
};

/* What the running statement sees of Nyala. */
class Tables {
  public:
    explicit Tables(ny_client *client_to_borrow) : client(client_to_borrow) {
    }
    Tables(const Tables &) = delete;
    Tables &operator=(const Tables &) = delete;
    ~Tables();

    void BeginStatement(ny_timestamp statement_snapshot);
    void EndStatement();
    /* The same entry for the same arguments, which is how the optimizer knows two scans to be of one table. NULL if
     * there is no such table. With `at` 0 it is read as the statement sees it. */
    optional_ptr<TableEntry> Open(ClientContext &context, SchemaCatalogEntry &database, const char *name,
                                  const char *stored_name, ny_timestamp at);
    /* Throws unless `code` is NY_OK. From any thread. */
    void Check(ny_code code, const ny_status &status);
    /* What Check first threw for in this statement, so that it can reach the caller with its code. */
    bool TakeFailure(ny_status *status);

    ny_client *client;
    ny_namespace names = {};
    ny_timestamp snapshot = 0;
    vector<shared_ptr<TableEntry>> entries;
    bool counts_bytes = false;
    std::atomic<uint64_t> scanned_bytes{0};

  private:
    std::map<std::tuple<SchemaCatalogEntry *, string, string, ny_timestamp>, idx_t> entry_numbers;
    std::mutex failure_lock;
    ny_status failure = {};
};

/* catalog.cpp. Makes the database that `config` opens a view of `tables`. */
void UseNyalaCatalog(DBConfig &config, Tables &tables);

/* scan.cpp */
TableFunction ScanFunction(Tables &tables);
unique_ptr<FunctionData> BindScan(TableEntry &entry);

/* profile.cpp. Adds what a scan has read and skipped so far to the lines of EXPLAIN ANALYZE. */
void ProfileScan(TableEntry &entry, const ny_table_scan &scan, OperatorMetrics &metrics);

/* filters.cpp. The filters of a scan, parted into those that storage applies and those left to DuckDB's executor. */
class ScanFilters {
  public:
    struct Residual {
        idx_t position; /* Among the scan's columns. */
        const Expression *expression;
    };
    /* Borrows from `filter`. */
    void Add(idx_t position, const ny_column &column, const TableFilter &filter);

    vector<ny_predicate> predicates;
    vector<Residual> residuals;

  private:
    void AddConjuncts(idx_t position, const ny_column &column, const Expression &expression);
    bool Translate(const ny_column &column, const Expression &expression);
    bool TranslateList(const ny_column &column, const Expression &expression);

    std::list<vector<ny_value>> lists;
};

/* filters.cpp. Rewrites the plan's filters so that more of them can be pushed into a scan. */
void DropZoneCasts(ClientContext &context, LogicalGet &, FunctionData *, vector<unique_ptr<Expression>> &filters);

/* values.cpp */
LogicalType ToDuckType(ny_type type);
Value IntegerValue(const LogicalType &type, ny_int128 integer);
ny_value ToNyalaValue(const Value &value); /* Borrows bytes. */
void UseOffsetsInTimestampCasts(DatabaseInstance &database);

/* values.cpp. One column of some rows of a result, which owns its cells. */
class ResultCells {
  public:
    ResultCells(const Vector &source, idx_t count);

    /* The result borrows from this. Call it once. */
    ny_vector Convert(ClientContext &context, const ny_result_column &column, ny_fetch_form form);
    idx_t SizeBytes() const;

  private:
    void CastTo(ClientContext &context, const LogicalType &type);
    void PackStrings(const Vector &source, idx_t count);
    void RefuseAltered(const ny_result_column &column) const;
    ny_vector ViewFixed(ny_physical physical);

    unique_ptr<Vector> cells; /* NULL once they are packed. */
    std::vector<uint32_t> offsets;
    unsafe_unique_array<uint8_t> bytes;
    std::vector<uint64_t> validity; /* Empty without NULLs. */
};
void DescribeType(const LogicalType &type, ny_result_column &column); /* Sets all but the names. */

} // namespace nyala
