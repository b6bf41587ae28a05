/* Every metric, once. Where Kudu has one of the same meaning, the name, unit and level are Kudu's. docs/metrics.md is
 * generated from these lists.
 *
 * X(name, kind, unit, level, traits, description). Each list becomes a struct with a field for each name. */
#pragma once

#include "runtime/histogram.h"

// clang-format off
#define NY_PROCESS_METRICS(X) \
    X(uptime, GAUGE, "microseconds", INFO, 0, "Time since the server started") \
    X(wall_clock, GAUGE, "microseconds", INFO, 0, "The machine's clock, since 1970") \
    X(cpu_utime, COUNTER, "milliseconds", INFO, 0, "Processor time of the process in user mode") \
    X(cpu_stime, COUNTER, "milliseconds", INFO, 0, "Processor time of the process in the kernel") \
    X(voluntary_context_switches, COUNTER, "context switches", INFO, 0, "Times that a thread has waited") \
    X(involuntary_context_switches, COUNTER, "context switches", INFO, 0, "Times that a thread had to yield its core") \
    X(threads_running, GAUGE, "threads", INFO, 0, "Threads of the process") \
    X(memory_usage, GAUGE, "bytes", INFO, 0, "Resident memory of the process") \
    X(memory_limit, GAUGE, "bytes", INFO, 0, "The limit on that memory") \
    X(memtable_usage, GAUGE, "bytes", INFO, 0, "Memory of unflushed changes") \
    X(memtable_limit, GAUGE, "bytes", INFO, 0, "Their share of the limit, at which writes wait for flushes") \
    X(block_cache_usage, GAUGE, "bytes", INFO, 0, "Memory of cached pages, key filters and indexes") \
    X(host_cpu_busy_time, COUNTER, "milliseconds", INFO, 0, "Time that the machine's cores have worked, summed") \
    X(host_cpu_total_time, COUNTER, "milliseconds", INFO, 0, "Time that they have worked or been idle") \
    X(host_memory_used_bytes, GAUGE, "bytes", INFO, 0, "The machine's memory that is not available") \
    X(host_memory_total_bytes, GAUGE, "bytes", INFO, 0, "The machine's memory") \
    X(host_disk_used_bytes, GAUGE, "bytes", INFO, 0, "Space that is not available on the volumes of its directories") \
    X(host_disk_total_bytes, GAUGE, "bytes", INFO, 0, "The size of those volumes, each counted once") \
    X(data_dirs_full, GAUGE, "data directories", WARN, 0, "Data directories that have no room") \
    X(data_dirs_failed, GAUGE, "data directories", WARN, 0, "Data directories that have failed") \
    X(data_dirs_space_available_bytes, GAUGE, "bytes", INFO, 0, "Room for data, less the reserves") \
    X(wal_dirs_full, GAUGE, "directories", WARN, 0, "WAL directories that have no room") \
    X(wal_dirs_failed, GAUGE, "directories", WARN, 0, "WAL directories that have failed") \
    X(wal_dir_space_available_bytes, GAUGE, "bytes", INFO, 0, "Room for logs, less the reserves") \
    X(log_bytes_logged, COUNTER, "bytes", DEBUG, 0, "Written to all logs") \
    X(log_sync_latency, HISTOGRAM, "microseconds", INFO, 0, "Time to write and sync one frame of any log") \
    X(apply_time, HISTOGRAM, "microseconds", DEBUG, 0, "Time that a replica takes to apply the entries of one turn") \
    X(flush_duration, HISTOGRAM, "microseconds", INFO, 0, "Time that a flush runs") \
    X(merge_duration, HISTOGRAM, "microseconds", INFO, 0, "Time that a merge, fold, combine or prune runs") \
    X(rpc_connections_accepted, COUNTER, "connections", INFO, 0, "Connections from clients and other servers") \
    X(rpc_connections_open, GAUGE, "connections", INFO, 0, "Those that are open now") \
    X(rpcs_queue_overflow, COUNTER, "requests", WARN, 0, "Calls answered as too busy, for any reason") \
    X(rpcs_timed_out_in_queue, COUNTER, "requests", WARN, 0, "Calls whose deadline passed before they could run") \
    X(heartbeat_round_trip, HISTOGRAM, "microseconds", INFO, 0, "From a report to the leading master to its answer") \
    X(sql_ready, GAUGE, "units", INFO, 0, "1 if it serves SQL, and else 0") \
    X(sql_sessions_open, GAUGE, "connections", INFO, 0, "PostgreSQL's clients that are logged in") \
    X(sql_engines_open, GAUGE, "units", DEBUG, 0, "Their query engines that are in memory") \
    X(sql_queries, COUNTER, "requests", INFO, 0, "SQL statements that have ended") \
    X(sql_queries_failed, COUNTER, "requests", INFO, 0, "Those that failed or were cancelled") \
    X(sql_queries_rejected, COUNTER, "requests", WARN, 0, "Those that waited for memory in vain") \
    X(sql_queries_spilled, COUNTER, "requests", WARN, 0, "Those that wrote to disk what did not fit their memory") \
    X(sql_queries_running, GAUGE, "requests", INFO, 0, "Queries that hold memory") \
    X(sql_queries_queued, GAUGE, "requests", WARN, 0, "Queries that wait for it") \
    X(sql_query_duration, HISTOGRAM, "microseconds", INFO, 0, "From a statement's start until its last row is sent") \
    X(sql_queue_wait_time, HISTOGRAM, "microseconds", INFO, 0, "Wait of each query that is not admitted at once") \
    X(sql_memory_usage, GAUGE, "bytes", INFO, 0, "Memory that running queries have allocated") \
    X(sql_memory_limit, GAUGE, "bytes", INFO, 0, "The share of the memory limit that is for SQL") \
    X(memory_outside_queries, GAUGE, "bytes", INFO, 0, "Resident memory, less that of running queries") \
    X(sql_bytes_spilled, COUNTER, "bytes", WARN, 0, "Written to disk by queries that did not fit their memory") \
    X(sql_bytes_scanned, COUNTER, "bytes", INFO, 0, "Cells that scans have handed to queries")

