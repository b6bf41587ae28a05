/* A file arrives under a name that includes its fingerprint, and gets its own once it is verified and synced. So the
 * folder needs no record of how far a copy has come. */
#include <inttypes.h>

#include "tablet/manifest.h"
#include "tablet/transfer.h"

/* Bounds what a power cut undoes, and the unwritten pages that a sync of the log may have to wait for. */
#define SYNC_EVERY_BYTES (8 * NY_MIB)

struct ny_tablet_sink {
    ny_tablet_home *home;
    ny_manifest *manifest;
    ny_file_list files;
    NY_ARRAY(ny_file_range) missing;
    size_t filled_count; /* Of those ranges. */
    ny_file *partial;    /* The next, once it is begun. */
    uint64_t offset, unsynced_bytes;
};

static char *partial_path(const ny_tablet_file *file) {
    return ny_format("%s.%016" PRIx64 ".part", file->path, file->facts.identity.fingerprint);
}

static ny_code check_sizes(const ny_file_list *files, ny_status *status) {
    uint64_t room_bytes = INT64_MAX;
    for (size_t i = 0; i < files->count; i++) {
        const ny_file_facts *facts = &files->items[i]->facts;
        if (facts->identity.size_bytes == 0 || facts->identity.size_bytes > room_bytes)
            return ny_fail(status, NY_CORRUPTION, "file %" PRIu64 " cannot have %" PRIu64 " bytes", facts->number,
                           facts->identity.size_bytes);
        room_bytes -= facts->identity.size_bytes;
    }
    return NY_OK;
}

/* The bytes of the file that lie at `path`. A partial one lacks at least its last byte, whose arrival completes it. */
static uint64_t usable_bytes(ny_os *os, const ny_tablet_file *file, const char *path) {
    ny_status ignored; /* What cannot be read is fetched again. */
    uint64_t whole_bytes = file->facts.identity.size_bytes, size_bytes = 0;
    if (strcmp(path, file->path) == 0) return ny_segment_verify(file->segment, &ignored) == NY_OK ? whole_bytes : 0;
    char *wanted_path = partial_path(file);
    ny_file *partial = NULL;
    bool is_usable = strcmp(path, wanted_path) == 0 &&
                     ny_file_open(os, path, NY_FILE_READ, &partial, &ignored) == NY_OK &&
                     ny_file_size(partial, &size_bytes, &ignored) == NY_OK && size_bytes <= whole_bytes;
    ny_file_close(partial);
    free(wanted_path);
    return is_usable ? NY_MIN(size_bytes, whole_bytes - 1) : 0;
}

/* Names are sorted, so a whole file comes before a partial one of its number. */
static ny_code keep_or_remove(ny_tablet_sink *sink, const char *name, uint64_t *kept_bytes, ny_status *status) {
    ny_os *os = sink->home->env.os;
    char *path = ny_format("%s/%s", sink->home->path, name);
    size_t at = ny_file_list_find(&sink->files, strtoull(name, NULL, 10));
    bool is_kept = false;
    if (at < sink->files.count && kept_bytes[at] == 0) {
        kept_bytes[at] = usable_bytes(os, sink->files.items[at], path);
        is_kept = kept_bytes[at] > 0;
    }
    ny_code code = is_kept ? NY_OK : ny_path_remove(os, path, status);
    free(path);
    return code;
}

static ny_code find_missing(ny_tablet_sink *sink, const atomic_bool *is_cancelled, ny_status *status) {
    ny_names names = {0};
    uint64_t *kept_bytes = NY_NEW_ARRAY(uint64_t, sink->files.count);
    ny_code code = ny_dir_create(sink->home->env.os, sink->home->path, status);
    if (code == NY_OK) code = ny_dir_list(sink->home->env.os, sink->home->path, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++)
        code = *is_cancelled ? ny_fail(status, NY_ABORTED, "the copy was cancelled")
                             : keep_or_remove(sink, names.items[i], kept_bytes, status);
    for (size_t i = 0; i < sink->files.count; i++) {
        const ny_file_facts *facts = &sink->files.items[i]->facts;
        ny_file_range rest = {facts->number, kept_bytes[i], facts->identity.size_bytes - kept_bytes[i]};
        if (rest.size_bytes) NY_PUSH(sink->missing, rest);
    }
    free(kept_bytes);
    ny_names_free(&names);
    return code;
}

