#include "encoding/strings.h"

#include <lz4.h>
#include <zstd.h>

enum { SHORT_COPY_BYTES = 32 };

bool ny_strings_parse(ny_reader *reader, const ny_codebook *codebook, ny_block *block) {
    block->ends = ny_plane_parse(reader, block->count);
    block->signpost_count = ny_read_u32(reader);
    block->prefix_bytes = ny_read_u32(reader);
    block->signposts = ny_read_padded(reader, block->signpost_count * sizeof(uint64_t) + block->prefix_bytes);
    if (block->signpost_count > NY_BLOCK_ROWS / NY_SIGNPOST_ROWS) return false;
    block->text_bytes = ny_read_u32(reader);
    block->data_bytes = ny_read_u32(reader);
    block->data = ny_read_padded(reader, block->data_bytes);
    if (reader->failed || block->text_bytes > NY_BLOCK_TEXT_BYTES_MAX || block->data_bytes > block->text_bytes)
        return false;

    uint32_t ends[NY_BLOCK_ROWS], descents = 0;
    ny_plane_read(&block->ends, (ny_selection){NULL, block->count}, ends);
    for (size_t i = 1; i < block->count; i++) descents += ends[i] < ends[i - 1];
    uint32_t last = ends[block->count - 1];
    if (descents || last != (ny_strings_is_deflated(block) ? block->text_bytes : block->data_bytes)) return false;
    if (block->encoding == NY_BLOCK_FSST)
        return codebook->kind == NY_CODEBOOK_SYMBOLS &&
               ny_fsst_measure(codebook->symbols, block->data, ends, block->count) == block->text_bytes;
    return ny_strings_is_deflated(block) || (block->encoding == NY_BLOCK_PLAIN && last == block->text_bytes);
}

static bool inflate_piece(ny_inflater *inflater, ny_slice stored, uint8_t *text, size_t size) {
    if (stored.size == 0 || stored.size > size) return false;
    if (stored.size == size) {
        memcpy(text, stored.data, size);
        return true;
    }
    if (inflater->block->encoding == NY_BLOCK_LZ4)
        return LZ4_decompress_safe((const char *)stored.data, (char *)text, (int)stored.size, (int)size) == (int)size;
    if (!inflater->zstd) inflater->zstd = ZSTD_createDCtx();
    NY_ASSERT(inflater->zstd);
    return ZSTD_decompressDCtx(inflater->zstd, text, size, stored.data, stored.size) == size;
}

bool ny_strings_inflate(ny_inflater *inflater, const ny_block *block, ny_selection rows, ny_block *plain) {
    if (inflater->block != block) {
        size_t piece_count = block->text_bytes / NY_DEFLATED_PIECE_BYTES + 1;
        /* A false size must not take memory that the input could never fill. */
        if (piece_count > block->data_bytes / sizeof(uint32_t)) return false;
        inflater->block = block;
        memset(ny_buffer_reserve(&inflater->is_piece_done, piece_count), false, piece_count);
        (void)ny_buffer_reserve(&inflater->text, (size_t)block->text_bytes + SHORT_COPY_BYTES);
    }
    uint32_t first_row = ny_selection_row(rows, 0);
    size_t start = first_row ? ny_plane_get(&block->ends, first_row - 1) : 0;
    size_t end = ny_plane_get(&block->ends, ny_selection_row(rows, rows.count - 1));
    ny_reader pieces = {.rest = {block->data, block->data_bytes}};
    for (size_t at = 0; at < end; at += NY_DEFLATED_PIECE_BYTES) {
        ny_slice stored = ny_read_sized(&pieces);
        size_t size = NY_MIN(block->text_bytes - at, NY_DEFLATED_PIECE_BYTES);
        uint8_t *is_done = &inflater->is_piece_done.data[at / NY_DEFLATED_PIECE_BYTES];
        if (*is_done || at + size <= start) continue;
        if (!inflate_piece(inflater, stored, inflater->text.data + at, size)) return false;
        *is_done = true;
    }
    *plain = *block;
    plain->encoding = NY_BLOCK_PLAIN;
    plain->data = inflater->text.data;
    return true;
}

