#include "pgwire/qualifier.h"

#include <strings.h>

#include "pgwire/settings.h"

#define PUBLIC "public"

/* A name and all that dots join to it. */
typedef struct {
    ny_sql_token before, first, second;
    unsigned part_count;
    size_t end;
} dotted_name;

static ny_sql_token token_after(ny_slice sql, ny_sql_token token) {
    return ny_sql_token_next(sql, token.offset + token.size);
}

static bool is_name(ny_sql_token token) {
    return token.kind == NY_TOKEN_WORD || token.kind == NY_TOKEN_QUOTED_NAME;
}

static bool is_named(ny_slice sql, ny_sql_token token, const char *name) {
    size_t quotes = token.kind == NY_TOKEN_QUOTED_NAME;
    return is_name(token) && token.size == strlen(name) + 2 * quotes &&
           strncasecmp((const char *)sql.data + token.offset + quotes, name, strlen(name)) == 0;
}

/* Start with zeros. */
static bool next_name(ny_slice sql, dotted_name *name) {
    ny_sql_token before = name->part_count == 1 ? name->first : (ny_sql_token){0},
                 token = ny_sql_token_next(sql, name->end);
    for (; token.size && !is_name(token); token = token_after(sql, token)) before = token;
    if (!token.size) return false;
    *name = (dotted_name){.before = before, .first = token, .part_count = 1};
    for (ny_sql_token dot = token_after(sql, token); ny_sql_token_is(sql, dot, "."); dot = token_after(sql, token)) {
        token = token_after(sql, dot);
        if (++name->part_count == 2) name->second = token;
    }
    name->end = token.offset + token.size;
    return true;
}

static bool must_be_table(ny_slice sql, const dotted_name *name) {
    static const char *const leads[] = {"FROM", "JOIN", "INTO", "UPDATE", "TABLE", "EXISTS", "DESCRIBE"};
    for (size_t i = 0; i < NY_COUNT(leads); i++)
        if (ny_sql_token_is(sql, name->before, leads[i])) return true;
    return false;
}

typedef struct {
    bool has_qualifier;
    bool may_have_public_table; /* Or such an alias, so that `public.x` may be its column. */
} findings;

static findings survey(ny_slice sql) {
    findings found = {0};
    for (dotted_name name = {0}; next_name(sql, &name);) {
        bool is_public = is_named(sql, name.first, PUBLIC);
        found.has_qualifier |=
            (is_public && name.part_count > 1) || (name.part_count > 2 && is_named(sql, name.first, NY_PG_DATABASE));
        found.may_have_public_table |=
            name.part_count == 1 ? is_public : must_be_table(sql, &name) && is_named(sql, name.second, PUBLIC);
    }
    return found;
}

static void respell(const ny_namespace *names, ny_slice sql, findings found, ny_buffer *out) {
    bool has_own_catalog = ny_namespace_find_database(names, NY_PG_DATABASE) != NULL,
         has_own_public = ny_namespace_find_database(names, PUBLIC) != NULL;
    size_t copied = 0;
    for (dotted_name name = {0}; next_name(sql, &name);) {
        /* With a database of that name, three parts may also be its table's column. */
        bool has_catalog = name.part_count > 2 && is_named(sql, name.first, NY_PG_DATABASE) &&
                           (!has_own_catalog || name.part_count > 3 || must_be_table(sql, &name));
        ny_sql_token schema = has_catalog ? name.second : name.first;
        bool is_default = !has_own_public && name.part_count > 1 && is_named(sql, schema, PUBLIC) &&
                          (name.part_count > 2 || !found.may_have_public_table || must_be_table(sql, &name));
        if (!has_catalog && !is_default) continue;
        ny_put_bytes(out, sql.data + copied, name.first.offset - copied);
        if (is_default) ny_sql_put_name(out, NY_DEFAULT_DATABASE);
        else if (name.first.kind == NY_TOKEN_QUOTED_NAME) ny_put_u8(out, ' '); /* It may have touched a keyword. */
        copied = schema.offset + (is_default ? schema.size : 0);
    }
    if (copied) ny_put_bytes(out, sql.data + copied, sql.size - copied);
}

bool ny_pg_has_qualifier(ny_slice sql) {
    return survey(sql).has_qualifier;
}

bool ny_pg_respell_qualifiers(ny_session *session, ny_slice sql, ny_buffer *out, ny_pg_error *error) {
    findings found = survey(sql);
    if (!found.has_qualifier) return true;
    const ny_namespace *names = NULL;
    if (ny_session_ready_names(session, &names, &error->status) != NY_OK) {
        ny_pg_classify(error, NULL);
        return false;
    }
    respell(names, sql, found, out);
    return true;
}
