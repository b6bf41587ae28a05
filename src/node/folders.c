/* The tablets' folders, and how a copy takes the place of one.
 *
 * The copy moves in beside it as <id>.new, the old folder moves aside as <id>.old, and the copy takes the name. Each
 * step is durable before the next, so a start that finds no <id> puts <id>.old back, and never trusts <id>.new. */
#include "node/internal.h"
#include "runtime/log.h"

char *ny_node_folder_path(const ny_root *root, const ny_id *id, const char *suffix) {
    return ny_format("%s/%s%s", ny_root_tablets_path(root), id->text, suffix);
}

static void pick_folders(const ny_names *names, const char *suffix, ny_ids *ids) {
    for (size_t i = 0; i < names->count; i++) {
        ny_slice name = ny_slice_of(names->items[i]);
        ny_id id;
        if (name.size >= NY_ID_CHARS && strcmp(names->items[i] + NY_ID_CHARS, suffix) == 0 &&
            ny_id_parse((ny_slice){name.data, NY_ID_CHARS}, &id))
            NY_PUSH(*ids, id);
    }
}

ny_code ny_node_list_folders(const ny_node *node, const ny_root *root, const char *suffix, ny_ids *ids,
                             ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(node->os, ny_root_tablets_path(root), &names, status);
    if (code == NY_OK) pick_folders(&names, suffix, ids);
    ny_names_free(&names);
    return code;
}

bool ny_ids_contain(const ny_ids *sorted, const ny_id *id) {
    return sorted->count > 0 && bsearch(id, sorted->items, sorted->count, sizeof *id, ny_id_order);
}

void ny_node_remove_folder(const ny_node *node, const ny_root *root, const ny_id *id, const char *suffix) {
    ny_status status;
    char *path = ny_node_folder_path(root, id, suffix);
    if (ny_tablet_remove_files(node->os, path, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "left for the next start to remove: %s", status.message);
    free(path);
}

static ny_code sync_tablets(const ny_node *node, const ny_root *root, ny_status *status) {
    return ny_dir_sync(node->os, ny_root_tablets_path(root), status);
}

static ny_code rename_durably(const ny_node *node, const ny_root *root, const ny_id *id, const char *from_suffix,
                              const char *to_suffix, ny_status *status) {
    char *from = ny_node_folder_path(root, id, from_suffix), *to = ny_node_folder_path(root, id, to_suffix);
    ny_code code = ny_path_rename(node->os, from, to, status);
    free(from);
    free(to);
    return code == NY_OK && !NY_PLANTED("swap_skips_syncs") ? sync_tablets(node, root, status) : code;
}

ny_code ny_node_swap_folder(ny_node *node, const ny_root *root, const ny_id *id, const char *from, ny_status *status) {
    ny_node_remove_folder(node, root, id, NY_ARRIVING);
    char *arriving = ny_node_folder_path(root, id, NY_ARRIVING);
    ny_code code = ny_path_rename(node->os, from, arriving, status);
    free(arriving);
    if (code == NY_OK) code = ny_dir_sync(node->os, ny_root_incoming_path(root), status);
    if (code == NY_OK) code = sync_tablets(node, root, status);
    if (code != NY_OK) return code;
    ny_node_remove_folder(node, root, id, NY_REPLACED);
    code = rename_durably(node, root, id, "", NY_REPLACED, status);
    if (code == NY_OK || code == NY_NOT_FOUND) code = rename_durably(node, root, id, NY_ARRIVING, "", status);
    if (code == NY_OK) ny_node_remove_folder(node, root, id, NY_REPLACED);
    return code;
}

ny_code ny_node_settle_folder(ny_node *node, const ny_root *root, const ny_id *id, ny_status *status) {
    ny_names names = {0};
    char *path = ny_node_folder_path(root, id, "");
    ny_code code = sync_tablets(node, root, status);
    if (code == NY_OK) code = ny_dir_list(node->os, path, &names, status);
    if (code == NY_NOT_FOUND) code = rename_durably(node, root, id, NY_REPLACED, "", status);
    ny_names_free(&names);
    free(path);
    if (code != NY_OK && code != NY_NOT_FOUND) return code;
    ny_node_remove_folder(node, root, id, NY_REPLACED);
    ny_node_remove_folder(node, root, id, NY_ARRIVING);
    return NY_OK;
}

ny_code ny_node_settle_folders(ny_node *node, const ny_root *root, ny_ids *folders, ny_status *status) {
    ny_names names = {0};
    ny_ids unsettled = {0};
    /* A process that was killed may have left names unsynced. */
    ny_code code = sync_tablets(node, root, status);
    if (code == NY_OK) code = ny_dir_list(node->os, ny_root_tablets_path(root), &names, status);
    pick_folders(&names, NY_REPLACED, &unsettled);
    pick_folders(&names, NY_ARRIVING, &unsettled);
    for (size_t i = 0; code == NY_OK && i < unsettled.count; i++)
        code = ny_node_settle_folder(node, root, &unsettled.items[i], status);
    if (unsettled.count == 0) pick_folders(&names, "", folders);
    else if (code == NY_OK) code = ny_node_list_folders(node, root, "", folders, status);
    free(unsettled.items);
    ny_names_free(&names);
    return code;
}

static ny_code copy_file(ny_os *os, const char *from, const char *to, ny_status *status) {
    ny_file *source = NULL, *target = NULL;
    uint64_t size_bytes = 0;
    uint8_t *piece = ny_alloc(NY_MIB);
    ny_code code = ny_file_open(os, from, NY_FILE_READ, &source, status);
    if (code == NY_OK) code = ny_file_size(source, &size_bytes, status);
    if (code == NY_OK) code = ny_file_open(os, to, NY_FILE_CREATE, &target, status);
    for (uint64_t at = 0; code == NY_OK && at < size_bytes; at += NY_MIB) {
        size_t size = NY_MIN(size_bytes - at, NY_MIB);
        code = ny_file_read(source, at, piece, size, status);
        if (code == NY_OK) code = ny_file_write(target, at, (ny_slice){piece, size}, status);
    }
    if (code == NY_OK && !NY_PLANTED("move_skips_sync")) code = ny_file_sync(target, status);
    ny_file_close(source);
    ny_file_close(target);
    free(piece);
    return code;
}

ny_code ny_node_copy_folder(const ny_node *node, const ny_root *from, const ny_root *to, const ny_id *id,
                            ny_status *status) {
    char *source = ny_node_folder_path(from, id, ""), *target = ny_node_folder_path(to, id, "");
    ny_names names = {0};
    ny_code code = ny_dir_list(node->os, source, &names, status);
    if (code == NY_OK || code == NY_NOT_FOUND) code = ny_tablet_remove_files(node->os, target, status);
    if (code == NY_OK) code = ny_dir_create(node->os, target, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        char *old_file = ny_format("%s/%s", source, names.items[i]);
        char *new_file = ny_format("%s/%s", target, names.items[i]);
        code = copy_file(node->os, old_file, new_file, status);
        free(old_file);
        free(new_file);
    }
    if (code == NY_OK) code = ny_dir_sync(node->os, target, status);
    if (code == NY_OK) code = sync_tablets(node, to, status);
    if (code != NY_OK) ny_node_remove_folder(node, to, id, "");
    ny_names_free(&names);
    free(source);
    free(target);
    return code;
}
