#include <inttypes.h>

#include "base/envelope.h"
#include "base/hash.h"
#include "os/device.h"
#include "segment/reader.h"
#include "segment/stream.h"

enum { BLOB_ALIGNMENT = 64, TAIL_GUESS_BYTES = 4096 };

/* One allocation. */
typedef struct {
    ny_slice bytes;
    uint8_t room[];
} blob;

ny_segment *ny_segment_open(ny_os *os, ny_cache *cache, const char *path, ny_segment_identity identity) {
    static atomic_uint_least64_t opened_count;
    ny_segment *segment = NY_NEW(ny_segment);
    segment->os = os;
    segment->cache = cache;
    segment->path = ny_strdup(path);
    segment->identity = identity;
    segment->number = atomic_fetch_add(&opened_count, 1) + 1;
    return segment;
}

static void drop_part(ny_cache_pool *pool, const ny_part *part, ny_cache_entry *entry) {
    const ny_stream *stream = part->kind == NY_PART_STREAM ? ny_cache_pin(entry) : NULL;
    if (stream) {
        for (size_t page = 0; page < stream->page_count; page++) ny_cache_drop(pool, &stream->page_entries[page]);
        ny_cache_unpin(entry);
    }
    ny_cache_drop(pool, entry);
}

void ny_segment_close(ny_segment *segment) {
    if (!segment) return;
    ny_cache_pool *pool = ny_cache_memory(segment->cache);
    ny_footer *footer = ny_cache_pin(&segment->footer);
    if (footer) {
        for (size_t i = 0; i < footer->part_count; i++) drop_part(pool, &footer->parts[i], &footer->entries[i]);
        ny_cache_unpin(&segment->footer);
    }
    ny_cache_drop(pool, &segment->footer);
    ny_cache_drop(ny_cache_files(segment->cache), &segment->file);
    free(segment->path);
    free(segment);
}

ny_code ny_segment_blame(const ny_segment *segment, uint64_t offset, ny_status *status) {
    ny_status_prefix(status, "segment %s, at byte %" PRIu64, segment->path, offset);
    return status->code;
}

static ny_code damaged(const ny_segment *segment, uint64_t offset, const char *how, ny_status *status) {
    ny_status_set(status, NY_CORRUPTION, "damaged: %s", how);
    (void)ny_segment_blame(segment, offset, status);
    return NY_CORRUPTION;
}

static ny_code open_file(const ny_segment *segment, ny_file **out, ny_status *status) {
    uint64_t size_bytes = 0;
    ny_code code = segment->is_uncached ? ny_file_open_uncached(segment->os, segment->path, out, status)
                                        : ny_file_open(segment->os, segment->path, NY_FILE_READ, out, status);
    if (code == NY_NOT_FOUND) return ny_fail(status, NY_CORRUPTION, "segment %s is missing", segment->path);
    if (code != NY_OK) return code;
    code = ny_file_size(*out, &size_bytes, status);
    if (code == NY_OK && size_bytes != segment->identity.size_bytes)
        code = ny_fail(status, NY_CORRUPTION, "segment %s: damaged: it has %" PRIu64 " bytes and should have %" PRIu64,
                       segment->path, size_bytes, segment->identity.size_bytes);
    if (code != NY_OK) ny_file_close(*out);
    return code;
}

static _Thread_local bool are_misses_forbidden;

void ny_cache_forbid_misses(bool is_forbidden) {
    are_misses_forbidden = is_forbidden;
}

static ny_code read_unchecked(ny_segment *segment, uint64_t offset, void *bytes, size_t size, ny_status *status) {
    if (are_misses_forbidden) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "a page is not in the cache");
    ny_file *file = ny_cache_pin(&segment->file);
    if (!file) {
        ny_code code = open_file(segment, &file, status);
        if (code != NY_OK) return code;
        file = ny_cache_fill(ny_cache_files(segment->cache), &segment->file, NULL, file, 1);
    }
    ny_code code = ny_file_read(file, offset, bytes, size, status);
    ny_cache_unpin(&segment->file);
    return code;
}

