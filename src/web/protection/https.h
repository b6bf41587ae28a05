/* The certificate and the ciphers of the web port. OpenSSL reads and checks them, and the HTTP library's own TLS, which
 * is GnuTLS, uses them. */
#pragma once

#include "base/bytes.h"
#include "runtime/flags.h"

/* All empty for plain HTTP. */
typedef struct {
    ny_buffer certificate_pem, key_pem, priorities;
} ny_https;

/* From --webserver_certificate_file; or else, with --credentials, a new certificate for those hosts from the cluster's
 * authority. Free *out even after a failure. */
NY_MUST_USE ny_code ny_https_load(const ny_flags *flags, const char *const *hosts, size_t host_count, ny_https *out,
                                  ny_status *status);
void ny_https_free(ny_https *https);
