/* A snapshot that holds every acknowledged write is one above every server's clock: a write is stamped by its leader's
 * clock, which may be ahead of all others, and it moves the clock of each replica that logs it. */
#include "client/remote/state.h"
#include "proto/server_base.pb-c.h"

enum {
    CLOCK_TIMEOUT_MS = 1000,
    LIVELY_MS = 3000, /* A server that has not reported to the master for longer is asked, but not waited for. */
    SERVERS_MAX = 4096,
};

typedef struct {
    ny_attempts attempts;
    bool is_awaited;
} question;
typedef NY_ARRAY(question) question_list;

static void ask_clock(ny_remote *remote, ny_rpc_peer *peer, bool is_awaited, question_list *questions) {
    Kudu__Server__ServerClockRequestPB message = KUDU__SERVER__SERVER_CLOCK_REQUEST_PB__INIT;
    question one = {ny_attempts_begin(remote, CLOCK_TIMEOUT_MS), is_awaited};
    ny_attempts_send(&one.attempts, peer,
                     (ny_rpc_request){.service = "kudu.server.GenericService",
                                      .method = "ServerClock",
                                      .message = &message.base,
                                      .reply_type = &kudu__server__server_clock_response_pb__descriptor});
    NY_PUSH(*questions, one);
}

static void ask_all_clocks(ny_remote *remote, question_list *questions) {
    Kudu__Master__ListTabletServersRequestPB message = KUDU__MASTER__LIST_TABLET_SERVERS_REQUEST_PB__INIT;
    ny_master_call call = {.request = {.method = "ListTabletServers",
                                       .message = &message.base,
                                       .reply_type = &kudu__master__list_tablet_servers_response_pb__descriptor}};
    ny_rpc_reply *reply = NULL;
    ny_status ignored;
    if (ny_master_ask(remote, call, &reply, &ignored) != NY_OK) return;
    ny_rpc_peer *peer = atomic_load(&remote->leader);
    if (peer) ask_clock(remote, peer, true, questions);
    const Kudu__Master__ListTabletServersResponsePB *wire = reply->message;
    for (size_t i = 0; i < NY_MIN(wire->n_servers, (size_t)SERVERS_MAX); i++) {
        const Kudu__ServerRegistrationPB *server = wire->servers[i]->registration;
        ny_address address;
        if (server && server->n_rpc_addresses > 0 && ny_remote_read_address(server->rpc_addresses[0], &address) &&
            ny_rpc_client_peer(remote->rpc, &address, &peer, &ignored) == NY_OK)
            ask_clock(remote, peer, wire->servers[i]->millis_since_heartbeat < LIVELY_MS, questions);
    }
    ny_rpc_reply_free(reply);
}

/* Returns whether an answer that is awaited has yet to come. */
static bool take_clocks(ny_remote *remote, question_list *questions, bool *has_clock) {
    bool is_waiting = false;
    for (size_t i = 0; i < questions->count; i++) {
        question *one = &questions->items[i];
        ny_rpc_reply *reply = ny_attempts_take(&one->attempts);
        if (reply && reply->status.code == NY_OK) {
            ny_timestamp now = ((const Kudu__Server__ServerClockResponsePB *)reply->message)->timestamp;
            ny_remote_observe(remote, now);
            *has_clock |= now != 0 && now < NY_TIMESTAMP_MAX;
        }
        ny_rpc_reply_free(reply);
        is_waiting |= one->is_awaited && one->attempts.in_flight;
    }
    return is_waiting;
}

/* This machine's clock may be far off, and so is the last resort. A master that cannot be asked fails the next call. */
ny_timestamp ny_remote_snapshot(ny_remote *remote) {
    question_list questions = {0};
    ask_all_clocks(remote, &questions);
    bool has_clock = false;
    for (uint64_t seen = 0; take_clocks(remote, &questions, &has_clock);) ny_remote_wait(remote, &seen);
    for (size_t i = 0; i < questions.count; i++) ny_attempts_abandon(&questions.items[i].attempts);
    free(questions.items);
    ny_timestamp own = has_clock ? 0 : ny_timestamp_from_micros(ny_os_wall_micros(remote->os));
    return NY_MAX(own, atomic_load(&remote->latest)) + 1;
}
