/* A backup is written under a hidden name, and renamed once it is durable. It only ever reads the earlier ones. */
#include <inttypes.h>
#include <unistd.h>

#include "base/hash.h"
#include "catalog/companion.h"
#include "catalog/unfinished.h"
#include "client/consumers.h"
#include "client/policies.h"
#include "column/format.h"
#include "sql/backup/piece.h"
#include "sql/table_name.h"

enum { TRIES_MAX = 5 }; /* For a table that is altered while it is read, and for tables that keep appearing. */

typedef struct {
    const ny_backup_options *options;
    ny_client *client;
    ny_backup_engine engine;
    ny_backup_folder folder;
    char *root, *directory; /* Absolute: the folder, and where this backup is written. */
    ny_file *lock;
    ny_backup_manifest manifest;
    NY_ARRAY(const ny_table *) tables; /* As they were just before the snapshot. */
} backup;

static ny_code open_folder(backup *self, ny_status *status) {
    ny_os *os = ny_os_real();
    const char *folder = self->options->folder;
    ny_code code = ny_dir_create(os, folder, status);
    if (code != NY_OK) return code;
    self->root = realpath(folder, NULL);
    ny_backup_folder before = {.options = self->options};
    code = ny_backup_folder_read(&before, status);
    if (code == NY_OK && (!self->root || (before.has_strangers && before.numbers.count == 0)))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "%s holds other files, and no backup; give a new or empty folder",
                       folder);
    ny_backup_folder_free(&before);
    if (code != NY_OK) return code;

    char *lock = ny_format("%s/.lock", self->root);
    long holder = 0;
    code = ny_file_open(os, lock, NY_FILE_UPDATE, &self->lock, status);
    if (code == NY_NOT_FOUND) code = ny_file_open(os, lock, NY_FILE_CREATE, &self->lock, status);
    if (code == NY_OK) code = ny_file_lock(self->lock, &holder, status);
    if (code == NY_ILLEGAL_STATE) ny_status_set(status, code, "process %ld is writing a backup to %s", holder, folder);
    free(lock);
    if (code != NY_OK) return code;
    self->directory = ny_format("%s/.unfinished", self->root);
    code = ny_dir_create(os, self->directory, status);
    if (code == NY_OK) code = ny_dir_clear(os, self->directory, status);
    return code == NY_OK ? ny_backup_folder_read(&self->folder, status) : code;
}

/* A folder keeps its consumer's name when it moves. The first name is its place, so that one whose first backup was
 * interrupted leaves no hold behind either. */
static char *name_consumer(backup *self) {
    for (size_t i = self->folder.numbers.count; i-- > 0;) {
        const ny_backup_manifest *earlier = NULL;
        ny_status damage;
        if (ny_backup_folder_manifest(&self->folder, self->folder.numbers.items[i], &earlier, &damage) == NY_OK)
            return ny_strdup(earlier->consumer);
    }
    char host[256] = {0};
    (void)gethostname(host, sizeof host - 1);
    return ny_format("backup-%012" PRIx64, ny_checksum(ny_slice_of(self->root), ny_hash(ny_slice_of(host))) >> 16);
}

static ny_code list_tables(const backup *self, ny_names *out, ny_status *status) {
    const ny_backup_options *options = self->options;
    ny_code code = options->table_count ? NY_OK : ny_client_list_tables(self->client, out, status);
    ny_arena arena = {0};
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (ny_unfinished_final_name(out->items[i], &arena) == out->items[i]) out->items[kept++] = out->items[i];
        else free(out->items[i]);
    }
    out->count = kept;
    for (size_t i = 0; code == NY_OK && i < options->table_count; i++) {
        ny_table_name name;
        const ny_table *table = NULL;
        code = ny_table_name_parse(options->tables[i], &arena, &name, status);
        if (code == NY_OK) code = ny_table_name_open(self->client, name, &table, status);
        if (code == NY_OK && table->is_changes)
            code = ny_fail(status, NY_INVALID_ARGUMENT, "a change feed cannot be backed up; name its table");
        if (code == NY_OK) NY_PUSH(*out, ny_strdup(table->name));
        ny_table_release(table);
    }
    ny_arena_free(&arena);
    return code;
}

static void release_tables(backup *self) {
    while (self->tables.count > 0) ny_table_release(self->tables.items[--self->tables.count]);
}

