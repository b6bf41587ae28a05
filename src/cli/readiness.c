#include "cli/readiness.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/log.h"

void ny_readiness_announce(void) {
    static const char message[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || (path[0] != '/' && path[0] != '@') || strlen(path) >= sizeof address.sun_path) return;
    size_t size = strlen(path);
    memcpy(address.sun_path, path, size + 1);
    if (path[0] == '@') address.sun_path[0] = '\0'; /* A name in the abstract namespace. */
    int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || sendto(descriptor, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
                                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
        ny_log(NY_LOG_WARNING, "cannot tell the service manager that the server is ready: %s", strerror(errno));
    if (descriptor >= 0) (void)close(descriptor);
}
