/* What a conversation needs of its connection. Its own thread calls these. */
#pragma once

#include "pgwire/error.h"

typedef struct ny_pg_link ny_pg_link;
typedef struct ny_session ny_session;

/* Waits until the client has taken the bytes. False if it never will. */
NY_MUST_USE bool ny_pg_link_send(ny_pg_link *link, ny_slice bytes);

/* Between these the session may be interrupted: by a cancel request, after `timeout_ms` unless that is 0, or because
 * the connection ends. The first may be repeated, to start the time again. The second returns whether it was
 * interrupted, and why. */
void ny_pg_link_begin_work(ny_pg_link *link, ny_session *session, uint64_t timeout_ms);
bool ny_pg_link_end_work(ny_pg_link *link, ny_pg_error *cause);
bool ny_pg_link_is_doomed(ny_pg_link *link, ny_pg_error *why); /* Whether the connection is about to be ended. */
