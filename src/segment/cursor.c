#include "column/retype.h"
#include "encoding/cell.h"
#include "encoding/decoder.h"
#include "encoding/filter.h"
#include "segment/reader.h"
#include "segment/stream.h"

enum {
    SCALAR_CHARS_USUAL = 16,
    LINE_BYTES = 64,
    BLOCKS_AHEAD = 2,
    PACKED_BITS_AHEAD = 96, /* Of each row. Enough to keep memory busy while a kernel does next to nothing. */
    PACKED_BLOCKS_AHEAD_MAX = 8,
    PREFETCH_BYTES_MAX = 6 << 10, /* The CPU finds the rest of a longer block by itself. */
    PAGE_AHEAD_BYTES_MAX = 64 << 10,
};

typedef struct {
    const ny_column *column;
    uint32_t generation;
    ny_stream_info info;
    ny_vector stored, converted; /* Of one block. */
} retyping;

struct ny_cursor {
    ny_segment *segment;
    const ny_stream *stream;
    ny_cache_entry *stream_pin, *page_pin;
    ny_decoder decoder;
    retyping *retyped;        /* NULL if the cells are given as they are stored. */
    ny_cache_entry *next_pin; /* NULL, or a page that is being prefetched. */
    uint32_t next_block;      /* The one after the last that a scan has come to. */
    bool may_pin_early;       /* Kept to the end, since all threads count these permits in one place. */
};

ny_code ny_cursor_open(ny_segment *segment, uint64_t id, ny_cursor **out, ny_status *status) {
    *out = NULL;
    ny_cache_entry *pin;
    ny_code code = ny_segment_pin_part(segment, NY_PART_STREAM, id, &pin, status);
    if (!pin) return code;
    const ny_stream *stream = pin->contents;
    *out = ny_alloc(sizeof **out);
    **out = (ny_cursor){segment, stream, pin, NULL, {.codebook = &stream->codebook}, NULL, NULL, 0, false};
    return NY_OK;
}

void ny_cursor_retype(ny_cursor *cursor, const ny_column *column, uint32_t generation) {
    if (ny_retype_keeps_cells(column, generation)) return;
    ny_stream_info info = cursor->stream->info;
    info.physical = ny_type_physical(column->type);
    info.longest_cell = info.physical == NY_BYTES ? NY_SCALAR_CHARS_MAX : 0;
    info.zone = ny_retype_zone(column, generation, info.zone);
    retyping retyped = {
        column, generation, info, {.physical = cursor->stream->info.physical}, {.physical = info.physical}};
    cursor->retyped = ny_memdup(&retyped, sizeof retyped);
}

/* Leaves the pin to the caller. Returns NULL if there is none. */
static ny_cache_entry *take_next_pin(ny_cursor *cursor) {
    ny_cache_entry *pin = cursor->next_pin;
    cursor->next_pin = NULL;
    return pin;
}

void ny_cursor_close(ny_cursor *cursor) {
    if (!cursor) return;
    if (cursor->retyped) {
        ny_vector_free(&cursor->retyped->stored);
        ny_vector_free(&cursor->retyped->converted);
        free(cursor->retyped);
    }
    ny_decoder_free(&cursor->decoder);
    ny_cache_unpin(cursor->page_pin);
    ny_cache_unpin(cursor->next_pin);
    if (cursor->may_pin_early) ny_cache_end_early_pin(cursor->segment->cache, PAGE_AHEAD_BYTES_MAX);
    ny_cache_unpin(cursor->stream_pin);
    free(cursor);
}

const ny_stream_info *ny_cursor_info(const ny_cursor *cursor) {
    return cursor->retyped ? &cursor->retyped->info : &cursor->stream->info;
}

ny_zone ny_cursor_zone(const ny_cursor *cursor, uint32_t block) {
    NY_ASSERT(block < cursor->stream->block_count);
    ny_zone zone = ny_stream_zone(cursor->stream, block);
    return cursor->retyped ? ny_retype_zone(cursor->retyped->column, cursor->retyped->generation, zone) : zone;
}

ny_verdict ny_cursor_judge(const ny_cursor *cursor, uint32_t block, const ny_predicate *predicate) {
    const ny_stream *stream = cursor->stream;
    NY_ASSERT(block < stream->block_count || block == NY_WHOLE_STREAM);
    if (!cursor->retyped)
        return ny_zone_judge(stream->info.physical, stream->zones, NY_MIN(block, stream->block_count), predicate);
    ny_zone zone = block == NY_WHOLE_STREAM ? cursor->retyped->info.zone : ny_cursor_zone(cursor, block);
    return ny_predicate_judge(predicate, cursor->retyped->info.physical, &zone);
}

