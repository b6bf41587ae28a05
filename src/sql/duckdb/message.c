#include "sql/duckdb/message.h"

#include "base/bytes.h"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* With few tables to choose from, DuckDB suggests its own system views for any misspelt name. */
static bool suggests_system_view(const char *line) {
    static const char lead[] = "Did you mean \"";
    static const char *const prefixes[] = {"pg_", "duckdb_", "sqlite_", "pragma_", "information_schema.", "system."};
    if (!starts_with(line, lead)) return false;
    for (size_t i = 0; i < NY_COUNT(prefixes); i++)
        if (starts_with(line + sizeof lead - 1, prefixes[i])) return true;
    return false;
}

static bool ends_message(const char *line, bool quote_sql) {
    return (!quote_sql && starts_with(line, "LINE ")) || starts_with(line, "Stack Trace:") ||
           starts_with(line, "Possible solutions:");
}

void ny_engine_describe_error(ny_status *status, ny_code code, const char *message, bool quote_sql) {
    static const char qualifier[] = NY_ENGINE_CATALOG ".";
    ny_buffer text = {0};
    for (const char *line = message; *line && text.size < sizeof status->message && !ends_message(line, quote_sql);) {
        const char *end = line + strcspn(line, "\n");
        end += *end == '\n';
        for (const char *at = suggests_system_view(line) ? end : line; at < end;) {
            if (starts_with(at, qualifier)) at += sizeof qualifier - 1;
            else ny_put_u8(&text, (uint8_t)*at++);
        }
        line = end;
    }
    while (text.size && text.data[text.size - 1] == '\n') text.size--;
    ny_status_set(status, code, "%s", ny_buffer_text(&text));
    ny_buffer_free(&text);
}
