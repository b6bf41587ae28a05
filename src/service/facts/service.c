/* Takes a question to the server that can answer it. */
#include "column/format.h"
#include "proto/facts.pb-c.h"
#include "service/facts/topics.h"
#include "service/startup.h"

#define SERVICE "nyala.FactsService"
#define METHOD "GetFacts"

enum { TIMEOUT_MS = 2000, ARGUMENTS_BYTES_MAX = 128 << 10 };

static ny_code check_leader(const ny_server *server, ny_status *status) {
    ny_master *master = ny_cluster_master(server->cluster);
    return master ? ny_master_check_leader(master, status) : ny_fail(status, NY_ILLEGAL_STATE, "this is no master");
}

static bool needs_leader(const ny_topic *topic) {
    return topic->kind == NY_TOPIC_OF_CLUSTER || topic->kind == NY_TOPIC_CHANGE;
}

static ny_code describe(const ny_server *server, const ny_topic *topic, const json_t *arguments, json_t **out,
                        ny_status *status) {
    json_t *facts = json_object();
    ny_code code = needs_leader(topic) ? check_leader(server, status) : NY_OK;
    if (code == NY_OK) code = topic->describe(server, arguments, facts, status);
    /* A master that has ceased to lead meanwhile has found every tablet unavailable. */
    if (code == NY_OK && topic->kind == NY_TOPIC_OF_CLUSTER) code = check_leader(server, status);
    if (code != NY_OK) json_decref(facts);
    *out = code == NY_OK ? facts : NULL;
    return code;
}

static ny_code parse_object(ProtobufCBinaryData text, json_t **out, ny_status *status) {
    json_error_t error = {.text = "it is something else"};
    *out = text.len ? json_loadb((const char *)text.data, text.len, JSON_ALLOW_NUL, &error) : json_object();
    if (json_is_object(*out)) return NY_OK;
    json_decref(*out);
    *out = NULL;
    return ny_fail(status, NY_INVALID_ARGUMENT, "a JSON object was expected: %s", error.text);
}

static ny_code refuse_topic(const char *name, ny_status *status) {
    return ny_fail(status, NY_NOT_FOUND, "there is no topic %s", ny_quote_text(name).text);
}

static ny_code find_answer(const ny_server *server, const Nyala__GetFactsRequestPB *request, json_t **out,
                           ny_status *status) {
    const ny_topic *topic = ny_topic_find(request->topic);
    if (!topic || topic->kind == NY_TOPIC_GATHERED) return refuse_topic(request->topic, status);
    if (request->arguments.len > ARGUMENTS_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "the arguments take over %d bytes", ARGUMENTS_BYTES_MAX);
    json_t *arguments = NULL;
    ny_code code = parse_object(request->arguments, &arguments, status);
    if (code == NY_OK) code = describe(server, topic, arguments, out, status);
    json_decref(arguments);
    return code;
}

static void answer(void *context, ny_call *call) {
    const ny_facts *self = context;
    Nyala__GetFactsResponsePB reply = NYALA__GET_FACTS_RESPONSE_PB__INIT;
    ny_status status;
    ny_buffer text = {0};
    json_t *facts = NULL;
    if (find_answer(self->server, ny_call_request(call), &facts, &status) == NY_OK) ny_json_put(&text, facts);
    else reply.error = ny_status_to_wire(&status, ny_call_arena(call));
    json_decref(facts);
    NY_SET_FIELD(&reply, facts, ny_field_bytes(ny_buffer_slice(&text)));
    ny_call_reply(call, &reply.base);
    ny_buffer_free(&text);
}

static void take_call(void *context, ny_call *call) {
    const ny_facts *self = context;
    const Nyala__GetFactsRequestPB *request = ny_call_request(call);
    ny_call_continue_on(call, ny_facts_is_change(request->topic) ? self->changes : self->thread, answer, context);
}

typedef struct {
    ny_event has_ended;
    ny_rpc_reply *reply;
    bool is_sent;
} pending_call;

static void keep_reply(void *context, ny_rpc_reply *reply) {
    pending_call *call = context;
    call->reply = reply;
    ny_event_set(&call->has_ended);
}

static ny_code read_reply(const ny_rpc_reply *reply, json_t **out, ny_status *status) {
    *status = reply->status;
    if (status->code != NY_OK) return status->code;
    const Nyala__GetFactsResponsePB *message = reply->message;
    return message->error ? ny_status_from_wire(message->error, status) : parse_object(message->facts, out, status);
}

