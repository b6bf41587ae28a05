#include "auth/ranger/schedule.h"

#include <time.h>

#include "base/ascii.h"
#include "column/calendar.h"

enum { MINUTE, HOUR, DAY_OF_MONTH, DAY_OF_WEEK, MONTH, YEAR, FIELDS };
enum { DAY_MINUTES = 24 * 60, INTERVAL_DAYS_MAX = 3660 };

static const struct {
    const char *key;
    int32_t least, most;
} fields[FIELDS] = {{"minute", 0, 59},   {"hour", 0, 23},  {"dayOfMonth", 1, 31},
                    {"dayOfWeek", 1, 7}, {"month", 1, 12}, {"year", 2017, 2100}};

/* As in cron: it starts whenever the fields fit, where either kind of day will do. Sunday is 1. */
typedef struct {
    ny_uint128 values[FIELDS]; /* A bit for each, from the least. */
    int64_t interval_seconds;  /* 0 is always. */
} recurrence;

struct ny_schedule {
    int64_t start_ms, end_ms; /* Both inclusive. */
    const recurrence *recurrences;
    size_t recurrence_count;
};

/* -1 if there is none. */
static int32_t take_number(ny_slice *text) {
    int32_t value = 0, size = 0;
    for (; size < 4 && text->size && ny_text_is_digit(text->data[0]); size++) {
        value = value * 10 + (text->data[0] - '0');
        *text = ny_text_after(*text, 1);
    }
    return size ? value : -1;
}

/* Java's names: those of tzdata, and the like of GMT+5:30. */
static ny_time_zone *load_zone(const char *name) {
    ny_slice text = ny_slice_of(name);
    if (text.size == 0) return ny_time_zone_fixed(0);
    int32_t sign = ny_text_take(&text, "GMT+") ? 1 : ny_text_take(&text, "GMT-") ? -1 : 0;
    if (sign == 0) return ny_time_zone_load(name);
    bool is_compact = text.size > 2 && !ny_text_contains(text, ':');
    int32_t number = take_number(&text);
    int32_t hours = is_compact ? number / 100 : number;
    int32_t minutes = is_compact ? number % 100 : ny_text_take(&text, ":") ? take_number(&text) : 0;
    if (text.size || hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return NULL;
    return ny_time_zone_fixed(sign * (hours * 3600 + minutes * 60));
}

static const ny_time_zone *find_zone(ny_json_reader *reader, const char *name, ny_zone_memo *memo) {
    if (memo->name && strcmp(memo->name, name) == 0) return memo->zone;
    ny_time_zone_free(memo->zone);
    *memo = (ny_zone_memo){ny_json_keep(reader, name), load_zone(name)};
    return memo->zone;
}

/* 2026/01/31 23:59:59. Leaves *ms alone if the text is empty. */
static bool parse_instant(const char *written, const ny_time_zone *zone, int64_t *ms) {
    static const char *const separators[] = {"/", "/", " ", ":", ":", ""};
    ny_slice text = ny_text_trim(ny_slice_of(written));
    if (text.size == 0) return true;
    int32_t parts[NY_COUNT(separators)];
    for (size_t i = 0; i < NY_COUNT(parts); i++) {
        parts[i] = take_number(&text);
        if (parts[i] < 0 || !ny_text_take(&text, separators[i])) return false;
    }
    int32_t day = ny_text_days(parts[0], parts[1], parts[2]);
    if (text.size || day == NY_TEXT_NO_DAY || parts[3] > 23 || parts[4] > 59 || parts[5] > 59 || !zone) return false;
    int64_t wall_seconds = (((int64_t)day * 24 + parts[3]) * 60 + parts[4]) * 60 + parts[5];
    int32_t offset_seconds;
    ny_time_zone_resolve(zone, wall_seconds, &offset_seconds);
    *ms = (wall_seconds - offset_seconds) * 1000;
    return true;
}

/* Numbers and ranges with commas, or *. */
static bool parse_field(const char *written, size_t field, ny_uint128 *values) {
    ny_slice text = ny_text_trim(ny_slice_of(written));
    bool is_day = field == DAY_OF_MONTH || field == DAY_OF_WEEK;
    *values = text.size == 0 && !is_day ? ~(ny_uint128)0 : 0;
    while (text.size) {
        int32_t first = fields[field].least, last = fields[field].most;
        if (!ny_text_take(&text, "*")) {
            first = take_number(&text);
            last = ny_text_take(&text, "-") ? take_number(&text) : first;
        }
        if (first < fields[field].least || last < first || last > fields[field].most) return false;
        for (int32_t value = first; value <= last; value++) *values |= (ny_uint128)1 << (value - fields[field].least);
        if (text.size && !ny_text_take(&text, ",")) return false;
    }
    return true;
}

static bool read_recurrence(ny_json_reader *reader, const json_t *object, recurrence *out) {
    static const struct {
        const char *key;
        int64_t minutes;
    } units[] = {{"days", DAY_MINUTES}, {"hours", 60}, {"minutes", 1}};
    const json_t *interval = ny_json_member(reader, object, "interval", JSON_OBJECT);
    for (size_t i = 0; i < NY_COUNT(units); i++) {
        int64_t count = ny_json_integer(reader, interval, units[i].key, 0);
        if (count < 0 || count > (int64_t)INTERVAL_DAYS_MAX * DAY_MINUTES / units[i].minutes) return false;
        out->interval_seconds += count * units[i].minutes * 60;
    }
    const json_t *starts = ny_json_member(reader, object, "schedule", JSON_OBJECT);
    for (size_t i = 0; i < FIELDS; i++)
        if (!parse_field(ny_json_string(reader, starts, fields[i].key), i, &out->values[i])) return false;
    return out->interval_seconds == 0 || out->values[DAY_OF_MONTH] || out->values[DAY_OF_WEEK];
}

static bool read_schedule(ny_json_reader *reader, const json_t *object, ny_zone_memo *memo, ny_schedule *out) {
    const json_t *list = ny_json_objects(reader, object, "recurrences");
    recurrence *recurrences = ny_json_alloc(reader, json_array_size(list), sizeof *recurrences);
    *out = (ny_schedule){INT64_MIN, INT64_MAX, recurrences, json_array_size(list)};
    for (size_t i = 0; i < out->recurrence_count; i++)
        if (!read_recurrence(reader, json_array_get(list, i), &recurrences[i])) return false;
    const ny_time_zone *zone = find_zone(reader, ny_json_string(reader, object, "timeZone"), memo);
    return parse_instant(ny_json_string(reader, object, "startTime"), zone, &out->start_ms) &&
           parse_instant(ny_json_string(reader, object, "endTime"), zone, &out->end_ms);
}

ny_schedules ny_schedules_read(ny_json_reader *reader, const json_t *object, const char *key, ny_zone_memo *memo) {
    const json_t *list = ny_json_objects(reader, object, key);
    if (json_array_size(list) == 0) return (ny_schedules){0};
    ny_schedule *items = ny_json_alloc(reader, json_array_size(list), sizeof *items);
    ny_schedules schedules = {.items = items};
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (read_schedule(reader, json_array_get(list, i), memo, &items[schedules.count])) schedules.count++;
        else schedules.has_unknown = true;
    }
    return schedules;
}

