/* Keeps the secrets in flags out of whatever lists them. */
#include "base/bytes.h"
#include "runtime/flag_store.h"

bool ny_flag_is_secret(const char *name) {
    static const char *const words[] = {"password", "secret",          "token_cmd",
                                        "key_cmd",  "test_server_key", "test_tenant_key"};
    for (size_t i = 0; i < NY_COUNT(words); i++)
        if (strstr(name, words[i])) return true;
    return false;
}

/* A password may hold any character unescaped, so all is hidden up to the last '@', and from a '?' to the end. */
static void put_url(ny_buffer *out, const char *value, const char *after_scheme) {
    const char *login_end = strrchr(after_scheme, '@'), *query = strchr(after_scheme, '?');
    ny_put_bytes(out, value, (size_t)(after_scheme - value));
    if (login_end) ny_put_text(out, NY_REDACTED);
    const char *host = login_end ? login_end : after_scheme;
    if (!query) ny_put_text(out, host);
    else if (query >= host) ny_put_format(out, "%.*s?" NY_REDACTED, (int)(query - host), host);
}

const char *ny_flag_shown(ny_arena *arena, const char *name, const char *value) {
    if (*value && ny_flag_is_secret(name)) return NY_REDACTED;
    const char *mark = strstr(value, "://");
    if (!mark) return ny_arena_text(arena, value, strlen(value));
    ny_buffer text = {0};
    put_url(&text, value, mark + strlen("://"));
    const char *shown = ny_arena_text(arena, ny_buffer_text(&text), text.size);
    ny_buffer_free(&text);
    return shown;
}
