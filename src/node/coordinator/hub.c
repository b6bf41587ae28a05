/* A node's queue for transactions: what wakes it, what one step does, and how it stops. */
#include "node/coordinator/internal.h"

enum { INBOX_MAX = 1 << 14, DEFAULT_KEEPALIVE_MS = 30000, TUNING_LIFE_MS = 10000, PAUSE_MS = 1000 };

static void step(void *context);

void ny_txn_kick_locked(ny_txn_hub *hub) {
    if (!hub->is_kicked && hub->queue) ny_queue_post(hub->queue, step, hub);
    hub->is_kicked = true;
    hub->is_at_rest = false;
}

static void kick(void *context) {
    ny_txn_hub *hub = context;
    ny_mutex_lock(&hub->mutex);
    ny_txn_kick_locked(hub);
    ny_mutex_unlock(&hub->mutex);
}

void ny_txn_report(ny_txn_hub *hub, atomic_bool *is_over) {
    ny_mutex_lock(&hub->mutex);
    *is_over = true;
    ny_txn_kick_locked(hub);
    ny_mutex_unlock(&hub->mutex);
}

bool ny_txn_can_hear(const ny_txn_hub *hub, const ny_id *server_id) {
    return ny_id_equal(server_id, &hub->node->server_id) ||
           ny_peer_version(ny_peers_get(hub->node->server.peers, server_id)) >= NY_PACKET_VERSION_OF_TRANSACTIONS;
}

void ny_txn_send(ny_txn_hub *hub, const ny_id *to, const ny_txn_message *message) {
    if (ny_id_equal(to, &hub->node->server_id)) {
        NY_PUSH(hub->own_letters, ny_memdup(&(ny_txn_letter){*to, *message}, sizeof(ny_txn_letter)));
    } else if (ny_txn_can_hear(hub, to)) {
        ny_buffer bytes = {0};
        ny_txn_message_encode(message, &bytes);
        ny_peer_post(ny_peers_get(hub->node->server.peers, to), NY_CHANNEL_TRANSACTIONS, ny_buffer_slice(&bytes), NULL,
                     0);
        ny_buffer_free(&bytes);
        hub->has_sent = true;
    }
}

const ny_id *ny_txn_coordinator(const ny_txn_hub *hub) {
    if (hub->ledger || ny_node_is_alone(hub->node)) return &hub->node->server_id;
    return ny_id_is_set(&hub->leader) ? &hub->leader : NULL;
}

static bool is_tuned(ny_txn_tuning tuning) {
    return tuning.keepalive_ms || tuning.finalize_delay_ms || tuning.is_frozen;
}

ny_txn_tuning ny_txn_tuning_in_force(const ny_txn_hub *hub) {
    ny_txn_tuning own = hub->tuning, heard = hub->heard_tuning;
    if (hub->now_micros > hub->heard_tuning_micros + NY_TXN_MS(TUNING_LIFE_MS)) heard = (ny_txn_tuning){0};
    if (!own.keepalive_ms) own.keepalive_ms = heard.keepalive_ms ? heard.keepalive_ms : DEFAULT_KEEPALIVE_MS;
    if (!own.finalize_delay_ms) own.finalize_delay_ms = heard.finalize_delay_ms;
    own.is_frozen |= heard.is_frozen;
    return own;
}

static void read_letter(ny_txn_hub *hub, const ny_txn_letter *letter) {
    switch (letter->message.kind) {
    case NY_TXN_REQUEST: ny_txn_hear_request(hub, letter); break;
    case NY_TXN_ANSWER: ny_txn_hear_answer(hub, &letter->message); break;
    case NY_TXN_ORDER: ny_txn_hear_order(hub, letter); break;
    case NY_TXN_RECEIPT: ny_txn_hear_receipt(hub, &letter->message); break;
    case NY_TXN_INQUIRY: ny_txn_hear_inquiry(hub, letter); break;
    case NY_TXN_TUNING:
        hub->heard_tuning = letter->message.tuning;
        hub->heard_tuning_micros = hub->now_micros;
        break;
    }
}

