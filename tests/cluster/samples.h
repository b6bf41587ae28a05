/* Sound messages that between them use every field. */
#pragma once

#include "cluster/messages.h"

enum { SAMPLE_COUNT = 4 };
void sample_encode(size_t which, ny_buffer *out);
