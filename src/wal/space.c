/* Reservations. The active file is extended before a write is accepted, so writing it cannot find the disk full. */
#include <errno.h>

#include "wal/state.h"

#define GROWTH_BYTES_MIN (64 * NY_KIB)
#define GROWTH_BYTES_MAX (8 * NY_MIB)

/* With the mutex. */
static ny_wal_segment *reserved_file(const ny_wal *wal) {
    return wal->next ? wal->next : ny_wal_active(wal);
}

/* With the mutex. The size that the active file needs to take `bytes` more. The last block is for the seal. */
static uint64_t size_needed(const ny_wal *wal, uint64_t bytes) {
    return NY_MAX(reserved_file(wal)->used_bytes, NY_WAL_BLOCK_BYTES) + wal->reserved_bytes + bytes +
           NY_WAL_BLOCK_BYTES;
}

static bool fits_locked(const ny_wal *wal, uint64_t bytes) {
    return !wal->rolling && size_needed(wal, bytes) <= reserved_file(wal)->size_bytes;
}

static bool try_claim(ny_wal *wal, uint64_t bytes, uint64_t margin_bytes) {
    ny_mutex_lock(&wal->mutex);
    bool fits = fits_locked(wal, bytes + margin_bytes);
    if (fits) wal->reserved_bytes += bytes;
    ny_mutex_unlock(&wal->mutex);
    return fits;
}

static bool is_full(ny_code code, const ny_status *status) {
    return code != NY_OK && status->posix_code == ENOSPC;
}

/* With the space mutex. The steps grow with what has been written, so a quiet log stays small. */
static ny_code grow(ny_wal *wal, uint64_t bytes, ny_status *status) {
    ny_mutex_lock(&wal->mutex);
    ny_wal_segment *active = reserved_file(wal);
    uint64_t needed = NY_MAX(size_needed(wal, bytes), active->size_bytes);
    uint64_t step = NY_MIN(wal->appended_bytes, NY_MIN(GROWTH_BYTES_MAX, wal->segment_bytes / 4));
    ny_mutex_unlock(&wal->mutex);

    uint64_t size = ny_wal_align(needed + NY_MAX(step, GROWTH_BYTES_MIN), NY_WAL_BLOCK_BYTES);
    ny_code code = ny_file_resize(active->file, size, status);
    if (is_full(code, status)) {
        ny_wal_trim_spares(wal);
        size = needed;
        code = ny_file_resize(active->file, size, status);
    }
    ny_mutex_lock(&wal->mutex);
    if (code == NY_OK) active->size_bytes = size;
    wal->cramped = is_full(code, status);
    ny_mutex_unlock(&wal->mutex);
    if (code != NY_OK && ny_status_blames_disk(status)) ny_wal_fail(wal, status);
    return code;
}

ny_code ny_wal_claim(ny_wal *wal, uint64_t bytes, bool essential, ny_status *status) {
    ny_code code = ny_wal_check(wal, status);
    if (code != NY_OK || try_claim(wal, bytes, NY_WAL_RESERVE_BYTES)) return code;
    ny_mutex_lock(&wal->space_mutex);
    while (code == NY_OK && !try_claim(wal, bytes, NY_WAL_RESERVE_BYTES))
        code = grow(wal, bytes + NY_WAL_RESERVE_BYTES, status);
    if (is_full(code, status)) ny_wal_note_lack(wal, bytes);
    if (code != NY_OK && essential && try_claim(wal, bytes, 0)) code = NY_OK;
    ny_mutex_unlock(&wal->space_mutex);
    return code;
}

static uint64_t bytes_to_reserve(size_t payload_bytes) {
    return ny_frame_bytes(ny_record_bytes(payload_bytes) + ny_record_bytes(0));
}

bool ny_wal_try_reserve(ny_wal *wal, size_t payload_bytes, uint64_t *reserved_bytes) {
    bool fits = try_claim(wal, bytes_to_reserve(payload_bytes), NY_WAL_RESERVE_BYTES);
    *reserved_bytes = fits ? bytes_to_reserve(payload_bytes) : 0;
    return fits;
}

bool ny_wal_has_room(ny_wal *wal, size_t payload_bytes) {
    ny_mutex_lock(&wal->mutex);
    bool fits = fits_locked(wal, bytes_to_reserve(payload_bytes) + NY_WAL_RESERVE_BYTES);
    ny_mutex_unlock(&wal->mutex);
    return fits;
}

ny_code ny_wal_reserve(ny_wal *wal, size_t payload_bytes, bool essential, uint64_t *reserved_bytes, ny_status *status) {
    NY_ASSERT(!wal->read_only);
    *reserved_bytes = 0;
    if (payload_bytes > NY_WAL_BODY_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a log entry of %zu bytes is over the limit of %zu", payload_bytes,
                       NY_WAL_BODY_BYTES_MAX);
    uint64_t bytes = bytes_to_reserve(payload_bytes);
    ny_code code = ny_wal_claim(wal, bytes, essential, status);
    if (code == NY_OK) *reserved_bytes = bytes;
    if (is_full(code, status)) ny_wal_request_upkeep(wal);
    return code;
}

void ny_wal_unreserve(ny_wal *wal, uint64_t reserved_bytes) {
    ny_mutex_lock(&wal->mutex);
    NY_ASSERT(reserved_bytes <= wal->reserved_bytes);
    wal->reserved_bytes -= reserved_bytes;
    ny_mutex_unlock(&wal->mutex);
}
