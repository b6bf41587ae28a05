/* A connection of the library, shared by its Python object and its streams, which other libraries may read and release
 * on any thread. It knows when calls are running, so that an interrupt stops those and no later one. Nothing here
 * needs the GIL, except where it says so. */
#pragma once

#include "support.h"

typedef struct handle handle;

handle *handle_new(void);
handle *handle_retain(handle *self);
void handle_release(handle *self);

/* Stops the running calls, waits for the one that has the turn, and closes the connection. May be repeated. Fails only
 * if this thread has the turn itself. */
nyala_code handle_close(handle *self, nyala_error *error);
void handle_close_all(void); /* For the end of the process. */

void handle_interrupt(handle *self); /* Does nothing unless a call is running. */

/* One call into the library. On the main thread, Ctrl-C interrupts it. */
typedef struct call {
    handle *handle;
    nyala_connection *connection;
    bool is_watched;
    struct call *outer; /* A write that reads one of our streams is a call within a call. */
    PyThreadState *thread;
} call;

/* For a call on a stream, which does not need the connection's turn. */
nyala_code call_enter(call *self, handle *target, nyala_error *error);
void call_leave(call *self);

/* For a call on the connection. Begins with the GIL, releases it and takes the turn; else raises and returns false. */
bool call_begin(call *self, handle *target);
void call_end(call *self); /* Takes the GIL again. */

bool handle_is_inherited(const handle *self); /* This is a forked child, which has none of the connection's threads. */
