/* Sends a server, in both roles, arbitrary bodies and damaged copies of sound requests, for the methods that inspect
 * and administer it. Every call must be answered with a reply that decodes. The server is alone, so it takes no new
 * member and dials no address that a request names. */
#include <ftw.h>
#include <stdio.h>

#include "catalog/tables.h"
#include "proto/consensus.pb-c.h"
#include "proto/facts.pb-c.h"
#include "proto/nyala.pb-c.h"
#include "proto/server_base.pb-c.h"
#include "proto/tserver.pb-c.h"
#include "service/master.h"

#define GENERIC "kudu.server.GenericService"
#define CONSENSUS "kudu.consensus.ConsensusService"
#define TABLETS "kudu.tserver.TabletServerService"
#define ADMIN "kudu.tserver.TabletServerAdminService"
#define EXTRAS "nyala.NyalaService"
#define METHOD(role, service, name, type, sound)                                                                       \
    { NY_##role##_ROLE, sound, service, name, &type##_request_pb__descriptor, &type##_response_pb__descriptor }
#define CHANGE(name, type, sound)                                                                                      \
    {                                                                                                                  \
        NY_TABLET_SERVER_ROLE, sound, CONSENSUS, name, &kudu__consensus__##type##_request_pb__descriptor,              \
            &kudu__consensus__change_config_response_pb__descriptor                                                    \
    }
#define OF_BOTH(...) METHOD(MASTER, __VA_ARGS__), METHOD(TABLET_SERVER, __VA_ARGS__)

/* What a sound request holds. */
typedef enum {
    NOTHING,
    FLAG,
    SERVER_ID,
    STATE,
    ADDRESS,
    TABLET,
    ONE_CHANGE,
    CHANGES,
    MEMBERS,
    NOTE,
    PREFIX,
    TOPIC,
    TABLE,
    TABLE_AND_NUMBER,
    TABLE_AND_TIME
} contents;

static const struct {
    ny_server_role role;
    contents sound;
    const char *service, *name;
    const ProtobufCMessageDescriptor *request, *reply;
} methods[] = {
    OF_BOTH(GENERIC, "GetFlags", kudu__server__get_flags, NOTHING),
    OF_BOTH(GENERIC, "SetFlag", kudu__server__set_flag, FLAG),
    OF_BOTH(GENERIC, "GetStatus", kudu__server__get_status, NOTHING),
    OF_BOTH(GENERIC, "ServerClock", kudu__server__server_clock, NOTHING),
    OF_BOTH(CONSENSUS, "GetConsensusState", kudu__consensus__get_consensus_state, SERVER_ID),
    OF_BOTH(CONSENSUS, "GetLastOpId", kudu__consensus__get_last_op_id, TABLET),
    OF_BOTH(CONSENSUS, "LeaderStepDown", kudu__consensus__leader_step_down, TABLET),
    CHANGE("ChangeConfig", change_config, ONE_CHANGE),
    CHANGE("BulkChangeConfig", bulk_change_config, CHANGES),
    CHANGE("UnsafeChangeConfig", unsafe_change_config, MEMBERS),
    METHOD(MASTER, NY_MASTER_SERVICE, "AddMaster", kudu__master__add_master, ADDRESS),
    METHOD(MASTER, NY_MASTER_SERVICE, "RemoveMaster", kudu__master__remove_master, ADDRESS),
    METHOD(MASTER, NY_MASTER_SERVICE, "ChangeTServerState", kudu__master__change_tserver_state, STATE),
    METHOD(MASTER, NY_MASTER_SERVICE, "UnregisterTServer", kudu__master__unregister_tserver, SERVER_ID),
    METHOD(MASTER, EXTRAS, "GetClusterStatus", nyala__get_cluster_status, NOTHING),
    METHOD(MASTER, EXTRAS, "Decommission", nyala__decommission, SERVER_ID),
    METHOD(MASTER, EXTRAS, "Forget", nyala__forget, SERVER_ID),
    METHOD(MASTER, NY_MASTER_SERVICE, "Ping", kudu__tserver__ping, NOTHING),
    METHOD(TABLET_SERVER, TABLETS, "Ping", kudu__tserver__ping, NOTHING),
    METHOD(TABLET_SERVER, TABLETS, "ListTablets", kudu__tserver__list_tablets, NOTHING),
    METHOD(TABLET_SERVER, ADMIN, "Quiesce", kudu__tserver__quiesce_tablet_server, NOTHING),
    METHOD(MASTER, EXTRAS, "PutNote", nyala__put_note, NOTE),
    METHOD(MASTER, EXTRAS, "ListNotes", nyala__list_notes, PREFIX),
    OF_BOTH("nyala.FactsService", "GetFacts", nyala__get_facts, TOPIC),
    METHOD(TABLET_SERVER, EXTRAS, "Maintain", nyala__maintain, TABLE_AND_NUMBER),
    METHOD(MASTER, EXTRAS, "MeasureTable", nyala__measure_table, TABLE),
    METHOD(MASTER, EXTRAS, "MeasureColumn", nyala__measure_column, TABLE_AND_NUMBER),
    METHOD(MASTER, EXTRAS, "BoundRows", nyala__bound_rows, TABLE_AND_TIME),
};

#define NAME(name, ...) #name,
static const char *const flag_names[] = {NY_FLAG_LIST(NAME, NAME, NAME) "log_dir", "keytab_file"};

static char directory[] = "/tmp/nyala-admin-fuzz-XXXXXX";
static ny_server *server;
static ny_rpc_client *client;
static ny_rpc_peer *peers[NY_SERVER_ROLE_COUNT];
static const ny_table *table;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void stop_server(void) {
    ny_flags *flags = server->flags;
    ny_table_release(table);
    ny_rpc_client_free(client);
    ny_server_stop(server);
    ny_flags_free(flags);
    NY_ASSERT(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

/* Only texts name programs, hosts and paths. While none can change, SetFlag makes the server run or contact nothing. */
static void check_texts_are_fixed(ny_flags *flags) {
#define SKIP(...)
    static const char *const texts[] = {NY_FLAG_LIST(SKIP, SKIP, NAME)};
    ny_status status;
    ny_arena arena = {0};
    const char *old_value = NULL;
    for (size_t i = 0; i < NY_COUNT(texts); i++)
        NY_ASSERT(ny_flags_change(flags, texts[i], "", &arena, &old_value, &status) == NY_ILLEGAL_STATE);
    ny_arena_free(&arena);
}

static void start_server(void) {
    ny_status status;
    NY_ASSERT(mkdtemp(directory));
    const char *words[] = {"--fs_wal_dir", directory, "--minloglevel=2", "--memory_limit_hard_bytes=268435456"};
    ny_flags *flags = ny_flags_create();
    NY_ASSERT(ny_flags_parse(flags, ny_os_real(), NY_COUNT(words), words, &status) == NY_OK);
    check_texts_are_fixed(flags);
    ny_role_addresses roles[NY_SERVER_ROLE_COUNT] = {{"127.0.0.1:0", ""}, {"127.0.0.1:0", ""}};
    NY_ASSERT(ny_server_start(flags, roles, NULL, NULL, &server, &status) == NY_OK);
    client = ny_rpc_client_create(server->os, NULL);
    for (size_t role = 0; role < NY_SERVER_ROLE_COUNT; role++)
        NY_ASSERT(ny_rpc_client_peer(client, server->roles[role].bound.items, &peers[role], &status) == NY_OK);
    ny_table_spec spec = abc_spec(NULL, 0);
    spec.name = "t";
    NY_ASSERT(ny_node_create_table(server->node, &spec, &status) == NY_OK);
    NY_ASSERT(ny_node_find_table(server->node, "t", &table, &status) == NY_OK);
    NY_ASSERT(atexit(stop_server) == 0);
}

static void put_text(ny_buffer *body, uint8_t field, const char *text) {
    ny_put_bytes(body, (uint8_t[]){(uint8_t)(field << 3 | 2), (uint8_t)strlen(text)}, 2);
    ny_put_bytes(body, text, strlen(text));
}

#define OTHER_ID "0123456789abcdef0123456789abcdef"
#define HOST_PORT "\n\011127.0.0.1\20\1"
#define PEER "\n\40" OTHER_ID "\20\1\32\15" HOST_PORT /* 51 bytes. */

#define TOPIC_ARGUMENTS "{\"id\":\"t\",\"name\":\"n\",\"charts\":[{\"title\":\"x\",\"series\":[{\"name\":\"up\"}]}]}"
static const char *const topics[] = {"save-dashboard", "dashboards", "table", "tablet", "tablets", "cluster", "health"};

static void put_tablet(ny_buffer *body, uint8_t field, ny_server_role role) {
    put_text(body, field, role == NY_MASTER_ROLE ? NY_CATALOG_TABLET_ID : table->tablet_ids[0].text);
}

/* `choice` picks the flag, or is the number. */
static void put_sound_request(size_t method, uint8_t choice, ny_buffer *body) {
    contents sound = methods[method].sound;
    if (sound >= TABLE) put_text(body, 1, table->id.text);
    switch (sound) {
    case NOTHING: put_text(body, 15, ""); break; /* An unknown field, so that there is something to damage. */
    case FLAG:
        put_text(body, 1, flag_names[choice % NY_COUNT(flag_names)]);
        put_text(body, 2, "2");
        break;
    case SERVER_ID: put_text(body, 1, server->roles[methods[method].role].uuid.text); break;
    case STATE: put_text(body, 1, "\n\40" OTHER_ID "\20\1"); break;
    case ADDRESS: put_text(body, 1, HOST_PORT); break;
    case TABLET: put_tablet(body, 1, methods[method].role); break;
    case ONE_CHANGE:
        put_tablet(body, 1, methods[method].role);
        ny_put_bytes(body, (uint8_t[]){2 << 3, choice % 4}, 2);
        put_text(body, 3, PEER);
        break;
    case CHANGES:
        put_tablet(body, 2, methods[method].role);
        for (int i = 0; i <= choice % 12; i++) put_text(body, 3, "\10\1\22\63" PEER);
        break;
    case MEMBERS:
        put_tablet(body, 2, methods[method].role);
        put_text(body, 4, "\32\63" PEER);
        break;
    case NOTE: put_text(body, 1, "\n\3key\22\5value"); break;
    case PREFIX: put_text(body, 1, "k"); break;
    case TOPIC:
        put_text(body, 1, topics[choice % NY_COUNT(topics)]);
        put_text(body, 2, TOPIC_ARGUMENTS);
        break;
    case TABLE: break;
    case TABLE_AND_NUMBER: ny_put_bytes(body, (uint8_t[]){2 << 3, choice % 128}, 2); break;
    case TABLE_AND_TIME:
        ny_put_u8(body, 2 << 3 | 1);
        ny_put_u64(body, ny_node_now(server->node));
        break;
    }
}

static void call(size_t method, const ProtobufCMessage *message) {
    ny_rpc_request request = {.service = methods[method].service,
                              .method = methods[method].name,
                              .message = message,
                              .reply_type = methods[method].reply,
                              .timeout_ms = 60000};
    ny_rpc_reply *reply = ny_rpc_call(peers[methods[method].role], &request);
    NY_ASSERT(reply->status.code == NY_OK || reply->error == NY_RPC_INVALID_REQUEST);
    ny_rpc_reply_free(reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!server) start_server();
    if (size < 2) return 0;
    size_t method = data[0] % NY_COUNT(methods);
    ny_buffer body = {0};
    put_sound_request(method, data[1], &body);
    if (data[0] < 128) fuzz_input(data + 2, size - 2, &body);
    else ny_put_bytes(&body, data + 2, size - 2); /* Later fields join or replace earlier ones. */

    ny_status status;
    ny_arena arena = {0};
    ProtobufCMessage *message = NULL;
    ny_code code = ny_message_decode(methods[method].request, ny_buffer_slice(&body), &arena, &message, &status);
    NY_ASSERT(code == NY_OK || size > 2 || data[0] < 128); /* Untouched, the sound request decodes. */
    if (code == NY_OK) call(method, message);
    ny_buffer_free(&body);
    ny_arena_free(&arena);
    return 0;
}