#define NY_TABLET_SERVER_METRICS(X) \
    X(tablets_num_running, GAUGE, "tablets", INFO, 0, "Replicas that serve") \
    X(tablets_num_failed, GAUGE, "tablets", WARN, 0, "Replicas that have failed") \
    X(num_raft_leaders, GAUGE, "tablets", INFO, 0, "Replicas that lead") \
    X(writes_waiting, GAUGE, "requests", WARN, 0, "Writes that wait for admission") \
    X(admission_wait_time, HISTOGRAM, "microseconds", INFO, 0, "Wait of each write that is not admitted at once") \
    X(admission_rejections, COUNTER, "requests", WARN, 0, "Writes that have waited and were then refused") \
    X(active_scanners, GAUGE, "scanners", INFO, 0, "Scanners that are open")

/* All but the first two are 0 or empty on a master that does not lead. */
#define NY_MASTER_METRICS(X) \
    X(num_raft_leaders, GAUGE, "tablets", INFO, 0, "1 if this master leads, and else 0") \
    X(handler_latency_kudu_master_MasterService_TSHeartbeat, HISTOGRAM, "microseconds", INFO, 0, \
      "Time to take in a server's report") \
    X(registered_masters, GAUGE, "servers", INFO, 0, "Servers that hold the catalog") \
    X(live_masters, GAUGE, "servers", INFO, 0, "Those of them that are up") \
    X(registered_tablet_servers, GAUGE, "servers", INFO, 0, "Tablet servers that have joined") \
    X(live_tablet_servers, GAUGE, "servers", INFO, 0, "Those of them that are up") \
    X(catalog_connections, GAUGE, "servers", INFO, 0, "Servers of any role that are up and report to this leader") \
    X(cluster_replica_skew, GAUGE, "tablets", WARN, 0, "Most replicas on a live tablet server, less the fewest") \
    X(num_databases, GAUGE, "databases", INFO, 0, "SQL's databases, the default one among them") \
    X(num_tables, GAUGE, "tables", INFO, 0, "Tables, without those that are soft-deleted") \
    X(num_tablets, GAUGE, "tablets", INFO, 0, "Their tablets") \
    X(tablets_under_replicated, GAUGE, "tablets", WARN, 0, "Tablets that serve with too few voters up") \
    X(tablets_unavailable, GAUGE, "tablets", WARN, 0, "Tablets without a leader or a majority") \
    X(catalog_memory_bytes, GAUGE, "bytes", INFO, 0, "Memory of the definitions and of the tablets' locations") \
    X(catalog_update_duration, HISTOGRAM, "microseconds", INFO, 0, \
      "From a table's creation or change until all its live servers have it") \
    X(consumer_lag_seconds, GAUGE, "seconds", WARN, 0, "How far the slowest consumer of any change feed is behind")

