/* File operations on the simulated disk, and the faults that strike them. */
#include <errno.h>
#include <unistd.h>

#include "os/sim/sim.h"

enum { DEPTH_MAX = 64 };

static int unlock(ny_sim *sim, int error) {
    ny_sim_unlock(sim);
    return error;
}

static bool is_dead(const ny_sim *sim, const char *path) {
    if (sim->power_is_cut || !sim->broken_directory) return sim->power_is_cut;
    size_t length = strlen(sim->broken_directory);
    return strncmp(path, sim->broken_directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static int begin_change(ny_sim *sim) {
    if (sim->power_is_cut) return EIO;
    sim->power_is_cut = ++sim->change_count == sim->cut_at_change;
    return sim->power_is_cut || sim->change_count == sim->fail_at_change ? EIO : 0;
}

static uint64_t free_space(ny_sim *sim) {
    uint64_t used = ny_sim_tree_used_bytes(&sim->tree);
    return sim->capacity_bytes - NY_MIN(used, sim->capacity_bytes);
}

static bool fits(ny_sim *sim, const ny_sim_node *file, uint64_t size) {
    uint64_t held = ny_sim_blocks_bytes(file->bytes.size);
    if (size <= held || sim->capacity_bytes >= NY_SIM_CAPACITY_BYTES) return true;
    return ny_sim_blocks_bytes(size) - held <= free_space(sim);
}

typedef struct {
    ny_sim_node *parent; /* NULL for the root. */
    ny_slice name;
    ny_sim_node *node; /* NULL if only the parent exists. */
} place;

static int locate(ny_sim *sim, const char *path, place *found) {
    place steps[DEPTH_MAX] = {{.node = sim->tree.items[0]}};
    size_t depth = 0;
    if (is_dead(sim, path)) return EIO;
    if (!*path) return ENOENT;
    while (*(path += strspn(path, "/"))) {
        ny_slice name = {(const uint8_t *)path, strcspn(path, "/")};
        path += name.size;
        ny_sim_node *parent = steps[depth].node;
        if (!parent) return ENOENT;
        if (!parent->is_directory) return ENOTDIR;
        if (depth + 1 == DEPTH_MAX) return ENAMETOOLONG;
        if (ny_slice_equal(name, ny_slice_of(".."))) depth -= depth > 0;
        else if (!ny_slice_equal(name, ny_slice_of(".")))
            steps[++depth] = (place){parent, name, ny_sim_node_find(parent, name)};
    }
    *found = steps[depth];
    return 0;
}

static int locate_existing(ny_sim *sim, const char *path, place *found) {
    int error = locate(sim, path, found);
    return error ? error : found->node ? 0 : ENOENT;
}

static int locate_directory(ny_sim *sim, const char *path, place *found) {
    int error = locate_existing(sim, path, found);
    return error ? error : found->node->is_directory ? 0 : ENOTDIR;
}

static void create_node(ny_sim *sim, place *at, bool is_directory) {
    at->node = ny_sim_tree_add(&sim->tree, is_directory);
    ny_sim_node_relink(at->parent, (ny_slice){0}, at->name, at->node);
}

static int open_file(ny_os *os, const char *path, ny_file_mode mode, ny_file *file) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    int error = mode == NY_FILE_CREATE ? locate(sim, path, &at) : locate_existing(sim, path, &at);
    if (!error && at.node && at.node->is_directory) error = EISDIR;
    if (!error && mode == NY_FILE_CREATE) error = begin_change(sim);
    if (error) return unlock(sim, error);
    if (!at.node) create_node(sim, &at, false);
    if (mode == NY_FILE_CREATE) ny_sim_node_resize(at.node, 0);
    at.node->open_count++;
    file->node = at.node;
    file->writable = mode != NY_FILE_READ;
    return unlock(sim, 0);
}

static void close_file(ny_file *file) {
    ny_sim *sim = ny_sim_lock(file->os);
    file->node->open_count--;
    if (file->node->locker == file) file->node->locker = NULL;
    ny_sim_unlock(sim);
}

static int measure_file(ny_file *file, uint64_t *size_bytes) {
    ny_sim *sim = ny_sim_lock(file->os);
    *size_bytes = file->node->bytes.size;
    return unlock(sim, is_dead(sim, file->path) ? EIO : 0);
}

static int read_file(ny_file *file, uint64_t offset, uint8_t *bytes, size_t size, size_t *found) {
    ny_sim *sim = ny_sim_lock(file->os);
    if (is_dead(sim, file->path) || ++sim->read_count == sim->fail_at_read) return unlock(sim, EIO);
    const ny_buffer *contents = &file->node->bytes;
    *found = offset < contents->size ? NY_MIN(size, contents->size - offset) : 0;
    if (*found) memcpy(bytes, contents->data + offset, *found);
    return unlock(sim, 0);
}

static void wait_for_bandwidth(const ny_file *file, const ny_slice *parts, size_t part_count) {
    const ny_sim *sim = (const ny_sim *)file->os;
    for (size_t i = 0; i < sim->slow_disk_count; i++) {
        if (strncmp(file->path, sim->slow_disks[i].prefix, strlen(sim->slow_disks[i].prefix)) != 0) continue;
        uint64_t bytes = 0;
        for (size_t j = 0; j < part_count; j++) bytes += parts[j].size;
        (void)ny_sim_preempt(1 + bytes * 1000000 / sim->slow_disks[i].bytes_per_second);
    }
}

static int write_file(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count) {
    wait_for_bandwidth(file, parts, part_count);
    ny_sim *sim = ny_sim_lock(file->os);
    if (!file->writable) return unlock(sim, EBADF);
    if (is_dead(sim, file->path)) return unlock(sim, EIO);
    int error = begin_change(sim);
    size_t left = 0;
    for (size_t i = 0; i < part_count; i++) left += parts[i].size;
    if (!fits(sim, file->node, offset + left)) return unlock(sim, error ? error : ENOSPC);
    if (error) left = ny_random_next(&sim->network->random) % (left + 1); /* A failed write gets some of the way. */
    for (size_t i = 0; i < part_count; i++) {
        ny_slice part = {parts[i].data, NY_MIN(parts[i].size, left)};
        ny_sim_node_write(file->node, offset, part);
        offset += part.size;
        left -= part.size;
    }
    return unlock(sim, error);
}

static int resize_file(ny_file *file, uint64_t size_bytes) {
    ny_sim *sim = ny_sim_lock(file->os);
    int error = !file->writable ? EBADF : is_dead(sim, file->path) ? EIO : begin_change(sim);
    if (!error && !fits(sim, file->node, size_bytes)) error = ENOSPC;
    if (!error) ny_sim_node_resize(file->node, size_bytes);
    return unlock(sim, error);
}

static int sync_node(ny_sim *sim, ny_sim_node *node) {
    if (sim->sync_micros_max > 0 && !sim->power_is_cut) {
        uint64_t restart_count = sim->restart_count;
        node->open_count++;
        (void)ny_sim_preempt(1 + ny_random_below(&sim->network->random, sim->sync_micros_max));
        node->open_count--;
        if (sim->restart_count != restart_count) return EIO;
    }
    int error = begin_change(sim);
    sim->sync_count++;
    if (!error) ny_sim_node_sync(node);
    else if (!sim->power_is_cut) ny_sim_node_forget_dirty(node);
    return error;
}

static int sync_file(ny_file *file) {
    ny_sim *sim = ny_sim_lock(file->os);
    if (sim->power_is_cut || !is_dead(sim, file->path)) return unlock(sim, sync_node(sim, file->node));
    ny_sim_node_forget_dirty(file->node);
    return unlock(sim, EIO);
}

static int lock_file(ny_file *file, long *holder) {
    ny_sim *sim = ny_sim_lock(file->os);
    if (!file->node->locker) file->node->locker = file;
    if (file->node->locker == file) return unlock(sim, 0);
    *holder = getpid();
    return unlock(sim, EAGAIN);
}

static int check_replaceable(const place *from, const place *to) {
    if (!from->parent || !to->parent) return EBUSY;
    if (!to->node || to->node == from->node) return 0;
    if (to->node->is_directory != from->node->is_directory) return to->node->is_directory ? EISDIR : ENOTDIR;
    return to->node->entries.count > 0 ? ENOTEMPTY : 0;
}

static int rename_path(ny_os *os, const char *from_path, const char *to_path) {
    ny_sim *sim = ny_sim_lock(os);
    place from = {0}, to = {0};
    int error = locate_existing(sim, from_path, &from);
    if (!error) error = locate(sim, to_path, &to);
    if (!error) error = check_replaceable(&from, &to);
    if (!error) error = begin_change(sim);
    if (error) return unlock(sim, error);
    if (from.parent == to.parent) ny_sim_node_relink(to.parent, from.name, to.name, from.node);
    else ny_sim_node_move(from.parent, from.name, to.parent, to.name, from.node);
    return unlock(sim, 0);
}

static int remove_path(ny_os *os, const char *path) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    int error = locate_existing(sim, path, &at);
    if (!error) error = !at.parent ? EBUSY : at.node->entries.count > 0 ? ENOTEMPTY : begin_change(sim);
    if (!error) ny_sim_node_relink(at.parent, at.name, (ny_slice){0}, NULL);
    return unlock(sim, error);
}

