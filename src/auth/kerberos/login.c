/* A process's own Kerberos login: from a keytab, with its renewal, or from the user's ticket cache. */
#include <ctype.h>
#include <netdb.h>
#include <unistd.h>

#include "auth/kerberos/internal.h"
#include "auth/private_file.h"
#include "runtime/log.h"

enum { SECOND_MICROS = 1000000, RETRY_MICROS = SECOND_MICROS };

static uint64_t now_micros(void) {
    return ny_os_monotonic_micros(ny_os_real());
}

/* Kerberos counts seconds in 32 bits that wrap. */
static uint64_t micros_until(krb5_context context, krb5_timestamp end) {
    krb5_timestamp now = 0;
    if (krb5_timeofday(context, &now) != 0) return 0;
    int32_t seconds = (int32_t)((uint32_t)end - (uint32_t)now);
    return seconds > 0 ? (uint64_t)seconds * SECOND_MICROS : 0;
}

/* Exchanges read the cache meanwhile, so it is replaced in one step. */
static krb5_error_code store_ticket(ny_kerberos *kerberos, krb5_creds *ticket) {
    krb5_context context = kerberos->context;
    krb5_ccache fresh = NULL;
    krb5_error_code error = krb5_cc_new_unique(context, "MEMORY", NULL, &fresh);
    if (error) return error;
    error = krb5_cc_initialize(context, fresh, ticket->client);
    if (!error) error = krb5_cc_store_cred(context, fresh, ticket);
    if (!error) error = krb5_cc_move(context, fresh, kerberos->cache);
    if (error) (void)krb5_cc_destroy(context, fresh);
    return error;
}

/* The keytab is read each time, so that its keys can be rotated. */
static ny_code ask_kdc(ny_kerberos *kerberos, ny_status *status) {
    krb5_context context = kerberos->context;
    krb5_keytab keytab = NULL;
    krb5_creds ticket = {0};
    krb5_error_code error = krb5_kt_resolve(context, kerberos->keytab, &keytab);
    if (!error) error = krb5_get_init_creds_keytab(context, &ticket, kerberos->principal, keytab, 0, NULL, NULL);
    if (!error) error = store_ticket(kerberos, &ticket);
    ny_code code = error ? ny_krb5_fail(context, error, status) : NY_OK;
    uint64_t now = now_micros();
    if (code == NY_OK) {
        uint64_t life_micros = micros_until(context, ticket.times.endtime);
        kerberos->expiry_micros = now + life_micros;
        kerberos->renew_micros = now + life_micros / 2;
    } else {
        uint64_t left_micros = kerberos->expiry_micros > now ? kerberos->expiry_micros - now : 0;
        kerberos->renew_micros = now + NY_MAX(left_micros / 4, (uint64_t)RETRY_MICROS);
        ny_status_prefix(status, "logging in to Kerberos as %s", kerberos->name.principal);
    }
    krb5_free_cred_contents(context, &ticket);
    if (keytab) (void)krb5_kt_close(context, keytab);
    return code;
}

/* While the old ticket lasts, a failure is only a warning. */
static ny_code renew_if_due(ny_kerberos *kerberos, ny_status *status) {
    ny_mutex_lock(&kerberos->mutex);
    if (now_micros() >= kerberos->renew_micros && !NY_PLANTED("ticket_is_never_renewed")) {
        kerberos->failure.code = ask_kdc(kerberos, &kerberos->failure);
        if (kerberos->failure.code != NY_OK) ny_log(NY_LOG_WARNING, "%s", kerberos->failure.message);
    }
    ny_code code = now_micros() < kerberos->expiry_micros ? NY_OK : kerberos->failure.code;
    if (code != NY_OK) *status = kerberos->failure;
    ny_mutex_unlock(&kerberos->mutex);
    return code;
}