static void free_letters(ny_txn_letters *letters) {
    for (size_t i = 0; i < letters->count; i++) free(letters->items[i]);
    free(letters->items);
    *letters = (ny_txn_letters){0};
}

static void read_letters(ny_txn_hub *hub, ny_txn_letters letters) {
    for (size_t i = 0; i < letters.count; i++) read_letter(hub, letters.items[i]);
    free_letters(&letters);
}

/* Until this node has nothing more to tell itself. */
static void converse(ny_txn_hub *hub) {
    do {
        ny_txn_letters letters = hub->own_letters;
        hub->own_letters = (ny_txn_letters){0};
        read_letters(hub, letters);
        if (hub->ledger) ny_txn_move_line(hub);
        if (hub->ledger) ny_txn_answer_waiters(hub);
        ny_txn_store_begin(hub);
    } while (hub->own_letters.count > 0 || (hub->ledger && hub->ledger->has_line_moved));
}

static void keep_time(ny_txn_hub *hub) {
    if (hub->now_micros >= hub->sweep_micros) {
        hub->sweep_micros = hub->now_micros + NY_TXN_MS(NY_TXN_SWEEP_MS - NY_TXN_TICK_MS);
        const ny_id *coordinator = ny_txn_coordinator(hub);
        if (coordinator && !hub->ledger && is_tuned(hub->tuning))
            ny_txn_send(hub, coordinator, &(ny_txn_message){.kind = NY_TXN_TUNING, .tuning = hub->tuning});
        ny_txn_sweep(hub);
        ny_txn_joins_expire(hub);
    }
    if (hub->now_micros < hub->tick_micros) return;
    hub->tick_micros = hub->now_micros + NY_TXN_MS(NY_TXN_TICK_MS - 1);
    ny_txn_calls_resend(hub, false);
    if (!hub->ledger) return;
    for (ny_txn_record *record = TAILQ_FIRST(&hub->ledger->active), *next; record; record = next) {
        next = TAILQ_NEXT(record, link);
        ny_txn_advance(hub, record);
    }
    ny_txn_forget_old(hub, false);
}

/* 0 if only news can give it work. A server's cluster wakes it for tablets that have staged rows. */
static uint64_t ms_until_work(const ny_txn_hub *hub) {
    const ny_txn_ledger *ledger = hub->ledger;
    bool is_embedded = ny_txn_is_embedded(hub);
    if (!TAILQ_EMPTY(&hub->calls)) return NY_TXN_TICK_MS;
    if (ledger && ledger->active_count > (is_embedded ? hub->counts.open : 0)) return NY_TXN_TICK_MS;
    if (is_embedded) return ledger && ledger->unwritten.count > 0 ? NY_TXN_SWEEP_MS : 0;
    bool has_records = ledger && (ledger->ended_count > 0 || ledger->unwritten.count > 0);
    return has_records || hub->ledger_failure.code != NY_OK ? NY_TXN_SWEEP_MS : 0;
}

static void set_timer(ny_txn_hub *hub) {
    uint64_t delay_ms = ms_until_work(hub), due = hub->now_micros + NY_TXN_MS(delay_ms);
    bool is_set = hub->wake_micros > hub->now_micros + NY_TXN_MS(2) && hub->wake_micros <= due;
    if (delay_ms == 0 || is_set) return;
    hub->wake_micros = due;
    ny_timer_start(hub->timer, delay_ms);
}

/* An embedded ledger has nobody left to ask for an outcome, or to end what is open. */
static void tidy_up(ny_txn_hub *hub) {
    ny_txn_ledger *ledger = hub->ledger;
    for (ny_txn_record *record = TAILQ_FIRST(&ledger->active), *next; record; record = next) {
        next = TAILQ_NEXT(record, link);
        if (record->state == NY_TXN_OPEN && !record->is_stored)
            ny_txn_start_abort(hub, record, NY_TXN_LOST, "its node has stopped");
    }
    converse(hub);
    if (ny_txn_is_embedded(hub)) ny_txn_forget_old(hub, true);
    if (ledger->unwritten.count > 0) ledger->write_micros = 0;
    converse(hub);
}

