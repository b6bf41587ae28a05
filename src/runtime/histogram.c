#include "runtime/histogram.h"

#include "base/memory.h"

atomic_bool ny_metrics_are_off;

size_t ny_bucket_of(uint64_t value) {
    unsigned bits = 64 - (unsigned)__builtin_clzll(value | 1);
    unsigned shift = bits > NY_BUCKET_BITS + 1 ? bits - NY_BUCKET_BITS - 1 : 0;
    return ((size_t)shift << NY_BUCKET_BITS) + (size_t)(value >> shift);
}

uint64_t ny_bucket_middle(size_t bucket) {
    size_t shift = NY_MAX(bucket >> NY_BUCKET_BITS, 1) - 1;
    return ((uint64_t)(bucket - (shift << NY_BUCKET_BITS)) << shift) + ((UINT64_C(1) << shift) >> 1);
}

static ny_counter *make_buckets(ny_histogram *histogram) {
    ny_counter *made = NY_NEW_ARRAY(ny_counter, NY_BUCKET_COUNT), *found = NULL;
    if (atomic_compare_exchange_strong(&histogram->buckets, &found, made)) return made;
    free((void *)made);
    return found;
}

static void raise_to(ny_counter *highest, uint64_t value) {
    uint64_t seen = atomic_load_explicit(highest, memory_order_relaxed);
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) continue;
}

void ny_histogram_add(ny_histogram *histogram, uint64_t value) {
    if (!ny_metrics_are_on()) return;
    value = NY_MIN(value, NY_HISTOGRAM_VALUE_MAX);
    ny_counter *buckets = atomic_load_explicit(&histogram->buckets, memory_order_acquire);
    if (!buckets) buckets = make_buckets(histogram);
    raise_to(&histogram->max, value);
    raise_to(&histogram->inverted_min, ~value);
    atomic_store_explicit(&histogram->last, value, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum, value, memory_order_relaxed);
    /* Last, so that whoever has seen the value in its bucket sees it within the bounds too. */
    atomic_fetch_add_explicit(&buckets[ny_bucket_of(value)], 1, memory_order_release);
}

void ny_histogram_free(ny_histogram *histogram) {
    free((void *)atomic_exchange(&histogram->buckets, NULL));
}

void ny_histogram_read(const ny_histogram *histogram, ny_distribution *out) {
    memset(out, 0, sizeof *out);
    const ny_counter *buckets = histogram->buckets;
    for (size_t i = 0; buckets && i < NY_BUCKET_COUNT; i++) out->count += out->buckets[i] = buckets[i];
    if (out->count == 0) return;
    out->sum = histogram->sum;
    out->min = ~histogram->inverted_min;
    out->max = histogram->max;
    out->last = histogram->last;
}

void ny_distribution_subtract(ny_distribution *later, const ny_distribution *earlier) {
    later->count -= earlier->count;
    later->sum -= earlier->sum;
    for (size_t i = 0; i < NY_BUCKET_COUNT; i++) later->buckets[i] -= earlier->buckets[i];
    uint64_t min = ny_distribution_quantile(later, 0), max = ny_distribution_quantile(later, 1);
    later->min = min;
    later->max = max;
}

uint64_t ny_distribution_quantile(const ny_distribution *distribution, double fraction) {
    if (distribution->count == 0) return 0;
    /* The small term keeps 0.95 of 100 from becoming 96 by a rounding error. */
    double rank = NY_MAX(fraction * (double)distribution->count - 1e-6, 1);
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket + 1 < NY_BUCKET_COUNT; bucket++) {
        seen += distribution->buckets[bucket];
        if ((double)seen >= rank) break;
    }
    return NY_MIN(NY_MAX(ny_bucket_middle(bucket), distribution->min), distribution->max);
}
