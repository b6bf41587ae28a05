/* One directory of a server, which usually stands for one disk. It is known by its UUID, not by its path. It lasts as
 * long as its ny_disk, and any thread may use it. */
#pragma once

#include "os/file.h"

typedef struct {
    uint8_t bytes[16];
} ny_uuid;
static inline bool ny_uuid_equal(ny_uuid left, ny_uuid right) {
    return memcmp(left.bytes, right.bytes, sizeof left.bytes) == 0;
}

typedef struct ny_root ny_root;
typedef enum { NY_ROOT_WAL = 1, NY_ROOT_DATA = 2 } ny_root_kind; /* Files store these bits. */

size_t ny_root_number(const ny_root *root); /* Among the disk's roots, for this start only. The metadata root is 0. */
ny_uuid ny_root_uuid(const ny_root *root);  /* All zeros if it has never been formatted. */
bool ny_root_takes(const ny_root *root, ny_root_kind kind); /* It is listed as such, so new replicas may come. */
bool ny_root_holds(const ny_root *root, ny_root_kind kind); /* It has a log, or tablets, whether listed or not. */

const char *ny_root_path(const ny_root *root);
const char *ny_root_log_path(const ny_root *root);
const char *ny_root_tablets_path(const ny_root *root);
const char *ny_root_incoming_path(const ny_root *root); /* For copies. Servers make it. */

typedef enum { NY_ROOT_HEALTHY, NY_ROOT_FULL, NY_ROOT_FAILED } ny_root_state;
ny_root_state ny_root_get_state(const ny_root *root); /* No I/O: it is full by the last measurement. */
uint64_t ny_root_free_bytes(const ny_root *root);     /* Likewise. UINT64_MAX if that is unknown. */
uint64_t ny_root_measure(ny_root *root);              /* Asks the file system, unless the root has failed. */
NY_MUST_USE ny_code ny_root_health(const ny_root *root, ny_status *status); /* NY_IO_ERROR, with why it has failed. */

/* Until the next start. Its node then fails every replica that has its log or its folder here. It never waits, and the
 * caller may hold any lock. */
void ny_root_fail(ny_root *root, const ny_status *cause);
void ny_root_probe(ny_root *root); /* Reads its instance file, and fails it if it has vanished or been replaced. */
bool ny_status_blames_disk(const ny_status *error);             /* EIO, ENODEV, ENXIO or EROFS. */
bool ny_root_note_error(ny_root *root, const ny_status *error); /* Fails the root, and is true, if the error does. */
