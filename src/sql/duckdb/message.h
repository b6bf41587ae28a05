/* DuckDB's error messages, without the parts that mean nothing to a user of Nyala. */
#pragma once

#include "base/status.h"

#define NY_ENGINE_CATALOG "nyala_catalog"

/* `quote_sql` keeps the excerpt that points at the fault; it should be false when the SQL is not the user's own. */
void ny_engine_describe_error(ny_status *status, ny_code code, const char *message, bool quote_sql);
