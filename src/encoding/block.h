/* An encoded block of up to NY_BLOCK_ROWS cells, and the codebook that the blocks of one stream share. Both borrow
 * bytes that are 8-byte aligned and followed by NY_ENCODED_SLACK_BYTES. Parsing checks everything that the kernels
 * rely on, so whatever parses is safe to decode. */
#pragma once

#include "encoding/frame.h"
#include "encoding/fsst.h"

/* Files store these numbers. */
typedef enum {
    NY_BLOCK_PLAIN = 1,
    NY_BLOCK_CONSTANT,
    NY_BLOCK_FRAME, /* Of integers, or of the bits of floats. */
    NY_BLOCK_DICTIONARY,
    NY_BLOCK_ALP,
    NY_BLOCK_FSST,
    NY_BLOCK_LZ4,
    NY_BLOCK_ZSTD,
} ny_block_encoding;
typedef enum { NY_NO_NULLS, NY_SOME_NULLS, NY_ALL_NULLS } ny_block_nulls;
typedef enum { NY_NO_CODEBOOK, NY_CODEBOOK_DICTIONARY, NY_CODEBOOK_SYMBOLS } ny_codebook_kind;

enum {
    NY_BLOCK_TEXT_BYTES_MAX = 1 << 30, /* The strings of one block, decoded. */
    NY_DICTIONARY_ENTRIES_MAX = 1 << 16,
    NY_DICTIONARY_ENTRY_BYTES_MAX = 1 << 12,
};

typedef struct {
    ny_physical physical;
    ny_codebook_kind kind;
    ny_dictionary dictionary; /* Its entries ascend, and may be numbers. The owner sets its id. */
    uint32_t entry_bytes_max;
    ny_symbol_table symbols;
} ny_codebook;

typedef struct {
    uint8_t encoding, exponent;
    uint16_t count, exception_count;
    union {
        ny_frame frame;
        ny_plane codes;
        struct {
            ny_plane ends; /* Where each string stops: in `data`, or in what LZ4 or zstd makes of it. */
            const uint64_t *signposts;
            uint32_t signpost_count, prefix_bytes;
        };
    };
    const uint64_t *validity; /* NULL when no row is. */
    const uint8_t *data;      /* Plain cells, strings or exceptions. */
    uint32_t data_bytes, text_bytes;
} ny_block;

NY_MUST_USE ny_code ny_codebook_parse(ny_reader *reader, ny_physical physical, ny_codebook *out, ny_status *status);
NY_MUST_USE ny_code ny_block_parse(ny_reader *reader, const ny_codebook *codebook, uint32_t count, ny_block *out,
                                   ny_status *status);
