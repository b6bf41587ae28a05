/* Starting and stopping the agent, its loop, and what it tells other threads. */
#include "cluster/internal.h"

enum { POOL_THREADS = NY_CHORE_LANES + 3, ALONE_STEP_MS = 1000, INBOX_BYTES_MAX = 64 << 20, EAGER_SECONDS = 10 };

typedef struct {
    ny_cluster *cluster;
    ny_peer *from;
    size_t size_bytes;
    ny_cluster_message message;
} letter;

typedef struct {
    ny_cluster *cluster;
    ny_address address;
    ny_status why;
} refusal;

ny_cluster_tuning ny_cluster_default_tuning(void) {
    return (ny_cluster_tuning){.report_ms = 1000,
                               .unresponsive_ms = 60000,
                               .failed_ms = 300000,
                               .creation_ms = 30000,
                               .calm_ms = NY_PLAN_DEFAULT_RULES.calm_ms,
                               .balances = true};
}

static void look_around(ny_cluster *cluster) {
    cluster->now_micros = ny_os_monotonic_micros(cluster->os);
    cluster->is_alone = ny_node_is_alone(cluster->node);
    cluster->has_catalog =
        cluster->master && ny_node_describe_replica(cluster->node, &(ny_id){NY_CATALOG_TABLET_ID}, &cluster->catalog);
}

static void step(void *context) {
    ny_cluster *cluster = context;
    ny_mutex_lock(&cluster->mutex);
    bool is_stopped = cluster->is_stopped;
    ny_ids touched = cluster->touched;
    cluster->touched = (ny_ids){0};
    cluster->is_kicked = false;
    cluster->steps_begun++;
    cluster->tuning = cluster->asked_tuning;
    ny_mutex_unlock(&cluster->mutex);
    if (!is_stopped) {
        look_around(cluster);
        if (cluster->master) ny_master_step(cluster->master);
        ny_finder_step(cluster);
        if (!cluster->is_alone) ny_reporter_step(cluster, &touched);
        ny_transactions_step(cluster);
        ny_finder_publish(cluster);
        ny_peers_flush(cluster->peers);
        uint64_t due = NY_MAX(cluster->reporter.due_micros, cluster->now_micros);
        uint64_t wait_ms = NY_MIN((due - cluster->now_micros) / NY_MICROS_PER_MS + 1, NY_STEP_MS);
        ny_timer_start(cluster->timer, cluster->is_alone ? ALONE_STEP_MS : wait_ms);
    }
    free(touched.items);
}

static void kick_locked(ny_cluster *cluster) {
    if (!cluster->is_stopped && !cluster->is_kicked) ny_queue_post(cluster->loop, step, cluster);
    cluster->is_kicked = true;
}

void ny_cluster_kick(ny_cluster *cluster) {
    ny_mutex_lock(&cluster->mutex);
    kick_locked(cluster);
    ny_mutex_unlock(&cluster->mutex);
}

void ny_cluster_await_step(ny_cluster *cluster) {
    ny_mutex_lock(&cluster->mutex);
    uint64_t next = cluster->steps_begun + 1;
    kick_locked(cluster);
    while (cluster->steps_published < next && !cluster->is_stopped)
        ny_condition_wait(&cluster->stepped, &cluster->mutex);
    ny_mutex_unlock(&cluster->mutex);
}

bool ny_cluster_post_to_loop(ny_cluster *cluster, ny_task_fn *run, void *context) {
    ny_mutex_lock(&cluster->mutex);
    bool is_running = !cluster->is_stopped;
    if (is_running) ny_queue_post(cluster->loop, run, context);
    ny_mutex_unlock(&cluster->mutex);
    return is_running;
}

bool ny_cluster_post_to_pool(ny_cluster *cluster, ny_task_fn *run, void *context) {
    ny_mutex_lock(&cluster->mutex);
    bool is_running = !cluster->is_stopped;
    if (is_running) ny_pool_post(cluster->waiters, run, context);
    ny_mutex_unlock(&cluster->mutex);
    return is_running;
}

