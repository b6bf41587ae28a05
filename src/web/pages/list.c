/* Tables of rows. The server filters, sorts and cuts them, so a browser never gets more than a page of them. */
#include <stdio.h>

#include "web/pages/html.h"

enum { PAGE_ROWS = 100, FILTER_BYTES_MAX = 256, SORT_KEYS_MAX = 4 };

typedef struct {
    const char *key;
    bool descends, is_badge;
} sort_key;

typedef struct {
    const char *filter;
    const char *sort; /* The parameter, if it names a field. */
    sort_key keys[SORT_KEYS_MAX];
    size_t key_count;
    bool is_reversed;
} list_view;

typedef struct {
    const json_t *row;
    size_t number;
} listed_row;
typedef NY_ARRAY(listed_row) listed_rows;

static const ny_html_field *find_field(const ny_html_field *fields, const char *key) {
    for (const ny_html_field *field = fields; field->title; field++)
        if (field->key && strcmp(field->key, key) == 0) return field;
    return NULL;
}

static void add_key(list_view *view, const ny_html_field *fields, const char *text) {
    const char *key = text + (*text == '-');
    const ny_html_field *field = find_field(fields, key);
    if (view->key_count < SORT_KEYS_MAX)
        view->keys[view->key_count++] = (sort_key){key, *text == '-', field && field->kind == NY_CELL_BADGE};
}

static list_view read_view(ny_html *html, const ny_html_field *fields, const char *order) {
    ny_arena *arena = ny_http_arena(html->request);
    const char *filter = ny_http_parameter(html->request, "q"), *sort = ny_http_parameter(html->request, "sort");
    list_view view = {.is_reversed = strcmp(order, "-") == 0};
    view.filter = filter ? ny_arena_text(arena, filter, strnlen(filter, FILTER_BYTES_MAX)) : "";
    if (sort && find_field(fields, sort + (*sort == '-'))) {
        view.sort = sort;
        add_key(&view, fields, sort);
    }
    char *rest = ny_arena_text(arena, order, view.is_reversed ? 0 : strlen(order));
    for (const char *key; (key = strtok_r(rest, ",", &rest));) add_key(&view, fields, key);
    return view;
}

static bool has_word(const json_t *value, const char *word) {
    if (json_is_string(value)) return strcasestr(json_string_value(value), word) != NULL;
    json_t *object = (json_t *)value; /* Jansson iterates only over what may change. */
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (has_word(json_object_iter_value(at), word)) return true;
    return false;
}

static void choose_rows(const json_t *rows, const char *filter, listed_rows *out) {
    NY_ARRAY(const char *) words = {0};
    char *copy = ny_strdup(filter), *rest = copy;
    for (const char *word; (word = strtok_r(rest, " ", &rest));) NY_PUSH(words, word);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t found = 0;
        while (found < words.count && has_word(json_array_get(rows, i), words.items[found])) found++;
        if (found == words.count) NY_PUSH(*out, (listed_row){json_array_get(rows, i), i});
    }
    free((void *)words.items);
    free(copy);
}

static int compare_by(const json_t *left, const json_t *right, const sort_key *key) {
    uint64_t a = ny_json_get_count(left, key->key) + ny_json_get_flag(left, key->key);
    uint64_t b = ny_json_get_count(right, key->key) + ny_json_get_flag(right, key->key);
    if (a != b) return a < b ? -1 : 1;
    const char *first = ny_json_get_text(left, key->key), *second = ny_json_get_text(right, key->key);
    int order = strverscmp(first, second);
    int worse = order && key->is_badge ? ny_badge_severity(first) - ny_badge_severity(second) : 0;
    return worse ? worse : order;
}

static int compare_rows(const void *left, const void *right, void *context) {
    const listed_row *a = left, *b = right;
    const list_view *view = context;
    for (size_t i = 0; i < view->key_count; i++) {
        int order = compare_by(a->row, b->row, &view->keys[i]);
        if (order != 0) return (order < 0) == view->keys[i].descends ? 1 : -1;
    }
    int order = (a->number > b->number) - (a->number < b->number);
    return view->is_reversed ? -order : order;
}

static void put_view_link(ny_html *html, const list_view *view, const char *sort, const char *page, const char *text) {
    ny_html_put(html, "<a");
    ny_html_url(html, "href", NULL, ny_http_path(html->request),
                (ny_url_parameter[]){{"id", html->subject}, {"q", view->filter}, {"sort", sort}, {"page", page}, {0}});
    ny_html_put(html, ">%s</a>", text);
}

