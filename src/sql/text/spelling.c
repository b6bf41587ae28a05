/* Settles how a column spells its numbers and dates, and binds it to a type. */
#include "sql/text/file.h"

enum { NEEDS_POINT = 1, NEEDS_COMMA = 2 };

static unsigned needed_marks(const ny_text_evidence *evidence) {
    return (evidence->numbers.needs_point.count ? NEEDS_POINT : 0U) |
           (evidence->numbers.needs_comma.count ? NEEDS_COMMA : 0U);
}

/* Only columns of nothing but numbers speak for the file. */
static unsigned marks_of_file(const ny_text_file *file) {
    unsigned marks = 0;
    for (size_t i = 0; i < file->fields.count; i++) {
        const ny_text_evidence *evidence = &file->fields.items[i].evidence;
        unsigned own = needed_marks(evidence);
        if (!evidence->numbers.has_decimal_comma) own &= NEEDS_POINT; /* 192.168.100.200 */
        if (evidence->words.count == 0 && evidence->numbers.leading_zeros.count == 0) marks |= own;
    }
    return marks;
}

char ny_text_settle_mark(const ny_text_file *file, const ny_text_field *field) {
    const ny_text_number_evidence *numbers = &field->evidence.numbers;
    bool is_json = file->format == NY_TEXT_JSON;
    if (file->options.decimal) return file->options.decimal;
    unsigned own = needed_marks(&field->evidence);
    if (own == NEEDS_POINT) return '.';
    if (own == NEEDS_COMMA) return ',';
    if (own) return '\0';
    if (numbers->either_point.count + numbers->either_comma.count == 0) return '.';
    unsigned others = marks_of_file(file);
    uint8_t delimiter = file->layout.dialect.delimiter;
    if (others == NEEDS_POINT) return '.';
    /* Where commas divide the cells a bare 1.234 has a decimal point, and where semicolons do it may not. Spreadsheets
     * write "1,234" for either meaning. */
    if (others == NEEDS_COMMA && !is_json && (delimiter != ',' || numbers->either_point.count == 0)) return ',';
    if (others == 0 && delimiter != ';' && numbers->either_comma.count == 0) return '.';
    return '\0';
}

static bool all_fit(const ny_text_moment_evidence *moments, ny_date_order order) {
    return moments->fitting[order] == moments->ordered.count;
}

/* The orders that the column leaves open, as bits. */
static unsigned open_orders(const ny_text_moment_evidence *moments) {
    bool day_first = all_fit(moments, NY_ORDER_DMY), month_first = all_fit(moments, NY_ORDER_MDY);
    bool year_first = all_fit(moments, NY_ORDER_YMD);
    /* No custom puts the month first with points, and a year that varies more than a day is no year. */
    if (day_first &&
        (moments->swappable.count == 0 || (moments->dotted == moments->ordered.count && !moments->short_years.count)))
        month_first = false;
    bool last_varies_more =
        moments->last_parts[1] - moments->last_parts[0] > moments->first_parts[1] - moments->first_parts[0];
    if ((day_first || month_first) && (!last_varies_more || moments->reversible.count == 0)) year_first = false;
    return (unsigned)day_first << NY_ORDER_DMY | (unsigned)month_first << NY_ORDER_MDY |
           (unsigned)year_first << NY_ORDER_YMD;
}

static ny_date_order only_order(unsigned orders) {
    return __builtin_popcount(orders) == 1 ? (ny_date_order)__builtin_ctz(orders) : NY_ORDER_GUESS;
}

ny_date_order ny_text_settle_order(const ny_text_file *file, const ny_text_field *field) {
    if (file->options.date_order) return file->options.date_order;
    if (field->evidence.moments.ordered.count == 0) return NY_ORDER_DMY; /* Any will do. */
    unsigned own = open_orders(&field->evidence.moments), others = 0;
    if (only_order(own)) return only_order(own);
    for (size_t i = 0; i < file->fields.count; i++) {
        const ny_text_evidence *evidence = &file->fields.items[i].evidence;
        if (evidence->moments.swappable.count == 0 || evidence->moments.count < evidence->words.count) continue;
        ny_date_order order = only_order(open_orders(&evidence->moments));
        if (order) others |= 1U << order;
    }
    return only_order(others) ? only_order(others & own) : NY_ORDER_GUESS;
}

/* "column 'price': <verb> 3 values like '1,5' on line 2 <rest>" */
static void note_values(ny_text_file *file, const ny_text_field *field, const char *verb,
                        const ny_text_sighting *values, const char *rest) {
    if (values->count == 0) return;
    ny_label name = ny_quote_text(field->column.name);
    if (values->count == 1)
        ny_text_notes_add(&file->notes, "column %s: %s " NY_SIGHTING " %s", name.text, verb, NY_SIGHTED(*values), rest);
    else
        ny_text_notes_add(&file->notes, "column %s: %s %" PRIu64 " values like " NY_SIGHTING " %s", name.text, verb,
                          values->count, NY_SIGHTED(*values), rest);
}

