/* Connecting and leaving. */
#include <errno.h>
#include <stdio.h>

#include "client/remote/state.h"

static ny_code parse_masters(ny_remote *remote, const char *list, ny_status *status) {
    for (const char *rest = list;; rest++) {
        size_t size = strcspn(rest, ",");
        char *text = ny_format("%.*s", (int)NY_MIN(size, NY_KIB), rest);
        ny_address address;
        ny_code code = strchr(text, '/') ? ny_fail(status, NY_INVALID_ARGUMENT, "give host:port, without a path")
                                         : ny_address_parse(text, NY_MASTER_PORT, &address, status);
        free(text);
        if (code != NY_OK) return code;
        if (remote->masters.count == NY_MASTERS_MAX)
            return ny_fail(status, NY_INVALID_ARGUMENT, "give at most %d masters", NY_MASTERS_MAX);
        NY_PUSH(remote->masters, address);
        remote->given_master_count++;
        rest += size;
        if (!*rest) return NY_OK;
    }
}

/* Masters that answer are given time to elect a leader. Addresses where none answers are probably wrong. */
static ny_code reach_leader(ny_remote *remote, ny_status *status) {
    ny_attempts attempts = ny_attempts_begin(remote, NY_MASTER_TIMEOUT_MS);
    for (;;) {
        ny_code code = ny_master_find_leader(remote, status);
        if (code != NY_SERVICE_UNAVAILABLE) return code;
        code = ny_attempts_pause(&attempts, status);
        if (code != NY_OK) return code;
    }
}

static ny_code make_temp_directory(ny_remote *remote, ny_status *status) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char *path = ny_format("%s/nyala-XXXXXX", parent);
    if (mkdtemp(path)) {
        remote->temp_directory = path;
        return NY_OK;
    }
    ny_status_set(status, NY_IO_ERROR, "cannot make a folder for temporary files in %s: %s; set TMPDIR", parent,
                  strerror(errno));
    free(path);
    return NY_IO_ERROR;
}

static ny_remote *create(const ny_client_options *options) {
    ny_remote *remote = NY_NEW(ny_remote);
    remote->os = ny_os_real();
    remote->interrupted = options->interrupted;
    remote->on_waiting = options->on_waiting;
    remote->write_timeout_ms = options->write_timeout_ms ? options->write_timeout_ms : NY_TABLET_TIMEOUT_MS;
    remote->memory_limit_bytes =
        options->memory_limit_bytes ? options->memory_limit_bytes : ny_os_memory_bytes(remote->os) / 3;
    remote->clock_loop = ny_queue_create_loop(remote->os, "client-clock");
    remote->renewal = ny_timer_create(remote->clock_loop, ny_leases_renew, remote);
    remote->beat = ny_timer_create(remote->clock_loop, ny_remote_send_keep_alives, remote);
    ny_mutex_init(&remote->mutex);
    for (size_t i = 0; i < NY_BELLS; i += NY_BELLS_JOINED_MAX) ny_bells_join(remote->bells + i, NY_BELLS_JOINED_MAX);
    uint8_t random[NY_ID_CHARS / 2];
    ny_os_random_bytes(remote->os, random, sizeof random);
    for (size_t i = 0; i < sizeof random; i++) (void)snprintf(remote->client_id + 2 * i, 3, "%02x", random[i]);
    return remote;
}

ny_code ny_remote_open(const char *masters, const ny_client_options *options, ny_remote **out, ny_status *status) {
    ny_remote *remote = create(options);
    ny_code code = parse_masters(remote, masters, status);
    if (code == NY_OK) code = ny_remote_login_open(&remote->login, &options->login, status);
    if (code == NY_OK) {
        remote->rpc = ny_rpc_client_create(remote->os, remote->login.security);
        code = reach_leader(remote, status);
    }
    if (code != NY_OK) ny_status_prefix(status, "cannot connect to " NY_SERVER_SCHEME "%s", masters);
    else code = make_temp_directory(remote, status);
    if (code != NY_OK) ny_remote_close(remote);
    *out = code == NY_OK ? remote : NULL;
    return code;
}

ny_code ny_remote_open_hosted(const char *masters, const ny_hosting *hosting, ny_remote **out, ny_status *status) {
    ny_remote *remote = create(
        &(ny_client_options){.memory_limit_bytes = hosting->query_memory_bytes, .interrupted = hosting->interrupted});
    remote->on_behalf_of = hosting->user;
    remote->rpc = ny_rpc_client_create(remote->os, hosting->security);
    ny_code code = parse_masters(remote, masters, status);
    if (code == NY_OK) code = reach_leader(remote, status);
    if (code != NY_OK) {
        ny_status_prefix(status, "cannot reach the masters");
        ny_remote_close(remote);
    }
    *out = code == NY_OK ? remote : NULL;
    return code;
}

void ny_remote_close(ny_remote *remote) {
    if (!remote) return;
    ny_queue_free(remote->clock_loop);
    ny_rpc_client_free(remote->rpc);
    ny_remote_login_close(&remote->login);
    ny_status ignored;
    if (remote->temp_directory && ny_dir_clear(remote->os, remote->temp_directory, &ignored) == NY_OK)
        ignored.code = ny_path_remove(remote->os, remote->temp_directory, &ignored);
    for (size_t i = 0; i < NY_LOCATED_TABLES_MAX; i++) {
        free(remote->located[i].places.items);
        free(remote->located[i].servers.items);
        ny_buffer_free(&remote->tokens[i].bytes);
    }
    ny_mutex_destroy(&remote->mutex);
    free(remote->open_writes.items);
    free(remote->masters.items);
    free(remote->temp_directory);
    free(remote);
}

/* The rest is for the program itself, and for writes and scanned rows on their way. */
size_t ny_remote_query_memory_bytes(const ny_remote *remote) {
    return (remote->memory_limit_bytes - NY_MIN(remote->memory_limit_bytes / 4, 64 * NY_MIB)) / 5 * 3;
}

const char *ny_remote_temp_directory(const ny_remote *remote) {
    return remote->temp_directory;
}
