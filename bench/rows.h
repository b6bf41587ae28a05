/* What the programs that use Nyala's client share. */
#pragma once

#include "client/client.h"

extern _Thread_local ny_status bench_status;
void bench_require(ny_code code); /* Unless it is NY_OK, prints bench_status and ends the process. */
#define BENCH_CHECK(condition, ...)                                                                                    \
    bench_require((condition) ? NY_OK : ny_fail(&bench_status, NY_RUNTIME_ERROR, __VA_ARGS__))

/* The mean bytes in a row: fixed cells at their width, and strings without a length. */
double bench_mean_bytes(const ny_vector *columns, uint32_t count);
