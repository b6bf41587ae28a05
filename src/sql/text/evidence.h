/* What the survey learns about one column: enough to guess its type, its decimal mark and its date order. */
#pragma once

#include "sql/text/block.h"
#include "sql/text/moment.h"

/* The room that numbers need. */
typedef struct {
    int32_t whole_digits, scale;
    bool exceeds_int64, exceeds_double;
} ny_text_extent;

typedef struct {
    uint64_t count;
    uint32_t traits;                          /* Of any of them. */
    ny_text_extent plain, by_point, by_comma; /* Of those without punctuation, and of the rest by each mark. */
    ny_text_sighting needs_point, needs_comma;
    ny_text_sighting either_point, either_comma; /* 1.234 and 1,234 */
    bool has_decimal_comma;
    ny_text_sighting trailing_zeros;    /* 1.10, but not 1.0 */
    int32_t fewest_places, most_places; /* Of those with a fraction; 0 until there is one. */
    ny_text_sighting leading_zeros, bare_exponents, phones, specials, negative_zeros, grouped, accounting;
    const char *unit; /* The first. */
    ny_text_sighting with_unit, other_unit;
    uint64_t without_unit; /* Zeros aside. */
} ny_text_number_evidence;

typedef struct {
    uint64_t count, with_time, without_offset;
    ny_text_sighting too_precise, short_years;
    ny_text_sighting ordered; /* Those that need an order, of which... */
    uint64_t fitting[NY_TEXT_ORDERS], dotted;
    ny_text_sighting swappable, reversible; /* ...these are other days month first, or year first. */
    uint8_t first_parts[2], last_parts[2];  /* The least and the greatest. */
} ny_text_moment_evidence;

typedef struct {
    uint64_t value_count, bool_count, bare_count;
    uint64_t string_count; /* JSON strings that spell a number or a boolean. */
    ny_text_sighting words, markers, padded, quoted_empty;
    ny_text_number_evidence numbers;
    ny_text_moment_evidence moments;
} ny_text_evidence;

void ny_text_evidence_gather(ny_text_evidence *evidence, const ny_text_block *block, uint32_t field,
                             const ny_text_options *options);

static inline bool ny_text_is_given_null(ny_slice text, const ny_text_options *options) {
    for (uint32_t i = 0; i < options->null_count; i++)
        if (ny_slice_equal(text, ny_slice_of(options->nulls[i]))) return true;
    return false;
}
