/* The two sides of the copier. The source offers a tablet; the recipient fetches what it lacks of it, and says how that
 * ended. Each side repeats what it has said until it is answered, and gives up on the other after a silence. */
#pragma once

#include "node/copy/host.h"
#include "node/copy/message.h"

enum {
    NY_COPY_WINDOW = 8, /* The chunks that one session has asked for and not yet written. */
    NY_COPY_TICK_MS = 100,
    NY_COPY_REPEAT_MS = 500,
    NY_COPY_SILENCE_MS = 5000,
};

static inline uint64_t ny_copy_now_ms(const ny_copier_options *options) {
    return ny_os_monotonic_micros(options->env->tablet.os) / 1000;
}
void ny_copy_post(ny_peer *to, const ny_copy_message *message); /* Does not flush. */

/* Both borrow the options. `take` and `lose` run on an event loop; `stop` blocks. */

typedef struct ny_copy_sender ny_copy_sender;
ny_copy_sender *ny_copy_sender_create(const ny_copier_options *options);
void ny_copy_sender_add(ny_copy_sender *sender, ny_slot *slot, const ny_member *to);
void ny_copy_sender_cancel(ny_copy_sender *sender, const ny_id *tablet_id);
void ny_copy_sender_take(ny_copy_sender *sender, ny_peer *from, const ny_copy_message *message);
void ny_copy_sender_lose(ny_copy_sender *sender, ny_peer *peer); /* It is down. */
void ny_copy_sender_stop(ny_copy_sender *sender);
void ny_copy_sender_free(ny_copy_sender *sender);

typedef struct ny_copy_receiver ny_copy_receiver;
ny_copy_receiver *ny_copy_receiver_create(const ny_copier_options *options);
void ny_copy_receiver_take(ny_copy_receiver *receiver, ny_peer *from, const ny_copy_message *message);
void ny_copy_receiver_lose(ny_copy_receiver *receiver, ny_peer *peer);
void ny_copy_receiver_stop(ny_copy_receiver *receiver);
void ny_copy_receiver_free(ny_copy_receiver *receiver);
