#include "node/offline.h"

#include <inttypes.h>

#include "node/internal.h"
#include "node/member_file.h"

#define MEMORY_LIMIT_BYTES (256 * NY_MIB) /* Only sizes the log's files, since no tablet is loaded. */

struct ny_offline {
    ny_node *node; /* Begun, with its logs, and no more. */
    ny_seats roster;
};

ny_code ny_offline_open(ny_os *os, const ny_disk_layout *layout, bool read_only, ny_offline **out, ny_status *status) {
    ny_offline *offline = NY_NEW(ny_offline);
    ny_code code = ny_node_begin(os, layout, read_only ? NY_DISK_INSPECT : NY_DISK_OPEN, MEMORY_LIMIT_BYTES,
                                 &offline->node, status);
    if (code == NY_OK) code = ny_node_open_logs(offline->node, false, status);
    if (code == NY_OK) ny_roster_load(offline->node->roster_log, &offline->roster);
    if (code != NY_OK) ny_offline_close(offline);
    *out = code == NY_OK ? offline : NULL;
    return code;
}

void ny_offline_close(ny_offline *offline) {
    if (!offline) return;
    ny_node_free(offline->node);
    free(offline->roster.items);
    free(offline);
}

/* NULL if it has been removed. */
static const ny_root *data_root_of(const ny_offline *offline, const ny_id *tablet_id) {
    const ny_seat *seat = ny_seats_find(&offline->roster, tablet_id);
    return ny_node_find_data_root(offline->node, seat ? seat->raft_id : ny_replica_founder_id(tablet_id->text));
}

ny_code ny_offline_read(ny_offline *offline, const ny_id *tablet_id, ny_stored_replica *out, ny_status *status) {
    ny_node *node = offline->node;
    const ny_root *data = data_root_of(offline, tablet_id);
    ny_code code =
        data ? ny_root_health(data, status) : ny_fail(status, NY_NOT_FOUND, "its directory has been removed");
    if (code == NY_OK) code = ny_replica_read_stored(&node->env, ny_root_tablets_path(data), tablet_id, out, status);
    if (code == NY_NOT_FOUND)
        ny_status_prefix(status, "%s has no replica of tablet %s", ny_disk_path(node->disk), tablet_id->text);
    return code;
}

ny_code ny_offline_store(ny_offline *offline, const ny_offline_rewrite *rewrites, size_t rewrite_count,
                         const ny_peer_address_entry *addresses, size_t address_count, ny_status *status) {
    ny_node *node = offline->node;
    ny_member_file file;
    ny_code code = ny_member_file_read(node->os, ny_disk_path(node->disk), &file, status);
    if (code == NY_NOT_FOUND)
        return ny_fail(status, NY_INVALID_ARGUMENT, "%s is in no cluster, so its tablets have no other members",
                       ny_disk_path(node->disk));
    if (code == NY_OK)
        code = ny_peers_store_addresses(node->os, ny_disk_path(node->disk), addresses, address_count, status);
    for (size_t i = 0; code == NY_OK && i < rewrite_count; i++) {
        const ny_offline_rewrite *each = &rewrites[i];
        code = ny_replica_store_forced(&node->env, ny_root_tablets_path(data_root_of(offline, &each->tablet_id)),
                                       &each->tablet_id, &each->old, &each->forced, status);
        if (code != NY_OK)
            ny_status_prefix(status, "tablet %s, after %zu of %zu were rewritten", each->tablet_id.text, i,
                             rewrite_count);
    }
    return code;
}

ny_code ny_offline_set_term(ny_offline *offline, const ny_id *tablet_id, uint64_t term, ny_status *status) {
    ny_stored_replica stored;
    ny_code code = ny_offline_read(offline, tablet_id, &stored, status);
    if (code != NY_OK) return code;
    if (term <= stored.term)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "specified term %" PRIu64 " must be higher than current term %" PRIu64, term, stored.term);
    return ny_replica_store_term(&offline->node->env, &stored, term, status);
}