void ny_cluster_send(ny_peer *to, const ny_cluster_message *message) {
    ny_buffer bytes = {0};
    ny_cluster_message readable = *message;
    if (message->kind == NY_MESSAGE_REPORT && ny_peer_version(to) < NY_PACKET_VERSION_OF_WEB_ADDRESSES)
        readable.report.server.web_address.port = 0;
    ny_cluster_message_encode(&readable, &bytes);
    ny_peer_post(to, NY_CHANNEL_CLUSTER, ny_buffer_slice(&bytes), NULL, 0);
    ny_buffer_free(&bytes);
}

uint64_t ny_cluster_random(ny_cluster *cluster) {
    uint64_t number = 0;
    ny_os_random_bytes(cluster->os, &number, sizeof number);
    return number | 1;
}

uint64_t ny_cluster_retry_micros(const ny_cluster *cluster) {
    uint64_t since = NY_MAX(cluster->started_micros, cluster->reporter.heard_micros);
    uint64_t most_ms = cluster->now_micros < since + NY_SECONDS(EAGER_SECONDS) ? NY_STEP_MS / 2 : 1000;
    return NY_MIN(cluster->tuning.report_ms, most_ms) * NY_MICROS_PER_MS;
}

ny_contact ny_cluster_own_contact(ny_cluster *cluster) {
    const ny_server_info *self = &cluster->self;
    ny_contact contact = {.id = self->id, .address = self->address, .master_address = self->master_address};
    ny_peer_address(ny_peers_get(cluster->peers, &self->id), &contact.peer_address);
    return contact;
}

static void hear_report(ny_cluster *cluster, ny_peer *from, const ny_report *report) {
    if (cluster->is_alone || !cluster->finder.is_member) return;
    if (ny_id_is_set(&report->cluster_id) && !ny_id_equal(&report->cluster_id, &cluster->finder.known.cluster_id))
        return;
    if (cluster->master && ny_master_hear(cluster->master, from, report)) return;
    ny_membership theirs = {.epoch = report->roster_epoch, .index = report->roster_index};
    if (ny_membership_is_newer(&cluster->finder.known.roster.membership, &theirs)) ny_finder_guide(cluster, from, NULL);
}

static void discard(letter *arrived) {
    ny_cluster *cluster = arrived->cluster;
    ny_mutex_lock(&cluster->mutex);
    cluster->inbox_bytes -= arrived->size_bytes;
    kick_locked(cluster);
    ny_mutex_unlock(&cluster->mutex);
    ny_cluster_message_free(&arrived->message);
    free(arrived);
}

static void read_letter(void *context) {
    letter *arrived = context;
    ny_cluster *cluster = arrived->cluster;
    ny_cluster_message *message = &arrived->message;
    cluster->now_micros = ny_os_monotonic_micros(cluster->os);
    switch (message->kind) {
    case NY_MESSAGE_SEEK: ny_finder_hear_seek(cluster, arrived->from, &message->seek); break;
    case NY_MESSAGE_GUIDE: ny_finder_hear_guide(cluster, arrived->from, &message->guide); break;
    case NY_MESSAGE_REPORT: hear_report(cluster, arrived->from, &message->report); break;
    case NY_MESSAGE_ORDERS: ny_reporter_hear_orders(cluster, arrived->from, &message->orders); break;
    }
    discard(arrived);
}

