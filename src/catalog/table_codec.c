/* A table as the catalog tablet stores it: see docs/formats/catalog.md. */
#include "catalog/draft.h"
#include "column/utf8.h"

/* The second adds the purge time, the revision and with a revision the servers; the third has a revision and no
 * servers; the fourth is the holds, and then one of the others; the fifth adds the holds' owners; the sixth is the time
 * of a drop and the tags, and then one of the others. The lowest that can hold a table is written, so each table has
 * one form. */
enum { FORMAT_PLAIN = 1, FORMAT_SERVED = 2, FORMAT_REPLICATED = 3, FORMAT_HELD = 4, FORMAT_OWNED = 5, FORMAT_UNDO = 6 };
enum { DIMENSION_BYTES_MIN = 12, RANGE_BYTES_MIN = 9, PROPERTY_BYTES_MIN = 8, HOLD_BYTES_MIN = 16, TAG_BYTES_MIN = 13 };

static void put_column_ids(ny_buffer *out, const uint32_t *ids, uint32_t count) {
    ny_put_u32(out, count);
    ny_put_bytes(out, ids, count * sizeof *ids);
}

static void put_hash(ny_buffer *out, ny_hash_schema hash) {
    ny_put_u32(out, hash.dimension_count);
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        ny_put_u32(out, hash.dimensions[i].bucket_count);
        ny_put_u32(out, hash.dimensions[i].seed);
        put_column_ids(out, hash.dimensions[i].column_ids, hash.dimensions[i].column_count);
    }
}

static void put_range(ny_buffer *out, const ny_table *table, const ny_range *range) {
    ny_put_sized(out, range->start);
    ny_put_sized(out, range->stop);
    bool has_own_hash = !ny_hash_schema_equal(range->hash, table->partitioning.hash);
    ny_put_u8(out, has_own_hash);
    if (has_own_hash) put_hash(out, range->hash);
    uint32_t count = ny_hash_schema_tablet_count(range->hash);
    for (uint32_t i = 0; i < count; i++) ny_put_id(out, &table->tablet_ids[range->first_tablet + i]);
}

static uint8_t format_of_holds(const ny_hold *holds, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (*holds[i].owner) return FORMAT_OWNED;
    return FORMAT_HELD;
}

static void put_holds(ny_buffer *out, const ny_table *table) {
    uint8_t format = format_of_holds(table->holds, table->hold_count);
    ny_put_u8(out, format);
    ny_put_u32(out, table->hold_count);
    for (uint32_t i = 0; i < table->hold_count; i++) {
        ny_put_sized(out, ny_slice_of(table->holds[i].consumer));
        ny_put_u64(out, table->holds[i].position);
        ny_put_sized(out, ny_slice_of(table->holds[i].cursor));
        if (format == FORMAT_OWNED) ny_put_sized(out, ny_slice_of(table->holds[i].owner));
    }
}

static void put_undo_fields(ny_buffer *out, const ny_table *table) {
    ny_put_u8(out, FORMAT_UNDO);
    ny_put_u64(out, (uint64_t)table->dropped_micros);
    ny_put_u32(out, table->tag_count);
    for (uint32_t i = 0; i < table->tag_count; i++) {
        ny_put_sized(out, ny_slice_of(table->tags[i].name));
        ny_put_u64(out, table->tags[i].position);
    }
}

