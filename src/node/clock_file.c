#include "node/clock_file.h"

#include <errno.h>

#include "base/envelope.h"
#include "node/internal.h"
#include "runtime/log.h"

#define NAME "clock"
#define MAGIC "NYCK"
enum { VERSION = 1, COPY_BYTES = 4096, FILE_BYTES = 2 * COPY_BYTES, CHECKSUM_BYTES = 8 };

static ny_buffer encode(ny_timestamp bound) {
    ny_buffer copy = {0};
    ny_envelope_begin(&copy, MAGIC, VERSION);
    ny_put_u64(&copy, bound);
    while (copy.size < COPY_BYTES - CHECKSUM_BYTES) ny_put_u8(&copy, 0);
    ny_envelope_end(&copy);
    return copy;
}

static ny_code decode(const uint8_t *copy, ny_timestamp *bound, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open((ny_slice){copy, COPY_BYTES}, MAGIC, VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    *bound = ny_read_u64(&reader);
    if (*bound > 0 && *bound < NY_TIMESTAMP_MAX) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "damaged: its bound is out of range");
}

static ny_code decode_either(ny_clock_file *stored, ny_slice file, ny_timestamp *bound, ny_status *status) {
    if (file.size != FILE_BYTES) return ny_fail(status, NY_CORRUPTION, "damaged: it is cut short");
    stored->is_first_damaged = decode(file.data, bound, status) != NY_OK;
    return stored->is_first_damaged ? decode(file.data + COPY_BYTES, bound, status) : NY_OK;
}

ny_code ny_clock_file_load(ny_node *node, ny_status *status) {
    char *path = ny_format("%s/" NAME, ny_disk_path(node->disk));
    ny_buffer file = {0};
    ny_timestamp bound = 0;
    ny_code code = ny_path_read_all(node->os, path, FILE_BYTES, &file, status);
    if (code == NY_OK) {
        code = decode_either(&node->clock_file, ny_buffer_slice(&file), &bound, status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    if (code == NY_OK && !NY_PLANTED("forget_clock_file")) ny_clock_observe(&node->env.clock, bound);
    if (code == NY_OK) node->env.stored_bound = bound;
    ny_buffer_free(&file);
    free(path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_code create(ny_node *node, ny_status *status) {
    ny_buffer copy = encode(1), file = {0};
    for (int i = 0; i < 2; i++) ny_put_bytes(&file, copy.data, copy.size);
    bool in_doubt = false;
    ny_code code =
        ny_dir_replace_file(node->os, ny_disk_path(node->disk), NAME, ny_buffer_slice(&file), &in_doubt, status);
    if (code == NY_OK) node->env.stored_bound = 1;
    ny_buffer_free(&file);
    ny_buffer_free(&copy);
    return code;
}

ny_code ny_clock_file_open(ny_node *node, ny_status *status) {
    ny_code code = node->env.stored_bound == 0 ? create(node, status) : NY_OK;
    if (code != NY_OK) return status->posix_code == ENOSPC ? NY_OK : code;
    char *path = ny_format("%s/" NAME, ny_disk_path(node->disk));
    code = ny_file_open(node->os, path, NY_FILE_UPDATE, &node->clock_file.file, status);
    free(path);
    /* A process that was killed may have left it unsynced. */
    return code == NY_OK ? ny_file_sync(node->clock_file.file, status) : code;
}

static ny_code write_copy(ny_file *file, bool is_first, const ny_buffer *copy, ny_status *status) {
    ny_code code = ny_file_write(file, is_first ? 0 : COPY_BYTES, ny_buffer_slice(copy), status);
    return code == NY_OK ? ny_file_sync(file, status) : code;
}

/* The copy that was read is overwritten last, so one is always whole. */
static ny_code store(ny_clock_file *stored, ny_timestamp bound, ny_status *status) {
    ny_buffer copy = encode(bound);
    ny_code code = write_copy(stored->file, stored->is_first_damaged, &copy, status);
    if (code == NY_OK) code = write_copy(stored->file, !stored->is_first_damaged, &copy, status);
    ny_buffer_free(&copy);
    return code;
}

bool ny_clock_file_is_usable(const ny_node *node) {
    return node->clock_file.file && !node->clock_file.has_failed;
}

ny_code ny_clock_file_raise(ny_node *node, ny_timestamp bound, ny_status *status) {
    ny_clock_file *stored = &node->clock_file;
    if (!ny_clock_file_is_usable(node) || atomic_exchange(&stored->is_writing, true))
        return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the clock's bound cannot be stored just now; try again");
    ny_code code = bound > node->env.stored_bound ? store(stored, bound, status) : NY_OK;
    if (code == NY_OK) node->env.stored_bound = NY_MAX(node->env.stored_bound, bound);
    else ny_log(NY_LOG_WARNING, "until the next start, new snapshots need room in the log: %s", status->message);
    stored->is_writing = stored->has_failed = code != NY_OK; /* A failed sync is never retried. */
    return code;
}
