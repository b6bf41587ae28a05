#include "os/sim/tree.h"

enum { SECTOR_BYTES = 512, BLOCK_BYTES = 4096 };

static void resize_buffer(ny_buffer *buffer, size_t size) {
    if (size > buffer->size) {
        size_t more = size - buffer->size;
        memset(ny_buffer_extend(buffer, more), 0, more);
    }
    buffer->size = size;
}

static size_t sector_count(size_t size) {
    return (size + SECTOR_BYTES - 1) / SECTOR_BYTES;
}

static void mark_dirty(ny_sim_node *file, size_t offset, size_t end) {
    size_t first = offset / SECTOR_BYTES;
    if (end > offset) memset(file->dirty.data + first, 1, sector_count(end) - first);
}

uint64_t ny_sim_blocks_bytes(uint64_t size_bytes) {
    return (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

void ny_sim_node_resize(ny_sim_node *file, size_t size) {
    size_t before = file->bytes.size;
    file->differs = true;
    resize_buffer(&file->bytes, size);
    resize_buffer(&file->dirty, sector_count(size));
    mark_dirty(file, before, size);
}

void ny_sim_node_write(ny_sim_node *file, size_t offset, ny_slice bytes) {
    if (bytes.size == 0) return;
    if (offset + bytes.size > file->bytes.size) ny_sim_node_resize(file, offset + bytes.size);
    file->differs = true;
    memcpy(file->bytes.data + offset, bytes.data, bytes.size);
    mark_dirty(file, offset, offset + bytes.size);
}

static void clear_dirty(ny_sim_node *file) {
    if (file->dirty.size) memset(file->dirty.data, 0, file->dirty.size);
}

void ny_sim_node_forget_dirty(ny_sim_node *file) {
    clear_dirty(file);
    file->lost_write = true;
}

/* Gives the durable file this size, and each dirty sector a chance of `percent` to reach it. */
static void write_back(ny_sim_node *file, size_t size, ny_random *luck, unsigned percent) {
    resize_buffer(&file->durable_bytes, size);
    size_t end = NY_MIN(size, file->bytes.size), sectors = sector_count(end);
    const uint8_t *flags = file->dirty.data;
    for (size_t first = 0, next = 0; first < sectors; first = next) {
        const uint8_t *dirty = memchr(flags + first, 1, sectors - first);
        if (!dirty) break;
        first = (size_t)(dirty - flags);
        const uint8_t *clean = percent == 100 ? memchr(dirty, 0, sectors - first) : dirty + 1;
        next = clean ? (size_t)(clean - flags) : sectors;
        size_t at = first * SECTOR_BYTES;
        if (percent == 100 || ny_random_below(luck, 100) < percent)
            memcpy(file->durable_bytes.data + at, file->bytes.data + at, NY_MIN(next * SECTOR_BYTES, end) - at);
    }
    clear_dirty(file);
}

static ny_sim_entry *find_entry(const ny_sim_entries *entries, ny_slice name) {
    for (size_t i = 0; i < entries->count; i++)
        if (ny_slice_equal(ny_slice_of(entries->items[i].name), name)) return &entries->items[i];
    return NULL;
}

ny_sim_node *ny_sim_node_find(const ny_sim_node *directory, ny_slice name) {
    const ny_sim_entry *entry = find_entry(&directory->entries, name);
    return entry ? entry->node : NULL;
}

static void remove_entry(ny_sim_entries *entries, const char *name) {
    ny_sim_entry *entry = name ? find_entry(entries, ny_slice_of(name)) : NULL;
    if (!entry) return;
    char *removed = entry->name;
    *entry = entries->items[--entries->count];
    free(removed);
}

static void clear_entries(ny_sim_entries *entries) {
    for (size_t i = 0; i < entries->count; i++) free(entries->items[i].name);
    entries->count = 0;
}

static void apply_relink(ny_sim_entries *entries, const ny_sim_relink *relink) {
    remove_entry(entries, relink->removed);
    remove_entry(entries, relink->added);
    if (relink->added) NY_PUSH(*entries, (ny_sim_entry){ny_strdup(relink->added), relink->node});
}

static char *copy_name(ny_slice name) {
    return name.size ? ny_format("%.*s", (int)name.size, (const char *)name.data) : NULL;
}

void ny_sim_node_relink(ny_sim_node *directory, ny_slice removed, ny_slice added, ny_sim_node *node) {
    ny_sim_relink relink = {copy_name(removed), copy_name(added), node, NULL};
    apply_relink(&directory->entries, &relink);
    NY_PUSH(directory->unsynced, relink);
}

void ny_sim_node_move(ny_sim_node *from, ny_slice old_name, ny_sim_node *to, ny_slice new_name, ny_sim_node *node) {
    ny_sim_node_relink(from, old_name, (ny_slice){0}, NULL);
    ny_sim_node_relink(to, (ny_slice){0}, new_name, node);
    from->unsynced.items[from->unsynced.count - 1].partner = to;
    to->unsynced.items[to->unsynced.count - 1].partner = from;
}

static ny_sim_node *find_partner(const ny_sim_node *directory) {
    for (size_t i = 0; i < directory->unsynced.count; i++)
        if (directory->unsynced.items[i].partner) return directory->unsynced.items[i].partner;
    return NULL;
}

static void clear_unsynced(ny_sim_node *directory) {
    for (size_t i = 0; i < directory->unsynced.count; i++) {
        free(directory->unsynced.items[i].removed);
        free(directory->unsynced.items[i].added);
    }
    directory->unsynced.count = 0;
}

void ny_sim_node_sync(ny_sim_node *node) {
    write_back(node, node->bytes.size, NULL, 100);
    node->differs = node->lost_write;
    NY_ARRAY(ny_sim_node *) partners = {0};
    for (size_t i = 0; i < node->unsynced.count; i++) {
        apply_relink(&node->durable_entries, &node->unsynced.items[i]);
        if (node->unsynced.items[i].partner) NY_PUSH(partners, node->unsynced.items[i].partner);
    }
    clear_unsynced(node);
    for (size_t i = 0; i < partners.count; i++) ny_sim_node_sync(partners.items[i]);
    free(partners.items);
}

static void crash_file(ny_sim_node *file, ny_random *luck) {
    if (!file->differs) return;
    if (luck) {
        static const unsigned percents[] = {0, 50, 95, 100};
        size_t before = file->durable_bytes.size, after = file->bytes.size;
        size_t sizes[] = {before, after, after, (before + after) / 2};
        size_t size = sizes[ny_random_below(luck, NY_COUNT(sizes))];
        write_back(file, size, luck, percents[ny_random_below(luck, NY_COUNT(percents))]);
    }
    ny_sim_node_resize(file, 0);
    ny_sim_node_write(file, 0, ny_buffer_slice(&file->durable_bytes));
    clear_dirty(file);
    file->differs = file->lost_write = false;
}

/* Changes survive in any combination, except that those to one name keep their order. */
static void crash_directory(ny_sim_node *directory, ny_random *luck) {
    ny_sim_entries stuck = {0};
    for (size_t i = 0; luck && i < directory->unsynced.count; i++) {
        const ny_sim_relink *relink = &directory->unsynced.items[i];
        char *names[] = {relink->removed, relink->added};
        bool survives = ny_random_below(luck, 3) != 0 && !relink->partner;
        for (size_t n = 0; n < NY_COUNT(names); n++)
            if (names[n] && find_entry(&stuck, ny_slice_of(names[n]))) survives = false;
        if (survives) apply_relink(&directory->durable_entries, relink);
        for (size_t n = 0; n < NY_COUNT(names); n++)
            if (names[n] && !survives) NY_PUSH(stuck, (ny_sim_entry){.name = names[n]});
    }
    free(stuck.items);
    clear_unsynced(directory);
    clear_entries(&directory->entries);
    for (size_t i = 0; i < directory->durable_entries.count; i++) {
        ny_sim_entry entry = directory->durable_entries.items[i];
        NY_PUSH(directory->entries, (ny_sim_entry){ny_strdup(entry.name), entry.node});
    }
}

void ny_sim_tree_lose_power(ny_sim_tree *tree, ny_random *luck) {
    for (size_t i = 0; luck && i < tree->count; i++)
        if (find_partner(tree->items[i]) && ny_random_below(luck, 3) == 0) ny_sim_node_sync(tree->items[i]);
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->items[i]->is_directory) crash_directory(tree->items[i], luck);
        else crash_file(tree->items[i], luck);
    }
    ny_sim_tree_collect(tree);
}

