/* The recipient's side: which offers are being worked on, how recent ones ended, and what failed ones left on disk. */
#include "node/copy/receipt.h"
#include "runtime/log.h"

enum {
    THREADS_MAX = 4,
    RECEIPTS_MAX = 64, /* With those that wait for a thread. */
    OUTCOMES_KEPT = 256,
    LEFTOVER_MS = 10 * 60 * 1000,
};

typedef struct {
    const ny_peer *source;
    uint64_t session;
    bool is_done;
} outcome;

/* The folder of a copy that may yet be resumed. */
typedef struct {
    ny_id tablet_id;
    uint64_t expires_ms;
} leftover;

struct ny_copy_receiver {
    const ny_copier_options *options;
    ny_timer *timer;
    _Atomic uint64_t promised_bytes[NY_ROOTS_MAX];

    ny_mutex mutex;
    ny_pool *threads;                   /* NULL once it is stopping. */
    ny_receipt *receipts[RECEIPTS_MAX]; /* One for a tablet at most. Those without a source just remove its folder. */
    unsigned receipt_count;
    outcome outcomes[OUTCOMES_KEPT]; /* A ring, to answer offers that are repeated. */
    uint64_t outcome_count;
    NY_ARRAY(leftover) leftovers;
    bool is_ticking;
};

static bool may_have_copies(const ny_root *root) {
    return ny_root_holds(root, NY_ROOT_DATA) && ny_root_get_state(root) != NY_ROOT_FAILED;
}

/* From whichever root has it. */
static void remove_folder(const ny_receipt *receipt) {
    const ny_disk *disk = receipt->options->disk;
    for (size_t i = 0; i < ny_disk_root_count(disk); i++) {
        if (!may_have_copies(ny_disk_root(disk, i))) continue;
        ny_status status;
        char *folder = ny_format("%s/%s", ny_root_incoming_path(ny_disk_root(disk, i)), receipt->offer.tablet_id.text);
        if (ny_tablet_remove_files(receipt->options->env->tablet.os, folder, &status) != NY_OK)
            ny_log(NY_LOG_WARNING, "an unfinished copy stays: %s", status.message);
        free(folder);
    }
}

/* These are called with the mutex. */

static void forget_leftover(ny_copy_receiver *receiver, const ny_id *tablet_id) {
    for (size_t i = receiver->leftovers.count; i-- > 0;)
        if (ny_id_equal(&receiver->leftovers.items[i].tablet_id, tablet_id))
            receiver->leftovers.items[i] = receiver->leftovers.items[--receiver->leftovers.count];
}

static void keep_leftover(ny_copy_receiver *receiver, const ny_id *tablet_id) {
    NY_PUSH(receiver->leftovers, (leftover){*tablet_id, ny_copy_now_ms(receiver->options) + LEFTOVER_MS});
}

static void cancel(ny_receipt *receipt, const char *why) {
    receipt->why_cancelled = why;
    receipt->is_cancelled = true;
    ny_condition_wake_all(&receipt->changed);
}

static bool has_room_for(const ny_copy_receiver *receiver, const ny_id *tablet_id) {
    for (unsigned i = 0; i < receiver->receipt_count; i++)
        if (ny_id_equal(&receiver->receipts[i]->offer.tablet_id, tablet_id)) return false;
    return receiver->threads && receiver->receipt_count < RECEIPTS_MAX;
}

static ny_receipt *add_receipt(ny_copy_receiver *receiver, const ny_id *tablet_id) {
    ny_receipt *receipt = receiver->receipts[receiver->receipt_count++] = NY_NEW(ny_receipt);
    receipt->receiver = receiver;
    receipt->options = receiver->options;
    receipt->mutex = &receiver->mutex;
    receipt->promised_bytes = receiver->promised_bytes;
    receipt->offer.tablet_id = *tablet_id;
    receipt->damaged_number = NY_MANIFEST_NUMBER;
    ny_condition_init(&receipt->changed, receiver->options->env->tablet.os);
    if (!receiver->is_ticking) ny_timer_start(receiver->timer, NY_COPY_TICK_MS);
    receiver->is_ticking = true;
    return receipt;
}

