/* The catalog's one secret row. No master keeps it in memory, so no listing can show it, and its bytes mean nothing
 * here. */
#include "cluster/master/keyring_row.h"

#include "cluster/master/state.h"

static ny_code copy_value(void *out, int kind, ny_slice key, ny_slice value, ny_status *status) {
    (void)kind, (void)status;
    if (key.size == 0) ny_put_bytes(out, value.data, value.size);
    return NY_OK;
}

ny_code ny_master_read_keyring(ny_master *master, ny_buffer *out, ny_status *status) {
    ny_node *node = master->cluster->node;
    ny_slot *slot = NULL;
    if (ny_node_use_replica(node, &(ny_id){NY_CATALOG_TABLET_ID}, &slot, status) != NY_OK)
        return status->code = NY_ILLEGAL_STATE;
    ny_replica *replica = ny_slot_replica(slot);
    ny_code code = ny_replica_can_read(replica, status);
    if (code == NY_OK)
        code = ny_catalog_scan_kind(ny_replica_tablet(replica), ny_node_snapshot(node), NY_ROW_KEYRING, copy_value, out,
                                    status);
    if (code != NY_OK) (void)ny_slot_note_read_error(slot, status);
    ny_slot_release(slot);
    return code;
}

/* Without keys nobody could log in to free a full disk, so the write may use the reserve. */
static ny_code write_row(ny_master *master, ny_slice value, ny_status *status) {
    ny_catalog_edit edit = {0};
    ny_edit_row(&edit, NY_ROW_KEYRING, "", &value);
    if (master->lead->is_alone) return ny_node_edit_catalog(master->cluster->node, &edit, true, status);
    return ny_master_write(master, &edit, true, status);
}

ny_code ny_master_replace_keyring(ny_master *master, ny_slice before, ny_slice after, ny_status *status) {
    ny_code code = ny_master_begin(master, status);
    ny_mutex_unlock(&master->mutex);
    ny_buffer stored = {0};
    if (code == NY_OK) code = ny_master_read_keyring(master, &stored, status);
    if (code == NY_OK && !ny_slice_equal(ny_buffer_slice(&stored), before))
        code = ny_fail(status, NY_ABORTED, "another master has changed the keyring");
    if (code == NY_OK) code = write_row(master, after, status);
    ny_buffer_free(&stored);
    ny_mutex_lock(&master->mutex);
    ny_master_end(master);
    return code;
}
