#include "node/copy/receipt.h"

#include <errno.h>
#include <inttypes.h>

#include "disk/room.h"

enum { REPEAT_MS_MAX = 4000, STALL_MS = 60000 };
#define SPARE_BYTES_MAX (64 * NY_MIB)

/* A place in a list of ranges that are fetched in order. */
typedef struct {
    const ny_file_range *ranges;
    size_t count;
    uint64_t asked_bytes; /* Of the first. */
    uint64_t repeat_ms;
} pull;

static ny_awaited_chunk *window_at(ny_receipt *receipt, uint64_t count) {
    return &receipt->window[count % NY_COPY_WINDOW];
}

void ny_receipt_take_chunk(ny_receipt *receipt, const ny_copy_message *chunk) {
    for (uint64_t i = receipt->taken_count; i < receipt->asked_count; i++) {
        ny_awaited_chunk *awaited = window_at(receipt, i);
        if (awaited->bytes.size > 0 || memcmp(&awaited->range, &chunk->range, sizeof chunk->range) != 0) continue;
        ny_put_bytes(&awaited->bytes, chunk->bytes.data, chunk->bytes.size);
        ny_condition_wake_all(&receipt->changed);
    }
}

/* Fills the window and asks for what is new in it, or `again` for all of it that has not arrived. */
static void ask(ny_receipt *receipt, pull *from, bool again) {
    ny_file_range wanted[NY_COPY_WINDOW];
    size_t wanted_count = 0;
    ny_mutex_lock(receipt->mutex);
    for (uint64_t i = receipt->taken_count; again && i < receipt->asked_count; i++)
        if (window_at(receipt, i)->bytes.size == 0) wanted[wanted_count++] = window_at(receipt, i)->range;
    while (from->count > 0 && receipt->asked_count - receipt->taken_count < NY_COPY_WINDOW) {
        ny_file_range range = {from->ranges->number, from->ranges->offset + from->asked_bytes,
                               NY_MIN(from->ranges->size_bytes - from->asked_bytes, receipt->chunk_bytes)};
        wanted[wanted_count++] = window_at(receipt, receipt->asked_count++)->range = range;
        from->asked_bytes += range.size_bytes;
        if (from->asked_bytes == from->ranges->size_bytes)
            *from = (pull){from->ranges + 1, from->count - 1, 0, from->repeat_ms};
    }
    ny_mutex_unlock(receipt->mutex);
    for (size_t i = 0; i < wanted_count; i++)
        ny_copy_post(receipt->source,
                     &(ny_copy_message){.kind = NY_COPY_FETCH, .session = receipt->session, .range = wanted[i]});
    ny_peers_flush(ny_node_peers(receipt->options->node));
}

/* With the mutex. */
static ny_code check_source(const ny_receipt *receipt, ny_status *status) {
    if (receipt->is_cancelled) return ny_fail(status, NY_ABORTED, "%s", receipt->why_cancelled);
    if (ny_copy_now_ms(receipt->options) > receipt->heard_ms + NY_COPY_SILENCE_MS)
        return ny_fail(status, NY_TIMED_OUT, "the source does not answer");
    return NY_OK;
}

/* Leaves `out` empty if the next chunk has not come by then. */
static ny_code await_chunk(ny_receipt *receipt, uint64_t until_ms, ny_awaited_chunk *out, ny_status *status) {
    ny_mutex_lock(receipt->mutex);
    ny_awaited_chunk *next = window_at(receipt, receipt->taken_count);
    ny_code code = check_source(receipt, status);
    while (code == NY_OK && next->bytes.size == 0 && ny_copy_now_ms(receipt->options) < until_ms) {
        ny_condition_wait(&receipt->changed, receipt->mutex);
        code = check_source(receipt, status);
    }
    if (code == NY_OK && next->bytes.size > 0) {
        *out = *next;
        next->bytes = (ny_buffer){0};
        receipt->taken_count++;
    }
    ny_mutex_unlock(receipt->mutex);
    return code;
}

/* On a slow link, asking again would only add to the queue: so the pause grows until a chunk comes in time. */
static ny_code next_chunk(ny_receipt *receipt, pull *from, ny_awaited_chunk *out, ny_status *status) {
    *out = (ny_awaited_chunk){0};
    uint64_t started_ms = ny_copy_now_ms(receipt->options);
    for (bool again = false;; again = true) {
        ask(receipt, from, again);
        ny_code code = await_chunk(receipt, ny_copy_now_ms(receipt->options) + from->repeat_ms, out, status);
        uint64_t waited_ms = ny_copy_now_ms(receipt->options) - started_ms;
        if (waited_ms < NY_COPY_REPEAT_MS) from->repeat_ms = NY_COPY_REPEAT_MS;
        if (code != NY_OK || out->bytes.size > 0) return code;
        if (waited_ms > STALL_MS) return ny_fail(status, NY_TIMED_OUT, "the source sends nothing");
        from->repeat_ms = NY_MIN(from->repeat_ms * 2, REPEAT_MS_MAX);
    }
}

static ny_code fetch_manifest(ny_receipt *receipt, ny_status *status) {
    ny_buffer *manifest = &receipt->manifest;
    ny_file_range rest = {NY_MANIFEST_NUMBER, manifest->size, receipt->manifest_bytes - manifest->size};
    pull from = {.ranges = &rest, .count = 1, .repeat_ms = NY_COPY_REPEAT_MS};
    ny_code code = NY_OK;
    while (code == NY_OK && manifest->size < receipt->manifest_bytes) {
        ny_awaited_chunk chunk;
        code = next_chunk(receipt, &from, &chunk, status);
        ny_put_bytes(manifest, chunk.bytes.data, chunk.bytes.size);
        ny_buffer_free(&chunk.bytes);
    }
    return code;
}

