/* The time up to which a master vouches for what it says about a change feed. */
#include "node/feed.h"

#include <errno.h>

#include "cluster/master/state.h"
#include "disk/room.h"

typedef struct {
    ny_event finished;
    ny_status *status;
} stamp_wait;

static void end_stamp(ny_proposal *proposal) {
    stamp_wait *wait = proposal->context;
    if (proposal->failure) *wait->status = *proposal->failure;
    else wait->status->code = NY_OK;
    ny_event_set(&wait->finished);
}

/* A master that has been deposed without knowing it would miss the ranges that its successor adds. An entry that it
 * commits proves otherwise, and every later range is made by a master whose clock has passed that entry. */
static ny_code commit_stamp(ny_master *master, uint64_t term, ny_timestamp *out, ny_status *status) {
    ny_slot *slot = NULL;
    if (ny_node_use_replica(master->cluster->node, &(ny_id){NY_CATALOG_TABLET_ID}, &slot, status) != NY_OK)
        return status->code = NY_ILLEGAL_STATE;
    stamp_wait wait = {.status = status};
    ny_event_init(&wait.finished, master->cluster->os);
    ny_proposal proposal = {.kind = NY_ENTRY_NOOP, .required_term = term, .done = end_stamp, .context = &wait};
    const ny_shared_log *log = ny_replica_shared_log(ny_slot_replica(slot));
    if (ny_root_check_reserve(log->root, status) != NY_OK ||
        ny_replica_propose(ny_slot_replica(slot), &proposal, status) != NY_OK)
        ny_event_set(&wait.finished);
    ny_event_wait(&wait.finished);
    ny_slot_release(slot);
    *out = proposal.timestamp;
    return status->code;
}

ny_code ny_master_feed_now(ny_master *master, ny_timestamp *out, ny_status *status) {
    ny_node *node = master->cluster->node;
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    bool is_alone = code == NY_OK && master->lead->is_alone;
    uint64_t term = code == NY_OK ? master->lead->term : 0;
    ny_mutex_unlock(&master->mutex);
    if (code != NY_OK) return code;
    if (is_alone) {
        *out = ny_node_feed_now(node);
        return NY_OK;
    }
    code = commit_stamp(master, term, out, status);
    /* A master whose disk is full goes by its clock rather than stop every feed, or spend the reserve that tablets need
     * to serve them. */
    if (code != NY_IO_ERROR || status->posix_code != ENOSPC) return code;
    *out = ny_node_now(node);
    return NY_OK;
}