static void follow_leader(ny_txn_hub *hub, const ny_id *leader, bool is_closing) {
    bool had_ledger = hub->ledger != NULL, has_new_leader = !ny_id_equal(leader, &hub->leader);
    hub->leader = *leader;
    if (had_ledger || !is_closing) ny_txn_ledger_follow_term(hub);
    if (has_new_leader || had_ledger != (hub->ledger != NULL)) {
        hub->sweep_micros = hub->tick_micros = 0;
        hub->sweep_count = 0;
        ny_txn_calls_resend(hub, true);
    }
}

static void work(ny_txn_hub *hub, ny_txn_letters inbox, bool is_closing) {
    read_letters(hub, inbox);
    converse(hub);
    if (!is_closing) keep_time(hub);
    converse(hub);
    if (is_closing && hub->ledger) tidy_up(hub);
    if (hub->has_sent) ny_peers_flush(hub->node->server.peers);
    hub->has_sent = false;
    set_timer(hub);
}

static void step(void *context) {
    ny_txn_hub *hub = context;
    ny_txn_calls submitted = TAILQ_HEAD_INITIALIZER(submitted);
    ny_mutex_lock(&hub->mutex);
    hub->is_kicked = false;
    bool is_stopped = hub->is_stopped, is_closing = hub->is_closing;
    ny_txn_letters inbox = hub->inbox;
    hub->inbox = (ny_txn_letters){0};
    TAILQ_CONCAT(&submitted, &hub->submitted, link);
    ny_id leader = hub->told_leader;
    hub->tuning = hub->asked_tuning;
    ny_mutex_unlock(&hub->mutex);

    uint64_t now = ny_os_monotonic_micros(hub->node->os);
    if (hub->ledger) hub->ledger->now_micros += NY_MIN(now - hub->now_micros, NY_TXN_MS(PAUSE_MS));
    hub->now_micros = now;
    if (is_stopped) ny_txn_ledger_unload(hub);
    ny_txn_errands_finish(hub);
    ny_txn_store_finish(hub);
    if (!is_stopped) follow_leader(hub, &leader, is_closing);
    ny_txn_calls_take(hub, &submitted);
    if (is_stopped) {
        free_letters(&inbox);
        ny_txn_calls_fail(hub);
    } else {
        work(hub, inbox, is_closing);
    }

    bool is_busy = hub->write.is_running || !LIST_EMPTY(&hub->errands);
    ny_mutex_lock(&hub->mutex);
    hub->is_at_rest = !is_busy && !hub->is_kicked;
    if (hub->is_at_rest) ny_condition_wake_all(&hub->rested);
    ny_mutex_unlock(&hub->mutex);
}

/* Every message is sent again until it has had its effect, so those that find the inbox full are dropped. */
static ny_code receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    ny_txn_hub *hub = context;
    ny_txn_letter *letter = ny_alloc(sizeof *letter);
    letter->from = ny_peer_id(from);
    ny_code code = ny_txn_message_decode(bytes, &letter->message, status);
    ny_mutex_lock(&hub->mutex);
    if (code == NY_OK && !hub->is_stopped && hub->inbox.count < INBOX_MAX) {
        NY_PUSH(hub->inbox, letter);
        letter = NULL;
        ny_txn_kick_locked(hub);
    }
    ny_mutex_unlock(&hub->mutex);
    free(letter);
    return code;
}

ny_txn_hub *ny_txn_hub_create(ny_node *node) {
    ny_txn_hub *hub = NY_NEW(ny_txn_hub);
    hub->node = node;
    hub->thread = ny_pool_create(node->os, "transactions", 1);
    hub->queue = ny_queue_create(hub->thread);
    hub->timer = ny_timer_create(node->timer_loop, kick, hub);
    TAILQ_INIT(&hub->calls);
    TAILQ_INIT(&hub->submitted);
    ny_mutex_init(&hub->mutex);
    ny_condition_init(&hub->rested, node->os);
    hub->is_at_rest = true;
    return hub;
}

