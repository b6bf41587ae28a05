/* Dates and times as people write them, before the order of day and month and the zone are known. */
#pragma once

#include "column/calendar.h"
#include "sql/text/text.h"

enum { NY_TEXT_ORDERS = NY_ORDER_YMD + 1, NY_TEXT_SECOND_MICROS = 1000000 };

typedef struct {
    int32_t days[NY_TEXT_ORDERS]; /* Since 1970, by each ny_date_order; NY_TEXT_NO_DAY where that gives no date. */
    bool needs_order;             /* Otherwise all `days` are equal. */
    bool is_iso, is_dotted, has_short_year;
    uint8_t first_part, last_part; /* Where it needs an order and has a short year. */
    bool has_time, has_offset;
    bool is_too_precise; /* `micros` is rounded. */
    int64_t micros;      /* Since midnight. */
    int32_t offset_seconds;
} ny_text_moment;

/* False unless the trimmed text is a date in at least one order. 20260131 is one only if `allow_compact`. */
bool ny_text_parse_moment(ny_slice text, bool allow_compact, ny_text_moment *out);
/* Z, UTC, +01, -0330, GMT+1:00 and the like: the whole text. */
bool ny_text_parse_offset(ny_slice text, int32_t *seconds);
