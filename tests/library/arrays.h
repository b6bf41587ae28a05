/* Arrow data as a caller would make it. */
#pragma once

#include "base/memory.h"
#include "nyala.h"

/* These own nothing, so their release only marks them. */
struct ArrowSchema field_of(const char *name, const char *format);
struct ArrowArray array_of(int64_t length, int64_t buffer_count, const void **buffers);

/* Rows of (id BIGINT, name STRING) with ids from `first`, where a name is `prefix` and the id, and NULL for an id that
 * ends in 7. */
typedef struct {
    int64_t first, count;
    int64_t array_rows; /* 0 for one array. */
    const char *prefix;
    size_t padding;       /* Bytes to add to each name. */
    int64_t broken_id;    /* Unless 0, its name is not UTF-8. */
    int64_t failing_from; /* Unless 0, the stream fails at the array that starts with this id. */
} named_rows;
struct ArrowArrayStream stream_named_rows(named_rows rows);
extern atomic_int unreleased_count; /* Of those streams, and of their arrays. */
