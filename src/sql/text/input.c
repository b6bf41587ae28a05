#include "sql/text/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_BYTES = 128 << 10 };

struct ny_text_input {
    const ny_text_options *options;
    char *path;
    int descriptor;    /* -1 between passes, unless it is anonymous. */
    bool is_anonymous; /* `path` leads to the descriptor. */
    struct stat opened;
    uint64_t offset;
    bool is_gzip;
    uint8_t *packed; /* Not NULL while `inflater` is in use. */
    z_stream inflater;
    bool in_member;
};

static ny_code fail_posix(ny_status *status, const char *what) {
    int number = errno;
    ny_code code = number == ENOENT ? NY_NOT_FOUND : NY_IO_ERROR;
    ny_status_set(status, code, "cannot %s: %s", what, strerror(number));
    status->posix_code = number;
    return code;
}

static ny_code report_progress(const ny_text_input *input, ny_status *status) {
    const ny_text_options *options = input->options;
    uint64_t total = NY_MAX((uint64_t)input->opened.st_size, NY_MAX(input->offset, 1));
    if (!options->progress || options->progress(options->progress_context, input->offset, total)) return NY_OK;
    return ny_fail(status, NY_ABORTED, "interrupted");
}

static ny_code check_unchanged(const ny_text_input *input, ny_status *status) {
    struct stat now;
    if (fstat(input->descriptor, &now) != 0) return fail_posix(status, "read the file");
    const struct stat *then = &input->opened;
    if (now.st_ino == then->st_ino && now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return NY_OK;
    return ny_fail(status, NY_IO_ERROR, "the file changed while it was being read");
}

static ny_code read_stored(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size, ny_status *status) {
    *size = 0;
    if (input->descriptor < 0) input->descriptor = open(input->path, O_RDONLY | O_CLOEXEC);
    if (input->descriptor < 0) return fail_posix(status, "open the file");
    while (*size < capacity) {
        ssize_t got = pread(input->descriptor, bytes + *size, capacity - *size, (off_t)input->offset);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_posix(status, "read the file");
        if (got == 0) return check_unchanged(input, status);
        *size += (size_t)got;
        input->offset += (uint64_t)got;
    }
    return report_progress(input, status);
}

static ny_code read_gzip(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size, ny_status *status) {
    z_stream *inflater = &input->inflater;
    if (!input->packed) {
        *inflater = (z_stream){0};
        if (inflateInit2(inflater, MAX_WBITS + 16) != Z_OK)
            return ny_fail(status, NY_RUNTIME_ERROR, "zlib cannot start");
        input->packed = ny_alloc(CHUNK_BYTES);
    }
    inflater->next_out = bytes;
    inflater->avail_out = (uInt)capacity;
    while (inflater->avail_out) {
        if (inflater->avail_in == 0) {
            size_t got;
            ny_code code = read_stored(input, input->packed, CHUNK_BYTES, &got, status);
            if (code != NY_OK) return code;
            if (got == 0 && input->in_member) return ny_fail(status, NY_CORRUPTION, "the gzip file is truncated");
            if (got == 0) break;
            inflater->next_in = input->packed;
            inflater->avail_in = (uInt)got;
        }
        if (!input->in_member && *inflater->next_in == 0) { /* Archivers pad with zeros. */
            inflater->next_in++;
            inflater->avail_in--;
            continue;
        }
        int result = inflate(inflater, Z_NO_FLUSH);
        input->in_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END) result = inflateReset(inflater);
        if (result != Z_OK)
            return ny_fail(status, NY_CORRUPTION, "the gzip file is damaged: %s",
                           inflater->msg ? inflater->msg : zError(result));
    }
    *size = capacity - inflater->avail_out;
    return NY_OK;
}

ny_code ny_text_input_read(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size, ny_status *status) {
    *size = 0;
    return (input->is_gzip ? read_gzip : read_stored)(input, bytes, capacity, size, status);
}

static ny_code read_pipe(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size, ny_status *status) {
    ssize_t got;
    while ((got = read(input->descriptor, bytes, capacity)) < 0) {
        ny_code code = errno == EINTR ? report_progress(input, status) : fail_posix(status, "read the input");
        if (code != NY_OK) return code;
    }
    *size = (size_t)got;
    return report_progress(input, status);
}

