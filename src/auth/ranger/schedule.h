/* When a policy is in force. */
#pragma once

#include "auth/ranger/names.h"
#include "column/time_zone.h"

typedef struct ny_schedule ny_schedule;
typedef struct {
    const ny_schedule *items;
    size_t count;     /* None is always. */
    bool has_unknown; /* Another could not be understood. */
} ny_schedules;

/* The last zone that was read, since most schedules share one. All zeros is empty. */
typedef struct {
    const char *name;
    ny_time_zone *zone; /* The caller frees it. */
} ny_zone_memo;

ny_schedules ny_schedules_read(ny_json_reader *reader, const json_t *object, const char *key, ny_zone_memo *memo);
/* As in Ranger, a schedule's zone is that of its start and end, and recurrences follow this machine's clock. */
ny_truth ny_schedules_hold(ny_schedules schedules, int64_t now_ms);
