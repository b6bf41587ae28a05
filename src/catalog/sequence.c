#include "catalog/sequence.h"

#include <strings.h>

#include "column/format.h"

static ny_property *find_property(const ny_draft *draft) {
    for (size_t i = 0; i < draft->properties.count; i++)
        if (strcmp(draft->properties.items[i].key, NY_PROPERTY_SEQUENCE_COLUMN) == 0)
            return &draft->properties.items[i];
    return NULL;
}

ny_property *ny_draft_sequence_naming(const ny_draft *draft, const char *name) {
    ny_property *property = find_property(draft);
    return property && strcmp(property->value, name) == 0 ? property : NULL;
}

/* SQL's names ignore case, so another spelling will do where it fits only one column. */
static ny_column *find_named(const ny_draft *draft, const char *name) {
    ny_column *alike = NULL;
    size_t alike_count = 0;
    for (size_t i = 0; i < draft->columns.count; i++) {
        ny_column *column = &draft->columns.items[i];
        if (strcmp(column->name, name) == 0) return column;
        if (strcasecmp(column->name, name) != 0) continue;
        alike = column;
        alike_count++;
    }
    return alike_count == 1 ? alike : NULL;
}

ny_code ny_draft_mark_sequence(ny_draft *draft, ny_status *status) {
    for (size_t i = 0; i < draft->columns.count; i++) draft->columns.items[i].is_sequence = false;
    ny_property *property = find_property(draft);
    if (!property) return NY_OK;
    ny_column *column = find_named(draft, property->value);
    if (!column)
        return ny_fail(status, NY_INVALID_ARGUMENT, "property %s names the column %s, which does not exist",
                       NY_PROPERTY_SEQUENCE_COLUMN, ny_quote_text(property->value).text);
    column->is_sequence = true;
    property->value = column->name;
    return NY_OK;
}

bool ny_draft_changes_sequence(const ny_draft *draft, const ny_schema *schema) {
    const ny_column *before = ny_schema_sequence(schema);
    for (size_t i = 0; i < draft->columns.count; i++)
        if (draft->columns.items[i].is_sequence) return !before || before->id != draft->columns.items[i].id;
    return before != NULL;
}
