/* A hint about memory, which changes nothing that a program can see. */
#pragma once

#include "base/common.h"

/* The caller owns these bytes and will soon write them. One call costs about half of what their page faults would. */
void ny_prefault(void *memory, size_t size);
