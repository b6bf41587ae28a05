/* Matches the directories that are listed with the roots that are known. Identity counts, and paths only where a
 * directory has none. */
#include "base/id.h"
#include "base/list.h"
#include "disk/internal.h"

static bool is_given(const char *text) {
    return text && text[0];
}

static ny_root *find_by_key(const ny_disk *disk, const char *key) {
    for (size_t i = 0; i < disk->roots.count; i++)
        if (strcmp(disk->roots.items[i]->key, key) == 0) return disk->roots.items[i];
    return NULL;
}

static ny_root *root_at(ny_disk *disk, const char *path) {
    ny_root *root = ny_root_create(disk, path), *same = find_by_key(disk, root->key);
    if (same) {
        ny_root_free(root);
        return same;
    }
    ny_root_survey(root);
    NY_PUSH(disk->roots, root);
    return root;
}

static ny_code add_list(ny_disk *disk, const char *list, ny_root_kind kind, ny_status *status) {
    const char *name = kind == NY_ROOT_WAL ? "WAL" : "data";
    size_t count = 0;
    for (ny_slice item; ny_list_next(&list, ",", &item);) {
        char *path = ny_format("%.*s", (int)item.size, item.data);
        ny_root *root = disk->roots.count < NY_ROOTS_MAX ? root_at(disk, path) : NULL;
        free(path);
        if (!root) return ny_fail(status, NY_INVALID_ARGUMENT, "a server has at most %d directories", NY_ROOTS_MAX);
        if (root->takes & kind)
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s is listed twice among the %s directories", root->path,
                           name);
        root->takes |= kind;
        root->is_listed = true;
        count++;
    }
    return count ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "the list of %s directories names none", name);
}

static const char *data_list_of(const ny_disk_layout *layout) {
    return is_given(layout->data_list) || is_given(layout->directory) ? layout->data_list : layout->wal_list;
}

static bool has_metadata(const ny_root *root) {
    return ny_root_has_identity(root) && ny_uuid_equal(root->found.uuid, root->found.server);
}

static bool is_blank(const ny_root *root) {
    return root->found.problem.code == NY_OK && !root->found.has_instance && !ny_survey_is_foreign(&root->found);
}

static ny_code refuse_foreign(const ny_root *root, ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s is not a Nyala database, and it holds other files; name a new or empty directory", root->path);
}

/* With no metadata anywhere, all must be new: else it has vanished, and formatting would abandon the rest. */
static ny_code check_all_are_new(const ny_disk *disk, const ny_root *chosen, ny_status *status) {
    for (size_t i = 0; i <= disk->roots.count; i++) {
        const ny_root *root = i == 0 ? chosen : disk->roots.items[i - 1];
        if (root->found.problem.code != NY_OK) {
            *status = root->found.problem;
            return status->code;
        }
        if (ny_survey_is_foreign(&root->found)) return refuse_foreign(root, status);
        if (!root->found.has_instance) continue;
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s is a directory of server %s, whose metadata is not in %s or any other that is named; name "
                       "or mount its metadata directory. Nothing was formatted",
                       root->path, ny_id_from_bytes(root->found.server.bytes).text, chosen->path);
    }
    return NY_OK;
}

static ny_code choose_metadata(ny_disk *disk, const ny_disk_layout *layout, ny_root **out, ny_status *status) {
    bool is_named = is_given(layout->metadata);
    ny_root *chosen = is_named                      ? root_at(disk, layout->metadata)
                      : is_given(layout->directory) ? root_at(disk, layout->directory)
                                                    : disk->roots.items[0];
    if (is_given(layout->directory) && !(is_given(layout->wal_list) && is_given(layout->data_list)))
        (void)root_at(disk, layout->directory);
    *out = chosen;
    if (has_metadata(chosen)) return NY_OK;
    for (size_t i = 0; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        if (!has_metadata(root)) continue;
        *out = root;
        /* Earlier versions made the metadata directory, and kept nothing in it. */
        if (is_named ? root->found.is_legacy && is_blank(chosen) : !is_given(layout->directory)) return NY_OK;
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the metadata of server %s is in %s, not in %s. Nothing was formatted",
                       ny_id_from_bytes(root->found.uuid.bytes).text, root->path, chosen->path);
    }
    return check_all_are_new(disk, chosen, status);
}

