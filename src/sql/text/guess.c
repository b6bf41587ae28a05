/* Chooses a column's type from the evidence of all its rows. */
#include "sql/text/file.h"

enum {
    SCALE_MIN = 6,
    SPARE_SCALE = 3,
    SPARE_WHOLE_DIGITS = 2,
    MEASURED_SCALE_MAX = 9, /* More places than this come from printing floats, and the next file will have more yet. */
};

typedef enum { HOLDS_NOTHING, HOLDS_BOOLS, HOLDS_NUMBERS, HOLDS_MOMENTS, HOLDS_TEXT } content;

typedef struct {
    content holds;
    ny_text_extent extent;
    bool is_key, has_specials, has_negative_zero, has_exponents, has_time;
    const char *unit;
} verdict;

static void merge_extent(ny_text_extent *into, ny_text_extent other) {
    into->whole_digits = NY_MAX(into->whole_digits, other.whole_digits);
    into->scale = NY_MAX(into->scale, other.scale);
    into->exceeds_int64 |= other.exceeds_int64;
    into->exceeds_double |= other.exceeds_double;
}

static content text_because(ny_text_source source, const ny_text_sighting *value, const char *reason) {
    ny_text_notes_add(&source.file->notes, "column %s is text, because " NY_SIGHTING " %s",
                      ny_quote_text(ny_text_field_of(source.file, source.column)->column.name).text, NY_SIGHTED(*value),
                      reason);
    return HOLDS_TEXT;
}

static content judge_numbers(ny_text_source source, verdict *all) {
    const ny_text_field *field = ny_text_field_of(source.file, source.column);
    const ny_text_number_evidence *numbers = &field->evidence.numbers;
    char mark = ny_text_settle_mark(source.file, field);
    ny_text_extent extent = numbers->plain;
    merge_extent(&extent, mark == ',' && source.file->format == NY_TEXT_CSV ? numbers->by_comma : numbers->by_point);
    if (mark == ',' && source.file->format == NY_TEXT_JSON) merge_extent(&extent, numbers->by_comma);
    bool has_fractions = numbers->traits & NY_NUMBER_HAS_MARK;

    if (numbers->leading_zeros.count) return text_because(source, &numbers->leading_zeros, "has a leading zero");
    if (source.file->format == NY_TEXT_CSV && !has_fractions &&
        (numbers->bare_exponents.count == numbers->count || numbers->traits & NY_NUMBER_LIKE_CODE))
        return text_because(source, &numbers->bare_exponents, "looks like a code");
    /* Sections 1.1 and 1.10 are two rows. No writer of numbers pads only some of them. */
    if (all->is_key && numbers->trailing_zeros.count && numbers->fewest_places < numbers->most_places)
        return text_because(source, &numbers->trailing_zeros, "is a key that would lose its last zero as a number");
    if (numbers->phones.count == numbers->count)
        return text_because(source, &numbers->phones, "looks like a phone number");
    if (numbers->specials.count == numbers->count && source.file->format == NY_TEXT_CSV && all->holds == HOLDS_NOTHING)
        return text_because(source, &numbers->specials, "has no number beside it");
    if (numbers->needs_point.count && numbers->needs_comma.count)
        return text_because(source, &numbers->needs_comma, "has another decimal mark than other numbers");
    if (numbers->needs_comma.count && !numbers->has_decimal_comma && !source.file->options.decimal &&
        source.file->layout.dialect.delimiter != ';')
        return text_because(source, &numbers->needs_comma, "is a number only with --decimal ,");
    if (numbers->other_unit.count)
        return text_because(source, &numbers->other_unit, "has another unit than other numbers");
    if (numbers->unit &&
        ((numbers->unit[0] == '%' && numbers->without_unit) || (all->unit && all->unit != numbers->unit)))
        return text_because(source, &numbers->with_unit, "has another unit than other numbers");

    merge_extent(&all->extent, extent);
    all->has_specials |= numbers->specials.count > 0;
    all->has_negative_zero |= numbers->negative_zeros.count > 0;
    all->has_exponents |= (numbers->traits & NY_NUMBER_EXPONENT) != 0;
    if (numbers->unit) all->unit = numbers->unit;
    return HOLDS_NUMBERS;
}

