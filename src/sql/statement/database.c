/* Databases, and dropping tables and consumers. */
#include <strings.h>

#include "client/consumers.h"
#include "column/format.h"
#include "sql/statement/definition.h"
#include "sql/statement/undo.h"

ny_code ny_run_use(ny_run *run) {
    return ny_run_find_database(run, run->statement->name.database);
}

ny_code ny_run_create_database(ny_run *run) {
    const char *name = run->statement->name.database, *comment = run->statement->create.comment;
    if (ny_namespace_find_database(run->names, name)) {
        run->outcome.summary = ny_run_format(run, "Database %s already exists", name);
        return run->statement->conditional
                   ? NY_OK
                   : ny_fail(run->status, NY_ALREADY_PRESENT, "database %s already exists", name);
    }
    ny_code code = ny_database_name_check(name, run->status);
    if (code != NY_OK) return code;
    run->outcome.summary = ny_run_format(run, "Created database %s", name);
    return ny_client_put_note(run->client, ny_run_format(run, NY_NOTE_DATABASE "%s", name), comment ? comment : "",
                              run->status);
}

ny_code ny_run_comment_on_database(ny_run *run) {
    const char *name = ny_namespace_find_database(run->names, run->statement->name.database);
    if (!name) return ny_run_find_database(run, run->statement->name.database);
    run->outcome.summary = ny_run_format(run, "Altered database %s", name);
    return ny_client_put_note(run->client, ny_run_format(run, NY_NOTE_DATABASE "%s", name), run->statement->alter.text,
                              run->status);
}

static ny_code check_unwritten(ny_run *run, const ny_named_table *named) {
    if (!run->transaction->client) return NY_OK;
    ny_external external = {.purges = true};
    ny_code code = named->external_note ? ny_external_read(run, named, &external) : NY_OK;
    if (code != NY_OK || !external.purges) return code;
    const ny_table *table = NULL;
    code = ny_client_open_table(run->client, named->stored_name, &table, run->status);
    if (code == NY_OK && ny_client_latest_staged(run->transaction->client, table))
        code = ny_sql_transaction_refuse_change(named->name, run->status);
    ny_table_release(table);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

/* What is gone already counts as dropped: an external table may have outlived its target, or purged this one. */
static ny_code drop_table(ny_run *run, const ny_named_table *table, int64_t *purge_micros) {
    ny_external external = {.purges = true};
    ny_code code = table->external_note ? ny_external_read(run, table, &external) : NY_OK;
    if (code == NY_OK && external.purges) code = ny_run_drop_stored(run, table->stored_name, purge_micros);
    if (code == NY_NOT_FOUND) code = NY_OK;
    if (code != NY_OK || !table->external_note) return code;
    return ny_client_put_note(run->client, table->external_note, NULL, run->status);
}

ny_code ny_run_drop_table(ny_run *run) {
    const ny_named_table *table;
    ny_code code = ny_run_find_table(run, run->statement->name, &table);
    run->outcome.summary = ny_run_format(run, code == NY_OK ? "Dropped table %s" : "Table %s does not exist",
                                         ny_run_name(run, run->statement->name));
    if (code != NY_OK) return run->statement->conditional ? NY_OK : code;
    int64_t purge_micros = 0;
    code = check_unwritten(run, table);
    if (code == NY_OK) code = drop_table(run, table, &purge_micros);
    if (purge_micros)
        run->outcome.summary = ny_run_format(run, "%s; RECALL TABLE brings it back until %.19sZ", run->outcome.summary,
                                             ny_instant_name(purge_micros).text);
    return code;
}

ny_code ny_run_drop_consumer(ny_run *run) {
    const ny_statement *statement = run->statement;
    const ny_named_table *table;
    bool existed = false;
    ny_code code = ny_run_find_table(run, statement->name, &table);
    if (code == NY_OK)
        code = ny_client_drop_consumer(run->client, table->stored_name, statement->consumer, &existed, run->status);
    if (code != NY_OK) return code;
    run->outcome.summary =
        ny_run_format(run, existed ? "Dropped consumer %s" : "Consumer %s does not exist", statement->consumer);
    if (existed || statement->conditional) return NY_OK;
    return ny_fail(run->status, NY_NOT_FOUND, "table %s has no consumer %s; see SHOW CONSUMERS",
                   ny_run_name(run, statement->name), ny_quote_text(statement->consumer).text);
}

static ny_code drop_tables_of(ny_run *run, const char *database) {
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < run->names->tables.count; i++) {
        const ny_named_table *table = &run->names->tables.items[i];
        if (strcasecmp(table->database, database) != 0) continue;
        if (!run->statement->cascade)
            return ny_fail(run->status, NY_ILLEGAL_STATE,
                           "database %s has tables, such as %s; add CASCADE to drop them with it", database,
                           table->name);
        code = check_unwritten(run, table);
    }
    for (size_t i = 0; code == NY_OK && i < run->names->tables.count; i++) {
        const ny_named_table *table = &run->names->tables.items[i];
        if (strcasecmp(table->database, database) == 0) code = drop_table(run, table, &(int64_t){0});
    }
    return code;
}

ny_code ny_run_drop_database(ny_run *run) {
    const char *name = ny_namespace_find_database(run->names, run->statement->name.database);
    run->outcome.summary =
        ny_run_format(run, name ? "Dropped database %s" : "Database %s does not exist", run->statement->name.database);
    if (!name) return run->statement->conditional ? NY_OK : ny_run_find_database(run, run->statement->name.database);
    if (strcasecmp(name, NY_DEFAULT_DATABASE) == 0)
        return ny_fail(run->status, NY_ILLEGAL_STATE, "the default database cannot be dropped");
    if (strcasecmp(name, run->statement->start.database) == 0)
        return ny_fail(run->status, NY_ILLEGAL_STATE, "database %s is in use; run USE default first", name);
    ny_code code = drop_tables_of(run, name);
    if (code != NY_OK) return code;
    return ny_client_put_note(run->client, ny_run_format(run, NY_NOTE_DATABASE "%s", name), NULL, run->status);
}
