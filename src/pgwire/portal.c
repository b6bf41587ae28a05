#include "column/format.h"
#include "pgwire/state.h"
#include "pgwire/values/parameter.h"

#define SET_ASIDE_BYTES_MAX (UINT64_C(1) << 30)
enum { SPOOL_MEMORY_BYTES = 16 << 10 };

ny_pg_portal *ny_pg_portal_find(const ny_pg_conversation *self, const char *name) {
    for (size_t i = 0; i < self->portals.count; i++)
        if (strcmp(self->portals.items[i]->name, name) == 0) return self->portals.items[i];
    return NULL;
}

ny_pg_portal *ny_pg_portal_need(const ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    ny_pg_portal *portal = ny_pg_portal_find(self, name);
    if (!portal) (void)ny_pg_fail(error, NY_PG_NO_CURSOR, "there is no cursor or portal %s", ny_quote_text(name).text);
    return portal;
}

static bool may_create(const ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    if (ny_pg_portal_find(self, name))
        return ny_pg_fail(error, NY_PG_CURSOR_EXISTS, "there is a cursor or portal %s already",
                          ny_quote_text(name).text);
    return !*name || self->portals.count < NY_PG_PORTALS_MAX ||
           ny_pg_fail(error, NY_PG_OVER_LIMIT, "a connection has at most %d cursors and portals", NY_PG_PORTALS_MAX);
}

ny_pg_portal *ny_pg_portal_create(ny_pg_conversation *self, const char *name, ny_pg_statement *statement,
                                  ny_pg_error *error) {
    if (!may_create(self, name, error)) return NULL;
    ny_pg_portal *portal = NY_NEW(ny_pg_portal);
    portal->name = ny_arena_text(&portal->arena, name, strlen(name));
    portal->statement = statement;
    statement->references++;
    NY_PUSH(self->portals, portal);
    return portal;
}

static void end_result(ny_pg_conversation *self, ny_pg_portal *portal) {
    if (self->live != portal) return;
    ny_session_end_statement(self->session);
    portal->result = NULL;
    portal->rows.count = portal->next_row = 0;
    self->live = NULL;
}

static void drop_spool(ny_pg_portal *portal) {
    ny_spool_close(portal->spool);
    portal->spool = NULL;
    portal->rows.count = portal->next_row = 0;
}

void ny_pg_portal_close(ny_pg_conversation *self, ny_pg_portal *portal) {
    if (!portal) return;
    for (size_t i = 0; i < self->portals.count; i++)
        if (self->portals.items[i] == portal) self->portals.items[i] = self->portals.items[--self->portals.count];
    end_result(self, portal);
    drop_spool(portal);
    ny_pg_statement_release(self, portal->statement);
    ny_pg_let_go(self, portal->held_bytes);
    ny_arena_free(&portal->arena);
    free(portal);
}

void ny_pg_close_portals(ny_pg_conversation *self, const ny_pg_portal *spared, bool also_held) {
    for (size_t i = self->portals.count; i-- > 0;) {
        ny_pg_portal *portal = self->portals.items[i];
        bool is_held = portal->is_cursor && portal->statement->command.is_held;
        if (portal != spared && (also_held || !is_held)) ny_pg_portal_close(self, portal);
    }
}

/* Most text can stay untyped, which saves binding the statement twice. */
static bool learn_types_if_needed(ny_pg_conversation *self, ny_pg_statement *statement, const ny_pg_request *request,
                                  ny_pg_error *error) {
    ny_reader values = {.rest = request->values};
    bool is_needed = false;
    for (uint32_t i = 0; i < statement->used_count && !is_needed; i++) {
        ny_value cell = ny_pg_read_cell(&values);
        is_needed = !statement->oids[i] && !cell.is_null &&
                    (ny_pg_is_binary(request->value_formats, i) || ny_pg_text_needs_type(cell.bytes));
    }
    if (!is_needed) return true;
    ny_arena arena = {0};
    bool is_sound = ny_pg_statement_describe(self, statement, NULL, &arena, &(ny_pg_columns){0}, &(bool){false}, error);
    ny_arena_free(&arena);
    return is_sound;
}

bool ny_pg_portal_bind(ny_pg_conversation *self, ny_pg_portal *portal, const ny_pg_request *request,
                       ny_pg_error *error) {
    ny_pg_statement *statement = portal->statement;
    if (request->count != statement->count)
        return ny_pg_fail(error, NY_PG_PROTOCOL_VIOLATION, "the statement has %u parameters, but %u values were given",
                          statement->count, request->count);
    if (!learn_types_if_needed(self, statement, request, error)) return false;
    ny_slice formats = request->result_formats;
    if (formats.size)
        portal->formats = (ny_slice){ny_arena_copy(&portal->arena, formats.data, formats.size), formats.size};
    ny_parameter *items = ny_arena_alloc(&portal->arena, statement->used_count * sizeof *items);
    portal->parameters = (ny_parameters){items, statement->used_count};
    ny_reader values = {.rest = request->values};
    for (uint32_t i = 0; i < statement->used_count; i++) {
        ny_value cell = ny_pg_read_cell(&values);
        bool is_binary = ny_pg_is_binary(request->value_formats, i);
        if (!ny_pg_parameter_decode(statement->oids[i], is_binary, cell, &portal->arena, &items[i], error)) {
            ny_status_prefix(&error->status, "parameter $%u", i + 1);
            return false;
        }
        if (!ny_pg_hold(self, &portal->held_bytes, portal->arena.total_bytes, error)) return false;
    }
    return ny_pg_hold(self, &portal->held_bytes, portal->arena.total_bytes, error);
}

