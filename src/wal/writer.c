/* Group commit. One frame is in flight at a time, so a valid frame proves that all before it were synced. */
#include <errno.h>

#include "os/burst.h"
#include "os/device.h"
#include "os/eviction.h"
#include "runtime/log.h"
#include "runtime/trace.h"
#include "wal/state.h"

enum { IDLE_MS = 200, BURST_WRITES_MAX = 16, FEW_ROWS_BYTES_MAX = 8 << 10 };
#define SMALL_FRAME_BYTES (64 * NY_KIB)
#define DIRECT_BYTES_MIN (16 * NY_KIB)
#define DIRECT_BYTES_MAX (1 * NY_MIB)
#define EVICTION_STEP_BYTES (2 * NY_MIB)
#define PREWRITE_BYTES_MIN (128 * NY_KIB)
#define PREWRITE_BYTES_MAX (1 * NY_MIB)

void ny_wal_fail(ny_wal *wal, const ny_status *cause) {
    ny_mutex_lock(&wal->mutex);
    bool is_first = !wal->failed;
    if (is_first) {
        wal->failure = *cause;
        ny_status_prefix(&wal->failure, "the log takes no more writes until it is opened again");
    }
    wal->failed = true;
    ny_mutex_unlock(&wal->mutex);
    if (is_first && wal->root) ny_root_fail(wal->root, &wal->failure);
    else if (is_first) ny_log(NY_LOG_ERROR, "the log failed: %s", cause->message);
}

ny_code ny_wal_check(ny_wal *wal, ny_status *status) {
    ny_mutex_lock(&wal->mutex);
    bool failed = wal->failed;
    if (failed) *status = wal->failure;
    ny_mutex_unlock(&wal->mutex);
    return failed ? NY_IO_ERROR : NY_OK;
}

/* Only a follower that is behind reads the log, and mostly its end. The rest would push tables out of the page cache,
 * and fresh pages cost more than those that were just in use. */
static void evict_old_frames(const ny_wal_segment *segment, uint64_t end) {
    uint64_t steps_before = segment->used_bytes / EVICTION_STEP_BYTES, steps = end / EVICTION_STEP_BYTES;
    uint64_t first = steps_before - (steps_before > 0);
    if (steps > steps_before && steps - 1 > first)
        ny_file_evict(segment->file, first * EVICTION_STEP_BYTES, (steps - 1 - first) * EVICTION_STEP_BYTES);
}

/* Taking pages of the kernel's cache, writing them back and evicting them costs a third of a frame's CPU time. Small
 * frames stay there for a follower that reads them one by one, and large ones so that they need no aligned copy. */
static ny_file *file_for_frame(ny_wal *wal, ny_wal_segment *segment, uint64_t frame_bytes, uint64_t zero_bytes) {
    if (frame_bytes < DIRECT_BYTES_MIN || frame_bytes + zero_bytes > DIRECT_BYTES_MAX) return segment->file;
    NY_ASSERT(segment == ny_wal_active(wal)); /* Others get only marks. */
    if (!wal->has_tried_direct) wal->direct_file = ny_file_open_direct(wal->os, segment->path);
    wal->has_tried_direct = true;
    return wal->direct_file ? wal->direct_file : segment->file;
}

static ny_code write_and_sync(ny_wal *wal, ny_wal_segment *segment, ny_frame *frame, ny_frame_header header,
                              uint64_t zero_bytes, ny_status *status) {
    header.uuid = wal->uuid;
    header.segment = segment->number;
    header.generation = segment->generation;
    header.first_segment = wal->first_segment;
    ny_frame_finish(frame, &header, segment->used_bytes, zero_bytes);
    uint64_t start_micros = ny_os_monotonic_micros(wal->os);
    atomic_store_explicit(&wal->busy_since_micros, start_micros, memory_order_relaxed);
    ny_span span = ny_span_begin(NY_TRACE_LOG);
    ny_file *file = file_for_frame(wal, segment, header.frame_bytes, zero_bytes);
    ny_code code = ny_file_write_parts(file, segment->used_bytes, frame->parts.items, frame->parts.count, status);
    bool skips_sync = header.record_count > 0 && NY_PLANTED("log_skips_sync");
    if (code == NY_OK && !skips_sync) code = ny_wal_sync(wal, segment->file, status);
    if (code != NY_OK) ny_wal_fail(wal, status);
    atomic_store_explicit(&wal->busy_since_micros, 0, memory_order_relaxed);
    if (ny_span_is_traced(span))
        ny_span_end(span, (ny_trace_event){.name = "write and sync",
                                           .category = NY_TRACE_LOG,
                                           .number_name = "bytes",
                                           .number = header.frame_bytes + zero_bytes});
    ny_wal_note_frame(wal, header.frame_bytes + zero_bytes, ny_os_monotonic_micros(wal->os) - start_micros);
    if (code == NY_OK) evict_old_frames(segment, segment->used_bytes + header.frame_bytes);
    uint64_t end = segment->used_bytes + header.frame_bytes + zero_bytes;
    segment->written_bytes = NY_MAX(segment->written_bytes, end);
    return code;
}

