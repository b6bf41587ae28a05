/* Reads a log: finds its segments, verifies their frames, and tells damage from a write that was cut off. */
#include <inttypes.h>

#include "base/hash.h"
#include "wal/state.h"

enum { WINDOW_BYTES = 128 * NY_KIB, NAME_DIGITS = 16 };

typedef struct {
    ny_wal *wal;
    ny_wal_segment *segment;
    ny_buffer window;
    uint64_t window_offset;
    ny_buffer records;
    bool sealed; /* The segment that was read last. */
} scanner;

/* Bytes that lie within the file, borrowed until the next call. */
static ny_code view(scanner *scan, uint64_t offset, size_t size, ny_slice *bytes, ny_status *status) {
    ny_buffer *window = &scan->window;
    if (offset < scan->window_offset || offset + size > scan->window_offset + window->size || window->size == 0) {
        size_t ahead = NY_MAX(size, NY_MIN((uint64_t)WINDOW_BYTES, scan->segment->size_bytes - offset));
        window->size = 0;
        ny_code code = ny_file_read(scan->segment->file, offset, ny_buffer_reserve(window, ahead), ahead, status);
        if (code != NY_OK) return code;
        window->size = ahead;
        scan->window_offset = offset;
    }
    *bytes = (ny_slice){window->data + (offset - scan->window_offset), size};
    return NY_OK;
}

static ny_code damage(const scanner *scan, const char *what, uint64_t offset, ny_status *status) {
    return ny_fail(status, NY_CORRUPTION, "%s is damaged: %s at offset %" PRIu64, scan->segment->path, what, offset);
}

static ny_code read_header(scanner *scan, uint64_t offset, ny_frame_header *header, bool *is_signed,
                           ny_status *status) {
    *is_signed = false;
    if (offset + NY_WAL_BLOCK_BYTES > scan->segment->size_bytes) return NY_OK;
    ny_slice bytes = {0};
    ny_code code = view(scan, offset, sizeof *header, &bytes, status);
    if (code != NY_OK) return code;
    memcpy(header, bytes.data, sizeof *header);
    *is_signed = ny_frame_header_is_signed(header, offset);
    return NY_OK;
}

/* A header of this use of the file either makes sense or is damage: it is too small to tear. */
static ny_code find_header(scanner *scan, uint64_t offset, ny_frame_header *header, bool *found, ny_status *status) {
    ny_code code = read_header(scan, offset, header, found, status);
    *found = *found && header->generation == scan->segment->generation;
    if (code != NY_OK || !*found) return code;
    if (!ny_frame_header_is_sane(header) || header->segment != scan->segment->number ||
        (header->kind == NY_FRAME_START) != (offset == 0))
        return damage(scan, "a frame that makes no sense", offset, status);
    /* A file durably reaches a block past a frame before the frame is written. */
    uint64_t end = offset + header->frame_bytes + (header->kind == NY_FRAME_SEAL ? 0 : NY_WAL_BLOCK_BYTES);
    return end > scan->segment->size_bytes ? damage(scan, "it is cut short, in the frame", offset, status) : NY_OK;
}

static ny_code open_segment(scanner *scan, ny_wal_segment *segment, ny_frame_header *start, ny_status *status) {
    const ny_wal *wal = scan->wal;
    scan->segment = segment;
    scan->window.size = 0;
    ny_file_mode mode = wal->read_only ? NY_FILE_READ : NY_FILE_UPDATE;
    ny_code code = segment->file ? NY_OK : ny_file_open(wal->os, segment->path, mode, &segment->file, status);
    if (code == NY_OK) code = ny_file_size(segment->file, &segment->size_bytes, status);
    bool found = false;
    if (code == NY_OK) code = read_header(scan, 0, start, &found, status);
    if (code != NY_OK) return code;
    if (!found) return damage(scan, "bad checksum", 0, status);
    if (start->version != NY_WAL_VERSION)
        return ny_fail(status, NY_NOT_SUPPORTED, "%s has format %u; this build reads %d", segment->path, start->version,
                       NY_WAL_VERSION);
    if (memcmp(&start->uuid, &wal->uuid, sizeof wal->uuid) != 0)
        return ny_fail(status, NY_CORRUPTION, "%s belongs to another database", segment->path);
    segment->generation = start->generation;
    return find_header(scan, 0, start, &found, status);
}

/* Looks at every block, for damage must not hide the frames after it. */
static ny_code find_newest_header(scanner *scan, ny_wal_segment *segment, ny_frame_header *newest, ny_status *status) {
    ny_code code = open_segment(scan, segment, newest, status);
    for (uint64_t offset = NY_WAL_BLOCK_BYTES; code == NY_OK && offset < segment->size_bytes;) {
        ny_frame_header header;
        bool found = false;
        code = find_header(scan, offset, &header, &found, status);
        if (code == NY_OK && found) *newest = header;
        offset += found ? header.frame_bytes : NY_WAL_BLOCK_BYTES;
    }
    return code;
}

