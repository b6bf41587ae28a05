/* Whatever one member of a running group sends the others, they stay up. The packet holds the checksum, so none is in
 * the way. */
#include "replica/message.h"
#include "rig.h"

static void send_to_others(rig *group, ny_slice message) {
    ny_peers *peers = group->servers[2].peers;
    for (size_t i = 0; i < 2; i++)
        ny_peer_post(ny_peers_get(peers, &group->server_ids[i]), NY_CHANNEL_RAFT, message, NULL, 0);
    ny_peers_flush(peers);
    rig_run(group, 10);
}

/* A sound message of the kind, to which the input's (offset, byte) edits are then made. */
static void put_message(const rig *group, uint8_t choice, ny_buffer *out) {
    ny_replica_state state = rig_state(&group->servers[0]);
    ny_member sender = ny_replica_self(group->servers[2].replica);
    ny_group_message message = {.tablet_id = group->tablet_id,
                                .raft = {.kind = choice % 32,
                                         .from = sender.raft_id,
                                         .to = ny_replica_raft_id(group->servers[choice >> 7].replica),
                                         .term = state.term + (choice >> 6 & 1),
                                         .index = state.last_index,
                                         .log_term = state.last_term,
                                         .commit_index = state.last_index},
                                .sender_joined_index = sender.joined_index};
    ny_buffer body = {0};
    bool is_membership = choice >> 5 & 1;
    if (message.raft.kind == NY_RAFT_APPEND) {
        message.raft.entry_count = 1;
        state.membership.index = ++message.raft.commit_index;
        if (is_membership) ny_membership_encode(&state.membership, &body);
        else rig_put_row(1, 4, &body);
    }
    ny_timestamp stamp = atomic_load(&group->servers[0].env.clock.latest) + 1;
    ny_sent_entry entry = {message.raft.term,
                           ny_entry_encode_head(is_membership ? NY_ENTRY_MEMBERSHIP : NY_ENTRY_WRITE, 0, stamp),
                           ny_buffer_slice(&body)};
    ny_group_message_encode(&message, &entry, out);
    ny_put_bytes(out, body.data, body.size);
    ny_buffer_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { STEP_BYTES = 7, STEPS_MAX = 8 };
    rig *group = rig_create(1, RIG_SERVERS);
    send_to_others(group, (ny_slice){data, size});
    for (size_t at = 0; at + STEP_BYTES <= NY_MIN(size, (size_t)STEP_BYTES * STEPS_MAX); at += STEP_BYTES) {
        ny_buffer message = {0};
        put_message(group, data[at], &message);
        for (size_t i = at + 1; i < at + STEP_BYTES; i += 2)
            if (data[i] < message.size) message.data[data[i]] = data[i + 1];
        send_to_others(group, ny_buffer_slice(&message));
        ny_buffer_free(&message);
    }
    rig_run(group, 500);
    rig_free(group);
    return 0;
}
