#include "disk/room.h"
#include "node/internal.h"

void ny_node_tune(ny_node *node, const ny_node_tuning *tuning) {
    for (size_t i = 0; i < ny_disk_root_count(node->disk); i++)
        ny_root_set_reserves(ny_disk_root(node->disk, i), tuning->log_reserve_bytes, tuning->data_reserve_bytes);
    ny_mutex_lock(&node->mutex);
    node->tuning = *tuning;
    node->does_upkeep = true;
    for (size_t i = 0; i < node->slots.count; i++) ny_upkeep_list_locked(node->slots.items[i]);
    ny_mutex_unlock(&node->mutex);
}
