/* Kudu's hybrid timestamps: microseconds since 1970, then a 12-bit counter. A snapshot at T holds what is below T. */
#pragma once

#include "base/common.h"

typedef uint64_t ny_timestamp;
enum { NY_TIMESTAMP_COUNTER_BITS = 12 };
#define NY_TIMESTAMP_MAX ((ny_timestamp)INT64_MAX)

static inline ny_timestamp ny_timestamp_from_micros(int64_t micros) {
    if (micros > INT64_MAX >> NY_TIMESTAMP_COUNTER_BITS) return NY_TIMESTAMP_MAX;
    return micros < 0 ? 0 : (ny_timestamp)micros << NY_TIMESTAMP_COUNTER_BITS;
}
static inline int64_t ny_timestamp_micros(ny_timestamp timestamp) {
    return (int64_t)(timestamp >> NY_TIMESTAMP_COUNTER_BITS);
}
