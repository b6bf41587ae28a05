/* Reads and writes credentials files, with the care for their modes that os/file.h has no need of. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth/credentials.h"
#include "os/file.h"

enum { FILE_BYTES_MAX = 256 << 10 };

ny_code ny_credentials_read_bytes(const char *path, ny_buffer *secret, ny_status *status) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return ny_fail(status, errno == ENOENT ? NY_NOT_FOUND : NY_IO_ERROR, "credentials %s: %s", path,
                       strerror(errno));
    if (!S_ISREG(facts.st_mode) || facts.st_size > FILE_BYTES_MAX)
        return ny_fail(status, NY_INVALID_ARGUMENT, "credentials %s: it is not a plain file of at most 256 KiB", path);
    if (facts.st_mode & (S_IROTH | S_IWOTH))
        return ny_fail(status, NY_INVALID_ARGUMENT,
                       "credentials %s: the file is open to every user of this machine; 'chmod 600' mends that", path);
    return ny_path_read_all(ny_os_real(), path, FILE_BYTES_MAX, secret, status);
}

ny_code ny_credentials_read(const char *path, ny_credentials *out, ny_status *status) {
    *out = (ny_credentials){0};
    ny_buffer bytes = {0};
    ny_code code = ny_credentials_read_bytes(path, &bytes, status);
    if (code == NY_OK) {
        code = ny_credentials_decode(ny_buffer_slice(&bytes), out, status);
        if (code != NY_OK) ny_status_prefix(status, "credentials %s", path);
    }
    ny_secret_free(&bytes);
    return code;
}

/* These give an errno, or 0. */

static int fill(int descriptor, ny_slice bytes) {
    while (bytes.size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data, bytes.size));
        if (written < 0) return errno;
        bytes = (ny_slice){bytes.data + written, bytes.size - (size_t)written};
    }
    return fsync(descriptor) == 0 ? 0 : errno;
}

static int create_file(const char *path, ny_slice bytes) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) return errno;
    int error = fill(descriptor, bytes);
    (void)close(descriptor);
    if (error) (void)unlink(path);
    return error;
}

/* Whoever could read the file still can, as a server must after root has rotated its credentials. */
static int replace_file(const char *path, ny_slice bytes) {
    struct stat facts;
    if (stat(path, &facts) != 0) return errno;
    char *draft = ny_format("%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    int error = descriptor < 0 ? errno : 0;
    if (!error && (fchown(descriptor, facts.st_uid, facts.st_gid) != 0 ||
                   fchmod(descriptor, facts.st_mode & (S_IRWXU | S_IRWXG)) != 0))
        error = errno;
    if (!error) error = fill(descriptor, bytes);
    if (!error && rename(draft, path) != 0) error = errno;
    if (descriptor >= 0) (void)close(descriptor);
    if (descriptor >= 0 && error) (void)unlink(draft);
    free(draft);
    return error;
}

ny_code ny_credentials_write(const char *path, ny_slice bytes, bool replaces, ny_status *status) {
    char *target = replaces ? realpath(path, NULL) : NULL; /* A link stays one. */
    if (!target) target = ny_strdup(path);
    int error = replaces ? replace_file(target, bytes) : create_file(target, bytes);
    ny_code code = NY_OK;
    if (error == EEXIST) code = ny_fail(status, NY_ALREADY_PRESENT, "%s exists already, and is left as it is", path);
    else if (error) code = ny_fail(status, NY_IO_ERROR, "cannot write %s: %s", path, strerror(error));
    else code = ny_dir_sync(ny_os_real(), dirname(target), status);
    free(target);
    return code;
}
