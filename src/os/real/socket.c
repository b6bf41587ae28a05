/* libuv only says when a socket is ready. The reads and writes are our own, because its streams belong to one thread
 * and a reply is cheapest when the thread that made it sends it. */
#include "os/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "os/real/real.h"

enum { PARTS_PER_SEND = 256, BACKLOG = 4096 };

struct ny_socket {
    int descriptor;
    uv_poll_t poll;
    ny_socket_fn *on_events; /* NULL until it is attached. */
    void *context;
    unsigned watched;
};

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} native_address;

static ny_code fail_with(ny_status *status, int error) {
    char text[128];
    ny_status_set(status, NY_NETWORK_ERROR, "%s", strerror_r(error, text, sizeof text));
    status->posix_code = error;
    return NY_NETWORK_ERROR;
}

static bool would_wait(int error) {
    return error == EAGAIN || error == EINTR;
}

static ny_address address_of(const struct sockaddr *native) {
    ny_address address = {0};
    if (uv_ip_name(native, address.host, sizeof address.host) != 0) return address;
    address.port = ntohs(native->sa_family == AF_INET ? ((const struct sockaddr_in *)native)->sin_port
                                                      : ((const struct sockaddr_in6 *)native)->sin6_port);
    return address;
}

static void add_family(const struct addrinfo *found, int family, uint16_t port, ny_address_list *list) {
    for (; found && list->count < NY_COUNT(list->items); found = found->ai_next) {
        if (found->ai_family != family) continue;
        list->items[list->count] = address_of(found->ai_addr);
        list->items[list->count++].port = port;
    }
}

ny_code ny_address_resolve(const ny_address *address, ny_address_list *out, ny_status *status) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    out->count = 0;
    int error = getaddrinfo(address->host, NULL, &hints, &found);
    if (error == 0) {
        add_family(found, AF_INET, address->port, out);
        add_family(found, AF_INET6, address->port, out);
        freeaddrinfo(found);
    }
    if (out->count > 0) return NY_OK;
    return ny_fail(status, NY_NETWORK_ERROR, "cannot find the host '%s': %s", address->host,
                   gai_strerror(error ? error : EAI_NONAME));
}

static int enable(int descriptor, int level, int option) {
    int on = 1;
    return setsockopt(descriptor, level, option, &on, sizeof on);
}

static bool to_native(const char *host, uint16_t port, native_address *native) {
    return uv_ip4_addr(host, port, &native->v4) == 0 || uv_ip6_addr(host, port, &native->v6) == 0;
}

bool ny_address_is_numeric(const ny_address *address) {
    native_address native;
    return to_native(address->host, address->port, &native);
}

/* Returns -1 and sets errno on failure. Accepted sockets inherit the options. */
static int open_for(const ny_address *address, native_address *native) {
    errno = EINVAL;
    if (!to_native(address->host, address->port, native)) return -1;
    int descriptor = socket(native->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor >= 0) (void)enable(descriptor, IPPROTO_TCP, TCP_NODELAY);
    return descriptor;
}

ny_socket *ny_socket_adopt(int descriptor) {
    ny_socket *socket = NY_NEW(ny_socket);
    socket->descriptor = descriptor;
    return socket;
}

int ny_socket_release(ny_socket *socket) {
    int descriptor = socket->descriptor;
    free(socket);
    return descriptor;
}

static ny_code wrap(int descriptor, bool usable, ny_socket **out, ny_status *status) {
    *out = NULL;
    if (!usable) {
        int error = errno;
        if (descriptor >= 0) (void)close(descriptor);
        return fail_with(status, error);
    }
    *out = ny_socket_adopt(descriptor);
    return NY_OK;
}

ny_code ny_socket_listen(const ny_address *address, bool share_port, ny_socket **out, ny_status *status) {
    native_address native;
    int descriptor = open_for(address, &native);
    bool usable = descriptor >= 0 && enable(descriptor, SOL_SOCKET, SO_REUSEADDR) == 0 &&
                  (!share_port || enable(descriptor, SOL_SOCKET, SO_REUSEPORT) == 0) &&
                  bind(descriptor, &native.any, sizeof native) == 0 && listen(descriptor, BACKLOG) == 0;
    return wrap(descriptor, usable, out, status);
}

static bool bind_source(int descriptor, const char *host) {
    native_address native;
    errno = EINVAL;
    return !host[0] || (to_native(host, 0, &native) && bind(descriptor, &native.any, sizeof native) == 0);
}

ny_code ny_socket_connect_from(const char *local_host_or_empty, const ny_address *address, ny_socket **out,
                               ny_status *status) {
    native_address native;
    int descriptor = open_for(address, &native);
    bool usable = descriptor >= 0 && bind_source(descriptor, local_host_or_empty) &&
                  (connect(descriptor, &native.any, sizeof native) == 0 || errno == EINPROGRESS);
    return wrap(descriptor, usable, out, status);
}

