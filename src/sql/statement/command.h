/* What kind of statement it is, in the words of PostgreSQL's command tags. */
#pragma once

#include "sql/statement/run.h"

const char *ny_run_command(ny_run *run); /* Before it runs: a COMMIT that can only roll back is "ROLLBACK". */
