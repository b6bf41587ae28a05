/* A server's or a database's directories, held by this process alone. One of them, the metadata root, gives it its
 * identity and remembers the others. Which roots there are is fixed once it is open, so any thread may use it. */
#pragma once

#include "disk/root.h"

typedef struct ny_disk ny_disk;
enum { NY_ROOTS_MAX = 256 };

/* Each may be NULL or empty, but not both `directory` and `wal_list`. */
typedef struct {
    /* Stands in for what the others leave out, unless the metadata root remembers better. Without it, the data roots
     * are by default the WAL roots, and the metadata is in whichever root has it, or at first in the first. */
    const char *directory;
    const char *metadata;
    const char *wal_list, *data_list; /* With commas. */
} ny_disk_layout;

typedef enum {
    NY_DISK_OPEN,    /* A missing or empty directory is NY_NOT_FOUND. Needs no free space. */
    NY_DISK_CREATE,  /* Makes a database, and its parents, if all are missing or empty. Formats roots that are new. */
    NY_DISK_INSPECT, /* Like OPEN, but leaves temporary files alone. */
    NY_DISK_UPDATE,  /* Like OPEN, but formats roots that are new, and also opens those that are no longer listed. */
} ny_disk_mode;

/* A folder that holds something else, another server's root, or one that is listed twice is NY_INVALID_ARGUMENT, and
 * nothing is changed. One that is in use is NY_ILLEGAL_STATE, and the message names the process. A root other than the
 * metadata's that is missing, unreadable or no longer listed is no error: it has failed. */
NY_MUST_USE ny_code ny_disk_open_layout(ny_os *os, const ny_disk_layout *layout, ny_disk_mode mode, ny_disk **out,
                                        ny_status *status);
NY_MUST_USE ny_code ny_disk_open(ny_os *os, const char *directory, ny_disk_mode mode, ny_disk **out, ny_status *status);
void ny_disk_close(ny_disk *disk); /* Accepts NULL. */

/* Of the metadata root, which always has a log and a folder of tablets, if only for the roster and the catalog. */
ny_uuid ny_disk_uuid(const ny_disk *disk);
/* Borrowed until close. All but the last exist durably. */
const char *ny_disk_path(const ny_disk *disk);
const char *ny_disk_log_path(const ny_disk *disk);
const char *ny_disk_tablets_path(const ny_disk *disk);
const char *ny_disk_temp_path(const ny_disk *disk); /* Emptied at open and at close. */

size_t ny_disk_root_count(const ny_disk *disk);
ny_root *ny_disk_root(const ny_disk *disk, size_t number);
ny_root *ny_disk_find_root(const ny_disk *disk, ny_uuid uuid); /* Or NULL. */
bool ny_disk_is_spread(const ny_disk *disk);                   /* It has, or has ever had, more than one root. */

/* Runs under a lock, on the thread that has failed a root, so it only posts a task. NULL ends that. */
void ny_disk_watch(ny_disk *disk, void (*on_failure)(void *context), void *context);

/* A log may be new only until it is recorded: from then on a missing log is damage. */
bool ny_disk_log_may_be_new(const ny_root *root);
/* Once the logs are open, and before replicas are placed: makes what the start has found and formatted durable. A root
 * that cannot be recorded fails. */
void ny_disk_record(ny_disk *disk);

/* For NY_DISK_UPDATE. */

bool ny_root_is_listed(const ny_root *root);
bool ny_root_is_new(const ny_root *root);    /* This opening has formatted it, or given it another kind. */
bool ny_root_is_vacant(const ny_root *root); /* It has failed, and its directory is missing or empty. */
/* Durably gives up what the root holds but is not listed for, or all of it if it has failed, and removes those files if
 * it can. Its log is closed. The disk is then good only for more of these calls. */
NY_MUST_USE ny_code ny_disk_retire(ny_disk *disk, ny_root *root, ny_status *status);
