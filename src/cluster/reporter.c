/* Tells every master that this server lives, and their leader what has changed in its replicas. */
#include "cluster/internal.h"

enum {
    RESEND_MICROS = 500 * 1000,
    MEASURED_MAX = 1000, /* Rows and bytes change without notice, so each round looks at some of the leaders. */
    BACKLOG_NEWS = NY_ORDER_CHORES_MAX / 4,
};

typedef struct {
    ny_id id;
    bool is_queued, leads;
    uint64_t live_rows, size_bytes; /* As last sent. */
} own_replica;

static void enqueue(ny_reporter *reporter, const ny_id *id) {
    own_replica *replica = ny_id_map_find(&reporter->replicas, id);
    if (!replica) {
        replica = ny_memdup(&(own_replica){.id = *id}, sizeof *replica);
        ny_id_map_add(&reporter->replicas, replica);
    }
    if (!replica->is_queued) NY_PUSH(reporter->queue, *id);
    replica->is_queued = true;
}

static void begin_session(ny_cluster *cluster, uint64_t session) {
    ny_reporter *reporter = &cluster->reporter;
    ny_node_list_replicas(cluster->node, &reporter->flight);
    for (size_t i = 0; i < reporter->flight.count; i++) enqueue(reporter, &reporter->flight.items[i]);
    reporter->flight.count = 0;
    reporter->first_number = 0;
    reporter->session = session;
    reporter->has_news = true;
}

static void measure(ny_cluster *cluster) {
    ny_reporter *reporter = &cluster->reporter;
    size_t count = reporter->replicas.count;
    for (size_t seen = 0, measured = 0; seen < count && measured < MEASURED_MAX; seen++) {
        own_replica *replica = reporter->replicas.items[reporter->next_to_measure++ % count];
        if (!replica->leads || replica->is_queued) continue;
        measured++;
        ny_replica_report now;
        if (!ny_node_describe_replica(cluster->node, &replica->id, &now) || now.live_rows != replica->live_rows ||
            now.size_bytes != replica->size_bytes)
            enqueue(reporter, &replica->id);
    }
}

static void describe(ny_cluster *cluster, const ny_id *id, ny_tablet_report *out) {
    out->is_absent = !ny_node_describe_replica(cluster->node, id, &out->replica);
    out->replica.tablet_id = *id;
    own_replica *replica = ny_id_map_find(&cluster->reporter.replicas, id);
    if (replica && !out->is_absent) {
        replica->leads = out->replica.state.role == NY_LEADER && !ny_is_catalog(id);
        replica->live_rows = out->replica.live_rows;
        replica->size_bytes = out->replica.size_bytes;
    } else if (replica && !replica->is_queued) {
        ny_id_map_remove(&cluster->reporter.replicas, replica);
        free(replica);
    }
}

static ny_report describe_server(ny_cluster *cluster) {
    const ny_finder *finder = &cluster->finder;
    uint64_t failed_ms = cluster->tuning.failed_ms;
    ny_report report = {.server = cluster->self,
                        .start = cluster->start,
                        .number = ++cluster->reporter.number,
                        .roster_epoch = finder->known.roster.membership.epoch,
                        .roster_index = finder->known.roster.membership.index,
                        .book_digest = cluster->reporter.book_digest,
                        .failed_ms = failed_ms == ny_cluster_default_tuning().failed_ms ? 0 : failed_ms,
                        .wants_catalog = cluster->auto_joins && !finder->has_been_master};
    report.has_no_disk = !ny_node_can_take_replicas(cluster->node);
    report.has_policies = cluster->has_policies;
    report.is_enforcing = cluster->can_enforce && ny_cluster_policies(cluster) == NY_POLICIES_PRESENT;
    if (finder->is_member) report.cluster_id = finder->known.cluster_id;
    ny_mutex_lock(&cluster->mutex);
    report.backlog = cluster->backlog;
    report.is_quiescing = cluster->is_quiescing;
    ny_mutex_unlock(&cluster->mutex);
    return report;
}

/* An unanswered flight is sent again as it is now, so that an answer to any of its copies will do. */
static void report_to_leader(ny_cluster *cluster) {
    ny_reporter *reporter = &cluster->reporter;
    ny_cluster_message message = {.kind = NY_MESSAGE_REPORT, .report = describe_server(cluster)};
    ny_report *report = &message.report;
    while (!reporter->first_number && reporter->queue.count > 0 && reporter->flight.count < NY_REPORT_TABLETS_MAX) {
        const ny_id *id = &reporter->queue.items[--reporter->queue.count];
        ((own_replica *)ny_id_map_find(&reporter->replicas, id))->is_queued = false;
        NY_PUSH(reporter->flight, *id);
    }
    if (!reporter->first_number) reporter->first_number = report->number;
    report->session = reporter->session;
    report->is_whole = reporter->queue.count == 0;
    report->tablets.count = reporter->flight.count;
    report->tablets.items = NY_NEW_ARRAY(ny_tablet_report, reporter->flight.count);
    for (size_t i = 0; i < reporter->flight.count; i++)
        describe(cluster, &reporter->flight.items[i], &report->tablets.items[i]);
    ny_cluster_send(ny_peers_get(cluster->peers, &reporter->leader), &message);
    reporter->sent_micros = cluster->now_micros;
    reporter->timed_number = report->number;
    reporter->told_backlog = report->backlog;
    reporter->has_news = false;
    ny_cluster_message_free(&message);
}

