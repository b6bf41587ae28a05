#include "library/connection.h"

#include <unistd.h>

#include "library/directory.h"
#include "library/stream.h"

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t ny_locale_use_c(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NY_ASSERT(pthread_once(&once, make_c_locale) == 0);
    return uselocale(c_locale);
}

const char *nyala_version(void) {
    return NY_VERSION;
}

nyala_connection *nyala_new(void) {
    nyala_connection *connection = NY_NEW(nyala_connection);
    atomic_init(&connection->refs, 1);
    connection->process = getpid();
    connection->options.client = (ny_client_options){.create = true, .interrupted = &connection->interrupted};
    connection->options.has_autocommit = true;
    ny_mutex_init(&connection->turn);
    ny_mutex_init(&connection->streams_mutex);
    return connection;
}

void ny_handle_release(nyala_connection *connection) {
    if (!ny_refs_drop(&connection->refs)) return;
    ny_mutex_destroy(&connection->turn);
    ny_mutex_destroy(&connection->streams_mutex);
    free(connection);
}

bool ny_handle_is_inherited(const nyala_connection *connection) {
    return connection->process != getpid();
}

ny_code ny_handle_refuse_inherited(ny_status *status) {
    return ny_fail(status, NY_ILLEGAL_STATE, "the connection was made before a fork; open another in this process");
}

ny_code ny_handle_check_interrupt(const nyala_connection *connection, ny_status *status) {
    return atomic_load(&connection->interrupted) ? ny_fail(status, NY_ABORTED, "interrupted") : NY_OK;
}

void ny_call_take_turn(ny_call *call) {
    ny_mutex_lock(&call->connection->turn);
    call->has_turn = true;
}

void ny_call_leave_turn(ny_call *call) {
    if (call->has_turn) ny_mutex_unlock(&call->connection->turn);
    call->has_turn = false;
}

static ny_code enter(ny_call *call, nyala_connection *connection) {
    call->connection = connection;
    call->has_turn = false;
    call->callers_locale = ny_locale_use_c();
    if (!connection) return ny_fail(&call->status, NY_INVALID_ARGUMENT, "the connection is NULL");
    if (ny_handle_is_inherited(connection)) return ny_handle_refuse_inherited(&call->status);
    ny_call_take_turn(call);
    return NY_OK;
}

static ny_code enter_unopened(ny_call *call, nyala_connection *connection) {
    if (enter(call, connection) != NY_OK) return call->status.code;
    return connection->client ? ny_fail(&call->status, NY_ILLEGAL_STATE, "the connection is already open") : NY_OK;
}

ny_code ny_call_begin(ny_call *call, nyala_connection *connection) {
    ny_code code = enter(call, connection);
    if (code != NY_OK) return code;
    if (!connection->client) return ny_fail(&call->status, NY_ILLEGAL_STATE, "the connection is not open");
    return ny_handle_check_interrupt(connection, &call->status);
}

nyala_code ny_call_end(ny_call *call, ny_code code, nyala_error *error) {
    ny_call_leave_turn(call);
    uselocale(call->callers_locale);
    return ny_error_report(code, &call->status, error);
}

nyala_code nyala_set_option(nyala_connection *connection, const char *name, const char *value, nyala_error *error) {
    ny_call call;
    ny_code code = enter_unopened(&call, connection);
    if (code == NY_OK) code = ny_open_options_set(&connection->options, name, value, &call.status);
    return ny_call_end(&call, code, error);
}

static ny_session *open_session(const nyala_connection *connection, ny_timestamp as_of) {
    return ny_session_open(&(ny_session_options){.client = connection->client, .as_of = as_of});
}

/* After a failure the connection is unopened again. */
static ny_code find_tag(nyala_connection *connection, ny_status *status) {
    ny_open_options *options = &connection->options;
    if (ny_snapshot_find(connection->client, NULL, options->as_of_tag, &options->as_of, status) == NY_OK) return NY_OK;
    ny_target_leave(connection->client);
    connection->client = NULL;
    return status->code;
}

nyala_code nyala_open(nyala_connection *connection, const char *target, nyala_error *error) {
    ny_call call;
    ny_code code = enter_unopened(&call, connection);
    if (code == NY_OK) code = ny_handle_check_interrupt(connection, &call.status);
    if (code == NY_OK)
        code = ny_target_join(target ? target : "", &connection->options.client, &connection->client, &call.status);
    if (code == NY_OK && connection->options.as_of_tag) code = find_tag(connection, &call.status);
    if (code == NY_OK) atomic_store(&connection->session, open_session(connection, connection->options.as_of));
    return ny_call_end(&call, code, error);
}

