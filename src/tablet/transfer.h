/* A tablet's flushed state on its way to another server: a manifest, and the files that it names by number.
 * Each object is for one thread at a time. */
#pragma once

#include "tablet/tablet.h"

/* Stands for the manifest where a file's number would. No file has it. */
#define NY_MANIFEST_NUMBER UINT64_MAX

typedef struct {
    uint64_t number, offset, size_bytes;
} ny_file_range;

/* Keeps the files of the last flush, whatever jobs do meanwhile. Close it before the tablet's folder is reused. */
typedef struct ny_tablet_source ny_tablet_source;
ny_tablet_source *ny_tablet_source_open(ny_tablet *tablet); /* No I/O. */
void ny_tablet_source_close(ny_tablet_source *source);      /* Accepts NULL. May remove files. */
uint64_t ny_tablet_source_index(const ny_tablet_source *source);
ny_slice ny_tablet_source_manifest(const ny_tablet_source *source);
/* Appends the bytes. A range that is not within the manifest or one of its files is NY_INVALID_ARGUMENT. */
NY_MUST_USE ny_code ny_tablet_source_read(ny_tablet_source *source, ny_file_range range, ny_buffer *out,
                                          ny_status *status);
/* Checks every byte of that file, if there is one. */
NY_MUST_USE ny_code ny_tablet_source_verify(ny_tablet_source *source, uint64_t number, ny_status *status);

/* A folder that is being filled. After a failure of any call, only close it. What it leaves can be resumed, unless the
 * failure was NY_IO_ERROR: a file whose sync has failed must not be trusted again, so remove the folder. */
typedef struct ny_tablet_sink ny_tablet_sink;
/* Takes an untrusted manifest. Makes the folder, or keeps what is in it of the same files and removes the rest. Since
 * that reads them, it ends with NY_ABORTED once `is_cancelled` is set. */
NY_MUST_USE ny_code ny_tablet_sink_open(const ny_tablet_env *env, const char *folder, ny_slice manifest,
                                        const atomic_bool *is_cancelled, ny_tablet_sink **out, ny_status *status);
void ny_tablet_sink_close(ny_tablet_sink *sink); /* Accepts NULL. */
uint64_t ny_tablet_sink_index(const ny_tablet_sink *sink);
ny_slice ny_tablet_sink_owner_state(const ny_tablet_sink *sink); /* The source's. */
/* What was missing when it was opened. No range is empty, and their sizes add up to less than 2^63. */
const ny_file_range *ny_tablet_sink_missing(const ny_tablet_sink *sink, size_t *count);
/* Takes the next bytes of those ranges, in order and from one range. A file is verified once it is whole; one that is
 * damaged is removed, with NY_CORRUPTION. */
NY_MUST_USE ny_code ny_tablet_sink_write(ny_tablet_sink *sink, ny_slice bytes, ny_status *status);
/* Once nothing is missing: writes the manifest, with this owner state. The folder's contents are then durable. */
NY_MUST_USE ny_code ny_tablet_sink_finish(ny_tablet_sink *sink, ny_slice owner_state, ny_status *status);
