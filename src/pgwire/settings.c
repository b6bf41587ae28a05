#include "pgwire/settings.h"

#include <strings.h>

#include "base/ascii.h"
#include "column/format.h"
#include "pgwire/message.h"
#include "sql/duckdb/names.h"

enum { VALUE_BYTES_MAX = 1024 };

typedef enum {
    FIXED,    /* It takes the values of `accepts`, which all come to what it is already. */
    ANY,      /* It keeps any text. */
    DURATION, /* Likewise, if that is a time. */
    IGNORED,  /* It takes any text, and stays as it is. */
} rule;

#define ON "on|true|yes|1"
#define OFF "off|false|no|0"
#define WEAKER_LEVELS "repeatable read|read committed|read uncommitted"

static const struct {
    const char *name, *value;
    bool is_reported;
    rule rule;
    const char *accepts;
} known[] = {
    [NY_PG_APPLICATION_NAME] = {"application_name", "", true, ANY, NULL},
    [NY_PG_SESSION_AUTHORIZATION] = {"session_authorization", "", true, FIXED, ""},
    [NY_PG_SEARCH_PATH] = {"search_path", NY_DEFAULT_DATABASE, false, ANY, NULL},
    [NY_PG_STATEMENT_TIMEOUT] = {"statement_timeout", "0", false, DURATION, NULL},
    [NY_PG_TIME_ZONE] = {"TimeZone", "UTC", true, IGNORED, NULL},
    [NY_PG_TRANSACTION_READ_ONLY] = {"transaction_read_only", "off", false, FIXED, OFF},
    {"server_version", NY_PG_VERSION " (Nyala " NY_VERSION ")", true, FIXED, ""},
    {"server_version_num", "150000", false, FIXED, ""},
    {"server_encoding", "UTF8", true, FIXED, ""},
    {"client_encoding", "UTF8", true, FIXED, "UTF8|UTF-8|'utf-8'|UNICODE|SQL_ASCII"},
    {"DateStyle", "ISO, MDY", true, FIXED, "ISO|ISO, MDY|ISO,MDY|ISO, YMD|ISO, DMY"},
    {"IntervalStyle", "postgres", true, FIXED, "postgres"},
    {"integer_datetimes", "on", true, FIXED, ""},
    {"standard_conforming_strings", "on", true, FIXED, ON},
    {"is_superuser", "off", true, FIXED, ""},
    {"in_hot_standby", "off", true, FIXED, ""},
    {"default_transaction_read_only", "off", true, FIXED, OFF},
    {"default_transaction_isolation", "repeatable read", false, FIXED, WEAKER_LEVELS},
    {"transaction_isolation", "repeatable read", false, FIXED, WEAKER_LEVELS},
    {"bytea_output", "hex", false, FIXED, "hex"},
    {"extra_float_digits", "1", false, IGNORED, NULL},
    {"client_min_messages", "notice", false, IGNORED, NULL},
    {"lock_timeout", "0", false, IGNORED, NULL},
    {"jit", "off", false, IGNORED, NULL},
    {"lc_collate", "C", false, FIXED, ""},
    {"lc_ctype", "C", false, FIXED, ""},
    {"max_identifier_length", "256", false, FIXED, ""},
    {"max_index_keys", "32", false, FIXED, ""},
    {"default_table_access_method", "nyala", false, FIXED, ""},
};
_Static_assert(NY_COUNT(known) == NY_PG_SETTING_COUNT, "the header has the count");

static void clear(char **values) {
    for (size_t i = 0; i < NY_PG_SETTING_COUNT; i++) {
        free(values[i]);
        values[i] = NULL;
    }
}

static void replace(char **slot, const char *value) {
    char *copy = value ? ny_strdup(value) : NULL;
    free(*slot);
    *slot = copy;
}

void ny_pg_settings_free(ny_pg_settings *settings) {
    clear(settings->local);
    clear(settings->session);
    clear(settings->initial);
    clear(settings->reported);
}

ny_pg_setting ny_pg_setting_find(const char *name) {
    ny_pg_setting setting = 0;
    while (setting < NY_PG_SETTING_COUNT && strcasecmp(known[setting].name, name) != 0) setting++;
    return setting;
}

const char *ny_pg_setting_name(ny_pg_setting setting) {
    return known[setting].name;
}

