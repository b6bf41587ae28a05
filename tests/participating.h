/* One step of a transaction at a tablet, taken without a coordinator. */
#pragma once

#include "node/internal.h"
#include "node/participant.h"

static inline void end_participation(ny_participant_call *call) {
    ny_event_set(call->context);
}

/* Blocks. Sets the call's `done` and `context`. */
static inline void participate(ny_node *node, ny_participant_call *call) {
    ny_event finished;
    ny_event_init(&finished, node->os);
    call->done = end_participation;
    call->context = &finished;
    ny_participant_submit(node, call);
    ny_event_wait(&finished);
    call->context = NULL;
}
