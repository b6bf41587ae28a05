/* The bytes that a socket could not take yet. Its owner locks it. */
#pragma once

#include "auth/tls.h"
#include "os/socket.h"
#include "runtime/budget.h"

/* Set the first two fields, and the rest to zero. */
typedef struct {
    ny_os *os;
    ny_budget *budget; /* Or NULL. */
    ny_tls *cipher;    /* Or NULL. Borrowed. Frames are sealed as they come. */
    struct ny_outbox_chunk *first, *last;
    size_t held_bytes;
    uint64_t first_since_micros; /* When it became the turn of the oldest frame. */
} ny_outbox;

/* Sends a frame after those that wait, and copies what the socket does not take: all of it if that is NULL. A failure,
 * of the socket or the budget, may leave half a frame on the wire, so the connection must end. */
NY_MUST_USE ny_code ny_outbox_send(ny_outbox *outbox, ny_socket *socket, const ny_slice *parts, size_t count,
                                   ny_status *status);
/* Sets the cipher, which may be NULL, and seals the frames that wait. No part of them has been sent. */
NY_MUST_USE ny_code ny_outbox_encrypt(ny_outbox *outbox, ny_tls *cipher, ny_status *status);
NY_MUST_USE ny_code ny_outbox_flush(ny_outbox *outbox, ny_socket *socket, ny_status *status);
uint64_t ny_outbox_stalled_micros(const ny_outbox *outbox, uint64_t now_micros); /* 0 if it is empty. */
void ny_outbox_clear(ny_outbox *outbox);                                         /* Forgets the cipher too. */
