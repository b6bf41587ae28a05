#include "segment/row.h"

#include <inttypes.h>

#include "encoding/decoder.h"
#include "segment/reader.h"
#include "segment/stream.h"

enum { STREAMS_AT_ONCE = 16 };

/* The way to a cell leads through its stream, its block's place, its page's entry, its block and its bytes. Each step
 * is taken for all streams before the next, and asks for what that will read. */
typedef struct {
    ny_cache_entry *stream_pin, *page_pin;
    const ny_stream *stream;
    ny_block_place place;
    const ny_block *block; /* NULL if its page is not cached. */
} way;

static ny_code pin_streams(ny_segment *segment, ny_footer *footer, uint32_t row_count, const ny_wanted_cell *cells,
                           way *ways, size_t count, ny_status *status) {
    for (size_t i = 0; i < count; i++) {
        ny_code code =
            ny_footer_pin_part(segment, footer, NY_PART_STREAM, cells[i].stream_id, &ways[i].stream_pin, status);
        if (code != NY_OK) return code;
        const ny_stream *stream = ways[i].stream = ways[i].stream_pin ? ways[i].stream_pin->contents : NULL;
        if (!stream || stream->info.physical != cells[i].out->physical || stream->info.row_count != row_count)
            return ny_fail(status, NY_CORRUPTION, "%s: stream %" PRIx64 " is missing, or of another type or length",
                           segment->path, cells[i].stream_id);
    }
    return NY_OK;
}

static void prefetch(way *ways, size_t count, uint32_t row) {
    for (way *at = ways; at < ways + count; at++) {
        at->place = at->stream->places[row / NY_BLOCK_ROWS];
        __builtin_prefetch(&at->stream->page_entries[at->place.page], 1);
    }
    for (way *at = ways; at < ways + count; at++) {
        const ny_block *blocks = ny_cache_pin(&at->stream->page_entries[at->place.page]);
        if (!blocks) continue;
        at->page_pin = &at->stream->page_entries[at->place.page];
        at->block = blocks + at->place.block_in_page;
        __builtin_prefetch(at->block);
        __builtin_prefetch((const uint8_t *)at->block + sizeof(ny_block) / 2);
        __builtin_prefetch((const uint8_t *)at->block + sizeof(ny_block) - 1);
    }
    ny_decoder decoder = {0};
    for (way *at = ways; at < ways + count; at++) {
        decoder.codebook = &at->stream->codebook;
        if (at->block) ny_decoder_prefetch(&decoder, at->block, row % NY_BLOCK_ROWS);
    }
    for (way *at = ways; at < ways + count; at++) {
        decoder.codebook = &at->stream->codebook;
        if (at->block) ny_decoder_prefetch_text(&decoder, at->block, row % NY_BLOCK_ROWS);
    }
}

static ny_code read_cell(ny_segment *segment, way *at, uint16_t offset, ny_decoder *decoder, ny_vector *out,
                         ny_status *status) {
    if (!at->block) {
        ny_code code = ny_page_pin(segment, at->stream_pin, at->place.page, &at->page_pin, status);
        if (code != NY_OK) return code;
        at->block = (const ny_block *)at->page_pin->contents + at->place.block_in_page;
    }
    decoder->codebook = &at->stream->codebook;
    ny_decoder_forget_blocks(decoder);
    if (ny_decoder_read(decoder, at->block, (ny_selection){&offset, 1}, false, out, status) == NY_OK) return NY_OK;
    return ny_segment_blame(segment, at->stream->pages[at->place.page].extent.offset, status);
}

ny_code ny_segment_read_row(ny_segment *segment, uint32_t row, uint32_t row_count, const ny_wanted_cell *cells,
                            size_t count, ny_status *status) {
    NY_ASSERT(row < row_count);
    ny_footer *footer = ny_footer_pin(segment, status);
    if (!footer) return status->code;
    ny_decoder decoder = {0};
    ny_code code = NY_OK;
    for (size_t first = 0; first < count && code == NY_OK; first += STREAMS_AT_ONCE) {
        way ways[STREAMS_AT_ONCE] = {0};
        size_t some = NY_MIN(count - first, STREAMS_AT_ONCE);
        code = pin_streams(segment, footer, row_count, cells + first, ways, some, status);
        if (code == NY_OK) prefetch(ways, some, row);
        for (size_t i = 0; i < some; i++) {
            if (code == NY_OK)
                code = read_cell(segment, &ways[i], row % NY_BLOCK_ROWS, &decoder, cells[first + i].out, status);
            ny_cache_unpin(ways[i].page_pin);
            ny_cache_unpin(ways[i].stream_pin);
        }
    }
    ny_decoder_free(&decoder);
    ny_cache_unpin(&segment->footer);
    return code;
}
