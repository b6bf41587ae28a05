/* The life of a file: made as a spare, renamed to be a segment, and a spare again once it is not needed. */
#include <inttypes.h>

#include "runtime/log.h"
#include "wal/state.h"

enum { SPARES_MAX = 4 };

char *ny_wal_segment_path(const ny_wal *wal, uint64_t number) {
    return ny_format("%s/%016" PRIx64 ".log", wal->path, number);
}

static uint64_t random_number(const ny_wal *wal) {
    uint64_t number = 0;
    ny_os_random_bytes(wal->os, &number, sizeof number);
    return number;
}

static char *new_spare_path(const ny_wal *wal) {
    return ny_format("%s/%016" PRIx64 ".spare", wal->path, random_number(wal));
}

void ny_wal_segment_free(ny_wal_segment *segment) {
    if (!segment) return;
    ny_file_close(segment->file);
    free(segment->path);
    free(segment);
}

static void close_file(ny_wal_segment *segment) {
    ny_file_close(segment->file);
    segment->file = NULL;
}

static void discard(const ny_wal *wal, ny_wal_segment *segment) {
    ny_status status;
    if (ny_path_remove(wal->os, segment->path, &status) != NY_OK) ny_log(NY_LOG_WARNING, "%s", status.message);
    ny_wal_segment_free(segment);
}

/* Takes `path`. */
static ny_code rename_file(const ny_wal *wal, ny_wal_segment *segment, char *path, ny_status *status) {
    close_file(segment);
    ny_code code = ny_path_rename(wal->os, segment->path, path, status);
    free(code == NY_OK ? segment->path : path);
    if (code == NY_OK) segment->path = path;
    return code;
}

static ny_code resize(ny_wal_segment *segment, uint64_t size_bytes, ny_status *status) {
    ny_code code = ny_file_resize(segment->file, size_bytes, status);
    if (code != NY_OK) return code;
    segment->size_bytes = size_bytes;
    segment->written_bytes = NY_MIN(segment->written_bytes, size_bytes);
    return NY_OK;
}

/* Opens a spare, or makes one, of at least this size, or if `tight` of just this size. */
static ny_code take_spare(ny_wal *wal, uint64_t size_bytes, bool tight, ny_wal_segment **out, ny_status *status) {
    bool is_new = wal->spares.count == 0;
    ny_wal_segment *spare = is_new ? NY_NEW(ny_wal_segment) : wal->spares.items[--wal->spares.count];
    if (is_new) spare->path = new_spare_path(wal);
    spare->used_bytes = 0;
    ny_code code = ny_file_open(wal->os, spare->path, is_new ? NY_FILE_CREATE : NY_FILE_UPDATE, &spare->file, status);
    if (code == NY_OK) code = ny_file_size(spare->file, &spare->size_bytes, status);
    bool usable = code == NY_OK && !is_new;
    if (code == NY_OK && (spare->size_bytes < size_bytes || (tight && spare->size_bytes > size_bytes)))
        code = resize(spare, size_bytes, status);
    *out = code == NY_OK ? spare : NULL;
    if (code == NY_OK) return NY_OK;
    close_file(spare);
    if (usable) NY_PUSH(wal->spares, spare);
    else discard(wal, spare);
    return code;
}

/* One small spare is always kept, so that a log on a full disk can move out of its file and reuse it. */
static void keep_small_spare(ny_wal *wal) {
    ny_wal_segment *spare = NULL;
    ny_status status;
    if (take_spare(wal, NY_WAL_SMALL_FILE_BYTES, true, &spare, &status) != NY_OK) return;
    close_file(spare);
    NY_PUSH(wal->spares, spare);
}

void ny_wal_trim_spares(ny_wal *wal) {
    while (wal->spares.count > 1) discard(wal, wal->spares.items[--wal->spares.count]);
    keep_small_spare(wal);
}

/* Reservations may extend the file meanwhile, so it stays open. */
static ny_code name_segment(ny_wal *wal, ny_wal_segment *segment, ny_status *status) {
    char *path = ny_wal_segment_path(wal, segment->number);
    ny_code code = ny_path_rename(wal->os, segment->path, path, status);
    free(code == NY_OK ? segment->path : path);
    if (code != NY_OK) return code;
    segment->path = path;
    ny_file *file = NULL;
    if (!NY_PLANTED("log_skips_directory_sync")) code = ny_dir_sync(wal->os, wal->path, status);
    if (code == NY_OK) code = ny_file_open(wal->os, path, NY_FILE_UPDATE, &file, status);
    if (code != NY_OK) return code;
    ny_mutex_lock(&wal->space_mutex);
    close_file(segment);
    segment->file = file;
    ny_mutex_unlock(&wal->space_mutex);
    return NY_OK;
}

/* The start frame is durable before the file has a segment's name, so a bad one is always damage. */
static ny_code start_segment(ny_wal *wal, ny_wal_segment *segment, uint64_t number, uint64_t frame, ny_status *status) {
    segment->number = number;
    segment->generation = random_number(wal);
    ny_code code = ny_wal_write_mark(wal, segment, NY_FRAME_START, frame, status);
    return code == NY_OK ? name_segment(wal, segment, status) : code;
}

/* Reservations go back to the last segment, which is `next` if that is not NULL. */
static void end_roll(ny_wal *wal, ny_wal_segment *next) {
    ny_mutex_lock(&wal->space_mutex);
    ny_mutex_lock(&wal->mutex);
    if (next) NY_PUSH(wal->segments, next);
    wal->next = NULL;
    ny_mutex_unlock(&wal->mutex);
    ny_mutex_unlock(&wal->space_mutex);
}

