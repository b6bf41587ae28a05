#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "os/os.h"

enum { QUIET_MICROS = 500000, INTERVAL_MICROS = 100000, BAR_COLUMNS = 24 };
#define CLEAR_LINE "\r\033[K"

ny_progress ny_progress_start(void) {
    uint64_t now = ny_os_monotonic_micros(ny_os_real());
    return (ny_progress){
        .is_terminal = isatty(STDERR_FILENO), .started_micros = now, .next_micros = now + QUIET_MICROS};
}

void ny_progress_show(ny_progress *progress, const char *activity, double fraction) {
    if (!progress->is_terminal) return;
    uint64_t now = ny_os_monotonic_micros(ny_os_real());
    if (now < progress->next_micros) return;
    progress->next_micros = now + INTERVAL_MICROS;
    progress->is_shown = true;
    uint64_t seconds = (now - progress->started_micros) / 1000000;
    if (fraction < 0) {
        (void)fprintf(stderr, CLEAR_LINE "%s  %" PRIu64 " s", activity, seconds);
        return;
    }
    char bar[BAR_COLUMNS + 1] = {0};
    for (int i = 0; i < BAR_COLUMNS; i++) bar[i] = i < fraction * BAR_COLUMNS ? '#' : '.';
    (void)fprintf(stderr, CLEAR_LINE "%s [%s] %3.0f%%  %" PRIu64 " s", activity, bar, fraction * 100, seconds);
}

void ny_progress_clear(ny_progress *progress) {
    if (progress->is_shown) (void)fputs(CLEAR_LINE, stderr);
    progress->is_shown = false;
}
