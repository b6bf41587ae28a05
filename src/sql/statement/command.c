#include "sql/statement/command.h"

#include <ctype.h>

static const char *transaction_command(const ny_run *run) {
    switch (run->statement->transaction.verb) {
    case NY_VERB_BEGIN: return "BEGIN";
    case NY_VERB_SET_MODES: return "SET";
    case NY_VERB_COMMIT: return run->transaction->state == NY_SQL_TRANSACTION_FAILED ? "ROLLBACK" : "COMMIT";
    case NY_VERB_SAVEPOINT: return "SAVEPOINT";
    case NY_VERB_RELEASE: return "RELEASE";
    default: return "ROLLBACK";
    }
}

static void put_word(ny_buffer *out, ny_sql_cursor *cursor) {
    for (size_t i = 0; cursor->token.kind == NY_TOKEN_WORD && i < cursor->token.size; i++)
        ny_put_u8(out, (uint8_t)toupper(cursor->source.bytes.data[cursor->token.offset + i]));
    ny_sql_cursor_advance(cursor);
}

/* The verb, and for those of DDL what it applies to. */
static const char *leading_words(ny_run *run) {
    ny_sql_cursor cursor = run->statement->start;
    bool has_object = ny_at_any(&cursor, "CREATE DROP ALTER");
    ny_buffer words = {0};
    put_word(&words, &cursor);
    if (has_object) {
        while (ny_accept_any(&cursor, "OR REPLACE TEMP TEMPORARY EXTERNAL")) continue;
        ny_put_u8(&words, ' ');
        put_word(&words, &cursor);
    }
    return ny_run_keep(run, &words);
}

const char *ny_run_command(ny_run *run) {
    switch (run->statement->kind) {
    case NY_SQL_QUERY: return ny_at(&run->statement->start, "COPY") ? "COPY" : "SELECT";
    case NY_SQL_DESCRIBE: return "DESCRIBE";
    case NY_SQL_INSERT: return "INSERT";
    case NY_SQL_UPSERT: return "UPSERT";
    case NY_SQL_UPDATE: return "UPDATE";
    case NY_SQL_DELETE: return "DELETE";
    case NY_SQL_TRANSACTION: return transaction_command(run);
    default: return leading_words(run);
    }
}