/* Every message is sent again until it has had its effect, so those that find the inbox full are dropped. */
static ny_code receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    ny_cluster *cluster = context;
    letter *arrived = NY_NEW(letter);
    ny_code code = ny_cluster_message_decode(bytes, &arrived->message, status);
    const ny_cluster_message *message = &arrived->message;
    ny_id sender = ny_peer_id(from);
    if (code == NY_OK && message->kind == NY_MESSAGE_REPORT && !ny_id_equal(&message->report.server.id, &sender))
        code = ny_fail(status, NY_INVALID_ARGUMENT, "server %s has sent another's report", sender.text);
    arrived->cluster = cluster;
    arrived->from = from;
    arrived->size_bytes = sizeof *arrived + bytes.size;
    if (message->kind == NY_MESSAGE_REPORT)
        arrived->size_bytes += message->report.tablets.count * sizeof(ny_tablet_report);
    ny_mutex_lock(&cluster->mutex);
    bool has_room = cluster->inbox_bytes < INBOX_BYTES_MAX;
    cluster->inbox_bytes += arrived->size_bytes;
    ny_mutex_unlock(&cluster->mutex);
    if (code != NY_OK || !has_room || !ny_cluster_post_to_loop(cluster, read_letter, arrived)) discard(arrived);
    return code;
}

static void read_refusal(void *context) {
    refusal *arrived = context;
    ny_finder_hear_refusal(arrived->cluster, &arrived->address, &arrived->why);
    ny_cluster_kick(arrived->cluster);
    free(arrived);
}

static void on_refusal(void *context, const ny_address *address, const ny_status *why) {
    refusal *arrived = ny_memdup(&(refusal){context, *address, *why}, sizeof *arrived);
    if (!ny_cluster_post_to_loop(context, read_refusal, arrived)) free(arrived);
}

static void on_replica_change(void *context, const ny_id *tablet_id) {
    ny_cluster *cluster = context;
    ny_mutex_lock(&cluster->mutex);
    if (!cluster->is_stopped) NY_PUSH(cluster->touched, *tablet_id);
    kick_locked(cluster);
    ny_mutex_unlock(&cluster->mutex);
}

static ny_cluster *create(const ny_cluster_options *options) {
    ny_cluster *cluster = NY_NEW(ny_cluster);
    cluster->os = options->os;
    cluster->node = options->node;
    cluster->peers = ny_node_peers(options->node);
    cluster->directory = ny_strdup(options->directory);
    cluster->self = options->self;
    cluster->self.id = ny_node_server_id(options->node);
    cluster->self.role = ny_node_role(options->node);
    if (cluster->self.role == NY_ROLE_MASTER) cluster->self.address = (ny_address){0};
    if (cluster->self.role == NY_ROLE_TABLET_SERVER) cluster->self.master_address = (ny_address){0};
    cluster->start = ny_cluster_random(cluster);
    cluster->started_micros = ny_os_monotonic_micros(options->os);
    cluster->auto_joins = options->auto_joins && cluster->self.role == NY_ROLE_MASTER;
    cluster->locate = options->locate;
    cluster->context = options->context;
    cluster->loop = ny_queue_create_loop(options->os, "cluster");
    cluster->timer = ny_timer_create(cluster->loop, step, cluster);
    cluster->waiters = ny_pool_create_waiting(options->os, "chores", POOL_THREADS);
    ny_mutex_init(&cluster->mutex);
    ny_condition_init(&cluster->stepped, options->os);
    cluster->is_kicked = true; /* No step runs before the start is complete. */
    cluster->standing.code = NY_SERVICE_UNAVAILABLE;
    for (size_t i = 0; i < NY_CHORE_LANES; i++) cluster->lanes[i].cluster = cluster;
    ny_cluster_tune(cluster, &options->tuning);
    cluster->tuning = cluster->asked_tuning;
    if (cluster->self.role != NY_ROLE_TABLET_SERVER) cluster->master = ny_master_create(cluster);
    return cluster;
}

ny_code ny_cluster_start(const ny_cluster_options *options, ny_cluster **out, ny_status *status) {
    *out = NULL;
    ny_cluster *cluster = create(options);
    ny_code code = ny_finder_open(cluster, options->seeds, options->seed_count, status);
    look_around(cluster);
    cluster->has_policies = options->has_policies;
    cluster->can_enforce = options->can_enforce;
    ny_enforcement_start(cluster);
    ny_transactions_start(cluster);
    if (code == NY_OK && cluster->master) code = ny_master_open(cluster->master, status);
    if (code != NY_OK) {
        ny_cluster_stop(cluster);
        ny_cluster_free(cluster);
        return code;
    }
    ny_finder_publish(cluster);
    ny_peers_listen(cluster->peers, NY_CHANNEL_CLUSTER,
                    &(ny_peer_listener){.receive = receive, .on_refusal = on_refusal, .context = cluster});
    ny_node_start(cluster->node, on_replica_change, cluster);
    ny_queue_post(cluster->loop, step, cluster);
    *out = cluster;
    return NY_OK;
}