static void activate(ny_wal *wal, ny_wal_segment *segment, uint64_t start_frame, uint64_t synced_size_bytes) {
    ny_file_close(wal->direct_file);
    wal->direct_file = NULL;
    wal->has_tried_direct = false;
    wal->next_frame = start_frame + 1;
    wal->synced_size_bytes = synced_size_bytes;
    wal->is_open_ended = segment->number > 1; /* Only a frame in here proves that the seal was written. */
    end_roll(wal, segment);
}

ny_code ny_wal_create_files(ny_wal *wal, ny_status *status) {
    ny_wal_segment *segment = NULL;
    wal->first_segment = 1;
    ny_code code = take_spare(wal, NY_WAL_SMALL_FILE_BYTES, true, &segment, status);
    if (code == NY_OK) code = start_segment(wal, segment, 1, 1, status);
    if (code != NY_OK) {
        ny_wal_segment_free(segment);
        return code;
    }
    activate(wal, segment, 1, segment->size_bytes);
    keep_small_spare(wal);
    return NY_OK;
}

/* Gives back the space after `kept_bytes`, if that is more than `slack_bytes`. Nothing depends on it. */
static void cut_file(ny_wal_segment *segment, uint64_t kept_bytes, uint64_t slack_bytes) {
    ny_status status;
    kept_bytes = NY_MAX(kept_bytes, NY_WAL_SMALL_FILE_BYTES);
    if (segment->size_bytes > kept_bytes + slack_bytes && resize(segment, kept_bytes, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "%s", status.message);
}

/* The old segment is sealed only once the new one exists, so a seal without a successor is damage. */
static bool move_to(ny_wal *wal, ny_wal_segment *next, uint64_t size_bytes) {
    ny_wal_segment *old = ny_wal_active(wal);
    ny_status status;
    if (start_segment(wal, next, old->number + 1, wal->next_frame + 1, &status) != NY_OK ||
        ny_wal_write_mark(wal, old, NY_FRAME_SEAL, wal->next_frame, &status) != NY_OK) {
        ny_wal_fail(wal, &status);
        end_roll(wal, NULL);
        ny_wal_segment_free(next);
        return false;
    }
    activate(wal, next, wal->next_frame + 1, size_bytes);
    cut_file(old, old->used_bytes, wal->segment_bytes / 4);
    return true;
}

static uint64_t set_rolling(ny_wal *wal, bool rolling, ny_wal_segment *next) {
    ny_mutex_lock(&wal->mutex);
    wal->rolling = rolling;
    wal->next = next;
    uint64_t reserved_bytes = wal->reserved_bytes;
    ny_mutex_unlock(&wal->mutex);
    return reserved_bytes;
}

bool ny_wal_roll(ny_wal *wal, uint64_t more_bytes, bool tight) {
    ny_status status;
    if (ny_wal_settle(wal, &status) != NY_OK) return false;
    ny_mutex_lock(&wal->space_mutex);
    uint64_t size_bytes =
        set_rolling(wal, true, NULL) + more_bytes + 2 * (uint64_t)NY_WAL_BLOCK_BYTES + NY_WAL_RESERVE_BYTES;
    ny_wal_segment *next = NULL;
    ny_code code = take_spare(wal, NY_MAX(size_bytes, NY_WAL_SMALL_FILE_BYTES), tight, &next, &status);
    if (code == NY_NOT_FOUND || (code != NY_OK && ny_status_blames_disk(&status))) ny_wal_fail(wal, &status);
    else if (code != NY_OK) ny_log(NY_LOG_WARNING, "the log stays in its file: %s", status.message);
    if (next) size_bytes = next->size_bytes;
    (void)set_rolling(wal, false, next);
    ny_mutex_unlock(&wal->space_mutex);
    return next && move_to(wal, next, size_bytes);
}

static bool space_is_plentiful(const ny_wal *wal) {
    uint64_t free_bytes = 0;
    ny_status status;
    return ny_dir_free_bytes(wal->os, wal->path, &free_bytes, &status) == NY_OK && free_bytes > 16 * wal->segment_bytes;
}

void ny_wal_recycle(ny_wal *wal, ny_wal_segment *segment) {
    ny_status status;
    ny_mutex_lock(&wal->space_mutex);
    bool keep =
        wal->spares.count < SPARES_MAX && segment->size_bytes <= 4 * wal->segment_bytes + NY_WAL_SMALL_FILE_BYTES;
    keep = (keep || wal->spares.count == 0) && rename_file(wal, segment, new_spare_path(wal), &status) == NY_OK;
    if (keep) NY_PUSH(wal->spares, segment);
    if (!space_is_plentiful(wal)) ny_wal_trim_spares(wal);
    ny_mutex_unlock(&wal->space_mutex);
    if (!keep) discard(wal, segment); /* Slow for a large file, so reservations do not wait for it. */
}

void ny_wal_trim_files(ny_wal *wal) {
    ny_wal_segment *active = ny_wal_active(wal);
    ny_mutex_lock(&wal->space_mutex);
    cut_file(active, active->used_bytes + NY_WAL_SMALL_FILE_BYTES, NY_WAL_RESERVE_BYTES);
    ny_wal_trim_spares(wal);
    ny_mutex_unlock(&wal->space_mutex);
}
