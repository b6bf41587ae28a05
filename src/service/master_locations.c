/* Where tablets are. Clients take whatever a page of locations leaves out for a hole in the table, so a page is whole
 * or fails. */
#include "column/format.h"
#include "rpc/convert/heartbeat.h"
#include "rpc/convert/table.h"
#include "service/master_state.h"

enum { BUCKET_BYTES = 4, TABLET_IDS_MAX = 100000 };

/* The servers that one reply names. */
typedef struct {
    ny_master *master;
    ny_arena *arena;
    bool interns;
    ny_server_states known;
    NY_ARRAY(Kudu__Master__TSInfoPB *) named;
} directory;

static void directory_free(directory *servers) {
    free(servers->known.items);
    free(servers->named.items);
}

/* Its place among the named, or -1 if the master has forgotten it. */
static int name_server(directory *servers, const ny_id *id) {
    for (size_t i = 0; i < servers->named.count; i++)
        if (memcmp(servers->named.items[i]->permanent_uuid.data, id->text, NY_ID_CHARS) == 0) return (int)i;
    if (servers->known.count == 0) ny_master_list_servers(servers->master, &servers->known);
    for (size_t i = 0; i < servers->known.count; i++) {
        ny_server_state *server = &servers->known.items[i];
        if (!ny_id_equal(&server->info.id, id)) continue;
        Kudu__Master__TSInfoPB *info = ny_message_new(servers->arena, &kudu__master__tsinfo_pb__descriptor);
        info->permanent_uuid = ny_field_text(server->info.id.text);
        info->n_rpc_addresses = 1;
        info->rpc_addresses = ny_addresses_of_server(&server->info, servers->arena);
        if (*server->location.text) info->location = server->location.text;
        NY_PUSH(servers->named, info);
        return (int)servers->named.count - 1;
    }
    return -1;
}

static ny_code locate(directory *servers, const ny_table *table, uint32_t tablet, Kudu__Master__TabletLocationsPB **out,
                      ny_status *status) {
    ny_id server_id;
    ny_code code = ny_master_locate(servers->master, table, tablet, &server_id, status);
    if (code != NY_OK) return code;
    int at = name_server(servers, &server_id);
    if (at < 0) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "tablet server %s has not reported", server_id.text);
    ny_arena *arena = servers->arena;
    Kudu__Master__TabletLocationsPB *wire = *out =
        ny_message_new(arena, &kudu__master__tablet_locations_pb__descriptor);
    wire->tablet_id = ny_field_text(table->tablet_ids[tablet].text);
    wire->partition = ny_partition_to_wire(table, tablet, arena);
    NY_SET_FIELD(wire, deprecated_stale, false); /* Old clients require it. */
    if (servers->interns) {
        wire->n_interned_replicas = 1;
        wire->interned_replicas =
            ny_message_new_list(arena, &kudu__master__tablet_locations_pb__interned_replica_pb__descriptor, 1);
        wire->interned_replicas[0]->ts_info_idx = (uint32_t)at;
        wire->interned_replicas[0]->role = KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER;
    } else {
        wire->n_deprecated_replicas = 1;
        wire->deprecated_replicas =
            ny_message_new_list(arena, &kudu__master__tablet_locations_pb__replica_pb__descriptor, 1);
        wire->deprecated_replicas[0]->ts_info = servers->named.items[at];
        wire->deprecated_replicas[0]->role = KUDU__CONSENSUS__RAFT_PEER_PB__ROLE__LEADER;
    }
    return NY_OK;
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

static void table_locations(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__GetTableLocationsRequestPB *request = ny_call_request(call);
    Kudu__Master__GetTableLocationsResponsePB *reply = NY_MASTER_REPLY(call, get_table_locations);
    directory servers = {
        .master = self->master, .arena = ny_call_arena(call), .interns = request->intern_ts_infos_in_response};
    ny_status status;
    const ny_table *table = ny_master_named_table(self, call, request->table, &reply->error);
    if (table && fill_page(&servers, table, request, reply, &status) != NY_OK)
        reply->error = ny_master_error(call,
                                       status.code == NY_SERVICE_UNAVAILABLE ? NY_MASTER_ERROR(TABLET_NOT_RUNNING)
                                                                             : NY_MASTER_ERROR(UNKNOWN_ERROR),
                                       &status);
    int64_t ttl_ms = self->server->flags->table_locations_ttl_ms;
    NY_SET_FIELD(reply, ttl_millis, (uint32_t)NY_MAX(ttl_ms, 1));
    ny_call_reply(call, &reply->base);
    directory_free(&servers);
    ny_table_release(table);
}

