/* The pages of this server's replicas, and of the work on them. */
#include "web/pages/page.h"

#define NO_REPLICAS "This server holds no replicas."

static void put_error(ny_html *html, const json_t *replica) {
    const char *error = ny_json_get_text(replica, "error");
    if (*error) ny_html_put(html, "<p class=\"error\">%s</p>", error);
}

static void put_state(ny_html *html, const json_t *replica) {
    ny_html_badge(html, ny_json_get_text(replica, "state"));
    put_error(html, replica);
}

static json_t *sum_replicas(const json_t *replicas) {
    static const char *const keys[] = {"rows", "disk_bytes", "memory_bytes"};
    uint64_t sums[NY_COUNT(keys)] = {0}, leader_count = 0, troubled_count = 0;
    for (size_t i = 0; i < json_array_size(replicas); i++) {
        const json_t *replica = json_array_get(replicas, i);
        for (size_t at = 0; at < NY_COUNT(keys); at++) sums[at] += ny_json_get_count(replica, keys[at]);
        leader_count += strcmp(ny_json_get_text(replica, "role"), "leader") == 0;
        troubled_count += strcmp(ny_json_get_text(replica, "state"), "running") != 0;
    }
    json_t *totals = json_object();
    for (size_t at = 0; at < NY_COUNT(keys); at++) ny_json_set_count(totals, keys[at], sums[at]);
    ny_json_set_count(totals, "replicas", json_array_size(replicas));
    ny_json_set_count(totals, "leaders", leader_count);
    ny_json_set_count(totals, "troubled", troubled_count);
    return totals;
}

static void put_tablets(ny_html *html, const json_t *facts) {
    static const ny_html_field figures[] = {
        {"Replicas", "replicas", .kind = NY_CELL_COUNT},
        {"Leaders", "leaders", .kind = NY_CELL_COUNT},
        {"Not running", "troubled", .kind = NY_CELL_COUNT},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"On disk", "disk_bytes", .kind = NY_CELL_BYTES},
        {"Unflushed", "memory_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Tablet", "id", .kind = NY_CELL_ID, .link = "/tablet", .link_key = "id"},
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"Partition", "partition", .kind = NY_CELL_TEXT},
        {"State", "state", .kind = NY_CELL_BADGE, .put = put_state},
        {"Role", "role", .kind = NY_CELL_BADGE},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"On disk", "disk_bytes", .kind = NY_CELL_BYTES},
        {"Unflushed", "memory_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    const json_t *replicas = json_object_get(facts, "tablets");
    json_t *totals = sum_replicas(replicas);
    ny_html_tiles(html, totals, figures);
    json_decref(totals);
    ny_html_list(html, replicas, columns, "-state,table,partition", NO_REPLICAS);
}

const ny_page ny_tablets_page = {
    .path = "/tablets",
    .title = "Tablets",
    .menu = NY_MENU_SERVER,
    .icon = "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
    .topic = "tablets",
    .put_live = put_tablets,
    .traits = NY_PAGE_LIST | NY_PAGE_TABLETS,
};

static void put_leader(ny_html *html, const json_t *replica) {
    const char *leader = ny_json_get_text(replica, "leader_id");
    if (*leader) ny_html_server(html, leader, ny_consensus_page.path, ny_json_get_text(replica, "id"), NULL);
    else ny_html_badge(html, "unknown");
}

static void put_groups(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Tablet", "id", .kind = NY_CELL_ID, .link = "/tablet-consensus-status", .link_key = "id"},
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"Partition", "partition", .kind = NY_CELL_TEXT},
        {"Role", "role", .kind = NY_CELL_BADGE},
        {"Leader", "leader_id", .put = put_leader},
        {"Term", "term", .kind = NY_CELL_COUNT},
        {"Last index", "last_index", .kind = NY_CELL_COUNT},
        {"Committed", "commit_index", .kind = NY_CELL_COUNT},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "tablets"), columns, "table,partition", NO_REPLICAS);
}

