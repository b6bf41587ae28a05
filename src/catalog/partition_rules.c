/* Kudu's rules for a table's partitioning. */
#include "catalog/draft.h"
#include "catalog/range.h"

/* `used` has a flag for each key column; `kind` is "hash" or "range". Columns that choose a row's tablet cannot be
 * auto-incrementing, because it is the tablet that numbers the row. */
static ny_code check_columns(const ny_schema *schema, const char *kind, const uint32_t *ids, uint32_t count,
                             bool chooses_tablet, bool *used, ny_status *status) {
    for (uint32_t i = 0; i < count; i++) {
        int index = ny_schema_find_id(schema, ids[i]);
        if (index < 0) return ny_fail(status, NY_INVALID_ARGUMENT, "no column has id %u", ids[i]);
        const char *problem = NULL;
        if ((uint32_t)index >= schema->key_count) problem = "is not part of the primary key";
        else if (chooses_tablet && schema->columns[index].auto_incrementing) problem = "is auto-incrementing";
        else if (used[index]) problem = "is used more than once";
        if (problem)
            return ny_fail(status, NY_INVALID_ARGUMENT, "%s partition column %s %s", kind,
                           ny_quote_text(schema->columns[index].name).text, problem);
        used[index] = true;
    }
    return NY_OK;
}

static ny_code check_hash(const ny_schema *schema, ny_hash_schema hash, ny_status *status) {
    bool used[NY_COLUMNS_MAX] = {0};
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        const ny_hash_dimension *dimension = &hash.dimensions[i];
        if (dimension->bucket_count < 2)
            return ny_fail(status, NY_INVALID_ARGUMENT, "hash partitioning needs at least 2 buckets, not %u",
                           dimension->bucket_count);
        if (dimension->column_count == 0)
            return ny_fail(status, NY_INVALID_ARGUMENT, "hash partitioning needs at least one column");
        ny_code code =
            check_columns(schema, "hash", dimension->column_ids, dimension->column_count, true, used, status);
        if (code != NY_OK) return code;
    }
    return NY_OK;
}

static ny_code check_range(const ny_draft *draft, const ny_schema *schema, ny_range_columns key, size_t at,
                           ny_status *status) {
    const ny_draft_range *range = &draft->ranges.items[at];
    if (!ny_range_bound_is_valid(key, range->start) || !ny_range_bound_is_valid(key, range->stop) ||
        ny_range_precedes(range->stop, range->start) || (at > 0 && !ny_range_precedes(range[-1].stop, range->start)))
        return ny_fail(status, NY_INVALID_ARGUMENT, "range partition %zu has malformed bounds", at + 1);
    if (ny_hash_schema_equal(range->hash, draft->hash)) return NY_OK;
    if (key.count == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table without range columns has only one hash schema");
    if (range->hash.dimension_count != draft->hash.dimension_count)
        return ny_fail(status, NY_NOT_SUPPORTED,
                       "range partition %s has %u hash dimensions and the table has %u; the numbers must be equal",
                       ny_range_quote(key, range->start, range->stop).text, range->hash.dimension_count,
                       draft->hash.dimension_count);
    return check_hash(schema, range->hash, status);
}

static ny_code check_ranges(const ny_draft *draft, const ny_schema *schema, ny_range_columns key, ny_status *status) {
    if (key.count == 0 && draft->ranges.count != 1)
        return ny_fail(status, NY_INVALID_ARGUMENT, "a table without range columns has exactly one range");
    uint64_t tablet_count = 0;
    for (size_t at = 0; at < draft->ranges.count; at++) {
        ny_code code = check_range(draft, schema, key, at, status);
        if (code != NY_OK) return code;
        tablet_count += ny_hash_schema_tablet_count(draft->ranges.items[at].hash);
    }
    if (tablet_count <= NY_TABLE_TABLETS_MAX) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "a table may have at most %d tablets (range partitions times hash buckets)", NY_TABLE_TABLETS_MAX);
}

static bool has_bounds(const ny_draft *draft) {
    for (size_t i = 0; i < draft->ranges.count; i++)
        if (draft->ranges.items[i].start.size > 0 || draft->ranges.items[i].stop.size > 0) return true;
    return false;
}

ny_code ny_draft_check_partitioning(const ny_draft *draft, const ny_schema *schema, ny_status *status) {
    bool used[NY_COLUMNS_MAX] = {0};
    ny_code code = check_hash(schema, draft->hash, status);
    if (code == NY_OK)
        code = check_columns(schema, "range", draft->range_column_ids, draft->range_column_count, has_bounds(draft),
                             used, status);
    if (code != NY_OK) return code;
    ny_arena arena = {0};
    ny_range_columns key =
        ny_range_columns_pick(schema->columns, draft->range_column_ids, draft->range_column_count, &arena);
    code = check_ranges(draft, schema, key, status);
    ny_arena_free(&arena);
    return code;
}