static void remove_receipt(ny_copy_receiver *receiver, ny_receipt *receipt) {
    unsigned at = 0;
    while (receiver->receipts[at] != receipt) at++;
    receiver->receipts[at] = receiver->receipts[--receiver->receipt_count];
    for (size_t i = 0; i < NY_COPY_WINDOW; i++) ny_buffer_free(&receipt->window[i].bytes);
    ny_buffer_free(&receipt->manifest);
    ny_condition_destroy(&receipt->changed);
    free(receipt->folder);
    free(receipt);
}

static void sweep(void *context) {
    ny_receipt *receipt = context;
    ny_copy_receiver *receiver = receipt->receiver;
    remove_folder(receipt);
    ny_mutex_lock(&receiver->mutex);
    remove_receipt(receiver, receipt);
    ny_mutex_unlock(&receiver->mutex);
}

static void work(void *context) {
    ny_receipt *receipt = context;
    ny_copy_receiver *receiver = receipt->receiver;
    ny_peer *source = receipt->source;
    ny_copy_message answer = {.kind = NY_COPY_DONE, .session = receipt->session};
    ny_status status;
    ny_code code = ny_receipt_run(receipt, &status);
    if (code != NY_OK) {
        ny_log(code == NY_ABORTED || code == NY_ILLEGAL_STATE ? NY_LOG_INFO : NY_LOG_WARNING,
               "tablet %s: the copy from server %s has failed: %s", receipt->offer.tablet_id.text,
               ny_peer_id(source).text, status.message);
        answer.kind = NY_COPY_FAILED;
        answer.range.number = receipt->damaged_number;
        answer.bytes = ny_slice_of(status.message);
    }
    /* A success may have passed over what an earlier attempt left on a root that is now full. */
    if (code == NY_IO_ERROR || (code == NY_OK && ny_disk_is_spread(receiver->options->disk))) remove_folder(receipt);

    ny_mutex_lock(&receiver->mutex);
    if (receipt->has_folder) {
        forget_leftover(receiver, &receipt->offer.tablet_id);
        if (code != NY_IO_ERROR) keep_leftover(receiver, &receipt->offer.tablet_id);
    }
    receiver->outcomes[receiver->outcome_count++ % OUTCOMES_KEPT] = (outcome){source, answer.session, code == NY_OK};
    remove_receipt(receiver, receipt);
    ny_mutex_unlock(&receiver->mutex);
    ny_copy_post(source, &answer);
    ny_peers_flush(ny_node_peers(receiver->options->node));
}

/* Returns when the next one expires. */
static uint64_t sweep_expired(ny_copy_receiver *receiver, uint64_t now_ms) {
    uint64_t next_ms = UINT64_MAX;
    for (size_t i = receiver->leftovers.count; i-- > 0;) {
        leftover *each = &receiver->leftovers.items[i];
        if (each->expires_ms <= now_ms && has_room_for(receiver, &each->tablet_id)) {
            ny_pool_post(receiver->threads, sweep, add_receipt(receiver, &each->tablet_id));
            *each = receiver->leftovers.items[--receiver->leftovers.count];
        } else {
            next_ms = NY_MIN(next_ms, each->expires_ms);
        }
    }
    return next_ms;
}

/* Receipts keep their own time, once they are woken. */
static void on_timer(void *context) {
    ny_copy_receiver *receiver = context;
    ny_mutex_lock(&receiver->mutex);
    uint64_t now_ms = ny_copy_now_ms(receiver->options), next_ms = sweep_expired(receiver, now_ms);
    for (unsigned i = 0; i < receiver->receipt_count; i++) ny_condition_wake_all(&receiver->receipts[i]->changed);
    receiver->is_ticking = receiver->receipt_count > 0;
    if (receiver->is_ticking) next_ms = now_ms + NY_COPY_TICK_MS;
    if (receiver->threads && next_ms != UINT64_MAX) ny_timer_start(receiver->timer, next_ms - now_ms);
    ny_mutex_unlock(&receiver->mutex);
}

