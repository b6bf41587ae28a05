#include "runtime/timeline.h"

#include <math.h>

static ny_timeline_step *step_at(const ny_timeline *timeline, size_t place) {
    return &timeline->steps[(timeline->first + place) % NY_TIMELINE_STEPS];
}

void ny_timeline_set(ny_timeline *timeline, uint32_t row, float *values, uint32_t column, float value) {
    if (values[column] == value || (isnan(values[column]) && isnan(value))) return;
    NY_PUSH(timeline->pending, (ny_timeline_change){row, column, values[column]});
    values[column] = value;
}

static void forget_oldest(ny_timeline *timeline) {
    ny_timeline_step *oldest = step_at(timeline, 0);
    timeline->bytes -= oldest->count * sizeof(ny_timeline_change);
    free(oldest->changes);
    timeline->first = (timeline->first + 1) % NY_TIMELINE_STEPS;
    timeline->count--;
}

void ny_timeline_end_step(ny_timeline *timeline, int64_t number) {
    if (!timeline->steps) timeline->steps = NY_NEW_ARRAY(ny_timeline_step, NY_TIMELINE_STEPS);
    /* What the oldest step overwrote is never read. */
    ny_timeline_step step = {number, timeline->pending.items, timeline->count ? timeline->pending.count : 0};
    size_t bytes = step.count * sizeof(ny_timeline_change);
    step.changes = bytes ? ny_memdup(step.changes, bytes) : NULL;
    free(timeline->pending.items);
    memset(&timeline->pending, 0, sizeof timeline->pending);
    while (timeline->count == NY_TIMELINE_STEPS || (timeline->count && timeline->bytes + bytes > timeline->bytes_max))
        forget_oldest(timeline);
    *step_at(timeline, timeline->count++) = step;
    timeline->bytes += bytes;
}

void ny_timeline_read(const ny_timeline *timeline, uint32_t row, const float *values, size_t value_count,
                      const uint32_t *columns, size_t column_count, int64_t first, size_t step_count, float *out) {
    for (size_t i = 0; i < column_count * step_count; i++) out[i] = NAN;
    float *then = ny_memdup(values, value_count * sizeof *values);
    int64_t end = first + (int64_t)step_count, earliest_seen = INT64_MAX;
    for (size_t place = timeline->count; place-- > 0 && earliest_seen > first;) {
        const ny_timeline_step *step = step_at(timeline, place);
        bool is_wanted = step->number < earliest_seen && step->number >= first && step->number < end;
        for (size_t i = 0; is_wanted && i < column_count; i++)
            out[i * step_count + (size_t)(step->number - first)] = then[columns[i]];
        earliest_seen = NY_MIN(earliest_seen, step->number);
        for (size_t i = 0; i < step->count; i++)
            if (step->changes[i].row == row) then[step->changes[i].column] = step->changes[i].before;
    }
    free(then);
}

void ny_timeline_free(ny_timeline *timeline) {
    while (timeline->count > 0) forget_oldest(timeline);
    free(timeline->steps);
    free(timeline->pending.items);
}
