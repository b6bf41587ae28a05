/* Hands what happens to the side of the copier that it concerns. */
#include "node/copy/sides.h"

struct ny_copier {
    ny_copier_options options;
    ny_copy_sender *sender;
    ny_copy_receiver *receiver;
};

void ny_copy_post(ny_peer *to, const ny_copy_message *message) {
    ny_buffer bytes = {0};
    ny_copy_message_encode(message, &bytes);
    ny_shared_bytes *shared = ny_shared_bytes_take(&bytes);
    ny_peer_post(to, NY_CHANNEL_COPY, (ny_slice){0}, &shared, 1);
    ny_shared_bytes_release(shared);
}

static ny_code receive(void *context, ny_peer *from, ny_slice bytes, ny_status *status) {
    ny_copier *copier = context;
    ny_copy_message message;
    ny_code code = ny_copy_message_decode(bytes, &message, status);
    if (code != NY_OK) return code;
    if (message.kind == NY_COPY_OFFER) {
        const ny_member *member = ny_membership_find_raft_id(&message.offer.membership, message.offer.raft_id);
        if (!ny_id_equal(&member->server_id, &copier->options.env->server_id))
            return ny_fail(status, NY_INVALID_ARGUMENT, "a copy of tablet %s is meant for server %s",
                           message.offer.tablet_id.text, member->server_id.text);
    }
    if (message.kind < NY_COPY_FETCH) ny_copy_receiver_take(copier->receiver, from, &message);
    else ny_copy_sender_take(copier->sender, from, &message);
    return NY_OK;
}

static void on_event(void *context, ny_peer *peer, ny_peer_event event) {
    ny_copier *copier = context;
    if (event != NY_PEER_DOWN) return;
    ny_copy_sender_lose(copier->sender, peer);
    ny_copy_receiver_lose(copier->receiver, peer);
}

ny_copier *ny_copier_create(const ny_copier_options *options) {
    ny_copier *copier = NY_NEW(ny_copier);
    copier->options = *options;
    copier->sender = ny_copy_sender_create(&copier->options);
    copier->receiver = ny_copy_receiver_create(&copier->options);
    ny_peers_listen(ny_node_peers(options->node), NY_CHANNEL_COPY,
                    &(ny_peer_listener){.receive = receive, .on_event = on_event, .context = copier});
    return copier;
}

void ny_copier_send(ny_copier *copier, ny_slot *slot, const ny_member *to) {
    ny_copy_sender_add(copier->sender, slot, to);
}

void ny_copier_cancel(ny_copier *copier, const ny_id *tablet_id) {
    ny_copy_sender_cancel(copier->sender, tablet_id);
}

void ny_copier_stop(ny_copier *copier) {
    ny_copy_sender_stop(copier->sender); /* First, since an installation may be waiting for one of its slots. */
    ny_copy_receiver_stop(copier->receiver);
}

void ny_copier_free(ny_copier *copier) {
    if (!copier) return;
    ny_copy_sender_free(copier->sender);
    ny_copy_receiver_free(copier->receiver);
    free(copier);
}
