/* Statements, for the calls that run them. */
#pragma once

#include "library/connection.h"

/* Runs one on the connection's session, which ends the stream of the one before. */
NY_MUST_USE ny_code ny_call_execute(ny_call *call, const ny_sql_request *request, ny_sql_outcome *out);
/* Narrows the code of a failure that the session has just reported. Returns the new one, or NY_OK for NY_OK. */
ny_code ny_session_refine(const ny_session *session, ny_code code, ny_status *status);
void ny_call_end_query(ny_call *call); /* The stream of the last statement's rows fails from now on. */
