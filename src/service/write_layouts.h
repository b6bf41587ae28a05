/* Every write repeats the client's whole schema. This remembers how recent ones matched their tables, so that a request
 * costs a comparison of bytes and not a decoding of every column. Any thread may call. */
#pragma once

#include "os/lock.h"
#include "rpc/convert/row_ops.h"

enum { NY_WRITE_LAYOUTS_KEPT = 64 };

typedef struct {
    ny_mutex mutex;
    struct ny_kept_layout *kept[NY_WRITE_LAYOUTS_KEPT];
} ny_write_layouts;

void ny_write_layouts_init(ny_write_layouts *layouts);
void ny_write_layouts_destroy(ny_write_layouts *layouts);
/* As ny_row_layout_match, for a SchemaPB that is still encoded. */
NY_MUST_USE ny_code ny_write_layouts_match(ny_write_layouts *layouts, ny_slice client, const ny_schema *schema,
                                           ny_arena *arena, ny_row_layout *out, bool *is_malformed, ny_status *status);
