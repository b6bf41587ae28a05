#include "sql/session.h"

#include "client/interrupt.h"
#include "os/lock.h"
#include "sql/service/host.h"
#include "sql/statement/command.h"
#include "sql/statement/parameters.h"
#include "sql/statement/run.h"
#include "sql/statement/undo.h"

struct ny_session {
    ny_session_options options;
    ny_mutex engine_mutex; /* Keeps an interrupt away from an engine that is being replaced. */
    ny_engine *engine;
    atomic_bool interrupted;
    ny_namespace names;
    char *database;
    ny_names early_settings; /* Made before there was a client, and to be made again in the engine that has one. */
    ny_arena arena;          /* The current statement's. */
    ny_result *rows;
    ny_sql_transaction transaction;
};

typedef enum { READS, CHANGES, CREATES } effect;

static const struct {
    ny_code (*run)(ny_run *run);
    effect effect;
} statements[NY_SQL_KIND_COUNT] = {
    [NY_SQL_NOTHING] = {ny_run_nothing, READS},
    [NY_SQL_QUERY] = {ny_run_query, READS},
    [NY_SQL_EXPLAIN] = {ny_run_query, READS},
    [NY_SQL_SETTING] = {ny_run_setting, READS},
    [NY_SQL_USE] = {ny_run_use, READS},
    [NY_SQL_DESCRIBE] = {ny_run_describe, READS},
    [NY_SQL_DESCRIBE_DATABASE] = {ny_run_describe_database, READS},
    [NY_SQL_SHOW_DATABASES] = {ny_run_show_databases, READS},
    [NY_SQL_SHOW_TABLES] = {ny_run_show_tables, READS},
    [NY_SQL_SHOW_CREATE_TABLE] = {ny_run_show_create_table, READS},
    [NY_SQL_SHOW_PARTITIONS] = {ny_run_show_partitions, READS},
    [NY_SQL_SHOW_RANGE_PARTITIONS] = {ny_run_show_ranges, READS},
    [NY_SQL_SHOW_HASH_SCHEMA] = {ny_run_show_ranges, READS},
    [NY_SQL_SHOW_TABLE_STATS] = {ny_run_show_table_stats, READS},
    [NY_SQL_SHOW_CONSUMERS] = {ny_run_show_consumers, READS},
    [NY_SQL_SHOW_TAGS] = {ny_run_show_tags, READS},
    [NY_SQL_SHOW_DROPPED_TABLES] = {ny_run_show_dropped_tables, READS},
    [NY_SQL_CREATE_DATABASE] = {ny_run_create_database, CREATES},
    [NY_SQL_COMMENT_ON_DATABASE] = {ny_run_comment_on_database, CHANGES},
    [NY_SQL_DROP_DATABASE] = {ny_run_drop_database, CHANGES},
    [NY_SQL_CREATE_TABLE] = {ny_run_create_table, CREATES},
    [NY_SQL_ALTER_TABLE] = {ny_run_alter_table, CHANGES},
    [NY_SQL_DROP_TABLE] = {ny_run_drop_table, CHANGES},
    [NY_SQL_DROP_CONSUMER] = {ny_run_drop_consumer, CHANGES},
    [NY_SQL_CREATE_TAG] = {ny_run_create_tag, CHANGES},
    [NY_SQL_DROP_TAG] = {ny_run_drop_tag, CHANGES},
    [NY_SQL_RECALL_TABLE] = {ny_run_recall_table, CHANGES},
    [NY_SQL_PURGE_TABLES] = {ny_run_purge_tables, CHANGES},
    [NY_SQL_INSERT] = {ny_run_insert, CHANGES},
    [NY_SQL_UPSERT] = {ny_run_insert, CHANGES},
    [NY_SQL_UPDATE] = {ny_run_modify, CHANGES},
    [NY_SQL_DELETE] = {ny_run_modify, CHANGES},
    [NY_SQL_TRANSACTION] = {ny_run_transaction, READS},
};

static bool writes_rows(ny_statement_kind kind) {
    return statements[kind].run == ny_run_insert || statements[kind].run == ny_run_modify;
}

