/* A short stretch in which one thread of the real machine does several things alike. What they have in common, such as
 * a write to a socket, can be put off to its end and done once. Bursts nest, and the outermost counts. */
#pragma once

#include "os/task.h"

void ny_burst_begin(void);
void ny_burst_end(void);                               /* Runs what was put off. The caller holds no lock. */
bool ny_burst_has_room(void);                          /* False outside a burst. */
void ny_burst_put_off(ny_task_fn *run, void *context); /* Needs room. */
