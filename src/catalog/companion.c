/* Deriving a table's companion. */
#include "catalog/companion.h"

#include <inttypes.h>
#include <strings.h>

#include "base/hash.h"
#include "catalog/draft.h"
#include "catalog/tags.h"
#include "column/changes.h"

enum { SUFFIX_BYTES = sizeof NY_CHANGES_SUFFIX - 1, FLIPPED_DIGITS = 8 };

bool ny_name_is_reserved(const char *name) {
    size_t size = strlen(name);
    return size >= SUFFIX_BYTES && strcasecmp(name + size - SUFFIX_BYTES, NY_CHANGES_SUFFIX) == 0;
}

ny_code ny_name_check_unreserved(const char *name, ny_status *status) {
    if (!ny_name_is_reserved(name)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "table names that end in " NY_CHANGES_SUFFIX " are reserved for change feeds");
}

char *ny_companion_name(const char *table_name) {
    return ny_format("%s" NY_CHANGES_SUFFIX, table_name);
}

char *ny_companion_base_name(const char *name) {
    size_t size = strlen(name);
    if (size <= SUFFIX_BYTES || strcmp(name + size - SUFFIX_BYTES, NY_CHANGES_SUFFIX) != 0) return NULL;
    char *base = ny_strdup(name);
    base[size - SUFFIX_BYTES] = '\0';
    return base;
}

/* The start stays, so that an operator can match the two ids by eye. */
ny_id ny_companion_id(const ny_id *id) {
    static const char digits[] = "0123456789abcdef";
    ny_id flipped = *id;
    for (size_t i = NY_ID_CHARS - FLIPPED_DIGITS; i < NY_ID_CHARS; i++) {
        const char *digit = memchr(digits, id->text[i], sizeof digits - 1);
        if (digit) flipped.text[i] = digits[15 - (digit - digits)];
    }
    return flipped;
}

ny_code ny_companion_refuse(const char *name, ny_status *status) {
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "%s is a change feed, and so read-only: only the properties " NY_PROPERTY_CONSUMER
                   "NAME and " NY_PROPERTY_TAG "NAME can be set on it",
                   name);
}

static const char *keep(ny_arena *arena, char *text) {
    const char *kept = ny_arena_text(arena, text, strlen(text));
    free(text);
    return kept;
}

/* It borrows all that it does not change. */
static ny_owned_table *derive(const ny_table *table, const ny_schema *schema) {
    ny_owned_table *owned = NY_NEW(ny_owned_table);
    ny_table *companion = &owned->table;
    *companion = *table;
    companion->id = ny_companion_id(&table->id);
    companion->name = keep(&owned->arena, ny_companion_name(table->name));
    companion->schema = schema;
    companion->properties = NULL;
    companion->property_count = 0;
    companion->server_ids = NULL;
    companion->is_changes = true;
    companion->base = table;
    uint32_t count = table->partitioning.tablet_count;
    ny_id *ids = ny_arena_alloc(&owned->arena, count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) ids[i] = ny_companion_id(&table->tablet_ids[i]);
    companion->tablet_ids = ids;
    return owned;
}

ny_code ny_companion_get(const ny_table *table, const ny_table **out, ny_status *status) {
    *out = NULL;
    NY_ASSERT(!table->is_changes);
    ny_owned_table *owner = (ny_owned_table *)table, *kept = atomic_load(&owner->companion);
    if (!kept) {
        const ny_schema *schema = NULL;
        if (ny_changes_schema(table->schema, &schema, status) != NY_OK) {
            ny_status_prefix(status, "table %s can have no change feed", table->name);
            return status->code;
        }
        ny_owned_table *made = derive(table, schema);
        made->owner = owner;
        if (atomic_compare_exchange_strong(&owner->companion, &kept, made)) kept = made;
        else ny_owned_table_free(made);
    }
    *out = ny_table_retain(&kept->table);
    return NY_OK;
}

