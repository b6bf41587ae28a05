#include "web/pages/html.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#include "column/utf8.h"

/* Knox puts its own address in place of this. */
#define KNOX_BASE "/KNOX-BASE"

enum { CONTROL_PICTURES = 0x2400 }; /* Unicode has a sign for each control character from here on. */

static void put_escaped(ny_buffer *out, const char *text) {
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    for (size_t size; at < end; at += NY_MAX(size, 1)) {
        size = ny_utf8_char_bytes((ny_slice){at, (size_t)(end - at)});
        uint8_t first = *at;
        if (size == 0) ny_put_text(out, "\uFFFD");
        else if (first < ' ' && first != '\n' && first != '\t') ny_put_format(out, "&#%d;", CONTROL_PICTURES + first);
        else if (strchr("<>&\"'", first)) ny_put_format(out, "&#%d;", first);
        else ny_put_bytes(out, at, size);
    }
}

void ny_html_put(ny_html *html, const char *markup, ...) {
    va_list texts;
    va_start(texts, markup);
    for (const char *mark; (mark = strstr(markup, "%s")); markup = mark + strlen("%s")) {
        ny_put_bytes(html->out, markup, (size_t)(mark - markup));
        put_escaped(html->out, va_arg(texts, const char *));
    }
    va_end(texts);
    ny_put_text(html->out, markup);
}

/* Knox encodes values itself, so behind it there is no way to write a character that has a meaning in a URL. */
static void put_url_value(ny_html *html, const char *value) {
    bool keeps_letters = ny_utf8_is_valid(ny_slice_of(value));
    for (const uint8_t *at = (const uint8_t *)value; *at; at++) {
        if (isalnum(*at) || strchr("-_.", *at)) ny_put_u8(html->out, *at);
        else if (!html->is_behind_knox) ny_put_format(html->out, "%%%02X", *at);
        else ny_put_u8(html->out, *at > 0x7f && keeps_letters ? *at : ' ');
    }
}

static bool is_self(const ny_html *html, const json_t *server) {
    return strcmp(ny_json_get_text(server, "id"), html->server->roles[NY_MASTER_ROLE].uuid.text) == 0;
}

void ny_html_url(ny_html *html, const char *attribute, const json_t *server, const char *path,
                 const ny_url_parameter *parameters) {
    ny_html_put(html, " %s=\"", attribute);
    if (server && !is_self(html, server))
        ny_html_put(html, "%s://%s", ny_web_scheme(&html->server->web), ny_json_get_text(server, "web_address"));
    else if (html->is_behind_knox) ny_html_put(html, KNOX_BASE);
    ny_html_put(html, "%s", path);
    const char *separator = "?";
    for (const ny_url_parameter *parameter = parameters; parameter && parameter->name; parameter++) {
        if (!parameter->value || !*parameter->value) continue;
        ny_put_format(html->out, "%s%s=", separator, parameter->name);
        put_url_value(html, parameter->value);
        separator = "&amp;";
    }
    ny_html_put(html, "\"");
}

static void open_link(ny_html *html, const json_t *server, const char *path, const char *id, const char *class_name) {
    ny_html_put(html, "<a");
    ny_html_url(html, "href", server, path, (ny_url_parameter[]){{"id", id}, {0}});
    if (class_name) ny_html_put(html, " class=\"%s\"", class_name);
    ny_html_put(html, ">");
}

void ny_html_link(ny_html *html, const char *path, const char *id, const char *text) {
    open_link(html, NULL, path, id, NULL);
    ny_html_put(html, "%s</a>", text);
}

static bool can_link_to(const ny_html *html, const json_t *server) {
    const char *address = ny_json_get_text(server, "web_address");
    for (const char *at = address; *at; at++)
        if (!isalnum((uint8_t)*at) && !strchr("-_.:[]", *at)) return false;
    return is_self(html, server) ||
           (*address && (ny_json_get_flag(server, "is_up") || ny_json_get_flag(server, "is_stale")));
}

void ny_html_server(ny_html *html, const char *server_id, const char *path, const char *id, const char *class_name) {
    const json_t *server = ny_facts_find_server(html->servers, server_id);
    const char *name = server ? ny_json_get_text(server, "name") : server_id;
    if (can_link_to(html, server)) {
        open_link(html, server, path, id, class_name);
        ny_html_put(html, "%s</a>", name);
    } else {
        bool is_down = json_is_false(json_object_get(server, "is_up"));
        ny_html_put(html, "<span class=\"%s%s\">%s</span>", class_name ? class_name : "", is_down ? " down" : "", name);
    }
}

typedef enum { PLAIN, GOOD, NOTABLE, DOUBTFUL, BAD, TONE_COUNT } tone;

static tone tone_of(const char *word) {
    static const char *const words[TONE_COUNT][8] = {
        [GOOD] = {"healthy", "up", "running", "reading"},
        [NOTABLE] = {"leader", "set", "flush", "merge", "compact", "expire", "moving"},
        [DOUBTFUL] = {"warning", "under-replicated", "maintenance", "decommissioning", "starting", "behind", "full",
                      "silent"},
        [BAD] = {"error", "critical", "unavailable", "down", "failed", "damaged", "absent"},
    };
    for (tone found = GOOD; found < TONE_COUNT; found++)
        for (size_t i = 0; i < NY_COUNT(words[found]) && words[found][i]; i++)
            if (strcmp(words[found][i], word) == 0) return found;
    return PLAIN;
}

