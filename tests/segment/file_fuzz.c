/* Damages the footer, an index or a page of a sound file, mends every checksum, and reads it all. */
#include "base/hash.h"
#include "files.h"
#include "segment/format.h"

enum { STREAM_COUNT = 2 };

static void mend_extent(const ny_buffer *file, uint8_t *stored) {
    ny_extent extent;
    memcpy(&extent, stored, sizeof extent);
    if (extent.offset > file->size || extent.size_bytes > file->size - extent.offset) return;
    extent.checksum = ny_checksum((ny_slice){file->data + extent.offset, extent.size_bytes}, extent.offset);
    memcpy(stored, &extent, sizeof extent);
}

/* Finds the extents in `sound`, and mends those at the same places in `file`. */
static ny_segment_identity mend_checksums(const ny_buffer *sound, ny_buffer *file) {
    size_t envelope_end = file->size - 8, parts_end = envelope_end - 8,
           footer = parts_end - (STREAM_COUNT + 1) * sizeof(ny_part) - 8;
    for (size_t at = footer + 8; at < parts_end; at += sizeof(ny_part)) {
        ny_part part;
        ny_index_header header = {0};
        memcpy(&part, sound->data + at, sizeof part);
        if (part.kind == NY_PART_STREAM) memcpy(&header, sound->data + part.extent.offset, sizeof header);
        for (size_t page = 0; page < header.page_count; page++)
            mend_extent(file, file->data + part.extent.offset + sizeof header + page * sizeof(ny_page_record));
        mend_extent(file, file->data + at + offsetof(ny_part, extent));
    }
    memcpy(file->data + parts_end, &(uint64_t){ny_checksum((ny_slice){file->data + footer, parts_end - footer}, 0)}, 8);
    return (ny_segment_identity){file->size, ny_checksum((ny_slice){file->data + footer, file->size - footer}, footer)};
}

/* Returns false if a block cannot be read. */
static bool use_stream(ny_random *random, ny_cursor *cursor, ny_arena *arena) {
    ny_status status;
    const ny_stream_info *info = ny_cursor_info(cursor);
    ny_vector cells = {.physical = info->physical};
    ny_code code = NY_OK;
    for (uint32_t block = 0; code == NY_OK && block < ny_block_count(info->row_count); block++) {
        uint32_t first = 0, end = NY_MIN(info->row_count - block * NY_BLOCK_ROWS, NY_BLOCK_ROWS);
        uint64_t mask[NY_BLOCK_WORDS];
        sample_mask(random, mask);
        ny_vector_clear(&cells);
        (void)ny_cursor_decoded_bytes(cursor, block);
        code = ny_cursor_read(cursor, block, NULL, end, true, &cells, &status);
        if (code == NY_OK)
            code = ny_cursor_filter(cursor, block, sample_predicate(random, &cells, arena), mask, &status);
        if (code == NY_OK)
            code = ny_cursor_narrow(cursor, block, sample_value_near(random, &cells, arena), &first, &end, &status);
    }
    ny_vector_free(&cells);
    return code == NY_OK;
}

static void use_segment(ny_random *random, ny_segment *segment) {
    ny_status status;
    bool is_verified = ny_segment_verify(segment, &status) == NY_OK;
    for (uint64_t id = 0; id < STREAM_COUNT; id++) {
        ny_cursor *cursor;
        ny_arena arena = {0};
        bool is_readable =
            ny_cursor_open(segment, id, &cursor, &status) == NY_OK && (!cursor || use_stream(random, cursor, &arena));
        NY_ASSERT(is_readable || !is_verified);
        ny_cursor_close(cursor);
        ny_arena_free(&arena);
    }
    ny_cache_entry *pin;
    ny_slice blob;
    if (ny_segment_pin_blob(segment, 0, &pin, &blob, &status) == NY_OK) (void)ny_hash(blob);
    ny_cache_unpin(pin);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ny_reader input = {.rest = {data, size}};
    ny_random random = ny_random_seeded(ny_read_u16(&input));
    machine host = machine_create(ny_random_below(&random, 2) * NY_MIB);
    ny_vector streams[STREAM_COUNT] = {sample_any_vector(&random, 4000), sample_any_vector(&random, 50)};
    (void)write_segment(&host, "/s", streams, STREAM_COUNT, sample_hints(&random), ny_slice_of("blob"));
    ny_buffer sound = read_bytes(&host, "/s"), file = read_bytes(&host, "/s");
    apply_damage(&random, &input, file.data, file.size);
    ny_segment *segment = ny_segment_open(host.os, host.cache, "/s", mend_checksums(&sound, &file));
    write_bytes(&host, "/s", ny_buffer_slice(&file));
    use_segment(&random, segment);
    ny_segment_close(segment);
    ny_buffer_free(&sound);
    ny_buffer_free(&file);
    for (size_t i = 0; i < STREAM_COUNT; i++) ny_vector_free(&streams[i]);
    machine_free(&host);
    return 0;
}
