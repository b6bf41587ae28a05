/* Tells a root from an older copy of it. Each has a number that rises whenever it is opened or closed, and the metadata
 * root has the range in which that must lie. See docs/formats/roots.md. */
#include "base/envelope.h"
#include "disk/internal.h"
#include "disk/probe.h"
#include "runtime/log.h"

#define MAGIC "NYGN"
enum { VERSION = 1, COPY_BYTES = 4096, METADATA_COPY_BYTES = 3 * 4096, CHECKSUM_BYTES = 8 };

static size_t copy_bytes(const ny_root *root) {
    return root->number == 0 ? METADATA_COPY_BYTES : COPY_BYTES;
}

static ny_code decode(ny_root *root, ny_slice copy, ny_status *status) {
    uint32_t version = 0;
    ny_reader reader = {0};
    ny_code code = ny_envelope_open(copy, MAGIC, VERSION, &version, &reader.rest, status);
    if (code != NY_OK) return code;
    ny_generation *stored = &root->generation;
    stored->number = ny_read_u64(&reader);
    stored->ranges.count = 0;
    uint32_t count = ny_read_u32(&reader);
    reader.failed |= count > (root->number == 0 ? NY_ROOTS_MAX : 0);
    while (!reader.failed && stored->ranges.count < count) {
        ny_slice uuid = ny_read_bytes(&reader, sizeof(ny_uuid));
        ny_generation_range range = {.least = ny_read_u64(&reader)};
        range.most = ny_read_u64(&reader);
        reader.failed |= range.least > range.most || range.most > INT64_MAX;
        if (reader.failed) break;
        memcpy(range.uuid.bytes, uuid.data, uuid.size);
        NY_PUSH(stored->ranges, range);
    }
    if (!reader.failed && stored->number <= INT64_MAX) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "damaged: a field is out of range");
}

static ny_buffer encode(const ny_root *root) {
    const ny_generation *stored = &root->generation;
    ny_buffer copy = {0};
    ny_envelope_begin(&copy, MAGIC, VERSION);
    ny_put_u64(&copy, stored->number);
    ny_put_u32(&copy, (uint32_t)stored->ranges.count);
    for (size_t i = 0; i < stored->ranges.count; i++) {
        const ny_generation_range *range = &stored->ranges.items[i];
        ny_put_bytes(&copy, range->uuid.bytes, sizeof range->uuid);
        ny_put_u64(&copy, range->least);
        ny_put_u64(&copy, range->most);
    }
    while (copy.size < copy_bytes(root) - CHECKSUM_BYTES) ny_put_u8(&copy, 0);
    ny_envelope_end(&copy);
    return copy;
}

