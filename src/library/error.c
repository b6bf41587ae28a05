#include "library/error.h"

#include <errno.h>
#include <stdio.h>

#include "client/transaction.h"

static nyala_code public_code(ny_code code, const ny_status *status) {
    if (code != NY_OK && ny_commit_has_conflict(status)) return NYALA_CONFLICT;
    if (code != NY_OK && ny_commit_is_in_doubt(status)) return NYALA_TIMED_OUT;
    if ((int)code >= NY_PUBLIC_CODE_BASE) return (nyala_code)(code - NY_PUBLIC_CODE_BASE);
    switch (code) {
    case NY_OK: return NYALA_OK;
    case NY_NOT_FOUND: return NYALA_NOT_FOUND;
    case NY_CORRUPTION: return NYALA_CORRUPT;
    case NY_NOT_SUPPORTED: return NYALA_NOT_SUPPORTED;
    case NY_INVALID_ARGUMENT: return NYALA_INVALID;
    case NY_IO_ERROR: return NYALA_IO;
    case NY_ALREADY_PRESENT: return NYALA_ALREADY_EXISTS;
    case NY_NETWORK_ERROR:
    case NY_SERVICE_UNAVAILABLE: return NYALA_UNAVAILABLE;
    case NY_ILLEGAL_STATE: return NYALA_WRONG_STATE;
    case NY_NOT_AUTHORIZED: return NYALA_DENIED;
    case NY_ABORTED: return strstr(status->message, "interrupted") ? NYALA_INTERRUPTED : NYALA_CONFLICT;
    case NY_TIMED_OUT: return NYALA_TIMED_OUT;
    case NY_IMMUTABLE: return NYALA_CONSTRAINT;
    default: return NYALA_FAILED;
    }
}

nyala_code ny_error_report(ny_code code, const ny_status *status, nyala_error *error) {
    nyala_code result = public_code(code, status);
    if (!error) return result;
    error->code = result;
    (void)snprintf(error->message, sizeof error->message, "%s", code == NY_OK ? "" : status->message);
    return result;
}

int ny_error_number(nyala_code code) {
    switch (code) {
    case NYALA_OK: return 0;
    case NYALA_INVALID:
    case NYALA_BAD_VALUE:
    case NYALA_WRONG_STATE: return EINVAL;
    case NYALA_NOT_SUPPORTED: return ENOSYS;
    case NYALA_INTERRUPTED: return ECANCELED;
    default: return EIO;
    }
}
