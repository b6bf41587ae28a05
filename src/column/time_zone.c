#include "column/time_zone.h"

#include <stdio.h>

#include "base/ascii.h"
#include "column/calendar.h"

enum { ZONE_FILE_BYTES_MAX = 64 << 10 };

typedef struct {
    int64_t at_seconds;
    int32_t offset_seconds;
} clock_change;

struct ny_time_zone {
    int32_t first_offset_seconds;
    NY_ARRAY(clock_change) changes; /* Ascending. */
};

/* "The `week`th `weekday` of `month`, at `seconds` by the clock", where week 5 is the last. */
typedef struct {
    int32_t month, week, weekday, seconds;
} yearly_rule;

typedef struct {
    uint32_t utc_flags, standard_flags, leaps, changes, kinds, name_bytes;
} zone_counts;

static uint32_t read_u32be(ny_reader *reader) {
    return __builtin_bswap32(ny_read_u32(reader));
}

static zone_counts read_header(ny_reader *reader) {
    if (!ny_text_starts_with(ny_read_bytes(reader, 20), "TZif")) reader->failed = true;
    uint32_t counts[6];
    for (size_t i = 0; i < NY_COUNT(counts); i++) counts[i] = read_u32be(reader);
    return (zone_counts){counts[0], counts[1], counts[2], counts[3], counts[4], counts[5]};
}

static size_t trailer_bytes(zone_counts counts, size_t time_bytes) {
    return counts.name_bytes + counts.leaps * (time_bytes + 4) + counts.standard_flags + counts.utc_flags;
}

static int32_t kind_offset(ny_slice kinds, size_t kind, ny_reader *file) {
    ny_reader reader = {.rest = kinds};
    ny_read_bytes(&reader, kind * 6);
    int32_t offset = (int32_t)read_u32be(&reader);
    if (reader.failed || offset <= -NY_TEXT_DAY_SECONDS || offset >= NY_TEXT_DAY_SECONDS) file->failed = true;
    return offset;
}

static int32_t take_number(ny_slice *text) {
    int32_t value = 0;
    for (int size = 0; size < 3 && text->size && ny_text_is_digit(text->data[0]); size++) {
        value = value * 10 + (text->data[0] - '0');
        *text = ny_text_after(*text, 1);
    }
    return value;
}

static int32_t take_duration(ny_slice *text) {
    bool negative = ny_text_take(text, "-");
    ny_text_take(text, "+");
    int32_t seconds = take_number(text) * 3600;
    if (ny_text_take(text, ":")) seconds += take_number(text) * 60;
    if (ny_text_take(text, ":")) seconds += take_number(text);
    return negative ? -seconds : seconds;
}

static void skip_abbreviation(ny_slice *text) {
    bool is_bracketed = ny_text_take(text, "<");
    while (text->size && (is_bracketed ? text->data[0] != '>' : ny_text_is_letter(text->data[0])))
        *text = ny_text_after(*text, 1);
    ny_text_take(text, ">");
}

static bool take_rule(ny_slice *text, yearly_rule *rule) {
    if (!ny_text_take(text, ",M")) return false;
    rule->month = take_number(text);
    rule->week = ny_text_take(text, ".") ? take_number(text) : 0;
    rule->weekday = ny_text_take(text, ".") ? take_number(text) : 7;
    rule->seconds = ny_text_take(text, "/") ? take_duration(text) : 7200;
    return rule->month >= 1 && rule->month <= 12 && rule->week >= 1 && rule->week <= 5 && rule->weekday < 7;
}

static int64_t rule_wall_seconds(yearly_rule rule, int32_t year) {
    int32_t first_weekday = (ny_text_days(year, rule.month, 1) % 7 + 11) % 7; /* 1970 began on a Thursday. */
    int32_t day = 1 + (rule.weekday - first_weekday + 7) % 7 + 7 * (rule.week - 1);
    if (ny_text_days(year, rule.month, day) == NY_TEXT_NO_DAY) day -= 7;
    return (int64_t)ny_text_days(year, rule.month, day) * NY_TEXT_DAY_SECONDS + rule.seconds;
}

static void add_change(ny_time_zone *zone, clock_change change) {
    if (zone->changes.count == 0 || change.at_seconds > zone->changes.items[zone->changes.count - 1].at_seconds)
        NY_PUSH(zone->changes, change);
}

