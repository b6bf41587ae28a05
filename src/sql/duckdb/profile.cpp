/* What EXPLAIN ANALYZE says of a scan. */
#include "sql/duckdb/adapter.hpp"

#include "duckdb/main/profiler/profiling_node.hpp"

namespace nyala {

/* Storage counts the pages that it looks at. Those outside the key range, or in a tablet that cannot match, it never
 * sees, so they are worked out from the table's size. Each reader reports as it ends, and the last one's lines stay. */
void ProfileScan(TableEntry &entry, const ny_table_scan &scan, OperatorMetrics &metrics) {
    ny_scan_account account = ny_table_scan_account(&scan);
    bool has_size = !entry.table->is_changes && entry.LiveRows().IsValid();
    uint64_t rows = has_size ? entry.LiveRows().GetIndex() : 0;
    auto beyond = [](uint64_t all, uint64_t part) { return all - std::min(all, part); };
    InsertionOrderPreservingMap<string> lines = metrics.GetExtraInfo();
    lines["Tablets read"] = StringUtil::Format("%d of %d", account.tablets_read, entry.table->partitioning.tablet_count);
    lines["Rows read"] = std::to_string(account.counts.rows_returned);
    if (has_size) lines["Rows skipped"] = std::to_string(beyond(rows, account.counts.rows_returned));
    if (account.has_blocks && !entry.table->is_changes) {
        uint64_t pages = (rows + NY_BLOCK_ROWS - 1) / NY_BLOCK_ROWS;
        lines["Pages read"] = std::to_string(account.counts.blocks_read);
        lines["Pages skipped"] =
            std::to_string(std::max(account.counts.blocks_pruned, beyond(pages, account.counts.blocks_read)));
    }
    metrics.SetExtraInfo(std::move(lines));
}

} // namespace nyala
