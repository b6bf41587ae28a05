/* How long a client's write may wait for admission, and whether its client may then be told to retry. */
#pragma once

#include "base/common.h"

/* From the time that is left to its deadline, which is UINT64_MAX if it has none. Never 0. */
uint64_t ny_patience_micros(uint64_t left_micros, bool is_retry);

/* Kudu's Java client forgets a request's id and deadline when it times out. If a retry falls due after that, it sends
 * the rows again as a new request that never ends: they may be applied twice, and take the place of writes that someone
 * still waits for. So close to its deadline, a write that has failed is told that it has timed out. */
bool ny_patience_allows_retry(uint64_t waited_micros, uint64_t left_micros);