size_t ny_cursor_decoded_bytes(const ny_cursor *cursor, uint32_t block) {
    const ny_stream *stream = cursor->stream;
    NY_ASSERT(block < stream->block_count);
    size_t rows = ny_stream_block_rows(stream, block);
    ny_physical physical = ny_cursor_info(cursor)->physical;
    if (physical != NY_BYTES) return rows * ny_physical_width(physical);
    return rows * sizeof(uint32_t) + (cursor->retyped ? rows * SCALAR_CHARS_USUAL : stream->text_bytes[block]);
}

static void leave_page(ny_cursor *cursor) {
    ny_decoder_forget_blocks(&cursor->decoder);
    ny_cache_unpin(cursor->page_pin);
    cursor->page_pin = NULL;
}

static bool turn_to_page(ny_cursor *cursor, uint32_t page, ny_status *status) {
    leave_page(cursor);
    if (&cursor->stream->page_entries[page] != cursor->next_pin)
        return ny_page_pin(cursor->segment, cursor->stream_pin, page, &cursor->page_pin, status) == NY_OK;
    cursor->page_pin = take_next_pin(cursor);
    return true;
}

/* Returns NULL after setting the status. */
static inline const ny_block *seek(ny_cursor *cursor, uint32_t block, ny_status *status) {
    NY_ASSERT(block < cursor->stream->block_count);
    ny_block_place place = cursor->stream->places[block];
    const ny_cache_entry *entry = &cursor->stream->page_entries[place.page];
    bool is_pinned = cursor->page_pin && cursor->page_pin == entry;
    if (!is_pinned && !turn_to_page(cursor, place.page, status)) return NULL;
    return (const ny_block *)entry->contents + place.block_in_page;
}

static bool pin_ahead(ny_cursor *cursor, uint32_t page) {
    const ny_stream *stream = cursor->stream;
    ny_cache_entry *entry = &stream->page_entries[page];
    ny_cache_unpin(take_next_pin(cursor));
    if (stream->pages[page].extent.size_bytes > PAGE_AHEAD_BYTES_MAX) return false;
    if (!cursor->may_pin_early)
        cursor->may_pin_early = ny_cache_allow_early_pin(cursor->segment->cache, PAGE_AHEAD_BYTES_MAX);
    if (!cursor->may_pin_early || !ny_cache_pin(entry)) return false;
    cursor->next_pin = entry;
    __builtin_prefetch(entry + 1, 1);
    __builtin_prefetch(&entry[1].contents);
    __builtin_prefetch(&stream->pages[page + 1].block_count);
    return true;
}

/* Prefetches what describes a block, and returns where its bytes should be, or nothing if its page is not at hand. A
 * page's blocks are much of a size, so their shares of it tell that without a look at them. */
static inline __attribute__((always_inline)) ny_slice approach(ny_cursor *cursor, uint32_t block) {
    const ny_stream *stream = cursor->stream;
    if (block >= stream->block_count) return (ny_slice){0};
    ny_block_place place = stream->places[block];
    __builtin_prefetch((const uint8_t *)&stream->places[block] + (size_t)2 * LINE_BYTES);
    const ny_cache_entry *entry = &stream->page_entries[place.page];
    if (entry != cursor->page_pin && entry != cursor->next_pin && !pin_ahead(cursor, place.page)) return (ny_slice){0};
    const ny_page_record *page = &stream->pages[place.page];
    const ny_block *blocks = entry->contents;
    __builtin_prefetch(&blocks[place.block_in_page]);
    __builtin_prefetch((const uint8_t *)&blocks[place.block_in_page] + sizeof *blocks / 2);
    __builtin_prefetch((const uint8_t *)&blocks[place.block_in_page] + sizeof *blocks - 1);
    size_t share = (uint32_t)page->extent.size_bytes / page->block_count;
    return (ny_slice){(const uint8_t *)(blocks + page->block_count) + share * place.block_in_page, share};
}

void ny_cursor_prefetch(ny_cursor *cursor, uint32_t block) {
    ny_slice bytes = approach(cursor, block);
    if (bytes.size == 0) return;
#pragma GCC unroll 4
    for (size_t at = 0; at < NY_MIN(bytes.size, PREFETCH_BYTES_MAX) + LINE_BYTES; at += LINE_BYTES)
        __builtin_prefetch(bytes.data + at);
}