const ny_page ny_raft_page = {
    .path = "/raft",
    .title = "Raft",
    .menu = NY_MENU_SERVER,
    .icon =
        "M9.5 5.5a2.5 2.5 0 1 0 5 0 2.5 2.5 0 0 0-5 0M3 18a2.5 2.5 0 1 0 5 0 2.5 2.5 0 0 0-5 0M16 18a2.5 2.5 0 1 0 5 0"
        " 2.5 2.5 0 0 0-5 0M11 8l-4 7.5M13 8l4 7.5M8 18h8",
    .topic = "tablets",
    .put_live = put_groups,
    .traits = NY_PAGE_LIST | NY_PAGE_TABLETS,
};

static void put_member(ny_html *html, const json_t *member) {
    ny_html_server(html, ny_json_get_text(member, "server_id"), ny_http_path(html->request), html->subject, NULL);
}

static void put_consensus(ny_html *html, const json_t *replica) {
    static const ny_html_field figures[] = {
        {"Role", "role", .kind = NY_CELL_BADGE},
        {"Term", "term", .kind = NY_CELL_COUNT},
        {"Last index", "last_index", .kind = NY_CELL_COUNT},
        {"Committed", "commit_index", .kind = NY_CELL_COUNT},
        {"Applied", "applied_index", .kind = NY_CELL_COUNT},
        {"Flushed", "flushed_index", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Member", .put = put_member},
        {"Role", "role", .kind = NY_CELL_BADGE},
        {"As its leader sees it", "health", .kind = NY_CELL_BADGE},
        {"Will vote", "will_vote", .kind = NY_CELL_FLAG},
        {"Will leave", "will_leave", .kind = NY_CELL_FLAG},
        {"UUID", "server_id", .kind = NY_CELL_ID},
        {"Joined at index", "joined_index", .kind = NY_CELL_COUNT},
        {0},
    };
    ny_html_tiles(html, replica, figures);
    ny_html_table(html, json_object_get(replica, "members"), columns, "The replica has failed, and knows no members.");
    if (ny_json_get_flag(replica, "is_changing_members"))
        ny_html_put(html, "<p class=\"note\">A change of members is in the log, and not yet committed.</p>");
}

const ny_page ny_consensus_page = {
    .path = "/tablet-consensus-status",
    .title = "Raft group",
    .topic = "tablet",
    .put_live = put_consensus,
    .traits = NY_PAGE_SUBJECT,
    .title_key = "id",
};

static void put_tablet(ny_html *html, const json_t *replica) {
    static const ny_html_field figures[] = {
        {"State", "state", .kind = NY_CELL_BADGE},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"On disk", "disk_bytes", .kind = NY_CELL_BYTES},
        {"Unflushed", "memory_bytes", .kind = NY_CELL_BYTES},
        {"Rowsets", "rowsets", .kind = NY_CELL_COUNT},
        {"Overlap", "overlap", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field about[] = {
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"Partition", "partition", .kind = NY_CELL_TEXT},
        {"Log directory", "wal_directory", .kind = NY_CELL_CODE},
        {"Data directory", "data_directory", .kind = NY_CELL_CODE},
        {"History", "history_bytes", .kind = NY_CELL_BYTES},
        {"History begins", "horizon_ms", .kind = NY_CELL_TIME},
        {"Writes in flight", "in_flight_bytes", .kind = NY_CELL_BYTES},
        {"Job", "job", .kind = NY_CELL_BADGE},
        {"Schema version", "schema_version", .kind = NY_CELL_COUNT},
        {0},
    };
    const char *error = ny_json_get_text(replica, "error");
    if (*error) ny_html_put(html, "<p class=\"card failure\">%s</p>", error);
    ny_html_tiles(html, replica, figures);
    ny_html_details(html, replica, about);
    ny_html_put(html, "<h2>Raft</h2>");
    put_consensus(html, replica);
}

const ny_page ny_tablet_page = {
    .path = "/tablet",
    .title = "Tablet",
    .topic = "tablet",
    .put_live = put_tablet,
    .traits = NY_PAGE_SUBJECT,
    .title_key = "id",
};

static void put_job(ny_html *html, const json_t *replica) {
    const char *job = ny_json_get_text(replica, "job");
    ny_html_badge(html, *job ? job : "none");
    put_error(html, replica);
}

static void put_maintenance(ny_html *html, const json_t *facts) {
    static const ny_html_field figures[] = {
        {"Jobs running", "jobs", .kind = NY_CELL_COUNT},
        {"At most", "jobs_max", .kind = NY_CELL_COUNT},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Tablet", "id", .kind = NY_CELL_ID, .link = "/tablet", .link_key = "id"},
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"Job", "job", .kind = NY_CELL_BADGE, .put = put_job},
        {"Unflushed", "memory_bytes", .kind = NY_CELL_BYTES},
        {"Unflushed entries", "unflushed_entries", .kind = NY_CELL_COUNT},
        {"Rowsets", "rowsets", .kind = NY_CELL_COUNT},
        {"Overlap", "overlap", .kind = NY_CELL_COUNT},
        {"History", "history_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    ny_html_tiles(html, facts, figures);
    ny_html_list(html, json_object_get(facts, "tablets"), columns, "-error,-job,-overlap,-memory_bytes",
                 "Nothing is left to flush or merge.");
    ny_html_put(html, "<p class=\"note\">Overlap is the most rowsets that cover one key. Merges bring it down.</p>");
}

const ny_page ny_maintenance_page = {
    .path = "/maintenance-manager",
    .title = "Maintenance",
    .menu = NY_MENU_SERVER,
    .icon = "M20 12a8 8 0 0 1-14 5.3M4 12a8 8 0 0 1 14-5.3M19 3v4h-4M5 21v-4h4",
    .topic = "maintenance",
    .put_live = put_maintenance,
    .traits = NY_PAGE_LIST,
};

static void put_trackers(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Tablet", "id", .kind = NY_CELL_ID, .link = "/tablet", .link_key = "id"},
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"Partition", "partition", .kind = NY_CELL_TEXT},
        {"Unflushed", "memory_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "tablets"), columns, "-memory_bytes", NO_REPLICAS);
}

const ny_page ny_trackers_page = {
    .path = "/mem-trackers",
    .title = "Memory by tablet",
    .topic = "tablets",
    .put_live = put_trackers,
    .traits = NY_PAGE_LIST,
};

static void put_scans(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Tablet", "tablet_id", .kind = NY_CELL_ID, .link = "/tablet", .link_key = "tablet_id"},
        {"Table", "table", .kind = NY_CELL_TEXT, .link = "/table", .link_key = "table_id"},
        {"User", "user", .kind = NY_CELL_TEXT},
        {"State", "state", .kind = NY_CELL_BADGE},
        {"Columns", "columns", .kind = NY_CELL_COUNT},
        {"Calls", "calls", .kind = NY_CELL_COUNT},
        {"Memory", "memory_bytes", .kind = NY_CELL_BYTES},
        {"Idle for", "idle_ms", .kind = NY_CELL_MS},
        {"Expires in", "expires_in_ms", .kind = NY_CELL_MS},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "scans"), columns, "-memory_bytes",
                 "No scanner is open. A scan that ends in one call never shows here.");
}

const ny_page ny_scans_page = {
    .path = "/scans",
    .title = "Scans",
    .menu = NY_MENU_SERVER,
    .icon = "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 0 0-13 0M15.5 15.5L20 20",
    .topic = "scans",
    .put_live = put_scans,
    .traits = NY_PAGE_LIST | NY_PAGE_TABLETS,
};
