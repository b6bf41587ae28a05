/* Lets go of old segments, after writing again the little in them that is still needed. */
#include "runtime/log.h"
#include "wal/state.h"

/* A log that wastes less than this is not worth moving to a new file. */
#define WASTE_BYTES_MIN (64 * NY_KIB)

static uint64_t carry_bytes_max(const ny_wal *wal) {
    return NY_MIN(wal->segment_bytes / 4, NY_MIB);
}

/* With the mutex. A tail is carried whole, since an entry replaces all that follow it. It stops counting
 * once they are too many to carry. */
static uint64_t tails_bytes_before(const ny_wal *wal, uint64_t segment) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < wal->index.count && bytes <= carry_bytes_max(wal); i++)
        if (ny_wal_group_has_entries_before(wal->index.items[i], segment))
            bytes += ny_wal_group_tail_bytes(wal->index.items[i]);
    return bytes;
}

typedef NY_ARRAY(ny_wal_location) location_list;

/* Picks the oldest segment to keep. Adds the hard states before it to the frame, and lists the tails. */
static uint64_t plan_retirement(ny_wal *wal, ny_frame *frame, location_list *tails) {
    ny_mutex_lock(&wal->mutex);
    uint64_t kept = wal->first_segment;
    while (kept < ny_wal_active(wal)->number && tails_bytes_before(wal, kept + 1) <= carry_bytes_max(wal)) kept++;
    for (size_t i = 0; i < wal->index.count && kept > wal->first_segment; i++) {
        const ny_wal_group *group = wal->index.items[i];
        if (group->hard_state_segment != 0 && group->hard_state_segment < kept &&
            !NY_PLANTED("log_drops_cold_hard_state"))
            ny_frame_add_hard_state(frame, group->id, group->hard_state);
        if (!ny_wal_group_has_entries_before(group, kept)) continue;
        for (size_t e = 0; e < group->entries.count; e++) NY_PUSH(*tails, group->entries.items[e]);
    }
    ny_mutex_unlock(&wal->mutex);
    return kept;
}

static ny_code carry_forward(ny_wal *wal, ny_frame *frame, const location_list *tails, ny_status *status) {
    ny_arena payloads = {0};
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < tails->count; i++) {
        const ny_wal_location *location = &tails->items[i];
        const ny_record *record = &location->record;
        size_t size = ny_record_payload_bytes(record);
        uint8_t *payload = ny_arena_alloc(&payloads, size + 1);
        code = ny_wal_read_payload(ny_wal_segment_at(wal, location->segment), location, payload, status);
        if (code != NY_OK) ny_wal_note_rot(wal, location->segment, status);
        ny_wal_entry entry = {.index = record->entry.index, .term = record->entry.term, .body = {payload, size}};
        if (code == NY_OK) ny_frame_add_entry(frame, record->group, &entry);
    }
    uint64_t bytes = ny_frame_bytes(frame->records_bytes);
    if (code == NY_OK) code = ny_wal_claim(wal, bytes, true, status);
    if (code == NY_OK) code = ny_wal_write_frame(wal, frame, bytes, false, status);
    ny_arena_free(&payloads);
    return code;
}

/* An empty frame says first that the segments are not needed, so that recovery does not miss them. */
static ny_code retire_before(ny_wal *wal, uint64_t kept, ny_status *status) {
    ny_code code = ny_wal_claim(wal, NY_WAL_BLOCK_BYTES, true, status);
    if (code != NY_OK) return code;
    wal->first_segment = kept;
    ny_frame empty = {0};
    code = ny_wal_write_frame(wal, &empty, NY_WAL_BLOCK_BYTES, false, status);
    ny_frame_free(&empty);
    while (code == NY_OK && wal->segments.items[0]->number < kept) {
        ny_wal_segment *oldest = wal->segments.items[0];
        ny_rwlock_write(&wal->segments_lock);
        ny_mutex_lock(&wal->mutex);
        memmove(wal->segments.items, wal->segments.items + 1, --wal->segments.count * sizeof(ny_wal_segment *));
        ny_mutex_unlock(&wal->mutex);
        ny_rwlock_unlock(&wal->segments_lock);
        ny_wal_recycle(wal, oldest);
    }
    return code;
}

