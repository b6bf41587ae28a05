/* A line on a terminal's standard error that shows how far long work has come. Elsewhere it prints nothing. */
#pragma once

#include "base/common.h"

typedef struct {
    bool is_terminal, is_shown;
    uint64_t started_micros, next_micros;
} ny_progress;

ny_progress ny_progress_start(void);
/* Cheap to call often. `fraction` is 0 to 1, or negative if unknown. Short work never shows. */
void ny_progress_show(ny_progress *progress, const char *activity, double fraction);
void ny_progress_clear(ny_progress *progress); /* Before anything else is printed. */
