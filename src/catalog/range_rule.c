/* The alter that a table's rule for ranges calls for. Time is cut into periods, which are numbered, by the calendar of
 * UTC. The rule fills the gaps that the user's own ranges leave in a period, and treats those like its own. */
#include "catalog/rules.h"
#include "column/calendar.h"

enum {
    CATCH_UP_PERIODS_MAX = 100, /* After a longer pause, the periods that went by get no ranges. */
    DAYS_AFTER_MONDAY = 3,      /* Of 1970-01-01. */
};
#define MICROS_PER_HOUR (NY_MICROS_PER_DAY / 24)

typedef struct {
    const ny_table *table;
    ny_interval interval;
    int64_t unit_micros; /* Of the range column. */
    ny_arena arena;
    NY_ARRAY(ny_alter_step) steps;
} planner;

static int64_t start_micros(ny_interval interval, int64_t period) {
    if (interval == NY_HOURLY) return period * MICROS_PER_HOUR;
    if (interval == NY_DAILY) return period * NY_MICROS_PER_DAY;
    if (interval == NY_WEEKLY) return (period * 7 - DAYS_AFTER_MONDAY) * NY_MICROS_PER_DAY;
    int64_t months = (interval == NY_YEARLY ? period * 12 : period) + 1970 * INT64_C(12);
    months = NY_MIN(NY_MAX(months, 12), 9999 * INT64_C(12) + 11);
    return ny_text_days((int32_t)(months / 12), (int32_t)(months % 12) + 1, 1) * NY_MICROS_PER_DAY;
}

static int64_t period_of(ny_interval interval, int64_t micros) {
    micros = NY_MIN(NY_MAX(micros, 0), (NY_DATE_MAX - 366) * NY_MICROS_PER_DAY);
    int64_t days = micros / NY_MICROS_PER_DAY;
    if (interval == NY_HOURLY) return micros / MICROS_PER_HOUR;
    if (interval == NY_DAILY) return days;
    if (interval == NY_WEEKLY) return (days + DAYS_AFTER_MONDAY) / 7;
    int64_t period = days / (interval == NY_MONTHLY ? 31 : 366);
    while (start_micros(interval, period + 1) <= micros) period++;
    return period;
}

/* In the column's unit, like the bounds. */
static int64_t start_of(const planner *self, int64_t period) {
    return start_micros(self->interval, period) / self->unit_micros;
}

static int64_t bound_of(planner *self, ny_slice bound, int64_t unbounded) {
    const ny_value *value = ny_table_bound_values(self->table, bound, &self->arena);
    return value ? (int64_t)value->integer : unbounded;
}

static int64_t stop_of_range(planner *self, uint32_t at) {
    return bound_of(self, self->table->partitioning.ranges[at].stop, INT64_MAX);
}

