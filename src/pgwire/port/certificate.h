/* The certificate of --sql_certificate_file, which clients are shown instead of the server's own. */
#pragma once

#include "auth/tls.h"

typedef struct ny_pg_certificate ny_pg_certificate;

/* *out is NULL without the flag. */
NY_MUST_USE ny_code ny_pg_certificate_load(const ny_flags *flags, ny_pg_certificate **out, ny_status *status);
void ny_pg_certificate_free(ny_pg_certificate *certificate); /* Accepts NULL. */

/* The server's end of a connection, on which the client may show a certificate. `given` may be NULL. */
NY_MUST_USE ny_code ny_pg_tls_create(ny_security *security, const ny_pg_certificate *given, ny_tls **out,
                                     ny_status *status);
