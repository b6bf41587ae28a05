#include "cli/target.h"

#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/progress.h"
#include "sql/import/import.h"

static void say_why_it_waits(const char *cause) {
    ny_progress_clear(&(ny_progress){.is_shown = isatty(STDERR_FILENO)}); /* A bar is drawn again when it next moves. */
    ny_cli_print_message("note: waiting for the server: ", cause);
}

ny_code ny_cli_target_options(const ny_arguments *arguments, ny_client_options *out, ny_status *status) {
    *out = (ny_client_options){.interrupted = ny_interrupt_flag(), .on_waiting = say_why_it_waits};
    out->login = (ny_login_options){.credentials_file = ny_arguments_get(arguments, "credentials"),
                                    .jwt_file = ny_arguments_get(arguments, "jwt-file"),
                                    .ca_file = ny_arguments_get(arguments, "ca-file"),
                                    .kerberos_service = ny_arguments_get(arguments, "kerberos-service"),
                                    .requires_security = ny_arguments_get(arguments, "require-security") != NULL};
    if (ny_target_check(arguments->operands.items[0], status) != NY_OK) return status->code;
    ny_code code = ny_arguments_size(arguments, "memory-limit", &out->memory_limit_bytes, status);
    if (code == NY_OK && out->memory_limit_bytes != 0 && out->memory_limit_bytes < NY_MEMORY_LIMIT_MIN_BYTES)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--memory-limit must be at least %zuMiB",
                       NY_MEMORY_LIMIT_MIN_BYTES / NY_MIB);
    return code;
}

ny_code ny_cli_open_client(const char *target, const ny_client_options *options, ny_client **out, ny_status *status) {
    ny_code code = ny_client_open(target, options, out, status);
    if (code == NY_OK) ny_import_drop_leftovers(*out);
    return code;
}

ny_exit ny_cli_open_target(const ny_arguments *arguments, bool create, ny_client **out) {
    *out = NULL;
    ny_status status;
    ny_client_options options;
    if (ny_cli_target_options(arguments, &options, &status) != NY_OK)
        return ny_cli_usage_failure(arguments->command, &status);
    options.create = create;
    if (ny_cli_open_client(arguments->operands.items[0], &options, out, &status) != NY_OK)
        return ny_cli_failure(&status);
    return NY_EXIT_OK;
}
