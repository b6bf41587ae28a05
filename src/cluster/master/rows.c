/* The rows that a cluster adds to the catalog, and writing them. See docs/formats/entries.md. */
#include "cluster/master/state.h"

enum { ROW_FORMAT = 1, ROWS_PER_WRITE = 10000 };
enum { TABLET_NEW, TABLET_RUNNING, TABLET_DROPPED };

static void put_row(ny_catalog_edit *edit, ny_row_kind kind, const char *key, ny_buffer *value) {
    ny_slice bytes = ny_buffer_slice(value);
    ny_edit_row(edit, kind, key, value->size ? &bytes : NULL);
    ny_buffer_free(value);
}

void ny_edit_tablet(ny_catalog_edit *edit, const ny_tracked_tablet *tablet) {
    ny_buffer value = {0};
    if (!tablet->is_expired) {
        ny_put_u8(&value, ROW_FORMAT);
        ny_put_u8(&value, tablet->is_dropped ? TABLET_DROPPED : tablet->has_run ? TABLET_RUNNING : TABLET_NEW);
    }
    if (!tablet->is_dropped) {
        ny_membership_encode(&tablet->membership, &value);
        ny_put_u16(&value, tablet->founding ? tablet->founding->owed : 0);
    }
    if (tablet->founding) {
        ny_membership_encode(&tablet->founding->founders, &value);
        ny_put_u32(&value, tablet->founding->schema->version);
    }
    put_row(edit, NY_ROW_TABLET, tablet->id.text, &value);
    if (tablet->has_errand_row) ny_edit_row(edit, NY_ROW_ERRAND, tablet->id.text, NULL);
}

bool ny_tablet_row_decode(ny_slice value, ny_tracked_tablet *tablet, uint32_t *schema_version) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return false;
    uint8_t state = ny_read_at_most(&reader, TABLET_DROPPED);
    tablet->is_dropped = state == TABLET_DROPPED;
    tablet->has_run = tablet->is_ready = state == TABLET_RUNNING;
    if (!tablet->is_dropped) ny_membership_decode(&reader, &tablet->membership);
    uint16_t owed = tablet->is_dropped ? 0 : ny_read_u16(&reader);
    if (owed) {
        tablet->founding = NY_NEW(ny_founding);
        tablet->founding->owed = owed;
        ny_membership_decode(&reader, &tablet->founding->founders);
        *schema_version = ny_read_u32(&reader);
        if (owed >> tablet->founding->founders.count || tablet->founding->founders.index != 1) return false;
    }
    return !reader.failed && reader.rest.size == 0;
}

void ny_edit_server(ny_catalog_edit *edit, const ny_known_server *server) {
    ny_buffer value = {0};
    if (server->is_listed || server->mode != NY_MODE_NORMAL) {
        ny_put_u8(&value, ROW_FORMAT);
        ny_put_u8(&value, server->is_listed);
        ny_put_u8(&value, (uint8_t)server->mode);
        ny_put_u64(&value, (uint64_t)server->mode_since_sec);
        ny_server_info_encode(&server->info, &value);
        ny_address_encode(&server->peer_address, &value);
    }
    put_row(edit, NY_ROW_SERVER, server->id.text, &value);
}

bool ny_server_row_decode(ny_slice value, ny_known_server *server) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return false;
    server->is_listed = ny_read_at_most(&reader, 1);
    server->mode = ny_read_at_most(&reader, NY_MODE_DECOMMISSIONING);
    server->mode_since_sec = (int64_t)ny_read_u64(&reader);
    ny_server_info_decode(&reader, &server->info);
    ny_address_decode(&reader, &server->peer_address);
    return !reader.failed && reader.rest.size == 0 && ny_id_equal(&server->info.id, &server->id);
}

void ny_edit_schema(ny_catalog_edit *edit, const ny_id *table_id, uint32_t version, const ny_schema *schema) {
    ny_buffer value = {0};
    if (schema) {
        ny_put_u8(&value, ROW_FORMAT);
        ny_schema_encode(schema, &value);
    }
    char *key = ny_format("%s:%u", table_id->text, version);
    put_row(edit, NY_ROW_SCHEMA, key, &value);
    free(key);
}

bool ny_schema_row_decode(ny_slice value, const ny_schema **out) {
    ny_reader reader = {.rest = value};
    ny_status ignored;
    return ny_read_u8(&reader) == ROW_FORMAT && ny_schema_decode(&reader, out, &ignored) == NY_OK && !reader.rest.size;
}

void ny_edit_masters(ny_catalog_edit *edit, uint32_t master_count) {
    ny_edit_row(edit, NY_ROW_MASTERS, "", &(ny_slice){(const uint8_t[]){ROW_FORMAT, (uint8_t)master_count}, 2});
}

