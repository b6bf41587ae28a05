#include "encoding/decoder.h"
#include "segment/reader.h"
#include "segment/stream.h"

struct ny_cursor {
    ny_segment *segment;
    const ny_stream *stream;
    ny_cache_entry *stream_pin, *page_pin;
    ny_decoder decoder;
};

ny_code ny_cursor_open(ny_segment *segment, uint64_t id, ny_cursor **out, ny_status *status) {
    *out = NULL;
    ny_cache_entry *pin;
    ny_code code = ny_segment_pin_part(segment, NY_PART_STREAM, id, &pin, status);
    if (!pin) return code;
    const ny_stream *stream = pin->contents;
    *out = ny_alloc(sizeof **out);
    **out = (ny_cursor){segment, stream, pin, NULL, {.codebook = &stream->codebook}};
    return NY_OK;
}

void ny_cursor_close(ny_cursor *cursor) {
    if (!cursor) return;
    ny_decoder_free(&cursor->decoder);
    ny_cache_unpin(cursor->page_pin);
    ny_cache_unpin(cursor->stream_pin);
    free(cursor);
}

const ny_stream_info *ny_cursor_info(const ny_cursor *cursor) {
    return &cursor->stream->info;
}

ny_zone ny_cursor_zone(const ny_cursor *cursor, uint32_t block) {
    NY_ASSERT(block < cursor->stream->block_count);
    return ny_stream_zone(cursor->stream, block);
}

size_t ny_cursor_decoded_bytes(const ny_cursor *cursor, uint32_t block) {
    const ny_stream *stream = cursor->stream;
    NY_ASSERT(block < stream->block_count);
    size_t rows = ny_stream_block_rows(stream, block);
    if (stream->info.physical == NY_BYTES) return rows * sizeof(uint32_t) + stream->text_bytes[block];
    return rows * ny_physical_width(stream->info.physical);
}

static bool turn_to_page(ny_cursor *cursor, uint32_t page, ny_status *status) {
    ny_cache_entry *entry = &cursor->stream->page_entries[page];
    ny_decoder_forget_blocks(&cursor->decoder);
    ny_cache_unpin(cursor->page_pin);
    cursor->page_pin = NULL;
    if (!ny_cache_pin(entry)) {
        ny_block *blocks;
        size_t memory_bytes;
        if (ny_page_load(cursor->segment, cursor->stream, page, &blocks, &memory_bytes, status) != NY_OK) return false;
        (void)ny_cache_fill(ny_cache_memory(cursor->segment->cache), entry, cursor->stream_pin, blocks, memory_bytes);
    }
    cursor->page_pin = entry;
    return true;
}

/* Returns NULL after setting the status. */
static inline const ny_block *seek(ny_cursor *cursor, uint32_t block, ny_status *status) {
    NY_ASSERT(block < cursor->stream->block_count);
    ny_block_place place = cursor->stream->places[block];
    const ny_cache_entry *entry = &cursor->stream->page_entries[place.page];
    if (entry != cursor->page_pin && !turn_to_page(cursor, place.page, status)) return NULL;
    return (const ny_block *)entry->contents + place.block_in_page;
}

static ny_code blame_page(const ny_cursor *cursor, uint32_t block, ny_code code, ny_status *status) {
    if (code == NY_OK) return NY_OK;
    const ny_stream *stream = cursor->stream;
    return ny_segment_blame(cursor->segment, stream->pages[stream->places[block].page].extent.offset, status);
}

ny_code ny_cursor_filter(ny_cursor *cursor, uint32_t block, const ny_predicate *predicate,
                         uint64_t mask[NY_BLOCK_WORDS], ny_status *status) {
    ny_zone zone = ny_cursor_zone(cursor, block);
    ny_verdict verdict = ny_predicate_judge(predicate, cursor->stream->info.physical, &zone);
    if (verdict != NY_MATCHES_SOME) {
        uint32_t kept = verdict == NY_MATCHES_ALL ? ny_stream_block_rows(cursor->stream, block) : 0;
        ny_bitmap_fill(mask, kept, NY_BLOCK_ROWS - kept, false);
        return NY_OK;
    }
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    return blame_page(cursor, block, ny_decoder_filter(&cursor->decoder, encoded, predicate, mask, status), status);
}

ny_code ny_cursor_read(ny_cursor *cursor, uint32_t block, const uint16_t *offsets, uint32_t count,
                       bool allow_dictionary, ny_vector *out, ny_status *status) {
    if (count == 0) return NY_OK;
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    ny_code code =
        ny_decoder_read(&cursor->decoder, encoded, (ny_selection){offsets, count}, allow_dictionary, out, status);
    return blame_page(cursor, block, code, status);
}

ny_code ny_cursor_narrow(ny_cursor *cursor, uint32_t block, ny_value value, uint32_t *first, uint32_t *end,
                         ny_status *status) {
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    ny_span rows = {*first, *end};
    ny_code code = ny_decoder_narrow(&cursor->decoder, encoded, value, &rows, status);
    *first = rows.first;
    *end = rows.end;
    return blame_page(cursor, block, code, status);
}