ny_code ny_kerberos_initiator(ny_kerberos *kerberos, gss_OID mechanism, gss_cred_id_t *out, ny_status *status) {
    *out = GSS_C_NO_CREDENTIAL;
    ny_code code = kerberos->keytab ? renew_if_due(kerberos, status) : NY_OK;
    if (code != NY_OK) return code;
    gss_key_value_element_desc cache = {"ccache", kerberos->cache_name};
    gss_key_value_set_desc store = {1, &cache};
    OM_uint32 minor;
    OM_uint32 major =
        gss_acquire_cred_from(&minor, GSS_C_NO_NAME, GSS_C_INDEFINITE, &(gss_OID_set_desc){1, mechanism},
                              GSS_C_INITIATE, kerberos->keytab ? &store : GSS_C_NO_CRED_STORE, out, NULL, NULL);
    return GSS_ERROR(major) ? ny_gss_fail(major, minor, status) : NY_OK;
}

static void put_full_host_name(ny_buffer *out) {
    char name[256] = "";
    (void)gethostname(name, sizeof name - 1);
    struct addrinfo *found = NULL;
    bool is_found = getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME}, &found) == 0;
    for (const char *at = is_found && found->ai_canonname ? found->ai_canonname : name; *at; at++)
        ny_put_u8(out, (uint8_t)tolower((unsigned char)*at));
    if (is_found) freeaddrinfo(found);
}

static ny_code read_principal(ny_kerberos *kerberos, const char *pattern, ny_status *status) {
    ny_buffer text = {0};
    for (const char *host; (host = strstr(pattern, "_HOST")); pattern = host + strlen("_HOST")) {
        ny_put_bytes(&text, pattern, (size_t)(host - pattern));
        put_full_host_name(&text);
    }
    ny_put_text(&text, pattern);
    krb5_error_code error = krb5_parse_name(kerberos->context, ny_buffer_text(&text), &kerberos->principal);
    ny_code code = NY_OK;
    if (error) code = ny_krb5_fail(kerberos->context, error, status);
    else if (kerberos->principal->length != 2) code = ny_fail(status, NY_INVALID_ARGUMENT, "it must be SERVICE/HOST");
    if (code != NY_OK) ny_status_prefix(status, "principal '%.300s'", ny_buffer_text(&text));
    ny_buffer_free(&text);
    if (code != NY_OK) return code;
    const krb5_data *service = kerberos->principal->data;
    kerberos->service = ny_format("%.*s", (int)service->length, service->data);
    return ny_kerberos_name_of_principal(kerberos->context, kerberos->principal, kerberos->uses_auth_to_local,
                                         &kerberos->name, status);
}

static ny_code check_keytab(const ny_kerberos *kerberos, const ny_keytab_settings *settings, ny_status *status) {
    if (ny_private_file_check(settings->keytab_file, settings->allows_world_readable_keytab, status) != NY_OK)
        return status->code;
    krb5_keytab keytab = NULL;
    krb5_keytab_entry entry = {0};
    krb5_error_code error = krb5_kt_resolve(kerberos->context, kerberos->keytab, &keytab);
    if (!error) error = krb5_kt_get_entry(kerberos->context, keytab, kerberos->principal, 0, 0, &entry);
    ny_code code = error ? ny_krb5_fail(kerberos->context, error, status) : NY_OK;
    if (!error) (void)krb5_free_keytab_entry_contents(kerberos->context, &entry);
    if (keytab) (void)krb5_kt_close(kerberos->context, keytab);
    return code;
}

static ny_code log_in(ny_kerberos *kerberos, const ny_keytab_settings *settings, ny_status *status) {
    krb5_error_code error = krb5_init_context(&kerberos->context);
    if (!error) error = krb5_cc_new_unique(kerberos->context, "MEMORY", NULL, &kerberos->cache);
    if (error) return ny_krb5_fail(kerberos->context, error, status);
    kerberos->cache_name = ny_format("MEMORY:%s", krb5_cc_get_name(kerberos->context, kerberos->cache));
    ny_code code = read_principal(kerberos, settings->principal, status);
    if (code == NY_OK) code = check_keytab(kerberos, settings, status);
    if (code != NY_OK) return code;
    kerberos->failure.code = code = ask_kdc(kerberos, &kerberos->failure);
    if (code == NY_OK) ny_log(NY_LOG_INFO, "Logged in to Kerberos as %s", kerberos->name.principal);
    else if (code == NY_NETWORK_ERROR) ny_log(NY_LOG_WARNING, "%s; will try again", kerberos->failure.message);
    else *status = kerberos->failure;
    return code == NY_NETWORK_ERROR ? NY_OK : code;
}

