/* What servers tell each other on NY_CHANNEL_KEYS. No I/O. See docs/formats/keys.md. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

enum { NY_CERTIFIED_HOSTS_MAX = 16 };

/* Messages carry these numbers. */
typedef enum { NY_KEYS_ASK = 1, NY_KEYS_GRANT = 2 } ny_key_message_kind;

typedef struct {
    ny_key_message_kind kind;
    union {
        struct {
            uint64_t revision; /* Of the keyring that the sender has, or 0. */
            bool is_master;    /* It signs, so it needs the private keys. */
            ny_slice key;      /* To be certified; empty if it needs no certificate. */
            const char *hosts[NY_CERTIFIED_HOSTS_MAX];
            size_t host_count;
        } ask;
        struct {
            ny_slice keyring, certificate; /* Either may be empty. */
        } grant;
    };
} ny_key_message;

void ny_key_message_encode(const ny_key_message *message, ny_buffer *out);
/* *out borrows from the bytes and the arena. */
NY_MUST_USE ny_code ny_key_message_decode(ny_slice bytes, ny_arena *arena, ny_key_message *out, ny_status *status);
