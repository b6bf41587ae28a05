/* Makes certificates. */
#include "auth/authority.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <time.h>

#include "base/id.h"

enum {
    BACKDATED_SEC = 24 * 3600, /* So that a peer whose clock is behind accepts a new certificate. */
    SERIAL_BITS = 127,
};
#define LATEST_SEC INT64_C(253402300799) /* The end of the year 9999, after which X.509 has no dates. */

static int64_t seconds_of(const ASN1_TIME *time) {
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;
}

int64_t ny_certificate_expiry_sec(const X509 *certificate) {
    return seconds_of(X509_get0_notAfter(certificate));
}

bool ny_certificate_is_due(const X509 *certificate, int64_t now_sec) {
    int64_t start_sec = seconds_of(X509_get0_notBefore(certificate)), issued_sec = start_sec + BACKDATED_SEC;
    return now_sec < start_sec || now_sec > issued_sec + (ny_certificate_expiry_sec(certificate) - issued_sec) / 2;
}

static bool add_name(X509_NAME *name, int field, const char *text) {
    return X509_NAME_add_entry_by_NID(name, field, MBSTRING_UTF8, (const uint8_t *)text, -1, -1, 0) == 1;
}

static bool add_extension(X509 *certificate, X509 *issuer, int kind, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, kind, value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return is_added;
}

static bool add_host(GENERAL_NAMES *names, const char *host) {
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(host);
    int kind = address ? GEN_IPADD : GEN_DNS;
    ASN1_OCTET_STRING_free(address);
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, kind, host, 0);
    if (name && sk_GENERAL_NAME_push(names, name) > 0) return true;
    GENERAL_NAME_free(name);
    return false;
}

static bool add_hosts(X509 *certificate, const ny_certificate_spec *spec) {
    if (spec->host_count == 0) return true;
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool is_sound = names != NULL;
    for (size_t i = 0; is_sound && i < spec->host_count; i++) is_sound = add_host(names, spec->hosts[i]);
    is_sound = is_sound && X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
    GENERAL_NAMES_free(names);
    return is_sound;
}

static int64_t end_of(int64_t now_sec, int64_t validity_sec) {
    return now_sec + NY_MIN(validity_sec, LATEST_SEC - now_sec);
}

/* All but the names, the purposes and the signature. NULL after a failure. */
static X509 *begin_certificate(EVP_PKEY *key, int64_t now_sec, int64_t expiry_sec) {
    X509 *certificate = X509_new();
    BIGNUM *serial = BN_new();
    bool is_sound = certificate && serial && X509_set_version(certificate, X509_VERSION_3) == 1 &&
                    BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
                    BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
                    ASN1_TIME_set(X509_getm_notBefore(certificate), now_sec - BACKDATED_SEC) &&
                    ASN1_TIME_set(X509_getm_notAfter(certificate), expiry_sec) &&
                    X509_set_pubkey(certificate, key) == 1 &&
                    add_extension(certificate, certificate, NID_subject_key_identifier, "hash");
    BN_free(serial);
    if (is_sound) return certificate;
    X509_free(certificate);
    return NULL;
}

/* Signs and hands over a certificate that `is_sound`, or else frees it. */
static ny_code end_certificate(X509 *certificate, bool is_sound, const ny_authority *signer, X509 **out,
                               ny_status *status) {
    *out = NULL;
    if (is_sound && X509_set_issuer_name(certificate, X509_get_subject_name(signer->certificate)) == 1 &&
        X509_sign(certificate, signer->key, EVP_sha256()) > 0) {
        *out = certificate;
        ERR_clear_error();
        return NY_OK;
    }
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    X509_free(certificate);
    return ny_fail(status, NY_RUNTIME_ERROR, "cannot make a certificate: %s", reason ? reason : "OpenSSL has failed");
}

static ny_code certify_authority(EVP_PKEY *key, const X509_NAME *name, int64_t now_sec, int64_t validity_sec,
                                 X509 **out, ny_status *status) {
    X509 *own = name ? begin_certificate(key, now_sec, end_of(now_sec, validity_sec)) : NULL;
    bool is_sound = own && X509_set_subject_name(own, name) == 1 &&
                    add_extension(own, own, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                    add_extension(own, own, NID_key_usage, "critical,keyCertSign");
    return end_certificate(own, is_sound, &(ny_authority){own, key}, out, status);
}

/* Trust stores look authorities up by name, so no two have the same. NULL after a failure. */
static X509_NAME *draw_name(void) {
    uint8_t random[NY_ID_BYTES];
    if (RAND_bytes(random, sizeof random) != 1) return NULL;
    char *text = ny_format("Nyala cluster %.16s", ny_id_from_bytes(random).text);
    X509_NAME *name = X509_NAME_new();
    bool is_sound = name && add_name(name, NID_commonName, text);
    free(text);
    if (is_sound) return name;
    X509_NAME_free(name);
    return NULL;
}

ny_code ny_authority_create(int64_t now_sec, int64_t validity_sec, ny_authority *out, ny_status *status) {
    *out = (ny_authority){0};
    X509_NAME *name = draw_name();
    ny_code code = ny_key_generate(&out->key, status);
    if (code == NY_OK) code = certify_authority(out->key, name, now_sec, validity_sec, &out->certificate, status);
    X509_NAME_free(name);
    if (code != NY_OK) ny_authority_free(out);
    return code;
}

ny_code ny_authority_renew(ny_authority *authority, int64_t now_sec, int64_t validity_sec, ny_status *status) {
    X509 *renewed = NULL;
    ny_code code = certify_authority(authority->key, X509_get_subject_name(authority->certificate), now_sec,
                                     validity_sec, &renewed, status);
    if (code != NY_OK) return code;
    X509_free(authority->certificate);
    authority->certificate = renewed;
    return NY_OK;
}

void ny_authority_free(ny_authority *authority) {
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    *authority = (ny_authority){0};
}

ny_code ny_certificate_issue(const ny_authority *authority, EVP_PKEY *key, const ny_certificate_spec *spec,
                             int64_t now_sec, X509 **out, ny_status *status) {
    *out = NULL;
    int64_t expiry_sec = end_of(now_sec, spec->validity_sec);
    if (authority) expiry_sec = NY_MIN(expiry_sec, ny_certificate_expiry_sec(authority->certificate));
    if (expiry_sec < now_sec) return ny_fail(status, NY_ILLEGAL_STATE, "the certificate authority has expired");
    X509 *issued = begin_certificate(key, now_sec, expiry_sec);
    bool is_sound =
        issued && add_name(X509_get_subject_name(issued), NID_commonName, "Nyala server") &&
        add_name(X509_get_subject_name(issued), NID_userId, spec->user) && add_hosts(issued, spec) &&
        add_extension(issued, issued, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(issued, issued, NID_key_usage, "critical,digitalSignature") &&
        add_extension(issued, issued, NID_ext_key_usage, "serverAuth,clientAuth") &&
        (!authority || add_extension(issued, authority->certificate, NID_authority_key_identifier, "keyid"));
    return end_certificate(issued, is_sound, authority ? authority : &(ny_authority){issued, key}, out, status);
}