#define NY_TABLET_METRICS(X) \
    X(state, TEXT, "state", INFO, 0, "RUNNING or FAILED") \
    X(rows_inserted, COUNTER, "rows", INFO, 0, "Rows that inserts have added") \
    X(rows_upserted, COUNTER, "rows", INFO, 0, "Rows that upserts have added or changed") \
    X(rows_updated, COUNTER, "rows", INFO, 0, "Rows that updates have changed") \
    X(rows_deleted, COUNTER, "rows", INFO, 0, "Rows that deletes have removed") \
    X(upserts_as_updates, COUNTER, "rows", INFO, 0, "Upserts that found their row") \
    X(insertions_failed_dup_key, COUNTER, "rows", DEBUG, 0, "Inserts that failed because the key was present") \
    X(all_transactions_inflight, GAUGE, "transactions", DEBUG, 0, "Log entries that are yet to be applied") \
    X(write_transactions_inflight, GAUGE, "transactions", DEBUG, 0, "The writes among them") \
    X(scans_started, COUNTER, "scanners", INFO, 0, "Scanners that have been opened") \
    X(scanner_rows_returned, COUNTER, "rows", INFO, 0, "Rows that they have returned") \
    X(tablet_active_scanners, GAUGE, "scanners", INFO, 0, "Scanners that are open") \
    X(live_row_count, GAUGE, "rows", INFO, 0, "Rows in the replica") \
    X(on_disk_size, GAUGE, "bytes", INFO, 0, "Its files, and its entries in the log") \
    X(on_disk_data_size, GAUGE, "bytes", INFO, 0, "Its files of rows and patches, without history") \
    X(on_disk_history_size, GAUGE, "bytes", INFO, 0, "Its files that only earlier snapshots and the change feed read") \
    X(memrowset_size, GAUGE, "bytes", INFO, 0, "Memory of its unflushed changes") \
    X(num_rowsets_on_disk, GAUGE, "units", INFO, 0, "Rowsets, without history") \
    X(rowset_overlap, GAUGE, "units", INFO, NY_METRIC_MAX, "The most rowsets that cover one key") \
    X(merge_debt_bytes, GAUGE, "bytes", WARN, 0, \
      "Rowsets that the next merge or fold is due to rewrite, and all where over eight cover a key") \
    X(is_leader, GAUGE, "units", INFO, 0, "1 if the replica leads, and else 0") \
    X(raft_term, GAUGE, "units", DEBUG, NY_METRIC_MAX, "Its term, which rises with each election") \
    X(replica_lag_entries, GAUGE, "operations", WARN, NY_METRIC_MAX, \
      "On a leader: committed entries that its slowest voter lacks, also one that is down") \
    X(ops_behind_leader, GAUGE, "operations", WARN, NY_METRIC_MAX, \
      "On a follower: entries that it knows to be committed, and has not applied")

#define NY_TABLE_METRICS(X) \
    X(live_row_count, GAUGE, "rows", INFO, 0, "Rows, as its leaders last reported") \
    X(on_disk_size, GAUGE, "bytes", INFO, 0, "One replica of each tablet, with its unflushed changes") \
    X(column_count, GAUGE, "units", INFO, 0, "Its columns") \
    X(schema_version, GAUGE, "units", INFO, NY_METRIC_MAX, "Rises with each change of its columns")

