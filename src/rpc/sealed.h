/* Frames in TLS records. No I/O. */
#pragma once

#include "auth/tls.h"
#include "os/lock.h"
#include "rpc/inbox.h"

/* What is sealed for one send, or taken by one receive. It stays in the CPU's cache between the cipher and the kernel.
 */
enum { NY_SEALED_BATCH_BYTES = 8 * NY_TLS_RECORD_BYTES };

typedef struct {
    ny_tls *tls;
    ny_mutex *mutex; /* Or NULL. Held around each use of the TLS, and never during `take`. */
    ny_inbox *inbox; /* Amid a large frame, records are opened into its place there. */
    ny_inbox_window scratch;
    ny_code (*take)(void *context, ny_slice plain, ny_status *status);
    void *context;
} ny_sealed_reader;
NY_MUST_USE ny_code ny_sealed_read(const ny_sealed_reader *reader, ny_slice sealed, ny_status *status);

/* The parts of a frame, as far as they have not been sealed. Set the first three fields. */
typedef struct {
    ny_tls *tls;
    const ny_slice *parts;
    size_t left_bytes; /* The sum of their sizes. */
    size_t offset;     /* Into the first. */
} ny_sealed_writer;
/* Appends the records of the next `plain_bytes`, which are all that is left or whole records' worth. Small parts share
 * a record, and large ones are not copied first. */
NY_MUST_USE ny_code ny_sealed_write(ny_sealed_writer *writer, size_t plain_bytes, ny_buffer *out, ny_status *status);
