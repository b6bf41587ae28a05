/* The input is tried as a cursor's text, and then as its bytes under a sound checksum. */
#include "base/hash.h"
#include "client/feed_cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(ny_slice text) {
    ny_status status;
    ny_feed_cursor cursor;
    ny_buffer written = {0};
    if (ny_feed_cursor_parse(text, &cursor, &status) == NY_OK) {
        ny_feed_cursor_put(&written, &cursor);
        NY_ASSERT(ny_slice_equal(text, ny_buffer_slice(&written)));
    }
    ny_feed_cursor_free(&cursor);
    ny_buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_round_trip((ny_slice){data, size});
    ny_buffer bytes = {0}, text = {0};
    ny_put_bytes(&bytes, data, size);
    ny_put_u32(&bytes, (uint32_t)ny_hash(ny_buffer_slice(&bytes)));
    ny_put_text(&text, NY_FEED_CURSOR_PREFIX);
    for (size_t i = 0; i < bytes.size; i++) ny_put_format(&text, "%02x", bytes.data[i]);
    check_round_trip(ny_buffer_slice(&text));
    ny_buffer_free(&bytes);
    ny_buffer_free(&text);
    return 0;
}
