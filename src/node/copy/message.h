/* The messages of a tablet copy: docs/formats/copy.md. */
#pragma once

#include "replica/membership.h"
#include "tablet/transfer.h"

#define NY_COPY_CHUNK_BYTES_MIN (4 * NY_KIB)
#define NY_COPY_CHUNK_BYTES_MAX (256 * NY_KIB)
#define NY_COPY_MANIFEST_BYTES_MAX (256 * NY_MIB)

/* Messages carry these numbers. */
typedef enum {
    /* From the source. */
    NY_COPY_OFFER = 1, /* Repeated while it has nothing else to say. */
    NY_COPY_CHUNK = 2,
    NY_COPY_GONE = 3, /* It has no such session, or no longer. */
    /* From the recipient. */
    NY_COPY_FETCH = 4,
    NY_COPY_WAIT = 5, /* It is at work, or has no room for the session yet. */
    NY_COPY_DONE = 6,
    NY_COPY_FAILED = 7,
} ny_copy_kind;

typedef struct {
    ny_copy_kind kind;
    uint64_t session;
    /* An offer's manifest, the start of it at most; a chunk's bytes; why it failed. Borrowed. */
    ny_slice bytes;
    /* Of a fetch or a chunk. A failure has just the number: of the file that arrived damaged, or the manifest's. */
    ny_file_range range;
    struct {
        ny_id tablet_id;
        uint64_t raft_id; /* The recipient's, which the membership lists. */
        ny_membership membership;
        uint64_t index;
        uint32_t manifest_bytes, chunk_bytes;
    } offer;
} ny_copy_message;

void ny_copy_message_encode(const ny_copy_message *message, ny_buffer *out);
/* Takes untrusted bytes. */
NY_MUST_USE ny_code ny_copy_message_decode(ny_slice bytes, ny_copy_message *out, ny_status *status);