ny_code ny_segment_read(ny_segment *segment, ny_extent extent, void *bytes, ny_status *status) {
    ny_code code = read_unchecked(segment, extent.offset, bytes, extent.size_bytes, status);
    if (code == NY_OK && ny_checksum((ny_slice){bytes, extent.size_bytes}, extent.offset) != extent.checksum &&
        !NY_PLANTED("page_checksum_skipped"))
        code = damaged(segment, extent.offset, "bad checksum", status);
    if (code != NY_OK && !are_misses_forbidden) segment->failed_offset = extent.offset;
    return code;
}

/* Reads the footer's envelope and the size after it, which one read usually covers. */
static ny_code read_tail(ny_segment *segment, ny_buffer *buffer, ny_slice *tail, ny_status *status) {
    uint64_t file_bytes = segment->identity.size_bytes, envelope_bytes;
    size_t size = NY_MIN(file_bytes, TAIL_GUESS_BYTES);
    if (size < sizeof envelope_bytes) return damaged(segment, 0, "the file is cut short", status);
    ny_code code = read_unchecked(segment, file_bytes - size, ny_buffer_reserve(buffer, size), size, status);
    if (code != NY_OK) return code;
    memcpy(&envelope_bytes, buffer->data + size - sizeof envelope_bytes, sizeof envelope_bytes);
    if (envelope_bytes > NY_MIN(file_bytes - sizeof envelope_bytes, sizeof(ny_part) << NY_PART_BITS))
        return damaged(segment, file_bytes - sizeof envelope_bytes, "bad size of the footer", status);
    tail->size = envelope_bytes + sizeof envelope_bytes;
    if (tail->size > size) {
        size = tail->size;
        code = read_unchecked(segment, file_bytes - size, ny_buffer_reserve(buffer, size), size, status);
    }
    tail->data = buffer->data + size - tail->size;
    return code;
}

static ny_footer *parse_parts(const ny_segment *segment, ny_slice body) {
    if (body.size % sizeof(ny_part)) return NULL;
    size_t count = body.size / sizeof(ny_part), size = sizeof(ny_footer) + count * sizeof(ny_cache_entry) + body.size;
    ny_footer *footer = ny_alloc_zeroed(size);
    footer->part_count = count;
    footer->memory_bytes = size;
    footer->parts = (ny_part *)(footer->entries + count);
    if (count) memcpy(footer->parts, body.data, body.size);
    for (size_t i = 0; i < count; i++) {
        const ny_part *part = &footer->parts[i];
        if (ny_segment_holds(segment, part->extent) && (i == 0 || ny_part_compare(part - 1, part) < 0)) continue;
        free(footer);
        return NULL;
    }
    return footer;
}

static ny_code parse_tail(const ny_segment *segment, ny_slice tail, ny_footer **out, ny_status *status) {
    uint64_t offset = segment->identity.size_bytes - tail.size;
    ny_slice envelope = {tail.data, tail.size - sizeof(uint64_t)}, body;
    uint32_t version;
    if (ny_envelope_open(envelope, NY_SEGMENT_MAGIC, NY_SEGMENT_VERSION, &version, &body, status) != NY_OK)
        return ny_segment_blame(segment, offset, status);
    if (ny_checksum(tail, offset) != segment->identity.fingerprint)
        return damaged(segment, offset, "it is not the file that was written under this name", status);
    *out = parse_parts(segment, body);
    return *out ? NY_OK : damaged(segment, offset, "malformed footer", status);
}

ny_code ny_footer_load(ny_segment *segment, ny_footer **out, ny_status *status) {
    *out = NULL;
    ny_buffer buffer = {0};
    ny_slice tail = {0};
    ny_code code = read_tail(segment, &buffer, &tail, status);
    if (code == NY_OK) code = parse_tail(segment, tail, out, status);
    ny_buffer_free(&buffer);
    return code;
}

