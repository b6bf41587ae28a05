/* What the files of this folder share. */
#pragma once

#include <gssapi/gssapi.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <krb5.h>

#include "auth/kerberos.h"
#include "os/lock.h"

struct ny_kerberos {
    char *service;
    char *keytab; /* As the library names it, or NULL for the user's cache. The rest is for a keytab. */
    bool uses_auth_to_local;
    ny_kerberos_name name;
    char *cache_name;

    ny_mutex mutex; /* For the rest. Held while the KDC is asked, so only by callers that may wait. */
    krb5_context context;
    krb5_principal principal;
    krb5_ccache cache;
    uint64_t renew_micros, expiry_micros; /* Monotonic. */
    ny_status failure;                    /* Of the latest request to the KDC. */
};

/* What a client presents. May wait for the KDC. */
NY_MUST_USE ny_code ny_kerberos_initiator(ny_kerberos *kerberos, gss_OID mechanism, gss_cred_id_t *out,
                                          ny_status *status);
/* All of a keytab's keys for the service, whatever their host. */
NY_MUST_USE ny_code ny_kerberos_acceptor(const char *keytab, const char *service, gss_OID mechanism,
                                         bool refuses_replays, gss_cred_id_t *out, ny_status *status);
/* The first token of an exchange with SERVICE/HOST, whose ticket stays in the cache. May wait for the KDC. */
NY_MUST_USE ny_code ny_kerberos_first_token(gss_cred_id_t initiator, gss_OID mechanism, const char *service,
                                            const char *host, ny_buffer *token, ny_status *status);

NY_MUST_USE ny_code ny_kerberos_name_of_principal(krb5_context context, krb5_principal principal,
                                                  bool uses_auth_to_local, ny_kerberos_name *out, ny_status *status);
/* Without a realm, it is of the default one. */
NY_MUST_USE ny_code ny_kerberos_name_of_text(const char *text, bool uses_auth_to_local, ny_kerberos_name *out,
                                             ny_status *status);

/* These set the status to the library's words: NY_NETWORK_ERROR if the KDC is out of reach, else NY_NOT_AUTHORIZED. */
NY_MUST_USE ny_code ny_krb5_fail(krb5_context context, krb5_error_code error, ny_status *status);
NY_MUST_USE ny_code ny_gss_fail(OM_uint32 major, OM_uint32 minor, ny_status *status);

static inline void ny_gss_release_credential(gss_cred_id_t *credential) {
    OM_uint32 ignored;
    (void)gss_release_cred(&ignored, credential);
}
static inline void ny_gss_release_name(gss_name_t *name) {
    OM_uint32 ignored;
    (void)gss_release_name(&ignored, name);
}
static inline void ny_gss_release_buffer(gss_buffer_desc *buffer) {
    OM_uint32 ignored;
    (void)gss_release_buffer(&ignored, buffer);
}
static inline void ny_gss_release_context(gss_ctx_id_t *context) {
    OM_uint32 ignored;
    (void)gss_delete_sec_context(&ignored, context, GSS_C_NO_BUFFER);
}
