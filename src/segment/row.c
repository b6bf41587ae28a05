#include "segment/row.h"

#include <inttypes.h>

#include "encoding/cell.h"
#include "encoding/decoder.h"
#include "segment/reader.h"
#include "segment/stream.h"

/* The way to a cell leads through its stream, its block's place, its page's entry, its block and its bytes. Each step
 * is taken for all streams before the next, and asks for what that will read. */
typedef struct {
    const ny_stream *stream; /* NULL if it is not cached, or is amiss. */
    ny_block_place place;
    const ny_block *block; /* NULL if there is no stream, or its page is not cached. */
} way;

/* These two run during a glance. */
static void find_streams(ny_segment *segment, uint32_t row_count, const uint64_t *ids, size_t count, way *ways) {
    ny_footer *footer = ny_cache_glance_at(&segment->footer);
    for (size_t i = 0; i < count; i++) {
        ny_cache_entry *entry = footer ? ny_footer_find(footer, NY_PART_STREAM, ids[i]) : NULL;
        const ny_stream *stream = entry ? ny_cache_glance_at(entry) : NULL;
        ways[i] = (way){.stream = stream && stream->info.row_count == row_count ? stream : NULL};
    }
}

static void find_blocks(way *ways, size_t count, uint32_t block) {
    for (way *at = ways; at < ways + count; at++) {
        if (!at->stream) continue;
        at->place = at->stream->places[block];
        __builtin_prefetch(&at->stream->page_entries[at->place.page]);
    }
    for (way *at = ways; at < ways + count; at++) {
        const ny_block *blocks = at->stream ? ny_cache_glance_at(&at->stream->page_entries[at->place.page]) : NULL;
        if (!blocks) continue;
        at->block = blocks + at->place.block_in_page;
        __builtin_prefetch(at->block);
        __builtin_prefetch((const uint8_t *)at->block + sizeof(ny_block) / 2);
        __builtin_prefetch((const uint8_t *)at->block + sizeof(ny_block) - 1);
    }
}

/* Inflating is no brief matter, and may fail. */
static bool is_at_hand(const way *at, ny_physical physical) {
    return at->block && at->stream->info.physical == physical && !ny_strings_is_deflated(at->block);
}

bool ny_segment_narrow_cached(ny_segment *segment, const ny_row_search *search, uint32_t *first, uint32_t *end) {
    NY_ASSERT(search->cell_count <= NY_STREAMS_AT_ONCE && search->block < ny_block_count(search->row_count));
    uint64_t ids[2 * NY_STREAMS_AT_ONCE];
    way ways[NY_COUNT(ids)];
    size_t count = 0;
    for (size_t i = 0; i < search->cell_count; i++) ids[count++] = search->cells[i].stream_id;
    for (size_t i = 0; i < search->next_count && count < NY_COUNT(ids); i++) ids[count++] = search->next_stream_ids[i];
    ny_decoder decoder = {0};
    ny_span rows = {*first, *end};
    bool is_done = true;
    ny_cache_begin_glance(segment->cache);
    find_streams(segment, search->row_count, ids, count, ways);
    find_blocks(ways, count, search->block);
    /* A cell seldom lies far from the likely row's, so its bytes can be on their way during the search. */
    for (size_t i = 0; i < count; i++) {
        if (!ways[i].block) continue;
        decoder.codebook = &ways[i].stream->codebook;
        if (i == 0) ny_decoder_prefetch_search(&decoder, ways[i].block, rows, search->likely);
        else ny_cell_prefetch(ways[i].block, decoder.codebook, search->likely);
    }
    for (size_t i = 0; i < search->cell_count && is_done && rows.first < rows.end; i++) {
        ny_status ignored;
        is_done = is_at_hand(&ways[i], search->cells[i].physical);
        if (!is_done) break;
        decoder.codebook = &ways[i].stream->codebook;
        is_done = ny_decoder_narrow_near(&decoder, ways[i].block, search->cells[i].value, search->likely, &rows,
                                         &ignored) == NY_OK;
        if (decoder.scratch.capacity) ny_vector_free(&decoder.scratch); /* The next stream may be of another form. */
    }
    ny_cache_end_glance(segment->cache);
    if (is_done) *first = rows.first;
    if (is_done) *end = rows.end;
    return is_done;
}

