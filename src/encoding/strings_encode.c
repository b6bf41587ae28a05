#include "encoding/strings.h"

#include <lz4.h>
#include <zstd.h>

#include "base/random.h"

enum {
    ZSTD_LEVEL = 1,
    SYMBOLS_TEXT_MIN = 16 * 1024, /* Less would not pay for the table and its training. */
    SAMPLE_BYTES_MAX = 48 * 1024,
    SAMPLE_PIECE_BYTES = 512,
    LONG_STRING_BYTES = 128, /* From this average on, LZ4 and zstd are tried unasked. */
};

static const uint8_t *pad(ny_strings_encoder *encoder, ny_slice text) {
    encoder->padded.size = 0;
    ny_put_bytes(&encoder->padded, text.data, text.size);
    memset(ny_buffer_reserve(&encoder->padded, NY_FSST_SYMBOL_BYTES), 0, NY_FSST_SYMBOL_BYTES);
    return encoder->padded.data;
}

static ny_slice text_of(const ny_vector *strings) {
    const uint32_t *offsets = strings->values;
    size_t size = offsets[strings->count] - offsets[0];
    return (ny_slice){size ? strings->bytes + offsets[0] : NULL, size};
}

/* Returns 0 if the result would be no smaller. */
static size_t deflate_piece(ny_strings_encoder *encoder, ny_block_encoding encoding, ny_slice piece, uint8_t *out) {
    if (encoding == NY_BLOCK_LZ4)
        return (size_t)LZ4_compress_default((const char *)piece.data, (char *)out, (int)piece.size,
                                            (int)piece.size - 1);
    if (!encoder->zstd) encoder->zstd = ZSTD_createCCtx();
    NY_ASSERT(encoder->zstd);
    size_t size = ZSTD_compressCCtx(encoder->zstd, out, piece.size - 1, piece.data, piece.size, ZSTD_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

/* The result lasts until the next call. It is `text` itself if that is no larger. */
static ny_slice deflate(ny_strings_encoder *encoder, ny_block_encoding encoding, ny_slice text) {
    ny_buffer *out = &encoder->compressed;
    out->size = 0;
    for (size_t at = 0; at < text.size; at += NY_DEFLATED_PIECE_BYTES) {
        ny_slice piece = {text.data + at, NY_MIN(text.size - at, NY_DEFLATED_PIECE_BYTES)};
        uint8_t *after_size = ny_buffer_reserve(out, sizeof(uint32_t) + piece.size) + sizeof(uint32_t);
        size_t size = deflate_piece(encoder, encoding, piece, after_size);
        if (size) ny_put_u32(out, (uint32_t)size);
        else ny_put_sized(out, piece);
        out->size += size;
    }
    return out->size < text.size ? ny_buffer_slice(out) : text;
}

/* Takes random pieces of the text, each within one string, so that long strings weigh as much as they take up. */
static void take_sample(const ny_vector *strings, size_t wanted_bytes, ny_vector *sample) {
    const uint32_t *offsets = strings->values;
    ny_random random = ny_random_seeded(strings->count);
    while (ny_vector_bytes_end(sample) < wanted_bytes) {
        uint32_t at = offsets[0] + ny_random_below(&random, offsets[strings->count] - offsets[0]), row = 0;
        for (uint32_t left = strings->count; left > 1; left -= left / 2)
            row += offsets[row + left / 2] <= at ? left / 2 : 0;
        uint32_t start = at - (at - offsets[row]) % SAMPLE_PIECE_BYTES;
        for (uint32_t end = start + SAMPLE_PIECE_BYTES / 4, rows = 0; start < end && row < strings->count && rows < 64;
             rows++) {
            ny_slice piece = {strings->bytes + start, NY_MIN(offsets[row + 1] - start, SAMPLE_PIECE_BYTES)};
            ny_vector_append_value(sample, (ny_value){.bytes = piece});
            start = offsets[++row];
        }
    }
}

/* Trains the symbols and returns the share of the text's size that they leave, the table included. */
static double try_symbols(ny_strings_encoder *encoder, const ny_vector *strings) {
    size_t text_bytes = text_of(strings).size;
    ny_vector sample = {.physical = NY_BYTES};
    take_sample(strings, NY_MIN(NY_MAX(text_bytes / 16, SYMBOLS_TEXT_MIN), SAMPLE_BYTES_MAX), &sample);
    ny_slice text = text_of(&sample);
    const uint8_t *padded = pad(encoder, text);
    uint32_t *ends = NY_NEW_ARRAY(uint32_t, sample.count);
    encoder->symbols = ny_fsst_train(padded, sample.values, sample.count);
    ny_fsst_compress(encoder->symbols, padded, sample.values, sample.count,
                     ny_buffer_reserve(&encoder->compressed, ny_fsst_room(text.size)), ends);
    double share = ends[sample.count - 1] / (double)text.size + 256.0 * (NY_FSST_SYMBOL_BYTES + 1) / (double)text_bytes;
    free(ends);
    ny_vector_free(&sample);
    return share;
}

static double try_deflating(ny_strings_encoder *encoder, ny_block_encoding encoding, ny_slice text) {
    size_t size = NY_MIN(text.size, 2 * (size_t)SAMPLE_BYTES_MAX);
    ny_slice middle = {text.data + (text.size - size) / 2, size};
    return (double)deflate(encoder, encoding, middle).size / (double)size;
}

/* Each encoding is slower to read than the one before it, and must save a good part of what that one leaves. */
static ny_block_encoding choose(ny_strings_encoder *encoder, const ny_vector *strings, ny_stream_hints hints) {
    ny_slice text = text_of(strings);
    bool may_deflate = !hints.searched && hints.compression != NY_COMPRESSION_NONE;
    if (may_deflate && hints.compression != NY_COMPRESSION_DEFAULT)
        return hints.compression == NY_COMPRESSION_ZLIB ? NY_BLOCK_ZSTD : NY_BLOCK_LZ4;
    if (hints.encoding == NY_ENCODING_PLAIN || text.size < SYMBOLS_TEXT_MIN) return NY_BLOCK_PLAIN;
    double share = try_symbols(encoder, strings);
    ny_block_encoding best = share < 0.8 ? NY_BLOCK_FSST : NY_BLOCK_PLAIN;
    if (best == NY_BLOCK_PLAIN) share = 1;
    if (!may_deflate || text.size / strings->count < LONG_STRING_BYTES) return best;
    for (ny_block_encoding encoding = NY_BLOCK_LZ4; encoding <= NY_BLOCK_ZSTD; encoding++) {
        double deflated_share = try_deflating(encoder, encoding, text);
        if (deflated_share >= 0.6 * share) continue;
        share = deflated_share;
        best = encoding;
    }
    return best;
}

void ny_strings_encoder_init(ny_strings_encoder *encoder, const ny_vector *strings, ny_stream_hints hints) {
    *encoder = (ny_strings_encoder){.is_searched = hints.searched};
    encoder->encoding = choose(encoder, strings, hints);
}

void ny_strings_encoder_free(ny_strings_encoder *encoder) {
    ny_fsst_encoder_free(encoder->symbols);
    ZSTD_freeCCtx(encoder->zstd);
    ny_buffer_free(&encoder->padded);
    ny_buffer_free(&encoder->compressed);
}

static bool ascends(const ny_vector *strings) {
    for (uint32_t row = 1; row < strings->count; row++)
        if (ny_slice_compare(ny_vector_bytes(strings, row - 1), ny_vector_bytes(strings, row)) > 0) return false;
    return true;
}

static void put_signposts(const ny_vector *strings, ny_buffer *out) {
    ny_slice first = ny_vector_bytes(strings, 0), last = ny_vector_bytes(strings, strings->count - 1);
    uint32_t shared = 0;
    while (shared < NY_MIN(first.size, last.size) && first.data[shared] == last.data[shared]) shared++;
    ny_put_u32(out, (strings->count - 1) / NY_SIGNPOST_ROWS + 1);
    ny_put_u32(out, shared);
    for (uint32_t row = 0; row < strings->count; row += NY_SIGNPOST_ROWS)
        ny_put_u64(out, ny_string_head(ny_vector_bytes(strings, row), shared));
    ny_put_bytes(out, first.data, shared);
    ny_put_padding(out, 8);
}

ny_block_encoding ny_strings_put(ny_strings_encoder *encoder, const ny_vector *strings, ny_buffer *out) {
    uint32_t offsets[NY_BLOCK_ROWS + 1], code_ends[NY_BLOCK_ROWS];
    const uint32_t *source = strings->values, *ends = offsets + 1;
    for (size_t i = 0; i <= strings->count; i++) offsets[i] = source[i] - source[0];
    ny_slice text = text_of(strings), stored = text;
    if (encoder->encoding == NY_BLOCK_FSST) {
        encoder->compressed.size = 0;
        uint8_t *codes = ny_buffer_reserve(&encoder->compressed, ny_fsst_room(text.size));
        ny_kernels()->encode_symbols(encoder->symbols, pad(encoder, text), offsets, strings->count, codes, code_ends);
        if (code_ends[strings->count - 1] < text.size) {
            stored = (ny_slice){codes, code_ends[strings->count - 1]};
            ends = code_ends;
        }
    } else if (encoder->encoding != NY_BLOCK_PLAIN) {
        stored = deflate(encoder, encoder->encoding, text);
    }
    ny_plane_put(ends, strings->count, encoder->is_searched ? NY_FAVOUR_FETCH : NY_FAVOUR_BALANCE, out);
    if (encoder->is_searched && strings->count > 2 * NY_SIGNPOST_ROWS && ascends(strings)) put_signposts(strings, out);
    else ny_put_u64(out, 0);
    ny_put_u32(out, (uint32_t)text.size);
    ny_put_sized(out, stored);
    ny_put_padding(out, 8);
    return stored.size == text.size ? NY_BLOCK_PLAIN : encoder->encoding;
}
