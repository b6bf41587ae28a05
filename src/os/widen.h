/* For a pool some of whose threads the kernel holds, perhaps for good. */
#pragma once

#include "os/task.h"

void ny_pool_widen(ny_pool *pool, unsigned thread_count); /* From now on it may have that many more. Not for loops. */
