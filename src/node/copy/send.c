/* The source's side. Callers only note what has happened; one task at a time, the pump, reads files and ends copies. */
#include <inttypes.h>

#include "node/copy/sides.h"
#include "os/lock.h"
#include "runtime/log.h"

enum { SESSIONS_MAX = 32, SESSIONS_PER_PEER_MAX = 8, RETRY_PAUSE_MS = 500 };
#define BACKLOG_BYTES_MAX (8 * NY_MIB)

typedef struct copy {
    struct copy *next;
    ny_slot *slot;
    ny_id tablet_id;
    uint64_t raft_id;
} copy;

/* The copies for one server that have no session yet, oldest first. They pin no files. */
typedef struct {
    ny_peer *peer;
    copy *first, *last;
    unsigned session_count;
} lane;

typedef struct {
    uint64_t id;
    copy *copy;
    lane *lane;

    /* Under the mutex. */
    ny_file_range fetches[NY_COPY_WINDOW];
    unsigned fetch_count;
    uint64_t heard_ms, ends_ms; /* The second counts once it has ended. */
    bool has_ended;
    ny_status outcome;
    uint64_t suspect_number; /* Of a file that may be damaged here, or else the manifest's. */

    /* The pump's alone. */
    ny_tablet_source *source;
    ny_membership membership;
    uint64_t spoke_ms, checked_ms;
} session;

struct ny_copy_sender {
    const ny_copier_options *options;
    ny_pool *thread;
    ny_timer *timer;
    uint32_t chunk_bytes;

    ny_mutex mutex;
    NY_ARRAY(lane *) lanes;
    copy *abandoned;                 /* To be ended, without having had a session. */
    session *sessions[SESSIONS_MAX]; /* Only the pump changes the list, so it reads it without the mutex. */
    unsigned session_count;
    bool is_pumping, has_news, is_stopping;

    /* The pump's alone. */
    size_t next_lane, next_session; /* Each gets its turn. */
    uint64_t paid_until_micros;     /* At the permitted rate, all that has been sent takes until then. */
    ny_buffer chunk;
};

static void pump(void *context);

/* These five are called with the mutex. */

static void wake_pump(ny_copy_sender *sender) {
    sender->has_news = true;
    if (sender->is_pumping || !sender->thread) return;
    sender->is_pumping = true;
    ny_pool_post(sender->thread, pump, sender);
}

static void end_soon(session *ending, ny_code code, const char *why) {
    ending->ends_ms = 0;
    if (ending->has_ended) return;
    ending->has_ended = true;
    ny_status_set(&ending->outcome, code, "%s", why);
}

/* With no tablet, all of them. */
static void abandon_waiting(ny_copy_sender *sender, lane *of, const ny_id *tablet_id) {
    of->last = NULL;
    for (copy **link = &of->first; *link;) {
        copy *waiting = *link;
        if (tablet_id && !ny_id_equal(&waiting->tablet_id, tablet_id)) {
            of->last = waiting;
            link = &waiting->next;
            continue;
        }
        *link = waiting->next;
        waiting->next = sender->abandoned;
        sender->abandoned = waiting;
    }
}

static void abandon_lane(ny_copy_sender *sender, lane *of, ny_code code, const char *why) {
    abandon_waiting(sender, of, NULL);
    for (unsigned i = 0; i < sender->session_count; i++)
        if (sender->sessions[i]->lane == of) end_soon(sender->sessions[i], code, why);
}

static lane *find_lane(const ny_copy_sender *sender, const ny_peer *peer) {
    for (size_t i = 0; i < sender->lanes.count; i++)
        if (sender->lanes.items[i]->peer == peer) return sender->lanes.items[i];
    return NULL;
}

static void end_copy(copy *ended, uint64_t copied_index) {
    ny_replica_end_copy(ny_slot_replica(ended->slot), ended->raft_id, copied_index);
    ny_slot_release(ended->slot);
    free(ended);
}

