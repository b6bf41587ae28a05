/* The settings that PostgreSQL's clients read and change. Most only say how this server always behaves. */
#pragma once

#include "pgwire/error.h"

#define NY_PG_DATABASE "nyala" /* The one database that clients see. Nyala's databases are its schemas. */
#define NY_PG_VERSION "15.0"   /* The release whose catalog is imitated. */

/* Those that the code names. The others follow. */
typedef enum {
    NY_PG_APPLICATION_NAME,
    NY_PG_SESSION_AUTHORIZATION,
    NY_PG_SEARCH_PATH,
    NY_PG_STATEMENT_TIMEOUT,
    NY_PG_TIME_ZONE,
    NY_PG_TRANSACTION_READ_ONLY,
    NY_PG_SETTING_COUNT = 29,
} ny_pg_setting;

/* All zeros has the defaults. In each list, NULL defers to the next. */
typedef struct {
    char *local[NY_PG_SETTING_COUNT], *session[NY_PG_SETTING_COUNT], *initial[NY_PG_SETTING_COUNT];
    char *reported[NY_PG_SETTING_COUNT];
    bool is_read_only; /* The open transaction. */
} ny_pg_settings;
void ny_pg_settings_free(ny_pg_settings *settings);

ny_pg_setting ny_pg_setting_find(const char *name); /* In any case. NY_PG_SETTING_COUNT if there is none. */
const char *ny_pg_setting_name(ny_pg_setting setting);
const char *ny_pg_setting_value(const ny_pg_settings *settings, ny_pg_setting setting);
uint64_t ny_pg_statement_timeout_ms(const ny_pg_settings *settings); /* 0 for none. */

typedef enum { NY_PG_AT_LOGIN, NY_PG_FOR_SESSION, NY_PG_FOR_TRANSACTION } ny_pg_scope;
/* A NULL value is the one of the login. */
NY_MUST_USE bool ny_pg_settings_change(ny_pg_settings *settings, ny_pg_setting setting, const char *value,
                                       ny_pg_scope scope, ny_pg_error *error);
void ny_pg_settings_name_user(ny_pg_settings *settings, const char *user);
void ny_pg_settings_end_scope(ny_pg_settings *settings, ny_pg_scope scope); /* Forgets what was set for it. */
/* Appends a ParameterStatus for each that clients follow, and have not heard as it now is. */
void ny_pg_settings_report(ny_pg_settings *settings, ny_buffer *out);
