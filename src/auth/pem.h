/* Certificates and private keys as text, and the pair of files by which an operator gives a port its own. */
#pragma once

#include <openssl/x509.h>

#include "base/bytes.h"
#include "base/status.h"

typedef STACK_OF(X509) ny_certificates;

/* One or more in PEM, or one in DER. The caller frees *out with sk_X509_pop_free. */
NY_MUST_USE ny_code ny_certificates_decode(ny_slice bytes, ny_certificates **out, ny_status *status);
NY_MUST_USE ny_code ny_pem_read_file(const char *path, ny_buffer *text, ny_status *status); /* It may be a pipe. */
/* These append. */
void ny_put_certificate_pem(ny_buffer *out, const X509 *certificate);
void ny_put_key_pem(ny_buffer *secret, const EVP_PKEY *key);

/* All zeros is none. */
typedef struct {
    X509 *certificate;
    ny_certificates *intermediates; /* Or NULL. */
    EVP_PKEY *key;
} ny_certified_key;
void ny_certified_key_free(ny_certified_key *certified);

/* The flags --PORT_certificate_file, --PORT_private_key_file and --PORT_private_key_password_cmd, which may be empty.
 */
typedef struct {
    const char *port, *certificate_file, *key_file, *password_command;
    bool allows_world_readable_key;
} ny_certificate_flags;
/* Checks that the key is the first certificate's. Errors name the flag, and leave *out as none. Blocks. */
NY_MUST_USE ny_code ny_certified_key_load(const ny_certificate_flags *flags, ny_certified_key *out, ny_status *status);
