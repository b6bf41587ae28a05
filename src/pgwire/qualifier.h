/* Tools qualify a table with the database that they are connected to, `nyala`, and take a schema `public` for granted.
 * Nyala's SQL knows neither. */
#pragma once

#include "pgwire/error.h"
#include "sql/session.h"

bool ny_pg_has_qualifier(ny_slice sql); /* Whether it names either. */
/* Drops the first and turns the second into the default database, unless a real database has that name. `out` is empty,
 * and stays so if there is nothing to change. The session has no open result. */
NY_MUST_USE bool ny_pg_respell_qualifiers(ny_session *session, ny_slice sql, ny_buffer *out, ny_pg_error *error);
