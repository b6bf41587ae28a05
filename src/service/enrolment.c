#include "service/enrolment.h"

#include <stdio.h>

#include "os/socket.h"
#include "service/startup.h"

/* Less than a few pings of silence means nothing. */
enum { ELECTION_MS_MIN = 3 * NY_PING_MS, MISSED_PERIODS_MAX = 1000000 };

static ny_role role_of(const ny_server *server) {
    if (!server->roles[NY_MASTER_ROLE].is_played) return NY_ROLE_TABLET_SERVER;
    return server->roles[NY_TABLET_SERVER_ROLE].is_played ? NY_ROLE_BOTH : NY_ROLE_MASTER;
}

static ny_code read_election_ms(const ny_flags *flags, uint64_t *out, ny_status *status) {
    const char *text = flags->leader_failure_max_missed_heartbeat_periods;
    char *end = NULL;
    double periods = strtod(text, &end);
    if (*end || !(periods > 0 && periods <= MISSED_PERIODS_MAX))
        return ny_fail(
            status, NY_INVALID_ARGUMENT,
            "--leader_failure_max_missed_heartbeat_periods must be a number above 0 and up to %d, not '%.200s'",
            MISSED_PERIODS_MAX, text);
    double election_ms = periods * (double)flags->raft_heartbeat_interval_ms;
    *out = (uint64_t)NY_MIN(NY_MAX(election_ms, ELECTION_MS_MIN), INT32_MAX);
    return NY_OK;
}

static ny_code check_outbound_host(const char *host, ny_status *status) {
    ny_address address = {0};
    (void)snprintf(address.host, sizeof address.host, "%s", host);
    if (!host[0] || ny_address_is_numeric(&address)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT, "--local_ip_for_outbound_sockets must be an IP address, not '%.200s'",
                   host);
}

static ny_code read_seeds(const char *list, const char *flag, ny_addresses *seeds, ny_status *status) {
    ny_code code = ny_addresses_parse(list, NY_MASTER_PORT, flag, seeds, status);
    for (size_t i = 0; code == NY_OK && i < seeds->count; i++)
        for (size_t j = 0; j < i; j++)
            if (ny_address_equal(&seeds->items[i], &seeds->items[j]))
                return ny_fail(status, NY_INVALID_ARGUMENT, "%s names %s twice", flag,
                               ny_address_format(&seeds->items[i]).text);
    return code;
}

ny_code ny_enrolment_read(ny_enrolment *enrolment, const ny_server *server, const char *join, ny_status *status) {
    const ny_flags *flags = server->flags;
    ny_role role = role_of(server);
    ny_code code = read_election_ms(flags, &enrolment->election_ms, status);
    if (code == NY_OK) code = check_outbound_host(flags->local_ip_for_outbound_sockets, status);
    if (code != NY_OK) return code;
    enrolment->joins = join != NULL;
    if (join) return read_seeds(join, "--join", &enrolment->seeds, status);
    if (role == NY_ROLE_TABLET_SERVER)
        return read_seeds(flags->tserver_master_addrs, "--tserver_master_addrs", &enrolment->seeds, status);
    if (role != NY_ROLE_MASTER || !flags->master_addresses[0]) return NY_OK;
    code = read_seeds(flags->master_addresses, "--master_addresses", &enrolment->seeds, status);
    if (code == NY_OK && enrolment->seeds.count > NY_MEMBERS_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "--master_addresses names %zu masters; the limit is %d",
                       enrolment->seeds.count, NY_MEMBERS_MAX);
    return code;
}

static ny_address address_of(const ny_server *server, ny_server_role role) {
    return server->roles[role].is_played ? server->roles[role].advertised.items[0] : (ny_address){0};
}

ny_code ny_enrolment_open_node(const ny_enrolment *enrolment, ny_server *server, ny_transport *transport,
                               ny_status *status) {
    const ny_flags *flags = server->flags;
    ny_role role = role_of(server);
    ny_member_options options = {
        .role = role,
        .joins = enrolment->joins,
        .layout = enrolment->layout,
        .memory_limit_bytes = server->node_bytes,
        .transport = transport,
        .address = address_of(server, role == NY_ROLE_MASTER ? NY_MASTER_ROLE : NY_TABLET_SERVER_ROLE),
        .election_ms = enrolment->election_ms,
        .copy_bytes_per_sec = (uint64_t)flags->tablet_copy_throttler_bytes_per_sec,
    };
    return ny_node_open_member(server->os, enrolment->layout.directory, &options, &server->node, status);
}

ny_cluster_tuning ny_enrolment_tuning(const ny_flags *flags) {
    ny_cluster_tuning tuning = ny_cluster_default_tuning();
    tuning.report_ms = (uint64_t)flags->heartbeat_interval_ms;
    tuning.unresponsive_ms = (uint64_t)flags->tserver_unresponsive_timeout_ms;
    tuning.failed_ms = (uint64_t)flags->follower_unavailable_considered_failed_sec * 1000;
    tuning.creation_ms = (uint64_t)flags->tablet_creation_timeout_ms;
    tuning.balances = flags->auto_rebalancing_enabled;
    return tuning;
}

static ny_location locate(void *locator, const char *host) {
    return ny_locator_find(locator, host);
}

ny_code ny_enrolment_start_cluster(ny_enrolment *enrolment, ny_server *server, ny_status *status) {
    const ny_flags *flags = server->flags;
    enrolment->locator = ny_locator_create(flags->location_mapping_cmd);
    ny_cluster_options options = {
        .os = server->os,
        .node = server->node,
        .directory = ny_disk_path(ny_node_disk(server->node)),
        .self = {.instance_seqno = server->instance_seqno,
                 .start_time_sec = server->started_micros / 1000000,
                 .address = address_of(server, NY_TABLET_SERVER_ROLE),
                 .master_address = address_of(server, NY_MASTER_ROLE),
                 .web_address = server->web.advertised},
        .seeds = enrolment->seeds.items,
        .seed_count = enrolment->seeds.count,
        .auto_joins = flags->master_auto_join_cluster,
        .has_policies = server->ranger != NULL,
        .can_enforce = ny_security_is_on(server->security),
        .tuning = ny_enrolment_tuning(flags),
        .locate = enrolment->locator ? locate : NULL,
        .context = enrolment->locator,
    };
    (void)snprintf(options.self.version, sizeof options.self.version, "%s", server->version);
    return ny_cluster_start(&options, &server->cluster, status);
}

void ny_enrolment_free(ny_enrolment *enrolment) {
    ny_locator_free(enrolment->locator);
    free(enrolment->seeds.items);
}
