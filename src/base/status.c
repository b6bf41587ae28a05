#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void ny_status_set(ny_status *status, ny_code code, const char *format, ...) {
    char message[sizeof status->message]; /* An argument may be the old message. */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    status->code = code;
    status->posix_code = 0;
    memcpy(status->message, message, strlen(message) + 1);
}

void ny_status_prefix(ny_status *status, const char *format, ...) {
    char prefix[sizeof status->message / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    int posix_code = status->posix_code;
    ny_status_set(status, status->code, "%s: %s", prefix, status->message);
    status->posix_code = posix_code;
}