/* A scan that has gone from one block to the next is taken to go on so. Memory is slower than the kernels. */
static inline bool goes_on(ny_cursor *cursor, uint32_t block) {
    bool is_next = block == cursor->next_block && block > 0;
    cursor->next_block = block + 1;
    return is_next;
}

void ny_cursor_look_ahead(ny_cursor *cursor, uint32_t block) {
    if (goes_on(cursor, block)) ny_cursor_prefetch(cursor, block + BLOCKS_AHEAD);
}

static ny_code blame_page(const ny_cursor *cursor, uint32_t block, ny_code code, ny_status *status) {
    if (code == NY_OK) return NY_OK;
    const ny_stream *stream = cursor->stream;
    return ny_segment_blame(cursor->segment, stream->pages[stream->places[block].page].extent.offset, status);
}

static ny_code filter_retyped(ny_cursor *cursor, uint32_t block, const ny_predicate *predicate,
                              uint64_t mask[NY_BLOCK_WORDS], ny_status *status) {
    ny_vector *cells = &cursor->retyped->converted;
    ny_vector_clear(cells);
    ny_code code =
        ny_cursor_read(cursor, block, NULL, ny_stream_block_rows(cursor->stream, block), false, cells, status);
    if (code == NY_OK) ny_filter_vector(cells, 0, cells->count, predicate, mask);
    return code;
}

static bool is_packed_range(ny_physical physical, const ny_block *encoded, const ny_predicate *predicate) {
    return predicate->kind == NY_IN_RANGE && ny_physical_is_integer(physical) && encoded->encoding == NY_BLOCK_FRAME &&
           encoded->frame.low.layout == NY_PLANE_PACKED && ny_frame_is_narrow(&encoded->frame) &&
           encoded->count == NY_BLOCK_ROWS;
}

/* The commonest test of all goes straight to its kernel, which also does the prefetching. */
static void filter_packed_range(ny_cursor *cursor, uint32_t block, const ny_block *encoded,
                                const ny_predicate *predicate, uint64_t mask[NY_BLOCK_WORDS]) {
    const uint8_t *ahead = NULL;
    if (goes_on(cursor, block)) {
        uint32_t distance = NY_MIN(PACKED_BITS_AHEAD / (encoded->frame.low.width + 1U) + 1, PACKED_BLOCKS_AHEAD_MAX);
        ahead = approach(cursor, block + distance).data;
    }
    if (ahead) { /* Headers make a block a little longer than its fields. */
        __builtin_prefetch(ahead);
        ahead += LINE_BYTES;
    }
    for (size_t word = 0; encoded->validity && word < NY_BLOCK_WORDS; word++) mask[word] &= encoded->validity[word];
    ny_int128 low, high;
    ny_integer_range_of(predicate, cursor->stream->info.physical, &low, &high);
    ny_frame_filter(&encoded->frame, low, high, mask, ahead);
}

ny_code ny_cursor_filter(ny_cursor *cursor, uint32_t block, const ny_predicate *predicate,
                         uint64_t mask[NY_BLOCK_WORDS], ny_status *status) {
    ny_verdict verdict = ny_cursor_judge(cursor, block, predicate);
    if (verdict != NY_MATCHES_SOME) {
        uint32_t kept = verdict == NY_MATCHES_ALL ? ny_stream_block_rows(cursor->stream, block) : 0;
        ny_bitmap_fill(mask, kept, NY_BLOCK_ROWS - kept, false);
        return NY_OK;
    }
    if (cursor->retyped) return filter_retyped(cursor, block, predicate, mask, status);
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    if (is_packed_range(cursor->stream->info.physical, encoded, predicate)) {
        filter_packed_range(cursor, block, encoded, predicate, mask);
        return NY_OK;
    }
    ny_cursor_look_ahead(cursor, block);
    return blame_page(cursor, block, ny_decoder_filter(&cursor->decoder, encoded, predicate, mask, status), status);
}

static inline ny_code read_block(ny_cursor *cursor, uint32_t block, const ny_block *encoded, ny_selection rows,
                                 bool allow_dictionary, ny_vector *out, ny_status *status) {
    retyping *retyped = cursor->retyped;
    if (retyped) ny_vector_clear(&retyped->stored);
    ny_code code = ny_decoder_read(&cursor->decoder, encoded, rows, allow_dictionary && !retyped,
                                   retyped ? &retyped->stored : out, status);
    if (code == NY_OK && retyped) ny_retype_append(retyped->column, retyped->generation, &retyped->stored, out);
    return blame_page(cursor, block, code, status);
}