static int create_directory(ny_os *os, const char *path) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    int error = locate(sim, path, &at);
    if (!error && at.node) return unlock(sim, at.node->is_directory ? 0 : EEXIST);
    if (!error) error = begin_change(sim);
    if (!error) create_node(sim, &at, true);
    return unlock(sim, error);
}

static int list_directory(ny_os *os, const char *path, ny_names *names) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    int error = locate_directory(sim, path, &at);
    for (size_t i = 0; !error && i < at.node->entries.count; i++)
        NY_PUSH(*names, ny_strdup(at.node->entries.items[i].name));
    return unlock(sim, error);
}

static int sync_directory(ny_os *os, const char *path) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    int error = locate_directory(sim, path, &at);
    if (!error) error = sync_node(sim, at.node);
    ny_sim_tree_collect(&sim->tree);
    return unlock(sim, error);
}

static int measure_free_space(ny_os *os, const char *path, uint64_t *free_bytes) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    *free_bytes = free_space(sim);
    return unlock(sim, locate_existing(sim, path, &at));
}

static int measure_volume(ny_os *os, const char *path, uint64_t *size_bytes) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    *size_bytes = sim->capacity_bytes;
    return unlock(sim, locate_existing(sim, path, &at));
}

void ny_sim_break_directory(ny_os *os, const char *path) {
    ny_sim *sim = ny_sim_lock(os);
    sim->broken_directory = path;
    ny_sim_unlock(sim);
}

void ny_sim_flip_byte(ny_os *os, const char *path, uint64_t offset) {
    ny_sim *sim = ny_sim_lock(os);
    place at = {0};
    NY_ASSERT(locate_existing(sim, path, &at) == 0 && offset < at.node->bytes.size);
    at.node->bytes.data[offset] ^= 0xff;
    if (offset < at.node->durable_bytes.size) at.node->durable_bytes.data[offset] ^= 0xff;
    ny_sim_unlock(sim);
}

const ny_file_methods ny_sim_files = {
    .open = open_file,
    .close = close_file,
    .size = measure_file,
    .read = read_file,
    .write = write_file,
    .resize = resize_file,
    .sync = sync_file,
    .lock = lock_file,
    .rename = rename_path,
    .remove = remove_path,
    .create_directory = create_directory,
    .list_directory = list_directory,
    .sync_directory = sync_directory,
    .free_bytes = measure_free_space,
    .volume_bytes = measure_volume,
};
