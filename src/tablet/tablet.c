/* A tablet's life: create, open, drop, the entries that hold no rows, and its figures. */
#include "tablet/markers.h"
#include "tablet/policy.h"
#include "tablet/staged.h"
#include "tablet/state.h"

ny_view *ny_tablet_pin_view(ny_tablet *tablet, ny_timestamp *horizon) {
    ny_mutex_lock(&tablet->mutex);
    ny_view *view = ny_view_retain(tablet->view);
    if (horizon) *horizon = tablet->stats.horizon;
    ny_mutex_unlock(&tablet->mutex);
    return view;
}

static void count_memory(const ny_tablet *tablet, const ny_view *view, ny_tablet_stats *stats) {
    size_t flushing_bytes = tablet->frozen_markers ? tablet->frozen_markers->memory_bytes : 0;
    stats->waiting_bytes = tablet->markers ? tablet->markers->memory_bytes : 0;
    for (size_t i = 0; i < view->parts.count && view->parts.items[i].active; i++) {
        const ny_part *part = &view->parts.items[i];
        stats->waiting_bytes += part->active->memory_bytes;
        if (part->frozen) flushing_bytes += part->frozen->memory_bytes;
        if (part->memtable) *(part->frozen ? &flushing_bytes : &stats->waiting_bytes) += part->memtable->memory_bytes;
    }
    stats->memory_bytes = stats->waiting_bytes + flushing_bytes;
    ny_staged_count(tablet, view, stats);
}

static void count_files(const ny_manifest *manifest, size_t rowset_bytes, ny_tablet_stats *stats) {
    stats->flushed = manifest->position;
    stats->disk_bytes = stats->history_bytes = 0;
    stats->oldest_history = NY_TIMESTAMP_MAX;
    ny_file_list files = ny_manifest_files(manifest);
    for (size_t i = 0; i < files.count; i++) stats->disk_bytes += files.items[i]->facts.identity.size_bytes;
    free((void *)files.items);
    ny_history history = ny_layout_history(manifest);
    for (size_t i = 0; i < history.count; i++) stats->history_bytes += history.items[i].size_bytes;
    if (history.count) stats->oldest_history = history.items[0].needed_until;
    free(history.items);
    ny_layout layout = ny_layout_of(manifest);
    stats->rowset_count = (uint32_t)layout.count;
    stats->overlap = layout.overlap;
    stats->merge_debt_bytes = ny_policy_debt_bytes(&layout, manifest->schema, rowset_bytes);
    free(layout.items);
    layout = ny_layout_of_markers(manifest);
    stats->overlap = NY_MAX(stats->overlap, layout.overlap);
    free(layout.items);
}

void ny_tablet_install_view(ny_tablet *tablet, ny_view *view) {
    ny_view *old = tablet->view;
    ny_tablet_stats stats = tablet->stats;
    count_memory(tablet, view, &stats);
    if (!old || old->manifest != view->manifest) {
        count_files(view->manifest, tablet->home->env.rowset_bytes, &stats);
        tablet->oldest_flushed_marker = ny_markers_oldest_flushed(view->manifest);
        tablet->upkeep_is_idle = false;
    }
    stats.oldest_marker = ny_markers_oldest(tablet);
    ny_mutex_lock(&tablet->mutex);
    tablet->view = view;
    tablet->stats = stats;
    ny_mutex_unlock(&tablet->mutex);
    ny_view_release(old);
}

void ny_tablet_note_applied(ny_tablet *tablet, ny_log_position position, int64_t live_rows_change) {
    ny_mutex_lock(&tablet->mutex);
    position.timestamp = NY_MAX(position.timestamp, tablet->stats.applied.timestamp);
    tablet->stats.applied = position;
    tablet->stats.live_rows += (uint64_t)live_rows_change;
    tablet->stats.oldest_marker = ny_markers_oldest(tablet);
    count_memory(tablet, tablet->view, &tablet->stats);
    ny_mutex_unlock(&tablet->mutex);
}

ny_tablet *ny_tablet_start(ny_tablet_home *home, ny_manifest *manifest) {
    ny_tablet *tablet = NY_NEW(ny_tablet);
    tablet->home = home;
    ny_refs_take(&home->refs);
    ny_mutex_init(&tablet->mutex);
    tablet->auto_increment = manifest->auto_increment;
    tablet->stats.applied = manifest->position;
    tablet->stats.horizon = manifest->horizon;
    tablet->stats.forgotten_below = manifest->forgotten_below;
    tablet->stats.live_rows = ny_manifest_live_rows(manifest);
    ny_staged_load(tablet, manifest);
    ny_view *view = ny_view_create(manifest->schema, manifest);
    ny_view_add_new_memtable(view, home->env.budget);
    ny_view_add_rowsets(view, NULL, home->env.budget);
    ny_tablet_install_view(tablet, view);
    return tablet;
}