int ny_badge_severity(const char *word) {
    return (int)NY_MAX(tone_of(word), GOOD) - GOOD;
}

void ny_html_badge(ny_html *html, const char *word) {
    static const char *const classes[TONE_COUNT] = {"plain", "good", "notable", "doubtful", "bad"};
    ny_html_put(html, "<span class=\"badge %s\">%s</span>", classes[tone_of(word)], word);
}

void ny_html_meter(ny_html *html, uint64_t used, uint64_t limit) {
    double percent = limit ? 100.0 * (double)NY_MIN(used, limit) / (double)limit : 0;
    ny_put_format(html->out,
                  "<svg class=\"meter\" viewBox=\"0 0 100 1\" preserveAspectRatio=\"none\" role=\"img\" "
                  "aria-label=\"%.0f percent\"><rect width=\"%.1f\" height=\"1\"></rect></svg>",
                  percent, percent);
}

void ny_html_icon(ny_html *html, const char *path_data) {
    ny_html_put(html, "<svg class=\"icon\" viewBox=\"0 0 24 24\" aria-hidden=\"true\"><path d=\"%s\"></path></svg>",
                path_data);
}

static void put_count(ny_buffer *out, uint64_t count) {
    uint64_t unit = 1;
    while (count / unit >= 1000) unit *= 1000;
    ny_put_format(out, "%" PRIu64, count / unit);
    while ((unit /= 1000) > 0) ny_put_format(out, ",%03" PRIu64, count / unit % 1000);
}

static void put_amount(ny_buffer *out, double amount, bool is_whole, const char *unit) {
    ny_put_format(out, "%.*f <small>%s</small>", is_whole || amount >= 100 ? 0 : 1, amount, unit);
}

static void put_bytes(ny_buffer *out, uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++) amount /= 1024;
    put_amount(out, amount, unit == 0, units[unit]);
}

static void put_span(ny_buffer *out, uint64_t ms) {
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}};
    size_t unit = 0;
    while (units[unit].ms > NY_MAX(ms, 1)) unit++;
    put_amount(out, (double)ms / (double)units[unit].ms, units[unit].ms == 1, units[unit].name);
}

static void put_time(ny_buffer *out, uint64_t ms) {
    time_t seconds = (time_t)(ms / 1000);
    struct tm parts;
    char text[64];
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%F %T", &parts))
        ny_put_format(out, "<time>%s <small>UTC</small></time>", text);
}

static void put_value(ny_html *html, const json_t *row, const ny_html_field *field) {
    const char *text = ny_json_get_text(row, field->key);
    uint64_t count = ny_json_get_count(row, field->key);
    switch (field->kind) {
    case NY_CELL_TEXT: ny_html_put(html, "<span class=\"text\">%s</span>", text); break;
    case NY_CELL_CODE: ny_html_put(html, "<code>%s</code>", text); break;
    case NY_CELL_ID: ny_html_put(html, "<code class=\"id\">%s</code>", text); break;
    case NY_CELL_BADGE: ny_html_badge(html, text); break;
    case NY_CELL_FLAG: ny_html_put(html, "yes"); break;
    case NY_CELL_TIME: put_time(html->out, count); break;
    case NY_CELL_COUNT: put_count(html->out, count); break;
    case NY_CELL_BYTES: put_bytes(html->out, count); break;
    case NY_CELL_MS: put_span(html->out, count); break;
    }
}

static bool is_blank(const json_t *value) {
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_string(value) && json_string_length(value) == 0);
}

void ny_html_cell(ny_html *html, const json_t *row, const ny_html_field *field) {
    if (field->put) {
        field->put(html, row);
    } else if (is_blank(json_object_get(row, field->key))) {
        ny_html_put(html, "<span class=\"blank\">&#8211;</span>");
    } else {
        const char *id = field->link_key ? ny_json_get_text(row, field->link_key) : NULL;
        bool is_link = field->link && (!id || *id);
        if (is_link) open_link(html, NULL, field->link, id, NULL);
        put_value(html, row, field);
        if (is_link) ny_html_put(html, "</a>");
    }
}

static void put_pairs(ny_html *html, const char *class_name, const json_t *facts, const ny_html_field *fields) {
    ny_html_put(html, "<dl class=\"%s\">", class_name);
    for (const ny_html_field *field = fields; field->title; field++) {
        ny_html_put(html, "<div><dt>%s</dt><dd>", field->title);
        ny_html_cell(html, facts, field);
        ny_html_put(html, "</dd></div>");
    }
    ny_html_put(html, "</dl>\n");
}

void ny_html_tiles(ny_html *html, const json_t *facts, const ny_html_field *fields) {
    put_pairs(html, "tiles", facts, fields);
}

void ny_html_details(ny_html *html, const json_t *facts, const ny_html_field *fields) {
    put_pairs(html, "card details", facts, fields);
}
