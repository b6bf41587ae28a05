/* A time zone from the system's database (RFC 8536). The C library has only one zone for the whole process, and does
 * not say when a wall-clock time came twice or never. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

typedef struct ny_text_zone ny_text_zone;

/* `name` is like Europe/Berlin, UTC or +01:00. */
NY_MUST_USE ny_code ny_text_zone_load(const char *name, ny_text_zone **out, ny_status *status);
ny_text_zone *ny_text_zone_decode(ny_slice file); /* NULL when malformed. */
void ny_text_zone_free(ny_text_zone *zone);       /* Accepts NULL. */

/* How often the zone's clocks showed `wall_seconds`: 0, 1 or 2 times. If once, *offset_seconds is east of UTC. */
int ny_text_zone_resolve(const ny_text_zone *zone, int64_t wall_seconds, int32_t *offset_seconds);
