#include "segment/scrub.h"

#include "segment/reader.h"
#include "segment/stream.h"

typedef struct {
    ny_segment *segment;
    ny_segment_place *place;
    uint64_t cost_bytes, bytes_max;
    ny_buffer bytes;
} scrub;

static ny_code check_extent(scrub *step, ny_extent extent, ny_status *status) {
    step->cost_bytes += NY_MAX(extent.size_bytes, NY_SEEK_BYTES);
    return ny_segment_read(step->segment, extent, ny_buffer_reserve(&step->bytes, extent.size_bytes), status);
}

/* Leaves the page at 0 once it is through. Every call gets further by at least a page. */
static ny_code check_stream(scrub *step, const ny_part *part, ny_status *status) {
    ny_stream *stream;
    uint32_t *page = &step->place->page;
    step->cost_bytes += NY_MAX(part->extent.size_bytes, NY_SEEK_BYTES);
    ny_code code = ny_stream_load(step->segment, part, &stream, status);
    while (code == NY_OK && *page < stream->page_count) {
        code = check_extent(step, stream->pages[(*page)++].extent, status);
        if (step->cost_bytes >= step->bytes_max) break;
    }
    if (code != NY_OK || *page >= stream->page_count) *page = 0;
    free(stream);
    return code;
}

static ny_code check_parts(scrub *step, const ny_footer *footer, ny_status *status) {
    ny_segment_place *place = step->place;
    ny_code code = NY_OK;
    while (code == NY_OK && place->part < footer->part_count) {
        const ny_part *part = &footer->parts[place->part];
        code =
            part->kind == NY_PART_STREAM ? check_stream(step, part, status) : check_extent(step, part->extent, status);
        place->part += place->page == 0;
        if (step->cost_bytes >= step->bytes_max) break;
    }
    return code;
}

ny_code ny_segment_scrub(ny_segment *segment, ny_segment_place *place, uint64_t bytes_max, uint64_t *cost_bytes,
                         ny_status *status) {
    scrub step = {ny_segment_open(segment->os, segment->cache, segment->path, segment->identity), place, NY_SEEK_BYTES,
                  bytes_max, .bytes = {0}};
    step.segment->is_uncached = true;
    ny_footer *footer;
    ny_code code = ny_footer_load(step.segment, &footer, status);
    if (code == NY_OK) code = check_parts(&step, footer, status);
    place->is_at_end = !footer || place->part >= footer->part_count;
    if (code != NY_OK) segment->failed_offset = step.segment->failed_offset;
    *cost_bytes += step.cost_bytes;
    free(footer);
    ny_buffer_free(&step.bytes);
    ny_segment_close(step.segment);
    return code;
}

/* A stream's pages lie just before its index. */
static const ny_part *find_part(const ny_footer *footer, uint64_t offset) {
    const ny_part *found = NULL;
    for (const ny_part *part = footer->parts; part < footer->parts + footer->part_count; part++)
        if (part->extent.offset >= offset && (!found || part->extent.offset < found->extent.offset)) found = part;
    return found;
}

static void find_rows(ny_segment *segment, const ny_part *part, uint64_t offset, ny_segment_loss *loss) {
    ny_status ignored;
    ny_stream *stream;
    if (ny_stream_load(segment, part, &stream, &ignored) != NY_OK) return;
    for (const ny_page_record *page = stream->pages; page < stream->pages + stream->page_count; page++) {
        if (page->extent.offset != offset) continue;
        loss->first_row = page->first_block * NY_BLOCK_ROWS;
        loss->row_count = NY_MIN(page->block_count * NY_BLOCK_ROWS, stream->info.row_count - loss->first_row);
    }
    free(stream);
}

ny_segment_loss ny_segment_find_loss(ny_segment *segment) {
    ny_segment_loss loss = {.kind = NY_LOST_FILE};
    uint64_t offset = segment->failed_offset;
    ny_status ignored;
    ny_footer *footer;
    ny_segment *fresh = ny_segment_open(segment->os, segment->cache, segment->path, segment->identity);
    const ny_part *part = ny_footer_load(fresh, &footer, &ignored) == NY_OK ? find_part(footer, offset) : NULL;
    if (part)
        loss = (ny_segment_loss){part->kind == NY_PART_STREAM ? NY_LOST_STREAM : NY_LOST_BLOB, .stream = part->id};
    if (part && part->kind == NY_PART_STREAM) find_rows(fresh, part, offset, &loss);
    free(footer);
    ny_segment_close(fresh);
    return loss;
}
