#include "encoding/cell.h"

#include "encoding/alp.h"

void ny_cell_prefetch(const ny_block *block, const ny_codebook *codebook, uint32_t row) {
    if (block->validity) __builtin_prefetch(block->validity + row / 64);
    if (block->encoding == NY_BLOCK_DICTIONARY) {
        ny_plane_prefetch(&block->codes, row);
    } else if (codebook->physical == NY_BYTES) {
        ny_plane_prefetch(&block->ends, row);
    } else if (block->encoding == NY_BLOCK_PLAIN) {
        __builtin_prefetch(block->data + row * ny_physical_width(codebook->physical));
    } else {
        ny_plane_prefetch(&block->frame.low, row);
        if (!ny_frame_is_narrow(&block->frame)) ny_plane_prefetch(&block->frame.high, row);
    }
}

static uint32_t start_of_text(const ny_block *block, uint32_t row) {
    return row ? ny_plane_get(&block->ends, row - 1) : 0;
}

void ny_cell_prefetch_text(const ny_block *block, uint32_t row) {
    if (block->encoding != NY_BLOCK_PLAIN && block->encoding != NY_BLOCK_FSST) return;
    const uint8_t *text = block->data + start_of_text(block, row);
    __builtin_prefetch(text);
    __builtin_prefetch(text + 32);
}

static void make_room(ny_vector *out, size_t bytes) {
    if (out->count == 0 || out->count >= out->capacity ||
        (out->physical == NY_BYTES && ny_vector_bytes_end(out) + bytes > out->bytes_capacity))
        ny_vector_reserve(out, 1, bytes);
}

static void read_string(const ny_block *block, const ny_codebook *codebook, uint32_t row, ny_vector *out) {
    ny_slice stored;
    if (block->encoding == NY_BLOCK_DICTIONARY) {
        stored = ny_vector_bytes(&codebook->dictionary.entries, ny_plane_get(&block->codes, row));
    } else {
        uint32_t start = start_of_text(block, row);
        stored = (ny_slice){block->data + start, ny_plane_get(&block->ends, row) - start};
    }
    bool is_coded = block->encoding == NY_BLOCK_FSST;
    make_room(out, is_coded ? NY_MIN(stored.size * NY_FSST_SYMBOL_BYTES, block->text_bytes) : stored.size);
    uint32_t *offsets = (uint32_t *)out->values + out->count;
    size_t size = stored.size;
    if (is_coded) size = ny_fsst_decode_one(codebook->symbols, stored, out->bytes + offsets[0]);
    else if (size) memcpy(out->bytes + offsets[0], stored.data, size);
    offsets[1] = offsets[0] + (uint32_t)size;
}

static ny_uint128 number_in_frame(const ny_frame *frame, uint32_t row) {
    uint64_t offset = ny_plane_get(&frame->low, row);
    if (!ny_frame_is_narrow(frame)) offset |= (uint64_t)ny_plane_get(&frame->high, row) << 32;
    return (ny_uint128)frame->base + (ny_uint128)(frame->step * offset);
}

/* Copies 16 bytes whatever the width, since encoded bytes and vectors both have slack. */
static void read_number(const ny_block *block, const ny_codebook *codebook, uint32_t row, ny_vector *out) {
    size_t width = ny_physical_width(codebook->physical);
    make_room(out, 0);
    uint8_t *cell = (uint8_t *)out->values + out->count * width;
    ny_uint128 number;
    if (block->encoding == NY_BLOCK_ALP) {
        ny_alp_read(block, codebook->physical, (ny_selection){&(uint16_t){(uint16_t)row}, 1}, cell);
        return;
    }
    if (block->encoding == NY_BLOCK_PLAIN) {
        memcpy(&number, block->data + row * width, sizeof number);
    } else if (block->encoding == NY_BLOCK_DICTIONARY) {
        const uint8_t *entries = codebook->dictionary.entries.values;
        memcpy(&number, entries + ny_plane_get(&block->codes, row) * width, sizeof number);
    } else {
        number = number_in_frame(&block->frame, row);
    }
    memcpy(cell, &number, sizeof number);
}

void ny_cell_read(const ny_block *block, const ny_codebook *codebook, uint32_t row, ny_vector *out) {
    NY_DASSERT(out->physical == codebook->physical && !out->dictionary && row < block->count);
    if (block->validity && !ny_bit(block->validity, row)) {
        ny_vector_append_value(out, (ny_value){.is_null = true});
        return;
    }
    if (codebook->physical == NY_BYTES) read_string(block, codebook, row, out);
    else read_number(block, codebook, row, out);
    if (out->has_nulls) ny_bit_set(out->validity, out->count);
    out->count++;
}
