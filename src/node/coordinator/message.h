/* What nodes and the coordinator tell each other on NY_CHANNEL_TRANSACTIONS. No I/O. See docs/formats/transactions.md.
 */
#pragma once

#include "node/coordinator.h"

/* Messages carry these numbers. */
typedef enum {
    NY_TXN_REQUEST = 1, /* A node's call... */
    NY_TXN_ANSWER,      /* ...and its outcome. */
    NY_TXN_ORDER,       /* To a tablet's leader... */
    NY_TXN_RECEIPT,     /* ...and back. */
    NY_TXN_INQUIRY,     /* A tablet has staged rows or a fence. If its transaction is over, it is ordered to discard. */
    NY_TXN_TUNING,
} ny_txn_message_kind;
typedef enum { NY_TXN_FENCE = 1, NY_TXN_APPLY, NY_TXN_DISCARD } ny_txn_step;

/* The fields that a kind does not use are zeros. */
typedef struct {
    ny_txn_message_kind kind;
    int64_t id;
    uint64_t number; /* Of the call. */
    ny_id tablet_id;
    ny_timestamp timestamp;
    ny_txn_verb verb;
    ny_txn_step step;
    ny_txn_state state;
    ny_txn_cause cause;
    ny_code code;
    bool awaits_end, is_brief, is_held;
    bool is_working;                      /* A receipt for an order that is still being carried out. */
    ny_txn_tuning tuning;                 /* An answer has only the keep-alive period. */
    char text[NY_TXN_USER_BYTES_MAX + 1]; /* A request's user; else why it failed, or else why it aborted. */
} ny_txn_message;

void ny_txn_message_encode(const ny_txn_message *message, ny_buffer *out);
NY_MUST_USE ny_code ny_txn_message_decode(ny_slice bytes, ny_txn_message *out, ny_status *status);
void ny_txn_message_set_text(ny_txn_message *message, const char *text); /* Cuts it to fit. Accepts NULL. */