/* Tablets keep their order, and a range that is added again gets new ids. */
static char *describe_ranges(const ny_table *table) {
    uint64_t digest = 0;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++)
        digest = ny_checksum(ny_slice_of(table->tablet_ids[i].text), digest);
    return ny_format("%" PRIu32 "-%016" PRIx64, table->partitioning.tablet_count, digest);
}

/* A change of type can alter values without a row in the feed, and a second one can hide it from the columns. */
static uint32_t last_retype_version(const ny_schema *schema) {
    uint32_t version = 0;
    for (const ny_column *column = schema->columns; column < schema->columns + schema->column_count; column++)
        if (column->generation > 0) version = NY_MAX(version, column->earlier[column->generation - 1].version);
    return version;
}

const ny_table *ny_companion_with_state(const ny_table *companion, ny_timestamp now) {
    return ny_companion_with_state_for(companion, now, NULL);
}

const ny_table *ny_companion_with_state_for(const ny_table *companion, ny_timestamp now, const char *owner) {
    ny_owned_table *owned = NY_NEW(ny_owned_table);
    atomic_init(&owned->refs, 1);
    owned->table = *companion;
    owned->source = ny_table_retain(companion);
    ny_schema_retain(companion->schema);
    ny_arena *arena = &owned->arena;
    uint32_t count = 0;
    ny_property *properties =
        ny_arena_alloc(arena, (companion->hold_count + 3 + companion->tag_count) * sizeof *properties);
    for (uint32_t i = 0; i < companion->hold_count; i++) {
        const ny_hold *hold = &companion->holds[i];
        if (owner && strcmp(hold->owner, owner) != 0) continue;
        ny_alter_step step = ny_hold_step(hold->consumer, hold->position, hold->cursor, arena);
        properties[count++] = (ny_property){step.name, step.text};
    }
    properties[count++] = (ny_property){NY_PROPERTY_FEED_NOW, keep(arena, ny_format("%" PRIu64, now))};
    properties[count++] = (ny_property){NY_PROPERTY_FEED_RANGES, keep(arena, describe_ranges(companion))};
    uint32_t retyped = last_retype_version(ny_table_stored(companion)->schema);
    if (retyped)
        properties[count++] = (ny_property){NY_PROPERTY_FEED_RETYPED, keep(arena, ny_format("%" PRIu32, retyped))};
    for (uint32_t i = 0; i < companion->tag_count; i++) {
        ny_alter_step step = ny_tag_step(companion->tags[i].name, companion->tags[i].position, arena);
        properties[count++] = (ny_property){step.name, step.text};
    }
    owned->table.properties = properties;
    owned->table.property_count = count;
    return &owned->table;
}

static const char *state_of(const ny_table *companion, const char *key) {
    for (uint32_t i = 0; i < companion->property_count; i++)
        if (strcmp(companion->properties[i].key, key) == 0) return companion->properties[i].value;
    return "";
}

ny_timestamp ny_companion_now(const ny_table *companion) {
    ny_timestamp now = strtoull(state_of(companion, NY_PROPERTY_FEED_NOW), NULL, 10);
    return NY_MIN(now, NY_TIMESTAMP_MAX);
}

const char *ny_companion_ranges(const ny_table *companion) {
    return state_of(companion, NY_PROPERTY_FEED_RANGES);
}

bool ny_companion_is_retyped_after(const ny_table *companion, uint32_t schema_version) {
    return strtoull(state_of(companion, NY_PROPERTY_FEED_RETYPED), NULL, 10) > schema_version;
}

ny_alter_step ny_hold_drop_step(const char *consumer, ny_arena *arena) {
    const char *key = keep(arena, ny_format(NY_PROPERTY_CONSUMER "%s", consumer));
    return (ny_alter_step){.kind = NY_SET_PROPERTY, .name = key, .text = ""};
}

ny_alter_step ny_hold_step(const char *consumer, ny_timestamp position, const char *cursor, ny_arena *arena) {
    ny_alter_step step = ny_hold_drop_step(consumer, arena);
    bool has_cursor = cursor && *cursor;
    step.text = keep(arena, ny_format("%" PRIu64 "%s%s", position, has_cursor ? ":" : "", has_cursor ? cursor : ""));
    return step;
}
