/* Transfers between accounts in different tablets, beside the plain writers of the same tablets.
 *
 * A teller reads two balances at its transaction's snapshot, and stages what they come to. Every teller learns the
 * outcome, so in the end the committed amounts give the right balances at any snapshot, and the right feed. */
#pragma once

#include "model.h"
#include "node/coordinator.h"

enum { BANK_TABLETS_MAX = 5, ACCOUNTS = 3, OPENING_BALANCE = 1000 }; /* Accounts in each tablet. */

typedef struct {
    uint32_t tablet, number;
} account;

typedef struct {
    int64_t id;
    account from, to;
    int64_t amount;
    ny_timestamp timestamp; /* 0 unless it has committed. */
} transfer;

/* The accounts of one tablet at `end`; or, with a `start`, their changes from then until `end`. */
typedef struct {
    const model_tablet *tablet;
    uint32_t tablet_number;
    ny_timestamp start, end;
    int64_t balances[ACCOUNTS]; /* Of a window, what they have gained. */
    uint64_t digest;            /* Of a window's rows. */
    const server *server;
} statement;

typedef struct bank bank;
/* For every message about a transaction, before it leaves. It must not call Nyala or wait. */
typedef void message_hook(bank *self, server *from, server *to);

struct bank {
    world *world;
    model_tablet *tablets[BANK_TABLETS_MAX];
    uint32_t tablet_count;
    ny_timestamp opened_at, latest_commit;
    bool is_patient; /* Its tellers give nothing up, and no fault is long enough to make the coordinator do so. */
    NY_ARRAY(transfer) transfers;
    NY_ARRAY(statement) statements;

    message_hook *on_message; /* Or NULL. */
    uint32_t messages_to_skip;
};

/* teller.c */

void bank_open(world *all, model_table *first, model_table *second); /* Sets all->bank. `second` may be NULL. */
ny_txn_state teller_transfer(bank *self, account from, account to, bool is_brief, bool abandons);
void teller_run(void *context);
void teller_confirm(bank *self); /* The coordinator must still tell of each transfer what its teller was told. */

/* audit.c */

/* From any replica, in a few tries. It is checked at the close. */
bool bank_read(bank *self, uint32_t tablet, ny_timestamp start, ny_timestamp end, statement *out);
void auditor_run(void *context);
/* Settles the world, waits until nothing is staged or fenced anywhere, checks every statement, and frees the bank. */
void bank_close(bank *self);
