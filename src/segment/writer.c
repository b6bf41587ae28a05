#include "base/envelope.h"
#include "base/hash.h"
#include "encoding/encoder.h"
#include "segment/format.h"
#include "segment/segment.h"

enum {
    PAGE_BYTES = 24 * 1024,         /* A page ends with the block that takes it past this. */
    SEARCHED_PAGE_BYTES = 4 * 1024, /* In a large table, most searches read a page for one key. */
    WRITE_BYTES = 512 * 1024,
};

struct ny_segment_writer {
    ny_file *file;
    uint64_t written_bytes;
    ny_buffer pending; /* Follows what is written, and starts at a multiple of 8, as encoders need. */
    NY_ARRAY(ny_part) parts;
};

/* The sections of an index while its stream is written. */
typedef struct {
    ny_index_header header;
    ny_buffer pages, zones, text_bytes;
    ny_zone zone;
} index_draft;

ny_code ny_segment_writer_create(ny_os *os, const char *path, ny_segment_writer **out, ny_status *status) {
    *out = NULL;
    ny_file *file;
    ny_code code = ny_file_open(os, path, NY_FILE_CREATE, &file, status);
    if (code != NY_OK) return code;
    *out = NY_NEW(ny_segment_writer);
    (*out)->file = file;
    return NY_OK;
}

void ny_segment_writer_free(ny_segment_writer *writer) {
    if (!writer) return;
    ny_file_close(writer->file);
    ny_buffer_free(&writer->pending);
    free(writer->parts.items);
    free(writer);
}

static ny_code write_pending(ny_segment_writer *writer, size_t size_min, ny_status *status) {
    if (writer->pending.size < size_min) return NY_OK;
    ny_code code = ny_file_write(writer->file, writer->written_bytes, ny_buffer_slice(&writer->pending), status);
    writer->written_bytes += writer->pending.size;
    writer->pending.size = 0;
    return code;
}

/* Describes the pending bytes from `start` on. */
static ny_extent seal(ny_segment_writer *writer, size_t start) {
    ny_slice bytes = {ny_buffer_reserve(&writer->pending, 0), writer->pending.size - start};
    bytes.data -= bytes.size;
    uint64_t offset = writer->written_bytes + start;
    return (ny_extent){offset, bytes.size, ny_checksum(bytes, offset)};
}

static void note_block(index_draft *index, ny_physical physical, const ny_block_summary *block) {
    ny_zone_put(physical, &block->zone, &index->zones);
    if (physical == NY_BYTES) ny_put_u32(&index->text_bytes, block->text_bytes);
    index->header.longest_cell = NY_MAX(index->header.longest_cell, block->longest_cell);
    ny_zone *all = &index->zone;
    all->has_nulls |= block->zone.has_nulls;
    if (!block->zone.has_values) return;
    if (!all->has_values || ny_value_compare(physical, block->zone.min, all->min) < 0) all->min = block->zone.min;
    if (!all->has_values || ny_value_compare(physical, block->zone.max, all->max) > 0) all->max = block->zone.max;
    all->has_values = true;
}