static ny_code open_tables(backup *self, const ny_names *names, ny_status *status) {
    release_tables(self);
    for (size_t i = 0; i < names->count; i++) {
        const ny_table *table = NULL;
        ny_code code = ny_client_open_table(self->client, names->items[i], &table, status);
        if (code == NY_OK) NY_PUSH(self->tables, table);
        else if (code != NY_NOT_FOUND || self->options->table_count) return code;
    }
    return NY_OK;
}

static bool has_opened_all(const backup *self, const ny_names *names) {
    bool has = names->count == self->tables.count;
    for (size_t i = 0; has && i < names->count; i++) has = strcmp(names->items[i], self->tables.items[i]->name) == 0;
    return has;
}

/* Tables are opened first: one that gets its name after the snapshot was empty or half loaded at it. A second listing
 * finds those that got theirs in between. */
static ny_code take_snapshot(backup *self, ny_status *status) {
    ny_names names = {0};
    ny_code code = list_tables(self, &names, status);
    for (unsigned tries = 1; code == NY_OK; tries++) {
        code = open_tables(self, &names, status);
        self->manifest.snapshot = ny_client_snapshot(self->client);
        ny_names_free(&names);
        if (code == NY_OK) code = list_tables(self, &names, status);
        if (has_opened_all(self, &names) || tries == TRIES_MAX) break;
    }
    ny_names_free(&names);
    return code;
}

static bool has_same_types(const ny_schema *before, const ny_schema *now) {
    for (uint32_t i = 0; i < now->column_count; i++) {
        const ny_column *column = &now->columns[i];
        int index = ny_schema_find_id(before, column->id);
        if (index >= 0 && (!ny_type_equal(before->columns[index].type, column->type) ||
                           before->columns[index].nullable != column->nullable))
            return false;
    }
    return true;
}

/* Succeeds only if the table's changes since that backup, added to it, would restore the table. */
static ny_code check_base(backup *self, const ny_backup_manifest *base, const ny_backup_piece *piece,
                          ny_status *status) {
    if (base->snapshot > self->manifest.snapshot)
        return ny_fail(status, NY_ILLEGAL_STATE, "backup %" PRIu32 " is of a later time", base->number);
    ny_backup_chain chain = {0};
    ny_code code = ny_backup_folder_chain(&self->folder, (ny_backup_link){base->number, piece}, &chain, status);
    for (size_t i = 0; code == NY_OK && i < chain.count; i++)
        code = ny_backup_check_link(self->options, chain.items[i], false, status);
    free(chain.items);
    return code;
}

/* The latest backup that has the table, or NULL with NY_OK if none has. */
static ny_code find_base(backup *self, const ny_table *table, const ny_backup_manifest **out, ny_status *status) {
    for (size_t i = self->options->is_full ? 0 : self->folder.numbers.count; i-- > 0;) {
        ny_code code = ny_backup_folder_manifest(&self->folder, self->folder.numbers.items[i], out, status);
        if (code != NY_OK) return code;
        const ny_backup_piece *piece = ny_backup_manifest_find(*out, &table->id);
        if (piece) return check_base(self, *out, piece, status);
    }
    *out = NULL;
    return NY_OK;
}

static ny_code open_feed(const backup *self, const ny_table *table, const ny_table **out, ny_status *status) {
    char *name = ny_companion_name(table->name);
    ny_code code = ny_client_open_table(self->client, name, out, status);
    if (code == NY_NOT_FOUND) ny_status_set(status, code, "the server has no change feed");
    free(name);
    return code;
}

/* With `only_first`, a hold that exists stays where it is. Without a hold the next backup may just be larger. */
static void hold_changes(const backup *self, const ny_table *table, bool only_first) {
    const char *consumer = self->manifest.consumer;
    const ny_table *feed = NULL;
    ny_status status;
    if (open_feed(self, table, &feed, &status) != NY_OK) return;
    bool exists = ny_table_find_hold(feed, consumer) != NULL;
    ny_code code = NY_OK;
    if (self->options->holds_nothing && exists && !only_first)
        code = ny_client_drop_consumer(self->client, table->name, consumer, &exists, &status);
    else if (!self->options->holds_nothing && (!exists || !only_first))
        code = ny_client_set_hold(self->client, feed, consumer, self->manifest.snapshot, NULL, &status);
    if (code != NY_OK && !only_first)
        ny_backup_note(self->options, "table %s: its changes are not held for the next backup: %s",
                       ny_quote_text(table->name).text, status.message);
    ny_table_release(feed);
}

