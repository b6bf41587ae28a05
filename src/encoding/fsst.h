/* FSST: a table of up to 255 symbols of 1 to 8 bytes turns each string into one-byte codes, on its own, so that any
 * string decodes without its neighbours. Code 255 escapes the byte after it. */
#pragma once

#include "base/bytes.h"

enum { NY_FSST_ESCAPE = 255, NY_FSST_SYMBOL_BYTES = 8 };

typedef struct {
    const uint64_t *symbols; /* 256 of each. */
    const uint8_t *sizes;
} ny_symbol_table;

typedef struct ny_fsst_encoder ny_fsst_encoder;

/* `text` holds `count` strings, whose bounds are count + 1 `offsets` from 0, and NY_FSST_SYMBOL_BYTES of slack. */
ny_fsst_encoder *ny_fsst_train(const uint8_t *text, const uint32_t *offsets, uint32_t count);
void ny_fsst_encoder_free(ny_fsst_encoder *encoder); /* Accepts NULL. */
void ny_fsst_put_table(const ny_fsst_encoder *encoder, ny_buffer *out);
static inline size_t ny_fsst_room(size_t text_bytes) {
    return 2 * text_bytes + 64;
}
/* Takes strings as ny_fsst_train does, and notes where the codes of each end. `codes` has ny_fsst_room bytes. */
typedef void ny_fsst_compression(const ny_fsst_encoder *encoder, const uint8_t *text, const uint32_t *offsets,
                                 uint32_t count, uint8_t *codes, uint32_t *ends);
ny_fsst_compression ny_fsst_compress, ny_fsst_compress_avx512;

ny_symbol_table ny_symbol_table_parse(ny_reader *reader);
/* What the strings that stop at `ends` decode to in all, or SIZE_MAX if one of them stops inside an escape. */
size_t ny_fsst_measure(ny_symbol_table table, const uint8_t *codes, const uint32_t *ends, uint32_t count);
/* Decodes strings that lie one after another to text + offsets[0], and fills offsets[1] to offsets[count]. It may
 * write 64 bytes too many. */
typedef void ny_fsst_decoding(ny_symbol_table table, const uint8_t *codes, const uint32_t *ends, uint32_t count,
                              uint8_t *text, uint32_t *offsets);
ny_fsst_decoding ny_fsst_decode, ny_fsst_decode_avx512;
/* Decodes one string, with an overrun of NY_FSST_SYMBOL_BYTES, and returns its size. */
static inline size_t ny_fsst_decode_one(ny_symbol_table table, ny_slice codes, uint8_t *text) {
    size_t size = 0;
    for (size_t at = 0; at < codes.size; at++) {
        uint8_t code = codes.data[at];
        memcpy(text + size, &table.symbols[code], NY_FSST_SYMBOL_BYTES);
        if (__builtin_expect(code == NY_FSST_ESCAPE, 0)) text[size] = codes.data[++at];
        size += table.sizes[code];
    }
    return size;
}