static content judge_moments(ny_text_source source, verdict *all) {
    const ny_text_moment_evidence *moments = &ny_text_field_of(source.file, source.column)->evidence.moments;
    if (moments->too_precise.count && !source.file->options.round)
        return text_because(source, &moments->too_precise,
                            "is finer than a microsecond (--round makes it a TIMESTAMP)");
    all->has_time |= moments->with_time > 0;
    return HOLDS_MOMENTS;
}

static content judge_source(ny_text_source source, verdict *all) {
    const ny_text_evidence *evidence = &ny_text_field_of(source.file, source.column)->evidence;
    uint64_t typed = evidence->value_count - evidence->markers.count - evidence->words.count;
    if (source.file->options.all_text || evidence->string_count) return HOLDS_TEXT;
    if (evidence->words.count && typed >= evidence->words.count)
        return text_because(source, &evidence->words,
                            evidence->moments.count > typed / 2 ? "is not a date (see --null)"
                            : evidence->bool_count > typed / 2  ? "is not true or false (see --null)"
                                                                : "is not a number (see --null)");
    if (evidence->words.count) return HOLDS_TEXT;
    if (typed == 0) return HOLDS_NOTHING;
    if (typed == evidence->bool_count) return HOLDS_BOOLS;
    if (typed == evidence->numbers.count) return judge_numbers(source, all);
    return typed == evidence->moments.count ? judge_moments(source, all) : HOLDS_TEXT;
}

static ny_type number_type(const verdict *all) {
    ny_text_extent extent = all->extent;
    bool needs_real = all->has_specials || (all->has_negative_zero && extent.scale > 0);
    if (!needs_real && extent.scale == 0 && !extent.exceeds_int64) return (ny_type){.kind = NY_INT64};
    int32_t spare = NY_NUMBER_DIGITS_MAX - extent.whole_digits - extent.scale;
    bool comes_from_floats = extent.scale > (all->has_exponents ? SCALE_MIN : MEASURED_SCALE_MAX);
    if (!all->is_key && !extent.exceeds_double && (needs_real || spare < 0 || comes_from_floats))
        return (ny_type){.kind = NY_DOUBLE};
    if (all->has_specials || spare < 0) return (ny_type){.kind = NY_STRING};
    int32_t wanted = extent.scale ? NY_MAX(SCALE_MIN - extent.scale, SPARE_SCALE) : 0;
    int32_t scale = extent.scale + NY_MAX(0, NY_MIN(wanted, spare - SPARE_WHOLE_DIGITS));
    return ny_type_decimal(NY_NUMBER_DIGITS_MAX, (unsigned)scale);
}

ny_type ny_text_guess_type(const ny_text_source *sources, uint32_t count, bool is_key) {
    verdict all = {.holds = HOLDS_NOTHING, .is_key = is_key};
    for (uint32_t i = 0; i < count; i++) {
        content holds = judge_source(sources[i], &all);
        if (all.holds == HOLDS_NOTHING) all.holds = holds;
        else if (holds != HOLDS_NOTHING && holds != all.holds) all.holds = HOLDS_TEXT;
    }
    if (all.holds == HOLDS_MOMENTS) return (ny_type){.kind = all.has_time ? NY_UNIXTIME_MICROS : NY_DATE};
    if (all.holds != HOLDS_NUMBERS) return (ny_type){.kind = all.holds == HOLDS_BOOLS && !is_key ? NY_BOOL : NY_STRING};
    ny_type type = number_type(&all);
    if (type.kind == NY_STRING)
        ny_text_notes_add(&sources->file->notes,
                          "column %s is text, because no type of number holds all its values exactly",
                          ny_quote_text(ny_text_field_of(sources->file, sources->column)->column.name).text);
    return type;
}