bool ny_masters_row_decode(ny_slice value, uint32_t *master_count) {
    ny_reader reader = {.rest = value};
    if (ny_read_u8(&reader) != ROW_FORMAT) return false;
    *master_count = ny_read_at_most(&reader, NY_MEMBERS_MAX);
    return !reader.failed && reader.rest.size == 0;
}

typedef struct {
    ny_event finished;
    ny_status failure;
} wait_for_proposal;

static void end_proposal(ny_proposal *proposal) {
    wait_for_proposal *wait = proposal->context;
    if (proposal->failure) wait->failure = *proposal->failure;
    ny_event_set(&wait->finished);
}

ny_code ny_master_propose(ny_master *master, ny_proposal *proposal, const ny_member_step *steps, size_t step_count,
                          ny_status *status) {
    ny_slot *slot = NULL;
    if (ny_node_use_replica(master->cluster->node, &(ny_id){NY_CATALOG_TABLET_ID}, &slot, status) != NY_OK) {
        ny_buffer_free(&proposal->body);
        return status->code = NY_ILLEGAL_STATE;
    }
    wait_for_proposal wait = {0};
    ny_event_init(&wait.finished, master->cluster->os);
    proposal->done = end_proposal;
    proposal->context = &wait;
    ny_code code = steps ? ny_replica_change_members(ny_slot_replica(slot), 0, steps, step_count, proposal, status)
                         : ny_replica_propose(ny_slot_replica(slot), proposal, status);
    if (code != NY_OK) ny_event_set(&wait.finished);
    ny_event_wait(&wait.finished);
    proposal->context = NULL;
    ny_slot_release(slot);
    ny_buffer_free(&proposal->body);
    free(proposal->outcome.reply.errors.items);
    if (wait.failure.code == NY_OK) return code;
    ny_mutex_lock(&master->mutex);
    master->lead->is_in_doubt = true;
    ny_mutex_unlock(&master->mutex);
    return (*status = wait.failure).code;
}

ny_code ny_master_write(ny_master *master, ny_catalog_edit *edit, bool is_essential, ny_status *status) {
    ny_proposal proposal = {.kind = NY_ENTRY_WRITE, .essential = is_essential, .required_term = master->lead->term};
    ny_code code = ny_edit_finish(edit, &proposal.body, status);
    return code == NY_OK ? ny_master_propose(master, &proposal, NULL, 0, status) : code;
}

typedef struct {
    ny_tracked_tablet *tablet;
    bool has_run, is_expired; /* As written. */
} written_tablet;
typedef NY_ARRAY(written_tablet) written_tablets;

static void finish_tablet_locked(ny_lead *lead, written_tablet written) {
    ny_tracked_tablet *tablet = written.tablet;
    tablet->has_errand_row = false;
    if (written.has_run && !tablet->is_ready) tablet->is_ready = lead->plan_is_stale = true;
    if (!written.is_expired || !tablet->is_expired || tablet->is_dirty || tablet->is_unsettled) return;
    ny_id_map_remove(&lead->tablets, tablet);
    ny_tracked_tablet_free(tablet);
}

static ny_code store_some(ny_master *master, bool *has_more, ny_status *status) {
    ny_lead *lead = master->lead;
    ny_catalog_edit edit = {0};
    written_tablets tablets = {0};
    NY_ARRAY(ny_known_server *) servers = {0};
    ny_mutex_lock(&master->mutex);
    for (size_t i = 0; lead->has_dirty_servers && i < master->servers.count; i++) {
        ny_known_server *server = master->servers.items[i];
        if (!server->is_dirty) continue;
        server->is_dirty = false;
        ny_edit_server(&edit, server);
        NY_PUSH(servers, server);
    }
    lead->has_dirty_servers = false;
    while (lead->dirty.count > 0 && tablets.count < ROWS_PER_WRITE) {
        ny_tracked_tablet *tablet = lead->dirty.items[--lead->dirty.count];
        tablet->is_dirty = false;
        ny_edit_tablet(&edit, tablet);
        NY_PUSH(tablets, (written_tablet){tablet, tablet->has_run, tablet->is_expired});
    }
    *has_more = lead->dirty.count > 0;
    ny_mutex_unlock(&master->mutex);

    ny_code code = edit.ops.count ? ny_master_write(master, &edit, true, status) : NY_OK;
    ny_mutex_lock(&master->mutex);
    for (size_t i = 0; code != NY_OK && i < servers.count; i++) ny_server_mark_dirty_locked(master, servers.items[i]);
    for (size_t i = 0; i < tablets.count; i++) {
        if (code == NY_OK) finish_tablet_locked(lead, tablets.items[i]);
        else ny_tablet_mark_dirty(lead, tablets.items[i].tablet);
    }
    ny_mutex_unlock(&master->mutex);
    free(tablets.items);
    free(servers.items);
    return code;
}

ny_code ny_master_store_dirty(ny_master *master, ny_status *status) {
    ny_code code = NY_OK;
    for (bool has_more = true; code == NY_OK && has_more;) code = store_some(master, &has_more, status);
    return code;
}
