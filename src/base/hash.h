/* XXH3, for checksums and hash tables. Files store these values, so they can never change. */
#pragma once

#include "base/bytes.h"

uint64_t ny_hash(ny_slice bytes);
uint64_t ny_checksum(ny_slice bytes, uint64_t seed); /* The seed ties the bytes to their place: an offset, say. */
