/* Starts and stops a server. */
#include "service/server.h"

#include <inttypes.h>

#include "disk/served.h"
#include "node/coordinator.h"
#include "node/memory.h"
#include "node/operator.h"
#include "rpc/inspect.h"
#include "rpc/transport.h"
#include "runtime/log.h"
#include "service/change_wait.h"
#include "service/enrolment.h"
#include "service/exposure.h"
#include "service/extras.h"
#include "service/facts.h"
#include "service/generic.h"
#include "service/keeper.h"
#include "service/master.h"
#include "service/metrics.h"
#include "service/scan.h"
#include "service/startup.h"
#include "service/transactions.h"
#include "service/write.h"

enum { WAITER_COUNT = 2 };

static const struct {
    const char *name;
    uint16_t default_port;
} role_facts[] = {
    [NY_MASTER_ROLE] = {"master", NY_MASTER_PORT}, [NY_TABLET_SERVER_ROLE] = {"tablet server", NY_TABLET_SERVER_PORT}};

static const struct {
    ny_server_role role;
    const ny_service *service;
} parts[] = {
    // clang-format off
    {NY_MASTER_ROLE, &ny_ping_service},
    {NY_MASTER_ROLE, &ny_generic_service},
    {NY_MASTER_ROLE, &ny_consensus_service},
    {NY_MASTER_ROLE, &ny_master_service},
    {NY_MASTER_ROLE, &ny_extras_service},
    {NY_MASTER_ROLE, &ny_txn_manager_service},
    {NY_MASTER_ROLE, &ny_transact_service},
    {NY_MASTER_ROLE, &ny_facts_service},
    {NY_TABLET_SERVER_ROLE, &ny_ping_service},
    {NY_TABLET_SERVER_ROLE, &ny_generic_service},
    {NY_TABLET_SERVER_ROLE, &ny_consensus_service},
    {NY_TABLET_SERVER_ROLE, &ny_tablet_list_service},
    {NY_TABLET_SERVER_ROLE, &ny_admin_service},
    {NY_TABLET_SERVER_ROLE, &ny_write_service},
    {NY_TABLET_SERVER_ROLE, &ny_scan_service},
    {NY_TABLET_SERVER_ROLE, &ny_maintenance_service},
    {NY_TABLET_SERVER_ROLE, &ny_change_wait_service},
    {NY_TABLET_SERVER_ROLE, &ny_facts_service},
    // clang-format on
};

typedef struct {
    const ny_service *service;
    void *context;
} started_part;

typedef struct {
    ny_server shared; /* First, so that the one can be had from the other. */
    ny_enrolment enrolment;
    ny_transport *transport;
    NY_ARRAY(ny_rpc_port *) ports[NY_SERVER_ROLE_COUNT];
    NY_ARRAY(ny_rpc_service) services[NY_SERVER_ROLE_COUNT];
    NY_ARRAY(started_part) started;
    ny_file *record;
} running_server;

static void apply_log_level(const ny_flags *flags) {
    int64_t least = flags->minloglevel;
    if (least == 0) ny_log_set_level(flags->v > 0 ? NY_LOG_DEBUG : NY_LOG_INFO);
    else ny_log_set_level(least == 1 ? NY_LOG_WARNING : NY_LOG_ERROR);
}

