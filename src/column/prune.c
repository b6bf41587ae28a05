/* Which tablets a scan can leave out. */
#include "column/key.h"
#include "column/murmur.h"
#include "column/partition.h"

enum { HASHED_KEYS_MAX = 1 << 16 }; /* Beyond this many, a dimension's keys are taken to reach every bucket. */

typedef struct {
    const ny_partitioning *partitioning;
    const ny_schema *schema;
    const ny_conjunction *conjunction;
    ny_buffer start, stop;
} pruner;

static ny_physical physical_of(const ny_schema *schema, uint32_t column_id) {
    int index = ny_schema_find_id(schema, column_id);
    NY_ASSERT(index >= 0);
    return ny_type_physical(schema->columns[index].type);
}

static void mark_ranges_between_bounds(pruner *prune, const ny_conjunction *conjunction, bool *marked) {
    const ny_partitioning *partitioning = prune->partitioning;
    bool is_point = false;
    ny_conjunction_key_bounds(conjunction, prune->schema, partitioning->range_column_ids,
                              partitioning->range_column_count, &prune->start, &prune->stop, &is_point);
    ny_slice stop = ny_buffer_slice(&prune->stop);
    uint32_t at = ny_partitioning_seek(partitioning, ny_buffer_slice(&prune->start));
    for (; at < partitioning->range_count; at++) {
        if (stop.size && ny_slice_compare(partitioning->ranges[at].start, stop) >= 0) break;
        marked[at] = true;
    }
}

/* A list on the first range column is taken a value at a time, which leaves out the ranges between its values. */
static void mark_ranges(pruner *prune, bool *marked) {
    const ny_partitioning *partitioning = prune->partitioning;
    const ny_conjunction *conjunction = prune->conjunction;
    const ny_predicate *list =
        partitioning->range_count > 1 ? ny_conjunction_find(conjunction, partitioning->range_column_ids[0]) : NULL;
    if (!list || list->kind != NY_IN_LIST) {
        mark_ranges_between_bounds(prune, conjunction, marked);
        return;
    }
    ny_conjunction narrowed = *conjunction;
    narrowed.items = ny_memdup(conjunction->items, conjunction->count * sizeof(ny_predicate));
    for (uint32_t i = 0; i < list->value_count; i++) {
        ny_bound only = {NY_INCLUSIVE, list->values[i]};
        narrowed.items[list - conjunction->items] =
            (ny_predicate){.column_id = list->column_id, .kind = NY_IN_RANGE, .lower = only, .upper = only};
        mark_ranges_between_bounds(prune, &narrowed, marked);
    }
    free(narrowed.items);
}

/* The values that a column can have; a count of 0 if they are not listed. */
typedef struct {
    ny_physical physical;
    const ny_value *values;
    uint32_t count;
} choices;

static choices column_choices(const pruner *prune, uint32_t column_id) {
    ny_physical physical = physical_of(prune->schema, column_id);
    const ny_predicate *predicate = ny_conjunction_find(prune->conjunction, column_id);
    if (predicate && predicate->kind == NY_IN_LIST)
        return (choices){physical, predicate->values, predicate->value_count};
    if (predicate && ny_predicate_is_equality(predicate, physical))
        return (choices){physical, &predicate->lower.value, 1};
    return (choices){physical, NULL, 0};
}

/* Returns a flag per bucket for the caller to free, or NULL if any bucket may match. */
static bool *matching_buckets(pruner *prune, const ny_hash_dimension *dimension) {
    choices *columns = NY_NEW_ARRAY(choices, dimension->column_count);
    uint64_t key_count = 1;
    for (uint32_t i = 0; i < dimension->column_count && key_count <= HASHED_KEYS_MAX; i++) {
        columns[i] = column_choices(prune, dimension->column_ids[i]);
        key_count *= columns[i].count;
    }
    bool *buckets = key_count && key_count <= HASHED_KEYS_MAX ? NY_NEW_ARRAY(bool, dimension->bucket_count) : NULL;
    for (uint32_t combination = 0; buckets && combination < key_count; combination++) {
        ny_buffer *key = &prune->start;
        key->size = 0;
        for (uint32_t i = 0, rest = combination; i < dimension->column_count && columns[i].count; i++) {
            ny_value value = columns[i].values[rest % columns[i].count];
            ny_key_append_value(key, columns[i].physical, value, i + 1 == dimension->column_count);
            rest /= columns[i].count;
        }
        buckets[ny_murmur_hash(ny_buffer_slice(key), dimension->seed) % dimension->bucket_count] = true;
    }
    free(columns);
    return buckets;
}

static void mark_tablets(pruner *prune, ny_hash_schema hash, bool *tablets) {
    uint32_t count = ny_hash_schema_tablet_count(hash), stride = count;
    memset(tablets, true, count);
    for (uint32_t i = 0; i < hash.dimension_count; i++) {
        uint32_t bucket_count = hash.dimensions[i].bucket_count;
        stride /= bucket_count;
        bool *buckets = matching_buckets(prune, &hash.dimensions[i]);
        for (uint32_t tablet = 0; buckets && tablet < count; tablet++)
            tablets[tablet] &= buckets[tablet / stride % bucket_count];
        free(buckets);
    }
}

void ny_partitioning_prune(const ny_partitioning *partitioning, const ny_schema *schema,
                           const ny_conjunction *conjunction, bool *may_match) {
    if (partitioning->tablet_count == 0) return;
    memset(may_match, false, partitioning->tablet_count);
    if (conjunction->matches_nothing) return;
    pruner prune = {.partitioning = partitioning, .schema = schema, .conjunction = conjunction};
    bool *marked = NY_NEW_ARRAY(bool, partitioning->range_count);
    mark_ranges(&prune, marked);
    const ny_range *previous = NULL;
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        if (!marked[i]) continue;
        const ny_range *range = &partitioning->ranges[i];
        bool *tablets = may_match + range->first_tablet;
        if (previous && ny_hash_schema_equal(previous->hash, range->hash))
            memcpy(tablets, may_match + previous->first_tablet, ny_hash_schema_tablet_count(range->hash));
        else mark_tablets(&prune, range->hash, tablets);
        previous = range;
    }
    free(marked);
    ny_buffer_free(&prune.start);
    ny_buffer_free(&prune.stop);
}
