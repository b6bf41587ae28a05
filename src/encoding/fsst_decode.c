#include "encoding/fsst.h"

enum { CODE_COUNT = 256, CHUNK_CODES = 4096 };

ny_symbol_table ny_symbol_table_parse(ny_reader *reader) {
    ny_symbol_table table;
    table.symbols = (const uint64_t *)ny_read_bytes(reader, CODE_COUNT * sizeof *table.symbols).data;
    table.sizes = ny_read_bytes(reader, CODE_COUNT).data;
    for (size_t code = 0; code < CODE_COUNT && !reader->failed; code++)
        reader->failed =
            table.sizes[code] == 0 || table.sizes[code] > (code == NY_FSST_ESCAPE ? 1 : NY_FSST_SYMBOL_BYTES);
    return table;
}

/* Whether eight codes follow, none of them an escape. */
static inline bool starts_plain_group(const uint8_t *codes, size_t left) {
    const uint64_t ones = 0x0101010101010101U;
    uint64_t eight;
    if (left < sizeof eight) return false;
    memcpy(&eight, codes, sizeof eight);
    return !((~eight - ones) & eight & 0x80 * ones);
}

size_t ny_fsst_measure(ny_symbol_table table, const uint8_t *codes, const uint32_t *ends, uint32_t count) {
    for (size_t row = 0, start = 0; row < count; start = ends[row++]) {
        size_t at = ends[row];
        while (at > start && codes[at - 1] == NY_FSST_ESCAPE) at--;
        if ((ends[row] - at) % 2) return SIZE_MAX;
    }
    size_t size = 0;
    for (size_t at = 0, end = ends[count - 1]; at < end;) {
        if (starts_plain_group(codes + at, end - at)) {
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++) size += table.sizes[codes[at + i]];
            at += 8;
        } else {
            size += table.sizes[codes[at]];
            at += codes[at] == NY_FSST_ESCAPE ? 2 : 1;
        }
    }
    return size;
}

/* All loads come first. Where the CPU may not guess, as in many virtual machines, a load waits until the addresses of
 * all stores before it are known. */
static inline size_t decode_four(ny_symbol_table table, const uint8_t *codes, uint8_t *text, size_t size,
                                 uint32_t *starts) {
    uint64_t symbols[4];
    size_t places[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        size_t code = codes[i];
        symbols[i] = table.symbols[code];
        places[i] = size;
        size += table.sizes[code];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        starts[i] = (uint32_t)places[i];
        memcpy(text + places[i], &symbols[i], NY_FSST_SYMBOL_BYTES);
    }
    return size;
}

/* Decodes without regard to where strings end, which a branch could not predict, and notes where each code's output
 * starts. */
static void decode_chunk(ny_symbol_table table, const uint8_t *codes, size_t code_count, uint8_t *text, size_t size,
                         uint32_t *starts) {
    for (size_t at = 0; at < code_count;) {
        if (!starts_plain_group(codes + at, code_count - at)) {
            size_t taken = codes[at] == NY_FSST_ESCAPE ? 2 : 1;
            starts[at] = (uint32_t)size;
            size += ny_fsst_decode_one(table, (ny_slice){codes + at, taken}, text + size);
            at += taken;
            continue;
        }
        size = decode_four(table, codes + at, text, size, starts + at);
        size = decode_four(table, codes + at + 4, text, size, starts + at + 4);
        at += 8;
    }
    starts[code_count] = (uint32_t)size;
}

void ny_fsst_decode(ny_symbol_table table, const uint8_t *codes, const uint32_t *ends, uint32_t count, uint8_t *text,
                    uint32_t *offsets) {
    uint32_t starts[CHUNK_CODES + 1];
    for (size_t row = 0; row < count;) {
        uint32_t first_code = row ? ends[row - 1] : 0;
        size_t end_row = row;
        for (size_t stride = 512; stride; stride /= 2)
            if (end_row + stride <= count && ends[end_row + stride - 1] - first_code <= CHUNK_CODES) end_row += stride;
        if (end_row == row) {
            ny_slice long_string = {codes + first_code, ends[row] - first_code};
            offsets[row + 1] = offsets[row] + (uint32_t)ny_fsst_decode_one(table, long_string, text + offsets[row]);
            row++;
            continue;
        }
        decode_chunk(table, codes + first_code, ends[end_row - 1] - first_code, text, offsets[row], starts);
        for (; row < end_row; row++) offsets[row + 1] = starts[ends[row] - first_code];
    }
}
