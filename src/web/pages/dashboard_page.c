/* The first page: the cluster's health, and the controls and the room for the charts that dashboard.js draws. */
#include "web/pages/page.h"

enum { PROBLEMS_SHOWN_MAX = 6, SERVERS_SHOWN_MAX = 24 };

/* Problems in a row that have one remedy share it. `next` may be NULL. */
static void put_problem(ny_html *html, const json_t *problem, const json_t *next) {
    const char *kind = ny_json_get_text(problem, "kind"), *text = ny_json_get_text(problem, "text");
    ny_html_put(html, "<li>");
    if (strcmp(kind, "tablets") == 0) ny_html_link(html, "/tables", NULL, text);
    else ny_html_put(html, "%s", text);
    if (strcmp(kind, "disk") == 0) {
        ny_html_put(html, " on ");
        ny_html_server(html, ny_json_get_text(problem, "server_id"), "/disks", NULL, NULL);
    }
    const char *remedy = ny_json_get_text(problem, "remedy");
    if (*remedy && strcmp(remedy, ny_json_get_text(next, "remedy")) != 0)
        ny_html_put(html, " <small>%s</small>", remedy);
    ny_html_put(html, "</li>");
}

static void put_verdict(ny_html *html, const json_t *health) {
    static const struct {
        const char *verdict, *tone, *title, *icon;
    } verdicts[] = {
        {"healthy", "good", "Healthy", "M5 12.5l4.5 4.5L19 7.5"},
        {"warning", "doubtful", "Needs attention", "M12 5v9M12 18.5v.1"},
        {"critical", "bad", "Unavailable", "M6 6l12 12M18 6L6 18"},
    };
    size_t at = 0;
    while (at + 1 < NY_COUNT(verdicts) && strcmp(verdicts[at].verdict, ny_json_get_text(health, "verdict")) != 0) at++;
    ny_html_put(html, "<div class=\"verdict %s\">", verdicts[at].tone);
    ny_html_icon(html, verdicts[at].icon);
    ny_html_put(html, "<div><h2>%s</h2><ul>", verdicts[at].title);
    const json_t *problems = json_object_get(health, "problems");
    size_t count = json_array_size(problems);
    if (count == 0) ny_html_put(html, "<li>Every server, disk and tablet is well.</li>");
    for (size_t i = 0; i < NY_MIN(count, PROBLEMS_SHOWN_MAX); i++)
        put_problem(html, json_array_get(problems, i),
                    i + 1 < PROBLEMS_SHOWN_MAX ? json_array_get(problems, i + 1) : NULL);
    if (count > PROBLEMS_SHOWN_MAX) ny_put_format(html->out, "<li>and %zu more</li>", count - PROBLEMS_SHOWN_MAX);
    ny_html_put(html, "</ul></div></div>");
}

static void put_share_up(ny_html *html, const char *role_key, const char *path) {
    size_t count = 0, up_count = 0;
    for (size_t i = 0; i < json_array_size(html->servers); i++) {
        const json_t *server = json_array_get(html->servers, i);
        if (!*ny_json_get_text(server, role_key)) continue;
        count++;
        up_count += ny_json_get_flag(server, "is_up");
    }
    if (ny_json_get_flag(json_array_get(html->servers, 0), "is_stale")) {
        ny_html_put(html, "<span class=\"blank\">&#8211;</span>");
        return;
    }
    ny_html_put(html, "<a");
    ny_html_url(html, "href", NULL, path, NULL);
    ny_put_format(html->out, ">%zu <small>of %zu</small></a>", up_count, count);
}

static void put_tablet_servers_up(ny_html *html, const json_t *health) {
    (void)health;
    put_share_up(html, "tablet_server_address", "/tablet-servers");
}

static void put_masters_up(ny_html *html, const json_t *health) {
    (void)health;
    put_share_up(html, "catalog_role", "/masters");
}

static void put_servers(ny_html *html) {
    size_t count = json_array_size(html->servers);
    ny_html_put(html, "<div class=\"servers\">");
    for (size_t i = 0; i < NY_MIN(count, SERVERS_SHOWN_MAX); i++) {
        const json_t *server = json_array_get(html->servers, i);
        const char *path = *ny_json_get_text(server, "tablet_server_address") ? "/tablets" : "/masters";
        ny_html_server(html, ny_json_get_text(server, "id"), path, NULL,
                       ny_json_get_flag(server, "is_stale") ? "chip" : "chip up");
    }
    if (count > SERVERS_SHOWN_MAX) ny_html_link(html, "/tablet-servers", NULL, "All servers");
    ny_html_put(html, "</div>");
}