#define NY_DIRECTORY_METRICS(X) \
    X(is_full, GAUGE, "units", WARN, 0, "1 if it has no room, and else 0") \
    X(is_failed, GAUGE, "units", WARN, 0, "1 if it has failed, and else 0") \
    X(space_available_bytes, GAUGE, "bytes", INFO, 0, "Room on its volume, less its reserve") \
    X(volume_bytes, GAUGE, "bytes", INFO, 0, "The size of its volume") \
    X(log_size, GAUGE, "bytes", INFO, 0, "What its log holds") \
    X(log_bytes_logged, COUNTER, "bytes", DEBUG, 0, "Written to its log") \
    X(log_sync_latency, HISTOGRAM, "microseconds", INFO, 0, "Time to write and sync one frame of its log")

#define NY_CONSUMER_METRICS(X) \
    X(lag, GAUGE, "seconds", WARN, NY_METRIC_MAX, "From the position that it has recorded to the present")
// clang-format on

typedef enum { NY_METRIC_COUNTER, NY_METRIC_GAUGE, NY_METRIC_HISTOGRAM, NY_METRIC_TEXT } ny_metric_kind;
typedef enum { NY_METRIC_DEBUG, NY_METRIC_INFO, NY_METRIC_WARN } ny_metric_level;
enum { NY_METRIC_MAX = 1 }; /* Several entities together have the greatest of their values, not the sum. */

/* A value that is unknown is left out. For the two pointers that is NULL. */
#define NY_METRIC_UNKNOWN INT64_MIN
typedef int64_t ny_metric_COUNTER, ny_metric_GAUGE;
typedef const ny_histogram *ny_metric_HISTOGRAM;
typedef const char *ny_metric_TEXT;

#define NY_METRIC_FIELD(name, kind, ...) ny_metric_##kind name;
// clang-format off
typedef struct { NY_PROCESS_METRICS(NY_METRIC_FIELD) } ny_process_metrics;
typedef struct { NY_TABLET_SERVER_METRICS(NY_METRIC_FIELD) } ny_tablet_server_metrics;
typedef struct { NY_MASTER_METRICS(NY_METRIC_FIELD) } ny_master_metrics;
typedef struct { NY_TABLET_METRICS(NY_METRIC_FIELD) } ny_tablet_metrics;
typedef struct { NY_TABLE_METRICS(NY_METRIC_FIELD) } ny_table_metrics;
typedef struct { NY_DIRECTORY_METRICS(NY_METRIC_FIELD) } ny_directory_metrics;
typedef struct { NY_CONSUMER_METRICS(NY_METRIC_FIELD) } ny_consumer_metrics;
// clang-format on

typedef struct {
    const char *name, *unit, *description;
    ny_metric_kind kind;
    ny_metric_level level;
    unsigned traits;
    size_t offset; /* In its struct. */
} ny_metric;

typedef enum {
    NY_OF_PROCESS,
    NY_OF_TABLET_SERVER,
    NY_OF_MASTER,
    NY_OF_TABLET,
    NY_OF_TABLE,
    NY_OF_DIRECTORY,
    NY_OF_CONSUMER,
    NY_METRIC_GROUP_COUNT,
} ny_metric_group_id;

typedef struct {
    const char *name;
    const char *entity; /* Its type in Kudu's JSON. */
    const ny_metric *metrics;
    size_t count, struct_bytes;
} ny_metric_group;
extern const ny_metric_group ny_metric_groups[NY_METRIC_GROUP_COUNT];
extern const ny_metric ny_call_latency_metric; /* There is one for each method, whose name follows. */

/* `values` is the struct of the metric's group. */
int64_t ny_metric_number(const ny_metric *metric, const void *values);
const ny_histogram *ny_metric_histogram(const ny_metric *metric, const void *values);
const char *ny_metric_text(const ny_metric *metric, const void *values);
bool ny_metric_is_known(const ny_metric *metric, const void *values);
/* Adds the numbers of one entity to those of another. Texts and histograms become unknown. */
void ny_metrics_merge(ny_metric_group_id group, void *total, const void *values);

const char *ny_metric_kind_name(ny_metric_kind kind); /* As in Kudu, a text is a gauge. */
const char *ny_metric_level_name(ny_metric_level level);