ny_code ny_layout_find_metadata(ny_disk *disk, const ny_disk_layout *layout, ny_status *status) {
    if (!is_given(layout->directory) && !is_given(layout->wal_list))
        return ny_fail(status, NY_INVALID_ARGUMENT, "the name of the database directory is empty");
    ny_root *metadata = NULL;
    ny_code code = is_given(layout->wal_list) ? add_list(disk, layout->wal_list, NY_ROOT_WAL, status) : NY_OK;
    if (code == NY_OK && is_given(data_list_of(layout)))
        code = add_list(disk, data_list_of(layout), NY_ROOT_DATA, status);
    if (code == NY_OK) code = choose_metadata(disk, layout, &metadata, status);
    if (code != NY_OK) return code;
    size_t at = 0;
    while (disk->roots.items[at] != metadata) at++;
    for (; at > 0; at--) disk->roots.items[at] = disk->roots.items[at - 1];
    disk->roots.items[0] = metadata;
    metadata->is_listed = true;
    return NY_OK;
}

static bool is_ours(const ny_root *root) {
    return ny_root_has_identity(root) && ny_uuid_equal(root->found.server, ny_disk_uuid(root->disk));
}

static ny_code identify_listed(ny_disk *disk, ny_status *status) {
    for (size_t i = 1; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        if (!ny_root_has_identity(root)) continue;
        if (!is_ours(root))
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s belongs to server %s, but the metadata in %s is that of %s",
                           root->path, ny_id_from_bytes(root->found.server.bytes).text, ny_disk_path(disk),
                           ny_id_from_bytes(ny_disk_uuid(disk).bytes).text);
        const ny_root *twin = ny_disk_find_root(disk, root->found.uuid);
        if (twin)
            return ny_fail(status, NY_INVALID_ARGUMENT,
                           "%s and %s are one directory listed twice, or one is a copy of the other", twin->path,
                           root->path);
        root->uuid = root->found.uuid;
        root->holds = root->found.holds;
    }
    return NY_OK;
}

static void fail_with(ny_root *root, const char *why) {
    ny_status status;
    ny_status_set(&status, NY_IO_ERROR, "%s", why);
    ny_root_fail(root, &status);
}

static void fail_absent(ny_root *root) {
    ny_status status;
    if (root->found.problem.code != NY_OK) ny_root_fail(root, &root->found.problem);
    else if (root->found.has_instance) fail_with(root, "another directory has taken its place");
    else if (ny_root_check_is_unused(root, &status) != NY_OK) ny_root_fail(root, &status);
    else if (!is_blank(root)) fail_with(root, "it has no instance file, and holds other files");
    root->is_vacant = !root->has_failed;
    if (root->is_vacant) fail_with(root, "it is missing or empty; mount its disk, or run 'nyala fs update_dirs'");
}

/* For a known root that no listed directory has turned out to be. */
static ny_root *seek(ny_disk *disk, const ny_known_root *known, bool may_look) {
    ny_root *root = find_by_key(disk, known->path);
    if (root && !root->is_known && !ny_root_has_identity(root)) {
        fail_absent(root);
    } else {
        root = ny_root_create(disk, known->path);
        NY_PUSH(disk->roots, root);
        if (may_look) ny_root_survey(root);
        if (!may_look) fail_with(root, "it is not listed; list it again, or run 'nyala fs update_dirs'");
        else if (!is_ours(root) || !ny_uuid_equal(root->found.uuid, known->uuid)) fail_absent(root);
    }
    root->uuid = known->uuid;
    root->holds = root->has_failed ? known->holds : root->found.holds;
    return root;
}

