/* The Arrow schemas that the library gives out. */
#pragma once

#include "column/schema.h"
#include "nyala.h"

/* A TIMESTAMP column whose comment is this and then a zone's name is given to Arrow in that zone. */
#define NY_ZONE_COMMENT "time zone: "
bool ny_arrow_is_zone(const char *name); /* Whether it is spelled as one may be. */

/* A struct with a field for each column. The caller releases *out. */
void ny_arrow_schema_of(const ny_column *columns, uint32_t column_count, struct ArrowSchema *out);
void ny_arrow_schema_copy(const struct ArrowSchema *schema, struct ArrowSchema *out); /* Likewise. */

/* The value of `key` in a schema's metadata, which may be NULL. Empty if there is none. */
ny_slice ny_arrow_metadata_find(const char *metadata, const char *key);
