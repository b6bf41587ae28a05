#include "column/key.h"

#include "column/gather.h"

/* Big-endian with the sign bit flipped. */
NY_KERNEL void write_integer(uint8_t *out, const uint8_t *cell, size_t width) {
    uint64_t word = 0;
    if (width == 16) {
        memcpy(&word, cell, 8);
        word = __builtin_bswap64(word);
        memcpy(out + 8, &word, 8);
        cell += 8;
        width = 8;
    }
    memcpy(&word, cell, width);
    word = __builtin_bswap64(word << (64 - 8 * width)) ^ 0x80;
    memcpy(out, &word, width);
}

static size_t count_zeros(ny_slice bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes.size; i++) count += bytes.data[i] == 0;
    return count;
}

/* Returns the end of what it wrote. */
static uint8_t *write_escaped(uint8_t *out, ny_slice bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        *out++ = bytes.data[i];
        if (bytes.data[i] == 0) *out++ = 1;
    }
    out[0] = out[1] = 0;
    return out + 2;
}

size_t ny_key_string_bytes(ny_slice bytes, bool last) {
    return last ? bytes.size : bytes.size + count_zeros(bytes) + 2;
}

void ny_key_append_value(ny_buffer *key, ny_physical physical, ny_value value, bool last) {
    if (physical != NY_BYTES) {
        size_t width = ny_physical_width(physical);
        NY_ASSERT(ny_physical_is_integer(physical) && width != 0);
        write_integer(ny_buffer_extend(key, width), (const uint8_t *)&value.integer, width);
    } else if (last) {
        ny_put_bytes(key, value.bytes.data, value.bytes.size);
    } else {
        write_escaped(ny_buffer_extend(key, ny_key_string_bytes(value.bytes, false)), value.bytes);
    }
}

static ny_slice read_escaped(ny_reader *key, ny_arena *arena) {
    ny_slice escaped = key->rest;
    size_t size = 0;
    for (;; size++) { /* A failed reader gives zeros, which end the string. */
        if (ny_read_u8(key) != 0) continue;
        uint8_t mark = ny_read_u8(key);
        if (mark > 1) key->failed = true;
        if (mark != 1) break;
    }
    if (key->failed || size == 0) return (ny_slice){0};
    uint8_t *bytes = ny_arena_alloc(arena, size);
    for (size_t from = 0, to = 0; to < size; to++) {
        bytes[to] = escaped.data[from];
        from += bytes[to] == 0 ? 2 : 1;
    }
    return (ny_slice){bytes, size};
}

ny_value ny_key_read_value(ny_reader *key, ny_physical physical, bool last, ny_arena *arena) {
    if (physical == NY_BYTES && !last) return (ny_value){.bytes = read_escaped(key, arena)};
    if (physical == NY_BYTES) return (ny_value){.bytes = ny_read_bytes(key, key->rest.size)};
    ny_slice encoded = ny_read_bytes(key, ny_physical_width(physical));
    if (encoded.size == 0) return (ny_value){0};
    uint8_t cell[sizeof(ny_int128)];
    for (size_t i = 0; i < encoded.size; i++) cell[i] = encoded.data[encoded.size - 1 - i];
    cell[encoded.size - 1] = encoded.data[0] ^ 0x80;
    return ny_value_load(physical, cell);
}

/* Row i goes to `cursors[i]`, which advances; or, without cursors, to i * stride. */
NY_KERNEL void scatter_width(uint8_t *restrict out, uint32_t *restrict cursors, size_t stride, const ny_vector *column,
                             size_t width) {
    const uint8_t *cells = column->values;
    size_t count = column->count;
    for (size_t row = 0; row < count; row++) {
        write_integer(out + (cursors ? cursors[row] : row * stride), cells + row * width, width);
        if (cursors) cursors[row] += (uint32_t)width;
    }
}

NY_KERNEL void scatter_integers(uint8_t *out, uint32_t *cursors, size_t stride, const ny_vector *column) {
    switch (column->physical) {
    case NY_I8: scatter_width(out, cursors, stride, column, 1); break;
    case NY_I16: scatter_width(out, cursors, stride, column, 2); break;
    case NY_I32: scatter_width(out, cursors, stride, column, 4); break;
    case NY_I64: scatter_width(out, cursors, stride, column, 8); break;
    default: NY_ASSERT(column->physical == NY_I128); scatter_width(out, cursors, stride, column, 16);
    }
}

