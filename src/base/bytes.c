#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

void ny_put_sized(ny_buffer *buffer, ny_slice bytes) {
    NY_ASSERT(bytes.size <= UINT32_MAX);
    ny_put_u32(buffer, (uint32_t)bytes.size);
    ny_put_bytes(buffer, bytes.data, bytes.size);
}

void ny_put_padding(ny_buffer *buffer, size_t alignment) {
    size_t size = (alignment - buffer->size % alignment) % alignment;
    memset(ny_buffer_extend(buffer, size), 0, size);
}

void ny_put_text(ny_buffer *buffer, const char *text) {
    ny_put_bytes(buffer, text, strlen(text));
}

void ny_put_format(ny_buffer *buffer, const char *format, ...) {
    for (size_t room = 64;;) {
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf((char *)ny_buffer_reserve(buffer, room), room, format, arguments);
        va_end(arguments);
        NY_ASSERT(size >= 0);
        if ((size_t)size < room) {
            buffer->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

const char *ny_buffer_text(ny_buffer *buffer) {
    *ny_buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

void ny_buffer_free(ny_buffer *buffer) {
    free(buffer->data);
    *buffer = (ny_buffer){0};
}
