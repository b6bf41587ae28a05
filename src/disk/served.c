#include "disk/served.h"

#include <unistd.h>

#include "base/envelope.h"
#include "runtime/log.h"

#define RECORD_NAME "server"
#define RECORD_MAGIC "NYSV"
enum { RECORD_VERSION = 1, RECORD_BYTES_MAX = 4096 };

typedef struct {
    int64_t seqno;
    uint32_t process_id;
    ny_address master; /* Port 0 for none. */
} record;

static ny_code decode_record(ny_slice file, record *out, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(file, RECORD_MAGIC, RECORD_VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    uint64_t seqno = ny_read_u64(&reader);
    uint32_t process_id = ny_read_u32(&reader);
    uint16_t port = ny_read_u16(&reader);
    ny_slice host = ny_read_sized(&reader);
    if (reader.failed || seqno > INT64_MAX / 2 || host.size >= sizeof out->master.host)
        return ny_fail(status, NY_CORRUPTION, "damaged: a field is out of range");
    *out = (record){.seqno = (int64_t)seqno, .process_id = process_id, .master.port = port};
    if (host.size > 0) memcpy(out->master.host, host.data, host.size);
    return NY_OK;
}

static ny_code read_record(ny_os *os, const char *path, record *out, ny_status *status) {
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(os, path, RECORD_BYTES_MAX, &file, status);
    if (code == NY_OK) code = decode_record(ny_buffer_slice(&file), out, status);
    ny_buffer_free(&file);
    return code;
}

static ny_code write_record(ny_os *os, const char *directory, const record *next, ny_status *status) {
    ny_buffer file = {0};
    ny_envelope_begin(&file, RECORD_MAGIC, RECORD_VERSION);
    ny_put_u64(&file, (uint64_t)next->seqno);
    ny_put_u32(&file, next->process_id);
    ny_put_u16(&file, next->master.port);
    ny_put_sized(&file, ny_slice_of(next->master.host));
    ny_envelope_end(&file);
    bool in_doubt = false;
    ny_code code = ny_dir_replace_file(os, directory, RECORD_NAME, ny_buffer_slice(&file), &in_doubt, status);
    ny_buffer_free(&file);
    return code;
}

/* The server holds a lock on the record, so one that a dead server left is known to be stale. */
static ny_code lock_record(ny_os *os, const char *path, ny_file **out, ny_status *status) {
    long holder = 0;
    ny_code code = ny_file_open(os, path, NY_FILE_UPDATE, out, status);
    if (code == NY_OK) code = ny_file_lock(*out, &holder, status);
    if (code == NY_OK) return NY_OK;
    ny_file_close(*out);
    *out = NULL;
    return code;
}

ny_code ny_served_announce(ny_os *os, const char *directory, const ny_address *master, int64_t *seqno, ny_file **out,
                           ny_status *status) {
    *out = NULL;
    char *path = ny_format("%s/" RECORD_NAME, directory);
    record last = {0};
    ny_code code = read_record(os, path, &last, status);
    if (code != NY_OK && code != NY_NOT_FOUND) ny_log(NY_LOG_WARNING, "replacing %s: %s", path, status->message);

    /* By the clock, it rises even when a record is lost. */
    *seqno = NY_MAX(last.seqno + 1, ny_os_wall_micros(os));
    record next = {.seqno = *seqno, .process_id = (uint32_t)getpid(), .master = *master};
    code = write_record(os, directory, &next, status);
    if (code == NY_OK) code = lock_record(os, path, out, status);
    free(path);
    return code;
}

/* Looking takes the lock for a moment, so a lock that another looker holds proves nothing: the holder must be the
 * process that wrote the record. */
static long holder_of(ny_os *os, const char *path) {
    ny_status status;
    ny_file *file = NULL;
    long holder = 0;
    ny_code code = ny_file_open(os, path, NY_FILE_UPDATE, &file, &status);
    if (code == NY_OK) code = ny_file_lock(file, &holder, &status);
    ny_file_close(file);
    return code == NY_ILLEGAL_STATE ? holder : -1;
}

bool ny_served_find_master(ny_os *os, const char *directory, ny_address *out) {
    char *path = ny_format("%s/" RECORD_NAME, directory);
    ny_status status;
    record found = {0};
    bool is_served = read_record(os, path, &found, &status) == NY_OK && holder_of(os, path) == (long)found.process_id;
    free(path);
    *out = found.master;
    return is_served && found.master.port != 0;
}