static void end_abandoned(ny_copy_sender *sender) {
    ny_mutex_lock(&sender->mutex);
    copy *next = sender->abandoned;
    sender->abandoned = NULL;
    ny_mutex_unlock(&sender->mutex);
    while (next) {
        copy *ended = next;
        next = next->next;
        end_copy(ended, 0);
    }
}

/* The damage would come back with every attempt, so another replica had better make them. */
static void note_if_damaged(session *failed) {
    ny_status status;
    if (ny_tablet_source_verify(failed->source, failed->suspect_number, &status) == NY_OK) return;
    ny_log(NY_LOG_ERROR, "tablet %s cannot be copied from this server: %s", failed->copy->tablet_id.text,
           status.message);
    (void)ny_slot_note_read_error(failed->copy->slot, &status);
}

static void close_session(session *ended) {
    const char *tablet_id = ended->copy->tablet_id.text;
    ny_id server_id = ny_peer_id(ended->lane->peer);
    uint64_t copied_index = 0;
    if (ended->outcome.code == NY_OK) {
        copied_index = ny_tablet_source_index(ended->source);
        ny_log(NY_LOG_DEBUG, "tablet %s: copied to server %s", tablet_id, server_id.text);
    } else {
        ny_log(ended->outcome.code == NY_ABORTED ? NY_LOG_INFO : NY_LOG_WARNING,
               "tablet %s: the copy to server %s has failed: %s", tablet_id, server_id.text, ended->outcome.message);
        ny_copy_post(ended->lane->peer, &(ny_copy_message){.kind = NY_COPY_GONE, .session = ended->id});
        if (ended->source) note_if_damaged(ended);
    }
    ny_tablet_source_close(ended->source);
    end_copy(ended->copy, copied_index);
    free(ended);
}

static void close_ended_sessions(ny_copy_sender *sender, uint64_t now_ms) {
    for (unsigned i = sender->session_count; i-- > 0;) {
        session *each = sender->sessions[i];
        ny_mutex_lock(&sender->mutex);
        if (!each->has_ended && now_ms > each->heard_ms + NY_COPY_SILENCE_MS)
            abandon_lane(sender, each->lane, NY_TIMED_OUT, "the server does not answer");
        bool is_over = each->has_ended && now_ms >= each->ends_ms;
        if (is_over) {
            sender->sessions[i] = sender->sessions[--sender->session_count];
            each->lane->session_count--;
        }
        ny_mutex_unlock(&sender->mutex);
        if (is_over) close_session(each);
    }
}

static bool open_session(ny_copy_sender *sender, uint64_t now_ms) {
    lane *from = NULL;
    ny_mutex_lock(&sender->mutex);
    for (size_t i = 0; i < sender->lanes.count && !from && sender->session_count < SESSIONS_MAX; i++) {
        lane *each = sender->lanes.items[sender->next_lane++ % sender->lanes.count];
        if (each->first && each->session_count < SESSIONS_PER_PEER_MAX) from = each;
    }
    if (from) {
        session *opened = sender->sessions[sender->session_count++] = NY_NEW(session);
        ny_os_random_bytes(sender->options->env->tablet.os, &opened->id, sizeof opened->id);
        opened->copy = from->first;
        opened->lane = from;
        opened->heard_ms = now_ms;
        opened->suspect_number = NY_MANIFEST_NUMBER;
        from->first = from->first->next;
        if (!from->first) from->last = NULL;
        from->session_count++;
    }
    ny_mutex_unlock(&sender->mutex);
    return from != NULL;
}

static void fail_session(ny_copy_sender *sender, session *failed, ny_code code, const char *why) {
    ny_mutex_lock(&sender->mutex);
    end_soon(failed, code, why);
    sender->has_news = true;
    ny_mutex_unlock(&sender->mutex);
}

static bool is_wanted(ny_copy_sender *sender, session *checked) {
    ny_replica_state state;
    ny_replica_get_state(ny_slot_replica(checked->copy->slot), &state);
    checked->membership = state.membership;
    const char *why_not = NULL;
    if (state.has_failed || state.role != NY_LEADER) why_not = "this replica no longer leads";
    else if (!ny_membership_find_raft_id(&state.membership, checked->copy->raft_id)) why_not = "it is no member now";
    if (why_not) fail_session(sender, checked, NY_ABORTED, why_not);
    return !why_not;
}

