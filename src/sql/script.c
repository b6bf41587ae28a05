#include "sql/script.h"

#include <inttypes.h>

#include "sql/duckdb/tokens.h"

ny_sql_place ny_sql_place_after(ny_sql_place start, ny_slice text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n') start = (ny_sql_place){start.line + 1, 1};
        else start.column += (text.data[i] & 0xc0) != 0x80;
    }
    return start;
}

ny_code ny_script_feed(ny_script *script, ny_slice piece, ny_status *status) {
    size_t pending = script->text.size - script->start;
    if (pending > NY_STATEMENT_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "line %" PRIu64 ": the statement is longer than %d MiB; is a quote or a semicolon missing?",
                       script->place.line, NY_STATEMENT_BYTES_MAX >> 20);
    if (script->start) memmove(script->text.data, script->text.data + script->start, pending);
    script->text.size = pending;
    script->scanned -= script->start;
    script->lines_end -= script->start;
    script->start = 0;

    const uint8_t *newline = piece.size ? memrchr(piece.data, '\n', piece.size) : NULL;
    if (newline) script->lines_end = pending + (size_t)(newline - piece.data) + 1;
    ny_put_bytes(&script->text, piece.data, piece.size);
    return NY_OK;
}

static void move_start(ny_script *script, size_t start) {
    if (start == script->start) return;
    ny_slice passed = {script->text.data + script->start, start - script->start};
    script->place = ny_sql_place_after(script->place, passed);
    script->start = start;
}

bool ny_script_next(ny_script *script, bool at_end, ny_sql_text *statement) {
    if (at_end) script->lines_end = script->text.size;
    ny_slice lines = {script->text.data, script->lines_end};
    for (;;) {
        ny_sql_token token = ny_sql_token_next(lines, script->scanned);
        if (!script->in_statement) move_start(script, token.offset);
        bool runs_out = token.kind == NY_TOKEN_END || token.kind == NY_TOKEN_UNFINISHED;
        script->scanned = token.offset;
        if (runs_out && !at_end) return false;
        script->scanned += token.size;

        if (token.kind != NY_TOKEN_END && !ny_sql_token_is(lines, token, ";")) {
            script->in_statement = true;
        } else if (script->in_statement) {
            *statement = (ny_sql_text){{lines.data + script->start, token.offset - script->start}, script->place};
            script->in_statement = false;
            move_start(script, script->scanned);
            return true;
        } else if (token.kind == NY_TOKEN_END) {
            return false;
        }
    }
}

void ny_script_free(ny_script *script) {
    ny_buffer_free(&script->text);
    *script = NY_SCRIPT_EMPTY;
}
