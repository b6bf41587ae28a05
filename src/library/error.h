/* From statuses to the errors of nyala.h. */
#pragma once

#include "base/status.h"
#include "nyala.h"

/* A status's code may name a public one outright, where Kudu's codes are too coarse. These never leave the library. */
enum { NY_PUBLIC_CODE_BASE = 100 };
#define NY_PUBLIC_CODE(code) ((ny_code)(NY_PUBLIC_CODE_BASE + (code)))
#define NY_BAD_VALUE NY_PUBLIC_CODE(NYALA_BAD_VALUE)

/* `status` is read only after a failure, and `error` may be NULL. */
nyala_code ny_error_report(ny_code code, const ny_status *status, nyala_error *error);
int ny_error_number(nyala_code code); /* For Arrow's streams, which speak in errno values. */

/* Gives a failure another code, and returns that. */
static inline ny_code ny_status_recode(ny_status *status, ny_code code) {
    return status->code = code;
}
