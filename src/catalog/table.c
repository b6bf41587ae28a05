/* A table's memory, and the last step of making one. */
#include "catalog/companion.h"
#include "catalog/draft.h"
#include "column/changes.h"
#include "column/format.h"
#include "column/utf8.h"

static ny_owned_table *counted(const ny_table *table) {
    ny_owned_table *owned = (ny_owned_table *)table;
    return owned->owner ? owned->owner : owned;
}

const ny_table *ny_table_retain(const ny_table *table) {
    ny_refs_take(&counted(table)->refs);
    return table;
}

void ny_owned_table_free(ny_owned_table *owned) {
    if (owned->companion) ny_owned_table_free(owned->companion);
    ny_table_release(owned->source);
    ny_schema_release(owned->table.schema);
    ny_arena_free(&owned->arena);
    free(owned);
}

void ny_table_release(const ny_table *table) {
    ny_owned_table *owned = table ? counted(table) : NULL;
    if (owned && ny_refs_drop(&owned->refs)) ny_owned_table_free(owned);
}

size_t ny_table_memory_bytes(const ny_table *table) {
    const ny_owned_table *owned = (const ny_owned_table *)table;
    return sizeof *owned + owned->arena.total_bytes + table->schema->column_count * sizeof(ny_column);
}

ny_id ny_id_generate(ny_id_source ids) {
    uint8_t bytes[NY_ID_BYTES];
    NY_ASSERT(ids.next);
    ids.next(ids.context, bytes);
    return ny_id_from_bytes(bytes);
}

void ny_draft_take_schema(ny_draft *draft, const ny_schema *schema) {
    draft->schema_version = schema->version;
    draft->key_count = schema->key_count;
    for (uint32_t i = 0; i < schema->column_count; i++) NY_PUSH(draft->columns, schema->columns[i]);
}

void ny_draft_free(ny_draft *draft) {
    free(draft->columns.items);
    free(draft->ranges.items);
    free(draft->properties.items);
    free(draft->holds.items);
    free(draft->tags.items);
    ny_arena_free(&draft->arena);
}

static ny_code check_name(const ny_draft *draft, ny_status *status) {
    char *base = draft->is_changes ? ny_companion_base_name(draft->name) : NULL;
    const char *name = base ? base : draft->name;
    ny_code code = ny_name_check_unreserved(name, status);
    if (code == NY_OK && !*name) code = ny_fail(status, NY_INVALID_ARGUMENT, "a table name must not be empty");
    if (code == NY_OK && draft->is_changes && !base)
        code = ny_fail(status, NY_INVALID_ARGUMENT, "a change feed's name must end in " NY_CHANGES_SUFFIX);
    if (code == NY_OK) code = ny_utf8_check("a table name", name, NY_NAME_BYTES_MAX, status);
    free(base);
    return code;
}

static ny_code check_attributes(const ny_draft *draft, ny_status *status) {
    ny_code code = check_name(draft, status);
    if (code != NY_OK) return code;
    if (draft->replica_count == 0 || draft->replica_count > NY_TABLE_REPLICAS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the number of replicas must be from 1 to %d, not %u",
                       NY_TABLE_REPLICAS_MAX, draft->replica_count);
    for (size_t i = 0; i < draft->columns.count; i++)
        if (draft->columns.items[i].id >=
            NY_MIN(draft->next_column_id, draft->is_changes ? UINT32_MAX : NY_CHANGE_TS_ID))
            return ny_fail(status, NY_INVALID_ARGUMENT, "column id %u was never given out", draft->columns.items[i].id);
    code = ny_holds_check(draft->holds.items, draft->holds.count, status);
    if (code == NY_OK) code = ny_tags_check(draft->tags.items, draft->tags.count, status);
    if (code == NY_OK) code = ny_utf8_check("an owner's name", draft->owner, NY_NAME_BYTES_MAX, status);
    return code == NY_OK ? ny_utf8_check("a comment", draft->comment, NY_COMMENT_BYTES_MAX, status) : code;
}

static const char *copy_text(ny_arena *arena, const char *text) {
    return ny_arena_text(arena, text, strlen(text));
}

static ny_slice copy_slice(ny_arena *arena, ny_slice bytes) {
    return (ny_slice){ny_arena_copy(arena, bytes.data, bytes.size), bytes.size};
}

static ny_hash_schema copy_hash(ny_arena *arena, ny_hash_schema hash) {
    ny_hash_dimension *dimensions = ny_arena_copy(arena, hash.dimensions, hash.dimension_count * sizeof *dimensions);
    for (uint32_t i = 0; i < hash.dimension_count; i++)
        dimensions[i].column_ids =
            ny_arena_copy(arena, dimensions[i].column_ids, dimensions[i].column_count * sizeof(uint32_t));
    return (ny_hash_schema){dimensions, hash.dimension_count};
}

