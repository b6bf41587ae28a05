/* What the files behind security.h share. */
#pragma once

#include "auth/security.h"
#include "auth/subnets.h"
#include "os/lock.h"

struct ny_security {
    ny_arena texts;
    ny_security_settings settings;
    ny_subnets trusted_subnets;
    struct ny_tls_context *tls;
    ny_token_keys *token_keys;
    bool has_given_certificate;

    ny_mutex mutex; /* Guards the rest. */
    ny_identity self;
    ny_kerberos *kerberos;
    ny_jwt_verifier *jwt_verifier;
    ny_buffer token, jwt;
};

void ny_security_set_self(ny_security *security, const char *user, const char *principal, ny_login_kind how);
