/* Asks the server of each of a companion's tablets to answer when one of them is written to. */
#include "client/remote/state.h"
#include "proto/nyala.pb-c.h"

enum { ANSWER_TIMEOUT_MS = 3000 };

typedef struct {
    ny_rpc_peer *peer;
    NY_ARRAY(ProtobufCBinaryData) tablet_ids;
    ny_attempts attempts;
} question;
typedef NY_ARRAY(question) question_list;

static bool group_by_server(ny_remote *remote, const ny_table *companion, question_list *questions) {
    ny_attempts attempts = ny_attempts_begin(remote, ANSWER_TIMEOUT_MS);
    for (uint32_t tablet = 0; tablet < companion->partitioning.tablet_count; tablet++) {
        ny_route route = {.remote = remote, .table = companion, .tablet = tablet};
        ny_rpc_peer *peer = NULL;
        ny_status ignored;
        if (ny_route_choose(&route, &attempts, &peer, &ignored) != NY_OK) return false;
        size_t at = 0;
        while (at < questions->count && questions->items[at].peer != peer) at++;
        if (at == questions->count) NY_PUSH(*questions, (question){.peer = peer, .attempts = attempts});
        NY_PUSH(questions->items[at].tablet_ids, ny_field_text(companion->tablet_ids[tablet].text));
    }
    return true;
}

static void ask(question *one, const ny_table *companion, ny_timestamp since) {
    ny_arena arena = {0};
    Nyala__AwaitChangeRequestPB message = NYALA__AWAIT_CHANGE_REQUEST_PB__INIT;
    message.n_tablet_ids = one->tablet_ids.count;
    message.tablet_ids = one->tablet_ids.items;
    message.since = since;
    message.authz_token = ny_authz_token(one->attempts.remote, &companion->id, &arena);
    ny_attempts_send(&one->attempts, one->peer,
                     (ny_rpc_request){.service = "nyala.NyalaService",
                                      .method = "AwaitChange",
                                      .message = &message.base,
                                      .reply_type = &nyala__await_change_response_pb__descriptor});
    ny_arena_free(&arena);
}

/* Returns whether to go on waiting. */
static bool take_answers(question_list *questions, ny_timestamp *end) {
    bool is_waiting = false;
    for (size_t i = 0; i < questions->count; i++) {
        ny_rpc_reply *reply = ny_attempts_take(&questions->items[i].attempts);
        const Nyala__AwaitChangeResponsePB *wire = reply && reply->status.code == NY_OK ? reply->message : NULL;
        if (reply) *end = NY_MAX(*end, wire && wire->has_tablets ? wire->end : NY_TIMESTAMP_MAX);
        ny_rpc_reply_free(reply);
        is_waiting |= questions->items[i].attempts.in_flight != NULL;
    }
    return is_waiting && *end == 0;
}

ny_timestamp ny_remote_await_change(ny_remote *remote, const ny_table *companion, ny_timestamp since) {
    question_list questions = {0};
    ny_timestamp end = group_by_server(remote, companion, &questions) && questions.count > 0 ? 0 : NY_TIMESTAMP_MAX;
    for (size_t i = 0; end == 0 && i < questions.count; i++) ask(&questions.items[i], companion, since);
    for (uint64_t seen = 0; take_answers(&questions, &end) && !ny_remote_is_interrupted(remote);)
        ny_remote_wait_idly(remote, &seen);
    for (size_t i = 0; i < questions.count; i++) {
        ny_attempts_abandon(&questions.items[i].attempts);
        free(questions.items[i].tablet_ids.items);
    }
    free(questions.items);
    return NY_MIN(end, NY_TIMESTAMP_MAX);
}
