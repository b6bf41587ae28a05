#include "library/options.h"

#include "base/size.h"
#include "catalog/tags.h"
#include "column/format.h"
#include "sql/as_of.h"

enum { TIMEOUT_DIGITS_MAX = 9 };

ny_code ny_snapshot_find(ny_client *client, const char *table_name, const char *text, ny_timestamp *out,
                         ny_status *status) {
    ny_code code = ny_position_find(client, table_name, text, out, status);
    if (code == NY_OK) *out = NY_MAX(*out, 1);
    return code;
}

static ny_code refuse(const char *wanted, const char *value, ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT, "%s is not %s", ny_quote_text(value).text, wanted);
}

static ny_code parse_switch(const char *value, bool *out, ny_status *status) {
    if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0) return refuse("true or false", value, status);
    *out = value[0] == 't';
    return NY_OK;
}

static ny_code parse_memory_limit(const char *value, size_t *out, ny_status *status) {
    size_t bytes = 0;
    if (!ny_size_parse(value, &bytes) || bytes < NY_MEMORY_LIMIT_MIN_BYTES)
        return refuse("a size of at least 128MiB, such as 4GiB", value, status);
    *out = bytes;
    return NY_OK;
}

static ny_code parse_timeout(const char *value, uint64_t *out, ny_status *status) {
    size_t size = strspn(value, "0123456789");
    uint64_t timeout_ms = value[size] || size > TIMEOUT_DIGITS_MAX ? 0 : strtoull(value, NULL, 10);
    if (timeout_ms == 0) return refuse("a number of milliseconds from 1 to 999999999", value, status);
    *out = timeout_ms;
    return NY_OK;
}

static ny_code parse_as_of(const char *value, ny_open_options *options, ny_status *status) {
    bool is_tag = ny_tag_name_is_valid(value);
    ny_code code = is_tag ? NY_OK : ny_snapshot_find(NULL, NULL, value, &options->as_of, status);
    if (code == NY_OK) options->as_of_tag = is_tag ? ny_arena_text(&options->texts, value, strlen(value)) : NULL;
    return code;
}

static ny_code set(ny_open_options *options, const char *name, const char *value, ny_status *status) {
    ny_client_options *client = &options->client;
    ny_login_options *login = &client->login;
    if (strcmp(name, "create") == 0) return parse_switch(value, &client->create, status);
    if (strcmp(name, "autocommit") == 0) return parse_switch(value, &options->has_autocommit, status);
    if (strcmp(name, "require_security") == 0) return parse_switch(value, &login->requires_security, status);
    if (strcmp(name, "memory_limit") == 0) return parse_memory_limit(value, &client->memory_limit_bytes, status);
    if (strcmp(name, "write_timeout_ms") == 0) return parse_timeout(value, &client->write_timeout_ms, status);
    if (strcmp(name, "as_of") == 0) return parse_as_of(value, options, status);
    const char **text = strcmp(name, "credentials") == 0        ? &login->credentials_file
                        : strcmp(name, "jwt_file") == 0         ? &login->jwt_file
                        : strcmp(name, "ca_file") == 0          ? &login->ca_file
                        : strcmp(name, "kerberos_service") == 0 ? &login->kerberos_service
                                                                : NULL;
    if (!text)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "there is none of that name; the options are create, autocommit, memory_limit, as_of, "
                       "write_timeout_ms, credentials, jwt_file, ca_file, kerberos_service and require_security");
    *text = ny_arena_text(&options->texts, value, strlen(value));
    return NY_OK;
}

ny_code ny_open_options_set(ny_open_options *options, const char *name, const char *value, ny_status *status) {
    if (!name || !value) return ny_fail(status, NY_INVALID_ARGUMENT, "an option needs a name and a value");
    ny_code code = set(options, name, value, status);
    if (code != NY_OK) ny_status_prefix(status, "option %s", ny_quote_text(name).text);
    return code;
}
