/* The certificate of --sql_certificate_file, which clients are shown instead of the server's own. */
#pragma once

#include "auth/pem.h"
#include "auth/tls.h"

/* *out is none without the flag. */
NY_MUST_USE ny_code ny_pg_certificate_load(const ny_flags *flags, ny_certified_key *out, ny_status *status);

/* The server's end of a connection, on which the client may show a certificate. `given` may be none. */
NY_MUST_USE ny_code ny_pg_tls_create(ny_security *security, const ny_certified_key *given, ny_tls **out,
                                     ny_status *status);
