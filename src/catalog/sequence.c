#include "catalog/sequence.h"

#include <strings.h>

#include "column/format.h"

ny_property *ny_draft_find_property(const ny_draft *draft, const char *key) {
    for (size_t i = 0; i < draft->properties.count; i++)
        if (strcmp(draft->properties.items[i].key, key) == 0) return &draft->properties.items[i];
    return NULL;
}

ny_property *ny_draft_sequence_naming(const ny_draft *draft, const char *name) {
    ny_property *property = ny_draft_find_property(draft, NY_PROPERTY_SEQUENCE_COLUMN);
    return property && strcmp(property->value, name) == 0 ? property : NULL;
}

/* SQL's names ignore case, so another spelling will do where it fits only one column. */
ny_column *ny_draft_find_named(const ny_draft *draft, const char *name) {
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
    ny_property *property = ny_draft_find_property(draft, NY_PROPERTY_SEQUENCE_COLUMN);
    if (!property) return NY_OK;
    ny_column *column = ny_draft_find_named(draft, property->value);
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
