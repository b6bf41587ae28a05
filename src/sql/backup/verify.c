/* Listing backups, and checking that they can be restored. */
#include "sql/backup/folder.h"

typedef struct {
    ny_backup_folder folder;
    NY_ARRAY(const ny_backup_piece *) checked; /* Increments share what they build on, which is read only once. */
    ny_names faults;
} inspection;

static ny_code note_fault(inspection *self, const ny_status *status) {
    if (status->code == NY_ABORTED) return NY_ABORTED;
    for (size_t i = 0; i < self->faults.count; i++)
        if (strcmp(self->faults.items[i], status->message) == 0) return NY_OK;
    NY_PUSH(self->faults, ny_strdup(status->message));
    ny_backup_note(self->folder.options, "%s", status->message);
    return NY_OK;
}

static bool is_checked(inspection *self, const ny_backup_piece *piece) {
    for (size_t i = self->checked.count; i-- > 0;)
        if (self->checked.items[i] == piece) return true;
    NY_PUSH(self->checked, piece);
    return false;
}

static ny_code check_table(inspection *self, ny_backup_link newest, ny_status *status) {
    ny_backup_chain chain = {0};
    ny_code code =
        ny_backup_folder_chain(&self->folder, newest, &chain, status) == NY_OK ? NY_OK : note_fault(self, status);
    for (size_t i = 0; code == NY_OK && i < chain.count && !is_checked(self, chain.items[i].piece); i++)
        if (ny_backup_check_link(self->folder.options, chain.items[i], true, status) != NY_OK)
            code = note_fault(self, status);
    free(chain.items);
    return code;
}

static ny_code check_backup(inspection *self, const ny_backup_manifest *manifest, ny_status *status) {
    ny_backup_pieces pieces = {0};
    ny_code code = ny_backup_choose_pieces(self->folder.options, manifest, &pieces, status);
    for (size_t i = 0; code == NY_OK && i < pieces.count; i++)
        code = check_table(self, (ny_backup_link){manifest->number, pieces.items[i]}, status);
    free((void *)pieces.items);
    return code;
}

static ny_code inspect(inspection *self, bool reads_files, ny_backup_summaries *out, ny_status *status) {
    ny_backup_folder *folder = &self->folder;
    const ny_backup_options *options = folder->options;
    bool takes_one = options->number || options->as_of || options->table_count || folder->numbers.count == 0;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < (takes_one ? 1 : folder->numbers.count); i++) {
        const ny_backup_manifest *manifest = NULL;
        if (takes_one) code = ny_backup_folder_choose(folder, &manifest, status);
        else if (ny_backup_folder_manifest(folder, folder->numbers.items[i], &manifest, status) != NY_OK)
            code = note_fault(self, status);
        if (code != NY_OK || !manifest) continue;
        if (reads_files) code = check_backup(self, manifest, status);
        NY_PUSH(*out, ny_backup_summarize(manifest));
    }
    return code;
}

static ny_code run(const ny_backup_options *options, bool reads_files, ny_backup_summaries *out, ny_status *status) {
    inspection self = {.folder.options = options};
    ny_code code = ny_backup_folder_read(&self.folder, status);
    if (code == NY_OK) code = inspect(&self, reads_files, out, status);
    size_t count = self.faults.count;
    if (code == NY_OK && count > 0)
        code = ny_fail(status, NY_CORRUPTION, "%zu piece%s missing or damaged", count, count == 1 ? " is" : "s are");
    ny_backup_folder_free(&self.folder);
    ny_names_free(&self.faults);
    free((void *)self.checked.items);
    return code;
}

ny_code ny_backup_list(const ny_backup_options *options, ny_backup_summaries *out, ny_status *status) {
    return run(options, false, out, status);
}

ny_code ny_backup_verify(const ny_backup_options *options, ny_backup_summaries *out, ny_status *status) {
    return run(options, true, out, status);
}
