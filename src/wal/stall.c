/* A disk that hangs holds the log's thread, perhaps for good. It must hold nothing else. */
#include "wal/busy.h"
#include "wal/state.h"

uint64_t ny_wal_busy_micros(const ny_wal *wal) {
    uint64_t since_micros = atomic_load_explicit(&wal->busy_since_micros, memory_order_relaxed);
    uint64_t now_micros = ny_os_monotonic_micros(wal->os);
    return since_micros ? now_micros - NY_MIN(now_micros, since_micros) : 0;
}

ny_code ny_wal_sync(ny_wal *wal, ny_file *file, ny_status *status) {
    ny_mutex_lock(&wal->mutex);
    wal->is_syncing = true;
    ny_mutex_unlock(&wal->mutex);
    ny_code code = ny_file_sync(file, status);
    ny_mutex_lock(&wal->mutex);
    wal->is_syncing = false;
    wal->progress_count++;
    if (wal->is_abandoned) *status = wal->failure;
    if (wal->is_abandoned) code = NY_IO_ERROR;
    ny_mutex_unlock(&wal->mutex);
    return code;
}

uint64_t ny_wal_count_stall(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    bool is_stalled = (wal->commit_posted || wal->is_syncing) && wal->progress_count == wal->seen_progress_count;
    wal->seen_progress_count = wal->progress_count;
    uint64_t count = wal->stall_count = is_stalled ? wal->stall_count + 1 : 0;
    ny_mutex_unlock(&wal->mutex);
    return count;
}

static void take_all(ny_wal_writes *from, ny_wal_writes *taken) {
    for (size_t i = 0; i < from->count; i++) NY_PUSH(*taken, from->items[i]);
    from->count = 0;
}

/* While its thread is in a sync it uses no payload, and it uses none again once it sees that it was abandoned. */
void ny_wal_abandon(ny_wal *wal, const ny_status *cause) {
    ny_wal_fail(wal, cause);
    ny_wal_writes taken = {0};
    ny_mutex_lock(&wal->mutex);
    wal->is_abandoned = true;
    if (wal->is_syncing && wal->committing) take_all(wal->committing, &taken);
    for (size_t i = 0; wal->is_syncing && i < wal->parked.count; i++) wal->parked.items[i].patience->is_parked = false;
    if (wal->is_syncing) take_all(&wal->parked, &taken);
    take_all(&wal->waiting, &taken);
    wal->waiting_bytes = 0;
    ny_status failure = wal->failure;
    ny_mutex_unlock(&wal->mutex);
    for (size_t i = 0; i < taken.count; i++) {
        const ny_wal_write *write = &taken.items[i];
        write->done(write->context, &failure);
        free((void *)write->entries);
        if (write->then) write->then(write->context, false);
    }
    free(taken.items);
}
