/* What time does to a table by the rules in its properties: rows expire, and ranges come and go. No I/O. */
#pragma once

#include "catalog/definition.h"

#define NY_PROPERTY_EXPIRY_COLUMN "nyala.table.expiry_column"
#define NY_PROPERTY_EXPIRE_AFTER "nyala.table.expire_after_sec"
#define NY_PROPERTY_RANGE_INTERVAL "nyala.table.range_interval"
#define NY_PROPERTY_RANGES_AHEAD "nyala.table.ranges_ahead"
#define NY_PROPERTY_RANGES_KEPT "nyala.table.ranges_kept"

enum { NY_RANGES_AHEAD_DEFAULT = 2, NY_RANGES_AHEAD_MAX = 1000 };

static inline bool ny_table_expires_rows(const ny_table *table) {
    return !table->is_changes && table->purge_micros == 0 && table->settings.expire_after_sec >= 0;
}
ny_batch_expiry ny_table_expiry(const ny_table *table, int64_t now_micros); /* Of a table that expires rows. */

/* Whether it has something that releases before changes of type and rules of expiry cannot read. */
bool ny_table_has_rules_or_changed_types(const ny_table *table);
uint32_t ny_table_latest_guard(const ny_table *table); /* The schema version that placed it, or 0. */

typedef struct {
    int64_t wall_micros;     /* Ranges are added for this time too, since adding one does no harm... */
    int64_t trusted_micros;  /* ...but dropped only by one that no jump of the clock has moved. */
    uint32_t guards_through; /* The guards of this schema version and of earlier ones are abandoned. */
} ny_rule_moment;

/* Whether time alone can call for a change of the definition. */
static inline bool ny_table_may_need_tending(const ny_table *table) {
    return table->purge_micros == 0 && (table->settings.range_interval || ny_table_latest_guard(table));
}
/* Gives the definition with the ranges that its rule calls for and without abandoned guards, or NULL if that is the
 * one it has. */
NY_MUST_USE ny_code ny_table_tend(const ny_table *table, ny_rule_moment moment, ny_id_source ids, const ny_table **out,
                                  ny_status *status);
/* The same in place, for a definition that has just been made or altered. After a failure *table is NULL. */
NY_MUST_USE ny_code ny_table_tend_new(const ny_table **table, ny_rule_moment moment, ny_id_source ids,
                                      ny_status *status);
