#include "sql/text/value.h"

#include "column/schema.h"
#include "sql/text/iso.h"
#include "sql/text/words.h"

static bool is_real(ny_type type) {
    return type.kind == NY_FLOAT || type.kind == NY_DOUBLE;
}

ny_text_rules ny_text_rules_for(ny_type type) {
    ny_text_rules rules = {.type = type, .mark = '.'};
    ny_physical physical = ny_type_physical(type);
    if (ny_type_is_decimal(type)) {
        rules.most = (ny_int128)ny_text_power_of_ten(type.precision) - 1;
        rules.least = -rules.most;
    } else if (physical <= NY_I64) {
        rules.least = -((ny_int128)1 << (8 * ny_physical_width(physical) - 1));
        rules.most = -rules.least - 1;
    }
    return rules;
}

static ny_text_fault convert_number(ny_slice text, const ny_text_rules *rules, ny_value *out) {
    ny_text_number number;
    if (!ny_text_parse_number(text, rules->mark, &number)) return NY_TEXT_MALFORMED;
    if (rules->iso_only && (number.unit || number.traits & (NY_NUMBER_GROUPED | NY_NUMBER_ACCOUNTING)))
        return NY_TEXT_MALFORMED;
    if (number.unit && number.unit != rules->unit) return NY_TEXT_OTHER_UNIT;
    ny_number_fit fit;
    if (is_real(rules->type)) {
        double real;
        fit = ny_text_number_real(&number, rules->type.kind == NY_FLOAT, &real);
        if (rules->type.kind == NY_FLOAT) out->f32 = (float)real;
        else out->f64 = real;
    } else {
        fit = ny_text_number_scaled(&number, rules->type.scale, &out->integer);
        if (out->integer < rules->least || out->integer > rules->most) fit = NY_NUMBER_OUT_OF_RANGE;
    }
    if (fit == NY_NUMBER_FITS || (fit == NY_NUMBER_TOO_PRECISE && rules->round)) return NY_TEXT_CONVERTED;
    if (fit == NY_NUMBER_TOO_PRECISE) return NY_TEXT_TOO_PRECISE;
    return fit == NY_NUMBER_NOT_FINITE ? NY_TEXT_NOT_FINITE : NY_TEXT_OUT_OF_RANGE;
}

static ny_text_fault convert_moment(ny_slice text, const ny_text_rules *rules, ny_value *out) {
    ny_text_moment moment;
    if (!ny_text_parse_moment(text, rules->type.kind == NY_DATE, &moment) || (rules->iso_only && !moment.is_iso))
        return NY_TEXT_MALFORMED;
    int64_t days = moment.days[rules->order];
    if (days == NY_TEXT_NO_DAY) return NY_TEXT_OTHER_ORDER;
    if (rules->type.kind == NY_DATE) {
        out->integer = days;
        return moment.micros || moment.offset_seconds || moment.is_too_precise ? NY_TEXT_HAS_TIME : NY_TEXT_CONVERTED;
    }
    if (moment.is_too_precise && !rules->round) return NY_TEXT_TOO_PRECISE;
    int64_t midnight = days * NY_TEXT_DAY_SECONDS;
    if (!moment.has_offset && rules->zone) {
        int64_t wall_seconds = midnight + moment.micros / NY_TEXT_SECOND_MICROS;
        int times = ny_time_zone_resolve(rules->zone, wall_seconds, &moment.offset_seconds);
        if (times != 1) return times ? NY_TEXT_TIME_REPEATED : NY_TEXT_TIME_SKIPPED;
    }
    out->integer = (midnight - moment.offset_seconds) * NY_TEXT_SECOND_MICROS + moment.micros;
    return NY_TEXT_CONVERTED;
}

/* A backslash that does not begin \xHH stands for itself. */
static ny_slice unescape_binary(ny_slice text, ny_arena *arena) {
    if (!ny_text_contains(text, '\\')) return text;
    uint8_t *bytes = ny_arena_alloc(arena, text.size);
    size_t size = 0;
    while (text.size) {
        bool may_escape = text.size >= 4 && ny_text_starts_with(text, "\\x");
        int high = may_escape ? ny_text_hex_digit(text.data[2]) : -1;
        int low = high >= 0 ? ny_text_hex_digit(text.data[3]) : -1;
        bytes[size++] = low >= 0 ? (uint8_t)(high * 16 + low) : text.data[0];
        text = ny_text_after(text, low >= 0 ? 4 : 1);
    }
    return (ny_slice){bytes, size};
}

static ny_text_fault convert_bytes(ny_slice text, ny_type type, ny_arena *arena, ny_value *out) {
    out->bytes = type.kind == NY_BINARY ? unescape_binary(text, arena) : text;
    if (out->bytes.size > NY_CELL_BYTES_MAX) return NY_TEXT_TOO_LARGE;
    if (type.kind != NY_VARCHAR || text.size <= type.length) return NY_TEXT_CONVERTED;
    return ny_utf8_count(text) > type.length ? NY_TEXT_TOO_LONG : NY_TEXT_CONVERTED;
}

