/* What a session inside a server asks of the service. Only the session's thread calls these. */
#pragma once

#include "sql/session.h"

/* Confines the engine. Borrows both until the detach, after which no other thread touches the engine. */
void ny_host_attach(ny_session_host *host, ny_engine *engine, const atomic_bool *interrupted);
void ny_host_detach(ny_session_host *host);
void ny_host_free(ny_session_host *host); /* Closes its clients. Accepts NULL. */

/* For the next statement. `needs_master` says that it changes the catalog, or asks where tablets are. */
NY_MUST_USE ny_code ny_host_client(ny_session_host *host, bool needs_master, ny_client **out, ny_status *status);

void ny_host_begin_statement(ny_session_host *host, bool only_describes);
/* With no rows left to read: counts the statement, and gives up its turn. Does nothing if it has ended already. */
void ny_host_end_statement(ny_session_host *host, bool has_failed);
