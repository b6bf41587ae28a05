/* What the programs that use Nyala's client share. */
#pragma once

#include "client/client.h"
#include "serve.h"

extern _Thread_local ny_status bench_status;
/* Both end the process after a failure. The call is given &bench_status. */
#define BENCH_TRY(call) bench_require(call, &bench_status)
#define BENCH_CHECK(condition, ...)                                                                                    \
    BENCH_TRY((condition) ? NY_OK : ny_fail(&bench_status, NY_RUNTIME_ERROR, __VA_ARGS__))

/* The mean bytes in a row: fixed cells at their width, and strings without a length. */
double bench_mean_bytes(const ny_vector *columns, uint32_t count);
