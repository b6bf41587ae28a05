#include "replica/message.h"

#include "wal/wal.h"

enum {
    IS_REFUSAL = 1,
    IS_TAKE_OVER = 2,
    IS_QUIET = 4,
    IS_FULL = 8,
    IS_QUIESCING = 16,
    IS_DAMAGED = 32,
    LACKS_ROOM = 64,
    ALL_FLAGS = 127
};
enum { ENTRY_BYTES = sizeof(uint64_t) + sizeof(ny_entry_head) + sizeof(uint32_t) };

void ny_group_message_encode(const ny_group_message *message, const ny_sent_entry *entries, ny_buffer *out) {
    const ny_raft_message *raft = &message->raft;
    const uint64_t numbers[] = {
        raft->from,        message->sender_joined_index, raft->to,          raft->term, raft->index,
        raft->log_term,    raft->commit_index,           raft->commit_term, raft->hint, message->kept_index,
        message->timestamp};
    (void)ny_buffer_reserve(out, NY_ID_BYTES + 2 + sizeof numbers + sizeof(uint32_t) + raft->entry_count * ENTRY_BYTES);
    ny_put_id(out, &message->tablet_id);
    ny_put_u8(out, raft->kind);
    ny_put_u8(out, (uint8_t)((raft->is_refusal ? IS_REFUSAL : 0) | (raft->is_take_over ? IS_TAKE_OVER : 0) |
                             (message->is_quiet ? IS_QUIET : 0) | (message->is_full ? IS_FULL : 0) |
                             (message->is_quiescing ? IS_QUIESCING : 0) | (message->is_damaged ? IS_DAMAGED : 0) |
                             (message->lacks_room ? LACKS_ROOM : 0)));
    ny_put_bytes(out, numbers, sizeof numbers);
    ny_put_u32(out, (uint32_t)raft->entry_count);
    for (size_t i = 0; i < raft->entry_count; i++) {
        ny_put_u64(out, entries[i].term);
        ny_put_bytes(out, entries[i].head.bytes, sizeof entries[i].head.bytes);
        ny_put_u32(out, (uint32_t)entries[i].body.size);
    }
}

static void read_entries(ny_reader *reader, ny_sent_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        entries[i].term = ny_read_u64(reader);
        const uint8_t *head = ny_read_bytes(reader, sizeof entries[i].head.bytes).data;
        if (head) memcpy(entries[i].head.bytes, head, sizeof entries[i].head.bytes);
        entries[i].body.size = ny_read_u32(reader);
        if (entries[i].body.size > NY_WAL_BODY_BYTES_MAX - sizeof(ny_entry_head)) reader->failed = true;
    }
    for (size_t i = 0; i < count; i++) entries[i].body = ny_read_bytes(reader, entries[i].body.size);
}

static bool is_known(uint8_t kind) {
    return (kind >= NY_RAFT_APPEND && kind <= NY_RAFT_TAKE_OVER) ||
           (kind >= NY_MESSAGE_ASK && kind <= NY_MESSAGE_FAILED);
}

ny_code ny_group_message_decode(ny_slice bytes, ny_group_message *out, ny_sent_entry **entries, ny_status *status) {
    ny_reader reader = {.rest = bytes};
    *entries = NULL;
    *out = (ny_group_message){.tablet_id = ny_read_id(&reader)};
    ny_raft_message *raft = &out->raft;
    raft->kind = ny_read_u8(&reader);
    uint8_t flags = ny_read_u8(&reader);
    raft->is_refusal = flags & IS_REFUSAL;
    raft->is_take_over = flags & IS_TAKE_OVER;
    out->is_quiet = flags & IS_QUIET;
    out->is_full = flags & IS_FULL;
    out->is_quiescing = flags & IS_QUIESCING;
    out->is_damaged = flags & IS_DAMAGED;
    out->lacks_room = flags & LACKS_ROOM;
    uint64_t *const numbers[] = {&raft->from,  &out->sender_joined_index, &raft->to,           &raft->term,
                                 &raft->index, &raft->log_term,           &raft->commit_index, &raft->commit_term,
                                 &raft->hint,  &out->kept_index,          &out->timestamp};
    for (size_t i = 0; i < NY_COUNT(numbers); i++) *numbers[i] = ny_read_u64(&reader);
    raft->entry_count = ny_read_count(&reader, ENTRY_BYTES);
    if (raft->entry_count > (raft->kind == NY_RAFT_APPEND ? NY_MESSAGE_ENTRIES_MAX : 0)) reader.failed = true;
    if (!reader.failed && raft->entry_count > 0) {
        *entries = NY_NEW_ARRAY(ny_sent_entry, raft->entry_count);
        read_entries(&reader, *entries, raft->entry_count);
    }
    if (reader.failed || reader.rest.size != 0 || out->timestamp > NY_TIMESTAMP_MAX)
        return ny_fail(status, NY_CORRUPTION, "a Raft message of %zu bytes is malformed", bytes.size);
    if (!is_known(raft->kind) || flags > ALL_FLAGS)
        return ny_fail(status, NY_NOT_SUPPORTED, "Raft message kind %d with flags %d is unknown to this build",
                       raft->kind, flags);
    return NY_OK;
}
