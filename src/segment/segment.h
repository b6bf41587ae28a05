/* The immutable columnar file. It holds independent streams (encoded columns, each with a row count of its own) and
 * blobs (plain bytes), both named by 64-bit ids. Every byte is under a checksum, and errors name the file. */
#pragma once

#include "column/predicate.h"
#include "column/vector.h"
#include "encoding/hints.h"
#include "os/file.h"
#include "segment/cache.h"

typedef struct ny_segment_writer ny_segment_writer;

NY_MUST_USE ny_code ny_segment_writer_create(ny_os *os, const char *path, ny_segment_writer **out, ny_status *status);
/* Encodes and writes a whole stream of at least one row. `values` has no dictionary, and may be a view. No two
 * streams share an id, nor two blobs. The strings of one block may total 1 GiB. */
NY_MUST_USE ny_code ny_segment_writer_add_stream(ny_segment_writer *writer, uint64_t id, const ny_vector *values,
                                                 ny_stream_hints hints, ny_status *status);
NY_MUST_USE ny_code ny_segment_writer_add_blob(ny_segment_writer *writer, uint64_t id, ny_slice bytes,
                                               ny_status *status);
/* What a manifest records, so that a file that was cut or swapped for another is noticed. */
typedef struct {
    uint64_t size_bytes, fingerprint;
} ny_segment_identity;
/* Writes the footer and syncs the file, but not its directory. */
NY_MUST_USE ny_code ny_segment_writer_finish(ny_segment_writer *writer, ny_segment_identity *identity,
                                             ny_status *status);
void ny_segment_writer_free(ny_segment_writer *writer); /* Accepts NULL. Leaves the file, finished or not. */

/* Any thread may read a segment. It holds little itself: indexes and pages live in the cache, which also bounds the
 * number of open files. Opening does no I/O. */
typedef struct ny_segment ny_segment;
ny_segment *ny_segment_open(ny_os *os, ny_cache *cache, const char *path, ny_segment_identity identity);
void ny_segment_close(ny_segment *segment); /* Accepts NULL. No cursor or pin is left. Drops its cached pages. */
/* Reads the whole file past the cache, checks every checksum and decodes every block. */
NY_MUST_USE ny_code ny_segment_verify(ny_segment *segment, ny_status *status);
/* *bytes is 64-byte aligned and stays valid until ny_cache_unpin(*pin). A missing blob is NY_CORRUPTION. */
NY_MUST_USE ny_code ny_segment_pin_blob(ny_segment *segment, uint64_t id, ny_cache_entry **pin, ny_slice *bytes,
                                        ny_status *status);
/* Likewise, but without I/O: false, with *pin NULL, unless the cache has it. */
bool ny_segment_pin_cached_blob(ny_segment *segment, uint64_t id, ny_cache_entry **pin, ny_slice *bytes);

/* One thread's place in one stream. It pins the stream's index and the page it last used. Opening one on a cached
 * index costs about a cache look-up: writes open one per rowset and key column for every batch. */
typedef struct ny_cursor ny_cursor;
/* *out is NULL, with NY_OK, when the file has no such stream. */
NY_MUST_USE ny_code ny_cursor_open(ny_segment *segment, uint64_t id, ny_cursor **out, ny_status *status);
void ny_cursor_close(ny_cursor *cursor); /* Accepts NULL. */
/* The stream holds the column's cells of that generation. From now on the cursor gives them in the column's type,
 * zones and sizes included; it cannot narrow. The column outlives it. */
void ny_cursor_retype(ny_cursor *cursor, const ny_column *column, uint32_t generation);

typedef struct {
    ny_physical physical;
    uint32_t row_count;
    uint64_t stored_bytes;
    uint32_t distinct_estimate; /* From the writer's sample or dictionary; 0 when unknown. */
    uint32_t longest_cell;      /* The longest string. */
    ny_zone zone;               /* Of the whole stream. */
} ny_stream_info;
/* These three read no page. Zones borrow from the cursor; those of integers are exact, unless retyped. */
const ny_stream_info *ny_cursor_info(const ny_cursor *cursor);
ny_zone ny_cursor_zone(const ny_cursor *cursor, uint32_t block);
size_t ny_cursor_decoded_bytes(const ny_cursor *cursor, uint32_t block); /* As ny_vector_size_bytes would give. */
/* What the zone of a block, or with NY_WHOLE_STREAM that of all of them, says of a predicate in normal form. */
#define NY_WHOLE_STREAM UINT32_MAX
ny_verdict ny_cursor_judge(const ny_cursor *cursor, uint32_t block, const ny_predicate *predicate);
/* Asks the CPU for a block soon after the one last used, if there is such a block and its page is cached. */
void ny_cursor_prefetch(ny_cursor *cursor, uint32_t block);
/* Says that a scan has come to this block. If it came from the one before, later ones are prefetched. ny_cursor_filter
 * does this by itself. */
void ny_cursor_look_ahead(ny_cursor *cursor, uint32_t block);

/* Clears the bits of the block's rows that do not match, judging by the zone if it can and else on the encoded values.
 * The predicate is in normal form and outlives the cursor, which may remember work done for it by its address. */
NY_MUST_USE ny_code ny_cursor_filter(ny_cursor *cursor, uint32_t block, const ny_predicate *predicate,
                                     uint64_t mask[NY_BLOCK_WORDS], ny_status *status);
/* Appends the block's rows `offsets` (ascending; the first `count` when NULL) to `out`, which has the stream's physical
 * form. With `allow_dictionary` it appends codes if `out` is empty or has the same dictionary, which is valid until
 * the cursor closes. */
NY_MUST_USE ny_code ny_cursor_read(ny_cursor *cursor, uint32_t block, const uint16_t *offsets, uint32_t count,
                                   bool allow_dictionary, ny_vector *out, ny_status *status);
/* Appends rows of the whole stream, which ascend. Where they lie far apart, their waits for memory overlap. A page that
 * this reads enters the cache only the second time. */
NY_MUST_USE ny_code ny_cursor_read_rows(ny_cursor *cursor, const uint32_t *rows, uint32_t count, ny_vector *out,
                                        ny_status *status);
/* Given offsets [*first, *end) of a block in which values ascend and none is NULL, narrows them to those equal to
 * `value`, without decoding the block. */
NY_MUST_USE ny_code ny_cursor_narrow(ny_cursor *cursor, uint32_t block, ny_value value, uint32_t *first, uint32_t *end,
                                     ny_status *status);
typedef struct {
    uint32_t block, value_row, tag; /* The tag is the caller's. */
    uint16_t first, end;
    uint16_t likely; /* A guess at the offset, which affects only the speed. */
} ny_search;
/* The same for searches whose blocks ascend, which then wait for memory together. This is the inner loop of every write
 * to a flushed row. */
NY_MUST_USE ny_code ny_cursor_narrow_all(ny_cursor *cursor, const ny_vector *values, ny_search *searches,
                                         uint32_t count, ny_status *status);
