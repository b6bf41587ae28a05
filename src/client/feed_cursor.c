/* The text is the prefix and then, in hex: flags, the two hashes and the start; in a window its end; after a row the
 * bucket, range and key; and a checksum. */
#include "client/feed_cursor.h"

#include "base/hash.h"
#include "column/format.h"

enum { IN_SNAPSHOT = 1, IN_WINDOW = 2, HAS_ROW = 4 };
static const char digits[] = "0123456789abcdef";

void ny_feed_cursor_free(ny_feed_cursor *cursor) {
    ny_buffer_free(&cursor->range_start);
    ny_buffer_free(&cursor->key);
}

void ny_feed_cursor_put(ny_buffer *text, const ny_feed_cursor *cursor) {
    ny_buffer bytes = {0};
    ny_put_u8(&bytes, (cursor->in_snapshot ? IN_SNAPSHOT : 0) | (cursor->end ? IN_WINDOW : 0) |
                          (cursor->has_row ? HAS_ROW : 0));
    ny_put_u32(&bytes, cursor->table_hash);
    ny_put_u32(&bytes, cursor->columns_hash);
    ny_put_u64(&bytes, cursor->start);
    if (cursor->end) ny_put_u64(&bytes, cursor->end);
    if (cursor->has_row) {
        ny_put_u32(&bytes, cursor->bucket);
        ny_put_sized(&bytes, ny_buffer_slice(&cursor->range_start));
        ny_put_sized(&bytes, ny_buffer_slice(&cursor->key));
    }
    ny_put_u32(&bytes, (uint32_t)ny_hash(ny_buffer_slice(&bytes)));
    ny_put_text(text, NY_FEED_CURSOR_PREFIX);
    for (size_t i = 0; i < bytes.size; i++) {
        ny_put_u8(text, (uint8_t)digits[bytes.data[i] >> 4]);
        ny_put_u8(text, (uint8_t)digits[bytes.data[i] & 15]);
    }
    ny_buffer_free(&bytes);
}

static const char *find_digit(uint8_t letter) {
    return letter ? strchr(digits, letter) : NULL;
}

static bool read_hex(ny_slice text, ny_buffer *bytes) {
    size_t at = strlen(NY_FEED_CURSOR_PREFIX);
    if (text.size < at || memcmp(text.data, NY_FEED_CURSOR_PREFIX, at) != 0) return false;
    for (; at + 1 < text.size; at += 2) {
        const char *high = find_digit(text.data[at]), *low = find_digit(text.data[at + 1]);
        if (!high || !low) return false;
        ny_put_u8(bytes, (uint8_t)((high - digits) << 4 | (low - digits)));
    }
    return at == text.size;
}

static void read_into(ny_reader *reader, ny_buffer *out) {
    ny_slice bytes = ny_read_sized(reader);
    ny_put_bytes(out, bytes.data, bytes.size);
}

static bool decode(ny_slice bytes, ny_feed_cursor *out) {
    ny_reader reader = {.rest = bytes};
    uint8_t flags = ny_read_u8(&reader);
    out->in_snapshot = flags & IN_SNAPSHOT;
    out->has_row = flags & HAS_ROW;
    out->table_hash = ny_read_u32(&reader);
    out->columns_hash = ny_read_u32(&reader);
    out->start = ny_read_u64(&reader);
    if (flags & IN_WINDOW) out->end = ny_read_u64(&reader);
    if (out->has_row) {
        out->bucket = ny_read_u32(&reader);
        read_into(&reader, &out->range_start);
        read_into(&reader, &out->key);
    }
    uint32_t expected = (uint32_t)ny_hash((ny_slice){bytes.data, bytes.size - reader.rest.size});
    if (ny_read_u32(&reader) != expected || reader.failed || reader.rest.size > 0) return false;
    if (flags > (IN_SNAPSHOT | IN_WINDOW | HAS_ROW) || NY_MAX(out->start, out->end) > NY_TIMESTAMP_MAX) return false;
    return flags & IN_WINDOW ? !out->in_snapshot && out->start < out->end : out->in_snapshot || !out->has_row;
}

ny_code ny_feed_cursor_parse(ny_slice text, ny_feed_cursor *out, ny_status *status) {
    *out = (ny_feed_cursor){0};
    ny_buffer bytes = {0};
    bool is_sound = read_hex(text, &bytes) && decode(ny_buffer_slice(&bytes), out);
    ny_buffer_free(&bytes);
    return is_sound ? NY_OK : ny_fail(status, NY_INVALID_ARGUMENT, "%s is not a whole cursor", ny_quote(text).text);
}

void ny_feed_cursor_set_tablet(ny_feed_cursor *cursor, const ny_partitioning *partitioning, uint32_t tablet) {
    uint32_t low = 0, high = partitioning->range_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(partitioning->ranges[middle].first_tablet <= tablet ? &low : &high) = middle;
    }
    const ny_range *range = &partitioning->ranges[low];
    cursor->range_start.size = 0;
    ny_put_bytes(&cursor->range_start, range->start.data, range->start.size);
    cursor->bucket = tablet - range->first_tablet;
}

uint32_t ny_feed_cursor_find_tablet(const ny_feed_cursor *cursor, const ny_partitioning *partitioning, bool *is_same) {
    *is_same = false;
    if (!cursor->has_row) return 0;
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        const ny_range *range = &partitioning->ranges[i];
        int order = ny_slice_compare(range->start, ny_buffer_slice(&cursor->range_start));
        *is_same = order == 0 && cursor->bucket < ny_hash_schema_tablet_count(range->hash);
        if (*is_same) return range->first_tablet + cursor->bucket;
        if (order > 0) return range->first_tablet;
    }
    return partitioning->tablet_count;
}