void ny_inflater_free(ny_inflater *inflater) {
    ny_buffer_free(&inflater->text);
    ny_buffer_free(&inflater->is_piece_done);
    if (inflater->zstd) ZSTD_freeDCtx(inflater->zstd);
}

/* No less than `stored_bytes` of the block decode to. */
static size_t room_for(const ny_block *block, size_t stored_bytes) {
    return block->encoding == NY_BLOCK_FSST ? NY_MIN(stored_bytes * NY_FSST_SYMBOL_BYTES, block->text_bytes)
                                            : stored_bytes;
}

static void read_leading(const ny_block *block, const ny_codebook *codebook, uint32_t count, ny_vector *out) {
    uint32_t ends[NY_BLOCK_ROWS];
    ny_plane_read(&block->ends, (ny_selection){NULL, count}, ends);
    ny_vector_reserve(out, count, room_for(block, ends[count - 1]));
    uint32_t *offsets = (uint32_t *)out->values + out->count, start = offsets[0];
    if (block->encoding == NY_BLOCK_FSST) {
        ny_kernels()->decode_symbols(codebook->symbols, block->data, ends, count, out->bytes, offsets);
        return;
    }
    memcpy(out->bytes + start, block->data, ends[count - 1]);
    for (size_t i = 0; i < count; i++) offsets[i + 1] = start + ends[i];
}

/* Finds where the stored bytes of each row start and end, and returns their total size. */
static size_t locate(const ny_plane *plane, ny_selection rows, uint32_t *starts, uint32_t *ends) {
    uint32_t all[NY_BLOCK_ROWS + 1];
    size_t total = 0;
    bool fetches = rows.count <= 8;
    all[0] = 0;
    if (!fetches) ny_plane_read(plane, (ny_selection){NULL, plane->count}, all + 1);
    for (size_t i = 0; i < rows.count; i++) {
        uint32_t row = rows.offsets[i];
        starts[i] = fetches && row ? ny_plane_get(plane, row - 1) : all[row];
        ends[i] = fetches ? ny_plane_get(plane, row) : all[row + 1];
        total += ends[i] - starts[i];
    }
    return total;
}

static inline void copy_with_overrun(uint8_t *to, const uint8_t *from, size_t size) {
    if (size <= SHORT_COPY_BYTES) memcpy(to, from, SHORT_COPY_BYTES);
    else memcpy(to, from, size);
}

/* Gathers the codes of short strings first, to decode them in one sweep. */
static void read_symbols(const ny_block *block, ny_symbol_table table, const uint32_t *starts, uint32_t *ends,
                         uint32_t count, uint8_t *text, uint32_t *offsets) {
    enum { GATHERED_BYTES_MAX = 4096 };
    uint8_t gathered[GATHERED_BYTES_MAX + SHORT_COPY_BYTES];
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        for (uint32_t size = 0; end < count && size + ends[end] - starts[end] <= GATHERED_BYTES_MAX; end++) {
            copy_with_overrun(gathered + size, block->data + starts[end], ends[end] - starts[end]);
            ends[end] = size += ends[end] - starts[end];
        }
        const uint8_t *codes = gathered;
        if (end == first) {
            codes = block->data + starts[first];
            ends[end++] -= starts[first];
        }
        ny_kernels()->decode_symbols(table, codes, ends + first, end - first, text, offsets + first);
    }
}

void ny_strings_read(const ny_block *block, const ny_codebook *codebook, ny_selection rows, ny_vector *out) {
    if (!rows.offsets) {
        read_leading(block, codebook, rows.count, out);
        return;
    }
    uint32_t starts[NY_BLOCK_ROWS], ends[NY_BLOCK_ROWS];
    ny_vector_reserve(out, rows.count, room_for(block, locate(&block->ends, rows, starts, ends)));
    uint32_t *offsets = (uint32_t *)out->values + out->count, end = offsets[0];
    uint8_t *text = out->bytes;
    if (block->encoding == NY_BLOCK_FSST) {
        read_symbols(block, codebook->symbols, starts, ends, rows.count, text, offsets);
        return;
    }
    for (size_t i = 0; i < rows.count; i++) {
        copy_with_overrun(text + end, block->data + starts[i], ends[i] - starts[i]);
        offsets[i + 1] = end += ends[i] - starts[i];
    }
}