ny_code ny_kerberos_open_keytab(const ny_keytab_settings *settings, ny_kerberos **out, ny_status *status) {
    ny_kerberos *kerberos = NY_NEW(ny_kerberos);
    ny_mutex_init(&kerberos->mutex);
    kerberos->keytab = ny_format("FILE:%s", settings->keytab_file);
    kerberos->uses_auth_to_local = settings->uses_auth_to_local;
    ny_code code = log_in(kerberos, settings, status);
    *out = code == NY_OK ? kerberos : NULL;
    if (code == NY_OK) return NY_OK;
    ny_status_prefix(status, "keytab %s", settings->keytab_file);
    ny_kerberos_free(kerberos);
    return code;
}

ny_code ny_kerberos_of_flags(const ny_flags *flags, ny_kerberos **out, ny_status *status) {
    *out = NULL;
    if (!flags->keytab_file[0]) return NY_OK;
    ny_keytab_settings settings = {.keytab_file = flags->keytab_file,
                                   .principal = flags->principal,
                                   .uses_auth_to_local = flags->use_system_auth_to_local,
                                   .allows_world_readable_keytab = flags->allow_world_readable_credentials};
    return ny_kerberos_open_keytab(&settings, out, status);
}

ny_kerberos *ny_kerberos_open_cache(const char *service) {
    ny_kerberos *kerberos = NY_NEW(ny_kerberos);
    ny_mutex_init(&kerberos->mutex);
    kerberos->service = ny_strdup(service);
    return kerberos;
}

void ny_kerberos_free(ny_kerberos *kerberos) {
    if (!kerberos) return;
    if (kerberos->cache) (void)krb5_cc_destroy(kerberos->context, kerberos->cache);
    krb5_free_principal(kerberos->context, kerberos->principal);
    krb5_free_context(kerberos->context);
    ny_mutex_destroy(&kerberos->mutex);
    free(kerberos->cache_name);
    free(kerberos->keytab);
    free(kerberos->service);
    free(kerberos);
}

const ny_kerberos_name *ny_kerberos_own_name(const ny_kerberos *kerberos) {
    return &kerberos->name;
}

static bool cache_has_ticket(krb5_context context) {
    krb5_ccache cache = NULL;
    if (krb5_cc_default(context, &cache) != 0) return false;
    bool is_found = false;
    krb5_cc_cursor cursor;
    if (krb5_cc_start_seq_get(context, cache, &cursor) == 0) {
        for (krb5_creds ticket; !is_found && krb5_cc_next_cred(context, cache, &cursor, &ticket) == 0;) {
            is_found = !krb5_is_config_principal(context, ticket.server) && micros_until(context, ticket.times.endtime);
            krb5_free_cred_contents(context, &ticket);
        }
        (void)krb5_cc_end_seq_get(context, cache, &cursor);
    }
    (void)krb5_cc_close(context, cache);
    return is_found;
}

/* KRB5_CLIENT_KTNAME, from which the library fills the cache by itself. */
static bool has_client_keytab(krb5_context context) {
    krb5_keytab keytab = NULL;
    if (krb5_kt_client_default(context, &keytab) != 0) return false;
    bool has_keys = krb5_kt_have_content(context, keytab) == 0;
    (void)krb5_kt_close(context, keytab);
    return has_keys;
}

bool ny_kerberos_can_log_in(ny_kerberos *kerberos) {
    if (kerberos->keytab) return true;
    krb5_context context = NULL;
    if (krb5_init_context(&context) != 0) return false;
    bool can = cache_has_ticket(context) || has_client_keytab(context);
    krb5_free_context(context);
    return can;
}
