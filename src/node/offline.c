#include "node/offline.h"

#include <inttypes.h>

#include "node/internal.h"
#include "node/member_file.h"

#define MEMORY_LIMIT_BYTES (256 * NY_MIB) /* Only sizes the log's files, since no tablet is loaded. */

struct ny_offline {
    ny_node *node; /* Begun, with its log, and no more. */
};

ny_code ny_offline_open(ny_os *os, const char *path, bool read_only, ny_offline **out, ny_status *status) {
    ny_offline *offline = NY_NEW(ny_offline);
    ny_code code =
        ny_node_begin(os, path, read_only ? NY_DISK_INSPECT : NY_DISK_OPEN, MEMORY_LIMIT_BYTES, &offline->node, status);
    if (code == NY_OK) {
        ny_wal_options options = ny_node_log_options(offline->node, false);
        code = ny_wal_open(&options, &offline->node->env.wal, status);
    }
    if (code != NY_OK) ny_offline_close(offline);
    *out = code == NY_OK ? offline : NULL;
    return code;
}

void ny_offline_close(ny_offline *offline) {
    if (!offline) return;
    ny_node_free(offline->node);
    free(offline);
}

ny_code ny_offline_read(ny_offline *offline, const ny_id *tablet_id, ny_stored_replica *out, ny_status *status) {
    ny_node *node = offline->node;
    ny_code code = ny_replica_read_stored(&node->env, ny_disk_tablets_path(node->disk), tablet_id, out, status);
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
        code = ny_replica_store_forced(&node->env, ny_disk_tablets_path(node->disk), &each->tablet_id, &each->old,
                                       &each->forced, status);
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
