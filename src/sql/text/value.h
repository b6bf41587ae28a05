/* The strict conversion of one piece of text to a value of a given type. */
#pragma once

#include "column/time_zone.h"
#include "sql/text/moment.h"
#include "sql/text/number.h"

/* Everything that the text itself does not say. */
typedef struct {
    ny_type type;
    ny_int128 least, most; /* Of integers and decimals. */
    char mark;
    const char *unit; /* The one sign that numbers may carry. */
    ny_date_order order;
    const ny_time_zone *zone; /* NULL is UTC. */
    bool round;
    bool iso_only;
} ny_text_rules;
ny_text_rules ny_text_rules_for(ny_type type); /* With a decimal point, and nothing else set. */

typedef enum {
    NY_TEXT_CONVERTED,
    NY_TEXT_MALFORMED,
    NY_TEXT_TOO_PRECISE,
    NY_TEXT_OUT_OF_RANGE,
    NY_TEXT_NOT_FINITE,
    NY_TEXT_OTHER_UNIT,
    NY_TEXT_OTHER_ORDER,
    NY_TEXT_HAS_TIME,
    NY_TEXT_TIME_SKIPPED,
    NY_TEXT_TIME_REPEATED,
    NY_TEXT_TOO_LONG,
    NY_TEXT_TOO_LARGE,
} ny_text_fault;

static inline bool ny_text_holds_bytes(ny_type type) {
    return type.kind == NY_STRING || type.kind == NY_VARCHAR || type.kind == NY_BINARY;
}
static inline bool ny_text_holds_moments(ny_type type) {
    return type.kind == NY_DATE || type.kind == NY_UNIXTIME_MICROS;
}

/* Bytes of the result are those of `text`, or in `arena`. */
ny_text_fault ny_text_convert(ny_slice text, const ny_text_rules *rules, ny_arena *arena, ny_value *out);
/* Appends the value and what is wrong with it. */
void ny_text_describe_fault(ny_text_fault fault, ny_slice text, const ny_text_rules *rules, ny_buffer *out);

const char *ny_text_order_name(ny_date_order order); /* "day/month/year" */
