/* Immutable bytes with a reference count, so that the log, apply and several peers can use one copy. */
#pragma once

#include "base/bytes.h"

typedef struct {
    ny_refs refs;
    ny_buffer buffer;
} ny_shared_bytes;

/* Takes the buffer's memory, and leaves it empty. */
static inline ny_shared_bytes *ny_shared_bytes_take(ny_buffer *buffer) {
    ny_shared_bytes *shared = NY_NEW(ny_shared_bytes);
    atomic_init(&shared->refs, 1);
    shared->buffer = *buffer;
    *buffer = (ny_buffer){0};
    return shared;
}
static inline ny_shared_bytes *ny_shared_bytes_retain(ny_shared_bytes *shared) {
    ny_refs_take(&shared->refs);
    return shared;
}
/* Accepts NULL. */
static inline void ny_shared_bytes_release(ny_shared_bytes *shared) {
    if (!shared || !ny_refs_drop(&shared->refs)) return;
    ny_buffer_free(&shared->buffer);
    free(shared);
}
