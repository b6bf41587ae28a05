/* What lies beneath the files: the disk and its volume. These block, and fail as the calls in file.h do. */
#pragma once

#include "os/file.h"

/* Opens a file for reads that go to the disk itself, and neither use nor fill the kernel's cache. Where the file system
 * cannot do that, they are ordinary reads. */
NY_MUST_USE ny_code ny_file_open_uncached(ny_os *os, const char *path, ny_file **out, ny_status *status);
/* Opens an existing file for writes of whole blocks, 1 MiB at most, that go past the kernel's cache. They still need a
 * sync, through any handle of the file. NULL if that cannot be had, for whatever reason. */
ny_file *ny_file_open_direct(ny_os *os, const char *path);
NY_MUST_USE ny_code ny_dir_volume_bytes(ny_os *os, const char *path, uint64_t *size_bytes, ny_status *status);
