#include "node/internal.h"

void ny_node_tune(ny_node *node, const ny_node_tuning *tuning) {
    ny_mutex_lock(&node->mutex);
    node->tuning = *tuning;
    node->does_upkeep = true;
    ny_mutex_unlock(&node->mutex);
}

uint64_t ny_node_tablet_term(ny_node *node, ny_id tablet) {
    return ny_wal_get_group(node->env.wal, ny_replica_founder_id(tablet.text)).hard_state.term;
}