static ny_code write_changes(backup *self, const ny_backup_manifest *base, ny_backup_piece *piece, ny_status *status) {
    const ny_table *feed = NULL;
    ny_code code = open_feed(self, piece->table, &feed, status);
    uint32_t base_version = ny_backup_manifest_find(base, &piece->table->id)->table->schema->version;
    if (code == NY_OK && ny_companion_is_retyped_after(feed, base_version))
        code = ny_fail(status, NY_ILLEGAL_STATE, "a column's type has changed");
    ny_table_release(feed);
    piece->after = base->number;
    piece->after_checksum = base->checksum;
    if (code != NY_OK) return code;
    return ny_backup_write_piece(&self->engine, self->directory, base->snapshot, self->manifest.snapshot, piece,
                                 status);
}

static ny_code write_piece(backup *self, ny_backup_piece *piece, ny_status *status) {
    const ny_backup_manifest *base = NULL;
    ny_code code = find_base(self, piece->table, &base, status);
    if (code == NY_OK && base) code = write_changes(self, base, piece, status);
    if (code == NY_ABORTED || (code == NY_OK && base)) return code;
    if (code != NY_OK)
        ny_backup_note(self->options, "table %s is copied whole: %s", ny_quote_text(piece->table->name).text,
                       status->message);
    *piece = (ny_backup_piece){.table = piece->table};
    return ny_backup_write_piece(&self->engine, self->directory, 0, self->manifest.snapshot, piece, status);
}

static bool has_same_layout(const ny_table *a, const ny_table *b) {
    bool is_same = a->schema->column_count == b->schema->column_count &&
                   a->partitioning.tablet_count == b->partitioning.tablet_count && has_same_types(a->schema, b->schema);
    for (uint32_t i = 0; is_same && i < a->schema->column_count; i++)
        is_same = a->schema->columns[i].id == b->schema->columns[i].id;
    for (uint32_t i = 0; is_same && i < a->partitioning.tablet_count; i++)
        is_same = ny_id_equal(&a->tablet_ids[i], &b->tablet_ids[i]);
    return is_same;
}

static void discard(const backup *self, const ny_backup_piece *piece) {
    char *name = ny_backup_piece_file_name(piece), *path = ny_format("%s/%s", self->directory, name);
    ny_status absent;
    absent.code = ny_path_remove(ny_os_real(), path, &absent);
    free(name);
    free(path);
    ny_table_release(piece->table);
}

/* What one increment misses is missing from every later backup that builds on it, whoever takes that. */
static ny_code check_sight(const backup *self, const ny_table *table, ny_status *status) {
    if (!ny_client_is_filtered_or_masked(self->client, table)) return NY_OK;
    return ny_fail(
        status, NY_NOT_AUTHORIZED,
        "a row filter or a mask hides part of it from this user; back it up as another, or use nyala export");
}

/* Another table of that name would be read as it was before it existed, and so be backed up empty. */
static ny_code open_again(const backup *self, const ny_table *known, const ny_table **out, ny_status *status) {
    ny_code code = ny_client_open_table(self->client, known->name, out, status);
    if (code == NY_NOT_FOUND || (code == NY_OK && !ny_id_equal(&(*out)->id, &known->id)))
        return ny_fail(status, NY_NOT_FOUND, "it was dropped or renamed during the backup");
    return code == NY_OK ? check_sight(self, *out, status) : code;
}

