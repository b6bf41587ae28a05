/* What `nyala sql` runs statements with, and its interactive shell. */
#pragma once

#include "cli/command.h"
#include "cli/output.h"

typedef struct {
    ny_session *session;
    ny_format_kind format;
    ny_progress progress;
    bool names_lines; /* Errors and warnings say where in the script the statement starts. */
    bool times;       /* Each statement is followed by its count of rows and its time. */
} ny_console;

/* Prints the statement's rows to stdout, and its summary and warnings to stderr. The error is left to the caller. */
NY_MUST_USE ny_code ny_console_run(ny_console *console, ny_sql_text statement, ny_status *status);
void ny_console_watch_interrupts(ny_console *console); /* Also forgets the earlier ones of the session. */

ny_exit ny_shell_run(ny_console *console);
