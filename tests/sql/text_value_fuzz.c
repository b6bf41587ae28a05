/* Any bytes as a value of every type, which must survive being printed and read again; and as a time zone's file. */
#include "column/format.h"
#include "sql/text/iso.h"
#include "sql/text/value.h"

static void check_value(ny_slice text, const ny_text_rules *rules) {
    ny_arena arena = {0};
    ny_buffer printed = {0};
    ny_value value, again;
    ny_status status;
    ny_text_fault fault = ny_text_convert(text, rules, &arena, &value);
    if (fault != NY_TEXT_CONVERTED) {
        ny_text_describe_fault(fault, text, rules, &printed);
    } else {
        ny_put_value(&printed, rules->type, value);
        if (ny_text_parse_iso(ny_buffer_slice(&printed), rules->type, &arena, &again, &status) == NY_OK)
            NY_ASSERT(ny_value_compare(ny_type_physical(rules->type), value, again) == 0);
        else NY_ASSERT(rules->type.kind == NY_UNIXTIME_MICROS); /* An offset can leave the years 1 to 9999. */
    }
    ny_buffer_free(&printed);
    ny_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    const ny_type types[] = {{.kind = NY_INT8},      {.kind = NY_INT64},     {.kind = NY_BOOL},
                             {.kind = NY_FLOAT},     {.kind = NY_DOUBLE},    {.kind = NY_UNIXTIME_MICROS},
                             {.kind = NY_DATE},      {.kind = NY_BINARY},    ny_type_decimal(9, 2),
                             ny_type_decimal(38, 0), ny_type_decimal(38, 38)};
    ny_slice text = {data + 1, size - 1};
    for (size_t i = 0; i < NY_COUNT(types); i++) {
        ny_text_rules rules = ny_text_rules_for(types[i]);
        rules.mark = data[0] & 1 ? ',' : '.';
        rules.round = data[0] & 2;
        rules.order = (ny_date_order)(data[0] >> 2 & 3);
        check_value(text, &rules);
    }
    ny_time_zone *zone = ny_time_zone_decode(text);
    int32_t offset_seconds;
    if (zone) NY_ASSERT(ny_time_zone_resolve(zone, 0, &offset_seconds) <= 2);
    ny_time_zone_free(zone);
    return 0;
}
