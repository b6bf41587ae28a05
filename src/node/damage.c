/* What the node does when a read or a job meets a damaged file, or a disk that is full. */
#include <errno.h>
#include <stdio.h>

#include "column/format.h"
#include "disk/room.h"
#include "node/internal.h"
#include "replica/damage.h"
#include "tablet/damage.h"

/* What is flushed need not be replayed, which might have to read the damaged file. */
static void take_note(ny_slot *slot, ny_status *damage, bool is_explained, bool was_writing) {
    ny_node *node = slot->node;
    uint64_t applied_index = ny_tablet_get_stats(ny_replica_tablet(slot->replica)).applied.index;
    size_t length = strlen(damage->message);
    ny_mutex_lock(&node->mutex);
    if (slot->table && is_explained)
        (void)snprintf(damage->message + length, sizeof damage->message - length, " of table %s",
                       ny_quote_text(slot->table->name).text);
    if (!slot->is_damaged) slot->flush_through = NY_MAX(slot->flush_through, applied_index);
    slot->is_damaged = true;
    ny_upkeep_list_locked(slot);
    ny_mutex_unlock(&node->mutex);
    ny_replica_note_damage(slot->replica, damage, was_writing);
}

bool ny_slot_note_read_error(ny_slot *slot, ny_status *error) {
    bool is_damage = ny_tablet_explain_damage(ny_replica_tablet(slot->replica), error);
    if (is_damage) take_note(slot, error, true, false);
    return is_damage;
}

/* For a replica that has failed or gone. */
static bool has_peers(ny_node *node, const ny_id *tablet_id) {
    ny_mutex_lock(&node->mutex);
    const ny_slot *slot = ny_slot_find_locked(node, *tablet_id);
    bool has = node->is_member && (!slot || !slot->table || slot->table->replica_count > 1);
    ny_mutex_unlock(&node->mutex);
    return has;
}

ny_code ny_node_judge_read_error(ny_node *node, const ny_id *tablet_id, ny_status *error) {
    if (!ny_status_is_damage(error)) return error->code;
    ny_status ignored;
    ny_slot *slot = NULL;
    bool is_elsewhere = false;
    if (ny_slot_try_acquire(node, *tablet_id, &slot, &ignored) == NY_OK) {
        (void)ny_slot_note_read_error(slot, error);
        is_elsewhere = ny_replica_may_have_sound_peer(slot->replica);
        ny_slot_release(slot);
    } else {
        is_elsewhere = has_peers(node, tablet_id);
    }
    return is_elsewhere ? error->code = NY_ILLEGAL_STATE : error->code;
}

void ny_slot_note_job_error(ny_slot *slot, const ny_status *error) {
    ny_status damage = *error, ignored;
    bool is_flush = slot->running == NY_STEP_FLUSH;
    if (slot->running == NY_STEP_EXPIRE || ny_replica_health(slot->replica, &ignored) != NY_OK) return;
    if (error->posix_code == ENOSPC && is_flush) {
        ny_root_note_full(slot->place.data);
        ny_replica_wake(slot->replica); /* It may have to hand over. */
    }
    if (ny_slot_note_read_error(slot, &damage)) return;
    if (ny_status_is_damage(error) || error->code == NY_NOT_FOUND) take_note(slot, &damage, false, true);
}