/* These two only ever clear *intact. */
static ny_code verify_padding(scanner *scan, uint64_t offset, uint64_t alignment, bool *intact, ny_status *status) {
    ny_slice bytes = {0};
    ny_code code = view(scan, offset, ny_wal_align(offset, alignment) - offset, &bytes, status);
    if (bytes.size && (bytes.data[0] != 0 || memcmp(bytes.data, bytes.data + 1, bytes.size - 1) != 0)) *intact = false;
    return code;
}

static ny_code verify_payload(scanner *scan, uint64_t offset, const ny_record *record, bool *intact,
                              ny_status *status) {
    uint64_t checksum = 0, end = offset + ny_record_payload_bytes(record);
    size_t size = record->head_bytes;
    do {
        ny_slice piece = {0};
        ny_code code = view(scan, offset, size, &piece, status);
        if (code != NY_OK) return code;
        checksum = ny_checksum(piece, checksum);
        offset += size;
        size = NY_MIN(end - offset, (uint64_t)NY_WAL_PIECE_BYTES);
    } while (size > 0);
    if (checksum != record->entry.checksum) *intact = false;
    return verify_padding(scan, end, 8, intact, status);
}

/* Leaves the frame's records in scan->records. */
static ny_code verify_frame(scanner *scan, uint64_t offset, const ny_frame_header *header, bool *intact,
                            ny_status *status) {
    ny_slice table = {0};
    uint64_t at = offset + sizeof *header;
    ny_code code = view(scan, at, header->record_count * sizeof(ny_record), &table, status);
    *intact = code == NY_OK && ny_checksum(table, header->generation) == header->records_checksum;
    if (!*intact) return code;
    scan->records.size = 0;
    ny_record *records = (ny_record *)ny_buffer_reserve(&scan->records, table.size);
    ny_put_bytes(&scan->records, table.data, table.size);
    if (!ny_frame_records_are_sane(header, records)) return damage(scan, "records that make no sense", offset, status);
    at += table.size;
    for (size_t i = 0; code == NY_OK && i < header->record_count; i++) {
        if (records[i].kind == NY_RECORD_ENTRY) code = verify_payload(scan, at, &records[i], intact, status);
        at += ny_wal_align(ny_record_payload_bytes(&records[i]), 8);
    }
    return code == NY_OK ? verify_padding(scan, at, NY_WAL_BLOCK_BYTES, intact, status) : code;
}

ny_code ny_wal_verify_frames(ny_wal *wal, ny_wal_segment *segment, uint64_t *offset, uint64_t end, ny_status *status) {
    scanner scan = {.wal = wal, .segment = segment};
    ny_code code = NY_OK;
    while (code == NY_OK && *offset < end) {
        ny_frame_header header;
        bool is_sound = false;
        code = find_header(&scan, *offset, &header, &is_sound, status);
        if (code == NY_OK && is_sound) code = verify_frame(&scan, *offset, &header, &is_sound, status);
        if (code != NY_OK) break;
        if (is_sound) *offset += header.frame_bytes;
        else code = damage(&scan, "bad checksum in the frame", *offset, status);
    }
    ny_buffer_free(&scan.window);
    ny_buffer_free(&scan.records);
    return code;
}

static void accept_frame(scanner *scan, const ny_frame_header *header) {
    ny_wal *wal = scan->wal;
    ny_wal_segment *segment = scan->segment;
    ny_wal_index_apply(&wal->index, (const ny_record *)scan->records.data, header->record_count, segment->number,
                       segment->used_bytes, true);
    if (header->kind != NY_FRAME_START)
        wal->tail = (ny_wal_tail){.segment = segment, .offset = segment->used_bytes, .size_bytes = header->frame_bytes};
    wal->is_open_ended = header->record_count > 0;
    wal->next_frame++;
    scan->sealed = header->kind == NY_FRAME_SEAL;
    segment->written_bytes = segment->used_bytes += header->frame_bytes;
}

/* Reads frames up to the seal or the first bad one. Whether that is the end of the log is for the caller to say. */
static ny_code replay_segment(scanner *scan, ny_wal_segment *segment, ny_status *status) {
    ny_wal *wal = scan->wal;
    ny_frame_header header = {0};
    ny_code code = open_segment(scan, segment, &header, status);
    if (!scan->sealed) wal->next_frame = header.number;
    scan->sealed = false;
    while (code == NY_OK && !scan->sealed) {
        bool found = false, intact = false;
        code = find_header(scan, segment->used_bytes, &header, &found, status);
        if (code != NY_OK || !found) break;
        if (header.number != wal->next_frame) return damage(scan, "a frame out of order", segment->used_bytes, status);
        code = verify_frame(scan, segment->used_bytes, &header, &intact, status);
        if (code != NY_OK || !intact) {
            wal->tail.torn = true;
            break;
        }
        accept_frame(scan, &header);
    }
    return code;
}

