// The dashboard that every cluster has. docs/web.md describes the members of a chart.

const WRITE = "handler_latency_kudu_tserver_TabletServerService_Write";
const SCAN = "handler_latency_kudu_tserver_TabletServerService_Scan";
const HEARTBEAT = "handler_latency_kudu_master_MasterService_TSHeartbeat";

/** `named` has the name of each series by its label. */
function together(title, combine, named) {
    return { title, combine, series: Object.entries(named).map(([label, name]) => ({ name, label })) };
}

/** Only the leading master has these, so they do not follow the choice of a server. */
function ofLeader(title, named) {
    return { ...together(title, "max", named), all_servers: true };
}

function byServer(title, name, more) {
    return { title, combine: "each", series: [{ name, ...more }] };
}

/** Percentiles cannot be added up, so they are those of the slowest server. */
function latency(title, name) {
    const chart = together(title, "max", { mean: `${name}.mean`, p95: `${name}.p95`, "p99.99": `${name}.p9999` });
    chart.series[0].combine = "mean";
    return chart;
}

const TABLET_SERVERS = { role: "tablet_server" };

const SECTIONS = {
    Traffic: [
        together("Rows written, on all replicas", "sum", {
            inserted: "rows_inserted",
            upserted: "rows_upserted",
            updated: "rows_updated",
            deleted: "rows_deleted",
        }),
        latency("Write time", WRITE),
        together("Calls", "sum", { writes: `${WRITE}.rate`, scans: `${SCAN}.rate` }),
        byServer("Rows read", "scanner_rows_returned", TABLET_SERVERS),
        latency("Read time", SCAN),
        together("Transactions in flight", "sum", {
            all: "all_transactions_inflight",
            writes: "write_transactions_inflight",
            waiting: "writes_waiting",
        }),
    ],
    Cluster: [
        ofLeader("Servers up", { "tablet servers": "live_tablet_servers", masters: "live_masters" }),
        ofLeader("Tablets", {
            all: "num_tablets",
            "under-replicated": "tablets_under_replicated",
            unavailable: "tablets_unavailable",
        }),
        byServer("Replicas per server", "tablets_num_running", TABLET_SERVERS),
        byServer("Leaders per server", "num_raft_leaders", TABLET_SERVERS),
        byServer("Replica lag, in entries", "replica_lag_entries", TABLET_SERVERS),
        ofLeader("Lag of change consumers", { slowest: "consumer_lag_seconds" }),
    ],
    Storage: [
        together("Disk space of tablets", "sum", { total: "on_disk_size", data: "on_disk_data_size" }),
        byServer("Merge debt", "merge_debt_bytes", TABLET_SERVERS),
        {
            title: "Full and failed directories",
            combine: "sum",
            series: [
                { name: "data_dirs_full", label: "full on tablet servers", ...TABLET_SERVERS },
                { name: "data_dirs_full", label: "on masters", role: "master" },
                { name: "data_dirs_failed", label: "failed" },
            ],
        },
        byServer("Free for data", "data_dirs_space_available_bytes"),
        byServer("Free for logs", "wal_dir_space_available_bytes"),
        latency("Wait for admission", "admission_wait_time"),
    ],
    Machines: [
        together("Server CPU, in % of a core", "sum", { user: "cpu_utime", system: "cpu_stime" }),
        byServer("Server memory", "memory_usage"),
        byServer("Connections", "rpc_connections_open"),
        byServer("Host CPU", "host_cpu_busy_time", { over: "host_cpu_total_time" }),
        byServer("Host memory", "host_memory_used_bytes", { over: "host_memory_total_bytes" }),
        byServer("Host disk", "host_disk_used_bytes", { over: "host_disk_total_bytes" }),
    ],
    SQL: [
        {
            title: "Engines up",
            combine: "sum",
            all_servers: true,
            series: [
                { name: "sql_ready", label: "serving SQL" },
                { name: "live_tablet_servers", label: "tablet servers", combine: "max" },
            ],
        },
        together("Queries", "sum", {
            ended: "sql_queries",
            failed: "sql_queries_failed",
            spilled: "sql_queries_spilled",
            "not admitted": "sql_queries_rejected",
        }),
        latency("Query time", "sql_query_duration"),
        byServer("SQL connections", "sql_sessions_open"),
        together("Queries in progress", "sum", { running: "sql_queries_running", waiting: "sql_queries_queued" }),
        latency("Wait for query memory", "sql_queue_wait_time"),
        together("Memory of queries", "sum", { used: "sql_memory_usage", limit: "sql_memory_limit" }),
        byServer("Memory outside queries", "memory_outside_queries"),
        together("Bytes read and spilled", "sum", { read: "sql_bytes_scanned", spilled: "sql_bytes_spilled" }),
    ],
    Catalog: [
        ofLeader("Tables and databases", { tables: "num_tables", databases: "num_databases" }),
        ofLeader("Servers and the leading master", {
            connected: "catalog_connections",
            "tablet servers known": "registered_tablet_servers",
        }),
        ofLeader("Memory of the catalog", { held: "catalog_memory_bytes" }),
        latency("Heartbeat time at the master", HEARTBEAT),
        latency("Heartbeat round trip", "heartbeat_round_trip"),
        latency("Time for a change to spread", "catalog_update_duration"),
    ],
};

export const OVERVIEW = {
    name: "Overview",
    charts: Object.entries(SECTIONS).flatMap(([section, charts]) => charts.map((chart) => ({ ...chart, section }))),
};
