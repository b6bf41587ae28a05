#include "encoding/decoder.h"
#include "segment/reader.h"
#include "segment/stream.h"

static ny_code verify_page(ny_segment *segment, const ny_stream *stream, uint32_t page, ny_decoder *decoder,
                           ny_vector *cells, ny_status *status) {
    ny_block *blocks;
    size_t memory_bytes;
    ny_code code = ny_page_load(segment, stream, page, &blocks, &memory_bytes, status);
    for (size_t i = 0; code == NY_OK && i < stream->pages[page].block_count; i++) {
        ny_vector_clear(cells);
        if (ny_decoder_read(decoder, &blocks[i], (ny_selection){NULL, blocks[i].count}, true, cells, status) != NY_OK)
            code = ny_segment_blame(segment, stream->pages[page].extent.offset, status);
    }
    ny_decoder_forget_blocks(decoder);
    free(blocks);
    return code;
}

static ny_code verify_stream(ny_segment *segment, const ny_part *part, ny_status *status) {
    ny_stream *stream;
    ny_code code = ny_stream_load(segment, part, &stream, status);
    if (code != NY_OK) return code;
    ny_decoder decoder = {.codebook = &stream->codebook};
    ny_vector cells = {.physical = stream->info.physical};
    for (uint32_t page = 0; code == NY_OK && page < stream->page_count; page++)
        code = verify_page(segment, stream, page, &decoder, &cells, status);
    ny_vector_free(&cells);
    ny_decoder_free(&decoder);
    free(stream);
    return code;
}

static ny_code verify_bytes(ny_segment *segment, ny_extent extent, ny_status *status) {
    void *bytes = ny_alloc(extent.size_bytes);
    ny_code code = ny_segment_read(segment, extent, bytes, status);
    free(bytes);
    return code;
}

ny_code ny_segment_verify(ny_segment *segment, ny_status *status) {
    /* Opened anew, so that a file which was removed, replaced or extended does not hide behind an old descriptor. */
    ny_segment *fresh = ny_segment_open(segment->os, segment->cache, segment->path, segment->identity);
    ny_footer *footer;
    ny_code code = ny_footer_load(fresh, &footer, status);
    for (size_t i = 0; code == NY_OK && i < footer->part_count; i++) {
        const ny_part *part = &footer->parts[i];
        code = part->kind == NY_PART_STREAM ? verify_stream(fresh, part, status)
                                            : verify_bytes(fresh, part->extent, status);
    }
    free(footer);
    ny_segment_close(fresh);
    return code;
}
