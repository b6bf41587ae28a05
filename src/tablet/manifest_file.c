/* The manifest's form on disk: docs/formats/tablet.md. */
#include "base/envelope.h"
#include "tablet/staged.h"

enum { FORMAT_VERSION = 1, ROWSET_ROWS_MAX = 1 << 30 };
/* A build refuses a manifest with a section that it does not know, whose state it would otherwise drop. */
enum {
    SECTION_STATE = 1,
    SECTION_SCHEMA,
    SECTION_OWNER,
    SECTION_FILES,
    SECTION_ROWSETS,
    SECTION_MARKERS,
    SECTION_STAGED,
    SECTION_END
};

static void put_state(ny_buffer *out, const ny_manifest *manifest) {
    ny_put_u64(out, manifest->position.index);
    ny_put_u64(out, manifest->position.term);
    ny_put_u64(out, manifest->position.timestamp);
    ny_put_u64(out, manifest->horizon);
    ny_put_u64(out, (uint64_t)manifest->auto_increment);
    ny_put_u64(out, manifest->next_file_number);
    ny_put_u32(out, manifest->next_rowset_id);
}

static void put_files(ny_buffer *out, const ny_manifest *manifest) {
    ny_file_list files = ny_manifest_files(manifest);
    ny_put_u32(out, (uint32_t)files.count);
    for (size_t i = 0; i < files.count; i++) {
        const ny_file_facts *facts = &files.items[i]->facts;
        ny_put_u8(out, (uint8_t)facts->kind);
        ny_put_u64(out, facts->number);
        ny_put_u64(out, facts->order);
        ny_put_u64(out, facts->oldest);
        ny_put_u64(out, facts->newest);
        ny_put_u64(out, facts->decoded_bytes);
        ny_put_u64(out, facts->identity.size_bytes);
        ny_put_u64(out, facts->identity.fingerprint);
    }
    free((void *)files.items);
}

static void put_rowset(ny_buffer *out, const ny_rowset *rowset) {
    const ny_rowset_facts *facts = &rowset->facts;
    ny_put_u32(out, facts->id);
    ny_put_u32(out, facts->row_count);
    ny_put_u8(out, facts->is_history);
    ny_put_u64(out, facts->decoded_bytes);
    ny_put_u64(out, facts->first_born);
    ny_put_u64(out, facts->last_born);
    ny_put_u64(out, facts->last_died);
    ny_put_u32(out, facts->column_count);
    ny_put_u32(out, facts->column_id_end);
    ny_put_sized(out, facts->first_key);
    ny_put_sized(out, facts->last_key);
    ny_put_u64(out, rowset->file->facts.number);
    ny_put_u32(out, (uint32_t)rowset->attachments.count);
    for (size_t i = 0; i < rowset->attachments.count; i++) {
        const ny_attachment *attachment = &rowset->attachments.items[i];
        ny_put_u32(out, attachment->column_id);
        ny_put_u32(out, attachment->count);
        ny_put_u64(out, attachment->decoded_bytes);
        ny_put_u64(out, attachment->file->facts.number);
    }
}

static void put_markers(ny_buffer *out, const ny_manifest *manifest) {
    ny_put_u64(out, manifest->forgotten_below);
    ny_put_u32(out, (uint32_t)manifest->marker_runs.count);
    for (size_t i = 0; i < manifest->marker_runs.count; i++) put_rowset(out, manifest->marker_runs.items[i]);
}

static void put_rowsets(ny_buffer *out, const ny_manifest *manifest) {
    ny_put_u32(out, (uint32_t)manifest->rowsets.count);
    for (size_t i = 0; i < manifest->rowsets.count; i++) put_rowset(out, manifest->rowsets.items[i]);
}

static void put_staged(ny_buffer *out, const ny_manifest *manifest) {
    ny_put_u32(out, (uint32_t)manifest->ended.count);
    for (size_t i = 0; i < manifest->ended.count; i++) ny_put_u64(out, (uint64_t)manifest->ended.items[i]);
    ny_put_u32(out, (uint32_t)manifest->staged.count);
    for (size_t i = 0; i < manifest->staged.count; i++) {
        const ny_saved_staged *saved = &manifest->staged.items[i];
        const ny_open_transaction *open = &saved->facts.open;
        ny_put_u64(out, (uint64_t)open->id);
        ny_put_u64(out, open->last_heard);
        ny_put_u64(out, open->fenced_at);
        ny_put_u64(out, open->checked_from);
        ny_put_u64(out, open->staged_bytes);
        ny_put_u8(out, (uint8_t)open->doom);
        ny_put_bytes(out, saved->facts.used_columns, ny_staged_mask_words(manifest->schema) * sizeof(uint64_t));
        ny_put_u32(out, saved->rows ? saved->rows->next_rowset_id : 0);
        if (saved->rows) put_rowsets(out, saved->rows);
    }
}