static ny_code write_all(int descriptor, const uint8_t *bytes, size_t size, ny_status *status) {
    for (size_t done = 0; done < size;) {
        ssize_t put = write(descriptor, bytes + done, size - done);
        if (put < 0 && errno != EINTR) return fail_posix(status, "write a temporary copy of the input");
        if (put > 0) done += (size_t)put;
    }
    return NY_OK;
}

static ny_code create_temporary(const char *directory, int *descriptor, ny_status *status) {
    if (!directory) directory = getenv("TMPDIR");
    if (!directory || !*directory) directory = "/tmp";
    char *path = ny_format("%s/nyala-input-XXXXXX", directory);
    *descriptor = mkostemp(path, O_CLOEXEC);
    ny_code code = *descriptor < 0 || unlink(path) != 0 ? fail_posix(status, "create a temporary file") : NY_OK;
    if (code != NY_OK) ny_status_prefix(status, "%s", directory);
    free(path);
    return code;
}

static ny_code adopt_anonymous(ny_text_input *input, int descriptor, ny_status *status) {
    input->descriptor = descriptor;
    input->is_anonymous = true;
    free(input->path);
    input->path = ny_format("/proc/self/fd/%d", descriptor);
    return fstat(descriptor, &input->opened) == 0 ? NY_OK : fail_posix(status, "read the file");
}

typedef ny_code read_function(ny_text_input *input, uint8_t *bytes, size_t capacity, size_t *size, ny_status *status);

static ny_code replace_by_copy(ny_text_input *input, read_function *read_some, ny_status *status) {
    int copy;
    uint8_t *chunk = ny_alloc(CHUNK_BYTES);
    ny_code code = create_temporary(input->options->temp_directory, &copy, status);
    for (size_t size = 1; code == NY_OK && size;) {
        code = read_some(input, chunk, CHUNK_BYTES, &size, status);
        if (code == NY_OK) code = write_all(copy, chunk, size, status);
    }
    free(chunk);
    if (code != NY_OK) {
        if (copy >= 0) close(copy);
        return code;
    }
    close(input->descriptor);
    return adopt_anonymous(input, copy, status);
}

static ny_code open_rereadable(ny_text_input *input, ny_status *status) {
    bool is_stdin = strcmp(input->path, "-") == 0;
    input->descriptor = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(input->path, O_RDONLY | O_CLOEXEC);
    if (input->descriptor < 0 || fstat(input->descriptor, &input->opened) != 0)
        return fail_posix(status, "open the file");
    if (S_ISDIR(input->opened.st_mode)) return ny_fail(status, NY_INVALID_ARGUMENT, "this is a directory, not a file");
    if (!S_ISREG(input->opened.st_mode) || lseek(input->descriptor, 0, SEEK_CUR) != 0)
        return replace_by_copy(input, read_pipe, status);
    return is_stdin ? adopt_anonymous(input, input->descriptor, status) : NY_OK;
}

ny_code ny_text_input_open(const char *path, const ny_text_options *options, ny_text_input **out, ny_status *status) {
    *out = NULL;
    ny_text_input *input = NY_NEW(ny_text_input);
    input->options = options;
    input->path = ny_strdup(path);
    uint8_t magic[2] = {0};
    size_t size;
    ny_code code = open_rereadable(input, status);
    if (code == NY_OK) code = read_stored(input, magic, sizeof magic, &size, status);
    if (code != NY_OK) {
        ny_text_input_close(input);
        return code;
    }
    input->is_gzip = magic[0] == 0x1F && magic[1] == 0x8B;
    ny_text_input_rewind(input);
    *out = input;
    return NY_OK;
}

void ny_text_input_rewind(ny_text_input *input) {
    if (input->packed) inflateEnd(&input->inflater);
    free(input->packed);
    input->packed = NULL;
    input->in_member = false;
    input->offset = 0;
    if (input->is_anonymous || input->descriptor < 0) return;
    close(input->descriptor);
    input->descriptor = -1;
}

void ny_text_input_close(ny_text_input *input) {
    if (!input) return;
    input->is_anonymous = false;
    ny_text_input_rewind(input);
    free(input->path);
    free(input);
}

ny_code ny_text_input_unpack(ny_text_input *input, ny_status *status) {
    ny_text_input_rewind(input);
    if (!input->is_gzip) return NY_OK;
    ny_code code = replace_by_copy(input, read_gzip, status);
    input->is_gzip = code != NY_OK;
    ny_text_input_rewind(input);
    return code;
}

const char *ny_text_input_path(const ny_text_input *input) {
    return input->path;
}
