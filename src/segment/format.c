#include "segment/format.h"

enum { HAS_NULLS = 1, HAS_VALUES = 2, HAS_MAX = 4, CUT_BYTES = 31 };

int ny_part_compare(const void *left, const void *right) {
    const ny_part *a = left, *b = right;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static size_t bound_bytes(ny_physical physical) {
    return physical == NY_BYTES ? 1 + CUT_BYTES : ny_physical_width(physical);
}

size_t ny_zone_record_bytes(ny_physical physical) {
    return 1 + 2 * bound_bytes(physical);
}

/* A cut upper bound is raised to stay above the string. Returns false if it cannot be. */
static bool put_string_bound(ny_slice string, bool is_upper, uint8_t *bound) {
    size_t size = NY_MIN(string.size, CUT_BYTES);
    bool must_raise = is_upper && size < string.size && !NY_PLANTED("cut_max_not_raised");
    while (must_raise && size && string.data[size - 1] == 0xff) size--;
    if (size == 0) return !must_raise;
    bound[0] = (uint8_t)size;
    memcpy(bound + 1, string.data, size);
    bound[size] += must_raise;
    return true;
}

void ny_zone_put(ny_physical physical, const ny_zone *zone, ny_buffer *out) {
    size_t size = ny_zone_record_bytes(physical), width = bound_bytes(physical);
    uint8_t *record = memset(ny_buffer_extend(out, size), 0, size);
    record[0] = zone->has_nulls ? HAS_NULLS : 0;
    if (!zone->has_values) return;
    bool has_max = true;
    if (physical == NY_BYTES) {
        (void)put_string_bound(zone->min.bytes, false, record + 1);
        has_max = put_string_bound(zone->max.bytes, true, record + 1 + width);
    } else {
        ny_value_store(physical, zone->min, record + 1);
        ny_value_store(physical, zone->max, record + 1 + width);
    }
    record[0] |= HAS_VALUES | (has_max ? HAS_MAX : 0);
}

static ny_value get_bound(ny_physical physical, const uint8_t *bound) {
    if (physical != NY_BYTES) return ny_value_load(physical, bound);
    return (ny_value){.bytes = {bound + 1, NY_MIN(bound[0], CUT_BYTES)}};
}

ny_zone ny_zone_get(ny_physical physical, const uint8_t *record) {
    return (ny_zone){.has_nulls = record[0] & HAS_NULLS,
                     .has_values = record[0] & HAS_VALUES,
                     .has_max = record[0] & HAS_MAX,
                     .min = get_bound(physical, record + 1),
                     .max = get_bound(physical, record + 1 + bound_bytes(physical))};
}

static inline ny_verdict judge_integers(uint8_t flags, int64_t min, int64_t max, const ny_predicate *range) {
    int64_t low = range->lower.kind == NY_UNBOUNDED ? INT64_MIN : (int64_t)range->lower.value.integer;
    int64_t high = range->upper.kind == NY_UNBOUNDED ? INT64_MAX : (int64_t)range->upper.value.integer;
    if (!(flags & HAS_VALUES) || min > high || max < low) return NY_MATCHES_NONE;
    return min >= low && max <= high && !(flags & HAS_NULLS) ? NY_MATCHES_ALL : NY_MATCHES_SOME;
}

ny_verdict ny_zone_judge(ny_physical physical, const uint8_t *records, uint32_t block, const ny_predicate *predicate) {
    const uint8_t *record = records + block * ny_zone_record_bytes(physical);
    __builtin_prefetch(record + 256);
    if (predicate->kind == NY_IN_RANGE && physical == NY_I64) {
        int64_t bounds[2];
        memcpy(bounds, record + 1, sizeof bounds);
        return judge_integers(record[0], bounds[0], bounds[1], predicate);
    }
    if (predicate->kind == NY_IN_RANGE && physical == NY_I32) {
        int32_t bounds[2];
        memcpy(bounds, record + 1, sizeof bounds);
        return judge_integers(record[0], bounds[0], bounds[1], predicate);
    }
    ny_zone zone = ny_zone_get(physical, record);
    return ny_predicate_judge(predicate, physical, &zone);
}