ny_code ny_socket_connect(const ny_address *address, ny_socket **out, ny_status *status) {
    return ny_socket_connect_from("", address, out, status);
}

void ny_socket_limit_patience(ny_socket *socket, unsigned limit_ms) {
    (void)setsockopt(socket->descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &limit_ms, sizeof limit_ms);
}

ny_code ny_socket_accept(ny_socket *listener, ny_socket **out, ny_status *status) {
    *out = NULL;
    int descriptor = accept4(listener->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0 && (would_wait(errno) || errno == ECONNABORTED)) return NY_OK;
    return wrap(descriptor, descriptor >= 0, out, status);
}

ny_address ny_socket_local_address(const ny_socket *socket) {
    native_address native = {0};
    socklen_t size = sizeof native;
    (void)getsockname(socket->descriptor, &native.any, &size);
    return address_of(&native.any);
}

ny_address ny_socket_remote_address(const ny_socket *socket) {
    native_address native = {0};
    socklen_t size = sizeof native;
    (void)getpeername(socket->descriptor, &native.any, &size);
    return address_of(&native.any);
}

ny_code ny_socket_receive(ny_socket *socket, uint8_t *bytes, size_t size, size_t *received, ny_status *status) {
    ssize_t count = recv(socket->descriptor, bytes, size, 0);
    *received = count > 0 ? (size_t)count : 0;
    if (count == 0) return ny_fail(status, NY_NETWORK_ERROR, "the other side closed the connection");
    return count > 0 || would_wait(errno) ? NY_OK : fail_with(status, errno);
}

ny_code ny_socket_send(ny_socket *socket, const ny_slice *parts, size_t count, size_t *sent, ny_status *status) {
    *sent = 0;
    for (size_t next = 0; next < count;) {
        struct iovec vectors[PARTS_PER_SEND];
        struct msghdr message = {.msg_iov = vectors};
        size_t offered = 0;
        for (; next < count && message.msg_iovlen < PARTS_PER_SEND; next++) {
            vectors[message.msg_iovlen++] = (struct iovec){(void *)parts[next].data, parts[next].size};
            offered += parts[next].size;
        }
        ssize_t taken = sendmsg(socket->descriptor, &message, MSG_NOSIGNAL);
        if (taken < 0) return would_wait(errno) ? NY_OK : fail_with(status, errno);
        *sent += (size_t)taken;
        if ((size_t)taken < offered) break;
    }
    return NY_OK;
}

static void on_poll(uv_poll_t *poll, int error, int events) {
    ny_socket *socket = poll->data;
    unsigned ready =
        (events & UV_READABLE ? NY_SOCKET_READABLE : 0u) | (events & UV_WRITABLE ? NY_SOCKET_WRITABLE : 0u);
    socket->on_events(socket->context, error ? NY_SOCKET_BROKEN : ready);
}

ny_code ny_socket_attach(ny_socket *socket, ny_queue *loop, ny_socket_fn *on_events, void *context, ny_status *status) {
    int error = uv_poll_init(ny_real_uv_loop(ny_queue_pool(loop)), &socket->poll, socket->descriptor);
    if (error) return fail_with(status, -error);
    socket->poll.data = socket;
    socket->on_events = on_events;
    socket->context = context;
    return NY_OK;
}

void ny_socket_watch(ny_socket *socket, unsigned events) {
    if (events == socket->watched) return;
    socket->watched = events;
    int wanted = (events & NY_SOCKET_READABLE ? UV_READABLE : 0) | (events & NY_SOCKET_WRITABLE ? UV_WRITABLE : 0);
    NY_ASSERT(uv_poll_start(&socket->poll, wanted, on_poll) == 0);
}

static void on_closed(uv_handle_t *poll) {
    free(poll->data);
}

void ny_socket_close(ny_socket *socket) {
    if (!socket) return;
    int descriptor = socket->descriptor;
    if (socket->on_events) uv_close((uv_handle_t *)&socket->poll, on_closed);
    else free(socket);
    (void)close(descriptor);
}

size_t ny_open_file_limit(void) {
    struct rlimit limit = {0};
    NY_ASSERT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    return limit.rlim_cur;
}

void ny_process_user(char *name, size_t size) {
    uv_passwd_t account;
    if (uv_os_get_passwd(&account) != 0) { /* Containers often run under a number that has no account. */
        (void)snprintf(name, size, "%u", (unsigned)geteuid());
        return;
    }
    (void)snprintf(name, size, "%s", account.username);
    uv_os_free_passwd(&account);
}
