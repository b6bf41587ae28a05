/* Tables are loaded under an import's working names, so whatever a crash leaves is cleared away like an import's. */
#include "catalog/rules.h"
#include "column/format.h"
#include "sql/backup/piece.h"
#include "sql/import/working_table.h"

typedef struct {
    const ny_backup_piece *piece;
    const char *name;
    char *working_name; /* NULL unless it exists under that name. */
} restored_table;

typedef struct {
    const ny_backup_options *options;
    ny_client *client;
    ny_backup_engine engine;
    ny_backup_folder folder;
    const ny_backup_manifest *manifest;
    NY_ARRAY(restored_table) tables;
    ny_arena arena;
    ny_backup_summary summary;
} restore;

static const char *const *names_of(const ny_schema *schema, const uint32_t *ids, uint32_t count, ny_arena *arena) {
    const char **names = (const char **)ny_arena_alloc(arena, count * sizeof *names);
    for (uint32_t i = 0; i < count; i++) names[i] = schema->columns[ny_schema_find_id(schema, ids[i])].name;
    return names;
}

static const ny_hash_spec *hashes_of(const ny_schema *schema, ny_hash_schema hash, ny_arena *arena) {
    ny_hash_spec *specs = ny_arena_alloc(arena, hash.dimension_count * sizeof *specs);
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &hash.dimensions[i];
        specs[i] = (ny_hash_spec){names_of(schema, dimension->column_ids, dimension->column_count, arena),
                                  dimension->column_count, dimension->bucket_count, dimension->seed};
    }
    return specs;
}

static void plan_partitions(const ny_table *table, ny_arena *arena, ny_table_spec *spec) {
    const ny_partitioning *parts = &table->partitioning;
    spec->hashes = hashes_of(table->schema, parts->hash, arena);
    spec->hash_count = parts->hash.dimension_count;
    spec->range_columns = names_of(table->schema, parts->range_column_ids, parts->range_column_count, arena);
    spec->range_column_count = parts->range_column_count;
    spec->range_count = parts->range_column_count ? parts->range_count : 0;
    spec->may_lack_ranges = parts->range_count == 0;
    ny_range_spec *ranges = ny_arena_alloc(arena, spec->range_count * sizeof *ranges);
    for (uint32_t i = 0; i < spec->range_count; i++) {
        const ny_range *range = &parts->ranges[i];
        ranges[i] = ny_table_range_spec(table, range, arena);
        ranges[i].has_own_hash = !ny_hash_schema_equal(range->hash, parts->hash);
        if (!ranges[i].has_own_hash) continue;
        ranges[i].hashes = hashes_of(table->schema, range->hash, arena);
        ranges[i].hash_count = range->hash.dimension_count;
    }
    spec->ranges = ranges;
}

/* The properties come last, since a sequence column or an expiry would act on the rows as they are loaded. */
static ny_table_spec plan_table(const ny_table *table, ny_arena *arena) {
    const ny_schema *schema = table->schema;
    ny_column *columns = ny_arena_alloc(arena, schema->column_count * sizeof *columns);
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const ny_column *old = &schema->columns[i];
        columns[i] = (ny_column){.name = old->name,
                                 .type = old->type,
                                 .nullable = old->nullable,
                                 .immutable = old->immutable,
                                 .auto_incrementing = old->auto_incrementing,
                                 .has_write_default = old->has_write_default,
                                 .write_default = old->write_default,
                                 .encoding = old->encoding,
                                 .compression = old->compression,
                                 .block_size = old->block_size,
                                 .comment = old->comment};
    }
    ny_table_spec spec = {.comment = NY_WORKING_TABLE_COMMENT,
                          .columns = columns,
                          .column_count = schema->column_count,
                          .key_count = schema->key_count};
    plan_partitions(table, arena, &spec);
    return spec;
}