static void end_section(ny_buffer *out, uint32_t kind, ny_buffer *section) {
    ny_put_u32(out, kind);
    ny_put_sized(out, ny_buffer_slice(section));
    section->size = 0;
}

void ny_manifest_encode(const ny_manifest *manifest, ny_buffer *empty) {
    ny_buffer section = {0};
    ny_envelope_begin(empty, NY_MANIFEST_MAGIC, FORMAT_VERSION);
    put_state(&section, manifest);
    end_section(empty, SECTION_STATE, &section);
    ny_schema_encode(manifest->schema, &section);
    end_section(empty, SECTION_SCHEMA, &section);
    ny_put_bytes(&section, manifest->owner_state.data, manifest->owner_state.size);
    end_section(empty, SECTION_OWNER, &section);
    put_files(&section, manifest);
    end_section(empty, SECTION_FILES, &section);
    put_rowsets(&section, manifest);
    end_section(empty, SECTION_ROWSETS, &section);
    if (manifest->forgotten_below || manifest->marker_runs.count) {
        put_markers(&section, manifest);
        end_section(empty, SECTION_MARKERS, &section);
    }
    /* Once a transaction has ended it is always there, and so keeps older builds from misreading linked rowsets. */
    if (manifest->staged.count || manifest->ended.count) {
        put_staged(&section, manifest);
        end_section(empty, SECTION_STAGED, &section);
    }
    ny_envelope_end(empty);
    ny_buffer_free(&section);
}

static void read_state(ny_reader *reader, ny_manifest *manifest) {
    manifest->position.index = ny_read_u64(reader);
    manifest->position.term = ny_read_u64(reader);
    manifest->position.timestamp = ny_read_u64(reader);
    manifest->horizon = ny_read_u64(reader);
    manifest->auto_increment = (int64_t)ny_read_u64(reader);
    manifest->next_file_number = ny_read_u64(reader);
    manifest->next_rowset_id = ny_read_u32(reader);
}

static void read_files(ny_reader *reader, ny_tablet_home *home, uint64_t number_end, ny_file_list *files) {
    for (uint32_t left = ny_read_count(reader, 1); left && !reader->failed; left--) {
        uint8_t kind = ny_read_u8(reader);
        ny_file_facts facts = {.kind = kind, .number = ny_read_u64(reader)};
        facts.order = ny_read_u64(reader);
        facts.oldest = ny_read_u64(reader);
        facts.newest = ny_read_u64(reader);
        facts.decoded_bytes = ny_read_u64(reader);
        facts.identity.size_bytes = ny_read_u64(reader);
        facts.identity.fingerprint = ny_read_u64(reader);
        reader->failed |= kind < NY_FILE_ROWSET || kind >= NY_FILE_KIND_END || facts.number >= number_end ||
                          (files->count && facts.number <= files->items[files->count - 1]->facts.number);
        if (!reader->failed) NY_PUSH(*files, ny_tablet_file_open(home, &facts));
    }
}

/* `kind` is 0 for an attachment's file, which may be of any kind but the two that hold a run. */
static ny_tablet_file *read_file_number(ny_reader *reader, const ny_file_list *files, ny_file_kind kind) {
    size_t at = ny_file_list_find(files, ny_read_u64(reader));
    ny_file_kind found = at < files->count ? files->items[at]->facts.kind : NY_FILE_KIND_END;
    reader->failed |= kind ? found != kind : found == NY_FILE_ROWSET || found >= NY_FILE_MARKERS;
    return reader->failed ? NULL : files->items[at];
}

