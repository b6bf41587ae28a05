/* Reads can come from the kernel's cache long after a disk has stopped answering. */
#pragma once

#include "disk/root.h"

/* Writes and syncs a block that the root already has, so it blocks while the disk hangs. An error that blames the disk
 * fails the root. One thread at a time, after ny_disk_record. */
void ny_root_probe_writing(ny_root *root);
