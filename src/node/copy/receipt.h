/* One tablet on its way in, between the receiver, which passes messages to it, and the thread that does its work. */
#pragma once

#include "node/copy/sides.h"
#include "os/wait.h"

typedef struct {
    ny_file_range range;
    ny_buffer bytes; /* Empty until they arrive. */
} ny_awaited_chunk;

typedef struct {
    /* The receiver's, shared by all its receipts. */
    ny_copy_receiver *receiver;
    const ny_copier_options *options;
    ny_mutex *mutex;
    _Atomic uint64_t *promised_bytes; /* By root: disk space that copies under way have yet to fill. */

    /* As offered. */
    ny_peer *source;
    uint64_t session;
    ny_copy_offer offer;
    uint64_t index;
    uint32_t manifest_bytes, chunk_bytes;

    /* Under the mutex. */
    ny_condition changed;
    uint64_t heard_ms;
    const char *why_cancelled;
    atomic_bool is_cancelled;
    ny_awaited_chunk window[NY_COPY_WINDOW]; /* A ring. */
    uint64_t taken_count, asked_count;

    /* The thread's alone. */
    ny_placement place;
    char *folder;
    ny_buffer manifest;
    bool has_folder;         /* It has left files that another attempt may use. */
    uint64_t damaged_number; /* Of the file that arrived damaged, or else the manifest's. */
} ny_receipt;

/* Blocks. Fetches the tablet and installs it. */
NY_MUST_USE ny_code ny_receipt_run(ny_receipt *receipt, ny_status *status);
void ny_receipt_take_chunk(ny_receipt *receipt, const ny_copy_message *chunk); /* With the mutex. */
