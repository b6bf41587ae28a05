/* What the files that read a segment share. */
#pragma once

#include "segment/cache_entry.h"
#include "segment/format.h"
#include "segment/segment.h"

struct ny_segment {
    ny_os *os;
    ny_cache *cache;
    char *path;
    ny_segment_identity identity;
    uint64_t number; /* Unique within the process. */
    ny_cache_entry file, footer;
    bool is_uncached;               /* By the kernel. */
    _Atomic uint64_t failed_offset; /* Of the latest read that failed. */
};

/* One allocation. */
typedef struct {
    size_t part_count, memory_bytes;
    ny_part *parts;
    ny_cache_entry entries[];
} ny_footer;

/* The entry of a part, or NULL. The second is quick for streams whose ids count up, as those of columns mostly do. */
ny_cache_entry *ny_footer_search(ny_footer *footer, ny_part_kind kind, uint64_t id);
static inline ny_cache_entry *ny_footer_find(ny_footer *footer, ny_part_kind kind, uint64_t id) {
    uint64_t at = footer->part_count ? id - footer->parts[0].id : 0;
    bool is_there = at < footer->part_count && footer->parts[at].id == id && footer->parts[at].kind == kind;
    return is_there ? &footer->entries[at] : ny_footer_search(footer, kind, id);
}

/* Errors from all of these name the file. The caller frees *out. */
NY_MUST_USE ny_code ny_footer_load(ny_segment *segment, ny_footer **out, ny_status *status);
/* Reads bytes and checks their checksum. */
NY_MUST_USE ny_code ny_segment_read(ny_segment *segment, ny_extent extent, void *bytes, ny_status *status);
/* Pins a stream's index or a blob. *pin is NULL, with NY_OK, when there is none. */
NY_MUST_USE ny_code ny_segment_pin_part(ny_segment *segment, ny_part_kind kind, uint64_t id, ny_cache_entry **pin,
                                        ny_status *status);
/* Pins a page of a stream whose index is pinned. After a failure *pin is as it was. */
NY_MUST_USE ny_code ny_page_pin(ny_segment *segment, ny_cache_entry *stream_pin, uint32_t page, ny_cache_entry **pin,
                                ny_status *status);
/* Adds the file and the offset to the message, and returns the status's code. */
ny_code ny_segment_blame(const ny_segment *segment, uint64_t offset, ny_status *status);

static inline bool ny_segment_holds(const ny_segment *segment, ny_extent extent) {
    return extent.offset <= segment->identity.size_bytes &&
           extent.size_bytes <= segment->identity.size_bytes - extent.offset;
}