void ny_facts_ask_all(ny_rpc_client *client, const char *topic, const json_t *arguments, ny_facts_question *questions,
                      size_t count) {
    ny_buffer text = {0};
    if (arguments) ny_json_put(&text, arguments);
    Nyala__GetFactsRequestPB message = NYALA__GET_FACTS_REQUEST_PB__INIT;
    message.topic = (char *)topic;
    NY_SET_FIELD(&message, arguments, ny_field_bytes(ny_buffer_slice(&text)));
    ny_rpc_request request = {SERVICE, METHOD, &message.base, &nyala__get_facts_response_pb__descriptor,
                              .timeout_ms = TIMEOUT_MS};
    pending_call *calls = NY_NEW_ARRAY(pending_call, count);
    for (size_t i = 0; i < count; i++) {
        ny_rpc_peer *peer = NULL;
        questions[i].facts = NULL;
        calls[i].is_sent = ny_rpc_client_peer(client, &questions[i].address, &peer, &questions[i].status) == NY_OK;
        if (!calls[i].is_sent) continue;
        ny_event_init(&calls[i].has_ended, ny_os_real());
        ny_rpc_send(peer, &request, keep_reply, &calls[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!calls[i].is_sent) continue;
        ny_event_wait(&calls[i].has_ended);
        questions[i].status.code = read_reply(calls[i].reply, &questions[i].facts, &questions[i].status);
        ny_rpc_reply_free(calls[i].reply);
    }
    free(calls);
    ny_buffer_free(&text);
}

ny_address ny_facts_route(const ny_server *server, const char *id, const ny_address *advertised) {
    const ny_server_identity *self = &server->roles[NY_MASTER_ROLE];
    if (!self->is_played) self = &server->roles[NY_TABLET_SERVER_ROLE];
    return strcmp(id, self->uuid.text) == 0 ? ny_startup_local_address(self) : *advertised;
}

static ny_code ask_leader(const ny_server *server, const ny_topic *topic, const json_t *arguments, json_t **out,
                          ny_status *status) {
    ny_master_list masters;
    ny_cluster_list_masters(server->cluster, &masters);
    ny_facts_question question = {0};
    for (const ny_master_entry *master = masters.items; master < masters.items + masters.count; master++)
        if (master->role == NY_LEADER) question.address = ny_facts_route(server, master->id.text, &master->address);
    if (!*question.address.host) return ny_fail(status, NY_SERVICE_UNAVAILABLE, "no master is known to lead");
    ny_facts_ask_all(server->facts->client, topic->name, arguments, &question, 1);
    *out = question.facts;
    *status = question.status;
    if (*out || status->code == NY_NOT_FOUND || status->code == NY_INVALID_ARGUMENT) return status->code;
    return ny_fail(status, NY_SERVICE_UNAVAILABLE, "the master at %s, which led last, could not answer: %s",
                   ny_address_format(&question.address).text, question.status.message);
}

static void remember_servers(ny_facts *self, const json_t *servers) {
    if (!servers) return;
    ny_mutex_lock(&self->mutex);
    json_decref(self->servers);
    self->servers = json_deep_copy(servers);
    ny_mutex_unlock(&self->mutex);
}

ny_code ny_facts_get(const ny_server *server, const char *topic_name, const json_t *arguments, json_t **out,
                     ny_status *status) {
    *out = NULL;
    const ny_topic *topic = ny_topic_find(topic_name);
    if (!topic) return refuse_topic(topic_name, status);
    /* Even the leader sends itself a change, which must run on the thread for those. */
    if (topic->kind == NY_TOPIC_CHANGE) return ask_leader(server, topic, arguments, out, status);
    ny_code code = describe(server, topic, arguments, out, status);
    if (topic->kind != NY_TOPIC_OF_CLUSTER) return code;
    if (code == NY_ILLEGAL_STATE) code = ask_leader(server, topic, arguments, out, status);
    remember_servers(server->facts, json_object_get(*out, "servers"));
    return code;
}

bool ny_facts_is_change(const char *topic_name) {
    const ny_topic *topic = ny_topic_find(topic_name);
    return topic && (topic->kind == NY_TOPIC_CHANGE || topic->kind == NY_TOPIC_ORDER);
}

ny_rpc_client *ny_facts_client(const ny_server *server) {
    return server->facts->client;
}

json_t *ny_facts_recall_servers(const ny_server *server) {
    ny_facts *self = server->facts;
    ny_mutex_lock(&self->mutex);
    json_t *servers = self->servers ? json_deep_copy(self->servers) : json_array();
    ny_mutex_unlock(&self->mutex);
    ny_server_info own = ny_server_own_info(server);
    if (!ny_facts_find_server(servers, own.id.text)) ny_json_set_identity(ny_json_add_row(servers), &own);
    for (size_t i = 0; i < json_array_size(servers); i++)
        ny_json_set_flag(json_array_get(servers, i), "is_stale", true);
    return servers;
}

json_t *ny_facts_list_servers(const ny_server *server) {
    ny_status ignored;
    json_t *facts = NULL;
    if (ny_facts_get(server, "servers", NULL, &facts, &ignored) != NY_OK) return ny_facts_recall_servers(server);
    json_t *servers = json_incref(json_object_get(facts, "servers"));
    json_decref(facts);
    return servers;
}

const json_t *ny_facts_find_server(const json_t *servers, const char *id) {
    for (size_t i = 0; i < json_array_size(servers); i++)
        if (strcmp(ny_json_get_text(json_array_get(servers, i), "id"), id) == 0) return json_array_get(servers, i);
    return NULL;
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    static const ny_rpc_method method = {METHOD, &nyala__get_facts_request_pb__descriptor, take_call, false,
                                         NY_FOR_ADMINS | NY_FOR_SERVERS};
    if (!server->facts) {
        server->facts = NY_NEW(ny_facts);
        *server->facts = (ny_facts){.server = server,
                                    .client = ny_rpc_client_create(server->os, server->security),
                                    .thread = ny_pool_create(server->os, "facts", 1),
                                    .changes = ny_pool_create_waiting(server->os, "dashboards", 1)};
        ny_mutex_init(&server->facts->mutex);
    }
    server->facts->role_count++;
    *out = (ny_rpc_service){.name = SERVICE, .methods = &method, .method_count = 1, .context = server->facts};
    return NY_OK;
}

static void free_facts(void *context) {
    ny_facts *self = context;
    if (--self->role_count > 0) return;
    ny_rpc_client_free(self->client);
    ny_pool_free(self->thread);
    ny_pool_free(self->changes);
    ny_mutex_destroy(&self->mutex);
    json_decref(self->servers);
    json_decref(self->vitals);
    json_decref(self->slowness);
    free(self);
}

const ny_service ny_facts_service = {.start = start, .free = free_facts};
