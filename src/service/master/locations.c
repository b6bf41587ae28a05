/* Where tablets are. Clients take whatever a page of locations leaves out for a hole in the table, so a page is whole
 * or fails. */
#include "column/format.h"
#include "rpc/convert/table.h"
#include "service/master/access.h"

enum { BUCKET_BYTES = 4, TABLET_IDS_MAX = 100000 };

/* The servers that one reply names. */
typedef struct {
    ny_master *master;
    ny_arena *arena;
    bool interns, lists_learners;
    ny_server_states known;
    uint32_t *places; /* For each of the known, 0 or one more than its place among the named. */
    NY_ARRAY(Kudu__Master__TSInfoPB *) named;
} directory;

static directory directory_open(const ny_master_state *self, ny_call *call, bool interns,
                                Kudu__Master__ReplicaTypeFilter filter) {
    directory servers = {.master = self->master,
                         .arena = ny_call_arena(call),
                         .interns = interns,
                         .lists_learners = filter == KUDU__MASTER__REPLICA_TYPE_FILTER__ANY_REPLICA};
    ny_master_list_servers(self->master, &servers.known);
    servers.places = NY_NEW_ARRAY(uint32_t, servers.known.count + 1);
    return servers;
}

static void directory_free(directory *servers) {
    free(servers->known.items);
    free(servers->places);
    free(servers->named.items);
}

/* Its place among the named, or -1 if the master has forgotten it. */
static int name_server(directory *servers, const ny_id *id) {
    const ny_server_state *server = ny_find_server_state(&servers->known, id);
    if (!server || !*server->info.address.host) return -1;
    uint32_t *place = &servers->places[server - servers->known.items];
    if (*place == 0) {
        Kudu__Master__TSInfoPB *info = ny_message_new(servers->arena, &kudu__master__tsinfo_pb__descriptor);
        info->permanent_uuid = ny_field_text(server->info.id.text);
        info->n_rpc_addresses = 1;
        info->rpc_addresses = ny_address_to_wire_list(&server->info.address, servers->arena);
        if (*server->location.text) info->location = (char *)server->location.text;
        NY_PUSH(servers->named, info);
        *place = (uint32_t)servers->named.count;
    }
    return (int)*place - 1;
}

static void add_replica(const directory *servers, uint32_t place, ny_replica_role role,
                        Kudu__Master__TabletLocationsPB *wire) {
    if (servers->interns) {
        Kudu__Master__TabletLocationsPB__InternedReplicaPB *replica =
            wire->interned_replicas[wire->n_interned_replicas++] =
                ny_message_new(servers->arena, &kudu__master__tablet_locations_pb__interned_replica_pb__descriptor);
        replica->ts_info_idx = place;
        replica->role = ny_role_to_wire(role);
    } else {
        Kudu__Master__TabletLocationsPB__ReplicaPB *replica = wire->deprecated_replicas[wire->n_deprecated_replicas++] =
            ny_message_new(servers->arena, &kudu__master__tablet_locations_pb__replica_pb__descriptor);
        replica->ts_info = servers->named.items[place];
        replica->role = ny_role_to_wire(role);
    }
}

static ny_code locate(directory *servers, const ny_table *table, uint32_t tablet, Kudu__Master__TabletLocationsPB **out,
                      ny_status *status) {
    ny_replica_locations location;
    ny_code code = ny_master_locate(servers->master, table, tablet, &location, status);
    if (code != NY_OK) return code;
    ny_arena *arena = servers->arena;
    Kudu__Master__TabletLocationsPB *wire = *out =
        ny_message_new(arena, &kudu__master__tablet_locations_pb__descriptor);
    wire->tablet_id = ny_field_text(table->tablet_ids[tablet].text);
    wire->partition = ny_partition_to_wire(table, tablet, arena);
    NY_SET_FIELD(wire, deprecated_stale, false); /* Old clients require it. */
    void *list = ny_arena_alloc(arena, location.count * sizeof(void *));
    if (servers->interns) wire->interned_replicas = list;
    else wire->deprecated_replicas = list;
    for (uint32_t i = 0; i < location.count; i++) {
        const ny_replica_location *replica = &location.replicas[i];
        int place =
            replica->role != NY_LEARNER || servers->lists_learners ? name_server(servers, &replica->server_id) : -1;
        if (place >= 0) add_replica(servers, (uint32_t)place, replica->role, wire);
    }
    if (wire->n_interned_replicas + wire->n_deprecated_replicas > 0) return NY_OK;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "no server of tablet %s is known", table->tablet_ids[tablet].text);
}

