/* Processes with every kind of credentials, and their logins to each other without sockets. */
#pragma once

#include "auth/signing_keys.h"
#include "rpc/intake.h"

#define SERVICE_USER "service"

/* A cluster's authority and signing key. */
typedef struct {
    ny_authority authority;
    ny_signing_key key;
    ny_token_keys *keys;
} realm;
realm realm_create(void);
void realm_free(realm *self);

/* Its own user is SERVICE_USER unless the settings name another. */
ny_security *party_create(ny_security_settings settings);
/* These return the party. */
ny_security *party_trust(ny_security *party, const realm *issuer); /* As an authority that is not its cluster's. */
ny_security *party_certify(ny_security *party, const realm *issuer, const char *user); /* It trusts the issuer. */
ny_security *party_enrol(ny_security *party, const realm *cluster, const char *user);  /* As one of the servers. */
ny_security *party_give_token(ny_security *party, const realm *cluster, const char *user, bool is_proven,
                              int64_t age_sec); /* It lasts for an hour. */

/* May change the `number`th message of a login, counted over both directions, after it has been decrypted. */
typedef void meddler(void *context, unsigned number, ny_buffer *message);

typedef struct {
    ny_security *client, *server;
    const char *client_host; /* 10.1.2.3 by default. */
    bool is_local;
    meddler *meddle; /* Or NULL. */
    void *context;
} meeting;

typedef struct {
    ny_status status;   /* Of whichever side failed. */
    ny_rpc_error error; /* If that was the server. */
    ny_identity identity;
    ny_buffer wire; /* All that the client sent. The caller frees it. */
} outcome;
outcome meet(meeting plan);
