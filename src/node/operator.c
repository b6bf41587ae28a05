#include "node/internal.h"

void ny_node_tune(ny_node *node, const ny_node_tuning *tuning) {
    ny_mutex_lock(&node->mutex);
    node->tuning = *tuning;
    node->does_upkeep = true;
    ny_mutex_unlock(&node->mutex);
}