/* A partition key in its two parts, by which keys are ordered. */
typedef struct {
    ny_slice hash, range;
    uint32_t tablet;
} partition_key;

static int order_keys(const void *left, const void *right) {
    const partition_key *a = left, *b = right;
    int order = ny_slice_compare(a->hash, b->hash);
    return order ? order : ny_slice_compare(a->range, b->range);
}

/* The tablets by their start keys. */
static const partition_key *sort_tablets(const ny_partitioning *partitioning, ny_arena *arena) {
    partition_key *keys = ny_arena_alloc(arena, partitioning->tablet_count * sizeof *keys);
    size_t hash_bytes = (size_t)partitioning->hash.dimension_count * BUCKET_BYTES;
    for (uint32_t i = 0; i < partitioning->range_count; i++) {
        const ny_range *range = &partitioning->ranges[i];
        uint32_t count = ny_hash_schema_tablet_count(range->hash);
        for (uint32_t j = 0; j < count; j++) {
            uint32_t *buckets = ny_arena_alloc(arena, hash_bytes);
            for (uint32_t at = range->hash.dimension_count, rest = j; at-- > 0;) {
                buckets[at] = __builtin_bswap32(rest % range->hash.dimensions[at].bucket_count);
                rest /= range->hash.dimensions[at].bucket_count;
            }
            uint32_t tablet = range->first_tablet + j;
            keys[tablet] = (partition_key){{(const uint8_t *)buckets, hash_bytes}, range->start, tablet};
        }
    }
    if (hash_bytes > 0) qsort(keys, partitioning->tablet_count, sizeof *keys, order_keys);
    return keys;
}

static partition_key key_from_wire(const Kudu__Master__PartitionKeyPB *parts, ProtobufCBinaryData whole,
                                   const ny_partitioning *partitioning) {
    if (parts) return (partition_key){ny_field_slice(parts->hash_key), ny_field_slice(parts->range_key), 0};
    ny_reader reader = {.rest = ny_field_slice(whole)};
    size_t hash_bytes = (size_t)partitioning->hash.dimension_count * BUCKET_BYTES;
    ny_slice hash = ny_read_bytes(&reader, NY_MIN(whole.len, hash_bytes));
    return (partition_key){hash, reader.rest, 0};
}

/* How many tablets start at or before the key. */
static uint32_t count_through(const partition_key *starts, uint32_t count, const partition_key *key) {
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (order_keys(&starts[middle], key) <= 0) low = middle + 1;
        else count = middle;
    }
    return low;
}

