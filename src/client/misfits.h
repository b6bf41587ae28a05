/* Searches a column for a value that another type or nullability would not hold. Private to this folder. */
#pragma once

#include "client/client.h"

typedef struct {
    ny_client *client;
    uint32_t column_id;
    ny_column_shape shape;
    bool has_found; /* The failure is a misfit, which its message names. */
} ny_misfit_search;

/* Among all that any snapshot up to `snapshot` can see. `table` was opened after that was taken. */
NY_MUST_USE ny_code ny_misfits_search_all(ny_misfit_search *search, const ny_table *table, ny_timestamp snapshot,
                                          ny_status *status);
/* Among what was written in [start, end). NY_INVALID_ARGUMENT without a misfit if that history has expired. */
NY_MUST_USE ny_code ny_misfits_search_written(ny_misfit_search *search, const ny_table *table, ny_timestamp start,
                                              ny_timestamp end, ny_status *status);
