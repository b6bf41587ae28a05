/* SQL inside a server, for users who are not trusted with its machine. The sessions share a budget of memory, for which
 * their queries wait in turn. Each has an engine of its own, which reaches no file, network or setting, and reads and
 * writes the whole cluster's tables as its user. Any thread may call these. */
#pragma once

#include "auth/identity.h"
#include "sql/session.h"

typedef struct ny_server ny_server;
typedef struct ny_sql_service ny_sql_service;

/* Borrows a server that has started. Takes no thread and next to no memory until there is a query. */
NY_MUST_USE ny_code ny_sql_service_open(ny_server *server, ny_sql_service **out, ny_status *status);
void ny_sql_service_close(ny_sql_service *service); /* After its sessions, and before the server. Accepts NULL. */

typedef struct {
    /* Who has logged in, which the caller has checked, as it has that they are among NY_FOR_USERS. While security is
     * off, only the name counts. Copied. */
    const ny_identity *identity;
    /* NULL, or statements that the engine runs when it starts, before the user's first query, and outside the sandbox:
     * temporary views and macros, say. The list ends with NULL, and is borrowed. */
    const char *const *preamble;
} ny_guest;

/* Cheap; ny_session_close ends it. Each session needs a thread of its own, which its first query lowers in priority for
 * good. A query holds its memory until ny_session_end_statement, so call that once its rows are sent. One that gets no
 * turn fails with NY_SERVICE_UNAVAILABLE, and what the sandbox or a policy forbids with NY_NOT_AUTHORIZED. */
ny_session *ny_sql_service_open_session(ny_sql_service *service, const ny_guest *guest);
