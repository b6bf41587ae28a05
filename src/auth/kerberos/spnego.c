/* Kerberos in one round: for HTTP (RFC 4559), and for PostgreSQL's clients. */
#include "auth/kerberos/internal.h"
#include "base/base64.h"

#define SERVICE "HTTP"

static gss_OID_desc spnego_mechanism = {6, "\x2b\x06\x01\x05\x05\x02"};

static ny_code name_peer(gss_name_t peer, bool uses_auth_to_local, ny_kerberos_name *out, ny_status *status) {
    OM_uint32 minor;
    gss_buffer_desc shown = GSS_C_EMPTY_BUFFER;
    OM_uint32 major = gss_display_name(&minor, peer, &shown, NULL);
    if (GSS_ERROR(major)) return ny_gss_fail(major, minor, status);
    char *text = ny_format("%.*s", (int)shown.length, (const char *)shown.value);
    ny_code code = ny_kerberos_name_of_text(text, uses_auth_to_local, out, status);
    ny_gss_release_buffer(&shown);
    free(text);
    return code;
}

static ny_code accept_token(gss_cred_id_t acceptor, ny_slice token, bool uses_auth_to_local, ny_kerberos_name *client,
                            ny_buffer *answer, ny_status *status) {
    OM_uint32 minor;
    gss_ctx_id_t context = GSS_C_NO_CONTEXT;
    gss_name_t peer = GSS_C_NO_NAME;
    gss_buffer_desc in = {token.size, (void *)token.data}, out = GSS_C_EMPTY_BUFFER;
    OM_uint32 major = gss_accept_sec_context(&minor, &context, acceptor, &in, GSS_C_NO_CHANNEL_BINDINGS, &peer, NULL,
                                             &out, NULL, NULL, NULL);
    ny_code code;
    if (GSS_ERROR(major)) code = ny_gss_fail(major, minor, status);
    else if (major != GSS_S_COMPLETE) code = ny_fail(status, NY_NOT_AUTHORIZED, "the token holds no Kerberos ticket");
    else code = name_peer(peer, uses_auth_to_local, client, status);
    if (code == NY_OK) ny_put_bytes(answer, out.value, out.length);
    ny_gss_release_buffer(&out);
    ny_gss_release_name(&peer);
    ny_gss_release_context(&context);
    return code;
}

ny_code ny_spnego_accept(const char *keytab_file, bool uses_auth_to_local, const char *token, ny_kerberos_name *client,
                         ny_buffer *answer, ny_status *status) {
    char *keytab = ny_format("FILE:%s", keytab_file);
    ny_slice text = ny_slice_of(token);
    ny_buffer bytes = {0}, reply = {0};
    gss_cred_id_t acceptor = GSS_C_NO_CREDENTIAL;
    ny_code code = NY_OK;
    if (text.size == 0 || text.size > NY_KERBEROS_TOKEN_BYTES_MAX || !ny_read_base64(text, &bytes))
        code = ny_fail(status, NY_NOT_AUTHORIZED, "the token must be base 64, of at most 128 KiB");
    if (code == NY_OK) code = ny_kerberos_acceptor(keytab, SERVICE, &spnego_mechanism, true, &acceptor, status);
    if (code == NY_OK)
        code = accept_token(acceptor, ny_buffer_slice(&bytes), uses_auth_to_local, client, &reply, status);
    if (code == NY_OK) ny_put_base64(answer, ny_buffer_slice(&reply));
    else ny_status_prefix(status, "SPNEGO");
    ny_buffer_free(&reply);
    ny_gss_release_credential(&acceptor);
    ny_buffer_free(&bytes);
    free(keytab);
    return code;
}

ny_code ny_kerberos_accept_ticket(ny_kerberos *kerberos, const char *other_service, ny_slice token,
                                  ny_kerberos_name *client, ny_buffer *answer, ny_status *status) {
    const char *services[] = {other_service, kerberos->service};
    ny_code code = NY_NOT_AUTHORIZED;
    for (size_t i = 0; i < NY_COUNT(services) && code != NY_OK; i++) {
        gss_cred_id_t acceptor = GSS_C_NO_CREDENTIAL;
        code = ny_kerberos_acceptor(kerberos->keytab, services[i], gss_mech_krb5, true, &acceptor, status);
        if (code == NY_OK) code = accept_token(acceptor, token, kerberos->uses_auth_to_local, client, answer, status);
        ny_gss_release_credential(&acceptor);
    }
    if (code != NY_OK) ny_status_prefix(status, "GSSAPI");
    return code;
}

ny_code ny_spnego_initiate(ny_kerberos *kerberos, const char *host, ny_buffer *token, ny_status *status) {
    gss_cred_id_t initiator = GSS_C_NO_CREDENTIAL;
    ny_buffer bytes = {0};
    ny_code code = ny_kerberos_initiator(kerberos, &spnego_mechanism, &initiator, status);
    if (code == NY_OK) code = ny_kerberos_first_token(initiator, &spnego_mechanism, SERVICE, host, &bytes, status);
    if (code == NY_OK) ny_put_base64(token, ny_buffer_slice(&bytes));
    ny_buffer_free(&bytes);
    ny_gss_release_credential(&initiator);
    return code;
}
