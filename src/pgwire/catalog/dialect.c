/* Copies a statement token by token, and rewrites what only PostgreSQL would understand. */
#include "base/ascii.h"
#include "pgwire/catalog/translation.h"
#include "pgwire/values/parameter.h"
#include "sql/statement/cursor.h"

enum { DEPTH_MAX = 200 };

#define AFTER_SELECT_LIST "FROM WHERE GROUP HAVING ORDER LIMIT OFFSET UNION INTERSECT EXCEPT"
#define AFTER_TABLE AFTER_SELECT_LIST " JOIN INNER LEFT RIGHT FULL CROSS NATURAL ON USING WINDOW QUALIFY"
#define BEFORE_OPERAND "SELECT WHERE AND OR NOT ON WHEN THEN ELSE BY HAVING DISTINCT"

typedef struct {
    ny_pg_translation translation;
    ny_sql_cursor cursor;
    ny_sql_token previous;
    ny_buffer *out;
    bool reads_catalog; /* Then it was written for PostgreSQL, and means what it does there. */
    unsigned depth;
    size_t pattern_offset; /* Of the token after the last LIKE that was spelled as an operator. */
} rewriter;

/* The text between a pair of brackets, or outside all. */
typedef struct {
    size_t operand;       /* Where, in the output, the expression starts that a cast would apply to. */
    bool operand_is_name; /* It is text or a parameter, and so not an OID. */
    bool in_select_list;
} level;

static bool is_done(const rewriter *self) {
    return ny_at_end(&self->cursor) || self->translation.failed;
}

static bool is_any(const rewriter *self, ny_sql_token token, const char *words) {
    ny_sql_cursor there = self->cursor;
    there.token = token;
    return token.size && ny_at_any(&there, words);
}

static ny_slice bare_name(const ny_sql_cursor *cursor) {
    size_t quotes = cursor->token.kind == NY_TOKEN_QUOTED_NAME;
    return (ny_slice){cursor->source.bytes.data + cursor->token.offset + quotes, cursor->token.size - 2 * quotes};
}

static bool at_schema(const ny_sql_cursor *cursor, const char *name) {
    if (!ny_at(cursor, name) &&
        !(cursor->token.kind == NY_TOKEN_QUOTED_NAME && ny_slice_equal(bare_name(cursor), ny_slice_of(name))))
        return false;
    ny_sql_cursor ahead = *cursor;
    ny_sql_cursor_advance(&ahead);
    return ny_at(&ahead, ".");
}

static int find_relation(const ny_sql_cursor *cursor, const char *prefix) {
    if (!ny_at_name(cursor)) return -1;
    ny_slice name = bare_name(cursor);
    return *prefix || (name.size > 3 && name.data[2] == '_') ? ny_pg_relation_find(prefix, name) : -1;
}

static const ny_pg_function *find_function(const ny_sql_cursor *cursor) {
    size_t count = 0;
    const ny_pg_function *functions = ny_pg_functions(&count);
    for (size_t i = 0; i < count && cursor->token.kind == NY_TOKEN_WORD; i++)
        if (ny_sql_token_is(cursor->source.bytes, cursor->token, functions[i].name)) return &functions[i];
    return NULL;
}

static void skip(rewriter *self) {
    self->previous = self->cursor.token;
    ny_sql_cursor_advance(&self->cursor);
}

static void copy_blanks(rewriter *self) {
    size_t start = self->previous.offset + self->previous.size;
    if (self->cursor.token.offset > start)
        ny_put_bytes(self->out, self->cursor.source.bytes.data + start, self->cursor.token.offset - start);
}

static void copy_token(rewriter *self) {
    ny_put_bytes(self->out, self->cursor.source.bytes.data + self->cursor.token.offset, self->cursor.token.size);
    skip(self);
}

static bool skip_schema(rewriter *self, const char *name) {
    if (!at_schema(&self->cursor, name)) return false;
    skip(self);
    skip(self);
    return true;
}

