/* The coordinator's orders, as this node's tablets carry them out, and their questions when none comes. */
#include "node/coordinator/internal.h"
#include "node/participant.h"

enum { SWEEPS_PER_FULL_SWEEP = 4 }; /* A fence holds up readers and writers, while staged rows only take room. */

typedef struct ny_txn_errand {
    ny_participant_call call;
    ny_txn_hub *hub;
    ny_txn_letter order; /* From whoever gave it last. */
    atomic_bool is_over;
    LIST_ENTRY(ny_txn_errand) link;
} ny_txn_errand;

static ny_txn_message receipt_for(const ny_txn_message *order) {
    return (ny_txn_message){
        .kind = NY_TXN_RECEIPT, .step = order->step, .id = order->id, .tablet_id = order->tablet_id};
}

static void on_done(ny_participant_call *call) {
    ny_txn_errand *errand = call->context;
    ny_txn_report(errand->hub, &errand->is_over);
}

static ny_txn_errand *find_same(const ny_txn_hub *hub, const ny_txn_message *order) {
    for (ny_txn_errand *errand = LIST_FIRST(&hub->errands); errand; errand = LIST_NEXT(errand, link)) {
        const ny_txn_message *running = &errand->order.message;
        if (running->id == order->id && running->step == order->step &&
            ny_id_equal(&running->tablet_id, &order->tablet_id))
            return errand;
    }
    return NULL;
}

void ny_txn_hear_order(ny_txn_hub *hub, const ny_txn_letter *letter) {
    static const ny_participant_step steps[] = {[NY_TXN_FENCE] = NY_PARTICIPANT_FENCE,
                                                [NY_TXN_APPLY] = NY_PARTICIPANT_COMMIT,
                                                [NY_TXN_DISCARD] = NY_PARTICIPANT_ABORT};
    const ny_txn_message *order = &letter->message;
    ny_txn_joins_forget(hub, order->id, &order->tablet_id);
    ny_txn_errand *errand = find_same(hub, order);
    if (errand) {
        errand->order.from = letter->from;
        ny_txn_message receipt = receipt_for(order);
        receipt.is_working = true;
        ny_txn_send(hub, &letter->from, &receipt);
        return;
    }
    errand = NY_NEW(ny_txn_errand);
    errand->hub = hub;
    errand->order = *letter;
    errand->call = (ny_participant_call){.step = steps[order->step],
                                         .tablet_id = order->tablet_id,
                                         .transaction = order->id,
                                         .timestamp = order->timestamp,
                                         .done = on_done,
                                         .context = errand};
    LIST_INSERT_HEAD(&hub->errands, errand, link);
    ny_clock_observe(&hub->node->env.clock, order->timestamp);
    ny_participant_submit(hub->node, &errand->call);
}

static void send_receipt(ny_txn_hub *hub, const ny_txn_errand *errand) {
    const ny_participant_call *call = &errand->call;
    ny_txn_message receipt = receipt_for(&errand->order.message);
    receipt.code = call->status.code;
    if (receipt.code == NY_OK) receipt.timestamp = call->timestamp;
    else ny_txn_message_set_text(&receipt, call->status.message);
    /* No other replica will take over from one that has failed. */
    if (receipt.code == NY_ILLEGAL_STATE && ny_node_is_alone(hub->node)) receipt.code = NY_IO_ERROR;
    /* The coordinator would not have sent this order if it knew of the fence that is in the way. */
    if (call->verdict == NY_VERDICT_BUSY) hub->sweep_micros = 0;
    ny_txn_send(hub, &errand->order.from, &receipt);
}

void ny_txn_errands_finish(ny_txn_hub *hub) {
    for (ny_txn_errand *errand = LIST_FIRST(&hub->errands), *next; errand; errand = next) {
        next = LIST_NEXT(errand, link);
        if (!errand->is_over) continue;
        send_receipt(hub, errand);
        LIST_REMOVE(errand, link);
        free(errand);
    }
}

bool ny_txn_has_staged(ny_node *node) {
    ny_participations all = {0};
    bool has_any = false;
    ny_participant_list(node, &all);
    for (size_t i = 0; i < all.count; i++) has_any |= all.items[i].leads;
    free(all.items);
    return has_any;
}

void ny_txn_sweep(ny_txn_hub *hub) {
    const ny_id *coordinator = ny_txn_coordinator(hub);
    if (!coordinator) return;
    bool is_full = hub->sweep_count++ % SWEEPS_PER_FULL_SWEEP == 0;
    ny_participations all = {0};
    ny_participant_list(hub->node, &all);
    for (size_t i = 0; i < all.count; i++) {
        const ny_participation *each = &all.items[i];
        if (each->leads && (is_full || each->is_fenced))
            ny_txn_send(
                hub, coordinator,
                &(ny_txn_message){.kind = NY_TXN_INQUIRY, .id = each->transaction, .tablet_id = each->tablet_id});
    }
    free(all.items);
}