void ny_table_encode(const ny_table *table, ny_buffer *out) {
    if (table->dropped_micros || table->tag_count > 0) put_undo_fields(out, table);
    if (table->hold_count > 0) put_holds(out, table);
    const ny_partitioning *partitioning = &table->partitioning;
    bool is_plain = table->purge_micros == 0 && table->revision == 0;
    bool is_replicated = table->revision != 0 && !table->server_ids;
    ny_put_u8(out, is_plain ? FORMAT_PLAIN : is_replicated ? FORMAT_REPLICATED : FORMAT_SERVED);
    ny_schema_encode(table->schema, out);
    ny_put_id(out, &table->id);
    ny_put_sized(out, ny_slice_of(table->name));
    ny_put_sized(out, ny_slice_of(table->owner));
    ny_put_sized(out, ny_slice_of(table->comment));
    ny_put_u64(out, (uint64_t)table->created_micros);
    ny_put_u32(out, table->replica_count);
    ny_put_u32(out, table->next_column_id);
    ny_put_u32(out, table->property_count);
    for (uint32_t i = 0; i < table->property_count; i++) {
        ny_put_sized(out, ny_slice_of(table->properties[i].key));
        ny_put_sized(out, ny_slice_of(table->properties[i].value));
    }
    put_hash(out, partitioning->hash);
    put_column_ids(out, partitioning->range_column_ids, partitioning->range_column_count);
    ny_put_u32(out, partitioning->range_count);
    for (uint32_t i = 0; i < partitioning->range_count; i++) put_range(out, table, &partitioning->ranges[i]);
    if (is_plain) return;
    ny_put_u64(out, (uint64_t)table->purge_micros);
    ny_put_u64(out, table->revision);
    for (uint32_t i = 0; table->server_ids && i < partitioning->tablet_count; i++)
        ny_put_id(out, &table->server_ids[i]);
}

static const ny_id *read_ids(ny_reader *reader, ny_arena *arena, size_t count) {
    ny_slice bytes = ny_read_bytes(reader, count * NY_ID_BYTES);
    ny_id *ids = ny_arena_alloc(arena, bytes.size / NY_ID_BYTES * sizeof *ids);
    for (size_t i = 0; i < bytes.size / NY_ID_BYTES; i++) ids[i] = ny_id_from_bytes(bytes.data + i * NY_ID_BYTES);
    return ids;
}

static const uint32_t *read_column_ids(ny_reader *reader, ny_arena *arena, uint32_t *count) {
    *count = ny_read_count(reader, sizeof(uint32_t));
    ny_slice bytes = ny_read_bytes(reader, *count * sizeof(uint32_t));
    return ny_arena_copy(arena, bytes.data, bytes.size);
}

static ny_hash_schema read_hash(ny_reader *reader, ny_arena *arena) {
    uint32_t count = ny_read_count(reader, DIMENSION_BYTES_MIN);
    ny_hash_dimension *dimensions = ny_arena_alloc(arena, count * sizeof *dimensions);
    for (uint32_t i = 0; i < count; i++) {
        dimensions[i].bucket_count = ny_read_u32(reader);
        dimensions[i].seed = ny_read_u32(reader);
        dimensions[i].column_ids = read_column_ids(reader, arena, &dimensions[i].column_count);
        if (dimensions[i].bucket_count < 2) reader->failed = true; /* So every range has ids, which bounds the work. */
    }
    return (ny_hash_schema){dimensions, count};
}

static ny_draft_range read_range(ny_reader *reader, ny_draft *draft) {
    ny_draft_range range = {0};
    range.start = ny_read_sized(reader);
    range.stop = ny_read_sized(reader);
    uint8_t has_own_hash = ny_read_u8(reader);
    range.hash = has_own_hash ? read_hash(reader, &draft->arena) : draft->hash;
    if (has_own_hash != !ny_hash_schema_equal(range.hash, draft->hash)) reader->failed = true;
    range.tablet_ids = read_ids(reader, &draft->arena, ny_hash_schema_tablet_count(range.hash));
    return range;
}

static void read_draft(ny_reader *reader, ny_draft *draft) {
    ny_arena *arena = &draft->arena;
    const uint8_t *id = ny_read_bytes(reader, NY_ID_BYTES).data;
    if (id) draft->id = ny_id_from_bytes(id);
    draft->name = ny_read_text(reader, arena);
    draft->owner = ny_read_text(reader, arena);
    draft->comment = ny_read_text(reader, arena);
    draft->created_micros = (int64_t)ny_read_u64(reader);
    draft->replica_count = ny_read_u32(reader);
    draft->next_column_id = ny_read_u32(reader);
    for (uint32_t left = ny_read_count(reader, PROPERTY_BYTES_MIN); left > 0; left--) {
        const char *key = ny_read_text(reader, arena), *value = ny_read_text(reader, arena);
        NY_PUSH(draft->properties, (ny_property){key, value});
    }
    draft->hash = read_hash(reader, arena);
    draft->range_column_ids = read_column_ids(reader, arena, &draft->range_column_count);
    for (uint32_t left = ny_read_count(reader, RANGE_BYTES_MIN); left > 0 && !reader->failed; left--) {
        ny_draft_range range = read_range(reader, draft);
        NY_PUSH(draft->ranges, range);
    }
}

