/* Puts records in the order of their keys, in bounded memory whatever their size: sorted runs go to a temporary file
 * and are merged. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/status.h"

typedef struct ny_sorter ny_sorter;

/* Borrows `temp_directory`. */
ny_sorter *ny_sorter_open(const char *temp_directory, size_t memory_bytes);
void ny_sorter_close(ny_sorter *sorter);

NY_MUST_USE ny_code ny_sorter_add(ny_sorter *sorter, ny_slice key, ny_slice record, ny_status *status);

/* Hands over every record, once, after the last has been added. Stops with NY_ABORTED once *interrupted is true; that
 * may be NULL. */
typedef ny_code ny_sorter_sink(void *context, ny_slice key, ny_slice record, ny_status *status);
NY_MUST_USE ny_code ny_sorter_drain(ny_sorter *sorter, ny_sorter_sink *sink, void *context,
                                    const atomic_bool *interrupted, ny_status *status);
