/* Reads the catalog into memory when a master begins to lead.
 *
 * A tablet without a row of its own was made before there were members. Its one replica is on the server that its
 * table names, or else on the node that was alone, whose id is the cluster's. It gets its row with the first write. */
#include "cluster/master/state.h"
#include "runtime/log.h"

enum { ERRAND_CREATE = 1, ERRAND_DROP = 2 };

typedef struct {
    ny_id tablet_id, server_id;
    uint8_t kind;
} errand;

typedef struct {
    ny_id table_id;
    const ny_schema *schema;
} kept_schema;

typedef struct {
    ny_id id;
    ny_tracked_tablet *tablet;
    uint32_t schema_version; /* Of its founding. */
} tablet_row;

typedef struct {
    ny_lead *lead;
    bool has_masters_row;
    NY_ARRAY(tablet_row) tablets;
    NY_ARRAY(errand) errands;
    NY_ARRAY(kept_schema) schemas;
    NY_ARRAY(ny_known_server) servers;
    ny_ids implied_servers;
} loader;

#define FIND_ID(array, id)                                                                                             \
    ((array).count ? bsearch(id, (array).items, (array).count, sizeof *(array).items, ny_id_order) : NULL)
#define SORT_BY_ID(array)                                                                                              \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, ny_id_order) : (void)0)

static bool take_cluster_row(loader *load, int kind, ny_slice key, ny_slice value) {
    if (kind == NY_ROW_MASTERS) return load->has_masters_row = ny_masters_row_decode(value, &load->lead->master_count);
    if (kind == NY_ROW_KEYRING) return ny_level_row_decode(value, &load->lead->stored_level);
    ny_id id;
    if (kind == NY_ROW_SCHEMA) key.size = NY_MIN(key.size, NY_ID_CHARS);
    if (!ny_id_parse(key, &id) || ny_is_catalog(&id)) return false;
    if (kind == NY_ROW_SERVER) {
        NY_PUSH(load->servers, (ny_known_server){.id = id});
        return ny_server_row_decode(value, &load->servers.items[load->servers.count - 1]);
    }
    if (kind == NY_ROW_SCHEMA) {
        NY_PUSH(load->schemas, (kept_schema){.table_id = id});
        return ny_schema_row_decode(value, &load->schemas.items[load->schemas.count - 1].schema);
    }
    if (kind == NY_ROW_TABLET) {
        tablet_row row = {.id = id, .tablet = NY_NEW(ny_tracked_tablet)};
        row.tablet->id = id;
        bool is_sound = ny_tablet_row_decode(value, row.tablet, &row.schema_version);
        NY_PUSH(load->tablets, row);
        return is_sound;
    }
    ny_reader reader = {.rest = value};
    errand row = {.tablet_id = id, .kind = ny_read_u8(&reader)};
    if ((row.kind != ERRAND_CREATE && row.kind != ERRAND_DROP) || !ny_id_parse(reader.rest, &row.server_id))
        return false;
    NY_PUSH(load->errands, row);
    return true;
}

static ny_code take_row(void *context, int kind, ny_slice key, ny_slice value, ny_status *status) {
    loader *load = context;
    bool is_level = kind == NY_ROW_KEYRING && ny_slice_equal(key, ny_slice_of(NY_LEVEL_ROW_KEY));
    if (!is_level && (kind < NY_ROW_ERRAND || kind > NY_ROW_MASTERS))
        return ny_catalog_take_row(&load->lead->catalog, kind, key, value, status);
    if (take_cluster_row(load, kind, key, value)) return NY_OK;
    return ny_fail(status, NY_CORRUPTION, "a row of kind %d is malformed, or of a later format", kind);
}

static ny_code read_rows(ny_cluster *cluster, loader *load, ny_status *status) {
    ny_slot *slot = NULL;
    ny_code code = ny_node_use_replica(cluster->node, &(ny_id){NY_CATALOG_TABLET_ID}, &slot, status);
    if (code != NY_OK) return code;
    ny_replica *replica = ny_slot_replica(slot);
    ny_replica_state state;
    ny_replica_get_state(replica, &state);
    code = ny_replica_can_read(replica, status);
    if (code == NY_OK)
        code = ny_catalog_scan(ny_replica_tablet(replica), ny_node_snapshot(cluster->node), take_row, load, status);
    if (code != NY_OK) (void)ny_slot_note_read_error(slot, status);
    if (code == NY_OK && ny_replica_leading_term(replica) != load->lead->term)
        code = ny_fail(status, NY_ILLEGAL_STATE, "this master has ceased to lead");
    ny_slot_release(slot);
    ny_tracked_tablet *own = load->lead->catalog_tablet = NY_NEW(ny_tracked_tablet);
    *own = (ny_tracked_tablet){
        .id = {NY_CATALOG_TABLET_ID}, .membership = state.membership, .has_run = true, .is_ready = true};
    ny_id_map_add(&load->lead->tablets, own);
    ny_catalog_sort_tables(&load->lead->catalog);
    SORT_BY_ID(load->tablets);
    SORT_BY_ID(load->errands);
    return code;
}