/* The first range that stops after `value`, or the count. */
static uint32_t seek(planner *self, int64_t value) {
    uint32_t low = 0, high = self->table->partitioning.range_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (stop_of_range(self, middle) <= value) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void add_range(planner *self, int64_t start, int64_t stop) {
    ny_value *values = ny_arena_alloc(&self->arena, 2 * sizeof *values);
    values[0] = (ny_value){.integer = start};
    values[1] = (ny_value){.integer = stop};
    NY_PUSH(self->steps,
            (ny_alter_step){.kind = NY_ADD_RANGE,
                            .range = {.lower = {NY_INCLUSIVE, values}, .upper = {NY_EXCLUSIVE, values + 1}}});
}

static void fill_period(planner *self, int64_t period) {
    const ny_partitioning *partitioning = &self->table->partitioning;
    int64_t start = start_of(self, period), stop = start_of(self, period + 1);
    for (uint32_t at = seek(self, start); start < stop; at++) {
        bool has_next = at < partitioning->range_count;
        int64_t gap_stop = has_next ? NY_MIN(bound_of(self, partitioning->ranges[at].start, INT64_MIN), stop) : stop;
        if (start < gap_stop) add_range(self, start, gap_stop);
        start = has_next ? stop_of_range(self, at) : stop;
    }
}

/* The present period, or the one where the ranges have ended if nothing has followed the rule for a while. */
static int64_t first_to_fill(planner *self, int64_t present, int64_t trusted) {
    uint32_t count = self->table->partitioning.range_count;
    int64_t end = count ? stop_of_range(self, count - 1) : INT64_MAX;
    if (end >= start_of(self, present) || end < start_of(self, present - CATCH_UP_PERIODS_MAX)) return present;
    int64_t kept = self->table->settings.ranges_kept, first = period_of(self->interval, end * self->unit_micros);
    return kept < 0 ? first : NY_MAX(first, trusted - kept);
}

/* A range that had begun when a tag was placed stays for as long as the tag does. */
static bool is_tagged(planner *self, const ny_range *range) {
    int64_t start = bound_of(self, range->start, INT64_MIN);
    for (uint32_t i = 0; i < self->table->tag_count; i++)
        if (start <= ny_timestamp_micros(self->table->tags[i].position) / self->unit_micros) return true;
    return false;
}

static void plan_ranges(planner *self, ny_rule_moment moment) {
    const ny_table *table = self->table;
    int index = ny_schema_find_id(table->schema, table->partitioning.range_column_ids[0]);
    self->unit_micros = table->schema->columns[index].type.kind == NY_DATE ? NY_MICROS_PER_DAY : 1;
    int64_t trusted = period_of(self->interval, NY_MIN(moment.trusted_micros, moment.wall_micros));
    int64_t present = period_of(self->interval, moment.wall_micros);
    int64_t kept = table->settings.ranges_kept, ahead = table->settings.ranges_ahead;
    for (uint32_t at = 0, end = kept < 0 ? 0 : seek(self, start_of(self, trusted - kept)); at < end; at++) {
        if (is_tagged(self, &table->partitioning.ranges[at])) continue;
        ny_range_spec range = ny_table_range_spec(table, &table->partitioning.ranges[at], &self->arena);
        NY_PUSH(self->steps, (ny_alter_step){.kind = NY_DROP_RANGE, .range = range});
    }
    for (int64_t period = first_to_fill(self, present, trusted); period <= present + ahead; period++)
        fill_period(self, period);
}

static void plan_guards(planner *self, uint32_t guards_through) {
    const ny_schema *schema = self->table->schema;
    for (const ny_column *column = schema->columns; column < schema->columns + schema->column_count; column++) {
        const ny_column_shape *guard = column->guard;
        if (!guard || guard->version > guards_through) continue;
        NY_PUSH(self->steps, (ny_alter_step){.kind = NY_RETYPE_COLUMN,
                                             .name = column->name,
                                             .column = {.type = guard->type, .nullable = guard->nullable},
                                             .stage = NY_RETYPE_CANCEL,
                                             .schema_version = guard->version});
    }
}

ny_code ny_table_tend(const ny_table *table, ny_rule_moment moment, ny_id_source ids, const ny_table **out,
                      ny_status *status) {
    *out = NULL;
    if (table->is_changes || table->purge_micros) return NY_OK;
    planner self = {.table = table, .interval = table->settings.range_interval};
    if (self.interval) plan_ranges(&self, moment);
    plan_guards(&self, moment.guards_through);
    ny_code code = NY_OK;
    if (self.steps.count) code = ny_table_alter(table, self.steps.items, (uint32_t)self.steps.count, ids, out, status);
    if (code != NY_OK) ny_status_prefix(status, "the rule for the ranges of table %s", table->name);
    free(self.steps.items);
    ny_arena_free(&self.arena);
    return code;
}

ny_code ny_table_tend_new(const ny_table **table, ny_rule_moment moment, ny_id_source ids, ny_status *status) {
    const ny_table *tended = NULL;
    ny_code code = ny_table_tend(*table, moment, ids, &tended, status);
    if (code == NY_OK && !tended) return NY_OK;
    ny_table_release(*table);
    *table = tended;
    return code;
}
