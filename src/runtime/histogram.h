/* Counters and histograms that any thread may add to without a lock. All zeros is empty. metrics.h names them. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

/* Nothing is counted while this is set, so that the cost of counting can be measured. For the whole process. */
extern atomic_bool ny_metrics_are_off;
static inline bool ny_metrics_are_on(void) {
    return !atomic_load_explicit(&ny_metrics_are_off, memory_order_relaxed);
}

typedef _Atomic uint64_t ny_counter;
static inline void ny_count(ny_counter *counter, uint64_t amount) {
    if (amount != 0 && ny_metrics_are_on()) atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* Each power of two is cut into 64 buckets, so the middle of one is within 1% of its values. */
enum { NY_BUCKET_BITS = 6, NY_HISTOGRAM_BITS = 32 };
enum { NY_BUCKET_COUNT = (NY_HISTOGRAM_BITS - NY_BUCKET_BITS + 1) << NY_BUCKET_BITS };
#define NY_HISTOGRAM_VALUE_MAX ((UINT64_C(1) << NY_HISTOGRAM_BITS) - 1) /* Larger ones count as this. */

typedef struct {
    _Atomic(ny_counter *) buckets; /* Made by the first value. */
    ny_counter sum, last, max, inverted_min;
} ny_histogram;
void ny_histogram_add(ny_histogram *histogram, uint64_t value);
void ny_histogram_free(ny_histogram *histogram);

/* A histogram at one moment, or what was added to it between two. */
typedef struct {
    uint64_t count, sum, min, max, last;
    uint64_t buckets[NY_BUCKET_COUNT];
} ny_distribution;
void ny_histogram_read(const ny_histogram *histogram, ny_distribution *out);
/* Leaves what came after `earlier`. Its least and greatest value are then known only by their buckets. */
void ny_distribution_subtract(ny_distribution *later, const ny_distribution *earlier);
/* The least value that this fraction of all do not exceed. 0 if there are none. */
uint64_t ny_distribution_quantile(const ny_distribution *distribution, double fraction);

size_t ny_bucket_of(uint64_t value);
uint64_t ny_bucket_middle(size_t bucket);
