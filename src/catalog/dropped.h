/* The definitions of a table that is dropped but kept for a while, and of one that is recalled. No I/O. The caller
 * releases every *out. */
#pragma once

#include "catalog/table.h"

/* It is kept for as long as its history would be, and `usual_age_micros` is that time for tables that do not say. If
 * that is no time at all, *out is NULL. The schema version rises, so that tablets refuse writes that are under way. */
NY_MUST_USE ny_code ny_table_as_dropped(const ny_table *table, int64_t now_micros, int64_t usual_age_micros,
                                        const ny_table **out, ny_status *status);
/* With a NULL name it keeps its own. */
NY_MUST_USE ny_code ny_table_as_recalled(const ny_table *table, const char *name, const ny_table **out,
                                         ny_status *status);

/* Whether the change is a step towards freeing space, and so must work on a full disk. Either may be NULL. */
bool ny_table_change_lets_go(const ny_table *before, const ny_table *after);

/* Its name for operators, which tells a dropped table from the one that has its name now. In the table or the arena. */
const char *ny_table_label(const ny_table *table, ny_arena *arena);