ny_side_session *ny_call_take_side_session(ny_call *call) {
    nyala_connection *connection = call->connection;
    ny_side_session *first = atomic_load(&connection->side_sessions);
    for (ny_side_session *each = first; each; each = each->next)
        if (!atomic_exchange(&each->is_busy, true)) return each;
    ny_side_session *side = NY_NEW(ny_side_session);
    side->next = first;
    side->session = open_session(connection, 0);
    atomic_init(&side->is_busy, true);
    atomic_store(&connection->side_sessions, side);
    if (atomic_load(&connection->interrupted)) ny_session_interrupt(side->session);
    return side;
}

static void tell_sessions(nyala_connection *connection, void (*tell)(ny_session *session)) {
    ny_session *session = atomic_load(&connection->session);
    if (session) tell(session);
    for (ny_side_session *side = atomic_load(&connection->side_sessions); side; side = side->next) tell(side->session);
}

void nyala_interrupt(nyala_connection *connection) {
    if (!connection) return;
    atomic_store(&connection->interrupted, true);
    tell_sessions(connection, ny_session_interrupt);
}

void nyala_clear_interrupt(nyala_connection *connection) {
    if (!connection) return;
    atomic_store(&connection->interrupted, false);
    tell_sessions(connection, ny_session_clear_interrupt);
}

/* The child of a fork leaves everything to its parent, whose threads it lacks and whose files it must not touch. */
void nyala_close(nyala_connection *connection) {
    if (!connection || ny_handle_is_inherited(connection)) return;
    locale_t callers_locale = ny_locale_use_c();
    ny_handle_close_streams(connection);
    for (ny_side_session *side = atomic_exchange(&connection->side_sessions, NULL), *next; side; side = next) {
        next = side->next;
        ny_session_close(side->session);
        free(side);
    }
    ny_session_close(atomic_exchange(&connection->session, NULL));
    ny_target_leave(connection->client);
    ny_namespace_free(&connection->names);
    ny_arena_free(&connection->outcome_texts);
    ny_arena_free(&connection->options.texts);
    ny_handle_release(connection);
    uselocale(callers_locale);
}

nyala_transaction_state nyala_get_transaction_state(nyala_connection *connection) {
    static const nyala_transaction_state states[] = {[NY_SQL_IDLE] = NYALA_IDLE,
                                                     [NY_SQL_IN_TRANSACTION] = NYALA_IN_TRANSACTION,
                                                     [NY_SQL_TRANSACTION_FAILED] = NYALA_IN_FAILED_TRANSACTION};
    ny_call call;
    nyala_transaction_state state = NYALA_IDLE;
    if (enter(&call, connection) == NY_OK && connection->client)
        state = states[ny_session_transaction_state(connection->session)];
    ny_call_end(&call, NY_OK, NULL);
    return state;
}

void ny_call_imply_begin(ny_call *call) {
    ny_sql_transaction *transaction = ny_session_transaction(call->connection->session);
    if (!call->connection->options.has_autocommit && transaction->state == NY_SQL_IDLE)
        transaction->state = NY_SQL_IN_TRANSACTION;
}

ny_code ny_call_admit(ny_call *call, bool writes) {
    ny_call_imply_begin(call);
    if (writes && call->connection->options.as_of)
        return ny_fail(&call->status, NY_ILLEGAL_STATE, "a connection with the option as_of cannot write");
    return ny_sql_transaction_admit(ny_session_transaction(call->connection->session), writes, &call->status);
}

ny_code ny_call_settle(ny_call *call, ny_code code) {
    if (code != NY_OK && call->has_turn && call->connection->client)
        ny_sql_transaction_fail(ny_session_transaction(call->connection->session));
    return code;
}

ny_code ny_call_parse_name(ny_call *call, const char *text, ny_arena *arena, ny_table_name *out) {
    const char *database = ny_session_database(call->connection->session);
    return ny_table_name_parse_in(text ? text : "", database, arena, out, &call->status);
}

ny_code ny_call_open_table(ny_call *call, const char *text, const ny_table **out, ny_table_name *name) {
    *out = NULL;
    nyala_connection *connection = call->connection;
    ny_arena arena = {0};
    ny_table_name given;
    const ny_named_table *found = NULL;
    ny_code code = ny_call_parse_name(call, text, &arena, &given);
    if (code == NY_OK) code = ny_namespace_refresh(&connection->names, connection->client, &call->status);
    if (code == NY_OK) code = ny_table_name_find(&connection->names, given, &found, &call->status);
    if (code == NY_OK) code = ny_client_open_table(connection->client, found->stored_name, out, &call->status);
    if (code == NY_OK && name) *name = (ny_table_name){found->database, found->name};
    ny_arena_free(&arena);
    return code;
}