ny_code ny_wal_write_mark(ny_wal *wal, ny_wal_segment *segment, ny_frame_kind kind, uint64_t number,
                          ny_status *status) {
    ny_frame empty = {0};
    ny_code code =
        write_and_sync(wal, segment, &empty, (ny_frame_header){.kind = (uint16_t)kind, .number = number}, 0, status);
    ny_frame_free(&empty);
    if (code != NY_OK) return code;
    ny_mutex_lock(&wal->mutex);
    segment->used_bytes += NY_WAL_BLOCK_BYTES;
    ny_mutex_unlock(&wal->mutex);
    return NY_OK;
}

static uint64_t active_size(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    uint64_t size = ny_wal_active(wal)->size_bytes;
    ny_mutex_unlock(&wal->mutex);
    return size;
}

/* A sync alone is not enough: if the last process saw one fail, the kernel holds those pages as clean. */
static ny_code rewrite_tail(const ny_wal_tail *tail, ny_status *status) {
    uint8_t *piece = ny_alloc(NY_MIN(tail->size_bytes, (uint64_t)NY_WAL_PIECE_BYTES));
    ny_file *file = tail->segment->file;
    ny_code code = NY_OK;
    for (uint64_t at = 0; code == NY_OK && at < tail->size_bytes; at += NY_WAL_PIECE_BYTES) {
        size_t size = NY_MIN(tail->size_bytes - at, (uint64_t)NY_WAL_PIECE_BYTES);
        code = ny_file_read(file, tail->offset + at, piece, size, status);
        if (code == NY_OK) code = ny_file_write(file, tail->offset + at, (ny_slice){piece, size}, status);
    }
    free(piece);
    bool copy_on_write_is_full = code != NY_OK && status->posix_code == ENOSPC;
    return code == NY_OK || copy_on_write_is_full ? ny_file_sync(file, status) : code;
}

ny_code ny_wal_settle(ny_wal *wal, ny_status *status) {
    ny_wal_tail tail = wal->tail;
    ny_code code = ny_wal_check(wal, status);
    if (code != NY_OK || !tail.pending) return code;
    wal->tail = (ny_wal_tail){0};
    uint64_t size = active_size(wal);
    if (tail.segment && !NY_PLANTED("log_trusts_unsynced_tail")) code = rewrite_tail(&tail, status);
    if (code == NY_OK) code = ny_dir_sync(wal->os, wal->path, status);
    if (code != NY_OK) {
        ny_wal_fail(wal, status);
        return code;
    }
    if (tail.segment == ny_wal_active(wal)) wal->synced_size_bytes = size;
    if (!tail.torn) return NY_OK;
    /* Were the torn frame's header left, a second torn write could complete it. */
    wal->is_open_ended = false;
    return ny_wal_write_mark(wal, ny_wal_active(wal), NY_FRAME_RECORDS, wal->next_frame++, status);
}

/* Overwriting syncs about twice as fast as writing fresh blocks. That is worth a pass of zeros only for a steady stream
 * of small frames: a bulk load, a single statement or a disk that is short of bandwidth would just pay twice. */
static uint64_t zeros_to_prewrite(ny_wal *wal, uint64_t frame_bytes, uint64_t file_bytes) {
    const ny_wal_segment *active = ny_wal_active(wal);
    uint64_t end = active->used_bytes + frame_bytes;
    wal->small_frames_bytes = frame_bytes > SMALL_FRAME_BYTES ? 0 : wal->small_frames_bytes + frame_bytes;
    if (end <= active->written_bytes || wal->small_frames_bytes < PREWRITE_BYTES_MIN) return 0;
    uint64_t bytes = NY_MIN(NY_MIN(wal->small_frames_bytes, PREWRITE_BYTES_MAX), ny_wal_prewrite_bytes_max(wal));
    return bytes < PREWRITE_BYTES_MIN ? 0 : NY_MIN(bytes, file_bytes - end);
}

