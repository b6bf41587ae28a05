/* sql/service.h, and each session's side of it. */
#include "sql/service.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "client/hosted.h"
#include "runtime/log.h"
#include "sql/service/host.h"
#include "sql/service/site.h"
#include "sql/service/turns.h"

#define BYTES_PER_THREAD (48 * NY_MIB) /* Each holds buffers that cannot spill. */
enum { QUERY_NICENESS = 10 };          /* A ninth of the weight of the server's own threads. */

struct ny_sql_service {
    ny_sql_site site;
    ny_sql_turns turns;
    uint64_t spill_bytes_max;
};

struct ny_session_host {
    ny_sql_service *service;
    ny_identity user;
    const char *const *preamble;
    ny_hosting hosting;
    ny_client *of_node, *of_cluster; /* Each is opened when first needed. */
    ny_sql_turn_taker taker;
    bool has_turn;

    /* Of the statement that runs. */
    bool is_running, only_describes, has_spilled;
    uint64_t started_micros, earlier_failures;
};

/* Queries together leave half of the room that there is at the start, so that they cannot stop writes. */
static uint64_t spill_bytes_for(const ny_sql_site *site, unsigned turn_count) {
    if (site->flags->sql_spill_limit_bytes) return (uint64_t)site->flags->sql_spill_limit_bytes;
    struct statvfs volume;
    if (statvfs(site->temp_directory, &volume) != 0) return 0;
    return (uint64_t)volume.f_bavail * volume.f_frsize / 2 / turn_count;
}

ny_code ny_sql_service_open_at(const ny_sql_site *site, ny_sql_service **out, ny_status *status) {
    *out = NULL;
    ny_sql_turn_plan plan;
    ny_code code = ny_sql_turn_plan_for(site->memory_bytes, (size_t)site->flags->sql_query_memory_bytes,
                                        ny_os_core_count(ny_os_real()), &plan, status);
    if (code != NY_OK) return code;
    ny_sql_service *service = *out = NY_NEW(ny_sql_service);
    service->site = *site;
    service->spill_bytes_max = spill_bytes_for(site, plan.turn_count);
    ny_sql_turns_init(&service->turns, plan, site->counts);
    ny_engines_meter_memory();
    site->counts->is_ready = true;
    ny_log(NY_LOG_INFO, "SQL runs %u quer%s at a time, each in %zu MiB of memory and %" PRIu64 " MiB of disk",
           plan.turn_count, plan.turn_count == 1 ? "y" : "ies", plan.turn_bytes / NY_MIB,
           service->spill_bytes_max / NY_MIB);
    return NY_OK;
}

void ny_sql_service_close(ny_sql_service *service) {
    if (!service) return;
    service->site.counts->is_ready = false;
    ny_sql_turns_destroy(&service->turns);
    free(service);
}

static ny_sql_counts *counts_of(const ny_session_host *host) {
    return host->service->site.counts;
}

ny_session *ny_sql_service_open_session(ny_sql_service *service, const ny_guest *guest) {
    ny_session_host *host = NY_NEW(ny_session_host);
    host->service = service;
    host->user = *guest->identity;
    /* Its tokens never leave this process. And it acts as a user, whoever it is. */
    host->user.is_encrypted = host->user.is_confidential = true;
    host->user.member_of &= ~(ny_audience)NY_FOR_SERVERS;
    host->preamble = guest->preamble;
    host->hosting = (ny_hosting){.query_memory_bytes = service->turns.plan.turn_bytes,
                                 .temp_directory = service->site.temp_directory,
                                 .security = service->site.security,
                                 .user = &host->user};
    counts_of(host)->sessions_open++;
    return ny_session_open(&(ny_session_options){.host = host});
}

static ny_code await_turn(void *context, ny_status *status) {
    ny_session_host *host = context;
    ny_sql_service *service = host->service;
    ny_code code = ny_sql_turn_await(&service->turns, &host->taker, (uint64_t)service->site.flags->sql_queue_timeout_ms,
                                     host->hosting.interrupted, status);
    host->has_turn = code == NY_OK;
    return code;
}

static void report(void *context, int64_t memory_change_bytes, uint64_t scanned_bytes, uint64_t spilled_bytes) {
    ny_session_host *host = context;
    counts_of(host)->memory_usage += memory_change_bytes;
    ny_count(&counts_of(host)->bytes_scanned, scanned_bytes);
    ny_count(&counts_of(host)->bytes_spilled, spilled_bytes);
    host->has_spilled |= spilled_bytes > 0;
}

