/* The changes that the model's versions amount to, and a consumer that replays a tablet's onto a copy of a snapshot. */
#pragma once

#include "tablet/model.h"

/* A random scan of changes under the current schema, and what it must give. */
ny_scan_spec model_changes_scan(model *m, ny_timestamp horizon, ny_timestamp snapshot);
model_digest model_expect_changes(const model *m, const ny_scan_spec *spec, ny_timestamp horizon);

/* All zeros is one that has not started. It keeps nothing of the tablet between its steps. */
typedef struct {
    model_version *rows; /* For each of the model's keys. */
    ny_arena arena;
    ny_timestamp start, end;
    ny_buffer cursor; /* The least key that is left in the window. */
    unsigned windows_done, stops_inside_updates, expiries;
} model_follower;

/* Opens a scan, reads some rows and closes it. Returns what was wrong, or NULL. */
const char *model_follow(model_follower *follower, model *m, ny_tablet *tablet, ny_timestamp now);
void model_follower_free(model_follower *follower);
