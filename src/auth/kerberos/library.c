/* MIT Kerberos's errors, names and credentials, in Nyala's terms. */
#include "auth/kerberos/internal.h"
#include "auth/user_name.h"

static bool is_out_of_reach(krb5_error_code error) {
    return error == KRB5_KDC_UNREACH || error == KRB5_REALM_CANT_RESOLVE || error == KRB5KDC_ERR_SVC_UNAVAILABLE;
}

ny_code ny_krb5_fail(krb5_context context, krb5_error_code error, ny_status *status) {
    const char *message = krb5_get_error_message(context, error);
    ny_code code = is_out_of_reach(error) ? NY_NETWORK_ERROR : NY_NOT_AUTHORIZED;
    ny_status_set(status, code, "%s", message);
    krb5_free_error_message(context, message);
    return code;
}

ny_code ny_gss_fail(OM_uint32 major, OM_uint32 minor, ny_status *status) {
    OM_uint32 ignored, more = 0;
    gss_buffer_desc text = GSS_C_EMPTY_BUFFER;
    bool has_detail = minor != 0 && GSS_ROUTINE_ERROR(major) != GSS_S_DEFECTIVE_TOKEN;
    (void)gss_display_status(&ignored, has_detail ? minor : major, has_detail ? GSS_C_MECH_CODE : GSS_C_GSS_CODE,
                             GSS_C_NO_OID, &more, &text);
    ny_code code = is_out_of_reach((krb5_error_code)minor) ? NY_NETWORK_ERROR : NY_NOT_AUTHORIZED;
    ny_status_set(status, code, "%.*s", (int)text.length, text.value ? (const char *)text.value : "");
    ny_gss_release_buffer(&text);
    return code;
}

static bool copy_name(char *out, ny_slice name) {
    if (!name.data || name.size > NY_KERBEROS_NAME_BYTES_MAX || !ny_is_user_name(name)) return false;
    memmove(out, name.data, name.size);
    out[name.size] = '\0';
    return true;
}

/* Where no rule applies, the user is the first part, as in Kudu and Hadoop. */
static ny_code map_to_user(krb5_context context, krb5_principal principal, bool uses_auth_to_local, char *user,
                           ny_status *status) {
    krb5_error_code error = KRB5_LNAME_NOTRANS;
    if (uses_auth_to_local) error = krb5_aname_to_localname(context, principal, NY_KERBEROS_NAME_BYTES_MAX + 1, user);
    ny_slice name = {0};
    if (error == 0) name = ny_slice_of(user);
    else if (error != KRB5_LNAME_NOTRANS && error != KRB5_PLUGIN_NO_HANDLE) return ny_krb5_fail(context, error, status);
    else if (principal->length > 0) name = (ny_slice){(const uint8_t *)principal->data->data, principal->data->length};
    return copy_name(user, name) ? NY_OK : ny_fail(status, NY_NOT_AUTHORIZED, "it maps to no usable user name");
}

ny_code ny_kerberos_name_of_principal(krb5_context context, krb5_principal principal, bool uses_auth_to_local,
                                      ny_kerberos_name *out, ny_status *status) {
    char *text = NULL;
    krb5_error_code error = krb5_unparse_name(context, principal, &text);
    if (error) return ny_krb5_fail(context, error, status);
    bool is_usable = copy_name(out->principal, ny_slice_of(text));
    krb5_free_unparsed_name(context, text);
    if (!is_usable) return ny_fail(status, NY_NOT_AUTHORIZED, "the principal is too long, or has control characters");
    if (krb5_principal_compare_any_realm(context, principal, krb5_anonymous_principal()))
        return ny_fail(status, NY_NOT_AUTHORIZED, "an anonymous ticket is no login");
    ny_code code = map_to_user(context, principal, uses_auth_to_local, out->user, status);
    if (code != NY_OK) ny_status_prefix(status, "principal %s", out->principal);
    return code;
}

ny_code ny_kerberos_name_of_text(const char *text, bool uses_auth_to_local, ny_kerberos_name *out, ny_status *status) {
    krb5_context context = NULL;
    krb5_principal principal = NULL;
    krb5_error_code error = krb5_init_context(&context);
    if (!error) error = krb5_parse_name(context, text, &principal);
    ny_code code = error ? ny_krb5_fail(context, error, status)
                         : ny_kerberos_name_of_principal(context, principal, uses_auth_to_local, out, status);
    krb5_free_principal(context, principal);
    krb5_free_context(context);
    return code;
}

