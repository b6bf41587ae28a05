/* Who may create and alter tables, set consumers' holds, and change or see the catalog's notes. */
#include <strings.h>

#include "catalog/companion.h"
#include "catalog/rules.h"
#include "catalog/tags.h"
#include "service/master/access.h"

/* As SQL keeps them: see sql/duckdb/names.h. */
#define DATABASE_NOTE "database/"
#define EXTERNAL_NOTE "external/"
#define DEFAULT_DATABASE_PREFIX "impala::default."

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *name_in_sql(const char *name) {
    size_t size = strlen(DEFAULT_DATABASE_PREFIX);
    return strncasecmp(name, DEFAULT_DATABASE_PREFIX, size) == 0 ? name + size : name;
}

static bool are_namesakes(const char *a, const char *b) {
    return strcasecmp(name_in_sql(a), name_in_sql(b)) == 0;
}

/* SQL could take a new table, or external table, for another whose name is the same but for case, and send it others'
 * rows and queries. So that is for whoever could drop the other. The catalog refuses a second table of one name. */
static ny_code check_namesakes(const ny_asker *asker, const char *name, bool is_external, ny_status *status) {
    if (!asker->inquiry) return NY_OK;
    ny_master *master = ny_cluster_master(asker->server->cluster);
    ny_tables tables = {0};
    ny_names keys = {0}, values = {0};
    ny_code code = ny_master_get_tables(master, &tables, status);
    if (code == NY_OK) code = ny_master_list_notes(master, EXTERNAL_NOTE, &keys, &values, status);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        const ny_table *other = tables.items[i];
        if (!other->dropped_micros && are_namesakes(name, other->name) &&
            (is_external || strcmp(name, other->name) != 0))
            code = ny_asker_check(asker, NY_ACCESS_DROP, other, 0, status);
    }
    for (size_t i = 0; code == NY_OK && i < keys.count; i++) {
        const char *other = keys.items[i] + strlen(EXTERNAL_NOTE);
        if (are_namesakes(name, other)) code = ny_asker_check_name(asker, NY_ACCESS_DROP, other, 0, status);
    }
    ny_tables_free(&tables);
    ny_names_free(&keys);
    ny_names_free(&values);
    if (code != NY_NOT_AUTHORIZED) return code;
    return ny_fail(status, code, "Unauthorized action: SQL could not tell that name from another table's");
}

ny_code ny_master_check_create(const ny_master_state *self, ny_call *call, const ny_table_spec *spec,
                               ny_status *status) {
    ny_asker asker = ny_asker_begin(self, call);
    bool is_own = !spec->owner || strcmp(spec->owner, ny_call_user(call)) == 0;
    ny_code code = ny_asker_check_name(&asker, is_own ? NY_ACCESS_CREATE : NY_ACCESS_ALL, spec->name,
                                       NY_ASK_OF_DATABASE | (is_own ? 0 : NY_ASK_DELEGATE_ADMIN), status);
    if (code == NY_OK) code = check_namesakes(&asker, spec->name, false, status);
    ny_asker_end(&asker);
    return code;
}

static bool may_read_name(const ny_asker *asker, const ny_table *table, const char *column) {
    bool is_owner = strcmp(table->owner, ny_call_user(asker->call)) == 0, is_readable = false;
    (void)ny_inquiry_readable_columns(asker->inquiry, ny_asker_policy_name(asker, table),
                                      NY_ASK_QUIETLY | (is_owner ? NY_ASK_AS_OWNER : 0), &column, 1, &is_readable);
    return is_readable;
}

/* A column must not come within the caller's reach by a new name, nor by deciding which of its writes are late,
 * which of its rows expire or what becomes of its values. */