ny_copy_receiver *ny_copy_receiver_create(const ny_copier_options *options) {
    ny_os *os = options->env->tablet.os;
    ny_copy_receiver *receiver = NY_NEW(ny_copy_receiver);
    receiver->options = options;
    receiver->threads = ny_pool_create_waiting(os, "copy-in", THREADS_MAX);
    receiver->timer = ny_timer_create(ny_node_timer_loop(options->node), on_timer, receiver);
    ny_mutex_init(&receiver->mutex);

    ny_names names = {0};
    ny_status status;
    for (size_t i = 0; i < ny_disk_root_count(options->disk); i++) {
        const ny_root *root = ny_disk_root(options->disk, i);
        if (may_have_copies(root) && ny_dir_list(os, ny_root_incoming_path(root), &names, &status) != NY_OK)
            ny_log(NY_LOG_WARNING, "unfinished copies may stay: %s", status.message);
    }
    for (size_t i = 0; i < names.count; i++) {
        ny_id tablet_id;
        if (ny_id_parse(ny_slice_of(names.items[i]), &tablet_id)) keep_leftover(receiver, &tablet_id);
    }
    ny_names_free(&names);
    if (receiver->leftovers.count > 0) ny_timer_start(receiver->timer, LEFTOVER_MS);
    return receiver;
}

static void accept_offer(ny_copy_receiver *receiver, ny_peer *from, const ny_copy_message *message) {
    ny_receipt *receipt = add_receipt(receiver, &message->offer.tablet_id);
    receipt->source = from;
    receipt->session = message->session;
    receipt->offer.membership = message->offer.membership;
    receipt->offer.member = *ny_membership_find_raft_id(&message->offer.membership, message->offer.raft_id);
    receipt->index = message->offer.index;
    receipt->manifest_bytes = message->offer.manifest_bytes;
    receipt->chunk_bytes = message->offer.chunk_bytes;
    receipt->heard_ms = ny_copy_now_ms(receiver->options);
    ny_put_bytes(&receipt->manifest, message->bytes.data, message->bytes.size);
    ny_pool_post(receiver->threads, work, receipt);
}

static ny_copy_kind answer_new_offer(ny_copy_receiver *receiver, ny_peer *from, const ny_copy_message *message) {
    for (size_t i = 0; i < OUTCOMES_KEPT; i++) {
        const outcome *each = &receiver->outcomes[i];
        if (each->source == from && each->session == message->session)
            return each->is_done ? NY_COPY_DONE : NY_COPY_FAILED;
    }
    if (has_room_for(receiver, &message->offer.tablet_id)) accept_offer(receiver, from, message);
    return NY_COPY_WAIT;
}

void ny_copy_receiver_take(ny_copy_receiver *receiver, ny_peer *from, const ny_copy_message *message) {
    ny_copy_message answer = {.kind = NY_COPY_WAIT,
                              .session = message->session,
                              .range.number = NY_MANIFEST_NUMBER,
                              .bytes = ny_slice_of("its log has the reason")};
    ny_receipt *receipt = NULL;
    ny_mutex_lock(&receiver->mutex);
    for (unsigned i = 0; i < receiver->receipt_count; i++)
        if (receiver->receipts[i]->source == from && receiver->receipts[i]->session == message->session)
            receipt = receiver->receipts[i];
    if (receipt) {
        receipt->heard_ms = ny_copy_now_ms(receiver->options);
        if (message->kind == NY_COPY_CHUNK) ny_receipt_take_chunk(receipt, message);
        if (message->kind == NY_COPY_GONE) cancel(receipt, "the source has given it up");
    } else if (message->kind == NY_COPY_OFFER) {
        answer.kind = answer_new_offer(receiver, from, message);
    }
    ny_mutex_unlock(&receiver->mutex);
    if (message->kind == NY_COPY_OFFER) ny_copy_post(from, &answer);
}

void ny_copy_receiver_lose(ny_copy_receiver *receiver, ny_peer *peer) {
    ny_mutex_lock(&receiver->mutex);
    for (unsigned i = 0; i < receiver->receipt_count; i++)
        if (receiver->receipts[i]->source == peer) cancel(receiver->receipts[i], "the source is down");
    ny_mutex_unlock(&receiver->mutex);
}

void ny_copy_receiver_stop(ny_copy_receiver *receiver) {
    ny_mutex_lock(&receiver->mutex);
    for (unsigned i = 0; i < receiver->receipt_count; i++) cancel(receiver->receipts[i], "the recipient is stopping");
    ny_pool *threads = receiver->threads;
    receiver->threads = NULL;
    ny_mutex_unlock(&receiver->mutex);
    ny_pool_free(threads);
}

void ny_copy_receiver_free(ny_copy_receiver *receiver) {
    NY_ASSERT(receiver->receipt_count == 0);
    ny_pool_free(receiver->threads);
    free(receiver->leftovers.items);
    ny_mutex_destroy(&receiver->mutex);
    free(receiver);
}
