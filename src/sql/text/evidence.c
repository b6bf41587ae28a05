#include "sql/text/evidence.h"

#include <float.h>

#include "sql/text/number.h"

/* After this many words, what starts with a letter is taken for another without trying month names. */
enum { WORDS_THAT_SETTLE = 100 };

static inline void widen(ny_text_extent *extent, const ny_text_number *number) {
    int32_t whole_digits = number->digit_count ? number->digit_count + number->exponent : 0;
    extent->whole_digits = NY_MAX(extent->whole_digits, whole_digits);
    extent->scale = NY_MAX(extent->scale, -number->exponent);
    if (number->digit_count <= DBL_DIG && number->exponent < 4 && number->exponent > DBL_MIN_10_EXP) return;
    ny_int128 whole;
    if (whole_digits > 18 && (ny_text_number_scaled(number, 0, &whole) != NY_NUMBER_FITS || whole != (int64_t)whole))
        extent->exceeds_int64 = true;
    if (number->traits & NY_NUMBER_TRUNCATED) extent->whole_digits = NY_MAX(whole_digits, NY_NUMBER_DIGITS_MAX + 1);
    double real;
    if (!extent->exceeds_double) extent->exceeds_double = ny_text_number_real(number, false, &real) != NY_NUMBER_FITS;
}

static void see_oddities(ny_text_number_evidence *numbers, const ny_text_number *number, uint64_t line, ny_slice text) {
    uint32_t traits = number->traits;
    if (traits & NY_NUMBER_LEADING_ZERO) ny_text_sight(&numbers->leading_zeros, line, text);
    if (traits & NY_NUMBER_BARE_EXPONENT) ny_text_sight(&numbers->bare_exponents, line, text);
    if (traits & NY_NUMBER_LIKE_PHONE) ny_text_sight(&numbers->phones, line, text);
    if (traits & NY_NUMBER_ACCOUNTING) ny_text_sight(&numbers->accounting, line, text);
    if (traits & NY_NUMBER_GROUPED && !(traits & NY_NUMBER_EITHER_MARK)) ny_text_sight(&numbers->grouped, line, text);
    if (traits & (NY_NUMBER_NAN | NY_NUMBER_INFINITE)) ny_text_sight(&numbers->specials, line, text);
    else if (number->negative && number->digit_count == 0 && (number->exponent >= -1 || traits & NY_NUMBER_EXPONENT))
        ny_text_sight(&numbers->negative_zeros, line, text); /* -0.00 is a rounded amount, but -0.0 is a float. */
    if (!number->unit) return;
    if (!numbers->unit) numbers->unit = number->unit;
    ny_text_sight(number->unit == numbers->unit ? &numbers->with_unit : &numbers->other_unit, line, text);
}

static void see_places(ny_text_number_evidence *numbers, int32_t places, uint64_t line, ny_slice text) {
    if (places <= 0) return;
    numbers->fewest_places = numbers->fewest_places ? NY_MIN(numbers->fewest_places, places) : places;
    numbers->most_places = NY_MAX(numbers->most_places, places);
    if (places > 1 && text.data[text.size - 1] == '0') ny_text_sight(&numbers->trailing_zeros, line, text);
}

static void see_punctuated(ny_text_number_evidence *numbers, const ny_text_number *number, char mark, bool is_certain,
                           uint64_t line, ny_slice text) {
    widen(mark == '.' ? &numbers->by_point : &numbers->by_comma, number);
    bool has_mark = number->traits & NY_NUMBER_HAS_MARK;
    ny_text_number other;
    if (!is_certain && number->traits & NY_NUMBER_EITHER_MARK && ny_text_parse_number(text, ',', &other)) {
        widen(&numbers->by_comma, &other);
        ny_text_sight(has_mark ? &numbers->either_point : &numbers->either_comma, line, text);
        return;
    }
    ny_text_sight(mark == '.' ? &numbers->needs_point : &numbers->needs_comma, line, text);
    if (has_mark && !(number->traits & NY_NUMBER_EXPONENT)) see_places(numbers, -number->exponent, line, text);
    numbers->has_decimal_comma |= mark == ',' && has_mark;
}

