/* Sizes as users write them. */
#pragma once

#include "base/common.h"

/* Reads a size of at least a byte, such as 512MiB, 1.5GB or 2G. Leaves *bytes alone if the text is not one. */
bool ny_size_parse(const char *text, size_t *bytes);