static ny_code sync_parent(ny_os *os, const char *path, ny_status *status) {
    const char *slash = strrchr(path, '/');
    char *parent = slash ? ny_format("%.*s", (int)NY_MAX(slash - path, 1), path) : ny_strdup(".");
    ny_code code = ny_dir_sync(os, parent, status);
    free(parent);
    return code;
}

ny_code ny_tablet_create(const ny_tablet_env *env, const char *path, const ny_schema *schema, ny_log_position start,
                         ny_slice owner_state, ny_tablet **out, ny_status *status) {
    ny_tablet_home *home = ny_home_create(env, path);
    ny_manifest *manifest = ny_manifest_create(schema, start, owner_state);
    bool in_doubt;
    ny_code code = ny_dir_create(env->os, path, status);
    if (code == NY_OK) code = ny_manifest_store(home, manifest, false, &in_doubt, status);
    if (code == NY_OK) code = sync_parent(env->os, path, status);
    *out = code == NY_OK ? ny_tablet_start(home, manifest) : NULL;
    ny_manifest_release(manifest);
    ny_home_release(home);
    return code;
}

static ny_code remove_file(ny_os *os, const char *directory, const char *name, ny_status *status) {
    char *path = ny_format("%s/%s", directory, name);
    ny_code code = ny_path_remove(os, path, status);
    free(path);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

/* Only names that a job could have made: whatever else someone put here is theirs. */
static bool is_orphan(const char *name, const ny_file_list *files) {
    if (strcmp(name, NY_MANIFEST_NAME ".tmp") == 0) return true;
    ny_file_facts facts = {.number = strtoull(name, NULL, 10)};
    if (ny_file_list_find(files, facts.number) < files->count) return false;
    bool ours = false;
    for (int kind = NY_FILE_ROWSET; kind < NY_FILE_KIND_END && !ours; kind++) {
        facts.kind = (ny_file_kind)kind;
        char *made = ny_tablet_file_name(&facts);
        ours = strcmp(made, name) == 0;
        free(made);
    }
    return ours;
}

/* A process that was killed may have renamed the manifest without syncing it. So that comes first, before a file that
 * only the previous manifest named is removed. */
static ny_code settle_directory(const ny_tablet_home *home, const ny_manifest *manifest, ny_status *status) {
    ny_names names = {0};
    ny_file_list files = ny_manifest_files(manifest);
    ny_code code = ny_dir_list(home->env.os, home->path, &names, status);
    for (size_t i = 0, removed = 0; code == NY_OK && i < names.count; i++) {
        if (!is_orphan(names.items[i], &files)) continue;
        if (removed++ == 0) code = ny_dir_sync(home->env.os, home->path, status);
        if (code == NY_OK) code = remove_file(home->env.os, home->path, names.items[i], status);
    }
    free((void *)files.items);
    ny_names_free(&names);
    return code;
}

ny_code ny_tablet_open(const ny_tablet_env *env, const char *path, ny_tablet **out, ny_status *status) {
    ny_tablet_home *home = ny_home_create(env, path);
    ny_manifest *manifest;
    uint64_t size_bytes;
    ny_code code = ny_manifest_load(home, &manifest, &size_bytes, status);
    if (code == NY_OK && !env->read_only) code = settle_directory(home, manifest, status);
    *out = code == NY_OK ? ny_tablet_start(home, manifest) : NULL;
    ny_manifest_release(manifest);
    ny_home_release(home);
    return code;
}

void ny_tablet_close(ny_tablet *tablet) {
    if (!tablet) return;
    NY_ASSERT(!tablet->has_job);
    ny_staged_close(tablet);
    ny_manifest_release(tablet->flush_target);
    ny_memtable_release(tablet->markers);
    ny_memtable_release(tablet->frozen_markers);
    ny_view_release(tablet->view);
    ny_home_release(tablet->home);
    ny_mutex_destroy(&tablet->mutex);
    free(tablet);
}

void ny_tablet_drop(ny_tablet *tablet) {
    ny_status ignored; /* The owner finds what stays behind at its next start. */
    ny_tablet_home *home = tablet->home;
    home->dropped = remove_file(home->env.os, home->path, NY_MANIFEST_NAME, &ignored) == NY_OK;
    ny_tablet_close(tablet);
}

ny_code ny_tablet_replace_owner_state(const ny_tablet_env *env, const char *path, ny_slice owner_state,
                                      ny_status *status) {
    ny_tablet_home *home = ny_home_create(env, path);
    ny_manifest *manifest;
    uint64_t size_bytes;
    bool in_doubt;
    ny_code code = ny_manifest_load(home, &manifest, &size_bytes, status);
    if (code == NY_OK) {
        manifest->owner_state.size = 0;
        ny_put_bytes(&manifest->owner_state, owner_state.data, owner_state.size);
        code = ny_manifest_store(home, manifest, true, &in_doubt, status);
    }
    ny_manifest_release(manifest);
    ny_home_release(home);
    return code;
}

ny_code ny_tablet_remove_files(ny_os *os, const char *path, ny_status *status) {
    ny_names names = {0};
    ny_code code = remove_file(os, path, NY_MANIFEST_NAME, status);
    if (code == NY_OK) code = ny_dir_list(os, path, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) code = remove_file(os, path, names.items[i], status);
    if (code == NY_OK) code = ny_path_remove(os, path, status);
    ny_names_free(&names);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

void ny_tablet_verify(const ny_tablet_env *env, const char *path, ny_file_report *report, void *context) {
    ny_tablet_home *home = ny_home_create(env, path);
    ny_manifest *manifest;
    ny_status status;
    uint64_t size_bytes;
    ny_code code = ny_manifest_load(home, &manifest, &size_bytes, &status);
    char *manifest_path = ny_format("%s/" NY_MANIFEST_NAME, path);
    report(context, manifest_path, size_bytes, code == NY_OK ? NULL : &status);
    free(manifest_path);
    ny_file_list files = code == NY_OK ? ny_manifest_files(manifest) : (ny_file_list){0};
    for (size_t i = 0; i < files.count; i++) {
        const ny_tablet_file *file = files.items[i];
        code = ny_segment_verify(file->segment, &status);
        report(context, file->path, file->facts.identity.size_bytes, code == NY_OK ? NULL : &status);
    }
    free((void *)files.items);
    ny_manifest_release(manifest);
    ny_home_release(home);
}

const ny_schema *ny_tablet_schema(ny_tablet *tablet) {
    ny_mutex_lock(&tablet->mutex);
    const ny_schema *schema = ny_schema_retain(tablet->view->schema);
    ny_mutex_unlock(&tablet->mutex);
    return schema;
}

ny_slice ny_tablet_owner_state(const ny_tablet *tablet) {
    return ny_buffer_slice(&tablet->view->manifest->owner_state);
}

static bool same_columns(const ny_schema *a, const ny_schema *b) {
    bool same = a->column_count == b->column_count;
    for (uint32_t c = 0; same && c < a->column_count; c++)
        same = a->columns[c].id == b->columns[c].id && a->columns[c].generation == b->columns[c].generation;
    return same;
}

static void forget_markers(ny_tablet *tablet, ny_timestamp below) {
    ny_mutex_lock(&tablet->mutex);
    tablet->stats.forgotten_below = NY_MAX(tablet->stats.forgotten_below, below);
    ny_mutex_unlock(&tablet->mutex);
}

static bool ends_sequence(const ny_schema *old, const ny_schema *schema) {
    const ny_column *before = ny_schema_sequence(old), *after = ny_schema_sequence(schema);
    return before && (!after || after->id != before->id) && !NY_PLANTED("markers_outlive_their_column");
}

void ny_tablet_apply_schema(ny_tablet *tablet, ny_log_position position, const ny_schema *schema) {
    const ny_view *old = tablet->view;
    ny_staged_follow_schema(tablet, schema);
    if (ends_sequence(old->schema, schema)) forget_markers(tablet, tablet->stats.applied.timestamp + 1);
    ny_view *view = ny_view_create(schema, old->manifest);
    size_t first_kept = 0;
    if (!same_columns(old->schema, schema)) {
        ny_view_add_new_memtable(view, tablet->home->env.budget);
        if (old->parts.items[0].memtable->keys.count == 0) first_kept = 1;
    }
    for (size_t i = first_kept; i < old->parts.count; i++) ny_view_add(view, old->parts.items[i]);
    ny_tablet_install_view(tablet, view);
    ny_tablet_note_applied(tablet, position, 0);
}

void ny_tablet_apply_horizon(ny_tablet *tablet, ny_log_position position, ny_timestamp horizon) {
    ny_mutex_lock(&tablet->mutex);
    tablet->stats.horizon = NY_MAX(tablet->stats.horizon, horizon);
    ny_mutex_unlock(&tablet->mutex);
    tablet->upkeep_is_idle = false;
    ny_tablet_note_applied(tablet, position, 0);
}

void ny_tablet_apply_forget(ny_tablet *tablet, ny_log_position position, ny_timestamp forgotten_below) {
    forget_markers(tablet, forgotten_below);
    ny_tablet_note_applied(tablet, position, 0);
}

void ny_tablet_apply_noop(ny_tablet *tablet, ny_log_position position) {
    ny_tablet_note_applied(tablet, position, 0);
}

ny_tablet_stats ny_tablet_get_stats(ny_tablet *tablet) {
    ny_mutex_lock(&tablet->mutex);
    ny_tablet_stats stats = tablet->stats;
    ny_mutex_unlock(&tablet->mutex);
    return stats;
}

ny_timestamp ny_tablet_horizon_for_cap(ny_tablet *tablet, uint64_t bytes_max) {
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    ny_history history = ny_layout_history(view->manifest);
    ny_view_release(view);
    size_t first_kept = history.count;
    for (; first_kept > 0 && history.items[first_kept - 1].size_bytes <= bytes_max; first_kept--)
        bytes_max -= history.items[first_kept - 1].size_bytes;
    ny_timestamp horizon = first_kept ? history.items[first_kept - 1].needed_until + 1 : 0;
    free(history.items);
    return horizon;
}