static void copy_partitioning(ny_owned_table *owned, const ny_draft *draft) {
    ny_arena *arena = &owned->arena;
    ny_range *ranges = ny_arena_alloc(arena, draft->ranges.count * sizeof *ranges);
    ny_partitioning *partitioning = &owned->table.partitioning;
    *partitioning = (ny_partitioning){
        .hash = copy_hash(arena, draft->hash),
        .range_column_ids = ny_arena_copy(arena, draft->range_column_ids, draft->range_column_count * sizeof(uint32_t)),
        .range_column_count = draft->range_column_count,
        .ranges = ranges,
        .range_count = (uint32_t)draft->ranges.count,
    };
    for (size_t i = 0; i < draft->ranges.count; i++) {
        const ny_draft_range *range = &draft->ranges.items[i];
        ranges[i] = (ny_range){
            .start = copy_slice(arena, range->start),
            .stop = copy_slice(arena, range->stop),
            .hash = ny_hash_schema_equal(range->hash, draft->hash) ? partitioning->hash : copy_hash(arena, range->hash),
            .first_tablet = partitioning->tablet_count,
        };
        partitioning->tablet_count += ny_hash_schema_tablet_count(range->hash);
    }
}

static void copy_tablet_ids(ny_owned_table *owned, const ny_draft *draft, ny_id_source ids) {
    ny_id *next = ny_arena_alloc(&owned->arena, owned->table.partitioning.tablet_count * sizeof *next);
    owned->table.tablet_ids = next;
    for (size_t i = 0; i < draft->ranges.count; i++) {
        const ny_draft_range *range = &draft->ranges.items[i];
        uint32_t count = ny_hash_schema_tablet_count(range->hash);
        for (uint32_t at = 0; at < count; at++)
            *next++ = range->tablet_ids ? range->tablet_ids[at] : ny_id_generate(ids);
    }
    if (!draft->server_ids) return;
    owned->table.server_ids =
        ny_arena_copy(&owned->arena, draft->server_ids, owned->table.partitioning.tablet_count * sizeof(ny_id));
}

static void copy_attributes(ny_owned_table *owned, const ny_draft *draft) {
    ny_arena *arena = &owned->arena;
    ny_table *table = &owned->table;
    table->id = draft->id;
    table->name = copy_text(arena, draft->name);
    table->owner = copy_text(arena, draft->owner);
    table->comment = copy_text(arena, draft->comment);
    table->next_column_id = draft->next_column_id;
    table->replica_count = draft->replica_count;
    table->created_micros = draft->created_micros;
    table->purge_micros = draft->purge_micros;
    table->dropped_micros = draft->dropped_micros;
    table->revision = draft->revision;
    ny_property *properties = ny_arena_alloc(arena, draft->properties.count * sizeof *properties);
    for (size_t i = 0; i < draft->properties.count; i++) {
        ny_property property = draft->properties.items[i];
        properties[i] = (ny_property){copy_text(arena, property.key), copy_text(arena, property.value)};
    }
    table->properties = properties;
    table->property_count = (uint32_t)draft->properties.count;
}

static void copy_holds(ny_owned_table *owned, const ny_draft *draft) {
    ny_hold *holds = ny_arena_alloc(&owned->arena, draft->holds.count * sizeof *holds);
    for (size_t i = 0; i < draft->holds.count; i++) {
        ny_hold hold = draft->holds.items[i];
        holds[i] = (ny_hold){copy_text(&owned->arena, hold.consumer), hold.position,
                             copy_text(&owned->arena, hold.cursor), copy_text(&owned->arena, hold.owner)};
    }
    owned->table.holds = holds;
    owned->table.hold_count = (uint32_t)draft->holds.count;
    owned->table.is_changes = draft->is_changes;
}

static void copy_tags(ny_owned_table *owned, const ny_draft *draft) {
    ny_tag *tags = ny_arena_copy(&owned->arena, draft->tags.items, draft->tags.count * sizeof *tags);
    for (size_t i = 0; i < draft->tags.count; i++) tags[i].name = copy_text(&owned->arena, tags[i].name);
    owned->table.tags = tags;
    owned->table.tag_count = (uint32_t)draft->tags.count;
}

static ny_code check_encoded_size(const ny_table *table, ny_status *status) {
    if (table->is_changes) return NY_OK;
    ny_buffer encoded = {0};
    ny_table_encode(table, &encoded);
    size_t size = encoded.size;
    ny_buffer_free(&encoded);
    if (size <= NY_TABLE_BYTES_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "a table's definition (names, comments, defaults, range bounds and cursors) may take at most %d "
                   "bytes, but this one takes %zu",
                   NY_TABLE_BYTES_MAX, size);
}

ny_code ny_draft_finish(const ny_draft *draft, ny_id_source ids, const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_owned_table *owned = NY_NEW(ny_owned_table);
    atomic_init(&owned->refs, 1);
    ny_table *table = &owned->table;
    ny_schema schema = {draft->schema_version, draft->key_count, (uint32_t)draft->columns.count, draft->columns.items};
    ny_code code = check_attributes(draft, status);
    if (code == NY_OK) code = ny_schema_create(&schema, &table->schema, status);
    if (code == NY_OK) code = ny_draft_check_partitioning(draft, table->schema, status);
    size_t setting_count = draft->is_changes ? 0 : draft->properties.count;
    if (code == NY_OK) code = ny_properties_parse(draft->properties.items, setting_count, &table->settings, status);
    if (code == NY_OK) {
        copy_attributes(owned, draft);
        copy_holds(owned, draft);
        copy_tags(owned, draft);
        copy_partitioning(owned, draft);
        copy_tablet_ids(owned, draft, ids);
        code = check_encoded_size(table, status);
    }
    if (code == NY_OK) *out = table;
    else ny_owned_table_free(owned);
    return code;
}
