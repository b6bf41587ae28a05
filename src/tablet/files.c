#include "tablet/files.h"

#include <inttypes.h>

#include "column/retype.h"

const ny_column ny_born_column = {.id = NY_BORN_ID, .type.kind = NY_INT64};
const ny_column ny_died_column = {.id = NY_DIED_ID, .type.kind = NY_INT64};

/* What stays behind after a failed removal is an orphan, which the next open removes. */
static void try_to_remove(ny_os *os, const char *path) {
    ny_status ignored;
    if (ny_path_remove(os, path, &ignored) != NY_OK) return;
}

ny_tablet_home *ny_home_create(const ny_tablet_env *env, const char *path) {
    ny_tablet_home *home = NY_NEW(ny_tablet_home);
    home->refs = 1;
    home->env = *env;
    home->path = ny_strdup(path);
    ny_rwlock_init(&home->rows_lock);
    return home;
}

void ny_home_release(ny_tablet_home *home) {
    if (!ny_refs_drop(&home->refs)) return;
    if (home->dropped) try_to_remove(home->env.os, home->path);
    ny_rwlock_destroy(&home->rows_lock);
    free(home->path);
    free(home);
}

char *ny_tablet_file_name(const ny_file_facts *facts) {
    static const char *const endings[] = {[NY_FILE_ROWSET] = "rows",
                                          [NY_FILE_FOLDED] = "folded",
                                          [NY_FILE_REDO] = "redo",
                                          [NY_FILE_UNDO] = "undo",
                                          [NY_FILE_MARKERS] = "markers"};
    return ny_format("%08" PRIu64 ".%s", facts->number, endings[facts->kind]);
}

static char *file_path(const ny_tablet_home *home, const ny_file_facts *facts) {
    char *name = ny_tablet_file_name(facts);
    char *path = ny_format("%s/%s", home->path, name);
    free(name);
    return path;
}

ny_tablet_file *ny_tablet_file_open(ny_tablet_home *home, const ny_file_facts *facts) {
    ny_tablet_file *file = NY_NEW(ny_tablet_file);
    file->refs = 1;
    file->home = home;
    ny_refs_take(&home->refs);
    file->facts = *facts;
    file->path = file_path(home, facts);
    file->segment = ny_segment_open(home->env.os, home->env.cache, file->path, facts->identity);
    return file;
}

ny_tablet_file *ny_tablet_file_retain(ny_tablet_file *file) {
    ny_refs_take(&file->refs);
    return file;
}

void ny_tablet_file_release(ny_tablet_file *file) {
    if (!file || !ny_refs_drop(&file->refs)) return;
    ny_segment_close(file->segment);
    if (file->unwanted || file->home->dropped) try_to_remove(file->home->env.os, file->path);
    ny_home_release(file->home);
    free(file->path);
    free(file);
}

static ny_code check_found(const ny_tablet_file *file, uint64_t stream, ny_physical physical, ny_cursor **out,
                           ny_status *status) {
    if (*out && ny_cursor_info(*out)->physical == physical) return NY_OK;
    ny_cursor_close(*out);
    *out = NULL;
    return ny_fail(status, NY_CORRUPTION, "%s: stream %" PRIx64 " is missing or of another type", file->path, stream);
}

ny_code ny_tablet_file_cursor(const ny_tablet_file *file, uint64_t stream, ny_physical physical, ny_cursor **out,
                              ny_status *status) {
    ny_code code = ny_cursor_open(file->segment, stream, out, status);
    return code == NY_OK ? check_found(file, stream, physical, out, status) : code;
}

ny_code ny_tablet_file_column(const ny_tablet_file *file, uint32_t role, const ny_column *column, ny_cursor **out,
                              ny_status *status) {
    uint32_t generation = column->generation;
    uint64_t stream = ny_values_stream(role, column);
    ny_code code = ny_cursor_open(file->segment, stream, out, status);
    for (; code == NY_OK && !*out && generation > 0; generation--) {
        stream -= (uint64_t)1 << NY_GENERATION_SHIFT;
        code = ny_cursor_open(file->segment, stream, out, status);
    }
    if (code == NY_OK)
        code = check_found(file, stream, ny_type_physical(ny_column_shape_in(column, generation).type), out, status);
    if (code == NY_OK && generation < column->generation) ny_cursor_retype(*out, column, generation);
    return code;
}

ny_code ny_cursor_read_range(ny_cursor *cursor, uint32_t first, uint32_t end, ny_vector *out, ny_status *status) {
    uint16_t offsets[NY_BLOCK_ROWS];
    while (first < end) {
        uint32_t offset = first % NY_BLOCK_ROWS;
        uint32_t count = NY_MIN(end - first, NY_BLOCK_ROWS - offset);
        if (offset)
            for (uint32_t i = 0; i < count; i++) offsets[i] = (uint16_t)(offset + i);
        ny_code code =
            ny_cursor_read(cursor, first / NY_BLOCK_ROWS, offset ? offsets : NULL, count, false, out, status);
        if (code != NY_OK) return code;
        first += count;
    }
    return NY_OK;
}

ny_code ny_new_file_begin(ny_new_file *file, ny_tablet_home *home, ny_file_kind kind, uint64_t number,
                          ny_status *status) {
    *file = (ny_new_file){.home = home, .facts = {.kind = kind, .number = number, .order = number}};
    file->path = file_path(home, &file->facts);
    return ny_segment_writer_create(home->env.os, file->path, &file->writer, status);
}

ny_code ny_new_file_finish(ny_new_file *file, ny_tablet_file **out, ny_status *status) {
    *out = NULL;
    ny_code code = ny_segment_writer_finish(file->writer, &file->facts.identity, status);
    if (code != NY_OK) return code;
    *out = ny_tablet_file_open(file->home, &file->facts);
    (*out)->unwanted = true;
    ny_segment_writer_free(file->writer);
    free(file->path);
    *file = (ny_new_file){0};
    return NY_OK;
}

void ny_new_file_abandon(ny_new_file *file) {
    if (!file->path) return;
    ny_segment_writer_free(file->writer);
    try_to_remove(file->home->env.os, file->path);
    free(file->path);
    *file = (ny_new_file){0};
}