static void retire(ny_wal *wal) {
    ny_frame frame = {0};
    location_list tails = {0};
    uint64_t kept = plan_retirement(wal, &frame, &tails);
    if (kept > wal->first_segment) {
        ny_status status;
        ny_code code = ny_wal_settle(wal, &status);
        if (code == NY_OK && frame.records.count + tails.count > 0) code = carry_forward(wal, &frame, &tails, &status);
        if (code == NY_OK) code = retire_before(wal, kept, &status);
        if (code != NY_OK) ny_log(NY_LOG_WARNING, "the log keeps its old files: %s", status.message);
    }
    free(tails.items);
    ny_frame_free(&frame);
}

/* Moves on to a small file if little of the active one is needed, so that it can be retired too. */
static void leave_active_segment(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    uint64_t tails_bytes = tails_bytes_before(wal, UINT64_MAX), used_bytes = ny_wal_active(wal)->used_bytes;
    uint64_t live_bytes = ny_frame_bytes(tails_bytes + wal->index.count * ny_record_bytes(0));
    ny_mutex_unlock(&wal->mutex);
    if (tails_bytes <= carry_bytes_max(wal) && used_bytes > 2 * live_bytes + WASTE_BYTES_MIN)
        (void)ny_wal_roll(wal, live_bytes + NY_WAL_BLOCK_BYTES, true);
}

void ny_wal_upkeep(ny_wal *wal, bool shrink) {
    if (shrink) leave_active_segment(wal);
    retire(wal);
}

static void run_upkeep(void *context) {
    ny_wal *wal = context;
    ny_mutex_lock(&wal->mutex);
    wal->upkeep_posted = false;
    bool cramped = wal->cramped;
    bool must_move = ny_wal_has_rot_locked(wal) && wal->rotten_segment == ny_wal_active(wal)->number;
    ny_mutex_unlock(&wal->mutex);
    if (must_move) (void)ny_wal_roll(wal, 0, false);
    ny_wal_upkeep(wal, cramped);
}

void ny_wal_request_upkeep(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    bool wanted = !wal->read_only && !wal->upkeep_posted &&
                  (wal->segments.count > 1 || wal->cramped || ny_wal_has_rot_locked(wal));
    if (wanted) wal->upkeep_posted = true;
    ny_mutex_unlock(&wal->mutex);
    if (wanted) ny_queue_post(wal->queue, run_upkeep, wal);
}

void ny_wal_release(ny_wal *wal, uint64_t group, uint64_t index) {
    ny_mutex_lock(&wal->mutex);
    ny_wal_group *found = ny_wal_index_find(&wal->index, group);
    if (found) ny_wal_group_release(found, index);
    ny_mutex_unlock(&wal->mutex);
    ny_wal_request_upkeep(wal);
}

void ny_wal_forget(ny_wal *wal, uint64_t group) {
    ny_mutex_lock(&wal->mutex);
    ny_wal_index_remove(&wal->index, group);
    ny_mutex_unlock(&wal->mutex);
    ny_wal_request_upkeep(wal);
}

static void list_tails(const ny_wal *wal, uint64_t before_segment, uint64_t bytes_min, ny_wal_groups *groups) {
    for (size_t i = 0; i < wal->index.count; i++) {
        const ny_wal_group *group = wal->index.items[i];
        if (ny_wal_group_has_entries_before(group, before_segment) && ny_wal_group_tail_bytes(group) >= bytes_min)
            NY_PUSH(*groups, group->id);
    }
}

uint64_t ny_wal_size_bytes(ny_wal *wal) {
    uint64_t bytes = 0;
    ny_mutex_lock(&wal->mutex);
    for (size_t i = 0; i < wal->segments.count; i++) bytes += wal->segments.items[i]->used_bytes;
    ny_mutex_unlock(&wal->mutex);
    return bytes;
}

void ny_wal_list_holders(ny_wal *wal, uint64_t bytes_max, ny_wal_groups *groups) {
    ny_mutex_lock(&wal->mutex);
    size_t kept = wal->segments.count, count_before = groups->count;
    uint64_t bytes = 0;
    for (; kept > 0; kept--) {
        bytes += wal->segments.items[kept - 1]->used_bytes;
        if (bytes > bytes_max && kept < wal->segments.count) break;
    }
    if (kept > 0) {
        /* Small tails are carried once the large ones are gone. If they remain even so, they are too many. */
        uint64_t first_kept = wal->segments.items[kept]->number;
        list_tails(wal, first_kept, carry_bytes_max(wal) / 4, groups);
        if (groups->count == count_before && !wal->upkeep_posted) list_tails(wal, first_kept, 0, groups);
    }
    if (ny_wal_has_rot_locked(wal)) list_tails(wal, wal->rotten_segment + 1, 0, groups);
    ny_mutex_unlock(&wal->mutex);
}
