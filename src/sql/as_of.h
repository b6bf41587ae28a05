/* Times that name a snapshot. */
#pragma once

#include "client/client.h"

/* Reads an ISO 8601 time (UTC unless it has an offset). The snapshot is never 0. */
NY_MUST_USE ny_code ny_as_of_parse(const char *text, ny_timestamp *snapshot, ny_status *status);
/* Reads such a time, or the `_ts` of a change, which may be 0. */
NY_MUST_USE ny_code ny_position_parse(const char *text, ny_timestamp *position, ny_status *status);
ny_timestamp ny_as_of_micros(int64_t micros); /* Likewise never 0, which the engine takes for the present. */

/* A point in history as a user gave it. All zeros is the present. */
typedef struct {
    ny_timestamp snapshot;
    const char *tag;
} ny_as_of;
/* Reads an ISO 8601 time, a position, "now", or a tag's name, which *out borrows. It needs no database. */
NY_MUST_USE ny_code ny_as_of_read(const char *text, ny_as_of *out, ny_status *status);
/* A tag is that of the table with this stored name or, with NULL, that of any table. NY_NOT_FOUND if there is none;
 * `client` may be NULL where there is no database. */
NY_MUST_USE ny_code ny_as_of_resolve(ny_client *client, const char *table_name, ny_as_of as_of, ny_timestamp *snapshot,
                                     ny_status *status);
/* Reads what ny_position_parse does, or else finds a tag likewise. A word that is neither is NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_position_find(ny_client *client, const char *table_name, const char *text,
                                     ny_timestamp *position, ny_status *status);