static _Atomic uint64_t *promised_on_root(const ny_receipt *receipt) {
    return &receipt->promised_bytes[ny_root_number(receipt->place.data)];
}

/* A copy that cannot fit is not begun, since it would take the room that the log and other tablets need. */
static ny_code check_room(const ny_receipt *receipt, uint64_t size_bytes, ny_status *status) {
    uint64_t free_bytes;
    ny_code code = ny_dir_free_bytes(receipt->options->env->tablet.os, receipt->folder, &free_bytes, status);
    if (code != NY_OK) return code;
    uint64_t promised_bytes = *promised_on_root(receipt) + ny_root_reserved_bytes(receipt->place.data);
    free_bytes -= NY_MIN(free_bytes, promised_bytes);
    if (size_bytes + NY_MIN(size_bytes / 4, SPARE_BYTES_MAX) <= free_bytes) return NY_OK;
    ny_status_set(status, NY_IO_ERROR, "the disk of %s is too full for %" PRIu64 " more bytes",
                  ny_root_path(receipt->place.data), size_bytes);
    status->posix_code = ENOSPC;
    return NY_IO_ERROR;
}

static ny_code fetch_files(ny_receipt *receipt, ny_tablet_sink *sink, ny_status *status) {
    pull from = {.repeat_ms = NY_COPY_REPEAT_MS};
    from.ranges = ny_tablet_sink_missing(sink, &from.count);
    uint64_t left_bytes = 0;
    for (size_t i = 0; i < from.count; i++) left_bytes += from.ranges[i].size_bytes;
    ny_code code = left_bytes ? check_room(receipt, left_bytes, status) : NY_OK;
    if (code != NY_OK) return code;
    *promised_on_root(receipt) += left_bytes;
    while (code == NY_OK && left_bytes > 0) {
        ny_awaited_chunk chunk;
        code = next_chunk(receipt, &from, &chunk, status);
        if (code == NY_OK) code = ny_tablet_sink_write(sink, ny_buffer_slice(&chunk.bytes), status);
        if (code == NY_CORRUPTION) receipt->damaged_number = chunk.range.number;
        left_bytes -= chunk.bytes.size;
        *promised_on_root(receipt) -= chunk.bytes.size;
        ny_buffer_free(&chunk.bytes);
    }
    *promised_on_root(receipt) -= left_bytes;
    return code;
}

static ny_code fill_folder(ny_receipt *receipt, ny_status *status) {
    const ny_replica_env *env = receipt->options->env;
    const ny_copy_offer *offer = &receipt->offer;
    ny_tablet_sink *sink = NULL;
    ny_buffer state = {0};
    receipt->has_folder = true;
    ny_code code = ny_tablet_sink_open(&env->tablet, receipt->folder, ny_buffer_slice(&receipt->manifest),
                                       &receipt->is_cancelled, &sink, status);
    ny_buffer_free(&receipt->manifest);
    if (code == NY_OK && ny_tablet_sink_index(sink) != receipt->index)
        code = ny_fail(status, NY_CORRUPTION, "the source's manifest is not the one that it offered");
    if (code == NY_OK)
        code = ny_replica_adopt_state(env, receipt->place.log, &offer->tablet_id, ny_tablet_sink_owner_state(sink),
                                      &offer->member, &offer->membership, &state, status);
    if (code == NY_OK) code = fetch_files(receipt, sink, status);
    if (code == NY_OK) code = ny_tablet_sink_finish(sink, ny_buffer_slice(&state), status);
    ny_buffer_free(&state);
    ny_tablet_sink_close(sink);
    return code;
}

/* As when the answer to an earlier copy was lost. */
static bool has_it_already(const ny_receipt *receipt) {
    ny_replica_report held;
    return ny_node_describe_replica(receipt->options->node, &receipt->offer.tablet_id, &held) &&
           held.self.raft_id == receipt->offer.member.raft_id && !held.state.has_failed &&
           held.state.commit_index >= receipt->index;
}

ny_code ny_receipt_run(ny_receipt *receipt, ny_status *status) {
    ny_node *node = receipt->options->node;
    ny_mutex_lock(receipt->mutex);
    ny_code code = check_source(receipt, status);
    ny_mutex_unlock(receipt->mutex);
    if (code == NY_OK) code = ny_node_may_receive(node, &receipt->offer, status);
    if (code != NY_OK || has_it_already(receipt)) return code;
    code = fetch_manifest(receipt, status);
    if (code == NY_OK) code = ny_node_place_copy(node, &receipt->offer, &receipt->place, status);
    if (code != NY_OK) return code;
    receipt->folder = ny_format("%s/%s", ny_root_incoming_path(receipt->place.data), receipt->offer.tablet_id.text);
    code = fill_folder(receipt, status);
    if (code == NY_OK)
        code = ny_node_install_copy(node, &receipt->offer, &receipt->place, receipt->folder, receipt->index, status);
    if (code == NY_OK) receipt->has_folder = false;
    else if (ny_disk_is_spread(receipt->options->disk)) (void)ny_root_note_error(receipt->place.data, status);
    ny_node_unplace(node, &receipt->offer.tablet_id);
    return code;
}
