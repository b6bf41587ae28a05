/* Damage to a tablet's files: looking for it, and saying what it has taken. Any thread may call; all read files. */
#pragma once

#include "segment/scrub.h"
#include "tablet/tablet.h"

/* A bad checksum, a file that is missing or cut, or a disk that fails. Not a lack of space or of descriptors. */
bool ny_status_is_damage(const ny_status *error);

/* If the error is damage to one of the tablet's files, appends which rows and columns cannot be read, unless it says so
 * already, as a scan's does. False if it is not: a scan may outlast a file's use. */
bool ny_tablet_explain_damage(ny_tablet *tablet, ny_status *error);

/* Checks the manifest's checksum on the disk. Any flush writes it anew. */
NY_MUST_USE ny_code ny_tablet_scrub_manifest(ny_tablet *tablet, uint64_t *cost_bytes, ny_status *status);

/* All zeros is the start. It stays good while files come and go. */
typedef struct {
    uint64_t file_number;
    ny_segment_place in_file;
    bool is_at_end;
} ny_tablet_place;
/* As ny_segment_scrub, for the first file from *place on. Files from `end_number` on are left out. */
NY_MUST_USE ny_code ny_tablet_scrub(ny_tablet *tablet, ny_tablet_place *place, uint64_t end_number, uint64_t bytes_max,
                                    uint64_t *cost_bytes, ny_status *status);
uint64_t ny_tablet_next_file_number(ny_tablet *tablet); /* No I/O. */