static ny_code fill_page(directory *servers, const ny_table *table,
                         const Kudu__Master__GetTableLocationsRequestPB *request,
                         Kudu__Master__GetTableLocationsResponsePB *reply, ny_status *status) {
    const ny_partitioning *partitioning = &table->partitioning;
    partition_key from = key_from_wire(request->key_start, request->partition_key_start, partitioning);
    partition_key to = key_from_wire(request->key_end, request->partition_key_end, partitioning);
    bool has_end = to.hash.size + to.range.size > 0;
    if (has_end && order_keys(&from, &to) > 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the start partition key is greater than the end partition key");
    if (request->has_max_returned_locations && request->max_returned_locations == 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "max_returned_locations must be greater than 0");

    const partition_key *starts = sort_tablets(partitioning, servers->arena);
    uint32_t first = count_through(starts, partitioning->tablet_count, &from);
    first -= first > 0;
    uint32_t count =
        (has_end ? count_through(starts, partitioning->tablet_count, &to) : partitioning->tablet_count) - first;
    if (request->has_max_returned_locations) count = NY_MIN(count, request->max_returned_locations);
    reply->tablet_locations = ny_arena_alloc(servers->arena, count * sizeof(void *));
    for (uint32_t i = 0; i < count; i++) {
        ny_code code = locate(servers, table, starts[first + i].tablet, &reply->tablet_locations[i], status);
        if (code != NY_OK) return code;
    }
    reply->n_tablet_locations = count;
    reply->ts_infos = servers->named.items;
    reply->n_ts_infos = servers->interns ? servers->named.count : 0;
    return NY_OK;
}

void ny_handle_table_locations(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__GetTableLocationsRequestPB *request = ny_call_request(call);
    Kudu__Master__GetTableLocationsResponsePB *reply = NY_MASTER_REPLY(call, get_table_locations);
    directory servers = directory_open(self, call, request->intern_ts_infos_in_response, request->replica_type_filter);
    ny_status status;
    const ny_table *table = ny_master_named_table(self, call, request->table, NY_ACCESS_METADATA, &reply->error);
    if (table && fill_page(&servers, table, request, reply, &status) != NY_OK)
        reply->error = status.code == NY_SERVICE_UNAVAILABLE
                           ? ny_master_error(call, NY_MASTER_ERROR(TABLET_NOT_RUNNING), &status)
                           : ny_master_outcome(call, status.code, &status);
    int64_t ttl_ms = self->server->flags->table_locations_ttl_ms;
    NY_SET_FIELD(reply, ttl_millis, (uint32_t)NY_MAX(ttl_ms, 1));
    ny_call_reply(call, &reply->base);
    directory_free(&servers);
    ny_table_release(table);
}

/* The caller releases *table, which may be set even after a failure. */
static ny_code locate_by_id(directory *servers, const ny_asker *asker, ProtobufCBinaryData wanted,
                            const ny_table **table, Kudu__Master__TabletLocationsPB **out, ny_status *status) {
    ny_id id;
    uint32_t tablet = 0;
    if (!ny_id_parse(ny_field_slice(wanted), &id))
        return ny_fail(status, NY_NOT_FOUND, "unknown tablet %s", ny_quote(ny_field_slice(wanted)).text);
    ny_code code = ny_master_find_tablet(servers->master, &id, table, &tablet, status);
    if (code == NY_OK && !ny_asker_is_admin(asker)) code = ny_asker_check(asker, NY_ACCESS_METADATA, *table, 0, status);
    return code == NY_OK ? locate(servers, *table, tablet, out, status) : code;
}

void ny_handle_tablet_locations(void *context, ny_call *call) {
    const Kudu__Master__GetTabletLocationsRequestPB *request = ny_call_request(call);
    if (request->n_tablet_ids > TABLET_IDS_MAX) {
        ny_call_fail(call, NY_RPC_INVALID_REQUEST, "one call may ask for at most %d tablets", TABLET_IDS_MAX);
        return;
    }
    ny_arena *arena = ny_call_arena(call);
    directory servers =
        directory_open(context, call, request->intern_ts_infos_in_response, request->replica_type_filter);
    ny_tables tables = {0};
    Kudu__Master__GetTabletLocationsResponsePB *reply = NY_MASTER_REPLY(call, get_tablet_locations);
    reply->tablet_locations = ny_arena_alloc(arena, request->n_tablet_ids * sizeof(void *));
    reply->errors = ny_arena_alloc(arena, request->n_tablet_ids * sizeof(void *));
    ny_asker asker = ny_asker_begin(context, call);
    for (size_t i = 0; i < request->n_tablet_ids && !reply->error; i++) {
        ny_status status;
        const ny_table *table = NULL;
        ny_code code = locate_by_id(&servers, &asker, request->tablet_ids[i], &table,
                                    &reply->tablet_locations[reply->n_tablet_locations], &status);
        if (table) NY_PUSH(tables, table);
        if (code == NY_OK) {
            reply->n_tablet_locations++;
        } else if (code == NY_ILLEGAL_STATE) {
            reply->error = ny_master_outcome(call, code, &status);
        } else {
            Kudu__Master__GetTabletLocationsResponsePB__Error *error = reply->errors[reply->n_errors++] =
                ny_message_new(arena, &kudu__master__get_tablet_locations_response_pb__error__descriptor);
            error->tablet_id = request->tablet_ids[i];
            error->status = ny_status_to_wire(&status, arena);
        }
    }
    ny_asker_end(&asker);
    reply->ts_infos = servers.named.items;
    reply->n_ts_infos = servers.interns ? servers.named.count : 0;
    ny_call_reply(call, &reply->base);
    directory_free(&servers);
    ny_tables_free(&tables);
}