ny_text_fault ny_text_convert(ny_slice text, const ny_text_rules *rules, ny_arena *arena, ny_value *out) {
    *out = (ny_value){0};
    if (ny_text_holds_bytes(rules->type)) return convert_bytes(text, rules->type, arena, out);
    if (ny_text_holds_moments(rules->type)) return convert_moment(text, rules, out);
    if (rules->type.kind != NY_BOOL) return convert_number(text, rules, out);
    bool truth;
    if (!ny_text_parse_bool(text, rules->iso_only, &truth)) return NY_TEXT_MALFORMED;
    out->integer = truth;
    return NY_TEXT_CONVERTED;
}

const char *ny_text_order_name(ny_date_order order) {
    return order == NY_ORDER_DMY ? "day/month/year" : order == NY_ORDER_MDY ? "month/day/year" : "year/month/day";
}

static void describe_malformed(ny_slice text, const ny_text_rules *rules, ny_buffer *out) {
    ny_text_number number;
    ny_type_kind kind = rules->type.kind;
    if (kind == NY_BOOL) {
        ny_put_text(out, "is not true or false");
    } else if (ny_text_holds_moments(rules->type)) {
        ny_put_text(out, kind == NY_DATE ? "is not a date like 2026-01-31" : "is not a time like 2026-01-31T12:30:00Z");
    } else if (!rules->iso_only && ny_text_parse_number(text, rules->mark == '.' ? ',' : '.', &number)) {
        ny_put_format(out, "is not a number with the decimal mark '%c' (see --decimal)", rules->mark);
        return;
    } else {
        ny_put_text(out, "is not a number");
    }
    if (!rules->iso_only) ny_put_text(out, "; if it means a missing value, pass it to --null");
}

static void describe_excess(const ny_text_rules *rules, ny_buffer *out) {
    ny_type type = rules->type;
    if (type.kind == NY_UNIXTIME_MICROS) ny_put_text(out, "is finer than a microsecond");
    else if (is_real(type)) ny_put_format(out, "has more digits than a %s holds", ny_type_name(type).text);
    else if (type.scale == 0) ny_put_text(out, "is not a whole number");
    else ny_put_format(out, "has more than %u decimal place%s", type.scale, ny_text_plural(type.scale));
    if (!rules->iso_only) ny_put_text(out, "; pass --round to round it");
}

void ny_text_describe_fault(ny_text_fault fault, ny_slice text, const ny_text_rules *rules, ny_buffer *out) {
    ny_put_format(out, "%s ", ny_quote(text).text);
    switch (fault) {
    case NY_TEXT_CONVERTED:
    case NY_TEXT_MALFORMED: describe_malformed(text, rules, out); break;
    case NY_TEXT_TOO_PRECISE: describe_excess(rules, out); break;
    case NY_TEXT_OUT_OF_RANGE: ny_put_format(out, "is out of range for %s", ny_type_name(rules->type).text); break;
    case NY_TEXT_NOT_FINITE:
        ny_put_text(out, "fits only a FLOAT or DOUBLE column");
        if (!rules->iso_only) ny_put_text(out, "; if it means a missing value, pass it to --null");
        break;
    case NY_TEXT_OTHER_UNIT: ny_put_text(out, "is in another unit than other numbers of its column"); break;
    case NY_TEXT_OTHER_ORDER:
        ny_put_format(out, "is not a date in the order %s (see --date-order)", ny_text_order_name(rules->order));
        break;
    case NY_TEXT_HAS_TIME: ny_put_text(out, "has a time of day or an offset, which a DATE would lose"); break;
    case NY_TEXT_TIME_SKIPPED:
        ny_put_text(out, "never happened in the zone of --timezone, whose clocks went forward; write its offset");
        break;
    case NY_TEXT_TIME_REPEATED:
        ny_put_text(out, "is ambiguous: it happened twice in the zone of --timezone; write its offset");
        break;
    case NY_TEXT_TOO_LONG: ny_put_format(out, "is too long for VARCHAR(%u)", rules->type.length); break;
    case NY_TEXT_TOO_LARGE:
        ny_put_format(out, "is larger than the limit of %d bytes in a cell", NY_CELL_BYTES_MAX);
        break;
    }
}

ny_code ny_text_parse_iso(ny_slice text, ny_type type, ny_arena *arena, ny_value *out, ny_status *status) {
    ny_text_rules rules = ny_text_rules_for(type);
    rules.iso_only = true;
    if (type.kind != NY_BINARY && !ny_utf8_is_valid(text))
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s is not valid UTF-8", ny_quote(text).text);
    if (!ny_text_holds_bytes(type)) text = ny_text_trim(text);
    ny_text_fault fault = ny_text_convert(text, &rules, arena, out);
    if (fault == NY_TEXT_CONVERTED) {
        *out = ny_value_copy(ny_type_physical(type), *out, arena);
        return NY_OK;
    }
    ny_buffer message = {0};
    ny_text_describe_fault(fault, text, &rules, &message);
    ny_status_set(status, NY_INVALID_ARGUMENT, "%s", ny_buffer_text(&message));
    ny_buffer_free(&message);
    return NY_INVALID_ARGUMENT;
}