/* Most manifests fit in the offer, so that a tablet with no files is copied in one round trip. */
static void offer(ny_copy_sender *sender, session *offered) {
    ny_slice manifest = ny_tablet_source_manifest(offered->source);
    if (manifest.size > NY_COPY_MANIFEST_BYTES_MAX) {
        fail_session(sender, offered, NY_NOT_SUPPORTED, "its manifest is too large");
        return;
    }
    ny_copy_message message = {.kind = NY_COPY_OFFER,
                               .session = offered->id,
                               .bytes = {manifest.data, NY_MIN(manifest.size, NY_COPY_CHUNK_BYTES_MIN)},
                               .offer = {.tablet_id = offered->copy->tablet_id,
                                         .raft_id = offered->copy->raft_id,
                                         .membership = offered->membership,
                                         .index = ny_tablet_source_index(offered->source),
                                         .manifest_bytes = (uint32_t)manifest.size,
                                         .chunk_bytes = sender->chunk_bytes}};
    ny_copy_post(offered->lane->peer, &message);
}

static void keep_alive(ny_copy_sender *sender, session *each, uint64_t now_ms) {
    bool is_new = !each->source;
    if (!is_new && now_ms < each->checked_ms + NY_COPY_TICK_MS) return;
    each->checked_ms = now_ms;
    ny_mutex_lock(&sender->mutex);
    bool has_ended = each->has_ended;
    ny_mutex_unlock(&sender->mutex);
    if (has_ended || !is_wanted(sender, each)) return;
    if (is_new) each->source = ny_tablet_source_open(ny_replica_tablet(ny_slot_replica(each->copy->slot)));
    else if (now_ms < each->spoke_ms + NY_COPY_REPEAT_MS) return;
    each->spoke_ms = now_ms;
    offer(sender, each);
}

static bool take_fetch(ny_copy_sender *sender, session *from, ny_file_range *range) {
    if (!from->source || ny_peer_backlog_bytes(from->lane->peer) > BACKLOG_BYTES_MAX) return false;
    ny_mutex_lock(&sender->mutex);
    bool has_fetch = from->fetch_count > 0 && !from->has_ended;
    if (has_fetch) {
        *range = from->fetches[0];
        memmove(from->fetches, from->fetches + 1, --from->fetch_count * sizeof *from->fetches);
        sender->has_news = true;
    }
    ny_mutex_unlock(&sender->mutex);
    return has_fetch;
}

static void send_chunk(ny_copy_sender *sender, session *to, ny_file_range range, uint64_t now_ms) {
    ny_status status;
    sender->chunk.size = 0;
    if (ny_tablet_source_read(to->source, range, &sender->chunk, &status) != NY_OK) {
        ny_mutex_lock(&sender->mutex);
        end_soon(to, status.code, status.message);
        to->suspect_number = range.number;
        to->ends_ms = now_ms + RETRY_PAUSE_MS;
        ny_mutex_unlock(&sender->mutex);
        return;
    }
    to->spoke_ms = now_ms;
    ny_copy_post(to->lane->peer, &(ny_copy_message){.kind = NY_COPY_CHUNK,
                                                    .session = to->id,
                                                    .range = range,
                                                    .bytes = ny_buffer_slice(&sender->chunk)});
}

/* Sends one chunk if the rate allows it. Returns how soon the pump should run again. Idleness earns a little credit,
 * which makes up for timers that fire late. */