static ny_code put_pages(ny_segment_writer *writer, ny_encoder *encoder, size_t page_bytes, index_draft *index,
                         ny_status *status) {
    uint32_t block_count = ny_block_count(index->header.row_count);
    for (uint32_t block = 0; block < block_count; index->header.page_count++) {
        size_t start = writer->pending.size;
        ny_page_record page = {.first_block = block};
        while (block < block_count && page.block_count < NY_PAGE_BLOCKS_MAX &&
               writer->pending.size - start < page_bytes) {
            ny_block_summary summary = ny_encoder_put_block(encoder, block++, &writer->pending);
            note_block(index, (ny_physical)index->header.physical, &summary);
            page.block_count++;
        }
        page.extent = seal(writer, start);
        ny_put_bytes(&index->pages, &page, sizeof page);
        ny_code code = write_pending(writer, WRITE_BYTES, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static void put_index(ny_segment_writer *writer, uint64_t id, const ny_encoder *encoder, index_draft *index) {
    ny_buffer *out = &writer->pending;
    size_t start = out->size;
    ny_zone_put((ny_physical)index->header.physical, &index->zone, &index->zones);
    ny_put_bytes(out, &index->header, sizeof index->header);
    const ny_buffer *sections[] = {&index->pages, &index->zones, &index->text_bytes};
    for (size_t i = 0; i < NY_COUNT(sections); i++) {
        ny_put_bytes(out, sections[i]->data, sections[i]->size);
        ny_put_padding(out, 8);
    }
    ny_encoder_put_codebook(encoder, out);
    ny_part part = {NY_PART_STREAM, id, seal(writer, start)};
    NY_PUSH(writer->parts, part);
}

static bool blocks_fit(const ny_vector *values) {
    const uint32_t *offsets = values->values;
    for (size_t row = 0; values->physical == NY_BYTES && row < values->count; row += NY_BLOCK_ROWS)
        if (offsets[NY_MIN(row + NY_BLOCK_ROWS, values->count)] - offsets[row] > NY_BLOCK_TEXT_BYTES_MAX) return false;
    return true;
}

ny_code ny_segment_writer_add_stream(ny_segment_writer *writer, uint64_t id, const ny_vector *values,
                                     ny_stream_hints hints, ny_status *status) {
    if (!blocks_fit(values))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%d neighbouring cells of one column hold more than 1 GiB",
                       NY_BLOCK_ROWS);
    ny_encoder *encoder = ny_encoder_create(values, hints);
    index_draft index = {.header = {.physical = values->physical,
                                    .row_count = values->count,
                                    .distinct_estimate = ny_encoder_distinct_estimate(encoder)}};
    ny_code code = put_pages(writer, encoder, hints.searched ? SEARCHED_PAGE_BYTES : PAGE_BYTES, &index, status);
    if (code == NY_OK) put_index(writer, id, encoder, &index);
    ny_buffer_free(&index.pages);
    ny_buffer_free(&index.zones);
    ny_buffer_free(&index.text_bytes);
    ny_encoder_free(encoder);
    return code;
}

ny_code ny_segment_writer_add_blob(ny_segment_writer *writer, uint64_t id, ny_slice bytes, ny_status *status) {
    size_t start = writer->pending.size;
    ny_put_bytes(&writer->pending, bytes.data, bytes.size);
    ny_part part = {NY_PART_BLOB, id, seal(writer, start)};
    NY_PUSH(writer->parts, part);
    /* Padding would lie under no checksum, so a blob of an odd size ends the pending bytes instead. */
    return write_pending(writer, bytes.size % 8 ? 0 : WRITE_BYTES, status);
}

ny_code ny_segment_writer_finish(ny_segment_writer *writer, ny_segment_identity *identity, ny_status *status) {
    if (writer->parts.count >> NY_PART_BITS)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a segment cannot hold %zu streams and blobs", writer->parts.count);
    NY_RESERVE(writer->parts, writer->parts.count);
    ny_part *parts = writer->parts.items;
    qsort(parts, writer->parts.count, sizeof *parts, ny_part_compare);
    for (size_t i = 1; i < writer->parts.count; i++) NY_ASSERT(ny_part_compare(&parts[i - 1], &parts[i]) != 0);
    ny_buffer footer = {0};
    ny_envelope_begin(&footer, NY_SEGMENT_MAGIC, NY_SEGMENT_VERSION);
    ny_put_bytes(&footer, parts, writer->parts.count * sizeof *parts);
    ny_envelope_end(&footer);

    size_t start = writer->pending.size;
    ny_put_bytes(&writer->pending, footer.data, footer.size);
    ny_put_u64(&writer->pending, footer.size);
    ny_buffer_free(&footer);
    ny_extent tail = seal(writer, start);
    *identity = (ny_segment_identity){tail.offset + tail.size_bytes, tail.checksum};
    ny_code code = write_pending(writer, 0, status);
    return code == NY_OK ? ny_file_sync(writer->file, status) : code;
}
