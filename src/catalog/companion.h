/* A table's companion, `t$changes`, and the holds of the consumers that read it. No I/O.
 *
 * A companion is a ny_table with `is_changes` set. It is derived from its table whenever it is asked for, and never
 * stored. Its properties are the state of the feed, and setting the property of a consumer or a tag is the one alter
 * that it allows.
 */
#pragma once

#include "catalog/definition.h"

#define NY_CHANGES_SUFFIX "$changes"
/* Followed by a consumer's name. The value is POSITION or POSITION:CURSOR; an empty one drops the hold. */
#define NY_PROPERTY_CONSUMER "nyala.consumer."
#define NY_PROPERTY_FEED_NOW "nyala.feed.now"         /* A timestamp at which a window may end, in decimal. */
#define NY_PROPERTY_FEED_RANGES "nyala.feed.ranges"   /* Differs whenever the set of tablets does. */
#define NY_PROPERTY_FEED_RETYPED "nyala.feed.retyped" /* The schema version of the last change of a type, if any. */

enum {
    NY_CONSUMERS_MAX = 100,           /* Of one table. */
    NY_CONSUMER_NAME_BYTES_MAX = 128, /* Letters and digits of ASCII, and _ - . */
    NY_CURSOR_BYTES_MAX = 40 << 10,   /* Printable ASCII. */
    NY_CURSORS_BYTES_MAX = 512 << 10, /* All of a table's together. */
};
#define NY_HOLD_BYTES_DEFAULT (UINT64_C(4) << 30) /* Of history in one tablet, unless the table sets a cap. */

/* Whether the name ends in the suffix, in any case. No stored table has such a name. */
bool ny_name_is_reserved(const char *name);
NY_MUST_USE ny_code ny_name_check_unreserved(const char *name, ny_status *status);
/* The caller frees these. The second is NULL unless the name is exactly that of a companion. */
char *ny_companion_name(const char *table_name);
char *ny_companion_base_name(const char *name);
/* Turns the id of a table or tablet into its companion's, and back. */
ny_id ny_companion_id(const ny_id *id);

/* The companion of a stored table, without properties. It is derived once for each definition. The caller releases what
 * these two give. */
NY_MUST_USE ny_code ny_companion_get(const ny_table *table, const ny_table **out, ny_status *status);
/* The same with the feed's state as its properties. `now` was read before the definition was looked up. */
const ny_table *ny_companion_with_state(const ny_table *companion, ny_timestamp now);
/* Likewise, but of the holds only those that `owner` has are among the properties. NULL stands for every owner. */
const ny_table *ny_companion_with_state_for(const ny_table *companion, ny_timestamp now, const char *owner);
/* NY_INVALID_ARGUMENT, saying that the companion is read-only. */
NY_MUST_USE ny_code ny_companion_refuse(const char *name, ny_status *status);

/* What a companion's properties say. All is borrowed from it. Its holds are in `holds`, by name. */
ny_timestamp ny_companion_now(const ny_table *companion);
const char *ny_companion_ranges(const ny_table *companion);
bool ny_companion_is_retyped_after(const ny_table *companion, uint32_t schema_version);
const ny_hold *ny_table_find_hold(const ny_table *table, const char *consumer); /* Or NULL. */
ny_timestamp ny_table_held_from(const ny_table *table); /* The least position, or NY_TIMESTAMP_MAX. */

NY_MUST_USE ny_code ny_consumer_check_name(const char *name, ny_status *status);
/* The step that sets a hold, for an alter of the companion. A NULL cursor is empty. Its texts are in `arena`. */
ny_alter_step ny_hold_step(const char *consumer, ny_timestamp position, const char *cursor, ny_arena *arena);
ny_alter_step ny_hold_drop_step(const char *consumer, ny_arena *arena);

/* Refuses any step that is not about a consumer or a tag. */
NY_MUST_USE ny_code ny_hold_steps_check(const char *companion_name, const ny_alter_step *steps, uint32_t step_count,
                                        ny_status *status);
/* Gives the next definition of the companion's base. No position may be after `latest`. If more history is held than
 * before, the schema version rises, so that a replica can tell from its log that its definition is too old to go by. */
NY_MUST_USE ny_code ny_table_alter_holds(const ny_table *companion, const ny_alter_step *steps, uint32_t step_count,
                                         ny_timestamp latest, const ny_table **out, ny_status *status);
