/* The space that a root leaves free. Writers stop there, which keeps room for flushes, votes and drops. */
#pragma once

#include "disk/root.h"

/* -1 stands for a hundredth of the volume. ny_root_free_bytes leaves the reserve out from the next measurement on. */
void ny_root_set_reserves(ny_root *root, int64_t log_bytes, int64_t data_bytes);
uint64_t ny_root_reserved_bytes(const ny_root *root);
void ny_root_note_full(ny_root *root); /* A flush has failed for lack of space. That counts for a few seconds. */

/* As of the last measurement. No I/O. */
uint64_t ny_root_volume_bytes(const ny_root *root);    /* 0 if it is unknown. */
uint64_t ny_root_available_bytes(const ny_root *root); /* On the volume, the reserve included. */
typedef enum { NY_ROOM_ENOUGH, NY_ROOM_NOT_FOR_FLUSHES, NY_ROOM_IN_RESERVE, NY_ROOM_HALF_RESERVE } ny_room;
ny_room ny_root_get_room(const ny_root *root);
NY_MUST_USE ny_code ny_root_check_reserve(const ny_root *root, ny_status *status); /* Fails as a full disk does. */