static ny_code create_table(restore *self, restored_table *table, ny_status *status) {
    const ny_table *source = table->piece->table;
    ny_table_spec spec = plan_table(source, &self->arena);
    char *working_name = ny_working_table_name(self->client, table->name);
    uint32_t asked = self->options->replica_count;
    spec.name = working_name;
    spec.replica_count = asked ? asked : source->replica_count > 1 ? source->replica_count : 0;
    ny_code code = ny_client_create_table(self->client, &spec, status);
    if (code == NY_INVALID_ARGUMENT && !asked && spec.replica_count) {
        spec.replica_count = 0;
        code = ny_client_create_table(self->client, &spec, status);
    }
    if (code == NY_OK) table->working_name = working_name;
    else free(working_name);
    return code;
}

static ny_code load_table(restore *self, restored_table *table, ny_status *status) {
    const ny_table *source = table->piece->table, *target = NULL;
    ny_backup_chain chain = {0};
    ny_code code =
        ny_backup_folder_chain(&self->folder, (ny_backup_link){self->manifest->number, table->piece}, &chain, status);
    if (code == NY_OK) code = create_table(self, table, status);
    if (code == NY_OK) code = ny_client_open_table(self->client, table->working_name, &target, status);
    if (code == NY_OK && target->schema->column_count != source->schema->column_count)
        code = ny_fail(status, NY_ILLEGAL_STATE, "it was altered during the restore");
    if (code == NY_OK && !self->options->replica_count && target->replica_count < source->replica_count)
        ny_backup_note(self->options, "table %s had %u replicas, and here gets %u", ny_quote_text(table->name).text,
                       source->replica_count, target->replica_count);
    for (size_t i = chain.count; code == NY_OK && i-- > 0;) {
        code = ny_backup_load_piece(&self->engine, chain.items[i], source, target, status);
        self->summary.rows += chain.items[i].piece->rows;
        self->summary.bytes += chain.items[i].piece->bytes;
    }
    ny_table_release(target);
    free(chain.items);
    return code;
}

static bool is_about_expiry(const ny_property *property) {
    return strcmp(property->key, NY_PROPERTY_EXPIRY_COLUMN) == 0 ||
           strcmp(property->key, NY_PROPERTY_EXPIRE_AFTER) == 0 || strcmp(property->key, NY_PROPERTY_RANGES_KEPT) == 0;
}

static ny_code reveal(restore *self, restored_table *table, ny_status *status) {
    const ny_table *source = table->piece->table;
    ny_alter_step *steps = ny_arena_alloc(&self->arena, (source->property_count + 2) * sizeof *steps);
    uint32_t count = 0;
    steps[count++] = (ny_alter_step){.kind = NY_RENAME_TABLE, .text = table->name};
    steps[count++] = (ny_alter_step){.kind = NY_SET_COMMENT, .text = source->comment};
    bool expires = false;
    for (const ny_property *at = source->properties; at < source->properties + source->property_count; at++) {
        if (is_about_expiry(at) && self->options->omits_expiry) continue;
        expires |= is_about_expiry(at);
        steps[count++] = (ny_alter_step){.kind = NY_SET_PROPERTY, .name = at->key, .text = at->value};
    }
    ny_code code = ny_client_alter_table(self->client, table->working_name, steps, count, status);
    if (code != NY_OK) return code;
    free(table->working_name);
    table->working_name = NULL;
    self->summary.table_count++;
    if (expires)
        ny_backup_note(self->options, "table %s loses the rows that have expired by now; --no-expiry restores all",
                       ny_quote_text(table->name).text);
    ny_alter_step owner = {.kind = NY_SET_OWNER, .text = source->owner};
    ny_status refusal;
    if (*source->owner && ny_client_alter_table(self->client, table->name, &owner, 1, &refusal) != NY_OK)
        ny_backup_note(self->options, "table %s could not be given back to %s: %s", ny_quote_text(table->name).text,
                       ny_quote_text(source->owner).text, refusal.message);
    return NY_OK;
}

