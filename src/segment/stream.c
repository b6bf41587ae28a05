#include "segment/stream.h"

#include "segment/reader.h"

/* Allocates `head_bytes` for the caller, followed by the extent's bytes and the slack that kernels need. */
static ny_code load(ny_segment *segment, ny_extent extent, size_t head_bytes, uint8_t **out, size_t *memory_bytes,
                    ny_status *status) {
    size_t end = head_bytes + extent.size_bytes;
    *memory_bytes = end / 8 * 8 + 8 + NY_ENCODED_SLACK_BYTES;
    uint8_t *memory = ny_alloc(*memory_bytes);
    memset(memory + end, 0, *memory_bytes - end);
    ny_code code = ny_segment_read(segment, extent, memory + head_bytes, status);
    if (code != NY_OK) free(memory);
    *out = code == NY_OK ? memory : NULL;
    return code;
}

/* The counts are bounded by the index's size, and so are safe to allocate by. */
static bool header_is_sound(const ny_index_header *header, uint64_t index_bytes) {
    return index_bytes >= sizeof *header && header->physical >= NY_I8 && header->physical <= NY_BYTES &&
           header->row_count > 0 && ny_block_count(header->row_count) <= index_bytes &&
           header->page_count <= index_bytes / sizeof(ny_page_record);
}

static bool place_blocks(const ny_segment *segment, ny_stream *stream, ny_block_place *places) {
    uint32_t block = 0;
    for (uint32_t page = 0; page < stream->page_count; page++) {
        const ny_page_record *record = &stream->pages[page];
        if (!ny_segment_holds(segment, record->extent) || record->first_block != block || record->block_count == 0 ||
            record->block_count > NY_MIN(stream->block_count - block, NY_PAGE_BLOCKS_MAX))
            return false;
        for (uint32_t i = 0; i < record->block_count; i++) places[block++] = (ny_block_place){page & 0x3ffffff, i & 63};
        stream->info.stored_bytes += record->extent.size_bytes;
    }
    stream->places = places;
    return block == stream->block_count;
}

static ny_code parse_index(const ny_segment *segment, ny_reader reader, ny_stream *stream, ny_status *status) {
    ny_physical physical = stream->info.physical;
    (void)ny_read_padded(&reader, sizeof(ny_index_header));
    stream->pages = ny_read_padded(&reader, stream->page_count * sizeof *stream->pages);
    stream->zones = ny_read_padded(&reader, (stream->block_count + 1) * ny_zone_record_bytes(physical));
    if (physical == NY_BYTES) stream->text_bytes = ny_read_padded(&reader, stream->block_count * sizeof(uint32_t));
    if (reader.failed || !place_blocks(segment, stream, (ny_block_place *)(stream->page_entries + stream->page_count)))
        return ny_fail(status, NY_CORRUPTION, "damaged: malformed index");
    stream->info.zone = ny_stream_zone(stream, stream->block_count);
    return ny_codebook_parse(&reader, physical, &stream->codebook, status);
}

ny_code ny_stream_load(ny_segment *segment, const ny_part *part, ny_stream **out, ny_status *status) {
    *out = NULL;
    uint8_t *memory;
    size_t loaded_bytes;
    ny_code code = load(segment, part->extent, sizeof(ny_stream), &memory, &loaded_bytes, status);
    if (code != NY_OK) return code;
    ny_index_header header;
    memcpy(&header, memory + sizeof(ny_stream), sizeof header);
    if (header_is_sound(&header, part->extent.size_bytes)) {
        uint32_t block_count = ny_block_count(header.row_count);
        size_t table_bytes = header.page_count * sizeof(ny_cache_entry) + block_count * sizeof(ny_block_place);
        memory = ny_realloc(memory, loaded_bytes + table_bytes);
        *(ny_stream *)memory = (ny_stream){.info = {.physical = (ny_physical)header.physical,
                                                    .row_count = header.row_count,
                                                    .stored_bytes = part->extent.size_bytes,
                                                    .distinct_estimate = header.distinct_estimate,
                                                    .longest_cell = header.longest_cell},
                                           .page_count = header.page_count,
                                           .block_count = block_count,
                                           .page_entries = memset(memory + loaded_bytes, 0, table_bytes),
                                           .memory_bytes = loaded_bytes + table_bytes};
        ny_reader reader = {.rest = {memory + sizeof(ny_stream), part->extent.size_bytes}};
        code = parse_index(segment, reader, (ny_stream *)memory, status);
    } else {
        code = ny_fail(status, NY_CORRUPTION, "damaged: malformed index");
    }
    if (code == NY_OK) {
        *out = (ny_stream *)memory;
    } else {
        free(memory);
        (void)ny_segment_blame(segment, part->extent.offset, status);
    }
    return code;
}

ny_code ny_page_load(ny_segment *segment, const ny_stream *stream, uint32_t page, ny_block **out, size_t *memory_bytes,
                     ny_status *status) {
    *out = NULL;
    const ny_page_record *record = &stream->pages[page];
    size_t head_bytes = record->block_count * sizeof(ny_block);
    uint8_t *memory;
    ny_code code = load(segment, record->extent, head_bytes, &memory, memory_bytes, status);
    if (code != NY_OK) return code;
    ny_block *blocks = (ny_block *)memory;
    ny_reader reader = {.rest = {memory + head_bytes, record->extent.size_bytes}};
    for (uint32_t i = 0; i < record->block_count && code == NY_OK; i++)
        code = ny_block_parse(&reader, &stream->codebook, ny_stream_block_rows(stream, record->first_block + i),
                              &blocks[i], status);
    if (code == NY_OK) {
        *out = blocks;
    } else {
        free(memory);
        (void)ny_segment_blame(segment, record->extent.offset, status);
    }
    return code;
}

ny_code ny_page_pin(ny_segment *segment, ny_cache_entry *stream_pin, uint32_t page, ny_cache_entry **pin,
                    ny_status *status) {
    const ny_stream *stream = stream_pin->contents;
    ny_cache_entry *entry = &stream->page_entries[page];
    if (!ny_cache_pin(entry)) {
        ny_block *blocks;
        size_t memory_bytes;
        ny_code code = ny_page_load(segment, stream, page, &blocks, &memory_bytes, status);
        if (code != NY_OK) return code;
        (void)ny_cache_fill(ny_cache_memory(segment->cache), entry, stream_pin, blocks, memory_bytes);
    }
    *pin = entry;
    return NY_OK;
}
