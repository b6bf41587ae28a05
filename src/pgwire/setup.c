/* A conversation's session, and what the greeting and SET do to it. */
#include <strings.h>

#include "column/format.h"
#include "pgwire/state.h"

void ny_pg_open_session(ny_pg_conversation *self) {
    self->session = ny_sql_service_open_session(self->options.service, &(ny_guest){.identity = &self->identity});
}

static void set_schema(ny_pg_conversation *self, ny_pg_scope scope) {
    ny_pg_error never;
    NY_ASSERT(
        ny_pg_settings_change(&self->settings, NY_PG_SEARCH_PATH, ny_session_database(self->session), scope, &never));
}

void ny_pg_note_schema(ny_pg_conversation *self) {
    if (strcmp(ny_pg_setting_value(&self->settings, NY_PG_SEARCH_PATH), ny_session_database(self->session)) != 0)
        set_schema(self, NY_PG_FOR_SESSION);
}

static bool use_database(ny_pg_conversation *self, const char *name, ny_pg_error *error) {
    if (strcmp(name, ny_session_database(self->session)) == 0) return true;
    ny_buffer sql = {0};
    ny_put_text(&sql, "USE ");
    ny_sql_put_name(&sql, name);
    bool is_sound = ny_pg_run_own(self, ny_buffer_text(&sql), error);
    ny_buffer_free(&sql);
    ny_pg_note_schema(self);
    return is_sound;
}

static bool read_names(ny_pg_conversation *self, const ny_namespace **names, ny_pg_error *error) {
    ny_pg_set_live_portal_aside(self);
    if (ny_session_ready_names(self->session, names, &error->status) == NY_OK) return true;
    ny_pg_classify(error, NULL);
    return false;
}

/* The first of the list that exists. Clients take `public` for granted, so it stands for the default. */
static const char *find_in_path(const ny_namespace *names, const char *path) {
    char *list = ny_strdup(path), *rest = NULL;
    const char *found = ny_namespace_find_database(names, path);
    for (char *item = strtok_r(list, ",", &rest); item && !found; item = strtok_r(NULL, ",", &rest)) {
        item += strspn(item, " \"");
        for (char *end = item + strlen(item); end > item && strchr(" \"", end[-1]);) *--end = 0;
        found = ny_namespace_find_database(names, item);
        if (!found && strcasecmp(item, "public") == 0) found = NY_DEFAULT_DATABASE;
    }
    free(list);
    return found;
}

static bool use_path(ny_pg_conversation *self, const char *path, ny_pg_error *error) {
    const ny_namespace *names = NULL;
    bool is_sound = read_names(self, &names, error);
    const char *found = is_sound ? find_in_path(names, path) : NULL;
    if (is_sound && !found)
        (void)ny_pg_fail(error, NY_PG_NO_SCHEMA, "there is no schema %s; see SHOW DATABASES", ny_quote_text(path).text);
    return found && use_database(self, found, error);
}

/* Clients fill in `postgres` or the user's name when they are given none. */
static bool use_greetings_database(ny_pg_conversation *self, const ny_pg_greeting *greeting, ny_pg_error *error) {
    const char *name = ny_pg_greeting_find(greeting, "database");
    if (!*name || strcmp(name, NY_PG_DATABASE) == 0) return true;
    const ny_namespace *names = NULL;
    bool is_sound = read_names(self, &names, error);
    const char *found = is_sound ? ny_namespace_find_database(names, name) : NULL;
    if (found) is_sound = use_database(self, found, error);
    else if (is_sound && strcmp(name, "postgres") != 0 && strcmp(name, ny_pg_greeting_find(greeting, "user")) != 0)
        is_sound = ny_pg_fail(error, NY_PG_NO_DATABASE, "there is no database %s; connect to " NY_PG_DATABASE,
                              ny_quote_text(name).text);
    return is_sound;
}

/* Takes the next `-c name=value` or `--name=value`. A backslash keeps a space in its word. */
static bool take_option(const char **options, ny_arena *arena, const char **name, const char **value) {
    const char *at = *options + strspn(*options, " \t");
    if (strncmp(at, "-c", 2) == 0 || strncmp(at, "--", 2) == 0) at += 2 + strspn(at + 2, " \t");
    ny_buffer word = {0};
    for (; *at && !strchr(" \t", *at); at++) {
        at += at[0] == '\\' && at[1];
        ny_put_u8(&word, (uint8_t)*at);
    }
    *options = at;
    char *text = ny_arena_text(arena, ny_buffer_text(&word), word.size), *equals = strchr(text, '=');
    ny_buffer_free(&word);
    bool is_present = *text;
    if (equals) *equals = 0;
    *name = text;
    *value = equals ? equals + 1 : "";
    return is_present;
}