static bool changes_definitions(ny_statement_kind kind) {
    return statements[kind].effect != READS && !writes_rows(kind);
}

static void open_engine(ny_session *session) {
    /* A handle of its own, since that is what carries a transaction. */
    if (session->options.client) session->options.client = ny_client_share(session->options.client);
    ny_client *client = session->options.client;
    ny_engine *engine = ny_engine_open(client), *old = session->engine;
    if (client) ny_engine_limit_memory(engine, ny_client_query_memory_bytes(client) - ny_run_spool_bytes(client));
    if (session->options.host) ny_host_attach(session->options.host, engine, &session->interrupted);
    ny_engine_on_progress(engine, session->options.on_progress, session->options.context);
    ny_mutex_lock(&session->engine_mutex);
    session->engine = engine;
    if (atomic_load(&session->interrupted)) ny_engine_interrupt(engine);
    ny_mutex_unlock(&session->engine_mutex);
    ny_engine_close(old);
}

ny_session *ny_session_open(const ny_session_options *options) {
    ny_session *session = NY_NEW(ny_session);
    session->options = *options;
    session->database = ny_strdup(NY_DEFAULT_DATABASE);
    NY_PUSH(session->names.databases, NY_DEFAULT_DATABASE); /* All there is without a client. */
    session->names.catalog_version = UINT64_MAX;
    ny_mutex_init(&session->engine_mutex);
    open_engine(session);
    return session;
}

void ny_session_close(ny_session *session) {
    if (!session) return;
    ny_session_end_statement(session);
    ny_sql_transaction_end(&session->transaction);
    if (session->options.host) ny_host_detach(session->options.host);
    ny_engine_close(session->engine);
    if (session->options.host) ny_host_free(session->options.host);
    else ny_client_close(session->options.client);
    ny_mutex_destroy(&session->engine_mutex);
    ny_namespace_free(&session->names);
    ny_names_free(&session->early_settings);
    free(session->database);
    free(session);
}

static ny_code create_client(ny_session *session, ny_status *status) {
    ny_code code = session->options.create_client(session->options.context, &session->options.client, status);
    if (code != NY_OK) return code;
    open_engine(session);
    for (size_t i = 0; code == NY_OK && i < session->early_settings.count; i++)
        code = ny_engine_execute(session->engine, session->early_settings.items[i], 0, status);
    return code;
}

/* A transaction's rows stay with the client that took the first of them. */
static ny_code choose_client(ny_session *session, const ny_statement *statement, ny_status *status) {
    bool needs_master = changes_definitions(statement->kind) || statement->kind == NY_SQL_SHOW_PARTITIONS;
    ny_client *staging = session->transaction.client, *client = staging;
    ny_code code =
        staging && !needs_master ? NY_OK : ny_host_client(session->options.host, needs_master, &client, status);
    if (code == NY_OK && staging && client != staging && !ny_sql_span_is_empty(statement->create.query))
        return ny_fail(
            status, NY_NOT_SUPPORTED,
            "CREATE TABLE AS cannot follow a write in this transaction; create the table, and INSERT into it");
    if (code != NY_OK || client == session->options.client) return code;
    session->options.client = client;
    ny_engine_use_client(session->engine, client);
    ny_namespace_free(&session->names);
    return NY_OK;
}

