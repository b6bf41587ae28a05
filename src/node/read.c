/* Scans and statistics for callers that may wait. */
#include "node/internal.h"

ny_code ny_node_open_scan(ny_node *node, const ny_table *table, uint32_t tablet, const ny_scan_spec *spec,
                          ny_scan **out, ny_status *status) {
    *out = NULL;
    ny_slot *slot = NULL;
    ny_code code = ny_slot_acquire(node, ny_slot_id_of(table, tablet), &slot, status);
    if (code != NY_OK) return code;
    /* A tablet that cannot log an alter, on a full disk say, still serves the columns that it has. */
    ny_status catch_up_status;
    ny_code catch_up_code = ny_slot_catch_up(slot, table->schema, &catch_up_status);
    code = ny_slot_await(slot, spec->snapshot, status);
    ny_scan_spec own = *spec;
    if (!own.schema) own.schema = table->schema;
    own.is_changes |= table->is_changes;
    /* A transaction that cannot go on is no reason to refresh the table. */
    if (code == NY_OK && (code = ny_scan_open(ny_replica_tablet(slot->replica), &own, out, status)) == NY_ABORTED)
        code = status->code = NY_INVALID_ARGUMENT;
    if (code != NY_OK && catch_up_code != NY_OK) {
        *status = catch_up_status;
        code = catch_up_code;
    }
    ny_slot_release(slot);
    return code;
}

ny_code ny_node_tablet_stats(ny_node *node, const ny_table *table, uint32_t tablet, ny_tablet_stats *out,
                             ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_slot_acquire(node, ny_slot_id_of(table, tablet), &slot, status);
    if (code != NY_OK) return code;
    *out = ny_tablet_get_stats(ny_replica_tablet(slot->replica));
    ny_slot_release(slot);
    return NY_OK;
}

ny_code ny_node_column_stats(ny_node *node, const ny_table *table, uint32_t tablet, uint32_t column_id,
                             ny_column_stats *out, ny_status *status) {
    *out = (ny_column_stats){0};
    if (table->is_changes) return NY_OK;
    ny_slot *slot = NULL;
    ny_code code = ny_slot_acquire(node, ny_slot_id_of(table, tablet), &slot, status);
    if (code != NY_OK) return code;
    code = ny_slot_await(slot, ny_node_tablet_snapshot(node, table, tablet), status);
    /* Of a tablet that has missed an alter, nothing is known. */
    if (code == NY_OK && ny_replica_schema_version(slot->replica) >= table->schema->version)
        code = ny_tablet_column_stats(ny_replica_tablet(slot->replica), column_id, out, status);
    if (code != NY_OK) (void)ny_slot_note_read_error(slot, status);
    ny_slot_release(slot);
    return code;
}