const char *ny_pg_greeting_option(const ny_pg_greeting *greeting, const char *wanted, ny_arena *arena) {
    const char *options = ny_pg_greeting_find(greeting, "options"), *name, *value;
    while (take_option(&options, arena, &name, &value))
        if (strcmp(name, wanted) == 0) return value;
    return NULL;
}

static bool apply_at_login(ny_pg_conversation *self, const char *name, const char *value, ny_pg_error *error) {
    ny_pg_setting setting = ny_pg_setting_find(name);
    if (setting == NY_PG_SETTING_COUNT)
        return ny_pg_fail(error, NY_PG_BAD_VALUE, "there is no setting %s; see SHOW ALL", ny_quote_text(name).text);
    if (setting == NY_PG_SEARCH_PATH) return use_path(self, value, error);
    return ny_pg_settings_change(&self->settings, setting, value, NY_PG_AT_LOGIN, error);
}

static bool apply_options(ny_pg_conversation *self, const char *options, ny_pg_error *error) {
    ny_arena arena = {0};
    bool is_sound = true;
    for (const char *name, *value; is_sound && take_option(&options, &arena, &name, &value);)
        is_sound = strcmp(name, NY_PG_LOGIN_OPTION) == 0 || apply_at_login(self, name, value, error);
    ny_arena_free(&arena);
    return is_sound;
}

bool ny_pg_apply_greeting(ny_pg_conversation *self, const ny_pg_greeting *greeting, ny_pg_error *error) {
    ny_pg_settings_name_user(&self->settings, self->identity.user);
    bool is_sound = use_greetings_database(self, greeting, error);
    for (ny_reader reader = {.rest = greeting->parameters}; is_sound;) {
        const char *name = ny_pg_read_text(&reader), *value = ny_pg_read_text(&reader);
        if (!*name) break;
        if (strcmp(name, "options") == 0) is_sound = apply_options(self, value, error);
        else if (strcmp(name, "replication") == 0 && strcmp(value, "false") != 0)
            is_sound = ny_pg_fail(error, NY_PG_NOT_SUPPORTED, "replication is not supported; use nyala changes");
        else if (ny_pg_setting_find(name) != NY_PG_SETTING_COUNT) is_sound = apply_at_login(self, name, value, error);
    }
    set_schema(self, NY_PG_AT_LOGIN);
    return is_sound;
}

static bool use_set_schema(ny_pg_conversation *self, ny_pg_error *error) {
    char *name = ny_strdup(ny_pg_setting_value(&self->settings, NY_PG_SEARCH_PATH));
    bool is_sound = use_database(self, name, error);
    free(name);
    return is_sound;
}

static bool reset_all(ny_pg_conversation *self, ny_pg_error *error) {
    ny_pg_settings_end_scope(&self->settings, NY_PG_FOR_SESSION);
    return use_set_schema(self, error);
}

static bool is_utc(const char *zone) {
    return strcasecmp(zone, "UTC") == 0 || strcasecmp(zone, "GMT") == 0 || strcasecmp(zone, "Etc/UTC") == 0;
}

bool ny_pg_run_set(ny_pg_conversation *self, const ny_pg_command *command, ny_pg_error *error) {
    if (!command->name) return reset_all(self, error);
    ny_pg_setting setting = ny_pg_setting_find(command->name);
    if (setting == NY_PG_SEARCH_PATH && command->is_local)
        return ny_pg_fail(error, NY_PG_NOT_SUPPORTED, "search_path can be set only for the session, without LOCAL");
    if (setting == NY_PG_SEARCH_PATH && command->value) return use_path(self, command->value, error);
    if (setting == NY_PG_TIME_ZONE && command->value && !is_utc(command->value))
        ny_pg_put_warning(&self->output, "TimeZone stays UTC; convert with AT TIME ZONE");
    ny_pg_scope scope = command->is_local ? NY_PG_FOR_TRANSACTION : NY_PG_FOR_SESSION;
    return ny_pg_settings_change(&self->settings, setting, command->value, scope, error) && use_set_schema(self, error);
}

bool ny_pg_start_afresh(ny_pg_conversation *self, ny_pg_error *error) {
    (void)ny_pg_link_end_work(self->options.link, error);
    ny_session_close(self->session);
    ny_pg_open_session(self);
    ny_pg_link_begin_work(self->options.link, self->session, 0);
    return reset_all(self, error);
}
