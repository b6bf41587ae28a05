#include "library/arrow/schema.h"

#include "base/ascii.h"

enum { ZONE_BYTES_MAX = 64 };

bool ny_arrow_is_zone(const char *name) {
    size_t size = 0;
    for (; name[size]; size++) {
        uint8_t byte = (uint8_t)name[size];
        if (!ny_text_is_letter(byte) && !ny_text_is_digit(byte) && !strchr("/_+-:", byte)) return false;
    }
    return size > 0 && size <= ZONE_BYTES_MAX;
}

/* Metadata is a count of pairs, and then each key and value after its size. It has no size of its own. */
static ny_slice take_sized(const char **at) {
    int32_t size;
    memcpy(&size, *at, sizeof size);
    ny_slice bytes = {(const uint8_t *)*at + sizeof size, (size_t)NY_MAX(size, 0)};
    *at += sizeof size + bytes.size;
    return bytes;
}

/* Returns where the walk ended: after the value of `key`, or with NULL after the last. */
static const char *walk_metadata(const char *metadata, const char *key, ny_slice *found) {
    int32_t count;
    memcpy(&count, metadata, sizeof count);
    const char *at = metadata + sizeof count;
    for (int32_t i = 0; i < count; i++) {
        ny_slice name = take_sized(&at), value = take_sized(&at);
        if (!key || !ny_slice_equal(name, ny_slice_of(key))) continue;
        *found = value;
        break;
    }
    return at;
}

ny_slice ny_arrow_metadata_find(const char *metadata, const char *key) {
    ny_slice found = {0};
    if (metadata) walk_metadata(metadata, key, &found);
    return found;
}

/* A consumer may have moved a child out, which marks it as released. */
static void free_part(struct ArrowSchema *part) {
    if (part && part->release) part->release(part);
    free(part);
}

static void release_copy(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) free_part(schema->children[i]);
    free_part(schema->dictionary);
    free(schema->children);
    free((char *)schema->format);
    free((char *)schema->name);
    free((char *)schema->metadata);
    schema->release = NULL;
}

static struct ArrowSchema *copy_part(const struct ArrowSchema *part) {
    struct ArrowSchema *copy = NY_NEW(struct ArrowSchema);
    ny_arrow_schema_copy(part, copy);
    return copy;
}

void ny_arrow_schema_copy(const struct ArrowSchema *schema, struct ArrowSchema *out) {
    const char *metadata = schema->metadata;
    *out = (struct ArrowSchema){
        .format = ny_strdup(schema->format),
        .name = ny_strdup(schema->name ? schema->name : ""),
        .metadata = metadata ? ny_memdup(metadata, (size_t)(walk_metadata(metadata, NULL, NULL) - metadata)) : NULL,
        .flags = schema->flags,
        .n_children = schema->n_children,
        .children = NY_NEW_ARRAY(struct ArrowSchema *, schema->n_children),
        .dictionary = schema->dictionary ? copy_part(schema->dictionary) : NULL,
        .release = release_copy,
    };
    for (int64_t i = 0; i < schema->n_children; i++) out->children[i] = copy_part(schema->children[i]);
}

static const char *zone_of(const ny_column *column) {
    size_t size = strlen(NY_ZONE_COMMENT);
    bool has_zone = column->comment && strncmp(column->comment, NY_ZONE_COMMENT, size) == 0 &&
                    ny_arrow_is_zone(column->comment + size);
    return has_zone ? column->comment + size : "";
}

/* Decimals are all 128 bits wide, since few libraries read the narrower ones. */
static char *format_of(const ny_column *column) {
    static const char *const formats[] = {
        [NY_BOOL] = "b",   [NY_INT8] = "c",   [NY_INT16] = "s",   [NY_INT32] = "i",  [NY_INT64] = "l", [NY_FLOAT] = "f",
        [NY_DOUBLE] = "g", [NY_STRING] = "u", [NY_VARCHAR] = "u", [NY_BINARY] = "z", [NY_DATE] = "tdD"};
    ny_type type = column->type;
    if (ny_type_is_decimal(type)) return ny_format("d:%u,%u", type.precision, type.scale);
    return type.kind == NY_UNIXTIME_MICROS ? ny_format("tsu:%s", zone_of(column)) : ny_strdup(formats[type.kind]);
}

void ny_arrow_schema_of(const ny_column *columns, uint32_t column_count, struct ArrowSchema *out) {
    *out = (struct ArrowSchema){.format = ny_strdup("+s"),
                                .name = ny_strdup(""),
                                .n_children = column_count,
                                .children = NY_NEW_ARRAY(struct ArrowSchema *, column_count),
                                .release = release_copy};
    for (uint32_t i = 0; i < column_count; i++) {
        out->children[i] = NY_NEW(struct ArrowSchema);
        *out->children[i] = (struct ArrowSchema){.format = format_of(&columns[i]),
                                                 .name = ny_strdup(columns[i].name),
                                                 .flags = columns[i].nullable ? ARROW_FLAG_NULLABLE : 0,
                                                 .release = release_copy};
    }
}
