#include "pgwire/error.h"

#include <errno.h>

#include "client/transaction.h"

static const char *state_of_status(const ny_status *status) {
    if (ny_commit_has_conflict(status)) return NY_PG_RUN_AGAIN;
    if (ny_commit_is_in_doubt(status)) return NY_PG_OUTCOME_UNKNOWN;
    switch (status->code) {
    case NY_NOT_FOUND: return "42704";
    case NY_CORRUPTION: return "XX001";
    case NY_NOT_SUPPORTED: return NY_PG_NOT_SUPPORTED;
    case NY_INVALID_ARGUMENT: return "22000";
    case NY_IO_ERROR: return status->posix_code == ENOSPC ? "53100" : "58030";
    case NY_ALREADY_PRESENT: return "42P07";
    case NY_ILLEGAL_STATE: return NY_PG_WRONG_STATE;
    case NY_NOT_AUTHORIZED: return "42501";
    case NY_ABORTED: return NY_PG_RUN_AGAIN; /* Something overtook it. An interrupt is told by its own cause instead. */
    case NY_SERVICE_UNAVAILABLE: return "53000";
    case NY_IMMUTABLE: return NY_PG_BROKEN_CONSTRAINT;
    case NY_NETWORK_ERROR: /* Between servers. Class 08 would make pools drop the client's sound connection. */
    case NY_TIMED_OUT: return status->posix_code == ECANCELED ? NY_PG_CANCELLED : "58000";
    default: return "XX000";
    }
}

void ny_pg_classify(ny_pg_error *error, const char *state) {
    error->state = state ? state : state_of_status(&error->status);
    error->routine = NULL;
}
