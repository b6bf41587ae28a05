/* Tags, and dropped tables that can be recalled. */
#include "sql/statement/undo.h"

#include <strings.h>

#include "client/tags.h"
#include "column/format.h"

static ny_code describe_request(ny_run *run, ny_tag_request *out) {
    const ny_tag_clause *tag = &run->statement->tag;
    const char **names = NY_RUN_ARRAY(run, const char *, tag->tables.count);
    *out = (ny_tag_request){.name = tag->name, .table_names = names, .table_count = tag->tables.count};
    for (uint32_t i = 0; i < tag->tables.count; i++) {
        const ny_named_table *table;
        ny_code code = ny_run_find_table(run, tag->tables.items[i], &table);
        if (code != NY_OK) return code;
        names[i] = table->stored_name;
    }
    return NY_OK;
}

ny_code ny_run_create_tag(ny_run *run) {
    const ny_statement *statement = run->statement;
    ny_tag_request request;
    ny_code code = describe_request(run, &request);
    request.clash = statement->tag.replaces  ? NY_TAG_REPLACES_OLD
                    : statement->conditional ? NY_TAG_KEEPS_OLD
                                             : NY_TAG_MUST_BE_NEW;
    if (code == NY_OK && !run->client) code = ny_fail(run->status, NY_NOT_FOUND, "there are no tables to tag");
    if (code == NY_OK && !ny_sql_span_is_empty(statement->tag.time))
        code = ny_run_evaluate_snapshot(run, statement->tag.time,
                                        request.table_count == 1 ? request.table_names[0] : NULL, &request.position);
    if (code == NY_OK) code = ny_client_create_tag(run->client, &request, run->status);
    if (code == NY_OK) run->outcome.summary = ny_tag_summarize_creation(&request, run->arena);
    return code;
}

ny_code ny_run_drop_tag(ny_run *run) {
    ny_tag_request request;
    ny_code code = describe_request(run, &request);
    if (code == NY_OK && run->client) code = ny_client_drop_tag(run->client, &request, run->status);
    if (code != NY_OK) return code;
    run->outcome.summary = ny_tag_summarize_drop(&request, run->arena);
    if (request.changed_count > 0 || run->statement->conditional) return NY_OK;
    return ny_fail(run->status, NY_NOT_FOUND, "there is no tag %s; see SHOW TAGS", ny_quote_text(request.name).text);
}

void ny_run_warn_of_tags(ny_run *run, const char *what) {
    ny_listed_tags tags = {0};
    ny_status ignored;
    if (ny_client_list_tags(run->client, run->table->name, &tags, &ignored) == NY_OK && tags.count > 0)
        ny_run_warn(
            run, ny_run_format(run, "the %s is gone from the table's tags too, such as %s", what, tags.items[0].name));
    ny_listed_tags_free(&tags);
}

ny_code ny_run_drop_stored(ny_run *run, const char *stored_name, int64_t *purge_micros) {
    if (run->statement->purges) return ny_client_drop_table(run->client, stored_name, run->status);
    ny_drop_outcome outcome;
    ny_code code = ny_client_drop_and_keep(run->client, stored_name, &outcome, run->status);
    if (code != NY_OK) return code;
    *purge_micros = outcome.purge_micros;
    if (outcome.is_unsupported)
        ny_run_warn(run, ny_run_format(run,
                                       "table %s was not kept for RECALL TABLE: that needs this release of Nyala on "
                                       "every server",
                                       stored_name));
    return NY_OK;
}

ny_code ny_run_list_dropped(ny_run *run, ny_dropped_tables *out) {
    return run->client ? ny_client_list_dropped(run->client, out, run->status) : NY_OK;
}

static bool is_meant(ny_run *run, const ny_dropped_table *table) {
    const ny_statement *statement = run->statement;
    if (!statement->name.table) return true;
    ny_table_name name;
    ny_stored_name_split(table->name, run->arena, &name.database, &name.table);
    return strcasecmp(name.database, statement->name.database) == 0 &&
           strcasecmp(name.table, statement->name.table) == 0 &&
           (!statement->dropped.id || strcasecmp(statement->dropped.id, table->id.text) == 0);
}

static ny_code fail_as_unknown(ny_run *run) {
    return ny_fail(run->status, NY_NOT_FOUND, "there is no dropped table %s%s; see SHOW DROPPED TABLES",
                   ny_run_name(run, run->statement->name), run->statement->dropped.id ? " with that id" : "");
}

/* *stored_name is NULL if it can keep its own. A table that a Kudu client has soft-deleted is in no listing. */
static ny_code choose_name(ny_run *run, const char **stored_name) {
    const ny_statement *statement = run->statement;
    bool is_renamed = statement->dropped.new_name.table != NULL;
    ny_table_name name = is_renamed ? statement->dropped.new_name : statement->name;
    ny_code code = is_renamed ? ny_run_find_database(run, name.database) : NY_OK;
    if (code == NY_OK) code = ny_table_name_for_new(run->client, name, run->arena, stored_name, run->status);
    if (code == NY_ALREADY_PRESENT && !is_renamed)
        return ny_fail(run->status, code, "another table has the name %s now; add AS and a new name",
                       ny_run_name(run, name));
    if (!is_renamed) *stored_name = NULL;
    run->outcome.summary = ny_run_format(run, "Recalled table %s", ny_run_name(run, name));
    return code;
}

ny_code ny_run_recall_table(ny_run *run) {
    ny_dropped_tables tables = {0};
    const ny_dropped_table *latest = NULL;
    const char *stored_name = NULL;
    ny_code code = ny_run_list_dropped(run, &tables);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++)
        if (is_meant(run, &tables.items[i]) && (!latest || ny_dropped_table_is_later(&tables.items[i], latest)))
            latest = &tables.items[i];
    if (code == NY_OK) code = latest ? choose_name(run, &stored_name) : fail_as_unknown(run);
    if (code == NY_OK && latest) code = ny_client_recall_table(run->client, &latest->id, stored_name, run->status);
    ny_dropped_tables_free(&tables);
    return code;
}

ny_code ny_run_purge_tables(ny_run *run) {
    ny_dropped_tables tables = {0};
    size_t count = 0;
    ny_code code = ny_run_list_dropped(run, &tables);
    for (size_t i = 0; code == NY_OK && i < tables.count; i++) {
        if (!is_meant(run, &tables.items[i])) continue;
        code = ny_client_purge_table(run->client, &tables.items[i].id, run->status);
        count += code == NY_OK;
        if (code == NY_NOT_FOUND) code = NY_OK; /* It has been recalled or purged meanwhile. */
        if (code != NY_OK) ny_status_prefix(run->status, "dropped table %s", tables.items[i].name);
    }
    ny_dropped_tables_free(&tables);
    run->outcome.summary = ny_run_format(run, "Purged %zu dropped table%s", count, count == 1 ? "" : "s");
    bool must_exist = run->statement->name.table && !run->statement->conditional;
    return code == NY_OK && count == 0 && must_exist ? fail_as_unknown(run) : code;
}