void ny_host_attach(ny_session_host *host, ny_engine *engine, const atomic_bool *interrupted) {
    const ny_sql_service *service = host->service;
    /* The rest is for a write's rows, and for scanned rows on their way. */
    size_t memory_bytes = service->turns.plan.turn_bytes / 4 * 3;
    size_t thread_count = NY_MIN(memory_bytes / BYTES_PER_THREAD, ny_os_core_count(ny_os_real()));
    host->taker.engine = engine;
    host->hosting.interrupted = interrupted;
    ny_engine_confine(engine, &(ny_confinement){.memory_bytes = memory_bytes,
                                                .thread_count = (unsigned)NY_MAX(thread_count, 1),
                                                .spill_bytes_max = service->spill_bytes_max,
                                                .timeout_ms = (uint64_t)service->site.flags->sql_query_timeout_ms,
                                                .preamble = host->preamble,
                                                .host = host,
                                                .await_turn = await_turn,
                                                .report = report});
}

void ny_host_detach(ny_session_host *host) {
    ny_sql_turns_leave(&host->service->turns, &host->taker);
}

void ny_host_free(ny_session_host *host) {
    if (!host) return;
    ny_client_close(host->of_node);
    ny_client_close(host->of_cluster);
    counts_of(host)->sessions_open--;
    free(host);
}

static ny_code connect_to_cluster(ny_session_host *host, ny_status *status) {
    const ny_sql_site *site = &host->service->site;
    ny_buffer list = {0};
    site->put_masters(site->server, &list);
    ny_code code = list.size ? ny_client_open_hosted(ny_buffer_text(&list), &host->hosting, &host->of_cluster, status)
                             : ny_fail(status, NY_SERVICE_UNAVAILABLE, "this server has yet to join its cluster");
    ny_buffer_free(&list);
    return code;
}

/* Threads inherit this, so the query's helpers get it too, but so would any that the node started for a caller. Hence
 * it is only for a session that never calls the node again; and a node that is alone has no elections to lose. */
static void lower_priority(void) {
    static _Thread_local bool is_low; /* A session's statements may run on different threads. */
    if (is_low) return;
    is_low = true;
    int own = getpriority(PRIO_PROCESS, (id_t)getpid());
    if (setpriority(PRIO_PROCESS, (id_t)gettid(), own + QUERY_NICENESS) != 0)
        ny_log(NY_LOG_WARNING, "queries run at the server's own priority, which could not be lowered for them");
}

ny_code ny_host_client(ny_session_host *host, bool needs_master, ny_client **out, ny_status *status) {
    const ny_sql_site *site = &host->service->site;
    bool is_local = site->is_whole_and_open(site->server);
    if (is_local && !needs_master) {
        if (!host->of_node) host->of_node = ny_client_borrow_node(site->node, &host->hosting);
        *out = host->of_node;
        return NY_OK;
    }
    if (!is_local) lower_priority();
    ny_code code = host->of_cluster ? NY_OK : connect_to_cluster(host, status);
    *out = host->of_cluster;
    return code;
}

void ny_host_begin_statement(ny_session_host *host, bool only_describes) {
    host->is_running = true;
    host->only_describes = only_describes;
    host->has_spilled = false;
    host->started_micros = ny_os_monotonic_micros(ny_os_real());
    host->earlier_failures = ny_engine_failure_count(host->taker.engine);
}

void ny_host_end_statement(ny_session_host *host, bool has_failed) {
    if (!host->is_running) return;
    host->is_running = false;
    if (host->has_turn) {
        ny_engine_end_turn(host->taker.engine);
        ny_sql_turn_end(&host->service->turns, &host->taker);
        host->has_turn = false;
    }
    if (host->only_describes && !has_failed) return;
    ny_sql_counts *counts = counts_of(host);
    ny_count(&counts->queries, 1);
    ny_count(&counts->queries_failed,
             has_failed || ny_engine_failure_count(host->taker.engine) > host->earlier_failures);
    ny_count(&counts->queries_spilled, host->has_spilled);
    ny_histogram_add(&counts->query_duration, ny_os_monotonic_micros(ny_os_real()) - host->started_micros);
}
