/* A caller's connection, here also called its handle, and the frame of every call on it. Locks are taken in the order:
 * the list of streams, a stream, the turn. None is held while the caller's code runs, which may use the connection
 * itself. */
#pragma once

#include <locale.h>
#include <sys/types.h>

#include "library/error.h"
#include "library/options.h"
#include "os/lock.h"
#include "sql/session.h"
#include "sql/table_name.h"

/* A session of its own lets a scan with a filter outlive the connection's next statement. */
typedef struct ny_side_session {
    struct ny_side_session *next;
    ny_session *session;
    atomic_bool is_busy;
} ny_side_session;

struct nyala_connection {
    ny_refs refs; /* The caller's, and one for each stream. */
    pid_t process;
    atomic_bool interrupted;
    /* An interrupt reads these two without a lock. Sessions last until the connection closes. */
    _Atomic(ny_session *) session;
    _Atomic(ny_side_session *) side_sessions;

    ny_mutex turn; /* Guards what follows, and the session. */
    ny_open_options options;
    ny_client *client;
    ny_namespace names;
    atomic_uint_fast64_t statement_number; /* Tells a stream whether the session's rows are still its own. */
    ny_arena outcome_texts;

    ny_mutex streams_mutex;
    struct ny_open_stream *streams;
};

typedef struct {
    nyala_connection *connection;
    bool has_turn;
    locale_t callers_locale; /* Numbers are read and written in the C locale. */
    ny_status status;
} ny_call;

/* Fails unless the connection is open and not interrupted. ny_call_end follows in any case. */
NY_MUST_USE ny_code ny_call_begin(ny_call *call, nyala_connection *connection);
nyala_code ny_call_end(ny_call *call, ny_code code, nyala_error *error);
void ny_call_leave_turn(ny_call *call);
void ny_call_take_turn(ny_call *call);

void ny_call_imply_begin(ny_call *call); /* Without autocommit, opens a transaction unless one is open. */
/* For a call that reads or writes a table beside SQL, and so must behave as a statement does. */
NY_MUST_USE ny_code ny_call_admit(ny_call *call, bool writes);
ny_code ny_call_settle(ny_call *call, ny_code code); /* A failure fails an open transaction. Returns `code`. */
NY_MUST_USE ny_code ny_call_parse_name(ny_call *call, const char *text, ny_arena *arena, ny_table_name *out);
/* The caller releases *out. `name` may be NULL; its texts last for the turn. */
NY_MUST_USE ny_code ny_call_open_table(ny_call *call, const char *text, const ny_table **out, ny_table_name *name);

/* Takes one that is not busy, until the caller clears that mark. */
ny_side_session *ny_call_take_side_session(ny_call *call);

NY_MUST_USE ny_code ny_handle_check_interrupt(const nyala_connection *connection, ny_status *status);
bool ny_handle_is_inherited(const nyala_connection *connection); /* By the child of a fork. */
NY_MUST_USE ny_code ny_handle_refuse_inherited(ny_status *status);
void ny_handle_release(nyala_connection *connection);
locale_t ny_locale_use_c(void); /* For this thread. Returns what to give uselocale afterwards. */
