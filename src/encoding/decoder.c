#include "encoding/decoder.h"

#include "encoding/alp.h"
#include "encoding/strings.h"

void ny_decoder_free(ny_decoder *decoder) {
    for (size_t i = 0; i < NY_COUNT(decoder->tests); i++) free(decoder->tests[i].set);
    ny_vector_free(&decoder->scratch);
    ny_inflater_free(&decoder->inflater);
}

#define GATHER(width, cells, indexes, count, out)                                                                      \
    switch (width) {                                                                                                   \
    case 1: GATHER_AS(uint8_t, cells, indexes, count, out) break;                                                      \
    case 2: GATHER_AS(uint16_t, cells, indexes, count, out) break;                                                     \
    case 4: GATHER_AS(uint32_t, cells, indexes, count, out) break;                                                     \
    case 8: GATHER_AS(uint64_t, cells, indexes, count, out) break;                                                     \
    default: GATHER_AS(ny_uint128, cells, indexes, count, out)                                                         \
    }
#define GATHER_AS(type, cells, indexes, count, out)                                                                    \
    for (size_t i = 0; i < (count); i++) ((type *)(out))[i] = ((const type *)(cells))[(indexes)[i]];

static void read_plain(const ny_block *block, size_t width, ny_selection rows, void *cells) {
    const uint8_t *stored = block->data;
    if (rows.offsets) {
        GATHER(width, stored, rows.offsets, rows.count, cells)
    } else {
        memcpy(cells, stored, rows.count * width);
    }
}

static void read_coded_numbers(const ny_block *block, const ny_vector *entries, ny_selection rows, void *cells) {
    uint32_t codes[NY_BLOCK_ROWS];
    const void *numbers = entries->values;
    ny_plane_read(&block->codes, rows, codes);
    GATHER(ny_physical_width(entries->physical), numbers, codes, rows.count, cells)
}

static void read_numbers(const ny_block *block, const ny_codebook *codebook, ny_selection rows, ny_vector *out) {
    size_t width = ny_physical_width(codebook->physical);
    ny_vector_reserve(out, rows.count, 0);
    void *cells = (uint8_t *)out->values + out->count * width;
    switch (block->encoding) {
    case NY_BLOCK_PLAIN: read_plain(block, width, rows, cells); break;
    case NY_BLOCK_DICTIONARY: read_coded_numbers(block, &codebook->dictionary.entries, rows, cells); break;
    case NY_BLOCK_ALP: ny_alp_read(block, codebook->physical, rows, cells); break;
    default: ny_frame_read(&block->frame, rows, width, cells);
    }
}

/* Copies `width` bytes for each entry, whatever its size. The places of four are looked up before any is written, since
 * a load may have to wait for the addresses of the stores before it. */
static inline __attribute__((always_inline)) void copy_short_entries(const ny_vector *entries, const uint32_t *codes,
                                                                     size_t count, size_t width,
                                                                     const uint32_t *offsets, uint8_t *text) {
    const uint32_t *starts = entries->values;
    const uint8_t *bytes = entries->bytes;
    size_t at = 0;
    for (; at + 4 <= count; at += 4) {
        size_t from[4], to[4];
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            from[i] = starts[codes[at + i]];
            to[i] = offsets[at + i];
        }
        __builtin_prefetch(text + to[0] + 2048, 1);
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) memcpy(text + to[i], bytes + from[i], width);
    }
    for (; at < count; at++) memcpy(text + offsets[at], bytes + starts[codes[at]], width);
}

static void read_coded_bytes(const uint8_t *restrict bytes, const uint32_t *codes, uint32_t count, ny_vector *out) {
    ny_vector_reserve(out, count, count);
    uint32_t *offsets = (uint32_t *)out->values + out->count, start = offsets[0];
    uint8_t *restrict text = out->bytes + start;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) text[i] = bytes[codes[i]];
    for (size_t i = 1; i <= count; i++) offsets[i] = start + (uint32_t)i;
}