static uint64_t serve_next(ny_copy_sender *sender) {
    const uint64_t credit_micros = 20000, rate = sender->options->bytes_per_sec;
    uint64_t now_micros = ny_os_monotonic_micros(sender->options->env->tablet.os);
    if (sender->paid_until_micros > now_micros)
        return NY_MIN((sender->paid_until_micros - now_micros) / 1000 + 1, NY_COPY_TICK_MS);
    for (unsigned i = 0; i < sender->session_count; i++) {
        session *each = sender->sessions[sender->next_session++ % sender->session_count];
        ny_file_range range;
        if (!take_fetch(sender, each, &range)) continue;
        send_chunk(sender, each, range, now_micros / 1000);
        if (now_micros - sender->paid_until_micros > credit_micros)
            sender->paid_until_micros = now_micros - credit_micros;
        if (rate) sender->paid_until_micros += range.size_bytes * 1000000 / rate;
        break;
    }
    return NY_COPY_TICK_MS;
}

static void pump(void *context) {
    ny_copy_sender *sender = context;
    ny_mutex_lock(&sender->mutex);
    while (sender->has_news) {
        sender->has_news = false;
        ny_mutex_unlock(&sender->mutex);
        uint64_t now_ms = ny_copy_now_ms(sender->options);
        close_ended_sessions(sender, now_ms);
        end_abandoned(sender);
        while (open_session(sender, now_ms)) continue;
        for (unsigned i = 0; i < sender->session_count; i++) keep_alive(sender, sender->sessions[i], now_ms);
        uint64_t delay_ms = serve_next(sender);
        ny_peers_flush(ny_node_peers(sender->options->node));
        if (sender->session_count > 0) ny_timer_start(sender->timer, delay_ms);
        else ny_buffer_free(&sender->chunk);
        ny_mutex_lock(&sender->mutex);
    }
    sender->is_pumping = false;
    ny_mutex_unlock(&sender->mutex);
}

static void on_timer(void *context) {
    ny_copy_sender *sender = context;
    ny_mutex_lock(&sender->mutex);
    wake_pump(sender);
    ny_mutex_unlock(&sender->mutex);
}

ny_copy_sender *ny_copy_sender_create(const ny_copier_options *options) {
    ny_copy_sender *sender = NY_NEW(ny_copy_sender);
    sender->options = options;
    sender->thread = ny_pool_create(options->env->tablet.os, "copy-out", 1);
    sender->timer = ny_timer_create(ny_node_timer_loop(options->node), on_timer, sender);
    /* Small enough that at a low rate every session still gets a chunk every few seconds. */
    uint64_t chunk_bytes = options->bytes_per_sec ? options->bytes_per_sec / SESSIONS_MAX : NY_COPY_CHUNK_BYTES_MAX;
    /* Both sides hold several windows of chunks. */
    if (options->env->flush_bytes)
        chunk_bytes = NY_MIN(chunk_bytes, NY_MAX(options->env->flush_bytes / 128, 32 * NY_KIB));
    sender->chunk_bytes = (uint32_t)NY_MAX(NY_COPY_CHUNK_BYTES_MIN, NY_MIN(chunk_bytes, NY_COPY_CHUNK_BYTES_MAX));
    ny_mutex_init(&sender->mutex);
    return sender;
}

static void enqueue(ny_copy_sender *sender, ny_peer *peer, copy *added) {
    lane *into = find_lane(sender, peer);
    if (!into) {
        into = NY_NEW(lane);
        into->peer = peer;
        NY_PUSH(sender->lanes, into);
    }
    if (!into->first) {
        into->first = into->last = added;
    } else if (strcmp(added->tablet_id.text, NY_CATALOG_TABLET_ID) == 0) { /* The whole cluster depends on it. */
        added->next = into->first;
        into->first = added;
    } else {
        into->last = into->last->next = added;
    }
}

void ny_copy_sender_add(ny_copy_sender *sender, ny_slot *slot, const ny_member *to) {
    copy *added = NY_NEW(copy);
    *added = (copy){.slot = slot, .tablet_id = ny_replica_tablet_id(ny_slot_replica(slot)), .raft_id = to->raft_id};
    ny_peer *peer = ny_peers_get(ny_node_peers(sender->options->node), &to->server_id);
    ny_mutex_lock(&sender->mutex);
    bool is_stopping = sender->is_stopping;
    if (!is_stopping) {
        enqueue(sender, peer, added);
        wake_pump(sender);
    }
    ny_mutex_unlock(&sender->mutex);
    if (is_stopping) end_copy(added, 0);
}

