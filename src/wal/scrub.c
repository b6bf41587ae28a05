/* Rot anywhere in the log's files would keep the next start from opening it. But while it is open, all that it holds is
 * in memory too, so it heals by moving on: the tablets flush, and the damaged file is retired like any other. */
#include "os/device.h"
#include "runtime/log.h"
#include "wal/state.h"

void ny_wal_note_rot(ny_wal *wal, uint64_t segment, const ny_status *damage) {
    if (wal->read_only || (damage->code != NY_CORRUPTION && !ny_status_blames_disk(damage))) return;
    ny_mutex_lock(&wal->mutex);
    bool is_news = segment > wal->rotten_segment && segment >= wal->segments.items[0]->number;
    if (is_news) wal->rotten_segment = segment;
    ny_mutex_unlock(&wal->mutex);
    if (!is_news) return;
    ny_log(NY_LOG_ERROR, "%s; the log's tablets are flushed now, so that the file can go", damage->message);
    ny_wal_request_upkeep(wal);
}

bool ny_wal_has_rot_locked(const ny_wal *wal) {
    return wal->rotten_segment >= wal->segments.items[0]->number && !NY_PLANTED("log_keeps_rotten_file");
}

bool ny_wal_has_rot(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    bool has_rot = ny_wal_has_rot_locked(wal);
    ny_mutex_unlock(&wal->mutex);
    return has_rot;
}

/* A private view of the first segment from the place on, as far as it is durable. False if there is none. */
static bool find_segment(ny_wal *wal, ny_wal_place *place, ny_wal_segment *out) {
    ny_mutex_lock(&wal->mutex);
    uint64_t active = ny_wal_active(wal)->number;
    if (place->segment == 0) place->last_segment = active;
    if (place->segment < wal->segments.items[0]->number) {
        place->segment = wal->segments.items[0]->number;
        place->offset = 0;
    }
    bool is_found = place->segment <= place->last_segment && !wal->failed;
    if (is_found) {
        const ny_wal_segment *segment = ny_wal_segment_at(wal, place->segment);
        *out =
            (ny_wal_segment){.number = segment->number,
                             .generation = segment->generation,
                             .used_bytes = segment->used_bytes,
                             .size_bytes = segment->used_bytes + (segment->number == active ? NY_WAL_BLOCK_BYTES : 0)};
    }
    ny_mutex_unlock(&wal->mutex);
    return is_found;
}

/* It takes no lock while it reads. A segment that is retired meanwhile may look damaged, which is then no news. */
void ny_wal_scrub(ny_wal *wal, ny_wal_place *place, uint64_t bytes_max, uint64_t *cost_bytes) {
    ny_wal_segment segment;
    place->is_at_end = !find_segment(wal, place, &segment);
    if (place->is_at_end) return;
    ny_status status;
    uint64_t start = place->offset;
    segment.path = ny_wal_segment_path(wal, segment.number);
    ny_code code = ny_file_open_uncached(wal->os, segment.path, &segment.file, &status);
    if (code == NY_NOT_FOUND) code = ny_fail(&status, NY_CORRUPTION, "%s is missing", segment.path);
    if (code == NY_OK)
        code =
            ny_wal_verify_frames(wal, &segment, &place->offset, NY_MIN(start + bytes_max, segment.used_bytes), &status);
    if (code != NY_OK) ny_wal_note_rot(wal, segment.number, &status);
    *cost_bytes += place->offset - start + NY_WAL_BLOCK_BYTES;
    if (code != NY_OK || place->offset >= segment.used_bytes) {
        place->segment++;
        place->offset = 0;
    }
    ny_file_close(segment.file);
    free(segment.path);
}
