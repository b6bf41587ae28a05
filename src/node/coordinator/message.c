#include "node/coordinator/message.h"

#include <stdio.h>

#include "peer/packet.h"

enum { AWAITS_END = 1, IS_BRIEF = 2, IS_HELD = 4, IS_WORKING = 8, IS_FROZEN = 16, ALL_FLAGS = 31 };

const char *ny_txn_state_name(ny_txn_state state) {
    static const char *const names[] = {
        "UNKNOWN", "OPEN", "ABORTED", "COMMIT_IN_PROGRESS", "COMMITTED", "ABORT_IN_PROGRESS", "FINALIZE_IN_PROGRESS"};
    return names[state];
}

void ny_txn_message_set_text(ny_txn_message *message, const char *text) {
    (void)snprintf(message->text, sizeof message->text, "%s", text ? text : "");
}

void ny_txn_message_encode(const ny_txn_message *message, ny_buffer *out) {
    ny_put_u8(out, (uint8_t)message->kind);
    ny_put_u8(out, (uint8_t)message->verb);
    ny_put_u8(out, (uint8_t)message->step);
    ny_put_u8(out, (uint8_t)message->state);
    ny_put_u8(out, (uint8_t)message->cause);
    ny_put_u8(out, (uint8_t)message->code);
    ny_put_u8(out,
              (uint8_t)(message->awaits_end * AWAITS_END | message->is_brief * IS_BRIEF | message->is_held * IS_HELD |
                        message->is_working * IS_WORKING | message->tuning.is_frozen * IS_FROZEN));
    ny_put_u64(out, (uint64_t)message->id);
    ny_put_u64(out, message->number);
    ny_put_u64(out, message->timestamp);
    ny_put_u32(out, message->tuning.keepalive_ms);
    ny_put_u32(out, message->tuning.finalize_delay_ms);
    ny_put_optional_id(out, &message->tablet_id);
    ny_put_sized(out, ny_slice_of(message->text));
}

static bool is_complete(const ny_txn_message *message) {
    bool has_tablet = ny_id_is_set(&message->tablet_id);
    switch (message->kind) {
    case NY_TXN_REQUEST: return message->verb != 0 && (message->verb != NY_TXN_JOIN || has_tablet);
    case NY_TXN_ORDER:
    case NY_TXN_RECEIPT: return message->step != 0 && has_tablet && message->id > 0;
    case NY_TXN_INQUIRY: return has_tablet && message->id > 0;
    case NY_TXN_ANSWER:
    case NY_TXN_TUNING: return true;
    }
    return false;
}

ny_code ny_txn_message_decode(ny_slice bytes, ny_txn_message *out, ny_status *status) {
    ny_reader reader = {.rest = bytes};
    *out = (ny_txn_message){0};
    out->kind = ny_read_u8(&reader);
    out->verb = ny_read_at_most(&reader, NY_TXN_GET_STATE);
    out->step = ny_read_at_most(&reader, NY_TXN_DISCARD);
    out->state = ny_read_at_most(&reader, NY_TXN_FINALIZE_IN_PROGRESS);
    out->cause = ny_read_at_most(&reader, NY_TXN_FAILED);
    out->code = ny_read_at_most(&reader, NY_IMMUTABLE);
    uint8_t flags = ny_read_at_most(&reader, ALL_FLAGS);
    out->awaits_end = flags & AWAITS_END;
    out->is_brief = flags & IS_BRIEF;
    out->is_held = flags & IS_HELD;
    out->is_working = flags & IS_WORKING;
    out->tuning.is_frozen = flags & IS_FROZEN;
    out->id = (int64_t)ny_read_u64(&reader);
    out->number = ny_read_u64(&reader);
    out->timestamp = ny_read_u64(&reader);
    out->tuning.keepalive_ms = ny_read_u32(&reader);
    out->tuning.finalize_delay_ms = ny_read_u32(&reader);
    out->tablet_id = ny_read_optional_id(&reader);
    ny_slice text = ny_read_sized(&reader);
    if (reader.failed || reader.rest.size > 0 || text.size >= sizeof out->text || out->timestamp >= NY_TIMESTAMP_MAX ||
        (text.size > 0 && memchr(text.data, 0, text.size)) || !is_complete(out))
        return ny_fail(status, NY_CORRUPTION, "a message about a transaction is malformed");
    if (text.size > 0) memcpy(out->text, text.data, text.size);
    return NY_OK;
}