/* Cuts the output at `start`, and appends the body in its place. The pieces begin at `starts`, and end a byte before
 * the next. */
static void replace_by_body(rewriter *self, size_t start, const char *body, const size_t *starts, size_t count) {
    ny_slice arguments[NY_PG_ARGUMENTS_MAX];
    ny_buffer text = {0};
    const uint8_t *written = (const uint8_t *)ny_buffer_text(self->out); /* Not NULL, even if it is empty. */
    for (size_t i = 0; i < count; i++) arguments[i] = (ny_slice){written + starts[i], starts[i + 1] - 1 - starts[i]};
    ny_put_text(&text, "(");
    /* The statement keeps its parameters, even where the body has no use for them. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (strstr(body, (char[]){'$', (char)('1' + i), 0}) || !ny_text_contains(arguments[i], '$')) continue;
        if (kept++ == 0) ny_put_text(&text, "CASE ");
        ny_pg_expand(&self->translation, "WHEN $1 IS NULL AND false THEN NULL ", &arguments[i], 1, &text);
    }
    if (kept) ny_put_text(&text, "ELSE (");
    ny_pg_expand(&self->translation, body, arguments, count, &text);
    ny_put_text(&text, kept ? ") END)" : ")");
    self->out->size = start;
    ny_put_bytes(self->out, text.data, text.size);
    ny_buffer_free(&text);
}

static void rewrite_until(rewriter *self, level *here, const char *stops);

static void rewrite_brackets(rewriter *self) {
    copy_token(self);
    rewrite_until(self, &(level){.operand = self->out->size}, "");
    if (!is_done(self)) copy_token(self);
}

/* Returns false, with the call copied, if this is no call that the function takes. */
static bool rewrite_call(rewriter *self, const ny_pg_function *function) {
    size_t start = self->out->size, starts[NY_PG_ARGUMENTS_MAX + 1] = {0}, count = 0;
    copy_token(self);
    if (ny_at(&self->cursor, "(")) {
        copy_token(self);
        for (bool has_more = !ny_at(&self->cursor, ")"); has_more && !is_done(self); count++) {
            starts[NY_MIN(count, NY_PG_ARGUMENTS_MAX)] = self->out->size;
            rewrite_until(self, &(level){.operand = self->out->size}, ",");
            has_more = ny_at(&self->cursor, ",");
            if (has_more) copy_token(self);
        }
        if (is_done(self)) return false;
        copy_token(self);
    } else if (function->calling != NY_PG_MAY_BE_BARE) {
        return false;
    }
    if (count < function->arguments_min || count > function->arguments_max) return false;
    starts[count] = self->out->size;
    replace_by_body(self, start, function->body, starts, count);
    return true;
}

static void rewrite_function(rewriter *self, const level *here, const ny_pg_function *function, ny_sql_token before) {
    if (function->calling == NY_PG_RENAMED) {
        ny_put_text(self->out, function->body);
        skip(self);
        return;
    }
    bool starts_column = here->in_select_list && is_any(self, before, "SELECT DISTINCT ,");
    if (rewrite_call(self, function) && starts_column &&
        (ny_at_end(&self->cursor) || ny_at_any(&self->cursor, ", ) " AFTER_SELECT_LIST)))
        ny_put_format(self->out, " AS \"%s\"", function->name);
}

/* Under a name of its own, so that it hides no table of the user's. */
static void rewrite_standard_relation(rewriter *self, int relation) {
    size_t count = 0;
    const char *name = ny_pg_relations(&count)[relation].name, *short_name = name + strlen(NY_PG_STANDARD_PREFIX);
    self->translation.is_used[relation] = true;
    skip(self);
    if (ny_at(&self->cursor, ".")) ny_sql_put_name(self->out, short_name);
    else if (ny_at_name(&self->cursor) && !ny_at_any(&self->cursor, AFTER_TABLE)) ny_put_text(self->out, name);
    else ny_put_format(self->out, "%s AS \"%s\"", name, short_name);
}

static const ny_pg_alias_type *accept_alias_type(rewriter *self) {
    size_t count = 0;
    const ny_pg_alias_type *types = ny_pg_alias_types(&count);
    (void)skip_schema(self, "pg_catalog");
    for (size_t i = 0; i < count && self->reads_catalog; i++) {
        if (!ny_at(&self->cursor, types[i].type)) continue;
        skip(self);
        return &types[i];
    }
    return NULL;
}

/* PostgreSQL's value is both a name and an OID. Here it is the one that its operand is not, unless a cast follows. */
static void convert_alias(rewriter *self, const ny_pg_alias_type *type, size_t start, size_t operand, bool is_name) {
    ny_sql_cursor ahead = self->cursor;
    bool is_cast = ny_accept(&ahead, "::");
    if (is_cast) ny_accept(&ahead, "pg_catalog .");
    bool wants_oid = is_cast ? !ny_at_any(&ahead, "text varchar name") : is_name;
    size_t starts[] = {operand, self->out->size + 1};
    replace_by_body(self, start, wants_oid ? type->to_oid : type->to_name, starts, 1);
}

static void rewrite_colons(rewriter *self, const level *here) {
    skip(self);
    const ny_pg_alias_type *type = accept_alias_type(self);
    if (type) {
        convert_alias(self, type, here->operand, here->operand, here->operand_is_name);
        return;
    }
    ny_put_text(self->out, "::");
    if (ny_at_name(&self->cursor)) copy_token(self);
}

static void rewrite_cast(rewriter *self) {
    size_t start = self->out->size;
    copy_token(self);
    copy_token(self);
    level inside = {.operand = self->out->size};
    size_t operand = inside.operand;
    rewrite_until(self, &inside, "AS");
    if (ny_at(&self->cursor, "AS")) {
        skip(self);
        const ny_pg_alias_type *type = accept_alias_type(self);
        if (type && ny_at(&self->cursor, ")")) {
            skip(self);
            convert_alias(self, type, start, operand, inside.operand_is_name);
            return;
        }
        ny_put_text(self->out, type ? " AS VARCHAR" : " AS ");
    }
    rewrite_until(self, &inside, "");
    if (!is_done(self)) copy_token(self);
}

static bool holds_only_digits(const ny_parameter *list) {
    for (uint32_t i = 0; i < list->item_count; i++) {
        ny_value item = list->items[i].value;
        if (!item.is_null &&
            (!item.bytes.size || strspn((const char *)item.bytes.data, "0123456789") < item.bytes.size))
            return false;
    }
    return true;
}

static void put_list(ny_buffer *out, const ny_parameter *list) {
    bool is_numeric = holds_only_digits(list);
    ny_put_u8(out, '[');
    for (uint32_t i = 0; i < list->item_count; i++) {
        ny_value item = list->items[i].value;
        if (i) ny_put_u8(out, ',');
        if (item.is_null) ny_put_text(out, "NULL");
        else if (is_numeric) ny_put_bytes(out, item.bytes.data, item.bytes.size);
        else ny_sql_put_string(out, item.bytes);
    }
    ny_put_u8(out, ']');
}

/* '{1,2}' and '{a,"b c"}' as lists. Returns false for any other text. */
static bool put_array_literal(rewriter *self) {
    if (!ny_text_starts_with(bare_name(&self->cursor), "'{")) return false;
    ny_buffer text = {0};
    ny_parameter list;
    ny_sql_token_put_value(&text, self->cursor.source.bytes, self->cursor.token);
    bool is_array =
        ny_pg_parameter_decode(ny_pg_facts(NY_PG_TEXT)->array_oid, false, (ny_value){.bytes = ny_buffer_slice(&text)},
                               self->cursor.arena, &list, &(ny_pg_error){0});
    ny_buffer_free(&text);
    if (!is_array) return false;
    put_list(self->out, &list);
    skip(self);
    return true;
}

/* A string or a parameter. PostgreSQL's patterns have a backslash as their escape, unless they name another. */
static void rewrite_constant(rewriter *self, ny_sql_token before) {
    bool is_pattern = is_any(self, before, "LIKE ILIKE") || self->cursor.token.offset == self->pattern_offset;
    if (!self->reads_catalog || !put_array_literal(self)) copy_token(self);
    if (self->reads_catalog && is_pattern && !ny_at_any(&self->cursor, "ESCAPE :: ||"))
        ny_put_text(self->out, " ESCAPE '\\'");
}

/* From inside OPERATOR(). Only the words take an ESCAPE. */
static bool rewrite_like_operator(rewriter *self) {
    static const struct {
        const char *symbols, *words;
    } spellings[] = {
        {"~ ~ )", " LIKE "}, {"~ ~ * )", " ILIKE "}, {"! ~ ~ )", " NOT LIKE "}, {"! ~ ~ * )", " NOT ILIKE "}};
    for (size_t i = 0; i < NY_COUNT(spellings); i++) {
        if (!ny_at(&self->cursor, spellings[i].symbols)) continue;
        ny_put_text(self->out, spellings[i].words);
        while (!ny_at(&self->cursor, ")")) skip(self);
        skip(self);
        self->pattern_offset = self->cursor.token.offset;
        return true;
    }
    return false;
}

/* OPERATOR(pg_catalog.~) and COLLATE pg_catalog.default, by which psql guards against users' own. */
static bool rewrite_guard(rewriter *self) {
    if (ny_at(&self->cursor, "OPERATOR ( pg_catalog .")) {
        for (int i = 0; i < 4; i++) skip(self);
        if (rewrite_like_operator(self)) return true;
        while (!is_done(self) && !ny_at(&self->cursor, ")")) copy_token(self);
        skip(self);
        return true;
    }
    if (!ny_at(&self->cursor, "COLLATE pg_catalog .")) return false;
    for (int i = 0; i < 4; i++) skip(self);
    return true;
}

static void rewrite_name(rewriter *self, level *here, ny_sql_token before) {
    if (is_any(self, before, ". AS INTO")) {
        copy_token(self);
        return;
    }
    ny_sql_cursor ahead = self->cursor;
    ny_sql_cursor_advance(&ahead);
    ny_sql_cursor_advance(&ahead);
    int relation = at_schema(&self->cursor, "information_schema") ? find_relation(&ahead, NY_PG_STANDARD_PREFIX) : -1;
    if (relation >= 0 || find_function(&ahead)) (void)skip_schema(self, "information_schema");
    if (relation >= 0) {
        rewrite_standard_relation(self, relation);
        return;
    }
    (void)skip_schema(self, "pg_catalog");
    relation = find_relation(&self->cursor, "");
    if (relation >= 0) self->translation.is_used[relation] = true;
    const ny_pg_function *function = find_function(&self->cursor);
    if (ny_at_any(&self->cursor, "SELECT " AFTER_SELECT_LIST)) here->in_select_list = ny_at(&self->cursor, "SELECT");
    if (function) rewrite_function(self, here, function, before);
    else if (ny_at(&self->cursor, "CAST (")) rewrite_cast(self);
    else copy_token(self);
}

/* Whether the next token carries on the operand: a field, a call's arguments, a subscript or a cast. */
static bool continues_operand(const rewriter *self, ny_sql_token before) {
    if (ny_at_any(&self->cursor, ". :: [") || is_any(self, before, ".")) return true;
    return ny_at(&self->cursor, "(") && before.kind == NY_TOKEN_WORD && !is_any(self, before, BEFORE_OPERAND);
}

static void rewrite_item(rewriter *self, level *here, ny_sql_token before) {
    ny_sql_token_kind kind = self->cursor.token.kind;
    bool is_constant = kind == NY_TOKEN_STRING || kind == NY_TOKEN_PARAMETER || ny_at(&self->cursor, "?");
    if (!continues_operand(self, before)) {
        here->operand = self->out->size;
        here->operand_is_name = is_constant;
    }
    if (is_constant) rewrite_constant(self, before);
    else if (ny_at_any(&self->cursor, "( [ {")) rewrite_brackets(self);
    else if (ny_at(&self->cursor, "::")) rewrite_colons(self, here);
    else if (!ny_at_name(&self->cursor)) copy_token(self);
    else if (!rewrite_guard(self)) rewrite_name(self, here, before);
}

/* Also stops at a closing bracket. */
static void rewrite_until(rewriter *self, level *here, const char *stops) {
    if (++self->depth > DEPTH_MAX && !self->translation.failed)
        self->translation.failed = !ny_pg_fail(self->translation.error, NY_PG_OVER_LIMIT,
                                               "a statement that uses the catalog nests at most %d deep", DEPTH_MAX);
    while (!is_done(self) && !ny_at_any(&self->cursor, ") ] }") && !(*stops && ny_at_any(&self->cursor, stops))) {
        ny_sql_token before = self->previous;
        copy_blanks(self);
        rewrite_item(self, here, before);
    }
    self->depth--;
}

/* Returns whether anything needs rewriting. */
static bool survey(rewriter *self) {
    bool calls_function = false;
    ny_sql_cursor cursor = self->cursor;
    if (!ny_at_query(&cursor) && !ny_at_any(&cursor, "EXPLAIN INSERT UPSERT UPDATE DELETE")) return false;
    for (; !ny_at_end(&cursor) && !self->reads_catalog; ny_sql_cursor_advance(&cursor)) {
        if (!ny_at_name(&cursor)) continue;
        calls_function |= find_function(&cursor) != NULL;
        self->reads_catalog = at_schema(&cursor, "pg_catalog") || at_schema(&cursor, "information_schema") ||
                              find_relation(&cursor, "") >= 0 || ny_at_any(&cursor, "regclass regtype");
    }
    return calls_function || self->reads_catalog;
}

static void rewrite_statement(rewriter *self, ny_buffer *head) {
    ny_sql_cursor ahead = self->cursor;
    if (ny_accept(&ahead, "EXPLAIN")) ny_accept_any(&ahead, "ANALYZE ANALYSE");
    bool has_with = ny_accept(&ahead, "WITH RECURSIVE") || ny_accept(&ahead, "WITH");
    ny_put_bytes(head, self->cursor.source.bytes.data, ahead.token.offset);
    self->cursor = ahead;
    self->previous = (ny_sql_token){.offset = ahead.token.offset};
    for (level outermost = {0}; !is_done(self);) {
        rewrite_until(self, &outermost, "");
        if (!is_done(self)) copy_token(self);
    }
    if (!memchr(self->translation.is_used, true, sizeof self->translation.is_used)) return;
    ny_put_text(head, has_with ? " " : " WITH ");
    ny_pg_put_used_relations(&self->translation, head);
    ny_put_text(head, has_with ? ",\n" : "\n");
}

bool ny_pg_translate(const ny_pg_scene *scene, ny_slice sql, ny_buffer *out, ny_pg_error *error) {
    ny_arena arena = {0};
    ny_status syntax;
    ny_buffer body = {0};
    rewriter self = {.translation = {.facts.scene = scene, .error = error},
                     .cursor = ny_sql_cursor_start((ny_sql_text){sql, {1, 1}}, NY_DEFAULT_DATABASE, &arena, &syntax),
                     .out = &body};
    if (survey(&self)) rewrite_statement(&self, out);
    ny_put_bytes(out, body.data, body.size);
    if (self.cursor.failed) out->size = 0; /* The session will say what is wrong, and where. */
    ny_pg_catalog_facts_free(&self.translation.facts);
    ny_buffer_free(&body);
    ny_arena_free(&arena);
    return !self.translation.failed;
}