typedef struct {
    ny_id id; /* First, so that an id can stand for the whole in a search. */
    const ny_table *table;
    uint32_t tablet;
} tablet_entry;
typedef NY_ARRAY(tablet_entry) tablet_index;

static int order_entries(const void *left, const void *right) {
    return strcmp(((const ny_id *)left)->text, ((const ny_id *)right)->text);
}

static tablet_index index_tablets(const ny_tables *tables) {
    tablet_index index = {0};
    NY_RESERVE(index, 1);
    for (size_t i = 0; i < tables->count; i++)
        for (uint32_t j = 0; j < tables->items[i]->partitioning.tablet_count; j++)
            NY_PUSH(index, (tablet_entry){tables->items[i]->tablet_ids[j], tables->items[i], j});
    qsort(index.items, index.count, sizeof(tablet_entry), order_entries);
    return index;
}

static void locate_by_id(directory *servers, const tablet_index *index, ProtobufCBinaryData wanted,
                         Kudu__Master__GetTabletLocationsResponsePB *reply) {
    ny_id id;
    ny_status status;
    const tablet_entry *entry = NULL;
    if (ny_id_parse(ny_field_slice(wanted), &id))
        entry = bsearch(&id, index->items, index->count, sizeof *entry, order_entries);
    Kudu__Master__TabletLocationsPB **next = &reply->tablet_locations[reply->n_tablet_locations];
    ny_code code = entry ? locate(servers, entry->table, entry->tablet, next, &status)
                         : ny_fail(&status, NY_NOT_FOUND, "unknown tablet %s", ny_quote(ny_field_slice(wanted)).text);
    if (code == NY_OK) {
        reply->n_tablet_locations++;
        return;
    }
    Kudu__Master__GetTabletLocationsResponsePB__Error *error = reply->errors[reply->n_errors++] =
        ny_message_new(servers->arena, &kudu__master__get_tablet_locations_response_pb__error__descriptor);
    error->tablet_id = wanted;
    error->status = ny_status_to_wire(&status, servers->arena);
}

static void tablet_locations(void *context, ny_call *call) {
    const ny_master_state *self = context;
    const Kudu__Master__GetTabletLocationsRequestPB *request = ny_call_request(call);
    if (request->n_tablet_ids > TABLET_IDS_MAX) {
        ny_call_fail(call, NY_RPC_INVALID_REQUEST, "one call may ask for at most %d tablets", TABLET_IDS_MAX);
        return;
    }
    ny_arena *arena = ny_call_arena(call);
    directory servers = {.master = self->master, .arena = arena, .interns = request->intern_ts_infos_in_response};
    ny_tables tables = {0};
    ny_node_get_tables(self->server->node, &tables);
    tablet_index index = index_tablets(&tables);
    Kudu__Master__GetTabletLocationsResponsePB *reply = NY_MASTER_REPLY(call, get_tablet_locations);
    reply->tablet_locations = ny_arena_alloc(arena, request->n_tablet_ids * sizeof(void *));
    reply->errors = ny_arena_alloc(arena, request->n_tablet_ids * sizeof(void *));
    for (size_t i = 0; i < request->n_tablet_ids; i++) locate_by_id(&servers, &index, request->tablet_ids[i], reply);
    reply->ts_infos = servers.named.items;
    reply->n_ts_infos = servers.interns ? servers.named.count : 0;
    ny_call_reply(call, &reply->base);
    free(index.items);
    directory_free(&servers);
    ny_tables_free(&tables);
}

/* Both sort tablets, which may be too many for an event loop. */
void ny_handle_table_locations(void *context, ny_call *call) {
    ny_call_continue_on(call, ((const ny_master_state *)context)->server->workers, table_locations, context);
}

void ny_handle_tablet_locations(void *context, ny_call *call) {
    ny_call_continue_on(call, ((const ny_master_state *)context)->server->workers, tablet_locations, context);
}
