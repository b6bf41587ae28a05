/* Tablets' bounds, and the routing of rows to tablets. */
#include "column/partition.h"

#include "column/gather.h"
#include "column/key.h"
#include "column/murmur.h"

enum { CHUNK_BYTES_MAX = 2 * NY_ROW_BYTES_MAX }; /* Bounds the memory for keys, even of rows that were refused. */

uint32_t ny_hash_schema_tablet_count(ny_hash_schema hash) {
    uint64_t count = 1;
    for (uint32_t i = 0; i < hash.dimension_count; i++)
        count = NY_MIN(count * hash.dimensions[i].bucket_count, UINT32_MAX);
    return (uint32_t)count;
}

bool ny_hash_schema_equal(ny_hash_schema a, ny_hash_schema b) {
    if (a.dimension_count != b.dimension_count) return false;
    for (uint32_t i = 0; a.dimensions != b.dimensions && i < a.dimension_count; i++) {
        const ny_hash_dimension *left = &a.dimensions[i], *right = &b.dimensions[i];
        if (left->bucket_count != right->bucket_count || left->seed != right->seed ||
            left->column_count != right->column_count ||
            memcmp(left->column_ids, right->column_ids, left->column_count * sizeof(uint32_t)) != 0)
            return false;
    }
    return true;
}

void ny_partitioning_tablet_bounds(const ny_partitioning *partitioning, uint32_t tablet, ny_buffer *start,
                                   ny_buffer *stop) {
    NY_ASSERT(tablet < partitioning->tablet_count);
    const ny_range *range = &partitioning->ranges[partitioning->range_count - 1];
    while (range->first_tablet > tablet) range--;
    start->size = stop->size = 0;
    uint32_t stride = ny_hash_schema_tablet_count(range->hash);
    for (uint32_t i = 0; i < range->hash.dimension_count; i++) {
        stride /= range->hash.dimensions[i].bucket_count;
        uint32_t bucket = (tablet - range->first_tablet) / stride % range->hash.dimensions[i].bucket_count;
        bool ends_the_bucket = i + 1 == range->hash.dimension_count && range->stop.size == 0;
        ny_put_u32(start, __builtin_bswap32(bucket));
        ny_put_u32(stop, __builtin_bswap32(bucket + ends_the_bucket));
    }
    ny_put_bytes(start, range->start.data, range->start.size);
    ny_put_bytes(stop, range->stop.data, range->stop.size);
}

static bool ends_after(const ny_range *range, ny_slice key) {
    return range->stop.size == 0 || ny_slice_compare(key, range->stop) < 0;
}

uint32_t ny_partitioning_seek(const ny_partitioning *partitioning, ny_slice range_key) {
    uint32_t low = 0, high = partitioning->range_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ends_after(&partitioning->ranges[middle], range_key)) high = middle;
        else low = middle + 1;
    }
    return low;
}

/* Routes a chunk of rows at a time, so that its encoded keys stay in the CPU's cache. */
typedef struct {
    const ny_partitioning *partitioning;
    const ny_batch *batch;
    uint32_t first, count;
    NY_ARRAY(ny_vector) views;
    NY_ARRAY(const ny_vector *) columns;
    ny_vector keys;
    const ny_range *ranges[NY_BLOCK_ROWS]; /* Of each row; NULL once it is routed, or if it has none. */
} router;

static size_t string_bytes(const router *route) {
    size_t size = 0;
    for (uint32_t i = 0; i < route->batch->column_count; i++) {
        const ny_batch_column *column = &route->batch->columns[i];
        if (column->values.physical != NY_BYTES) continue;
        const uint32_t *offsets = (const uint32_t *)column->values.values + route->first;
        size += offsets[route->count] - offsets[0];
    }
    return size;
}

/* False if the batch lacks one of the columns. */
static bool encode_keys(router *route, const uint32_t *column_ids, uint32_t column_count) {
    NY_RESERVE(route->views, column_count);
    NY_RESERVE(route->columns, column_count);
    for (uint32_t i = 0; i < column_count; i++) {
        const ny_batch_column *column = ny_batch_find(route->batch, column_ids[i]);
        if (!column) return false;
        ny_vector values = column->values;
        values.has_nulls = false;
        route->views.items[i] = ny_vector_view(&values, route->first, route->count);
        route->columns.items[i] = &route->views.items[i];
    }
    ny_keys_encode(route->columns.items, column_count, &route->keys);
    return true;
}

static bool is_unbounded(const ny_range *range) {
    return range->start.size == 0 && range->stop.size == 0;
}