ny_code ny_cursor_read(ny_cursor *cursor, uint32_t block, const uint16_t *offsets, uint32_t count,
                       bool allow_dictionary, ny_vector *out, ny_status *status) {
    if (count == 0) return NY_OK;
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    return read_block(cursor, block, encoded, (ny_selection){offsets, count}, allow_dictionary, out, status);
}

enum { BLOCKS_AT_ONCE = 32 };

/* Blocks that are about to be used, in ascending order. The way to a cell leads through its place, its page's entry,
 * its block and its bytes. Each step is taken for all blocks before the next, and asks for what that will read. */
typedef struct {
    uint32_t count;
    uint32_t numbers[BLOCKS_AT_ONCE];
    const ny_block *blocks[BLOCKS_AT_ONCE]; /* NULL where the page is not cached, which is left to the reading. */
    ny_cache_entry *pins[BLOCKS_AT_ONCE];   /* A cached page, with the first block that is in it. */
} block_group;

static void pin_group(const ny_cursor *cursor, block_group *group) {
    const ny_stream *stream = cursor->stream;
    ny_block_place places[BLOCKS_AT_ONCE];
    for (uint32_t i = 0; i < group->count; i++) {
        NY_ASSERT(group->numbers[i] < stream->block_count);
        places[i] = stream->places[group->numbers[i]];
        __builtin_prefetch(&stream->page_entries[places[i].page], 1);
    }
    const ny_cache_entry *held = cursor->page_pin;
    for (uint32_t i = 0; i < group->count; i++) {
        ny_cache_entry *entry = &stream->page_entries[places[i].page];
        bool is_new = i ? places[i].page != places[i - 1].page : entry != held;
        group->pins[i] = is_new && ny_cache_pin(entry) ? entry : NULL;
        if (is_new) held = group->pins[i];
        group->blocks[i] = held ? (const ny_block *)held->contents + places[i].block_in_page : NULL;
    }
    /* Apart from the pins, each of which waits for all that was asked for before it. */
    for (uint32_t i = 0; i < group->count; i++) {
        if (!group->blocks[i]) continue;
        __builtin_prefetch(group->blocks[i]);
        __builtin_prefetch((const uint8_t *)group->blocks[i] + sizeof(ny_block) / 2);
        __builtin_prefetch((const uint8_t *)group->blocks[i] + sizeof(ny_block) - 1);
    }
}

/* Must be called for each block of the group in turn, also after a failure. */
static void take_over_pin(ny_cursor *cursor, const block_group *group, uint32_t i) {
    if (!group->pins[i]) return;
    leave_page(cursor);
    cursor->page_pin = group->pins[i];
}

/* Block i of the group has rows[starts[i]] up to rows[starts[i + 1]]. */
/* A page that is read without entering the cache. */
typedef struct {
    ny_block *blocks; /* Or NULL. */
    uint32_t page;
} passing_page;

static void let_pass(ny_cursor *cursor, passing_page *passing) {
    if (passing->blocks) ny_decoder_forget_blocks(&cursor->decoder);
    free(passing->blocks);
    passing->blocks = NULL;
}

/* Most pages that scattered rows need are needed once, and fresh memory for each would cost more than reading it. So
 * they are cached only from their second time on. Returns NULL after setting the status. */
static const ny_block *seek_in_passing(ny_cursor *cursor, uint32_t block, passing_page *passing, ny_status *status) {
    ny_block_place place = cursor->stream->places[block];
    if (passing->blocks && passing->page == place.page) return passing->blocks + place.block_in_page;
    ny_cache_entry *entry = &cursor->stream->page_entries[place.page];
    bool is_pinned = cursor->page_pin && cursor->page_pin == entry;
    if (is_pinned || atomic_exchange(&entry->has_passed, true)) return seek(cursor, block, status);
    let_pass(cursor, passing);
    passing->page = place.page;
    size_t memory_bytes;
    if (ny_page_load(cursor->segment, cursor->stream, place.page, &passing->blocks, &memory_bytes, status) != NY_OK)
        return NULL;
    return passing->blocks + place.block_in_page;
}