static ny_code write_records(ny_wal *wal, ny_frame *frame, uint64_t frame_bytes, ny_status *status) {
    ny_wal_segment *active = ny_wal_active(wal);
    uint64_t size = active_size(wal);
    /* With the size durable first, recovery can tell a file that was cut short from a torn write. */
    if (active->used_bytes + frame_bytes + NY_WAL_BLOCK_BYTES > wal->synced_size_bytes &&
        ny_wal_sync(wal, active->file, status) != NY_OK) {
        ny_wal_fail(wal, status);
        return NY_IO_ERROR;
    }
    wal->synced_size_bytes = size;
    ny_frame_header header = {.kind = NY_FRAME_RECORDS, .number = wal->next_frame++};
    return write_and_sync(wal, active, frame, header, zeros_to_prewrite(wal, frame_bytes, size), status);
}

ny_code ny_wal_write_frame(ny_wal *wal, ny_frame *frame, uint64_t claimed_bytes, bool adds_groups, ny_status *status) {
    uint64_t frame_bytes = ny_frame_bytes(frame->records_bytes);
    NY_ASSERT(frame_bytes <= claimed_bytes);
    ny_code code = write_records(wal, frame, frame_bytes, status);
    wal->is_open_ended = frame->records.count > 0;
    ny_mutex_lock(&wal->mutex);
    wal->reserved_bytes -= claimed_bytes;
    if (code == NY_OK) {
        ny_wal_segment *active = ny_wal_active(wal);
        ny_wal_index_apply(&wal->index, frame->records.items, frame->records.count, active->number, active->used_bytes,
                           adds_groups);
        active->used_bytes += frame_bytes;
        wal->appended_bytes += frame_bytes;
    }
    ny_mutex_unlock(&wal->mutex);
    if (wal->is_open_ended) ny_timer_start(wal->idle_timer, IDLE_MS);
    return code;
}

void ny_wal_end_tail(void *context) {
    ny_wal *wal = context;
    ny_status status;
    ny_frame empty = {0};
    if (wal->is_open_ended && (ny_wal_claim(wal, NY_WAL_BLOCK_BYTES, true, &status) != NY_OK ||
                               ny_wal_write_frame(wal, &empty, NY_WAL_BLOCK_BYTES, false, &status) != NY_OK))
        ny_log(NY_LOG_WARNING, "%s", status.message);
    ny_frame_free(&empty);
}

/* Claims what the write's reservation lacks. */
static ny_code admit(ny_wal *wal, ny_wal_write *write, ny_status *status) {
    uint64_t bytes = ny_frame_bytes(ny_wal_write_bytes(write));
    if (write->patience && write->patience->is_refused) { /* It would leave a gap. */
        ny_status_set(status, NY_IO_ERROR, "cannot write to the log in %s: the disk is full", wal->path);
        status->posix_code = ENOSPC;
        return NY_IO_ERROR;
    }
    if (bytes <= write->reserved_bytes) return NY_OK;
    ny_code code = ny_wal_claim(wal, bytes - write->reserved_bytes, true, status);
    if (code == NY_OK) write->reserved_bytes = bytes;
    else if (write->patience) write->patience->is_refused = true;
    return code;
}

static bool is_idle(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    size_t count = wal->waiting.count;
    ny_mutex_unlock(&wal->mutex);
    return count == 0;
}

static ny_wal_party party_of(const ny_wal_writes *writes) {
    ny_wal_party party = {writes->count, 0, UINT64_MAX};
    for (size_t i = 0; i < writes->count; i++) {
        uint64_t bytes = ny_wal_write_bytes(&writes->items[i]);
        party.bytes += bytes;
        party.least_bytes = NY_MIN(party.least_bytes, bytes);
    }
    return party;
}

/* Meanwhile ny_wal_abandon may empty `writes`. */
static ny_code write_while_committing(ny_wal *wal, ny_wal_writes *writes, ny_frame *frame, uint64_t claimed_bytes,
                                      ny_status *status) {
    ny_wal_party party = party_of(writes);
    uint64_t start_micros = ny_os_monotonic_micros(wal->os);
    ny_mutex_lock(&wal->mutex);
    wal->committing = writes;
    wal->progress_count++;
    ny_mutex_unlock(&wal->mutex);
    ny_code code = claimed_bytes > 0 ? ny_wal_write_frame(wal, frame, claimed_bytes, true, status) : NY_OK;
    uint64_t micros = ny_os_monotonic_micros(wal->os) - start_micros;
    ny_mutex_lock(&wal->mutex);
    wal->committing = NULL;
    wal->progress_count++;
    ny_wal_company_note_frame(&wal->company, party, wal->waiting.count, micros);
    ny_mutex_unlock(&wal->mutex);
    return code;
}

/* In a burst, so that the replies to one client share a packet. Behind many writes they would wait too long for that.
 * A few rows are applied sooner than another thread is woken, so for those even a busy log has time. */