/* Those that the target has already are left as they are. */
static ny_code restore_notes(const restore *self, ny_status *status) {
    const ny_backup_manifest *manifest = self->manifest;
    ny_code code = NY_OK;
    for (size_t i = 0; code == NY_OK && i < manifest->note_keys.count; i++) {
        const char *key = manifest->note_keys.items[i];
        ny_names keys = {0}, values = {0};
        code = ny_client_list_notes(self->client, key, &keys, &values, status);
        if (code == NY_OK && (keys.count == 0 || strcmp(keys.items[0], key) != 0))
            code = ny_client_put_note(self->client, key, manifest->note_values.items[i], status);
        ny_names_free(&keys);
        ny_names_free(&values);
    }
    if (code == NY_NOT_SUPPORTED) ny_backup_note(self->options, "%s", status->message);
    return code == NY_NOT_SUPPORTED ? NY_OK : code;
}

static ny_code plan_name(restore *self, const ny_backup_piece *piece, ny_status *status) {
    char *name = ny_format("%s%s", piece->table->name, self->options->suffix ? self->options->suffix : "");
    NY_PUSH(self->tables, (restored_table){piece, ny_arena_text(&self->arena, name, strlen(name)), NULL});
    const ny_table *rival = NULL;
    ny_code code = ny_client_open_table(self->client, name, &rival, status);
    if (code == NY_OK)
        code =
            ny_fail(status, NY_ALREADY_PRESENT, "table %s already exists; drop it, or restore beside it with --suffix",
                    ny_quote_text(name).text);
    ny_table_release(rival);
    free(name);
    return code == NY_NOT_FOUND ? NY_OK : code;
}

static ny_code each_table(restore *self, ny_code (*step)(restore *self, restored_table *table, ny_status *status),
                          ny_status *status) {
    for (size_t i = 0; i < self->tables.count; i++) {
        ny_code code = step(self, &self->tables.items[i], status);
        if (code != NY_OK && code != NY_ABORTED)
            ny_status_prefix(status, "table %s", ny_quote_text(self->tables.items[i].name).text);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static ny_code restore_all(restore *self, ny_status *status) {
    const ny_backup_options *options = self->options;
    ny_backup_pieces pieces = {0};
    ny_code code = ny_backup_folder_read(&self->folder, status);
    if (code == NY_OK) code = ny_backup_folder_choose(&self->folder, &self->manifest, status);
    if (code == NY_OK) code = ny_backup_choose_pieces(options, self->manifest, &pieces, status);
    for (size_t i = 0; code == NY_OK && i < pieces.count; i++) code = plan_name(self, pieces.items[i], status);
    free((void *)pieces.items);
    if (code != NY_OK) return code;
    self->summary = (ny_backup_summary){.number = self->manifest->number, .snapshot = self->manifest->snapshot};
    code = each_table(self, load_table, status);
    if (code == NY_OK) code = each_table(self, reveal, status);
    return code == NY_OK && options->table_count == 0 && !options->suffix ? restore_notes(self, status) : code;
}

ny_code ny_backup_restore(ny_client *client, const ny_backup_options *options, ny_backup_summary *out,
                          ny_status *status) {
    restore self = {.options = options, .client = client, .folder.options = options};
    ny_backup_engine_open(&self.engine, client, options);
    ny_code code = restore_all(&self, status);
    for (size_t i = 0; i < self.tables.count; i++) {
        char *working_name = self.tables.items[i].working_name;
        ny_status problem;
        if (working_name && ny_working_table_drop(client, working_name, &problem) != NY_OK)
            ny_backup_note(options, "the unfinished table %s could not be dropped: %s", working_name, problem.message);
        free(working_name);
    }
    *out = self.summary;
    ny_engine_close(self.engine.engine);
    ny_backup_folder_free(&self.folder);
    ny_arena_free(&self.arena);
    free(self.tables.items);
    return code;
}