/* `given_mark` is 0 when it is open. */
static bool see_number(ny_text_number_evidence *numbers, ny_slice text, char given_mark, uint64_t line) {
    char mark = given_mark == ',' ? ',' : '.';
    ny_text_number number;
    if (!ny_text_parse_number(text, mark, &number)) {
        mark = ',';
        if (given_mark || !ny_text_parse_number(text, mark, &number)) return false;
    }
    numbers->count++;
    numbers->traits |= number.traits;
    numbers->without_unit += !number.unit && number.digit_count;
    if (number.traits & NY_NUMBER_PUNCTUATED) see_punctuated(numbers, &number, mark, given_mark, line, text);
    else widen(&numbers->plain, &number);
    if (number.traits >= NY_NUMBER_GROUPED || number.negative || number.unit)
        see_oddities(numbers, &number, line, text);
    return true;
}

static void stretch(uint8_t range[2], uint8_t value, bool is_first) {
    range[0] = is_first ? value : NY_MIN(range[0], value);
    range[1] = NY_MAX(range[1], value);
}

static void see_order(ny_text_moment_evidence *moments, const ny_text_moment *moment, uint64_t line, ny_slice text) {
    const int32_t *days = moment->days;
    stretch(moments->first_parts, moment->first_part, moments->ordered.count == 0);
    stretch(moments->last_parts, moment->last_part, moments->ordered.count == 0);
    ny_text_sight(&moments->ordered, line, text);
    moments->dotted += moment->is_dotted;
    for (int order = NY_ORDER_DMY; order < NY_TEXT_ORDERS; order++)
        moments->fitting[order] += days[order] != NY_TEXT_NO_DAY;
    if (days[NY_ORDER_DMY] != days[NY_ORDER_MDY]) ny_text_sight(&moments->swappable, line, text);
    if (days[NY_ORDER_YMD] != days[NY_ORDER_DMY]) ny_text_sight(&moments->reversible, line, text);
}

static bool see_moment(ny_text_moment_evidence *moments, ny_slice text, uint64_t line) {
    ny_text_moment moment;
    if (!ny_text_parse_moment(text, false, &moment)) return false;
    moments->count++;
    moments->with_time += moment.has_time;
    moments->without_offset += !moment.has_offset;
    if (moment.is_too_precise) ny_text_sight(&moments->too_precise, line, text);
    if (moment.has_short_year) ny_text_sight(&moments->short_years, line, text);
    if (moment.needs_order) see_order(moments, &moment, line, text);
    return true;
}

static bool see_typed(ny_text_evidence *evidence, ny_text_cell_kind kind, ny_slice text, char mark, uint64_t line) {
    bool starts_with_letter = ny_text_is_letter(text.data[0]), truth;
    if (kind == NY_CELL_NESTED || (starts_with_letter && evidence->words.count >= WORDS_THAT_SETTLE)) return false;
    bool expects_moment = evidence->moments.count > evidence->numbers.count; /* No text is both. */
    if (expects_moment && see_moment(&evidence->moments, text, line)) return true;
    if (kind == NY_CELL_LITERAL) mark = '.';
    if (see_number(&evidence->numbers, text, mark, line)) {
        /* JSON has no other way to write NaN and infinity. */
        evidence->string_count += kind == NY_CELL_STRING && !ny_text_is_letter(text.data[text.size - 1]);
        return true;
    }
    if (starts_with_letter && ny_text_parse_bool(text, true, &truth)) {
        evidence->bool_count++;
        evidence->string_count += kind == NY_CELL_STRING;
        return true;
    }
    return !expects_moment && see_moment(&evidence->moments, text, line);
}

void ny_text_evidence_gather(ny_text_evidence *evidence, const ny_text_block *block, uint32_t field,
                             const ny_text_options *options) {
    const ny_text_cell *cells = ny_text_block_column(block, field);
    for (uint32_t row = 0; row < block->row_count; row++) {
        ny_text_cell cell = cells[row];
        ny_slice text = ny_text_cell_trimmed(cell);
        uint64_t line = block->origins[row].line;
        if (cell.kind == NY_CELL_BARE) {
            evidence->bare_count++;
            if (text.size != cell.size) ny_text_sight(&evidence->padded, line, ny_text_cell_raw(cell));
        } else if (cell.kind == NY_CELL_QUOTED && cell.size == 0) {
            ny_text_sight(&evidence->quoted_empty, line, text);
        }
        if (text.size == 0 || ny_text_is_given_null(text, options)) continue;
        evidence->value_count++;
        if (see_typed(evidence, cell.kind, text, options->decimal, line)) continue;
        bool is_marker = options->null_count == 0 && ny_text_is_marker(text);
        ny_text_sight(is_marker ? &evidence->markers : &evidence->words, line, text);
    }
}