static ny_code fill_blob(ny_segment *segment, ny_footer *footer, size_t at, ny_status *status) {
    ny_extent extent = footer->parts[at].extent;
    size_t size = sizeof(blob) + BLOB_ALIGNMENT + extent.size_bytes;
    blob *loaded = ny_alloc(size);
    uint8_t *bytes = loaded->room + -(uintptr_t)loaded->room % BLOB_ALIGNMENT;
    loaded->bytes = (ny_slice){bytes, extent.size_bytes};
    ny_code code = ny_segment_read(segment, extent, bytes, status);
    if (code != NY_OK) free(loaded);
    else (void)ny_cache_fill(ny_cache_memory(segment->cache), &footer->entries[at], &segment->footer, loaded, size);
    return code;
}

static ny_code fill_stream(ny_segment *segment, ny_footer *footer, size_t at, ny_status *status) {
    ny_stream *stream;
    ny_code code = ny_stream_load(segment, &footer->parts[at], &stream, status);
    if (code != NY_OK) return code;
    stream->codebook.dictionary.id = segment->number << NY_PART_BITS | at;
    (void)ny_cache_fill(ny_cache_memory(segment->cache), &footer->entries[at], &segment->footer, stream,
                        stream->memory_bytes);
    return NY_OK;
}

/* NULL after a failure. */
static ny_footer *pin_footer(ny_segment *segment, ny_status *status) {
    ny_footer *footer = ny_cache_pin(&segment->footer);
    if (footer || ny_footer_load(segment, &footer, status) != NY_OK || !footer) return footer;
    return ny_cache_fill(ny_cache_memory(segment->cache), &segment->footer, NULL, footer, footer->memory_bytes);
}

/* No branch depends on the ids: a lookup searches once for each column. */
ny_cache_entry *ny_footer_search(ny_footer *footer, ny_part_kind kind, uint64_t id) {
    const ny_part *last = footer->parts; /* That is not after the wanted one. */
    for (size_t left = footer->part_count; left > 1; left -= left / 2) {
        const ny_part *part = last + left / 2;
        last += (part->kind < kind) | ((part->kind == kind) & (part->id <= id)) ? left / 2 : 0;
    }
    return footer->part_count > 0 && last->kind == kind && last->id == id ? &footer->entries[last - footer->parts]
                                                                          : NULL;
}

ny_code ny_segment_pin_part(ny_segment *segment, ny_part_kind kind, uint64_t id, ny_cache_entry **pin,
                            ny_status *status) {
    *pin = NULL;
    ny_footer *footer = pin_footer(segment, status);
    if (!footer) return status->code;
    ny_cache_entry *entry = ny_footer_find(footer, kind, id);
    ny_code code = NY_OK;
    if (entry && !ny_cache_pin(entry)) {
        size_t at = (size_t)(entry - footer->entries);
        code = kind == NY_PART_BLOB ? fill_blob(segment, footer, at, status) : fill_stream(segment, footer, at, status);
    }
    if (code == NY_OK) *pin = entry;
    ny_cache_unpin(&segment->footer);
    return code;
}

ny_code ny_segment_pin_blob(ny_segment *segment, uint64_t id, ny_cache_entry **pin, ny_slice *bytes,
                            ny_status *status) {
    ny_code code = ny_segment_pin_part(segment, NY_PART_BLOB, id, pin, status);
    if (code != NY_OK) return code;
    if (!*pin) return ny_fail(status, NY_CORRUPTION, "segment %s: damaged: it lacks blob %" PRIu64, segment->path, id);
    *bytes = ((const blob *)(*pin)->contents)->bytes;
    return NY_OK;
}

bool ny_segment_pin_cached_blob(ny_segment *segment, uint64_t id, ny_cache_entry **pin, ny_slice *bytes) {
    *pin = NULL;
    ny_footer *footer = ny_cache_pin(&segment->footer);
    if (!footer) return false;
    ny_cache_entry *entry = ny_footer_search(footer, NY_PART_BLOB, id);
    const blob *cached = entry ? ny_cache_pin(entry) : NULL;
    ny_cache_unpin(&segment->footer);
    if (!cached) return false;
    *pin = entry;
    *bytes = cached->bytes;
    return true;
}
