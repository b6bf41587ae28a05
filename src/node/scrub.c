#include <inttypes.h>

#include "base/envelope.h"
#include "node/internal.h"
#include "runtime/log.h"

#define MAGIC "NYSC"
enum {
    VERSION = 1,
    FILE_BYTES_MAX = 4096,
    STEP_BYTES = 1 << 20, /* Then flushes and merges have their turn at the thread. */
    STORE_MICROS = 10 * 1000 * 1000,
    MICROS_PER_SECOND = 1000 * 1000,
};

void ny_scrub_progress_encode(const ny_scrub_progress *progress, ny_buffer *empty) {
    ny_envelope_begin(empty, MAGIC, VERSION);
    ny_put_u64(empty, (uint64_t)progress->begun_wall_micros);
    ny_put_u8(empty, progress->is_under_way);
    ny_put_optional_id(empty, &progress->tablet_id);
    ny_put_u64(empty, progress->place.file_number);
    ny_put_u32(empty, progress->place.in_file.part);
    ny_put_u32(empty, progress->place.in_file.page);
    ny_envelope_end(empty);
}

ny_code ny_scrub_progress_decode(ny_slice bytes, ny_scrub_progress *out, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(bytes, MAGIC, VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    *out = (ny_scrub_progress){.begun_wall_micros = (int64_t)ny_read_u64(&reader)};
    out->is_under_way = ny_read_u8(&reader) != 0;
    out->tablet_id = ny_read_optional_id(&reader);
    out->place.file_number = ny_read_u64(&reader);
    out->place.in_file.part = ny_read_u32(&reader);
    out->place.in_file.page = ny_read_u32(&reader);
    bool is_malformed = reader.failed || reader.rest.size || out->begun_wall_micros < 0;
    return is_malformed ? ny_fail(status, NY_CORRUPTION, "a field is malformed") : NY_OK;
}

/* Without the file, or with a bad one, a pass is due. */
static void load(ny_node *node) {
    ny_scrub *scrub = &node->scrub;
    ny_status status;
    ny_buffer bytes = {0};
    char *path = ny_format("%s/" NY_SCRUB_FILE, ny_disk_path(node->disk));
    if (ny_path_read_all(node->os, path, FILE_BYTES_MAX, &bytes, &status) != NY_OK ||
        ny_scrub_progress_decode(ny_buffer_slice(&bytes), &scrub->progress, &status) != NY_OK)
        scrub->progress = (ny_scrub_progress){0};
    scrub->is_loaded = true;
    ny_buffer_free(&bytes);
    free(path);
}

/* A failure, as on a full disk, only makes the next start repeat some work. */
static void store_if_due(ny_node *node) {
    ny_scrub *scrub = &node->scrub;
    uint64_t now = ny_os_monotonic_micros(node->os);
    if (now < scrub->next_store_micros) return;
    scrub->next_store_micros = now + STORE_MICROS;
    ny_status status;
    ny_buffer bytes = {0};
    bool in_doubt;
    ny_scrub_progress_encode(&scrub->progress, &bytes);
    if (ny_dir_replace_file(node->os, ny_disk_path(node->disk), NY_SCRUB_FILE, ny_buffer_slice(&bytes), &in_doubt,
                            &status) != NY_OK)
        ny_log(NY_LOG_DEBUG, "the scrub's progress is not stored: %s", status.message);
    ny_buffer_free(&bytes);
}

static void move_to(ny_scrub *scrub, ny_id tablet_id) {
    scrub->progress.tablet_id = tablet_id;
    scrub->progress.place = (ny_tablet_place){0};
    scrub->end_number = 0;
}

/* Moves on to the first tablet whose id is above the present one, and ends the pass if there is none. */
static void pass_tablet(ny_node *node) {
    ny_scrub *scrub = &node->scrub;
    ny_mutex_lock(&node->mutex);
    const ny_slot *next = ny_slot_after_locked(node, scrub->progress.tablet_id);
    move_to(scrub, next ? next->id : (ny_id){0});
    ny_mutex_unlock(&node->mutex);
    if (next) return;
    scrub->progress.is_under_way = false;
    ny_log(scrub->damage_count ? NY_LOG_WARNING : NY_LOG_DEBUG,
           "the scrub has ended a pass over about %" PRIu64 " bytes, and met damage to tablets %" PRIu64 " times",
           scrub->read_bytes, scrub->damage_count);
}

static void scrub_log(ny_node *node, uint64_t bytes_max, uint64_t *cost_bytes) {
    ny_scrub *scrub = &node->scrub;
    ny_wal *wal = node->env.logs[scrub->log_number].wal;
    if (wal) ny_wal_scrub(wal, &scrub->log_place, bytes_max, cost_bytes);
    if (wal && !scrub->log_place.is_at_end) return;
    scrub->log_place = (ny_wal_place){0};
    scrub->log_number = (scrub->log_number + 1) % node->env.log_count;
    if (scrub->log_number == 0) pass_tablet(node);
}

/* The tablet has all of it in memory, so a flush mends it. */
static void scrub_manifest(ny_slot *slot, uint64_t *cost_bytes) {
    ny_node *node = slot->node;
    ny_status status;
    ny_tablet *tablet = ny_replica_tablet(slot->replica);
    node->scrub.end_number = NY_MAX(ny_tablet_next_file_number(tablet), 1);
    if (ny_tablet_scrub_manifest(tablet, cost_bytes, &status) == NY_OK || !ny_status_is_damage(&status)) return;
    node->scrub.damage_count++;
    ny_log(NY_LOG_ERROR, "%s; it is written anew", status.message);
    ny_mutex_lock(&node->mutex);
    slot->has_bad_manifest = true;
    ny_upkeep_list_locked(slot);
    ny_mutex_unlock(&node->mutex);
}

static void scrub_files(ny_slot *slot, uint64_t bytes_max, uint64_t *cost_bytes) {
    ny_scrub *scrub = &slot->node->scrub;
    ny_status status;
    ny_code code = ny_tablet_scrub(ny_replica_tablet(slot->replica), &scrub->progress.place, scrub->end_number,
                                   bytes_max, cost_bytes, &status);
    if (code == NY_OK || !ny_slot_note_read_error(slot, &status)) return;
    scrub->damage_count++;
    ny_log(NY_LOG_ERROR, "the scrub has found damage: %s", status.message);
}

static void scrub_tablet(ny_node *node, uint64_t bytes_max, uint64_t *cost_bytes) {
    ny_scrub *scrub = &node->scrub;
    ny_status ignored;
    ny_slot *slot = NULL;
    bool is_there = ny_slot_try_acquire(node, scrub->progress.tablet_id, &slot, &ignored) == NY_OK;
    if (is_there && scrub->end_number == 0) scrub_manifest(slot, cost_bytes);
    if (is_there) scrub_files(slot, bytes_max, cost_bytes);
    if (is_there) ny_slot_release(slot);
    if (!is_there || scrub->progress.place.is_at_end) pass_tablet(node);
}

/* A clock that has been set back must not put the next pass off. */
static bool is_due_locked(const ny_node *node) {
    const ny_scrub_progress *progress = &node->scrub.progress;
    if (progress->is_under_way || progress->begun_wall_micros == 0) return true;
    int64_t since_micros = ny_os_wall_micros(node->os) - progress->begun_wall_micros;
    return since_micros < 0 || (uint64_t)since_micros >= node->tuning.scrub_period_micros;
}

static void run_step(void *context) {
    ny_node *node = context;
    ny_scrub *scrub = &node->scrub;
    if (!scrub->is_loaded) {
        load(node);
        /* The start has just verified the logs. */
        if (scrub->progress.is_under_way && !ny_id_is_set(&scrub->progress.tablet_id)) pass_tablet(node);
    }
    ny_mutex_lock(&node->mutex);
    bool is_due = is_due_locked(node) && !node->is_closing;
    uint64_t bytes_max = (uint64_t)NY_MIN(scrub->credit_bytes, STEP_BYTES), cost_bytes = 0;
    ny_mutex_unlock(&node->mutex);
    if (is_due && !scrub->progress.is_under_way) {
        scrub->progress = (ny_scrub_progress){NY_MAX(ny_os_wall_micros(node->os), 1), .is_under_way = true};
        scrub->read_bytes = scrub->damage_count = 0;
    }
    if (is_due) (ny_id_is_set(&scrub->progress.tablet_id) ? scrub_tablet : scrub_log)(node, bytes_max, &cost_bytes);
    scrub->read_bytes += cost_bytes;
    bool has_ended = !scrub->progress.is_under_way;

    ny_mutex_lock(&node->mutex);
    scrub->credit_bytes -= (int64_t)cost_bytes;
    bool goes_on = !has_ended && scrub->credit_bytes > 0 && !node->is_closing;
    if (has_ended && node->tuning.scrub_period_micros > STORE_MICROS) scrub->next_store_micros = 0;
    ny_mutex_unlock(&node->mutex);
    if (goes_on) {
        ny_pool_post(node->env.job_threads, run_step, node);
        return;
    }
    if (is_due) store_if_due(node);
    ny_mutex_lock(&node->mutex);
    scrub->is_running = false;
    ny_condition_wake_all(&node->changed);
    ny_mutex_unlock(&node->mutex);
}

/* Credit that is not used in a second lapses, so there are no bursts. */
void ny_scrub_tick_locked(ny_node *node) {
    ny_scrub *scrub = &node->scrub;
    int64_t rate = (int64_t)node->tuning.scrub_bytes_per_sec;
    if (rate == 0) return;
    uint64_t now = ny_os_monotonic_micros(node->os);
    int64_t elapsed_ms = (int64_t)NY_MIN(now - scrub->ticked_micros, MICROS_PER_SECOND) / 1000;
    scrub->ticked_micros = now;
    scrub->credit_bytes = NY_MIN(scrub->credit_bytes + (rate * elapsed_ms + 999) / 1000, rate);
    if (scrub->is_running || scrub->credit_bytes <= 0 || (scrub->is_loaded && !is_due_locked(node))) return;
    scrub->is_running = true;
    ny_pool_post(node->env.job_threads, run_step, node);
}
