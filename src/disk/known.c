/* The metadata root's list of all roots, itself first, with their last paths. See docs/formats/roots.md. */
#include <limits.h>

#include "base/envelope.h"
#include "disk/internal.h"

#define LIST_NAME "roots"
#define LIST_MAGIC "NYRT"
enum { LIST_VERSION = 1, LIST_BYTES_MAX = NY_ROOTS_MAX * (PATH_MAX + 64) };

void ny_known_free(ny_known_roots *known) {
    for (size_t i = 0; i < known->count; i++) free(known->items[i].path);
    free(known->items);
    *known = (ny_known_roots){0};
}

static void read_root(ny_reader *reader, ny_known_roots *known) {
    ny_slice uuid = ny_read_bytes(reader, sizeof(ny_uuid));
    ny_known_root root = {.takes = ny_read_u8(reader)};
    root.holds = ny_read_u8(reader);
    ny_slice path = ny_read_sized(reader);
    reader->failed |= (root.takes | root.holds) > NY_ROOT_KINDS || path.size == 0 || memchr(path.data, 0, path.size);
    if (reader->failed) return;
    memcpy(root.uuid.bytes, uuid.data, uuid.size);
    for (size_t i = 0; i < known->count; i++) reader->failed |= ny_uuid_equal(known->items[i].uuid, root.uuid);
    root.path = ny_format("%.*s", (int)path.size, (const char *)path.data);
    NY_PUSH(*known, root);
}

static ny_code decode(ny_disk *disk, ny_slice file, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(file, LIST_MAGIC, LIST_VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    while (!reader.failed && reader.rest.size > 0 && disk->known.count < NY_ROOTS_MAX) read_root(&reader, &disk->known);
    if (reader.failed || reader.rest.size > 0 || disk->known.count == 0)
        return ny_fail(status, NY_CORRUPTION, "damaged: a field is out of range");
    if (ny_uuid_equal(disk->known.items[0].uuid, ny_disk_uuid(disk))) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "it belongs to another server");
}

ny_code ny_known_load(ny_disk *disk, ny_status *status) {
    char *path = ny_format("%s/" LIST_NAME, ny_disk_path(disk));
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(disk->os, path, LIST_BYTES_MAX, &file, status);
    if (code == NY_OK && (code = decode(disk, ny_buffer_slice(&file), status)) != NY_OK)
        ny_status_prefix(status, "%s", path);
    ny_buffer_free(&file);
    free(path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_buffer encode(const ny_known_roots *known) {
    ny_buffer file = {0};
    ny_envelope_begin(&file, LIST_MAGIC, LIST_VERSION);
    for (size_t i = 0; i < known->count; i++) {
        const ny_known_root *root = &known->items[i];
        ny_put_bytes(&file, root->uuid.bytes, sizeof root->uuid);
        ny_put_u8(&file, (uint8_t)root->takes);
        ny_put_u8(&file, (uint8_t)root->holds);
        ny_put_sized(&file, ny_slice_of(root->path));
    }
    ny_envelope_end(&file);
    return file;
}

ny_code ny_known_store(ny_disk *disk, ny_status *status) {
    ny_known_roots next = {0};
    for (size_t i = 0; i < disk->roots.count; i++) {
        const ny_root *root = disk->roots.items[i];
        if (!root->is_retired && (i == 0 || root->is_known || !root->has_failed))
            NY_PUSH(next, (ny_known_root){root->uuid, root->takes, root->holds, ny_strdup(root->key)});
    }
    ny_buffer before = encode(&disk->known), after = encode(&next);
    bool in_doubt = false;
    /* A process that was killed may have left the same list unsynced. */
    ny_code code =
        ny_slice_equal(ny_buffer_slice(&before), ny_buffer_slice(&after))
            ? ny_dir_sync(disk->os, ny_disk_path(disk), status)
            : ny_dir_replace_file(disk->os, ny_disk_path(disk), LIST_NAME, ny_buffer_slice(&after), &in_doubt, status);
    ny_known_free(code == NY_OK ? &disk->known : &next);
    if (code == NY_OK) disk->known = next;
    ny_buffer_free(&before);
    ny_buffer_free(&after);
    return code;
}