/* "SERVICE@HOST", or "SERVICE" for any host. */
static OM_uint32 import_service(OM_uint32 *minor, const char *text, gss_name_t *out) {
    gss_buffer_desc name = {strlen(text), (void *)text};
    return gss_import_name(minor, &name, GSS_C_NT_HOSTBASED_SERVICE, out);
}

static bool has_key(krb5_context context, krb5_keytab keytab, const char *service) {
    krb5_kt_cursor cursor;
    if (krb5_kt_start_seq_get(context, keytab, &cursor) != 0) return false;
    bool is_found = false;
    for (krb5_keytab_entry entry; !is_found && krb5_kt_next_entry(context, keytab, &entry, &cursor) == 0;) {
        const krb5_data *first = entry.principal->data;
        is_found = entry.principal->length == 2 &&
                   ny_slice_equal((ny_slice){(const uint8_t *)first->data, first->length}, ny_slice_of(service));
        (void)krb5_free_keytab_entry_contents(context, &entry);
    }
    (void)krb5_kt_end_seq_get(context, keytab, &cursor);
    return is_found;
}

/* The library would find this out too, but 1.20 then leaks, once for every caller. */
static bool serves(const char *keytab_name, const char *service) {
    krb5_context context = NULL;
    krb5_keytab keytab = NULL;
    bool does = krb5_init_context(&context) == 0 && krb5_kt_resolve(context, keytab_name, &keytab) == 0 &&
                has_key(context, keytab, service);
    if (keytab) (void)krb5_kt_close(context, keytab);
    krb5_free_context(context);
    return does;
}

ny_code ny_kerberos_acceptor(const char *keytab, const char *service, gss_OID mechanism, bool refuses_replays,
                             gss_cred_id_t *out, ny_status *status) {
    *out = GSS_C_NO_CREDENTIAL;
    if (!serves(keytab, service))
        return ny_fail(status, NY_NOT_AUTHORIZED, "the server's keytab cannot be read, or has no key for %s/", service);
    gss_key_value_element_desc places[] = {{"keytab", keytab}, {"rcache", "none:"}};
    /* SASL needs no replay cache: the steps after the ticket need the session key. One round has no such steps. */
    gss_key_value_set_desc store = {refuses_replays ? 1 : 2, places};
    OM_uint32 minor;
    gss_name_t name = GSS_C_NO_NAME;
    OM_uint32 major = import_service(&minor, service, &name);
    if (!GSS_ERROR(major))
        major = gss_acquire_cred_from(&minor, name, GSS_C_INDEFINITE, &(gss_OID_set_desc){1, mechanism}, GSS_C_ACCEPT,
                                      &store, out, NULL, NULL);
    ny_code code = GSS_ERROR(major) ? ny_gss_fail(major, minor, status) : NY_OK;
    ny_gss_release_name(&name);
    return code;
}

ny_code ny_kerberos_first_token(gss_cred_id_t initiator, gss_OID mechanism, const char *service, const char *host,
                                ny_buffer *token, ny_status *status) {
    char *text = ny_format("%s@%s", service, host);
    OM_uint32 minor;
    gss_name_t name = GSS_C_NO_NAME;
    gss_ctx_id_t context = GSS_C_NO_CONTEXT;
    gss_buffer_desc first = GSS_C_EMPTY_BUFFER;
    OM_uint32 major = import_service(&minor, text, &name);
    if (!GSS_ERROR(major))
        major = gss_init_sec_context(&minor, initiator, &context, name, mechanism, GSS_C_MUTUAL_FLAG, 0,
                                     GSS_C_NO_CHANNEL_BINDINGS, GSS_C_NO_BUFFER, NULL, &first, NULL, NULL);
    ny_code code = GSS_ERROR(major) ? ny_gss_fail(major, minor, status) : NY_OK;
    if (code == NY_OK) ny_put_bytes(token, first.value, first.length);
    else ny_status_prefix(status, "no Kerberos ticket for %s/%s", service, host);
    ny_gss_release_buffer(&first);
    ny_gss_release_context(&context);
    ny_gss_release_name(&name);
    free(text);
    return code;
}
