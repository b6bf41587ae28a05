/* Tags: names for points in a table's history. No age or cap expires the history from a tag on. No I/O.
 *
 * Like consumers' holds, tags are part of the stored definition, and clients see and set them as properties of the
 * companion. */
#pragma once

#include "catalog/table.h"

#define NY_PROPERTY_TAG "nyala.tag." /* Followed by a tag's name. The value is its position; an empty one drops it. */

enum { NY_TAGS_MAX = 500, NY_TAG_NAME_BYTES_MAX = 128 };

/* No such name can be read as a time or a position. */
bool ny_tag_name_is_valid(const char *name);
NY_MUST_USE ny_code ny_tag_check_name(const char *name, ny_status *status);
const char *ny_property_tag(const char *key); /* The name in a tag's property, or NULL for any other. */

const ny_tag *ny_table_find_tag(const ny_table *table, const char *name); /* Or NULL. */
ny_timestamp ny_table_tagged_from(const ny_table *table);                 /* The least position, or NY_TIMESTAMP_MAX. */

/* Steps for an alter of the companion, with their texts in `arena`. A tag moves only if it is dropped first. */
ny_alter_step ny_tag_step(const char *name, ny_timestamp position, ny_arena *arena);
ny_alter_step ny_tag_drop_step(const char *name, ny_arena *arena);