static void read_rowset(ny_reader *reader, const ny_file_list *files, ny_file_kind kind, ny_manifest *manifest) {
    ny_rowset_list *list = kind == NY_FILE_MARKERS ? &manifest->marker_runs : &manifest->rowsets;
    ny_rowset_facts facts = {.id = ny_read_u32(reader)};
    facts.row_count = ny_read_u32(reader);
    facts.is_history = ny_read_u8(reader) != 0;
    facts.decoded_bytes = ny_read_u64(reader);
    facts.first_born = ny_read_u64(reader);
    facts.last_born = ny_read_u64(reader);
    facts.last_died = ny_read_u64(reader);
    facts.column_count = ny_read_u32(reader);
    facts.column_id_end = ny_read_u32(reader);
    facts.first_key = ny_read_sized(reader);
    facts.last_key = ny_read_sized(reader);
    size_t before = list->count;
    reader->failed |= facts.row_count == 0 || facts.row_count > ROWSET_ROWS_MAX ||
                      facts.id >= manifest->next_rowset_id || ny_slice_compare(facts.first_key, facts.last_key) > 0 ||
                      (before && facts.id <= list->items[before - 1]->facts.id) ||
                      (kind == NY_FILE_MARKERS && facts.is_history);
    ny_tablet_file *file = read_file_number(reader, files, kind);
    if (!file) return;
    ny_rowset *rowset = ny_rowset_create(&facts, file);
    NY_PUSH(*list, rowset);
    for (uint32_t left = ny_read_count(reader, 1); left && !reader->failed; left--) {
        ny_attachment attachment = {.column_id = ny_read_u32(reader)};
        attachment.count = ny_read_u32(reader);
        attachment.decoded_bytes = ny_read_u64(reader);
        attachment.file = read_file_number(reader, files, 0);
        if (attachment.file) ny_rowset_attach(rowset, attachment);
    }
}

static void read_markers(ny_reader *reader, const ny_file_list *files, ny_manifest *manifest) {
    if (reader->rest.size == 0) return;
    manifest->forgotten_below = ny_read_u64(reader);
    for (uint32_t left = ny_read_count(reader, 1); left && !reader->failed; left--)
        read_rowset(reader, files, NY_FILE_MARKERS, manifest);
}

static void read_rowsets(ny_reader *reader, const ny_file_list *files, ny_manifest *manifest) {
    for (uint32_t left = ny_read_count(reader, 1); left && !reader->failed; left--)
        read_rowset(reader, files, NY_FILE_ROWSET, manifest);
}

static ny_staged_facts read_staged_facts(ny_reader *reader, const ny_schema *schema) {
    ny_staged_facts facts = {.open.id = (int64_t)ny_read_u64(reader)};
    facts.open.last_heard = ny_read_u64(reader);
    facts.open.fenced_at = ny_read_u64(reader);
    facts.open.checked_from = ny_read_u64(reader);
    facts.open.staged_bytes = ny_read_u64(reader);
    uint8_t doom = ny_read_u8(reader);
    facts.open.doom = (ny_staging_verdict)doom;
    for (size_t w = 0; w < ny_staged_mask_words(schema); w++) facts.used_columns[w] = ny_read_u64(reader);
    reader->failed |= facts.open.id <= 0 || facts.open.fenced_at >= NY_TIMESTAMP_MAX ||
                      (doom != NY_VERDICT_OK && doom != NY_VERDICT_ALTERED && doom != NY_VERDICT_TOO_LARGE);
    return facts;
}

static ny_manifest *read_staged_rows(ny_reader *reader, const ny_file_list *files, const ny_manifest *host,
                                     const ny_schema *schema) {
    uint32_t next_rowset_id = ny_read_u32(reader);
    reader->failed |= next_rowset_id != 0 && !schema;
    if (next_rowset_id == 0 || reader->failed) return NULL;
    ny_manifest *rows = ny_manifest_create(schema, host->position, (ny_slice){0});
    rows->next_rowset_id = next_rowset_id;
    read_rowsets(reader, files, rows);
    for (size_t i = 0; i < rows->rowsets.count; i++) reader->failed |= rows->rowsets.items[i]->facts.is_history;
    return rows;
}

