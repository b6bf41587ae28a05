/* One end of a TLS connection, over bytes that the caller moves. One thread at a time. */
#pragma once

#include "auth/tls_context.h"

enum { NY_TLS_RECORD_BYTES = 16 << 10 }; /* The most that one record carries. */

typedef struct ny_tls ny_tls;

/* If it verifies, the peer must show a certificate that leads to a trusted authority. */
NY_MUST_USE ny_code ny_tls_create(ny_tls_context *context, bool is_server, bool verifies, ny_tls **out,
                                  ny_status *status);
void ny_tls_free(ny_tls *tls);   /* Accepts NULL. */
SSL *ny_tls_native(ny_tls *tls); /* To adjust before the handshake. */

/* Takes the peer's flight, which is empty for a client's first, and appends its own, which may be empty for the last.
 * Fails with NY_NOT_AUTHORIZED. */
NY_MUST_USE ny_code ny_tls_handshake(ny_tls *tls, ny_slice input, ny_buffer *output, ny_status *status);
bool ny_tls_is_established(const ny_tls *tls);

typedef struct {
    char user[NY_USER_BYTES_MAX + 1]; /* Or empty. */
    bool is_of_cluster;
} ny_tls_peer;
ny_tls_peer ny_tls_verified_peer(const ny_tls *tls); /* All zeros unless it verifies. */
/* Appends RFC 5929's tls-server-end-point: a digest of the server's certificate. */
NY_MUST_USE ny_code ny_tls_channel_bindings(const ny_tls *tls, ny_buffer *out, ny_status *status);

/* Appends records, all full but the last. They must be sent in the order in which they were made. */
NY_MUST_USE ny_code ny_tls_seal(ny_tls *tls, ny_slice plain, ny_buffer *out, ny_status *status);
size_t ny_tls_sealed_bytes(size_t plain_bytes); /* Enough for the usual ciphers, to reserve by. */
/* Fills `plain` from records, which may come in any pieces. If it gives less than `size`, it has consumed all the
 * input, or has failed; what it gives is authentic either way. */
NY_MUST_USE ny_code ny_tls_open(ny_tls *tls, ny_slice *sealed, uint8_t *plain, size_t size, size_t *opened,
                                ny_status *status);
