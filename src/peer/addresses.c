/* The file that holds the addresses of other servers, and the number of this one's last start. */
#include "base/envelope.h"
#include "os/file.h"
#include "peer/state.h"
#include "runtime/log.h"

#define FILE_MAGIC "NYPA"
#define FILE_BYTES_MAX (64 * NY_MIB)
#define RETRY_MICROS (UINT64_C(5) * 1000 * 1000)
enum { FILE_VERSION = 1, ENTRY_BYTES_MIN = NY_ID_BYTES + 4 };

typedef struct {
    uint64_t start;
    NY_ARRAY(ny_peer_address_entry) entries;
} address_book;

static ny_code parse_book(ny_slice file, address_book *book, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(file, FILE_MAGIC, FILE_VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    book->start = ny_read_u64(&reader);
    for (uint32_t left = ny_read_count(&reader, ENTRY_BYTES_MIN); left > 0 && !reader.failed; left--) {
        ny_peer_address_entry entry = {.server_id = ny_read_id(&reader)};
        ny_read_address(&reader, &entry.address);
        NY_PUSH(book->entries, entry);
    }
    if (reader.failed || reader.rest.size > 0 || book->start > INT64_MAX)
        return ny_fail(status, NY_CORRUPTION, "malformed list of addresses");
    return NY_OK;
}

/* A missing file is an empty book. The caller frees the entries, also after a failure. */
static ny_code read_book(ny_os *os, const char *directory, address_book *book, ny_status *status) {
    char *path = ny_format("%s/" NY_PEERS_FILE, directory);
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(os, path, FILE_BYTES_MAX, &file, status);
    if (code == NY_NOT_FOUND) code = NY_OK;
    else if (code == NY_OK && (code = parse_book(ny_buffer_slice(&file), book, status)) != NY_OK)
        ny_status_prefix(status, "%s (which only holds other servers' addresses, and may be removed)", path);
    ny_buffer_free(&file);
    free(path);
    return code;
}

static ny_code write_book(ny_os *os, const char *directory, const address_book *book, ny_status *status) {
    ny_buffer file = {0};
    ny_envelope_begin(&file, FILE_MAGIC, FILE_VERSION);
    ny_put_u64(&file, book->start);
    ny_put_u32(&file, (uint32_t)book->entries.count);
    for (size_t i = 0; i < book->entries.count; i++) {
        ny_put_id(&file, &book->entries.items[i].server_id);
        ny_put_address(&file, &book->entries.items[i].address);
    }
    ny_envelope_end(&file);
    bool in_doubt = false;
    ny_code code = ny_dir_replace_file(os, directory, NY_PEERS_FILE, ny_buffer_slice(&file), &in_doubt, status);
    ny_buffer_free(&file);
    return code;
}

ny_code ny_peers_load_addresses(ny_peers *peers, ny_status *status) {
    ny_os *os = peers->options.os;
    address_book book = {0};
    ny_code code = read_book(os, peers->options.directory, &book, status);
    for (size_t i = 0; code == NY_OK && i < book.entries.count; i++) {
        ny_peer *peer = ny_peers_find_or_add(peers, &book.entries.items[i].server_id);
        if (peer == peers->self) continue;
        peer->address = book.entries.items[i].address;
        peer->is_stored = true;
    }
    /* The count keeps starts rising when the wall clock goes back, and the clock does when the count is lost. */
    int64_t wall_micros = ny_os_wall_micros(os);
    peers->start = book.start = (uint64_t)NY_MAX((int64_t)NY_MIN(book.start, INT64_MAX - 1) + 1, wall_micros);
    ny_status ignored; /* A server must start on a full disk. */
    if (code == NY_OK) peers->is_stale = write_book(os, peers->options.directory, &book, &ignored) != NY_OK;
    free(book.entries.items);
    return code;
}

static void store(void *context) {
    ny_peers *peers = context;
    address_book book = {.start = peers->start};
    ny_mutex_lock(&peers->mutex);
    peers->is_stale = false;
    for (size_t i = 0; i < peers->sorted.count; i++) {
        const ny_peer *peer = peers->sorted.items[i];
        if (peer->is_stored) NY_PUSH(book.entries, (ny_peer_address_entry){peer->id, peer->address});
    }
    ny_mutex_unlock(&peers->mutex);
    ny_status status;
    bool has_failed = write_book(peers->options.os, peers->options.directory, &book, &status) != NY_OK;
    free(book.entries.items);

    ny_mutex_lock(&peers->mutex);
    if (has_failed && peers->store_after_micros == 0)
        ny_log(NY_LOG_WARNING, "cannot store the addresses of other servers: %s", status.message);
    peers->store_after_micros = has_failed ? ny_peers_micros(peers) + RETRY_MICROS : 0;
    if (has_failed) {
        peers->is_stale = true;
        ny_peers_keep_ticking(peers);
    }
    peers->is_storing = peers->is_stale && !has_failed;
    if (peers->is_storing) ny_pool_post(peers->options.file_threads, store, peers);
    else ny_condition_wake_all(&peers->stored);
    ny_mutex_unlock(&peers->mutex);
}

void ny_peers_store_if_stale(ny_peers *peers) {
    if (!peers->is_stale || peers->is_storing || peers->phase != NY_PEERS_RUNNING ||
        ny_peers_micros(peers) < peers->store_after_micros)
        return;
    peers->is_storing = true;
    ny_pool_post(peers->options.file_threads, store, peers);
}

ny_code ny_peers_store_addresses(ny_os *os, const char *directory, const ny_peer_address_entry *entries, size_t count,
                                 ny_status *status) {
    address_book book = {0};
    ny_code code = read_book(os, directory, &book, status);
    for (size_t i = 0; code == NY_OK && i < count; i++) {
        size_t at = 0;
        while (at < book.entries.count && !ny_id_equal(&book.entries.items[at].server_id, &entries[i].server_id)) at++;
        if (at < book.entries.count) book.entries.items[at] = entries[i];
        else NY_PUSH(book.entries, entries[i]);
    }
    if (code == NY_OK) code = write_book(os, directory, &book, status);
    free(book.entries.items);
    return code;
}
