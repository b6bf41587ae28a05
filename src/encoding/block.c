#include "encoding/block.h"

#include "encoding/alp.h"
#include "encoding/strings.h"

static void parse_dictionary(ny_reader *reader, uint32_t count, ny_codebook *codebook) {
    ny_vector *entries = &codebook->dictionary.entries;
    *entries = (ny_vector){.physical = codebook->physical, .count = count};
    if (count == 0 || count > NY_DICTIONARY_ENTRIES_MAX) reader->failed = true;
    if (codebook->physical != NY_BYTES) {
        entries->values = (void *)ny_read_padded(reader, count * ny_physical_width(codebook->physical));
        return;
    }
    const uint32_t *offsets = ny_read_padded(reader, ((size_t)count + 1) * sizeof *offsets);
    if (reader->failed) return;
    for (size_t i = 0; i < count; i++)
        codebook->entry_bytes_max = NY_MAX(codebook->entry_bytes_max, offsets[i + 1] - offsets[i]);
    if (offsets[0] != 0 || codebook->entry_bytes_max > NY_DICTIONARY_ENTRY_BYTES_MAX) reader->failed = true;
    entries->values = (void *)offsets;
    entries->bytes = (uint8_t *)ny_read_padded(reader, offsets[count]);
}

ny_code ny_codebook_parse(ny_reader *reader, ny_physical physical, ny_codebook *out, ny_status *status) {
    uint32_t kind = ny_read_u32(reader), count = ny_read_u32(reader);
    if (kind > NY_CODEBOOK_SYMBOLS)
        return ny_fail(status, NY_NOT_SUPPORTED, "codebook kind %u is unknown to this build", kind);
    *out = (ny_codebook){.physical = physical, .kind = (ny_codebook_kind)kind};
    if (kind == NY_CODEBOOK_DICTIONARY) parse_dictionary(reader, count, out);
    if (kind == NY_CODEBOOK_SYMBOLS) out->symbols = ny_symbol_table_parse(reader);
    return reader->failed ? ny_fail(status, NY_CORRUPTION, "damaged: malformed codebook") : NY_OK;
}

static bool parse_codes(ny_reader *reader, const ny_codebook *codebook, ny_block *block) {
    block->codes = ny_plane_parse(reader, block->count);
    if (reader->failed || codebook->kind != NY_CODEBOOK_DICTIONARY) return false;
    uint32_t codes[NY_BLOCK_ROWS], entry_count = codebook->dictionary.entries.count;
    if (ny_plane_ceiling(&block->codes) < entry_count) return true;
    ny_plane_read(&block->codes, (ny_selection){NULL, block->count}, codes);
    return ny_kernels()->profile(codes, block->count).max < entry_count;
}

static ny_int128 read_constant(ny_reader *reader, ny_physical physical) {
    uint64_t low = ny_read_u64(reader);
    return physical == NY_I128 ? (ny_int128)(low | (ny_uint128)ny_read_u64(reader) << 64) : (int64_t)low;
}

static bool parse_body(ny_reader *reader, const ny_codebook *codebook, ny_block *block) {
    ny_physical physical = codebook->physical;
    if (block->encoding == NY_BLOCK_DICTIONARY) return parse_codes(reader, codebook, block);
    if (physical == NY_BYTES) return ny_strings_parse(reader, codebook, block);
    switch (block->encoding) {
    case NY_BLOCK_PLAIN: block->data = ny_read_padded(reader, block->count * ny_physical_width(physical)); return true;
    case NY_BLOCK_CONSTANT:
        block->frame = ny_frame_constant(read_constant(reader, physical), block->count);
        return true;
    case NY_BLOCK_FRAME: block->frame = ny_frame_parse(reader, block->count); return true;
    case NY_BLOCK_ALP: return !ny_physical_is_integer(physical) && ny_alp_parse(reader, physical, block);
    default: return false;
    }
}

ny_code ny_block_parse(ny_reader *reader, const ny_codebook *codebook, uint32_t count, ny_block *out,
                       ny_status *status) {
    static const uint64_t none_valid[NY_BLOCK_WORDS];
    uint32_t encoding = ny_read_u32(reader), nulls = ny_read_u32(reader);
    if (encoding > NY_BLOCK_ZSTD)
        return ny_fail(status, NY_NOT_SUPPORTED, "encoding %u is unknown to this build", encoding);
    *out = (ny_block){.encoding = (uint8_t)encoding, .count = (uint16_t)count};
    if (nulls == NY_SOME_NULLS) out->validity = ny_read_padded(reader, ny_bitmap_words(count) * sizeof(uint64_t));
    if (nulls == NY_ALL_NULLS) out->validity = none_valid;
    if (nulls > NY_ALL_NULLS || !parse_body(reader, codebook, out) || reader->failed)
        return ny_fail(status, NY_CORRUPTION, "damaged: malformed block of encoding %u", encoding);
    return NY_OK;
}
