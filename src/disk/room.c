#include "disk/room.h"

#include <errno.h>
#include <inttypes.h>

#include "disk/internal.h"
#include "os/device.h"
#include "runtime/log.h"

enum { FULL_MICROS = 3 * 1000 * 1000 }; /* Longer than a failed flush rests. */

void ny_root_set_reserves(ny_root *root, int64_t log_bytes, int64_t data_bytes) {
    root->log_reserve = log_bytes;
    root->data_reserve = data_bytes;
}

uint64_t ny_root_reserved_bytes(const ny_root *root) {
    return root->reserved_bytes;
}

void ny_root_note_full(ny_root *root) {
    root->full_until_micros = ny_os_monotonic_micros(root->disk->os) + FULL_MICROS;
}

ny_room ny_root_get_room(const ny_root *root) {
    return root->room;
}

uint64_t ny_root_volume_bytes(const ny_root *root) {
    return root->volume_bytes;
}

uint64_t ny_root_available_bytes(const ny_root *root) {
    return root->available_bytes;
}

/* Once, and again if it has evidently grown. */
static void measure_volume(ny_root *root, uint64_t free_bytes) {
    ny_status ignored;
    uint64_t bytes = root->volume_bytes;
    bool is_due = bytes == 0 || bytes < free_bytes;
    if (is_due && ny_dir_volume_bytes(root->disk->os, root->path, &bytes, &ignored) == NY_OK)
        root->volume_bytes = bytes;
    root->available_bytes = free_bytes;
}

static uint64_t reserve_for(const ny_root *root, ny_root_kind kind, int64_t setting) {
    if (!ny_root_holds(root, kind)) return 0;
    return setting >= 0 ? (uint64_t)setting : root->volume_bytes / 100;
}

uint64_t ny_root_judge_room(ny_root *root, uint64_t free_bytes) {
    measure_volume(root, free_bytes);
    uint64_t log_bytes = reserve_for(root, NY_ROOT_WAL, root->log_reserve);
    uint64_t data_bytes = reserve_for(root, NY_ROOT_DATA, root->data_reserve);
    uint64_t reserved_bytes = NY_MAX(log_bytes, data_bytes);
    root->reserved_bytes = reserved_bytes;
    uint64_t full_until = root->full_until_micros;
    ny_room room = NY_ROOM_ENOUGH;
    if (free_bytes < reserved_bytes) room = free_bytes < reserved_bytes / 2 ? NY_ROOM_HALF_RESERVE : NY_ROOM_IN_RESERVE;
    else if (full_until != 0 && ny_os_monotonic_micros(root->disk->os) < full_until) room = NY_ROOM_NOT_FOR_FLUSHES;
    bool was_full = atomic_exchange(&root->room, room) >= NY_ROOM_IN_RESERVE;
    if (was_full != (room >= NY_ROOM_IN_RESERVE))
        ny_log(was_full ? NY_LOG_INFO : NY_LOG_WARNING,
               "the disk of %s %s: %" PRIu64 " bytes are free, and %" PRIu64 " reserved", root->path,
               was_full ? "has room again" : "is full", free_bytes, reserved_bytes);
    return free_bytes - NY_MIN(free_bytes, reserved_bytes);
}

ny_code ny_root_check_reserve(const ny_root *root, ny_status *status) {
    if (root->room < NY_ROOM_IN_RESERVE) return NY_OK;
    ny_status_set(status, NY_IO_ERROR,
                  "cannot write to %s: the disk is full (less is free than the %" PRIu64
                  " bytes that --fs_wal_dir_reserved_bytes or --fs_data_dirs_reserved_bytes reserves)",
                  root->path, (uint64_t)root->reserved_bytes);
    status->posix_code = ENOSPC;
    return NY_IO_ERROR;
}
