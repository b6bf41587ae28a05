/* The catalog remembers the level that all servers have reached, for the sake of those that are down when a master
 * starts. What a server has said since counts for more. */
#include "cluster/master/level.h"

#include "cluster/master/state.h"

enum { ROW_FORMAT = 1, LISTENING_SECONDS = 5 };

_Static_assert((int)NY_LEVEL_ATOMIC == NY_PACKET_VERSION_OF_TRANSACTIONS, "levels are versions of packets");

static uint16_t level_of(const ny_lead *lead, const ny_known_server *server) {
    return server->start ? ny_peer_version(server->peer) : lead->stored_level;
}

static const ny_known_server *lowest_locked(const ny_master *master) {
    const ny_known_server *lowest = NULL;
    for (size_t i = 0; i < master->servers.count; i++) {
        const ny_known_server *server = master->servers.items[i];
        if (server->is_listed && (!lowest || level_of(master->lead, server) < level_of(master->lead, lowest)))
            lowest = server;
    }
    return lowest;
}

static ny_code refuse_locked(const ny_master *master, const ny_known_server *server, const char *what,
                             ny_status *status) {
    ny_address_text address = ny_address_format(&server->peer_address);
    if (server->start)
        return ny_fail(status, NY_NOT_SUPPORTED, "%s need every server to be upgraded, and server %s at %s is not",
                       what, server->id.text, address.text);
    bool may_yet_report = ny_master_now(master) < master->lead->since_micros + NY_SECONDS(LISTENING_SECONDS);
    return ny_fail(status, may_yet_report ? NY_SERVICE_UNAVAILABLE : NY_NOT_SUPPORTED,
                   "%s need every server to be upgraded, and server %s at %s has not been heard from: start it, or run "
                   "`nyala cluster forget`",
                   what, server->id.text, address.text);
}

ny_code ny_master_check_level(ny_master *master, ny_level level, const char *what, ny_status *status) {
    ny_mutex_lock(&master->mutex);
    ny_code code = ny_master_check_locked(master, status);
    const ny_known_server *lowest = code == NY_OK && !master->lead->is_alone ? lowest_locked(master) : NULL;
    if (lowest && level_of(master->lead, lowest) < level) code = refuse_locked(master, lowest, what, status);
    ny_mutex_unlock(&master->mutex);
    return code;
}

ny_code ny_level_admit_locked(const ny_master *master, const ny_peer *newcomer, ny_status *status) {
    const ny_lead *lead = ny_master_lead_locked(master);
    if (!lead || ny_peer_version(newcomer) >= lead->stored_level) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "this server is of an earlier release than all others in the cluster, and could not read their "
                   "tablets: upgrade it, and start again");
}

/* Levels below the first that anything asks for are all stored as none. */
static uint16_t level_to_store_locked(const ny_master *master) {
    const ny_known_server *lowest = master->lead->is_alone || !master->lead->is_formed ? NULL : lowest_locked(master);
    uint16_t level = lowest ? level_of(master->lead, lowest) : master->lead->stored_level;
    return level < NY_LEVEL_ATOMIC ? 0 : level;
}

bool ny_level_needs_upkeep_locked(const ny_master *master) {
    return level_to_store_locked(master) != master->lead->stored_level;
}

ny_code ny_level_upkeep(ny_master *master, ny_status *status) {
    ny_mutex_lock(&master->mutex);
    uint16_t level = level_to_store_locked(master);
    ny_mutex_unlock(&master->mutex);
    if (level == master->lead->stored_level) return NY_OK;
    ny_catalog_edit edit = {0};
    const uint8_t value[] = {ROW_FORMAT, (uint8_t)level, (uint8_t)(level >> 8)};
    ny_edit_row(&edit, NY_ROW_KEYRING, NY_LEVEL_ROW_KEY, level ? &(ny_slice){value, sizeof value} : NULL);
    ny_code code = ny_master_write(master, &edit, true, status);
    ny_mutex_lock(&master->mutex);
    if (code == NY_OK) master->lead->stored_level = level;
    ny_mutex_unlock(&master->mutex);
    return code;
}

bool ny_level_row_decode(ny_slice value, uint16_t *level) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return false;
    *level = ny_read_u16(&reader);
    return !reader.failed && reader.rest.size == 0;
}