ny_sim_node *ny_sim_tree_add(ny_sim_tree *tree, bool is_directory) {
    ny_sim_node *node = NY_NEW(ny_sim_node);
    node->is_directory = is_directory;
    NY_PUSH(*tree, node);
    return node;
}

static void mark(ny_sim_node *node, bool after_crash_too) {
    if (!node || node->marked) return;
    node->marked = true;
    for (size_t i = 0; i < node->entries.count; i++) mark(node->entries.items[i].node, after_crash_too);
    if (!after_crash_too) return;
    for (size_t i = 0; i < node->durable_entries.count; i++) mark(node->durable_entries.items[i].node, true);
    for (size_t i = 0; i < node->unsynced.count; i++) {
        mark(node->unsynced.items[i].node, true);
        mark(node->unsynced.items[i].partner, true);
    }
}

static void mark_reachable(ny_sim_tree *tree, bool after_crash_too) {
    for (size_t i = 0; i < tree->count; i++) tree->items[i]->marked = false;
    for (size_t i = 0; i < tree->count; i++)
        if (tree->items[i]->open_count > 0) mark(tree->items[i], after_crash_too);
    mark(tree->items[0], after_crash_too);
}

uint64_t ny_sim_tree_used_bytes(ny_sim_tree *tree) {
    mark_reachable(tree, false);
    uint64_t used = 0;
    for (size_t i = 0; i < tree->count; i++)
        if (tree->items[i]->marked) used += ny_sim_blocks_bytes(tree->items[i]->bytes.size);
    return used;
}

static void free_node(ny_sim_node *node) {
    ny_buffer_free(&node->bytes);
    ny_buffer_free(&node->durable_bytes);
    ny_buffer_free(&node->dirty);
    clear_entries(&node->entries);
    clear_entries(&node->durable_entries);
    clear_unsynced(node);
    free(node->entries.items);
    free(node->durable_entries.items);
    free(node->unsynced.items);
    free(node);
}

void ny_sim_tree_collect(ny_sim_tree *tree) {
    mark_reachable(tree, true);
    size_t kept = 0;
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->items[i]->marked) tree->items[kept++] = tree->items[i];
        else free_node(tree->items[i]);
    }
    tree->count = kept;
}

void ny_sim_tree_free(ny_sim_tree *tree) {
    for (size_t i = 0; i < tree->count; i++) free_node(tree->items[i]);
    free(tree->items);
}
