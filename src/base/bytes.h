/* Borrowed slices, growable buffers, and a reader for untrusted bytes. Integers are little-endian. */
#pragma once

#include "base/memory.h"

typedef struct {
    const uint8_t *data; /* May be NULL when size is 0. */
    size_t size;
} ny_slice;

static inline ny_slice ny_slice_of(const char *text) {
    return (ny_slice){(const uint8_t *)text, strlen(text)};
}
/* Unsigned bytes, shorter first on a tie. */
static inline int ny_slice_compare(ny_slice a, ny_slice b) {
    size_t common = NY_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}
static inline bool ny_slice_equal(ny_slice a, ny_slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* All zeros is empty. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} ny_buffer;

/* Makes room for `more` bytes after the end, and returns the end. The size does not change. */
static inline uint8_t *ny_buffer_reserve(ny_buffer *buffer, size_t more) {
    if (more > buffer->capacity - buffer->size || !buffer->data)
        buffer->data = (uint8_t *)ny_array_grow(buffer->data, &buffer->capacity, buffer->size + more, 1);
    return buffer->data + buffer->size;
}
/* Adds `size` bytes for the caller to fill. */
static inline uint8_t *ny_buffer_extend(ny_buffer *buffer, size_t size) {
    uint8_t *end = ny_buffer_reserve(buffer, size);
    buffer->size += size;
    return end;
}
static inline void ny_put_bytes(ny_buffer *buffer, const void *bytes, size_t size) {
    if (size) memcpy(ny_buffer_extend(buffer, size), bytes, size);
}
static inline void ny_put_u8(ny_buffer *buffer, uint8_t value) {
    *ny_buffer_extend(buffer, 1) = value;
}
static inline void ny_put_u16(ny_buffer *buffer, uint16_t value) {
    ny_put_bytes(buffer, &value, sizeof value);
}
static inline void ny_put_u32(ny_buffer *buffer, uint32_t value) {
    ny_put_bytes(buffer, &value, sizeof value);
}
static inline void ny_put_u64(ny_buffer *buffer, uint64_t value) {
    ny_put_bytes(buffer, &value, sizeof value);
}
static inline ny_slice ny_buffer_slice(const ny_buffer *buffer) {
    return (ny_slice){buffer->data, buffer->size};
}
void ny_put_sized(ny_buffer *buffer, ny_slice bytes);     /* A u32 size, then the bytes. */
void ny_put_padding(ny_buffer *buffer, size_t alignment); /* Zeros up to a multiple of `alignment`. */
void ny_put_text(ny_buffer *buffer, const char *text);    /* Without its NUL. */
void ny_put_format(ny_buffer *buffer, const char *format, ...) NY_PRINTF(2, 3);
const char *ny_buffer_text(ny_buffer *buffer); /* The contents with a NUL after them, until the next change. */
void ny_buffer_free(ny_buffer *buffer);

typedef struct {
    ny_slice rest;
    bool failed; /* Sticks: later reads give zero or empty, so a decoder checks once, before it uses the values. */
} ny_reader;

static inline ny_slice ny_read_bytes(ny_reader *reader, size_t size) {
    if (size > reader->rest.size) reader->failed = true;
    if (reader->failed || size == 0) return (ny_slice){0};
    ny_slice taken = {reader->rest.data, size};
    reader->rest = (ny_slice){taken.data + size, reader->rest.size - size};
    return taken;
}
static inline uint64_t ny_read_unsigned(ny_reader *reader, size_t size) {
    uint64_t value = 0;
    const uint8_t *bytes = ny_read_bytes(reader, size).data;
    if (bytes) memcpy(&value, bytes, size);
    return value;
}
static inline uint8_t ny_read_u8(ny_reader *reader) {
    return (uint8_t)ny_read_unsigned(reader, 1);
}
static inline uint16_t ny_read_u16(ny_reader *reader) {
    return (uint16_t)ny_read_unsigned(reader, 2);
}
static inline uint32_t ny_read_u32(ny_reader *reader) {
    return (uint32_t)ny_read_unsigned(reader, 4);
}
static inline uint64_t ny_read_u64(ny_reader *reader) {
    return ny_read_unsigned(reader, 8);
}
static inline ny_slice ny_read_sized(ny_reader *reader) {
    return ny_read_bytes(reader, ny_read_u32(reader));
}
/* A u32 count of items that each take at least `item_bytes` of the rest, so that it is safe to allocate by. */
static inline uint32_t ny_read_count(ny_reader *reader, size_t item_bytes) {
    uint32_t count = ny_read_u32(reader);
    if (count > reader->rest.size / item_bytes) reader->failed = true;
    return reader->failed ? 0 : count;
}