static void report_to_others(ny_cluster *cluster) {
    const ny_membership *masters = &cluster->finder.known.roster.membership;
    ny_cluster_message message = {.kind = NY_MESSAGE_REPORT, .report = describe_server(cluster)};
    for (uint32_t i = 0; i < masters->count; i++)
        if (!ny_id_equal(&masters->members[i].server_id, &cluster->reporter.leader))
            ny_cluster_send(ny_peers_get(cluster->peers, &masters->members[i].server_id), &message);
}

static bool has_room_for_chores(ny_cluster *cluster) {
    ny_mutex_lock(&cluster->mutex);
    uint32_t backlog = cluster->backlog, told = cluster->reporter.told_backlog;
    ny_mutex_unlock(&cluster->mutex);
    return backlog < told && (backlog == 0 || told - backlog >= BACKLOG_NEWS);
}

void ny_reporter_step(ny_cluster *cluster, const ny_ids *touched) {
    ny_reporter *reporter = &cluster->reporter;
    uint64_t now = cluster->now_micros, interval = cluster->tuning.report_ms * NY_MICROS_PER_MS;
    for (size_t i = 0; reporter->session && i < touched->count; i++) enqueue(reporter, &touched->items[i]);
    /* Its term goes with it, since a catalog that an operator has forced may have a lower one. */
    if (ny_id_is_set(&reporter->leader) && now > reporter->heard_micros + interval + NY_SECONDS(2)) {
        reporter->leader = (ny_id){0};
        reporter->term = reporter->due_micros = 0;
    }
    bool has_leader = ny_id_is_set(&reporter->leader), is_due = now >= reporter->due_micros;
    if (is_due) {
        reporter->due_micros = now + (has_leader ? interval : ny_cluster_retry_micros(cluster));
        if (has_leader) measure(cluster);
        report_to_others(cluster);
    }
    if (!has_leader) return;
    if (is_due ||
        (reporter->first_number ? now >= reporter->sent_micros + RESEND_MICROS
                                : reporter->has_news || reporter->queue.count > 0 || has_room_for_chores(cluster)))
        report_to_leader(cluster);
}

static void take_book(ny_cluster *cluster, ny_orders *orders) {
    for (size_t i = 0; i < orders->book.count; i++) {
        const ny_contact *contact = &orders->book.items[i];
        if (*contact->peer_address.host)
            ny_peer_suggest_address(ny_peers_get(cluster->peers, &contact->id), &contact->peer_address);
    }
    cluster->reporter.book_digest = orders->book_digest;
    ny_contacts old = cluster->book;
    cluster->book = orders->book;
    orders->book = old;
}

void ny_reporter_hear_orders(ny_cluster *cluster, ny_peer *from, ny_orders *orders) {
    ny_reporter *reporter = &cluster->reporter;
    if (cluster->is_alone || orders->start != cluster->start || orders->term < reporter->term ||
        !ny_id_equal(&orders->cluster_id, &cluster->finder.known.cluster_id))
        return;
    ny_enforcement_hear_orders(cluster, orders);
    ny_finder_hear_orders(cluster, orders);
    if (!orders->session || !cluster->finder.is_member) return;
    reporter->leader = ny_peer_id(from);
    reporter->term = orders->term;
    reporter->heard_micros = cluster->now_micros;
    if (reporter->timed_number && orders->acknowledged == reporter->timed_number) {
        ny_histogram_add(&cluster->round_trips, cluster->now_micros - reporter->sent_micros);
        reporter->timed_number = 0;
    }
    if (orders->session != reporter->session) {
        begin_session(cluster, orders->session);
    } else if (reporter->first_number && orders->acknowledged >= reporter->first_number) {
        reporter->flight.count = 0;
        reporter->first_number = 0;
    }
    if (orders->book_digest) take_book(cluster, orders);
    reporter->told_backlog += (uint32_t)orders->chores.count;
    ny_chores_take(cluster, &orders->chores);
}

void ny_reporter_free(ny_reporter *reporter) {
    for (size_t i = 0; i < reporter->replicas.count; i++) free(reporter->replicas.items[i]);
    ny_id_map_free(&reporter->replicas);
    free(reporter->queue.items);
    free(reporter->flight.items);
}
