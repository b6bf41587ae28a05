#include "node/internal.h"

void ny_node_tune(ny_node *node, const ny_node_tuning *tuning) {
    ny_mutex_lock(&node->mutex);
    node->tuning = *tuning;
    node->does_upkeep = true;
    for (size_t i = 0; i < node->slots.count; i++) ny_upkeep_list_locked(node->slots.items[i]);
    ny_mutex_unlock(&node->mutex);
}
