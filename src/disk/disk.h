/* A database directory, held by this process alone. Immutable once open, so any thread may use it. Each directory has
 * its own identity, and manifests name their log by it, so a node can hold several. */
#pragma once

#include "os/file.h"

typedef struct ny_disk ny_disk;
typedef struct {
    uint8_t bytes[16];
} ny_uuid;

typedef enum {
    NY_DISK_OPEN,    /* A missing or empty directory is NY_NOT_FOUND. Needs no free space. */
    NY_DISK_CREATE,  /* Makes a database, and its parents, if the directory is missing or empty. */
    NY_DISK_INSPECT, /* Like OPEN, but leaves temporary files alone. */
} ny_disk_mode;

/* A folder that holds something else is NY_INVALID_ARGUMENT, and is left untouched. One that is in use is
 * NY_ILLEGAL_STATE, and the message names the process. */
NY_MUST_USE ny_code ny_disk_open(ny_os *os, const char *path, ny_disk_mode mode, ny_disk **out, ny_status *status);
void ny_disk_close(ny_disk *disk); /* Accepts NULL. */

ny_uuid ny_disk_uuid(const ny_disk *disk);
/* Borrowed until close. All but the last exist durably. */
const char *ny_disk_path(const ny_disk *disk);
const char *ny_disk_log_path(const ny_disk *disk);
const char *ny_disk_tablets_path(const ny_disk *disk);
const char *ny_disk_temp_path(const ny_disk *disk); /* Emptied at open and at close. */
