/* Writes the parts of a page. Whatever these are given as text or as facts stays text.
 *
 * Two rules come from Apache Knox. It rewrites URLs only in attributes, so every URL is written by ny_html_url, also
 * those that scripts use. And it decodes attributes without encoding them again, so users' text never goes in one. */
#pragma once

#include "service/facts.h"
#include "web/http.h"

typedef struct {
    ny_buffer *out;
    ny_http_request *request;
    const ny_server *server;
    const json_t *servers; /* From ny_facts_list_servers. */
    const char *subject;   /* The id of the table or tablet that the page is about, or NULL. */
    bool is_behind_knox;
} ny_html;

/* Appends the markup, in which each "%s" stands for the next argument, as text. There are no other directives. */
void ny_html_put(ny_html *html, const char *markup, ...) NY_PRINTF(2, 3);

typedef struct {
    const char *name, *value; /* Left out if the value is NULL or empty. */
} ny_url_parameter;
/* Writes an attribute, after a space. `server` is one of html->servers, or NULL for this one. The parameters end with
 * one that has no name, or are NULL. Behind Knox, punctuation in their values becomes spaces. */
void ny_html_url(ny_html *html, const char *attribute, const json_t *server, const char *path,
                 const ny_url_parameter *parameters);
/* A link to a page of this server. `id` is its parameter, or NULL. */
void ny_html_link(ny_html *html, const char *path, const char *id, const char *text);
/* A server's name, as a link to that page of it if it can be reached. `class_name` is the element's. */
void ny_html_server(ny_html *html, const char *server_id, const char *path, const char *id, const char *class_name);

void ny_html_badge(ny_html *html, const char *word); /* In the colour of how good a state the word names. */
int ny_badge_severity(const char *word);             /* 0 for no trouble, and more for worse. */
void ny_html_meter(ny_html *html, uint64_t used, uint64_t limit);
void ny_html_icon(ny_html *html, const char *path_data); /* Strokes in a square of 24. */

typedef enum {
    NY_CELL_TEXT,
    NY_CELL_CODE, /* Text in a fixed width. */
    NY_CELL_ID,   /* In a table, only its beginning shows. */
    NY_CELL_BADGE,
    NY_CELL_FLAG,
    NY_CELL_TIME,  /* Milliseconds since 1970. */
    NY_CELL_COUNT, /* From here on they are set to the right. */
    NY_CELL_BYTES,
    NY_CELL_MS,
} ny_cell_kind;

/* How to show one member of a JSON object. Lists of these end with one that has no title. */
typedef struct {
    const char *title, *key;
    ny_cell_kind kind;
    const char *link, *link_key;                   /* Or NULL: a page, and the member that is its `id`. */
    void (*put)(ny_html *html, const json_t *row); /* Or NULL: writes the cell instead. */
} ny_html_field;

void ny_html_cell(ny_html *html, const json_t *row, const ny_html_field *field);
void ny_html_tiles(ny_html *html, const json_t *facts, const ny_html_field *fields);   /* A few large figures. */
void ny_html_details(ny_html *html, const json_t *facts, const ny_html_field *fields); /* Names beside values. */
/* All the rows, as they come. `if_empty` is said if there are none. */
void ny_html_table(ny_html *html, const json_t *rows, const ny_html_field *fields, const char *if_empty);
/* The same, filtered, sorted and cut into pages by the parameters `q`, `sort` and `page`, so a page has one at most.
 * `order` has keys with commas, each after a '-' to descend. A lone "-" reverses the rows. */
void ny_html_list(ny_html *html, const json_t *rows, const ny_html_field *fields, const char *order,
                  const char *if_empty);