/* The file ends with a rule like CET-1CEST,M3.5.0,M10.5.0/3 for the years after its list. */
static bool add_yearly_changes(ny_time_zone *zone, ny_slice text) {
    ny_text_take(&text, "\n");
    skip_abbreviation(&text);
    int32_t winter = -take_duration(&text);
    if (!ny_text_contains(text, ',')) return true;
    skip_abbreviation(&text);
    int32_t summer = ny_text_starts_with(text, ",") ? winter + 3600 : -take_duration(&text);
    yearly_rule start, end;
    if (!take_rule(&text, &start) || !take_rule(&text, &end)) return false;
    for (int32_t year = 1970; year <= 9999; year++) {
        clock_change forward = {rule_wall_seconds(start, year) - winter, summer};
        clock_change back = {rule_wall_seconds(end, year) - summer, winter};
        add_change(zone, forward.at_seconds < back.at_seconds ? forward : back);
        add_change(zone, forward.at_seconds < back.at_seconds ? back : forward);
    }
    return true;
}

ny_time_zone *ny_time_zone_decode(ny_slice file) {
    ny_reader reader = {.rest = file};
    zone_counts counts = read_header(&reader); /* The first part has 32-bit times; the second repeats it with 64. */
    ny_read_bytes(&reader, (size_t)counts.changes * 5 + (size_t)counts.kinds * 6 + trailer_bytes(counts, 4));
    counts = read_header(&reader);
    ny_reader times = {.rest = ny_read_bytes(&reader, (size_t)counts.changes * 8)};
    ny_slice change_kinds = ny_read_bytes(&reader, counts.changes);
    ny_slice kinds = ny_read_bytes(&reader, (size_t)counts.kinds * 6);
    ny_read_bytes(&reader, trailer_bytes(counts, 8));

    ny_time_zone *zone = NY_NEW(ny_time_zone);
    zone->first_offset_seconds = kind_offset(kinds, 0, &reader);
    for (size_t i = 0; i < change_kinds.size && !reader.failed; i++) {
        int64_t at_seconds = (int64_t)__builtin_bswap64(ny_read_u64(&times));
        add_change(zone, (clock_change){at_seconds, kind_offset(kinds, change_kinds.data[i], &reader)});
    }
    if (!reader.failed && counts.leaps == 0 && add_yearly_changes(zone, reader.rest)) return zone;
    ny_time_zone_free(zone);
    return NULL;
}

ny_time_zone *ny_time_zone_load(const char *name) {
    if (strchr(name, '.') || strstr(name, "localtime")) return NULL; /* That one is the host's zone. */
    char *path = ny_format("/usr/share/zoneinfo/%s", name);
    FILE *file = fopen(path, "rbe");
    free(path);
    if (!file) return NULL;
    uint8_t *bytes = ny_alloc(ZONE_FILE_BYTES_MAX);
    ny_time_zone *zone = ny_time_zone_decode((ny_slice){bytes, fread(bytes, 1, ZONE_FILE_BYTES_MAX, file)});
    free(bytes);
    (void)fclose(file);
    return zone;
}

ny_time_zone *ny_time_zone_fixed(int32_t offset_seconds) {
    ny_time_zone *zone = NY_NEW(ny_time_zone);
    zone->first_offset_seconds = offset_seconds;
    return zone;
}

void ny_time_zone_free(ny_time_zone *zone) {
    if (zone) free(zone->changes.items);
    free(zone);
}

static int32_t offset_at(const ny_time_zone *zone, int64_t utc_seconds) {
    size_t low = 0, high = zone->changes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (zone->changes.items[middle].at_seconds <= utc_seconds) low = middle + 1;
        else high = middle;
    }
    return low ? zone->changes.items[low - 1].offset_seconds : zone->first_offset_seconds;
}

int ny_time_zone_resolve(const ny_time_zone *zone, int64_t wall_seconds, int32_t *offset_seconds) {
    int32_t before = offset_at(zone, wall_seconds - NY_TEXT_DAY_SECONDS);
    int32_t after = offset_at(zone, wall_seconds + NY_TEXT_DAY_SECONDS);
    *offset_seconds = before;
    if (before == after) return 1;
    bool before_fits = offset_at(zone, wall_seconds - before) == before;
    bool after_fits = offset_at(zone, wall_seconds - after) == after;
    if (after_fits) *offset_seconds = after;
    return before_fits + after_fits;
}