/* Writes exactly `size` bytes, since the next key may be in place already; short strings need no call. */
NY_KERNEL void copy_exactly(uint8_t *restrict out, const uint8_t *restrict in, size_t size) {
    if (size > 32) {
        memcpy(out, in, size);
    } else if (size >= 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
}

static bool has_zero_byte(const ny_vector *column) {
    const uint32_t *offsets = column->values;
    size_t size = offsets[column->count] - offsets[0];
    return size && memchr(column->bytes + offsets[0], 0, size);
}

static void scatter_strings(uint8_t *restrict out, uint32_t *restrict cursors, const ny_vector *column, bool last) {
    size_t count = column->count;
    if (!last && has_zero_byte(column)) {
        for (uint32_t row = 0; row < count; row++)
            cursors[row] = (uint32_t)(write_escaped(out + cursors[row], ny_vector_bytes(column, row)) - out);
        return;
    }
    const uint32_t *offsets = column->values;
    const uint8_t *bytes = column->bytes;
    for (size_t row = 0; row < count; row++) {
        uint32_t size = offsets[row + 1] - offsets[row];
        if (size) copy_exactly(out + cursors[row], bytes + offsets[row], size);
        if (!last) memset(out + cursors[row] + size, 0, 2);
        cursors[row] += size + (last ? 0 : 2);
    }
}

static void add_string_sizes(uint32_t *restrict sizes, const ny_vector *column, bool last) {
    const uint32_t *offsets = column->values;
    size_t count = column->count;
    for (size_t row = 0; row < count; row++) sizes[row] += offsets[row + 1] - offsets[row] + (last ? 0 : 2);
    if (last || !has_zero_byte(column)) return;
    for (uint32_t row = 0; row < count; row++) sizes[row] += (uint32_t)count_zeros(ny_vector_bytes(column, row));
}

static void encode_fixed(const ny_vector *const *columns, uint32_t column_count, size_t stride, ny_vector *keys) {
    uint32_t count = columns[0]->count;
    ny_vector_reserve(keys, count, count * stride);
    uint32_t *offsets = keys->values;
    for (size_t row = 0; row <= count; row++) offsets[row] = (uint32_t)row * (uint32_t)stride;
    uint8_t *out = keys->bytes;
    for (uint32_t i = 0; i < column_count; i++) {
        scatter_integers(out, NULL, stride, columns[i]);
        out += ny_physical_width(columns[i]->physical);
    }
}

/* Each row's end offset serves first as its size and then as its cursor, which stops at the end. */
static void encode_varying(const ny_vector *const *columns, uint32_t column_count, size_t fixed_bytes,
                           ny_vector *keys) {
    uint32_t count = columns[0]->count;
    ny_vector_reserve(keys, count, 0);
    uint32_t *cursors = (uint32_t *)keys->values + 1;
    for (size_t row = 0; row < count; row++) cursors[row] = (uint32_t)fixed_bytes;
    for (uint32_t i = 0; i < column_count; i++)
        if (columns[i]->physical == NY_BYTES) add_string_sizes(cursors, columns[i], i + 1 == column_count);
    size_t total = 0;
    for (size_t row = 0; row < count; row++) {
        uint32_t size = cursors[row];
        cursors[row] = (uint32_t)total;
        total += size;
    }
    ny_vector_reserve(keys, count, total);
    for (uint32_t i = 0; i < column_count; i++) {
        if (columns[i]->physical == NY_BYTES) scatter_strings(keys->bytes, cursors, columns[i], i + 1 == column_count);
        else scatter_integers(keys->bytes, cursors, 0, columns[i]);
    }
}

void ny_keys_encode(const ny_vector *const *columns, uint32_t column_count, ny_vector *keys) {
    NY_ASSERT(column_count > 0 && keys->physical == NY_BYTES);
    ny_vector_clear(keys);
    uint32_t count = columns[0]->count;
    if (count == 0) return;
    size_t fixed_bytes = 0;
    bool has_strings = false;
    for (uint32_t i = 0; i < column_count; i++) {
        NY_ASSERT(columns[i]->count == count && !columns[i]->dictionary);
        fixed_bytes += ny_physical_width(columns[i]->physical);
        has_strings |= columns[i]->physical == NY_BYTES;
    }
    if (!has_strings) {
        encode_fixed(columns, column_count, fixed_bytes, keys);
    } else if (column_count > 1) {
        encode_varying(columns, column_count, fixed_bytes, keys);
    } else {
        ny_vector bare = *columns[0];
        bare.has_nulls = false;
        ny_vector_append_range(keys, &bare, 0, count);
    }
    keys->count = count;
}
