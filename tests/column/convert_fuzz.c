/* Any text converts to a value of each type, and one that fits is the same after it has been text again. */
#include "column/convert.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ny_type types[] = {{.kind = NY_BOOL},           {.kind = NY_INT8},         {.kind = NY_INT64},
                                    {NY_DECIMAL32, 9, 2, 0},     {NY_DECIMAL128, 38, 0, 0}, {NY_DECIMAL128, 38, 38, 0},
                                    {.kind = NY_FLOAT},          {.kind = NY_DOUBLE},       {.kind = NY_DATE},
                                    {.kind = NY_UNIXTIME_MICROS}};
    const ny_type string = {.kind = NY_STRING};
    for (const ny_type *type = types; type < types + NY_COUNT(types); type++) {
        ny_conversion read = ny_conversion_between(string, *type), write = ny_conversion_between(*type, string);
        ny_label room;
        ny_value value = {.bytes = {data, size}};
        bool fits = ny_conversion_apply(&read, &value, &room);
        NY_ASSERT(!value.is_null);
        if (ny_physical_is_integer(read.to_physical))
            NY_ASSERT(value.integer >= read.limits.min && value.integer <= read.limits.max);
        /* An offset may move a time out of the years that can be read. */
        if (!fits || type->kind == NY_UNIXTIME_MICROS) continue;
        ny_value again = value;
        NY_ASSERT(ny_conversion_apply(&write, &again, &room) && ny_conversion_apply(&read, &again, &room));
        NY_ASSERT(ny_value_compare(read.to_physical, value, again) == 0);
    }
    return 0;
}
