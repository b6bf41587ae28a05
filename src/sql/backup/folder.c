#include "sql/backup/folder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/hash.h"
#include "column/format.h"
#include "sql/table_name.h"

enum { NUMBER_DIGITS = 6, CHECKSUM_STEP_BYTES = 1 << 20 };

void ny_backup_note(const ny_backup_options *options, const char *format, ...) {
    char note[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (options->note) options->note(options->context, note);
}

ny_code ny_backup_advance(const ny_backup_options *options, const char *activity, double fraction, ny_status *status) {
    if (options->interrupted && atomic_load(options->interrupted)) return ny_fail(status, NY_ABORTED, "interrupted");
    if (options->progress) options->progress(options->context, activity, fraction);
    return NY_OK;
}

char *ny_backup_path(const ny_backup_options *options, uint32_t number, const char *name) {
    return ny_format("%s/%06" PRIu32 "%s%s", options->folder, number, *name ? "/" : "", name);
}

char *ny_backup_link_path(const ny_backup_options *options, ny_backup_link link) {
    char *name = ny_backup_piece_file_name(link.piece), *path = ny_backup_path(options, link.number, name);
    free(name);
    return path;
}

ny_code ny_backup_folder_read(ny_backup_folder *folder, ny_status *status) {
    ny_names names = {0};
    ny_code code = ny_dir_list(ny_os_real(), folder->options->folder, &names, status);
    for (size_t i = 0; code == NY_OK && i < names.count; i++) {
        const char *name = names.items[i];
        uint32_t number = (uint32_t)strtoul(name, NULL, 10);
        if (strlen(name) == NUMBER_DIGITS && strspn(name, "0123456789") == NUMBER_DIGITS && number > 0) {
            NY_PUSH(folder->numbers, number);
            NY_PUSH(folder->manifests, NULL);
        } else if (name[0] != '.' && strcmp(name, "lost+found") != 0) {
            folder->has_strangers = true;
        }
    }
    ny_names_free(&names);
    return code;
}

void ny_backup_folder_free(ny_backup_folder *folder) {
    for (size_t i = 0; i < folder->manifests.count; i++) {
        if (folder->manifests.items[i]) ny_backup_manifest_free(folder->manifests.items[i]);
        free(folder->manifests.items[i]);
    }
    free((void *)folder->manifests.items);
    free(folder->numbers.items);
}

static ny_code read_manifest(const char *path, uint32_t number, ny_backup_manifest *out, ny_status *status) {
    ny_buffer text = {0};
    ny_code code = ny_path_read_all(ny_os_real(), path, NY_BACKUP_MANIFEST_BYTES_MAX, &text, status);
    if (code == NY_NOT_FOUND) ny_status_set(status, code, "%s is missing", path);
    if (code != NY_OK) return code;
    code = ny_backup_manifest_decode(ny_buffer_slice(&text), out, status);
    if (code == NY_OK && out->number != number)
        code = ny_fail(status, NY_CORRUPTION, "it is that of backup %" PRIu32, out->number);
    if (code != NY_OK) ny_status_prefix(status, "%s %s", path, code == NY_CORRUPTION ? "is damaged" : "cannot be read");
    ny_buffer_free(&text);
    return code;
}

ny_code ny_backup_folder_manifest(ny_backup_folder *folder, uint32_t number, const ny_backup_manifest **out,
                                  ny_status *status) {
    size_t place = 0;
    while (place < folder->numbers.count && folder->numbers.items[place] != number) place++;
    *out = place < folder->numbers.count ? folder->manifests.items[place] : NULL;
    if (*out) return NY_OK;
    ny_backup_manifest manifest = {0};
    char *path = ny_backup_path(folder->options, number, place < folder->numbers.count ? NY_BACKUP_MANIFEST_NAME : "");
    ny_code code = place < folder->numbers.count ? read_manifest(path, number, &manifest, status)
                                                 : ny_fail(status, NY_NOT_FOUND, "%s is missing", path);
    free(path);
    if (code == NY_OK) *out = folder->manifests.items[place] = ny_memdup(&manifest, sizeof manifest);
    else ny_backup_manifest_free(&manifest);
    return code;
}

ny_code ny_backup_folder_choose(ny_backup_folder *folder, const ny_backup_manifest **out, ny_status *status) {
    const ny_backup_options *options = folder->options;
    if (folder->numbers.count == 0) return ny_fail(status, NY_NOT_FOUND, "%s holds no backup", options->folder);
    if (options->number) return ny_backup_folder_manifest(folder, options->number, out, status);
    for (size_t i = folder->numbers.count; i-- > 0;) {
        ny_code code = ny_backup_folder_manifest(folder, folder->numbers.items[i], out, status);
        if (code != NY_OK) return code;
        if (!options->as_of || ny_timestamp_micros((*out)->snapshot) <= ny_timestamp_micros(options->as_of))
            return NY_OK;
    }
    return ny_fail(status, NY_NOT_FOUND, "the first backup in %s is later, of %s", options->folder,
                   ny_instant_name(ny_timestamp_micros(folder->manifests.items[0]->snapshot)).text);
}

ny_code ny_backup_folder_chain(ny_backup_folder *folder, ny_backup_link newest, ny_backup_chain *chain,
                               ny_status *status) {
    chain->count = 0;
    for (ny_backup_link link = newest;;) {
        NY_PUSH(*chain, link);
        if (link.piece->after == 0) return NY_OK;
        const ny_backup_manifest *earlier = NULL;
        ny_code code = ny_backup_folder_manifest(folder, link.piece->after, &earlier, status);
        if (code != NY_OK) return code;
        const ny_backup_piece *piece = ny_backup_manifest_find(earlier, &link.piece->table->id);
        if (!piece || earlier->checksum != link.piece->after_checksum)
            return ny_fail(status, NY_CORRUPTION,
                           "%s/%06" PRIu32 " is not the backup that backup %" PRIu32 " builds on",
                           folder->options->folder, earlier->number, link.number);
        link = (ny_backup_link){earlier->number, piece};
    }
}

static ny_code find_piece(const ny_backup_manifest *manifest, const char *text, const ny_backup_piece **out,
                          ny_status *status) {
    ny_arena arena = {0};
    ny_table_name name;
    ny_code code = ny_table_name_parse(text, &arena, &name, status);
    char *stored = code == NY_OK ? ny_stored_name(name.database, name.table) : ny_strdup(text);
    *out = NULL;
    for (size_t i = 0; i < manifest->pieces.count; i++) {
        const char *candidate = manifest->pieces.items[i].table->name;
        if (strcmp(candidate, stored) == 0 || strcmp(candidate, text) == 0 ||
            (!*out && strcasecmp(candidate, stored) == 0))
            *out = &manifest->pieces.items[i];
    }
    free(stored);
    ny_arena_free(&arena);
    if (*out) return NY_OK;
    return ny_fail(status, NY_NOT_FOUND, "backup %" PRIu32 " has no table %s", manifest->number,
                   ny_quote_text(text).text);
}

ny_code ny_backup_choose_pieces(const ny_backup_options *options, const ny_backup_manifest *manifest,
                                ny_backup_pieces *out, ny_status *status) {
    bool *is_named = NY_NEW_ARRAY(bool, manifest->pieces.count);
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < options->table_count; i++) {
        const ny_backup_piece *piece = NULL;
        code = find_piece(manifest, options->tables[i], &piece, status);
        if (code == NY_OK) is_named[piece - manifest->pieces.items] = true;
    }
    for (size_t i = 0; code == NY_OK && i < manifest->pieces.count; i++)
        if (is_named[i] || options->table_count == 0) NY_PUSH(*out, &manifest->pieces.items[i]);
    free(is_named);
    return code;
}

