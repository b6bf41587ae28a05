/* Times that name a snapshot. */
#pragma once

#include "base/status.h"
#include "runtime/timestamp.h"

/* Reads an ISO 8601 time (UTC unless it has an offset). The snapshot is never 0. */
NY_MUST_USE ny_code ny_as_of_parse(const char *text, ny_timestamp *snapshot, ny_status *status);
/* Reads such a time, or the `_ts` of a change, which may be 0. */
NY_MUST_USE ny_code ny_position_parse(const char *text, ny_timestamp *position, ny_status *status);
ny_timestamp ny_as_of_micros(int64_t micros); /* Likewise never 0, which the engine takes for the present. */
