/* Masks the rows that a scanner has read, and only then tests its client's predicates on the masked columns. */
#pragma once

#include "column/restriction.h"
#include "column/scan_spec.h"

typedef struct ny_masker ny_masker;

/* Takes the predicates on masked columns out of the spec, and adds those columns to the end of its projection. *out is
 * NULL if the spec touches no masked column. The spec's new parts and the masker are in the arena. */
NY_MUST_USE ny_code ny_masker_create(const ny_restriction *restriction, const ny_schema *schema, ny_scan_spec *spec,
                                     ny_arena *arena, ny_masker **out, ny_status *status);
void ny_masker_close(ny_masker *masker); /* Accepts NULL. */

/* Points `rows` at masked columns, which last until the next call. Writes the numbers of the rows that pass, and
 * returns how many. */
uint32_t ny_masker_apply(ny_masker *masker, ny_rows *rows, uint16_t kept[NY_SCAN_ROWS_MAX]);
size_t ny_masker_memory_bytes(const ny_masker *masker); /* Outside the arena. */
