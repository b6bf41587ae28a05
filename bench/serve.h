/* How the benchmark's programs talk to run.py: requests end with a NUL, and each reply is one line of JSON. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/status.h"

double bench_seconds(void);                                /* On a monotonic clock. */
double bench_cpu_seconds(void);                            /* Of this thread. */
void bench_require(ny_code code, const ny_status *status); /* After a failure, says why and exits. */
void bench_reply(json_t *reply);                           /* Takes over the reference. */

/* Runs one statement, and returns bench_rows or bench_error. */
typedef json_t *bench_statement(void *context, const char *sql);
json_t *bench_rows(double seconds, json_t *rows); /* Takes over `rows`: arrays of strings and nulls. */
json_t *bench_error(const char *message);
/* Serves one session until the input ends. `socket`, unless NULL, is the number of an inherited socket, on which
 * another thread serves `second` meanwhile. */
void bench_serve(bench_statement *run, void *session, const char *socket, void *second);
