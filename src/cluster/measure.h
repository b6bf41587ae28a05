/* The metrics of a server's part in its cluster. Any thread may call. Histograms last as long as the ny_cluster. */
#pragma once

#include "cluster/master.h"
#include "runtime/metrics.h"

const ny_histogram *ny_cluster_round_trips(const ny_cluster *cluster);
/* Sets those that need no look at the tablets. Returns a number that stays the same for as long as nothing happens
 * that could change the others. */
uint64_t ny_master_measure(ny_master *master, ny_master_metrics *out);
size_t ny_master_catalog_bytes(ny_master *master); /* 0 unless it leads. */
/* Whether a tablet cannot be located only because it has just been dropped, or has been in creation for under 30 s. */
bool ny_master_is_in_passing(ny_master *master, const ny_table *table, uint32_t tablet);
