/* The choice of roots, for those who count replicas themselves. */
#pragma once

#include "node/copy/host.h"

/* Siblings are the replicas of the table that is being placed. */
typedef struct {
    uint64_t log_load, log_siblings;
    uint64_t folders, folder_siblings;
} ny_root_tally;
typedef struct {
    ny_root_tally roots[NY_ROOTS_MAX]; /* By number. */
} ny_tallies;

void ny_tallies_count(ny_tallies *tallies, const ny_placement *place, bool is_sibling);
/* Each sets its half of the place. A full root is chosen only if all are. */
NY_MUST_USE ny_code ny_choose_log(const ny_node *node, const ny_tallies *tallies, ny_placement *place,
                                  ny_status *status);
NY_MUST_USE ny_code ny_choose_data_root(const ny_node *node, const ny_tallies *tallies, ny_placement *place,
                                        ny_status *status);
