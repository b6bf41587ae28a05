/* What a tablet copy needs of its node, and what the node needs of the copier. */
#pragma once

#include "node/member.h"

/* The copier. A member's node makes one, and makes these calls with none of its locks held. */

typedef struct ny_copier ny_copier;
typedef struct {
    ny_node *node;
    ny_replica_env *env;
    /* Each data root's incoming path exists durably. All that is in it is the copier's, to resume or remove. */
    const ny_disk *disk;
    uint64_t bytes_per_sec; /* For all that it sends; 0 for no limit. */
} ny_copier_options;

/* Once the node's replicas are open, and before its peers start. Its timers go on ny_node_timer_loop. */
ny_copier *ny_copier_create(const ny_copier_options *options);
/* On an apply queue, so it is brief. Takes over a use of the slot: whatever happens, the copier calls
 * ny_replica_end_copy and then ny_slot_release. */
void ny_copier_send(ny_copier *copier, ny_slot *slot, const ny_member *to);
/* The tablet is about to be deleted or replaced here, which waits for its slot: end what is being sent of it, soon.
 * Never waits. It is repeated if a send may have slipped past it. */
void ny_copier_cancel(ny_copier *copier, const ny_id *tablet_id);
/* Blocks. After ny_peers_stop, while timers still fire. On return it uses no slot, and posts no more tasks; a later
 * ny_copier_send ends at once. */
void ny_copier_stop(ny_copier *copier);
void ny_copier_free(ny_copier *copier); /* After the timer loop. Accepts NULL. */

/* The node. */

typedef struct {
    ny_id tablet_id;
    ny_member member;         /* This server's, to which the copy is addressed. */
    ny_membership membership; /* The sender's, which lists it. */
} ny_copy_offer;

/* Whether the node would install that copy now. It never waits. It takes
 *   - the member that it holds, if that has not failed;
 *   - a learner that joined after the incarnation that it holds, failed or not, and after all that it has deleted.
 * Anything else is NY_ILLEGAL_STATE, with the reason. */
NY_MUST_USE ny_code ny_node_may_receive(ny_node *node, const ny_copy_offer *offer, ny_status *status);

/* A replica's roots. */
typedef struct {
    ny_shared_log *log;
    ny_root *data;
} ny_placement;
/* Blocks. Where that copy will live: where the member is, if the node holds it, and else where an earlier attempt has
 * left files, or on the roots that suit best. After NY_OK it counts against them until ny_node_unplace. */
NY_MUST_USE ny_code ny_node_place_copy(ny_node *node, const ny_copy_offer *offer, ny_placement *out, ny_status *status);
void ny_node_unplace(ny_node *node, const ny_id *tablet_id);

/* Blocks. Makes `folder`, which lies in the incoming path of its place, the node's replica, if it still may be
 * received. The folder is a whole tablet, with the owner state from ny_replica_adopt_state; its files and their names
 * are synced. `copied_index` is its manifest's log index.
 *
 * The same member keeps its log, and its own tablet too if that has already reached `copied_index`, which is a success.
 * An older incarnation is deleted, log and all. A crash never leaves a mixture of the two.
 * After NY_OK the folder is gone; after a failure it may be. The caller holds no use of this tablet's slot. */
NY_MUST_USE ny_code ny_node_install_copy(ny_node *node, const ny_copy_offer *offer, const ny_placement *place,
                                         const char *folder, uint64_t copied_index, ny_status *status);
