#include <inttypes.h>

#include "tablet/state.h"
#include "tablet/transfer.h"

struct ny_tablet_source {
    uint64_t index;
    ny_buffer manifest;
    ny_file_list files; /* Retained. */
    ny_file *open_file; /* The one last read. */
    uint64_t open_number;
};

ny_tablet_source *ny_tablet_source_open(ny_tablet *tablet) {
    ny_tablet_source *source = NY_NEW(ny_tablet_source);
    ny_view *view = ny_tablet_pin_view(tablet, NULL);
    source->index = view->manifest->position.index;
    ny_manifest_encode(view->manifest, &source->manifest);
    source->files = ny_manifest_files(view->manifest);
    for (size_t i = 0; i < source->files.count; i++) ny_tablet_file_retain(source->files.items[i]);
    ny_view_release(view);
    return source;
}

void ny_tablet_source_close(ny_tablet_source *source) {
    if (!source) return;
    ny_file_close(source->open_file);
    for (size_t i = 0; i < source->files.count; i++) ny_tablet_file_release(source->files.items[i]);
    free((void *)source->files.items);
    ny_buffer_free(&source->manifest);
    free(source);
}

uint64_t ny_tablet_source_index(const ny_tablet_source *source) {
    return source->index;
}

ny_slice ny_tablet_source_manifest(const ny_tablet_source *source) {
    return ny_buffer_slice(&source->manifest);
}

static const ny_tablet_file *find_file(const ny_tablet_source *source, uint64_t number) {
    size_t at = ny_file_list_find(&source->files, number);
    return at < source->files.count ? source->files.items[at] : NULL;
}

static bool lies_within(ny_file_range range, uint64_t size_bytes) {
    return range.offset < size_bytes && range.size_bytes <= size_bytes - range.offset;
}

ny_code ny_tablet_source_read(ny_tablet_source *source, ny_file_range range, ny_buffer *out, ny_status *status) {
    if (range.number == NY_MANIFEST_NUMBER && lies_within(range, source->manifest.size)) {
        ny_put_bytes(out, source->manifest.data + range.offset, range.size_bytes);
        return NY_OK;
    }
    const ny_tablet_file *file = find_file(source, range.number);
    if (!file || !lies_within(range, file->facts.identity.size_bytes))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the copy has no %" PRIu64 " bytes at offset %" PRIu64 " of file %" PRIu64, range.size_bytes,
                       range.offset, range.number);
    if (!source->open_file || source->open_number != range.number) {
        ny_file_close(source->open_file);
        source->open_number = range.number;
        ny_code code = ny_file_open(file->home->env.os, file->path, NY_FILE_READ, &source->open_file, status);
        if (code != NY_OK) return code;
    }
    return ny_file_read(source->open_file, range.offset, ny_buffer_extend(out, range.size_bytes), range.size_bytes,
                        status);
}

ny_code ny_tablet_source_verify(ny_tablet_source *source, uint64_t number, ny_status *status) {
    const ny_tablet_file *file = find_file(source, number);
    return file ? ny_segment_verify(file->segment, status) : NY_OK;
}