static void read_served_fields(ny_reader *reader, uint8_t format, ny_draft *draft) {
    draft->purge_micros = (int64_t)ny_read_u64(reader);
    draft->revision = ny_read_u64(reader);
    if (draft->purge_micros < 0 || (draft->purge_micros == 0 && draft->revision == 0)) reader->failed = true;
    if (format == FORMAT_REPLICATED && draft->revision == 0) reader->failed = true;
    if (reader->failed || draft->revision == 0 || format == FORMAT_REPLICATED) return;
    size_t tablet_count = 0;
    for (size_t i = 0; i < draft->ranges.count; i++)
        tablet_count += ny_hash_schema_tablet_count(draft->ranges.items[i].hash);
    draft->server_ids = read_ids(reader, &draft->arena, tablet_count);
}

/* Returns the format of what follows. */
static uint8_t read_holds(ny_reader *reader, uint8_t own_format, ny_draft *draft) {
    for (uint32_t left = ny_read_count(reader, HOLD_BYTES_MIN); left > 0; left--) {
        ny_hold hold = {.consumer = ny_read_text(reader, &draft->arena)};
        hold.position = ny_read_u64(reader);
        hold.cursor = ny_read_text(reader, &draft->arena);
        hold.owner = own_format == FORMAT_OWNED ? ny_read_text(reader, &draft->arena) : "";
        NY_PUSH(draft->holds, hold);
    }
    uint8_t format = ny_read_u8(reader);
    if (draft->holds.count == 0 || (format >= FORMAT_HELD && format <= FORMAT_UNDO)) reader->failed = true;
    if (format_of_holds(draft->holds.items, draft->holds.count) != own_format) reader->failed = true;
    return format;
}

/* Likewise. */
static uint8_t read_undo_fields(ny_reader *reader, ny_draft *draft) {
    draft->dropped_micros = (int64_t)ny_read_u64(reader);
    for (uint32_t left = ny_read_count(reader, TAG_BYTES_MIN); left > 0; left--) {
        ny_tag tag = {.name = ny_read_text(reader, &draft->arena)};
        tag.position = ny_read_u64(reader);
        NY_PUSH(draft->tags, tag);
    }
    uint8_t format = ny_read_u8(reader);
    if (draft->dropped_micros < 0 || (draft->dropped_micros == 0 && draft->tags.count == 0) || format == FORMAT_UNDO)
        reader->failed = true;
    return format;
}

static ny_code decode_into(ny_slice bytes, ny_draft *draft, const ny_table **out, ny_status *status) {
    ny_reader reader = {.rest = bytes, .failed = bytes.size > NY_TABLE_BYTES_MAX};
    uint8_t format = ny_read_u8(&reader);
    if (format == FORMAT_UNDO) format = read_undo_fields(&reader, draft);
    if (format == FORMAT_HELD || format == FORMAT_OWNED) format = read_holds(&reader, format, draft);
    if (!reader.failed && (format < FORMAT_PLAIN || format > FORMAT_REPLICATED))
        return ny_fail(status, NY_NOT_SUPPORTED, "table format %d; this build reads up to %d", format, FORMAT_UNDO);
    const ny_schema *schema = NULL;
    ny_code code = ny_schema_decode(&reader, &schema, status);
    if (code != NY_OK) return code;
    ny_draft_take_schema(draft, schema);
    read_draft(&reader, draft);
    if (format != FORMAT_PLAIN) read_served_fields(&reader, format, draft);
    if (draft->dropped_micros > draft->purge_micros) reader.failed = true;
    if (reader.failed || reader.rest.size) code = ny_fail(status, NY_CORRUPTION, "a field is cut short or malformed");
    else code = ny_draft_finish(draft, (ny_id_source){0}, out, status);
    ny_schema_release(schema);
    return code == NY_OK ? NY_OK : ny_fail(status, NY_CORRUPTION, "damaged table definition: %s", status->message);
}

ny_code ny_table_decode(ny_slice bytes, const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_draft draft = {0};
    ny_code code = decode_into(bytes, &draft, out, status);
    ny_draft_free(&draft);
    return code;
}
