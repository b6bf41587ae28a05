/* What is around every page: its head, the menu and the heading. */
#include "web/pages/assets.h"
#include "web/pages/page.h"

#define HORNS "M10.5 21c0-5-6-5.5-6-10.5C4.5 7.5 7 6.5 6.5 3M13.5 21c0-5 6-5.5 6-10.5 0-3-2.5-4-2-7.5"
#define HALF_MOON "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18v18M12 8h8M12 12h9M12 16h8"
#define PULSE "M3 12h4l3-8 4 16 3-8h4"

static void put_asset(ny_html *html, const char *before, const char *attribute, const char *name, const char *after) {
    char *path = ny_format(NY_ASSETS_PATH "%s", name);
    ny_put_text(html->out, before);
    ny_html_url(html, attribute, NULL, path, (ny_url_parameter[]){{"v", ny_assets_version}, {0}});
    ny_put_text(html->out, after);
    free(path);
}

static const char *own_id(const ny_html *html) {
    return html->server->roles[NY_MASTER_ROLE].uuid.text;
}

static const char *own_name(const ny_html *html) {
    return ny_json_get_text(ny_facts_find_server(html->servers, own_id(html)), "name");
}

static void put_head(ny_html *html, const ny_page *page) {
    ny_html_put(html,
                "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>%s &#183; %s &#183; Nyala</title>\n",
                page->title, own_name(html));
    put_asset(html, "<link rel=\"icon\"", "href", "icon.svg", ">\n");
    put_asset(html, "<link rel=\"stylesheet\"", "href", "page.css", ">\n");
    put_asset(html, "<script", "src", "theme.js", "></script>\n");
    put_asset(html, "<script type=\"module\"", "src", "page.js", "></script>\n");
    if (page->script) put_asset(html, "<script type=\"module\"", "src", page->script, "></script>\n");
    ny_html_put(html, "</head>\n");
}

static void put_entry(ny_html *html, const char *path, const char *icon, const char *title, bool is_current) {
    ny_html_put(html, "<a");
    ny_html_url(html, "href", NULL, path, NULL);
    ny_put_text(html->out, is_current ? " aria-current=\"page\">" : ">");
    ny_html_icon(html, icon);
    ny_html_put(html, "%s</a>\n", title);
}

static void put_entries(ny_html *html, ny_menu menu, const ny_page *current) {
    bool has_tablets = html->server->roles[NY_TABLET_SERVER_ROLE].is_played;
    for (const ny_page *const *at = ny_pages; *at; at++) {
        const ny_page *page = *at;
        if (page->menu == menu && (has_tablets || !(page->traits & NY_PAGE_TABLETS)))
            put_entry(html, page->path, page->icon, page->title, page == current);
    }
}

/* Leads to the same page of another server. */
static void put_server_choice(ny_html *html, const ny_page *current) {
    const char *path = current->menu == NY_MENU_NONE ? "/" : current->path;
    ny_html_put(html, "<details><summary>%s</summary><div>", own_name(html));
    for (size_t i = 0; i < json_array_size(html->servers); i++)
        ny_html_server(html, ny_json_get_text(json_array_get(html->servers, i), "id"), path, NULL, NULL);
    ny_html_put(html, "</div></details>\n");
}

static void put_menu(ny_html *html, const ny_page *current) {
    ny_html_put(html, "<nav class=\"menu\" aria-label=\"Menu\"><div class=\"brand\">");
    put_entry(html, "/", HORNS, "Nyala", false);
    ny_html_put(html, "</div><h2>Cluster</h2>\n");
    put_entries(html, NY_MENU_CLUSTER, current);
    ny_html_put(html, "<h2>This server</h2>\n");
    put_server_choice(html, current);
    put_entries(html, NY_MENU_SERVER, current);
    ny_html_put(html, "<h2>Tools</h2>\n");
    put_entries(html, NY_MENU_TOOLS, current);
    put_entry(html, "/rpcz", "M4 8h15l-4-4M20 16H5l4 4", "Calls", false);
    put_entry(html, "/metrics", PULSE, "Metrics", false);
    ny_html_put(html, "<footer><span>%s</span><button id=\"theme\" type=\"button\" aria-label=\"Light or dark\">",
                html->server->version);
    ny_html_icon(html, HALF_MOON);
    ny_html_put(html, "</button></footer></nav>\n");
}

static void put_heading(ny_html *html, const ny_page *page, const json_t *facts) {
    ny_html_put(html, "<header><h1>");
    if (facts && page->title_key)
        ny_html_put(html, "<small>%s</small> <span class=\"text\">%s</span>", page->title,
                    ny_json_get_text(facts, page->title_key));
    else ny_html_put(html, "%s", page->title);
    ny_html_put(html, "</h1>");
    if (page->traits & NY_PAGE_LIST)
        ny_html_put(html, "<input id=\"filter\" type=\"search\" placeholder=\"Filter\" aria-label=\"Filter\">");
    if (page->put_live) ny_html_put(html, "<button id=\"pulse\" type=\"button\" data-state=\"live\">Live</button>");
    ny_html_put(html, "</header>\n");
}

void ny_page_put(ny_html *html, const ny_page *page, const json_t *facts, const ny_status *failure) {
    put_head(html, page);
    ny_html_put(html, "<body>");
    put_menu(html, page);
    ny_html_put(html, "<main>");
    put_heading(html, page, facts);
    ny_html_put(html, "<div id=\"live\">");
    if (failure) ny_html_put(html, "<p class=\"card failure\">%s</p>", failure->message);
    else if (page->put_live) page->put_live(html, facts);
    ny_html_put(html, "</div>\n");
    if (page->put_fixed) page->put_fixed(html);
    ny_html_put(html, "</main></body></html>\n");
}
