#include "pgwire/state.h"
#include "pgwire/values/parameter.h"

static bool count_parameters(ny_pg_statement *statement, ny_pg_error *error) {
    ny_pg_command_kind kind = statement->command.kind;
    if (kind != NY_PG_PASS_ON && kind != NY_PG_DECLARE) return true;
    if (ny_sql_count_parameters(statement->text, &statement->used_count, &error->status) == NY_OK) return true;
    ny_pg_classify(error, NY_PG_SYNTAX_ERROR);
    return false;
}

/* PostgreSQL's "unknown" declares nothing. */
static void declare_types(ny_pg_statement *statement, ny_slice types) {
    enum { UNKNOWN_OID = 705 };
    statement->count = NY_MAX(statement->used_count, (uint32_t)(types.size / sizeof(uint32_t)));
    statement->oids = ny_arena_alloc(&statement->arena, statement->count * sizeof *statement->oids);
    ny_reader reader = {.rest = types};
    for (uint32_t i = 0; i < statement->count; i++) {
        uint32_t oid = ny_pg_read_u32(&reader);
        statement->oids[i] = oid == UNKNOWN_OID ? 0 : oid;
    }
}

/* The engine's OID is a BIGINT. asyncpg looks types up with an oid[], and would hang if told that it is another. */
static void declare_oid_lists(ny_pg_statement *statement) {
    ny_status syntax;
    ny_sql_cursor cursor = ny_sql_cursor_start(statement->text, NY_DEFAULT_DATABASE, &statement->arena, &syntax);
    while (statement->used_count && !ny_at_end(&cursor)) {
        uint32_t number = ny_sql_token_parameter_number(statement->text.bytes, cursor.token);
        ny_sql_cursor_advance(&cursor);
        if (number && number <= statement->count && !statement->oids[number - 1] && ny_at(&cursor, ":: oid [ ]"))
            statement->oids[number - 1] = ny_pg_facts(NY_PG_OID)->array_oid;
    }
}

ny_pg_statement *ny_pg_statement_create(ny_pg_conversation *self, const char *name, ny_sql_text text, ny_slice types,
                                        ny_pg_error *error) {
    ny_pg_statement *statement = NY_NEW(ny_pg_statement);
    statement->references = 1;
    statement->name = ny_arena_text(&statement->arena, name, strlen(name));
    statement->text = text;
    statement->text.bytes.data = (const uint8_t *)ny_arena_text(
        &statement->arena, text.bytes.size ? text.bytes.data : (const void *)"", text.bytes.size);
    bool is_sound = ny_pg_command_parse(statement->text, &statement->arena, &statement->command, error) &&
                    count_parameters(statement, error);
    if (is_sound) declare_types(statement, types);
    if (is_sound) declare_oid_lists(statement);
    if (is_sound && ny_pg_hold(self, &statement->held_bytes, statement->arena.total_bytes, error)) return statement;
    ny_pg_statement_release(self, statement);
    return NULL;
}

void ny_pg_statement_release(ny_pg_conversation *self, ny_pg_statement *statement) {
    if (--statement->references > 0) return;
    ny_pg_let_go(self, statement->held_bytes);
    ny_arena_free(&statement->arena);
    free(statement);
}

ny_pg_statement *ny_pg_statement_find(const ny_pg_conversation *self, const char *name) {
    for (size_t i = self->statements.count; i-- > 0;)
        if (strcmp(self->statements.items[i]->name, name) == 0) return self->statements.items[i];
    return NULL;
}

void ny_pg_statement_forget(ny_pg_conversation *self, const char *name) {
    for (size_t i = self->statements.count; i-- > 0;) {
        ny_pg_statement *statement = self->statements.items[i];
        if (name && strcmp(statement->name, name) != 0) continue;
        self->statements.items[i] = self->statements.items[--self->statements.count];
        ny_pg_statement_release(self, statement);
    }
}

static ny_parameters nulls_of_its_types(const ny_pg_statement *statement, ny_arena *arena) {
    ny_parameter *nulls = ny_arena_alloc(arena, statement->used_count * sizeof *nulls);
    ny_pg_error never;
    for (uint32_t i = 0; i < statement->used_count; i++)
        NY_ASSERT(
            ny_pg_parameter_decode(statement->oids[i], false, (ny_value){.is_null = true}, arena, &nulls[i], &never));
    return (ny_parameters){nulls, statement->used_count};
}

static void learn_types(ny_pg_statement *statement, const ny_description *description) {
    for (uint32_t i = 0; i < statement->count; i++) {
        if (statement->oids[i]) continue;
        bool is_known = i < description->parameter_count;
        statement->oids[i] = ny_pg_type_oid(is_known ? ny_pg_type_of_result(&description->parameters[i])
                                                     : (ny_pg_type){NY_PG_TEXT, false});
    }
}

static bool ask_session(ny_pg_conversation *self, ny_pg_statement *statement, ny_parameters values, ny_description *out,
                        ny_pg_error *error) {
    ny_sql_request request = {.parameters = values};
    ny_buffer room = {0};
    ny_pg_set_live_portal_aside(self);
    bool is_sound = ny_pg_text_for_session(self, statement, &room, &request.text, error) &&
                    (ny_session_describe(self->session, &request, out, &error->status) == NY_OK ||
                     ny_pg_session_failed(self, error));
    ny_buffer_free(&room);
    return is_sound;
}

bool ny_pg_statement_describe_text(ny_pg_conversation *self, ny_pg_statement *statement, ny_arena *arena,
                                   ny_pg_columns *columns, ny_pg_error *error) {
    ny_description description;
    bool is_sound = ask_session(self, statement, (ny_parameters){0}, &description, error) &&
                    ny_pg_columns_create(description.columns, description.column_count, arena, columns, error);
    ny_session_end_statement(self->session);
    return is_sound;
}

bool ny_pg_statement_describe(ny_pg_conversation *self, ny_pg_statement *statement, const ny_parameters *values,
                              ny_arena *arena, ny_pg_columns *columns, bool *has_rows, ny_pg_error *error) {
    ny_pg_command_kind kind = statement->command.kind;
    ny_description description = {0};
    bool is_for_session = kind == NY_PG_PASS_ON || kind == NY_PG_SHOW || kind == NY_PG_DECLARE;
    if (is_for_session &&
        !ask_session(self, statement, values ? *values : nulls_of_its_types(statement, arena), &description, error))
        return false;
    if (!values) learn_types(statement, &description);
    *has_rows = description.has_rows && kind != NY_PG_DECLARE;
    bool is_sound = ny_pg_columns_create(description.columns, description.column_count, arena, columns, error);
    if (is_for_session) ny_session_end_statement(self->session);
    const ny_pg_portal *cursor = kind == NY_PG_FETCH ? ny_pg_portal_find(self, statement->command.name) : NULL;
    if (cursor && cursor->has_rows) {
        *has_rows = true;
        *columns = cursor->columns;
    }
    return is_sound;
}