static void mirror_node(ny_node *node, ny_catalog *catalog) {
    ny_node_get_tables(node, &catalog->tables);
    ny_names keys = {0}, values = {0};
    ny_node_list_notes(node, "", &keys, &values);
    for (size_t i = 0; i < keys.count; i++) ny_catalog_put_note(catalog, keys.items[i], values.items[i]);
    ny_names_free(&keys);
    ny_names_free(&values);
}

static const ny_schema *find_schema(const loader *load, const ny_table *table, uint32_t version) {
    if (table->schema->version == version) return table->schema;
    for (size_t i = 0; i < load->schemas.count; i++)
        if (load->schemas.items[i].schema->version == version &&
            ny_id_equal(&load->schemas.items[i].table_id, &table->id))
            return load->schemas.items[i].schema;
    return NULL;
}

static ny_tracked_tablet *claim_row(const loader *load, tablet_row *row, const ny_table *table) {
    ny_tracked_tablet *tablet = row->tablet;
    row->tablet = NULL;
    const ny_schema *schema = tablet->founding ? find_schema(load, table, row->schema_version) : NULL;
    /* A schema is let go once its founders have been seen, which may have been stored later. */
    if (schema) tablet->founding->schema = ny_schema_retain(schema);
    else ny_tablet_end_founding(tablet);
    return tablet;
}

static ny_tracked_tablet *imply(loader *load, const ny_table *table, uint32_t number, const ny_id *cluster_id) {
    const ny_id *id = &table->tablet_ids[number],
                *server_id = table->server_ids ? &table->server_ids[number] : cluster_id;
    const errand *open = FIND_ID(load->errands, id);
    ny_tracked_tablet *tablet = ny_tracked_tablet_create(id, server_id, 1, open ? table->schema : NULL);
    tablet->has_errand_row = open != NULL;
    ny_tablet_mark_dirty(load->lead, tablet);
    if (table->server_ids) NY_PUSH(load->implied_servers, *server_id);
    return tablet;
}

static ny_code link_table(loader *load, const ny_table *table, const ny_id *cluster_id, ny_status *status) {
    ny_lead *lead = load->lead;
    for (uint32_t i = 0; i < table->partitioning.tablet_count; i++) {
        const ny_id *id = &table->tablet_ids[i];
        tablet_row *row = FIND_ID(load->tablets, id);
        if (ny_id_map_find(&lead->tablets, id) ||
            (row ? row->tablet->is_dropped : table->revision && !table->server_ids))
            return ny_fail(status, NY_CORRUPTION, "tablet %s of table %s is in two tables, dropped, or without members",
                           id->text, table->name);
        ny_id_map_add(&lead->tablets, row ? claim_row(load, row, table) : imply(load, table, i, cluster_id));
    }
    ny_table_track(lead, table);
    return NY_OK;
}

static void link_leftovers(loader *load) {
    ny_lead *lead = load->lead;
    for (size_t i = 0; i < load->tablets.count; i++) {
        tablet_row *row = &load->tablets.items[i];
        if (!row->tablet || !row->tablet->is_dropped) continue;
        ny_id_map_add(&lead->tablets, row->tablet);
        row->tablet = NULL;
    }
    for (size_t i = 0; i < load->errands.count; i++) {
        const errand *open = &load->errands.items[i];
        if (open->kind != ERRAND_DROP || ny_id_map_find(&lead->tablets, &open->tablet_id)) continue;
        ny_tracked_tablet *tablet = NY_NEW(ny_tracked_tablet);
        *tablet = (ny_tracked_tablet){.id = open->tablet_id, .is_dropped = true, .has_errand_row = true};
        ny_id_map_add(&lead->tablets, tablet);
        ny_tablet_mark_dirty(lead, tablet);
        NY_PUSH(load->implied_servers, open->server_id);
    }
    for (size_t i = 0; i < load->schemas.count; i++) {
        ny_tracked_table *table = ny_id_map_find(&lead->tables, &load->schemas.items[i].table_id);
        if (table) NY_PUSH(table->kept_versions, load->schemas.items[i].schema->version);
    }
}