static bool fits(const recurrence *rule, size_t field, int value) {
    if (value < fields[field].least || value > fields[field].most) return rule->values[field] == ~(ny_uint128)0;
    return rule->values[field] >> (value - fields[field].least) & 1;
}

static bool starts_on(const recurrence *rule, int64_t day) {
    time_t midnight = day * NY_TEXT_DAY_SECONDS;
    struct tm date;
    if (!gmtime_r(&midnight, &date)) return false;
    return (fits(rule, DAY_OF_MONTH, date.tm_mday) || fits(rule, DAY_OF_WEEK, date.tm_wday + 1)) &&
           fits(rule, MONTH, date.tm_mon + 1) && fits(rule, YEAR, date.tm_year + 1900);
}

/* The last minute of a day, up to `latest`, at which it starts; or -1. */
static int last_start(const recurrence *rule, int latest) {
    for (int hour = latest / 60; hour >= 0; hour--) {
        if (!fits(rule, HOUR, hour)) continue;
        for (int minute = hour == latest / 60 ? latest % 60 : 59; minute >= 0; minute--)
            if (fits(rule, MINUTE, minute)) return hour * 60 + minute;
    }
    return -1;
}

static bool is_running(const recurrence *rule, int64_t now_ms) {
    if (rule->interval_seconds == 0) return true;
    time_t now = now_ms / 1000;
    struct tm local;
    if (!localtime_r(&now, &local)) return false;
    int64_t wall_seconds = now + local.tm_gmtoff, today = wall_seconds / NY_TEXT_DAY_SECONDS;
    int64_t earliest_seconds = wall_seconds + (now_ms % 1000 > 0) - rule->interval_seconds;
    for (int64_t day = today; (day + 1) * NY_TEXT_DAY_SECONDS > earliest_seconds; day--) {
        if (!starts_on(rule, day)) continue;
        int64_t minute = last_start(rule, day == today ? local.tm_hour * 60 + local.tm_min : DAY_MINUTES - 1);
        if (minute >= 0) return day * NY_TEXT_DAY_SECONDS + minute * 60 >= earliest_seconds;
    }
    return false;
}

static bool schedule_holds(const ny_schedule *schedule, int64_t now_ms) {
    if (now_ms < schedule->start_ms || now_ms > schedule->end_ms) return false;
    for (size_t i = 0; i < schedule->recurrence_count; i++)
        if (is_running(&schedule->recurrences[i], now_ms)) return true;
    return schedule->recurrence_count == 0;
}

ny_truth ny_schedules_hold(ny_schedules schedules, int64_t now_ms) {
    for (size_t i = 0; i < schedules.count; i++)
        if (schedule_holds(&schedules.items[i], now_ms)) return NY_YES;
    return schedules.has_unknown ? NY_MAYBE : ny_truth_of(schedules.count == 0);
}