static ny_code refuse_mark(const ny_text_number_evidence *numbers, ny_status *status) {
    if (numbers->needs_point.count)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       NY_SIGHTING " needs a decimal point, but " NY_SIGHTING
                                   " a decimal comma; pass --decimal . or --decimal ,",
                       NY_SIGHTED(numbers->needs_point), NY_SIGHTED(numbers->needs_comma));
    const ny_text_sighting *value = numbers->either_point.count ? &numbers->either_point : &numbers->either_comma;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   NY_SIGHTING
                   " is ambiguous: its mark may set off decimals or thousands; pass --decimal . or --decimal ,",
                   NY_SIGHTED(*value));
}

static ny_code bind_numbers(ny_text_file *file, ny_text_field *field, ny_status *status) {
    const ny_text_number_evidence *numbers = &field->evidence.numbers;
    char mark = field->rules.mark = ny_text_settle_mark(file, field);
    if (!mark) return refuse_mark(numbers, status);
    /* Beside 45%, a bare number could be 0.45 or 45. */
    if (numbers->unit && (numbers->unit[0] != '%' || numbers->without_unit == 0)) {
        field->rules.unit = numbers->unit;
        note_values(file, field, "read", &numbers->with_unit, "without the sign");
    }
    if (mark == ',' && !file->options.decimal) {
        if (numbers->has_decimal_comma) note_values(file, field, "read", &numbers->needs_comma, "with a decimal comma");
        else note_values(file, field, "read", &numbers->either_comma, "with a decimal comma (see --decimal)");
    } else if (file->format == NY_TEXT_CSV && file->layout.dialect.delimiter == ';' &&
               numbers->needs_point.count == 0) {
        note_values(file, field, "read", &numbers->either_point, "with a decimal point (see --decimal)");
    }
    const ny_text_sighting *either = mark == '.' ? &numbers->either_comma : &numbers->either_point;
    note_values(file, field, "read", numbers->grouped.count ? &numbers->grouped : either,
                "as grouped in thousands (see --decimal)");
    note_values(file, field, "read", &numbers->accounting, "as negative");
    note_values(file, field, "read", &numbers->leading_zeros, "without the leading zeros");
    return NY_OK;
}

static ny_code bind_moments(ny_text_file *file, ny_text_field *field, ny_status *status) {
    const ny_text_moment_evidence *moments = &field->evidence.moments;
    field->rules.zone = file->zone;
    field->rules.order = ny_text_settle_order(file, field);
    if (!field->rules.order) {
        bool is_mixed = open_orders(moments) == 0;
        const ny_text_sighting *value = moments->swappable.count ? &moments->swappable : &moments->reversible;
        return ny_fail(status, NY_INVALID_ARGUMENT, NY_SIGHTING " is ambiguous: %s; pass --date-order dmy, mdy or ymd",
                       NY_SIGHTED(*value),
                       is_mixed ? "the column's dates are in different orders"
                                : "nothing shows the order of day, month and year");
    }
    if (!file->options.date_order && moments->ordered.count) {
        char *rest = ny_format("as %s (see --date-order)", ny_text_order_name(field->rules.order));
        note_values(file, field, "read", &moments->ordered, rest);
        free(rest);
    }
    note_values(file, field, "placed", &moments->short_years, "in the years 1969 to 2068");
    if (field->rules.type.kind == NY_UNIXTIME_MICROS && moments->without_offset && !file->zone)
        ny_text_notes_add(&file->notes, "column %s: read times without an offset as UTC (see --timezone)",
                          ny_quote_text(field->column.name).text);
    return NY_OK;
}

static void note_text(ny_text_file *file, const ny_text_field *field) {
    const ny_text_evidence *evidence = &field->evidence;
    if (!ny_text_keeps_spaces(&file->options))
        note_values(file, field, "trimmed", &evidence->padded, "(--keep-spaces keeps the spaces)");
    if (field->never_null || file->options.all_text) return;
    note_values(file, field, "kept", &evidence->markers, "as text (--null makes such a value NULL)");
    if (file->quotes_everything)
        note_values(file, field, "read", &evidence->quoted_empty, "as NULL, since the file quotes every cell");
}

ny_code ny_text_bind(ny_text_file *file, uint32_t column, ny_type type, bool never_null, ny_status *status) {
    ny_text_field *field = ny_text_field_of(file, column);
    field->rules = ny_text_rules_for(type);
    field->rules.round = file->options.round;
    field->never_null = never_null;
    ny_code code = NY_OK;
    if (ny_text_holds_bytes(type)) note_text(file, field);
    else if (ny_text_holds_moments(type)) code = bind_moments(file, field, status);
    else if (type.kind != NY_BOOL) code = bind_numbers(file, field, status);
    field->is_bound = code == NY_OK;
    if (code != NY_OK) ny_status_prefix(status, "column %s", ny_quote_text(field->column.name).text);
    else if (!ny_text_holds_bytes(type) && !never_null)
        note_values(file, field, "read", &field->evidence.markers, "as NULL");
    return code;
}
