/* Records a trace of this server, shows where the time went, and offers the file. */
#include "web/pages/page.h"

static const char parts[] =
    "<div class=\"toolbar\"><input id=\"categories\" value=\"*\" maxlength=\"255\" aria-label=\"Categories\">"
    "<button id=\"record\" type=\"button\" class=\"primary\">Record</button>"
    "<button id=\"download\" type=\"button\" disabled>Download</button></div>\n"
    "<p id=\"progress\" class=\"note\" role=\"status\">Record while the server is at work. Perfetto and "
    "chrome://tracing open the file; <code>nyala trace</code> makes one of all servers together.</p>\n"
    "<div id=\"results\"></div>";

static void put_recorder(ny_html *html) {
    ny_html_put(html, "<section id=\"tracing\"");
    ny_html_url(html, "data-begin", NULL, "/tracing/json/begin_recording", NULL);
    ny_html_url(html, "data-end", NULL, "/tracing/json/end_recording", NULL);
    ny_html_url(html, "data-fullness", NULL, "/tracing/json/get_buffer_percent_full", NULL);
    ny_put_format(html->out, ">%s</section>\n", parts);
}

const ny_page ny_tracing_page = {
    .path = "/tracing.html",
    .title = "Tracing",
    .menu = NY_MENU_TOOLS,
    .icon = "M4 6h9M8 12h8M12 18h8",
    .put_fixed = put_recorder,
    .script = "tracing.js",
};
