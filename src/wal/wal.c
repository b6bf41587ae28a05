/* Opening, closing and reading the log. */
#include <inttypes.h>

#include "wal/state.h"

#define SEGMENT_BYTES_DEFAULT (32 * NY_MIB)

static ny_wal *create_wal(const ny_wal_options *options) {
    ny_wal *wal = NY_NEW(ny_wal);
    wal->os = options->os;
    wal->path = ny_strdup(options->path);
    wal->uuid = options->uuid;
    wal->read_only = options->read_only;
    wal->segment_bytes = options->segment_bytes ? options->segment_bytes : SEGMENT_BYTES_DEFAULT;
    ny_mutex_init(&wal->space_mutex);
    ny_rwlock_init(&wal->segments_lock);
    ny_mutex_init(&wal->mutex);
    wal->queue = ny_queue_create_loop(wal->os, "nyala-log");
    wal->idle_timer = ny_timer_create(wal->queue, ny_wal_end_tail, wal);
    wal->room_timer = ny_timer_create(wal->queue, ny_wal_look_for_room, wal);
    return wal;
}

static void free_segments(ny_wal_segments *segments) {
    for (size_t i = 0; i < segments->count; i++) ny_wal_segment_free(segments->items[i]);
    free(segments->items);
}

static void free_wal(ny_wal *wal) {
    ny_queue_free(wal->queue);
    ny_file_close(wal->direct_file);
    free_segments(&wal->segments);
    free_segments(&wal->spares);
    ny_wal_index_free(&wal->index);
    ny_mutex_destroy(&wal->space_mutex);
    ny_rwlock_destroy(&wal->segments_lock);
    ny_mutex_destroy(&wal->mutex);
    free(wal->waiting.items);
    free(wal->parked.items);
    ny_histogram_free(&wal->sync_times);
    free(wal->path);
    free(wal);
}

/* After a clean close there is nothing to do here, so a process that only reads writes nothing. */
static ny_code resume(ny_wal *wal, ny_wal_segments *stale, ny_status *status) {
    if (wal->segments.count == 0) return ny_wal_create_files(wal, status);
    if (!wal->is_open_ended && !wal->tail.torn && stale->count == 0) return NY_OK;
    ny_code code = ny_wal_settle(wal, status);
    if (code != NY_OK) return code;
    /* A segment that was begun but never used must not come back after the one before it has grown. */
    bool had_stale = stale->count > 0;
    while (stale->count > 0) ny_wal_recycle(wal, stale->items[--stale->count]);
    if (had_stale) code = ny_dir_sync(wal->os, wal->path, status);
    if (code != NY_OK) return code;
    ny_wal_end_tail(wal);
    return ny_wal_check(wal, status);
}

ny_code ny_wal_open(const ny_wal_options *options, ny_wal **out, ny_status *status) {
    ny_wal *wal = create_wal(options);
    wal->all_sync_times = options->all_sync_times;
    ny_wal_segments stale = {0};
    ny_code code = ny_wal_recover(wal, options->may_be_new, &stale, NULL, NULL, status);
    if (code == NY_OK && !wal->read_only) code = resume(wal, &stale, status);
    free_segments(&stale);
    if (code == NY_OK) wal->root = options->root;
    else free_wal(wal);
    *out = code == NY_OK ? wal : NULL;
    return code;
}

void ny_wal_verify(const ny_wal_options *options, ny_wal_report *report, void *context) {
    ny_wal *wal = create_wal(options);
    wal->read_only = true;
    ny_wal_segments stale = {0};
    ny_status status;
    ny_code already_reported = ny_wal_recover(wal, options->may_be_new, &stale, report, context, &status);
    (void)already_reported;
    free_segments(&stale);
    free_wal(wal);
}

static void finish(void *context) {
    ny_wal *wal = context;
    ny_status status;
    while (ny_wal_commit(wal)) continue;
    ny_wal_upkeep(wal, true);
    ny_wal_end_tail(wal);
    if (ny_wal_check(wal, &status) == NY_OK) ny_wal_trim_files(wal);
}

void ny_wal_close(ny_wal *wal) {
    if (!wal) return;
    if (!wal->read_only) ny_queue_call(wal->queue, finish, wal);
    free_wal(wal);
}

void ny_wal_list_groups(ny_wal *wal, ny_wal_groups *groups) {
    ny_mutex_lock(&wal->mutex);
    for (size_t i = 0; i < wal->index.count; i++) NY_PUSH(*groups, wal->index.items[i]->id);
    ny_mutex_unlock(&wal->mutex);
}

ny_wal_group_state ny_wal_get_group(ny_wal *wal, uint64_t group) {
    ny_wal_group_state state = {0};
    ny_mutex_lock(&wal->mutex);
    const ny_wal_group *found = ny_wal_index_find(&wal->index, group);
    if (found) {
        state.hard_state = found->hard_state;
        state.first_index = found->entries.count ? found->entries.items[0].record.entry.index : 0;
        state.entry_count = found->entries.count;
        state.payload_bytes = found->payload_bytes;
    }
    ny_mutex_unlock(&wal->mutex);
    return state;
}

uint64_t ny_wal_appended_bytes(ny_wal *wal) {
    ny_mutex_lock(&wal->mutex);
    uint64_t bytes = wal->appended_bytes;
    ny_mutex_unlock(&wal->mutex);
    return bytes;
}

uint64_t ny_wal_term(ny_wal *wal, uint64_t group, uint64_t index) {
    ny_mutex_lock(&wal->mutex);
    const ny_wal_location *location = ny_wal_group_entry(ny_wal_index_find(&wal->index, group), index);
    uint64_t term = location ? location->record.entry.term : 0;
    ny_mutex_unlock(&wal->mutex);
    return term;
}

ny_code ny_wal_read_payload(const ny_wal_segment *segment, const ny_wal_location *location, uint8_t *payload,
                            ny_status *status) {
    const ny_record *record = &location->record;
    ny_code code = ny_file_read(segment->file, location->offset, payload, ny_record_payload_bytes(record), status);
    ny_slice head = {payload, record->head_bytes}, body = {payload + head.size, record->body_bytes};
    if (code != NY_OK || ny_wal_payload_checksum(head, body) == record->entry.checksum) return code;
    return ny_fail(status, NY_CORRUPTION, "%s is damaged: bad checksum in the entry at offset %" PRIu64, segment->path,
                   location->offset);
}

ny_code ny_wal_read(ny_wal *wal, uint64_t group, uint64_t index, ny_buffer *payload, ny_status *status) {
    payload->size = 0;
    ny_rwlock_read(&wal->segments_lock);
    ny_mutex_lock(&wal->mutex);
    const ny_wal_location *found = ny_wal_group_entry(ny_wal_index_find(&wal->index, group), index);
    ny_wal_location location = found ? *found : (ny_wal_location){0};
    const ny_wal_segment *segment = found ? ny_wal_segment_at(wal, location.segment) : NULL;
    ny_mutex_unlock(&wal->mutex);
    size_t size = ny_record_payload_bytes(&location.record);
    ny_code code = segment ? ny_wal_read_payload(segment, &location, ny_buffer_reserve(payload, size), status)
                           : ny_fail(status, NY_NOT_FOUND, "the log in %s has no entry %" PRIu64 " of group %" PRIu64,
                                     wal->path, index, group);
    ny_rwlock_unlock(&wal->segments_lock);
    if (code == NY_OK) payload->size = size;
    else ny_wal_note_rot(wal, location.segment, status);
    return code;
}
