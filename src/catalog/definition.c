/* Turns requests into drafts. What holds for every table is checked when the draft is finished. */
#include <stdlib.h>

#include "catalog/draft.h"
#include "catalog/range.h"
#include "catalog/sequence.h"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static ny_column *find_column(const ny_draft *draft, const char *name) {
    for (size_t i = 0; i < draft->columns.count; i++)
        if (strcmp(draft->columns.items[i].name, or_empty(name)) == 0) return &draft->columns.items[i];
    return NULL;
}

static void append_column(ny_draft *draft, ny_column column) {
    column.id = draft->next_column_id++;
    column.name = or_empty(column.name);
    column.is_sequence = false;
    column.has_read_default = column.has_write_default;
    column.read_default = column.write_default;
    NY_PUSH(draft->columns, column);
}

static ny_code resolve_columns(ny_draft *draft, const char *const *names, uint32_t count, uint32_t **out,
                               ny_status *status) {
    uint32_t *ids = ny_arena_alloc(&draft->arena, count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) {
        const ny_column *column = find_column(draft, names[i]);
        if (!column)
            return ny_fail(status, NY_INVALID_ARGUMENT, "partition column %s does not exist",
                           ny_quote_text(or_empty(names[i])).text);
        if (column - draft->columns.items >= draft->key_count)
            return ny_fail(status, NY_INVALID_ARGUMENT, "partition column %s is not part of the primary key",
                           ny_quote_text(column->name).text);
        ids[i] = column->id;
    }
    *out = ids;
    return NY_OK;
}

static int compare_ids(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static ny_code resolve_hash(ny_draft *draft, const ny_hash_spec *specs, uint32_t count, ny_hash_schema *out,
                            ny_status *status) {
    ny_hash_dimension *dimensions = ny_arena_alloc(&draft->arena, count * sizeof *dimensions);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *ids = NULL;
        ny_code code = resolve_columns(draft, specs[i].columns, specs[i].column_count, &ids, status);
        if (code != NY_OK) return code;
        /* Kudu hashes columns in the key's order, however they were listed, and its C++ client assumes so. */
        if (specs[i].column_count > 1) qsort(ids, specs[i].column_count, sizeof *ids, compare_ids);
        dimensions[i] = (ny_hash_dimension){ids, specs[i].column_count, specs[i].bucket_count, specs[i].seed};
    }
    *out = (ny_hash_schema){dimensions, count};
    return NY_OK;
}

/* Where a requested range lies among the draft's. */
typedef struct {
    ny_range_columns key;
    ny_draft_range range;
    size_t at;                        /* Of the first range that does not lie before it. */
    const ny_draft_range *overlapped; /* That range, if the two overlap. */
    bool exists;                      /* A range holds the same rows... */
    size_t same_at;                   /* ...and this is it. */
} range_place;