static void find_ranges(router *route) {
    const ny_partitioning *partitioning = route->partitioning;
    const ny_range *range = partitioning->range_count ? partitioning->ranges : NULL;
    bool covers_all = range && is_unbounded(range);
    if (covers_all || !range || !encode_keys(route, partitioning->range_column_ids, partitioning->range_column_count)) {
        for (size_t at = 0; at < route->count; at++) route->ranges[at] = covers_all ? range : NULL;
        return;
    }
    for (uint32_t at = 0; at < route->count; at++) {
        ny_slice key = ny_vector_bytes(&route->keys, at);
        /* Neighbours often share a range. */
        if (!range || !ends_after(range, key) || ny_slice_compare(key, range->start) < 0) {
            uint32_t found = ny_partitioning_seek(partitioning, key);
            range = found < partitioning->range_count ? &partitioning->ranges[found] : NULL;
            if (range && ny_slice_compare(key, range->start) < 0) range = NULL;
        }
        route->ranges[at] = range;
    }
}

/* With a `width`, every key has that many bytes. */
NY_KERNEL void add_buckets_of_width(const ny_vector *keys, size_t width, ny_hash_dimension dimension,
                                    const uint16_t *rows, uint32_t count, uint32_t *tablets) {
    uint32_t buckets = dimension.bucket_count;
    bool is_power_of_two = (buckets & (buckets - 1)) == 0;
    for (size_t i = 0; i < count; i++) {
        ny_slice key = width ? (ny_slice){keys->bytes + rows[i] * width, width} : ny_vector_bytes(keys, rows[i]);
        uint64_t hash = ny_murmur_hash(key, dimension.seed);
        uint64_t bucket = is_power_of_two ? hash & (buckets - 1) : hash % buckets;
        tablets[rows[i]] = tablets[rows[i]] * buckets + (uint32_t)bucket;
    }
}

/* Of the keys that were encoded last; 0 if it varies. */
static size_t key_width(const router *route, uint32_t column_count) {
    for (uint32_t i = 0; i < column_count; i++)
        if (route->views.items[i].physical == NY_BYTES) return 0;
    return ny_vector_bytes(&route->keys, 0).size;
}

static void add_buckets(const router *route, ny_hash_dimension dimension, const uint16_t *rows, uint32_t count,
                        uint32_t *tablets) {
    switch (key_width(route, dimension.column_count)) {
    case 4: add_buckets_of_width(&route->keys, 4, dimension, rows, count, tablets); break;
    case 8: add_buckets_of_width(&route->keys, 8, dimension, rows, count, tablets); break;
    case 12: add_buckets_of_width(&route->keys, 12, dimension, rows, count, tablets); break;
    case 16: add_buckets_of_width(&route->keys, 16, dimension, rows, count, tablets); break;
    default: add_buckets_of_width(&route->keys, 0, dimension, rows, count, tablets); break;
    }
}

/* Routes the rows, from `from` on, whose ranges hash like that row's. */
static void route_alike(router *route, uint32_t from, uint32_t *tablets) {
    ny_hash_schema hash = route->ranges[from]->hash;
    uint16_t rows[NY_BLOCK_ROWS];
    uint32_t count = 0;
    for (uint32_t at = from; at < route->count; at++) {
        const ny_range *range = route->ranges[at];
        if (!range || (range->hash.dimensions != hash.dimensions && !ny_hash_schema_equal(range->hash, hash))) continue;
        rows[count++] = (uint16_t)at;
        tablets[at] = 0;
    }
    bool has_columns = true;
    for (uint32_t i = 0; has_columns && i < hash.dimension_count; i++) {
        has_columns = encode_keys(route, hash.dimensions[i].column_ids, hash.dimensions[i].column_count);
        if (has_columns) add_buckets(route, hash.dimensions[i], rows, count, tablets);
    }
    for (uint32_t i = 0; i < count; i++) {
        tablets[rows[i]] = has_columns ? tablets[rows[i]] + route->ranges[rows[i]]->first_tablet : NY_NO_TABLET;
        route->ranges[rows[i]] = NULL;
    }
}

void ny_partitioning_route(const ny_partitioning *partitioning, const ny_batch *batch, uint32_t *tablets) {
    if (partitioning->tablet_count == 1 && is_unbounded(partitioning->ranges)) {
        if (batch->row_count) memset(tablets, 0, batch->row_count * sizeof *tablets);
        return;
    }
    router route = {.partitioning = partitioning, .batch = batch, .keys = {.physical = NY_BYTES}};
    for (; route.first < batch->row_count; route.first += route.count) {
        route.count = NY_MIN(batch->row_count - route.first, (uint32_t)NY_BLOCK_ROWS);
        while (route.count > 1 && string_bytes(&route) > CHUNK_BYTES_MAX) route.count /= 2;
        for (size_t at = 0; at < route.count; at++) tablets[route.first + at] = NY_NO_TABLET;
        if (string_bytes(&route) > CHUNK_BYTES_MAX) continue; /* One row, far too large to be written. */
        find_ranges(&route);
        for (uint32_t at = 0; at < route.count; at++)
            if (route.ranges[at]) route_alike(&route, at, tablets + route.first);
    }
    free(route.views.items);
    free(route.columns.items);
    ny_vector_free(&route.keys);
}
