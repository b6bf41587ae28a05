/* A server's port for PostgreSQL's clients. */
#pragma once

#include "service/server.h"

typedef struct ny_pgwire ny_pgwire;

/* Binds --sql_port before the server starts, so that a wrong flag or a taken port changes nothing. *out is NULL if
 * there is no such flag. Borrows the flags. */
NY_MUST_USE ny_code ny_pgwire_open(const ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT],
                                   ny_pgwire **out, ny_status *status);
/* Begins to take connections. Accepts NULL. */
NY_MUST_USE ny_code ny_pgwire_attach(ny_pgwire *port, ny_server *server, ny_status *status);
ny_address ny_pgwire_address(const ny_pgwire *port); /* By which clients reach it, once it is attached. */
/* Before the server stops. Interrupts statements, and waits for them. Accepts NULL. */
void ny_pgwire_close(ny_pgwire *port);
