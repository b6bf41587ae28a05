/* A time zone from the system's database (RFC 8536). The C library has only one zone for the whole process, and does
 * not say when a wall-clock time came twice or never. */
#pragma once

#include "base/bytes.h"

typedef struct ny_time_zone ny_time_zone;

ny_time_zone *ny_time_zone_load(const char *name); /* Like Europe/Berlin. NULL when there is none. */
ny_time_zone *ny_time_zone_fixed(int32_t offset_seconds);
ny_time_zone *ny_time_zone_decode(ny_slice file); /* NULL when malformed. */
void ny_time_zone_free(ny_time_zone *zone);       /* Accepts NULL. */

/* How often the zone's clocks showed `wall_seconds`: 0, 1 or 2 times. If once, *offset_seconds is east of UTC. */
int ny_time_zone_resolve(const ny_time_zone *zone, int64_t wall_seconds, int32_t *offset_seconds);