static bool fetch_live(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    portal->next_row = 0;
    bool is_sound =
        ny_result_next_mixed(portal->result, portal->columns.forms, &portal->rows, &error->status) == NY_OK ||
        ny_pg_session_failed(self, error);
    if (!is_sound || portal->rows.count == 0) end_result(self, portal);
    return is_sound;
}

/* Appends the rows that have not been sent. */
static ny_code spool_rest_of_batch(ny_pg_portal *portal, uint64_t *spooled_bytes, ny_status *status) {
    uint32_t count = portal->rows.count - portal->next_row, width = portal->columns.count;
    ny_batch_column *columns = NY_NEW_ARRAY(ny_batch_column, width);
    uint8_t *operations = ny_alloc_zeroed(portal->rows.count);
    uint32_t *rows = NY_NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) rows[i] = portal->next_row + i;
    for (uint32_t i = 0; i < width; i++) {
        columns[i] = (ny_batch_column){.id = i, .values = portal->rows.columns[i]};
        *spooled_bytes += ny_vector_size_bytes(&columns[i].values);
    }
    ny_batch batch = {.row_count = portal->rows.count, .ops = operations, .column_count = width, .columns = columns};
    ny_code code = *spooled_bytes <= SET_ASIDE_BYTES_MAX && width <= NY_COLUMNS_MAX
                       ? ny_spool_append(portal->spool, &batch, portal->next_row ? rows : NULL, count, status)
                       : ny_fail(status, NY_NOT_SUPPORTED,
                                 "another statement ran while this cursor had over 1 GiB left to read, or over %d "
                                 "columns; read it to its end first, or use another connection",
                                 NY_COLUMNS_MAX);
    free(rows);
    free(operations);
    free(columns);
    return code;
}

/* A failure is the portal's, and is told when its reader gets that far. */
void ny_pg_set_live_portal_aside(ny_pg_conversation *self) {
    ny_pg_portal *portal = self->live;
    if (!portal) return;
    portal->spool = ny_spool_open(NULL, ny_client_temp_directory(ny_session_client(self->session)), SPOOL_MEMORY_BYTES);
    portal->spooled_vectors = ny_arena_alloc(&portal->arena, portal->columns.count * sizeof(ny_vector));
    ny_pg_error error;
    bool is_sound = true;
    for (uint64_t spooled_bytes = 0; is_sound && portal->result;) {
        is_sound = portal->rows.count == 0 || spool_rest_of_batch(portal, &spooled_bytes, &error.status) == NY_OK;
        if (is_sound) {
            is_sound = fetch_live(self, portal, &error);
        } else {
            ny_pg_classify(&error, NULL);
            drop_spool(portal);
        }
    }
    if (!is_sound) portal->failure = ny_arena_copy(&portal->arena, &error, sizeof error);
    end_result(self, portal);
}

static bool fetch_spooled(ny_pg_portal *portal, ny_pg_error *error) {
    if (portal->next_batch == ny_spool_batch_count(portal->spool)) {
        drop_spool(portal);
        return true;
    }
    ny_batch batch;
    if (ny_spool_read(portal->spool, portal->next_batch++, &batch, &error->status) != NY_OK) {
        ny_pg_classify(error, NULL);
        drop_spool(portal);
        return false;
    }
    for (uint32_t i = 0; i < batch.column_count; i++)
        portal->spooled_vectors[batch.columns[i].id] = batch.columns[i].values;
    portal->rows = (ny_rows){.count = batch.row_count, .columns = portal->spooled_vectors};
    portal->next_row = 0;
    return true;
}

/* Leaves a row to send, unless it has finished. A failure sticks, so that a cut result never passes for whole. */
static bool fetch(ny_pg_conversation *self, ny_pg_portal *portal, ny_pg_error *error) {
    bool is_sound = portal->result ? fetch_live(self, portal, error) : !portal->spool || fetch_spooled(portal, error);
    if (!is_sound && !portal->failure) portal->failure = ny_arena_copy(&portal->arena, error, sizeof *error);
    if (portal->rows.count > 0) return true;
    if (portal->failure) *error = *portal->failure;
    else portal->stage = NY_PG_FINISHED;
    return !portal->failure;
}

static bool send_row(ny_pg_conversation *self, ny_pg_portal *portal, ny_slice formats, ny_pg_error *error) {
    size_t start = self->output.size;
    if (!ny_pg_put_row(&self->output, &portal->columns, formats, portal->rows.columns, portal->next_row, &self->scratch,
                       error))
        return false;
    if (portal->copy_format) ny_pg_copy_recast_row(self, portal, start);
    return ny_pg_send_if_full(self, error);
}

bool ny_pg_portal_send(ny_pg_conversation *self, ny_pg_portal *portal, const ny_slice *formats, uint64_t limit,
                       uint64_t *count, ny_pg_error *error) {
    for (*count = 0; *count < limit; ++*count, portal->next_row++) {
        if (portal->next_row == portal->rows.count && !fetch(self, portal, error)) return false;
        if (portal->stage == NY_PG_FINISHED) break;
        if (formats && !send_row(self, portal, *formats, error)) return false;
    }
    return true;
}
