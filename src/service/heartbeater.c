/* One thing happens at a time: a pause, a report, the wait for its answer, or obeying that. The master holds the answer
 * back while it has nothing to say, so that wait is also the interval between reports. */
#include "service/heartbeater.h"

#include <stdio.h>

#include "rpc/convert/heartbeat.h"
#include "runtime/log.h"

enum { WAIT_MS_MAX = 10000, ANSWER_TIMEOUT_MS = 15000, FIRST_PAUSE_MS = 20, PAUSE_MS_MAX = 1000 };

typedef struct {
    ny_server *server;
    ny_timer *timer;
    ny_mutex mutex; /* Held to use the timer or the peers, which end soon after the stop. */
    bool is_stopped;

    uint64_t report_count, pause_ms;
    ny_rpc_reply *reply;
    ny_status trouble; /* The last that was logged. */
} heartbeater;

ny_server_info ny_tablet_server_info(const ny_server *server) {
    const ny_server_identity *identity = &server->roles[NY_TABLET_SERVER_ROLE];
    ny_server_info info = {.id = identity->uuid,
                           .instance_seqno = server->instance_seqno,
                           .start_time_sec = server->started_micros / 1000000,
                           .address = identity->advertised.items[0]};
    (void)snprintf(info.version, sizeof info.version, "%s", server->version);
    return info;
}

static void pause_locked(heartbeater *self, const ny_status *trouble) {
    if (self->is_stopped) return;
    if (trouble && strcmp(trouble->message, self->trouble.message) != 0) {
        ny_log(NY_LOG_WARNING, "reporting to master %s: %s", ny_address_format(self->server->masters.items).text,
               trouble->message);
        self->trouble = *trouble;
    }
    self->pause_ms = NY_MIN(NY_MAX(2 * self->pause_ms, FIRST_PAUSE_MS), PAUSE_MS_MAX);
    ny_timer_start(self->timer, self->pause_ms);
}

static void obey(void *context);

static void on_answer(void *context, ny_rpc_reply *reply) {
    heartbeater *self = context;
    self->reply = reply;
    ny_pool_post(self->server->waiters, obey, self);
}

static void report(void *context) {
    heartbeater *self = context;
    ny_server *server = self->server;
    ny_report held = {.server = ny_tablet_server_info(server), .number = ++self->report_count};
    ny_node_report(server->node, &held);
    ny_arena arena = {0};
    Nyala__HeartbeatRequestPB *message = ny_report_to_wire(&held, &arena);
    int64_t interval_ms = server->flags->heartbeat_interval_ms;
    NY_SET_FIELD(message, wait_ms, (uint32_t)NY_MIN(interval_ms, WAIT_MS_MAX));
    ny_rpc_request request = {.service = NY_MASTER_SERVICE,
                              .method = NY_HEARTBEAT_METHOD,
                              .message = &message->base,
                              .reply_type = &nyala__heartbeat_response_pb__descriptor,
                              .timeout_ms = message->wait_ms + ANSWER_TIMEOUT_MS};
    ny_status status;
    ny_rpc_peer *master = NULL;
    ny_mutex_lock(&self->mutex);
    if (!self->is_stopped) {
        if (ny_rpc_client_peer(server->peers, server->masters.items, &master, &status) == NY_OK)
            ny_rpc_send(master, &request, on_answer, self);
        else pause_locked(self, &status);
    }
    ny_mutex_unlock(&self->mutex);
    ny_arena_free(&arena);
    ny_report_free(&held);
}

static void obey(void *context) {
    heartbeater *self = context;
    ny_node *node = self->server->node;
    uint64_t version = ny_node_catalog_version(node);
    ny_orders orders = {0};
    ny_status status = self->reply->status;
    ny_code code = status.code;
    if (code == NY_OK) code = ny_orders_from_wire(self->reply->message, &orders, &status);
    if (code == NY_OK) code = ny_node_obey(node, &orders, &status);
    /* Orders that changed nothing would come straight back. */
    bool had_orders = orders.tables.count > 0 || orders.errands.count > 0;
    bool goes_on = ny_node_catalog_version(node) != version || (code == NY_OK && !had_orders);
    ny_orders_free(&orders);
    ny_rpc_reply_free(self->reply);

    if (code == NY_OK && *self->trouble.message) ny_log(NY_LOG_INFO, "the master takes this server's reports");
    if (code == NY_OK) *self->trouble.message = '\0';
    if (goes_on) {
        self->pause_ms = 0;
        report(self);
    } else {
        ny_mutex_lock(&self->mutex);
        pause_locked(self, code == NY_OK ? NULL : &status);
        ny_mutex_unlock(&self->mutex);
    }
}

static void on_timer(void *context) {
    heartbeater *self = context;
    ny_pool_post(self->server->waiters, report, self);
}

static ny_code start(ny_server *server, ny_server_role role, ny_rpc_service *out, ny_status *status) {
    (void)role, (void)status;
    if (server->roles[NY_MASTER_ROLE].is_played) return NY_OK;
    heartbeater *self = out->context = NY_NEW(heartbeater);
    self->server = server;
    ny_mutex_init(&self->mutex);
    self->timer = ny_timer_create(server->timer_loop, on_timer, self);
    ny_timer_start(self->timer, 0);
    return NY_OK;
}

static void stop(void *context) {
    heartbeater *self = context;
    if (!self) return;
    ny_mutex_lock(&self->mutex);
    self->is_stopped = true;
    ny_mutex_unlock(&self->mutex);
}

static void release(void *context) {
    heartbeater *self = context;
    if (self) ny_mutex_destroy(&self->mutex);
    free(self);
}

const ny_service ny_heartbeater_service = {start, stop, release};
