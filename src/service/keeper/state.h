/* What the parts of a keeper share. Its work runs on one thread of its own, in rounds, and so may wait for a disk. */
#pragma once

#include "auth/credentials.h"
#include "auth/key_message.h"
#include "auth/keyring.h"
#include "service/keeper.h"

struct ny_keeper {
    ny_server *server;
    ny_pool *thread;
    const char *hosts[NY_CERTIFIED_HOSTS_MAX];
    size_t host_count;
    ny_buffer authority_password, signing_password;

    /* Of the thread. */
    ny_buffer source;           /* The file or the keyring that is in force, as it was read. */
    ny_credentials credentials; /* Either this is filled, or the next. */
    ny_keyring ring;
    EVP_PKEY *next_key; /* For the certificate that it is asking for, or NULL. */
    X509 *certificate;  /* Or NULL. */
    uint64_t trouble;   /* A hash of the last failure that was logged, or 0. */
    uint64_t quiet_until_micros;

    atomic_bool has_keys;
    _Atomic uint64_t first_awaited_micros;

    ny_mutex mutex;  /* Guards the rest. */
    ny_timer *timer; /* NULL before the start and after the stop. */
    size_t inbox_bytes;
    ny_buffer authority;
};

int64_t ny_keeper_now_sec(const ny_keeper *keeper);
void ny_keeper_complain(ny_keeper *keeper, const ny_status *failure); /* Once a minute, while it is the same. */

/* keeper.c: passing things on to the ny_security. */
void ny_keeper_trust(ny_keeper *keeper, const ny_authority *authorities, size_t count); /* The first is its own. */
bool ny_keeper_wants_certificate(const ny_keeper *keeper, const ny_authority *authority);
NY_MUST_USE ny_code ny_keeper_certify(const ny_keeper *keeper, const ny_authority *authority, EVP_PKEY *key,
                                      const char *const *hosts, size_t host_count, X509 **out, ny_status *status);
/* Takes over a certificate for `next_key`. */
NY_MUST_USE ny_code ny_keeper_install(ny_keeper *keeper, X509 *certificate, ny_status *status);
/* For one that has the authority's key. Does nothing while its certificate is good. */
NY_MUST_USE ny_code ny_keeper_renew_own(ny_keeper *keeper, const ny_authority *authority, ny_status *status);

/* from_file.c */
NY_MUST_USE ny_code ny_keeper_follow_file(ny_keeper *keeper, ny_status *status);

/* from_catalog.c */
NY_MUST_USE ny_code ny_keeper_follow_catalog(ny_keeper *keeper, ny_status *status);
NY_MUST_USE ny_code ny_keeper_hear(ny_keeper *keeper, ny_peer *from, const ny_key_message *message, ny_status *status);
