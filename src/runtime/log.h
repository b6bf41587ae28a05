/* Diagnostics, a line at a time on standard error. Silent unless the environment's NYALA_LOG is error, warning, info or
 * debug, because commands report their own failures. Any thread may call. */
#pragma once

#include "base/bytes.h"

typedef enum { NY_LOG_ERROR = 1, NY_LOG_WARNING, NY_LOG_INFO, NY_LOG_DEBUG } ny_log_level;

/* For a server, which has nobody to report to: also logs up to `level`, whatever the environment says. */
void ny_log_set_level(ny_log_level level);

/* Control characters are escaped, so users' text cannot forge a line. */
void ny_log(ny_log_level level, const char *format, ...) NY_PRINTF(2, 3);

void ny_log_copy_recent(ny_buffer *out); /* Appends the last 128 KiB or so that were logged, in whole lines. */