static ny_code sum_file(const ny_backup_options *options, ny_file *file, ny_backup_piece *piece, ny_status *status) {
    uint8_t *bytes = ny_alloc(CHECKSUM_STEP_BYTES);
    ny_code code = NY_OK;
    piece->checksum = 0;
    for (uint64_t offset = 0; code == NY_OK && offset < piece->bytes; offset += CHECKSUM_STEP_BYTES) {
        size_t size = (size_t)NY_MIN(piece->bytes - offset, (uint64_t)CHECKSUM_STEP_BYTES);
        code = ny_backup_advance(options, "Checking", (double)offset / (double)piece->bytes, status);
        if (code == NY_OK) code = ny_file_read(file, offset, bytes, size, status);
        if (code == NY_OK) piece->checksum = ny_checksum((ny_slice){bytes, size}, piece->checksum);
    }
    free(bytes);
    return code;
}

ny_code ny_backup_measure_file(const ny_backup_options *options, const char *path, ny_backup_piece *piece,
                               ny_status *status) {
    ny_file *file = NULL;
    ny_code code = ny_file_open(ny_os_real(), path, NY_FILE_UPDATE, &file, status);
    if (code == NY_OK) code = ny_file_sync(file, status);
    if (code == NY_OK) code = ny_file_size(file, &piece->bytes, status);
    if (code == NY_OK) code = sum_file(options, file, piece, status);
    ny_file_close(file);
    return code;
}

ny_code ny_backup_check_link(const ny_backup_options *options, ny_backup_link link, bool in_full, ny_status *status) {
    if (!ny_backup_piece_has_file(link.piece)) return NY_OK;
    char *path = ny_backup_link_path(options, link);
    ny_backup_piece found = *link.piece;
    ny_file *file = NULL;
    ny_code code = ny_file_open(ny_os_real(), path, NY_FILE_READ, &file, status);
    if (code == NY_NOT_FOUND) ny_status_set(status, code, "%s is missing", path);
    if (code == NY_OK) code = ny_file_size(file, &found.bytes, status);
    if (code == NY_OK && found.bytes != link.piece->bytes)
        code = ny_fail(status, NY_CORRUPTION, "%s is damaged: it has %" PRIu64 " bytes, not %" PRIu64, path,
                       found.bytes, link.piece->bytes);
    if (code == NY_OK && in_full) code = sum_file(options, file, &found, status);
    if (code == NY_OK && found.checksum != link.piece->checksum)
        code = ny_fail(status, NY_CORRUPTION, "%s is damaged: its checksum does not match", path);
    ny_file_close(file);
    free(path);
    return code;
}

ny_backup_summary ny_backup_summarize(const ny_backup_manifest *manifest) {
    ny_backup_summary summary = {manifest->number, manifest->snapshot, .table_count = (uint32_t)manifest->pieces.count};
    for (size_t i = 0; i < manifest->pieces.count; i++) {
        const ny_backup_piece *piece = &manifest->pieces.items[i];
        summary.full_count += piece->after == 0;
        summary.rows += piece->rows;
        summary.bytes += piece->bytes;
    }
    return summary;
}