ny_code ny_tablet_sink_open(const ny_tablet_env *env, const char *folder, ny_slice manifest,
                            const atomic_bool *is_cancelled, ny_tablet_sink **out, ny_status *status) {
    ny_tablet_sink *sink = NY_NEW(ny_tablet_sink);
    sink->home = ny_home_create(env, folder);
    ny_code code = ny_manifest_decode(sink->home, manifest, &sink->manifest, status);
    if (code == NY_OK) {
        sink->files = ny_manifest_files(sink->manifest);
        code = check_sizes(&sink->files, status);
    }
    if (code == NY_OK) code = find_missing(sink, is_cancelled, status);
    else ny_status_prefix(status, "the source's manifest");
    if (code != NY_OK) ny_tablet_sink_close(sink);
    *out = code == NY_OK ? sink : NULL;
    return code;
}

void ny_tablet_sink_close(ny_tablet_sink *sink) {
    if (!sink) return;
    ny_file_close(sink->partial);
    free(sink->missing.items);
    free((void *)sink->files.items);
    ny_manifest_release(sink->manifest);
    ny_home_release(sink->home);
    free(sink);
}

uint64_t ny_tablet_sink_index(const ny_tablet_sink *sink) {
    return sink->manifest->position.index;
}

ny_slice ny_tablet_sink_owner_state(const ny_tablet_sink *sink) {
    return ny_buffer_slice(&sink->manifest->owner_state);
}

const ny_file_range *ny_tablet_sink_missing(const ny_tablet_sink *sink, size_t *count) {
    *count = sink->missing.count;
    return sink->missing.items;
}

static ny_code complete_file(ny_tablet_sink *sink, const ny_tablet_file *file, const char *path, ny_status *status) {
    const ny_tablet_env *env = &sink->home->env;
    ny_code code = NY_PLANTED("copy_skips_sync") ? NY_OK : ny_file_sync(sink->partial, status);
    ny_file_close(sink->partial);
    sink->partial = NULL;
    sink->filled_count++;
    if (code != NY_OK) return code;
    ny_segment *segment = ny_segment_open(env->os, env->cache, path, file->facts.identity);
    if (!NY_PLANTED("copy_skips_verify")) code = ny_segment_verify(segment, status);
    ny_segment_close(segment);
    if (code == NY_OK) return ny_path_rename(env->os, path, file->path, status);
    ny_status removal;
    if (ny_path_remove(env->os, path, &removal) != NY_OK) *status = removal;
    return status->code;
}

static ny_code sync_progress(ny_tablet_sink *sink, ny_status *status) {
    sink->unsynced_bytes = 0;
    ny_code code = sink->partial ? ny_file_sync(sink->partial, status) : NY_OK;
    return code == NY_OK ? ny_dir_sync(sink->home->env.os, sink->home->path, status) : code;
}

ny_code ny_tablet_sink_write(ny_tablet_sink *sink, ny_slice bytes, ny_status *status) {
    NY_ASSERT(sink->filled_count < sink->missing.count);
    ny_file_range range = sink->missing.items[sink->filled_count];
    const ny_tablet_file *file = sink->files.items[ny_file_list_find(&sink->files, range.number)];
    char *path = partial_path(file);
    ny_code code = NY_OK;
    if (!sink->partial) {
        sink->offset = range.offset;
        code = ny_file_open(sink->home->env.os, path, range.offset ? NY_FILE_UPDATE : NY_FILE_CREATE, &sink->partial,
                            status);
    }
    NY_ASSERT(bytes.size <= file->facts.identity.size_bytes - sink->offset);
    if (code == NY_OK) code = ny_file_write(sink->partial, sink->offset, bytes, status);
    sink->offset += bytes.size;
    sink->unsynced_bytes += bytes.size;
    if (code == NY_OK && sink->offset == file->facts.identity.size_bytes)
        code = complete_file(sink, file, path, status);
    if (code == NY_OK && sink->unsynced_bytes >= SYNC_EVERY_BYTES) code = sync_progress(sink, status);
    free(path);
    return code;
}

ny_code ny_tablet_sink_finish(ny_tablet_sink *sink, ny_slice owner_state, ny_status *status) {
    NY_ASSERT(sink->filled_count == sink->missing.count);
    sink->manifest->owner_state.size = 0;
    ny_put_bytes(&sink->manifest->owner_state, owner_state.data, owner_state.size);
    bool in_doubt; /* Either way the folder is not yet a replica. */
    return ny_manifest_store(sink->home, sink->manifest, sink->files.count > 0, &in_doubt, status);
}