/* A copy of the metadata root would take the original's other roots for its own, and remove what it does not know. */
static ny_code refuse_copy(ny_disk *disk, ny_status *status) {
    const ny_root *metadata = disk->roots.items[0];
    if (disk->known.count < 2 || strcmp(disk->known.items[0].path, metadata->key) == 0) return NY_OK;
    ny_root *original = ny_root_create(disk, disk->known.items[0].path);
    ny_root_survey(original);
    ny_code code = NY_OK;
    if (is_ours(original) && has_metadata(original) && strcmp(original->key, metadata->key) != 0)
        code = ny_fail(status, NY_INVALID_ARGUMENT,
                       "%s is a copy of %s, whose other directories it must not use; name copies of those with "
                       "--fs_wal_dirs and --fs_data_dirs",
                       metadata->path, original->path);
    ny_root_free(original);
    return code;
}

static ny_code match_known(ny_disk *disk, unsigned defaulted, ny_status *status) {
    bool has_sought = false;
    for (size_t i = 0; i < disk->known.count; i++) {
        const ny_known_root *known = &disk->known.items[i];
        ny_root *root = ny_disk_find_root(disk, known->uuid);
        bool may_look = defaulted == NY_ROOT_KINDS || (known->takes & defaulted) || disk->mode == NY_DISK_UPDATE;
        has_sought |= !root && may_look;
        if (!root) root = seek(disk, known, may_look);
        root->is_known = true;
        root->takes |= known->takes & defaulted;
        root->is_listed |= root->takes != 0;
    }
    return has_sought ? refuse_copy(disk, status) : NY_OK;
}

static ny_code judge_newcomer(ny_root *root, ny_status *status) {
    if (root->found.problem.code == NY_INVALID_ARGUMENT) {
        *status = root->found.problem;
        return status->code;
    }
    if (ny_survey_is_foreign(&root->found)) return refuse_foreign(root, status);
    if (root->found.problem.code != NY_OK) ny_root_fail(root, &root->found.problem);
    else if (!ny_disk_may_format(root->disk)) fail_with(root, "it has no instance file: it is new, or not mounted");
    return NY_OK;
}

static void drop_unused(ny_disk *disk) {
    size_t kept = 0;
    for (size_t i = 0; i < disk->roots.count; i++) {
        ny_root *root = disk->roots.items[i];
        root->number = kept;
        if (root->is_listed || root->is_known) disk->roots.items[kept++] = root;
        else ny_root_free(root);
    }
    disk->roots.count = kept;
}

ny_code ny_layout_resolve(ny_disk *disk, const ny_disk_layout *layout, ny_status *status) {
    unsigned defaulted =
        (is_given(layout->wal_list) ? 0 : NY_ROOT_WAL) | (is_given(data_list_of(layout)) ? 0 : NY_ROOT_DATA);
    if (defaulted && disk->known.count == 0) {
        ny_root *root = root_at(disk, layout->directory);
        root->takes |= defaulted;
        root->is_listed = true;
    }
    ny_code code = identify_listed(disk, status);
    if (code == NY_OK) code = match_known(disk, defaulted, status);
    drop_unused(disk);
    /* The last that was remembered of a kind may have been given up. */
    for (size_t i = 0; i < disk->roots.count; i++) defaulted &= ~disk->roots.items[i]->takes;
    disk->roots.items[0]->takes |= defaulted;
    for (size_t i = 1; code == NY_OK && i < disk->roots.count; i++)
        if (!disk->roots.items[i]->is_known && !ny_root_has_identity(disk->roots.items[i]))
            code = judge_newcomer(disk->roots.items[i], status);
    if (code == NY_OK && disk->roots.count > NY_ROOTS_MAX)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "a server has at most %d directories", NY_ROOTS_MAX);
    disk->is_spread = disk->known.count > 0 || disk->roots.count > 1;
    return code;
}