void ny_txn_listen(ny_node *node) {
    ny_txn_hub *hub = node->transactions;
    /* So that an answer to the last process is not taken for one to this. */
    ny_os_random_bytes(node->os, &hub->last_number, sizeof hub->last_number);
    ny_peers_listen(node->server.peers, NY_CHANNEL_TRANSACTIONS,
                    &(ny_peer_listener){.receive = receive, .context = hub});
}

void ny_txn_set_master(ny_node *node, ny_txn_master master) {
    node->transactions->master = master;
}

void ny_txn_tune(ny_node *node, ny_txn_tuning tuning) {
    ny_txn_hub *hub = node->transactions;
    ny_mutex_lock(&hub->mutex);
    hub->asked_tuning = tuning;
    ny_mutex_unlock(&hub->mutex);
}

void ny_txn_follow_cluster(ny_node *node, const ny_id *leader, uint64_t term) {
    ny_txn_hub *hub = node->transactions;
    uint64_t now = ny_os_monotonic_micros(node->os);
    bool is_due = now >= hub->look_micros, has_staged = is_due && ny_txn_has_staged(node);
    if (is_due) hub->look_micros = now + NY_TXN_MS(NY_TXN_SWEEP_MS);
    ny_mutex_lock(&hub->mutex);
    if (has_staged || term != hub->told_term || !ny_id_equal(leader, &hub->told_leader) ||
        (is_due && is_tuned(hub->asked_tuning)))
        ny_txn_kick_locked(hub);
    hub->told_leader = *leader;
    hub->told_term = term;
    ny_mutex_unlock(&hub->mutex);
}

static void step_until_rest_locked(ny_txn_hub *hub) {
    ny_txn_kick_locked(hub);
    while (!hub->is_at_rest) ny_condition_wait(&hub->rested, &hub->mutex);
}

void ny_txn_recover(ny_node *node) {
    ny_txn_hub *hub = node->transactions;
    if (!ny_txn_has_staged(node) || NY_PLANTED("no_recovery_at_open")) return;
    ny_mutex_lock(&hub->mutex);
    step_until_rest_locked(hub);
    ny_mutex_unlock(&hub->mutex);
}

void ny_txn_stop(ny_node *node) {
    ny_txn_hub *hub = node->transactions;
    ny_mutex_lock(&hub->mutex);
    bool has_work = hub->queue && (!hub->is_at_rest || hub->now_micros != 0);
    hub->is_closing = true;
    if (has_work && ny_node_is_alone(node)) step_until_rest_locked(hub);
    hub->is_stopped = true;
    if (has_work) step_until_rest_locked(hub);
    ny_queue *queue = hub->queue;
    hub->queue = NULL;
    ny_mutex_unlock(&hub->mutex);
    ny_queue_free(queue);
}

void ny_txn_hub_free(ny_txn_hub *hub) {
    if (!hub) return;
    ny_queue_free(hub->queue);
    ny_pool_free(hub->thread);
    free_letters(&hub->inbox);
    free_letters(&hub->own_letters);
    for (size_t i = 0; i < hub->joined.count; i++) free(hub->joined.items[i].user);
    free(hub->joined.items);
    free(hub->write.records.items);
    ny_histogram_free(&hub->counts.commit_times);
    ny_condition_destroy(&hub->rested);
    ny_mutex_destroy(&hub->mutex);
    free(hub);
}

uint64_t ny_txn_measure(ny_node *node, ny_master_metrics *out) {
    const ny_txn_counts *counts = &node->transactions->counts;
    out->transactions_open = (int64_t)counts->open;
    out->transactions_committed = (int64_t)counts->committed;
    out->transactions_aborted = (int64_t)counts->aborted;
    out->transactions_conflicted = (int64_t)counts->conflicted;
    out->transactions_abandoned = (int64_t)counts->abandoned;
    out->transactions_unfinished = (int64_t)counts->active - out->transactions_open;
    out->transaction_commit_duration = &counts->commit_times;
    return counts->open + 2 * counts->active + 4 * (counts->committed + counts->aborted);
}
