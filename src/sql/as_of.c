#include "sql/as_of.h"

#include "sql/text/iso.h"

ny_timestamp ny_as_of_micros(int64_t micros) {
    return NY_MAX(ny_timestamp_from_micros(micros), 1);
}

ny_code ny_as_of_parse(const char *text, ny_timestamp *snapshot, ny_status *status) {
    ny_arena arena = {0};
    ny_value time;
    ny_code code = ny_text_parse_iso(ny_slice_of(text), (ny_type){.kind = NY_UNIXTIME_MICROS}, &arena, &time, status);
    ny_arena_free(&arena);
    if (code != NY_OK)
        return ny_fail(status, NY_INVALID_ARGUMENT, "'%s' is not a time such as 2026-01-31T12:30:00.123456Z", text);
    *snapshot = ny_as_of_micros((int64_t)time.integer);
    return NY_OK;
}

ny_code ny_position_parse(const char *text, ny_timestamp *position, ny_status *status) {
    enum { DIGITS_MIN = 18 }; /* Since 1970-10; a shorter number is more likely a time in some other unit. */
    size_t digit_count = strspn(text, "0123456789");
    if (text[digit_count] == 0 && (digit_count >= DIGITS_MIN || strcmp(text, "0") == 0)) {
        *position = strtoull(text, NULL, 10);
        if (*position <= NY_TIMESTAMP_MAX) return NY_OK;
    }
    return ny_as_of_parse(text, position, status);
}