void ny_segment_prefetch_rows(ny_segment *segment, uint32_t first, uint32_t end, uint32_t row_count,
                              const uint64_t *stream_ids, size_t count) {
    NY_ASSERT(first < end && end <= row_count && count <= NY_STREAMS_AT_ONCE);
    way ways[NY_STREAMS_AT_ONCE];
    uint32_t low = first % NY_BLOCK_ROWS, high = NY_MIN(low + (end - first), NY_BLOCK_ROWS) - 1;
    ny_cache_begin_glance(segment->cache);
    find_streams(segment, row_count, stream_ids, count, ways);
    find_blocks(ways, count, first / NY_BLOCK_ROWS);
    for (const way *at = ways; at < ways + count; at++)
        if (at->block) ny_cell_prefetch(at->block, &at->stream->codebook, low);
    for (const way *at = ways; at < ways + count; at++) {
        if (!at->block || at->stream->info.physical != NY_BYTES) continue;
        ny_cell_prefetch_text(at->block, low);
        ny_cell_prefetch_text(at->block, high);
    }
    ny_cache_end_glance(segment->cache);
}

/* Returns how many of the first cells were at hand. */
static size_t read_cached(ny_segment *segment, uint32_t row, uint32_t row_count, const uint64_t *ids,
                          ny_vector *const *outs, size_t count) {
    way ways[NY_STREAMS_AT_ONCE];
    uint32_t offset = row % NY_BLOCK_ROWS;
    ny_cache_begin_glance(segment->cache);
    find_streams(segment, row_count, ids, count, ways);
    find_blocks(ways, count, row / NY_BLOCK_ROWS);
    size_t ready = 0;
    for (; ready < count && is_at_hand(&ways[ready], outs[ready]->physical); ready++)
        ny_cell_prefetch(ways[ready].block, &ways[ready].stream->codebook, offset);
    for (size_t i = 0; i < ready; i++)
        if (outs[i]->physical == NY_BYTES) ny_cell_prefetch_text(ways[i].block, offset);
    for (size_t i = 0; i < ready; i++) ny_cell_read(ways[i].block, &ways[i].stream->codebook, offset, outs[i]);
    ny_cache_end_glance(segment->cache);
    return ready;
}

static ny_code read_by_cursor(ny_segment *segment, uint32_t row, uint32_t row_count, uint64_t id, ny_vector *out,
                              ny_status *status) {
    ny_cursor *cursor = NULL;
    ny_code code = ny_cursor_open(segment, id, &cursor, status);
    if (code != NY_OK) return code;
    if (cursor && ny_cursor_info(cursor)->physical == out->physical && ny_cursor_info(cursor)->row_count == row_count)
        code = ny_cursor_read(cursor, row / NY_BLOCK_ROWS, &(uint16_t){row % NY_BLOCK_ROWS}, 1, false, out, status);
    else
        code = ny_fail(status, NY_CORRUPTION, "%s: stream %" PRIx64 " is missing, or of another type or length",
                       segment->path, id);
    ny_cursor_close(cursor);
    return code;
}

ny_code ny_segment_read_row(ny_segment *segment, uint32_t row, uint32_t row_count, const uint64_t *stream_ids,
                            ny_vector *const *outs, size_t count, ny_status *status) {
    NY_ASSERT(row < row_count);
    ny_code code = NY_OK;
    for (size_t at = 0; at < count && code == NY_OK;) {
        size_t end = NY_MIN(count, at + NY_STREAMS_AT_ONCE);
        at += read_cached(segment, row, row_count, stream_ids + at, outs + at, end - at);
        if (at == end) continue;
        code = read_by_cursor(segment, row, row_count, stream_ids[at], outs[at], status);
        at++;
    }
    return code;
}
