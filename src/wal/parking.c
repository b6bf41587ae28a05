/* A log on a full disk. Writes that nobody can refuse, such as votes, wait here for room, each owner's in order. */
#include <errno.h>

#include "wal/state.h"

enum { RETRY_MS = 400 };

void ny_wal_note_lack(ny_wal *wal, uint64_t bytes) {
    ny_mutex_lock(&wal->mutex);
    bool is_first = wal->lacking_bytes == 0;
    wal->lacking_bytes = NY_MAX(wal->lacking_bytes, bytes);
    ny_mutex_unlock(&wal->mutex);
    if (is_first) ny_timer_start(wal->room_timer, RETRY_MS);
}

bool ny_wal_lacks_room(const ny_wal *wal) {
    return wal->lacking_bytes > 0;
}

/* Once one claim has failed, the rest are not tried. */
static bool finds_room(ny_wal *wal, ny_wal_write *write, bool *is_full) {
    ny_status status;
    uint64_t bytes = ny_frame_bytes(ny_wal_write_bytes(write));
    if (bytes <= write->reserved_bytes) return true;
    if (*is_full) return false;
    ny_code code = ny_wal_claim(wal, bytes - write->reserved_bytes, true, &status);
    if (code == NY_OK) write->reserved_bytes = bytes;
    *is_full = code != NY_OK && status.posix_code == ENOSPC;
    return !*is_full;
}

void ny_wal_park(ny_wal *wal, ny_wal_writes *writes) {
    bool is_full = false;
    size_t kept = 0, parked_count = wal->parked.count;
    for (size_t i = 0; i < writes->count; i++) {
        ny_wal_write write = writes->items[i];
        ny_wal_patience *owner = write.patience;
        bool may_wait = owner && !owner->has_given_up && !NY_PLANTED("full_log_fails_replicas");
        if (!owner || (!owner->is_parked && (!may_wait || finds_room(wal, &write, &is_full)))) {
            writes->items[kept++] = write;
            continue;
        }
        ny_wal_unreserve(wal, write.reserved_bytes);
        write.reserved_bytes = 0;
        owner->is_parked = true;
        NY_PUSH(wal->parked, write);
    }
    writes->count = kept;
    if (wal->parked.count == parked_count) return;
    ny_wal_request_upkeep(wal);
    /* Each write claims a whole block, and gives back most of it once it has shared a frame. */
    if (kept > 0) ny_timer_start(wal->room_timer, 0);
}

/* It asks for less each time, so that one huge write does not make the log seem full for good. */
static void probe(ny_wal *wal) {
    ny_status status;
    uint64_t bytes = wal->lacking_bytes;
    if (bytes == 0) return;
    ny_code code = ny_wal_claim(wal, bytes, false, &status);
    if (code == NY_OK) ny_wal_unreserve(wal, bytes);
    bool is_full = code != NY_OK && status.posix_code == ENOSPC;
    ny_mutex_lock(&wal->mutex);
    wal->lacking_bytes = is_full ? NY_MAX(bytes / 2, NY_WAL_BLOCK_BYTES) : 0;
    ny_mutex_unlock(&wal->mutex);
}

void ny_wal_look_for_room(void *context) {
    ny_wal *wal = context;
    ny_wal_writes writes = wal->parked;
    wal->parked = (ny_wal_writes){0};
    if (writes.count > 0 || wal->lacking_bytes > 0) ny_timer_start(wal->room_timer, RETRY_MS);
    for (size_t i = 0; i < writes.count; i++) writes.items[i].patience->is_parked = false;
    if (writes.count > 0) ny_wal_commit_writes(wal, &writes);
    free(writes.items);
    probe(wal);
}

void ny_wal_give_up(ny_wal *wal, ny_wal_patience *owner) {
    owner->has_given_up = true;
    if (ny_wal_lacks_room(wal)) ny_timer_start(wal->room_timer, 0);
}
