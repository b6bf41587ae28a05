#include "auth/private_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

ny_code ny_private_file_check(const char *path, bool allows_world_readable, ny_status *status) {
    struct stat file;
    if (stat(path, &file) != 0) return ny_fail(status, NY_NOT_FOUND, "%s", strerror(errno));
    if (allows_world_readable || !(file.st_mode & S_IROTH)) return NY_OK;
    return ny_fail(status, NY_INVALID_ARGUMENT,
                   "anyone can read it; run chmod o-r on it, or give --allow_world_readable_credentials");
}