static ny_code place_range(ny_draft *draft, const ny_range_spec *spec, range_place *place, ny_status *status) {
    if (draft->range_column_count == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the table is not partitioned by range");
    *place = (range_place){.key = ny_range_columns_pick(draft->columns.items, draft->range_column_ids,
                                                        draft->range_column_count, &draft->arena)};
    ny_draft_range *range = &place->range;
    ny_code code = ny_range_normalize(place->key, spec, &draft->arena, &range->start, &range->stop, status);
    if (code != NY_OK) return code;
    for (size_t end = draft->ranges.count; place->at < end;) {
        size_t middle = place->at + (end - place->at) / 2;
        if (ny_range_precedes(draft->ranges.items[middle].stop, range->start)) place->at = middle + 1;
        else end = middle;
    }
    if (place->at == draft->ranges.count) return NY_OK;
    const ny_draft_range *next = &draft->ranges.items[place->at];
    if (!ny_range_precedes(range->stop, next->start)) place->overlapped = next;
    /* With an unset decimal column, a range may start a little before the one that holds the same rows. */
    for (size_t at = place->at; !place->exists && at < NY_MIN(place->at + 2, draft->ranges.count); at++) {
        const ny_draft_range *other = &draft->ranges.items[at];
        place->exists = ny_range_bounds_alike(place->key, range->start, other->start) &&
                        ny_range_bounds_alike(place->key, range->stop, other->stop);
        if (place->exists) place->same_at = at;
    }
    return NY_OK;
}

static ny_label quote_range(const range_place *place, const ny_draft_range *range) {
    return ny_range_quote(place->key, range->start, range->stop);
}

/* `repeat_code` is the failure if the same range exists. */
static ny_code add_range(ny_draft *draft, const ny_range_spec *spec, ny_code repeat_code, ny_status *status) {
    range_place place;
    ny_code code = place_range(draft, spec, &place, status);
    if (code != NY_OK) return code;
    if (place.exists)
        return ny_fail(status, repeat_code, "range partition already exists: %s",
                       quote_range(&place, &place.range).text);
    if (place.overlapped)
        return ny_fail(status, NY_INVALID_ARGUMENT, "new range partition conflicts with existing one: %s overlaps %s",
                       quote_range(&place, &place.range).text, quote_range(&place, place.overlapped).text);
    if (draft->ranges.count == NY_TABLE_TABLETS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d tablets", NY_TABLE_TABLETS_MAX);
    place.range.hash = draft->hash;
    if (spec->has_own_hash) code = resolve_hash(draft, spec->hashes, spec->hash_count, &place.range.hash, status);
    if (code == NY_OK) NY_DRAFT_INSERT(draft->ranges, place.at, place.range);
    return code;
}

static ny_code drop_range(ny_draft *draft, const ny_range_spec *spec, ny_status *status) {
    range_place place;
    ny_code code = place_range(draft, spec, &place, status);
    if (code != NY_OK) return code;
    if (!place.exists)
        return ny_fail(status, NY_NOT_FOUND, "no range partition to drop: none is exactly %s",
                       quote_range(&place, &place.range).text);
    NY_DRAFT_REMOVE(draft->ranges, place.same_at);
    return NY_OK;
}

static ny_code split_range(ny_draft *draft, const ny_value *values, ny_status *status) {
    range_place place;
    ny_code code = place_range(draft, &(ny_range_spec){.lower = {NY_INCLUSIVE, values}}, &place, status);
    if (code != NY_OK) return code;
    ny_slice cut = place.range.start;
    if (cut.size == 0) return ny_fail(status, NY_INVALID_ARGUMENT, "a split row needs a value for a range column");
    if (!place.overlapped || ny_slice_compare(cut, place.overlapped->start) <= 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the split at %s is repeated, or is not strictly inside a range",
                       quote_range(&place, &place.range).text);
    if (draft->ranges.count == NY_TABLE_TABLETS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table may have at most %d tablets", NY_TABLE_TABLETS_MAX);
    ny_draft_range below = *place.overlapped;
    draft->ranges.items[place.at].start = below.stop = cut;
    NY_DRAFT_INSERT(draft->ranges, place.at, below);
    return NY_OK;
}

static void set_property(ny_draft *draft, const char *key, const char *value) {
    ny_property property = {or_empty(key), or_empty(value)};
    size_t at = 0;
    while (at < draft->properties.count && strcmp(draft->properties.items[at].key, property.key) < 0) at++;
    if (at < draft->properties.count && strcmp(draft->properties.items[at].key, property.key) == 0)
        NY_DRAFT_REMOVE(draft->properties, at);
    if (*property.value) NY_DRAFT_INSERT(draft->properties, at, property);
}

static ny_code draft_columns(ny_draft *draft, const ny_table_spec *spec, ny_status *status) {
    draft->key_count = spec->key_count;
    for (uint32_t i = 0; i < spec->column_count; i++) append_column(draft, spec->columns[i]);
    /* Range bounds are read by their columns' types, so those must be checked first. */
    const ny_schema *checked = NULL;
    ny_code code =
        ny_schema_create(&(ny_schema){0, spec->key_count, spec->column_count, draft->columns.items}, &checked, status);
    ny_schema_release(checked);
    return code;
}

/* Kudu has no RLE for 128 bits. This is no rule of schemas, because stored ones may have it. `before` may be NULL. */
static ny_code check_new_encodings(const ny_draft *draft, const ny_schema *before, ny_status *status) {
    for (size_t i = 0; i < draft->columns.count; i++) {
        const ny_column *column = &draft->columns.items[i];
        if (column->encoding != NY_ENCODING_RLE || column->type.kind != NY_DECIMAL128) continue;
        int old = before ? ny_schema_find_id(before, column->id) : -1;
        if (old < 0 || before->columns[old].encoding != NY_ENCODING_RLE)
            return ny_fail(status, NY_NOT_SUPPORTED,
                           "column %s: encoding RLE is not supported for decimals of over 18 digits",
                           ny_quote_text(column->name).text);
    }
    return NY_OK;
}

static bool is_whole_table(const ny_range_spec *range) {
    return range->lower.kind == NY_UNBOUNDED && range->upper.kind == NY_UNBOUNDED && !range->has_own_hash;
}

static ny_code draft_partitioning(ny_draft *draft, const ny_table_spec *spec, ny_status *status) {
    draft->range_column_count = spec->range_column_count;
    ny_code code = resolve_hash(draft, spec->hashes, spec->hash_count, &draft->hash, status);
    uint32_t *range_ids = NULL;
    if (code == NY_OK) code = resolve_columns(draft, spec->range_columns, spec->range_column_count, &range_ids, status);
    draft->range_column_ids = range_ids;
    bool is_whole = spec->range_count == 0 ? !spec->may_lack_ranges || spec->range_column_count == 0
                                           : spec->range_count == 1 && is_whole_table(&spec->ranges[0]);
    if (is_whole) NY_PUSH(draft->ranges, (ny_draft_range){.hash = draft->hash});
    for (uint32_t i = 0; code == NY_OK && !is_whole && i < spec->range_count; i++)
        code = add_range(draft, &spec->ranges[i], NY_INVALID_ARGUMENT, status);
    for (uint32_t i = 0; code == NY_OK && i < spec->split_count; i++)
        code = split_range(draft, spec->splits[i], status);
    return code;
}

ny_code ny_table_create(const ny_table_spec *spec, ny_id_source ids, int64_t now_micros, const ny_table **out,
                        ny_status *status) {
    *out = NULL;
    ny_draft draft = {
        .id = ny_id_generate(ids),
        .name = or_empty(spec->name),
        .owner = or_empty(spec->owner),
        .comment = or_empty(spec->comment),
        .replica_count = spec->replica_count ? spec->replica_count : 1,
        .created_micros = now_micros,
    };
    for (uint32_t i = 0; i < spec->property_count; i++)
        set_property(&draft, spec->properties[i].key, spec->properties[i].value);
    ny_code code = draft_columns(&draft, spec, status);
    if (code == NY_OK) code = check_new_encodings(&draft, NULL, status);
    if (code == NY_OK) code = ny_draft_mark_sequence(&draft, status);
    if (code == NY_OK) code = draft_partitioning(&draft, spec, status);
    if (code == NY_OK) code = ny_draft_finish(&draft, ids, out, status);
    ny_draft_free(&draft);
    return code;
}

static ny_code fail_on_column(ny_status *status, ny_code code, const char *name, const char *problem) {
    return ny_fail(status, code, "column %s %s", ny_quote_text(or_empty(name)).text, problem);
}

static ny_code add_column(ny_draft *draft, const ny_column *column, ny_status *status) {
    if (find_column(draft, column->name))
        return fail_on_column(status, NY_ALREADY_PRESENT, column->name, "already exists");
    if (!column->nullable && !column->has_write_default)
        return fail_on_column(status, NY_INVALID_ARGUMENT, column->name,
                              "is NOT NULL, so it needs a default for the rows that exist");
    append_column(draft, *column);
    return NY_OK;
}

static ny_code drop_column(ny_draft *draft, const char *name, ny_status *status) {
    const ny_column *column = find_column(draft, name);
    if (!column) return fail_on_column(status, NY_NOT_FOUND, name, "does not exist");
    size_t at = (size_t)(column - draft->columns.items);
    if (at < draft->key_count)
        return fail_on_column(status, NY_INVALID_ARGUMENT, name, "is part of the primary key and cannot be dropped");
    if (ny_draft_sequence_naming(draft, column->name))
        return fail_on_column(status, NY_INVALID_ARGUMENT, name,
                              "is the sequence column; to drop it, first set " NY_PROPERTY_SEQUENCE_COLUMN " to ''");
    NY_DRAFT_REMOVE(draft->columns, at);
    return NY_OK;
}

static ny_code alter_column(ny_draft *draft, const char *name, const ny_column *wanted, ny_status *status) {
    ny_column *column = find_column(draft, name);
    if (!column) return fail_on_column(status, NY_NOT_FOUND, name, "does not exist");
    const ny_column *namesake = find_column(draft, wanted->name);
    if (namesake && namesake != column)
        return fail_on_column(status, NY_ALREADY_PRESENT, wanted->name, "already exists");
    ny_property *naming = ny_draft_sequence_naming(draft, column->name);
    column->name = or_empty(wanted->name);
    if (naming) naming->value = column->name;
    column->has_write_default = wanted->has_write_default;
    column->write_default = wanted->write_default;
    column->encoding = wanted->encoding;
    column->compression = wanted->compression;
    column->block_size = wanted->block_size;
    column->comment = wanted->comment;
    column->immutable = wanted->immutable;
    return NY_OK;
}

static ny_code apply_step(ny_draft *draft, const ny_alter_step *step, ny_status *status) {
    switch (step->kind) {
    case NY_ADD_COLUMN: return add_column(draft, &step->column, status);
    case NY_DROP_COLUMN: return drop_column(draft, step->name, status);
    case NY_ALTER_COLUMN: return alter_column(draft, step->name, &step->column, status);
    case NY_ADD_RANGE: return add_range(draft, &step->range, NY_ALREADY_PRESENT, status);
    case NY_DROP_RANGE: return drop_range(draft, &step->range, status);
    case NY_RENAME_TABLE: draft->name = or_empty(step->text); return NY_OK;
    case NY_SET_OWNER: draft->owner = or_empty(step->text); return NY_OK;
    case NY_SET_COMMENT: draft->comment = or_empty(step->text); return NY_OK;
    case NY_SET_PROPERTY: set_property(draft, step->name, step->text); return NY_OK;
    case NY_SET_REPLICA_COUNT: draft->replica_count = step->replica_count; return NY_OK;
    }
    return ny_fail(status, NY_INVALID_ARGUMENT, "unknown alter step %d", (int)step->kind);
}

ny_draft ny_draft_of(const ny_table *table) {
    const ny_partitioning *partitioning = &table->partitioning;
    ny_draft draft = {
        .id = table->id,
        .name = table->name,
        .owner = table->owner,
        .comment = table->comment,
        .replica_count = table->replica_count,
        .created_micros = table->created_micros,
        .purge_micros = table->purge_micros,
        .dropped_micros = table->dropped_micros,
        .next_column_id = table->next_column_id,
        .hash = partitioning->hash,
        .range_column_ids = partitioning->range_column_ids,
        .range_column_count = partitioning->range_column_count,
    };
    ny_draft_take_schema(&draft, table->schema);
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        const ny_range *range = &partitioning->ranges[i];
        NY_PUSH(draft.ranges,
                (ny_draft_range){range->start, range->stop, range->hash, table->tablet_ids + range->first_tablet});
    }
    for (uint32_t i = 0; i < table->property_count; i++) NY_PUSH(draft.properties, table->properties[i]);
    for (uint32_t i = 0; i < table->hold_count; i++) NY_PUSH(draft.holds, table->holds[i]);
    for (uint32_t i = 0; i < table->tag_count; i++) NY_PUSH(draft.tags, table->tags[i]);
    return draft;
}

ny_code ny_table_alter(const ny_table *table, const ny_alter_step *steps, uint32_t step_count, ny_id_source ids,
                       const ny_table **out, ny_status *status) {
    *out = NULL;
    ny_draft draft = ny_draft_of(table);
    ny_code code = NY_OK;
    for (uint32_t i = 0; code == NY_OK && i < step_count; i++) {
        ny_alter_kind kind = steps[i].kind;
        if (kind == NY_ADD_COLUMN || kind == NY_DROP_COLUMN || kind == NY_ALTER_COLUMN)
            draft.schema_version = table->schema->version + 1;
        code = apply_step(&draft, &steps[i], status);
    }
    if (code == NY_OK) code = ny_draft_mark_sequence(&draft, status);
    if (ny_draft_changes_sequence(&draft, table->schema)) draft.schema_version = table->schema->version + 1;
    if (code == NY_OK) code = check_new_encodings(&draft, table->schema, status);
    if (code == NY_OK) code = ny_draft_finish(&draft, ids, out, status);
    ny_draft_free(&draft);
    return code;
}

ny_code ny_table_assemble(const ny_table *parts, const ny_table **out, ny_status *status) {
    ny_draft draft = ny_draft_of(parts);
    draft.server_ids = parts->server_ids;
    draft.revision = parts->revision;
    draft.is_changes = parts->is_changes;
    *out = NULL;
    ny_code code = draft.is_changes ? ny_draft_read_holds(&draft, status) : NY_OK;
    if (code == NY_OK && draft.is_changes) code = ny_draft_read_tags(&draft, status);
    if (code == NY_OK) code = ny_draft_mark_sequence(&draft, status); /* Kudu's messages have no place for the flag. */
    if (code == NY_OK) code = ny_draft_finish(&draft, (ny_id_source){0}, out, status);
    ny_draft_free(&draft);
    return code;
}
