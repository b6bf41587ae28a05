#include "sql/export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "os/file.h"

struct ny_output {
    const char *name; /* For messages. */
    bool gzip;
    gzFile stream;   /* Passes bytes through unless `gzip`. */
    char *directory; /* These three are NULL for a pipe or device. */
    char *final_path, *temp_path;
};

static ny_code fail_with_errno(const ny_output *output, ny_status *status) {
    int cause = errno ? errno : EIO;
    ny_status_set(status, NY_IO_ERROR, "cannot write %s: %s", output->name, strerror(cause));
    status->posix_code = cause;
    return NY_IO_ERROR;
}

/* A symbolic link is followed, and a file that is replaced passes its permissions on. */
static int create_temporary(ny_output *output, const char *path, const struct stat *existing) {
    output->final_path = existing ? realpath(path, NULL) : ny_strdup(path);
    if (!output->final_path || (existing && access(path, W_OK) != 0)) return -1;
    char *copy = ny_strdup(output->final_path);
    output->directory = realpath(dirname(copy), NULL);
    free(copy);
    if (!output->directory) return -1;
    uint64_t nonce;
    ny_os_random_bytes(ny_os_real(), &nonce, sizeof nonce);
    output->temp_path = ny_format("%s/.nyala-export-%016" PRIx64 ".tmp", output->directory, nonce);
    int descriptor = open(output->temp_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existing ? 0600 : 0666);
    if (descriptor >= 0 && existing) (void)fchmod(descriptor, existing->st_mode & 0777);
    return descriptor;
}

static int open_descriptor(ny_output *output, const char *path) {
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) return dup(STDOUT_FILENO);
    struct stat existing;
    if (stat(path, &existing) != 0) return errno == ENOENT ? create_temporary(output, path, NULL) : -1;
    return S_ISREG(existing.st_mode) ? create_temporary(output, path, &existing) : open(path, O_WRONLY | O_CLOEXEC);
}

ny_code ny_output_open(const char *path, bool gzip, ny_output **out, ny_status *status) {
    ny_output *output = NY_NEW(ny_output);
    *output = (ny_output){.name = strcmp(path, "-") == 0 ? "to standard output" : path, .gzip = gzip};
    int descriptor = open_descriptor(output, path);
    if (descriptor >= 0) output->stream = gzdopen(descriptor, gzip ? "wb4" : "wbT");
    *out = output->stream ? output : NULL;
    if (output->stream) {
        (void)gzbuffer(output->stream, 128 * NY_KIB);
        return NY_OK;
    }
    ny_code code = fail_with_errno(output, status);
    if (descriptor >= 0) close(descriptor);
    ny_output_close(output);
    return code;
}

ny_code ny_output_write(ny_output *output, ny_slice bytes, ny_status *status) {
    errno = 0;
    if (bytes.size == 0 || gzfwrite(bytes.data, 1, bytes.size, output->stream) == bytes.size) return NY_OK;
    return fail_with_errno(output, status);
}

const char *ny_output_direct_path(const ny_output *output) {
    return output->gzip ? NULL : output->temp_path;
}

bool ny_output_is_replacing(const ny_output *output) {
    return output->temp_path != NULL;
}

ny_code ny_output_commit(ny_output *output, ny_status *status) {
    errno = 0;
    int closed = gzclose(output->stream);
    output->stream = NULL;
    if (closed != Z_OK) return fail_with_errno(output, status);
    if (!output->temp_path) return NY_OK;

    ny_os *os = ny_os_real();
    ny_file *file = NULL;
    ny_code code = ny_file_open(os, output->temp_path, NY_FILE_UPDATE, &file, status);
    if (code == NY_OK) code = ny_file_sync(file, status);
    ny_file_close(file);
    if (code == NY_OK) code = ny_path_rename(os, output->temp_path, output->final_path, status);
    if (code != NY_OK) return code;
    free(output->temp_path);
    output->temp_path = NULL;
    return ny_dir_sync(os, output->directory, status);
}

void ny_output_close(ny_output *output) {
    if (!output) return;
    if (output->stream) (void)gzclose(output->stream);
    if (output->temp_path) (void)unlink(output->temp_path);
    free(output->directory);
    free(output->final_path);
    free(output->temp_path);
    free(output);
}
