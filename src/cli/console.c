#include <inttypes.h>

#include "cli/interrupt.h"
#include "cli/shell.h"

static void interrupt_session(void *session) {
    ny_session_interrupt(session);
}

void ny_console_watch_interrupts(ny_console *console) {
    ny_interrupt_notify(interrupt_session, console->session);
    ny_session_clear_interrupt(console->session);
    if (atomic_load(ny_interrupt_flag())) ny_session_interrupt(console->session);
}

static void report(const ny_console *console, ny_sql_text statement, const ny_sql_outcome *outcome, uint64_t row_count,
                   uint64_t micros) {
    ny_buffer line = {0};
    if (outcome->summary) ny_put_text(&line, outcome->summary);
    if (console->times && outcome->rows)
        ny_put_format(&line, "%" PRIu64 " row%s", row_count, row_count == 1 ? "" : "s");
    if (console->times && line.size) ny_put_format(&line, " (%.3f s)", (double)micros / 1e6);
    if (line.size) ny_cli_print_message("", ny_buffer_text(&line));

    line.size = 0;
    ny_put_text(&line, "warning: ");
    if (console->names_lines) ny_put_format(&line, "line %" PRIu64 ": ", statement.place.line);
    for (uint32_t i = 0; i < outcome->warning_count; i++)
        ny_cli_print_message(ny_buffer_text(&line), outcome->warnings[i]);
    ny_buffer_free(&line);
}

ny_code ny_console_run(ny_console *console, ny_sql_text statement, ny_status *status) {
    uint64_t started = ny_os_monotonic_micros(ny_os_real()), row_count = 0;
    console->progress = ny_progress_start();
    ny_sql_outcome outcome;
    ny_code code = ny_session_run(console->session, statement, &outcome, status);
    if (code == NY_OK && outcome.rows)
        code = ny_output_rows(&outcome, console->format, &console->progress, &row_count, status);
    ny_progress_clear(&console->progress);
    if (code == NY_OK) report(console, statement, &outcome, row_count, ny_os_monotonic_micros(ny_os_real()) - started);
    else if (console->names_lines && strncmp(status->message, "line ", strlen("line ")) != 0)
        ny_status_prefix(status, "line %" PRIu64, statement.place.line);
    ny_session_end_statement(console->session);
    return code;
}
