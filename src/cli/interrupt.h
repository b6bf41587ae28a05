/* Ctrl-C and SIGTERM. The first one raises a flag, so that the command can stop cleanly and say how far it got; it
 * also makes a blocked read of the main thread fail with EINTR. A second one ends the process at once, which loses no
 * acknowledged write. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

void ny_interrupt_start(void);
void ny_interrupt_stop(void);

atomic_bool *ny_interrupt_flag(void);         /* The shell lowers it again. */
bool ny_interrupt_is_final(void);             /* It was SIGTERM, so even the shell ends. */
bool ny_interrupt_wait(uint64_t duration_ms); /* False if an interrupt ends it early. */

/* Has `handler` called after each interrupt, on an ordinary thread. Once this returns, the previous handler is no
 * longer running. NULL for none. */
void ny_interrupt_notify(void (*handler)(void *context), void *context);