static void read_coded_strings(const ny_block *block, const ny_codebook *codebook, ny_selection rows, ny_vector *out) {
    const ny_vector *entries = &codebook->dictionary.entries;
    const uint32_t *starts = entries->values;
    uint32_t codes[NY_BLOCK_ROWS], longest = codebook->entry_bytes_max;
    ny_plane_read(&block->codes, rows, codes);
    if (longest == 1 && starts[entries->count] == entries->count) {
        read_coded_bytes(entries->bytes, codes, rows.count, out);
        return;
    }
    ny_vector_reserve(out, rows.count, 0);
    uint32_t *offsets = (uint32_t *)out->values + out->count;
    ny_kernels()->sum_sizes(entries, codes, rows.count, offsets);
    /* The offsets have their room, and stay where they are. */
    ny_vector_reserve(out, rows.count, offsets[rows.count] - offsets[0]);
    if (longest <= 8) copy_short_entries(entries, codes, rows.count, 8, offsets, out->bytes);
    else if (longest <= 16) copy_short_entries(entries, codes, rows.count, 16, offsets, out->bytes);
    else if (longest <= 32) copy_short_entries(entries, codes, rows.count, 32, offsets, out->bytes);
    else
        for (size_t i = 0; i < rows.count; i++)
            memcpy(out->bytes + offsets[i], entries->bytes + starts[codes[i]], offsets[i + 1] - offsets[i]);
}

static ny_code read_strings(ny_decoder *decoder, const ny_block *block, ny_selection rows, bool allow_dictionary,
                            ny_vector *out, ny_status *status) {
    const ny_codebook *codebook = decoder->codebook;
    bool is_coded = block->encoding == NY_BLOCK_DICTIONARY;
    if (is_coded && allow_dictionary && (out->count == 0 || out->dictionary == &codebook->dictionary)) {
        out->dictionary = &codebook->dictionary;
        ny_vector_reserve(out, rows.count, 0);
        ny_plane_read(&block->codes, rows, (uint32_t *)out->values + out->count);
        return NY_OK;
    }
    if (out->dictionary) ny_vector_flatten(out);
    ny_block inflated;
    if (ny_strings_is_deflated(block)) {
        if (!ny_strings_inflate(&decoder->inflater, block, rows, &inflated))
            return ny_fail(status, NY_CORRUPTION, "damaged: malformed compressed strings");
        block = &inflated;
    }
    if (is_coded) read_coded_strings(block, codebook, rows, out);
    else ny_strings_read(block, codebook, rows, out);
    return NY_OK;
}

/* The bits of up to 64 rows, from the one at `at` in the selection. */
static uint64_t selected_bits(const uint64_t *bitmap, ny_selection rows, size_t at) {
    if (!rows.offsets) return bitmap[at / 64];
    uint64_t bits = 0;
    for (size_t i = NY_MIN(rows.count, at + 64); i > at; i--) bits = bits << 1 | ny_bit(bitmap, rows.offsets[i - 1]);
    return bits;
}

static void read_validity(const ny_block *block, ny_selection rows, ny_vector *out) {
    if (!block->validity) {
        if (out->has_nulls) ny_bitmap_fill(out->validity, out->count, rows.count, true);
        return;
    }
    uint64_t *words = ny_vector_track_nulls(out) + out->count / 64;
    unsigned shift = out->count % 64;
    for (size_t at = 0; at < rows.count; at += 64, words++) {
        uint64_t bits = selected_bits(block->validity, rows, at);
        words[0] = (shift ? words[0] & (UINT64_MAX >> (64 - shift)) : 0) | bits << shift;
        if (shift && rows.count - at > 64 - shift) words[1] = bits >> (64 - shift);
    }
}

ny_code ny_decoder_read(ny_decoder *decoder, const ny_block *block, ny_selection rows, bool allow_dictionary,
                        ny_vector *out, ny_status *status) {
    NY_ASSERT(out->physical == decoder->codebook->physical && rows.count <= block->count);
    if (rows.count == 0) return NY_OK;
    if (rows.count == block->count) rows.offsets = NULL;
    if (out->physical == NY_BYTES) {
        ny_code code = read_strings(decoder, block, rows, allow_dictionary, out, status);
        if (code != NY_OK) return code;
    } else {
        read_numbers(block, decoder->codebook, rows, out);
    }
    read_validity(block, rows, out);
    out->count += rows.count;
    return NY_OK;
}
