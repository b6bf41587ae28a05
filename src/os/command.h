/* Running another program. There is no simulated form. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

/* Blocks. Runs arguments[0], found by PATH and without a shell, and appends its standard output. It fails, and the
 * program is killed, if that takes too long or is too large; and it fails if the program does. */
NY_MUST_USE ny_code ny_command_run(char *const *arguments, uint64_t timeout_ms, size_t output_bytes_max,
                                   ny_buffer *output, ny_status *status);
