/* Arrow's strings must be UTF-8, which Kudu's protocol does not ask of a STRING. */
#pragma once

#include "column/vector.h"

/* The first row that is neither NULL nor UTF-8, or the count. The vector has no dictionary. */
uint32_t ny_strings_find_broken(const ny_vector *strings);