/* Without the file, the number is 0. */
static ny_code load(ny_root *root, ny_status *status) {
    char *path = ny_format("%s/" NY_GENERATION_NAME, root->path);
    size_t size = copy_bytes(root);
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(root->disk->os, path, 2 * size, &file, status);
    if (code == NY_OK) {
        if (file.size != 2 * size) code = ny_fail(status, NY_CORRUPTION, "damaged: it is cut short");
        else root->generation.is_first_damaged = decode(root, (ny_slice){file.data, size}, status) != NY_OK;
        if (root->generation.is_first_damaged) code = decode(root, (ny_slice){file.data + size, size}, status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    root->generation.exists = code == NY_OK;
    ny_buffer_free(&file);
    free(path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_code write_copy(const ny_root *root, bool is_first, ny_slice copy, ny_status *status) {
    ny_code code = ny_file_write(root->generation.file, is_first ? 0 : copy.size, copy, status);
    return code == NY_OK ? ny_file_sync(root->generation.file, status) : code;
}

static ny_code create_file(const ny_root *root, ny_slice copy, ny_status *status) {
    ny_buffer file = {0};
    for (int i = 0; i < 2; i++) ny_put_bytes(&file, copy.data, copy.size);
    bool in_doubt = false;
    ny_code code =
        ny_dir_replace_file(root->disk->os, root->path, NY_GENERATION_NAME, ny_buffer_slice(&file), &in_doubt, status);
    ny_buffer_free(&file);
    return code;
}

/* It stays open, so that nothing is written to another directory that takes the root's place. */
static ny_code open_file(ny_root *root, ny_status *status) {
    char *path = ny_format("%s/" NY_GENERATION_NAME, root->path);
    ny_code code = ny_file_open(root->disk->os, path, NY_FILE_UPDATE, &root->generation.file, status);
    free(path);
    /* A process that was killed may have left it unsynced. */
    return code == NY_OK ? ny_file_sync(root->generation.file, status) : code;
}

/* In place, which needs no free space. The copy that was read is overwritten last, so one is always whole. */
static ny_code store(ny_root *root, ny_status *status) {
    ny_generation *stored = &root->generation;
    ny_buffer encoded = encode(root);
    ny_slice copy = ny_buffer_slice(&encoded);
    ny_code code = stored->exists ? NY_OK : create_file(root, copy, status);
    if (code == NY_OK && !stored->file) code = open_file(root, status);
    if (code == NY_OK && stored->exists) code = write_copy(root, stored->is_first_damaged, copy, status);
    if (code == NY_OK && stored->exists) code = write_copy(root, !stored->is_first_damaged, copy, status);
    stored->exists = true;
    stored->is_stuck = code != NY_OK;
    ny_buffer_free(&encoded);
    return code;
}

/* The metadata root's own number stands for the roots that it does not list. */
static ny_generation_range range_of(const ny_root *root) {
    const ny_generation *all = &root->disk->roots.items[0]->generation;
    for (size_t i = 0; i < all->ranges.count; i++)
        if (ny_uuid_equal(all->ranges.items[i].uuid, root->uuid)) return all->ranges.items[i];
    return (ny_generation_range){.uuid = root->uuid, .most = all->number};
}

/* What is remembered of the true root stays. */
static void fail_older_copy(ny_root *root) {
    ny_status status;
    ny_status_set(&status, NY_IO_ERROR,
                  "it is an older copy, and lacks what was written since; mount or list the current one");
    ny_root_fail(root, &status);
    for (size_t i = 0; i < root->disk->known.count; i++) {
        const ny_known_root *known = &root->disk->known.items[i];
        if (!ny_uuid_equal(known->uuid, root->uuid)) continue;
        root->holds = known->holds;
        free(root->key);
        root->key = ny_strdup(known->path);
    }
}

ny_code ny_generations_check(ny_disk *disk, ny_status *status) {
    ny_code code = disk->is_spread ? load(disk->roots.items[0], status) : NY_OK;
    for (size_t i = 1; code == NY_OK && i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        if (root->has_failed || !root->found.has_instance) continue;
        ny_generation_range range = range_of(root);
        if (load(root, status) != NY_OK) ny_root_fail(root, status);
        else if (root->generation.number < range.least && root->is_known) fail_older_copy(root);
        else if (root->generation.number > range.most)
            code = ny_fail(status, NY_INVALID_ARGUMENT,
                           "the metadata in %s is an older copy: %s has been used since. Mount or name the current "
                           "metadata, or restore all directories from one backup. Nothing was changed",
                           ny_disk_path(disk), root->path);
    }
    return code;
}

static bool may_advance(const ny_root *root) {
    return !root->has_failed && !root->is_retired && !root->generation.is_stuck;
}

/* Afterwards range i - 1 is root i's. By the clock, so that a restored backup does not use its original's numbers. */
static void widen_ranges(ny_disk *disk) {
    ny_generation *all = &disk->roots.items[0]->generation;
    ny_generation_ranges next = {0};
    int64_t now = ny_os_wall_micros(disk->os);
    for (size_t i = 1; i < disk->roots.count; i++) {
        ny_generation_range range = range_of(disk->roots.items[i]);
        if (may_advance(disk->roots.items[i])) range.most = (uint64_t)NY_MAX((int64_t)(range.most + 1), now);
        NY_PUSH(next, range);
    }
    for (size_t i = 0; i < all->ranges.count; i++)
        if (!ny_disk_find_root(disk, all->ranges.items[i].uuid))
            all->number = NY_MAX(all->number, all->ranges.items[i].most);
    free(all->ranges.items);
    all->ranges = next;
}

static bool try_store(ny_root *root) {
    ny_status status;
    if (store(root, &status) == NY_OK) return true;
    if (!ny_root_note_error(root, &status))
        ny_log(NY_LOG_WARNING, "%s cannot be told from its copies until the next start: %s", root->path,
               status.message);
    return false;
}

void ny_generations_advance(ny_disk *disk) {
    ny_root *metadata = disk->roots.items[0];
    if (!may_advance(metadata)) return;
    widen_ranges(disk);
    if (!try_store(metadata)) return;
    for (size_t i = 1; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        ny_generation_range *range = &metadata->generation.ranges.items[i - 1];
        if (!may_advance(root)) continue;
        root->generation.number = range->most;
        if (try_store(root)) range->least = range->most;
    }
    (void)try_store(metadata);
}

void ny_root_probe_writing(ny_root *root) {
    if (!root->generation.file || !may_advance(root)) return;
    ny_status status;
    ny_buffer copy = encode(root);
    if (write_copy(root, false, ny_buffer_slice(&copy), &status) != NY_OK) (void)ny_root_note_error(root, &status);
    ny_buffer_free(&copy);
}
