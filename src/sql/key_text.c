#include "sql/key_text.h"

#include "column/format.h"

enum { KEY_COLUMNS_SHOWN_MAX = 8 };

void ny_batch_put_key(ny_buffer *out, const ny_batch *batch, const ny_schema *schema, uint32_t row) {
    ny_buffer names = {0}, values = {0};
    uint32_t shown = 0;
    for (uint32_t i = 0; i < NY_MIN(schema->key_count, KEY_COLUMNS_SHOWN_MAX); i++) {
        const ny_column *column = &schema->columns[i];
        const ny_batch_column *given = ny_batch_find(batch, column->id);
        if (!given) continue;
        const char *comma = shown++ ? ", " : "";
        ny_put_format(&names, "%s%s", comma, column->name);
        ny_put_format(&values, "%s%s", comma, ny_quote_value(column->type, ny_vector_get(&given->values, row)).text);
    }
    if (shown)
        ny_put_format(out, shown == 1 ? "%s = %s" : "(%s) = (%s)", ny_buffer_text(&names), ny_buffer_text(&values));
    ny_buffer_free(&names);
    ny_buffer_free(&values);
}
