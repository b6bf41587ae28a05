/* Ctrl-C. Python's own handler only sets a flag, which nobody reads while the main thread is in the library. So for the
 * length of such a call another handler stands in front of it, and wakes a thread that interrupts the call. */
#pragma once

#include "handle.h"

/* Both do nothing on other threads than the main one, or while SIGINT is ignored or would end the process. */
void keyboard_watch(call *running);
void keyboard_unwatch(call *running);