static void follow_up(ny_wal *wal, const ny_wal_writes *writes, uint64_t bytes) {
    bool are_few = writes->count <= BURST_WRITES_MAX && wal->os == ny_os_real();
    bool is_burst = are_few && writes->count > 1, are_light = are_few && bytes <= FEW_ROWS_BYTES_MAX;
    if (is_burst) ny_burst_begin();
    for (size_t i = 0; i < writes->count; i++)
        if (writes->items[i].then) writes->items[i].then(writes->items[i].context, are_light || is_idle(wal));
    if (is_burst) ny_burst_end();
}

void ny_wal_commit_writes(ny_wal *wal, ny_wal_writes *writes) {
    ny_wal_park(wal, writes);
    ny_status status, refusal;
    ny_frame frame = {0};
    bool *admitted = NY_NEW_ARRAY(bool, writes->count);
    uint64_t claimed_bytes = 0;
    ny_code code = ny_wal_settle(wal, &status);
    for (size_t i = 0; i < writes->count; i++) {
        ny_wal_write *write = &writes->items[i];
        admitted[i] = code == NY_OK && admit(wal, write, &refusal) == NY_OK;
        if (!admitted[i]) {
            ny_wal_unreserve(wal, write->reserved_bytes);
            continue;
        }
        claimed_bytes += write->reserved_bytes;
        for (uint32_t e = 0; e < write->entry_count; e++) ny_frame_add_entry(&frame, write->group, &write->entries[e]);
        if (write->has_hard_state) ny_frame_add_hard_state(&frame, write->group, write->hard_state);
    }
    uint64_t bytes = party_of(writes).bytes;
    if (write_while_committing(wal, writes, &frame, claimed_bytes, &status) != NY_OK) code = status.code;
    for (size_t i = 0; i < writes->count; i++) {
        ny_wal_write *write = &writes->items[i];
        write->done(write->context, code != NY_OK ? &status : admitted[i] ? NULL : &refusal);
        free((void *)write->entries);
    }
    follow_up(wal, writes, bytes);
    free(admitted);
    ny_frame_free(&frame);
}

bool ny_wal_commit(ny_wal *wal) {
    ny_wal_writes writes = ny_wal_take_waiting(wal);
    if (writes.count == 0) return false;
    ny_wal_commit_writes(wal, &writes);
    free(writes.items);
    if (ny_wal_active(wal)->used_bytes >= wal->segment_bytes && ny_wal_roll(wal, 0, false)) ny_wal_upkeep(wal, false);
    return true;
}

static bool lacks_company_locked(const ny_wal *wal) {
    return wal->waiting.count < wal->company.expected_count &&
           ny_wal_company_is_due(&wal->company, party_of(&wal->waiting));
}

/* The simulator's time stands still while a task runs. */
static void await_company(ny_wal *wal) {
    if (wal->os != ny_os_real()) return;
    ny_mutex_lock(&wal->mutex);
    bool waits = wal->awaits_company = lacks_company_locked(wal);
    unsigned rings = ny_bell_rings(&wal->has_company);
    uint64_t micros = ny_wal_company_patience_micros(&wal->company);
    ny_mutex_unlock(&wal->mutex);
    if (waits) ny_bell_await(&wal->has_company, rings, micros);
}

static void run_commit(void *context) {
    ny_wal *wal = context;
    await_company(wal);
    (void)ny_wal_commit(wal);
    ny_mutex_lock(&wal->mutex);
    bool more = wal->commit_posted = wal->waiting.count > 0;
    ny_mutex_unlock(&wal->mutex);
    if (more) ny_queue_post(wal->queue, run_commit, wal);
}

void ny_wal_append(ny_wal *wal, const ny_wal_write *write) {
    NY_ASSERT(!wal->read_only && write->entry_count < NY_WAL_RECORDS_MAX - NY_WAL_FRAME_RECORDS_TARGET);
    ny_wal_write copy = *write;
    copy.entries = write->entry_count ? ny_memdup(write->entries, write->entry_count * sizeof(ny_wal_entry)) : NULL;
    ny_mutex_lock(&wal->mutex);
    NY_PUSH(wal->waiting, copy);
    wal->waiting_bytes += ny_wal_write_bytes(&copy);
    bool was_posted = wal->commit_posted;
    wal->commit_posted = true;
    bool ends_wait = wal->awaits_company && !lacks_company_locked(wal);
    if (ends_wait) wal->awaits_company = false;
    ny_mutex_unlock(&wal->mutex);
    if (ends_wait) ny_bell_ring(&wal->has_company);
    if (!was_posted) ny_queue_post(wal->queue, run_commit, wal);
}
