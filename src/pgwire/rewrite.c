/* Turns a statement into the text that the session runs, in passes that each respell one thing. */
#include "base/ascii.h"
#include "pgwire/catalog/catalog.h"
#include "pgwire/literal.h"
#include "pgwire/qualifier.h"
#include "pgwire/state.h"
#include "pgwire/zone.h"

static void put_show(ny_buffer *sql, const ny_pg_settings *settings, const char *name) {
    if (!name) {
        ny_put_text(sql, "SELECT name, setting FROM pg_settings ORDER BY lower(name)");
        return;
    }
    ny_pg_setting setting = ny_pg_setting_find(name);
    ny_put_text(sql, "SELECT ");
    ny_sql_put_string(sql, ny_slice_of(ny_pg_setting_value(settings, setting)));
    ny_put_format(sql, " AS \"%s\"", ny_pg_setting_name(setting));
}

/* Leaves the draft empty. If it was not, it becomes the text. */
static void adopt(ny_buffer *draft, ny_buffer *room, ny_sql_text *text) {
    if (draft->size) {
        ny_buffer earlier = *room;
        *room = *draft;
        *draft = earlier;
        text->bytes = ny_buffer_slice(room);
    }
    ny_buffer_free(draft);
}

bool ny_pg_text_for_session(ny_pg_conversation *self, ny_pg_statement *statement, ny_buffer *room, ny_sql_text *out,
                            ny_pg_error *error) {
    const ny_pg_command *command = &statement->command;
    ny_slice whole = statement->text.bytes;
    *out = (ny_sql_text){ny_text_after(whole, command->query_offset),
                         ny_sql_place_after(statement->text.place, (ny_slice){whole.data, command->query_offset})};
    if (command->kind == NY_PG_COPY) out->bytes = ny_slice_of(command->copy.query);
    if (statement->is_plain) return true;
    ny_buffer draft = {0};
    bool is_sound = true;
    if (command->kind == NY_PG_SHOW) put_show(&draft, &self->settings, command->name);
    else is_sound = ny_pg_respell_literals(out->bytes, &draft, error);
    adopt(&draft, room, out);
    /* The one pass that may change nothing now and something later, as databases come and go. */
    bool has_qualifier = ny_pg_has_qualifier(out->bytes);
    if (is_sound && has_qualifier) is_sound = ny_pg_respell_qualifiers(self->session, out->bytes, &draft, error);
    adopt(&draft, room, out);
    ny_pg_respell_zones(out->bytes, &draft);
    adopt(&draft, room, out);
    ny_pg_scene scene = {self->session, &self->settings, self->options.process};
    is_sound = is_sound && ny_pg_translate(&scene, out->bytes, &draft, error);
    adopt(&draft, room, out);
    statement->is_plain = is_sound && !has_qualifier && room->size == 0;
    return is_sound;
}
