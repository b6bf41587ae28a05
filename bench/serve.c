#include "serve.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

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

static void reply_to(FILE *out, json_t *reply) {
    if (json_dumpf(reply, out, JSON_COMPACT) != 0 || putc('\n', out) == EOF || fflush(out) != 0) exit(EXIT_FAILURE);
    json_decref(reply);
}

void bench_reply(json_t *reply) {
    reply_to(stdout, reply);
}

json_t *bench_rows(double seconds, json_t *rows) {
    return json_pack("{s:f, s:o}", "seconds", seconds, "rows", rows);
}

json_t *bench_error(const char *message) {
    return json_pack("{s:s}", "error", message);
}

typedef struct {
    bench_statement *run;
    void *session;
    FILE *in, *out;
} channel;

static void *serve_channel(void *argument) {
    const channel *served = argument;
    char *sql = NULL;
    size_t capacity = 0;
    while (getdelim(&sql, &capacity, '\0', served->in) > 0) reply_to(served->out, served->run(served->session, sql));
    free(sql);
    return NULL;
}

void bench_serve(bench_statement *run, void *session, const char *socket, void *second) {
    channel first = {run, session, stdin, stdout};
    if (!socket) {
        serve_channel(&first);
        return;
    }
    int descriptor = (int)strtol(socket, NULL, 10);
    channel beside = {run, second, fdopen(descriptor, "r"), fdopen(dup(descriptor), "w")};
    pthread_t thread;
    if (!beside.in || !beside.out || pthread_create(&thread, NULL, serve_channel, &beside) != 0) exit(EXIT_FAILURE);
    serve_channel(&first);
    pthread_join(thread, NULL);
    if (fclose(beside.in) != 0 || fclose(beside.out) != 0) exit(EXIT_FAILURE);
}