static const char *initial_value(const ny_pg_settings *settings, ny_pg_setting setting) {
    return settings->initial[setting] ? settings->initial[setting] : known[setting].value;
}

const char *ny_pg_setting_value(const ny_pg_settings *settings, ny_pg_setting setting) {
    if (setting == NY_PG_TRANSACTION_READ_ONLY && settings->is_read_only) return "on";
    if (settings->local[setting]) return settings->local[setting];
    return settings->session[setting] ? settings->session[setting] : initial_value(settings, setting);
}

static bool read_duration(const char *text, uint64_t *out_ms) {
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = {{"", 1}, {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}, {"d", 86400000}};
    char *end = NULL;
    uint64_t count = strtoull(text, &end, 10);
    for (size_t i = 0; i < NY_COUNT(units) && ny_text_is_digit((uint8_t)*text) && count <= INT32_MAX; i++) {
        *out_ms = count * units[i].ms;
        if (strcmp(end + strspn(end, " "), units[i].name) == 0) return true;
    }
    return false;
}

uint64_t ny_pg_statement_timeout_ms(const ny_pg_settings *settings) {
    uint64_t timeout_ms = 0;
    return read_duration(ny_pg_setting_value(settings, NY_PG_STATEMENT_TIMEOUT), &timeout_ms) ? timeout_ms : 0;
}

static bool is_among(const char *choices, const char *value) {
    for (size_t size = 0; *choices; choices += size + (choices[size] == '|')) {
        size = strcspn(choices, "|");
        if (strlen(value) == size && strncasecmp(choices, value, size) == 0) return true;
    }
    return false;
}

static bool check(const ny_pg_settings *settings, ny_pg_setting setting, const char *value, ny_pg_error *error) {
    const char *name = known[setting].name;
    if (strlen(value) > VALUE_BYTES_MAX)
        return ny_pg_fail(error, NY_PG_BAD_VALUE, "%s may have at most %d bytes", name, VALUE_BYTES_MAX);
    if (known[setting].rule == DURATION && !read_duration(value, &(uint64_t){0}))
        return ny_pg_fail(error, NY_PG_BAD_VALUE, "%s must be a time such as 500ms, 30s or 5min, not %s", name,
                          ny_quote_text(value).text);
    if (known[setting].rule != FIXED || is_among(known[setting].accepts, value)) return true;
    return ny_pg_fail(error, *known[setting].accepts ? NY_PG_NOT_SUPPORTED : NY_PG_FIXED_SETTING,
                      "%s is always '%s' here, and cannot be %s", name, initial_value(settings, setting),
                      ny_quote_text(value).text);
}

bool ny_pg_settings_change(ny_pg_settings *settings, ny_pg_setting setting, const char *value, ny_pg_scope scope,
                           ny_pg_error *error) {
    if (value && !check(settings, setting, value, error)) return false;
    if (known[setting].rule == FIXED || known[setting].rule == IGNORED) return true;
    if (!value) value = initial_value(settings, setting);
    if (scope != NY_PG_FOR_TRANSACTION)
        replace(scope == NY_PG_AT_LOGIN ? &settings->initial[setting] : &settings->session[setting], value);
    replace(&settings->local[setting], scope == NY_PG_FOR_TRANSACTION ? value : NULL);
    return true;
}

void ny_pg_settings_name_user(ny_pg_settings *settings, const char *user) {
    replace(&settings->initial[NY_PG_SESSION_AUTHORIZATION], user);
}

void ny_pg_settings_end_scope(ny_pg_settings *settings, ny_pg_scope scope) {
    clear(settings->local);
    if (scope == NY_PG_FOR_SESSION) clear(settings->session);
}

void ny_pg_settings_report(ny_pg_settings *settings, ny_buffer *out) {
    for (ny_pg_setting setting = 0; setting < NY_PG_SETTING_COUNT; setting++) {
        const char *value = ny_pg_setting_value(settings, setting), *heard = settings->reported[setting];
        if (!known[setting].is_reported || (heard && strcmp(heard, value) == 0)) continue;
        size_t start = ny_pg_begin(out, NY_PG_PARAMETER_STATUS);
        ny_pg_put_text(out, known[setting].name);
        ny_pg_put_text(out, value);
        ny_pg_end(out, start);
        replace(&settings->reported[setting], value);
    }
}
