/* What a node and its cluster do for the coordinator. */
#pragma once

#include "node/coordinator.h"
#include "runtime/metrics.h"

/* For a node's own opening and closing. */
struct ny_txn_hub *ny_txn_hub_create(ny_node *node);
void ny_txn_listen(ny_node *node);  /* Before its peers start. */
void ny_txn_recover(ny_node *node); /* Blocks. Embedded: ends what an earlier process left staged, as far as it can. */
/* Blocks, and may be repeated. In a cluster, its replicas have stopped. Calls under way fail, and so do later ones. */
void ny_txn_stop(ny_node *node);
void ny_txn_hub_free(struct ny_txn_hub *hub); /* After the timer loop. */

/* What the coordinator asks of the master beside it. Neither blocks. */
typedef struct {
    /* The server that leads a tablet, as far as the master of that term knows. NY_NOT_FOUND if it has been dropped.
     * For a fence, NY_ABORTED if its table is only kept for RECALL, which its server may not have heard yet. */
    ny_code (*locate)(void *context, uint64_t term, const ny_id *tablet_id, bool is_for_fence, ny_id *server_id);
    /* Whether all servers have transactions. Any failure but NY_NOT_SUPPORTED will pass. */
    ny_code (*check_level)(void *context, ny_status *status);
    void *context;
} ny_txn_master;
void ny_txn_set_master(ny_node *node, ny_txn_master master); /* Before the node starts. It lasts until the stop. */

/* Often, from one loop. `leader` of the masters may not be set; `term` is 0 unless the catalog leads here, and has
 * caught up. */
void ny_txn_follow_cluster(ny_node *node, const ny_id *leader, uint64_t term);

/* Sets the metrics of transactions. Returns a number that changes whenever they do. */
uint64_t ny_txn_measure(ny_node *node, ny_master_metrics *out);
