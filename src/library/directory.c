#include "library/directory.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "library/error.h"
#include "os/lock.h"
#include "sql/import/import.h"

typedef struct held {
    struct held *next;
    dev_t device;
    ino_t inode;
    pid_t process; /* A child of a fork has the list, but none of the threads. */
    size_t user_count;
    ny_client *client;
} held;

/* Held while a directory opens or closes, so that nobody meets the lock of one that is not on the list. */
static ny_mutex mutex = PTHREAD_MUTEX_INITIALIZER;
static held *directories;

static held *find(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return NULL;
    for (held *each = directories; each; each = each->next)
        if (each->device == facts.st_dev && each->inode == facts.st_ino && each->process == getpid()) return each;
    return NULL;
}

static ny_code open_directory(const char *path, const ny_client_options *options, ny_client **out, ny_status *status) {
    held *known = find(path);
    if (known) {
        known->user_count++;
        *out = known->client;
        return NY_OK;
    }
    ny_code code = ny_client_open(path, options, out, status);
    if (code == NY_ILLEGAL_STATE) return ny_status_recode(status, NY_SERVICE_UNAVAILABLE);
    struct stat facts;
    if (code != NY_OK || ny_client_is_shared(*out) || stat(path, &facts) != 0) return code;
    ny_import_drop_leftovers(*out);
    held entry = {directories, facts.st_dev, facts.st_ino, getpid(), 1, *out};
    directories = ny_memdup(&entry, sizeof entry);
    return NY_OK;
}

/* The program may change its working directory while this one is open. */
static char *absolute_path(const char *path) {
    if (path[0] == '/') return ny_strdup(path);
    char *here = getcwd(NULL, 0), *joined = here ? ny_format("%s/%s", here, path) : NULL;
    free(here);
    return joined;
}

ny_code ny_target_join(const char *target, const ny_client_options *options, ny_client **out, ny_status *status) {
    *out = NULL;
    if (ny_target_check(target, status) != NY_OK) return status->code;
    if (ny_target_is_server(target)) return ny_client_open(target, options, out, status);
    char *path = absolute_path(target);
    if (!path) return ny_fail(status, NY_IO_ERROR, "cannot find the working directory: %s", strerror(errno));
    ny_mutex_lock(&mutex);
    ny_code code = open_directory(path, options, out, status);
    ny_mutex_unlock(&mutex);
    free(path);
    return code;
}

void ny_target_leave(ny_client *client) {
    if (!client || ny_client_is_shared(client)) {
        ny_client_close(client);
        return;
    }
    ny_mutex_lock(&mutex);
    held **link = &directories;
    while (*link && (*link)->client != client) link = &(*link)->next;
    held *entry = *link;
    if (!entry || --entry->user_count == 0) {
        if (entry) *link = entry->next;
        free(entry);
        ny_client_close(client);
    }
    ny_mutex_unlock(&mutex);
}