void ny_server_apply_flags(const ny_server *server) {
    static ny_mutex order = PTHREAD_MUTEX_INITIALIZER; /* Whoever applies last has read last. */
    const ny_flags *flags = server->flags;
    ny_mutex_lock(&order);
    int64_t history_sec = flags->tablet_history_max_age_sec, limit_mb = flags->tablet_transaction_memory_limit_mb;
    ny_node_tuning tuning = {
        .flush_bytes = (uint64_t)flags->flush_threshold_mb * NY_MIB,
        .flush_age_micros = (uint64_t)flags->flush_threshold_secs * 1000000,
        .history_age_micros = history_sec < 0 ? INT64_MAX / 2 : history_sec * 1000000,
        .scrub_bytes_per_sec = (uint64_t)flags->scrub_bytes_per_sec,
        .scrub_period_micros = (uint64_t)flags->scrub_period_sec * 1000000,
        .log_reserve_bytes = flags->fs_wal_dir_reserved_bytes,
        .data_reserve_bytes = flags->fs_data_dirs_reserved_bytes,
        .tablet_in_flight_bytes = limit_mb < 0 ? 0 : (uint64_t)limit_mb * NY_MIB,
    };
    ny_node_tune(server->node, &tuning);
    ny_txn_tune(server->node, (ny_txn_tuning){(uint32_t)flags->txn_keepalive_interval_ms,
                                              (uint32_t)flags->txn_status_manager_inject_latency_finalize_commit_ms,
                                              !flags->txn_schedule_background_tasks});
    ny_node_limit_stalls(server->node, (uint64_t)flags->fs_stall_timeout_ms);
    ny_cluster_tuning cluster_tuning = ny_enrolment_tuning(flags);
    if (server->cluster) ny_cluster_tune(server->cluster, &cluster_tuning);
    apply_log_level(flags);
    ny_rpc_server_set_slow_ms(server->rpc, (uint64_t)flags->rpc_duration_too_long_ms);
    ny_metrics_are_off = !flags->metrics_enabled;
    ny_mutex_unlock(&order);
}

static ny_code check_flags(const ny_flags *flags, ny_status *status) {
    const char *format = flags->server_dump_info_format;
    if (strcmp(format, "json") != 0 && strcmp(format, "pb") != 0)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--server_dump_info_format must be json or pb, not '%s'", format);
    int64_t limit_mb = flags->tablet_transaction_memory_limit_mb, message_bytes = flags->rpc_max_message_size;
    if (limit_mb >= 0 && limit_mb * (int64_t)NY_MIB < message_bytes)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--tablet_transaction_memory_limit_mb is %" PRId64
                       ", which is less than --rpc_max_message_size, %" PRId64
                       " bytes: raise it, or lift the limit with -1",
                       limit_mb, message_bytes);
    return NY_OK;
}

static ny_code share_memory(ny_server *server, ny_status *status) {
    size_t limit_bytes = ny_memory_limit(server->os, (size_t)server->flags->memory_limit_hard_bytes);
    size_t given_bytes = (size_t)server->flags->sql_memory_limit_bytes;
    if (server->flags->sql_port >= 0) server->sql_bytes = given_bytes ? given_bytes : limit_bytes / 5 * 2;
    if (server->sql_bytes > limit_bytes / 4 * 3)
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "--sql_memory_limit_bytes is %zu, but can be at most three quarters of the memory limit, %zu",
                       given_bytes, limit_bytes);
    server->node_bytes = limit_bytes - server->sql_bytes;
    return NY_OK;
}

static ny_rpc_server *create_rpc_server(const ny_server *server, ny_transport *transport) {
    const ny_flags *flags = server->flags;
    int64_t idle_ms = flags->rpc_default_keepalive_time_ms;
    ny_rpc_server_options options = {
        .frame_bytes_max = (size_t)flags->rpc_max_message_size,
        .request_bytes_max = server->request_bytes,
        .inbound_bytes_max = server->rpc_bytes,
        .outbound_bytes_max = server->rpc_bytes,
        .negotiation_timeout_ms = (uint64_t)flags->rpc_negotiation_timeout_ms,
        .idle_timeout_ms = idle_ms < 0 ? UINT32_MAX : (uint64_t)NY_MAX(idle_ms, 1),
        .packets = ny_rpc_transport_sink(transport),
        .security = server->security,
    };
    return ny_rpc_server_create(server->os, &options);
}

static ny_code bind_role(running_server *running, ny_server_role role, ny_role_addresses given, ny_status *status) {
    ny_server_identity *identity = &running->shared.roles[role];
    ny_addresses *bound = &identity->bound;
    ny_code code = ny_addresses_parse(given.bind, role_facts[role].default_port, "where to listen", bound, status);
    for (size_t i = 0; code == NY_OK && i < bound->count; i++) {
        ny_rpc_port *port = NULL;
        code = ny_rpc_server_listen(running->shared.rpc, &bound->items[i], running->shared.flags->rpc_reuseport, &port,
                                    status);
        if (code != NY_OK) break;
        NY_PUSH(running->ports[role], port);
        bound->items[i] = *ny_rpc_port_address(port);
    }
    if (code == NY_OK) code = ny_startup_advertise(identity, given.advertised, status);
    if (code != NY_OK) ny_status_prefix(status, "%s", role_facts[role].name);
    return code;
}