static bool would_reveal(const ny_asker *asker, const ny_table *table, const ny_alter_step *step) {
    if (step->kind == NY_ALTER_COLUMN)
        return !may_read_name(asker, table, step->name) && may_read_name(asker, table, step->column.name);
    if (step->kind == NY_RETYPE_COLUMN) return !may_read_name(asker, table, step->name);
    if (step->kind != NY_SET_PROPERTY || !step->text || !*step->text) return false;
    if (strcmp(step->name, NY_PROPERTY_EXPIRE_AFTER) == 0 && ny_table_expires_rows(table)) {
        int index = ny_schema_find_id(table->schema, table->settings.expiry_column_id);
        return !may_read_name(asker, table, table->schema->columns[index].name);
    }
    bool names_column =
        strcmp(step->name, NY_PROPERTY_SEQUENCE_COLUMN) == 0 || strcmp(step->name, NY_PROPERTY_EXPIRY_COLUMN) == 0;
    return names_column && !may_read_name(asker, table, step->text);
}

static ny_code check_step(const ny_asker *asker, const ny_table *table, const ny_alter_step *step, ny_status *status) {
    if (step->kind == NY_SET_OWNER) return ny_asker_check(asker, NY_ACCESS_ALL, table, NY_ASK_DELEGATE_ADMIN, status);
    if (step->kind == NY_RENAME_TABLE && strcmp(step->text, table->name) != 0) {
        ny_code code = ny_asker_check(asker, NY_ACCESS_ALL, table, 0, status);
        if (code == NY_OK) code = ny_asker_check_name(asker, NY_ACCESS_CREATE, step->text, NY_ASK_OF_DATABASE, status);
        return code == NY_OK ? check_namesakes(asker, step->text, false, status) : code;
    }
    if (!would_reveal(asker, table, step)) return NY_OK;
    return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action: it would reveal a column that may not be read");
}

static ny_code check_steps(const ny_asker *asker, const ny_table *table, const ny_alter_step *steps, uint32_t count,
                           ny_status *status) {
    if (ny_asker_rights(asker, table).is_restricted)
        return ny_fail(
            status, NY_NOT_AUTHORIZED,
            "Unauthorized action: a user under a row filter, a mask or a column deny may not alter the table");
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < count; i++) code = check_step(asker, table, &steps[i], status);
    return code;
}

/* A reader of the feed may keep holds of its own. One from before there were policies goes to the first user who sets
 * it and could have read its cursor. Others' holds, and tags, which no cap limits, are for those who may alter the
 * table. */
static ny_code check_holds(const ny_asker *asker, const ny_table *companion, ny_alter_step *steps, uint32_t count,
                           ny_status *status) {
    const char *user = ny_call_user(asker->call);
    ny_table_rights rights = ny_asker_rights(asker, companion);
    bool reads_feed = ny_table_view_shows_keys(&rights.view, companion->schema);
    bool reads_cursors = ny_table_view_shows_all_keys(&rights.view, companion->schema);
    for (uint32_t i = 0; i < count; i++) {
        if (ny_property_tag(steps[i].name)) {
            if (!rights.is_restricted && ny_asker_check(asker, NY_ACCESS_ALTER, companion, 0, status) == NY_OK)
                continue;
            return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action: a tag needs the right to alter the table");
        }
        const ny_hold *hold = ny_table_find_hold(companion, steps[i].name + strlen(NY_PROPERTY_CONSUMER));
        bool is_own = hold && strcmp(hold->owner, user) == 0;
        if ((reads_feed && (!hold || is_own)) || (reads_cursors && hold && !*hold->owner)) {
            steps[i].hold_owner = user;
        } else if (rights.is_restricted || ny_asker_check(asker, NY_ACCESS_ALTER, companion, 0, status) != NY_OK) {
            return ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action: %s",
                           reads_feed ? "that consumer is another user's" : "a consumer needs select on the table");
        }
    }
    return NY_OK;
}

