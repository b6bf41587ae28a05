/* How functions fail: they return a code and describe the cause in the caller's status. */
#pragma once

#include "base/common.h"

/* The numbers are Kudu's AppStatusPB codes, so a status crosses the wire as it is. */
typedef enum {
    NY_OK = 0,
    NY_NOT_FOUND = 1,
    NY_CORRUPTION = 2,
    NY_NOT_SUPPORTED = 3,
    NY_INVALID_ARGUMENT = 4,
    NY_IO_ERROR = 5,
    NY_ALREADY_PRESENT = 6,
    NY_RUNTIME_ERROR = 7,
    NY_NETWORK_ERROR = 8,
    NY_ILLEGAL_STATE = 9,
    NY_NOT_AUTHORIZED = 10,
    NY_ABORTED = 11,
    NY_REMOTE_ERROR = 12,
    NY_SERVICE_UNAVAILABLE = 13,
    NY_TIMED_OUT = 14,
    NY_IMMUTABLE = 20,
} ny_code;

typedef struct {
    ny_code code;
    int posix_code;     /* The errno behind the failure, or 0. ENOSPC means full, not broken. */
    char message[1016]; /* Inline, so that failing needs no memory and no clean-up. */
} ny_status;

void ny_status_set(ny_status *status, ny_code code, const char *format, ...) NY_PRINTF(3, 4);

/* Sets the status and yields `code`, which is evaluated twice. A macro, so that analyzers see what is returned. */
#define ny_fail(status, code, ...) (ny_status_set(status, code, __VA_ARGS__), (ny_code)(code))

/* Puts "<text>: " before the message. Each layer adds what only it knows. */
void ny_status_prefix(ny_status *status, const char *format, ...) NY_PRINTF(2, 3);
