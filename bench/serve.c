#include "serve.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double bench_seconds(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

double bench_cpu_seconds(void) {
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

void bench_require(ny_code code, const ny_status *status) {
    if (code == NY_OK) return;
    (void)fprintf(stderr, "%s\n", status->message);
    _Exit(EXIT_FAILURE);
}

void bench_reply(json_t *reply) {
    if (json_dumpf(reply, stdout, JSON_COMPACT) != 0 || putchar('\n') == EOF || fflush(stdout) != 0) exit(EXIT_FAILURE);
    json_decref(reply);
}

json_t *bench_rows(double seconds, json_t *rows) {
    return json_pack("{s:f, s:o}", "seconds", seconds, "rows", rows);
}

json_t *bench_error(const char *message) {
    return json_pack("{s:s}", "error", message);
}

void bench_serve(bench_statement *run, void *context) {
    char *sql = NULL;
    size_t capacity = 0;
    while (getdelim(&sql, &capacity, '\0', stdin) > 0) bench_reply(run(context, sql));
    free(sql);
}