/* `newest` is the last header of the last segment. Every frame before it was synced before it was written. */
static ny_code check_segment_end(const scanner *scan, const ny_frame_header *newest, bool *next_is_unused,
                                 ny_status *status) {
    const ny_wal_segment *segment = scan->segment;
    bool is_last = segment->number == newest->segment;
    if (scan->sealed) return is_last ? damage(scan, "a frame after the seal", segment->used_bytes, status) : NY_OK;
    /* A new segment's start frame is written just before the old one's seal, which precedes it in number. */
    *next_is_unused = newest->kind == NY_FRAME_START && segment->number + 1 == newest->segment;
    uint64_t first_unsynced = *next_is_unused ? newest->number - 1 : newest->number;
    if (segment->used_bytes > 0 && (is_last || *next_is_unused) && scan->wal->next_frame >= first_unsynced)
        return NY_OK;
    *next_is_unused = false;
    return damage(scan, "bad checksum in the frame", segment->used_bytes, status);
}

static bool parse_name(const char *name, const char *suffix, uint64_t *number) {
    if (strspn(name, "0123456789abcdef") != NAME_DIGITS || strcmp(name + NAME_DIGITS, suffix) != 0) return false;
    *number = strtoull(name, NULL, 16);
    return *number < INT64_MAX || strcmp(suffix, ".spare") == 0;
}

static ny_code list_files(ny_wal *wal, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(wal->os, wal->path, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        ny_wal_segment found = {0};
        bool is_spare = parse_name(names.items[i], ".spare", &found.number);
        if (!is_spare && !parse_name(names.items[i], ".log", &found.number)) continue;
        found.path = ny_format("%s/%s", wal->path, names.items[i]);
        ny_wal_segments *list = is_spare ? &wal->spares : &wal->segments;
        NY_PUSH(*list, ny_memdup(&found, sizeof found));
    }
    ny_names_free(&names);
    return code;
}

static void set_aside_old_segments(ny_wal *wal, ny_wal_segments *stale) {
    size_t kept = 0;
    for (size_t i = 0; i < wal->segments.count; i++) {
        ny_wal_segment *segment = wal->segments.items[i];
        if (segment->number < wal->first_segment) NY_PUSH(*stale, segment);
        else wal->segments.items[kept++] = segment;
    }
    wal->segments.count = kept;
}

static ny_code report_missing(const ny_wal *wal, uint64_t number, ny_wal_report *report, void *context,
                              ny_status *status) {
    char *path = ny_wal_segment_path(wal, number);
    ny_status_set(status, NY_CORRUPTION, "%s is missing", path);
    if (report) report(context, path, 0, status);
    free(path);
    return NY_CORRUPTION;
}

static ny_code replay(scanner *scan, const ny_frame_header *newest, ny_wal_segments *stale, ny_wal_report *report,
                      void *context, ny_status *status) {
    ny_wal *wal = scan->wal;
    ny_code code = NY_OK;
    uint64_t expected = wal->first_segment;
    for (size_t i = 0; i < wal->segments.count && (code == NY_OK || report); i++) {
        ny_wal_segment *segment = wal->segments.items[i];
        if (segment->number != expected) {
            code = report_missing(wal, expected, report, context, status);
            if (!report) break;
            scan->sealed = false;
        }
        expected = segment->number + 1;
        bool next_is_unused = false;
        code = replay_segment(scan, segment, status);
        if (code == NY_OK) code = check_segment_end(scan, newest, &next_is_unused, status);
        if (report) report(context, segment->path, segment->size_bytes, code == NY_OK ? NULL : status);
        if (next_is_unused) NY_PUSH(*stale, wal->segments.items[--wal->segments.count]);
    }
    return code;
}

ny_code ny_wal_recover(ny_wal *wal, bool may_be_new, ny_wal_segments *stale, ny_wal_report *report, void *context,
                       ny_status *status) {
    ny_code code = list_files(wal, status);
    if (code == NY_OK && wal->segments.count == 0 && !may_be_new)
        code = ny_fail(status, NY_CORRUPTION, "the log files in %s are missing", wal->path);
    if (code != NY_OK && report) report(context, wal->path, 0, status);
    if (code != NY_OK || wal->segments.count == 0) return code;

    scanner scan = {.wal = wal};
    ny_wal_segment *last = ny_wal_active(wal);
    ny_frame_header newest = {0};
    code = find_newest_header(&scan, last, &newest, status);
    if (code == NY_OK && newest.kind == NY_FRAME_SEAL) {
        code = report_missing(wal, last->number + 1, report, context, status);
    } else if (code == NY_OK) {
        wal->first_segment = newest.first_segment;
        set_aside_old_segments(wal, stale);
        code = replay(&scan, &newest, stale, report, context, status);
        wal->tail.pending = true;
    } else if (report) {
        report(context, last->path, last->size_bytes, status);
    }
    ny_buffer_free(&scan.window);
    ny_buffer_free(&scan.records);
    return code;
}
