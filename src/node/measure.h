/* A node's metrics. Any thread may call, and nothing waits for a disk. Histograms last as long as the node. */
#pragma once

#include "node/node.h"
#include "replica/measure.h"

/* For each replica, in order. It is brief, since a drop waits for it. `table` is borrowed, and NULL for the catalog and
 * for a replica that has no definition yet. */
typedef void ny_replica_visitor(void *context, const ny_id *tablet_id, const ny_table *table, uint32_t number,
                                const ny_tablet_metrics *metrics);
/* Also sets the metrics that count replicas, of which the catalog's is none. */
void ny_node_measure_replicas(ny_node *node, ny_replica_visitor *visit, void *context,
                              ny_tablet_server_metrics *totals);
/* Stays the same for as long as no replica comes, goes, changes its state, applies an entry, or is scanned. */
uint64_t ny_node_activity(const ny_node *node);

/* Sets those that concern its memory, its jobs and its writes. */
void ny_node_measure(ny_node *node, ny_process_metrics *process, ny_tablet_server_metrics *tablet_server);
uint64_t ny_node_log_busy_micros(const ny_node *node, const ny_root *root); /* See wal/busy.h. 0 if it has no log. */
/* How long its latest check has taken, which under a flush or a merge syncs a block. 0 if it is the only root. */
uint64_t ny_node_probe_micros(const ny_node *node, const ny_root *root);
void ny_node_measure_root(const ny_node *node, const ny_root *root, ny_directory_metrics *out);
