#include <strings.h>

#include "base/ascii.h"
#include "pgwire/catalog/translation.h"
#include "sql/script.h"

int ny_pg_relation_find(const char *prefix, ny_slice name) {
    size_t count = 0, skipped = strlen(prefix);
    const ny_pg_relation *relations = ny_pg_relations(&count);
    for (size_t i = 0; i < count; i++) {
        const char *known = relations[i].name;
        if (strlen(known) == skipped + name.size && strncmp(known, prefix, skipped) == 0 &&
            strncasecmp(known + skipped, (const char *)name.data, name.size) == 0)
            return (int)i;
    }
    return -1;
}

static void mark_uses(ny_pg_translation *self, const char *text) {
    ny_slice sql = ny_slice_of(text);
    for (ny_sql_token token = ny_sql_token_next(sql, 0); token.size;
         token = ny_sql_token_next(sql, token.offset + token.size)) {
        ny_slice word = {sql.data + token.offset, token.size};
        bool may_be_relation = ny_text_starts_with(word, "_") || ny_text_starts_with(word, "pg_");
        int found = may_be_relation ? ny_pg_relation_find("", word) : -1;
        if (found >= 0) self->is_used[found] = true;
    }
}

/* Calls within calls multiply, where a body uses an argument more than once. */
static bool has_room(ny_pg_translation *self, size_t more_bytes) {
    self->expanded_bytes += more_bytes;
    if (self->expanded_bytes > NY_STATEMENT_BYTES_MAX && !self->failed)
        self->failed = !ny_pg_fail(self->error, NY_PG_OVER_LIMIT, "the statement uses too much of the catalog");
    return !self->failed;
}

static void put_argument(ny_pg_translation *self, ny_slice argument, ny_buffer *out) {
    if (!has_room(self, argument.size)) return;
    ny_put_u8(out, '(');
    ny_put_bytes(out, argument.data, argument.size);
    ny_put_u8(out, ')');
}

void ny_pg_expand(ny_pg_translation *self, const char *body, const ny_slice *arguments, size_t count, ny_buffer *out) {
    if (!has_room(self, strlen(body))) return;
    mark_uses(self, body);
    while (*body && !self->failed) {
        size_t size = strcspn(body, "$@"), before = out->size;
        if (size) {
            ny_put_bytes(out, body, size);
        } else if (*body == '$') {
            size_t index = (size_t)(body[1] - '1');
            put_argument(self, arguments && index < count ? arguments[index] : ny_slice_of("NULL"), out);
            size = 2;
        } else {
            size = 1 + strspn(body + 1, "abcdefghijklmnopqrstuvwxyz");
            self->failed =
                !ny_pg_put_fact(&self->facts, (ny_slice){(const uint8_t *)body + 1, size - 1}, out, self->error);
            (void)has_room(self, out->size - before);
        }
        body += size;
    }
}

static const char *type_of_mark(char mark) {
    return mark == 't' ? "VARCHAR" : mark == 'b' ? "BOOLEAN" : mark == 'l' ? "BIGINT[]" : "VARCHAR[]";
}

static void put_empty_relation(ny_buffer *out, const char *columns) {
    for (const char *lead = "SELECT"; *columns; lead = ",") {
        size_t name_size = strcspn(columns, ": "), size = strcspn(columns, " ");
        const char *type = name_size < size ? type_of_mark(columns[size - 1]) : "BIGINT";
        ny_put_format(out, "%s NULL::%s AS %.*s", lead, type, (int)name_size, columns);
        columns += size + (columns[size] == ' ');
    }
    ny_put_text(out, " WHERE false");
}

void ny_pg_put_used_relations(ny_pg_translation *self, ny_buffer *out) {
    size_t count = 0;
    const ny_pg_relation *relations = ny_pg_relations(&count);
    for (size_t i = count; i-- > 0;)
        if (self->is_used[i] && relations[i].query) mark_uses(self, relations[i].query);
    const char *separator = "";
    for (size_t i = 0; i < count; i++) {
        if (!self->is_used[i]) continue;
        ny_put_format(out, "%s%s AS (", separator, relations[i].name);
        if (relations[i].query) ny_pg_expand(self, relations[i].query, NULL, 0, out);
        else put_empty_relation(out, relations[i].columns);
        ny_put_u8(out, ')');
        separator = ", ";
    }
}
