#include "pgwire/zone.h"

#include <strings.h>

#include "sql/statement/cursor.h"

/* For UTC both ways give the same, and a second conversion after it then means what it does in `nyala sql`. */
static bool at_conversion(const ny_sql_cursor *cursor) {
    ny_sql_cursor ahead = *cursor;
    if (!ny_accept(&ahead, "AT TIME ZONE")) return false;
    return ahead.token.kind != NY_TOKEN_STRING || strcasecmp(ny_take_string(&ahead, "a zone"), "UTC") != 0;
}

void ny_pg_respell_zones(ny_slice sql, ny_buffer *out) {
    ny_arena arena = {0};
    ny_status syntax; /* The session will say what is wrong, and where. */
    ny_sql_cursor cursor = ny_sql_cursor_start((ny_sql_text){sql, {1, 1}}, NY_DEFAULT_DATABASE, &arena, &syntax);
    size_t copied = 0;
    while (!ny_at_end(&cursor)) {
        /* The word after these is a type's, or the zone's own. */
        if (ny_accept(&cursor, "::") || ny_accept(&cursor, "AT TIME ZONE")) {
            if (ny_at_name(&cursor)) ny_sql_cursor_advance(&cursor);
            continue;
        }
        bool is_column = ny_at_name(&cursor) && !ny_at_any(&cursor, "ZONE END LOCALTIMESTAMP CURRENT_TIME LOCALTIME");
        ny_sql_cursor_advance(&cursor);
        if (!is_column || !at_conversion(&cursor)) continue;
        ny_put_bytes(out, sql.data + copied, cursor.taken_end - copied);
        ny_put_text(out, "::TIMESTAMPTZ");
        copied = cursor.taken_end;
    }
    if (copied) ny_put_bytes(out, sql.data + copied, sql.size - copied);
    ny_arena_free(&arena);
}