static ny_code open_node(running_server *running, ny_status *status) {
    ny_server *server = &running->shared;
    ny_code code = ny_enrolment_open_node(&running->enrolment, server, running->transport, status);
    if (code != NY_OK) return code;
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++)
        server->roles[role].uuid = ny_node_server_id(server->node);
    server->is_newcomer = ny_node_cluster_id(server->node).text[0] == 0;
    ny_server_apply_flags(server);
    return NY_OK;
}

/* A server on a full disk is still of use, if only to drop a table, so it goes on without the record. */
static void announce(running_server *running) {
    ny_server *server = &running->shared;
    const ny_server_identity *master = &server->roles[NY_MASTER_ROLE];
    ny_address address = master->is_played ? ny_startup_local_address(master) : running->enrolment.seeds.items[0];
    ny_status status;
    if (ny_served_announce(server->os, ny_disk_path(ny_node_disk(server->node)), &address, &server->instance_seqno,
                           &running->record, &status) != NY_OK)
        ny_log(NY_LOG_WARNING, "commands that are given the directory will not find this server: %s", status.message);
}

static ny_code start_services(running_server *running, ny_status *status) {
    ny_server *server = &running->shared;
    server->workers = ny_pool_create(server->os, "worker", ny_os_core_count(server->os));
    server->decoders = ny_pool_create(server->os, "decoder", ny_os_core_count(server->os));
    server->waiters = ny_pool_create(server->os, "waiter", WAITER_COUNT);
    server->timer_loop = ny_queue_create_loop(server->os, "timers");
    server->metrics = ny_metrics_create(server);
    for (size_t i = 0; i < NY_COUNT(parts); i++) {
        if (!server->roles[parts[i].role].is_played) continue;
        ny_rpc_service service = {0};
        ny_code code = parts[i].service->start(server, parts[i].role, &service, status);
        if (code != NY_OK) return code;
        NY_PUSH(running->started, (started_part){parts[i].service, service.context});
        if (!service.name) continue;
        ny_metrics_time_calls(server->metrics, parts[i].role, &service);
        NY_PUSH(running->services[parts[i].role], service);
    }
    ny_metrics_start(server->metrics, server->rpc);
    return NY_OK;
}

const ny_rpc_service *ny_server_services(const ny_server *server, ny_server_role role, size_t *count) {
    const running_server *running = (const running_server *)server;
    *count = running->services[role].count;
    return running->services[role].items;
}

static void serve_role(const running_server *running, ny_server_role role) {
    const ny_server_identity *identity = &running->shared.roles[role];
    for (size_t i = 0; i < running->ports[role].count; i++) {
        ny_rpc_port_serve(running->ports[role].items[i], running->services[role].items, running->services[role].count);
        ny_address_text address = ny_address_format(&identity->bound.items[i]);
        ny_log(NY_LOG_INFO, "%s %s listens on %s", role_facts[role].name, identity->uuid.text, address.text);
    }
}

static ny_code start_ranger(ny_server *server, ny_status *status) {
    if (!server->roles[NY_MASTER_ROLE].is_played || !ny_ranger_is_configured(server->flags)) return NY_OK;
    if (ny_security_settings_of(server->security)->authentication != NY_REQUIRED)
        ny_log(NY_LOG_WARNING,
               "Ranger's policies go by names that clients may simply claim: set --rpc_authentication=required");
    return ny_ranger_start(server->flags, &server->ranger, status);
}