static const char *class_of(const ny_html_field *field) {
    return field->kind >= NY_CELL_COUNT ? " class=\"number\"" : "";
}

/* The first click puts first what is largest, newest or worst. */
static void put_heading(ny_html *html, const ny_html_field *field, const list_view *view) {
    ny_put_format(html->out, "<th%s", class_of(field));
    if (!view || !field->key) {
        ny_html_put(html, ">%s</th>", field->title);
        return;
    }
    const sort_key *current = view->sort && strcmp(view->keys[0].key, field->key) == 0 ? &view->keys[0] : NULL;
    if (current) ny_html_put(html, " aria-sort=\"%s\"", current->descends ? "descending" : "ascending");
    bool descends = current ? !current->descends : field->kind >= NY_CELL_BADGE;
    char *sort = ny_format("%s%s", descends ? "-" : "", field->key);
    ny_html_put(html, ">");
    put_view_link(html, view, sort, NULL, field->title);
    ny_html_put(html, "</th>");
    free(sort);
}

static void put_table(ny_html *html, const listed_row *rows, size_t count, const ny_html_field *fields,
                      const list_view *view) {
    ny_html_put(html, "<div class=\"card scrolls\"><table><thead><tr>");
    for (const ny_html_field *field = fields; field->title; field++) put_heading(html, field, view);
    ny_html_put(html, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < count; i++) {
        ny_html_put(html, "<tr>");
        for (const ny_html_field *field = fields; field->title; field++) {
            ny_put_format(html->out, "<td%s>", class_of(field));
            ny_html_cell(html, rows[i].row, field);
            ny_html_put(html, "</td>");
        }
        ny_html_put(html, "</tr>\n");
    }
    ny_html_put(html, "</tbody></table></div>\n");
}

static void put_nothing(ny_html *html, const char *why) {
    ny_html_put(html, "<p class=\"card empty\">%s</p>\n", why);
}

void ny_html_table(ny_html *html, const json_t *rows, const ny_html_field *fields, const char *if_empty) {
    listed_rows all = {0};
    choose_rows(rows, "", &all);
    if (all.count > 0) put_table(html, all.items, all.count, fields, NULL);
    else put_nothing(html, if_empty);
    free(all.items);
}

static void put_page_link(ny_html *html, const list_view *view, size_t page, bool exists, const char *text) {
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", page);
    if (exists) put_view_link(html, view, view->sort, number, text);
    else ny_html_put(html, "<span>%s</span>", text);
}

static void put_page(ny_html *html, const listed_rows *rows, const ny_html_field *fields, const list_view *view) {
    const char *asked = ny_http_parameter(html->request, "page");
    size_t last = (rows->count - 1) / PAGE_ROWS + 1, page = asked ? strtoul(asked, NULL, 10) : 1;
    page = NY_MAX(NY_MIN(page, last), 1);
    size_t first = (page - 1) * PAGE_ROWS, count = NY_MIN(rows->count - first, PAGE_ROWS);
    put_table(html, rows->items + first, count, fields, view);
    if (last == 1) return;
    ny_put_format(html->out, "<nav class=\"pager\" aria-label=\"Pages\"><p>%zu to %zu of %zu</p>", first + 1,
                  first + count, rows->count);
    put_page_link(html, view, 1, page > 1, "First");
    put_page_link(html, view, page - 1, page > 1, "Previous");
    put_page_link(html, view, page + 1, page < last, "Next");
    put_page_link(html, view, last, page < last, "Last");
    ny_html_put(html, "</nav>\n");
}

void ny_html_list(ny_html *html, const json_t *rows, const ny_html_field *fields, const char *order,
                  const char *if_empty) {
    list_view view = read_view(html, fields, order);
    listed_rows chosen = {0};
    choose_rows(rows, view.filter, &chosen);
    if (chosen.count > 0) {
        qsort_r(chosen.items, chosen.count, sizeof *chosen.items, compare_rows, &view);
        put_page(html, &chosen, fields, &view);
    } else {
        put_nothing(html, json_array_size(rows) > 0 ? "Nothing matches the filter." : if_empty);
    }
    free(chosen.items);
}
