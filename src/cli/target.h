/* The TARGET operand that most commands start with. */
#pragma once

#include "cli/command.h"
#include "client/client.h"

/* Opens the first operand under --memory-limit; `create` lets it be a missing or empty directory. On failure this
 * prints the error, and *out is NULL. */
NY_MUST_USE ny_exit ny_cli_open_target(const ny_arguments *arguments, bool create, ny_client **out);
/* Checks the target's form and --memory-limit without opening anything. A failure is a usage failure. */
NY_MUST_USE ny_code ny_cli_target_options(const ny_arguments *arguments, ny_client_options *out, ny_status *status);
/* Opens the target, and clears away what a killed import left in it. */
NY_MUST_USE ny_code ny_cli_open_client(const char *target, const ny_client_options *options, ny_client **out,
                                       ny_status *status);