/* The engine opens the table for itself, so only a second look shows that the file has the definition's columns. */
static ny_code back_up_table(backup *self, const ny_table *known, ny_status *status) {
    const ny_table *table = NULL;
    ny_code code = open_again(self, known, &table, status);
    for (unsigned tries = 1; code == NY_OK && !ny_backup_manifest_find(&self->manifest, &table->id); tries++) {
        ny_backup_piece piece = {.table = table};
        ny_status failure;
        ny_code written = write_piece(self, &piece, &failure);
        table = NULL;
        code = written == NY_ABORTED ? NY_ABORTED : open_again(self, known, &table, status);
        bool is_settled = code == NY_OK && has_same_layout(piece.table, table);
        if (is_settled && written == NY_OK) NY_PUSH(self->manifest.pieces, piece);
        else discard(self, &piece);
        if (written == NY_ABORTED || (is_settled && written != NY_OK)) {
            *status = failure;
            code = written;
        } else if (code == NY_OK && !is_settled && tries == TRIES_MAX) {
            code = ny_fail(status, NY_ILLEGAL_STATE, "it keeps being altered");
        }
    }
    ny_table_release(table);
    if (code != NY_OK && code != NY_ABORTED) ny_status_prefix(status, "table %s", ny_quote_text(known->name).text);
    return code;
}

static ny_code back_up_all(backup *self, ny_status *status) {
    ny_backup_manifest *manifest = &self->manifest;
    size_t earlier_count = self->folder.numbers.count;
    manifest->number = earlier_count ? self->folder.numbers.items[earlier_count - 1] + 1 : 1;
    if (manifest->number > NY_BACKUP_NUMBER_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s has run out of numbers; start a new folder", self->root);
    manifest->consumer = name_consumer(self);
    ny_code code = take_snapshot(self, status);
    for (size_t i = 0; code == NY_OK && i < self->tables.count; i++)
        if ((code = check_sight(self, self->tables.items[i], status)) != NY_OK)
            ny_status_prefix(status, "table %s", ny_quote_text(self->tables.items[i]->name).text);
    /* All at once, or the last table's snapshot could expire while the first is copied. */
    for (size_t i = 0; code == NY_OK && i < self->tables.count; i++) hold_changes(self, self->tables.items[i], true);
    static const char *const notes[] = {NY_NOTE_DATABASE, NY_NOTE_EXTERNAL};
    for (size_t i = 0; code == NY_OK && self->options->table_count == 0 && i < NY_COUNT(notes); i++)
        code = ny_client_list_notes(self->client, notes[i], &manifest->note_keys, &manifest->note_values, status);
    for (size_t i = 0; code == NY_OK && i < self->tables.count; i++)
        code = back_up_table(self, self->tables.items[i], status);
    return code;
}

static ny_code publish(const backup *self, ny_status *status) {
    ny_os *os = ny_os_real();
    ny_buffer text = {0};
    ny_backup_manifest_encode(&self->manifest, &text);
    char *path = ny_backup_path(self->options, self->manifest.number, ""), *parent = ny_format("%s/..", self->root);
    bool is_in_doubt;
    ny_code code =
        ny_dir_replace_file(os, self->directory, NY_BACKUP_MANIFEST_NAME, ny_buffer_slice(&text), &is_in_doubt, status);
    if (code == NY_OK) code = ny_path_rename(os, self->directory, path, status);
    if (code == NY_OK) code = ny_dir_sync(os, self->root, status);
    ny_status unreadable; /* A parent that may not be opened did not get the folder from us. */
    if (code == NY_OK && self->manifest.number == 1) unreadable.code = ny_dir_sync(os, parent, &unreadable);
    free(path);
    free(parent);
    ny_buffer_free(&text);
    return code;
}

ny_code ny_backup_run(ny_client *client, const ny_backup_options *options, ny_backup_summary *out, ny_status *status) {
    backup self = {.options = options, .client = client, .folder.options = options};
    ny_backup_engine_open(&self.engine, client, options);
    ny_code code = open_folder(&self, status);
    if (code == NY_OK) code = back_up_all(&self, status);
    if (code == NY_OK) code = publish(&self, status);
    for (size_t i = 0; code == NY_OK && i < self.manifest.pieces.count; i++)
        hold_changes(&self, self.manifest.pieces.items[i].table, false);
    ny_status later; /* The next backup clears away what is left. */
    if (code != NY_OK && self.directory && ny_dir_clear(ny_os_real(), self.directory, &later) == NY_OK)
        later.code = ny_path_remove(ny_os_real(), self.directory, &later);
    *out = ny_backup_summarize(&self.manifest);
    ny_engine_close(self.engine.engine);
    ny_backup_manifest_free(&self.manifest);
    ny_backup_folder_free(&self.folder);
    release_tables(&self);
    free((void *)self.tables.items);
    ny_file_close(self.lock);
    free(self.root);
    free(self.directory);
    return code;
}