void ny_copy_sender_cancel(ny_copy_sender *sender, const ny_id *tablet_id) {
    ny_mutex_lock(&sender->mutex);
    for (size_t i = 0; i < sender->lanes.count; i++) abandon_waiting(sender, sender->lanes.items[i], tablet_id);
    for (unsigned i = 0; i < sender->session_count; i++)
        if (ny_id_equal(&sender->sessions[i]->copy->tablet_id, tablet_id))
            end_soon(sender->sessions[i], NY_ABORTED, "this replica is being deleted");
    if (sender->abandoned || sender->session_count > 0) wake_pump(sender);
    ny_mutex_unlock(&sender->mutex);
}

static void note_fetch(session *to, ny_file_range range) {
    for (unsigned i = 0; i < to->fetch_count; i++)
        if (to->fetches[i].number == range.number && to->fetches[i].offset == range.offset) return;
    if (to->fetch_count < NY_COPY_WINDOW) to->fetches[to->fetch_count++] = range;
}

static void note_message(session *to, const ny_copy_message *message, uint64_t now_ms) {
    to->heard_ms = now_ms;
    if (message->kind == NY_COPY_FETCH) note_fetch(to, message->range);
    if (message->kind == NY_COPY_DONE) end_soon(to, NY_OK, "");
    if (message->kind != NY_COPY_FAILED) return;
    to->has_ended = true;
    to->ends_ms = now_ms + RETRY_PAUSE_MS; /* The leader will ask again, and the cause is likely to last. */
    to->suspect_number = message->range.number;
    ny_status_set(&to->outcome, NY_REMOTE_ERROR, "%.*s", (int)message->bytes.size, (const char *)message->bytes.data);
}

void ny_copy_sender_take(ny_copy_sender *sender, ny_peer *from, const ny_copy_message *message) {
    session *to = NULL;
    ny_mutex_lock(&sender->mutex);
    for (unsigned i = 0; i < sender->session_count; i++)
        if (sender->sessions[i]->id == message->session && sender->sessions[i]->lane->peer == from)
            to = sender->sessions[i];
    if (to && !to->has_ended) {
        note_message(to, message, ny_copy_now_ms(sender->options));
        if (message->kind != NY_COPY_WAIT) wake_pump(sender);
    }
    ny_mutex_unlock(&sender->mutex);
    if (!to && message->kind == NY_COPY_FETCH)
        ny_copy_post(from, &(ny_copy_message){.kind = NY_COPY_GONE, .session = message->session});
}

void ny_copy_sender_lose(ny_copy_sender *sender, ny_peer *peer) {
    ny_mutex_lock(&sender->mutex);
    lane *lost = find_lane(sender, peer);
    if (lost) {
        abandon_lane(sender, lost, NY_NETWORK_ERROR, "the server is down");
        wake_pump(sender);
    }
    ny_mutex_unlock(&sender->mutex);
}

void ny_copy_sender_stop(ny_copy_sender *sender) {
    ny_mutex_lock(&sender->mutex);
    sender->is_stopping = true;
    for (size_t i = 0; i < sender->lanes.count; i++)
        abandon_lane(sender, sender->lanes.items[i], NY_ABORTED, "this server is stopping");
    if (sender->lanes.count > 0) wake_pump(sender);
    ny_pool *thread = sender->thread;
    sender->thread = NULL;
    ny_mutex_unlock(&sender->mutex);
    ny_pool_free(thread);
}

void ny_copy_sender_free(ny_copy_sender *sender) {
    NY_ASSERT(sender->session_count == 0 && !sender->abandoned);
    ny_pool_free(sender->thread);
    for (size_t i = 0; i < sender->lanes.count; i++) free(sender->lanes.items[i]);
    free((void *)sender->lanes.items);
    ny_mutex_destroy(&sender->mutex);
    free(sender);
}