static ny_code get_ready(ny_session *session, const ny_statement *statement, bool only_describes, ny_status *status) {
    effect does = statements[statement->kind].effect;
    if (statement->kind == NY_SQL_TRANSACTION) return NY_OK;
    if (atomic_load(&session->interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
    if (ny_sql_transaction_admit(&session->transaction, does != READS, status) != NY_OK) return status->code;
    if (does != READS && session->options.as_of)
        return ny_fail(status, NY_ILLEGAL_STATE,
                       "a session that reads the past cannot write; to copy old rows, leave out --as-of and read the "
                       "table FOR SYSTEM_TIME AS OF");
    if (session->options.host && choose_client(session, statement, status) != NY_OK) return status->code;
    ny_code code =
        does == CREATES && !only_describes && !session->options.client ? create_client(session, status) : NY_OK;
    if (code != NY_OK || !session->options.client) return code;
    return ny_namespace_refresh(&session->names, session->options.client, status);
}

/* Keeps what a statement that succeeded means for later ones. */
static void remember(ny_session *session, const ny_run *run) {
    const ny_statement *statement = run->statement;
    if (statement->kind == NY_SQL_USE) {
        char *database = ny_strdup(ny_namespace_find_database(&session->names, statement->name.database));
        ny_engine_use_database(session->engine, database);
        free(session->database);
        session->database = database;
    }
    if (statement->kind == NY_SQL_SETTING && !run->client) {
        ny_buffer sql = {0};
        ny_run_put_span(run, &sql, statement->text);
        NY_PUSH(session->early_settings, ny_strdup(ny_buffer_text(&sql)));
        ny_buffer_free(&sql);
    }
}

/* Parses the request into `statement`, and readies `run` for it. */
static ny_code begin_run(ny_session *session, const ny_sql_request *request, ny_statement *statement, ny_run *run) {
    ny_session_end_statement(session);
    if (session->options.host) ny_host_begin_statement(session->options.host, run->only_describes);
    ny_engine_set_fault(session->engine, NY_FAULT_OTHER);
    ny_code code = ny_statement_parse(request->text, session->database, &session->arena, statement, run->status);
    if (code == NY_INVALID_ARGUMENT) ny_engine_set_fault(session->engine, NY_FAULT_SYNTAX);
    if (code == NY_OK) code = get_ready(session, statement, run->only_describes, run->status);
    if (code != NY_OK) return code;

    run->statement = statement;
    run->client = session->options.client;
    run->engine = session->engine;
    run->names = &session->names;
    run->transaction = &session->transaction;
    run->snapshot = session->options.as_of;
    run->interrupted = &session->interrupted;
    if (run->client) ny_client_heed(run->client, run->interrupted);
    run->arena = &session->arena;
    run->parameters = request->parameters;
    if (!run->snapshot && run->client && statement->kind != NY_SQL_TRANSACTION)
        run->snapshot = ny_sql_transaction_snapshot(run->transaction, run->client);
    if (run->only_describes) run->parameter_types = NY_RUN_ARRAY(run, ny_result_column, statement->parameter_count);
    run->outcome.command = ny_run_command(run);
    code = ny_run_check_parameters(run);
    return code == NY_OK ? ny_run_resolve_uses(run) : code;
}

static ny_code end_run(ny_session *session, ny_run *run, ny_code code) {
    ny_table_release(run->table);
    session->rows = run->outcome.rows;
    if (code != NY_OK) ny_sql_transaction_fail(&session->transaction);
    if (session->options.host && (!session->rows || run->only_describes))
        ny_host_end_statement(session->options.host, code != NY_OK);
    return code;
}

static ny_code execute_once(ny_session *session, const ny_sql_request *request, ny_sql_outcome *out,
                            ny_status *status) {
    *out = (ny_sql_outcome){0};
    ny_statement statement;
    ny_run run = {.status = status, .as_arrow = request->as_arrow};
    ny_code code = begin_run(session, request, &statement, &run);
    if (code == NY_OK) code = statements[statement.kind].run(&run);
    if (end_run(session, &run, code) != NY_OK) return code;
    remember(session, &run);
    if (session->transaction.state != NY_SQL_IDLE && changes_definitions(statement.kind))
        ny_run_warn(&run, "definitions change at once, and ROLLBACK will not undo that");
    *out = run.outcome;
    out->warnings = run.warnings.items;
    out->warning_count = run.warnings.count;
    return NY_OK;
}

ny_code ny_session_execute(ny_session *session, const ny_sql_request *request, ny_sql_outcome *out, ny_status *status) {
    bool stands_alone = session->transaction.state == NY_SQL_IDLE;
    for (ny_statement_tries tries = {0};;) {
        ny_code code = execute_once(session, request, out, status);
        if (code == NY_OK || !stands_alone || !ny_statement_should_retry(&tries, status)) return code;
    }
}

ny_code ny_session_run(ny_session *session, ny_sql_text text, ny_sql_outcome *out, ny_status *status) {
    return ny_session_execute(session, &(ny_sql_request){.text = text}, out, status);
}

/* Goes through the statements that heed `only_describes`. The others give no rows. */
static ny_code rehearse(ny_run *run) {
    ny_statement_kind kind = run->statement->kind;
    if (kind == NY_SQL_CREATE_TABLE && !ny_sql_span_is_empty(run->statement->create.query)) {
        ny_buffer sql = {0};
        ny_result *result = NULL;
        ny_run_put_span(run, &sql, run->statement->create.query);
        ny_code code = ny_run_start(run, &sql, &result);
        ny_result_close(result);
        return code;
    }
    bool changes_session = kind == NY_SQL_SETTING || kind == NY_SQL_USE || kind == NY_SQL_TRANSACTION;
    return writes_rows(kind) || (statements[kind].effect == READS && !changes_session) ? statements[kind].run(run)
                                                                                       : NY_OK;
}

ny_code ny_session_describe(ny_session *session, const ny_sql_request *request, ny_description *out,
                            ny_status *status) {
    *out = (ny_description){0};
    ny_statement statement;
    ny_run run = {.status = status, .only_describes = true};
    ny_code code = begin_run(session, request, &statement, &run);
    if (code == NY_OK) code = rehearse(&run);
    if (end_run(session, &run, code) != NY_OK) return code;
    for (uint32_t number = 1; number <= statement.parameter_count; number++)
        ny_run_expect_type(&run, number, (ny_type){.kind = NY_STRING});
    *out = (ny_description){.command = run.outcome.command,
                            .has_rows = session->rows != NULL,
                            .columns = session->rows ? ny_result_columns(session->rows) : NULL,
                            .column_count = session->rows ? ny_result_column_count(session->rows) : 0,
                            .parameters = run.parameter_types,
                            .parameter_count = statement.parameter_count};
    return NY_OK;
}

ny_code ny_sql_count_parameters(ny_sql_text text, uint32_t *count, ny_status *status) {
    ny_arena arena = {0};
    ny_statement statement = {0};
    ny_sql_cursor cursor = ny_sql_cursor_start(text, NY_DEFAULT_DATABASE, &arena, status);
    ny_find_parameters(&cursor, &statement);
    ny_arena_free(&arena);
    *count = cursor.failed ? 0 : statement.parameter_count;
    return cursor.failed ? status->code : NY_OK;
}

ny_sql_fault ny_session_fault(const ny_session *session) {
    return ny_engine_fault(session->engine);
}

ny_client *ny_session_client(const ny_session *session) {
    return session->options.client;
}

ny_code ny_session_ready_client(ny_session *session, ny_client **out, ny_status *status) {
    ny_code code =
        session->options.host ? choose_client(session, &(ny_statement){.kind = NY_SQL_QUERY}, status) : NY_OK;
    *out = session->options.client;
    return code;
}

ny_code ny_session_ready_names(ny_session *session, const ny_namespace **out, ny_status *status) {
    ny_client *client = NULL;
    *out = &session->names;
    ny_code code = ny_session_ready_client(session, &client, status);
    return code == NY_OK ? ny_namespace_refresh(&session->names, client, status) : code;
}

ny_sql_transaction *ny_session_transaction(ny_session *session) {
    return &session->transaction;
}

ny_sql_transaction_state ny_session_transaction_state(const ny_session *session) {
    return session->transaction.state;
}

void ny_session_end_statement(ny_session *session) {
    ny_result_close(session->rows);
    session->rows = NULL;
    if (session->options.host) ny_host_end_statement(session->options.host, false);
    ny_arena_free(&session->arena);
}

const char *ny_session_database(const ny_session *session) {
    return session->database;
}

void ny_session_interrupt(ny_session *session) {
    bool may_replace_engine = session->options.create_client != NULL;
    if (may_replace_engine) ny_mutex_lock(&session->engine_mutex);
    atomic_store(&session->interrupted, true);
    ny_engine_interrupt(session->engine);
    if (may_replace_engine) ny_mutex_unlock(&session->engine_mutex);
}

void ny_session_clear_interrupt(ny_session *session) {
    atomic_store(&session->interrupted, false);
    ny_engine_clear_interrupt(session->engine);
}
