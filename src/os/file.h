/* Blocking file operations, safe from any thread. Errors name the path and set posix_code; a missing path is
 * NY_NOT_FOUND. Contents are durable after ny_file_sync, and names after ny_dir_sync of their directory. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"
#include "os/os.h"

typedef struct ny_file ny_file;
typedef enum {
    NY_FILE_READ,
    NY_FILE_UPDATE, /* Read and write an existing file. */
    NY_FILE_CREATE, /* Read and write a file that starts empty, replacing any of that name. */
} ny_file_mode;

NY_MUST_USE ny_code ny_file_open(ny_os *os, const char *path, ny_file_mode mode, ny_file **out, ny_status *status);
void ny_file_close(ny_file *file); /* Accepts NULL. */
NY_MUST_USE ny_code ny_file_size(ny_file *file, uint64_t *size_bytes, ny_status *status);
/* Reads exactly `size` bytes; a file that ends earlier is NY_CORRUPTION. */
NY_MUST_USE ny_code ny_file_read(ny_file *file, uint64_t offset, void *bytes, size_t size, ny_status *status);
NY_MUST_USE ny_code ny_file_write(ny_file *file, uint64_t offset, ny_slice bytes, ny_status *status);
/* Writes the parts one after another. */
NY_MUST_USE ny_code ny_file_write_parts(ny_file *file, uint64_t offset, const ny_slice *parts, size_t part_count,
                                        ny_status *status);
/* Cuts the file, or extends it with zeros whose disk space is claimed now. A failure leaves the size as it was. */
NY_MUST_USE ny_code ny_file_resize(ny_file *file, uint64_t size_bytes, ny_status *status);
NY_MUST_USE ny_code ny_file_sync(ny_file *file, ny_status *status); /* Never retry a failure. */
/* Holds a writable file against all other opens of it, until it is closed or the process dies. If another holds it:
 * NY_ILLEGAL_STATE, and its process id in *holder. */
NY_MUST_USE ny_code ny_file_lock(ny_file *file, long *holder, ny_status *status);

NY_MUST_USE ny_code ny_path_rename(ny_os *os, const char *from, const char *to, ny_status *status);
NY_MUST_USE ny_code ny_path_remove(ny_os *os, const char *path, ny_status *status); /* A file or an empty directory. */
/* Removes a directory's contents, at any depth. Symbolic links are removed, not followed. */
NY_MUST_USE ny_code ny_dir_clear(ny_os *os, const char *path, ny_status *status);
/* Appends the whole file to `contents`; one over `size_max` is NY_CORRUPTION. */
NY_MUST_USE ny_code ny_path_read_all(ny_os *os, const char *path, size_t size_max, ny_buffer *contents,
                                     ny_status *status);

typedef NY_ARRAY(char *) ny_names;
void ny_names_free(ny_names *names);
NY_MUST_USE ny_code ny_dir_create(ny_os *os, const char *path, ny_status *status); /* Fine if it exists. */
NY_MUST_USE ny_code ny_dir_list(ny_os *os, const char *path, ny_names *sorted, ny_status *status);
NY_MUST_USE ny_code ny_dir_sync(ny_os *os, const char *path, ny_status *status);
NY_MUST_USE ny_code ny_dir_free_bytes(ny_os *os, const char *path, uint64_t *free_bytes, ny_status *status);

/* Writes and syncs "<name>.tmp", renames it over `name` and syncs the directory. After a failure with *in_doubt
 * false the old file stands; with it true, either file may be found after a restart. */
NY_MUST_USE ny_code ny_dir_replace_file(ny_os *os, const char *directory, const char *name, ny_slice contents,
                                        bool *in_doubt, ny_status *status);