static void put_exposures(ny_html *html, const json_t *exposures) {
    size_t count = json_array_size(exposures);
    if (count == 0) return;
    ny_html_put(html,
                "<div class=\"card exposures\" role=\"note\"><strong>Open to the network without a login</strong><ul>");
    for (size_t i = 0; i < NY_MIN(count, PROBLEMS_SHOWN_MAX); i++)
        ny_html_put(html, "<li>%s</li>", ny_json_get_text(json_array_get(exposures, i), "text"));
    if (count > PROBLEMS_SHOWN_MAX) ny_put_format(html->out, "<li>and %zu more</li>", count - PROBLEMS_SHOWN_MAX);
    ny_html_put(html, "</ul></div>\n");
}

static void put_health(ny_html *html, const json_t *health) {
    static const ny_html_field figures[] = {
        {"Tablet servers", .put = put_tablet_servers_up},
        {"Masters", .put = put_masters_up},
        {"Tables", "table_count", NY_CELL_COUNT, .link = "/tables"},
        {"Tablets", "tablet_count", .kind = NY_CELL_COUNT},
        {"Rows", "rows", .kind = NY_CELL_COUNT},
        {"Size", "size_bytes", .kind = NY_CELL_BYTES},
        {0},
    };
    put_exposures(html, json_object_get(health, "exposures"));
    ny_html_put(html, "<section class=\"card health\">");
    put_verdict(html, health);
    ny_html_tiles(html, health, figures);
    put_servers(html);
    ny_html_put(html, "</section>\n");
}

static const char toolbar[] =
    "<div class=\"toolbar\">"
    "<select id=\"board\" aria-label=\"Dashboard\"></select>"
    "<select id=\"server\" aria-label=\"Server\"></select>"
    "<select id=\"table\" aria-label=\"Table\"></select>"
    "<div id=\"range\" class=\"choices\" role=\"group\" aria-label=\"Time range\">"
    "<button type=\"button\" value=\"60\">1 min</button><button type=\"button\" value=\"300\">5 min</button>"
    "<button type=\"button\" value=\"900\">15 min</button><button type=\"button\" value=\"3600\">1 h</button></div>"
    "<div id=\"viewing\" class=\"actions\"><button id=\"edit\" type=\"button\">Edit</button>"
    "<button id=\"clone\" type=\"button\">Clone</button></div>"
    "<div id=\"editing\" class=\"actions\" hidden>"
    "<input id=\"name\" aria-label=\"Name of the dashboard\" maxlength=\"60\">"
    "<button id=\"add\" type=\"button\">Add chart</button><button id=\"delete\" type=\"button\">Delete</button>"
    "<button id=\"cancel\" type=\"button\">Cancel</button>"
    "<button id=\"save\" type=\"button\" class=\"primary\">Save</button></div>"
    "</div>\n<p id=\"notice\" class=\"card failure\" role=\"status\" hidden></p><div id=\"charts\"></div>\n";

static const char chart_dialog[] =
    "<dialog id=\"picker\" class=\"card\" aria-label=\"Add a chart\"><h2>Add a chart</h2>"
    "<input id=\"metric-filter\" type=\"search\" placeholder=\"Search the metrics\" aria-label=\"Search the metrics\">"
    "<select id=\"metric\" size=\"9\" aria-label=\"Metric\"></select><p id=\"metric-help\"></p>"
    "<div class=\"fields\"><label>Title <input id=\"chart-title\" maxlength=\"60\"></label>"
    "<label>Statistic <select id=\"field\"></select></label>"
    "<label>Servers <select id=\"combine\"><option value=\"each\">A line for each</option>"
    "<option value=\"sum\">Their sum</option><option value=\"mean\">Their mean</option>"
    "<option value=\"max\">The highest</option></select></label></div>"
    "<div class=\"actions\"><button id=\"picker-cancel\" type=\"button\">Cancel</button>"
    "<button id=\"picker-add\" type=\"button\" class=\"primary\">Add</button></div></dialog>\n";

static void put_charts(ny_html *html) {
    ny_html_put(html, "<section id=\"dashboard\"");
    ny_html_url(html, "data-history", NULL, "/api/history", NULL);
    ny_html_url(html, "data-definitions", NULL, "/api/metric-definitions", NULL);
    ny_html_url(html, "data-tables", NULL, "/api/tables", NULL);
    ny_html_url(html, "data-dashboards", NULL, "/api/dashboards", NULL);
    ny_html_url(html, "data-save", NULL, "/api/save-dashboard", NULL);
    ny_put_format(html->out, ">%s%s</section>\n", toolbar, chart_dialog);
}

const ny_page ny_dashboard_page = {
    .path = "/",
    .title = "Dashboard",
    .menu = NY_MENU_CLUSTER,
    .icon = "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
    .topic = "health",
    .put_live = put_health,
    .put_fixed = put_charts,
    .script = "dashboard.js",
};
