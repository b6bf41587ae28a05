/* A page shows the facts of one topic inside the frame that all share. To add one, define a ny_page and list it in
 * pages.c; a script or a style of its own is a line in ../CMakeLists.txt. */
#pragma once

#include "web/pages/html.h"

typedef enum { NY_MENU_NONE, NY_MENU_CLUSTER, NY_MENU_SERVER, NY_MENU_TOOLS } ny_menu;

enum {
    NY_PAGE_LIST = 1,    /* It calls ny_html_list, and so gets a box for the filter. */
    NY_PAGE_SUBJECT = 2, /* It is about what the parameter `id` names, and its facts have that id. */
    NY_PAGE_TABLETS = 4, /* Only a tablet server has it in the menu. */
};

typedef struct {
    const char *path, *title;
    ny_menu menu;
    const char *icon;  /* For the menu: see ny_html_icon. */
    const char *topic; /* Or NULL, and then so are its facts. */
    /* Or NULL. Writes the part that the browser fetches again every few seconds. */
    void (*put_live)(ny_html *html, const json_t *facts);
    unsigned traits;
    const char *title_key;            /* Or NULL. The member of the facts that is a better heading. */
    void (*put_fixed)(ny_html *html); /* Or NULL. Writes what follows that part, and stays. */
    const char *script;               /* Or NULL. The name of an asset. */
} ny_page;

extern const ny_page *const ny_pages[]; /* In the order of the menu. The last is NULL. */

/* frame.c. `failure` says why there are no facts, or is NULL. */
void ny_page_put(ny_html *html, const ny_page *page, const json_t *facts, const ny_status *failure);

extern const ny_page ny_dashboard_page;
extern const ny_page ny_servers_page, ny_masters_page, ny_tables_page, ny_table_page;
extern const ny_page ny_tablets_page, ny_tablet_page, ny_raft_page, ny_consensus_page, ny_maintenance_page,
    ny_trackers_page, ny_scans_page;
extern const ny_page ny_disks_page, ny_memory_page, ny_threads_page, ny_flags_page, ny_logs_page, ny_tracing_page;
