/* A table's companion, `t$changes`, and the holds of the consumers that read it. No I/O.
 *
 * A companion is a ny_table with `is_changes` set. It is derived from its table whenever it is asked for, and never
 * stored. Its properties are the state of the feed, and setting a consumer's property is the one alter that it allows.
 */
#pragma once

#include "catalog/definition.h"

#define NY_CHANGES_SUFFIX "$changes"
/* Followed by a consumer's name. The value is POSITION or POSITION:CURSOR; an empty one drops the hold. */
#define NY_PROPERTY_CONSUMER "nyala.consumer."
#define NY_PROPERTY_FEED_NOW "nyala.feed.now"       /* A timestamp at which a window may end, in decimal. */
#define NY_PROPERTY_FEED_RANGES "nyala.feed.ranges" /* Differs whenever the set of tablets does. */

enum {
    NY_CONSUMERS_MAX = 100,           /* Of one table. */
    NY_CONSUMER_NAME_BYTES_MAX = 128, /* Letters and digits of ASCII, and _ - . */
    NY_CURSOR_BYTES_MAX = 40 << 10,   /* Printable ASCII. */
    NY_CURSORS_BYTES_MAX = 512 << 10, /* All of a table's together. */
};
#define NY_HOLD_BYTES_DEFAULT (INT64_C(10) << 30) /* Unless NY_PROPERTY_HOLD_BYTES says otherwise. */

/* Whether the name ends in the suffix, in any case. No stored table has such a name. */
bool ny_name_is_reserved(const char *name);
/* The caller frees these. The second is NULL unless the name is exactly that of a companion. */
char *ny_companion_name(const char *table_name);
char *ny_companion_base_name(const char *name);
/* Turns the id of a table or tablet into its companion's, and back. */
ny_id ny_companion_id(const ny_id *id);

/* The companion of a stored table. With a `now` of 0 it has no properties. The caller releases it. */
const ny_table *ny_companion_create(const ny_table *table, ny_timestamp now);
/* NY_INVALID_ARGUMENT, saying that the companion is read-only. */
NY_MUST_USE ny_code ny_companion_refuse(const char *name, ny_status *status);

/* What a companion's properties say. All is borrowed from it. Its holds are in `holds`, by name. */
ny_timestamp ny_companion_now(const ny_table *companion);
const char *ny_companion_ranges(const ny_table *companion);
const ny_hold *ny_table_find_hold(const ny_table *table, const char *consumer); /* Or NULL. */

NY_MUST_USE ny_code ny_consumer_check_name(const char *name, ny_status *status);
/* The step that sets a hold, for an alter of the companion. A NULL cursor is empty. Its texts are in `arena`. */
ny_alter_step ny_hold_step(const char *consumer, ny_timestamp position, const char *cursor, ny_arena *arena);
ny_alter_step ny_hold_drop_step(const char *consumer, ny_arena *arena);

/* Applies an alter of the companion to its stored table. No position may be after `latest`. A new or lowered hold
 * raises the schema version, so that a replica can tell from its log that its definition is not enough to go by. */
NY_MUST_USE ny_code ny_table_alter_holds(const ny_table *table, const ny_alter_step *steps, uint32_t step_count,
                                         ny_timestamp latest, const ny_table **out, ny_status *status);
