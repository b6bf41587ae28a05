/* The recent past of many numbers, in memory that grows only with their changes. Their owner keeps the present values,
 * in rows, and the timeline keeps what each step overwrote. No locks. All zeros is empty. */
#pragma once

#include "base/memory.h"

enum { NY_TIMELINE_STEPS = 720 };

typedef struct {
    uint32_t row, column;
    float before;
} ny_timeline_change;

typedef struct {
    int64_t number;
    ny_timeline_change *changes;
    size_t count;
} ny_timeline_step;

typedef struct {
    size_t bytes_max; /* The owner sets this. Beyond it the oldest steps go, but never the last. */
    ny_timeline_step *steps;
    size_t first, count, bytes;
    NY_ARRAY(ny_timeline_change) pending;
} ny_timeline;

/* Sets values[column], once in a step. A row's values begin as NaN, which stands for none, and its number is never
 * used again. */
void ny_timeline_set(ny_timeline *timeline, uint32_t row, float *values, uint32_t column, float value);
/* Steps' numbers rise. One that does not, as after a jump of the clock, replaces those that were no earlier. */
void ny_timeline_end_step(ny_timeline *timeline, int64_t number);
/* Between steps. Gives a row's values at each of the steps from `first` on, a column after the other. A step that was
 * not taken, or has been forgotten, gives NaN. */
void ny_timeline_read(const ny_timeline *timeline, uint32_t row, const float *values, size_t value_count,
                      const uint32_t *columns, size_t column_count, int64_t first, size_t step_count, float *out);
void ny_timeline_free(ny_timeline *timeline);