static void read_staged(ny_reader *reader, const ny_file_list *files, ny_manifest *manifest) {
    if (reader->rest.size == 0 || manifest->schema->column_count > NY_COLUMNS_MAX) return;
    for (uint32_t left = ny_read_count(reader, sizeof(int64_t)); left && !reader->failed; left--)
        NY_PUSH(manifest->ended, (int64_t)ny_read_u64(reader));
    uint32_t count = ny_read_count(reader, 1), fence_count = 0;
    reader->failed |= manifest->ended.count > NY_ENDED_TRANSACTIONS_MAX || count > NY_OPEN_TRANSACTIONS_MAX;
    const ny_schema *schema = count ? ny_staged_schema(manifest->schema) : NULL;
    for (uint32_t i = 0; i < count && !reader->failed; i++) {
        ny_staged_facts facts = read_staged_facts(reader, manifest->schema);
        fence_count += facts.open.fenced_at != 0;
        reader->failed |= fence_count > 1 || (i && facts.open.id <= manifest->staged.items[i - 1].facts.open.id);
        ny_manifest *rows = read_staged_rows(reader, files, manifest, schema);
        NY_PUSH(manifest->staged, (ny_saved_staged){facts, rows});
    }
    ny_schema_release(schema);
}

static ny_code split_sections(ny_slice body, ny_reader sections[SECTION_END], ny_status *status) {
    for (ny_reader reader = {.rest = body}; reader.rest.size;) {
        uint32_t kind = ny_read_u32(&reader);
        ny_slice section = ny_read_sized(&reader);
        if (reader.failed) return ny_fail(status, NY_CORRUPTION, "damaged: a section runs past the end");
        if (kind == 0 || kind >= SECTION_END)
            return ny_fail(status, NY_NOT_SUPPORTED, "section %u needs a newer release of Nyala", kind);
        sections[kind].rest = section;
    }
    return NY_OK;
}

ny_code ny_manifest_decode(ny_tablet_home *home, ny_slice file, ny_manifest **out, ny_status *status) {
    *out = NULL;
    uint32_t version;
    ny_slice body;
    ny_reader sections[SECTION_END] = {0};
    const ny_schema *schema = NULL;
    ny_code code = ny_envelope_open(file, NY_MANIFEST_MAGIC, FORMAT_VERSION, &version, &body, status);
    if (code == NY_OK) code = split_sections(body, sections, status);
    if (code == NY_OK) code = ny_schema_decode(&sections[SECTION_SCHEMA], &schema, status);
    if (code != NY_OK) return code;

    ny_manifest *manifest = ny_manifest_create(schema, (ny_log_position){0}, sections[SECTION_OWNER].rest);
    ny_schema_release(schema);
    ny_file_list files = {0};
    ny_reader *rowsets = &sections[SECTION_ROWSETS];
    read_state(&sections[SECTION_STATE], manifest);
    read_files(&sections[SECTION_FILES], home, manifest->next_file_number, &files);
    read_rowsets(rowsets, &files, manifest);
    read_staged(&sections[SECTION_STAGED], &files, manifest);
    read_markers(&sections[SECTION_MARKERS], &files, manifest);
    for (size_t i = 0; i < files.count; i++) ny_tablet_file_release(files.items[i]);
    free((void *)files.items);
    if (sections[SECTION_STATE].failed || sections[SECTION_FILES].failed || rowsets->failed ||
        sections[SECTION_MARKERS].failed || sections[SECTION_STAGED].failed) {
        ny_manifest_release(manifest);
        return ny_fail(status, NY_CORRUPTION, "damaged: its files and rowsets do not fit together");
    }
    *out = manifest;
    return NY_OK;
}

ny_code ny_manifest_load(ny_tablet_home *home, ny_manifest **out, uint64_t *size_bytes, ny_status *status) {
    *out = NULL;
    char *path = ny_format("%s/" NY_MANIFEST_NAME, home->path);
    ny_buffer file = {0};
    ny_code code = ny_path_read_all(home->env.os, path, NY_MANIFEST_BYTES_MAX, &file, status);
    if (code == NY_OK) {
        code = ny_manifest_decode(home, ny_buffer_slice(&file), out, status);
        if (code != NY_OK) ny_status_prefix(status, "%s", path);
    }
    *size_bytes = file.size;
    ny_buffer_free(&file);
    free(path);
    return code;
}

ny_code ny_manifest_store(ny_tablet_home *home, const ny_manifest *manifest, bool has_new_files, bool *in_doubt,
                          ny_status *status) {
    *in_doubt = false;
    if (has_new_files) {
        ny_code code = ny_dir_sync(home->env.os, home->path, status);
        if (code != NY_OK) return code;
    }
    ny_buffer file = {0};
    ny_manifest_encode(manifest, &file);
    ny_code code =
        ny_dir_replace_file(home->env.os, home->path, NY_MANIFEST_NAME, ny_buffer_slice(&file), in_doubt, status);
    ny_buffer_free(&file);
    return code;
}
