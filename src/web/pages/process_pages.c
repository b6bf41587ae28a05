/* The pages of this server's process and its disks. */
#include "web/pages/page.h"

static void put_disk(ny_html *html, const json_t *disk) {
    ny_html_put(html, "<code>%s</code> ", ny_json_get_text(disk, "path"));
    if (ny_json_get_flag(disk, "has_metadata")) ny_html_badge(html, "metadata");
    if (*ny_json_get_text(disk, "error"))
        ny_html_put(html, "<p class=\"error\">%s</p>", ny_json_get_text(disk, "error"));
}

static void put_disks(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Directory", "path", .put = put_disk},
        {"State", "state", .kind = NY_CELL_BADGE},
        {"Takes", "takes", .kind = NY_CELL_TEXT},
        {"Free", "free_bytes", .kind = NY_CELL_BYTES},
        {"Reserved", "reserved_bytes", .kind = NY_CELL_BYTES},
        {"Tablets", "tablets", .kind = NY_CELL_COUNT},
        {"Logs for", "logged_tablets", .kind = NY_CELL_COUNT},
        {"Log size", "log_bytes", .kind = NY_CELL_BYTES},
        {"Log backlog", "log_backlog_ms", .kind = NY_CELL_MS},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "disks"), columns, "-state", "");
}

const ny_page ny_disks_page = {
    .path = "/disks",
    .title = "Disks",
    .menu = NY_MENU_SERVER,
    .icon = "M4 6c0-4 16-4 16 0S4 10 4 6v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
    .topic = "disks",
    .put_live = put_disks,
    .traits = NY_PAGE_LIST,
};

static void put_use(ny_html *html, const json_t *budget) {
    ny_html_meter(html, ny_json_get_count(budget, "used_bytes"), ny_json_get_count(budget, "limit_bytes"));
}

static void put_memory(ny_html *html, const json_t *facts) {
    static const ny_html_field figures[] = {
        {"Resident", "resident_bytes", .kind = NY_CELL_BYTES},
        {"Limit", "limit_bytes", .kind = NY_CELL_BYTES},
        {"Heap in use", "heap_used_bytes", .kind = NY_CELL_BYTES},
        {"Heap kept free", "heap_free_bytes", .kind = NY_CELL_BYTES},
        {"Machine", "machine_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    static const ny_html_field columns[] = {
        {"Budget", "name", .kind = NY_CELL_TEXT},
        {"Used", "used_bytes", .kind = NY_CELL_BYTES},
        {"", .put = put_use},
        {"Limit", "limit_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    ny_html_tiles(html, facts, figures);
    ny_html_table(html, json_object_get(facts, "budgets"), columns, "");
    ny_html_put(html, "<p class=\"note\">");
    ny_html_link(html, ny_trackers_page.path, NULL, ny_trackers_page.title);
    ny_html_put(html, "</p>");
}

const ny_page ny_memory_page = {
    .path = "/memz",
    .title = "Memory",
    .menu = NY_MENU_SERVER,
    .icon = "M6 6h12v12H6zM10 3v3M14 3v3M10 18v3M14 18v3M3 10h3M3 14h3M18 10h3M18 14h3",
    .topic = "memory",
    .put_live = put_memory,
};

static void put_threads(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Thread", "name", .kind = NY_CELL_TEXT},        {"Id", "id", .kind = NY_CELL_CODE},
        {"State", "state", .kind = NY_CELL_BADGE},       {"User CPU", "user_ms", .kind = NY_CELL_MS},
        {"System CPU", "system_ms", .kind = NY_CELL_MS}, {0},
    };
    ny_html_list(html, json_object_get(facts, "threads"), columns, "name,id", "");
}

const ny_page ny_threads_page = {
    .path = "/threadz",
    .title = "Threads",
    .menu = NY_MENU_SERVER,
    .icon = "M3 7c6-4 12 4 18 0M3 12c6-4 12 4 18 0M3 17c6-4 12 4 18 0",
    .topic = "threads",
    .put_live = put_threads,
    .traits = NY_PAGE_LIST,
};

static void put_flags(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Flag", "name", .kind = NY_CELL_CODE},     {"Value", "value", .kind = NY_CELL_CODE},
        {"Source", "state", .kind = NY_CELL_BADGE}, {"Can change", "is_live", .kind = NY_CELL_FLAG},
        {"Meaning", "help", .kind = NY_CELL_TEXT},  {0},
    };
    ny_html_list(html, json_object_get(facts, "flags"), columns, "-state,name", "");
}

const ny_page ny_flags_page = {
    .path = "/varz",
    .title = "Flags",
    .menu = NY_MENU_SERVER,
    .icon = "M5 21V4h14l-3 4.5 3 4.5H5",
    .topic = "flags",
    .put_live = put_flags,
    .traits = NY_PAGE_LIST,
};

static void put_line_time(ny_html *html, const json_t *line) {
    ny_html_put(html, "<time>%s</time>", ny_json_get_text(line, "time"));
}

static void put_logs(ny_html *html, const json_t *facts) {
    static const ny_html_field columns[] = {
        {"Time", "time", .put = put_line_time},
        {"Level", "level", .kind = NY_CELL_BADGE},
        {"Message", "message", .kind = NY_CELL_CODE},
        {0},
    };
    ny_html_list(html, json_object_get(facts, "lines"), columns, "-", "Nothing has been logged.");
}

const ny_page ny_logs_page = {
    .path = "/logs",
    .title = "Logs",
    .menu = NY_MENU_SERVER,
    .icon = "M4 6h16M4 10h11M4 14h16M4 18h8",
    .topic = "logs",
    .put_live = put_logs,
    .traits = NY_PAGE_LIST,
};
