/* Predicates in normal form, tried on values and zones and turned into key bounds. */
#include "column/predicate.h"

#include "column/key.h"

static bool passes_lower(ny_bound lower, ny_physical physical, ny_value value) {
    if (lower.kind == NY_UNBOUNDED) return true;
    int order = ny_value_compare(physical, value, lower.value);
    return order > 0 || (order == 0 && lower.kind == NY_INCLUSIVE);
}

static bool passes_upper(ny_bound upper, ny_physical physical, ny_value value) {
    if (upper.kind == NY_UNBOUNDED) return true;
    int order = ny_value_compare(physical, value, upper.value);
    return order < 0 || (order == 0 && upper.kind == NY_INCLUSIVE);
}

/* The lowest listed value that is not below `value`, or NULL. */
static const ny_value *listed_from(const ny_predicate *predicate, ny_physical physical, ny_value value) {
    uint32_t low = 0, high = predicate->value_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ny_value_compare(physical, predicate->values[middle], value) < 0) low = middle + 1;
        else high = middle;
    }
    return low < predicate->value_count ? &predicate->values[low] : NULL;
}

bool ny_predicate_matches(const ny_predicate *predicate, ny_physical physical, ny_value value) {
    if (value.is_null || predicate->kind == NY_IS_NULL) return value.is_null && predicate->kind == NY_IS_NULL;
    if (predicate->kind == NY_IS_NOT_NULL) return true;
    if (predicate->kind == NY_IN_RANGE)
        return passes_lower(predicate->lower, physical, value) && passes_upper(predicate->upper, physical, value);
    const ny_value *listed = listed_from(predicate, physical, value);
    return (listed && ny_value_compare(physical, *listed, value) == 0) == (predicate->kind == NY_IN_LIST);
}

bool ny_predicate_is_equality(const ny_predicate *predicate, ny_physical physical) {
    return predicate->kind == NY_IN_RANGE && predicate->lower.kind == NY_INCLUSIVE &&
           predicate->upper.kind == NY_INCLUSIVE &&
           ny_value_compare(physical, predicate->lower.value, predicate->upper.value) == 0;
}

static ny_verdict judge_range(const ny_predicate *predicate, ny_physical physical, const ny_zone *zone) {
    if (!passes_upper(predicate->upper, physical, zone->min)) return NY_MATCHES_NONE;
    if (zone->has_max && !passes_lower(predicate->lower, physical, zone->max)) return NY_MATCHES_NONE;
    bool max_passes =
        zone->has_max ? passes_upper(predicate->upper, physical, zone->max) : predicate->upper.kind == NY_UNBOUNDED;
    return max_passes && passes_lower(predicate->lower, physical, zone->min) ? NY_MATCHES_ALL : NY_MATCHES_SOME;
}

static ny_verdict judge_list(const ny_predicate *predicate, ny_physical physical, const ny_zone *zone) {
    bool wants_listed = predicate->kind == NY_IN_LIST;
    const ny_value *listed = listed_from(predicate, physical, zone->min);
    if (!listed || (zone->has_max && ny_value_compare(physical, *listed, zone->max) > 0))
        return wants_listed ? NY_MATCHES_NONE : NY_MATCHES_ALL;
    if (zone->has_max && ny_value_compare(physical, zone->min, zone->max) == 0)
        return wants_listed ? NY_MATCHES_ALL : NY_MATCHES_NONE;
    return NY_MATCHES_SOME;
}

ny_verdict ny_predicate_judge(const ny_predicate *predicate, ny_physical physical, const ny_zone *zone) {
    if (predicate->kind == NY_IS_NULL)
        return !zone->has_nulls ? NY_MATCHES_NONE : zone->has_values ? NY_MATCHES_SOME : NY_MATCHES_ALL;
    if (!zone->has_values) return NY_MATCHES_NONE;
    ny_verdict verdict = predicate->kind == NY_IS_NOT_NULL ? NY_MATCHES_ALL
                         : predicate->kind == NY_IN_RANGE  ? judge_range(predicate, physical, zone)
                                                           : judge_list(predicate, physical, zone);
    return verdict == NY_MATCHES_ALL && zone->has_nulls ? NY_MATCHES_SOME : verdict;
}

const ny_predicate *ny_conjunction_find(const ny_conjunction *conjunction, uint32_t column_id) {
    for (uint32_t i = 0; i < conjunction->count; i++) {
        const ny_predicate *predicate = &conjunction->items[i];
        if (predicate->column_id == column_id && (predicate->kind == NY_IN_RANGE || predicate->kind == NY_IN_LIST))
            return predicate;
    }
    return NULL;
}

/* The narrowest range that holds the column's matching values. */
static ny_predicate column_range(const ny_conjunction *conjunction, uint32_t column_id) {
    const ny_predicate *predicate = ny_conjunction_find(conjunction, column_id);
    if (!predicate) return (ny_predicate){.kind = NY_IN_RANGE};
    if (predicate->kind == NY_IN_RANGE) return *predicate;
    return (ny_predicate){.kind = NY_IN_RANGE,
                          .lower = {NY_INCLUSIVE, predicate->values[0]},
                          .upper = {NY_INCLUSIVE, predicate->values[predicate->value_count - 1]}};
}

static void append_lowest(ny_buffer *key, ny_physical physical, ny_bound lower, bool last) {
    ny_key_append_value(key, physical, lower.kind == NY_UNBOUNDED ? ny_value_lowest(physical) : lower.value, last);
    if (lower.kind != NY_EXCLUSIVE) return;
    /* Only strings have exclusive bounds, and the next string has a zero byte more. */
    if (!last) key->size -= 2;
    ny_key_append_value(key, NY_BYTES, (ny_value){.bytes = {(const uint8_t[]){0}, 1}}, last);
}

/* Turns a prefix into the first key that sorts after every key with that prefix; empty if there is none. */
static void skip_prefix(ny_buffer *key) {
    while (key->size && key->data[key->size - 1] == 0xff) key->size--;
    if (key->size) key->data[key->size - 1]++;
}

/* Extends an inclusive bound on a key's first columns by one column. Returns true once it is an exclusive bound. */
static bool append_highest(ny_buffer *key, ny_physical physical, ny_bound upper, bool last) {
    if (upper.kind != NY_UNBOUNDED) ny_key_append_value(key, physical, upper.value, last);
    if (upper.kind == NY_EXCLUSIVE) return true;
    if (upper.kind == NY_INCLUSIVE && !last) return false;
    if (upper.kind == NY_INCLUSIVE && physical == NY_BYTES) ny_put_u8(key, 0);
    else skip_prefix(key);
    return true;
}

void ny_conjunction_key_bounds(const ny_conjunction *conjunction, const ny_schema *schema, const uint32_t *column_ids,
                               uint32_t column_count, ny_buffer *start, ny_buffer *stop, bool *is_point) {
    start->size = stop->size = 0;
    *is_point = column_count > 0;
    bool has_start = false, stop_is_complete = false;
    for (uint32_t i = 0; i < column_count; i++) {
        int index = ny_schema_find_id(schema, column_ids[i]);
        NY_ASSERT(index >= 0);
        ny_physical physical = ny_type_physical(schema->columns[index].type);
        ny_predicate range = column_range(conjunction, column_ids[i]);
        bool last = i + 1 == column_count;
        *is_point &= ny_predicate_is_equality(&range, physical);
        if (i == 0) has_start = range.lower.kind != NY_UNBOUNDED;
        if (has_start) append_lowest(start, physical, range.lower, last);
        if (!stop_is_complete) stop_is_complete = append_highest(stop, physical, range.upper, last);
    }
}
