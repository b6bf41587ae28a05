/* Sends a master arbitrary bodies and damaged copies of sound requests, for its methods about tables.
 * Every call must be answered with a reply that decodes. */
#include <ftw.h>
#include <stdio.h>

#include "catalog/tables.h"
#include "rpc/convert/table.h"
#include "service/master.h"

#define METHOD(name, type)                                                                                             \
    { name, &kudu__master__##type##_request_pb__descriptor, &kudu__master__##type##_response_pb__descriptor }
static const struct {
    const char *name;
    const ProtobufCMessageDescriptor *request, *reply;
} methods[] = {
    METHOD("CreateTable", create_table),
    METHOD("AlterTable", alter_table),
    METHOD("DeleteTable", delete_table),
    METHOD("RecallDeletedTable", recall_deleted_table),
    METHOD("IsCreateTableDone", is_create_table_done),
    METHOD("IsAlterTableDone", is_alter_table_done),
    METHOD("GetTableSchema", get_table_schema),
    METHOD("GetTableStatistics", get_table_statistics),
    METHOD("GetTableLocations", get_table_locations),
    METHOD("GetTabletLocations", get_tablet_locations),
    METHOD("ListTables", list_tables),
    METHOD("ListTabletServers", list_tablet_servers),
    METHOD("ListMasters", list_masters),
    METHOD("GetMasterRegistration", get_master_registration),
    METHOD("ConnectToMaster", connect_to_master),
};
enum { CREATE, ALTER, DELETE };

static char directory[] = "/tmp/nyala-master-fuzz-XXXXXX";
static ny_server *server;
static ny_rpc_client *client;
static ny_rpc_peer *peer;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void stop_server(void) {
    ny_flags *flags = server->flags;
    ny_rpc_client_free(client);
    ny_server_stop(server);
    ny_flags_free(flags);
    NY_ASSERT(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void start_server(void) {
    ny_status status;
    NY_ASSERT(mkdtemp(directory));
    const char *words[] = {"--fs_wal_dir", directory, "--minloglevel=2", "--memory_limit_hard_bytes=268435456"};
    ny_flags *flags = ny_flags_create();
    NY_ASSERT(ny_flags_parse(flags, ny_os_real(), NY_COUNT(words), words, &status) == NY_OK);
    ny_role_addresses roles[NY_SERVER_ROLE_COUNT] = {{"127.0.0.1:0", ""}, {"127.0.0.1:0", ""}};
    NY_ASSERT(ny_server_start(flags, roles, NULL, NULL, &server, &status) == NY_OK);
    client = ny_rpc_client_create(server->os, NULL);
    NY_ASSERT(ny_rpc_client_peer(client, server->roles[NY_MASTER_ROLE].bound.items, &peer, &status) == NY_OK);
    NY_ASSERT(atexit(stop_server) == 0);
}

static void call(size_t method, const ProtobufCMessage *message) {
    ny_rpc_reply *reply = ny_rpc_call(peer, &(ny_rpc_request){.service = NY_MASTER_SERVICE,
                                                              .method = methods[method].name,
                                                              .message = message,
                                                              .reply_type = methods[method].reply,
                                                              .timeout_ms = 60000});
    NY_ASSERT(reply->status.code == NY_OK || reply->error == NY_RPC_INVALID_REQUEST);
    ny_rpc_reply_free(reply);
}

/* Most methods begin with the table's name, so the plainest such request serves for them. */
static const ProtobufCMessage *sound_request(size_t method, const ny_table *table, ny_arena *arena) {
    ny_status status;
    uint64_t features = 0;
    Kudu__Master__TableIdentifierPB *name = ny_message_new(arena, &kudu__master__table_identifier_pb__descriptor);
    NY_SET_FIELD(name, table_name, ny_field_text("t"));
    static const char *const range_columns[] = {"a"}, *const hash_columns[] = {"b"};
    static const ny_hash_spec hashes[] = {{hash_columns, 1, 2, 0}, {hash_columns, 1, 3, 1}};
    if (method == CREATE) {
        ny_table_spec spec = abc_spec(range_columns, 1);
        spec.name = table ? "u" : "t";
        spec.hashes = hashes;
        spec.hash_count = spec.range_count = 1;
        spec.ranges = &BETWEEN(0, 10);
        Kudu__Master__CreateTableRequestPB *request = NULL;
        NY_ASSERT(ny_create_to_wire(&spec, arena, &request, &features, &status) == NY_OK);
        return &request->base;
    }
    if (method == ALTER && table) {
        const ny_alter_step steps[] = {
            {.kind = NY_ADD_COLUMN, .column = {.name = "w", .type = ny_type_decimal(9, 2), .nullable = true}},
            {.kind = NY_ALTER_COLUMN, .name = "w", .column = {.name = "x", .has_write_default = true}},
            {.kind = NY_DROP_COLUMN, .name = "v"},
            {.kind = NY_DROP_RANGE, .range = BETWEEN(0, 10)},
            {.kind = NY_ADD_RANGE, .range = {INCLUSIVE(INTEGER(5)), {0}, true, &hashes[1], 1}},
            {.kind = NY_SET_REPLICA_COUNT, .replica_count = 1},
            {.kind = NY_SET_PROPERTY, .name = NY_PROPERTY_HISTORY_AGE, .text = "1"},
        };
        Kudu__Master__AlterTableRequestPB *request = NULL;
        NY_ASSERT(ny_alter_to_wire(table, steps, NY_COUNT(steps), arena, &request, &features, &status) == NY_OK);
        request->table = name;
        return &request->base;
    }
    Kudu__Master__DeleteTableRequestPB *request = ny_message_new(arena, methods[DELETE].request);
    request->table = name;
    return &request->base;
}

static void drop_all_tables(ny_arena *arena) {
    ny_tables tables = {0};
    ny_node_get_tables(server->node, &tables);
    for (size_t i = 0; i < tables.count; i++) {
        Kudu__Master__DeleteTableRequestPB *request = (void *)sound_request(DELETE, NULL, arena);
        request->table->table_name = ny_field_text(tables.items[i]->name);
        call(DELETE, &request->base);
    }
    ny_tables_free(&tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!server) start_server();
    if (size == 0) return 0;
    ny_status status;
    ny_arena arena = {0};
    const ny_table *table = NULL;
    static uint64_t clean_version; /* Of the catalog, when it held just the sound table. */
    if (ny_node_catalog_version(server->node) != clean_version) {
        drop_all_tables(&arena);
        call(CREATE, sound_request(CREATE, NULL, &arena));
        clean_version = ny_node_catalog_version(server->node);
    }
    NY_ASSERT(ny_node_find_table(server->node, "t", &table, &status) == NY_OK);
    size_t method = data[0] % NY_COUNT(methods);

    ny_buffer body = {0};
    ny_message_encode(sound_request(method, table, &arena), &body);
    if (data[0] < 128) fuzz_input(data + 1, size - 1, &body);
    else ny_put_bytes(&body, data + 1, size - 1); /* Later fields join or replace earlier ones. */
    ProtobufCMessage *message = NULL;
    if (ny_message_decode(methods[method].request, ny_buffer_slice(&body), &arena, &message, &status) == NY_OK)
        call(method, message);
    ny_table_release(table);
    ny_buffer_free(&body);
    ny_arena_free(&arena);
    return 0;
}