ny_code ny_master_check_alter(const ny_master_state *self, ny_call *call, const ny_table *table, ny_alter_step *steps,
                              uint32_t step_count, ny_status *status) {
    if (!self->server->ranger) return NY_OK;
    ny_code code = table->is_changes ? ny_hold_steps_check(table->name, steps, step_count, status) : NY_OK;
    if (code != NY_OK) return code;
    ny_asker asker = ny_asker_begin(self, call);
    code = table->is_changes ? check_holds(&asker, table, steps, step_count, status)
                             : check_steps(&asker, table, steps, step_count, status);
    ny_asker_end(&asker);
    return code;
}

static ny_code check_database(const ny_asker *asker, ny_access access, const char *database, unsigned options,
                              ny_status *status) {
    char *name = ny_format("impala::%s.t", database);
    ny_code code = ny_asker_check_name(asker, access, name, options | NY_ASK_OF_DATABASE, status);
    free(name);
    return code;
}

/* The first line of an external table's note names the table that it stands for. */
static ny_code check_target(const ny_asker *asker, ny_access access, const char *note, unsigned options,
                            ny_status *status) {
    const char *name = ny_arena_text(ny_call_arena(asker->call), note, strcspn(note, "\n"));
    const ny_table *table = NULL;
    ny_code code = ny_master_find_table(ny_cluster_master(asker->server->cluster), NULL, name, &table, status);
    code = code == NY_OK ? ny_asker_check(asker, access, table, options, status)
                         : ny_asker_check_name(asker, access, name, options, status);
    ny_table_release(table);
    return code;
}

static bool has_note(const ny_master_state *self, const char *key) {
    ny_status ignored;
    ny_names keys = {0}, values = {0};
    bool is_absent = ny_master_list_notes(self->master, key, &keys, &values, &ignored) == NY_OK;
    for (size_t i = 0; i < keys.count; i++) is_absent &= strcmp(keys.items[i], key) != 0;
    ny_names_free(&keys);
    ny_names_free(&values);
    return !is_absent;
}

/* Whoever drops an external table may drop its target with it, so making one takes all rights to that. */
static ny_code check_note_change(const ny_asker *asker, ny_access access, const char *key, const char *value,
                                 ny_status *status) {
    const char *database = after_prefix(key, DATABASE_NOTE), *external = after_prefix(key, EXTERNAL_NOTE);
    if (database) return check_database(asker, access, database, 0, status);
    if (!external) return ny_asker_is_admin(asker) ? NY_OK : ny_fail(status, NY_NOT_AUTHORIZED, "Unauthorized action");
    ny_code code =
        ny_asker_check_name(asker, access, external, access == NY_ACCESS_CREATE ? NY_ASK_OF_DATABASE : 0, status);
    if (code == NY_OK && access == NY_ACCESS_CREATE) code = check_namesakes(asker, external, true, status);
    return code == NY_OK && value ? check_target(asker, NY_ACCESS_ALL, value, 0, status) : code;
}

ny_code ny_master_check_note_change(const ny_master_state *self, ny_call *call, const char *key, const char *value,
                                    ny_status *status) {
    ny_asker asker = ny_asker_begin(self, call);
    ny_access access = !value ? NY_ACCESS_DROP : has_note(self, key) ? NY_ACCESS_ALTER : NY_ACCESS_CREATE;
    ny_code code = check_note_change(&asker, access, key, value, status);
    ny_asker_end(&asker);
    return code;
}

bool ny_asker_sees_note(const ny_asker *asker, const char *key, const char *value) {
    ny_status ignored;
    const char *database = after_prefix(key, DATABASE_NOTE), *external = after_prefix(key, EXTERNAL_NOTE);
    if (database) return check_database(asker, NY_ACCESS_METADATA, database, NY_ASK_QUIETLY, &ignored) == NY_OK;
    if (!external) return ny_asker_is_admin(asker);
    return ny_asker_check_name(asker, NY_ACCESS_METADATA, external, NY_ASK_QUIETLY, &ignored) == NY_OK &&
           check_target(asker, NY_ACCESS_METADATA, value, NY_ASK_QUIETLY, &ignored) == NY_OK;
}