void ny_cluster_stop(ny_cluster *cluster) {
    ny_mutex_lock(&cluster->mutex);
    cluster->is_stopped = true;
    ny_condition_wake_all(&cluster->stepped);
    ny_mutex_unlock(&cluster->mutex);
    if (cluster->master) ny_master_halt(cluster->master);
    ny_queue_free(cluster->loop);
    ny_node_stop(cluster->node);
    ny_pool_free(cluster->waiters);
}

void ny_cluster_free(ny_cluster *cluster) {
    if (!cluster) return;
    ny_master_free(cluster->master);
    ny_finder_free(&cluster->finder);
    ny_reporter_free(&cluster->reporter);
    for (size_t i = 0; i < NY_CHORE_LANES; i++) ny_chores_free(&cluster->lanes[i].waiting);
    ny_histogram_free(&cluster->round_trips);
    free(cluster->touched.items);
    free(cluster->book.items);
    free(cluster->directory);
    ny_condition_destroy(&cluster->stepped);
    ny_mutex_destroy(&cluster->mutex);
    free(cluster);
}

/* So that any of them can be turned into microseconds and added to a time. */
static uint64_t bounded_ms(uint64_t ms) {
    return NY_MIN(NY_MAX(ms, 1), (uint64_t)1 << 42);
}

void ny_cluster_tune(ny_cluster *cluster, const ny_cluster_tuning *tuning) {
    ny_mutex_lock(&cluster->mutex);
    cluster->asked_tuning = (ny_cluster_tuning){.report_ms = bounded_ms(tuning->report_ms),
                                                .unresponsive_ms = bounded_ms(tuning->unresponsive_ms),
                                                .failed_ms = bounded_ms(tuning->failed_ms),
                                                .creation_ms = bounded_ms(tuning->creation_ms),
                                                .calm_ms = bounded_ms(tuning->calm_ms),
                                                .balances = tuning->balances};
    kick_locked(cluster);
    ny_mutex_unlock(&cluster->mutex);
}

void ny_cluster_quiesce(ny_cluster *cluster, bool is_on) {
    ny_mutex_lock(&cluster->mutex);
    cluster->is_quiescing = is_on;
    ny_mutex_unlock(&cluster->mutex);
    ny_groups_quiesce(ny_node_groups(cluster->node), is_on);
}

ny_code ny_cluster_await_joined(ny_cluster *cluster, uint64_t timeout_ms, ny_status *status) {
    uint64_t began = ny_os_monotonic_micros(cluster->os);
    ny_mutex_lock(&cluster->mutex);
    while (cluster->standing.code == NY_SERVICE_UNAVAILABLE && !cluster->is_stopped &&
           (ny_os_monotonic_micros(cluster->os) - began) / NY_MICROS_PER_MS < timeout_ms)
        ny_condition_wait(&cluster->stepped, &cluster->mutex);
    *status = cluster->standing;
    ny_mutex_unlock(&cluster->mutex);
    return status->code;
}

ny_code ny_cluster_check_joined(ny_cluster *cluster, ny_status *status) {
    return ny_cluster_await_joined(cluster, 0, status);
}

ny_master *ny_cluster_master(ny_cluster *cluster) {
    return cluster->master;
}

void ny_cluster_list_masters(ny_cluster *cluster, ny_master_list *out) {
    ny_mutex_lock(&cluster->mutex);
    *out = cluster->masters;
    ny_mutex_unlock(&cluster->mutex);
}
