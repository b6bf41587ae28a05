/* Lets a follower of the feed wait for a write, which logs nothing. Once a minute it has to read regardless. */
#pragma once

#include "node/node.h"

enum { NY_CHANGE_WAIT_MS = 1000, NY_CHANGE_IDLE_MS_MAX = 60 * 1000, NY_CHANGE_WAITS_MAX = 4096 };

typedef struct ny_change_wait ny_change_wait;
struct ny_change_wait {
    /* The caller sets these. */
    const ny_id *tablet_ids; /* Of a stored table, sorted. */
    size_t tablet_count;
    ny_timestamp since;
    /* Runs once, on any thread, perhaps before the call returns. It must not wait. */
    void (*done)(ny_change_wait *wait);
    void *context;

    /* The outcome: where a window from `since` should end, or 0 if after NY_CHANGE_WAIT_MS there is nothing to read. */
    ny_timestamp end;

    /* The node's own. */
    TAILQ_ENTRY(ny_change_wait) link;
    uint64_t give_up_micros;
};

/* For tasks. After a failure `done` is not called: NY_NOT_FOUND if a tablet is not here or has failed, and
 * NY_SERVICE_UNAVAILABLE if too many are waiting. */
NY_MUST_USE ny_code ny_node_await_change(ny_node *node, ny_change_wait *wait, ny_status *status);
