/* A hint to the kernel's page cache. */
#pragma once

#include "os/file.h"

/* The bytes are synced, and are unlikely to be read again. */
void ny_file_evict(ny_file *file, uint64_t offset, uint64_t size);