static ny_code read_group(ny_cursor *cursor, const block_group *group, const uint32_t *rows, const uint32_t *starts,
                          passing_page *passing, ny_vector *out, ny_status *status) {
    const ny_block *const *blocks = group->blocks;
    for (uint32_t i = 0; i < group->count; i++)
        if (blocks[i]) ny_cell_prefetch(blocks[i], &cursor->stream->codebook, rows[starts[i]] % NY_BLOCK_ROWS);
    for (uint32_t i = 0; i < group->count && cursor->stream->info.physical == NY_BYTES; i++)
        if (blocks[i]) ny_cell_prefetch_text(blocks[i], rows[starts[i]] % NY_BLOCK_ROWS);
    uint16_t offsets[NY_BLOCK_ROWS];
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < group->count; i++) {
        take_over_pin(cursor, group, i);
        uint32_t count = starts[i + 1] - starts[i];
        for (uint32_t at = 0; at < count; at++) offsets[at] = rows[starts[i] + at] % NY_BLOCK_ROWS;
        if (code != NY_OK) continue;
        const ny_block *encoded = seek_in_passing(cursor, group->numbers[i], passing, status);
        if (!encoded) code = status->code;
        else code = read_block(cursor, group->numbers[i], encoded, (ny_selection){offsets, count}, false, out, status);
    }
    return code;
}

ny_code ny_cursor_read_rows(ny_cursor *cursor, const uint32_t *rows, uint32_t count, ny_vector *out,
                            ny_status *status) {
    NY_ASSERT(count == 0 || rows[count - 1] < cursor->stream->info.row_count);
    ny_code code = NY_OK;
    passing_page passing = {0};
    for (uint32_t at = 0; at < count && code == NY_OK;) {
        block_group group;
        uint32_t starts[BLOCKS_AT_ONCE + 1];
        for (group.count = 0; at < count && group.count < BLOCKS_AT_ONCE; group.count++) {
            starts[group.count] = at;
            uint32_t block = group.numbers[group.count] = rows[at] / NY_BLOCK_ROWS;
            while (at < count && rows[at] / NY_BLOCK_ROWS == block) at++;
        }
        starts[group.count] = at;
        pin_group(cursor, &group);
        code = read_group(cursor, &group, rows, starts, &passing, out, status);
    }
    let_pass(cursor, &passing);
    return code;
}

static ny_code narrow_group(ny_cursor *cursor, const block_group *group, const ny_vector *values, ny_search *searches,
                            ny_status *status) {
    for (uint32_t i = 0; i < group->count; i++)
        if (group->blocks[i])
            ny_decoder_prefetch_search(&cursor->decoder, group->blocks[i],
                                       (ny_span){searches[i].first, searches[i].end}, searches[i].likely);
    ny_code code = NY_OK;
    for (uint32_t i = 0; i < group->count; i++) {
        take_over_pin(cursor, group, i);
        if (code != NY_OK) continue;
        ny_search *search = &searches[i];
        const ny_block *encoded = seek(cursor, search->block, status);
        ny_span rows = {search->first, search->end};
        ny_value value = ny_vector_get(values, search->value_row);
        code = !encoded
                   ? status->code
                   : blame_page(cursor, search->block,
                                ny_decoder_narrow_near(&cursor->decoder, encoded, value, search->likely, &rows, status),
                                status);
        search->first = (uint16_t)rows.first;
        search->end = (uint16_t)rows.end;
    }
    return code;
}

ny_code ny_cursor_narrow_all(ny_cursor *cursor, const ny_vector *values, ny_search *searches, uint32_t count,
                             ny_status *status) {
    ny_code code = NY_OK;
    for (uint32_t first = 0; first < count && code == NY_OK; first += BLOCKS_AT_ONCE) {
        block_group group;
        group.count = NY_MIN(count - first, BLOCKS_AT_ONCE);
        for (uint32_t i = 0; i < group.count; i++) group.numbers[i] = searches[first + i].block;
        pin_group(cursor, &group);
        code = narrow_group(cursor, &group, values, searches + first, status);
    }
    return code;
}

ny_code ny_cursor_narrow(ny_cursor *cursor, uint32_t block, ny_value value, uint32_t *first, uint32_t *end,
                         ny_status *status) {
    const ny_block *encoded = seek(cursor, block, status);
    if (!encoded) return status->code;
    ny_span rows = {*first, *end};
    ny_code code = ny_decoder_narrow(&cursor->decoder, encoded, value, &rows, status);
    *first = rows.first;
    *end = rows.end;
    return blame_page(cursor, block, code, status);
}