/* Ports are bound first, so that a start that fails for one leaves no directory behind. */
static ny_code start(running_server *running, const ny_role_addresses *roles, const char *join, ny_status *status) {
    ny_server *server = &running->shared;
    ny_code code = ny_startup_layout(server->flags, server->flags->directory, &running->enrolment.layout, status);
    if (code == NY_OK) code = check_flags(server->flags, status);
    if (code == NY_OK) code = share_memory(server, status);
    if (code == NY_OK) code = ny_security_of_flags(server->os, server->flags, &server->security, status);
    if (code == NY_OK) code = ny_enrolment_read(&running->enrolment, server, join, status);
    if (code != NY_OK) return code;
    running->transport =
        ny_rpc_transport_create(server->os, server->flags->local_ip_for_outbound_sockets, server->security);
    ny_memory_plan plan = ny_memory_plan_for(NY_MAX(server->node_bytes, NY_MEMORY_LIMIT_MIN), 1);
    server->rpc_bytes = plan.rpc_bytes;
    server->request_bytes = plan.request_bytes;
    server->rpc = create_rpc_server(server, running->transport);
    for (ny_server_role role = 0; code == NY_OK && role < NY_SERVER_ROLE_COUNT; role++)
        if (roles[role].bind) code = bind_role(running, role, roles[role], status);
    if (code == NY_OK) code = start_ranger(server, status);
    if (code == NY_OK) code = ny_keeper_open(server, &server->keeper, status);
    if (code == NY_OK) code = open_node(running, status);
    if (code != NY_OK) return code;

    ny_log(NY_LOG_INFO, "%s has opened %s", server->version, ny_disk_path(ny_node_disk(server->node)));
    ny_startup_log_roots(ny_node_disk(server->node));
    ny_startup_log_ignored_flags(server->flags);
    ny_keeper_attach(server->keeper);
    announce(running);
    code = ny_enrolment_start_cluster(&running->enrolment, server, status);
    if (code == NY_OK) code = start_services(running, status);
    if (code == NY_OK) code = ny_keeper_start(server->keeper, status);
    if (code != NY_OK) return code;
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++) serve_role(running, role);
    ny_server_log_exposures(server);
    return NY_OK;
}

ny_code ny_server_start(ny_flags *flags, const ny_role_addresses roles[NY_SERVER_ROLE_COUNT], const char *join,
                        const ny_web_addresses *web, ny_server **out, ny_status *status) {
    running_server *running = NY_NEW(running_server);
    ny_server *server = &running->shared;
    server->os = ny_os_real();
    server->flags = flags;
    if (web) server->web = *web;
    server->started_micros = ny_os_wall_micros(server->os);
    server->version = "nyala " NY_VERSION;
    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++)
        server->roles[role] =
            (ny_server_identity){.server = server, .role = role, .is_played = roles[role].bind != NULL};
    apply_log_level(flags);

    ny_code code = start(running, roles, join, status);
    if (code != NY_OK) ny_server_stop(server);
    *out = code == NY_OK ? server : NULL;
    return code;
}

void ny_server_stop(ny_server *server) {
    running_server *running = (running_server *)server;
    const started_part *started = running->started.items;
    ny_file_close(running->record);
    ny_keeper_stop(server->keeper);
    ny_metrics_stop(server->metrics);
    for (size_t i = running->started.count; i-- > 0;)
        if (started[i].service->stop) started[i].service->stop(started[i].context);
    if (server->cluster) ny_cluster_stop(server->cluster); /* Handing over needs packets, and calls wait for commits. */
    ny_rpc_server_free(server->rpc);
    ny_queue_free(server->timer_loop);
    ny_keeper_free(server->keeper);
    ny_pool_free(server->waiters);
    ny_pool_free(server->workers);
    ny_pool_free(server->decoders);
    for (size_t i = running->started.count; i-- > 0;)
        if (started[i].service->free) started[i].service->free(started[i].context);
    ny_metrics_free(server->metrics);
    ny_ranger_stop(server->ranger);
    ny_cluster_free(server->cluster);
    ny_node_close(server->node);
    ny_rpc_transport_free(running->transport);
    ny_enrolment_free(&running->enrolment);
    ny_security_free(server->security);
    ny_histogram_free(&server->sql_counts.query_duration);
    ny_histogram_free(&server->sql_counts.queue_wait_time);

    for (ny_server_role role = 0; role < NY_SERVER_ROLE_COUNT; role++) {
        free(server->roles[role].bound.items);
        free(server->roles[role].advertised.items);
        free(running->ports[role].items);
        free(running->services[role].items);
    }
    free(running->started.items);
    free(running);
}