static void free_lead(ny_lead *lead) {
    if (!lead) return;
    for (size_t i = 0; i < lead->tablets.count; i++) ny_tracked_tablet_free(lead->tablets.items[i]);
    for (size_t i = 0; i < lead->tables.count; i++) ny_tracked_table_free(lead->tables.items[i]);
    ny_id_map_free(&lead->tablets);
    ny_id_map_free(&lead->tables);
    ny_catalog_free(&lead->catalog);
    free(lead->dirty.items);
    free(lead->unsettled.items);
    free(lead->spreading.items);
    free(lead);
}

void ny_lead_unload_locked(ny_master *master) {
    free_lead(master->lead);
    master->lead = NULL;
    ny_servers_end_lead_locked(master);
}

/* What a server has said itself counts for more than what is stored of it. One that is not stored must ask again, since
 * it may have been forgotten. */
static void install_servers_locked(ny_master *master, const loader *load) {
    for (size_t i = 0; i < master->servers.count; i++) ((ny_known_server *)master->servers.items[i])->is_listed = false;
    for (size_t i = 0; i < load->servers.count; i++) {
        const ny_known_server *stored = &load->servers.items[i];
        ny_known_server *server = ny_server_get_locked(master, &stored->id);
        server->is_listed = stored->is_listed;
        server->mode = stored->mode;
        server->mode_since_sec = stored->mode_since_sec;
        if (!server->has_reported) {
            server->info = stored->info;
            server->peer_address = stored->peer_address;
            if (*server->peer_address.host) ny_peer_suggest_address(server->peer, &server->peer_address);
        } else if (server->info.instance_seqno != stored->info.instance_seqno) {
            ny_server_mark_dirty_locked(master, server);
        }
    }
    for (size_t i = 0; i <= load->implied_servers.count; i++) {
        const ny_id *id = i < load->implied_servers.count ? &load->implied_servers.items[i] : &master->cluster->self.id;
        ny_known_server *server = ny_server_get_locked(master, id);
        if (!server->is_listed) ny_server_mark_dirty_locked(master, server);
        server->is_listed = true;
    }
}

static void install(ny_master *master, const loader *load) {
    ny_lead *lead = load->lead;
    ny_mutex_lock(&master->mutex);
    ny_lead_unload_locked(master);
    master->lead = lead;
    lead->since_micros = ny_master_now(master);
    install_servers_locked(master, load);
    for (size_t i = 0; i < lead->tablets.count; i++) ny_tablet_track_locked(master, lead->tablets.items[i]);
    ny_servers_judge_locked(master);
    ny_mutex_unlock(&master->mutex);
}

ny_code ny_lead_load(ny_master *master, uint64_t term, ny_status *status) {
    ny_cluster *cluster = master->cluster;
    loader load = {.lead = NY_NEW(ny_lead)};
    ny_lead *lead = load.lead;
    lead->term = term;
    lead->is_alone = ny_node_is_alone(cluster->node);
    ny_code code = NY_OK;
    if (lead->is_alone) mirror_node(cluster->node, &lead->catalog);
    else code = read_rows(cluster, &load, status);
    ny_id cluster_id = ny_node_cluster_id(cluster->node);
    const ny_tables *tables = &lead->catalog.tables;
    for (size_t i = 0; code == NY_OK && i < tables->count; i++)
        code = link_table(&load, tables->items[i], &cluster_id, status);
    if (code == NY_OK) {
        link_leftovers(&load);
        lead->is_formed = load.has_masters_row || tables->count > 0 || ny_masters_first_count(master) == 1;
        if (!lead->is_alone) ny_log(NY_LOG_INFO, "this master leads, with %zu tables", tables->count);
        install(master, &load);
    } else {
        free_lead(lead);
        ny_status_prefix(status, "cannot load the catalog");
    }
    for (size_t i = 0; i < load.tablets.count; i++) ny_tracked_tablet_free(load.tablets.items[i].tablet);
    for (size_t i = 0; i < load.schemas.count; i++) ny_schema_release(load.schemas.items[i].schema);
    free(load.tablets.items);
    free(load.errands.items);
    free(load.schemas.items);
    free(load.servers.items);
    free(load.implied_servers.items);
    return code;
}
