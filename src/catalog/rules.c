/* The checks of a table's rules, and the expiry of rows. range_rule.c follows the rule for ranges. */
#include "catalog/rules.h"

#include "catalog/draft.h"
#include "catalog/sequence.h"
#include "column/calendar.h"
#include "column/retype.h"

static ny_code check_expiry(const ny_draft *draft, ny_table_settings *settings, ny_status *status) {
    const ny_property *naming = ny_draft_find_property(draft, NY_PROPERTY_EXPIRY_COLUMN);
    if ((naming != NULL) != (settings->expire_after_sec >= 0))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the properties " NY_PROPERTY_EXPIRY_COLUMN " and " NY_PROPERTY_EXPIRE_AFTER
                       " are set together, and unset together");
    if (!naming) return NY_OK;
    const ny_column *column = ny_draft_find_named(draft, naming->value);
    if (!column)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "property " NY_PROPERTY_EXPIRY_COLUMN " names the column %s, which does not exist",
                       ny_quote_text(naming->value).text);
    settings->expiry_column_id = column->id;
    if (ny_type_is_time(column->type)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "rows expire by column %s, which must be a TIMESTAMP or a DATE, not %s",
                   ny_quote_text(column->name).text, ny_type_name(column->type).text);
}

static ny_code check_range_rule(const ny_draft *draft, const ny_table *table, ny_status *status) {
    ny_interval interval = table->settings.range_interval;
    if (!interval && (ny_draft_find_property(draft, NY_PROPERTY_RANGES_AHEAD) || table->settings.ranges_kept >= 0))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "the properties " NY_PROPERTY_RANGES_AHEAD " and " NY_PROPERTY_RANGES_KEPT
                       " need " NY_PROPERTY_RANGE_INTERVAL);
    if (!interval) return NY_OK;
    int index = draft->range_column_count == 1 ? ny_schema_find_id(table->schema, draft->range_column_ids[0]) : -1;
    const char *problem = NULL;
    if (index < 0 || !ny_type_is_time(table->schema->columns[index].type))
        problem = "needs a table that is partitioned by the range of one TIMESTAMP or DATE column";
    else if (interval == NY_HOURLY && table->schema->columns[index].type.kind == NY_DATE)
        problem = "cannot cut a DATE into hours";
    else if (draft->ranges.count > 0 && draft->ranges.items[draft->ranges.count - 1].stop.size == 0)
        problem = "could never add a range, because the last one has no upper bound";
    return problem ? ny_fail(status, NY_INVALID_ARGUMENT, "property " NY_PROPERTY_RANGE_INTERVAL " %s", problem)
                   : NY_OK;
}

ny_code ny_draft_check_rules(const ny_draft *draft, ny_table *table, ny_status *status) {
    if (draft->is_changes) return NY_OK;
    ny_code code = check_expiry(draft, &table->settings, status);
    return code == NY_OK ? check_range_rule(draft, table, status) : code;
}

ny_property *ny_draft_expiry_naming(const ny_draft *draft, const ny_column *column) {
    ny_property *naming = ny_draft_find_property(draft, NY_PROPERTY_EXPIRY_COLUMN);
    return naming && ny_draft_find_named(draft, naming->value) == column ? naming : NULL;
}

static const char *value_of(const ny_draft *draft, const char *key) {
    const ny_property *property = ny_draft_find_property(draft, key);
    return property ? property->value : "";
}

bool ny_draft_changes_expiry(const ny_draft *draft, const ny_table *table) {
    ny_draft before = {.properties = {(ny_property *)table->properties, table->property_count, 0}};
    return strcmp(value_of(draft, NY_PROPERTY_EXPIRY_COLUMN), value_of(&before, NY_PROPERTY_EXPIRY_COLUMN)) != 0 ||
           strcmp(value_of(draft, NY_PROPERTY_EXPIRE_AFTER), value_of(&before, NY_PROPERTY_EXPIRE_AFTER)) != 0;
}

/* A DATE stands for the whole day, so its row expires when the day's end is old enough. */
ny_batch_expiry ny_table_expiry(const ny_table *table, int64_t now_micros) {
    const ny_table_settings *settings = &table->settings;
    const ny_column *column = &table->schema->columns[ny_schema_find_id(table->schema, settings->expiry_column_id)];
    int64_t below = now_micros - settings->expire_after_sec * NY_MICROS_PER_SECOND;
    return (ny_batch_expiry){true, column->id,
                             column->type.kind == NY_DATE ? ny_divide_down(below, NY_MICROS_PER_DAY) : below};
}

bool ny_table_has_rules_or_changed_types(const ny_table *table) {
    return table->settings.expire_after_sec >= 0 || table->settings.range_interval ||
           ny_schema_has_changed_types(table->schema);
}

uint32_t ny_table_latest_guard(const ny_table *table) {
    uint32_t version = 0;
    for (uint32_t c = table->schema->key_count; c < table->schema->column_count; c++)
        if (table->schema->columns[c].guard) version = NY_MAX(version, table->schema->columns[c].guard->version);
    return version;
}
