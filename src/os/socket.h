/* TCP sockets that never wait, watched by an event loop of the real machine. Failures are NY_NETWORK_ERROR. */
#pragma once

#include "base/bytes.h"
#include "os/address.h"
#include "os/task.h"

typedef struct ny_socket ny_socket;

typedef struct {
    ny_address items[4];
    size_t count;
} ny_address_list;
/* The numeric addresses of a host: at least one, and IPv4 first. Waits for the name service. */
NY_MUST_USE ny_code ny_address_resolve(const ny_address *address, ny_address_list *out, ny_status *status);
bool ny_address_is_numeric(const ny_address *address);

/* These take numeric addresses. A connecting socket becomes writable once it is connected, or broken. */
NY_MUST_USE ny_code ny_socket_listen(const ny_address *address, bool share_port, ny_socket **out, ny_status *status);
NY_MUST_USE ny_code ny_socket_connect(const ny_address *address, ny_socket **out, ny_status *status);
NY_MUST_USE ny_code ny_socket_connect_from(const char *local_host_or_empty, const ny_address *address, ny_socket **out,
                                           ny_status *status);
/* The socket breaks when the other machine has taken none of its bytes for this long. */
void ny_socket_limit_patience(ny_socket *socket, unsigned limit_ms);
/* *out is NULL when nobody is waiting. */
NY_MUST_USE ny_code ny_socket_accept(ny_socket *listener, ny_socket **out, ny_status *status);

/* The host is empty if the connection has been lost. */
ny_address ny_socket_local_address(const ny_socket *socket);
ny_address ny_socket_remote_address(const ny_socket *socket);

/* Any thread may call these two. A count of 0 means "not now"; the end of the stream is a failure. */
NY_MUST_USE ny_code ny_socket_receive(ny_socket *socket, uint8_t *bytes, size_t size, size_t *received,
                                      ny_status *status);
NY_MUST_USE ny_code ny_socket_send(ny_socket *socket, const ny_slice *parts, size_t count, size_t *sent,
                                   ny_status *status);

/* A broken socket reports no more events; receiving from it gives what is left, and then the cause. */
enum { NY_SOCKET_READABLE = 1, NY_SOCKET_WRITABLE = 2, NY_SOCKET_BROKEN = 4 };
typedef void ny_socket_fn(void *context, unsigned events);

/* Only in tasks that were posted (not dispatched) to the loop, and in its timers and socket callbacks. */
NY_MUST_USE ny_code ny_socket_attach(ny_socket *socket, ny_queue *loop, ny_socket_fn *on_events, void *context,
                                     ny_status *status);
void ny_socket_watch(ny_socket *socket, unsigned events); /* Reports them for as long as they hold. */
void ny_socket_close(ny_socket *socket);                  /* Anywhere if it is not attached. Accepts NULL. */

/* For libraries that do their own I/O. The first takes any descriptor that can be polled. The second frees a socket
 * that is not attached, and leaves its descriptor open. */
NY_RETURNS_MEMORY ny_socket *ny_socket_adopt(int descriptor);
int ny_socket_release(ny_socket *socket);

size_t ny_open_file_limit(void); /* ny_os_real has raised it as far as it may. */
void ny_process_user(char *name, size_t size);
